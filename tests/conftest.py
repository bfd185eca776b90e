"""Fixtures. The servers start once in each worker, when a test first needs them."""

import itertools
import os
from contextlib import ExitStack
from functools import cache

import pytest

from harness.browser import start_browser
from harness.certificates import Authority
from harness.clients import S3, duckdb_on
from harness.gateway import ANY_PORT, Login, binary, settings_file, start_gateway
from harness.kafka import start_kafka
from harness.process import unwind_on_sigterm
from harness.registry import start_registry
from harness.secured import PASSWORDS, start_secured_kafka
from harness.stand_ins import start_stand_in
from harness.topic import Record, Topic, avro_serializer, producer
from tests.samples import SAMPLES, write_sample
from tests.support import GUARDED, ORDER, WIDTH, numbered, order, sasl


def pytest_configure():
    unwind_on_sigterm()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all of a folder, so that what only that folder needs starts once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with start_registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, registry):
    """Three brokers. The registry is launched first, so that they all start side by side."""
    folder, other = tmp_path_factory.mktemp("kafka"), os.environ.get("SAKIA_BROKER")
    with start_stand_in(folder, other, size=3) if other else start_kafka(folder, size=3) as kafka:
        registry.client.get_subjects()
        yield kafka


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    """The secured broker. The users of `PASSWORDS` may read its topic `GUARDED`."""
    with start_secured_kafka(tmp_path_factory.mktemp("secured")) as secured:
        Topic(secured, producer(secured), GUARDED).send(numbered(range(10)))
        for user in PASSWORDS:
            secured.allow(user, GUARDED)
        yield secured


@pytest.fixture(scope="session")
def new_account(secured):
    """Creates a SCRAM user with these rights on `GUARDED`, and returns its `sasl.*` settings."""
    names = (f"account-{number}" for number in itertools.count())

    def create(*operations):
        name = next(names)
        secured.set_passwords({name: f"{name}-pw"})
        for operation in operations:
            secured.allow(name, GUARDED, operation)
        return sasl(name, f"{name}-pw")

    return create


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """Signs the gateway's own certificates. The secured broker does not trust it."""
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def four_listeners(authority):
    """Settings for a data and a controller listener, and then the same two with HTTPS."""
    return {
        "listeners": [f"{name}://{ANY_PORT}" for name in ("S3", "CONTROL", "S3S", "CONTROLS")],
        "controller.listener.names": ["CONTROL", "CONTROLS"],
        "listener.security.protocol.map": "S3:PLAINTEXT,CONTROL:PLAINTEXT,S3S:SSL,CONTROLS:SSL",
        "ssl.keystore.location": str(authority.issue("gateway").pem()),
    }


@pytest.fixture(scope="session")
def cluster_settings(kafka, registry):
    return {"bootstrap.servers": kafka.bootstrap, "schema.registry.url": registry.url}


@pytest.fixture(scope="session")
def new_topic(kafka):
    """Creates a topic, under a name that no other test has unless one is given."""
    writer = producer(kafka)
    names = (f"topic-{number}" for number in itertools.count())

    def create(partitions=1, config=None, name=None):
        return Topic(kafka, writer, name or next(names), partitions, config)

    return create


@pytest.fixture(scope="session")
def orders(new_topic, registry):
    """A topic that no test changes: `order(partition, offset)`, 250 in each of three partitions."""
    topic = new_topic(partitions=3, name="orders")
    serialize = avro_serializer(registry, topic.name, ORDER)
    topic.send(
        Record(
            serialize(order(partition, offset)),
            key=f"order-{offset}",
            partition=partition,
            timestamp=1_700_000_000_500 + 1000 * offset,
        )
        for partition in range(3)
        for offset in range(250)
    )
    return topic


@pytest.fixture(scope="session")
def samples(new_topic, registry):
    """Gives the sample of that name, and writes its topic on first use. No test changes one."""
    return cache(lambda name: write_sample(new_topic(name=name.replace("_", "-")), registry, name))


@pytest.fixture(scope="session", params=SAMPLES)
def sample(request, samples):
    """Each sample in turn."""
    return samples(request.param)


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, cluster_settings):
    """The gateway of every test that needs no settings or state of its own."""
    folder = tmp_path_factory.mktemp("gateway")
    config = settings_file(
        folder, cluster_settings, {"s3.domain": "s3.test"}, {"object.offsets": WIDTH}
    )
    with start_gateway([binary(), "serve", "--config", config], folder) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def s3(gateway):
    return S3(gateway)


@pytest.fixture(scope="session")
def duckdb(gateway):
    with duckdb_on(gateway) as connection:
        yield connection


@pytest.fixture(scope="module")
def browser():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a page asks for anything that its policy forbids."""
    with browser.new_context(ignore_https_errors=True) as context:
        page, logged = context.new_page(), []
        page.on("console", lambda message: logged.append(message.text))
        yield page
        assert not [text for text in logged if "Content Security Policy" in text]


@pytest.fixture
def launch(tmp_path):
    """Runs the binary with these arguments until the test ends."""
    folders = (tmp_path / f"run-{number}" for number in itertools.count())
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            start_gateway([binary(), *arguments], next(folders), **options)
        )


@pytest.fixture
def demo(launch):
    return launch("demo", "--listen", ANY_PORT, login=Login("demo", "demo-secret"))


@pytest.fixture
def serve_users(tmp_path, launch):
    """Starts a gateway on any cluster. `settings_file(tmp_path, ...)` rewrites its file."""

    def start(cluster, users=None, gateway=None, other_clusters=None, env=None):
        config = settings_file(tmp_path, cluster, gateway, None, users, other_clusters)
        return launch("serve", "--config", config, env=env)

    return start


@pytest.fixture
def serve(tmp_path, launch, cluster_settings):
    """Starts a gateway for this test alone, and returns its client.

    Its state is new, unless `home` is the folder of an earlier one.
    """
    homes = (tmp_path / f"home-{number}" for number in itertools.count())

    def start(gateway=None, cluster=None, topics=None, env=None, home=None):
        config = settings_file(
            home or next(homes),
            cluster_settings | (cluster or {}),
            gateway,
            {"object.offsets": WIDTH} | (topics or {}),
        )
        return S3(launch("serve", "--config", config, env=env))

    return start
