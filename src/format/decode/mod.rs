//! Turns keys and values into the cells of a row.
//!
//! `framing` tells what kind of data some bytes are, and which schema they name. Each schema language is a folder that
//! implements [`DatumSchema`] and [`Decoder`]. None knows a file format, except that Avro has a [`Copier`] to Avro
//! files.

mod archived;
mod avro;
mod carried;
mod connect;
mod convert;
mod debezium;
mod decoder;
mod dialects;
mod framing;
mod json;
mod odd;
pub(super) mod parquet;
mod projected;
mod protobuf;
mod scalar;
mod schemas;
mod sides;
mod time;
mod unscaled;
mod writer_schema;

pub(crate) use archived::ArchivedParquet;
pub(super) use archived::{ArchivedRow, ArchivedWriter, Notes, RowNote, only_text};
pub(super) use avro::{Copier, SINGLE_OBJECT_MARK};
pub(super) use carried::{Carried, Carrier};
pub(super) use convert::Converting;
pub(super) use debezium::unwrapped;
pub(crate) use decoder::Effect;
pub(super) use decoder::{DatumSchema, Decoded, Decoder};
pub(crate) use framing::TableKind;
pub(super) use framing::{Frame, Framing, Payload};
pub(crate) use json::Shape;
pub(super) use json::{
    InferredDecoder, Miss, Shapes, key_hash, may_have_property, sift, starts_as_json,
};
pub(super) use projected::projected;
pub(super) use schemas::SubjectSchemas;
pub(crate) use schemas::{History, Schemas, TiedIds};
pub(crate) use sides::{Side, Sides};
pub(crate) use writer_schema::WriterSchema;
pub(super) use writer_schema::{parse_file, single_object_prefix};
