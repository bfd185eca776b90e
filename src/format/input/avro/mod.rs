//! Avro values. `parse` makes a graph of `schema` nodes and `describe` makes columns of it. `decode` compiles
//! those into steps that fill a row, and `json` writes what has no columns: keys and recursive types. `copy`
//! goes straight to an Avro file. All three read bytes through `datum`.

mod copy;
mod datum;
mod decode;
mod describe;
mod json;
mod parse;
mod schema;
mod stencil;

use std::sync::Arc;

pub(in crate::format) use self::copy::Copier;
use self::datum::{Datum, Fault};
use self::schema::{Leaf, Node, Schema};
use super::{Decoder, Source};
use crate::format::SchemaSource;
use crate::format::columns::{Binding, Column};
use crate::format::row::{Cell, Row};

#[derive(Debug)]
struct Avro {
    schema: Schema,
    columns: Vec<Column>,
}

pub(super) fn parse(source: &SchemaSource) -> Result<Arc<dyn Source>, String> {
    let schema = parse::schema(source)?;
    let columns = describe::columns(&schema).map_err(|excess| format!("it expands to {excess}"))?;
    Ok(Arc::new(Avro { schema, columns }))
}

impl Source for Avro {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        Box::new(decode::Plan::new(self, bindings))
    }

    fn copier(&self, bindings: &[Binding], columns: &[Column]) -> Option<Copier> {
        Copier::new(&self.schema, bindings, columns)
    }

    fn key<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Option<Cell<'a>> {
        let mut datum = Datum::new(datum);
        let key = self.key_of(&self.schema.root, &mut datum, row).ok()?;
        datum.finish().ok().map(|()| key)
    }
}

impl Avro {
    fn key_of<'a>(
        &'a self,
        node: &'a Node,
        datum: &mut Datum<'a>,
        row: &mut Row<'a>,
    ) -> Result<Cell<'a>, Fault> {
        match node {
            Node::Null => Ok(Cell::Null),
            Node::Leaf(Leaf::String) => datum.string().map(Cell::Borrowed),
            Node::Enum(symbols) => datum
                .pick(symbols)
                .map(|symbol| Cell::Borrowed(symbol.as_bytes())),
            Node::Spelled(spelled) => row.make(|out| datum.spell(*spelled, out)),
            Node::Optional(choice, value) => match datum.is_present(*choice)? {
                true => self.key_of(value, datum, row),
                false => Ok(Cell::Null),
            },
            _ => row.make(|out| json::write(&self.schema, node, datum, out)),
        }
    }
}
