//! One piece of work on an archive: the files that it writes, and its commits.

use std::ops::Range;
use std::sync::Arc;

use crate::format::archive::{
    ArchiveMetadata, ArchivedFile, Entry, FileFacts, FileName, ListedManifest, Operation,
};
use crate::format::{self, ColumnSummary, Record};
use crate::store::archive::{Archive, in_parallel};
use crate::store::counters::Counters;
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::state::Draft;
use crate::store::tasks::blocking;
use crate::store::view::View;

const MOST_FILES_PER_MANIFEST: usize = 512;
/// A file below both of these is worth merging.
pub(super) const SMALL_BYTES: u64 = 8 << 20;
pub(super) const SMALL_ROWS: u64 = 250_000;

pub(super) fn is_small(file: &ArchivedFile) -> bool {
    file.size < SMALL_BYTES && file.rows < SMALL_ROWS
}

/// Tests set it ahead, by so many milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Clock(pub i64);

impl Clock {
    pub fn now_ms(self) -> i64 {
        jiff::Timestamp::now().as_millisecond() + self.0
    }
}

pub(super) struct Transaction {
    pub archive: Arc<Archive>,
    pub objects: Objects,
    pub view: Arc<View>,
    pub clock: Clock,
    pub counters: Counters,
    /// The newest version that it has seen.
    pub head: Arc<ArchiveMetadata>,
    /// The version that it began from, which is in the name of each file that it writes.
    pub tag: u64,
    /// Those of that version.
    pub rewinds: u64,
    /// One of its commits is known to have been taken.
    pub has_won: bool,
}

impl Transaction {
    /// Starts other work, which has written no file yet.
    pub fn restart(&mut self) -> &mut Self {
        (self.tag, self.rewinds, self.has_won) =
            (self.head.version, self.head.progress.rewinds, false);
        self
    }

    /// The version after the head, to be changed and committed. `None` once a sweep may have taken this transaction's files.
    pub fn next(&self) -> Option<ArchiveMetadata> {
        (self.head.progress.fence() <= self.tag).then(|| self.head.next(self.clock.now_ms()))
    }

    /// Whoever wins, the head is a later version after this.
    pub async fn commit(&mut self, next: ArchiveMetadata) -> Result<(), Error> {
        let (head, has_won) = self.archive.commit(next).await?;
        (self.head, self.has_won) = (head, self.has_won || has_won);
        Ok(())
    }

    /// For a change that adds no file. `change` says whether a version needs it, and is asked until the head does not.
    pub async fn amend(
        &mut self,
        change: impl Fn(&mut ArchiveMetadata) -> bool,
    ) -> Result<(), Error> {
        loop {
            let mut next = self.head.next(self.clock.now_ms());
            if !change(&mut next) {
                return Ok(());
            }
            self.commit(next).await?;
        }
    }

    /// Ends work that wrote files. If an erasure has come between, they may hold its records, and have missed its sweep.
    pub async fn give_up_files(&mut self) -> Result<(), Error> {
        let rewinds = self.head.progress.rewinds;
        if self.has_won || rewinds == self.rewinds || self.head.progress.fence() <= self.tag {
            return Ok(());
        }
        self.amend(|next| {
            let is_owed = next.progress.rewinds == rewinds;
            next.progress.rewind();
            is_owed
        })
        .await
    }

    /// Gives `next` a snapshot of the `kept` manifests, and of new ones for the `carried` entries and the `added` files.
    pub async fn add_snapshot(
        &self,
        next: &mut ArchiveMetadata,
        operation: Operation,
        (mut kept, carried): (Vec<ListedManifest>, Vec<Entry>),
        added: Vec<Arc<ArchivedFile>>,
    ) -> Result<(), Error> {
        let mut snapshot = next.new_snapshot(operation);
        let mut entries = Vec::from_iter(carried.iter().map(Entry::carried_over));
        entries.extend(added.into_iter().map(|file| snapshot.entry_for(file)));
        // Large files fill manifests of their own, which no later merge has to write again.
        entries.sort_by_key(|Entry { file, .. }| {
            (
                is_small(file),
                file.facts.archived_ms,
                file.name.partition,
                file.name.offsets.start,
            )
        });
        let table = Arc::new(next.clone());
        for some in entries.chunks(MOST_FILES_PER_MANIFEST) {
            let (table, some, location, tag) = (
                Arc::clone(&table),
                some.to_vec(),
                self.archive.location.clone(),
                self.tag,
            );
            let (listed, bytes) =
                blocking(move || table.write_manifest(&snapshot, some, &location, tag)).await?;
            self.archive.put(listed.name, bytes).await?;
            kept.push(listed);
        }
        let bytes = snapshot.set_list(&kept, self.tag)?;
        self.archive.put(snapshot.list, bytes).await?;
        next.snapshots.push(snapshot);
        Ok(())
    }

    /// `None` if the draft has no rows.
    pub async fn upload(
        &self,
        (partition, offsets): (i32, Range<i64>),
        draft: Draft,
        (rows, columns): (u64, Vec<ColumnSummary>),
    ) -> Result<Option<ArchivedFile>, Error> {
        if rows == 0 {
            return Ok(None);
        }
        let (size, hash, tag) = (draft.size(), draft.digest().hash, self.tag);
        let name = FileName {
            partition,
            offsets,
            hash,
            tag,
        };
        self.archive
            .bucket
            .upload(&self.archive.path(&name.path()), draft.into_file(), size)
            .await?;
        let facts = FileFacts::default();
        Ok(Some(ArchivedFile {
            name,
            size,
            rows,
            columns,
            facts,
        }))
    }

    /// Writes one file for these `offsets`, of the rows that are to be kept of some neighbouring `files`. `None` if none is.
    pub async fn copy(
        &self,
        files: &[Arc<ArchivedFile>],
        offsets: Range<i64>,
        is_kept: impl Fn(&ArchivedFile, &Record) -> bool + Send + 'static,
    ) -> Result<Option<Arc<ArchivedFile>>, Error> {
        let _place = self.archive.bucket.place_for_draft().await;
        let permits = self.objects.permits.take_all(std::future::pending()).await;
        let (drafts, view) = (self.objects.drafts().clone(), Arc::clone(&self.view));
        let sources = in_parallel(
            files
                .iter()
                .map(|file| self.archive.download(&file.name, &drafts)),
        )
        .await?;
        let (first, described) = (&files[0], files.to_vec());
        let copied = blocking(move || {
            let is_kept = |number: usize, record: &Record| is_kept(&described[number], record);
            format::copy(&sources, is_kept, &view.options, drafts.create(u64::MAX)?)
        });
        let (draft, summary) = copied
            .await
            .map_err(|error| self.archive.explain(&first.name, error))?;
        drop(permits);

        let all = || files.iter().map(|file| &file.facts);
        let facts = FileFacts {
            writers: all().flat_map(|it| &it.writers).copied().collect(),
            json_epoch: all().filter_map(|it| it.json_epoch).min(),
            archived_ms: all().map(|it| it.archived_ms).fold(i64::MIN, i64::max),
            follows: first.facts.follows,
            level: first.facts.level.saturating_add(u8::from(files.len() > 1)),
        };
        let file = self.upload(
            (first.name.partition, offsets),
            draft,
            (summary.rows, summary.columns),
        );
        Ok(file
            .await?
            .map(|file| Arc::new(ArchivedFile { facts, ..file })))
    }
}
