"""Gateways that share an `index.topic` act as one behind a load balancer."""

import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from harness import tools
from harness.certificates import STORE_PASSWORD
from harness.clients import duckdb_rows
from harness.iceberg import TABLES, Rest, duckdb_attached, pyiceberg_on
from harness.metrics import WITH_CONTROLLER, fetched, rendered
from harness.nginx import start_nginx
from harness.process import LOOPBACK, eventually, free_port
from harness.spark import oauth_catalog, start_spark
from tests.iceberg.support import NO_SUCH_TABLE, by_pyiceberg, refusal
from tests.support import numbered, places, refused

COMPACTED = {"cleanup.policy": "compact"}
PARTITIONS, RECORDS = 3, 3000
QUERY = "SELECT kafka_partition, kafka_offset, value FROM {table} ORDER BY 1, 2"
ROWS = [
    {"kafka_partition": partition, "kafka_offset": offset, "value": str(offset)}
    for partition in range(PARTITIONS)
    for offset in range(RECORDS)
]


@pytest.fixture(scope="module")
def events(new_topic):
    """Ninety files, so that a query is far from done when it opens the first."""
    topic = new_topic(partitions=PARTITIONS)
    for partition in range(PARTITIONS):
        topic.send(numbered(range(RECORDS), partition))
    return topic


@pytest.fixture
def index_topic(new_topic):
    return new_topic(config=COMPACTED)


@pytest.fixture
def port():
    """The balancer's."""
    return free_port()


@pytest.fixture
def join(serve, index_topic, port):
    """Starts one more gateway, with an empty disk."""
    settings = WITH_CONTROLLER | {"advertised.listeners": [f"S3://{LOOPBACK}:{port}"]}
    return lambda: serve(settings, {"index.topic": index_topic.name}).gateway


@pytest.fixture
def fleet(join):
    return [join() for _ in range(3)]


@pytest.fixture
def nginx(fleet, port, tmp_path):
    with start_nginx(tmp_path / "nginx", port, fleet) as process:
        yield process


@pytest.fixture
def balancer(nginx, fleet, port):
    return replace(fleet[0], port=port)


def has_served_data(gateway):
    lines = gateway.process.stderr().splitlines()
    return any("sakia::access" in line and ".parquet" in line for line in lines)


def while_one_is_killed(fleet, nginx, query):
    """The query's answer, with a gateway killed as soon as it has served a data file."""
    victim, *survivors = fleet
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(query)
        eventually(lambda: answer.done() or has_served_data(victim), "the query to read data")
        victim.process.stop(signal.SIGKILL)
        rows = answer.result()
    assert victim.address in nginx.stderr(), "the query ended before the gateway did"
    assert all(map(has_served_data, survivors))
    return rows


def test_duckdb_outlives_a_gateway(fleet, nginx, balancer, events):
    query = QUERY.format(table=f'lake.kafka."{events.name}"')
    with duckdb_attached(balancer) as lake:
        assert while_one_is_killed(fleet, nginx, lambda: duckdb_rows(lake, query)) == ROWS


def test_spark_outlives_a_gateway(spark, fleet, nginx, balancer, events):
    for name, value in oauth_catalog("fleet", balancer).items():
        spark.sql(f"SET `{name}`={value}")
    query = QUERY.format(table=f"fleet.kafka.`{events.name}`")
    assert while_one_is_killed(fleet, nginx, lambda: spark.sql(query)) == ROWS


@pytest.mark.basic
@pytest.mark.administered
def test_a_newcomer_loads_a_measured_table_without_reading_the_topic(fleet, balancer, join, events):
    measured = Rest(balancer).load(events.name)["metadata"]
    newcomer = join()
    for gateway in [newcomer, *fleet]:
        assert Rest(gateway).load(events.name)["metadata"] == measured
    assert (fetched(newcomer), rendered(newcomer)) == (0, 0)
    assert sum(map(rendered, fleet)) == len(ROWS)
    assert places(by_pyiceberg(pyiceberg_on(newcomer), events.name)) == places(ROWS)


@pytest.mark.parametrize("exists", [False, True], ids=["missing", "uncompacted"])
def test_an_unfit_index_topic_is_refused_with_the_command_to_run(serve, kafka, new_topic, exists):
    name = new_topic().name if exists else "index-never-created"
    with pytest.raises(ChildProcessError, match=f"kafka-topics.sh .* {name} .*policy=compact"):
        serve(cluster={"index.topic": name})
    assert (name in kafka.topic_names()) == exists


def test_the_index_topic_is_no_bucket_and_no_table(serve, index_topic, orders):
    client = serve(cluster={"index.topic": index_topic.name})
    rest = Rest(client.gateway)
    rest.load(orders.name)
    index_topic.wait_until_stable(0, 1)

    assert orders.name in client.buckets()
    assert index_topic.name not in client.buckets()
    with refused("NoSuchBucket"):
        client.keys(index_topic.name)
    with refused("NoSuchBucket"):
        client.read(index_topic.name, "raw/0-0-1.avro")
    assert refusal(rest.send(f"{TABLES}/{index_topic.name}")) == NO_SUCH_TABLE


def test_engines_query_through_a_balancer_that_ends_tls(
    serve, index_topic, new_topic, port, authority, tmp_path
):
    events, rows = new_topic(), ROWS[:600]
    events.send(numbered(range(len(rows))))
    settings = {
        "advertised.listeners": [f"S3://{LOOPBACK}:{port}"],
        "advertised.listener.security.protocol.map": ["S3:SSL"],
    }
    plain = [serve(settings, {"index.topic": index_topic.name}).gateway for _ in range(2)]
    front = replace(plain[0], port=port, trust=authority.pem)
    java = {
        "javax.net.ssl.trustStore": str(authority.java_store("PKCS12")),
        "javax.net.ssl.trustStorePassword": STORE_PASSWORD,
        **oauth_catalog("lake", front),
    }
    jars = [tools.spark(), tools.spark_connectors()]
    with start_nginx(tmp_path / "nginx", port, plain, pem=authority.issue("balancer").pem()):
        with duckdb_attached(front) as lake:
            assert duckdb_rows(lake, QUERY.format(table=f'lake.kafka."{events.name}"')) == rows
        with start_spark(tmp_path / "spark", jars, java, short_lived=True) as spark:
            assert spark.sql(QUERY.format(table=f"lake.kafka.`{events.name}`")) == rows
    for gateway in plain:
        assert ".parquet" in gateway.process.stderr()
