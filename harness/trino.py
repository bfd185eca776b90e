"""A one-node Trino with a gateway's catalog attached as `lake`, and a client of its HTTP API."""

import base64
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness import tools
from harness.clients import Row
from harness.engine import isolated_environment
from harness.gateway import Gateway, run
from harness.kafka import properties_text
from harness.process import LOOPBACK, eventually, free_port, spawn

JAVA_OPTIONS = [
    "-Xmx1g",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseG1GC",
    "-Djdk.attach.allowAttachSelf=true",
    "--enable-native-access=ALL-UNNAMED",
    "--add-modules=jdk.incubator.vector",
]
HEADERS = {
    "X-Trino-User": "tester",
    "X-Trino-Time-Zone": "UTC",
    # Otherwise timestamps are rounded to milliseconds.
    "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
}


class TrinoError(Exception):
    """A statement failed."""


class Trino:
    def __init__(self, url: str) -> None:
        self._url = url
        self._opener = build_opener(ProxyHandler({}))

    def sql(self, statement: str) -> list[Row]:
        """Runs one statement to its end. Each value has the Python type of its column's."""
        return eventually(lambda: self._attempt(statement), "Trino to find its own node")[0]

    def _run(self, statement: str) -> list[Row]:
        rows: list[Row] = []
        page = self._ask(f"{self._url}/v1/statement", statement.encode())
        while True:
            if "error" in page:
                raise TrinoError(json.dumps(page["error"], indent=1)[:4000])
            rows += (
                {
                    column["name"]: _typed(value, column["typeSignature"])
                    for column, value in zip(page["columns"], values, strict=True)
                }
                for values in page.get("data", [])
            )
            if "nextUri" not in page:
                return rows
            page = self._ask(page["nextUri"])

    def _attempt(self, statement: str) -> tuple[list[Row]] | None:
        """A server that has started still fails queries until it has discovered itself."""
        try:
            return (self._run(statement),)
        except TrinoError as error:
            if "NO_NODES_AVAILABLE" in str(error):
                return None
            raise

    def _ask(self, url: str, body: bytes | None = None) -> Any:
        with self._opener.open(Request(url, body, HEADERS)) as reply:
            return json.load(reply)


def _typed(value: Any, signature: Mapping[str, Any]) -> Any:
    if value is None:
        return None
    inner = [argument["value"] for argument in signature["arguments"]]
    match signature["rawType"]:
        case "row":
            return {
                field["fieldName"]["name"]: _typed(item, field["typeSignature"])
                for field, item in zip(inner, value, strict=True)
            }
        case "array":
            return [_typed(item, inner[0]) for item in value]
        case "map":
            return {key: _typed(item, inner[1]) for key, item in value.items()}
        case "real" | "double":
            return float(value)
        case "decimal":
            return Decimal(value)
        case "varbinary":
            return base64.b64decode(value)
        case "date":
            return date.fromisoformat(value)
        case "timestamp" | "timestamp with time zone":
            return datetime.fromisoformat(value.replace(" UTC", "Z"))
    return value


def _java() -> Path:
    java = Path(os.environ.get("TRINO_JAVA_HOME", "")) / "bin" / "java"
    if not java.is_file():
        raise FileNotFoundError("Trino runs on Java 25: set TRINO_JAVA_HOME to the folder of one")
    return java.resolve()


@contextmanager
def start_trino(folder: Path, gateway: Gateway) -> Iterator[Trino]:
    """Runs Trino, with the catalog that `sakia connect` prints, until the block ends."""
    java, unpacked = _java(), tools.trino()
    [server] = unpacked.glob("trino-server-core-*")
    [plugin] = unpacked.glob("trino-iceberg-*")
    (folder / "plugin").mkdir()
    (folder / "plugin" / "iceberg").symlink_to(plugin)

    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    node = {
        "node.environment": "test",
        "node.bind-ip": LOOPBACK,
        "node.internal-address": LOOPBACK,
        "http-server.http.port": str(port),
        "discovery.uri": url,
    }
    (folder / "etc" / "catalog").mkdir(parents=True)
    (folder / "etc" / "config.properties").write_text(properties_text(node))
    catalog = run("connect", "trino", "--endpoint", gateway.url).stdout
    (folder / "etc" / "catalog" / "lake.properties").write_text(catalog)
    login = gateway.login
    keys = {"SAKIA_ACCESS_KEY": login.access_key, "SAKIA_SECRET_KEY": login.secret_key}

    main = ["-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
    command = [str(java), *JAVA_OPTIONS, "-cp", f"{server}/lib/*", *main]
    with spawn(command, folder, isolated_environment() | keys) as process:
        process.wait_for(lambda: "SERVER STARTED" in process.stderr(), "Trino starts")
        yield Trino(url)
