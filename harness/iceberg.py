"""Real Iceberg clients, each given only the catalog's address and a key, and single requests."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import duckdb
from pyiceberg.catalog.rest import RestCatalog

from harness.clients import REGION, duckdb_with
from harness.gateway import Gateway
from harness.wire import Reply, send

# The name of the cluster in `settings_file`.
NAMESPACE = "kafka"
LATEST = f"{NAMESPACE}_latest"
ARCHIVE = f"{NAMESPACE}_archive"
ROOT = "/iceberg/v1"
TABLES = f"{ROOT}/namespaces/{NAMESPACE}/tables"
# With these properties, PyIceberg has the gateway plan its scans.
PLANNING = {"warehouse": "scan-planning"}
# What DuckDB needs for a table.
EXTENSIONS = ("httpfs", "avro", "iceberg")


def catalog_url(gateway: Gateway) -> str:
    return f"{gateway.url}/iceberg"


def pyiceberg_properties(gateway: Gateway) -> dict[str, str]:
    """Those of a login by OAuth2."""
    credential = f"{gateway.login.access_key}:{gateway.login.secret_key}"
    return {"uri": catalog_url(gateway), "credential": credential}


def pyiceberg_on(gateway: Gateway, **properties: str) -> RestCatalog:
    return RestCatalog("lake", **pyiceberg_properties(gateway), **properties)


def pyiceberg_signing(gateway: Gateway, service: str = "execute-api") -> RestCatalog:
    """PyIceberg, signing each request with SigV4."""
    properties = {
        "rest.sigv4-enabled": "true",
        "rest.signing-name": service,
        "rest.signing-region": REGION,
        "client.access-key-id": gateway.login.access_key,
        "client.secret-access-key": gateway.login.secret_key,
    }
    return RestCatalog("lake", uri=catalog_url(gateway), **properties)


def duckdb_attached(gateway: Gateway) -> duckdb.DuckDBPyConnection:
    """A DuckDB with the catalog as `lake`, and no S3 secret of its own."""
    connection = duckdb_with(*EXTENSIONS)
    attach(connection, gateway)
    return connection


def attach(connection: duckdb.DuckDBPyConnection, gateway: Gateway) -> None:
    # A file that no vended key covers is then refused by the gateway, and never asked of AWS.
    connection.execute("SET GLOBAL s3_endpoint = ?", [gateway.address])
    connection.execute("SET GLOBAL s3_url_style = 'path'")
    if gateway.trust:
        connection.execute("SET GLOBAL ca_cert_file = ?", [str(gateway.trust)])
        connection.execute("SET GLOBAL enable_server_cert_verification = true")
    # ATTACH takes no parameters.
    options = {
        "ENDPOINT": catalog_url(gateway),
        "OAUTH2_SERVER_URI": f"{gateway.url}{ROOT}/oauth/tokens",
        "CLIENT_ID": gateway.login.access_key,
        "CLIENT_SECRET": gateway.login.secret_key,
    }
    listed = ", ".join(
        f"{name} {duckdb.ConstantExpression(text)}" for name, text in options.items()
    )
    connection.execute(f"ATTACH '' AS lake (TYPE iceberg, {listed})")


def ask_for_token(
    gateway: Gateway, form: Mapping[str, str], headers: Mapping[str, str] | None = None
) -> Reply:
    headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
    return send(gateway, f"{ROOT}/oauth/tokens", "POST", headers, urlencode(form).encode())


def client_credentials(gateway: Gateway) -> dict[str, str]:
    """The form that logs the gateway's user in."""
    return {
        "grant_type": "client_credentials",
        "client_id": gateway.login.access_key,
        "client_secret": gateway.login.secret_key,
    }


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def json_of(reply: Reply) -> Any:
    """The body of a request that must have succeeded."""
    if reply.status != 200:
        raise RuntimeError(f"the catalog answered {reply.status}: {reply.body!r}")
    return json.loads(reply.body)


class Rest:
    """The catalog's routes, under one token."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.token: str = json_of(ask_for_token(gateway, client_credentials(gateway)))[
            "access_token"
        ]

    def send(self, target: str, method: str = "GET", body: bytes | None = None) -> Reply:
        return send(self.gateway, target, method, bearer(self.token), body)

    def get(self, target: str) -> Any:
        return json_of(self.send(target))

    def load(self, table: str, namespace: str = NAMESPACE) -> Any:
        return self.get(f"{ROOT}/namespaces/{namespace}/tables/{table}")

    def snapshot(self, table: str) -> Any:
        """The current snapshot of a new load."""
        metadata = self.load(table)["metadata"]
        by_id = {snapshot["snapshot-id"]: snapshot for snapshot in metadata["snapshots"]}
        return by_id[metadata["current-snapshot-id"]]

    def summary(self, table: str) -> dict[str, str]:
        summary: dict[str, str] = self.snapshot(table)["summary"]
        return summary
