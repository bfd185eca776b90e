//! An archive's manifests and manifest lists, to and from their bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use apache_avro::{Reader, from_value};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::names::{AvroName, FileName};
use crate::format::encode::{Bound, ColumnSummary};
use crate::format::iceberg::manifest::{
    self, ByField, Content, DataFile, History, InPartition, Manifest, ManifestEntry,
};
use crate::format::iceberg::manifest_list::{self, ListRecord};
use crate::format::iceberg::paths;
use crate::format::iceberg::schema::TableSchema;
use crate::format::iceberg::statistics::{OFFSET_ID, Statistics, TIMESTAMP_ID};
use crate::format::iceberg::table::Table;

/// The entry of a manifest's header that has the [`FileFacts`] of its files, in their order.
const FACTS_KEY: &str = "sakia.files";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ArchivedFile {
    pub name: FileName,
    pub size: u64,
    pub rows: u64,
    pub columns: Vec<ColumnSummary>,
    pub facts: FileFacts,
}

/// What a manifest's entry has no field for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct FileFacts {
    /// Places among the archive's writers.
    pub writers: BTreeSet<u32>,
    /// The archive's JSON epoch that its inferred columns fit, if it has JSON without a schema.
    pub json_epoch: Option<u32>,
    /// When its last records were archived. It stands for the time of a record that has none.
    pub archived_ms: i64,
    /// The end of the partition's file before it.
    pub follows: i64,
    /// How many times its rows have been merged.
    pub level: u8,
}

/// As much of a file as it takes to choose among all of an archive's.
pub(crate) struct FileOutline {
    pub name: FileName,
    /// That of its first row.
    pub first_offset: i64,
    pub newest_ms: i64,
}

impl ArchivedFile {
    pub fn outline(&self) -> FileOutline {
        let offsets = self.columns.iter().find(|it| it.field_id == OFFSET_ID);
        let first_offset = match offsets.and_then(|it| it.bounds.as_ref()) {
            Some([Bound::Integer(first), _]) => *first as i64,
            _ => self.name.offsets.start,
        };
        FileOutline {
            name: self.name.clone(),
            first_offset,
            newest_ms: self.times_ms()[1],
        }
    }

    /// The times of its oldest and its newest record.
    pub fn times_ms(&self) -> [i64; 2] {
        let own = self.columns.iter().find(|it| it.field_id == TIMESTAMP_ID);
        let undated = own
            .is_none_or(|it| it.nulls > 0)
            .then_some(self.facts.archived_ms);
        let dated =
            (own.into_iter().flat_map(|it| it.bounds.iter().flatten())).filter_map(|bound| {
                match bound {
                    Bound::Integer(micros) => Some((micros / 1_000) as i64),
                    _ => None,
                }
            });
        (dated.chain(undated)).fold([i64::MAX, i64::MIN], |[least, most], it| {
            [least.min(it), most.max(it)]
        })
    }

    fn described(&self) -> DataFile<'_> {
        DataFile {
            path: self.name.path(),
            partition: Some(self.name.partition),
            size: self.size,
            rows: self.rows,
            statistics: Statistics::Exact(&self.columns),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub file: Arc<ArchivedFile>,
    pub(super) history: History,
}

impl Entry {
    /// The same entry, in a manifest of a later snapshot.
    pub fn carried_over(&self) -> Self {
        let history = History {
            is_added: false,
            ..self.history
        };
        Self {
            history,
            ..self.clone()
        }
    }

    /// The same place in the table's history, for what an erasure has left of its file.
    pub fn with_file(&self, file: Arc<ArchivedFile>) -> Self {
        Self {
            file,
            history: self.history,
        }
    }
}

pub(crate) struct StoredManifest {
    pub entries: Vec<Entry>,
    /// The table's at the time, which its bounds are encoded by.
    pub(super) schema: Arc<TableSchema>,
}

/// A manifest, as its list describes it.
#[derive(Clone)]
pub(crate) struct ListedManifest {
    pub name: AvroName,
    pub(super) record: Arc<ListRecord>,
}

impl ListedManifest {
    pub fn files(&self) -> u64 {
        (self.record.added_files_count + self.record.existing_files_count)
            .unsigned_abs()
            .into()
    }

    pub(super) fn rows(&self) -> u64 {
        (self.record.added_rows_count + self.record.existing_rows_count).unsigned_abs()
    }
}

impl StoredManifest {
    pub fn read(name: &AvroName, bytes: &[u8]) -> io::Result<Self> {
        let reader = open(name, bytes)?;
        let header = |key: &str| reader.user_metadata().get(key).ok_or_else(foreign);
        let facts: Vec<FileFacts> = serde_json::from_slice(header(FACTS_KEY)?)?;
        let schema =
            TableSchema::parse(serde_json::from_slice(header("schema")?)?).ok_or_else(foreign)?;
        let entries = records(reader)
            .zip(facts)
            .map(|(entry, facts)| read_entry(entry?, facts, &schema).ok_or_else(foreign));
        Ok(Self {
            entries: entries.collect::<io::Result<_>>()?,
            schema: Arc::new(schema),
        })
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        const BYTES_PER_COLUMN: usize = 128;
        let columns: usize = self
            .entries
            .iter()
            .map(|it| 2 + it.file.columns.len())
            .sum();
        columns * BYTES_PER_COLUMN + self.schema.size()
    }

    /// Writes other `entries` in its place, for the same snapshot as it is `listed` with.
    pub fn rewrite(
        &self,
        listed: &ListedManifest,
        entries: Vec<Entry>,
        location: &str,
        tag: u64,
    ) -> io::Result<(ListedManifest, Bytes)> {
        let (schema, record) = (Arc::clone(&self.schema), &listed.record);
        Self { entries, schema }.write(
            location,
            (record.added_snapshot_id, record.sequence_number),
            tag,
        )
    }

    pub(super) fn write(
        &self,
        location: &str,
        (snapshot_id, sequence_number): (i64, i64),
        tag: u64,
    ) -> io::Result<(ListedManifest, Bytes)> {
        let facts = serde_json::to_string(&Vec::from_iter(
            self.entries.iter().map(|it| &it.file.facts),
        ))?;
        let files = Vec::from_iter(self.entries.iter().map(|it| it.file.described()));
        let bytes = self.encode((location, &self.schema), &files, Some((FACTS_KEY, &facts)))?;
        let name = AvroName::new(
            self.entries.iter().map(|it| it.file.times_ms()[0]),
            &bytes,
            tag,
        );
        let described = Manifest::new(name.path(), Content::Data, &files, &bytes);
        let mut record = ListRecord::new(location, &described, snapshot_id, sequence_number);
        for Entry { file, history } in self.entries.iter().filter(|it| !it.history.is_added) {
            record.count_as_existing(file.rows, history.sequence_number);
        }
        let record = Arc::new(record);
        Ok((ListedManifest { name, record }, bytes))
    }

    /// The same history of other `files`, one for each entry, in a `table` where it is stored under that hash.
    pub fn relocated(
        &self,
        table: &Table,
        files: &[DataFile],
        hash: i64,
    ) -> io::Result<(Manifest, Bytes)> {
        let schema = table.schema_of_history().unwrap_or(&self.schema);
        let bytes = self.encode((&table.location, schema), files, None)?;
        let path = paths::archived_manifest(hash, bytes.len());
        Ok((Manifest::new(path, Content::Data, files, &bytes), bytes))
    }

    fn encode(
        &self,
        (location, schema): (&str, &TableSchema),
        files: &[DataFile],
        note: Option<(&str, &str)>,
    ) -> io::Result<Bytes> {
        let with_history = files.iter().zip(self.entries.iter().map(|it| it.history));
        manifest::write_with_history(location, schema, with_history, note)
    }
}

fn read_entry(
    entry: ManifestEntry<InPartition>,
    facts: FileFacts,
    schema: &TableSchema,
) -> Option<Entry> {
    fn by_field<T>(pairs: ByField<T>) -> BTreeMap<i32, T> {
        pairs
            .into_iter()
            .flatten()
            .map(|it| (it.key, it.value))
            .collect()
    }
    let (history, file) = (entry.history()?, entry.data_file);
    let (lower, upper) = (by_field(file.lower_bounds), by_field(file.upper_bounds));
    let columns = file.null_value_counts.into_iter().flatten().map(|nulls| {
        let bound =
            |all: &BTreeMap<_, manifest::Binary>| schema.decode(nulls.key, &all.get(&nulls.key)?.0);
        ColumnSummary {
            field_id: nulls.key,
            nulls: nulls.value.unsigned_abs(),
            bounds: bound(&lower).zip(bound(&upper)).map(Into::into),
        }
    });
    let file = Arc::new(ArchivedFile {
        name: FileName::in_url(&file.file_path)?,
        size: file.file_size_in_bytes.unsigned_abs(),
        rows: file.record_count.unsigned_abs(),
        columns: columns.collect(),
        facts,
    });
    Some(Entry { file, history })
}

pub(crate) fn read_list(name: &AvroName, bytes: &[u8]) -> io::Result<Vec<ListedManifest>> {
    let listed = records(open(name, bytes)?).map(|record| {
        let record: ListRecord = record?;
        Ok(ListedManifest {
            name: AvroName::in_url(&record.manifest_path).ok_or_else(foreign)?,
            record: Arc::new(record),
        })
    });
    listed.collect()
}

/// The list of a snapshot with that id and sequence number, in a table at that `location`. Each manifest comes with the
/// description that it has there.
pub(crate) fn write_list(
    location: &str,
    snapshot: (i64, i64),
    manifests: &[(ListedManifest, Manifest)],
) -> io::Result<Bytes> {
    let records =
        (manifests.iter()).map(|(listed, there)| listed.record.relocated(location, there));
    manifest_list::write(snapshot, records)
}

fn open<'a>(name: &AvroName, bytes: &'a [u8]) -> io::Result<Reader<'a, &'a [u8]>> {
    match name.is_of(bytes) {
        true => Reader::new(bytes).map_err(io::Error::other),
        false => Err(foreign()),
    }
}

/// By way of values, since reading straight into a struct needs one for each name that Iceberg gives its pairs.
fn records<T: DeserializeOwned>(reader: Reader<&[u8]>) -> impl Iterator<Item = io::Result<T>> {
    reader.map(|value| {
        value
            .and_then(|it| from_value(&it))
            .map_err(io::Error::other)
    })
}

pub(super) fn foreign() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is not as Sakia wrote it")
}
