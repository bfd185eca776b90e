"""Erased records leave every file, snapshot and cache."""

import time

import pytest

from harness.clients import parquet_rows
from harness.gateway import admin
from harness.iceberg import ARCHIVE, LATEST, NAMESPACE, duckdb_attached, pyiceberg_on
from harness.process import eventually
from harness.topic import Record
from tests.archive.support import archived, assert_values, command, empty_kafka, rows_in
from tests.iceberg.support import arrow_rows
from tests.support import column

# 2024-01-01 and 2024-03-01.
OLD_MS, NEW_MS = 1_704_067_200_000, 1_709_251_200_000
FOREVER = {"retention.ms": "-1"}
# Then a value can be found in a file's bytes.
PLAIN = {"parquet.codec": "null"}


def stored_values(place):
    files = [url for url in place.urls() if url.endswith(".parquet")]
    return {row["value"] for url in files for row in parquet_rows(place.read(url))}


def test_an_admin_erases_what_came_before_a_day(archiving, new_topic, place, tmp_path):
    topic = new_topic(config=FOREVER)
    gateway = archiving(topic, place.settings, PLAIN)
    old, new = Record("a-secret", "a", timestamp=OLD_MS), Record("stays", "b", timestamp=NEW_MS)
    topic.send([old])
    archived(gateway, topic, 1)
    topic.send([new, old])
    archived(gateway, topic, 3)
    empty_kafka(topic)
    before = pyiceberg_on(gateway).load_table((NAMESPACE, topic.name))
    assert len(before.scan().to_arrow()) == 3

    with duckdb_attached(gateway) as lake:
        assert len(rows_in(lake, LATEST, topic)) == 2
        assert (
            command(gateway, "archive-erase", topic.name, "--before", "2024-02-01")["records"] == 1
        )
        assert_values(lake, topic, ["stays"])
        assert column(rows_in(lake, LATEST, topic), "value") == ["stays"]
    with pytest.raises(OSError, match="erased"):
        before.scan().to_arrow()
    table = pyiceberg_on(gateway).load_table((ARCHIVE, topic.name))
    # The first stands for the time before the archive.
    for snapshot in table.snapshots()[1:]:
        rows = arrow_rows(table.scan(snapshot_id=snapshot.snapshot_id).to_arrow())
        assert set(column(rows, "value")) <= {"stays"}
    assert stored_values(place) == {"stays"}
    cached = [path.read_bytes() for path in tmp_path.glob("home-*/state/cache/files/*")]
    assert not any(b"a-secret" in content for content in [*map(place.read, place.urls()), *cached])


def test_records_go_at_the_age_that_is_set(archiving, new_topic, place):
    topic, now = new_topic(), int(time.time() * 1000)
    topic.send([Record("old", timestamp=now), Record("young", timestamp=now + 600_000)])
    gateway = archiving(topic, place.settings, {"archive.retention.ms": 5000})
    archived(gateway, topic, 2)
    empty_kafka(topic)
    archived(gateway, topic, 1)
    eventually(lambda: sum(url.endswith(".parquet") for url in place.urls()) == 1, "a deletion")
    assert stored_values(place) == {"young"}
    with duckdb_attached(gateway) as lake:
        assert_values(lake, topic, ["young"])


@pytest.mark.parametrize(
    ("before", "cause"),
    [("2024-02-01T10:30", "zone"), ("01/02/2024", "such as"), ("9000-01-01", "still to come")],
)
def test_a_doubtful_time_erases_nothing(gateway, lake, kept_topic, before, cause):
    topic = kept_topic(config=FOREVER)
    topic.send([Record("old", timestamp=OLD_MS)])
    archived(gateway, topic, 1)
    result = admin(gateway.listener(1).url, "archive-erase", topic.name, "--before", before)
    assert result.returncode > 0
    assert cause in result.stderr
    assert_values(lake, topic, ["old"])
