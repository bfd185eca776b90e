//! Turns Kafka records into files. It is synchronous, with no I/O, clock, randomness or hash order, so that an object's
//! bytes depend on its records, its topic's settings and the renderer version alone.
//!
//! Decoders and encoders never meet. They share `schema`, one tree of types, and `row`, one record's values, so a new
//! schema language or file format is one folder. Each part imports only from those below it:
//!
//! | Part | Job |
//! |---|---|
//! | `find` | the rows of a rendered file that a person looks for |
//! | `iceberg` | a table's metadata, over files that exist already, and an archive's |
//! | `render` | a range of records to one file |
//! | `decode` | keys and values to rows |
//! | `encode` | rows to Avro, Parquet or JSON Lines |
//! | `primitives` | the encodings of single values |
//! | `schema` | columns, with their names and field ids |
//! | `row` | one record's values |
//! | `record`, `limits`, `buffers`, `error` | what every part needs |

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub(crate) mod buffers;
mod decode;
mod encode;
mod error;
mod find;
#[cfg(any(test, feature = "_fuzz"))]
pub(crate) mod fuzz;
mod iceberg;
mod limits;
mod primitives;
mod record;
mod render;
mod row;
mod schema;
#[cfg(test)]
mod tests;

pub(crate) use decode::{
    ArchivedParquet, Effect, History, Schemas, Shape, Side, Sides, TableKind, TiedIds, WriterSchema,
};
pub(crate) use encode::{ColumnSummary, FileFormat, RENDERER_VERSION, Role};
pub(crate) use error::RenderError;
pub(crate) use find::{Criteria, Kind, Match, NOT_TEXT, RenderedFile, Step, Value, Way, ways};
pub(crate) use iceberg::{
    DataFile, DeleteFile, Deletes, Filter, Listing, MOST_MANIFEST_PARTS, Manifest, ManifestName,
    MetadataPath, PAST_SNAPSHOT_ID, PartitionTotals, Snapshot, Span, Statistics, Table, Unreadable,
    archive, guard, places,
};
pub(crate) use primitives::varint;
pub(crate) use record::{Header, Record};
pub(crate) use render::{
    Change, FileColumns, Part, RenderOptions, Renderer, SchemaUsage, check_schema_file, convert,
    copy, describe, has_column,
};
pub(crate) use schema::{Conformance, Encryption, Redaction, SchemaId, SchemaKind, SchemaSource};
