"""Elections and quotas. confluent-kafka lacks their requests, and Kafka's tools start slowly."""

import struct
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager

from confluent_kafka import ElectionType, TopicPartition
from confluent_kafka.admin import AdminClient

from harness.kafka import Kafka, wire_string
from harness.process import eventually, frozen
from harness.topic import Topic

ALTER_PARTITION_REASSIGNMENTS, ALTER_CLIENT_QUOTAS = 45, 49
NO_TAGS = b"\0"


def leaders(topic: Topic) -> set[int]:
    """The node ids that lead the topic's partitions."""
    described = topic.kafka.admin.list_topics(timeout=60).topics[topic.name]
    return {partition.leader for partition in described.partitions.values()}


def move_leaders(topic: Topic, replicas: Sequence[int]) -> None:
    """Reorders each partition's replicas, and returns once the first of them leads."""
    numbers = range(topic.partitions)
    order = _compact([struct.pack(">i", node) for node in replicas])
    partitions = _compact([struct.pack(">i", number) + order + NO_TAGS for number in numbers])
    name = _compact([bytes([byte]) for byte in topic.name.encode()])
    body = NO_TAGS + struct.pack(">i", 60_000) + _compact([name + partitions + NO_TAGS]) + NO_TAGS
    topic.kafka.brokers[0].ask(ALTER_PARTITION_REASSIGNMENTS, 0, body)

    def elected() -> bool:
        places = [TopicPartition(topic.name, number) for number in numbers]
        wait([topic.kafka.admin.elect_leaders(ElectionType.PREFERRED, places)])
        return leaders(topic) == {replicas[0]}

    eventually(elected, f"broker {replicas[0]} to lead {topic.name}")


def in_sync(topic: Topic) -> set[int]:
    """The node ids that are in sync for partition 0, as the controller's broker sees it."""
    admin = AdminClient(
        {**topic.kafka.client_settings(), "bootstrap.servers": topic.kafka.brokers[0].address}
    )
    return set(admin.list_topics(topic.name, timeout=60).topics[topic.name].partitions[0].isrs)


@contextmanager
def lost_in_an_election(topic: Topic, leader: int, follower: int) -> Iterator[None]:
    """All that the block writes to the topic, which has these two replicas, is lost at its end."""
    processes = [broker.process for broker in topic.kafka.brokers]
    # A follower that is out of sync already could still get the records, through its last fetch.
    eventually(lambda: in_sync(topic) == {leader, follower}, "both replicas to be in sync")
    with ExitStack() as outage:
        with frozen(processes[follower - 1]):
            eventually(lambda: in_sync(topic) == {leader}, "the follower to fall behind")
            # The leader answers a fetch that finds nothing new within half a second.
            time.sleep(1)
            yield
            outage.enter_context(frozen(processes[leader - 1]))
        # Until it leads, it would take the records from the former leader as soon as that thaws.
        successor = topic.kafka.brokers[follower - 1]
        eventually(lambda: successor.leads(topic.name), "an unclean election")
        eventually(lambda: in_sync(topic) == {follower}, "the controller's broker to hear of it")
    eventually(lambda: in_sync(topic) == {leader, follower}, "the former leader to follow")


def limit_fetches(kafka: Kafka, client_id: str, bytes_per_second: int) -> None:
    """Gives the client id a quota. The brokers apply it a moment later."""
    one = struct.pack(">i", 1)
    entity = one + wire_string("client-id") + wire_string(client_id)
    quota = one + wire_string("consumer_byte_rate") + struct.pack(">d?", bytes_per_second, False)
    reply = kafka.brokers[0].ask(ALTER_CLIENT_QUOTAS, 0, one + entity + quota + b"\0")
    # It follows the correlation id, the throttle time and the number of entries.
    [error] = struct.unpack_from(">h", reply, 12)
    if error:
        raise RuntimeError(f"Kafka refused the quota with error {error}")


def _compact(items: Sequence[bytes]) -> bytes:
    """An array in Kafka's flexible encoding, of at most 126 items."""
    return struct.pack(">b", len(items) + 1) + b"".join(items)
