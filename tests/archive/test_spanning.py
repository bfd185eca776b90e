"""A topic's tables span the archive and Kafka, and have each record once."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.clients import duckdb_rows
from harness.iceberg import ARCHIVE, LATEST, NAMESPACE, PLANNING, duckdb_attached, pyiceberg_on
from harness.metrics import fetched, rendered
from harness.process import eventually
from harness.topic import Record
from tests.archive.support import archived, assert_values, empty_kafka, rows_in, status
from tests.expected import assert_rows
from tests.iceberg.support import by_polars, by_pyiceberg
from tests.samples import SAMPLES, write_sample
from tests.support import Transactions, column, numbered, offsets


def test_a_new_gateway_reads_what_kafka_has_dropped(archiving, new_topic, place):
    topic = new_topic(partitions=2)
    topic.send(numbered(range(250)) + numbered(range(1000, 1030), 1))
    first = archiving(topic, place.settings)
    archived(first, topic, 280)
    assert first.process.stop() == 0
    topic.delete_records(0, 130)

    second = archiving(topic, place.settings, {"archive.interval.ms": 3_600_000})
    archived(second, topic, 280)
    with duckdb_attached(second) as lake:
        assert_values(lake, topic, [*range(250), *range(1000, 1030)])
        assert rendered(second) == 0
        topic.send(numbered(range(250, 260)))
        expected = list(map(str, [*range(260), *range(1000, 1030)]))
        assert column(rows_in(lake, NAMESPACE, topic), "value") == expected
    for catalog in (pyiceberg_on(second), pyiceberg_on(second, **PLANNING)):
        assert column(by_pyiceberg(catalog, topic.name), "value") == expected
    assert (rendered(second), status(second, topic)["records"]) == (10, 280)


def test_archived_records_cost_the_brokers_nothing(archiving, new_topic, prefix):
    topic = new_topic()
    topic.send(numbered(range(5000)))
    writer = archiving(topic, prefix.settings)
    archived(writer, topic, 5000)
    reader = archiving(topic, prefix.settings)
    with duckdb_attached(reader) as lake:
        assert_values(lake, topic, range(5000))
    assert fetched(reader) == 0 < fetched(writer)


def from_pyiceberg(seen, expected):
    """It gives a null list or map of structs as an empty one."""
    return None if expected is None and seen in ([], {}) else seen


@pytest.mark.parametrize("name", SAMPLES)
def test_every_sample_from_the_archive_alone(gateway, lake, catalog, kept_topic, registry, name):
    sample = write_sample(kept_topic(), registry, name)
    archived(gateway, sample.topic, len(sample.rows))
    empty_kafka(sample.topic)
    assert_rows(rows_in(lake, NAMESPACE, sample.topic), sample.table_rows)
    assert_rows(by_pyiceberg(catalog, sample.topic.name), sample.table_rows, from_pyiceberg)
    assert_rows(by_polars(catalog, sample.topic.name), sample.table_rows)
    assert offsets(rows_in(lake, ARCHIVE, sample.topic)) == list(range(len(sample.rows)))
    # The shared gateway would go on polling it.
    sample.topic.delete()


def test_newest_values_outlive_retention(gateway, lake, kept_topic):
    topic = kept_topic()
    topic.send(Record(f"old {key}", key) for key in "abc")
    archived(gateway, topic, 3)
    empty_kafka(topic)
    topic.send([Record("new a", "a"), Record(None, "b")])
    assert column(rows_in(lake, LATEST, topic), "value") == ["old c", "new a"]


def test_only_committed_records_are_archived(gateway, lake, kept_topic):
    topic = kept_topic()
    transactions = Transactions(topic, "writer")
    for value, finish in [(1, transactions.commit), (2, transactions.abort)]:
        transactions.begin(str(value))
        finish()
    transactions.begin("3")
    archived(gateway, topic, 1)
    assert_values(lake, topic, [1])
    transactions.commit()
    archived(gateway, topic, 2)
    assert_values(lake, topic, [1, 3])


def test_two_gateways_that_are_killed_in_turn_archive_each_record_once(archiving, new_topic, place):
    topic, sent = new_topic(partitions=3), 0

    def write(first):
        """A fixed number of batches, so that a slow machine does not get more commits to read."""
        for batch in range(first, first + 600, 30):
            topic.send(Record(str(n), partition=n % 3) for n in range(batch, batch + 30))
            time.sleep(0.02)
        return batch + 30

    def start():
        return archiving(topic, place.settings, {"archive.interval.ms": 100})

    def count_without_repeats(gateway, namespace):
        query = f"""SELECT count(*) AS n, count(DISTINCT value) AS different,
                max(kafka_offset) + 1 AS last
            FROM lake.{namespace}."{topic.name}" GROUP BY kafka_partition"""
        with duckdb_attached(gateway) as lake:
            rows = duckdb_rows(lake, query)
        assert column(rows, "n") == column(rows, "different") == column(rows, "last")
        return sum(column(rows, "n"))

    gateways = [start(), start()]
    eventually(lambda: "records" in status(gateways[0], topic), "the archive to begin")
    with ThreadPoolExecutor() as pool:
        for turn in range(10):
            writing = pool.submit(write, sent)
            time.sleep(0.1 + 0.037 * turn)
            gateways[turn % 2].process.stop(signal.SIGKILL)
            gateways[turn % 2] = start()
            assert count_without_repeats(gateways[turn % 2], NAMESPACE) >= sent
            count_without_repeats(gateways[turn % 2], ARCHIVE)
            sent = writing.result()
    for gateway in gateways:
        archived(gateway, topic, sent)
    empty_kafka(topic)
    assert count_without_repeats(start(), NAMESPACE) == sent
    assert count_without_repeats(gateways[0], ARCHIVE) == sent
