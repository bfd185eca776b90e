"""Each engine gives exact answers on a table that its load has not read."""

import itertools
import os
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import polars
import pytest

from harness.clickhouse import ClickHouse
from harness.clients import duckdb_rows
from harness.daft import Daft
from harness.gateway import ANY_PORT, binary, settings_file, start_gateway
from harness.iceberg import NAMESPACE, PLANNING, duckdb_attached, pyiceberg_on
from harness.metrics import WITH_CONTROLLER, fetched, rendered
from harness.process import LOOPBACK, free_port
from harness.spark import oauth_catalog
from harness.topic import Record
from harness.trino import start_trino
from tests.iceberg.clicks import (
    NEWEST_MS,
    PARTITIONS,
    QUERIES,
    QUOTED_TIME,
    RECENT,
    TIMES,
    answer,
    write_clicks,
)
from tests.support import WIDTH

TOPIC = "clicks"
# It has a record for each minute. Kafka proves nothing of `TOPIC` old, as its markers are new.
TIMED, MINUTES = "timed", 1200


@pytest.fixture(scope="module")
def clicks(new_topic, registry):
    new_topic(name=TIMED).send(
        Record("text", timestamp=NEWEST_MS - 60_000 * age) for age in reversed(range(MINUTES))
    )
    return write_clicks(new_topic(PARTITIONS, name=TOPIC), registry)


@pytest.fixture(scope="module")
def cold(tmp_path_factory, cluster_settings, clicks):
    """Starts a gateway with no state at the address of the last one, which engines then keep."""
    listeners = {"listeners": [f"S3://{LOOPBACK}:{free_port()}", f"CONTROL://{ANY_PORT}"]}
    topics = {"object.offsets": WIDTH, "table.files": "unmeasured"}
    # ClickHouse loads every table that it sees, and other topics would count as rendered.
    users = {"tester": {"topics": [TOPIC, TIMED]}}
    with ExitStack() as running:

        def start():
            running.close()
            folder = tmp_path_factory.mktemp("cold")
            config = settings_file(
                folder, cluster_settings, WITH_CONTROLLER | listeners, topics, users
            )
            command = [binary(), "serve", "--config", config]
            return running.enter_context(start_gateway(command, folder))

        yield start


def in_any_order(rows):
    return sorted(rows, key=lambda row: row.get("kafka_partition", 0))


def assert_exact(cold, clicks, ask, *, prunes_by_time=True, prunes_by_place=True):
    """`ask` runs each query on a gateway that has measured nothing, and then part of the topic."""
    for (name, query), is_cold in itertools.product(QUERIES.items(), [True, False]):
        gateway = cold()
        if not is_cold:
            with duckdb_attached(gateway) as lake:
                for part in ["kafka_offset BETWEEN 100 AND 199", "kafka_partition = 1"]:
                    lake.execute(f"SELECT max(id) FROM lake.kafka.{TOPIC} WHERE {part}")
            assert 0 < rendered(gateway) < len(clicks)
        assert in_any_order(ask(gateway, query, TOPIC)) == in_any_order(answer(clicks, query)), name
        if is_cold and name == "place" and prunes_by_place:
            assert rendered(gateway) < len(clicks) / 2

    gateway = cold()
    assert ask(gateway, RECENT, TIMED) == [{"n": 120}]
    assert rendered(gateway) <= (2 * 120 + WIDTH if prunes_by_time else MINUTES)


def test_duckdb(cold, clicks):
    def ask(gateway, query, topic):
        with duckdb_attached(gateway) as lake:
            return duckdb_rows(lake, query.sql(f"lake.kafka.{topic}"))

    assert_exact(cold, clicks, ask)


def planned_table(gateway, topic=TOPIC):
    return pyiceberg_on(gateway, **PLANNING).load_table((NAMESPACE, topic))


def test_pyiceberg(cold, clicks):
    def ask(gateway, query, topic):
        return answer(planned_table(gateway, topic).scan(query.row_filter()).to_arrow(), query)

    assert_exact(cold, clicks, ask)
    assert planned_table(cold()).scan().count() == len(clicks)
    assert len(planned_table(cold()).scan(limit=1000).to_arrow()) == 1000
    assert sum(planned_table(cold()).inspect.files()["record_count"].to_pylist()) == len(clicks)


def test_pyiceberg_without_the_warehouse_gets_a_measured_table(cold, clicks):
    table = pyiceberg_on(cold()).load_table((NAMESPACE, TOPIC))
    assert sum(task.file.record_count for task in table.scan().plan_files()) == len(clicks)


def test_polars(cold, clicks):
    def ask(gateway, query, topic):
        context = polars.SQLContext(t=polars.scan_iceberg(planned_table(gateway, topic)))
        return context.execute(query.sql("t", QUOTED_TIME)).collect().to_dicts()

    assert_exact(cold, clicks, ask)


def test_spark(cold, clicks, each_spark):
    for setting, value in oauth_catalog("cold", cold()).items():
        each_spark.sql(f"SET `{setting}` = `{value}`")
    assert_exact(
        cold, clicks, lambda _, query, topic: each_spark.sql(query.sql(f"cold.kafka.{topic}"))
    )


@pytest.mark.engines
def test_trino(cold, clicks, tmp_path):
    def ask(_, query, topic):
        # Only after this long does Trino check whether a connection led to the last gateway.
        time.sleep(2.1)
        return trino.sql(query.sql(f"lake.kafka.{topic}"))

    with start_trino(tmp_path, cold()) as trino:
        assert_exact(cold, clicks, ask)


@pytest.mark.engines
def test_clickhouse(cold, clicks):
    def ask(gateway, query, topic):
        return ClickHouse(gateway).sql(query.sql(f"lake.`kafka.{topic}`"))

    assert_exact(cold, clicks, ask, prunes_by_time=False)


@pytest.mark.engines
def test_daft(cold, clicks):
    def ask(gateway, query, topic):
        if query == RECENT:
            return Daft(gateway, topic).count_rows(TIMES["after"])
        return Daft(gateway, topic).sql(query.sql("t", "TIMESTAMP '{:%Y-%m-%d %H:%M:%S +0000}'"))

    # Daft first plans the whole table, to look for delete files.
    assert_exact(cold, clicks, ask, prunes_by_time=False, prunes_by_place=False)
    assert Daft(cold(), TOPIC).count_rows() == [{"n": len(clicks)}]


def test_with_default_settings_the_last_hour_costs_a_part_of_the_topic(serve, new_topic):
    topic, now = new_topic(), datetime.now(UTC)
    count, size = 4000, 20_000
    times = (now - timedelta(minutes=count - at - 0.5) for at in range(count))
    topic.send(Record(os.urandom(size), timestamp=int(it.timestamp() * 1000)) for it in times)
    gateway = serve(WITH_CONTROLLER).gateway
    last_hour = f"kafka_timestamp > TIMESTAMPTZ '{now - timedelta(hours=1)}'"
    with duckdb_attached(gateway) as lake:
        query = f'SELECT count(*) FROM lake.kafka."{topic.name}" WHERE {last_hour}'
        assert lake.sql(query).fetchall() == [(60,)]
    assert fetched(gateway) < count * size / 8
