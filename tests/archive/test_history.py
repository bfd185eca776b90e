"""The archive's table has real snapshots: for time travel, increments and streams."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import duckdb
import polars
import pytest
from pyiceberg.exceptions import BadRequestError

from harness.clickhouse import ClickHouseError
from harness.clients import duckdb_rows
from harness.iceberg import ARCHIVE, PLANNING, pyiceberg_on
from harness.process import eventually
from harness.spark import SparkError, literal
from harness.topic import Record
from harness.trino import TrinoError
from tests.archive.support import archived, status
from tests.support import numbered, offsets

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
# The second is how ClickHouse says it.
TOO_EARLY = "before-the-oldest-snapshot|No snapshot found"


@dataclass(frozen=True)
class Moment:
    time: datetime
    snapshot: int
    rows: int

    @property
    def ms(self):
        return int(self.time.timestamp() * 1000)


def spelled(moment):
    return moment.replace(tzinfo=None).isoformat(" ", "milliseconds")


@pytest.fixture(scope="module")
def history(gateway, catalog, kept_topic):
    """A topic's name, and three moments. Before the last, the rows gained a column."""
    topic, moments = kept_topic(), []
    for rows, fields in [(10, '"a": 1'), (20, '"a": 2'), (30, '"a": 3, "b": "new"')]:
        topic.send([Record(f"{{{fields}}}")] * 10)
        archived(gateway, topic, rows)
        snapshot = catalog.load_table((ARCHIVE, topic.name)).current_snapshot().snapshot_id
        moments.append(Moment(datetime.now(UTC), snapshot, rows))
        time.sleep(0.01)
    return topic.name, moments


def assert_travels(run, table, history, by_time, by_id, error):
    """Both a scan and a count, since engines answer the second from metadata."""
    _, moments = history
    for moment in moments:
        for clause in (by_time(moment), by_id(moment)):
            rows = run(f"SELECT * FROM {table} {clause}")
            assert sorted(offsets(rows)) == list(range(moment.rows))
            assert run(f"SELECT count(*) AS n FROM {table} {clause}") == [{"n": moment.rows}]
    for selected in ("*", "count(*)"):
        with pytest.raises(error, match=TOO_EARLY):
            run(f"SELECT {selected} FROM {table} {by_time(Moment(LONG_AGO, 0, 0))}")


def test_duckdb(lake, history):
    assert_travels(
        lambda query: duckdb_rows(lake, query),
        f'lake.{ARCHIVE}."{history[0]}"',
        history,
        lambda moment: f"AT (TIMESTAMP => TIMESTAMP '{spelled(moment.time)}')",
        lambda moment: f"AT (VERSION => {moment.snapshot})",
        duckdb.Error,
    )


@pytest.mark.parametrize("name", ["spark", pytest.param("spark_3_5", marks=pytest.mark.engines)])
def test_spark(request, history, name):
    assert_travels(
        request.getfixturevalue(name).sql,
        f"lake.{ARCHIVE}.`{history[0]}`",
        history,
        lambda moment: f"TIMESTAMP AS OF '{spelled(moment.time)}'",
        lambda moment: f"VERSION AS OF {moment.snapshot}",
        SparkError,
    )


@pytest.mark.engines
def test_trino(trino, history):
    assert_travels(
        trino.sql,
        f'lake.{ARCHIVE}."{history[0]}"',
        history,
        lambda moment: f"FOR TIMESTAMP AS OF TIMESTAMP '{spelled(moment.time)} UTC'",
        lambda moment: f"FOR VERSION AS OF {moment.snapshot}",
        TrinoError,
    )


@pytest.mark.engines
def test_clickhouse(clickhouse, history):
    assert_travels(
        clickhouse.sql,
        f"lake.`{ARCHIVE}.{history[0]}`",
        history,
        lambda moment: f"SETTINGS iceberg_timestamp_ms = {moment.ms}",
        lambda moment: f"SETTINGS iceberg_snapshot_id = {moment.snapshot}",
        ClickHouseError,
    )


@pytest.mark.parametrize("properties", [{}, PLANNING])
def test_pyiceberg_and_polars(gateway, history, properties):
    name, moments = history
    table = pyiceberg_on(gateway, **properties).load_table((ARCHIVE, name))
    for moment in moments:
        assert table.snapshot_as_of_timestamp(moment.ms).snapshot_id == moment.snapshot
        for rows in (
            table.scan(snapshot_id=moment.snapshot).to_arrow().to_pylist(),
            polars.scan_iceberg(table, snapshot_id=moment.snapshot).collect().to_dicts(),
        ):
            assert sorted(offsets(rows)) == list(range(moment.rows))
    past = table.snapshot_as_of_timestamp(Moment(LONG_AGO, 0, 0).ms).snapshot_id
    for read in [
        lambda: table.scan(snapshot_id=past).count(),
        lambda: polars.scan_iceberg(table, snapshot_id=past).select(polars.len()).collect(),
    ]:
        with pytest.raises((OSError, BadRequestError), match=f"{TOO_EARLY}|no snapshot that old"):
            read()


def test_spark_reads_what_came_between_two_snapshots(spark, history):
    name, (first, second, third) = history
    for start, end in [(first, second), (second, third), (first, third)]:
        between = f"`start-snapshot-id` = '{start.snapshot}', `end-snapshot-id` = '{end.snapshot}'"
        rows = spark.sql(f"SELECT * FROM lake.{ARCHIVE}.`{name}` WITH ({between})")
        assert sorted(offsets(rows)) == list(range(start.rows, end.rows))


def test_a_stream_gets_each_record_once_while_files_are_merged(
    spark, gateway, kept_topic, tmp_path
):
    topic, copy, sent = kept_topic(), str(tmp_path / "copy"), 0
    for commits in (2, 20, 1):
        for _ in range(commits):
            topic.send(numbered([sent]))
            sent += 1
            archived(gateway, topic, sent)
        if commits > 10:
            eventually(lambda: status(gateway, topic)["files"] < 15, "a merge")
        spark.stream(f"lake.{ARCHIVE}.`{topic.name}`", copy)
        spark.sql(f"CREATE OR REPLACE TEMP VIEW copy USING parquet OPTIONS (path {literal(copy)})")
        assert sorted(offsets(spark.sql("SELECT * FROM copy"))) == list(range(sent))
