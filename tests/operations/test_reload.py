"""Topic settings and the certificate follow their files. Other edits wait for a restart."""

import ssl
from dataclasses import replace

import pytest

from harness.certificates import Authority
from harness.clients import S3
from harness.gateway import settings_file
from harness.iceberg import pyiceberg_on
from harness.metrics import WITH_CONTROLLER, metric, rendered
from harness.process import eventually
from harness.wire import send
from tests.iceberg.support import by_pyiceberg
from tests.support import NO_BROKER, column, numbered


def logs(gateway, words):
    eventually(lambda: words in gateway.process.stderr(), f"the log to say {words!r}", seconds=10)


@pytest.fixture
def edit(tmp_path, cluster_settings):
    def write(topics, gateway=None, cluster=None):
        settings = WITH_CONTROLLER | (gateway or {})
        return settings_file(tmp_path, cluster_settings | (cluster or {}), settings, topics)

    return write


def test_topic_settings_apply_to_listings_and_tables(launch, edit, new_topic):
    topic = new_topic()
    topic.send(numbered(range(25)))
    gateway = launch("serve", "--config", edit({"object.offsets": 10}))
    catalog = pyiceberg_on(gateway)
    assert S3(gateway).keys(topic.name) == ["0-0-10.avro", "0-10-20.avro", "0-20-25.avro"]
    assert len(by_pyiceberg(catalog, topic.name)) == 25
    pages = S3(gateway).pages(topic.name, MaxKeys=1)
    assert column(next(pages)["Contents"], "Key") == ["0-0-10.avro"]

    edit({"object.offsets": 20})
    logs(gateway, "reloaded the topics' settings")
    assert [page["Contents"][0]["Key"] for page in pages] == ["0-10-20.avro", "0-20-25.avro"]
    topic.send(numbered(range(25, 30)))
    assert S3(gateway).keys(topic.name) == ["0-0-20.avro", "0-20-30.avro"]
    assert column(by_pyiceberg(catalog, topic.name), "value") == list(map(str, range(30)))
    assert "needs a restart" not in gateway.process.stderr()


def test_a_topic_is_followed_once_the_file_says_so(
    launch, edit, new_topic, cluster_settings, tmp_path
):
    topic = new_topic()
    topic.send(numbered(range(5)))
    gateway = launch("serve", "--config", edit({}))
    followed = {topic.name: {"index.follow": "avro"}}
    settings_file(tmp_path, cluster_settings, WITH_CONTROLLER, patterns=followed)
    eventually(lambda: rendered(gateway) == 5, "the topic to be measured")


@pytest.mark.parametrize(
    "fault",
    [{"avro.codec": "zip"}, {"object.ofsets": 5}, {"value.schema.file": "broken.avsc"}],
    ids=str,
)
def test_a_fault_leaves_the_topics_as_they_were(launch, edit, new_topic, tmp_path, fault):
    topic = new_topic()
    topic.send(numbered(range(15)))
    (tmp_path / "broken.avsc").write_text('{"type": "nonsense"}')
    gateway = launch("serve", "--config", edit({"object.offsets": 10}))
    edit({"object.offsets": 20} | fault)
    logs(gateway, next(iter(fault)))
    assert metric(gateway, "sakia_failed_reloads_total") == 1
    assert S3(gateway).keys(topic.name) == ["0-0-10.avro", "0-10-15.avro"]


@pytest.mark.parametrize("heading", ["cluster.kafka.topics", "clusters.kafak.topics"])
def test_so_does_a_misspelled_heading(launch, edit, orders, heading):
    config = edit({"object.offsets": 200})
    gateway = launch("serve", "--config", config)
    config.write_text(config.read_text().replace("clusters.kafka.topics", heading))
    eventually(lambda: metric(gateway, "sakia_failed_reloads_total"), "the fault", seconds=10)
    assert S3(gateway).keys(orders.name, Prefix="0-") == ["0-0-200.avro", "0-200-250.avro"]


def test_an_edit_that_needs_a_restart_is_named_without_its_value(launch, edit, tmp_path):
    gateway = launch("serve", "--config", edit({}))
    archive = tmp_path / "archive"
    cluster = {"archive.url": archive.as_uri(), "basic.auth.user.info": "user:hunter2"}
    edit({"archive.enable": True}, {"cache.bytes": "1GiB"}, cluster)
    for name in ("cache.bytes", "archive.enable", *cluster):
        logs(gateway, f"`{name}`")
    assert gateway.process.stderr().count("needs a restart") == 4
    assert "hunter2" not in gateway.process.stderr()
    assert metric(gateway, "sakia_failed_reloads_total") == 0
    assert pyiceberg_on(gateway).list_tables("kafka_archive") == []


def test_a_renewed_certificate_is_served_and_a_broken_one_is_not(serve_users, tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    pem = old.issue("gateway").pem()
    https = {"listener.security.protocol.map": "CONTROL:SSL", "ssl.keystore.location": str(pem)}
    gateway = serve_users(NO_BROKER, gateway=WITH_CONTROLLER | https).listener(1, old.pem)

    pem.write_text(new.issue("gateway").certificate_text())
    logs(gateway, "the certificate stays as it was")
    assert send(gateway, "/health").status == 200

    new.issue("gateway").pem().replace(pem)
    logs(gateway, "reloaded the certificate")
    assert send(replace(gateway, trust=new.pem), "/health").status == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        send(gateway, "/health")
