//! The `kafka_*` columns that end every row.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use crate::format::primitives::utf8::is_utf8;
use crate::format::record::{Header, Record};
use crate::format::row::{Cell, Row, Run, Slot};
use crate::format::schema::{Column, SchemaId, Type};

/// The years 1 to 9999. Python's readers fail on a whole file for one time outside them.
const TIMESTAMPS_MS: RangeInclusive<i64> = -62_135_596_800_000..=253_402_300_799_999;

pub(in crate::format) const WIDTH: usize = 12;

/// These columns are public, and their order is fixed. Add a new one at the end: here, in Parquet's `envelope`, in
/// `short_cut`, and in the reader of archived files, which must also take files without it.
pub(in crate::format) fn columns() -> [Column; WIDTH] {
    let header = Type::Struct(vec![
        Column::required("key", Type::String),
        Column::optional("value", Type::Bytes),
    ]);
    [
        Column::required("kafka_partition", Type::Int),
        Column::required("kafka_offset", Type::Long),
        Column::optional("kafka_timestamp", Type::TimestampTz),
        Column::optional("kafka_key", Type::String),
        Column::required(
            "kafka_headers",
            Type::List(Box::new(Column::required("element", header))),
        ),
        Column::required("kafka_tombstone", Type::Boolean),
        Column::optional("kafka_schema_id", Type::Int),
        Column::optional("kafka_record_type", Type::String),
        Column::optional("kafka_raw_key", Type::Bytes),
        Column::optional("kafka_raw_value", Type::Bytes),
        Column::optional("kafka_extra", Type::String),
        Column::optional("kafka_error", Type::String),
    ]
}

/// A record, and what decoding has found beside its value's columns. Its cells are text, and belong to the record's row.
pub(in crate::format) struct Envelope<'a> {
    pub partition: i32,
    pub record: &'a Record<'a>,
    pub key: Cell<'a>,
    pub schema_id: Option<i32>,
    pub record_type: Option<&'a [u8]>,
    pub has_headers: bool,
    pub has_raw_key: bool,
    pub has_raw_value: bool,
    pub extra: Cell<'a>,
    pub error: Cell<'a>,
}

impl<'a> Envelope<'a> {
    #[inline(always)]
    pub fn new(partition: i32, record: &'a Record<'a>) -> Self {
        Self {
            partition,
            record,
            key: Cell::Null,
            schema_id: None,
            record_type: None,
            has_headers: true,
            has_raw_key: false,
            has_raw_value: false,
            extra: Cell::Null,
            error: Cell::Null,
        }
    }

    #[inline(always)]
    pub fn headers(&self) -> &'a [Header<'a>] {
        if self.has_headers {
            self.record.headers
        } else {
            &[]
        }
    }

    #[inline(always)]
    pub fn raw_key(&self) -> Option<&'a [u8]> {
        self.record.key.filter(|_| self.has_raw_key)
    }

    #[inline(always)]
    pub fn raw_value(&self) -> Option<&'a [u8]> {
        self.record.value.filter(|_| self.has_raw_value)
    }

    /// Puts all of the row's `width` columns side by side, and gives the slot of the first.
    pub(super) fn complete(&self, row: &mut Row<'a>, width: usize) -> Slot {
        let (record, headers) = (self.record, header_run(self.headers(), row));
        let own: [Cell; WIDTH] = [
            Cell::Integer(self.partition.into()),
            Cell::Integer(record.offset),
            timestamp(record).map_or(Cell::Null, Cell::Integer),
            self.key,
            headers,
            record.value.is_none().into(),
            (self.schema_id).map_or(Cell::Null, |id| Cell::Integer(id.into())),
            self.record_type.into(),
            self.raw_key().into(),
            self.raw_value().into(),
            self.extra,
            self.error,
        ];
        row.joined(width - WIDTH, &own)
    }
}

/// The record's time in microseconds, if every engine can read it.
#[inline(always)]
pub(in crate::format) fn timestamp(record: &Record) -> Option<i64> {
    let ms = record
        .timestamp_ms
        .filter(|ms| TIMESTAMPS_MS.contains(ms))?;
    Some(ms * 1_000)
}

#[inline(always)]
pub(in crate::format) fn schema_number(id: SchemaId) -> Option<i32> {
    match id {
        SchemaId::Number(id) | SchemaId::Global(id) => Some(id.cast_signed()),
        SchemaId::Guid(_) => None,
    }
}

#[inline(always)]
pub(super) fn header_key<'a>(header: &Header<'a>) -> Cow<'a, [u8]> {
    match is_utf8(header.key) {
        true => header.key.into(),
        false => String::from_utf8_lossy(header.key)
            .into_owned()
            .into_bytes()
            .into(),
    }
}

#[inline(always)]
fn header_run<'a>(headers: &[Header<'a>], row: &mut Row<'a>) -> Cell<'a> {
    let first: Slot = row.allot(headers.len());
    for (slot, header) in (first..).zip(headers) {
        let key = match header_key(header) {
            Cow::Borrowed(key) => Cell::Borrowed(key),
            Cow::Owned(key) => row.copy(key),
        };
        let members = row.joined(0, &[key, header.value.into()]);
        row.set(slot, Cell::Struct(members));
    }
    Cell::Run(Run::new(first, headers.len()))
}
