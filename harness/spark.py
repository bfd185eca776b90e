"""One long-lived local Spark session that takes SQL and gives rows.

The JVM runs `SparkServer.java` from source on the jars that it is given, so neither Spark's
version nor its connectors are fixed here, and no PySpark has to match them.
"""

import base64
import json
import os
import select
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from harness.clients import REGION, Row
from harness.engine import isolated_environment
from harness.gateway import Gateway
from harness.process import LOOPBACK, Process, spawn

SERVER = Path(__file__).with_name("SparkServer.java")

# Spark reaches into these parts of the JDK. Its own launcher would open them.
OPENED_PACKAGES = [
    "java.lang",
    "java.lang.invoke",
    "java.lang.reflect",
    "java.io",
    "java.net",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "jdk.internal.ref",
    "sun.nio.ch",
    "sun.nio.cs",
    "sun.util.calendar",
]
JAVA = [
    "java",
    "-Xmx1g",
    "-XX:+UseParallelGC",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
]
SETTINGS = {
    "spark.master": "local[*]",
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.local.dir": "scratch",
    "spark.sql.session.timeZone": "UTC",
    # Otherwise `${name}` is replaced, even inside a string.
    "spark.sql.variable.substitute": "false",
}


class SparkError(Exception):
    """A statement failed. The session is still usable."""


class Spark:
    def __init__(self, process: Process, stream: TextIO) -> None:
        self.process = process
        self._stream = stream

    def sql(self, statement: str) -> list[Row]:
        """Runs one statement to its end. Each value has the Python type of its column's."""
        reply = self._ask({"sql": statement})
        schema = json.loads(reply["schema"])
        return [_typed(json.loads(row, parse_float=Decimal), schema) for row in reply["rows"]]

    def stream(self, source: str, sink: str) -> None:
        """Resumes the stream of a table, or of Parquet at a URL, into a folder until caught up."""
        self._ask({"source": source, "sink": sink})

    def _ask(self, request: Mapping[str, str]) -> Any:
        print(json.dumps(request), file=self._stream, flush=True)
        line = self._stream.readline()
        if not line:
            raise ChildProcessError(f"Spark ended:\n{self.process.stderr()[-4000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise SparkError(reply["error"])
        return reply


def _typed(value: Any, kind: Any) -> Any:
    """Undoes the spelling that Spark's JSON gives to a value of this type."""
    if value is None:
        return None
    match kind:
        case {"type": "struct", "fields": fields}:
            return {field["name"]: _typed(value[field["name"]], field["type"]) for field in fields}
        case {"type": "array", "elementType": inner}:
            return [_typed(item, inner) for item in value]
        case {"type": "map", "valueType": inner}:
            return {key: _typed(item, inner) for key, item in value.items()}
        case "float" | "double":
            return float(value)
        case "binary":
            return base64.b64decode(value)
        case "date":
            return date.fromisoformat(value)
        case "timestamp" | "timestamp_ntz":
            return datetime.fromisoformat(value)
        case str() if kind.startswith("decimal"):
            return Decimal(value)
    return value


def literal(text: object) -> str:
    """`text` as a string in Spark's SQL."""
    escaped = str(text).replace("\\", "\\\\").replace("'", "\\'")
    return f"'{escaped}'"


def catalog(name: str, options: Mapping[str, str]) -> dict[str, str]:
    """The settings of an Iceberg catalog."""
    prefix = f"spark.sql.catalog.{name}"
    own = {f"{prefix}.{option}": value for option, value in options.items()}
    return {prefix: "org.apache.iceberg.spark.SparkCatalog", **own}


def oauth_catalog(name: str, gateway: Gateway) -> dict[str, str]:
    """The settings of the gateway's catalog, with a login by OAuth2."""
    credential = f"{gateway.login.access_key}:{gateway.login.secret_key}"
    return catalog(name, _rest(gateway) | {"credential": credential})


def sigv4_catalog(name: str, gateway: Gateway) -> dict[str, str]:
    """The same, with each request signed."""
    signing = {
        "rest.auth.type": "sigv4",
        "rest.signing-region": REGION,
        "rest.access-key-id": gateway.login.access_key,
        "rest.secret-access-key": gateway.login.secret_key,
    }
    return catalog(name, _rest(gateway) | signing)


def _rest(gateway: Gateway) -> dict[str, str]:
    return {"type": "rest", "uri": f"{gateway.url}/iceberg", "cache-enabled": "false"}


def s3a(gateway: Gateway) -> dict[str, str]:
    """The settings that make `s3a://` the gateway."""
    options = {
        "endpoint": gateway.url,
        "endpoint.region": REGION,
        "path.style.access": "true",
        "access.key": gateway.login.access_key,
        "secret.key": gateway.login.secret_key,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    return {f"spark.hadoop.fs.s3a.{option}": value for option, value in options.items()}


@contextmanager
def start_spark(
    folder: Path,
    jar_folders: Sequence[Path],
    settings: Mapping[str, str] | None = None,
    *,
    short_lived: bool = False,
) -> Iterator[Spark]:
    """Runs the Spark in `jar_folders`, such as `[tools.spark()]`, until the block ends.

    A `short_lived` one goes without the optimizing compiler, which small queries never repay.
    """
    java = [*JAVA, "-XX:TieredStopAtLevel=1"] if short_lived else JAVA
    properties = [f"-D{name}={value}" for name, value in {**SETTINGS, **(settings or {})}.items()]
    class_path = os.pathsep.join(f"{jars}/*" for jars in jar_folders)
    env = isolated_environment() | {"SPARK_LOCAL_IP": LOOPBACK}
    with socket.create_server((LOOPBACK, 0)) as server:
        port = str(server.getsockname()[1])
        command = [*java, *properties, "-cp", class_path, str(SERVER), LOOPBACK, port]
        with spawn(command, folder, env) as process:
            process.wait_for(lambda: select.select([server], [], [], 0)[0], "Spark connects")
            with server.accept()[0] as link, link.makefile("rw", encoding="utf-8") as stream:
                yield Spark(process, stream)
