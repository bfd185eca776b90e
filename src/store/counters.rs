//! What the store counts for the gateway's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub(crate) struct Counters {
    pub(super) fetched_bytes: Counter,
    pub(super) rendered_records: Counter,
    bad_records: Family<Labels, Counter>,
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
            self.bad_records
                .get_or_create(&labels(cluster, topic))
                .inc_by(count);
        }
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
        registry.register(
            "rendered_bad_records",
            "Records written into objects with a kafka_error",
            self.bad_records.clone(),
        );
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
