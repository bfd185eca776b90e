//! Manifest lists. The structs here are their records, field for field.

use std::io;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::avro_schemas::listed_schema;
use super::manifest::{AvroFiles, Binary, GUARDED_SEQUENCE_NUMBER, Manifest};
use super::schema::Spec;

static LISTED: LazyLock<AvroFiles> = LazyLock::new(|| AvroFiles::new(&listed_schema()));

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "manifest_file")]
pub(super) struct ListRecord {
    pub manifest_path: String,
    manifest_length: i64,
    partition_spec_id: i32,
    content: i32,
    pub sequence_number: i64,
    min_sequence_number: i64,
    pub added_snapshot_id: i64,
    pub added_files_count: i32,
    pub existing_files_count: i32,
    deleted_files_count: i32,
    pub added_rows_count: i64,
    pub existing_rows_count: i64,
    deleted_rows_count: i64,
    partitions: Option<Vec<PartitionSummary>>,
    key_metadata: Option<Binary>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "r508")]
struct PartitionSummary {
    contains_null: bool,
    contains_nan: Option<bool>,
    lower_bound: Option<Binary>,
    upper_bound: Option<Binary>,
}

impl ListRecord {
    /// All of the manifest's files count as added by that snapshot.
    pub fn new(
        location: &str,
        manifest: &Manifest,
        snapshot_id: i64,
        sequence_number: i64,
    ) -> Self {
        let bound = |partition: &i32| Some(Binary(partition.to_le_bytes().into()));
        let summary = |partitions: &RangeInclusive<i32>| PartitionSummary {
            contains_null: false,
            contains_nan: Some(false),
            lower_bound: bound(partitions.start()),
            upper_bound: bound(partitions.end()),
        };
        Self {
            manifest_path: format!("{location}/{}", manifest.path),
            manifest_length: manifest.size as i64,
            partition_spec_id: Spec::of(manifest.partitions.is_some()) as i32,
            content: manifest.content as i32,
            sequence_number,
            min_sequence_number: sequence_number,
            added_snapshot_id: snapshot_id,
            added_files_count: manifest.files as i32,
            existing_files_count: 0,
            deleted_files_count: 0,
            added_rows_count: manifest.rows.cast_signed(),
            existing_rows_count: 0,
            deleted_rows_count: 0,
            partitions: Some(manifest.partitions.iter().map(summary).collect()),
            key_metadata: None,
        }
    }

    /// Takes one of the added files, of so many rows, for that of an earlier snapshot.
    pub fn count_as_existing(&mut self, rows: u64, sequence_number: i64) {
        self.added_files_count -= 1;
        self.existing_files_count += 1;
        self.added_rows_count -= rows.cast_signed();
        self.existing_rows_count += rows.cast_signed();
        self.min_sequence_number = self.min_sequence_number.min(sequence_number);
    }

    /// The same, for the form that its manifest has in a table at another `location`.
    pub fn relocated(&self, location: &str, there: &Manifest) -> Self {
        Self {
            manifest_path: format!("{location}/{}", there.path),
            manifest_length: there.size as i64,
            ..self.clone()
        }
    }
}

/// That of a snapshot with no history before it.
pub(super) fn of_all(
    location: &str,
    snapshot_id: i64,
    sequence_number: i64,
    manifests: &[Manifest],
) -> io::Result<Bytes> {
    let record = |manifest: &Manifest| {
        let own_number = if manifest.is_measured {
            sequence_number
        } else {
            GUARDED_SEQUENCE_NUMBER
        };
        ListRecord::new(location, manifest, snapshot_id, own_number)
    };
    write((snapshot_id, sequence_number), manifests.iter().map(record))
}

pub(super) fn write(
    (snapshot_id, sequence_number): (i64, i64),
    records: impl Iterator<Item = impl Serialize>,
) -> io::Result<Bytes> {
    let metadata = [
        ("snapshot-id", &*snapshot_id.to_string()),
        ("parent-snapshot-id", "null"),
        ("sequence-number", &sequence_number.to_string()),
        ("format-version", "2"),
    ];
    LISTED.write(&metadata, records)
}
