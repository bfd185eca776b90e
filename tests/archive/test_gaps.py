"""What the archive has missed is named, and is never passed over in silence."""

import json
import signal

import duckdb
import pytest
from pyiceberg.table import StaticTable

from harness.faults import leaders, lost_in_an_election
from harness.gateway import admin
from harness.iceberg import ARCHIVE, LATEST, NAMESPACE, ROOT, Rest, duckdb_attached
from harness.kafka import start_kafka
from harness.metrics import metric
from harness.minio import file_io
from harness.process import eventually
from harness.topic import Record, Topic, producer
from tests.archive.support import archived, assert_values, command, rows_in, status
from tests.iceberg.support import arrow_rows
from tests.support import IMPATIENT, column, numbered


def assert_loads_fail(gateway, topic, *causes):
    for namespace in (NAMESPACE, LATEST, ARCHIVE):
        reply = Rest(gateway).send(f"{ROOT}/namespaces/{namespace}/tables/{topic.name}")
        assert reply.status == 400
        for cause in (*causes, f"sakia admin archive-accept-gap {topic.name}"):
            assert cause in json.loads(reply.body)["error"]["message"]


def test_retention_overtakes_the_archiver(archiving, new_topic, place):
    topic = new_topic()
    topic.send(numbered(range(10)))
    first = archiving(topic, place.settings)
    archived(first, topic, 10)
    assert first.process.stop() == 0
    topic.send(numbered(range(10, 30)))
    topic.delete_records(0, 25)

    gateway = archiving(topic, place.settings)
    assert_loads_fail(gateway, topic, "offsets 10 to 25 of partition 0")
    [gap] = archived(gateway, topic, 15)["gaps"]
    assert gap["offsets"] == {"start": 10, "end": 25}
    eventually(lambda: metric(gateway, "sakia_archive_gaps", topic=topic.name) == 1, "the metric")
    with duckdb_attached(gateway) as lake:
        with pytest.raises(duckdb.Error, match="archive-accept-gap"):
            rows_in(lake, NAMESPACE, topic)
        answer = command(gateway, "archive-accept-gap", topic.name)
        assert (answer["gaps"], answer["accepted_gaps"]) == ([], [gap])
        assert_values(lake, topic, [*range(10), *range(25, 30)])
    assert "no gap" in admin(gateway.listener(1).url, "archive-accept-gap", topic.name).stderr


def test_a_topic_that_is_created_again_starts_a_new_table(
    gateway, lake, minio, kept_topic, new_topic
):
    topic = kept_topic()
    topic.send(numbered(range(5)))
    old = archived(gateway, topic, 5)["location"]
    topic.delete()
    topic = new_topic(name=topic.name)
    topic.send(numbered([7, 8]))
    assert archived(gateway, topic, 2)["location"] != old
    assert_values(lake, topic, [7, 8])
    rows = arrow_rows(StaticTable.from_metadata(old, file_io(minio)).scan().to_arrow())
    assert column(rows, "value") == list("01234")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Broker 1 is the only controller, so faults strike the others."""
    quick = {"broker.heartbeat.interval.ms": "500", "broker.session.timeout.ms": "6000"}
    with start_kafka(tmp_path_factory.mktemp("faulty"), size=3, extra=quick) as cluster:
        yield cluster


def test_records_that_an_election_lost_are_not_mixed_with_real_ones(archiving, prefix, cluster):
    config = {"unclean.leader.election.enable": "true"}
    topic = Topic(cluster, producer(cluster), "unclean", config=config, replicas=[2, 3])
    gateway = archiving(topic, prefix.settings | {"bootstrap.servers": cluster.brokers[0].address})
    topic.send([Record("kept")] * 50)
    with lost_in_an_election(topic, leader=2, follower=3):
        topic.send([Record("lost")] * 50)
        archived(gateway, topic, 100)
    written = topic.send([Record("other")] * 70, producer(cluster))
    assert written[0].offset() == 50

    assert_loads_fail(gateway, topic, "election")
    [gap] = archived(gateway, topic, 120)["gaps"]
    assert gap["offsets"] == {"start": 50, "end": 100}
    command(gateway, "archive-accept-gap", topic.name)
    with duckdb_attached(gateway) as lake:
        assert_values(lake, topic, ["kept"] * 50 + ["other"] * 70)


def test_a_partition_without_a_leader_leaves_the_others_to_be_archived(archiving, prefix, cluster):
    """Comes last, since the broker stays dead."""
    topic = Topic(cluster, producer(cluster), "spread", partitions=3)
    assert leaders(topic) == {1, 2, 3}
    topic.send(Record("value", partition=partition) for partition in range(3))
    cluster.brokers[2].process.stop(signal.SIGKILL)
    settings = prefix.settings | {"bootstrap.servers": cluster.brokers[0].address}
    gateway = archiving(topic, settings, gateway=IMPATIENT)
    archived(gateway, topic, 2)
    eventually(lambda: status(gateway, topic)["error"], "the third partition's error")
