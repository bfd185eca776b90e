//! Turns criteria into tests of one file's leaf columns.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::criteria::{Criteria, Kind, Step, Way};
use super::value::spelled;
use crate::format::decode::parquet::count_leaves;
use crate::format::encode::Bound;
use crate::format::iceberg::{Table, literal};
use crate::format::row::{Cell, Unscaled};
use crate::format::schema::{Column, Type};

/// A search for text passes over these, since it would find every row by its place or its kind.
pub(crate) const NOT_TEXT: [&str; 6] = [
    "kafka_partition",
    "kafka_offset",
    "kafka_timestamp",
    "kafka_tombstone",
    "kafka_schema_id",
    "kafka_record_type",
];

static KEY: LazyLock<Column> = LazyLock::new(|| Column::required("key", Type::String));

/// A row meets it if it passes any of these.
pub(super) type Condition = Vec<Probe>;
/// A row passes if all of these do in one item. Their leaves lie in the same list or map, if in any.
pub(super) type Probe = Vec<Test>;

pub(super) struct Test {
    pub leaf: usize,
    pub ty: Type,
    check: Check,
}

enum Check {
    Present,
    Equals(Bound),
    /// Text that looks like hex may be meant either way.
    OneOf(Vec<Vec<u8>>),
    /// In lower case.
    Contains(Box<Finder<'static>>),
}

/// A column, and the place of its first leaf.
#[derive(Clone, Copy)]
struct Located<'c>(&'c Column, usize);

impl Test {
    /// Whether a page of its leaf, or the dictionary, may hold a value that passes. Both have their strings as they are.
    pub fn may_pass_in(&self, page: &[u8]) -> bool {
        match &self.check {
            Check::OneOf(all) => all.iter().any(|bytes| {
                let stored = [&(bytes.len() as u32).to_le_bytes()[..], bytes].concat();
                memchr::memmem::find(page, &stored).is_some()
            }),
            Check::Contains(finder) if self.can_skip_pages() => {
                finder.find(&page.to_ascii_lowercase()).is_some()
            }
            _ => true,
        }
    }

    pub fn can_skip_pages(&self) -> bool {
        match &self.check {
            Check::OneOf(_) => true,
            Check::Contains(finder) => self.ty.is_text() && finder.needle().is_ascii(),
            Check::Present | Check::Equals(_) => false,
        }
    }

    pub fn passes(&self, cell: Cell) -> bool {
        match (&self.check, cell) {
            (_, Cell::Null) => false,
            (Check::Present, _) => true,
            (Check::OneOf(all), Cell::Borrowed(bytes)) => all.iter().any(|own| own == bytes),
            (Check::Equals(Bound::Integer(own)), Cell::Integer(number)) => {
                *own == i128::from(number)
            }
            (Check::Equals(Bound::Integer(own)), Cell::Decimal(Unscaled(digits))) => *own == digits,
            (Check::Equals(Bound::Integer(own)), Cell::False | Cell::True) => {
                (*own == 1) == (cell == Cell::True)
            }
            (Check::Equals(Bound::Real(own)), Cell::Real(number)) => f64::from_bits(*own) == number,
            (Check::Equals(_) | Check::OneOf(_), _) => false,
            (Check::Contains(finder), Cell::Borrowed(bytes)) if finder.needle().is_ascii() => {
                finder.find(&bytes.to_ascii_lowercase()).is_some()
            }
            (Check::Contains(finder), Cell::Borrowed(bytes)) => finder
                .find(String::from_utf8_lossy(bytes).to_lowercase().as_bytes())
                .is_some(),
            (Check::Contains(finder), other) => finder
                .find(spelled(&self.ty, other).to_lowercase().as_bytes())
                .is_some(),
        }
    }
}

/// Those of all but the time. They come with whether the file has the criteria's column, in a type that can hold its value.
pub(super) fn conditions(criteria: &Criteria, columns: &[Column]) -> (Vec<Condition>, bool) {
    let all = Vec::from_iter(located(columns, 0));
    let own = |name: &str| all.iter().copied().rfind(|it| it.0.name == name);
    let (mut conditions, mut has_column) = (Vec::new(), true);
    conditions.extend(criteria.only.map(|kind| {
        let test = match kind {
            Kind::Tombstone => own("kafka_tombstone").and_then(|it| it.equal_to("true")),
            Kind::Bad => own("kafka_error").map(|it| it.test(Check::Present)),
        };
        alone(test)
    }));
    conditions.extend(criteria.key.as_ref().map(|key| {
        let raw = own("kafka_raw_key").filter(|_| Criteria::binary(key).is_some());
        alone(
            own("kafka_key")
                .into_iter()
                .chain(raw)
                .filter_map(|it| it.equal_to(key)),
        )
    }));
    conditions.extend(criteria.header.as_ref().map(|(name, value)| {
        let leaves = own("kafka_headers").into_iter().flat_map(Located::leaves);
        let sought = [name].into_iter().chain(value);
        vec![Vec::from_iter(
            leaves
                .zip(sought)
                .filter_map(|(it, text)| it.equal_to(text)),
        )]
    }));
    conditions.extend(criteria.column.as_ref().map(|(path, value)| {
        let found = among(&all, &Vec::from_iter(path.split('.')), value);
        has_column = !found.is_empty();
        Vec::from_iter(found.into_iter().map(|(probe, _)| probe))
    }));
    conditions.extend(criteria.text.as_ref().map(|text| {
        let text = text.to_lowercase();
        let may_be_scalar = text.bytes().all(|it| b"0123456789.:+-etz".contains(&it))
            || ["true", "false"].contains(&&*text);
        let searched = all
            .iter()
            .filter(|it| !NOT_TEXT.contains(&&*it.0.name))
            .flat_map(|it| it.leaves());
        let check = || Check::Contains(Box::new(Finder::new(&text).into_owned()));
        alone(
            searched
                .filter(|it| may_be_scalar || it.0.ty.is_text())
                .map(|it| it.test(check())),
        )
    }));
    (conditions, has_column)
}

/// To each of a `table`'s columns that the criteria's path names, and that can hold their value.
pub(crate) fn ways(criteria: &Criteria, table: &Table) -> Vec<Way> {
    let Some((path, value)) = &criteria.column else {
        return Vec::new();
    };
    let columns = table.all_columns();
    let all = Vec::from_iter(located(&columns, 0));
    let found = among(&all, &Vec::from_iter(path.split('.')), value);
    let way = |(probe, steps): (Probe, _)| Way {
        steps,
        ends_in_bytes: probe.last().is_some_and(|it| it.ty == Type::Bytes),
    };
    found.into_iter().map(way).collect()
}

pub(super) fn leaf_of(columns: &[Column], name: &str) -> Option<usize> {
    located(columns, 0)
        .find(|it| it.0.name == name)
        .map(|it| it.1)
}

fn located(columns: &[Column], first: usize) -> impl Iterator<Item = Located<'_>> {
    columns.iter().scan(first, |next, column| {
        Some(Located(
            column,
            std::mem::replace(next, *next + count_leaves(column)),
        ))
    })
}

fn alone(tests: impl IntoIterator<Item = Test>) -> Condition {
    tests.into_iter().map(|test| vec![test]).collect()
}

/// A field whose type has changed has a column for each family, though in a file of one version it has the plain name.
fn among(columns: &[Located], path: &[&str], value: &str) -> Vec<(Probe, Vec<Step>)> {
    let Some((first, rest)) = path.split_first() else {
        return Vec::new();
    };
    let first = first.trim().to_lowercase();
    let is_named = |it: &&Located| {
        let (name, family) = (it.0.name.to_lowercase(), it.0.ty.family());
        name == first
            || name == format!("{first}__{family}")
            || first == format!("{name}__{family}")
    };
    let within = |it: &Located| after(Step::Member(it.0.name.clone()), it.within(rest, value));
    columns.iter().filter(is_named).flat_map(within).collect()
}

fn after(step: Step, mut found: Vec<(Probe, Vec<Step>)>) -> Vec<(Probe, Vec<Step>)> {
    found
        .iter_mut()
        .for_each(|(_, way)| way.insert(0, step.clone()));
    found
}

impl<'c> Located<'c> {
    fn test(self, check: Check) -> Test {
        Test {
            leaf: self.1,
            ty: self.0.ty.clone(),
            check,
        }
    }

    /// `None` if its type has no such value.
    fn equal_to(self, text: &str) -> Option<Test> {
        let number = || text.trim().parse::<f64>().ok();
        let bound = match &self.0.ty {
            ty @ (Type::String | Type::Bytes) => {
                let binary = Criteria::binary(text).filter(|_| *ty == Type::Bytes);
                let all = binary.into_iter().chain([text.into()]).collect();
                return Some(self.test(Check::OneOf(all)));
            }
            Type::Boolean => {
                Bound::Integer(text.trim().to_lowercase().parse::<bool>().ok()?.into())
            }
            Type::Float => Bound::Real(f64::from(number()? as f32).to_bits()),
            Type::Double => Bound::Real(number()?.to_bits()),
            other => literal(&text.trim().into(), other)?,
        };
        Some(self.test(Check::Equals(bound)))
    }

    fn within(self, path: &[&str], value: &str) -> Vec<(Probe, Vec<Step>)> {
        let Self(column, leaf) = self;
        match &column.ty {
            Type::Struct(members) => among(&Vec::from_iter(located(members, leaf)), path, value),
            Type::List(item) => after(Step::EachItem, Self(item, leaf).within(path, value)),
            Type::Map(entry) if !path.is_empty() && entry.ty.children().is_empty() => {
                let key = path.join(".");
                let tests = [
                    Self(&KEY, leaf).equal_to(&key),
                    Self(entry, leaf + 1).equal_to(value),
                ];
                Vec::from_iter(
                    tests
                        .into_iter()
                        .collect::<Option<_>>()
                        .map(|probe| (probe, vec![Step::Entry(key)])),
                )
            }
            Type::Map(entry) => after(Step::EachValue, Self(entry, leaf + 1).within(path, value)),
            _ => Vec::from_iter(
                self.equal_to(value)
                    .filter(|_| path.is_empty())
                    .map(|test| (vec![test], Vec::new())),
            ),
        }
    }

    fn leaves(self) -> Vec<Self> {
        let Self(column, leaf) = self;
        match &column.ty {
            Type::Map(entry) => [vec![Self(&KEY, leaf)], Self(entry, leaf + 1).leaves()].concat(),
            Type::List(_) | Type::Struct(_) => located(column.ty.children(), leaf)
                .flat_map(Self::leaves)
                .collect(),
            _ => vec![self],
        }
    }
}
