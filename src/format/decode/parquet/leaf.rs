//! One leaf column of a row group, a few rows at a time.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;

use crate::format::primitives::big_endian;
use crate::format::row::{Cell, Unscaled};
use crate::format::schema::Type;

enum Value {
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Bytes(ByteArray),
}

pub(in crate::format) struct Leaf {
    reader: ColumnReader,
    /// The definition level of an entry that has a value.
    deepest: i16,
    entries: Entries,
    next_entry: usize,
    next_value: usize,
    row_start: usize,
}

/// A kind of level is empty if the column has no use for it.
#[derive(Default)]
struct Entries {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<Value>,
}

impl Entries {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        value: fn(T::T) -> Value,
    ) -> Result<usize> {
        let mut values = Vec::with_capacity(rows);
        self.definitions.clear();
        self.repetitions.clear();
        self.values.clear();
        let (read, ..) = reader.read_records(
            rows,
            Some(&mut self.definitions),
            Some(&mut self.repetitions),
            &mut values,
        )?;
        self.values.extend(values.into_iter().map(value));
        Ok(read)
    }
}

impl Leaf {
    pub fn of(group: &dyn RowGroupReader, index: usize) -> Result<Self> {
        Ok(Self {
            reader: group.get_column_reader(index)?,
            deepest: group
                .metadata()
                .column(index)
                .column_descr()
                .max_def_level(),
            entries: Entries::default(),
            next_entry: 0,
            next_value: 0,
            row_start: 0,
        })
    }

    pub fn all(group: &dyn RowGroupReader) -> Result<Vec<Self>> {
        (0..group.num_columns())
            .map(|index| Self::of(group, index))
            .collect()
    }

    pub fn skip(&mut self, rows: usize) -> Result<()> {
        let skipped = match &mut self.reader {
            ColumnReader::BoolColumnReader(it) => it.skip_records(rows),
            ColumnReader::Int32ColumnReader(it) => it.skip_records(rows),
            ColumnReader::Int64ColumnReader(it) => it.skip_records(rows),
            ColumnReader::Int96ColumnReader(it) => it.skip_records(rows),
            ColumnReader::FloatColumnReader(it) => it.skip_records(rows),
            ColumnReader::DoubleColumnReader(it) => it.skip_records(rows),
            ColumnReader::ByteArrayColumnReader(it) => it.skip_records(rows),
            ColumnReader::FixedLenByteArrayColumnReader(it) => it.skip_records(rows),
        };
        exactly(rows, skipped?)
    }

    pub fn read(&mut self, rows: usize) -> Result<()> {
        let entries = &mut self.entries;
        let read = match &mut self.reader {
            ColumnReader::BoolColumnReader(it) => entries.read(it, rows, Value::Boolean),
            ColumnReader::Int32ColumnReader(it) => {
                entries.read(it, rows, |n| Value::Integer(n.into()))
            }
            ColumnReader::Int64ColumnReader(it) => entries.read(it, rows, Value::Integer),
            ColumnReader::FloatColumnReader(it) => {
                entries.read(it, rows, |n| Value::Real(n.into()))
            }
            ColumnReader::DoubleColumnReader(it) => entries.read(it, rows, Value::Real),
            ColumnReader::ByteArrayColumnReader(it) => entries.read(it, rows, Value::Bytes),
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                entries.read(it, rows, |n| Value::Bytes(n.into()))
            }
            ColumnReader::Int96ColumnReader(_) => Ok(0),
        };
        (self.next_entry, self.next_value, self.row_start) = (0, 0, 0);
        exactly(rows, read?)
    }

    pub fn definition(&self) -> i16 {
        *self.entries.definitions.get(self.next_entry).unwrap_or(&0)
    }

    pub fn repetition(&self) -> i16 {
        *self.entries.repetitions.get(self.next_entry).unwrap_or(&0)
    }

    /// Passes an entry, and gives its value unless it is null or not of that type.
    pub fn take_cell(&mut self, ty: &Type) -> Option<Cell<'_>> {
        Some(match (self.take()?, ty) {
            (Value::Boolean(value), Type::Boolean) => (*value).into(),
            (Value::Integer(value), Type::Decimal { .. }) => {
                Cell::Decimal(Unscaled((*value).into()))
            }
            (Value::Bytes(value), Type::Decimal { .. }) => {
                Cell::Decimal(Unscaled(big_endian::signed(value.data())?))
            }
            (
                Value::Integer(value),
                Type::Int | Type::Long | Type::Date | Type::Timestamp | Type::TimestampTz,
            ) => Cell::Integer(*value),
            (Value::Real(value), Type::Float | Type::Double) => Cell::Real(*value),
            (Value::Bytes(value), Type::String | Type::Bytes) => Cell::Borrowed(value.data()),
            _ => return None,
        })
    }

    pub fn pass(&mut self) {
        self.take();
    }

    fn take(&mut self) -> Option<&Value> {
        let (has_value, place) = (self.definition() == self.deepest, self.next_value);
        self.next_entry += 1;
        self.next_value += usize::from(has_value);
        self.entries.values.get(place).filter(|_| has_value)
    }

    /// Passes the row's entries if its writer had no use for this column.
    pub fn end_row(&mut self) {
        while self.next_entry == self.row_start || self.repetition() > 0 {
            self.take();
        }
        self.row_start = self.next_entry;
    }
}

fn exactly(wanted: usize, rows: usize) -> Result<()> {
    (rows == wanted)
        .then_some(())
        .ok_or_else(|| ParquetError::General("a column has too few rows".into()))
}
