"""The jobs that find one key among all cached records: in the console, and in DuckDB."""

import json
import re
from html import unescape
from pathlib import Path

import duckdb

from bench.meter import Usage, usage_during
from bench.queries import REPEATS, best_in_duckdb
from bench.workload import Workload, serve_workload
from harness.browser import cookie_of
from harness.iceberg import attach, pyiceberg_on
from harness.wire import send, signed


def find_key(workload: Workload, folder: Path, *, by_duckdb: bool) -> Usage:
    """DuckDB runs the SQL that the console offers, and must find as many records."""
    data = workload.dataset()
    with serve_workload(workload, folder) as gateway:
        pyiceberg_on(gateway).load_table(("kafka", data.topic))
        middle = data.ends[0] // 2
        record = signed(gateway, f"/{data.topic}/0-{middle}-{middle + 1}.jsonl").body
        target = f"/_console/topics/{data.topic}?key={json.loads(record)['kafka_key']}"
        cookie = cookie_of(gateway)

        def in_console() -> tuple[int, str]:
            page = send(gateway, target, headers=cookie).body.decode()
            verdict = re.search(r"(\d+) match(?:es)?\. Searched all", page)
            sql = re.search(r'<pre id="sql"[^>]*>(.*?)</pre>', page, re.DOTALL)
            if not verdict or not sql:
                raise RuntimeError("the console has not searched the whole topic")
            return int(verdict[1]), unescape(sql[1])

        matches, sql = in_console()

        def in_duckdb(connection: duckdb.DuckDBPyConnection) -> None:
            attach(connection, gateway)
            if len(connection.execute(sql).fetchall()) != matches:
                raise RuntimeError("DuckDB and the console have found different records")

        if by_duckdb:
            return best_in_duckdb(gateway.process, in_duckdb)
        runs = (usage_during(gateway.process, in_console) for _ in range(REPEATS))
        return min(runs, key=lambda usage: usage.wall_seconds)
