//! What a commit records beside its files: how far each partition has come, and what upkeep is still owed.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Past this many gaps, a new one widens the last of its partition.
const MOST_GAPS: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Progress {
    /// A partition has none until its first offsets have been read, so that retention before then makes no gap.
    pub partitions: Vec<Option<Position>>,
    /// Absent while Kafka has not said.
    pub compacted: Option<bool>,
    /// Loads fail while there are any.
    pub gaps: Vec<Gap>,
    pub accepted_gaps: Vec<Gap>,
    /// Versions, in order. No commit after one takes a new file with a lower tag.
    pub fences: Vec<u64>,
    /// When the last hourly sweep began.
    pub fenced_ms: i64,
    /// The files with a lower tag that no commit took have been removed.
    pub swept: u64,
    /// How often `swept` has been set back. A sweep that began before that counts for nothing.
    pub rewinds: u64,
    pub erasure: Erasure,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Position {
    /// From here to the `end` nothing has been erased.
    pub start: i64,
    pub end: i64,
    /// It lies before the `end` if no record does.
    pub last_file_end: i64,
    /// All that had been written by then is archived, or else this is when archiving began.
    pub caught_up_ms: i64,
    /// The last few leader epochs whose batches were read, each with the offset that those reached.
    pub epochs: Vec<(i32, i64)>,
    /// That of the leader that served the last of them.
    pub leader_epoch: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Erasure {
    /// An admin's request, until its files are gone.
    pub request: Option<ErasureRequest>,
    /// The latest time that any has reached.
    pub done_before_ms: Option<i64>,
    pub count: u64,
    /// When the last was committed.
    pub last_ms: i64,
    /// When an admin last asked for one.
    pub requested_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct ErasureRequest {
    pub before_ms: i64,
    /// Kafka's at the time, by partition. It stays in force until the archive has come that far.
    pub ends: Vec<i64>,
}

impl ErasureRequest {
    /// The least that does all that either asks for.
    pub fn with(mut self, other: &Self) -> Self {
        self.before_ms = self.before_ms.max(other.before_ms);
        self.ends.resize(self.ends.len().max(other.ends.len()), 0);
        for (own, end) in self.ends.iter_mut().zip(&other.ends) {
            *own = *end.max(own);
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub partition: i32,
    pub offsets: Range<i64>,
    pub cause: GapCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GapCause {
    Retention,
    Compaction,
    Election,
}

impl Progress {
    /// A partition that was added after the archive began is owed from offset 0.
    pub fn position(&self, partition: i32) -> Option<&Position> {
        static ADDED: Position = Position {
            start: 0,
            end: 0,
            last_file_end: 0,
            caught_up_ms: i64::MAX,
            epochs: Vec::new(),
            leader_epoch: 0,
        };
        (self.partitions.get(partition as usize)).map_or(Some(&ADDED), Option::as_ref)
    }

    pub fn set_position(&mut self, partition: i32, position: Position) {
        while self.partitions.len() <= partition as usize {
            let added = self.position(self.partitions.len() as i32).cloned();
            self.partitions.push(added);
        }
        self.partitions[partition as usize] = Some(position);
    }

    pub fn fence(&self) -> u64 {
        self.fence_at(u64::MAX)
    }

    /// The fence that held for the commits after that version.
    pub fn fence_at(&self, version: u64) -> u64 {
        *self
            .fences
            .iter()
            .rfind(|&&fence| fence <= version)
            .unwrap_or(&0)
    }

    /// The next sweep judges every file. It could not judge only the later ones, since an erasure gives old snapshots new files.
    pub fn rewind(&mut self) {
        (self.swept, self.rewinds) = (0, self.rewinds + 1);
    }

    pub fn add_gap(&mut self, gap: Gap) {
        add_gap(&mut self.gaps, gap);
    }

    /// Says whether any of those was still open. One that has grown since stays so.
    pub fn accept(&mut self, gaps: &[Gap]) -> bool {
        let count = self.gaps.len();
        for gap in self.gaps.extract_if(.., |gap| gaps.contains(gap)) {
            add_gap(&mut self.accepted_gaps, gap);
        }
        self.gaps.len() < count
    }

    pub fn has_reached(&self, ends: &[i64]) -> bool {
        (0..)
            .zip(ends)
            .all(|(partition, &end)| self.position(partition).is_some_and(|it| it.end >= end))
    }
}

fn add_gap(all: &mut Vec<Gap>, gap: Gap) {
    let are_many = all.len() >= MOST_GAPS;
    match (all.iter_mut()).rfind(|it| (it.partition, it.cause) == (gap.partition, gap.cause)) {
        Some(Gap { offsets, .. }) if are_many || offsets.end == gap.offsets.start => {
            *offsets = offsets.start.min(gap.offsets.start)..offsets.end.max(gap.offsets.end);
        }
        _ => all.push(gap),
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            partition,
            offsets,
            cause,
        } = self;
        let fate = match cause {
            GapCause::Retention => "were deleted before they were archived",
            GapCause::Compaction => {
                "were archived later than delete.retention.ms, and may lack tombstones"
            }
            GapCause::Election => {
                "were archived, and then lost by Kafka in an unclean leader election"
            }
        };
        write!(
            f,
            "offsets {} to {} of partition {partition} {fate}",
            offsets.start, offsets.end
        )
    }
}
