"""Every job of the benchmark, and the targets that their figures are held to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.archive import sakia_archive, sink_archive
from bench.crowd import crowd
from bench.data.lineitem import JSON_ITEMS, PROTOBUF_ITEMS, SCHEMALESS_ITEMS
from bench.data.orders import NESTED_ORDERS
from bench.distance import (
    ROUND_TRIPS_MS,
    catching_up,
    cold_read,
    polling,
    rows_by_listing,
    rows_by_table,
)
from bench.exports import AVRO, PARQUET, java_read, repeated_export, sakia_export, spark_export
from bench.fleet import fleet
from bench.gets import consumer_seeks, sakia_seeks, warm_gets
from bench.in_order import read_in_order
from bench.inferred import measured_load
from bench.latest import newest_values
from bench.listings import LARGE, SMALL, abandoned_listings, first_pages
from bench.logins import LOGINS, active_logins, warm_reads
from bench.memory import huge_object, huge_records, stalled_readers
from bench.meter import Usage
from bench.queries import cold_q6, spark_q6, warm_q6
from bench.search import find_key
from bench.soak import soak
from bench.tables import warm_loads
from bench.unread import MOST_HOURS, last_hour, ten_terabytes
from bench.workload import Workload

# To show how costs grow, as many rows are exported at once as in ten small exports.
LARGE_TIMES, SMALL_EXPORTS = 3, 10
FAR_PARTITIONS = (1, 12, 200)


@dataclass(frozen=True)
class Job:
    title: str
    run: Callable[[Workload, Path], Usage]
    # Whether one run that does not count comes first, to let a JVM compile the job's code.
    warms_up: bool = False
    # Whether it is long, and its figure one that a second run would not sharpen.
    runs_once: bool = False


@dataclass(frozen=True)
class Target:
    title: str
    jobs: tuple[str, ...]
    # Takes the usage of each of `jobs`.
    figure: Callable[..., float]
    # The worst figure that passes, and one to strive for.
    must: float
    aim: float | None = None
    more_is_better: bool = False

    def is_reached(self, figure: float, mark: float) -> bool:
        return figure >= mark if self.more_is_better else figure <= mark


def cpu_ratio(one: Usage, other: Usage) -> float:
    return one.cpu_seconds / other.cpu_seconds


def peak_memory(*usages: Usage) -> float:
    return max(usage.peak_megabytes for usage in usages)


def wall_time(usage: Usage) -> float:
    return usage.wall_seconds


def wall_ratio(one: Usage, other: Usage) -> float:
    return one.wall_seconds / other.wall_seconds


def memory_growth(large: Usage, small: Usage) -> float:
    return large.peak_megabytes / small.peak_megabytes


def added_memory(more: Usage, fewer: Usage) -> float:
    return more.peak_megabytes - fewer.peak_megabytes


def named(figure: str) -> Callable[[Usage], float]:
    return lambda usage: usage.figures[figure]


def inverse_of(figure: str) -> Callable[[Usage], float]:
    return lambda usage: 1 / usage.figures[figure]


def _exports(
    name: str, title: str, export: Callable[..., Usage] = sakia_export, **options: Any
) -> dict[str, Job]:
    """Sakia's, in both formats."""
    return {
        f"{name}-{output.name}": Job(
            f"Sakia: {title} as {output.name.title()}", partial(export, output, **options)
        )
        for output in (AVRO, PARQUET)
    }


def _spark_exports(name: str, title: str, **options: Any) -> dict[str, Job]:
    return {
        f"{name}-{output.name}": Job(
            f"Spark: {title} as {output.name.title()}",
            partial(spark_export, output, **options),
            warms_up=True,
        )
        for output in (AVRO, PARQUET)
    }


JOBS = {
    "java-read": Job("Java consumer: read, decode nothing", java_read),
    **_spark_exports("spark", "export"),
    **_exports("sakia", "cold export"),
    "protobuf": Job(
        "Sakia: Protobuf as Parquet", partial(sakia_export, PARQUET, form=PROTOBUF_ITEMS)
    ),
    "json": Job("Sakia: JSON Schema as Parquet", partial(sakia_export, PARQUET, form=JSON_ITEMS)),
    "json-table": Job("Sakia: a table with a JSON Schema", partial(measured_load, JSON_ITEMS)),
    "inferred": Job("Sakia: a table of inferred JSON", partial(measured_load, SCHEMALESS_ITEMS)),
    **_spark_exports("spark-nested", "nested orders", form=NESTED_ORDERS),
    **_exports("nested", "nested orders", form=NESTED_ORDERS),
    **_exports(
        "small",
        "10 of 0.3 times the rows",
        repeated_export,
        times=LARGE_TIMES / SMALL_EXPORTS,
        count=SMALL_EXPORTS,
    ),
    **_exports("large", "3 times the rows", times=LARGE_TIMES),
    "in-order": Job("Sakia: one Parquet cell after another", read_in_order),
    "one-object": Job(
        "Sakia: each partition as one Parquet file", partial(read_in_order, width=None)
    ),
    "spark-q6": Job("Spark: Q6 on the topic", spark_q6, warms_up=True),
    "cold-q6": Job("Sakia: cold Q6 in DuckDB", cold_q6),
    "warm-q6": Job("Sakia: repeated Q6 in DuckDB", partial(warm_q6, by_nginx=False)),
    "nginx-q6": Job("nginx: Q6 in DuckDB", partial(warm_q6, by_nginx=True)),
    "search": Job("Sakia: one key in the console", partial(find_key, by_duckdb=False)),
    "duckdb-search": Job("Sakia: one key in DuckDB", partial(find_key, by_duckdb=True)),
    "gets": Job("Sakia: warm GETs", partial(warm_gets, by_nginx=False)),
    "nginx-gets": Job("nginx: GETs", partial(warm_gets, by_nginx=True)),
    "crowd": Job("Sakia: 100 clients on 50 small topics", crowd),
    "fleet": Job("Sakia: cold Q6 through two gateways", fleet, runs_once=True),
    "seeks": Job("Sakia: 100 cold records, median", sakia_seeks),
    "consumer-seeks": Job("librdkafka: 100 records, median", consumer_seeks),
    "reads": Job("Sakia: warm reads", partial(warm_reads, flooded=False)),
    "reads-flooded": Job("Sakia: warm reads beside 500 failing", partial(warm_reads, flooded=True)),
    "one-login": Job("Sakia: 200 reads by one login", partial(active_logins, 1)),
    "many-logins": Job("Sakia: 200 reads by 200 logins", partial(active_logins, LOGINS)),
    "loads-500": Job("Sakia: warm loads of 500 files", partial(warm_loads, 500)),
    "loads-5000": Job("Sakia: warm loads of 5,000 files", partial(warm_loads, 5000)),
    "page-small": Job("Sakia: cold pages of 100,000 records", partial(first_pages, SMALL)),
    "page-large": Job("Sakia: cold pages of 1,000,000 records", partial(first_pages, LARGE)),
    "poll-table": Job(
        "Sakia: polling 200 partitions by table", partial(polling, rows_by_table), runs_once=True
    ),
    "poll-glob": Job(
        "Sakia: polling 200 partitions by glob", partial(polling, rows_by_listing), runs_once=True
    ),
    "catch-up": Job("Sakia, 80 ms: 200 new records", catching_up),
    **{
        f"far-{count}": Job(
            f"Sakia, 80 ms: cold load, partitions: {count}", partial(cold_read, count)
        )
        for count in FAR_PARTITIONS
    },
    "last-hour": Job("Sakia: the last hour of an unread week", last_hour, runs_once=True),
    "ten-terabytes": Job("Sakia: a load of 10 TB, and its manifests", ten_terabytes),
    "latest": Job("Sakia: newest values of 10 million keys", newest_values, runs_once=True),
    "sink": Job("Iceberg's Connect sink: a table in MinIO", sink_archive, runs_once=True),
    "archive": Job("Sakia: an archive in MinIO", sakia_archive),
    "abandoned": Job("Sakia: fetching for abandoned listings", abandoned_listings, runs_once=True),
    "huge-object": Job("Sakia, 256 MiB: an object of 2 GB", huge_object, runs_once=True),
    "huge-records": Job("Sakia, 256 MiB: records of 1 MB", huge_records, runs_once=True),
    "stalled": Job("Sakia, 256 MiB: 200 readers, half stalled", stalled_readers, runs_once=True),
    "soak": Job("Sakia: ten minutes of mixed load", soak, runs_once=True),
}
Lead = partial(Target, more_is_better=True)
TARGETS = [
    Lead("Avro export, Spark's CPU over ours", ("spark-avro", "sakia-avro"), cpu_ratio, 16, 24),
    Lead("Parquet export, the same", ("spark-parquet", "sakia-parquet"), cpu_ratio, 9, 14),
    Lead("Nested Avro export, the same", ("spark-nested-avro", "nested-avro"), cpu_ratio, 1),
    Lead(
        "Nested Parquet export, the same",
        ("spark-nested-parquet", "nested-parquet"),
        cpu_ratio,
        8,
        12,
    ),
    Lead("Cold Q6, Spark's time over ours", ("spark-q6", "cold-q6"), wall_ratio, 3.5, 6),
    Target("Repeated Q6, our time over nginx's", ("warm-q6", "nginx-q6"), wall_ratio, 1.15, 1.05),
    Target(
        "One key: the console's time over DuckDB's", ("search", "duckdb-search"), wall_ratio, 0.5
    ),
    Lead("Warm GETs, our throughput over nginx's", ("nginx-gets", "gets"), wall_ratio, 0.9, 1),
    Target("100 clients: a query's median seconds", ("crowd",), named("median"), 5),
    Target("100 clients: the 99th percentile", ("crowd",), named("99th"), 15),
    Target("Two gateways' fetches over one's: by path", ("fleet",), named("by path"), 1.2),
    Target("The same, with requests dealt in turn", ("fleet",), named("in turn"), 2.1),
    Target(
        "100 records, our time over librdkafka's", ("seeks", "consumer-seeks"), wall_ratio, 3, 1.5
    ),
    Target("Protobuf's CPU over Avro's", ("protobuf", "sakia-parquet"), cpu_ratio, 1.5, 1.2),
    Target("JSON Schema's CPU over Avro's", ("json", "sakia-parquet"), cpu_ratio, 3, 2),
    Target("Inferred JSON's CPU over JSON Schema's", ("inferred", "json-table"), cpu_ratio, 1.5),
    Target("Peak MB in a cold export", ("sakia-avro", "sakia-parquet"), peak_memory, 150, 100),
    Target("Peak MB in a nested export", ("nested-avro", "nested-parquet"), peak_memory, 150, 100),
    Target("Avro export's CPU over the Java consumer's", ("sakia-avro", "java-read"), cpu_ratio, 1),
    Target("Ten times the rows: Avro CPU for each", ("large-avro", "small-avro"), cpu_ratio, 1.25),
    Target(
        "Ten times the rows: Parquet CPU for each",
        ("large-parquet", "small-parquet"),
        cpu_ratio,
        1.25,
    ),
    Target("Ten times the rows: Avro memory", ("large-avro", "small-avro"), memory_growth, 1.25),
    Target(
        "Ten times the rows: Parquet memory",
        ("large-parquet", "small-parquet"),
        memory_growth,
        1.25,
    ),
    Target("Share of idle CPU, cell after cell", ("in-order",), named("idle"), 0.2),
    Target("Share of idle CPU, one large object", ("one-object",), named("idle"), 0.2),
    Target("Warm reads' slowdown beside 500 failing", ("reads-flooded", "reads"), wall_ratio, 2),
    Target("Memory that 200 logins add, in MB", ("many-logins", "one-login"), added_memory, 100),
    Target("Warm loads' time, 5,000 files over 500", ("loads-5000", "loads-500"), wall_ratio, 2),
    Target(
        "First page's time, ten times the records", ("page-large", "page-small"), wall_ratio, 1.5
    ),
    Target("Polling a table: fetched over new bytes", ("poll-table",), named("fetched"), 3),
    Target("Polling a glob: the same", ("poll-glob",), named("fetched"), 3),
    Target("Round trips for a load of 200 new records", ("catch-up",), named("round trips"), 10),
    *(
        Lead(
            f"Throughput over librdkafka's: {count} at {distance} ms",
            (f"far-{count}",),
            inverse_of(f"{distance} ms"),
            0.8,
        )
        for count in FAR_PARTITIONS
        for distance in ROUND_TRIPS_MS
    ),
    Target("Last hour: fetched, in hours", ("last-hour",), named("hours"), MOST_HOURS),
    Target("Last hour: time at ten times the length", ("last-hour",), named("growth"), 1.5),
    Lead("Last hour: Spark's time over ours", ("last-hour",), inverse_of("spark"), 1),
    Target("Seconds for a load of 10 TB", ("ten-terabytes",), wall_time, 5),
    Target("Peak MB for it", ("ten-terabytes",), peak_memory, 1074),
    Target("Newest values: CPU over the plain table's", ("latest",), named("build"), 1.5),
    Target("Newest values: peak MB", ("latest",), peak_memory, 1074),
    Target("Newest values: a load at ten times the keys", ("latest",), named("updates"), 2),
    Lead("Newest values: a window query's time over it", ("latest",), inverse_of("query"), 3),
    Target("Archiving: our CPU over the sink's", ("archive", "sink"), cpu_ratio, 0.25),
    Target("Archiving: peak MB", ("archive",), peak_memory, 300),
    Target("Seconds of fetching after a client has left", ("abandoned",), wall_time, 65),
    Target("Peak MB for an object of 2 GB", ("huge-object",), peak_memory, 400),
    Target("Peak MB for records of 1 MB", ("huge-records",), peak_memory, 400),
    Target("Peak MB for 200 readers, half stalled", ("stalled",), peak_memory, 400),
    Target("Cached bytes at most, over cache.bytes", ("huge-records",), named("cache"), 1.11),
    Target("Open files that the mixed load adds", ("soak",), named("files"), 10),
    Target("Tasks that the mixed load adds", ("soak",), named("tasks"), 10),
    Target("MB that the mixed load adds", ("soak",), named("megabytes"), 50),
]
