//! Adds what Kafka has past the archive's ends.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rand::seq::SliceRandom;
use tokio::time::Instant;

use super::backlog::{Backlog, SchemaWait};
use super::look::Look;
use super::transaction::Transaction;
use crate::format::archive::{
    ArchiveMetadata, ArchivedFile, FileFacts, Gap, GapCause, Operation, Position,
};
use crate::kafka::{Bounds, Cleanup, Evidence};
use crate::store::archive::{lost_in_election, tombstones_since_ms};
use crate::store::error::Error;

/// A backlog is committed in steps of half an interval, but of no less than this.
const LEAST_STEP: Duration = Duration::from_secs(5);
const KEPT_EPOCHS: usize = 8;

pub(super) struct Append<'a> {
    pub look: &'a Look,
    /// The partitions to read, each with when this gateway last saw that all of it was archived. The archive does not know
    /// that, since a look that finds nothing new makes no commit.
    pub partitions: BTreeMap<i32, i64>,
    pub schema_wait: &'a SchemaWait,
}

impl Append<'_> {
    /// A partition that fails holds up no other: its error comes after their commit.
    pub async fn run(&self, transaction: &mut Transaction) -> Result<(), Error> {
        let backlogs = self.partitions.keys().filter_map(|&partition| {
            let Bounds { offsets, .. } = self.look.bounds.get(&partition)?;
            let end = transaction
                .head
                .progress
                .position(partition)
                .map(|it| it.end);
            let rest = end.unwrap_or(offsets.start)..offsets.end;
            (end.is_none() || !rest.is_empty()).then(|| Backlog::new(partition, rest))
        });
        let mut backlogs = Vec::from_iter(backlogs);
        if backlogs.is_empty() {
            return Ok(());
        }
        self.read_in_turns(transaction, &mut backlogs).await;
        drop_what_elections_took(transaction, &mut backlogs).await?;

        let (view, now_ms) = (&transaction.view, transaction.clock.now_ms());
        let (cleanup, since_ms) =
            tokio::try_join!(view.cleanup(), tombstones_since_ms(view, now_ms))?;
        while let Some(mut next) = transaction.next() {
            let Some(files) = self.add_pieces(&mut next, &backlogs, since_ms) else {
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
        transaction.give_up_files().await?;
        backlogs
            .into_iter()
            .find_map(|it| it.failure)
            .map_or(Ok(()), Err)
    }

    /// Each partition gets one piece before any gets another, so that retention does not overtake one that waits.
    async fn read_in_turns(&self, transaction: &Transaction, backlogs: &mut [Backlog]) {
        let deadline =
            Instant::now() + LEAST_STEP.max(transaction.view.settings.archive_interval / 2);
        backlogs.shuffle(&mut rand::rng());
        while Instant::now() < deadline && backlogs.iter().any(Backlog::has_more) {
            let unfinished = backlogs.iter_mut().filter(|it| it.has_more());
            let turns = Vec::from_iter(unfinished.map(|backlog| async move {
                if Instant::now() < deadline {
                    backlog.failure = backlog
                        .read_piece(transaction, self.schema_wait)
                        .await
                        .err();
                }
            }));
            stream::iter(turns)
                .buffer_unordered(transaction.objects.permits.count())
                .count()
                .await;
        }
    }

    /// Moves `next` past the pieces that go on from its positions, and gives their files. `None` if there is no such piece.
    /// Kafka still has each tombstone that was written after `since_ms`.
    fn add_pieces(
        &self,
        next: &mut ArchiveMetadata,
        backlogs: &[Backlog],
        since_ms: i64,
    ) -> Option<Vec<Arc<ArchivedFile>>> {
        let (mut files, mut has_moved, at_ms) = (Vec::new(), false, self.look.at_ms);
        for &Backlog {
            partition,
            ref pieces,
            ..
        } in backlogs
        {
            let has_begun = matches!(
                next.progress.partitions.get(partition as usize),
                Some(Some(_))
            );
            for piece in pieces {
                let Range { start, end } = piece.offsets;
                let mut position = match next.progress.position(partition) {
                    Some(position) if position.end == start && start < end => position.clone(),
                    Some(_) => continue,
                    None => Position {
                        start,
                        last_file_end: start,
                        caught_up_ms: at_ms,
                        ..Position::default()
                    },
                };
                if let Some(file @ (_, columns)) = &piece.file {
                    // It clashes with another new piece. The next round meets that in the head, and reports it.
                    if next.include(columns).is_err() {
                        break;
                    }
                    files.push((file, std::mem::replace(&mut position.last_file_end, end)));
                }
                position.caught_up_ms = position.caught_up_ms.min(at_ms);
                let is_late = position.caught_up_ms.max(self.partitions[&partition]) < since_ms;
                if piece.has_holes && is_late && has_begun {
                    let (offsets, cause) = (start..end, GapCause::Compaction);
                    next.progress.add_gap(Gap {
                        partition,
                        offsets,
                        cause,
                    });
                }
                piece
                    .evidence
                    .into_iter()
                    .for_each(|it| rely_on(&mut position, it));
                (position.end, has_moved) = (end, true);
                next.progress.set_position(partition, position);
            }
        }
        for (&partition, bounds) in &self.look.bounds {
            if let Some(Some(position)) = next.progress.partitions.get_mut(partition as usize)
                && position.end >= bounds.offsets.end
            {
                position.caught_up_ms = at_ms;
            }
        }
        let described = files.into_iter().map(|((file, own), follows)| {
            let facts = FileFacts {
                archived_ms: next.updated_ms,
                follows,
                ..next.columns().facts_of(own)
            };
            Arc::new(ArchivedFile {
                facts,
                ..file.clone()
            })
        });
        has_moved.then(|| described.collect())
    }
}

/// A piece may be of another log than what comes before it, if a leader has changed meanwhile.
async fn drop_what_elections_took(
    transaction: &Transaction,
    backlogs: &mut [Backlog],
) -> Result<(), Error> {
    let read = Vec::from_iter(
        backlogs
            .iter()
            .filter(|it| !it.pieces.is_empty())
            .map(|it| it.partition),
    );
    let topic = &transaction.view.topic;
    let look = Look::at(topic, &read, transaction.clock.now_ms()).await?;
    for Backlog {
        partition, pieces, ..
    } in backlogs
    {
        let mut holds = match (
            look.bounds.get(partition),
            transaction.head.progress.position(*partition),
        ) {
            (Some(bounds), Some(position)) => {
                lost_in_election(topic, *partition, position, bounds.offsets.start)
                    .await?
                    .is_none()
            }
            (bounds, _) => bounds.is_some(),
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

fn rely_on(position: &mut Position, evidence: Evidence) {
    let mut epochs = BTreeMap::from_iter(position.epochs.drain(..));
    let end = epochs.entry(evidence.batch_epoch).or_default();
    *end = evidence.end_offset.max(*end);
    let forgotten = epochs.len().saturating_sub(KEPT_EPOCHS);
    position.epochs.extend(epochs.into_iter().skip(forgotten));
    position.leader_epoch = evidence.leader_epoch;
}
