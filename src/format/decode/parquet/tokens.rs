//! A row on its way out of Parquet's columns. It is never stored.

use crate::format::row::{Cell, Unscaled};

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

pub(in crate::format) enum Token<'a> {
    Scalar(Cell<'a>),
    /// So many items follow, or so many pairs of a key and a value.
    List(usize),
    Map(usize),
    Struct,
}

pub(in crate::format) struct Tokens<'a>(pub &'a [u8]);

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
