//! Adds what Kafka has past the archive's ends.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rand::seq::SliceRandom;
use tokio::time::Instant;

use super::transaction::Transaction;
use crate::format::FileColumns;
use crate::format::archive::{
    ArchiveColumns, ArchiveMetadata, ArchivedFile, FileFacts, Gap, GapCause, Operation, Position,
};
use crate::kafka::{Bounds, Cleanup, Evidence};
use crate::store::archive::lost_in_election;
use crate::store::error::Error;
use crate::store::render::Rendered;

/// A file is meant to have about so many bytes or rows, and is cut smaller if it would pass the last.
const USUAL_BYTES: u64 = 32 << 20;
const USUAL_ROWS: u64 = 1_000_000;
const MOST_BYTES: u64 = 128 << 20;
/// Up to so many offsets are simply tried as one file.
const FEW_OFFSETS: u64 = 1_000;
/// A backlog is committed in steps of half an interval, but of no less than this.
const LEAST_STEP: Duration = Duration::from_secs(5);
/// Kafka's default, for a login that may not ask.
const USUAL_TOMBSTONE_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const KEPT_EPOCHS: usize = 8;

/// One look at a topic.
pub(super) struct Look {
    pub bounds: Vec<Bounds>,
    /// From before Kafka was asked.
    pub at_ms: i64,
    /// By partition, when this gateway last saw that all was archived. A look that finds nothing new makes no commit.
    pub caught_up_ms: Vec<i64>,
}

/// Some offsets that have been read, and their file unless they have no record.
struct Piece {
    offsets: Range<i64>,
    evidence: Option<Evidence>,
    has_holes: bool,
    file: Option<(ArchivedFile, FileColumns)>,
}

/// One partition's pieces, and what is left to read.
struct Backlog {
    partition: i32,
    pieces: Vec<Piece>,
    rest: Range<i64>,
    /// That of the next piece, once one has shown what offsets take.
    length: Option<u64>,
    failure: Option<Error>,
}

/// A partition that fails holds up no other: its error comes after their commit.
pub(super) async fn append(transaction: &mut Transaction, look: &Look) -> Result<(), Error> {
    let progress = &transaction.head.progress;
    let backlogs = (0..)
        .zip(&look.bounds)
        .filter_map(|(partition, Bounds { offsets, .. })| {
            let end = progress.position(partition).map(|it| it.end);
            let rest = end.unwrap_or(offsets.start)..offsets.end;
            (end.is_none() || !rest.is_empty()).then(|| Backlog::new(partition, rest))
        });
    let mut backlogs = Vec::from_iter(backlogs);
    if backlogs.is_empty() {
        return Ok(());
    }
    read_in_turns(transaction, &mut backlogs).await;
    drop_what_elections_took(transaction, &mut backlogs).await?;

    let view = &transaction.view;
    let (cleanup, told) = tokio::try_join!(
        view.cleanup(),
        view.topic.cleanup(view.settings.index_refresh)
    )?;
    let tombstone_lifetime = match told {
        Cleanup::Compact { tombstone_lifetime } => tombstone_lifetime,
        Cleanup::Delete | Cleanup::Unknown => USUAL_TOMBSTONE_LIFETIME,
    };
    while let Some(mut next) = transaction.next() {
        let Some(files) = add_pieces(&mut next, &backlogs, look, tombstone_lifetime)? else {
            break;
        };
        next.progress.compacted =
            (cleanup != Cleanup::Unknown).then_some(cleanup != Cleanup::Delete);
        if !files.is_empty() {
            let kept = transaction.archive.manifests(&transaction.head).await?;
            transaction
                .add_snapshot(&mut next, Operation::Append, (kept, Vec::new()), files)
                .await?;
        }
        transaction.commit(next).await?;
    }
    backlogs
        .into_iter()
        .find_map(|it| it.failure)
        .map_or(Ok(()), Err)
}

/// Each partition gets one piece before any gets another, so that retention does not overtake one that waits.
async fn read_in_turns(transaction: &Transaction, backlogs: &mut [Backlog]) {
    let deadline = Instant::now() + LEAST_STEP.max(transaction.view.settings.archive_interval / 2);
    backlogs.shuffle(&mut rand::rng());
    while Instant::now() < deadline {
        let unfinished = backlogs
            .iter_mut()
            .filter(|it| !it.rest.is_empty() && it.failure.is_none());
        let turns = Vec::from_iter(unfinished.map(|backlog| async move {
            if Instant::now() < deadline {
                backlog.failure = backlog.read_piece(transaction).await.err();
            }
        }));
        if turns.is_empty() {
            break;
        }
        stream::iter(turns)
            .buffer_unordered(transaction.objects.permits.count())
            .count()
            .await;
    }
}

/// A piece may be of another log than what comes before it, if a leader has changed meanwhile.
async fn drop_what_elections_took(
    transaction: &Transaction,
    backlogs: &mut [Backlog],
) -> Result<(), Error> {
    let topic = &transaction.view.topic;
    let bounds = topic.all_bounds().await?;
    for Backlog {
        partition, pieces, ..
    } in backlogs
    {
        let log_start = bounds[*partition as usize].offsets.start;
        let mut holds = match transaction.head.progress.position(*partition) {
            Some(position) => lost_in_election(topic, *partition, position, log_start)
                .await?
                .is_none(),
            None => true,
        };
        for evidence in Vec::from_iter(pieces.iter().filter_map(|it| it.evidence)) {
            holds = holds && topic.log_holds(*partition, evidence).await?;
        }
        if !holds {
            pieces.clear();
        }
    }
    Ok(())
}

impl Backlog {
    fn new(partition: i32, rest: Range<i64>) -> Self {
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

    async fn read_piece(&mut self, transaction: &Transaction) -> Result<(), Error> {
        let (view, left) = (&transaction.view, self.rest.end.abs_diff(self.rest.start));
        let wanted = match self.length {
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
        // Equal pieces leave no small one at the end.
        let length = left.div_ceil(left.div_ceil(wanted));
        let offsets = self.rest.start..self.rest.start.saturating_add_unsigned(length);
        let max_bytes = if length > 1 { MOST_BYTES } else { u64::MAX };
        let (object, seed) = (
            view.object(self.partition, offsets.clone()),
            transaction.head.columns().inferred_so_far(),
        );
        let Rendered {
            draft,
            measurement,
            columns,
            ..
        } = match transaction
            .objects
            .render_unpublished(object, seed, max_bytes)
            .await
        {
            Err(Error::TooLarge(_)) if length > 1 => {
                self.length = Some(length.div_ceil(4));
                return Ok(());
            }
            rendered => rendered?,
        };
        let room = (USUAL_BYTES as f64 / measurement.size as f64)
            .min(USUAL_ROWS as f64 / measurement.rows as f64);
        self.length = Some(((length as f64 * room.min(16.0)) as u64).max(1));
        let file = transaction.upload(
            (self.partition, offsets.clone()),
            draft,
            (measurement.rows, measurement.columns),
        );
        let file = file.await?.map(|file| (file, columns));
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
}

/// Moves `next` past the pieces that go on from its positions, and gives their files. `None` if there is no such piece.
fn add_pieces(
    next: &mut ArchiveMetadata,
    backlogs: &[Backlog],
    look: &Look,
    tombstone_lifetime: Duration,
) -> Result<Option<Vec<Arc<ArchivedFile>>>, Error> {
    let (mut files, mut has_moved) = (Vec::new(), false);
    for Backlog {
        partition, pieces, ..
    } in backlogs
    {
        let has_begun = matches!(
            next.progress.partitions.get(*partition as usize),
            Some(Some(_))
        );
        for piece in pieces {
            let Range { start, end } = piece.offsets;
            let mut position = match next.progress.position(*partition) {
                Some(position) if position.end == start && start < end => position.clone(),
                Some(_) => continue,
                None => Position {
                    start,
                    last_file_end: start,
                    caught_up_ms: look.at_ms,
                    ..Position::default()
                },
            };
            // A tombstone that was written since the archive last had everything may have expired by now.
            position.caught_up_ms = position.caught_up_ms.min(look.at_ms);
            let caught_up_ms = position
                .caught_up_ms
                .max(look.caught_up_ms[*partition as usize]);
            let is_late =
                u128::from(next.updated_ms.abs_diff(caught_up_ms)) > tombstone_lifetime.as_millis();
            if piece.has_holes && is_late && has_begun {
                let (partition, offsets, cause) = (*partition, start..end, GapCause::Compaction);
                next.progress.add_gap(Gap {
                    partition,
                    offsets,
                    cause,
                });
            }
            if let Some(file) = &piece.file {
                files.push((file, std::mem::replace(&mut position.last_file_end, end)));
            }
            piece
                .evidence
                .into_iter()
                .for_each(|it| rely_on(&mut position, it));
            (position.end, has_moved) = (end, true);
            next.progress.set_position(*partition, position);
        }
    }
    for (position, bounds) in next.progress.partitions.iter_mut().zip(&look.bounds) {
        if let Some(position) = position.as_mut().filter(|it| it.end >= bounds.offsets.end) {
            position.caught_up_ms = look.at_ms;
        }
    }

    let mut columns = ArchiveColumns::clone(next.columns());
    files
        .iter()
        .try_for_each(|((_, own), _)| columns.include(own))?;
    let archived_ms = next.updated_ms;
    let described = files.into_iter().map(|((file, own), follows)| {
        let facts = FileFacts {
            archived_ms,
            follows,
            ..columns.facts_of(own)
        };
        Arc::new(ArchivedFile {
            facts,
            ..file.clone()
        })
    });
    let described = described.collect();
    next.set_columns(columns)?;
    Ok(has_moved.then_some(described))
}

fn rely_on(position: &mut Position, evidence: Evidence) {
    let mut epochs = BTreeMap::from_iter(position.epochs.drain(..));
    let end = epochs.entry(evidence.batch_epoch).or_default();
    *end = evidence.end_offset.max(*end);
    let forgotten = epochs.len().saturating_sub(KEPT_EPOCHS);
    position.epochs.extend(epochs.into_iter().skip(forgotten));
    position.leader_epoch = evidence.leader_epoch;
}
