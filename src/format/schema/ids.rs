//! Field ids, by which Iceberg matches a table's columns with a file's.
//!
//! An id is a hash of its column's identity, so files and tables agree on it without keeping any history. Ids are
//! public: this derivation must never change.

use std::collections::BTreeMap;
use std::ops::RangeFrom;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::column::{Column, Type};
use super::names::OWN_PREFIX;

/// The `kafka_*` columns count from 1, and the fields inside them from here.
const FIRST_NESTED_OWN_ID: i32 = 501;
const FIRST_HASHED_ID: u64 = 1_000;
const HASHED_IDS: u64 = (1 << 30) - FIRST_HASHED_ID;

/// A column with its id.
#[derive(Debug)]
pub(in crate::format) struct Field<'a> {
    pub id: i32,
    pub column: &'a Column,
    /// A struct's members, a list's element, or a map's key and value.
    pub children: Vec<Field<'a>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}; set the topic's field.id.salt to any other text", self.cause())]
pub(in crate::format) struct Collision(String, String);

impl Collision {
    pub fn cause(&self) -> String {
        format!(
            "the columns {} and {} have the same field id",
            self.0, self.1
        )
    }
}

/// Gives ids to a row's columns, which must include every `kafka_*` column.
pub(in crate::format) fn identify<'a>(
    columns: &'a [Column],
    salt: &str,
) -> Result<Vec<Field<'a>>, Collision> {
    let root = Sha256::digest(salt);
    let (mut own_ids, mut nested_own_ids) = (1.., FIRST_NESTED_OWN_ID..);
    let fields: Vec<_> = columns
        .iter()
        .map(|column| {
            // A writer's field that starts with `kafka_` is always renamed, so an unchanged name is one of ours.
            let is_own = column.name == column.source_name && column.name.starts_with(OWN_PREFIX);
            match is_own {
                true => numbered(column, next(&mut own_ids), &mut nested_own_ids),
                false => hashed(column, &root),
            }
        })
        .collect();
    match repeated_id(&fields, &mut BTreeMap::new()) {
        None => Ok(fields),
        Some([first, second]) => Err(Collision(path(&fields, first), path(&fields, second))),
    }
}

/// Whether `id` is that of a `kafka_*` column, or of a field inside one.
pub(in crate::format) fn is_own_id(id: i32) -> bool {
    id < FIRST_HASHED_ID as i32
}

fn next(ids: &mut RangeFrom<i32>) -> i32 {
    ids.start += 1;
    ids.start - 1
}

fn numbered<'a>(column: &'a Column, id: i32, nested_ids: &mut RangeFrom<i32>) -> Field<'a> {
    let children = children(column).map(|child| numbered(child, next(nested_ids), nested_ids));
    Field {
        id,
        column,
        children: children.collect(),
    }
}

fn hashed<'a>(column: &'a Column, parent: &[u8]) -> Field<'a> {
    let digest: [u8; 32] = Sha256::new()
        .chain_update(parent)
        .chain_update(column.ty.family())
        .chain_update(" ")
        .chain_update(&column.source_name)
        .finalize()
        .into();
    let number = u64::from_be_bytes(digest.as_chunks().0[0]);
    Field {
        id: (FIRST_HASHED_ID + number % HASHED_IDS) as i32,
        column,
        children: children(column)
            .map(|child| hashed(child, &digest))
            .collect(),
    }
}

fn children(column: &Column) -> impl Iterator<Item = &Column> {
    static MAP_KEY: LazyLock<Column> = LazyLock::new(|| Column::required("key", Type::String));
    let key = matches!(column.ty, Type::Map(_)).then(|| &*MAP_KEY);
    key.into_iter().chain(column.ty.children())
}

fn repeated_id<'a>(
    fields: &'a [Field<'a>],
    seen: &mut BTreeMap<i32, &'a Field<'a>>,
) -> Option<[&'a Field<'a>; 2]> {
    fields
        .iter()
        .find_map(|field| match seen.insert(field.id, field) {
            Some(earlier) => Some([earlier, field]),
            None => repeated_id(&field.children, seen),
        })
}

/// The dotted name of `target`, or nothing if it is not within `fields`.
fn path(fields: &[Field], target: &Field) -> String {
    let through = |field: &Field| {
        if std::ptr::addr_eq(field, target) {
            return Some(field.column.name.clone());
        }
        let rest = path(&field.children, target);
        (!rest.is_empty()).then(|| format!("{}.{rest}", field.column.name))
    };
    fields.iter().find_map(through).unwrap_or_default()
}
