//! Topics as Iceberg tables.
//!
//! A manifest describes spans of a few partitions, names no snapshot, and is cached by itself. So new records rewrite only
//! the last manifests and the manifest list, and no snapshot has to fit in memory whole.
//!
//! Every metadata file follows from the measurements and from a [`TablePart`](super::state::TablePart) in the index, from
//! which it is written again when memory no longer holds it. Its name carries its hash, which makes a file whose records
//! have since changed fail rather than mislead.
//!
//! A load need not measure a large topic. `covering` decides how much it does, `unmeasured` lists the rest with `layout`
//! and `ladder`, and `first_read` serves those files. `planner` and `plan` measure only what one scan needs.
//!
//! `latest` adds the deletes that make a table of newest values, and `archived` the files of a topic's archive.

mod archived;
mod covering;
mod files;
mod first_read;
mod ladder;
mod latest;
mod layout;
mod load;
mod manifests;
mod parts;
mod plan;
mod planner;
mod prefetch;
mod service;
mod stand_ins;
mod unmeasured;

pub(super) use latest::NewestFile;
pub(crate) use load::Accepts;
pub(crate) use plan::PlannedFile;
pub(crate) use planner::{Planned, Scan};
pub(super) use service::Tables;
pub(crate) use service::{LoadedTable, TableName, TableReader};
