//! Records the gaps between an archive and Kafka, so that archiving can go on.

use std::sync::Arc;

use super::look::Look;
use super::transaction::Transaction;
use crate::format::archive::{ArchiveMetadata, Entry, GapCause, Operation};
use crate::store::archive::{Break, find_breaks};
use crate::store::error::Error;

/// After an election the lost records leave the table, and their offsets are archived again. Earlier snapshots keep them.
pub(super) async fn mend(transaction: &mut Transaction, look: &Look) -> Result<(), Error> {
    loop {
        let breaks = find_breaks(
            &transaction.view.topic,
            &transaction.head.progress,
            look.bounds
                .iter()
                .map(|(&partition, it)| (partition, it.offsets.start))
                .collect(),
        )
        .await?;
        let Some(mut next) = transaction.restart().next().filter(|_| !breaks.is_empty()) else {
            return Ok(());
        };
        if breaks.iter().any(|it| it.gap.cause == GapCause::Election) {
            remove_lost_records(transaction, &mut next, &breaks).await?;
        }
        for Break { gap, shared_epoch } in breaks {
            tracing::error!(topic = transaction.view.topic.name(), %gap, "the archive has a gap");
            let mut position = next
                .progress
                .position(gap.partition)
                .cloned()
                .unwrap_or_default();
            if gap.cause == GapCause::Election {
                let end = gap.offsets.start;
                position
                    .epochs
                    .retain(|(epoch, _)| Some(*epoch) < shared_epoch);
                position
                    .epochs
                    .extend(shared_epoch.map(|epoch| (epoch, end)));
                (position.start, position.last_file_end) =
                    (position.start.min(end), position.last_file_end.min(end));
                position.end = end;
            } else {
                position.end = gap.offsets.end;
            }
            next.progress.set_position(gap.partition, position);
            next.progress.add_gap(gap);
        }
        transaction.commit(next).await?;
    }
}

async fn remove_lost_records(
    transaction: &Transaction,
    next: &mut ArchiveMetadata,
    breaks: &[Break],
) -> Result<(), Error> {
    let lost_from = |Entry { file, .. }: &Entry| {
        let gaps = breaks.iter().map(|it| &it.gap);
        let mut own = gaps
            .filter(|gap| (gap.cause, gap.partition) == (GapCause::Election, file.name.partition));
        own.next()
            .map(|gap| gap.offsets.start)
            .filter(|&start| start < file.name.offsets.end)
    };
    let (mut kept, mut carried, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for listed in transaction.archive.manifests(&transaction.head).await? {
        let manifest = transaction.archive.manifest(listed.name).await?;
        if manifest
            .entries
            .iter()
            .all(|entry| lost_from(entry).is_none())
        {
            kept.push(listed);
            continue;
        }
        for entry in &manifest.entries {
            let start = entry.file.name.offsets.start;
            match lost_from(entry) {
                None => carried.push(entry.clone()),
                Some(end) if start < end => {
                    let files = [Arc::clone(&entry.file)];
                    added.extend(
                        transaction
                            .copy(&files, start..end, move |_, record| record.offset < end)
                            .await?,
                    );
                }
                Some(_) => {}
            }
        }
    }
    transaction
        .add_snapshot(next, Operation::Overwrite, (kept, carried), added)
        .await
}
