//! What one gateway has seen of a topic and its archive from round to round: its lag, and whether another is at work.

use std::collections::BTreeMap;

use super::look::Look;
use crate::format::archive::{ArchiveMetadata, Operation};

#[derive(Default)]
pub(super) struct Watch {
    partitions: BTreeMap<i32, Seen>,
    /// The newest append that the last round found or made.
    last_append: Option<Option<i64>>,
    /// Another gateway has appended since the round before.
    pub is_standing_by: bool,
}

/// One partition, as the last round left it.
#[derive(Default)]
struct Seen {
    kafka_end: i64,
    /// Absent until the store has answered.
    archived_end: Option<i64>,
    was_behind: bool,
    caught_up_ms: i64,
}

impl Watch {
    /// The lag grows with it even while the store is away.
    pub fn note_look(&mut self, look: &Look) {
        for (&partition, bounds) in &look.bounds {
            self.partitions.entry(partition).or_default().kafka_end = bounds.offsets.end;
        }
    }

    /// The partitions for this round to read, each with when it was last seen to be caught up. While another gateway is at
    /// work, those are only the ones that it has passed over.
    pub fn begin_round(&mut self, head: &ArchiveMetadata, is_urgent: bool) -> BTreeMap<i32, i64> {
        let earlier = self.last_append.replace(newest_append(head));
        self.is_standing_by = !is_urgent && earlier.is_some_and(|it| it != newest_append(head));
        let is_passed_over = |partition, seen: &Seen| {
            let end = head.progress.position(partition).map(|it| it.end);
            seen.was_behind && end.is_none_or(|end| Some(end) == seen.archived_end)
        };
        (self.partitions.iter())
            .filter(|(partition, seen)| !self.is_standing_by || is_passed_over(**partition, seen))
            .map(|(&partition, seen)| (partition, seen.caught_up_ms))
            .collect()
    }

    pub fn end_round(&mut self, head: &ArchiveMetadata, look: &Look, has_appended: bool) {
        if has_appended {
            (self.last_append, self.is_standing_by) = (Some(newest_append(head)), false);
        }
        for (&partition, bounds) in &look.bounds {
            let (seen, position) = (
                self.partitions.entry(partition).or_default(),
                head.progress.position(partition),
            );
            let end = position.map_or(bounds.offsets.start, |it| it.end);
            (seen.archived_end, seen.was_behind) = (Some(end), end < bounds.offsets.end);
            seen.caught_up_ms = match seen.was_behind {
                true => position
                    .map_or(0, |it| it.caught_up_ms.min(look.at_ms))
                    .max(seen.caught_up_ms),
                false => look.at_ms,
            };
        }
    }

    pub fn lag_offsets(&self) -> u64 {
        let lag = |it: &Seen| u64::try_from(it.kafka_end - it.archived_end?).ok();
        self.partitions.values().filter_map(lag).sum()
    }

    /// When the archive was last seen to have all that Kafka had.
    pub fn caught_up_ms(&self) -> Option<i64> {
        self.partitions
            .values()
            .map(|it| it.caught_up_ms)
            .min()
            .filter(|&ms| ms > 0)
    }
}

fn newest_append(head: &ArchiveMetadata) -> Option<i64> {
    Some(
        head.snapshots
            .iter()
            .rfind(|it| it.operation == Operation::Append)?
            .id,
    )
}
