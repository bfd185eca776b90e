"""An Apache Kafka cluster on loopback. Broker 1 is the only controller; 2.8 uses ZooKeeper."""

import json
import socket
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from harness import tools
from harness.process import LOOPBACK, QUICK_JAVA, Process, accepts, free_port, spawn
from harness.proxy import Proxy, proxy

CLUSTER_ID = "c2FraWEtdGVzdC1rYWZrYQ"

# The size, API key, version, correlation id, and the length of the client id that follows.
REQUEST_HEADER = struct.Struct(">Ihhih")
FETCH, LIST_OFFSETS, METADATA, SASL_HANDSHAKE = 1, 2, 3, 17

SHARED_PROPERTIES = {
    "log.dirs": "data",
    "inter.broker.listener.name": "DIRECT",
    "listener.security.protocol.map": "DIRECT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT",
    # On, as it is by default, so that a careless Metadata request would leave a topic behind.
    "auto.create.topics.enable": "true",
    # Tests choose their records' timestamps, and none may expire.
    "log.retention.ms": "-1",
    "log.retention.check.interval.ms": "500",
    "log.initial.task.delay.ms": "100",
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": "8388608",
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
}


def java_arguments(
    main_class: str, version: str | None = None, plugins: Sequence[Path] = ()
) -> list[str]:
    """What follows the JVM's own options, to run one of Kafka's classes."""
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    # First, because older versions bring a logger of their own, which is silent unless set up.
    jars = tools.kafka(version)
    [logger] = jars.glob("slf4j-simple-*.jar")
    return [quiet, "-cp", ":".join(map(str, [logger, f"{jars}/*", *plugins])), main_class]


def properties_text(properties: Mapping[str, str]) -> str:
    """A Java properties file. JSON's escapes are also Java's."""
    return "".join(f"{name}={json.dumps(value)[1:-1]}\n" for name, value in properties.items())


def quorum_properties(node_id: int, controller: str) -> dict[str, str]:
    """For a broker of a cluster whose only controller is node 1, at that address."""
    return {
        "node.id": str(node_id),
        "process.roles": "broker,controller" if node_id == 1 else "broker",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
    }


def wire_string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack(">h", len(encoded)) + encoded


def requests_heard(relay: Proxy) -> list[tuple[int, str]]:
    """The API key and client id of each request that has gone through a plaintext proxy."""
    requests = []
    for stream in map(bytes, list(relay.heard)):
        start = 0
        while start + REQUEST_HEADER.size <= len(stream):
            size, api_key, _, _, id_length = REQUEST_HEADER.unpack_from(stream, start)
            client_id = stream[start + REQUEST_HEADER.size :][: max(id_length, 0)]
            requests.append((api_key, client_id.decode()))
            start += 4 + size
    return requests


@dataclass(frozen=True)
class Node:
    """A broker that is yet to start."""

    home: Path
    properties: Mapping[str, str]
    port: int
    proxy: Proxy


@dataclass(frozen=True)
class Broker:
    process: Process
    port: int
    # A client that bootstraps through a proxy is told the proxies' addresses, and so stays on them.
    proxy: Proxy

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def ask(self, api_key: int, version: int, body: bytes) -> bytes:
        """Sends one request with no client id, and returns all of the reply but its size."""
        request = struct.pack(">hhih", api_key, version, 0, -1) + body
        with socket.create_connection((LOOPBACK, self.port)) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            with connection.makefile("rb") as stream:
                return stream.read(int.from_bytes(stream.read(4)))

    def knows(self, topic: str) -> bool:
        """Whether this broker's metadata has the topic. A client cannot choose whom it asks."""
        # For all topics, with no auto-creation.
        return wire_string(topic) in self.ask(METADATA, 4, struct.pack(">i?", -1, False))

    def leads(self, topic: str) -> bool:
        """Whether it has taken over partition 0, which it does some time after its election."""
        # A consumer asks for the end of one partition of one topic.
        body = struct.pack(">ii", -1, 1) + wire_string(topic) + struct.pack(">iiq", 1, 0, -1)
        error, _timestamp, _offset = struct.unpack(">hqq", self.ask(LIST_OFFSETS, 1, body)[-18:])
        return not error


class Kafka:
    def __init__(self, brokers: list[Broker]) -> None:
        self.brokers = brokers
        self.bootstrap = ",".join(broker.address for broker in brokers)
        self.proxies = [broker.proxy for broker in brokers]
        self.proxied_bootstrap = ",".join(f"{LOOPBACK}:{proxy.port}" for proxy in self.proxies)
        self.admin = AdminClient(self.client_settings())

    def client_settings(self) -> dict[str, str | int | float | bool]:
        """The base settings of a confluent-kafka client of this cluster."""
        return {"bootstrap.servers": self.bootstrap, "log_level": 2}

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], replicas: Sequence[int]
    ) -> None:
        placement: dict[str, Any] = (
            {"replica_assignment": [list(replicas)] * partitions}
            if replicas
            else {"replication_factor": 1}
        )
        request = NewTopic(name, partitions, config=dict(config), **placement)
        self.admin.create_topics([request])[name].result()

    def topic_names(self) -> set[str]:
        return set(self.admin.list_topics(timeout=60).topics)

    def wait_until_joined(self) -> None:
        self.brokers[0].process.wait_for(
            lambda: len(self.admin.list_topics(timeout=120).brokers) == len(self.brokers),
            "every broker joins",
        )

    def stop(self) -> None:
        """Shuts down cleanly, so that a later start on the same data has no log to recover."""
        for broker in reversed(self.brokers):
            broker.process.stop()


@contextmanager
def start_kafka(
    folder: Path, size: int, extra: Mapping[str, str] | None = None, version: str | None = None
) -> Iterator[Kafka]:
    """Runs `size` brokers on the data in `folder`, which may be new or left by an earlier run.

    Broker N is in the rack `rack-N`.
    """
    controller_port = free_port()
    controller = f"{LOOPBACK}:{controller_port}"
    with ExitStack() as stack:
        # Kafka 2.8.2's own controller fails to read its log as soon as there are several brokers.
        if has_zookeeper := tools.kafka_major(version) < 3:
            stack.enter_context(_zookeeper(folder / "zookeeper", controller_port))
        nodes = []
        for node_id in range(1, size + 1):
            port, proxied_port = free_port(), free_port()
            relay = stack.enter_context(proxy(proxied_port))
            direct = f"DIRECT://{LOOPBACK}:{port}"
            listeners = f"{direct},PROXIED://{LOOPBACK}:{proxied_port}"
            properties = SHARED_PROPERTIES | {
                "listeners": listeners,
                "broker.rack": f"rack-{node_id}",
                "advertised.listeners": f"{direct},PROXIED://{LOOPBACK}:{relay.port}",
                **(extra or {}),
            }
            if has_zookeeper:
                properties |= {"broker.id": str(node_id), "zookeeper.connect": controller}
            else:
                properties |= quorum_properties(node_id, controller)
                if node_id == 1:
                    properties["listeners"] += f",CONTROLLER://{controller}"
            nodes.append(Node(folder / f"broker-{node_id}", properties, port, relay))
        kafka = Kafka(stack.enter_context(run_brokers(nodes, CLUSTER_ID, version)))
        kafka.wait_until_joined()
        yield kafka


@contextmanager
def run_brokers(
    nodes: Sequence[Node],
    cluster_id: str,
    version: str | None = None,
    plugins: Sequence[Path] = (),
    java_options: Sequence[str] = (),
) -> Iterator[list[Broker]]:
    """Starts the brokers side by side, and waits until each listens."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: _prepare(node, cluster_id, version), nodes))
    server = java_arguments("kafka.Kafka", version, plugins)
    command = [*QUICK_JAVA, *java_options, *server, "server.properties"]
    with ExitStack() as stack:
        brokers = [
            Broker(stack.enter_context(spawn(command, node.home)), node.port, node.proxy)
            for node in nodes
        ]
        for broker in brokers:
            _wait_until_listening(broker)
        yield brokers


@contextmanager
def _zookeeper(home: Path, port: int) -> Iterator[None]:
    home.mkdir(parents=True, exist_ok=True)
    properties = {
        "dataDir": "data",
        "clientPortAddress": LOOPBACK,
        "clientPort": str(port),
        "admin.enableServer": "false",
        "forceSync": "no",
    }
    (home / "zoo.cfg").write_text(properties_text(properties))
    server = java_arguments("org.apache.zookeeper.server.ZooKeeperServerMain")
    with spawn([*QUICK_JAVA, *server, "./zoo.cfg"], home) as process:
        process.wait_for(lambda: accepts(port), "ZooKeeper listens")
        yield


def _prepare(node: Node, cluster_id: str, version: str | None) -> None:
    node.home.mkdir(parents=True, exist_ok=True)
    (node.home / "server.properties").write_text(properties_text(node.properties))
    is_new = not (node.home / "data" / "meta.properties").exists()
    if is_new and "zookeeper.connect" not in node.properties:
        tool = [*QUICK_JAVA, *java_arguments("kafka.tools.StorageTool", version)]
        command = [*tool, "format", "--cluster-id", cluster_id, "--config", "server.properties"]
        subprocess.run(command, cwd=node.home, check=True, stdout=subprocess.DEVNULL)


def _wait_until_listening(broker: Broker) -> None:
    broker.process.wait_for(lambda: accepts(broker.port), "the broker listens")
