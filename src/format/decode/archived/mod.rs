//! Reads an archive's Parquet files back into rows.
//!
//! A file's columns are merged from several writer schemas, but a table converts each writer's by itself. So a file's
//! `notes` say which writer each row had. `file` makes the row a `datum` of that writer's columns, and from there it
//! goes the way of any record, with no registry needed.

mod datum;
mod file;
mod notes;

pub(in crate::format) use datum::{ArchivedWriter, only_text};
pub(crate) use file::ArchivedParquet;
pub(in crate::format) use file::ArchivedRow;
pub(in crate::format) use notes::{Notes, RowNote};
