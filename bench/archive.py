"""The jobs that write a whole topic to an Iceberg table in MinIO. Each checks its table untimed."""

import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.answers import answer_of
from bench.data.library import Dataset
from bench.meter import Usage, usage_during, usage_so_far
from bench.workload import Workload, serve_workload
from harness import tools
from harness.clients import S3, duckdb_on
from harness.connect import avro_converter, start_connect
from harness.gateway import Gateway
from harness.minio import BUCKET, archive_in, file_io, start_minio
from harness.process import Process

# The main options that Kafka's own `connect-standalone.sh` gives the JVM.
CONNECT_JAVA = ["java", "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]
# The sink commits only when its timer says so, by default every five minutes.
SINK_COMMIT_MS = 10_000
PATIENCE_SECONDS = 900


def sakia_archive(workload: Workload, folder: Path) -> Usage:
    """A new gateway archives the topic."""
    data = workload.dataset()
    with start_minio(folder / "minio") as minio:
        store, started = S3(minio), time.monotonic()

        def newest_version() -> str | None:
            hints = [key for key in store.keys(BUCKET) if key.endswith("/version-hint.text")]
            if not hints:
                return None
            version = store.read(BUCKET, hints[0]).decode()
            return hints[0].replace("version-hint.text", f"v{version}.metadata.json")

        cluster, topics = archive_in(minio, "sakia"), {data.topic: {"archive.enable": True}}
        with serve_workload(workload, folder, cluster=cluster, topics=topics) as gateway:
            metadata = _wait_for_all_rows(gateway.process, store, data, newest_version)
            usage = usage_so_far(gateway.process, started)
        _check(minio, data, metadata)
    return usage


def sink_archive(workload: Workload, folder: Path) -> Usage:
    """Apache Iceberg's sink writes the topic, after a tenth as many rows have warmed its JVM up."""
    data, few, catalog = workload.dataset(), workload.dataset(times=0.1), folder / "catalog.db"
    with (
        start_minio(folder / "minio") as minio,
        start_connect(folder, workload.kafka, tools.iceberg_sink(), CONNECT_JAVA) as connect,
    ):

        def newest_version(table: str) -> str | None:
            with closing(sqlite3.connect(catalog)) as database:
                query = "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?"
                try:
                    [(url,)] = database.execute(query, [table]).fetchall()
                except (sqlite3.OperationalError, ValueError):
                    return None
            return str(url).removeprefix(f"s3://{BUCKET}/")

        def write(table: str, rows: Dataset, tasks: int) -> str:
            own = {"topics": rows.topic, "tasks.max": str(tasks)}
            connect.add(table, _sink_settings(workload, minio, catalog, table) | own)
            newest = partial(newest_version, table)
            return _wait_for_all_rows(connect.process, S3(minio), rows, newest)

        # A name is also that of a consumer group, and the broker's files outlive a run.
        first, second = (f"sink_{time.time_ns()}_{number}" for number in range(2))
        # Two tasks would both try to create the namespace, and one would fail.
        write(first, few, 1)
        connect.remove(first)
        usage = usage_during(connect.process, partial(write, second, data, 2))
        _check(minio, data, newest_version(second))
    return usage


def _sink_settings(workload: Workload, minio: Gateway, catalog: Path, table: str) -> dict[str, str]:
    control = f"{table}_control"
    workload.kafka.create_topic(control, 1, {}, ())
    place = {
        "catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog",
        "uri": f"jdbc:sqlite:{catalog}",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "warehouse": f"s3://{BUCKET}/sink",
        **file_io(minio),
    }
    converter = avro_converter(workload.registry)
    return {
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        **{f"value.converter{name}": value for name, value in converter.items()},
        "iceberg.tables": f"kafka.{table}",
        "iceberg.tables.auto-create-enabled": "true",
        "iceberg.control.topic": control,
        "iceberg.control.commit.interval-ms": str(SINK_COMMIT_MS),
        "iceberg.kafka.bootstrap.servers": workload.kafka.bootstrap,
        **{f"iceberg.catalog.{name}": value for name, value in place.items()},
    }


def _wait_for_all_rows(
    writer: Process, store: S3, data: Dataset, newest_version: Callable[[], str | None]
) -> str:
    """Gives the key of the table's metadata."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline and writer.popen.poll() is None:
        if key := newest_version():
            snapshots = json.loads(store.read(BUCKET, key))["snapshots"]
            if any(int(it["summary"]["total-records"]) >= data.answer.rows for it in snapshots):
                return key
        if "Task is being killed" in writer.stderr():
            break
        time.sleep(0.25)
    raise RuntimeError(f"the table fell short:\n{writer.stderr()[-4000:]}")


def _check(minio: Gateway, data: Dataset, metadata: str | None) -> None:
    with duckdb_on(minio, "iceberg") as connection:
        connection.execute("SET VARIABLE metadata = ?", [f"s3://{BUCKET}/{metadata}"])
        archived = answer_of(connection, "iceberg_scan(getvariable('metadata'))")
    if archived != data.answer:
        raise RuntimeError(f"the table gives {archived}, but the topic holds {data.answer}")
