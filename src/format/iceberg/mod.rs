//! The metadata of an Iceberg table (format version 2) over Parquet files that exist already.
//!
//! `archive` is a table with a history of its own. For all others, every file is a function of the data files and the schema alone: no clock and no counter takes part, so any gateway
//! at any time writes the same bytes for the same table. Only the metadata file holds a time, which its name repeats.
//!
//! A table has no history, so time travel must be an error. But for a time before the first snapshot, DuckDB silently
//! gives no rows. So a second snapshot, the **past**, covers all earlier times. Its one data file has no bounds and no
//! partition, so engines cannot prune it. A delete file applies to it, so they cannot answer from its row count either.
//! They must open the file, and the gateway refuses that.
//!
//! A snapshot may list files that are **unmeasured**, with a size and a row count that are too large. A delete file, the
//! **guard**, applies to them, so that engines answer nothing from those. Measured files have a later sequence number, which
//! frees them from it.
//!
//! An error for a manifest or a manifest list hangs DuckDB, while one for a data file is harmless. So a file of either
//! kind that cannot be written again has a **stand-in**, which leads to a data file that is refused.

pub(crate) mod archive;
mod archived;
mod avro_schemas;
mod deletes;
mod filter;
mod literal;
mod manifest;
mod manifest_list;
mod paths;
mod schema;
mod snapshot;
mod statistics;
mod table;

pub(crate) use archived::{PartitionTotals, places};
pub(crate) use deletes::{DeleteFile, Deletes, guard};
pub(crate) use filter::Filter;
pub(super) use literal::literal;
pub(crate) use manifest::{DataFile, Manifest};
pub(crate) use paths::{MOST_MANIFEST_PARTS, ManifestName, MetadataPath, Span, Unreadable};
pub(crate) use snapshot::{Listing, PAST_SNAPSHOT_ID, Snapshot};
pub(crate) use statistics::Statistics;
pub(crate) use table::Table;
