//! All of a user's column rules for one topic, as one.

use std::collections::BTreeSet;

use serde::Serialize;

use super::column::{Column, Type, VALUE_COLUMN};
use super::conversions::{Change, Origin};
use super::paths::{Path, Place, Step};
use super::renames;
use crate::config::{ColumnPath, ColumnRule};

/// Debezium's envelope has a row under each of these.
const ROW_IMAGES: [&str; 2] = ["after", "before"];
/// Its connector for MongoDB also repeats the changed fields here.
const CHANGED_FIELDS: [&str; 2] = ["updateDescription", "updatedFields"];
/// The column of a JSON property named `value`.
const VALUE_PROPERTY: &str = "value_";

/// Rules that mean the same are equal, whatever their order and letter case, and so share their files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Redaction {
    hidden: Vec<Path>,
    shown: Vec<Vec<Path>>,
    /// A rule names the column that has all of a value without a schema.
    hides_text: bool,
    /// The fields that a key must not have at any depth, each as a path of one step.
    hidden_in_keys: Vec<Path>,
    pub(in crate::format) keys: Keys,
    pub(in crate::format) shows_headers: bool,
}

/// Which keys are shown, unless they have a hidden field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(in crate::format) enum Keys {
    None,
    /// Those whose schema names their fields, if all of these are shown.
    Records,
    All,
}

impl Redaction {
    /// `None` if there is no rule.
    pub fn new<'r>(rules: impl IntoIterator<Item = &'r ColumnRule>) -> Option<Self> {
        let rules = Vec::from_iter(rules);
        let hidden = Vec::from_iter(rules.iter().flat_map(|it| &it.hidden));
        let lists = Vec::from_iter(rules.iter().filter_map(|it| it.shown.as_ref()));
        let is_named = |path| {
            !hidden.contains(&&path)
                && !lists.is_empty()
                && lists.iter().all(|it| it.contains(&path))
        };
        let hidden_fields = || hidden.iter().copied().filter_map(fields);
        let shown = lists
            .iter()
            .map(|list| sorted(list.iter().filter_map(fields).flat_map(spellings)));
        (!rules.is_empty()).then(|| Self {
            hidden: sorted(hidden_fields().flat_map(hiding_places)),
            shown: sorted(shown),
            hides_text: hidden_fields()
                .any(|it| it.len() == 1 && is_one_of(&it[0], &[VALUE_COLUMN])),
            hidden_in_keys: sorted(
                hidden_fields()
                    .flat_map(spellings)
                    .filter_map(|mut it| Some(vec![it.pop()?])),
            ),
            keys: match is_named(ColumnPath::Key) {
                true => Keys::All,
                false if hidden.contains(&&ColumnPath::Key) => Keys::None,
                false if hidden_fields().any(<[_]>::is_empty) => Keys::None,
                false => Keys::Records,
            },
            shows_headers: is_named(ColumnPath::Headers),
        })
    }

    /// Whether a field could escape it under another name.
    pub fn hides_fields(&self) -> bool {
        !self.hidden.is_empty()
    }

    /// The same, but it also hides the other names that its fields have in these schemas of values and of keys.
    pub(in crate::format) fn following_renames(
        &self,
        values: &[&[Column]],
        keys: &[&[Column]],
    ) -> Self {
        let mut all = self.clone();
        let mut in_keys = BTreeSet::from_iter(all.hidden_in_keys);
        for path in &mut all.hidden {
            in_keys.extend(renames::follow(path, values).into_iter().map(|it| vec![it]));
        }
        let in_keys = in_keys.into_iter().map(|mut path| {
            path[0].lineage.clear();
            renames::follow(&mut path, keys);
            path
        });
        all.hidden_in_keys = sorted(in_keys);
        all
    }

    pub(in crate::format) fn top(&self) -> Place<'_> {
        Place::top(&self.hidden, &self.shown)
    }

    /// That of a row within Debezium's envelope.
    pub(in crate::format) fn row_image(&self) -> Place<'_> {
        self.top().of_field(ROW_IMAGES[0])
    }

    /// That of a value without a schema.
    pub(in crate::format) fn text(&self) -> Place<'_> {
        const WHOLE: &[Path] = &[Vec::new()];
        Place::top(
            if self.hides_text { WHOLE } else { &self.hidden },
            &self.shown,
        )
    }

    /// Whether the column `value` may have such a value, which is no JSON.
    pub(in crate::format) fn shows_plain(&self, is_text: bool) -> bool {
        let ty = if is_text { Type::String } else { Type::Long };
        !project(&[Column::optional(VALUE_COLUMN, ty)], &self.top())
            .0
            .is_empty()
    }

    /// That of a key whose fields must all be shown.
    pub(in crate::format) fn key(&self) -> Place<'_> {
        self.top().without_hidden()
    }

    pub(in crate::format) fn is_hidden_in_keys(&self, name: &str) -> bool {
        let place = Place::top(&self.hidden_in_keys, &[]);
        [name]
            .into_iter()
            .chain(name.split('.'))
            .any(|it| place.of_field(it).is_withheld())
    }
}

/// What is left of a writer's `columns` at that place, and where each of those comes from.
pub(in crate::format) fn project(columns: &[Column], place: &Place) -> (Vec<Column>, Vec<Origin>) {
    let kept = columns.iter().enumerate().filter_map(|(position, column)| {
        let mut own = place.of_column(column);
        if Column::is_wrapper(columns) {
            own.hidden.extend(&place.hidden);
        }
        keep(column, position, &own)
    });
    kept.unzip()
}

fn keep(column: &Column, position: usize, place: &Place) -> Option<(Column, Origin)> {
    if place.is_withheld() {
        return None;
    }
    let inner =
        |inner: &Column| keep(inner, 0, place).map(|(it, origin)| (Box::new(it), vec![origin]));
    let (ty, change, children) = match &column.ty {
        Type::Struct(members) => {
            let (kept, origins) = project(members, place);
            (!kept.is_empty()).then_some((Type::Struct(kept), Change::None, origins))?
        }
        Type::List(item) => {
            inner(item).map(|(it, origins)| (Type::List(it), Change::None, origins))?
        }
        // A path that names no member of the values names a key, and the entries of a map are not told apart.
        Type::Map(_)
            if !place
                .hidden
                .iter()
                .all(|it| renames::has_field(column.members(), &it[0])) =>
        {
            return None;
        }
        Type::Map(value) => {
            inner(value).map(|(it, origins)| (Type::Map(it), Change::InMap, origins))?
        }
        scalar => (place.shows_scalar(scalar.is_text()))
            .then(|| (scalar.clone(), Change::None, Vec::new()))?,
    };
    let origin = Origin {
        place: position,
        name: column.name.clone(),
        change,
        children,
    };
    Some((column.with_type(ty), origin))
}

/// Whether a rule's path, in any of its spellings, leads to one of these columns.
pub(in crate::format) fn leads_to_a_column(names: &[String], schemas: &[&[Column]]) -> bool {
    let is_found = |path: Path| {
        schemas
            .iter()
            .any(|columns| renames::reaches(&path, columns))
    };
    names.is_empty() || spellings(names).into_iter().any(is_found)
}

fn fields(path: &ColumnPath) -> Option<&[String]> {
    match path {
        ColumnPath::Field(names) => Some(names),
        ColumnPath::Key | ColumnPath::Headers => None,
    }
}

/// `x`, `after.x` and `before.x` are one path.
fn spellings(names: &[String]) -> Vec<Path> {
    let in_row = match names {
        [] => return vec![Path::new()],
        [first, rest @ ..] if is_one_of(first, &ROW_IMAGES) => rest,
        _ => names,
    };
    let mut in_rows = vec![path(in_row)];
    if let [first, rest @ ..] = in_row
        && is_one_of(first, &[VALUE_PROPERTY])
    {
        in_rows.push([path(&[VALUE_COLUMN]), path(rest)].concat());
    }
    let mut all = Vec::new();
    for own in in_rows {
        all.extend(ROW_IMAGES.map(|image| [path(&[image]), own.clone()].concat()));
        all.extend((!own.is_empty()).then_some(own));
    }
    all
}

/// A hidden field is also looked for where showing it would be a guess.
fn hiding_places(names: &[String]) -> Vec<Path> {
    let mut all = spellings(names);
    all.push(path(&CHANGED_FIELDS));
    if let [first, rest @ ..] = names
        && is_one_of(first, &[VALUE_COLUMN])
        && !rest.is_empty()
    {
        all.push(path(rest));
    }
    all
}

fn path(names: &[impl AsRef<str>]) -> Path {
    names.iter().map(|it| Step::new(it.as_ref())).collect()
}

fn is_one_of(name: &str, others: &[&str]) -> bool {
    others.iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    Vec::from_iter(BTreeSet::from_iter(items))
}
