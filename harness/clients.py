"""Real S3 clients, each pointed at one gateway and cut off from the caller's AWS set-up."""

import io
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import boto3
import duckdb
import fastavro
import pyarrow.parquet
from botocore.config import Config

from harness.gateway import Gateway

REGION = "us-east-1"

Row = dict[str, Any]


@cache
def _session() -> Any:
    """Shared, because each session parses S3's service model again."""
    return boto3.Session()


class S3:
    """boto3 with retries off, so that a test sees each error, and shorthands for whole reads."""

    def __init__(self, gateway: Gateway, region: str = REGION, signature: str = "s3v4") -> None:
        self.gateway = gateway
        self.boto = _session().client(
            "s3",
            endpoint_url=gateway.url,
            verify=gateway.trust and str(gateway.trust),
            region_name=region,
            aws_access_key_id=gateway.login.access_key,
            aws_secret_access_key=gateway.login.secret_key,
            config=Config(
                signature_version=signature,
                s3={"addressing_style": "path"},
                retries={"total_max_attempts": 1},
                proxies={},
            ),
        )

    def buckets(self) -> list[str]:
        return [bucket["Name"] for bucket in self.boto.list_buckets()["Buckets"]]

    def pages(self, bucket: str, version: int = 2, **parameters: Any) -> Iterator[dict[str, Any]]:
        """A listing, fetched a page at a time as it is consumed."""
        paginator = self.boto.get_paginator({1: "list_objects", 2: "list_objects_v2"}[version])
        yield from paginator.paginate(Bucket=bucket, **parameters)

    def entries(self, bucket: str, version: int = 2, **parameters: Any) -> list[dict[str, Any]]:
        pages = self.pages(bucket, version, **parameters)
        return [entry for page in pages for entry in page.get("Contents", [])]

    def keys(self, bucket: str, version: int = 2, **parameters: Any) -> list[str]:
        return [entry["Key"] for entry in self.entries(bucket, version, **parameters)]

    def read(self, bucket: str, key: str, **parameters: Any) -> bytes:
        body: bytes = self.boto.get_object(Bucket=bucket, Key=key, **parameters)["Body"].read()
        return body

    def rows(self, bucket: str, *keys: str) -> list[Row]:
        """The rows of these objects, in order, as fastavro, pyarrow or `json` decodes them."""
        decoders = {".avro": avro_rows, ".parquet": parquet_rows, ".jsonl": jsonl_rows}
        return [row for key in keys for row in decoders[Path(key).suffix](self.read(bucket, key))]


def avro_rows(content: bytes) -> list[Row]:
    rows: list[Any] = list(fastavro.reader(io.BytesIO(content)))
    return rows


def parquet_file(content: bytes) -> Any:
    return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))


def parquet_rows(content: bytes) -> list[Row]:
    rows: list[Row] = parquet_file(content).read().to_pylist(maps_as_pydicts="strict")
    return rows


def jsonl_rows(content: bytes) -> list[Row]:
    """Takes only what JSON Lines allows: every line ends in a newline, and no bare `NaN`."""

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    *lines, rest = content.decode().split("\n")
    if rest:
        raise ValueError("the last line has no newline")
    return [json.loads(line, parse_constant=refuse) for line in lines]


def aws(gateway: Gateway, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    """Runs the AWS CLI. The caller checks the exit status."""
    env = {
        "AWS_ACCESS_KEY_ID": gateway.login.access_key,
        "AWS_SECRET_ACCESS_KEY": gateway.login.secret_key,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": gateway.url,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    if gateway.trust:
        env["AWS_CA_BUNDLE"] = str(gateway.trust)
    command = [sys.executable, "-m", "awscli", *arguments]
    return subprocess.run(command, env=env, capture_output=True, check=False)


def rclone(gateway: Gateway, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    """Runs rclone, with the gateway as the remote `sakia:`. The caller checks the exit status."""
    remote = {
        "TYPE": "s3",
        "PROVIDER": "Other",
        "ENDPOINT": gateway.url,
        "REGION": REGION,
        "ACCESS_KEY_ID": gateway.login.access_key,
        "SECRET_ACCESS_KEY": gateway.login.secret_key,
    }
    env = {f"RCLONE_CONFIG_SAKIA_{name}": value for name, value in remote.items()}
    env |= {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}
    command = ["rclone", "--config", os.devnull, *arguments]
    return subprocess.run(command, env=env, capture_output=True, check=False)


def duckdb_with(*extensions: str) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB, with extensions from their Python packages and never from the web."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    for name in extensions:
        connection.load_extension(str(duckdb_extension(name)))
    return connection


def duckdb_extension(name: str) -> Path:
    package = Path(str(resources.files(f"duckdb_extension_{name}")))
    return next(package.rglob(f"{name}.duckdb_extension"))


def duckdb_rows(connection: duckdb.DuckDBPyConnection, query: str) -> list[Row]:
    result = connection.execute(query)
    columns = [name for name, *_ in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


def duckdb_on(gateway: Gateway, *more_extensions: str) -> duckdb.DuckDBPyConnection:
    """A DuckDB whose `s3://` is the gateway."""
    connection = duckdb_with("httpfs", "avro", *more_extensions)
    connection.execute(
        "CREATE SECRET (TYPE s3, KEY_ID ?, SECRET ?, REGION ?, ENDPOINT ?,"
        " URL_STYLE 'path', USE_SSL false)",
        [gateway.login.access_key, gateway.login.secret_key, REGION, gateway.address],
    )
    return connection
