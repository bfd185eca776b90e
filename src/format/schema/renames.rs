//! Follows a hidden path through a topic's schemas, in which an alias or a field number may give a field other names.

use super::column::{Column, Type};
use super::paths::{Path, Step};

/// Adds to each step all that its field is known as. Gives the field at the end, and all those within it.
pub(super) fn follow(path: &mut Path, schemas: &[&[Column]]) -> Vec<Step> {
    loop {
        let (before, mut ends) = (path.clone(), Vec::new());
        for columns in schemas {
            widen(path, columns, &mut ends);
        }
        if *path == before {
            return ends;
        }
    }
}

fn widen(path: &mut [Step], columns: &[Column], ends: &mut Vec<Step>) {
    for column in columns {
        if let Some((step, rest)) = path.split_first_mut().filter(|it| it.0.is(column)) {
            step.names.extend(column.folded_names());
            step.lineage.extend(&column.lineage);
            match rest {
                [] => gather(column, ends),
                _ => widen(rest, column.members(), ends),
            }
        }
        if column.is_branch || Column::is_wrapper(columns) {
            widen(path, column.members(), ends);
        }
    }
}

fn gather(column: &Column, steps: &mut Vec<Step>) {
    steps.extend(column.folded_names().map(|name| Step::new(&name)));
    column.members().iter().for_each(|it| gather(it, steps));
}

pub(super) fn has_field(columns: &[Column], step: &Step) -> bool {
    (columns.iter()).any(|it| step.is(it) || (it.is_branch && has_field(it.members(), step)))
}

/// Whether the path ends at a column, or within one whose inside has no columns.
pub(super) fn reaches(path: &[Step], columns: &[Column]) -> bool {
    let Some((step, rest)) = path.split_first() else {
        return true;
    };
    columns.iter().any(|column| {
        let is_opaque = column.innermost().is_text() || matches!(column.ty, Type::Map(_));
        (step.is(column) && (is_opaque || reaches(rest, column.members())))
            || ((column.is_branch || Column::is_wrapper(columns))
                && reaches(path, column.members()))
    })
}
