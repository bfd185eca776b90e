//! Remembers a chart's edges. Each costs a question to Kafka, and stays where it is once a record lies past it.

use std::time::Duration;

use moka::sync::Cache;

use crate::kafka::Bounds;
use crate::store::access::TopicId;

const MOST_EDGES: u64 = 200_000;
/// Compaction moves an edge, though by less than a chart can show.
const LIFETIME: Duration = Duration::from_secs(3600);

/// By topic, partition, leader epoch and time: the edge, and the partition's end when it was found.
#[derive(Clone)]
pub(super) struct ChartEdges(Cache<(TopicId, i32, i32, i64), (i64, i64)>);

impl Default for ChartEdges {
    fn default() -> Self {
        Self(
            Cache::builder()
                .max_capacity(MOST_EDGES)
                .time_to_live(LIFETIME)
                .build(),
        )
    }
}

impl ChartEdges {
    pub fn get(
        &self,
        topic: TopicId,
        (partition, bounds): &(i32, Bounds),
        time: i64,
    ) -> Option<i64> {
        let (edge, end) = self
            .0
            .get(&(topic, *partition, bounds.leader_epoch, time))?;
        let now = &bounds.offsets;
        (edge < end || end == now.end).then(|| edge.min(now.end).max(now.start))
    }

    pub fn keep(&self, topic: TopicId, (partition, bounds): &(i32, Bounds), time: i64, edge: i64) {
        (self.0).insert(
            (topic, *partition, bounds.leader_epoch, time),
            (edge, bounds.offsets.end),
        );
    }
}
