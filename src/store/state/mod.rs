//! The state folder: the index of measurements, the cache of files, and their clean-up.
//!
//! The index and the cache can be reached only through [`State::on_disk`], which keeps them off the network threads.

mod cache;
mod cutoffs;
mod disk;
mod drafts;
mod entries;
mod folder;
mod grace;
mod index;
mod parts;
mod sweep;

pub(super) use cache::CachedFile;
pub(super) use disk::{Disk, State};
pub(super) use drafts::{Draft, Drafts, Overgrown, Scratch, SizeGauge};
pub(super) use entries::{
    CompactionNotes, Cutoff, Digest, Fit, Freshness, IndexEntry, IndexKey, Measurement, Oversize,
    RowKeyNotes, Sentinel, SharedPosition, Truncate,
};
pub(super) use grace::GRACE;
pub(crate) use parts::ScanRequest;
pub(super) use parts::{
    ArchivedForm, ArchivedList, DeleteList, TablePart, UnmeasuredList, UnmeasuredRun, part_hash,
};
pub(super) use sweep::{LARGE_BYTES, sweep, sweep_in_turn};
