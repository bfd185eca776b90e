"""Metrics, the access log and JSON logs tell an operator what really happened."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from harness.gateway import settings_file
from harness.iceberg import TABLES, Rest
from harness.metrics import WITH_CONTROLLER, fetched, metric, rendered
from harness.process import eventually
from harness.wire import presign, send, signed
from tests.support import noise, numbered

TARGET = "/orders/0-0-100.avro"


def access_lines(gateway):
    return [line for line in gateway.process.stderr().splitlines() if "sakia::access" in line]


def test_requests_are_counted_and_timed(serve, orders):
    gateway = serve(WITH_CONTROLLER).gateway
    for target in (TARGET, TARGET, "/orders/no-such-key"):
        signed(gateway, target)
    assert metric(gateway, "sakia_failed_logins_total") == 0
    signed(gateway.for_user("nobody"), TARGET)

    for status, count in {200: 2, 404: 1, 403: 1}.items():
        assert metric(gateway, "sakia_requests_total", listener="S3", status=status) == count
    assert metric(gateway, "sakia_failed_logins_total", listener="S3") == 1
    assert metric(gateway, "sakia_request_duration_seconds_count", listener="S3") == 4
    assert metric(gateway, "sakia_request_duration_seconds_bucket", listener="S3", le="+Inf") == 4
    assert metric(gateway, "sakia_request_duration_seconds_sum", listener="S3") > 0


def test_a_cold_read_fetches_and_renders_and_a_warm_one_hits_the_cache(serve, new_topic):
    topic = new_topic()
    topic.send(noise(100, 1000))
    client = serve(WITH_CONTROLLER)
    gateway = client.gateway
    for hits in (0, 1, 2):
        client.read(topic.name, "0-0-100.avro")
        assert metric(gateway, "sakia_cache_hits_total") == hits
        assert metric(gateway, "sakia_cache_misses_total") == 1
        assert rendered(gateway) == 100
        assert 100_000 <= fetched(gateway) < 110_000


def test_the_render_queue_fills_and_drains(serve, new_topic):
    """Little memory leaves few render slots, and a low rate keeps them taken."""
    topic = new_topic()
    topic.send(noise(20, 1000))
    client = serve(
        WITH_CONTROLLER | {"memory.bytes": "192MiB"}, {"fetch.bytes.per.second": "100KiB"}
    )

    def queue():
        return [metric(client.gateway, f"sakia_renders_{kind}") for kind in ("waiting", "running")]

    assert queue() == [0, 0]
    with ThreadPoolExecutor(8) as pool:
        reads = pool.map(lambda start: client.read(topic.name, f"0-{start}-20.avro"), range(8))
        eventually(lambda: all(queue()), "some renders to wait while others run", seconds=10)
        assert all(reads)
    eventually(lambda: queue() == [0, 0], "the queue to drain", seconds=10)


def test_the_access_log_has_the_user_and_request_id_and_no_query(serve, orders):
    gateway = serve(WITH_CONTROLLER).gateway
    presigned = presign(gateway, TARGET, timedelta(minutes=5), timedelta())
    replies = [send(gateway, presigned), signed(gateway, "/orders?list-type=2&prefix=private")]
    send(gateway.listener(1), "/health")

    lines = access_lines(gateway)
    ids = [reply.headers["x-amz-request-id"] for reply in replies]
    assert len(set(ids)) == 2
    for line, request_id, path in zip(lines, ids, [TARGET, "/orders"], strict=True):
        for field in (f'id="{request_id}"', 'user="tester"', f'path="{path}"', "status=200"):
            assert field in line
    for query in ("X-Amz", "private"):
        assert query not in gateway.process.stderr()


def test_json_logs(launch, cluster_settings, orders, tmp_path):
    config = settings_file(tmp_path, cluster_settings)
    gateway = launch("serve", "--config", config, "--log-format", "json")
    read, refused = signed(gateway, TARGET), signed(gateway.for_user("nobody"), TARGET)
    load = Rest(gateway).send(f"{TABLES}/orders")
    assert gateway.process.stop() == 0

    events = [json.loads(line) for line in gateway.process.stderr().splitlines()]
    assert all({"timestamp", "level", "target"} <= event.keys() for event in events)
    by_id = {event["id"]: event for event in events if event["target"] == "sakia::access"}
    for reply, user, path, status in [
        (read, "tester", TARGET, 200),
        (refused, "-", TARGET, 403),
        (load, "tester", f"{TABLES}/orders", 200),
    ]:
        event = by_id[reply.headers["x-amz-request-id"]]
        assert (event["user"], event["method"], event["path"]) == (user, "GET", path)
        assert event["status"] == status
    assert by_id[read.headers["x-amz-request-id"]]["bytes"] == len(read.body)


def test_fetched_bytes_and_requests_are_counted_by_topic(serve, new_topic):
    busy, quiet = new_topic(), new_topic()
    busy.send(numbered(range(10)))
    client = serve(WITH_CONTROLLER)
    for _ in range(3):
        client.read(busy.name, "0-0-10.avro")
    client.keys(quiet.name)
    assert signed(client.gateway, "/absent/0-0-1.avro").status == 404

    def count(name, **labels):
        return metric(client.gateway, f"sakia_{name}_total", **labels)

    requests = [count("topic_requests", topic=topic.name) for topic in (busy, quiet)]
    assert (requests, count("topic_requests")) == ([3, 1], 4)
    assert count("topic_fetched_bytes", topic=busy.name) == count("kafka_fetched_bytes") > 0
