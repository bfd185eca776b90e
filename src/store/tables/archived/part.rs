//! Divides a table's offsets between the archive and Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::lists::{measure, wanted};
use crate::format::archive::{ArchiveColumns, ArchiveMetadata, AvroName, FileOutline, Position};
use crate::format::{SchemaUsage, TableKind};
use crate::kafka::{Bounds, Cleanup};
use crate::store::archive::{Archive, in_parallel, require_no_gap, require_tombstones};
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
    manifests: Vec<TakenManifest>,
    columns: Arc<ArchiveColumns>,
    /// By partition, from where the table has every record.
    pub starts: Vec<i64>,
    /// Kafka's, by partition.
    log_starts: Vec<i64>,
    /// It stays the same for as long as the archive only grows. Absent where Kafka and the archive may differ on an offset.
    lineage: Option<i64>,
}

#[derive(Clone)]
struct TakenManifest {
    name: AvroName,
    files: Arc<[FileOutline]>,
    /// Only those that cut its own files, so that it stays the same while another partition's log start moves.
    clips: BTreeMap<i32, Range<i64>>,
}

/// Where a partition's archived records begin, of the files that reach into the table's window.
#[derive(Clone, Copy)]
struct Beginning {
    file: i64,
    record: i64,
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
        let Some(head) = needed_head(&archive, all).await? else {
            return Ok(Self::default());
        };
        let progress = &head.progress;
        require_no_gap(&view.topic, progress, all).await?;
        let is_compacted = match view.cleanup().await? {
            Cleanup::Unknown => progress.compacted.unwrap_or(true),
            known => known != Cleanup::Delete,
        };
        let names = Vec::from_iter(archive.manifests(&head).await?.iter().map(|it| it.name));
        let outlines = in_parallel(names.iter().map(|name| archive.outline(*name))).await?;
        let (beginnings, has_window) = (
            beginnings(view, &outlines),
            view.settings.table_window.is_some(),
        );

        let (mut clips, mut starts) = (Vec::new(), Vec::new());
        for ((partition, all), own) in (0..).zip(all).zip(bounds) {
            let (log_start, beginning) = (all.offsets.start, beginnings.get(&partition));
            let reaches_back = beginning.is_some_and(|it| it.record < log_start);
            // Kafka's part of a window may begin past the log start only because no record lies there.
            let is_window_in_kafka = own.offsets.start > log_start && !reaches_back;
            let (mut taken, mut start) = (NOTHING, own.offsets.start);
            if let Some(position) = progress.position(partition).filter(|_| !is_window_in_kafka) {
                taken = divide(
                    position,
                    (log_start, reaches_back),
                    is_compacted,
                    view.options.table(),
                );
                own.offsets = match taken == EVERYTHING {
                    true => position.end..own.offsets.end.max(position.end),
                    false => log_start..own.offsets.end,
                };
                if taken == EVERYTHING && is_compacted && !own.offsets.is_empty() {
                    require_tombstones(view, partition, position).await?;
                }
                if has_window {
                    taken.start = beginning.map_or(own.offsets.start, |it| it.file);
                }
                start = log_start.min(position.start).max(taken.start);
            }
            starts.push(start);
            clips.push(taken);
        }
        if clips.iter().all(Range::is_empty) {
            return Ok(Self::default());
        }
        require_same_keys(view, head.columns())?;
        let manifests = names
            .into_iter()
            .zip(outlines)
            .filter_map(|(name, files)| TakenManifest::new(name, files, &clips));
        Ok(Self {
            manifests: manifests.collect(),
            columns: Arc::clone(head.columns()),
            lineage: (!is_compacted && !has_window)
                .then(|| part_hash(&(progress.erasure.count, &progress.accepted_gaps))),
            log_starts: all.iter().map(|it| it.offsets.start).collect(),
            starts,
        })
    }

    /// Two parts with the same one have the same rows.
    pub fn hash(&self) -> i64 {
        let manifests = Vec::from_iter(self.manifests.iter().map(|it| (it.name, &it.clips)));
        part_hash(&(manifests, &self.starts))
    }

    /// Whether this, with Kafka's offsets from the `seams` on, still makes the same table as a `later` part does.
    pub fn can_stand_for(&self, later: &Self, seams: &[i64]) -> bool {
        self.lineage.is_some()
            && (self.lineage, &self.starts) == (later.lineage, &later.starts)
            && later
                .log_starts
                .iter()
                .zip(seams)
                .all(|(log_start, seam)| log_start <= seam)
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
        let files = self.manifests.iter().flat_map(|manifest| {
            (manifest.files.iter())
                .filter_map(|file| Some((&file.name, wanted(&file.name, &manifest.clips)?)))
        });
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(name, offsets)| (name.partition, offsets.start));
        let (progress, length) = (measuring.progress, |offsets: &Range<i64>| {
            offsets.end.abs_diff(offsets.start)
        });
        progress.total.fetch_add(
            files.iter().map(|(_, it)| length(it)).sum(),
            Ordering::Relaxed,
        );
        let measured = Vec::from_iter(files.into_iter().map(|(name, offsets)| async move {
            let (object, piece) = measure(measuring, name, offsets).await?;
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
        let conversion = blocking(move || own.conversion_to(&table))
            .await?
            .ok_or_else(|| lacks_a_column(view))?;
        let list = |it: &TakenManifest| it.list(columns, ArchivedForm::Records(conversion.clone()));
        Ok(self.manifests.iter().map(list).collect())
    }

    /// Those of a table of newest values, without the files that have one of the `dead` hashes.
    pub fn lists_without(&self, columns: &Columns, dead: &BTreeSet<u128>) -> Vec<ArchivedList> {
        let list = |it: &TakenManifest| {
            let left_out = it
                .files
                .iter()
                .map(|file| file.name.hash)
                .filter(|hash| dead.contains(hash))
                .collect();
            it.list(columns, ArchivedForm::Latest { left_out })
        };
        self.manifests.iter().map(list).collect()
    }
}

impl TakenManifest {
    /// `None` if nothing of it is `taken`. The archive may know partitions that those do not have yet.
    fn new(name: AvroName, files: Arc<[FileOutline]>, taken: &[Range<i64>]) -> Option<Self> {
        let mut spans = BTreeMap::<i32, Range<i64>>::new();
        for FileOutline { name, .. } in files.iter() {
            let span = spans.entry(name.partition).or_insert(name.offsets.clone());
            *span = span.start.min(name.offsets.start)..span.end.max(name.offsets.end);
        }
        let clips = spans.into_iter().filter_map(|(partition, span)| {
            let taken = taken.get(partition as usize).unwrap_or(&NOTHING);
            let clip = span.start.max(taken.start)..span.end.min(taken.end);
            (clip != span).then_some((partition, if clip.is_empty() { NOTHING } else { clip }))
        });
        let clips = clips.collect();
        let has_any = files
            .iter()
            .any(|file| wanted(&file.name, &clips).is_some());
        has_any.then_some(Self { name, files, clips })
    }

    fn list(&self, columns: &Columns, form: ArchivedForm) -> ArchivedList {
        ArchivedList {
            manifest: self.name,
            schema_key: columns.table.schema_key(),
            clips: self.clips.clone(),
            form,
        }
    }
}

/// While the store is away, a topic that has all of its records in Kafka does without it.
async fn needed_head(
    archive: &Archive,
    all: &[Bounds],
) -> Result<Option<Arc<ArchiveMetadata>>, Error> {
    let is_needless = || {
        all.iter().all(|it| it.offsets.start == 0)
            && archive
                .last_head()
                .is_none_or(|it| it.progress.gaps.is_empty())
    };
    match archive.head().await {
        Err(Error::Unavailable(_)) if is_needless() => Ok(None),
        head => head,
    }
}

/// Keys that were decoded in two ways would count as two.
fn require_same_keys(view: &View, columns: &ArchiveColumns) -> Result<(), Error> {
    if view.options.table() != TableKind::Latest || view.settings.key_format == columns.key_format()
    {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "The archive of {:?} has its keys as key.format = {:?} gives them, and they cannot be compared with others. Set that \
         again, or start another archive under a new archive.url.",
        view.topic.name(),
        columns.key_format().name()
    )))
}

/// By partition. A window begins with the first file that has a record within it.
fn beginnings(view: &View, outlines: &[Arc<[FileOutline]>]) -> BTreeMap<i32, Beginning> {
    let since_ms = (view.settings.table_window)
        .map_or(i64::MIN, |it| (Timestamp::now() - it).as_millisecond());
    let mut beginnings = BTreeMap::new();
    for outline in outlines
        .iter()
        .flat_map(|it| it.iter())
        .filter(|it| it.newest_ms >= since_ms)
    {
        let own = Beginning {
            file: outline.name.offsets.start,
            record: outline.first_offset,
        };
        let known = beginnings.entry(outline.name.partition).or_insert(own);
        if own.file < known.file {
            *known = own;
        }
    }
    beginnings
}

/// The offsets to take from the archive. It `reaches_back` if it has a record from before the partition's `log_start`.
fn divide(
    position: &Position,
    (log_start, reaches_back): (i64, bool),
    is_compacted: bool,
    table: TableKind,
) -> Range<i64> {
    match (is_compacted, table) {
        // Kafka may have dropped the tombstone of a value that only the archive still has. The archive has both.
        (true, TableKind::Latest) if reaches_back => EVERYTHING,
        (false, _) if position.start <= log_start => EVERYTHING,
        // What the cleaner has removed must not show, and what was erased from the archive alone must.
        _ => 0..log_start,
    }
}
