"""What `sakia connect` prints for the larger clients runs as it is."""

import os
import subprocess
import threading

import duckdb
import pytest

from harness import tools
from harness.clickhouse import LOCAL
from harness.clients import duckdb_extension
from harness.engine import isolated_environment
from harness.gateway import run
from harness.iceberg import EXTENSIONS
from harness.process import LOOPBACK
from harness.topic import Record

pytestmark = pytest.mark.engines

VALUE = "the first record"


@pytest.fixture(scope="module", params=["Snippet_Me.2024", "snippet_me.2025", "Snippet_Me"])
def live(request, new_topic):
    """The name of a topic that is being written to."""
    topic, stop = new_topic(name=request.param), threading.Event()
    topic.send([Record(VALUE)] * 10)

    def write():
        while not stop.wait(0.05):
            topic.send([Record(VALUE)])

    writer = threading.Thread(target=write)
    writer.start()
    yield topic.name
    stop.set()
    writer.join()


@pytest.fixture
def assert_runs(gateway, live, tmp_path):
    """The snippet reads the topic, and without one lists it."""

    def check(client, command, path=None):
        env = isolated_environment() | {
            "PATH": f"{path or tools.analytics()}:{os.environ['PATH']}",
            "HOME": str(tmp_path),
            "SAKIA_ACCESS_KEY": gateway.login.access_key,
            "SAKIA_SECRET_KEY": gateway.login.secret_key,
            "SPARK_LOCAL_IP": LOOPBACK,
        }
        for topic, expected in [([live], VALUE), ([], live)]:
            snippet = run("connect", client, *topic, "--endpoint", gateway.url).stdout
            done = subprocess.run(
                command, input=snippet, env=env, cwd=tmp_path, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            assert expected in done.stdout

    return check


def test_pandas(assert_runs):
    assert_runs("pandas", ["python"])


def test_dbt(assert_runs, tmp_path):
    [(platform,)] = duckdb.sql("PRAGMA platform").fetchall()
    installed = tmp_path / ".duckdb" / "extensions" / f"v{duckdb.__version__}" / platform
    installed.mkdir(parents=True)
    for extension in map(duckdb_extension, EXTENSIONS):
        (installed / extension.name).symlink_to(extension)
    assert_runs("dbt", ["sh", "-e"])


def test_spark(assert_runs):
    """The `pyspark` shell would give it `spark` in the same way."""
    session = f"""
import sys
from pyspark.sql import SparkSession
settings = {{
    "spark.driver.extraClassPath": "{tools.spark_connectors()}/*",
    "spark.driver.host": "{LOOPBACK}",
    "spark.ui.enabled": "false",
}}
spark = SparkSession.builder.config(map=settings).getOrCreate()
exec(sys.stdin.read())
"""
    assert_runs("spark", ["python", "-c", session])


def test_clickhouse(assert_runs, tmp_path):
    command = tmp_path / "clickhouse"
    command.write_text(f"#!{tools.clickhouse()}\n{LOCAL}")
    command.chmod(0o755)
    assert_runs("clickhouse", ["sh", "-e"], tmp_path)


def test_trino(gateway, live, trino):
    """The fixture's catalog is the snippet's."""
    for topic, expected in [([live], VALUE), ([], live.lower())]:
        snippet = run("connect", "trino", *topic, "--endpoint", gateway.url).stdout
        assert expected in str(trino.sql(snippet.rpartition("# Then: ")[2]))
