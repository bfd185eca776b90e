//! JSON that has no schema. `shape` keeps what all values so far have had at each path, and only ever widens. `columns`
//! makes columns of a shape, `decode` fills them, and `json_schema` spells a shape for `value.schema.file`.

mod columns;
mod decode;
mod json_schema;
mod shape;
mod stored;

pub(in crate::format) use columns::Shapes;
pub(in crate::format) use decode::{InferredDecoder, Miss};
pub(crate) use shape::Shape;
pub(super) use shape::{Class, well_formed};
