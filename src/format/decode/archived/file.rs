//! Goes over the rows of one archived file.

use std::fs::File;
use std::io;
use std::ops::Range;

use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};

use super::notes::{Notes, RowNote};
use crate::format::decode::parquet::{Leaf, Node, Place, Token, Tokens, append, plan};
use crate::format::encode::envelope::{self, Envelope};
use crate::format::error::RenderError;
use crate::format::record::{Header, Record};
use crate::format::row::Cell;
use crate::format::schema::is_within;

/// Rows are read in groups of about this size, and of at most so many.
const GROUP_BYTES: i64 = 1 << 20;
const GROUP_ROWS: i64 = 64;
/// The length of the footer, and a magic number.
const PARQUET_ENDING_BYTES: usize = 8;

pub(crate) struct ArchivedParquet {
    reader: SerializedFileReader<File>,
    pub(in crate::format) notes: Notes,
}

pub(in crate::format) struct ArchivedRow<'a> {
    /// Its record has only a key and a value that were stored raw. Any other value is empty, unless it is a tombstone.
    pub envelope: Envelope<'a>,
    pub datum: &'a [u8],
    pub note: RowNote,
}

/// A row whose `kafka_*` columns and value lie in a group's buffer.
struct Assembled {
    own: Range<usize>,
    value: Range<usize>,
    note: RowNote,
}

impl ArchivedParquet {
    pub fn open(file: File) -> io::Result<Self> {
        let before = |end: u64, length: usize| {
            let start = end.checked_sub(length as u64).ok_or_else(damaged)?;
            Ok::<_, io::Error>((start, file.get_bytes(start, length)?))
        };
        let (end, ending) = before(file.len(), PARQUET_ENDING_BYTES)?;
        let footer_bytes = u32::from_le_bytes(*ending.first_chunk().ok_or_else(damaged)?);
        let footer = end.checked_sub(footer_bytes.into()).ok_or_else(damaged)?;
        let (end, ending) = before(footer, Notes::ENDING_BYTES)?;
        let notes =
            Notes::from_frame(&before(end, Notes::length(&ending).ok_or_else(damaged)?)?.1)?;

        let reader = SerializedFileReader::new(file)?;
        let leaves = reader
            .metadata()
            .file_metadata()
            .schema_descr()
            .num_columns();
        let is_sound = leaves
            == Place::after(&notes.columns.0).leaf + Place::after(&envelope::columns()).leaf
            && (notes.used_writers())
                .all(|(_, writer)| is_within(&writer.columns.0, &notes.columns.0));
        is_sound
            .then_some(Self { reader, notes })
            .ok_or_else(damaged)
    }

    /// Each datum has its writer's columns, or with `is_whole` all of the file's.
    pub(in crate::format) fn for_each_group(
        &self,
        is_whole: bool,
        mut visit: impl FnMut(Vec<ArchivedRow>) -> Result<(), RenderError>,
    ) -> Result<(), RenderError> {
        let (stored, own_columns) = (&self.notes.columns.0, envelope::columns());
        let own = plan(&own_columns, &own_columns, Place::after(stored));
        let whole = plan(stored, stored, Place::default());
        let mut by_writer = Vec::from_iter(self.notes.writers.iter().map(|_| Vec::new()));
        for (place, writer) in self.notes.used_writers().filter(|_| !is_whole) {
            by_writer[place as usize] = plan(&writer.columns.0, stored, Place::default());
        }
        let columns_of = |writer: Option<u32>| match writer {
            _ if is_whole => Some(&whole[..]),
            Some(place) => by_writer.get(place as usize).map(Vec::as_slice),
            None => Some(&[][..]),
        };

        let (mut noted, mut buffer) = (self.notes.each_row(), Vec::new());
        for index in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(index).map_err(io::Error::from)?;
            let (mut leaves, mut left) = (
                Leaf::all(&*group).map_err(io::Error::from)?,
                group.metadata().num_rows(),
            );
            let row_bytes = (group.metadata().total_byte_size() / left.max(1)).max(1);
            while let rows @ 1.. = left.min((GROUP_BYTES / row_bytes).clamp(1, GROUP_ROWS)) {
                (leaves
                    .iter_mut()
                    .try_for_each(|leaf| leaf.read(rows as usize)))
                .map_err(io::Error::from)?;
                buffer.clear();
                let assembled = (0..rows).map(|_| {
                    let note = noted.next()?;
                    let mut part = |columns: &[Node]| {
                        let start = buffer.len();
                        append(columns, &mut leaves, &mut buffer).map(|()| start..buffer.len())
                    };
                    let (own, value) = (part(&own)?, part(columns_of(note.writer)?)?);
                    leaves.iter_mut().for_each(Leaf::end_row);
                    Some(Assembled { own, value, note })
                });
                let assembled: Vec<_> = assembled.collect::<Option<_>>().ok_or_else(damaged)?;
                lend(&buffer, &assembled, &mut visit).ok_or_else(damaged)??;
                left -= rows;
            }
        }
        Ok(())
    }
}

/// The `kafka_*` columns of one row, in their order.
struct Own<'a> {
    partition: i32,
    offset: i64,
    timestamp_ms: Option<i64>,
    key: Option<&'a [u8]>,
    headers: Vec<Header<'a>>,
    is_tombstone: bool,
    schema_id: Option<i32>,
    record_type: Option<&'a [u8]>,
    raw_key: Option<&'a [u8]>,
    raw_value: Option<&'a [u8]>,
    extra: Option<&'a [u8]>,
    error: Option<&'a [u8]>,
}

impl<'a> Own<'a> {
    fn read(mut tokens: Tokens<'a>) -> Option<Self> {
        Some(Self {
            partition: tokens.integer()? as i32,
            offset: tokens.integer()?,
            timestamp_ms: tokens.integer().map(|micros| micros / 1_000),
            key: tokens.bytes(),
            headers: headers(&mut tokens)?,
            is_tombstone: matches!(tokens.take()?, Token::Scalar(Cell::True)),
            schema_id: tokens.integer().map(|id| id as i32),
            record_type: tokens.bytes(),
            raw_key: tokens.bytes(),
            raw_value: tokens.bytes(),
            extra: tokens.bytes(),
            error: tokens.bytes(),
        })
    }

    fn record(&self) -> Record<'_> {
        Record {
            offset: self.offset,
            timestamp_ms: self.timestamp_ms,
            key: self.raw_key,
            value: (!self.is_tombstone).then(|| self.raw_value.unwrap_or_default()),
            headers: &self.headers,
        }
    }

    fn envelope(&self, record: &'a Record<'a>) -> Envelope<'a> {
        Envelope {
            partition: self.partition,
            record,
            key: self.key.into(),
            schema_id: self.schema_id,
            record_type: self.record_type,
            has_headers: true,
            has_raw_key: self.raw_key.is_some(),
            has_raw_value: self.raw_value.is_some(),
            extra: self.extra.into(),
            error: self.error.into(),
        }
    }
}

fn headers<'a>(tokens: &mut Tokens<'a>) -> Option<Vec<Header<'a>>> {
    let Token::List(count) = tokens.take()? else {
        return None;
    };
    let header = |_| {
        let (_struct, key, value) = (tokens.take()?, tokens.bytes()?, tokens.bytes());
        Some(Header { key, value })
    };
    (0..count).map(header).collect()
}

fn lend<T>(
    buffer: &[u8],
    assembled: &[Assembled],
    visit: impl FnOnce(Vec<ArchivedRow>) -> T,
) -> Option<T> {
    let own = assembled
        .iter()
        .map(|row| Own::read(Tokens(&buffer[row.own.clone()])));
    let own: Vec<_> = own.collect::<Option<_>>()?;
    let records = Vec::from_iter(own.iter().map(Own::record));
    let rows = (assembled.iter().zip(&own).zip(&records)).map(|((row, own), record)| ArchivedRow {
        envelope: own.envelope(record),
        datum: &buffer[row.value.clone()],
        note: row.note,
    });
    Some(visit(rows.collect()))
}

fn damaged() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "an archived file is not as Sakia writes them",
    )
}
