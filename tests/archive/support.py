"""A gateway that archives, as its admin sees it, and the places that it archives to."""

import json
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import IsolationLevel

from harness.clients import S3, duckdb_rows
from harness.gateway import Gateway, admin
from harness.iceberg import ARCHIVE, NAMESPACE
from harness.minio import BUCKET, archive_in
from harness.process import eventually
from harness.wire import basic, send
from tests.iceberg.support import in_order
from tests.support import column

ARCHIVED = {"archive.enable": True, "archive.interval.ms": 500}
ADMIN = {"tester": {"admin": True}}


@dataclass(frozen=True)
class Prefix:
    minio: Gateway
    name: str

    @property
    def settings(self):
        return archive_in(self.minio, self.name)

    def urls(self):
        return {f"s3://{BUCKET}/{key}" for key in S3(self.minio).keys(BUCKET, Prefix=self.name)}

    def read(self, url):
        return S3(self.minio).read(BUCKET, url.removeprefix(f"s3://{BUCKET}/"))


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def settings(self):
        return {"archive.url": self.path.as_uri()}

    def urls(self):
        return {f"file://{path}" for path in self.path.rglob("*") if not path.is_dir()}

    def read(self, url):
        return Path(url.removeprefix("file://")).read_bytes()


def command(gateway, *arguments):
    """What `sakia admin` prints of the first topic."""
    result = admin(gateway.listener(1).url, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["topics"][0]


def status(gateway, topic):
    """Empty until the gateway has found the topic."""
    reply = send(gateway.listener(1), "/v1/archive", headers=basic(gateway.login))
    return next((it for it in json.loads(reply.body)["topics"] if it["topic"] == topic.name), {})


def archived(gateway, topic, records):
    """Waits until the archive holds that many records, and gives its status."""

    def reached():
        found = status(gateway, topic)
        return found.get("records") == records and found

    try:
        return eventually(reached, f"{records} records of {topic.name} to be archived")
    except TimeoutError as error:
        error.add_note(f"{status(gateway, topic)}\n{gateway.process.stderr()[-3000:]}")
        raise


def empty_kafka(topic):
    """Leaves the archive as the only source."""
    for partition in range(topic.partitions):
        topic.delete_records(partition, topic.end_offset(partition, IsolationLevel.READ_COMMITTED))


def rows_in(lake, namespace, topic):
    return in_order(duckdb_rows(lake, f'FROM lake.{namespace}."{topic.name}"'))


def assert_values(lake, topic, expected):
    """Both tables have these, in the order of partitions and offsets."""
    for namespace in (NAMESPACE, ARCHIVE):
        assert column(rows_in(lake, namespace, topic), "value") == list(map(str, expected))
