//! Manifests. The structs here are their records, field for field.

use std::io;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::writer::datum::GenericDatumWriter;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::avro_schemas::entry_schema;
use super::schema::{Spec, TableSchema};
use super::statistics::{ColumnStatistics, Statistics};
use crate::config::AvroCodec;
use crate::format::encode::Bound;
use crate::format::encode::avro::Blocks;

const STATUS_EXISTING: i32 = 0;
const STATUS_ADDED: i32 = 1;
/// A delete file applies to the data files whose sequence number is no greater than its own.
pub(super) const GUARDED_SEQUENCE_NUMBER: i64 = 1;
pub(super) const SEQUENCE_NUMBER: i64 = 2;
/// Where a Parquet file's first row group starts. Without it, engines would split an unmeasured file by its declared size.
const FIRST_SPLIT: i64 = 4;

static BY_PARTITION_ENTRIES: LazyLock<AvroFiles> =
    LazyLock::new(|| AvroFiles::new(&entry_schema(Spec::ByPartition)));
static UNPARTITIONED_ENTRIES: LazyLock<AvroFiles> =
    LazyLock::new(|| AvroFiles::new(&entry_schema(Spec::Unpartitioned)));

/// What a manifest's files hold, numbered as in the specification. A delete file names rows by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Content {
    Data = 0,
    Deletes = 1,
}

/// A manifest, as its list describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Within the table's location.
    pub path: String,
    pub(super) size: usize,
    pub(super) content: Content,
    /// Neither unmeasured files nor their guards are.
    pub(super) is_measured: bool,
    /// `None` if its files are not partitioned.
    pub(super) partitions: Option<RangeInclusive<i32>>,
    pub(super) files: u64,
    pub(super) rows: u64,
    pub(super) data_bytes: u64,
}

pub(crate) struct DataFile<'a> {
    /// Within the table's location.
    pub path: String,
    /// Either all files of a manifest have one, or none has.
    pub partition: Option<i32>,
    pub size: u64,
    pub rows: u64,
    pub statistics: Statistics<'a>,
}

/// When a file came into a table that has a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct History {
    /// It did so in the snapshot that wrote its manifest.
    pub is_added: bool,
    pub snapshot_id: i64,
    pub sequence_number: i64,
}

/// Without a history the snapshot and the sequence numbers are null, so readers inherit them from the manifest's list.
#[derive(Serialize, Deserialize)]
#[serde(rename = "manifest_entry")]
pub(super) struct ManifestEntry<P> {
    status: i32,
    snapshot_id: Option<i64>,
    sequence_number: Option<i64>,
    file_sequence_number: Option<i64>,
    pub data_file: FileRecord<P>,
}

impl<P> ManifestEntry<P> {
    pub fn history(&self) -> Option<History> {
        Some(History {
            is_added: self.status == STATUS_ADDED,
            snapshot_id: self.snapshot_id?,
            sequence_number: self.sequence_number?,
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "r2")]
pub(super) struct FileRecord<P> {
    content: i32,
    pub file_path: String,
    file_format: String,
    partition: P,
    pub record_count: i64,
    pub file_size_in_bytes: i64,
    column_sizes: ByField<i64>,
    value_counts: ByField<i64>,
    pub null_value_counts: ByField<i64>,
    nan_value_counts: ByField<i64>,
    pub lower_bounds: ByField<Binary>,
    pub upper_bounds: ByField<Binary>,
    key_metadata: Option<Binary>,
    split_offsets: Option<Vec<i64>>,
    equality_ids: Option<Vec<i32>>,
    sort_order_id: Option<i32>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename = "r102")]
pub(super) struct InPartition {
    kafka_partition: Option<i32>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename = "r102")]
struct Unpartitioned {}

/// A map from field ids, which Avro holds as a list of pairs.
pub(super) type ByField<T> = Option<Vec<Pair<T>>>;

#[derive(Serialize, Deserialize)]
pub(super) struct Pair<T> {
    pub key: i32,
    pub value: T,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Binary(#[serde(with = "apache_avro::serde::bytes")] pub Vec<u8>);

impl DataFile<'_> {
    fn is_measured(&self) -> bool {
        !matches!(self.statistics, Statistics::Unmeasured { .. })
    }
}

impl Manifest {
    pub(super) fn new(path: String, content: Content, files: &[DataFile], bytes: &[u8]) -> Self {
        let partitions = || files.iter().filter_map(|file| file.partition);
        let ends = partitions().min().zip(partitions().max());
        Self {
            path,
            size: bytes.len(),
            content,
            is_measured: files.iter().all(|file| match content {
                Content::Data => file.is_measured(),
                Content::Deletes => matches!(file.statistics, Statistics::Deletes { .. }),
            }),
            partitions: ends.map(|(least, greatest)| least..=greatest),
            files: files.len() as u64,
            rows: files.iter().map(|file| file.rows).sum(),
            data_bytes: files.iter().map(|file| file.size).sum(),
        }
    }
}

/// `padding` is an entry of the header that readers ignore.
pub(super) fn write(
    location: &str,
    schema: &TableSchema,
    content: Content,
    files: &[DataFile],
    padding: Option<(&str, &str)>,
) -> io::Result<Bytes> {
    let spec = Spec::of(files.iter().any(|file| file.partition.is_some()));
    match spec {
        Spec::ByPartition => {
            let entries = files
                .iter()
                .map(|file| partitioned_entry(location, schema, content, file));
            write_entries(schema, (spec, content), entries, padding)
        }
        Spec::Unpartitioned => {
            let entry = |file| entry(location, schema, content, Unpartitioned {}, file);
            write_entries(schema, (spec, content), files.iter().map(entry), padding)
        }
    }
}

/// `note` is an entry of the header that other readers ignore.
pub(super) fn write_with_history<'a>(
    location: &str,
    schema: &TableSchema,
    files: impl Iterator<Item = (&'a DataFile<'a>, History)>,
    note: Option<(&str, &str)>,
) -> io::Result<Bytes> {
    let entries = files.map(|(file, history)| ManifestEntry {
        status: if history.is_added {
            STATUS_ADDED
        } else {
            STATUS_EXISTING
        },
        snapshot_id: Some(history.snapshot_id),
        sequence_number: Some(history.sequence_number),
        file_sequence_number: Some(history.sequence_number),
        ..partitioned_entry(location, schema, Content::Data, file)
    });
    write_entries(schema, (Spec::ByPartition, Content::Data), entries, note)
}

fn write_entries(
    schema: &TableSchema,
    (spec, content): (Spec, Content),
    entries: impl Iterator<Item = impl Serialize>,
    more_metadata: Option<(&str, &str)>,
) -> io::Result<Bytes> {
    let content_name = match content {
        Content::Data => "data",
        Content::Deletes => "deletes",
    };
    let metadata = [
        ("schema", schema.text.as_str()),
        ("schema-id", &schema.id.to_string()),
        ("partition-spec", &schema.partition_fields(spec).to_string()),
        ("partition-spec-id", &(spec as i32).to_string()),
        ("format-version", "2"),
        ("content", content_name),
    ];
    let files = match spec {
        Spec::ByPartition => &BY_PARTITION_ENTRIES,
        Spec::Unpartitioned => &UNPARTITIONED_ENTRIES,
    };
    files.write(&[&metadata, more_metadata.as_slice()].concat(), entries)
}

fn partitioned_entry(
    location: &str,
    schema: &TableSchema,
    content: Content,
    file: &DataFile,
) -> ManifestEntry<InPartition> {
    let kafka_partition = file.partition;
    entry(
        location,
        schema,
        content,
        InPartition { kafka_partition },
        file,
    )
}

/// A manifest of exactly `size` bytes, since its list has told readers that size. `None` if the files need more.
pub(super) fn write_padded(
    location: &str,
    schema: &TableSchema,
    files: &[DataFile],
    size: usize,
) -> io::Result<Option<Bytes>> {
    let write = |name: &str, length| {
        let spaces = " ".repeat(length);
        write(
            location,
            schema,
            Content::Data,
            files,
            Some((name, &spaces)),
        )
    };
    // The padding's own length takes a byte more at some lengths, so one name alone would miss a few sizes.
    for name in ["padding", "_padding"] {
        let missing = size.saturating_sub(write(name, 0)?.len());
        for length in missing.saturating_sub(4)..=missing {
            let bytes = write(name, length)?;
            if bytes.len() == size {
                return Ok(Some(bytes));
            }
        }
    }
    Ok(None)
}

fn entry<P: Default>(
    location: &str,
    schema: &TableSchema,
    content: Content,
    partition: P,
    file: &DataFile,
) -> ManifestEntry<P> {
    let columns = &file.statistics.columns();
    let bounds = |end: usize| {
        by_field(columns, |column| {
            let bound = &column.bounds.as_ref()?[end];
            schema.encode(column.field_id, bound).map(Binary)
        })
    };
    ManifestEntry {
        status: STATUS_ADDED,
        snapshot_id: None,
        sequence_number: None,
        file_sequence_number: None,
        data_file: FileRecord {
            content: content as i32,
            file_path: format!("{location}/{}", file.path),
            file_format: "PARQUET".into(),
            partition,
            record_count: file.rows.cast_signed(),
            file_size_in_bytes: file.size.cast_signed(),
            // No size is known, but PyIceberg's `inspect.entries()` fails where there is not even an empty list.
            column_sizes: Some(Vec::new()),
            value_counts: by_field(columns, |column| {
                column.nulls.and(Some(file.rows.cast_signed()))
            }),
            null_value_counts: by_field(columns, |column| column.nulls.map(u64::cast_signed)),
            // Bounds are only kept for a column with no NaN. For other columns the count is unknown.
            nan_value_counts: by_field(columns, |column| {
                matches!(column.bounds, Some([Bound::Real(_), _])).then_some(0)
            }),
            lower_bounds: bounds(0),
            upper_bounds: bounds(1),
            split_offsets: matches!(
                file.statistics,
                Statistics::Unmeasured { .. } | Statistics::Padded(_)
            )
            .then(|| vec![FIRST_SPLIT]),
            ..FileRecord::default()
        },
    }
}

fn by_field<T>(
    columns: &[ColumnStatistics],
    value_of: impl Fn(&ColumnStatistics) -> Option<T>,
) -> ByField<T> {
    let pair = |column: &ColumnStatistics| {
        let key = column.field_id;
        value_of(column).map(|value| Pair { key, value })
    };
    Some(columns.iter().filter_map(pair).collect())
}

/// Writes Avro files of one schema. apache-avro encodes only the records, since it orders a header at random.
pub(super) struct AvroFiles {
    text: String,
    schema: Schema,
}

impl AvroFiles {
    pub fn new(schema: &Value) -> Self {
        Self {
            text: schema.to_string(),
            schema: Schema::parse(schema.clone()).expect("the specification's schemas are valid"),
        }
    }

    pub fn write(
        &self,
        metadata: &[(&str, &str)],
        records: impl Iterator<Item = impl Serialize>,
    ) -> io::Result<Bytes> {
        let writer = GenericDatumWriter::builder(&self.schema).build();
        let writer = writer.map_err(io::Error::other)?;
        let mut blocks = Blocks::new(AvroCodec::Null, &self.text, metadata, Vec::new());
        for record in records {
            blocks.append(|out| {
                writer
                    .write_ser(out, &record)
                    .map(drop)
                    .map_err(io::Error::other)
            })?;
        }
        // A vector's spare room would stay allocated for as long as the file is cached.
        Ok(blocks.finish()?.into_boxed_slice().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_reaches_every_size_and_leaves_the_entries() {
        let schema = TableSchema::new(&[]);
        let files = [DataFile {
            path: "file".into(),
            partition: Some(3),
            size: 1,
            rows: 1,
            statistics: Statistics::Exact(&[]),
        }];
        let least = write("", &schema, Content::Data, &files, None)
            .unwrap()
            .len();
        assert!(write_padded("", &schema, &files, least).unwrap().is_none());
        for size in (least + 10..least + 100).chain(least + 8190..least + 8220) {
            let bytes = write_padded("", &schema, &files, size).unwrap().unwrap();
            assert_eq!(bytes.len(), size);
            let entries = apache_avro::Reader::new(&bytes[..]).unwrap();
            assert_eq!(entries.map(Result::unwrap).count(), 1);
        }
    }
}
