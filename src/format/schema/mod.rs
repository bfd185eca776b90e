//! The tree of types in which every decoder describes its schemas, and which every encoder writes.
//!
//! `merge` makes one set of columns of several writer schemas, and `names` and `ids` label them. A column is identified
//! by the source names and type families on its path. Its name and its place will not do, since they change with what
//! else is merged in. `redaction` leaves out what a user may not see, by `paths` that follow `renames`.

mod column;
mod conversions;
mod encryption;
mod ids;
mod merge;
mod names;
mod paths;
mod redaction;
mod renames;
mod source;
mod stored;

pub(super) use column::{Budget, Column, Type, VALUE_COLUMN};
pub(crate) use conversions::Conformance;
pub(super) use conversions::{Change, Conversions, Origin};
pub(crate) use encryption::Encryption;
pub(super) use ids::{Field, identify, is_own_id};
pub(super) use merge::{Binding, evolve, is_within, merge, without_clashes};
pub(super) use paths::{DELETED, Place};
pub(crate) use redaction::Redaction;
pub(super) use redaction::{Keys, leads_to_a_column, project};
pub(crate) use source::{SchemaId, SchemaKind, SchemaSource};
pub(super) use stored::StoredColumns;
