"""Real Debezium captures a real PostgreSQL, and the table of newest values is the source table."""

from contextlib import suppress

import pytest
from psycopg.types.string import TextLoader

from harness.clients import duckdb_rows
from harness.connect import JSON_CONVERTER, avro_converter
from harness.debezium import start_debezium, start_postgres
from harness.iceberg import LATEST
from harness.process import eventually
from harness.topic import Topic, producer
from tests.iceberg.support import arrow_rows

pytestmark = pytest.mark.engines

TABLE = """
CREATE TABLE customers (
    id int PRIMARY KEY, name text NOT NULL, active boolean, tags text[], notes text, score float8,
    balance numeric(12, 2), born date, seen timestamptz, due timestamp, token uuid, photo bytea
);
ALTER TABLE customers ALTER notes SET STORAGE EXTERNAL;
"""
INSERT = """
INSERT INTO customers
SELECT n, 'Zoë ' || n, n % 2 = 0, ARRAY['a', 'b' || n], NULL, n / 8.0, n * 1.01 - 50,
    DATE '1960-01-01' + n * 40, TIMESTAMPTZ '2024-05-06 07:08:09.123456+02' + n * INTERVAL '1 hour',
    TIMESTAMP '2024-01-01 00:00:00.000001' + n * INTERVAL '1 day',
    md5(n::text)::uuid, sha256(n::text::bytea)
FROM generate_series({}, {}) n
"""
STEPS = [
    INSERT.format(301, 400),
    "UPDATE customers SET name = upper(name), balance = balance + 0.01 WHERE id % 3 = 0",
    "DELETE FROM customers WHERE id % 7 = 0",
    "UPDATE customers SET id = -id, born = NULL, tags = NULL WHERE id % 50 = 1",
    "BEGIN; DELETE FROM customers; ROLLBACK; UPDATE customers SET active = NULL WHERE id = 2",
    "ALTER TABLE customers ADD plan text; UPDATE customers SET plan = 'paid' WHERE id < 20",
    "ALTER TABLE customers ALTER id TYPE bigint; UPDATE customers SET score = -1 WHERE id < 40",
    "TRUNCATE customers",
    INSERT.format(390, 410),
]
# Without a schema, the others are numbers of days or microseconds, and text in base64.
JSON_COLUMNS = ["id", "name", "active", "tags", "notes", "score", "plan"]


def connectors(registry):
    def both(settings):
        return {
            f"{side}.converter{name}": value
            for side in ("key", "value")
            for name, value in settings.items()
        }

    encodings = {
        "with_schema": {},
        "without_schema": both({"": JSON_CONVERTER, ".schemas.enable": "false"}),
        "in_avro": both(avro_converter(registry)) | {"tombstones.on.delete": "false"},
    }
    return {name: settings | {"skipped.operations": "none"} for name, settings in encodings.items()}


def by_id(rows, columns):
    return {row["id"]: {name: row.get(name) for name in columns} for row in rows}


@pytest.mark.timeout(600)
def test_the_table_is_the_source_table(tmp_path, kafka, registry, lake, catalog):
    topics = [f"{name}.public.customers" for name in connectors(registry)]
    for name in topics:
        Topic(kafka, producer(kafka), name, partitions=3)

    def captured(topic):
        return duckdb_rows(lake, f'FROM lake.{LATEST}."{topic}"')

    def assert_equal_soon(topic, source):
        is_typed = not topic.startswith("without")
        columns = [name for name in next(iter(source), {}) if is_typed or name in JSON_COLUMNS]
        expected = by_id(source, columns)
        with suppress(TimeoutError):
            eventually(lambda: by_id(captured(topic), columns) == expected, "Debezium", seconds=20)
        rows = captured(topic)
        for key, row in by_id(rows, columns).items():
            assert row == expected.get(key), topic
        assert len(rows) == len(source)
        assert not any(row["kafka_error"] for row in rows)

    with start_postgres() as database:
        # A UUID is text in a table.
        database.adapters.register_loader("uuid", TextLoader)
        database.execute(TABLE + INSERT.format(1, 300))
        with start_debezium(tmp_path, kafka, database, connectors(registry)) as debezium:
            debezium.wait_for(lambda: all(map(captured, topics)), "the snapshots")
            for step in ["", *STEPS]:
                database.execute(step)
                for topic in topics:
                    assert_equal_soon(topic, database.execute("SELECT * FROM customers").fetchall())

            database.execute("UPDATE customers SET notes = repeat('long', 9000) WHERE id = 400")
            database.execute("UPDATE customers SET name = 'renamed' WHERE id = 400")
            for topic in topics:
                debezium.wait_for(
                    lambda topic=topic: any(row["name"] == "renamed" for row in captured(topic)),
                    "the last update",
                )
                rows = arrow_rows(catalog.load_table((LATEST, topic)).scan().to_arrow())
                [row] = [row for row in rows if row["kafka_error"]]
                assert (row["id"], row["name"], row["notes"]) == (400, "renamed", None)
                assert "REPLICA IDENTITY FULL" in row["kafka_error"]
