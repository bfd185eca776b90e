//! Reads Sakia's own Parquet files back. `leaf` goes over one column, and `assemble` joins those into a row's `tokens`.

mod assemble;
mod leaf;
mod tokens;

pub(in crate::format) use assemble::{Node, Place, append, count_leaves, plan};
pub(in crate::format) use leaf::Leaf;
pub(in crate::format) use tokens::{Token, Tokens};
