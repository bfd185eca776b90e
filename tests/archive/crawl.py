"""Asks for all that a user can get of a topic, and unpacks what would hide a plain search."""

import io
import json
import re
from collections import defaultdict
from html import unescape
from urllib.parse import quote

import fastavro

from harness.browser import cookie_of
from harness.clients import S3, parquet_rows
from harness.iceberg import ARCHIVE, LATEST, NAMESPACE, ROOT, Rest
from harness.wire import send, signed

FOLDERS = ["", "parquet/", "jsonl/", "raw/", "raw/parquet/", "raw/jsonl/"]
# Clients that get exact manifests, and unmeasured files.
AGENTS = ["any", "duckdb/v1.5.0"]
LOCATION = re.compile(rb"s3://[\w./-]+\.(?:avro|parquet|json)")
LINK = re.compile(r'href="([^"#]*)')


def unpacked(body):
    """The bytes, and what they decode to."""
    if body.startswith(b"Obj\x01"):
        return body + repr(list(fastavro.reader(io.BytesIO(body)))).encode()
    if body.startswith(b"PAR1"):
        return body + repr(parquet_rows(body)).encode()
    return body


def start_of(gateway, target):
    """A padded file is a gigabyte of zeros between its rows and its footer."""
    if int(signed(gateway, target, "HEAD").headers["Content-Length"] or 0) < 1 << 24:
        return signed(gateway, target)
    head, tail = (
        signed(gateway, target, headers={"Range": f"bytes={it}"}) for it in ("0-262143", "-262144")
    )
    return type(head)(head.status, head.headers, head.body + tail.body)


class Crawl:
    def __init__(self, gateway, topic, others_targets=()):
        self.gateway, self.topic = gateway, topic
        # By the kind of route.
        self.seen = defaultdict(bytes)
        self.targets = set()
        self.objects()
        for namespace in (NAMESPACE, LATEST, ARCHIVE):
            self.table(namespace)
        self.console()
        for target in set(others_targets) - self.targets:
            self.file("another user's path", target)

    def note(self, route, reply):
        content = unpacked(reply.body)
        self.seen[route] += str(reply.headers).encode() + content
        return content

    def file(self, route, target):
        """It follows every path that the file names."""
        if target not in self.targets:
            self.targets.add(target)
            self.follow(
                route,
                self.note(f"{route} {target.rpartition('.')[2]}", start_of(self.gateway, target)),
            )

    def follow(self, route, content):
        for location in set(LOCATION.findall(content)):
            self.file(route, location.decode().removeprefix("s3:/"))

    def objects(self):
        for folder in FOLDERS:
            listing = signed(self.gateway, f"/{self.topic}?prefix={quote(folder, safe='')}")
            self.note("listing", listing)
            for key in listing.texts("Key"):
                self.file("raw" if "raw" in folder else "object", f"/{self.topic}/{key}")
        assert S3(self.gateway).keys(self.topic)

    def table(self, namespace):
        rest, table = Rest(self.gateway), f"{ROOT}/namespaces/{namespace}/tables/{self.topic}"
        for agent in AGENTS:
            headers = {"Authorization": f"Bearer {rest.token}", "User-Agent": agent}
            loaded = send(self.gateway, table, headers=headers)
            assert loaded.status == 200, loaded.body
            self.follow(namespace, self.note("load", loaded))
        plan = rest.send(f"{table}/plan", "POST", json.dumps({}).encode())
        assert plan.status == 200, plan.body
        self.follow(namespace, self.note("plan", plan))

    def console(self):
        cookie, first = cookie_of(self.gateway), f"/_console/topics/{self.topic}"
        page = send(self.gateway, first, headers=cookie)
        assert page.status == 200
        self.note("console", page)
        links = {unescape(it) for it in LINK.findall(page.body.decode())}
        links |= {f"{first}/records/0/{offset}/value" for offset in (4, 9)}
        links |= {f"{first}?text=hush", f"{first}?only=bad"}
        for link in links:
            if link.startswith(first) and "step=" not in link:
                self.note("console", send(self.gateway, link, headers=cookie))
        for key in S3(self.gateway).keys(self.topic):
            partition, start, end = key.removesuffix(".avro").split("-")
            for raw in ("", "on"):
                fields = f"partition={partition}&start={start}&end={end}&format=avro&raw={raw}"
                self.note(
                    "download", send(self.gateway, f"{first}/download?{fields}", headers=cookie)
                )
