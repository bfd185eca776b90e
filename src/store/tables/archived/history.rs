//! The archive as a table of the catalog. It has the archive's own snapshots, but all its paths lead through the gateway.
//!
//! For a user with column rules it has one schema, and every file is converted to that.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use super::lists::{self, ListedFile, archive_of, bare_columns, is_as_stored};
use crate::format::archive::{ArchiveMetadata, ArchiveSnapshot, AvroName, write_list};
use crate::format::{PAST_SNAPSHOT_ID, Table};
use crate::store::archive::{in_parallel, require_no_gap};
use crate::store::columns::{Columns, location};
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::state::{ArchivedForm, ArchivedList, ScanRequest, TablePart};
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
        /// It tells a client that the table has changed, where only the rules have.
        schema_key: i64,
        with_stand_ins: bool,
    },
    List {
        snapshot_id: i64,
        version: u64,
        name: AvroName,
        schema_key: i64,
        with_stand_in: bool,
    },
}

impl fmt::Display for HistoryPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            // ClickHouse wants a number and a UUID in this name.
            Self::Metadata {
                version,
                schema_key,
                with_stand_ins,
            } => {
                write!(
                    f,
                    "metadata/{version:05}-{}.metadata.json",
                    Uuid::from_u64_pair(
                        version,
                        schema_key.cast_unsigned() << 1 | u64::from(with_stand_ins)
                    )
                )
            }
            Self::List {
                snapshot_id,
                version,
                name,
                schema_key,
                with_stand_in,
            } => {
                write!(
                    f,
                    "metadata/snap-{snapshot_id}_{version}_{name}_{schema_key}_{}.avro",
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
                let (version, rest) = Uuid::try_parse(name.split_once('-')?.1).ok()?.as_u64_pair();
                Self::Metadata {
                    version,
                    schema_key: (rest >> 1).cast_signed(),
                    with_stand_ins: rest & 1 == 1,
                }
            }
            None => {
                let [id, version, name, schema_key, flag] =
                    name.strip_prefix("snap-")?.split('_').collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                Self::List {
                    snapshot_id: id.parse().ok()?,
                    version: version.parse().ok()?,
                    name: AvroName::parse(name)?,
                    schema_key: schema_key.parse().ok()?,
                    with_stand_in: flag == "1.avro",
                }
            }
        };
        (parsed.to_string() == path).then_some(parsed)
    }
}

/// The URL of its metadata, and that.
pub(in crate::store::tables) async fn load(
    stores: (&MetadataFiles, &Objects),
    view: &Arc<View>,
    with_stand_ins: bool,
) -> Result<(String, Bytes), Error> {
    let head = head(stores.1, view).await?;
    let table = columns(stores, view, &head).await?.table;
    let path = HistoryPath::Metadata {
        version: head.version,
        schema_key: table.schema_key(),
        with_stand_ins,
    };
    Ok((
        format!("{}/{path}", location(view)),
        metadata(view, (head, table), with_stand_ins).await?,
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

/// Once this returns, any gateway finds them by their key.
async fn columns(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    head: &ArchiveMetadata,
) -> Result<Columns, Error> {
    if is_as_stored(view) {
        return bare_columns(view).await;
    }
    let columns = Columns::new(view, head.columns().usage(&view.options), &[]).await?;
    let part = (
        columns.table.schema_key(),
        TablePart::Schema(Box::new(columns.usage.clone())),
    );
    files
        .parts
        .store(objects, view, Vec::new(), vec![part])
        .await?;
    Ok(columns)
}

async fn columns_of(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    schema_key: i64,
) -> Result<Columns, Error> {
    if is_as_stored(view) {
        let columns =
            Some(bare_columns(view).await?).filter(|it| it.table.schema_key() == schema_key);
        return columns.ok_or_else(|| changed(view));
    }
    files.parts.get_shared(objects, view, schema_key).await?;
    files.columns(view, schema_key).await
}

async fn metadata(
    view: &View,
    (head, table): (Arc<ArchiveMetadata>, Arc<Table>),
    with_stand_in: bool,
) -> Result<Bytes, Error> {
    let (schema_key, past) = (
        table.schema_key(),
        bare_columns(view).await?.table.past()?.0,
    );
    let list_path = move |it: &ArchiveSnapshot| {
        HistoryPath::List {
            snapshot_id: it.id,
            version: it.version,
            name: it.list,
            schema_key,
            with_stand_in,
        }
        .to_string()
    };
    Ok(blocking(move || head.relocated(&table, list_path, &past)).await?)
}

/// Any of its files but a manifest of the archive's, or a data file.
pub(in crate::store::tables) async fn file(
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
    path: &str,
) -> Result<Bytes, Error> {
    let (archive, table) = (archive_of(objects, view)?, bare_columns(view).await?.table);
    let stand_in = || {
        table
            .list_stand_in(PAST_SNAPSHOT_ID, path)?
            .ok_or_else(|| changed(view))
    };
    match HistoryPath::parse(path) {
        None => table.past()?.1.remove(path).map_or_else(stand_in, Ok),
        Some(HistoryPath::Metadata {
            version,
            schema_key,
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
            let table = columns_of((files, objects), view, schema_key).await?.table;
            metadata(view, (head, table), with_stand_ins).await
        }
        Some(HistoryPath::List {
            snapshot_id,
            version,
            name,
            schema_key,
            with_stand_in,
        }) => {
            let list = async {
                // An engine reads it in several requests.
                archive.size(&name.path()).await?;
                files
                    .written(view, path, async {
                        let (listed, columns) = (
                            archive.list(name).await?,
                            columns_of((files, objects), view, schema_key).await?,
                        );
                        let lists = listed.iter().map(|it| ArchivedList {
                            manifest: it.name,
                            schema_key,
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
    (files, objects): (&MetadataFiles, &Objects),
    view: &Arc<View>,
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
    let table = columns((files, objects), view, &head).await?.table;
    let (json, schema_key) = (request.filter.as_deref(), table.schema_key());
    let filter = match view.options.is_redacted() {
        true => (table.filter(json, request.is_case_sensitive)).map_err(|error| error.to_string()),
        false => head.columns().filter(json, request.is_case_sensitive),
    };
    let (filter, location) = (filter.map_err(Error::InvalidArgument)?, location(view));
    let listed = archive.list(snapshot.list).await?;
    let (archive, filter, location) = (&archive, &filter, &location);
    let matching = listed.iter().map(|it| async move {
        let manifest = archive.manifest(it.name).await?;
        let files = manifest
            .entries
            .iter()
            .map(|it| ListedFile::of_history(&it.file, view, schema_key));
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
