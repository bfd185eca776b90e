//! One version of an archive's table: its `vN.metadata.json`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::columns::ArchiveColumns;
use super::manifest::{ArchivedFile, Entry, ListedManifest, StoredManifest, foreign};
use super::names::AvroName;
use super::progress::Progress;
use crate::config::TopicSettings;
use crate::format::error::RenderError;
use crate::format::iceberg::manifest::{GUARDED_SEQUENCE_NUMBER, History};
use crate::format::iceberg::manifest_list;
use crate::format::iceberg::schema::{PARTITION_FIELD_ID, Spec, TableSchema};
use crate::format::iceberg::snapshot::PAST_SNAPSHOT_ID;
use crate::format::iceberg::statistics::EARLIEST_MS;
use crate::format::iceberg::table::{Table, positive_hash};
use crate::format::render::FileColumns;

const LAYOUT: &str = "1";
const LAYOUT_KEY: &str = "sakia.layout";
const PROGRESS_KEY: &str = "sakia.progress";
const COLUMNS_KEY: &str = "sakia.columns";
const TOPIC_ID_KEY: &str = "sakia.topic.id";

#[derive(Clone)]
pub(crate) struct ArchiveMetadata {
    /// A snapshot's sequence number is the version that added it.
    pub version: u64,
    pub updated_ms: i64,
    /// The oldest comes first, and each is the parent of the next.
    pub snapshots: Vec<ArchiveSnapshot>,
    pub progress: Progress,
    columns: Arc<ArchiveColumns>,
    /// Those that snapshots have, and the current one, which is the last.
    schemas: Vec<Arc<TableSchema>>,
    topic_id: Uuid,
}

#[derive(Clone, Copy)]
pub(crate) struct ArchiveSnapshot {
    pub id: i64,
    pub parent: Option<i64>,
    pub version: u64,
    pub timestamp_ms: i64,
    pub list: AvroName,
    pub operation: Operation,
    schema_id: i32,
    added_files: u64,
    added_rows: u64,
    pub files: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Operation {
    Append,
    /// The rows stay the same.
    Replace,
    Overwrite,
}

impl ArchiveSnapshot {
    /// Has it list these `manifests`, and gives the bytes of that list.
    pub fn set_list(&mut self, manifests: &[ListedManifest], tag: u64) -> io::Result<Bytes> {
        let bytes = manifest_list::write(
            (self.id, self.version as i64),
            manifests.iter().map(|it| &*it.record),
        )?;
        self.list = AvroName::new(manifests.iter().map(|it| it.name.oldest_ms), &bytes, tag);
        let own = manifests
            .iter()
            .filter(|it| it.record.added_snapshot_id == self.id);
        self.added_files = own
            .clone()
            .map(|it| u64::from(it.record.added_files_count.unsigned_abs()))
            .sum();
        self.added_rows = own
            .map(|it| it.record.added_rows_count.unsigned_abs())
            .sum();
        self.files = manifests.iter().map(ListedManifest::files).sum();
        self.rows = manifests.iter().map(ListedManifest::rows).sum();
        Ok(bytes)
    }

    pub fn entry_for(&self, file: Arc<ArchivedFile>) -> Entry {
        let history = History {
            is_added: true,
            snapshot_id: self.id,
            sequence_number: self.version as i64,
        };
        Entry { file, history }
    }
}

impl ArchiveMetadata {
    /// The first version has no snapshot.
    pub fn first(
        topic_id: [u8; 16],
        partitions: i32,
        settings: &TopicSettings,
        now_ms: i64,
    ) -> Result<Self, RenderError> {
        let columns = ArchiveColumns::new(settings);
        Ok(Self {
            version: 1,
            updated_ms: now_ms,
            snapshots: Vec::new(),
            progress: Progress {
                partitions: vec![None; partitions as usize],
                fenced_ms: now_ms,
                ..Progress::default()
            },
            schemas: vec![Arc::new(columns.schema()?)],
            columns: Arc::new(columns),
            topic_id: Uuid::from_bytes(topic_id),
        })
    }

    /// Its time is later than this one's, whatever the clock says.
    pub fn next(&self, now_ms: i64) -> Self {
        Self {
            version: self.version + 1,
            updated_ms: now_ms.max(self.updated_ms + 1),
            ..self.clone()
        }
    }

    /// No later commit will take a new file whose writer began before this version.
    pub fn raise_fence(&mut self) {
        self.progress.fences.push(self.version);
    }

    pub fn sweep_everything(&mut self) {
        self.raise_fence();
        self.progress.rewind();
    }

    pub fn columns(&self) -> &Arc<ArchiveColumns> {
        &self.columns
    }

    /// Adds the columns of a new `file`. An error changes nothing.
    pub fn include(&mut self, file: &FileColumns) -> Result<(), RenderError> {
        if let Some((columns, schema)) = self.evolved(file)? {
            self.schemas.retain(|it| it.id != schema.id);
            self.schemas.push(Arc::new(schema));
            self.columns = Arc::new(columns);
        }
        Ok(())
    }

    pub fn can_include(&self, file: &FileColumns) -> Result<(), RenderError> {
        self.evolved(file).map(drop)
    }

    /// `None` if the `file` changes nothing.
    fn evolved(
        &self,
        file: &FileColumns,
    ) -> Result<Option<(ArchiveColumns, TableSchema)>, RenderError> {
        let mut columns = ArchiveColumns::clone(&self.columns);
        columns.include(file)?;
        let schema = (columns != *self.columns)
            .then(|| columns.schema())
            .transpose()?;
        Ok(schema.map(|schema| (columns, schema)))
    }

    /// This version's snapshot, which has no list yet.
    pub fn new_snapshot(&self, operation: Operation) -> ArchiveSnapshot {
        let seed = format!("{} {} {}", self.topic_id, self.version, self.updated_ms);
        ArchiveSnapshot {
            id: positive_hash(seed.as_bytes()),
            parent: self.snapshots.last().map(|it| it.id),
            version: self.version,
            timestamp_ms: self.updated_ms,
            list: AvroName::new(std::iter::empty(), &[], 0),
            operation,
            schema_id: self.schema().id,
            added_files: 0,
            added_rows: 0,
            files: 0,
            rows: 0,
        }
    }

    /// A manifest for this version's `snapshot`.
    pub fn write_manifest(
        &self,
        snapshot: &ArchiveSnapshot,
        entries: Vec<Entry>,
        location: &str,
        tag: u64,
    ) -> io::Result<(ListedManifest, Bytes)> {
        let schema = Arc::clone(self.schema());
        StoredManifest { entries, schema }.write(
            location,
            (snapshot.id, snapshot.version as i64),
            tag,
        )
    }

    /// Forgets so many of the oldest snapshots, and what only they needed.
    pub fn expire(&mut self, count: usize) {
        self.snapshots.drain(..count);
        let (current, snapshots) = (self.schema().id, &self.snapshots);
        (self.schemas).retain(|it| {
            it.id == current || snapshots.iter().any(|snapshot| snapshot.schema_id == it.id)
        });
        let needed = self
            .progress
            .fence_at(snapshots.first().map_or(self.version, |it| it.version));
        self.progress.fences.retain(|&fence| fence >= needed);
    }

    pub fn read(version: u64, bytes: &[u8]) -> io::Result<Self> {
        let document: Document = serde_json::from_slice(bytes)?;
        let property = |key| document.properties.get(key).ok_or_else(foreign);
        if property(LAYOUT_KEY)? != LAYOUT {
            return Err(io::Error::other(
                "a later release has written it, so upgrade this gateway",
            ));
        }
        let schemas =
            (document.schemas.iter()).map(|json| TableSchema::parse(json.clone()).map(Arc::new));
        let snapshots = document.snapshots.iter().map(SnapshotRecord::read);
        Ok(Self {
            version,
            updated_ms: document.last_updated_ms,
            snapshots: snapshots.collect::<Option<_>>().ok_or_else(foreign)?,
            progress: serde_json::from_str(property(PROGRESS_KEY)?)?,
            columns: serde_json::from_str(property(COLUMNS_KEY)?)?,
            schemas: (schemas
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty()))
            .ok_or_else(foreign)?,
            topic_id: property(TOPIC_ID_KEY)?.parse().map_err(|_| foreign())?,
        })
    }

    pub fn to_bytes(&self, location: &str) -> io::Result<Bytes> {
        let mut document = self.document(location, |snapshot| snapshot.list.path());
        document.properties.extend([
            (LAYOUT_KEY.into(), LAYOUT.into()),
            (PROGRESS_KEY.into(), serde_json::to_string(&self.progress)?),
            (COLUMNS_KEY.into(), serde_json::to_string(&self.columns)?),
        ]);
        Ok(serde_json::to_vec(&document)?.into())
    }

    /// The archive as the catalog has it in that `table`, where `list_path` says where a snapshot's list is.
    ///
    /// It gains the past, whose list is at `past_path`. Once snapshots have expired, the past is also the parent of the oldest.
    /// A stream that would start there, and silently lack their rows, then fails.
    pub fn relocated(
        &self,
        table: &Table,
        list_path: impl Fn(&ArchiveSnapshot) -> String,
        past_path: &str,
    ) -> io::Result<Bytes> {
        let location = &table.location;
        let mut document = self.document(location, list_path);
        if let Some(schema) = table.schema_of_history() {
            (document.current_schema_id, document.last_column_id) =
                (schema.id, schema.last_column_id);
            document.schemas = vec![schema.json.clone()];
            (document.snapshots.iter_mut()).for_each(|it| it.schema_id = schema.id);
        }
        if let Some(oldest) = document.snapshots.first_mut() {
            oldest.parent_snapshot_id = oldest.parent_snapshot_id.and(Some(PAST_SNAPSHOT_ID));
            let past = SnapshotRecord {
                snapshot_id: PAST_SNAPSHOT_ID,
                parent_snapshot_id: None,
                sequence_number: GUARDED_SEQUENCE_NUMBER.unsigned_abs(),
                timestamp_ms: EARLIEST_MS,
                manifest_list: format!("{location}/{past_path}"),
                schema_id: oldest.schema_id,
                summary: Summary {
                    operation: Operation::Overwrite,
                    counts: BTreeMap::new(),
                },
            };
            document.snapshot_log.insert(0, past.log_entry());
            document.snapshots.insert(0, past);
        }
        Ok(serde_json::to_vec(&document)?.into())
    }

    /// Engines tell tables apart by it.
    pub fn uuid(&self) -> Uuid {
        Uuid::from_u128(!self.topic_id.as_u128())
    }

    fn schema(&self) -> &Arc<TableSchema> {
        self.schemas
            .last()
            .expect("there is always a current schema")
    }

    fn document(&self, location: &str, list_path: impl Fn(&ArchiveSnapshot) -> String) -> Document {
        let (schema, current) = (self.schema(), self.snapshots.last().map(|it| it.id));
        let record = |it| SnapshotRecord::new(it, format!("{location}/{}", list_path(it)));
        let snapshots = Vec::from_iter(self.snapshots.iter().map(record));
        Document {
            format_version: 2,
            table_uuid: self.uuid().to_string(),
            location: location.to_owned(),
            last_sequence_number: self.version,
            last_updated_ms: self.updated_ms,
            last_column_id: schema.last_column_id,
            current_schema_id: schema.id,
            schemas: self.schemas.iter().map(|it| it.json.clone()).collect(),
            default_spec_id: Spec::ByPartition as i32,
            partition_specs: schema.partition_specs(),
            last_partition_id: PARTITION_FIELD_ID,
            default_sort_order_id: 0,
            sort_orders: json!([{"order-id": 0, "fields": []}]),
            properties: [(TOPIC_ID_KEY.into(), self.topic_id.to_string())].into(),
            current_snapshot_id: current,
            refs: current.map_or(
                json!({}),
                |id| json!({"main": {"snapshot-id": id, "type": "branch"}}),
            ),
            snapshot_log: snapshots.iter().map(SnapshotRecord::log_entry).collect(),
            snapshots,
            metadata_log: Vec::new(),
        }
    }
}

/// The structs from here on are the specification's, field for field.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Document {
    format_version: u8,
    table_uuid: String,
    location: String,
    last_sequence_number: u64,
    last_updated_ms: i64,
    last_column_id: i32,
    current_schema_id: i32,
    schemas: Vec<Value>,
    default_spec_id: i32,
    partition_specs: Value,
    last_partition_id: i32,
    default_sort_order_id: i32,
    sort_orders: Value,
    properties: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current_snapshot_id: Option<i64>,
    refs: Value,
    snapshots: Vec<SnapshotRecord>,
    snapshot_log: Vec<LogEntry>,
    metadata_log: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SnapshotRecord {
    snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_snapshot_id: Option<i64>,
    sequence_number: u64,
    timestamp_ms: i64,
    manifest_list: String,
    schema_id: i32,
    summary: Summary,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    operation: Operation,
    #[serde(flatten)]
    counts: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LogEntry {
    snapshot_id: i64,
    timestamp_ms: i64,
}

const COUNT_KEYS: [&str; 4] = [
    "added-data-files",
    "added-records",
    "total-data-files",
    "total-records",
];

impl SnapshotRecord {
    fn new(it: &ArchiveSnapshot, manifest_list: String) -> Self {
        let counts =
            [it.added_files, it.added_rows, it.files, it.rows].map(|count| count.to_string());
        Self {
            snapshot_id: it.id,
            parent_snapshot_id: it.parent,
            sequence_number: it.version,
            timestamp_ms: it.timestamp_ms,
            manifest_list,
            schema_id: it.schema_id,
            summary: Summary {
                operation: it.operation,
                counts: COUNT_KEYS
                    .map(str::to_owned)
                    .into_iter()
                    .zip(counts)
                    .collect(),
            },
        }
    }

    fn read(&self) -> Option<ArchiveSnapshot> {
        let [added_files, added_rows, files, rows] =
            COUNT_KEYS.map(|key| self.summary.counts.get(key)?.parse().ok());
        Some(ArchiveSnapshot {
            id: self.snapshot_id,
            parent: self.parent_snapshot_id,
            version: self.sequence_number,
            timestamp_ms: self.timestamp_ms,
            list: AvroName::in_url(&self.manifest_list)?,
            operation: self.summary.operation,
            schema_id: self.schema_id,
            added_files: added_files?,
            added_rows: added_rows?,
            files: files?,
            rows: rows?,
        })
    }

    fn log_entry(&self) -> LogEntry {
        LogEntry {
            snapshot_id: self.snapshot_id,
            timestamp_ms: self.timestamp_ms,
        }
    }
}
