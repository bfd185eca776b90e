"""The jobs that answer TPC-H's Q6: on Kafka itself, through the catalog, and on plain files."""

import time
from collections.abc import Callable
from pathlib import Path

import duckdb

from bench.answers import Q6
from bench.data.library import Dataset
from bench.exports import spark_source
from bench.meter import Usage, usage_during, usage_so_far
from bench.mirror import behind_nginx
from bench.workload import Workload, serve_workload
from harness.clients import duckdb_with
from harness.gateway import Gateway
from harness.iceberg import EXTENSIONS, attach, pyiceberg_on
from harness.process import LOOPBACK, Process

REPEATS = 5


def spark_q6(workload: Workload, _: Path) -> Usage:
    """Spark decodes only the four fields that the query needs."""
    spark, data = workload.spark(), workload.dataset()
    needed = {"l_quantity", "l_extendedprice", "l_discount", "l_shipdate"}
    query = Q6.format(source=spark_source(workload, data, only=needed))
    return usage_during(spark.process, lambda: _check(data, spark.sql(query)[0]["revenue"]))


def cold_q6(workload: Workload, folder: Path) -> Usage:
    """From a new gateway's start to DuckDB's answer."""
    data = workload.dataset()
    with duckdb_with(*EXTENSIONS) as connection:
        started = time.monotonic()
        with serve_workload(workload, folder) as gateway:
            q6_through_catalog(connection, gateway, data)
            return usage_so_far(gateway.process, started)


def warm_q6(workload: Workload, folder: Path, *, by_nginx: bool) -> Usage:
    """Each time in a new DuckDB, which remembers nothing. nginx serves the table's own files."""
    data = workload.dataset()
    with serve_workload(workload, folder) as gateway:
        tasks = pyiceberg_on(gateway).load_table(("kafka", data.topic)).scan().plan_files()
        if not by_nginx:
            return best_in_duckdb(
                gateway.process, lambda duck: q6_through_catalog(duck, gateway, data)
            )
        targets = [task.file.file_path.removeprefix("s3:/") for task in tasks]
        with behind_nginx(gateway, targets, folder) as (nginx, port):
            urls = [f"http://{LOOPBACK}:{port}{target}" for target in targets]
            query = Q6.format(source="read_parquet(?)")
            return best_in_duckdb(
                nginx, lambda duck: _check(data, duck.execute(query, [urls]).fetchall()[0][0])
            )


def best_in_duckdb(server: Process, query: Callable[[duckdb.DuckDBPyConnection], None]) -> Usage:
    def once() -> Usage:
        with duckdb_with(*EXTENSIONS) as connection:
            return usage_during(server, lambda: query(connection))

    return min((once() for _ in range(REPEATS)), key=lambda usage: usage.wall_seconds)


def q6_through_catalog(
    connection: duckdb.DuckDBPyConnection, gateway: Gateway, data: Dataset
) -> None:
    attach(connection, gateway)
    [(revenue,)] = connection.execute(Q6.format(source=f'lake.kafka."{data.topic}"')).fetchall()
    _check(data, revenue)


def _check(data: Dataset, revenue: object) -> None:
    if revenue != data.answer.q6:
        raise RuntimeError(f"Q6 gives {revenue}, but should give {data.answer.q6}")
