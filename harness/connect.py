"""A Kafka Connect worker on loopback."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from harness.engine import isolated_environment
from harness.kafka import Kafka, properties_text
from harness.process import LOOPBACK, QUICK_JAVA, Process, free_port, spawn
from harness.registry import Registry

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


@dataclass(frozen=True)
class Connect:
    process: Process
    port: int

    def add(self, name: str, settings: Mapping[str, str]) -> None:
        self._ask("PUT", f"/connectors/{name}/config", json.dumps(dict(settings)))

    def remove(self, name: str) -> None:
        self._ask("DELETE", f"/connectors/{name}")

    def _ask(self, method: str, target: str, body: str | None = None) -> None:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=120)
        connection.request(method, target, body, {"Content-Type": "application/json"})
        with connection.getresponse() as reply:
            if reply.status >= 300:
                raise RuntimeError(f"Kafka Connect answered {reply.status}: {reply.read()!r}")
        connection.close()


def avro_converter(registry: Registry) -> dict[str, str]:
    """Apicurio's, in Confluent's framing. Each name follows a prefix such as `key.converter`."""
    return {
        "": "io.apicurio.registry.utils.converter.AvroConverter",
        ".apicurio.registry.url": registry.native_url,
        ".apicurio.registry.auto-register": "true",
        ".apicurio.registry.as-confluent": "true",
        ".apicurio.registry.use-id": "contentId",
        ".apicurio.registry.headers.enabled": "false",
    }


@contextmanager
def start_connect(
    folder: Path, kafka: Kafka, jars: Path, java: Sequence[str] = QUICK_JAVA
) -> Iterator[Connect]:
    """Runs the worker among `jars`, with no connector yet, until the block ends."""
    port = free_port()
    settings = {
        "bootstrap.servers": kafka.bootstrap,
        "listeners": f"http://{LOOPBACK}:{port}",
        "key.converter": JSON_CONVERTER,
        "value.converter": JSON_CONVERTER,
        "offset.storage.file.filename": "offsets",
        # An idle sink runs only this often, and Iceberg's must run to take part in a commit.
        "offset.flush.interval.ms": "1000",
        "plugin.discovery": "service_load",
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "worker.properties").write_text(properties_text(settings))
    main = ["-cp", f"{jars}/*", "org.apache.kafka.connect.cli.ConnectStandalone"]
    with spawn([*java, *main, "worker.properties"], folder, isolated_environment()) as process:
        process.wait_for(lambda: "Kafka Connect started" in process.stderr(), "Connect listens")
        yield Connect(process, port)
