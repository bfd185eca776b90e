//! Turns a range of records into a file, which it returns and does not publish.
//!
//! A file's columns depend on every writer schema in its range, yet nearly always the first batch has them all. So
//! writing starts on that guess while the rest is fetched. If a record proves it wrong, only the schemas of the rest are
//! collected, and the file is written again from a spool of the fetched batches. Both ways give the same bytes.
//!
//! A long range is cut into segments, which run side by side as far as permits are free. The cuts follow from the range
//! alone, so the number of permits does not change the bytes either.

mod file;
mod job;
mod key_notes;
mod parallel;
mod pass;
mod permits;
mod read_ahead;
mod row_keys;
mod segment;
mod single_flight;
mod source;
mod spool;

pub(super) use file::{Oversized, Render, Rendered};
pub(super) use job::{Job, Reuse};
pub(super) use key_notes::{KeyHash, KeyNotes, MOST_KEYS};
pub(super) use permits::{Permit, Permits, Priority};
pub(super) use read_ahead::{ReadAhead, ReadAheadBudget};
pub(super) use row_keys::{RowKey, for_each_key, row_keys_of};
pub(super) use single_flight::SingleFlight;
