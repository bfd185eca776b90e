//! Some records as a table, each cut short.

use indexmap::IndexSet;

use super::fields::{CHART, Fields};
use super::text::{brief, headers, in_hex};
use crate::format::Value;
use crate::store::{FoundRow, Overview};

const MOST_COLUMNS: usize = 100;
/// Balancers refuse an address of over 8 KiB, and each byte may take three.
const MOST_LINKED_KEY_BYTES: usize = 2000;

const KEY: &str = "kafka_key";
/// These come first. An error would otherwise lie out of sight, beyond a bad row's null columns.
const LEADING: [&str; 4] = ["kafka_partition", "kafka_timestamp", KEY, "kafka_error"];
/// The page says these in other ways, or they matter only to queries.
const UNLISTED: [&str; 5] = [
    "kafka_offset",
    "kafka_tombstone",
    "kafka_schema_id",
    "kafka_record_type",
    "kafka_raw_key",
];

/// What is kept of a row for its line.
pub(super) struct Brief {
    /// Other `kafka_*` columns than the leading ones are there only if it uses them.
    cells: Vec<(String, Option<String>)>,
    key: Option<String>,
    mark: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Table {
    /// Those after the offset.
    pub columns: Vec<String>,
    pub omitted_columns: usize,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub partition: i32,
    pub offset: i64,
    pub link: String,
    pub marks: Vec<&'static str>,
    pub is_asked_for: bool,
    pub cells: Vec<Cell>,
}

pub(super) struct Cell {
    /// `None` is null.
    pub text: Option<String>,
    pub link: Option<String>,
}

impl Brief {
    pub fn of(row: Value) -> Self {
        let cell = |(name, value): &(String, Value)| {
            let text = match name.as_str() {
                KEY => brief(value).or_else(|| brief(row.get("kafka_raw_key"))),
                "kafka_headers" => Some(headers(&row))
                    .filter(|all| !all.is_empty())
                    .and_then(|all| brief(&Value::Fields(all))),
                _ => brief(value),
            };
            let is_unused =
                name.starts_with("kafka_") && text.is_none() && !LEADING[..3].contains(&&**name);
            (!is_unused && !UNLISTED.contains(&&**name)).then(|| (name.clone(), text))
        };
        Self {
            cells: row.fields().iter().filter_map(cell).collect(),
            key: searchable_key(&row),
            mark: mark(&row),
        }
    }
}

impl Table {
    /// `asked_for` is a partition and an offset.
    pub fn new(
        found: &[FoundRow<Brief>],
        asked_for: Option<(i32, i64)>,
        overview: &Overview,
        fields: &Fields,
    ) -> Self {
        let all = found.iter().flat_map(|it| &it.content.cells);
        let mut columns =
            Vec::from_iter(IndexSet::<_>::from_iter(all.map(|(name, _)| name.clone())));
        columns.retain(|name| overview.bounds.len() > 1 || name != LEADING[0]);
        columns.sort_by_key(|name| {
            (
                LEADING
                    .iter()
                    .position(|it| it == name)
                    .unwrap_or(LEADING.len()),
                name.starts_with("kafka_"),
            )
        });
        let omitted_columns = columns.len().saturating_sub(MOST_COLUMNS);
        columns.truncate(MOST_COLUMNS);
        let row = |FoundRow {
                       partition,
                       offset,
                       content,
                       ..
                   }: &FoundRow<Brief>| {
            let cell = |column: &String| Cell {
                text: content
                    .cells
                    .iter()
                    .find(|(name, _)| name == column)
                    .and_then(|it| it.1.clone()),
                link: content
                    .key
                    .clone()
                    .filter(|_| column == KEY)
                    .map(|key| history_link(fields, key)),
            };
            let is_archived = *offset < overview.bounds[*partition as usize].start;
            Row {
                partition: *partition,
                offset: *offset,
                link: record_link(fields, *partition, *offset),
                marks: content
                    .mark
                    .into_iter()
                    .chain(is_archived.then_some("archived"))
                    .collect(),
                is_asked_for: asked_for == Some((*partition, *offset)),
                cells: columns.iter().map(cell).collect(),
            }
        };
        let rows = found.iter().map(row).collect();
        Self {
            columns,
            omitted_columns,
            rows,
        }
    }
}

pub(super) fn record_link(fields: &Fields, partition: i32, offset: i64) -> String {
    format!("{}/records/{partition}/{offset}", fields.path)
}

pub(super) fn history_link(fields: &Fields, key: String) -> String {
    fields.link(&[CHART], &[("key", key)])
}

/// The row's key as a search takes it, if one can.
pub(super) fn searchable_key(row: &Value) -> Option<String> {
    let key = match (row.get(KEY), row.get("kafka_raw_key")) {
        (Value::Text(text), _) if text.len() <= MOST_LINKED_KEY_BYTES => text.clone(),
        (_, Value::Bytes(bytes)) if bytes.len() <= MOST_LINKED_KEY_BYTES => in_hex(bytes),
        _ => return None,
    };
    Some(key).filter(|it| !it.is_empty())
}

pub(super) fn mark(row: &Value) -> Option<&'static str> {
    if *row.get("kafka_error") != Value::Null {
        Some("bad record")
    } else if row.get("kafka_tombstone").text() == Some("true") {
        Some("tombstone")
    } else {
        (*row.get("kafka_raw_value") != Value::Null).then_some("binary")
    }
}
