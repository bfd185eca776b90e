//! Takes a load of a table of newest values from its measured files to its manifests.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::files::Files;
use super::fold::{Folded, Order};
use super::key_index::KeyIndex;
use super::listing::Listed;
use super::merge::Run;
use crate::format::{Listing, Manifest, Span, Table};
use crate::kafka::Bounds;
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::indexing::{Coverage, Measuring};
use crate::store::state::{Drafts, State, TablePart};
use crate::store::tables::archived::{ArchivedPart, lists};
use crate::store::tables::files::MetadataFiles;
use crate::store::view::View;

/// What [`TablePart::Built`] is stored under.
pub(in crate::store::tables) const BUILT: i64 = 0;
/// Each load folds all that has come since the base. That may be so many offsets, and this share of the base's rows.
const MOST_NEW_OFFSETS: u64 = 1 << 16;
const MOST_NEW_SHARE: u64 = 4;
/// Only the load that makes a base stores its deletes, and those are kept for a few hours.
const BASE_LIFETIME: Duration = Duration::from_secs(3600);

/// A fold of all files up to some offsets.
pub(in crate::store::tables) struct Base {
    starts: Vec<i64>,
    pub ends: Vec<i64>,
    archived: ArchivedPart,
    /// By their hashes.
    dead_archived_files: BTreeSet<u128>,
    schema_key: i64,
    /// Each with the hash of its contents.
    spans: Vec<(Span, u64)>,
    /// The partition and the path of each file, by its number.
    files: Vec<(i32, String)>,
    order: Order,
    index: KeyIndex,
    manifests: Vec<(Manifest, Bytes)>,
    rows: u64,
    keyless: u64,
    made: Instant,
}

pub(in crate::store::tables) struct Built {
    pub listing: Listing,
    pub parts: Vec<(i64, TablePart)>,
    pub base: Arc<Base>,
}

impl Base {
    /// What a load that builds on it takes from Kafka and from the archive, in place of these. `None` if it is not worth
    /// folding only what lies between. Each commit moves the archive's end, and so the base's own part stays while it can.
    pub fn extent_for(
        &self,
        bounds: &[Bounds],
        archived: &ArchivedPart,
    ) -> Option<(Vec<Bounds>, ArchivedPart)> {
        let is_same = (bounds.iter().map(|it| &it.offsets.start)).eq(&self.starts)
            && archived.hash() == self.archived.hash();
        let new = |(now, end): (&Bounds, &i64)| u64::try_from(now.offsets.end - end).ok();
        let new: u64 = bounds.iter().zip(&self.ends).map(new).sum::<Option<_>>()?;
        let is_near = (is_same || self.archived.can_stand_for(archived, &self.starts))
            && new <= MOST_NEW_OFFSETS.min(self.rows / MOST_NEW_SHARE)
            && self.made.elapsed() < BASE_LIFETIME;
        let from_seam = |(now, &start): (&Bounds, &i64)| Bounds {
            offsets: start..now.offsets.end,
            ..*now
        };
        is_near.then(|| {
            (
                bounds.iter().zip(&self.starts).map(from_seam).collect(),
                self.archived.clone(),
            )
        })
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        const BYTES_PER_FILE: usize = 160;
        let manifests: usize = self.manifests.iter().map(|(_, bytes)| bytes.len()).sum();
        manifests + self.index.size() + self.files.len() * BYTES_PER_FILE
    }
}

/// Debezium writes a row only when it changes, so one whose last change has expired would be missing without a trace.
pub(in crate::store::tables) fn require_all_changes(
    view: &View,
    columns: &Columns,
    offsets: &[Range<i64>],
) -> Result<(), Error> {
    let is_checked = columns.table.has_envelopes && view.settings.table_window.is_none();
    match offsets.iter().position(|it| is_checked && it.start > 0) {
        None => Ok(()),
        Some(partition) => Err(Error::InvalidArgument(format!(
            "Retention or DeleteRecords has taken changes from partition {partition} of {:?}, so rows may be missing. Have \
             Debezium take a new snapshot into a compacted topic, or set table.window.ms to get the rows that have changed \
             within it.",
            view.topic.name()
        ))),
    }
}

/// The `coverage` must be cut at the ends of the `base`, if there is one. `None` if that cannot be built on.
pub(in crate::store::tables) async fn build(
    (metadata, state): (&MetadataFiles, &State),
    (measuring, columns): (Measuring<'_>, &Columns),
    (bounds, coverage, archived): (&[Bounds], &Coverage, &ArchivedPart),
    base: Option<Arc<Base>>,
) -> Result<Option<Built>, Error> {
    let (view, table) = (measuring.view, Arc::clone(&columns.table));
    let is_in_base = |span: &Span| {
        base.as_ref()
            .is_some_and(|it| span.offsets.start < it.ends[span.partition as usize])
    };
    let spans = coverage
        .spans
        .iter()
        .map(|(span, it)| (span.clone(), it.contents.clone()));
    let (old, new): (Vec<_>, Vec<_>) = spans
        .filter(|(_, it)| it.files > 0)
        .partition(|(span, _)| is_in_base(span));
    if let Some(base) = &base
        && !(base.schema_key == table.schema_key()
            && (old.into_iter().map(|(span, it)| (span, it.hash))).eq(base.spans.iter().cloned())
            // The base's deletes are lost if the index has been replaced since.
            && metadata.parts.get(view, BUILT).await?.is_some())
    {
        return Ok(None);
    }

    let unfolded = if base.is_some() {
        &ArchivedPart::default()
    } else {
        archived
    };
    let files = Files::find(
        measuring.converting_to(columns),
        unfolded,
        new,
        (bounds, coverage),
    )
    .await?;
    let (folded, mut keyless) = (files.folded()?, files.keyless());
    let first_file = base.as_ref().map_or(0, |base| base.order.len());
    let earlier = base.iter().flat_map(|base| base.order.files());
    let order = Arc::new(Order::new(earlier.chain(&folded).copied().collect()));
    let runs = files.runs(state, measuring, first_file, &order).await?;
    keyless += base.as_ref().map_or(0, |base| base.keyless);

    let permits = measuring
        .objects
        .permits
        .take_all(std::future::pending())
        .await;
    let (drafts, extent) = (state.drafts().clone(), (bounds.to_vec(), archived.clone()));
    let fold = Fold {
        table,
        files,
        folded,
        runs,
    };
    let work = move |_: &_| match base {
        Some(base) => Ok(fold.onto(&base)?.map(|listed| (base, listed))),
        None => fold
            .into_base(Arc::unwrap_or_clone(order), extent, &drafts)
            .map(Some),
    };
    let Some((
        base,
        Listed {
            manifests,
            mut parts,
        },
    )) = state.on_disk(work).await?
    else {
        return Ok(None);
    };
    drop(permits);

    parts.push((BUILT, TablePart::Built));
    let all = Vec::from_iter(base.manifests.iter().cloned().chain(manifests));
    metadata.keep_manifests(view, &all).await;
    let mut listing = Listing::Manifests {
        manifests: all.into_iter().map(|(manifest, _)| manifest).collect(),
        guarded: Vec::new(),
        keyless_records: Some(keyless),
    };
    let wanted = archived.lists_without(columns, &base.dead_archived_files);
    listing.put_first(
        lists::manifests((metadata, measuring.objects), view, columns, wanted)
            .await?
            .into_iter()
            .flatten(),
    );
    Ok(Some(Built {
        listing,
        parts,
        base,
    }))
}

/// The files that no base has yet, and their keys. Its work blocks.
struct Fold {
    table: Arc<Table>,
    files: Files,
    folded: Vec<Folded>,
    runs: Vec<Run>,
}

impl Fold {
    /// Lists what they add to the `base`. `None` if they change more than that.
    fn onto(self, base: &Base) -> io::Result<Option<Listed>> {
        let Some(dead) = base.order.fold_more(&base.index, self.folded, self.runs)? else {
            return Ok(None);
        };
        let (mut listed, paths) = (Listed::default(), self.files.paths());
        let file = |number: u32| match number.checked_sub(base.order.len()) {
            Some(new) => paths[new as usize].clone(),
            None => base.files[number as usize].clone(),
        };
        listed.add_data(&self.table, &self.files.spans, |_| false)?;
        listed.add_deletes(&self.table, dead, file, true)?;
        Ok(Some(listed))
    }

    /// They are all files within these bounds, and of this archived part.
    fn into_base(
        self,
        order: Order,
        (bounds, part): (Vec<Bounds>, ArchivedPart),
        drafts: &Drafts,
    ) -> io::Result<(Arc<Base>, Listed)> {
        let Self {
            table,
            files,
            folded,
            runs,
        } = self;
        let (mut dead, index) = order.fold(runs, drafts)?;
        let all_dead = dead.extract_if(.., |number, rows| {
            rows.len() == u64::from(folded[*number as usize].rows)
        });
        let left_out = BTreeSet::from_iter(all_dead.map(|(number, _)| number));
        let (mut listed, paths, archived) = (Listed::default(), files.paths(), files.archived());
        listed.add_data(&table, &files.spans, |number| {
            left_out.contains(&(archived.len() as u32 + number))
        })?;
        listed.add_deletes(&table, dead, |number| paths[number as usize].clone(), false)?;
        let base = Base {
            starts: bounds.iter().map(|it| it.offsets.start).collect(),
            ends: bounds.iter().map(|it| it.offsets.end).collect(),
            archived: part,
            dead_archived_files: left_out
                .iter()
                .map_while(|&number| archived.get(number as usize))
                .copied()
                .collect(),
            schema_key: table.schema_key(),
            keyless: files.keyless(),
            spans: files.hashes,
            files: paths,
            order,
            index,
            manifests: std::mem::take(&mut listed.manifests),
            rows: folded.iter().map(|file| u64::from(file.rows)).sum(),
            made: Instant::now(),
        };
        Ok((Arc::new(base), listed))
    }
}
