//! Expires snapshots, and removes the files that none leads to.
//!
//! No clock decides whether a commit may still take a file. A sweep first commits a **fence**, after which no commit takes a
//! new file with a lower tag. Such a file is then either reachable already, or never will be.
//!
//! Reading every snapshot each hour would cost too much. A file that has left the table never comes back, so one from before
//! the second snapshot is needed only if the oldest has it. And one from after the last sweep is needed only if the oldest or
//! a snapshot since then has it. A sweep judges just those two kinds.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::transaction::Transaction;
use crate::format::archive::{ArchiveMetadata, ArchiveSnapshot, TAGGED_FOLDERS, tag_of};
use crate::store::archive::{Archive, in_parallel};
use crate::store::error::Error;

const HOUR_MS: i64 = 3_600_000;
const HISTORY_MS: i64 = 7 * 24 * HOUR_MS;
/// The metadata is written whole with each commit. Only an interval of under half a minute comes to this many in a week.
const MOST_SNAPSHOTS: usize = 25_000;
const FILES_AT_ONCE: usize = 64;

/// How many of the oldest snapshots are to go. The one that was current a week ago stays.
pub(in crate::store) fn expired(snapshots: &[ArchiveSnapshot], now_ms: i64) -> usize {
    let old = snapshots.partition_point(|it| it.timestamp_ms <= now_ms - HISTORY_MS);
    old.saturating_sub(1)
        .max(snapshots.len().saturating_sub(MOST_SNAPSHOTS))
}

pub(super) async fn sweep(transaction: &mut Transaction) -> Result<(), Error> {
    let now_ms = transaction.clock.now_ms();
    let fence_if_due = |next: &mut ArchiveMetadata| {
        let (progress, count) = (&next.progress, expired(&next.snapshots, now_ms));
        // A sweep's own commits are its fence and the one after that.
        let has_changed = next.version > progress.fence() + 2;
        // A gateway may have written erased records after the erasure's own sweep, and then have been killed.
        let follows_erasure = progress.erasure.requested_ms > progress.fenced_ms - HOUR_MS;
        // The last one may have been by a clock that was far ahead.
        let is_due = (now_ms - progress.fenced_ms).abs() >= HOUR_MS
            && (has_changed || follows_erasure || count > 0);
        match follows_erasure {
            true => next.sweep_everything(),
            false => next.raise_fence(),
        }
        next.progress.fenced_ms = now_ms;
        next.expire(count);
        is_due
    };
    transaction.amend(fence_if_due).await?;

    let (fence, rewinds) = (
        transaction.head.progress.fence(),
        transaction.head.progress.rewinds,
    );
    if transaction.head.progress.swept >= fence {
        return Ok(());
    }
    remove_unreachable(&transaction.archive, &transaction.head).await?;
    let note = |next: &mut ArchiveMetadata| {
        let progress = &mut next.progress;
        progress.rewinds == rewinds && std::mem::replace(&mut progress.swept, fence) < fence
    };
    transaction.amend(note).await
}

async fn remove_unreachable(archive: &Archive, head: &ArchiveMetadata) -> Result<(), Error> {
    let (fence, swept) = (head.progress.fence(), head.progress.swept);
    let only_in_oldest = head
        .snapshots
        .get(1)
        .map_or(fence, |second| head.progress.fence_at(second.version - 1));
    let judges =
        (head.snapshots.iter().enumerate()).filter(|(place, it)| *place == 0 || it.version > swept);
    let needed = reachable(archive, &Vec::from_iter(judges.map(|(_, it)| *it))).await?;
    for folder in TAGGED_FOLDERS {
        let useless = |name: &str| {
            let tag = tag_of(name)?;
            let path = format!("{folder}/{name}");
            let is_judged = tag < only_in_oldest || (swept..fence).contains(&tag);
            (is_judged && !needed.contains(&xxh3_64(path.as_bytes()))).then(|| archive.path(&path))
        };
        let (bucket, folder) = (&archive.bucket, archive.path(folder));
        bucket.delete(bucket.list(&folder, useless).await?).await?;
        bucket
            .delete_unfinished(&folder, move |name| {
                tag_of(name).is_some_and(|tag| tag < fence)
            })
            .await?;
    }
    Ok(())
}

/// The hashes of the paths that these snapshots lead to.
async fn reachable(
    archive: &Archive,
    snapshots: &[ArchiveSnapshot],
) -> Result<HashSet<u64>, Error> {
    let hash = |path: String| xxh3_64(path.as_bytes());
    let (mut paths, mut seen) = (
        HashSet::from_iter(snapshots.iter().map(|it| hash(it.list.path()))),
        HashSet::new(),
    );
    for some in snapshots.chunks(FILES_AT_ONCE) {
        let lists = in_parallel(some.iter().map(|it| archive.list(it.list))).await?;
        let new = Vec::from_iter(
            lists
                .iter()
                .flatten()
                .map(|it| it.name)
                .filter(|name| seen.insert(*name)),
        );
        paths.extend(new.iter().map(|name| hash(name.path())));
        for some in new.chunks(FILES_AT_ONCE) {
            let manifests = in_parallel(some.iter().map(|name| archive.manifest(*name))).await?;
            paths.extend(
                manifests
                    .iter()
                    .flat_map(|it| &it.entries)
                    .map(|it| hash(it.file.name.path())),
            );
        }
    }
    Ok(paths)
}
