//! One of the archive's manifests, as a table lists it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::format::archive::{ArchivedFile, FileName};
use crate::format::{
    ColumnSummary, DataFile, Filter, Manifest, PartitionTotals, SchemaUsage, Statistics, TableKind,
    places,
};
use crate::store::archive::{Archive, in_parallel};
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::indexing::{Measuring, Progress};
use crate::store::keys::{archived_path, converted_path, measured_path};
use crate::store::objects::{Objects, Trust};
use crate::store::state::{ArchivedForm, ArchivedList, Fit, Measurement, TablePart, part_hash};
use crate::store::tables::files::MetadataFiles;
use crate::store::tables::manifests::changed;
use crate::store::tables::plan::PlannedFile;
use crate::store::tables::unmeasured::DECLARED_BYTES;
use crate::store::tasks::blocking;
use crate::store::view::{AuthorizedObject, View};

/// They are stored in steps of so many, so that a load that runs out of time leaves less for the next.
const LISTS_AT_ONCE: usize = 32;

/// A file, as a table has it.
pub(in crate::store::tables) struct ListedFile {
    pub path: String,
    pub partition: i32,
    size: u64,
    rows: u64,
    columns: Vec<ColumnSummary>,
    is_padded: bool,
}

impl ListedFile {
    /// In the archive's own table.
    pub(super) fn of_history(file: &ArchivedFile, view: &View, schema_key: i64) -> Self {
        match view.options.is_redacted() {
            true => Self::converted(file, view, schema_key),
            false => Self::as_it_is(file),
        }
    }

    fn converted(file: &ArchivedFile, view: &View, schema_key: i64) -> Self {
        Self {
            path: converted_path(&file.name, schema_key, view.fingerprint()),
            size: DECLARED_BYTES,
            columns: places(&file.columns),
            is_padded: true,
            ..Self::as_it_is(file)
        }
    }

    fn as_it_is(file: &ArchivedFile) -> Self {
        Self {
            path: archived_path(&file.name),
            partition: file.name.partition,
            size: file.size,
            rows: file.rows,
            columns: file.columns.clone(),
            is_padded: false,
        }
    }

    pub fn measured(path: String, partition: i32, piece: &Measurement) -> Self {
        Self {
            path,
            partition,
            size: piece.size,
            rows: piece.rows,
            columns: piece.columns.clone(),
            is_padded: false,
        }
    }

    /// `None` if the `filter` cannot match it.
    pub fn planned(&self, location: &str, filter: &Filter) -> Option<PlannedFile> {
        filter
            .may_match(Statistics::Exact(&self.columns), self.rows)
            .then(|| PlannedFile {
                url: format!("{location}/{}", self.path),
                partition: self.partition,
                size: self.size,
                rows: self.rows,
                deletes: Vec::new(),
            })
    }

    fn described(&self) -> DataFile<'_> {
        DataFile {
            path: self.path.clone(),
            partition: Some(self.partition),
            size: self.size,
            rows: self.rows,
            statistics: match self.is_padded {
                true => Statistics::Padded(&self.columns),
                false => Statistics::Exact(&self.columns),
            },
        }
    }
}

pub(super) fn archive_of(objects: &Objects, view: &View) -> Result<Arc<Archive>, Error> {
    objects.archive(&view.topic).ok_or_else(|| changed(view))
}

/// The file's offsets that lie within the `clips`, if any do.
pub(super) fn wanted(file: &FileName, clips: &BTreeMap<i32, Range<i64>>) -> Option<Range<i64>> {
    let clip = clips.get(&file.partition).unwrap_or(&file.offsets);
    let within = file.offsets.start.max(clip.start)..file.offsets.end.min(clip.end);
    (!within.is_empty()).then_some(within)
}

/// The object is in the view of `measuring`, even if the measurement is that of its converted form.
pub(super) async fn measure(
    measuring: Measuring<'_>,
    file: &FileName,
    offsets: Range<i64>,
) -> Result<(AuthorizedObject, Arc<Measurement>), Error> {
    let view = &measuring.view.of_archived(file);
    let piece = Measuring { view, ..measuring }
        .measure(file.partition, offsets.clone(), Fit::Whole)
        .await?;
    Ok((
        view.object(file.partition, offsets),
        piece.ok_or_else(|| changed(view))?,
    ))
}

pub(in crate::store::tables) async fn files_of(
    objects: &Objects,
    view: &Arc<View>,
    columns: &Columns,
    list: &ArchivedList,
) -> Result<Vec<ListedFile>, Error> {
    let manifest = archive_of(objects, view)?.manifest(list.manifest).await?;
    let (converting, progress) = (&view.converting_to(&columns.table), &Progress::default());
    let files = (manifest.entries.iter())
        .filter_map(|it| Some((&*it.file, wanted(&it.file.name, &list.clips)?)));
    let files = files.map(|(file, offsets)| async move {
        let is_whole = offsets == file.name.offsets;
        let measuring = match &list.form {
            ArchivedForm::History { .. } => {
                return Ok(Some(ListedFile::of_history(file, view, list.schema_key)));
            }
            ArchivedForm::Records(conversion)
                if is_whole && !conversion.applies_to(&file.facts) =>
            {
                return Ok(Some(ListedFile::as_it_is(file)));
            }
            ArchivedForm::Records(_) if is_whole => {
                return Ok(Some(ListedFile::converted(file, view, list.schema_key)));
            }
            ArchivedForm::Records(_) => {
                Measuring::for_table(objects, converting, Trust::Always, progress)
            }
            ArchivedForm::Latest { left_out } if left_out.contains(&file.name.hash) => {
                return Ok(None);
            }
            ArchivedForm::Latest { .. } => {
                Measuring::for_table(objects, view, Trust::Always, progress).converting_to(columns)
            }
        };
        let (_, piece) = measure(measuring, &file.name, offsets.clone()).await?;
        let path = measured_path(&file.name, &offsets, piece.table_content());
        Ok((piece.rows > 0).then(|| ListedFile::measured(path, file.name.partition, &piece)))
    });
    Ok(in_parallel(files).await?.into_iter().flatten().collect())
}

/// The manifest of each list, unless it has no file. Once this returns, any gateway can write them again.
pub(in crate::store::tables) async fn manifests(
    stores: (&MetadataFiles, &Objects),
    view: &Arc<View>,
    columns: &Columns,
    lists: Vec<ArchivedList>,
) -> Result<Vec<Option<Manifest>>, Error> {
    let mut manifests = Vec::new();
    for some in lists.chunks(LISTS_AT_ONCE) {
        manifests.extend(describe(stores, view, columns, some.to_vec()).await?);
    }
    Ok(manifests)
}

async fn describe(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    columns: &Columns,
    lists: Vec<ArchivedList>,
) -> Result<Vec<Option<Manifest>>, Error> {
    let generation = files.parts.generation();
    let described = in_parallel(lists.into_iter().map(|list| async move {
        let hash = part_hash(&list);
        if let Some((manifest, _)) =
            (files.archived.get(&(view.fingerprint(), hash)).await).filter(|it| it.1 == generation)
        {
            return Ok((hash, manifest, None));
        }
        let (manifest, bytes, totals) = write(objects, view, columns, &list).await?;
        let manifest = (!totals.is_empty()).then_some((manifest, bytes));
        files.keep_manifests(view, manifest.as_slice()).await;
        Ok((
            hash,
            manifest.map(|it| it.0),
            Some(TablePart::Archived(Arc::new((list, totals)))),
        ))
    }));
    let described = described.await?;
    let new = Vec::from_iter(
        described
            .iter()
            .filter_map(|(hash, _, part)| Some((*hash, part.clone()?))),
    );
    if !new.is_empty() {
        files.parts.store(objects, view, Vec::new(), new).await?;
    }
    for (hash, manifest, _) in described.iter().filter(|it| it.2.is_some()) {
        files
            .archived
            .insert((view.fingerprint(), *hash), (manifest.clone(), generation))
            .await;
    }
    Ok(described
        .into_iter()
        .map(|(_, manifest, _)| manifest)
        .collect())
}

async fn write(
    objects: &Objects,
    view: &Arc<View>,
    columns: &Columns,
    list: &ArchivedList,
) -> Result<(Manifest, Bytes, Vec<PartitionTotals>), Error> {
    let listed = files_of(objects, view, columns, list).await?;
    let stored = archive_of(objects, view)?.manifest(list.manifest).await?;
    let (table, hash, is_history) = (
        Arc::clone(&columns.table),
        part_hash(list),
        matches!(list.form, ArchivedForm::History { .. }),
    );
    blocking(move || {
        let files = Vec::from_iter(listed.iter().map(ListedFile::described));
        let (manifest, bytes) = match is_history {
            true => stored.relocated(&table, &files, hash)?,
            false => table.archived_manifest(hash, &files)?,
        };
        Ok((
            manifest,
            bytes,
            PartitionTotals::of(
                listed
                    .iter()
                    .map(|it| (it.partition, it.rows, &it.columns[..])),
            ),
        ))
    })
    .await
}

/// The list that is stored under that hash, with its totals and the table's columns.
async fn stored(
    files: &MetadataFiles,
    view: &Arc<View>,
    hash: i64,
) -> Result<(Arc<(ArchivedList, Vec<PartitionTotals>)>, Columns), Error> {
    let Some(TablePart::Archived(part)) = files.parts.get(view, hash).await? else {
        return Err(changed(view));
    };
    let columns = match is_as_stored(view) {
        true => bare_columns(view).await?,
        false => files.columns(view, part.0.schema_key).await?,
    };
    Ok((part, columns))
}

/// Whether it is the archive's own table, with the archive's own schemas.
pub(super) fn is_as_stored(view: &View) -> bool {
    view.options.table() == TableKind::Archive && !view.options.is_redacted()
}

/// The archive's own table takes its schemas from the archive. It needs these only for what stands in for its files.
pub(super) async fn bare_columns(view: &View) -> Result<Columns, Error> {
    Columns::new(view, SchemaUsage::default(), &[]).await
}

/// It holds least and greatest values, and so is served only while the archive has its original.
pub(in crate::store::tables) async fn manifest(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    path: &str,
    hash: i64,
) -> Result<Bytes, Error> {
    let (part, columns) = stored(files, view, hash).await?;
    archive_of(objects, view)?
        .size(&part.0.manifest.path())
        .await?;
    let written = async {
        let (manifest, bytes, _) = write(objects, view, &columns, &part.0).await?;
        Ok((manifest.path, bytes))
    };
    files.written(view, path, written).await
}

/// For a manifest that has failed with that `error`.
pub(in crate::store::tables) async fn stand_in(
    files: &MetadataFiles,
    view: &Arc<View>,
    (hash, size): (i64, usize),
    error: Error,
) -> Result<Bytes, Error> {
    let (part, columns) = stored(files, view, hash).await?;
    if part.0.form
        == (ArchivedForm::History {
            with_stand_in: false,
        })
    {
        return Err(error);
    }
    (blocking(move || columns.table.archived_stand_in(&part.1, size)).await?)
        .ok_or_else(|| changed(view))
}

/// The files of the list that is stored under that hash. If the `filter` can match none, the archive is not asked.
pub(in crate::store::tables) async fn files_for_scan(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    hash: i64,
    filter: &Filter,
) -> Result<Vec<ListedFile>, Error> {
    let (part, columns) = stored(files, view, hash).await?;
    match part.1.iter().any(|totals| totals.may_match(filter)) {
        true => files_of(objects, view, &columns, &part.0).await,
        false => Ok(Vec::new()),
    }
}
