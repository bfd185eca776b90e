//! The paths of a user's column rules, and what is left of them at some place within a value.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::Serialize;

use super::column::{Column, VALUE_COLUMN};
use super::names::folded;

/// The column that marks a deleted row where Debezium's envelope has been flattened. No rule hides it, since a table of
/// newest values needs it, and it says no more than a tombstone does.
pub(in crate::format) const DELETED: &str = "__deleted";

/// One field, by all that it is known as.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Step {
    /// They are folded.
    pub names: BTreeSet<String>,
    pub lineage: BTreeSet<u64>,
}

pub(super) type Path = Vec<Step>;

impl Step {
    pub fn new(name: &str) -> Self {
        Self {
            names: [folded(name)].into(),
            lineage: BTreeSet::new(),
        }
    }

    pub fn is(&self, column: &Column) -> bool {
        column.lineage.iter().any(|it| self.lineage.contains(it))
            || column.folded_names().any(|it| self.names.contains(&it))
    }
}

impl Column {
    pub(super) fn folded_names(&self) -> impl Iterator<Item = String> {
        ([&self.source_name].into_iter().chain(&self.aliases)).map(|it| folded(it))
    }

    /// Whether these are the columns of a value that is no record. A hidden path need not name the one that it has.
    pub(super) fn is_wrapper(columns: &[Self]) -> bool {
        matches!(columns, [only] if only.source_name == VALUE_COLUMN)
    }
}

/// Somewhere in a value, with the rests of the paths that lead there.
#[derive(Clone, Default)]
pub(in crate::format) struct Place<'r> {
    pub(super) hidden: Vec<&'r [Step]>,
    /// Hidden paths that may apply here, since the JSON object around it has nothing of their next name.
    stray: Rc<[&'r [Step]]>,
    /// For each list that does not show all that is here.
    shown: Vec<Vec<&'r [Step]>>,
}

/// A field's name. A writer may spell a path as one name with dots.
struct Name {
    whole: String,
    parts: Vec<String>,
}

impl Name {
    fn new(name: &str) -> Self {
        Self {
            whole: folded(name),
            parts: match name.contains('.') {
                true => name.split('.').map(folded).collect(),
                false => Vec::new(),
            },
        }
    }

    /// What follows it in a path that starts with it.
    fn rest<'r>(&self, path: &'r [Step]) -> Option<&'r [Step]> {
        let is_first = path.first().is_none_or(|it| it.names.contains(&self.whole));
        let mut pairs = path.iter().zip(&self.parts);
        let length = match is_first {
            true => 1,
            false
                if !self.parts.is_empty()
                    && pairs.all(|(step, part)| step.names.contains(part)) =>
            {
                self.parts.len()
            }
            false => return None,
        };
        Some(path.get(length..).unwrap_or_default())
    }
}

impl<'r> Place<'r> {
    pub(super) fn top(hidden: &'r [Path], shown: &'r [Vec<Path>]) -> Self {
        let slices = |paths: &'r [Path]| Vec::from_iter(paths.iter().map(Vec::as_slice));
        Self::new(slices(hidden), shown.iter().map(|it| slices(it)))
    }

    fn new(hidden: Vec<&'r [Step]>, shown: impl Iterator<Item = Vec<&'r [Step]>>) -> Self {
        Self {
            hidden,
            stray: Rc::default(),
            shown: shown
                .filter(|list| !list.iter().any(|it| it.is_empty()))
                .collect(),
        }
    }

    /// Nothing here may be seen.
    pub fn is_withheld(&self) -> bool {
        self.hidden.iter().any(|it| it.is_empty()) || self.shown.iter().any(Vec::is_empty)
    }

    /// Everything here may be seen.
    pub fn is_open(&self) -> bool {
        self.hidden.is_empty() && self.stray.is_empty() && self.shown.is_empty()
    }

    /// Whether a value without fields may be seen. Text and bytes could spell the fields that a path leads on to.
    pub fn shows_scalar(&self, is_text: bool) -> bool {
        self.shown.is_empty() && !self.is_withheld() && (!is_text || self.hidden.is_empty())
    }

    pub fn of_field(&self, name: &str) -> Self {
        if name == DELETED {
            return Self::default();
        }
        let name = Name::new(name);
        let rests =
            |paths: &[&'r [Step]]| Vec::from_iter(paths.iter().filter_map(|it| name.rest(it)));
        let hidden = [rests(&self.hidden), rests(&self.stray)].concat();
        Self::new(hidden, self.shown.iter().map(|it| rests(it)))
    }

    /// A hidden field is also known by its other names, and a path need not name a union's branch.
    pub(super) fn of_column(&self, column: &Column) -> Self {
        let Self { mut hidden, .. } = self.of_field(&column.source_name);
        for path in &self.hidden {
            hidden.extend(
                path.split_first()
                    .filter(|it| it.0.is(column))
                    .map(|it| it.1),
            );
            hidden.extend(column.is_branch.then_some(path));
        }
        hidden.sort_by_key(|it| (it.as_ptr(), it.len()));
        hidden.dedup();
        let name = Name::new(&column.source_name);
        let shown = self.shown.iter().map(|list| {
            let passing = list.iter().copied().filter(|_| column.is_branch);
            Vec::from_iter(list.iter().filter_map(|it| name.rest(it)).chain(passing))
        });
        match column.source_name.as_str() {
            DELETED => Self::default(),
            _ => Self::new(hidden, shown),
        }
    }

    /// Those of the properties of a JSON object without a schema. Such an object may be a map or a wrapper, whose names a
    /// path leaves out.
    pub fn of_properties(&self, names: &[&str]) -> impl Iterator<Item = Self> {
        let mut stray = self.hidden.clone();
        for name in names.iter().map(|it| Name::new(it)) {
            stray.retain(|path| name.rest(path).is_none());
        }
        let stray = Rc::from(stray);
        names.iter().map(move |name| Self {
            stray: Rc::clone(&stray),
            ..self.of_field(name)
        })
    }

    pub(super) fn without_hidden(self) -> Self {
        Self {
            shown: self.shown,
            ..Self::default()
        }
    }
}
