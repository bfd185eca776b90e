//! Merges the partitions' matches by time. Within a partition they stay in the order of their offsets.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::lane::{Direction, Hit, Lane};
use super::reader::Reader;
use crate::format::{Criteria, SchemaUsage, Value, Way};
use crate::store::error::Error;
use crate::store::tasks::blocking;

/// Excerpts are short, and the fetches of many share a request.
const EXCERPTS_AT_ONCE: usize = 256;

#[derive(Clone)]
pub(crate) struct Sought {
    pub criteria: Criteria,
    /// By partition.
    pub offsets: Vec<Range<i64>>,
    pub direction: Direction,
    pub rows: usize,
    /// After this long, it gives what it has.
    pub patience: Duration,
}

pub(crate) struct Found<T> {
    /// In the order of the walk.
    pub rows: Vec<FoundRow<T>>,
    /// By partition, the offsets that may hold further matches.
    pub left: Vec<Range<i64>>,
    /// Time ran out, so a match that comes before these may lie in what is left.
    pub is_cut_short: bool,
    /// How many records lay in files that cannot hold the criteria's column.
    pub lacking_column: u64,
    /// Those to the criteria's column.
    pub ways: Vec<Way>,
    /// Of the files that the rows are from.
    pub usage: SchemaUsage,
}

pub(crate) struct FoundRow<T> {
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: Option<i64>,
    pub content: T,
}

/// `shorten` makes of each row what is to be kept of it, so that only one is ever whole in memory.
pub(in crate::store) async fn walk<T: Send + 'static>(
    reader: &Reader,
    mut lanes: Vec<Lane>,
    sought: &Sought,
    shorten: fn(Value) -> T,
) -> Result<Found<T>, Error> {
    let (deadline, direction) = (Instant::now() + sought.patience, sought.direction);
    let is_search = !sought.criteria.is_empty();
    // Each piece that is under way is finished after its reader has left, so a search starts few.
    let at_once = if is_search {
        reader.objects.permits.count()
    } else {
        EXCERPTS_AT_ONCE
    };
    let (mut hits, mut is_cut_short) = (Vec::new(), false);
    loop {
        let best = (0..lanes.len())
            .filter_map(|it| Some((lanes[it].hits.front()?.rank, Reverse(it))))
            .max();
        // A page looks one record further, so that it offers no next page with nothing on it.
        if hits.len() == sought.rows && (is_search || best.is_some()) {
            break;
        }
        let is_ahead = |lane: &&mut Lane| {
            lane.must_read_on() && best.is_none_or(|(rank, _)| lane.frontier >= rank)
        };
        let mut ahead = Vec::from_iter(lanes.iter_mut().filter(|_| !is_cut_short).filter(is_ahead));
        if !ahead.is_empty() {
            ahead.sort_by_key(|lane| Reverse(lane.frontier));
            let reads = Vec::from_iter(
                ahead
                    .into_iter()
                    .map(|lane| lane.read_on(reader, direction, sought.rows + 1)),
            );
            let round = stream::iter(reads)
                .buffer_unordered(at_once)
                .try_collect::<()>();
            is_cut_short = timeout_at(deadline, round)
                .await
                .ok()
                .transpose()?
                .is_none();
        } else if let Some((_, Reverse(lane))) = best {
            hits.extend(lanes[lane].hits.pop_front());
        } else {
            break;
        }
    }
    let mut usage = SchemaUsage::default();
    hits.iter()
        .for_each(|hit| usage.include_values_of(&hit.piece.usage));
    Ok(Found {
        rows: blocking(move || read(&hits, shorten)).await?,
        left: lanes.iter().map(|lane| lane.left(direction)).collect(),
        is_cut_short,
        lacking_column: lanes.iter().map(|lane| lane.lacking_column).sum(),
        ways: reader.ways().await?,
        usage,
    })
}

fn read<T>(hits: &[Hit], shorten: fn(Value) -> T) -> Result<Vec<FoundRow<T>>, Error> {
    let mut by_file = Vec::from_iter(hits.iter().enumerate());
    by_file.sort_by_key(|(_, hit)| (Arc::as_ptr(&hit.file), hit.row.position));
    let mut contents = Vec::new();
    for own in by_file.chunk_by(|a, b| Arc::ptr_eq(&a.1.file, &b.1.file)) {
        let positions = Vec::from_iter(own.iter().map(|(_, hit)| hit.row.position));
        own[0]
            .1
            .file
            .read(&positions, |row| contents.push(shorten(row)))?;
    }
    let mut rows = Vec::from_iter(by_file.into_iter().zip(contents));
    rows.sort_by_key(|((place, _), _)| *place);
    let found = rows.into_iter().map(|((_, hit), content)| FoundRow {
        partition: hit.partition,
        offset: hit.row.offset,
        timestamp_ms: hit.row.timestamp_ms,
        content,
    });
    Ok(found.collect())
}
