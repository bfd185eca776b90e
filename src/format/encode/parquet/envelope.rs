//! Stages the `kafka_*` columns for many records at once. They never become cells of a row.

use super::levels::Runs;
use super::stage::{ENTRY_BYTES, Entry, Stage};
use crate::format::encode::envelope::{Envelope, WIDTH, header_key, timestamp};
use crate::format::record::Header;
use crate::format::row::{Cell, Row};

/// A header has a key and a value.
pub(super) const LEAVES: usize = WIDTH + 1;
/// Definition levels.
const NULL: u8 = 0;
const NO_HEADERS: u8 = 0;
const NULL_HEADER_VALUE: u8 = 1;

/// About how much the stages grow for it.
#[inline(always)]
pub(super) fn weigh<'a>(it: &Envelope<'a>, row: &Row<'a>) -> usize {
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    let header = |header: &Header| 2 * ENTRY_BYTES + header.key.len() + length(header.value);
    let mut weight =
        ENTRY_BYTES * LEAVES + row.made_bytes() + length(it.record.key) + length(it.record_type);
    if has_leftovers(it) || !it.headers().is_empty() {
        weight += length(it.raw_value()) + row.bytes(it.extra).len();
        weight += it.headers().iter().map(header).sum::<usize>();
    }
    weight
}

#[inline(never)]
pub(super) fn stage<'a>(all: &[Envelope<'a>], rows: &[Row<'a>], stages: &mut [Stage; LEAVES]) {
    let [
        partition,
        offset,
        time,
        key,
        header_keys,
        header_values,
        tombstone,
        schema_id,
        record_type,
        leftovers @ ..,
    ] = stages;
    let (each, with_rows) = (|| all.iter(), || all.iter().zip(rows));
    partition.words(each().map(|it| Ok(it.partition.to_le_bytes())));
    offset.words(each().map(|it| Ok(it.record.offset.to_le_bytes())));
    time.words(each().map(|it| timestamp(it.record).map(i64::to_le_bytes).ok_or(NULL)));
    key.strings(with_rows().map(|(it, row)| text(&it.key, row)));
    stage_headers(all, header_keys, header_values);
    tombstone.words(each().map(|it| Ok([it.record.value.is_none().into()])));
    schema_id.words(each().map(|it| it.schema_id.map(i32::to_le_bytes).ok_or(NULL)));
    record_type.strings(each().map(|it| it.record_type.ok_or(NULL)));

    if !each().any(has_leftovers) {
        return (leftovers.iter_mut()).for_each(|stage| stage.nulls(NULL, all.len()));
    }
    let [raw_key, raw_value, extra, error] = leftovers;
    raw_key.strings(each().map(|it| it.raw_key().ok_or(NULL)));
    raw_value.strings(each().map(|it| it.raw_value().ok_or(NULL)));
    extra.strings(with_rows().map(|(it, row)| text(&it.extra, row)));
    error.strings(with_rows().map(|(it, row)| text(&it.error, row)));
}

/// Whether one of the last four columns may have a value. An error comes with a raw key or value.
#[inline(always)]
fn has_leftovers(it: &Envelope) -> bool {
    it.has_raw_key | it.has_raw_value | !matches!(it.extra, Cell::Null)
}

#[inline(always)]
fn text<'r, 'a>(cell: &Cell<'a>, row: &'r Row<'a>) -> Entry<&'r [u8]> {
    match cell {
        Cell::Null => Err(NULL),
        cell => Ok(row.bytes(*cell)),
    }
}

fn stage_headers(all: &[Envelope], keys: &mut Stage, values: &mut Stage) {
    let mut repetitions = Runs::default();
    let has_none = |it: &Envelope| it.headers().is_empty();
    for alike in all.chunk_by(|a, b| has_none(a) == has_none(b)) {
        if has_none(&alike[0]) {
            repetitions.push(0, alike.len());
            keys.nulls(NO_HEADERS, alike.len());
            values.nulls(NO_HEADERS, alike.len());
            continue;
        }
        for it in alike {
            repetitions.push(0, 1);
            repetitions.push(1, it.headers().len() - 1);
        }
        let headers = || alike.iter().flat_map(|it| it.headers());
        keys.strings(headers().map(|header| Ok(header_key(header))));
        values.strings(headers().map(|header| header.value.ok_or(NULL_HEADER_VALUE)));
    }
    keys.repetitions.extend(&repetitions);
    values.repetitions.extend(&repetitions);
}
