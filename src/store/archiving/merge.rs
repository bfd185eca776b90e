//! Merges small files and short manifests, so that their numbers follow the archive's size and not its age.

use std::collections::HashSet;
use std::sync::Arc;

use super::transaction::{SMALL_BYTES, SMALL_ROWS, Transaction, is_small};
use crate::format::archive::{ArchivedFile, AvroName, Entry, FileName, ListedManifest, Operation};
use crate::store::archive::in_parallel;
use crate::store::error::Error;

/// So many appends come between two merges, and so many files of one level make one of the next. A row is thus written again
/// only once for each power of this.
const WIDTH: usize = 10;
/// Fewer files are merged if together they are this many times as large as a small one.
const FULL_FACTOR: u64 = 3;
const LEAST_FILES_PER_MANIFEST: u64 = 128;

type Group = Vec<Arc<ArchivedFile>>;

/// The manifests that are long and have no small file, and so need not be read again.
#[derive(Default)]
pub(super) struct Settled(HashSet<AvroName>);

/// A group that fails holds up no other: its error comes after their commit.
pub(super) async fn merge(
    transaction: &mut Transaction,
    settled: &mut Settled,
) -> Result<(), Error> {
    let is_due = |transaction: &Transaction| {
        let newest_first = transaction.head.snapshots.iter().rev();
        newest_first
            .take_while(|it| it.operation != Operation::Replace)
            .nth(WIDTH - 1)
            .is_some()
    };
    if !is_due(transaction) {
        return Ok(());
    }
    let manifests = current(transaction, settled).await?;
    let files = manifests.iter().flat_map(|(_, entries)| entries);
    let groups = groups_to_merge(files.map(|entry| Arc::clone(&entry.file)));
    let merging = &*transaction;
    let merged = groups
        .iter()
        .map(|group| async move { Ok(merge_group(merging, group).await) });
    let merged = in_parallel(merged).await?;

    while let Some(mut next) = transaction.next().filter(|_| is_due(transaction)) {
        let manifests = current(transaction, settled).await?;
        let present: HashSet<&FileName> = (manifests.iter().flat_map(|(_, entries)| entries))
            .map(|it| &it.file.name)
            .collect();
        let (mut removed, mut added) = (HashSet::new(), Vec::new());
        for (group, file) in groups.iter().zip(&merged) {
            if let Ok(Some(file)) = file
                && group.iter().all(|it| present.contains(&it.name))
            {
                removed.extend(group.iter().map(|it| &it.name));
                added.push(Arc::clone(file));
            }
        }
        let (mut kept, mut carried) = (Vec::new(), Vec::new());
        for (listed, mut entries) in manifests {
            let count = entries.len();
            entries.retain(|it| !removed.contains(&it.file.name));
            match entries.len() == count && listed.files() >= LEAST_FILES_PER_MANIFEST {
                true => kept.push(listed),
                false => carried.extend(entries),
            }
        }
        transaction
            .add_snapshot(&mut next, Operation::Replace, (kept, carried), added)
            .await?;
        transaction.commit(next).await?;
    }
    transaction.give_up_files().await?;
    merged.into_iter().try_for_each(|it| it.map(drop))
}

/// `None` if the files' columns make no one file.
async fn merge_group(
    transaction: &Transaction,
    group: &Group,
) -> Result<Option<Arc<ArchivedFile>>, Error> {
    let offsets = group[0].name.offsets.start..group[group.len() - 1].name.offsets.end;
    match transaction.copy(group, offsets, |_, _| true).await {
        Err(Error::TooLarge(_)) => Ok(None),
        merged => merged,
    }
}

/// The head's manifests, each with its entries unless it is settled.
async fn current(
    transaction: &Transaction,
    settled: &mut Settled,
) -> Result<Vec<(ListedManifest, Vec<Entry>)>, Error> {
    let (archive, earlier) = (&transaction.archive, &std::mem::take(&mut settled.0));
    let listed = archive.manifests(&transaction.head).await?;
    let manifests = in_parallel(listed.into_iter().map(|listed| async move {
        let mut entries = Vec::new();
        if !earlier.contains(&listed.name) {
            let read = archive.manifest(listed.name).await?;
            if listed.files() < LEAST_FILES_PER_MANIFEST
                || read.entries.iter().any(|it| is_small(&it.file))
            {
                entries.clone_from(&read.entries);
            }
        }
        Ok((listed, entries))
    }));
    let manifests = manifests.await?;
    (settled.0).extend(
        manifests
            .iter()
            .filter(|(_, entries)| entries.is_empty())
            .map(|(it, _)| it.name),
    );
    Ok(manifests)
}

/// Runs of small files that follow each other in a partition, and have been merged equally often.
pub(in crate::store) fn groups_to_merge(
    files: impl Iterator<Item = Arc<ArchivedFile>>,
) -> Vec<Group> {
    let mut small = Vec::from_iter(files.filter(|file| is_small(file)));
    small.sort_by_key(|file| (file.name.partition, file.name.offsets.start));
    let runs = small.chunk_by(|a, b| {
        (a.name.partition, a.name.offsets.end, a.facts.level)
            == (b.name.partition, b.facts.follows, b.facts.level)
    });
    let mut groups = Vec::new();
    for run in runs {
        let (mut group, mut bytes, mut rows) = (Group::new(), 0, 0);
        for file in run {
            group.push(Arc::clone(file));
            (bytes, rows) = (bytes + file.size, rows + file.rows);
            if group.len() == WIDTH
                || bytes >= FULL_FACTOR * SMALL_BYTES
                || rows >= FULL_FACTOR * SMALL_ROWS
            {
                groups.push(std::mem::take(&mut group));
                (bytes, rows) = (0, 0);
            }
        }
    }
    groups
}
