//! One leaf column of a row group, a few rows at a time.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};

pub(super) enum Value {
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Bytes(ByteArray),
}

pub(super) struct Leaf {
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
    pub fn new(reader: ColumnReader, deepest: i16) -> Self {
        Self {
            reader,
            deepest,
            entries: Entries::default(),
            next_entry: 0,
            next_value: 0,
            row_start: 0,
        }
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
        match read? == rows {
            true => Ok(()),
            false => Err(ParquetError::General("a column has too few rows".into())),
        }
    }

    pub fn definition(&self) -> i16 {
        *self.entries.definitions.get(self.next_entry).unwrap_or(&0)
    }

    pub fn repetition(&self) -> i16 {
        *self.entries.repetitions.get(self.next_entry).unwrap_or(&0)
    }

    /// Passes an entry, and gives its value unless it is null.
    pub fn take(&mut self) -> Option<&Value> {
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
