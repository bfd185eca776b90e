//! Proves how old a partition's records are at most, without reading them.
//!
//! Kafka gives the first offset that is stamped at or after a time, so all before it is older. Nothing proves how new a
//! record is at least, since any may be late.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::kafka::Bounds;
use crate::store::access::AuthorizedTopic;
use crate::store::error::Error;

const QUESTIONS_AT_ONCE: usize = 6;
/// The rungs are this far apart at first, and twice as far after every two.
const LEAST_STEP_MS: i64 = 15_000;
/// That reaches back for over a year.
const DOUBLINGS: u32 = 21;

#[derive(Clone, Default)]
pub(super) struct Ladder {
    /// Of each partition when it was asked. Another leader may have other records.
    leader_epochs: Vec<i32>,
    /// By time: for each partition, an offset before which all is older.
    rungs: BTreeMap<i64, Arc<[i64]>>,
}

impl Ladder {
    /// Times before `newest_ms`, each at most five thirds as long ago as the next. They are round, so that most
    /// stay the same from one load to the next.
    pub fn times_before(newest_ms: i64) -> Vec<i64> {
        let steps = (0..DOUBLINGS).map(|doublings| LEAST_STEP_MS << doublings);
        let times = steps.flat_map(|step| [2, 3].map(|count| (newest_ms / step - count) * step));
        times.collect()
    }

    /// The ladder of these `times`, for which Kafka is asked unless this one has them. `bounds` must be known first.
    pub async fn with_rungs(
        &self,
        topic: &AuthorizedTopic,
        bounds: &[Bounds],
        mut times: Vec<i64>,
    ) -> Result<Self, Error> {
        let leader_epochs = Vec::from_iter(bounds.iter().map(|one| one.leader_epoch));
        let known = Some(&self.rungs).filter(|_| self.leader_epochs == leader_epochs);
        times.retain(|&time| time > 0);
        times.sort_unstable();
        times.dedup();
        let rung = |time| async move {
            if let Some(offsets) = known.and_then(|rungs| rungs.get(&time)) {
                return Ok((time, Arc::clone(offsets)));
            }
            Ok::<_, Error>((
                time,
                Box::pin(topic.proved_older(bounds, time)).await?.into(),
            ))
        };
        let rungs = stream::iter(times)
            .map(rung)
            .buffer_unordered(QUESTIONS_AT_ONCE);
        Ok(Self {
            rungs: rungs.try_collect().await?,
            leader_epochs,
        })
    }

    /// Kafka's answers are about the records that it still has. If the first of those is new enough already, the ones that
    /// went between the `earlier` bounds and the `present` ones may have been too.
    pub fn allow_for_removals(&mut self, earlier: &[Bounds], present: &[Bounds]) {
        for offsets in self.rungs.values_mut() {
            let all = Arc::make_mut(offsets).iter_mut().zip(earlier).zip(present);
            for ((offset, earlier), present) in all {
                if *offset <= present.offsets.start {
                    *offset = earlier.offsets.start;
                }
            }
        }
    }

    /// The earliest time that all of a partition's records below `end` are proved to be older than.
    pub fn before_ms(&self, partition: i32, end: i64) -> Option<i64> {
        let reaches = |offsets: &[i64]| offsets.get(partition as usize) >= Some(&end);
        (self.rungs.iter()).find_map(|(time, offsets)| reaches(offsets).then_some(*time))
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.rungs.len() * self.leader_epochs.len() * size_of::<i64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_age_from_a_minute_to_a_year_has_a_rung_within_twice_that_age() {
        for newest_ms in (0..50).map(|number| 1_800_000_000_000 + number * 987_654_321) {
            let times = Ladder::times_before(newest_ms);
            let ages = std::iter::successors(Some(60_000), |age| Some(age + age / 7));
            for age in ages.take_while(|&age| age < 365 * 86_400_000) {
                let fits = |time: &i64| (age..=age * 5 / 3).contains(&(newest_ms - time));
                assert!(times.iter().any(fits), "{age} ms before {newest_ms}");
            }
        }
    }
}
