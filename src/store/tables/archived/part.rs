//! Divides a table's offsets between the archive and Kafka.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt, stream};

use super::lists::{measure, wanted};
use crate::format::archive::{ArchiveColumns, ArchiveMetadata, AvroName, Position};
use crate::format::{SchemaUsage, TableKind};
use crate::kafka::{Bounds, Cleanup};
use crate::store::archive::{Archive, in_parallel, require_no_gap};
use crate::store::columns::{Columns, lacks_a_column};
use crate::store::error::Error;
use crate::store::indexing::Measuring;
use crate::store::state::{ArchivedForm, ArchivedList, Measurement, part_hash};
use crate::store::tasks::blocking;
use crate::store::view::{AuthorizedObject, View};

const EVERYTHING: Range<i64> = 0..i64::MAX;
const NOTHING: Range<i64> = 0..0;

/// What one load takes from the archive. By default that is nothing.
#[derive(Clone, Default)]
pub(in crate::store::tables) struct ArchivedPart {
    manifests: Vec<AvroName>,
    /// The offsets to take, of each partition that is not taken whole.
    clips: BTreeMap<i32, Range<i64>>,
    columns: Arc<ArchiveColumns>,
    /// By partition, from where the table has every record.
    pub starts: Vec<i64>,
}

impl ArchivedPart {
    /// `all` are Kafka's bounds. `bounds` are those within the table's window, and become those of Kafka's part.
    pub async fn find(
        measuring: Measuring<'_>,
        all: &[Bounds],
        bounds: &mut [Bounds],
    ) -> Result<Self, Error> {
        let view = measuring.view;
        let Some(archive) = measuring.objects.archive(&view.topic) else {
            return Ok(Self::default());
        };
        let is_in_window = |(all, own): (&Bounds, &Bounds)| own.offsets.start > all.offsets.start;
        let kafka_has_all = || {
            all.iter()
                .zip(&*bounds)
                .all(|pair| pair.0.offsets.start == 0 || is_in_window(pair))
        };
        let head = match archive.head().await {
            Ok(Some(head)) => head,
            Ok(None) => return Ok(Self::default()),
            Err(Error::Unavailable(_))
                if kafka_has_all()
                    && archive
                        .last_head()
                        .is_none_or(|it| it.progress.gaps.is_empty()) =>
            {
                return Ok(Self::default());
            }
            Err(error) => return Err(error),
        };
        require_no_gap(&view.topic, &head.progress, all).await?;
        let is_compacted = match view.cleanup().await? {
            Cleanup::Unknown => head.progress.compacted.unwrap_or(true),
            known => known != Cleanup::Delete,
        };

        let mut part = Self::default();
        for ((partition, all), own) in (0..).zip(all).zip(bounds) {
            let (mut taken, mut start) = (NOTHING, own.offsets.start);
            if let Some(position) = head
                .progress
                .position(partition)
                .filter(|_| !is_in_window((all, own)))
            {
                taken = divide(
                    position,
                    all.offsets.start,
                    is_compacted,
                    view.options.table(),
                );
                start = start.min(position.start);
                if taken == EVERYTHING {
                    own.offsets = position.end..own.offsets.end.max(position.end);
                }
            }
            part.starts.push(start);
            part.clips
                .extend((taken != EVERYTHING).then_some((partition, taken)));
        }
        if part.clips.values().filter(|it| it.is_empty()).count() == all.len() {
            return Ok(Self::default());
        }
        // The archive may know partitions that are newer than these bounds.
        part.clips
            .extend((all.len()..head.progress.partitions.len()).map(|it| (it as i32, NOTHING)));
        part.take_manifests(&archive, &head, view).await?;
        Ok(part)
    }

    /// A window that reaches into the archive begins with the first file that has a record within it.
    async fn take_manifests(
        &mut self,
        archive: &Archive,
        head: &ArchiveMetadata,
        view: &View,
    ) -> Result<(), Error> {
        self.manifests = archive
            .manifests(head)
            .await?
            .iter()
            .map(|it| it.name)
            .collect();
        self.columns = Arc::clone(head.columns());
        let Some(window) = view.settings.table_window else {
            return Ok(());
        };
        let (since_ms, mut firsts) = (
            (jiff::Timestamp::now() - window).as_millisecond(),
            vec![i64::MAX; self.starts.len()],
        );
        let manifests =
            in_parallel(self.manifests.iter().map(|name| archive.manifest(*name))).await?;
        for file in manifests
            .iter()
            .flat_map(|it| &it.entries)
            .map(|it| &it.file)
        {
            if let Some(first) = firsts
                .get_mut(file.name.partition as usize)
                .filter(|_| file.times_ms()[1] >= since_ms)
            {
                *first = file.name.offsets.start.min(*first);
            }
        }
        for ((partition, first), start) in (0..).zip(firsts).zip(&mut self.starts) {
            self.clips.entry(partition).or_insert(EVERYTHING).start = first;
            *start = first.max(*start);
        }
        Ok(())
    }

    /// Two parts with the same one have the same rows.
    pub fn hash(&self) -> i64 {
        part_hash(&(&self.manifests, &self.clips, &self.starts))
    }

    /// What it adds to the table's columns.
    pub async fn usage(&self, measuring: Measuring<'_>) -> Result<SchemaUsage, Error> {
        if measuring.view.options.table() != TableKind::Latest {
            return Ok(self.columns.usage(&measuring.view.options));
        }
        let mut usage = SchemaUsage::default();
        (self.pieces(measuring).await?.iter())
            .for_each(|(_, piece)| usage.include_values_of(&piece.usage));
        Ok(usage)
    }

    /// Measures all of its files, and gives those with rows by partition and offset.
    pub async fn pieces(
        &self,
        measuring: Measuring<'_>,
    ) -> Result<Vec<(AuthorizedObject, Arc<Measurement>)>, Error> {
        let Some(archive) = measuring.objects.archive(&measuring.view.topic) else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        for manifest in
            in_parallel(self.manifests.iter().map(|name| archive.manifest(*name))).await?
        {
            files.extend(
                wanted(&manifest, &self.clips).map(|(file, offsets)| (file.name.clone(), offsets)),
            );
        }
        files.sort_by_key(|(name, offsets)| (name.partition, offsets.start));
        let (progress, length) = (measuring.progress, |offsets: &Range<i64>| {
            offsets.end.abs_diff(offsets.start)
        });
        progress.total.fetch_add(
            files.iter().map(|(_, it)| length(it)).sum(),
            Ordering::Relaxed,
        );
        let measured = Vec::from_iter(files.into_iter().map(|(name, offsets)| async move {
            let (object, piece) = measure(measuring, &name, offsets).await?;
            progress
                .done
                .fetch_add(length(&object.id().range), Ordering::Relaxed);
            Ok::<_, Error>((object, piece))
        }));
        let mut pieces: Vec<_> = stream::iter(measured)
            .buffered(measuring.objects.permits.count())
            .try_collect()
            .await?;
        pieces.retain(|(_, piece)| piece.rows > 0);
        Ok(pieces)
    }

    /// Those of a table of all records with these `columns`.
    pub async fn lists(&self, view: &View, columns: &Columns) -> Result<Vec<ArchivedList>, Error> {
        if self.manifests.is_empty() {
            return Ok(Vec::new());
        }
        let (own, table) = (Arc::clone(&self.columns), Arc::clone(&columns.table));
        let conversion = blocking(move || own.conversion_to(&table)).await?;
        Ok(self.lists_in(
            columns,
            &ArchivedForm::Records(conversion.ok_or_else(|| lacks_a_column(view))?),
        ))
    }

    pub fn lists_in(&self, columns: &Columns, form: &ArchivedForm) -> Vec<ArchivedList> {
        let list = |&manifest| ArchivedList {
            manifest,
            schema_key: columns.table.schema_key(),
            clips: self.clips.clone(),
            form: form.clone(),
        };
        self.manifests.iter().map(list).collect()
    }
}

/// The offsets to take from the archive, of a partition whose log starts at `log_start`.
fn divide(position: &Position, log_start: i64, is_compacted: bool, table: TableKind) -> Range<i64> {
    match (is_compacted, table) {
        // Kafka may have dropped the tombstone of a value that only the archive still has. The archive has both.
        (true, TableKind::Latest) if position.start < log_start => EVERYTHING,
        (true, TableKind::Latest) => NOTHING,
        (false, _) if position.start <= log_start => EVERYTHING,
        // What the cleaner has removed must not show, and what was erased from the archive alone must.
        _ => 0..log_start,
    }
}
