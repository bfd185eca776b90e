//! Finds rows in a rendered Parquet file, and gives them to a person.
//!
//! `criteria` say what is sought, and `probes` turn them into tests of a file's leaf columns. `file` runs those, and reads
//! the rows that pass as a `value` each. A file describes itself, so its `columns` need no registry.

mod columns;
mod criteria;
mod file;
mod probes;
mod value;

pub(crate) use criteria::{Criteria, Kind, Step, Way};
pub(crate) use file::{Match, RenderedFile};
pub(crate) use probes::{NOT_TEXT, ways};
pub(crate) use value::Value;
