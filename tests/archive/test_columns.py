"""Archived files keep their types. The tables evolve around them, also with no gateway."""

from decimal import Decimal

import pytest
from pyiceberg.table import StaticTable

from harness.clients import duckdb_on, duckdb_rows
from harness.iceberg import ARCHIVE, NAMESPACE
from harness.minio import file_io
from harness.spark import catalog as spark_catalog
from harness.spark import s3a
from harness.topic import Record, avro_serializer
from tests.archive.support import archived, empty_kafka, rows_in
from tests.iceberg.support import arrow_rows, by_polars, by_pyiceberg, in_order
from tests.support import column, record_schema


def price(precision):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2}


STEPS = [
    (
        record_schema("R", n="int", q="int", p=price(5), at=record_schema("At", x="float")),
        {"n": 1, "q": 7, "p": Decimal("1.50"), "at": {"x": 0.5}},
    ),
    (
        record_schema(
            "R", n="long", q="double", p=price(20), at=record_schema("At", x="double", y="string")
        ),
        {"n": 2**40, "q": 2.5, "p": Decimal(10**15), "at": {"x": 0.1, "y": "new"}},
    ),
]
PROMOTED = {
    "n": [1, 2**40],
    "p": [Decimal("1.50"), Decimal(10**15)],
    "at": [{"x": 0.5, "y": None}, {"x": 0.1, "y": "new"}],
}
IN_ARCHIVE = PROMOTED | {"q": [7, None], "q__double": [None, 2.5]}
IN_TABLE = PROMOTED | {"q": [7.0, 2.5]}


def evolve(gateway, topic, registry):
    """Gives the archive's location."""
    for count, (schema, value) in enumerate(STEPS, 1):
        topic.send([Record(avro_serializer(registry, topic.name, schema)(value))])
        location = archived(gateway, topic, count)["location"]
    empty_kafka(topic)
    return location


def assert_columns(rows, expected):
    assert {name: column(in_order(rows), name) for name in expected} == expected


@pytest.fixture(scope="module")
def evolved(gateway, kept_topic, registry):
    topic = kept_topic()
    evolve(gateway, topic, registry)
    return topic


def test_through_the_catalog(evolved, lake, catalog, spark):
    for namespace, expected in [(NAMESPACE, IN_TABLE), (ARCHIVE, IN_ARCHIVE)]:
        assert_columns(rows_in(lake, namespace, evolved), expected)
        assert_columns(by_pyiceberg(catalog, evolved.name, namespace), expected)
        assert_columns(by_polars(catalog, evolved.name, namespace), expected)
        assert_columns(spark.sql(f"SELECT * FROM lake.{namespace}.`{evolved.name}`"), expected)


@pytest.mark.engines
def test_in_other_engines(evolved, trino, clickhouse, spark_3_5):
    for namespace, expected in [(NAMESPACE, IN_TABLE), (ARCHIVE, IN_ARCHIVE)]:
        for engine, table in [
            (trino, f'lake.{namespace}."{evolved.name}"'),
            (clickhouse, f"lake.`{namespace}.{evolved.name}`"),
            (spark_3_5, f"lake.{namespace}.`{evolved.name}`"),
        ]:
            assert_columns(engine.sql(f"SELECT * FROM {table}"), expected)


def test_with_no_gateway(archiving, new_topic, registry, place, minio, spark):
    topic = new_topic()
    gateway = archiving(topic, place.settings)
    location = evolve(gateway, topic, registry)
    assert gateway.process.stop() == 0

    with duckdb_on(minio, "iceberg") as connection:
        assert_columns(duckdb_rows(connection, f"FROM iceberg_scan('{location}')"), IN_ARCHIVE)

    table = StaticTable.from_metadata(location, file_io(minio))
    assert_columns(arrow_rows(table.scan().to_arrow()), IN_ARCHIVE)

    warehouse, topic_name, topic_id = location.rsplit("/", 2)
    name = f"direct_{topic_id.replace('-', '_')}"
    hadoop = {"s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem"}
    options = {
        "type": "hadoop",
        "warehouse": warehouse,
        **{f"hadoop.fs.{option}": value for option, value in hadoop.items()},
        **{option.removeprefix("spark."): value for option, value in s3a(minio).items()},
    }
    for setting, value in spark_catalog(name, options).items():
        spark.sql(f"SET `{setting}` = `{value}`")
    assert_columns(spark.sql(f"SELECT * FROM {name}.`{topic_name}`.`{topic_id}`"), IN_ARCHIVE)
