//! Manifests and the manifest list. Each is an Avro file whose records are encoded in the order of its schema here.

use std::io;

use serde_json::{Value, json};

use super::schema::{PARTITION_FIELD_ID, TableSchema};
use super::{DataFile, SEQUENCE_NUMBER, TablePartition};
use crate::config::AvroCodec;
use crate::format::avro_cursor::{NULL, PRESENT};
use crate::format::output::avro::Blocks;
use crate::format::output::avro::encode::{bytes, count, long};
use crate::format::output::summary::{Bound, ColumnSummary};

const STATUS_ADDED: i64 = 1;
const CONTENT_DATA: i64 = 0;
const SPEC_ID: i64 = 0;

/// A manifest as the list describes it.
pub(super) struct Listed<'a> {
    pub url: String,
    pub size: usize,
    pub partition: &'a TablePartition,
}

pub(super) fn manifest(
    snapshot: i64,
    location: &str,
    schema: &TableSchema,
    partition: &TablePartition,
) -> io::Result<Vec<u8>> {
    let metadata = [
        ("schema", schema.text.as_str()),
        ("schema-id", &schema.id.to_string()),
        ("partition-spec", &schema.partition_fields.to_string()),
        ("partition-spec-id", "0"),
        ("format-version", "2"),
        ("content", "data"),
    ];
    let mut blocks = Blocks::new(
        AvroCodec::Null,
        &entry_schema().to_string(),
        &metadata,
        Vec::new(),
    );
    for file in &partition.files {
        blocks.append(|out| {
            long(out, STATUS_ADDED);
            for number in [snapshot, SEQUENCE_NUMBER, SEQUENCE_NUMBER] {
                out.push(PRESENT);
                long(out, number);
            }
            long(out, CONTENT_DATA);
            bytes(out, format!("{location}/{}", file.path).as_bytes());
            bytes(out, b"PARQUET");
            out.push(PRESENT);
            long(out, partition.number.into());
            long(out, file.rows.cast_signed());
            long(out, file.size.cast_signed());
            out.push(NULL);
            statistics(out, schema, file);
            out.extend([NULL; 4]);
        })?;
    }
    blocks.finish()
}

fn statistics(out: &mut Vec<u8>, schema: &TableSchema, file: &DataFile) {
    let counts = |out: &mut Vec<u8>, of: &dyn Fn(&ColumnSummary) -> Option<u64>| {
        by_field(out, &file.columns, of, |out, number| {
            long(out, number.cast_signed())
        });
    };
    counts(out, &|_| Some(file.rows));
    counts(out, &|column| Some(column.nulls));
    // A column with bounds has no NaN. Of any other, nothing is known.
    counts(out, &|column| {
        matches!(column.bounds, Some([Bound::Real(_), _])).then_some(0)
    });
    for end in 0..2 {
        let bound =
            |column: &ColumnSummary| schema.encode(column.field_id, &column.bounds.as_ref()?[end]);
        by_field(out, &file.columns, bound, |out, encoded| {
            bytes(out, &encoded)
        });
    }
}

/// An optional map from field ids, which Avro holds as a list of pairs.
fn by_field<T>(
    out: &mut Vec<u8>,
    columns: &[ColumnSummary],
    value_of: impl Fn(&ColumnSummary) -> Option<T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    let pairs: Vec<_> = columns
        .iter()
        .filter_map(|column| Some((column.field_id, value_of(column)?)))
        .collect();
    out.push(PRESENT);
    if !pairs.is_empty() {
        count(out, pairs.len());
    }
    for (field_id, value) in pairs {
        long(out, field_id.into());
        write(out, value);
    }
    count(out, 0);
}

pub(super) fn list(snapshot: i64, manifests: &[Listed]) -> io::Result<Vec<u8>> {
    let metadata = [
        ("snapshot-id", &*snapshot.to_string()),
        ("parent-snapshot-id", "null"),
        ("sequence-number", &SEQUENCE_NUMBER.to_string()),
        ("format-version", "2"),
    ];
    let mut blocks = Blocks::new(
        AvroCodec::Null,
        &listed_schema().to_string(),
        &metadata,
        Vec::new(),
    );
    for Listed {
        url,
        size,
        partition,
    } in manifests
    {
        let files = partition.files.len() as i64;
        let rows = partition
            .files
            .iter()
            .map(|file| file.rows.cast_signed())
            .sum();
        blocks.append(|out| {
            bytes(out, url.as_bytes());
            count(out, *size);
            for number in [
                SPEC_ID,
                CONTENT_DATA,
                SEQUENCE_NUMBER,
                SEQUENCE_NUMBER,
                snapshot,
                files,
                0,
                0,
                rows,
                0,
                0,
            ] {
                long(out, number);
            }
            // The one partition field: no null, no NaN, and the same number as both bounds.
            out.push(PRESENT);
            count(out, 1);
            out.extend([false.into(), PRESENT, false.into()]);
            for _ in 0..2 {
                out.push(PRESENT);
                bytes(out, &partition.number.to_le_bytes());
            }
            count(out, 0);
            out.push(NULL);
        })?;
    }
    blocks.finish()
}

fn entry_schema() -> Value {
    let data_file = [
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(
            102,
            "partition",
            record(
                "r102",
                &[optional(PARTITION_FIELD_ID, "kafka_partition", "int")],
            ),
        ),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional(108, "column_sizes", map(117, 118, "long")),
        optional(109, "value_counts", map(119, 120, "long")),
        optional(110, "null_value_counts", map(121, 122, "long")),
        optional(137, "nan_value_counts", map(138, 139, "long")),
        optional(125, "lower_bounds", map(126, 127, "bytes")),
        optional(128, "upper_bounds", map(129, 130, "bytes")),
        optional(131, "key_metadata", "bytes"),
        optional(132, "split_offsets", array(133, "long")),
        optional(135, "equality_ids", array(136, "int")),
        optional(140, "sort_order_id", "int"),
    ];
    let entry = [
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", record("r2", &data_file)),
    ];
    record("manifest_entry", &entry)
}

fn listed_schema() -> Value {
    let partition_summary = [
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let manifest = [
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
        required(504, "added_files_count", "int"),
        required(505, "existing_files_count", "int"),
        required(506, "deleted_files_count", "int"),
        required(512, "added_rows_count", "long"),
        required(513, "existing_rows_count", "long"),
        required(514, "deleted_rows_count", "long"),
        optional(
            507,
            "partitions",
            array(508, record("r508", &partition_summary)),
        ),
        optional(519, "key_metadata", "bytes"),
    ];
    record("manifest_file", &manifest)
}

fn required(id: i32, name: &str, ty: impl Into<Value>) -> Value {
    json!({"name": name, "type": ty.into(), "field-id": id})
}

fn optional(id: i32, name: &str, ty: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", ty.into()], "default": null, "field-id": id})
}

fn record(name: &str, fields: &[Value]) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

fn array(element_id: i32, element: impl Into<Value>) -> Value {
    json!({"type": "array", "items": element.into(), "element-id": element_id})
}

fn map(key_id: i32, value_id: i32, value: &str) -> Value {
    let pair = [
        required(key_id, "key", "int"),
        required(value_id, "value", value),
    ];
    json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key_id}_v{value_id}"), &pair)})
}
