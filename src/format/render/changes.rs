//! Notes what each row of a table of newest values does to its key.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::findings::Findings;
use crate::format::decode::{Effect, key_hash};
use crate::format::record::Record;
use crate::format::row::{Cell, Row, Slot};
use crate::format::schema::{Column, DELETED, Type};

/// What Debezium writes for a large value that an update has not changed.
const PLACEHOLDER: &[u8] = b"__debezium_unavailable_value";
/// The same as bytes in JSON without a schema, and as the item of an array of UUIDs.
const OTHER_PLACEHOLDERS: [&[u8]; 2] = [
    b"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    b"b68a35a7-17ad-35b3-af2a-ae46edb4545a",
];
/// Keeps a binary key apart from a text key of the same bytes.
const BINARY_SEED: u64 = 1;

/// A render keeps one for each row, so it is packed into three words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    hash_high: u64,
    hash_low: u32,
    has_key: bool,
    pub effect: Effect,
    /// A record without a time counts as the earliest.
    pub timestamp_ms: i64,
}

impl Change {
    /// 96 bits of the hash of the row's key, if it has one.
    #[inline]
    pub fn key(&self) -> Option<(u64, u32)> {
        self.has_key.then_some((self.hash_high, self.hash_low))
    }
}

pub(super) struct Changes {
    deleted: Vec<Slot>,
    /// The columns that can hold a placeholder.
    large: Vec<(Slot, String)>,
}

impl Changes {
    /// `columns` are those of the values.
    pub fn new(columns: &[Column]) -> Self {
        let (mut deleted, mut large) = (Vec::new(), Vec::new());
        for (slot, column) in columns.iter().enumerate() {
            if column.source_name == DELETED {
                deleted.push(slot);
            } else if matches!(
                column.ty,
                Type::String | Type::Bytes | Type::List(_) | Type::Map(_)
            ) {
                large.push((slot, column.name.clone()));
            }
        }
        Self { deleted, large }
    }

    /// Also takes placeholders out of the row.
    pub fn note<'a>(
        &self,
        record: &Record,
        own_key_hash: impl FnOnce() -> Option<u128>,
        row: &mut Row<'a>,
        found: &mut Findings<'_, 'a>,
    ) -> Change {
        let is_true = |&slot: &Slot| {
            row.get(slot) == Cell::True || row.bytes(row.get(slot)).eq_ignore_ascii_case(b"true")
        };
        let is_removal = record.value.is_none() || self.deleted.iter().any(is_true);
        for (slot, name) in &self.large {
            if is_placeholder(row.get(*slot), row) {
                row.set(*slot, Cell::Null);
                found.fail_value(format!(
                    "`{name}` is unknown, since Debezium leaves out a large value that has not changed; give the table REPLICA IDENTITY FULL"
                ));
            }
        }
        let hash = match found.envelope.key {
            _ if found.envelope.has_raw_key => {
                (record.key).map(|bytes| xxh3_128_with_seed(bytes, BINARY_SEED))
            }
            Cell::Null => None,
            text => own_key_hash().or_else(|| Some(key_hash(row.bytes(text)))),
        };
        Change {
            hash_high: (hash.unwrap_or(0) >> u64::BITS) as u64,
            hash_low: hash.unwrap_or(0) as u32,
            has_key: hash.is_some(),
            timestamp_ms: record.timestamp_ms.unwrap_or(i64::MIN),
            effect: if is_removal {
                Effect::Remove
            } else {
                found.effect
            },
        }
    }
}

#[inline]
fn is_placeholder<'a>(cell: Cell<'a>, row: &Row<'a>) -> bool {
    let is_text =
        |cell| row.bytes(cell) == PLACEHOLDER || OTHER_PLACEHOLDERS.contains(&row.bytes(cell));
    match cell {
        Cell::Run(run) => match row.items(run) {
            [item] => is_text(*item),
            [key, value] => is_text(*key) && is_text(*value),
            numbers => (numbers.iter().copied())
                .eq(PLACEHOLDER.iter().map(|&byte| Cell::Integer(byte.into()))),
        },
        other => is_text(other),
    }
}
