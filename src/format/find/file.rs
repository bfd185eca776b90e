//! One rendered Parquet file: which of its rows match, and what they hold.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{
    ChunkReader, FileReader, Length, RowGroupReader, SerializedFileReader,
};

use super::columns::columns_of;
use super::criteria::Criteria;
use super::probes::{Condition, Probe, conditions, leaf_of};
use super::value::Value;
use crate::format::decode::parquet::{Leaf, Place, Tokens, append, plan};
use crate::format::row::Cell;
use crate::format::schema::{Column, Type};

/// Rows are tested in groups of about this size, and of at most so many.
const GROUP_BYTES: usize = 1 << 20;
const GROUP_ROWS: usize = 1024;
/// Enough for a page's header.
const HEADER_BYTES: usize = 256;

pub(crate) struct RenderedFile {
    reader: SerializedFileReader<Positioned>,
    columns: Vec<Column>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Match {
    /// That of its row in the file.
    pub position: u32,
    pub offset: i64,
    pub timestamp_ms: Option<i64>,
}

impl RenderedFile {
    pub fn open(file: File) -> io::Result<Self> {
        let file = Positioned {
            length: file.metadata()?.len(),
            file: Arc::new(file),
            position: 0,
        };
        let reader = SerializedFileReader::new(file)?;
        let columns = columns_of(reader.metadata().file_metadata().schema()).ok_or_else(damaged)?;
        Ok(Self { reader, columns })
    }

    /// In order, and with whether it has the criteria's column.
    pub fn find(&self, criteria: &Criteria) -> io::Result<(Vec<Match>, bool)> {
        let (conditions, has_column) = conditions(criteria, &self.columns);
        let (mut matches, mut first) = (Vec::new(), 0);
        for index in 0..self.reader.num_row_groups() {
            let group = &*self.reader.get_row_group(index)?;
            if let Some(passing) = passing(group, &conditions)? {
                let [offsets, times] =
                    ["kafka_offset", "kafka_timestamp"].map(|name| self.integers(group, name));
                let rows = (first..)
                    .zip(offsets?)
                    .zip(times?)
                    .zip(passing)
                    .filter(|it| it.1);
                let found = rows.map(|(((position, offset), micros), _)| Match {
                    position,
                    offset: offset.unwrap_or_default(),
                    timestamp_ms: micros.map(|it| it.div_euclid(1000)),
                });
                matches.extend(found.filter(|it| criteria.has_time(it.timestamp_ms)));
            }
            first += rows_of(group) as u32;
        }
        Ok((matches, has_column))
    }

    /// Shows `visit` the rows at these `positions`, which must rise.
    pub fn read(&self, mut positions: &[u32], mut visit: impl FnMut(Value)) -> io::Result<()> {
        let (nodes, mut first) = (plan(&self.columns, &self.columns, Place::default()), 0);
        for index in 0..self.reader.num_row_groups() {
            let group = &*self.reader.get_row_group(index)?;
            let (mut next, end) = (first, first + rows_of(group) as u32);
            let own = positions
                .split_off(..positions.partition_point(|&it| it < end))
                .unwrap_or_default();
            let mut leaves = if own.is_empty() {
                Vec::new()
            } else {
                Leaf::all(group)?
            };
            for &position in own {
                for leaf in &mut leaves {
                    leaf.skip((position - next) as usize)?;
                    leaf.read(1)?;
                }
                let mut tokens = Vec::new();
                append(&nodes, &mut leaves, &mut tokens).ok_or_else(damaged)?;
                visit(Value::of_row(&mut Tokens(&tokens), &self.columns).ok_or_else(damaged)?);
                next = position + 1;
            }
            first = end;
        }
        Ok(())
    }

    fn integers(&self, group: &dyn RowGroupReader, name: &str) -> Result<Vec<Option<i64>>> {
        let mut leaf = Leaf::of(group, leaf_of(&self.columns, name).ok_or_else(damaged)?)?;
        leaf.read(rows_of(group))?;
        let next = |_| match leaf.take_cell(&Type::Long) {
            Some(Cell::Integer(number)) => Some(number),
            _ => None,
        };
        Ok((0..rows_of(group)).map(next).collect())
    }
}

/// For each row, whether it meets all `conditions`. `None` if none does.
fn passing(group: &dyn RowGroupReader, conditions: &[Condition]) -> Result<Option<Vec<bool>>> {
    let mut all = vec![true; rows_of(group)];
    for condition in conditions {
        let mut any = Vec::new();
        for probe in condition {
            if may_pass(group, probe)? {
                any.resize(all.len(), false);
                run(group, probe, &mut any)?;
            }
        }
        any.iter_mut()
            .zip(all)
            .for_each(|(own, earlier)| *own &= earlier);
        if !any.contains(&true) {
            return Ok(None);
        }
        all = any;
    }
    Ok(Some(all))
}

/// Looking through a page's bytes takes a small part of the time that reading its values does.
fn may_pass(group: &dyn RowGroupReader, probe: &Probe) -> Result<bool> {
    'tests: for test in probe.iter().filter(|it| it.can_skip_pages()) {
        for page in group.get_column_page_reader(test.leaf)? {
            if test.may_pass_in(page?.buffer()) {
                continue 'tests;
            }
        }
        return Ok(false);
    }
    Ok(true)
}

/// Marks the rows that pass.
fn run(group: &dyn RowGroupReader, probe: &Probe, marks: &mut [bool]) -> Result<()> {
    let mut leaves: Vec<_> = probe
        .iter()
        .map(|it| Leaf::of(group, it.leaf))
        .collect::<Result<_>>()?;
    let row_bytes = group.metadata().total_byte_size() as usize / marks.len().max(1);
    for marks in marks.chunks_mut((GROUP_BYTES / row_bytes.max(1)).clamp(1, GROUP_ROWS)) {
        leaves
            .iter_mut()
            .try_for_each(|leaf| leaf.read(marks.len()))?;
        for mark in marks {
            let mut has_item = true;
            while has_item {
                // Every leaf must move on, whatever the others hold.
                let passed = (leaves.iter_mut().zip(probe)).filter_map(|(leaf, test)| {
                    test.passes(leaf.take_cell(&test.ty)?).then_some(())
                });
                *mark |= passed.count() == probe.len();
                has_item = leaves.first().is_some_and(|it| it.repetition() > 0);
            }
        }
    }
    Ok(())
}

fn rows_of(group: &dyn RowGroupReader) -> usize {
    group.metadata().num_rows() as usize
}

fn damaged() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "a cached file is not as Sakia writes them",
    )
}

/// The parquet crate would move a file's one position, which all readers of a cached file share.
#[derive(Clone)]
struct Positioned {
    file: Arc<File>,
    length: u64,
    position: u64,
}

impl Read for Positioned {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Length for Positioned {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Positioned {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(
            HEADER_BYTES,
            Self {
                position,
                ..self.clone()
            },
        ))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
