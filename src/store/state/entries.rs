//! What the index holds. The shared index holds the same, so a change here needs a new version of both.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::parts::TablePart;
use crate::format::{ColumnSummary, SchemaUsage};
use crate::kafka::{Evidence, Holes};
use crate::registry::TieHashes;
use crate::store::access::{Identity, NameHash, TopicId};
use crate::store::keys::TableContent;
use crate::store::view::{Fingerprint, ObjectId};

/// What one render showed of an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Measurement {
    pub topic_id: TopicId,
    /// The topic's `object.offsets` at the time, which tells the sweep what kind of range this is.
    pub cell_width: i64,
    pub size: u64,
    pub hash: u128,
    /// A render that could have been cut smaller would have given up.
    pub has_grown_too_fast: bool,
    pub rows: u64,
    pub errors: u64,
    pub max_timestamp_ms: Option<i64>,
    pub usage: SchemaUsage,
    pub columns: Vec<ColumnSummary>,
    /// The key of the table's schema that it was rendered to, if not to that of its own records.
    pub converted_to: Option<i64>,
    /// No record lies between the object's end and this offset.
    pub next_occupied: i64,
    pub freshness: Freshness,
    /// Absent if the topic was known not to be compacted.
    pub compaction: Option<CompactionNotes>,
    pub cutoff: Option<Cutoff>,
    /// Only the files of a table of newest values have them.
    pub row_keys: Option<RowKeyNotes>,
    /// If it was read from an archived file, the time of that file's oldest record.
    pub archived_since_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct RowKeyNotes {
    /// Of the cached file that has the newest row of each key.
    pub digest: Digest,
    pub keyless: u64,
    pub truncate: Option<Truncate>,
}

/// The position of a file's last truncate, and the latest time of any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Truncate {
    pub position: u32,
    pub timestamp_ms: i64,
}

impl Measurement {
    pub fn table_content(&self) -> TableContent {
        TableContent {
            hash: self.hash,
            converted_to: self.converted_to,
        }
    }

    /// As [`Holes`] has it.
    pub fn successors_end(&self) -> i64 {
        (self.compaction.as_ref()).map_or(0, |notes| notes.holes.successors_end)
    }
}

/// All that a measurement rests on and that can change. Only `objects` judges it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Freshness {
    pub evidence: Evidence,
    pub tie_hashes: TieHashes,
    /// The registry lacked some record's schema or one of its references, and may yet get it.
    pub lacks_schema: bool,
    /// The topic was known to be compacted.
    pub was_compacted: bool,
    /// When the records were asked for.
    pub taken_at: SystemTime,
}

/// What it takes to learn later, from a few fetches, whether the cleaner has been at a range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct CompactionNotes {
    /// From the range's start up to the measurement's `next_occupied`.
    pub holes: Holes,
    pub first_tombstone: Option<i64>,
    /// The first among the range's own records.
    pub sentinel: Option<Sentinel>,
    /// Of the cached file with the sorted key hashes of the records before the sentinel's successor. There is no file if
    /// the size is 0. `None` if they were too many.
    pub key_hashes: Option<Digest>,
}

/// A record that the cleaner removes as soon as it has come past `superseded_at`. The lesser of two goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::store) struct Sentinel {
    pub superseded_at: i64,
    pub offset: i64,
}

/// Outdates the measurements of the same view and partition that start `below` this offset and were taken `before` this
/// time. They may hold values whose tombstones are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Cutoff {
    pub below: i64,
    pub before: SystemTime,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Digest {
    pub size: u64,
    pub hash: u128,
}

/// What a range must be like to become one file, from the most patient demand to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::store) enum Fit {
    /// Its file is within `object.max.bytes`.
    Whole,
    /// The caller can cut it smaller, so it also must not grow at a pace that would pass that limit.
    Divisible,
    /// It is several cells, and so also must not hold more rows than two full ones.
    Sparse,
}

impl Fit {
    pub fn admits(self, rows: u64, cell_width: i64) -> bool {
        self != Self::Sparse || rows <= cell_width.unsigned_abs().saturating_mul(2)
    }
}

/// Says that a range makes no one file, and neither does any longer one from the same start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) struct Oversize {
    pub topic_id: TopicId,
    /// It holds for this `object.max.bytes` and any less.
    pub max_bytes: u64,
    /// It holds for this fit and any less patient one.
    pub fit: Fit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::store) enum IndexKey {
    Object(ObjectId),
    Oversize(ObjectId),
    /// A view, and the hash of one of its table's parts.
    Table(Fingerprint, i64),
    Identity(NameHash),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::store) enum IndexEntry {
    Object(ObjectId, Box<Measurement>),
    Oversize(ObjectId, Oversize),
    Table {
        view: Fingerprint,
        hash: i64,
        loaded_at: SystemTime,
        part: TablePart,
    },
    Identity(NameHash, Identity),
    Tombstone(IndexKey),
}

impl IndexEntry {
    pub fn key(&self) -> IndexKey {
        match self {
            Self::Object(id, _) => IndexKey::Object(id.clone()),
            Self::Oversize(id, _) => IndexKey::Oversize(id.clone()),
            Self::Table { view, hash, .. } => IndexKey::Table(*view, *hash),
            Self::Identity(name, _) => IndexKey::Identity(*name),
            Self::Tombstone(key) => key.clone(),
        }
    }

    /// Of two entries with one key, the later wins. A tombstone has no time.
    pub fn time(&self) -> Option<SystemTime> {
        match self {
            Self::Object(_, measurement) => Some(measurement.freshness.taken_at),
            Self::Oversize(..) => Some(SystemTime::UNIX_EPOCH),
            Self::Table { loaded_at, .. } => Some(*loaded_at),
            Self::Identity(_, identity) => Some(identity.noted_at),
            Self::Tombstone(_) => None,
        }
    }
}

/// How far a cluster's `index.topic` has been read.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::store) struct SharedPosition {
    pub topic_id: TopicId,
    /// After an upgrade, entries that were skipped as too new are read again.
    pub entry_version: u8,
    /// The first unread offset of each partition that was read at all.
    pub next: BTreeMap<i32, i64>,
}
