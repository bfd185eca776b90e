"""MinIO on loopback, with one bucket for archives."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import tools
from harness.clients import REGION
from harness.gateway import Gateway, Login
from harness.process import LOOPBACK, accepts, free_port, spawn
from harness.wire import send, signed

BUCKET = "lake"
OWNER = Login("owner", "owner-secret")


@contextmanager
def start_minio(folder: Path) -> Iterator[Gateway]:
    """To the harness's S3 clients it is one more gateway."""
    port = free_port()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": OWNER.access_key,
        "MINIO_ROOT_PASSWORD": OWNER.secret_key,
        "MINIO_BROWSER": "off",
        # Otherwise it asks its maker's site for a newer release.
        "MINIO_UPDATE": "off",
    }
    command = [str(tools.minio()), "server", "--address", f"{LOOPBACK}:{port}", "data"]
    with spawn(command, folder, env) as process:
        minio = Gateway(process, port, OWNER)
        process.wait_for(lambda: accepts(port), "MinIO listens")
        process.wait_for(lambda: send(minio, "/minio/health/cluster").status == 200, "it is ready")
        process.wait_for(lambda: signed(minio, f"/{BUCKET}", "PUT").status == 200, "a bucket")
        yield minio


def archive_in(minio: Gateway, prefix: str) -> dict[str, str]:
    """The settings of a cluster whose archive is under that prefix."""
    return {
        "archive.url": f"s3://{BUCKET}/{prefix}",
        "archive.options.endpoint": minio.url,
        "archive.options.region": REGION,
        "archive.options.access.key.id": minio.login.access_key,
        "archive.options.secret.access.key": minio.login.secret_key,
    }


def file_io(minio: Gateway) -> dict[str, str]:
    """The properties with which Iceberg's own libraries reach it, in Java and in Python."""
    return {
        "s3.endpoint": minio.url,
        "s3.path-style-access": "true",
        "s3.access-key-id": minio.login.access_key,
        "s3.secret-access-key": minio.login.secret_key,
        "client.region": REGION,
    }
