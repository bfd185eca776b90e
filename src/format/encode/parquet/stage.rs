//! A leaf column's entries on their way to a page. An entry is a pair of levels, and a value unless it is null.

use super::levels::{Levels, Runs};
use super::physical::{LENGTH_BYTES, Physical};
use crate::format::primitives::window;
use crate::format::row::{Cell, Row, Slot, Unscaled};

/// About what an entry adds to a stage, besides a string's bytes.
pub(super) const ENTRY_BYTES: usize = 16;

/// A value, or the definition level of a null.
pub(super) type Entry<T> = Result<T, u8>;

/// What holds one entry of a column: a row, a struct, or an item of a list or map.
#[derive(Clone, Copy)]
pub(super) struct Parent<'r> {
    /// Empty if this parent, or one above it, is null or has no items.
    pub cells: &'r [Cell<'r>],
    pub row: &'r Row<'r>,
    pub repetition: u8,
    /// The definition level of a null in this parent.
    pub definition: u8,
}

impl<'r> Parent<'r> {
    #[inline(always)]
    pub fn cell(&self, slot: Slot) -> &'r Cell<'r> {
        self.cells.get(slot).unwrap_or(&Cell::Null)
    }
}

pub(super) struct Stage {
    leaf: Leaf,
    pub entries: usize,
    pub repetitions: Runs,
    pub definitions: Runs,
    /// It keeps its length from page to page, so that it is zeroed only when it grows.
    buffer: Vec<u8>,
    filled: usize,
    /// The most that the stage held for an earlier page. Its vectors keep that memory.
    peak_bytes: usize,
}

impl Stage {
    pub fn new(leaf: &Leaf) -> Self {
        Self {
            leaf: *leaf,
            entries: 0,
            repetitions: Runs::default(),
            definitions: Runs::default(),
            buffer: Vec::new(),
            filled: 0,
            peak_bytes: 0,
        }
    }

    /// Adds an entry for the cell at `slot` of each parent. `repetitions` are the parents'. Each type has a loop of its own.
    #[inline(never)]
    pub fn push(&mut self, parents: &[Parent], slot: Slot, repetitions: &Runs) {
        self.repetitions.extend(repetitions);
        let integer = |cell: &Cell| match *cell {
            Cell::Integer(value) => Some(value),
            Cell::Decimal(Unscaled(value)) => Some(value as i64),
            _ => None,
        };
        let real = |cell: &Cell| match *cell {
            Cell::Real(value) => Some(value),
            _ => None,
        };
        match self.leaf.physical {
            Physical::Boolean => self.words(entries(parents, slot, |cell, _| match cell {
                Cell::False => Some([0]),
                Cell::True => Some([1]),
                _ => None,
            })),
            Physical::Int32 => self.words(entries(parents, slot, |cell, _| {
                Some((integer(cell)? as i32).to_le_bytes())
            })),
            Physical::Int64 => self.words(entries(parents, slot, |cell, _| {
                Some(integer(cell)?.to_le_bytes())
            })),
            Physical::Float => self.words(entries(parents, slot, |cell, _| {
                Some((real(cell)? as f32).to_le_bytes())
            })),
            Physical::Double => self.words(entries(parents, slot, |cell, _| {
                Some(real(cell)?.to_le_bytes())
            })),
            Physical::Fixed(width) => self.wide_decimals(
                width.into(),
                entries(parents, slot, |cell, _| match *cell {
                    Cell::Decimal(Unscaled(value)) => Some(value),
                    _ => None,
                }),
            ),
            Physical::Text | Physical::Binary => {
                self.strings(entries(parents, slot, |cell, row| match cell {
                    Cell::Borrowed(bytes) => Some(*bytes),
                    Cell::Made(_) => Some(row.bytes(*cell)),
                    _ => None,
                }))
            }
        }
    }

    pub fn nulls(&mut self, definition: u8, count: usize) {
        self.entries += count;
        self.definitions.push(definition, count);
    }

    #[inline(never)]
    pub fn words<const WIDTH: usize>(
        &mut self,
        entries: impl ExactSizeIterator<Item = Entry<[u8; WIDTH]>>,
    ) {
        let (room, _) = room(&mut self.buffer, self.filled, WIDTH * entries.len()).as_chunks_mut();
        let (length, mut rest) = (room.len(), room.iter_mut());
        self.entries += define(&mut self.definitions, self.leaf, entries, |word| {
            *rest.next().expect("there is room for each entry") = word;
        });
        self.filled += WIDTH * (length - rest.len());
    }

    #[inline(never)]
    pub fn strings(&mut self, entries: impl Iterator<Item = Entry<impl AsRef<[u8]>>>) {
        let (buffer, mut filled) = (&mut self.buffer, self.filled);
        self.entries += define(&mut self.definitions, self.leaf, entries, |bytes| {
            let bytes = bytes.as_ref();
            let (length, text) =
                room(buffer, filled, LENGTH_BYTES + bytes.len()).split_at_mut(LENGTH_BYTES);
            length.copy_from_slice(&(bytes.len() as u32).to_le_bytes());
            window::copy(bytes, text);
            filled += LENGTH_BYTES + bytes.len();
        });
        self.filled = filled;
    }

    fn wide_decimals(&mut self, width: usize, entries: impl Iterator<Item = Entry<i128>>) {
        self.entries += define(&mut self.definitions, self.leaf, entries, |value| {
            room(&mut self.buffer, self.filled, width)
                .copy_from_slice(&value.to_be_bytes()[size_of::<i128>() - width..]);
            self.filled += width;
        });
    }

    /// The values, in the plain encoding.
    pub fn plain(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    pub fn bytes(&self) -> usize {
        self.filled + self.repetitions.bytes() + self.definitions.bytes()
    }

    /// The memory that it may take, given that vectors grow by doubling.
    pub fn held(&self) -> usize {
        2 * self.peak_bytes.max(self.bytes())
    }

    pub fn clear(&mut self) {
        self.peak_bytes = self.peak_bytes.max(self.bytes());
        self.entries = 0;
        self.repetitions.clear();
        self.definitions.clear();
        self.filled = 0;
    }
}

/// `value` reads a cell of the column's type.
#[inline(always)]
fn entries<'r, T>(
    parents: &[Parent<'r>],
    slot: Slot,
    value: impl Fn(&'r Cell<'r>, &'r Row<'r>) -> Option<T>,
) -> impl ExactSizeIterator<Item = Entry<T>> {
    parents.iter().map(move |parent| {
        let cell = parent.cell(slot);
        value(cell, parent.row).ok_or_else(|| {
            assert!(
                matches!(cell, Cell::Null),
                "a decoder put the wrong kind of cell in a column"
            );
            parent.definition
        })
    })
}

/// Notes the level of each entry, gives its value to `put`, and counts them.
#[inline(always)]
fn define<T>(
    definitions: &mut Runs,
    leaf: Leaf,
    mut entries: impl Iterator<Item = Entry<T>>,
    mut put: impl FnMut(T),
) -> usize {
    let (mut count, mut null_level, mut nulls) = (0, 0, 0);
    loop {
        let mut values = 0;
        let null = loop {
            match entries.next() {
                Some(Ok(value)) => put(value),
                other => break other.and_then(Result::err),
            }
            values += 1;
        };
        if values > 0 || null != Some(null_level) {
            definitions.push(null_level, nulls);
            definitions.push(leaf.deepest.definition, values);
            (count, nulls) = (count + nulls + values, 0);
        }
        let Some(level) = null else { return count };
        (null_level, nulls) = (level, nulls + 1);
    }
}

/// That part of `buffer`, which grows if need be.
#[inline(always)]
pub(super) fn room(buffer: &mut Vec<u8>, start: usize, length: usize) -> &mut [u8] {
    #[cold]
    fn grow(buffer: &mut Vec<u8>, least: usize) {
        buffer.resize(least + least / 8, 0);
    }
    if buffer.len() < start + length {
        grow(buffer, start + length);
    }
    &mut buffer[start..][..length]
}

/// A column of scalars, which is all that Parquet stores.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub physical: Physical,
    /// The greatest levels, which a value has when it continues the innermost list.
    pub deepest: Levels,
    pub has_bloom_filter: bool,
}
