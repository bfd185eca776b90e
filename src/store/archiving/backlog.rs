//! Reads what one partition has past the archive's end, and uploads it in pieces.

use std::ops::Range;

use parking_lot::Mutex;
use tokio::time::{Duration, Instant};

use super::transaction::Transaction;
use crate::format::FileColumns;
use crate::format::archive::ArchivedFile;
use crate::kafka::Evidence;
use crate::store::error::Error;
use crate::store::render::Rendered;

/// A file is meant to have about so many bytes or rows, and is cut smaller if it would pass the last.
const USUAL_BYTES: u64 = 32 << 20;
const USUAL_ROWS: u64 = 1_000_000;
const MOST_BYTES: u64 = 128 << 20;
/// Up to so many offsets are simply tried as one file.
const FEW_OFFSETS: u64 = 1_000;
/// A topic waits for the registry again once it has had no unknown schema for this long.
const SCHEMA_WAIT_REST: Duration = Duration::from_secs(3600);

/// Some offsets that have been read, and their file unless they have no record.
pub(super) struct Piece {
    pub offsets: Range<i64>,
    pub evidence: Option<Evidence>,
    pub has_holes: bool,
    pub file: Option<(ArchivedFile, FileColumns)>,
}

/// One partition's pieces, and what is left to read.
pub(super) struct Backlog {
    pub partition: i32,
    pub pieces: Vec<Piece>,
    rest: Range<i64>,
    /// That of the next piece, once one has shown what offsets take.
    length: Option<u64>,
    pub failure: Option<Error>,
}

/// When a topic's records first and last named a schema that the registry lacks.
///
/// Such a record is archived undecoded for good, so the registry gets time to catch up. But a topic that always has some must
/// not always lag.
#[derive(Default)]
pub(super) struct SchemaWait(Mutex<Option<(Instant, Instant)>>);

impl SchemaWait {
    fn is_over(&self, patience: Duration) -> bool {
        let (mut times, now) = (self.0.lock(), Instant::now());
        let recent = times.filter(|(_, last)| last.elapsed() < SCHEMA_WAIT_REST);
        let first = recent.map_or(now, |(first, _)| first);
        *times = Some((first, now));
        now - first >= patience
    }
}

impl Backlog {
    pub fn new(partition: i32, rest: Range<i64>) -> Self {
        // A partition that is empty when archiving begins still gets its position.
        let nothing = rest.is_empty().then(|| Piece {
            offsets: rest.start..rest.start,
            evidence: None,
            has_holes: false,
            file: None,
        });
        Self {
            partition,
            pieces: Vec::from_iter(nothing),
            rest,
            length: None,
            failure: None,
        }
    }

    pub fn has_more(&self) -> bool {
        !self.rest.is_empty() && self.failure.is_none()
    }

    pub async fn read_piece(
        &mut self,
        transaction: &Transaction,
        wait: &SchemaWait,
    ) -> Result<(), Error> {
        let _place = transaction.archive.bucket.place_for_draft().await;
        let (
            offsets,
            Rendered {
                draft,
                measurement,
                columns,
                ..
            },
        ) = self.render(transaction).await?;
        let (topic, patience) = (
            &transaction.view.topic,
            transaction.view.settings.index_refresh,
        );
        if measurement.freshness.lacks_schema && !wait.is_over(patience) {
            return Err(Error::Unavailable(format!(
                "Records of partition {} name a schema that the registry lacks. Unless it has that within index.refresh.ms, \
                 they are archived as bad records.",
                self.partition
            )));
        }
        // A file that no commit can take would be uploaded again in each round.
        transaction.head.can_include(&columns)?;

        let room = (USUAL_BYTES as f64 / measurement.size as f64)
            .min(USUAL_ROWS as f64 / measurement.rows as f64);
        let length = offsets.end.abs_diff(offsets.start) as f64;
        self.length = Some(((length * room.min(16.0)) as u64).max(1));
        let file = transaction.upload(
            (self.partition, offsets.clone()),
            draft,
            (measurement.rows, measurement.columns),
        );
        let file = file.await?.map(|file| (file, columns));
        transaction.counters.count_bad_records(
            &topic.cluster().name,
            topic.name(),
            measurement.errors,
        );
        self.rest.start = offsets.end;
        self.pieces.push(Piece {
            has_holes: (measurement.compaction)
                .is_some_and(|it| !it.holes.within(&offsets).is_empty()),
            evidence: Some(measurement.freshness.evidence),
            offsets,
            file,
        });
        Ok(())
    }

    /// As many of the next offsets as make a file of about the usual size.
    async fn render(&self, transaction: &Transaction) -> Result<(Range<i64>, Rendered), Error> {
        let (view, left) = (&transaction.view, self.rest.end.abs_diff(self.rest.start));
        let mut wanted = match self.length {
            Some(length) => length,
            None if left <= FEW_OFFSETS => left,
            None => {
                let bytes_per_offset = view
                    .topic
                    .bytes_per_offset(self.partition, self.rest.clone())
                    .await?;
                ((USUAL_BYTES as f64 / bytes_per_offset) as u64).clamp(1, USUAL_ROWS)
            }
        };
        loop {
            // Equal pieces leave no small one at the end.
            let length = left.div_ceil(left.div_ceil(wanted));
            let offsets = self.rest.start..self.rest.start.saturating_add_unsigned(length);
            let max_bytes = if length > 1 { MOST_BYTES } else { u64::MAX };
            let object = view.object(self.partition, offsets.clone());
            let seed = transaction.head.columns().inferred_so_far();
            match transaction
                .objects
                .render_unpublished(object, seed, max_bytes)
                .await
            {
                Err(Error::TooLarge(_)) if length > 1 => wanted = length.div_ceil(4),
                rendered => return Ok((offsets, rendered?)),
            }
        }
    }
}
