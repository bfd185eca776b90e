//! JSON values with a JSON Schema. `links` follows references, `parse` makes a tree of `schema` nodes of the
//! keywords that `rules` gathers, and `describe` makes columns of it. `decode` walks that tree beside a pull
//! parser, and `scalar` converts what it finds; `expected` skips ahead of the parser where it can. `infer` goes
//! the other way, from values to a schema.

mod decode;
mod describe;
mod expected;
mod fault;
mod infer;
mod links;
mod number;
mod parse;
mod rules;
mod scalar;
mod schema;
mod tokens;
mod union;

use std::sync::Arc;

pub(crate) use self::infer::Inference;
use self::schema::{Kinds, Member};
use self::tokens::Tokens;
use super::{Decoder, Source};
use crate::format::SchemaSource;
use crate::format::columns::{Binding, Column};
use crate::format::row::{Cell, Row};

#[derive(Debug)]
struct Json {
    root: Member,
    columns: Vec<Column>,
}

pub(super) fn parse(source: &SchemaSource) -> Result<Arc<dyn Source>, String> {
    let root = parse::schema(source)?;
    let columns = describe::columns(&root.node).map_err(rules::too_large)?;
    Ok(Arc::new(Json { root, columns }))
}

impl Source for Json {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        Box::new(decode::Plan::new(self, bindings))
    }

    fn key<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Option<Cell<'a>> {
        let mut tokens = Tokens::new(datum, Vec::new()).ok()?;
        let key = match tokens.peek().ok()? {
            Kinds::NULL => tokens.skip().map(|_| Cell::Null),
            Kinds::STRING => tokens.string(row),
            _ => tokens.json_text(row),
        };
        tokens.finish().and(key).ok()
    }
}
