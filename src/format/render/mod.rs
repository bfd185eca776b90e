//! Joins a decoder to an encoder, for one range of records.
//!
//! A file starts with its columns, so `usage` first notes which schemas the range's records name. `writers` merges
//! those schemas into columns, and `decoders` compiles a decoder for each. For each record, `renderer` then has a decoder fill the
//! row and note its `findings`, and an encoder write both. `short_cut` goes from Avro to Avro with no row,
//! and gives the same bytes sooner. `rewrite` takes its rows from archived files. `withhold` applies a user's column rules.

mod carried_keys;
mod changes;
pub(super) mod decoders;
mod describe;
mod findings;
mod options;
mod registered;
pub(super) mod renderer;
mod rewrite;
pub(super) mod short_cut;
mod usage;
mod withhold;
mod writers;

pub(crate) use changes::Change;
pub(crate) use describe::{describe, has_column};
pub(super) use options::Target;
pub(crate) use options::{RenderOptions, check_schema_file};
pub(crate) use renderer::{FileColumns, Part, Renderer};
pub(crate) use rewrite::{convert, copy};
pub(crate) use usage::SchemaUsage;
pub(super) use writers::Writers;
