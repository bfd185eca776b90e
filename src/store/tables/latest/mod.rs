//! Tables of each key's newest value. Their files have a row for every record, and position deletes take out the others.
//!
//! Each render notes its rows' keys. `merge` brings those of all files together in bounded memory, and `fold` finds the live
//! rows among them. That is the **base**, and it keeps its keys in a `key_index`. A later load folds only the records that have
//! come since against that, until they are too many. `listing` makes manifests of the outcome, and `plan` a scan's tasks.

mod build;
mod files;
mod fold;
mod key_index;
mod listing;
mod merge;
mod plan;
mod rows;

pub(super) use build::{BUILT, Base, build, require_all_changes};
pub(super) use plan::plan;
pub(in crate::store) use rows::NewestFile;
pub(super) use rows::with_dead_rows;
