//! An archived value on its way from Parquet's columns to a row. It is never stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::decode::decoder::{DatumSchema, Decoded, Decoder};
use crate::format::row::{Cell, Row, Slot, Unscaled};
use crate::format::schema::{Binding, Column, StoredColumns};

/// Each value starts with one of these.
pub(super) const NULL: u8 = 0;
pub(super) const BOOLEAN: u8 = 1;
pub(super) const INTEGER: u8 = 2;
pub(super) const REAL: u8 = 3;
pub(super) const DECIMAL: u8 = 4;
/// These three go on with a count of four bytes.
pub(super) const BYTES: u8 = 5;
pub(super) const LIST: u8 = 6;
pub(super) const MAP: u8 = 7;
pub(super) const STRUCT: u8 = 8;

/// The columns of a schema that archived records were written with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::format) struct ArchivedWriter {
    pub columns: StoredColumns,
    /// Its one column has JSON text without a schema, from which a table infers others.
    #[serde(rename = "json")]
    pub is_json: bool,
}

impl ArchivedWriter {
    pub fn new(columns: &[Column], is_json: bool) -> Arc<Self> {
        let columns = StoredColumns(columns.to_vec());
        Arc::new(Self { columns, is_json })
    }
}

impl DatumSchema for ArchivedWriter {
    fn columns(&self) -> &[Column] {
        &self.columns.0
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        Box::new(Placing(bindings.to_vec()))
    }

    fn key<'a>(&'a self, _: &'a [u8], _: &mut Row<'a>) -> Option<Cell<'a>> {
        None
    }
}

/// The value of a writer whose one column is text.
pub(in crate::format) fn only_text(datum: &[u8]) -> Option<&[u8]> {
    Tokens(datum).bytes()
}

pub(super) enum Token<'a> {
    Scalar(Cell<'a>),
    /// So many items follow, or so many pairs of a key and a value.
    List(usize),
    Map(usize),
    Struct,
}

pub(super) struct Tokens<'a>(pub &'a [u8]);

impl<'a> Tokens<'a> {
    pub fn take(&mut self) -> Option<Token<'a>> {
        let cell = match *self.0.split_off_first()? {
            BOOLEAN => (self.word()? == [1]).into(),
            INTEGER => Cell::Integer(i64::from_le_bytes(self.word()?)),
            REAL => Cell::Real(f64::from_le_bytes(self.word()?)),
            DECIMAL => Cell::Decimal(Unscaled(i128::from_le_bytes(self.word()?))),
            BYTES => {
                let length = self.count()?;
                Cell::Borrowed(self.0.split_off(..length)?)
            }
            LIST => return self.count().map(Token::List),
            MAP => return self.count().map(Token::Map),
            STRUCT => return Some(Token::Struct),
            _ => Cell::Null,
        };
        Some(Token::Scalar(cell))
    }

    /// `None` for a null.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        match self.take()? {
            Token::Scalar(Cell::Borrowed(bytes)) => Some(bytes),
            _ => None,
        }
    }

    pub fn integer(&mut self) -> Option<i64> {
        match self.take()? {
            Token::Scalar(Cell::Integer(value)) => Some(value),
            _ => None,
        }
    }

    fn count(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.word()?) as usize)
    }

    fn word<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}

struct Placing(Vec<Binding>);

impl Decoder for Placing {
    fn decode<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Result<Decoded<'a>, String> {
        let placed = place_members(&mut Tokens(datum), &self.0, 0, row);
        (placed.map(|()| Decoded::default())).ok_or_else(|| "it expands to too many values".into())
    }
}

fn place_members<'a>(
    tokens: &mut Tokens<'a>,
    bindings: &[Binding],
    first: Slot,
    row: &mut Row<'a>,
) -> Option<()> {
    (bindings.iter()).try_for_each(|binding| place(tokens, binding, first + binding.slot, row))
}

fn place<'a>(
    tokens: &mut Tokens<'a>,
    binding: &Binding,
    slot: Slot,
    row: &mut Row<'a>,
) -> Option<()> {
    match tokens.take()? {
        Token::Scalar(cell) => row.set(slot, cell),
        Token::Struct => {
            let first = row.open_struct(slot, binding.width).ok()?;
            place_members(tokens, &binding.children, first, row)?;
        }
        Token::List(count) => {
            for item in row.extend_run(slot, count).ok()? {
                place(tokens, binding.children.first()?, item, row)?;
            }
        }
        Token::Map(count) => {
            for key in row.extend_run(slot, 2 * count).ok()?.step_by(2) {
                row.set(key, Cell::Borrowed(tokens.bytes()?));
                place(tokens, binding.children.first()?, key + 1, row)?;
            }
        }
    }
    Some(())
}
