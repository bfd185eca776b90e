//! JSON values with a JSON Schema. `links` follows references, `rules` gathers the keywords that apply to each value,
//! `parse` makes a tree of `schema` nodes from them, and `describe` makes columns of that tree. `decode` walks the tree
//! beside a pull parser, and `scalar` converts what it finds; `expected` skips ahead of the parser where it can.
//! `envelope` turns Connect's own schemas into JSON Schemas, and `inferred` does without a schema. `sift` takes hidden
//! properties out of such JSON.

pub(super) mod change;
mod decode;
mod describe;
pub(super) mod envelope;
mod error;
mod expected;
mod inferred;
mod key_hash;
mod links;
mod number;
mod parse;
mod reader;
mod repair;
mod rules;
mod scalar;
mod schema;
mod sift;
mod tokens;

use std::sync::Arc;

pub(crate) use self::inferred::Shape;
pub(in crate::format) use self::inferred::{InferredDecoder, Miss, Shapes};
pub(in crate::format) use self::key_hash::key_hash;
use self::schema::{Json, Kinds};
pub(in crate::format) use self::sift::{may_have_property, sift, starts_as_json};
use self::tokens::Tokens;
use super::decoder::{DatumSchema, Decoder};
use crate::format::row::{Cell, Row};
use crate::format::schema::{Binding, Column, SchemaKind, SchemaSource};

pub(super) fn parse(source: &SchemaSource) -> Result<Arc<dyn DatumSchema>, String> {
    let root = parse::schema(source)?;
    let columns = describe::columns(&root.node).map_err(rules::too_large)?;
    Ok(Arc::new(Json { root, columns }))
}

pub(super) fn parse_of_envelope(text: &str) -> Result<Arc<dyn DatumSchema>, String> {
    let connect =
        serde_json::from_str(text).map_err(|error| format!("it is nested too deep: {error}"))?;
    parse(&SchemaSource::alone(
        SchemaKind::Json,
        envelope::json_schema(&connect)?.to_string(),
    ))
}

impl DatumSchema for Json {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        Box::new(decode::Plan::new(self, bindings))
    }

    fn key<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Option<Cell<'a>> {
        // Mending a key could make two keys one, so it must be well-formed as it is.
        let mut tokens = Tokens::new(datum, Vec::new()).ok()?;
        let key = match tokens.peek().ok()? {
            Kinds::NULL => tokens.skip().map(|_| Cell::Null),
            Kinds::STRING => tokens.string(row),
            _ => tokens.json_text(row),
        };
        tokens.finish().and(key).ok()
    }
}
