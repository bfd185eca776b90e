"""Ways to read a table, and checks that several test files share."""

import json
from operator import itemgetter
from urllib.parse import urlsplit

import polars

from harness.clients import duckdb_rows
from harness.iceberg import NAMESPACE

NO_SUCH_TABLE = (404, "NoSuchTableException")
NOT_AUTHORIZED = (401, "NotAuthorizedException")

PAST_TIMES = ["2020-01-01 00:00:00", "1960-01-01 00:00:00"]
# Engines answer some of these from a table's statistics, without opening a file.
QUERY_SHAPES = [
    "SELECT * FROM {}",
    "SELECT count(*) FROM {}",
    "SELECT max(kafka_offset) FROM {}",
    "SELECT id FROM {} WHERE kafka_partition = 2 AND kafka_offset > 9 LIMIT 1",
]


def in_order(rows):
    return sorted(rows, key=itemgetter("kafka_partition", "kafka_offset"))


def arrow_rows(table):
    return in_order(table.to_pylist(maps_as_pydicts="strict"))


def by_duckdb(lake, name):
    return in_order(duckdb_rows(lake, f'FROM lake.{NAMESPACE}."{name}"'))


def by_pyiceberg(catalog, name, namespace=NAMESPACE):
    return arrow_rows(catalog.load_table((namespace, name)).scan().to_arrow())


def by_polars(catalog, name, namespace=NAMESPACE):
    return in_order(polars.scan_iceberg(catalog.load_table((namespace, name))).collect().to_dicts())


def refusal(reply):
    """The status and type of an answer that must be in the catalog's error form."""
    error = json.loads(reply.body)["error"]
    assert error["code"] == reply.status
    assert error["message"]
    return reply.status, error["type"]


def bucket_and_key(location):
    parts = urlsplit(location)
    return parts.netloc, parts.path.removeprefix("/")


def files_of(table):
    """The location of one file of each kind: metadata, manifest list, manifest and data."""
    snapshot = table.current_snapshot()
    return [
        table.metadata_location,
        snapshot.manifest_list,
        snapshot.manifests(table.io)[0].manifest_path,
        next(iter(table.scan().plan_files())).file.file_path,
    ]
