//! The schema of archived values, whose decoder places their tokens in a row.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::decode::decoder::{DatumSchema, Decoded, Decoder};
use crate::format::decode::parquet::{Token, Tokens};
use crate::format::row::{Cell, Row, Slot};
use crate::format::schema::{Binding, Column, StoredColumns};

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
