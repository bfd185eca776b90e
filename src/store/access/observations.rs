//! What Kafka has last told any user about each topic.
//!
//! The gateway need not have a login of its own, so this is how it learns of elections, retention and deleted topics.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::kafka::Bounds;

pub(in crate::store) type TopicId = [u8; 16];

#[derive(Default)]
pub(in crate::store) struct Observations(Mutex<Observed>);

#[derive(Clone, Default)]
pub(in crate::store) struct Observed {
    /// By the names of the cluster and the topic.
    ids: HashMap<(String, String), TopicId>,
    partitions: HashMap<(TopicId, i32), ObservedPartition>,
    /// The time before which a topic's archive has been erased, and when that was learned.
    erasures: HashMap<TopicId, (i64, SystemTime)>,
    /// These two are since the last [`Observations::take`].
    deleted: HashSet<TopicId>,
    has_removals: bool,
}

#[derive(Clone)]
pub(super) struct ObservedPartition {
    pub bounds: Bounds,
    /// When these bounds were first seen. All readable records were written before then.
    pub since: Instant,
}

impl Observations {
    /// `id` is `None` if there is no topic of that name.
    pub(super) fn note_topic(&self, cluster: &str, name: &str, id: Option<TopicId>) {
        let (mut observed, key) = (self.0.lock(), (cluster.to_owned(), name.to_owned()));
        let earlier = match id {
            Some(id) => observed.ids.insert(key, id),
            None => observed.ids.remove(&key),
        };
        if let Some(gone) = earlier.filter(|earlier| Some(*earlier) != id) {
            observed.deleted.insert(gone);
            observed.partitions.retain(|(topic, _), _| *topic != gone);
            observed.has_removals = true;
        }
    }

    pub(super) fn note_bounds(&self, topic: TopicId, partition: i32, bounds: &Bounds) {
        let mut observed = self.0.lock();
        let last = observed.partitions.remove(&(topic, partition));
        let last_start = last.as_ref().map_or(0, |last| last.bounds.offsets.start);
        observed.has_removals |= last_start != bounds.offsets.start;
        let now = || ObservedPartition {
            bounds: bounds.clone(),
            since: Instant::now(),
        };
        let present = last
            .filter(|last| last.bounds == *bounds)
            .unwrap_or_else(now);
        observed.partitions.insert((topic, partition), present);
    }

    pub(super) fn partition(&self, topic: TopicId, partition: i32) -> Option<ObservedPartition> {
        self.0.lock().partitions.get(&(topic, partition)).cloned()
    }

    pub fn note_erasure(&self, topic: TopicId, before_ms: i64) {
        self.0
            .lock()
            .erasures
            .insert(topic, (before_ms, SystemTime::now()));
    }

    /// Whether records were seen to be removed since the last [`Self::take`].
    pub fn has_removals(&self) -> bool {
        self.0.lock().has_removals
    }

    pub fn take(&self) -> Observed {
        let mut observed = self.0.lock();
        let taken = observed.clone();
        (observed.deleted, observed.has_removals) = Default::default();
        taken
    }
}

impl Observed {
    pub fn is_deleted(&self, topic: TopicId) -> bool {
        self.deleted.contains(&topic)
    }

    /// Whether an archived file with a record of that time has been erased.
    pub fn is_erased(&self, topic: TopicId, time_ms: i64) -> bool {
        self.erasures.get(&topic).is_some_and(|it| time_ms < it.0)
    }

    pub fn has_erasure_since(&self, topic: TopicId, time: SystemTime) -> bool {
        self.erasures.get(&topic).is_some_and(|it| time <= it.1)
    }

    /// Whether the partition starts above `offset`.
    pub fn is_removed(&self, topic: TopicId, partition: i32, offset: i64) -> bool {
        let last = self.partitions.get(&(topic, partition));
        last.is_some_and(|last| offset < last.bounds.offsets.start)
    }
}
