//! What it takes to write a table's files again, beside the measurements. Each part is kept under a hash.
//!
//! The shared index holds these too, so a change here needs a new version of both.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::archive::{AvroName, Conversion};
use crate::format::{DeleteFile, Deletes, Listing, PartitionTotals, SchemaUsage};
use crate::store::keys::{TableContent, UnmeasuredKey, even_parts};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) enum TablePart {
    Schema(Box<SchemaUsage>),
    Snapshot {
        /// Those that are read from Kafka, for each partition.
        offsets: Vec<Range<i64>>,
        /// Where each partition starts with its archive. Empty if the table takes nothing from one.
        starts: Vec<i64>,
        leader_epochs: Vec<i32>,
        schema_key: i64,
        /// The time that the snapshot bears. It is kept, so that an unchanged topic loads identically.
        timestamp_ms: i64,
        /// Absent where all is measured, and so the manifests follow from the offsets.
        listing: Option<Listing>,
    },
    Unmeasured(Arc<UnmeasuredList>),
    /// The content that an unmeasured file had at its first read. Unlike other parts, it is never replaced.
    Pin(TableContent),
    Scan(ScanRequest),
    Deletes(Arc<Deletes>),
    DeleteList(Arc<DeleteList>),
    /// Says that a table of newest values has been loaded.
    Built,
    /// It is stored under the hash of the list alone.
    Archived(Arc<(ArchivedList, Vec<PartitionTotals>)>),
}

/// The files that a table takes from one of its archive's manifests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct ArchivedList {
    pub manifest: AvroName,
    pub schema_key: i64,
    /// The offsets to take, of each partition that is not taken whole.
    pub clips: BTreeMap<i32, Range<i64>>,
    pub form: ArchivedForm,
}

/// By the kind of table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) enum ArchivedForm {
    Records(Conversion),
    /// It has the hashes of the files whose rows are all dead.
    Latest {
        left_out: BTreeSet<u128>,
    },
    /// A stream could skip a stand-in, and so gets an error instead.
    History {
        with_stand_in: bool,
    },
}

/// The delete files of one manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct DeleteList {
    pub schema_key: i64,
    pub files: Vec<DeleteFile>,
}

/// The files of one manifest that were not measured when it was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct UnmeasuredList {
    pub schema_key: i64,
    /// When that load began. It also gives the files names that no other list has, since engines cache by name.
    pub listed_at_ms: i64,
    /// By partition and offset.
    pub runs: Vec<UnmeasuredRun>,
    /// Where each of their partitions ended in that load.
    pub ends: BTreeMap<i32, i64>,
}

/// Files of equal length that follow each other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::store) struct UnmeasuredRun {
    pub partition: i32,
    pub offsets: Range<i64>,
    pub files: u16,
    /// Their records are proved to be stamped before this.
    pub before_ms: Option<i64>,
    pub leader_epoch: i32,
    /// When the oldest of the measured files before them was read, if the topic may be compacted.
    pub oldest_ms: Option<i64>,
    /// The table's piece that they are parts of, if that was expected to be too large.
    pub cut_from: Option<Range<i64>>,
}

/// What a client asks of a scan's plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ScanRequest {
    /// Without one, the scan sees the present.
    pub snapshot_id: Option<i64>,
    /// JSON.
    pub filter: Option<String>,
    pub is_case_sensitive: bool,
    /// Keeps a scan of the present from joining a plan that began before it. Others leave it 0, and share their work.
    pub nonce: u64,
}

impl UnmeasuredList {
    /// The run that has exactly this file.
    pub fn run_of(&self, key: &UnmeasuredKey) -> Option<&UnmeasuredRun> {
        let run = (self.runs.iter())
            .find(|run| run.partition == key.partition && run.offsets.contains(&key.range.start))?;
        run.files().any(|file| file == key.range).then_some(run)
    }
}

impl UnmeasuredRun {
    pub fn files(&self) -> impl Iterator<Item = Range<i64>> {
        even_parts(&self.offsets, self.files)
    }
}

/// It is not negative, so that it can stand between hyphens in a path.
pub(in crate::store) fn part_hash(value: &impl Serialize) -> i64 {
    let bytes = postcard::to_stdvec(value).expect("plain data always serializes");
    (xxh3_64(&bytes) >> 1).cast_signed()
}
