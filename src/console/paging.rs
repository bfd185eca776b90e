//! A page of records: the newest, those beside another page, or those around one that was asked for.

use jiff::Timestamp;

use super::cursor::{Scope, between, count, ends, starts};
use super::fields::{CHART, Fields, PARTITION, TABLE};
use super::page::grouped;
use super::records::{ROWS, Records, Source};
use crate::store::{Direction, Error, TableKind};

/// A jump shows so many newer records above the one that was asked for, which then needs no scrolling within the table.
const ROWS_ABOVE: usize = 5;

pub(super) enum Place {
    Before(Vec<i64>),
    After(Vec<i64>),
    Offset(usize, i64),
    Time(Timestamp),
}

impl Place {
    pub fn read(fields: &mut Fields, scope: &Scope) -> Self {
        let only = scope.partition.or((scope.extent.len() == 1).then_some(0));
        let (offset, time) = (fields.number("offset"), fields.time("time"));
        match (offset, only, time) {
            (Some(_), _, Some(_)) => {
                fields.refuse("time", "Give an offset or a time, and not both.")
            }
            (Some(offset), Some(partition), _) => return Self::Offset(partition, offset),
            (Some(_), None, _) if !fields.has_mistake_in(&[PARTITION]) => fields.refuse(
                "partition",
                "Each partition has its own offsets, so name one.",
            ),
            (None, _, Some(time)) => return Self::Time(time),
            _ => {}
        }
        match (scope.read(fields, "after"), scope.read(fields, "before")) {
            (Some(after), _) => Self::After(after),
            (None, before) => Self::Before(before.unwrap_or_else(|| ends(&scope.extent))),
        }
    }
}

pub(super) async fn page(
    source: &Source<'_>,
    scope: &Scope,
    place: &Place,
    fields: &Fields<'_>,
) -> Result<Records, Error> {
    let (first, last) = (starts(&scope.extent), ends(&scope.extent));
    let (cut, newer_rows) = match place {
        Place::Before(cut) => (source.nearest(scope, cut)?, 0),
        Place::After(cut) => (source.nearest(scope, cut)?, ROWS),
        Place::Offset(partition, offset) => {
            let mut place = first.clone();
            place[*partition] = *offset;
            (source.nearest(scope, &place)?, ROWS_ABOVE + 1)
        }
        Place::Time(time) => (
            scope.clip(&source.overview.seek(time.as_millisecond()).await?),
            ROWS_ABOVE + 1,
        ),
    };
    let (mut records, mut later, mut is_cut_short) =
        (Records::default(), between(&cut, &last), false);
    let mut walk_newer = async |records: &mut Records, rows| {
        let found = source.walk(later.clone(), Direction::Newer, rows).await?;
        (later, is_cut_short) = (found.left, is_cut_short || found.is_cut_short);
        records.usage.include_values_of(&found.usage);
        records.rows.splice(0..0, found.rows.into_iter().rev());
        Ok::<_, Error>(())
    };
    if newer_rows > 0 {
        walk_newer(&mut records, newer_rows).await?;
    }
    let next = records.rows.last().map(|it| (it.partition, it.offset));
    let older = source
        .walk(
            between(&first, &cut),
            Direction::Older,
            ROWS - records.rows.len(),
        )
        .await?;
    records.usage.include_values_of(&older.usage);
    records.rows.extend(older.rows);
    if matches!(place, Place::Offset(..) | Place::Time(_)) {
        records.asked_for = next;
        // Near the start, the page is filled up with newer records.
        if let missing @ 1.. = ROWS - records.rows.len() {
            walk_newer(&mut records, missing).await?;
        }
    }
    records
        .notes
        .extend(match is_cut_short || older.is_cut_short {
            true => Some(
                "Reading took too long, so records may be missing here. Load the page again."
                    .into(),
            ),
            false if records.rows.is_empty() && count(&later) > 0 => {
                Some("No older records are left. Go on to the newer ones.".into())
            }
            false => note(
                place,
                next,
                (scope, source.overview.kind),
                records.rows.is_empty(),
            ),
        });
    let link =
        |name, cut: &[i64]| fields.link(&[CHART, TABLE, PARTITION], &[(name, scope.spell(cut))]);
    if count(&older.left) > 0 {
        records.links.extend([
            ("Oldest", link("after", &first)),
            ("Older", link("before", &ends(&older.left))),
        ]);
    }
    if count(&later) > 0 {
        records
            .links
            .push(("Newer", link("after", &starts(&later))));
    }
    records
        .links
        .push(("Newest", fields.link(&[CHART, TABLE, PARTITION], &[])));
    Ok(records)
}

/// `next` is the first record from that place on.
fn note(
    place: &Place,
    next: Option<(i32, i64)>,
    (scope, kind): (&Scope, TableKind),
    is_empty: bool,
) -> Option<String> {
    match (place, next) {
        (Place::Offset(_, offset), _)
            if kind == TableKind::Latest && next.map(|it| it.1) != Some(*offset) =>
        {
            Some(format!(
                "Offset {} has no key's newest value. Look for it under Every record.",
                grouped(*offset)
            ))
        }
        (Place::Offset(partition, offset), _) if next.map(|it| it.1) != Some(*offset) => Some(
            missing(*offset, &scope.extent[*partition], next.map(|it| it.1)),
        ),
        (Place::Time(time), None) if !is_empty => Some(format!(
            "No record has come since {time}. These are the newest."
        )),
        _ if is_empty => Some(format!(
            "This {} holds no records.",
            scope.partition.map_or("topic", |_| "partition")
        )),
        _ => None,
    }
}

/// Why a partition with that `extent` has no record at this offset.
pub(super) fn missing(offset: i64, extent: &std::ops::Range<i64>, next: Option<i64>) -> String {
    let why = match offset {
        _ if offset >= extent.end => format!("is not written yet: the partition ends before {}", grouped(extent.end)),
        _ if offset < extent.start => "is gone, by retention or deletion".into(),
        _ => "is gone, or never held a record: it was compacted away or aborted, or is a transaction's marker".into(),
    };
    let next = next.map_or("No record follows it.".into(), |it| {
        format!("The next record is at offset {}.", grouped(it))
    });
    format!("Offset {} {why}. {next}", grouped(offset))
}
