//! Gives sibling columns names that every engine accepts.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};
use unicode_ident::is_xid_continue;

use super::column::Column;

/// The whole prefix is reserved, so that adding a `kafka_*` column later renames nobody's field.
pub(super) const OWN_PREFIX: &str = "kafka_";
const ICEBERG_COLUMNS: [&str; 10] = [
    "_file",
    "_pos",
    "_deleted",
    "_partition",
    "_spec_id",
    "_row_id",
    "_last_updated_sequence_number",
    "_change_type",
    "_change_ordinal",
    "_commit_snapshot_id",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Top,
    Nested,
}

pub(super) fn assign(siblings: &mut [Column], level: Level) {
    // A stray JSON record must not take a declared column's name away.
    let mut families = BTreeMap::<String, (usize, usize)>::new();
    for column in &*siblings {
        let (all, declared) = families.entry(column.source_name.clone()).or_default();
        (*all, *declared) = (*all + 1, *declared + usize::from(!column.is_inferred));
    }
    for column in &mut *siblings {
        column.name = legal(&column.source_name);
        let (all, declared) = families[&column.source_name];
        if declared > 1 || (column.is_inferred && all > 1) {
            column.name = format!("{}__{}", column.name, column.ty.family());
        }
    }

    // When two names clash, the one that its writer chose wins over one that was changed to be legal.
    let mut claims: Vec<_> = siblings.iter_mut().collect();
    claims.sort_by_key(|column| column.name != column.source_name);
    let mut taken = BTreeSet::new();
    claims.retain(|column| {
        let folded = column.name.to_lowercase();
        (level == Level::Top && is_reserved(&folded)) || !taken.insert(folded)
    });
    for column in claims {
        let digest = hex::encode(&Sha256::digest(&column.source_name)[..4]);
        loop {
            column.name = format!("{}_{digest}", column.name);
            if taken.insert(column.name.to_lowercase()) {
                break;
            }
        }
    }
}

fn is_reserved(folded: &str) -> bool {
    folded.starts_with(OWN_PREFIX) || ICEBERG_COLUMNS.contains(&folded)
}

/// Keeps the letters, marks and digits of every script.
fn legal(name: &str) -> String {
    let mut legal = name.replace(|c: char| !is_xid_continue(c), "_");
    if legal
        .bytes()
        .next()
        .is_none_or(|first| first.is_ascii_digit())
    {
        legal.insert(0, '_');
    }
    legal
}

/// What two spellings of one name have in common.
pub(super) fn folded(name: &str) -> String {
    legal(name).to_lowercase()
}
