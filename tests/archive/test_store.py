"""A store that is away, or unfit."""

import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.browser import cookie_of
from harness.gateway import Login, run, settings_file
from harness.iceberg import NAMESPACE, TABLES, Rest, duckdb_attached, pyiceberg_on
from harness.metrics import metric
from harness.minio import archive_in
from harness.process import LOOPBACK, eventually, serving
from harness.proxy import Fault, broken, proxy
from harness.stand_ins import start_stand_in
from harness.topic import Topic, producer
from harness.wire import send
from tests.archive.support import ARCHIVED, archived, assert_values, command, empty_kafka, status
from tests.support import failure, numbered


def test_archiving_resumes_after_the_store_was_away(archiving, new_topic, minio, prefix):
    topic = new_topic()
    topic.send(numbered(range(10)))
    with proxy(minio.port) as relay:
        settings = archive_in(replace(minio, port=relay.port), prefix.name)
        gateway = archiving(topic, settings)
        archived(gateway, topic, 10)
        empty_kafka(topic)
        reader = archiving(topic, settings, {"archive.interval.ms": 3_600_000})
        archived(reader, topic, 10)
        assert gateway.process.stop() == 0
        topic.send(numbered(range(10, 15)))
        loaded = pyiceberg_on(reader).load_table((NAMESPACE, topic.name))

        with broken([relay], Fault()):
            assert len(loaded.scan("kafka_offset >= 10").to_arrow()) == 5
            reply = Rest(reader).send(f"{TABLES}/{topic.name}")
            assert reply.status == 503
            assert "archive-status" in json.loads(reply.body)["error"]["message"]
            assert str(relay.port) not in reply.body.decode()
            page = f"/_console/topics/{topic.name}/records/0/3"
            assert send(reader, page, headers=cookie_of(reader)).status == 503

            gateway = archiving(topic, settings)
            eventually(lambda: status(gateway, topic).get("error"), "an error")
            assert settings["archive.url"] in command(gateway, "archive-status")["error"]
            assert metric(gateway, "sakia_archive_failures_total", topic=topic.name) > 0
            eventually(lambda: metric(gateway, "sakia_archive_lag_seconds") > 0, "a lag")

        archived(gateway, topic, 15)
        eventually(lambda: not status(gateway, topic)["error"], "the error to clear")
        assert metric(gateway, "sakia_archive_lag_offsets", topic=topic.name) == 0
        with duckdb_attached(gateway) as lake:
            assert_values(lake, topic, range(15))
    assert minio.login.secret_key not in gateway.process.stderr()


class Overwriting(BaseHTTPRequestHandler):
    """Takes every write, as stores did before they knew `If-None-Match`."""

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b"<DeleteResult><Deleted><Key>k</Key></Deleted></DeleteResult>"
        self.send_response(200)
        self.send_header("ETag", '"0"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_PUT()


@pytest.fixture
def config(tmp_path, cluster_settings, new_topic):
    patterns = {new_topic().name: ARCHIVED}
    return lambda store: settings_file(tmp_path, cluster_settings | store, patterns=patterns)


def assert_refused(config, cause):
    assert cause in failure("--config", config)
    checked = run("check", "--config", config)
    assert checked.returncode > 0
    assert cause in checked.stdout


def test_a_store_without_conditional_writes_is_refused(config, minio):
    with serving(ThreadingHTTPServer((LOOPBACK, 0), Overwriting)) as server:
        store = archive_in(replace(minio, port=server.server_port), "any")
        assert_refused(config(store), "lacks conditional writes")


def test_a_wrong_login_or_bucket_is_refused(config, minio, prefix):
    stranger = replace(minio, login=Login("stranger", "wrong-secret"))
    assert_refused(config(archive_in(stranger, "any")), "cannot write to the archive")
    assert_refused(config(prefix.settings | {"archive.url": "s3://absent"}), "that it exists")


def test_check_tries_a_write_and_leaves_nothing(config, place):
    checked = run("check", "--config", config(place.settings))
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "takes conditional writes" in checked.stdout
    assert "is archived" in checked.stdout
    assert not place.urls()


def test_brokers_without_topic_ids_are_refused(archiving, prefix, tmp_path):
    with start_stand_in(tmp_path / "kafka", "event-hubs", size=1) as cluster:
        topic = Topic(cluster, producer(cluster), "nameless")
        topic.send(numbered(range(3)))
        settings = prefix.settings | {"bootstrap.servers": cluster.bootstrap}
        gateway = archiving(topic, settings)
        assert "no id" in eventually(lambda: status(gateway, topic).get("error"), "an error")
        assert not prefix.urls()
        config = settings_file(tmp_path, settings, patterns={topic.name: ARCHIVED})
        assert "has no id" in run("check", "--config", config).stdout
