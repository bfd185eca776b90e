//! How a table shows the rows of older schemas: numbers in the widest type that their field has had, and renamed fields
//! under their newest name too. Iceberg's readers do neither, so such a table's files are rendered to it.

use std::collections::{BTreeMap, BTreeSet};

use super::column::{Budget, Column, Type};

/// A decimal's scale is raised only if that leaves room for so many whole digits, or for all that it had.
const LEAST_WHOLE_DIGITS: u8 = 18;

/// Whether a file, as its own records alone make it, can be read with a table's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Conformance {
    AsIs,
    /// It must be rendered to the table's columns.
    Converted,
    /// The table lacks one of its columns or types.
    Conflicting,
}

#[derive(Debug, Default)]
pub(in crate::format) struct Conversions {
    /// By lineage, a field's newest name and the kind of its type.
    names: BTreeMap<u64, (String, String)>,
    numbers: Numbers,
}

/// The types that the number at one path has had, and those of the numbers within it by their source names.
#[derive(Debug, Default)]
struct Numbers {
    has_reals: bool,
    greatest_scale: Option<u8>,
    most_whole_digits: u8,
    within: BTreeMap<String, Numbers>,
}

/// Which of a writer's columns a converted one is filled from.
#[derive(Clone, Debug)]
pub(in crate::format) struct Origin {
    /// Among its siblings.
    pub place: usize,
    pub name: String,
    pub change: Change,
    pub children: Vec<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::format) enum Change {
    None,
    /// Only that of its values.
    InMap,
    ToDouble,
    ToDecimal {
        more_scale: u8,
    },
}

impl Conversions {
    /// Names follow `newest_first`, which may hold schemas that no record has used. Types follow only the `used` ones.
    pub fn new<'c>(
        newest_first: impl IntoIterator<Item = &'c [Column]>,
        used: impl IntoIterator<Item = &'c [Column]>,
    ) -> Result<Self, String> {
        let mut renaming = Self::default();
        newest_first
            .into_iter()
            .for_each(|columns| renaming.note_names(columns));
        let mut numbers = Numbers::default();
        for columns in used {
            numbers.note(&renaming.apply(columns)?.0);
        }
        Ok(Self {
            numbers,
            ..renaming
        })
    }

    /// A writer's columns as the table has them.
    pub fn apply(&self, columns: &[Column]) -> Result<(Vec<Column>, Vec<Origin>), String> {
        self.convert(columns, Some(&self.numbers), &mut Budget::default())
    }

    fn note_names(&mut self, siblings: &[Column]) {
        let taken = names_of(siblings);
        for column in siblings {
            let name = self.new_name(column, &taken).unwrap_or(&column.source_name);
            let newest = (name.clone(), kind(&column.ty));
            for label in &column.lineage {
                self.names.entry(*label).or_insert_with(|| newest.clone());
            }
            self.note_names(column.ty.children());
        }
    }

    /// `taken` holds its own name and those of its siblings.
    fn new_name(&self, column: &Column, taken: &BTreeSet<&String>) -> Option<&String> {
        let (name, own_kind) = column
            .lineage
            .iter()
            .find_map(|label| self.names.get(label))?;
        (!taken.contains(name) && *own_kind == kind(&column.ty)).then_some(name)
    }

    fn convert(
        &self,
        siblings: &[Column],
        numbers: Option<&Numbers>,
        budget: &mut Budget,
    ) -> Result<(Vec<Column>, Vec<Origin>), String> {
        let (mut taken, mut converted) = (names_of(siblings), (Vec::new(), Vec::new()));
        for (place, column) in siblings.iter().enumerate() {
            let new_name = self.new_name(column, &taken);
            taken.extend(new_name);
            for name in [&column.source_name].into_iter().chain(new_name) {
                budget.admit(1)?;
                let numbers = numbers.and_then(|outer| outer.within.get(name));
                let (mut inner, children) = self.convert(column.ty.children(), numbers, budget)?;
                let (ty, change) = match &column.ty {
                    Type::Struct(_) => (Type::Struct(inner), Change::None),
                    Type::List(_) => (Type::List(Box::new(inner.remove(0))), Change::None),
                    Type::Map(_) => (Type::Map(Box::new(inner.remove(0))), Change::InMap),
                    leaf => (numbers.and_then(|it| it.widen(leaf)))
                        .unwrap_or((leaf.clone(), Change::None)),
                };
                let own = Column {
                    name: name.clone(),
                    source_name: name.clone(),
                    ..column.with_type(ty)
                };
                converted.extend([(
                    own,
                    Origin {
                        place,
                        name: name.clone(),
                        change,
                        children,
                    },
                )]);
            }
        }
        Ok(converted)
    }
}

impl Numbers {
    fn note(&mut self, columns: &[Column]) {
        for column in columns {
            let own = self.within.entry(column.source_name.clone()).or_default();
            match column.ty {
                Type::Float | Type::Double => own.has_reals = true,
                Type::Decimal { scale, .. } => {
                    own.greatest_scale = own.greatest_scale.max(Some(scale))
                }
                _ => own.note(column.ty.children()),
            }
            let whole_digits = digits(&column.ty).map_or(0, |(whole, _)| whole);
            own.most_whole_digits = own.most_whole_digits.max(whole_digits);
        }
    }

    /// `None` if the type stays. Neither a double nor a decimal holds all of the other's values.
    fn widen(&self, ty: &Type) -> Option<(Type, Change)> {
        let (whole, own_scale) = digits(ty)?;
        let is_integer = matches!(ty, Type::Int | Type::Long);
        if self.has_reals {
            return is_integer.then_some((Type::Double, Change::ToDouble));
        }
        let scale = self
            .greatest_scale
            .filter(|&scale| is_integer || scale > own_scale)?;
        let has_room = self.most_whole_digits.max(whole).min(LEAST_WHOLE_DIGITS) + scale
            <= Type::MAX_PRECISION;
        let (precision, more_scale) = (Type::MAX_PRECISION.min(whole + scale), scale - own_scale);
        has_room.then_some((
            Type::Decimal { precision, scale },
            Change::ToDecimal { more_scale },
        ))
    }
}

/// Before and after the point, of a number that is exact.
fn digits(ty: &Type) -> Option<(u8, u8)> {
    match *ty {
        Type::Int => Some((10, 0)),
        Type::Long => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    }
}

/// Like a family, but all numbers are of one kind.
fn kind(ty: &Type) -> String {
    match ty {
        Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. } => {
            "number".into()
        }
        Type::List(item) => format!("list_{}", kind(&item.ty)),
        Type::Map(value) => format!("map_{}", kind(&value.ty)),
        other => other.family(),
    }
}

fn names_of(siblings: &[Column]) -> BTreeSet<&String> {
    siblings.iter().map(|column| &column.source_name).collect()
}
