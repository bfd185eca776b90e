//! The archives in a cluster's object store: one Iceberg table for each topic id.
//!
//! This part reads and writes their files, and `archiving` decides what to write. An archive is reached only through an
//! `AuthorizedTopic`, like all else that is stored.

mod bucket;
mod client;
mod gaps;
mod rewrite;
mod table;

pub(super) use bucket::{Bucket, Unfit};
pub(super) use client::StoreClient;
pub(super) use gaps::{
    Break, find_breaks, lost_in_election, require_no_gap, require_tombstones, tombstones_since_ms,
};
pub(super) use table::{Archive, Archives, EXISTENCE_MAX_AGE, in_parallel};
