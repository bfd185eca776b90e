//! Archived files in tables.
//!
//! `part` decides what a load takes from the archive and what from Kafka. `lists` gives each of the archive's manifests a form
//! in the table, which names the gateway's own paths, and `reads` serves those. `history` is the archive as a table by itself.
//!
//! An archived file is passed through as it is if it has the table's columns. Otherwise it is converted at its first read, and
//! is padded like an unmeasured file, but its rows are known. Only a file that Kafka's part begins in, and the files of a table
//! of newest values, are measured.

pub(super) mod history;
pub(super) mod lists;
mod part;
pub(super) mod reads;

pub(super) use part::ArchivedPart;
