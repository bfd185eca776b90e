"""The routes of the REST catalog, and its refusals."""

import json
from urllib.parse import quote_plus

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import ForbiddenError, NoSuchNamespaceError, NoSuchTableError

from harness.gateway import Login
from harness.iceberg import (
    ARCHIVE,
    LATEST,
    NAMESPACE,
    ROOT,
    TABLES,
    Rest,
    ask_for_token,
    pyiceberg_on,
    pyiceberg_properties,
)
from harness.process import LOOPBACK, free_port
from harness.proxy import proxy
from harness.wire import basic
from tests.iceberg.support import NO_SUCH_TABLE, bucket_and_key, by_pyiceberg, refusal

ORDERS = f"{TABLES}/orders"


def test_config_lists_endpoints_that_all_answer(rest, orders):
    config = rest.get(f"{ROOT}/config?warehouse=any")
    assert config.keys() >= {"defaults", "overrides"}
    assert "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}" in config["endpoints"]
    for endpoint in config["endpoints"]:
        method, path = endpoint.replace("/{prefix}", "").split()
        names = {"namespace": NAMESPACE, "table": orders.name, "plan-id": 1}
        reply = rest.send("/iceberg" + path.format(**names), method, b"{}" * (method == "POST"))
        if (method, path[-9:]) == ("GET", "{plan-id}"):
            assert refusal(reply) == (404, "NoSuchPlanIdException")
        else:
            assert reply.status == (200 if method in ("GET", "POST") else 204), endpoint


def test_the_namespaces_are_named_after_the_cluster(catalog):
    assert catalog.list_namespaces() == [(NAMESPACE,), (LATEST,), (ARCHIVE,)]
    assert catalog.list_namespaces(NAMESPACE) == []
    assert catalog.load_namespace_properties(NAMESPACE) == {}
    assert catalog.namespace_exists(NAMESPACE)
    assert not catalog.namespace_exists("other")
    with pytest.raises(NoSuchNamespaceError):
        catalog.list_tables("other")


def test_pages_hold_each_table_once(rest, gateway, s3, orders, new_topic):
    names = {orders.name, new_topic().name, new_topic().name}
    tables = [(NAMESPACE, bucket) for bucket in s3.buckets()]
    assert names <= {name for _, name in tables}
    first = rest.get(f"{TABLES}?pageSize=2&pageToken=")
    assert len(first["identifiers"]) == 2
    assert first["next-page-token"]
    assert len(rest.get(f"{TABLES}?pageSize=2")["identifiers"]) >= len(tables)
    for size in (len(tables) // 3, len(tables)):
        paging = pyiceberg_on(gateway, **{"rest-page-size": str(size)})
        assert paging.list_tables(NAMESPACE) == tables


def test_an_address_without_the_catalogs_path_names_the_right_one(gateway):
    with pytest.raises(Exception, match="/iceberg"):
        RestCatalog("lake", **pyiceberg_properties(gateway) | {"uri": gateway.url})
    with pytest.raises(Exception, match="/iceberg"):
        RestCatalog("lake", uri=gateway.url, token="any")


@pytest.mark.parametrize("encode", [str, quote_plus])
def test_a_secret_in_a_basic_header_may_be_form_encoded(serve_users, cluster_settings, encode):
    gateway = serve_users(cluster_settings, {"tester": {"secret.key": "a+b/c=secret"}})
    header = basic(Login("tester", encode("a+b/c=secret")))
    assert ask_for_token(gateway, {"grant_type": "client_credentials"}, header).status == 200


def test_pyiceberg_inspects_a_table(catalog, orders):
    inspect = catalog.load_table((NAMESPACE, orders.name)).inspect
    assert inspect.entries().num_rows == inspect.files().num_rows > 0


@pytest.mark.parametrize("size", ["0", "-1", "many"])
def test_a_bad_page_size(rest, size):
    reply = rest.send(f"{TABLES}?pageSize={size}")
    assert refusal(reply) == (400, "BadRequestException")
    assert b"pageSize" in reply.body


def test_a_table_exists_or_not(catalog, rest, kafka, orders):
    assert catalog.table_exists((NAMESPACE, orders.name))
    assert not catalog.table_exists((NAMESPACE, "absent"))
    with pytest.raises(NoSuchTableError):
        catalog.load_table(("other", orders.name))
    for name in ["absent", "absent/credentials", "orders.files", "__consumer_offsets", "a%20%FF"]:
        assert refusal(rest.send(f"{TABLES}/{name}")) == NO_SUCH_TABLE, name
    assert "absent" not in kafka.topic_names()


def test_a_load_is_one_snapshot_of_the_stable_offsets(rest, s3, orders):
    loaded = rest.load(orders.name)
    metadata = loaded["metadata"]
    snapshot, _past = metadata["snapshots"]
    assert metadata["format-version"] == 2
    assert metadata["current-snapshot-id"] == snapshot["snapshot-id"]
    assert "parent-snapshot-id" not in snapshot
    assert json.loads(snapshot["summary"]["sakia.offsets"]) == {p: [0, 250] for p in "012"}
    assert snapshot["summary"]["total-records"] == "750"
    assert json.loads(s3.read(*bucket_and_key(loaded["metadata-location"]))) == metadata
    assert s3.keys(bucket_and_key(metadata["location"])[0], Prefix="_iceberg/") == []


def test_the_advertised_endpoint_is_vended(serve, orders):
    port = free_port()
    with proxy(port) as front:
        advertised = f"{LOOPBACK}:{front.port}"
        listeners = {
            "listeners": [f"INSIDE://{LOOPBACK}:0", f"OUTSIDE://{LOOPBACK}:{port}"],
            "listener.security.protocol.map": "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
            "advertised.listeners": [f"OUTSIDE://{advertised}"],
        }
        inside = serve(listeners).gateway
        outside = inside.listener(1)
        for gateway, endpoint in [(inside, inside.address), (outside, advertised)]:
            rest = Rest(gateway)
            loaded = rest.load(orders.name)
            [with_load] = loaded["storage-credentials"]
            [alone] = rest.get(f"{ORDERS}/credentials")["storage-credentials"]
            for config in (loaded["config"], with_load["config"], alone["config"]):
                assert config["s3.endpoint"] == f"http://{endpoint}/"
        assert len(by_pyiceberg(pyiceberg_on(outside), orders.name)) == 750
        assert any(b".parquet" in stream for stream in front.heard)


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("POST", f"{ROOT}/namespaces"),
        ("DELETE", f"{ROOT}/namespaces/{NAMESPACE}"),
        ("POST", f"{ROOT}/namespaces/{NAMESPACE}/properties"),
        ("POST", f"{ROOT}/namespaces/{NAMESPACE}/register"),
        ("POST", TABLES),
        ("POST", ORDERS),
        ("DELETE", ORDERS),
        ("POST", f"{ROOT}/tables/rename"),
        ("POST", f"{ROOT}/transactions/commit"),
    ],
)
def test_a_write_is_refused(rest, orders, method, target):
    reply = rest.send(target, method, b"{}")
    assert refusal(reply) == (403, "ForbiddenException")
    assert b"read-only" in reply.body


def test_pyiceberg_shows_why_a_commit_is_refused(catalog, orders):
    table = catalog.load_table((NAMESPACE, orders.name))
    # It goes by the list of endpoints, or else asks.
    with pytest.raises((NotImplementedError, ForbiddenError), match=r"not support|read-only"):
        table.transaction().set_properties(owner="me").commit_transaction()


def test_an_unknown_route(rest):
    assert refusal(rest.send(f"{ROOT}/nothing")) == (404, "NotFoundException")
