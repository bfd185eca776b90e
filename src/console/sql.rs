//! What the console shows, as DuckDB's SQL on the catalog.

use jiff::Timestamp;

use super::records::{ROWS, Source};
use crate::format::{Criteria, Kind, NOT_TEXT, Step, Way};
use crate::store::TableKind;

pub(super) fn table(cluster: &str, kind: TableKind, topic: &str) -> String {
    format!("lake.{}.{}", name(&kind.namespace(cluster)), name(topic))
}

/// `ways` are those to the criteria's column, as far as any schema has it.
pub(super) fn search(
    source: &Source,
    (cluster, partition): (&str, Option<usize>),
    ways: &[Way],
) -> String {
    let Criteria {
        key,
        header,
        column,
        text,
        since_ms,
        before_ms,
        only,
    } = &source.criteria;
    let time = |ms: i64| Timestamp::from_millisecond(ms).unwrap_or_default();
    let conditions = [
        partition.map(|it| format!("kafka_partition = {it}")),
        key.as_deref().map(|key| match Criteria::binary(key) {
            Some(_) => format!(
                "(kafka_key = {} OR kafka_raw_key {})",
                string(key),
                is_bytes(key)
            ),
            None => format!("kafka_key = {}", string(key)),
        }),
        header.as_ref().map(|(name, value)| {
            let value = value
                .as_deref()
                .map_or(String::new(), |it| format!(" AND h.value {}", is_bytes(it)));
            any(
                "kafka_headers",
                "h",
                &format!("h.key = {}{value}", string(name)),
            )
        }),
        column.as_ref().map(|(path, value)| {
            let steps = path
                .split('.')
                .map(|it| Step::Member(it.trim().into()))
                .collect();
            let as_typed = [Way {
                steps,
                ends_in_bytes: false,
            }];
            let one = |way: &Way| match way.ends_in_bytes {
                true => reaching(None, &way.steps, &is_bytes(value)),
                // DuckDB gives a string the type of what it is compared with.
                false => reaching(None, &way.steps, &format!("= {}", string(value))),
            };
            let ways = if ways.is_empty() { &as_typed } else { ways };
            format!("({})", Vec::from_iter(ways.iter().map(one)).join(" OR "))
        }),
        text.as_deref().map(|text| {
            let all = format!(
                "concat_ws(' ', UNPACK(COLUMNS(* EXCLUDE ({}))::VARCHAR))",
                NOT_TEXT.join(", ")
            );
            let caveat = "-- This also finds the names of nested fields, and in bytes only ASCII.";
            format!(
                "contains(lower({all}), {}) {caveat}",
                string(&text.to_lowercase())
            )
        }),
        since_ms.map(|ms| format!("kafka_timestamp >= '{}'", time(ms))),
        before_ms.map(|ms| format!("kafka_timestamp < '{}'", time(ms))),
        only.map(|kind| match kind {
            Kind::Tombstone => "kafka_tombstone".into(),
            Kind::Bad => "kafka_error IS NOT NULL".into(),
        }),
    ];
    format!(
        "SELECT * FROM {}\nWHERE {}\nORDER BY kafka_timestamp DESC, kafka_offset DESC LIMIT {ROWS};",
        table(cluster, source.overview.kind, source.overview.name()),
        Vec::from_iter(conditions.into_iter().flatten()).join("\n  AND ")
    )
}

/// Applies a `test` to the values at the end of the `way`.
fn reaching(outer: Option<&str>, way: &[Step], test: &str) -> String {
    let (own, item) = (outer.unwrap_or_default(), format!("item_{}", way.len()));
    match way {
        [] => format!("{own} {test}"),
        [Step::Member(first), rest @ ..] if outer.is_none() => {
            reaching(Some(&name(first)), rest, test)
        }
        [Step::Member(key) | Step::Entry(key), rest @ ..] => {
            reaching(Some(&format!("{own}[{}]", string(key))), rest, test)
        }
        [Step::EachItem, rest @ ..] => any(own, &item, &reaching(Some(&item), rest, test)),
        [Step::EachValue, rest @ ..] => any(
            &format!("map_values({own})"),
            &item,
            &reaching(Some(&item), rest, test),
        ),
    }
}

fn any(list: &str, item: &str, condition: &str) -> String {
    format!("len(list_filter({list}, lambda {item}: {condition})) > 0")
}

fn name(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// A control character would not survive a page and a clipboard.
fn string(text: &str) -> String {
    match text.contains(char::is_control) {
        true => format!("decode(unhex('{}'))", hex::encode(text)),
        false => format!("'{}'", text.replace('\'', "''")),
    }
}

fn is_bytes(text: &str) -> String {
    let as_text = format!("encode({})", string(text));
    match Criteria::binary(text) {
        Some(bytes) => format!("IN (unhex('{}'), {as_text})", hex::encode(bytes)),
        None => format!("= {as_text}"),
    }
}
