//! Forgets what can no longer be read, or is unlikely to be, so that the state folder stays bounded.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::disk::{Disk, State};
use super::entries::{IndexEntry, IndexKey, Measurement, Oversize};
use crate::store::access::Observations;
use crate::store::error::Error;
use crate::store::view::ObjectId;

const HOUR: Duration = Duration::from_secs(3600);
/// A day, and an hour more because not every load notes its time.
const SNAPSHOT_LIFETIME: Duration = HOUR.saturating_mul(25);
const MONTH: Duration = HOUR.saturating_mul(30 * 24);

/// A piece of this size is not quick to render again.
pub(in crate::store) const LARGE_BYTES: u64 = 16 << 20;

/// A sweep reads the whole index. It comes this soon after records were seen to be removed or while a grace holds
/// some back, and else hourly.
const SWEEP_DELAY: Duration = Duration::from_secs(20);
/// After a sweep the gateway rests this many times as long as the sweep took.
const REST_FACTOR: u32 = 100;

/// Waits until a sweep is due, for ever and again, and tells `forgotten` what each removed.
pub(in crate::store) async fn sweep_in_turn<F: Future<Output = Result<(), Error>>>(
    state: &State,
    observations: &Observations,
    forgotten: impl Fn(Vec<IndexKey>) -> F,
) {
    let (mut last_sweep, mut rest, mut has_spared) = (Instant::now(), SWEEP_DELAY, false);
    loop {
        tokio::time::sleep(rest).await;
        let is_urgent = observations.has_removals() || has_spared || state.grace().has_replaced();
        if !is_urgent && last_sweep.elapsed() < HOUR {
            continue;
        }
        last_sweep = Instant::now();
        let swept = async {
            let swept = sweep(state, observations, SystemTime::now()).await?;
            has_spared = swept.has_spared;
            forgotten(swept.keys).await
        };
        if let Err(error) = swept.await {
            tracing::warn!(%error, "cannot tidy the index");
        }
        rest = SWEEP_DELAY.max(last_sweep.elapsed() * REST_FACTOR);
    }
}

pub(in crate::store) struct Swept {
    pub keys: Vec<IndexKey>,
    /// Some records that Kafka has removed stay on disk for their grace.
    has_spared: bool,
}

pub(in crate::store) async fn sweep(
    state: &State,
    observations: &Observations,
    now: SystemTime,
) -> Result<Swept, Error> {
    let observed = observations.take();
    let work = move |disk: &Disk| {
        let Disk { index, cache } = disk;
        for (id, hash) in index.grace.expire(now) {
            cache.discard(&id, hash);
        }
        let (views_in_use, has_spared) = (index.views_in_use(now, now - MONTH)?, Cell::new(false));
        let is_useless = |id: &ObjectId, measurement: &Measurement| {
            let (topic, archived) = (measurement.topic_id, measurement.archived_since_ms);
            if archived.is_none() && observed.is_removed(topic, id.partition, id.range.start) {
                let has_grace = index.grace.covers(id, now)
                    && !observed.has_erasure_since(topic, measurement.freshness.taken_at);
                has_spared.set(has_spared.get() || has_grace);
                return !has_grace;
            }
            let age = now
                .duration_since(measurement.freshness.taken_at)
                .unwrap_or_default();
            observed.is_deleted(topic)
                || archived.is_some_and(|oldest_ms| observed.is_erased(topic, oldest_ms))
                || (age > MONTH && !views_in_use.contains(&id.view))
                || (age > uncached_lifetime(id, measurement) && !cache.holds(id, measurement.hash))
        };
        // A listing that has begun goes on with the pieces of a cell that retention has cut into.
        let is_useless_oversize = |id: &ObjectId, Oversize { topic_id, .. }: &Oversize| {
            let is_removed = observed.is_removed(*topic_id, id.partition, id.range.end - 1);
            (is_removed && !index.grace.covers(id, now))
                || observed.is_deleted(*topic_id)
                || !views_in_use.contains(&id.view)
        };
        let keys = index.useless(
            is_useless,
            is_useless_oversize,
            (now - SNAPSHOT_LIFETIME, now - MONTH),
        )?;
        let tombstones: Vec<_> = keys.iter().cloned().map(IndexEntry::Tombstone).collect();
        disk.retire(index.put(&tombstones)?);
        index.forget_idle_cutoffs()?;
        tracing::debug!(entries = keys.len(), "swept the index");
        let has_spared = has_spared.get();
        Ok(Swept { keys, has_spared })
    };
    state.on_disk(work).await
}

/// How long a measurement is worth keeping without its file.
fn uncached_lifetime(id: &ObjectId, measurement: &Measurement) -> Duration {
    let (length, cell_width) = (id.range.end - id.range.start, measurement.cell_width);
    let is_aligned = id.range.start % length == 0;
    // A tail from offset 0 looks aligned at any length, and so does a short one at many offsets.
    let is_round = length % 1000 == 0;
    let is_table_piece = [cell_width / 10, cell_width / 100].contains(&length);
    let is_piece_of_large_cell =
        measurement.size >= LARGE_BYTES && length == 10_i64.pow(length.ilog10());
    // A small archived file is soon merged into another.
    let is_of_large_archived_file =
        measurement.archived_since_ms.is_some() && measurement.size >= LARGE_BYTES / 4;
    if is_of_large_archived_file || (is_aligned && (length == cell_width || is_piece_of_large_cell))
    {
        Duration::MAX
    } else if is_aligned && is_round && !is_table_piece {
        // It is a cell of another width.
        MONTH
    } else {
        // A live topic makes new pieces and tails with every load, and each is quick to render again.
        HOUR
    }
}
