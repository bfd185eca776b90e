"""What `sakia connect` prints runs as it is, and the command line explains itself."""

import os
import re
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pytest

from harness.clients import duckdb_extension
from harness.gateway import run
from harness.iceberg import EXTENSIONS
from harness.topic import Record

CLIENTS = "aws rclone python pandas polars duckdb dbt spark trino clickhouse"
COMMANDS = ["serve", "demo", "connect", "admin", "check", "index", "schema", "completions"]


def duckdb_command():
    loads = "".join(f"LOAD '{duckdb_extension(name)}';" for name in EXTENSIONS)
    set_up = f"SET autoinstall_known_extensions = false; {loads}"
    return [resources.files("duckdb_cli") / "duckdb", "-bail", "-line", "-cmd", set_up]


# What runs each snippet, and what shows that it has read the topic.
RUNNERS = {
    "aws": (lambda: ["sh", "-e"], "0-0-1.parquet"),
    "rclone": (lambda: ["sh", "-e"], "0-0-1.parquet"),
    "python": (lambda: [sys.executable], "the only record"),
    "polars": (lambda: [sys.executable], "the only"),
    "duckdb": (duckdb_command, "the only record"),
}


@pytest.fixture(scope="module", params=["Connect_Me.2024", "y"])
def awkward(request, new_topic):
    topic = new_topic(name=request.param)
    topic.send([Record("the only record")])
    return topic


@pytest.mark.parametrize("client", RUNNERS)
def test_the_printed_text_runs(gateway, orders, awkward, client, tmp_path):
    command, proof = RUNNERS[client]
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAKIA_ACCESS_KEY": gateway.login.access_key,
        "SAKIA_SECRET_KEY": gateway.login.secret_key,
    }
    for topic, expected in [([awkward.name], proof), ([], "orders")]:
        snippet = run("connect", client, *topic, "--endpoint", gateway.url).stdout
        done = subprocess.run(command(), input=snippet, env=env, capture_output=True, text=True)
        assert (done.returncode, expected in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize("client", CLIENTS.split())
def test_a_snippet_names_the_secret_and_never_holds_it(client):
    snippet = run("connect", client.upper(), "orders", env={"SAKIA_SECRET_KEY": "hush"}).stdout
    assert "SAKIA_SECRET_KEY" in snippet
    assert "hush" not in snippet
    assert "http://127.0.0.1:9000" in snippet


def test_what_is_no_name_or_endpoint_is_refused():
    for arguments, saying in [(["a; b"], "no topic's name"), (["--endpoint", "a:1"], "http://")]:
        done = run("connect", "aws", *arguments)
        assert (done.returncode, done.stdout, saying in done.stderr) == (1, "", True)


def test_every_command_has_examples_and_completes():
    assert re.fullmatch(r"sakia \d+\.\d+\.\d+\n", run("--version").stdout)
    for command in COMMANDS:
        assert re.search(rf"Examples?:\n .*sakia {command}", run(command, "--help").stdout), command
    ask = 'COMP_WORDS=(sakia ""); COMP_CWORD=1; _sakia sakia "" sakia; echo "${COMPREPLY[@]}"'
    script = run("completions", "bash").stdout + ask
    offered = subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split()
    assert {word for word in offered if not word.startswith("-")} == {*COMMANDS, "help"}


def test_start_up_says_where_to_point_a_client(serve):
    process = serve({"advertised.listeners": ["S3://lake.invalid:443"]}).gateway.process
    process.wait_for(lambda: "sakia connect" in process.stdout(), "the greeting")
    for path in ["/_console/\n", "/iceberg\n"]:
        assert f"http://lake.invalid:443{path}" in process.stdout()
