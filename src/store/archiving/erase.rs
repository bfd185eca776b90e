//! Takes the records before some time out of every snapshot.
//!
//! No snapshot is added and none goes. Each that led to such a record gets new manifests under its old id, so time travel and
//! streams go on. The old files are left for a sweep, which comes at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::transaction::Transaction;
use crate::format::archive::{
    ArchiveMetadata, ArchiveSnapshot, ArchivedFile, AvroName, FileName, ListedManifest,
    StoredManifest,
};
use crate::store::archive::in_parallel;
use crate::store::error::Error;
use crate::store::tasks::blocking;

/// So many snapshots' lists are in memory at once.
const SNAPSHOTS_AT_ONCE: usize = 64;
/// An erasure may write a list for each snapshot. So retention is applied after each such part of itself, and at least daily.
const RETENTION_STEPS: i64 = 20;
const DAY_MS: i64 = 24 * 3_600_000;

/// The time before which records are to go now, by an admin's request or by the `retention`.
pub(super) fn due(head: &ArchiveMetadata, retention: Option<Duration>, now_ms: i64) -> Option<i64> {
    let erasure = &head.progress.erasure;
    let by_age = (retention.map(|age| age.as_millis() as i64))
        .filter(|age_ms| (now_ms - erasure.last_ms).abs() >= DAY_MS.min(age_ms / RETENTION_STEPS))
        .map(|age_ms| now_ms - age_ms);
    by_age.max(erasure.request.as_ref().map(|it| it.before_ms))
}

pub(super) fn has_records_before(head: &ArchiveMetadata, before_ms: i64) -> bool {
    head.snapshots
        .iter()
        .any(|it| it.list.oldest_ms < before_ms)
}

pub(super) async fn erase(transaction: &mut Transaction, before_ms: i64) -> Result<(), Error> {
    let mut remains = Remains {
        before_ms,
        ..Remains::default()
    };
    while let Some(mut next) = transaction
        .next()
        .filter(|it| has_records_before(it, before_ms))
    {
        let is_new = |it: &&ArchiveSnapshot| {
            it.list.oldest_ms < before_ms && !remains.snapshots.contains_key(&it.list)
        };
        for some in
            Vec::from_iter(next.snapshots.iter().filter(is_new).copied()).chunks(SNAPSHOTS_AT_ONCE)
        {
            remains.add_snapshots(transaction, some).await?;
        }
        for snapshot in &mut next.snapshots {
            *snapshot = *remains.snapshots.get(&snapshot.list).unwrap_or(snapshot);
        }
        for name in remains.files.keys() {
            if let Some(Some(position)) = next.progress.partitions.get_mut(name.partition as usize)
            {
                position.start = position.start.max(name.offsets.end).min(position.end);
            }
        }
        let erasure = &mut next.progress.erasure;
        erasure.done_before_ms = erasure.done_before_ms.max(Some(before_ms));
        (erasure.count, erasure.last_ms) = (erasure.count + 1, transaction.clock.now_ms());
        next.sweep_everything();
        transaction.commit(next).await?;
    }
    Ok(())
}

/// What is left of each file that led to an erased record, by its name. It outlasts a commit that is lost.
#[derive(Default)]
struct Remains {
    before_ms: i64,
    snapshots: HashMap<AvroName, ArchiveSnapshot>,
    manifests: HashMap<AvroName, Option<ListedManifest>>,
    files: HashMap<FileName, Option<Arc<ArchivedFile>>>,
}

impl Remains {
    async fn add_snapshots(
        &mut self,
        transaction: &Transaction,
        snapshots: &[ArchiveSnapshot],
    ) -> Result<(), Error> {
        let archive = &transaction.archive;
        let lists = in_parallel(snapshots.iter().map(|it| archive.list(it.list))).await?;
        let mut seen = HashSet::new();
        let is_new = |it: &&ListedManifest| {
            it.name.oldest_ms < self.before_ms
                && !self.manifests.contains_key(&it.name)
                && seen.insert(it.name)
        };
        for some in Vec::from_iter(lists.iter().flatten().filter(is_new)).chunks(SNAPSHOTS_AT_ONCE)
        {
            self.add_manifests(transaction, some).await?;
        }
        let mut writes = Vec::new();
        for (old, listed) in snapshots.iter().zip(lists) {
            let left = listed
                .into_iter()
                .filter_map(|it| self.manifests.get(&it.name).cloned().unwrap_or(Some(it)));
            let mut new = *old;
            let bytes = new.set_list(&Vec::from_iter(left), transaction.tag)?;
            writes.push(archive.put(new.list, bytes));
            self.snapshots.insert(old.list, new);
        }
        in_parallel(writes).await.map(drop)
    }

    async fn add_manifests(
        &mut self,
        transaction: &Transaction,
        listed: &[&ListedManifest],
    ) -> Result<(), Error> {
        let archive = &transaction.archive;
        let manifests = in_parallel(listed.iter().map(|it| archive.manifest(it.name))).await?;
        self.add_files(transaction, &manifests).await?;
        let mut writes = Vec::new();
        for (&old, manifest) in listed.iter().zip(manifests) {
            let left = manifest.entries.iter().filter_map(|entry| {
                match self.files.get(&entry.file.name) {
                    None => Some(entry.clone()),
                    Some(left) => left.clone().map(|file| entry.with_file(file)),
                }
            });
            let (left, mut new) = (Vec::from_iter(left), None);
            if !left.is_empty() {
                let (old, location, tag) = (old.clone(), archive.location.clone(), transaction.tag);
                let (listed, bytes) =
                    blocking(move || manifest.rewrite(&old, left, &location, tag)).await?;
                writes.push(archive.put(listed.name, bytes));
                new = Some(listed);
            }
            self.manifests.insert(old.name, new);
        }
        in_parallel(writes).await.map(drop)
    }

    async fn add_files(
        &mut self,
        transaction: &Transaction,
        manifests: &[Arc<StoredManifest>],
    ) -> Result<(), Error> {
        let (before_ms, mut copies) = (self.before_ms, Vec::new());
        for file in manifests
            .iter()
            .flat_map(|it| &it.entries)
            .map(|it| &it.file)
        {
            let [oldest_ms, newest_ms] = file.times_ms();
            if oldest_ms >= before_ms || self.files.contains_key(&file.name) {
                continue;
            }
            self.files.insert(file.name.clone(), None);
            if newest_ms >= before_ms {
                copies.push(async move {
                    let left = transaction.copy(
                        std::slice::from_ref(file),
                        file.name.offsets.clone(),
                        move |file, record| {
                            record.timestamp_ms.unwrap_or(file.facts.archived_ms) >= before_ms
                        },
                    );
                    Ok((file.name.clone(), left.await?))
                });
            }
        }
        self.files.extend(in_parallel(copies).await?);
        Ok(())
    }
}
