//! What the store counts for the gateway's metrics.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub(crate) struct Counters {
    pub(super) fetched_bytes: Counter,
    pub(super) rendered_records: Counter,
    bad_records: ByTopic,
    topic_fetched_bytes: ByTopic,
    pub(super) topic_requests: ByTopic,
    pub(super) cache_hits: Counter,
    pub(super) cache_misses: Counter,
    pub(super) shared_failures: Counter,
    pub(super) shared_skipped: Counter,
    pub(super) shared_dropped: Counter,
    pub(super) renders_waiting: Gauge,
    pub(super) renders_running: Gauge,
    pub(super) archive: ArchiveCounters,
}

/// A cluster and a topic.
type Labels = [(&'static str, String); 2];

fn labels(cluster: &str, topic: &str) -> Labels {
    [("cluster", cluster.to_owned()), ("topic", topic.to_owned())]
}

/// The first topics get a series each, and all later ones share one in each cluster.
const MOST_TOPICS: usize = 1_000;
/// No topic's name has brackets.
const OTHER_TOPICS: &str = "(other)";

#[derive(Clone, Default)]
pub(super) struct ByTopic {
    family: Family<Labels, Counter>,
    named: Arc<Mutex<usize>>,
}

impl ByTopic {
    pub fn add(&self, cluster: &str, topic: &str, count: u64) {
        let own = labels(cluster, topic);
        if self.family.get(&own).map(|it| it.inc_by(count)).is_some() {
            return;
        }
        let mut named = self.named.lock();
        let is_known = self.family.get(&own).is_some();
        let has_room = !is_known && *named < MOST_TOPICS;
        *named += usize::from(has_room);
        let series = if is_known || has_room {
            own
        } else {
            labels(cluster, OTHER_TOPICS)
        };
        self.family.get_or_create(&series).inc_by(count);
    }
}

const ARCHIVE_LEVELS: [(&str, &str); 3] = [
    (
        "archive_lag_offsets",
        "Offsets that Kafka had beyond the archive at the last look",
    ),
    (
        "archive_lag_seconds",
        "Time since the archive last had all that Kafka had",
    ),
    (
        "archive_gaps",
        "Gaps in the archive that no admin has accepted",
    ),
];

#[derive(Clone, Default)]
pub(super) struct ArchiveCounters {
    /// As [`ARCHIVE_LEVELS`] names them.
    levels: [Family<Labels, Gauge>; 3],
    failures: Family<Labels, Counter>,
}

impl ArchiveCounters {
    pub fn note(&self, cluster: &str, topic: &str, levels: [u64; 3], has_failed: bool) {
        let labels = labels(cluster, topic);
        for (family, level) in self.levels.iter().zip(levels) {
            family.get_or_create(&labels).set(level.cast_signed());
        }
        self.failures
            .get_or_create(&labels)
            .inc_by(has_failed.into());
    }

    pub fn forget(&self, cluster: &str, topic: &str) {
        let labels = labels(cluster, topic);
        for family in &self.levels {
            family.remove(&labels);
        }
        self.failures.remove(&labels);
    }
}

impl Counters {
    /// Only a topic that has such records gets a series.
    pub(super) fn count_bad_records(&self, cluster: &str, topic: &str, count: u64) {
        if count > 0 {
            self.bad_records.add(cluster, topic, count);
        }
    }

    pub(super) fn count_fetch(&self, cluster: &str, topic: &str, bytes: u64) {
        self.fetched_bytes.inc_by(bytes);
        self.topic_fetched_bytes.add(cluster, topic, bytes);
    }

    pub fn register(&self, registry: &mut Registry) {
        for (name, help, counter) in [
            (
                "kafka_fetched_bytes",
                "Bytes of record batches that Kafka sent for renders",
                &self.fetched_bytes,
            ),
            (
                "rendered_records",
                "Records written into objects",
                &self.rendered_records,
            ),
            (
                "cache_hits",
                "Reads served from a cached file",
                &self.cache_hits,
            ),
            (
                "cache_misses",
                "Reads that waited for a render",
                &self.cache_misses,
            ),
            (
                "shared_index_failures",
                "Failed tries to write or read the shared index",
                &self.shared_failures,
            ),
            (
                "shared_index_skipped",
                "Entries of the shared index that were corrupt or too new",
                &self.shared_skipped,
            ),
            (
                "shared_index_dropped",
                "Entries that did not fit the queue or the shared index",
                &self.shared_dropped,
            ),
        ] {
            registry.register(name, help, counter.clone());
        }
        for (name, help, counters) in [
            (
                "rendered_bad_records",
                "Records written into objects with a kafka_error",
                &self.bad_records,
            ),
            (
                "topic_fetched_bytes",
                "Bytes of record batches that Kafka sent",
                &self.topic_fetched_bytes,
            ),
            (
                "topic_requests",
                "Requests of users who may read the topic",
                &self.topic_requests,
            ),
        ] {
            registry.register(name, help, counters.family.clone());
        }
        for ((name, help), family) in ARCHIVE_LEVELS.into_iter().zip(&self.archive.levels) {
            registry.register(name, help, family.clone());
        }
        registry.register(
            "archive_failures",
            "Rounds of archiving or of its upkeep that failed",
            self.archive.failures.clone(),
        );
        registry.register(
            "renders_waiting",
            "Renders that wait for a slot",
            self.renders_waiting.clone(),
        );
        registry.register(
            "renders_running",
            "Renders that hold a slot",
            self.renders_running.clone(),
        );
    }
}

/// Counts as one in a gauge for as long as it lives.
pub(crate) struct Counted(Gauge);

impl Counted {
    pub fn in_gauge(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_past_the_limit_share_one_series() {
        let counters = ByTopic::default();
        for topic in (0..MOST_TOPICS + 5).chain([0]) {
            counters.add("kafka", &topic.to_string(), 2);
        }
        let count = |topic| {
            counters
                .family
                .get(&labels("kafka", topic))
                .map(|it| it.get())
        };
        assert_eq!(
            ["0", "999", "1000", OTHER_TOPICS].map(count),
            [Some(4), Some(2), None, Some(10)]
        );
    }
}
