//! The settings of one topic.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::schema_file::{SchemaFile, SchemaKind};

/// Of a cell, in offsets.
pub(crate) const WIDTHS: RangeInclusive<i64> = 1..=1_000_000_000_000;

/// What shapes one topic's objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TopicSettings {
    /// The width of a listed object; at least 1.
    pub(crate) object_offsets: i64,
    pub(crate) listing_sizes: ListingSizes,
    pub(crate) key_format: DataFormat,
    pub(crate) value_format: DataFormat,
    pub(crate) value_schema_file: Option<Arc<SchemaFile>>,
    pub(crate) value_message: Option<String>,
    pub(crate) avro_codec: AvroCodec,
    pub(crate) parquet_codec: ParquetCodec,
    pub(crate) parquet_bloom_columns: Vec<String>,
    pub(crate) field_id_salt: String,
    /// What `cleanup.policy` says; `None` leaves it to Kafka.
    pub(crate) compacted: Option<bool>,
    pub(crate) index_refresh: Duration,
    pub(crate) index_follow: Vec<FileFormat>,
    pub(crate) table_files: TableFiles,
    pub(crate) table_window: Option<Duration>,
    pub(crate) archive_enable: bool,
    pub(crate) archive_interval: Duration,
    pub(crate) archive_retention: Option<Duration>,
}

impl Default for TopicSettings {
    fn default() -> Self {
        Self {
            object_offsets: 100_000,
            listing_sizes: ListingSizes::Exact,
            key_format: DataFormat::Auto,
            value_format: DataFormat::Auto,
            value_schema_file: None,
            value_message: None,
            avro_codec: AvroCodec::default(),
            parquet_codec: ParquetCodec::default(),
            parquet_bloom_columns: Vec::new(),
            field_id_salt: String::new(),
            compacted: None,
            index_refresh: Duration::from_secs(300),
            index_follow: Vec::new(),
            table_files: TableFiles::Auto,
            table_window: None,
            archive_enable: false,
            archive_interval: Duration::from_secs(60),
            archive_retention: None,
        }
    }
}

impl TopicSettings {
    /// The schema of unframed values, with its language: that of `value.format`, or else of the file's name.
    pub(crate) fn value_schema(&self) -> Option<(SchemaKind, &Arc<SchemaFile>)> {
        let file = self.value_schema_file.as_ref()?;
        match self.value_format {
            DataFormat::Schema(kind) => Some((kind, file)),
            DataFormat::Auto => Some((file.kind_by_name()?, file)),
            DataFormat::String | DataFormat::Bytes | DataFormat::Scalar(_) => None,
        }
    }
}

/// How much a load measures for a client that can do with less than all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableFiles {
    /// All of a small topic, and the newest records of a large one.
    Auto,
    Measured,
    /// The newest records of any.
    Unmeasured,
}

/// Whether a listing measures what it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ListingSizes {
    Exact,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum FileFormat {
    Avro,
    Parquet,
    Jsonl,
}

impl FileFormat {
    pub const ALL: [Self; 3] = [Self::Avro, Self::Parquet, Self::Jsonl];

    /// Without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Avro => "avro",
            Self::Parquet => "parquet",
            Self::Jsonl => "jsonl",
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Avro => "application/avro",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Jsonl => "application/x-ndjson",
        }
    }
}

/// What a topic's keys or values are said to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum DataFormat {
    Auto,
    Schema(SchemaKind),
    String,
    Bytes,
    Scalar(ScalarFormat),
}

impl DataFormat {
    pub(crate) const NAMES: [(&'static str, Self); 10] = [
        ("auto", Self::Auto),
        ("avro", Self::Schema(SchemaKind::Avro)),
        ("protobuf", Self::Schema(SchemaKind::Protobuf)),
        ("json", Self::Schema(SchemaKind::Json)),
        ("string", Self::String),
        ("bytes", Self::Bytes),
        ("int", Self::Scalar(ScalarFormat::Int)),
        ("long", Self::Scalar(ScalarFormat::Long)),
        ("double", Self::Scalar(ScalarFormat::Double)),
        ("uuid", Self::Scalar(ScalarFormat::Uuid)),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES
            .iter()
            .find(|it| it.1 == self)
            .map_or("", |it| it.0)
    }
}

/// What one of Kafka's own serializers writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum ScalarFormat {
    Int,
    Long,
    Double,
    Uuid,
}

/// How the blocks of an Avro file are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum AvroCodec {
    #[default]
    Null,
    Snappy,
    Deflate,
}

/// How the pages of a Parquet file are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum ParquetCodec {
    Null,
    #[default]
    Snappy,
    Zstd,
}
