//! Finds records for a person: the newest of all partitions, or those that meet some criteria.
//!
//! Each partition is a `lane`, which goes through its offsets a piece at a time. A search takes the table's own files, so
//! it shares them with the engines and skips them by the index. A mere page takes short excerpts. Older records come from
//! the `archive`. `walk` merges the lanes by time, and says which offsets it has not reached.

mod archive;
mod lane;
mod reader;
mod walk;

pub(crate) use archive::ArchiveSummary;
pub(super) use archive::Archived;
pub(crate) use lane::Direction;
pub(super) use lane::{Lane, Listed};
pub(super) use reader::Reader;
pub(super) use walk::walk;
pub(crate) use walk::{Found, FoundRow, Sought};
