//! The archive as a table of the catalog. It has the archive's own snapshots, but all its paths lead through the gateway.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use super::lists::{self, ListedFile, archive_of, bare_columns};
use crate::format::PAST_SNAPSHOT_ID;
use crate::format::archive::{ArchiveMetadata, ArchiveSnapshot, AvroName, write_list};
use crate::store::archive::{in_parallel, require_no_gap};
use crate::store::columns::location;
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::state::{ArchivedForm, ArchivedList, ScanRequest};
use crate::store::tables::files::MetadataFiles;
use crate::store::tables::manifests::changed;
use crate::store::tables::plan::PlannedFile;
use crate::store::tasks::blocking;
use crate::store::view::View;

/// What a file's path says about it.
///
/// An error for a manifest list hangs some engines. But a stand-in has no history, and so would be silently skipped by an
/// incremental read. So each path says whether its client is to get stand-ins.
enum HistoryPath {
    Metadata {
        version: u64,
        with_stand_ins: bool,
    },
    List {
        snapshot_id: i64,
        version: u64,
        name: AvroName,
        with_stand_in: bool,
    },
}

impl fmt::Display for HistoryPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            // ClickHouse wants a number and a UUID in this name.
            Self::Metadata {
                version,
                with_stand_ins,
            } => {
                write!(
                    f,
                    "metadata/{version:05}-{}.metadata.json",
                    Uuid::from_u64_pair(version, with_stand_ins.into())
                )
            }
            Self::List {
                snapshot_id,
                version,
                name,
                with_stand_in,
            } => {
                write!(
                    f,
                    "metadata/snap-{snapshot_id}_{version}_{name}_{}.avro",
                    u8::from(with_stand_in)
                )
            }
        }
    }
}

impl HistoryPath {
    fn parse(path: &str) -> Option<Self> {
        let name = path.strip_prefix("metadata/")?;
        let parsed = match name.strip_suffix(".metadata.json") {
            Some(name) => {
                let (version, flag) = Uuid::try_parse(name.split_once('-')?.1).ok()?.as_u64_pair();
                Self::Metadata {
                    version,
                    with_stand_ins: flag == 1,
                }
            }
            None => {
                let [id, version, name, flag] =
                    name.strip_prefix("snap-")?.split('_').collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                Self::List {
                    snapshot_id: id.parse().ok()?,
                    version: version.parse().ok()?,
                    name: AvroName::parse(name)?,
                    with_stand_in: flag == "1.avro",
                }
            }
        };
        (parsed.to_string() == path).then_some(parsed)
    }
}

/// The URL of its metadata, and that.
pub(in crate::store::tables) async fn load(
    objects: &Objects,
    view: &View,
    with_stand_ins: bool,
) -> Result<(String, Bytes), Error> {
    let head = head(objects, view).await?;
    let path = HistoryPath::Metadata {
        version: head.version,
        with_stand_ins,
    };
    Ok((
        format!("{}/{path}", location(view)),
        metadata(view, head, with_stand_ins).await?,
    ))
}

async fn head(objects: &Objects, view: &View) -> Result<Arc<ArchiveMetadata>, Error> {
    let name = view.topic.name();
    let archive = objects
        .archive(&view.topic)
        .ok_or_else(|| Error::no_such_bucket(name))?;
    let bounds = view.topic.all_bounds().await?;
    let head = archive.head().await?.ok_or_else(|| {
        Error::Unavailable(format!("The archive of {name:?} has not begun. Try again in a few seconds, or see `sakia admin archive-status`."))
    })?;
    require_no_gap(&view.topic, &head.progress, &bounds).await?;
    Ok(head)
}

async fn metadata(
    view: &View,
    head: Arc<ArchiveMetadata>,
    with_stand_in: bool,
) -> Result<Bytes, Error> {
    let table = bare_columns(view).await?.table;
    let list_path = move |it: &ArchiveSnapshot| {
        HistoryPath::List {
            snapshot_id: it.id,
            version: it.version,
            name: it.list,
            with_stand_in,
        }
        .to_string()
    };
    Ok(blocking(move || head.relocated(&table.location, list_path, &table.past()?.0)).await?)
}

/// Any of its files but a manifest of the archive's, or a data file.
pub(in crate::store::tables) async fn file(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    path: &str,
) -> Result<Bytes, Error> {
    let (archive, columns) = (archive_of(objects, view)?, bare_columns(view).await?);
    let table = &columns.table;
    let stand_in = || {
        table
            .list_stand_in(PAST_SNAPSHOT_ID, path)?
            .ok_or_else(|| changed(view))
    };
    match HistoryPath::parse(path) {
        None => table.past()?.1.remove(path).map_or_else(stand_in, Ok),
        Some(HistoryPath::Metadata {
            version,
            with_stand_ins,
        }) => {
            let head = match archive.last_head().filter(|it| it.version == version) {
                Some(head) => head,
                None => Arc::new(
                    archive
                        .version(version)
                        .await?
                        .ok_or_else(|| changed(view))?,
                ),
            };
            metadata(view, head, with_stand_ins).await
        }
        Some(HistoryPath::List {
            snapshot_id,
            version,
            name,
            with_stand_in,
        }) => {
            let list = async {
                // An engine reads it in several requests.
                archive.size(&name.path()).await?;
                files
                    .written(view, path, async {
                        let listed = archive.list(name).await?;
                        let lists = listed.iter().map(|it| ArchivedList {
                            manifest: it.name,
                            schema_key: 0,
                            clips: BTreeMap::new(),
                            form: ArchivedForm::History { with_stand_in },
                        });
                        let here =
                            lists::manifests((files, objects), view, &columns, lists.collect())
                                .await?;
                        let both = Vec::from_iter(
                            listed
                                .into_iter()
                                .zip(here)
                                .filter_map(|(it, here)| Some((it, here?))),
                        );
                        Ok((
                            path.to_owned(),
                            write_list(
                                &table.location,
                                (snapshot_id, version.cast_signed()),
                                &both,
                            )?,
                        ))
                    })
                    .await
            };
            list.await.or_else(|error| {
                if with_stand_in {
                    stand_in()
                } else {
                    Err(error)
                }
            })
        }
    }
}

pub(in crate::store::tables) async fn plan(
    objects: &Objects,
    view: &View,
    request: &ScanRequest,
) -> Result<Vec<PlannedFile>, Error> {
    let (head, archive) = (head(objects, view).await?, archive_of(objects, view)?);
    let snapshot = match request.snapshot_id {
        None => head.snapshots.last(),
        Some(id) => Some(
            head.snapshots
                .iter()
                .find(|it| it.id == id)
                .ok_or_else(|| Error::InvalidArgument(too_early(view.topic.name())))?,
        ),
    };
    let Some(snapshot) = snapshot else {
        return Ok(Vec::new());
    };
    let filter = head
        .columns()
        .filter(request.filter.as_deref(), request.is_case_sensitive);
    let (filter, location) = (filter.map_err(Error::InvalidArgument)?, location(view));
    let listed = archive.list(snapshot.list).await?;
    let (archive, filter, location) = (&archive, &filter, &location);
    let matching = listed.iter().map(|it| async move {
        let manifest = archive.manifest(it.name).await?;
        let files = manifest
            .entries
            .iter()
            .map(|it| ListedFile::as_it_is(&it.file));
        Ok(Vec::from_iter(
            files.filter_map(|it| it.planned(location, filter)),
        ))
    });
    Ok(in_parallel(matching).await?.into_iter().flatten().collect())
}

pub(in crate::store::tables) fn too_early(table: &str) -> String {
    format!(
        "The archive of {table:?} has no snapshot that old: they are kept for 7 days. Read a later one, or filter on \
         kafka_timestamp instead."
    )
}
