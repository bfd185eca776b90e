"""Searching a topic. Each search is also run as the SQL that it offers."""

import json
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness.browser import cookie_of, sign_in
from harness.clients import duckdb_rows
from harness.iceberg import duckdb_attached
from harness.metrics import WITH_CONTROLLER, fetched, rendered
from harness.process import eventually
from harness.protoc import compile_protos
from harness.topic import Record, avro_serializer, protobuf_serializer
from harness.wire import connect
from tests.console.support import (
    MARKUP,
    follow,
    notes,
    records,
    shown_offsets,
    shown_places,
    submit,
    to_the_end,
)
from tests.support import column, noise, places, record_schema

START_MS = 1_700_000_000_000
COUNT = 300
LINE = record_schema("Line", sku="string")
ORDER = record_schema(
    "Order",
    id="long",
    note="string",
    lines={"type": "array", "items": LINE},
    tags={"type": "map", "values": "string"},
)
PROTO = """syntax = "proto3";
message Order {
  int64 id = 1; string note = 2; repeated Line lines = 3; map<string, string> tags = 4;
}
message Line { string sku = 1; }"""
TOMBSTONE, BAD = 40, 41


def order(n):
    note = {7: f"Grüße {MARKUP}", 8: "line\r\nbreak"}.get(n, "plain")
    lines = [{"sku": f"s{n % 50}"}, {"sku": "any"}]
    return {"id": 9000 + n, "note": note, "lines": lines, "tags": {"a": f"t{n % 100}", "b": "t1"}}


def record(n, serialize):
    keys = {3: "a b", 4: "a  b", 5: b"\xff\x00", 6: "it's"}
    value = {TOMBSTONE: None, BAD: b"\x00\x00\x00\xff\xff\x01"}.get(n, serialize(order(n)))
    headers = [("trace", f"id-{n}".encode()), ("other", b"id-9")] + [("rare", None)] * (n == 11)
    headers += {12: [("hash", b"0x1a2b")], 13: [("hash", b"\x1a\x2b")]}.get(n, [])
    return Record(value, keys.get(n, f"k{n % 100}"), n % 3, headers, START_MS + 1000 * n)


def at(n):
    return f"{datetime.fromtimestamp(START_MS / 1000 + n, UTC):%F %T}"


def numbers(page):
    return [3 * offset + partition for partition, offset in shown_places(page)]


@pytest.fixture(scope="module", params=["avro", "protobuf", "json"])
def topic(request, new_topic, registry):
    """The record `n` lies in the partition `n % 3`."""
    topic, serialize = new_topic(partitions=3), lambda it: json.dumps(it, ensure_ascii=False)
    if request.param == "avro":
        serialize = avro_serializer(registry, topic.name, ORDER)
    elif request.param == "protobuf":
        kind = compile_protos({"order.proto": PROTO})("Order")
        framed = protobuf_serializer(registry, topic.name, kind)
        serialize = lambda it: framed(kind(**it))  # noqa: E731
    topic.send(record(n, serialize) for n in range(COUNT))
    return topic


SEARCHES = [
    ({"key": "k17"}, [217, 117, 17]),
    ({"key": "a  b"}, [4]),
    ({"key": "0xFF00"}, [5]),
    ({"key": "it's"}, [6]),
    ({"key": "k1", "from": at(2), "to": at(201)}, [101]),
    ({"header": "trace", "header-value": "id-9"}, [9]),
    ({"header": "rare"}, [11]),
    ({"header": "hash", "header-value": "0x1a2b"}, [13, 12]),
    ({"column": "lines.sku", "value": "s1", "key": "absent"}, []),
    ({"column": " ID ", "value": "9123"}, [123]),
    ({"column": "lines.sku", "value": "s49"}, [299, 249, 199, 149, 99, 49]),
    ({"column": "tags.a", "value": "t1"}, [201, 101, 1]),
    ({"text": "GRÜße <script>"}, [7]),
    ({"text": "9277"}, [277]),
    ({"text": "ID-29", "key": "k95"}, [295]),
    ({"only": "tombstones"}, [TOMBSTONE]),
    ({"only": "bad"}, [BAD]),
    ({"key": "absent"}, []),
]


def assert_finds(page, gateway, topic, searches, found=numbers):
    sign_in(page, gateway, f"topics/{topic.name}")
    with duckdb_attached(gateway) as lake:
        for fields, expected in searches:
            page.goto(f"{gateway.url}/_console/topics/{topic.name}?{urlencode(fields)}")
            assert found(page) == expected, fields
            assert "Searched all" in notes(page)
            assert page.locator("script, main img").count() == 0
            sql = page.locator("#sql").text_content()
            assert places(duckdb_rows(lake, sql)) == sorted(shown_places(page)), sql


def test_each_search_finds_what_its_sql_does(page, gateway, topic):
    assert_finds(page, gateway, topic, SEARCHES)


def test_a_column_is_found_under_its_former_names_and_types(page, gateway, new_topic, registry):
    topic = new_topic()
    old = record_schema("Row", who="string", q="long", blob="bytes")
    new = record_schema("Row", person="string", q="string", blob="bytes")
    new["fields"][0]["aliases"] = ["who"]
    before, after = (avro_serializer(registry, topic.name, it) for it in (old, new))
    # The first two files have only old rows, and the third has both.
    topic.send(
        Record(before({"who": f"p{n % 150}", "q": n % 150, "blob": b"\xff"}))
        if n < 250
        else Record(after({"person": f"p{n - 250}", "q": f"{n - 250}", "blob": bytes([n - 250])}))
        for n in range(300)
    )
    searches = [
        ({"column": "person", "value": "p7"}, [257, 157, 7]),
        ({"column": "person", "value": "p70"}, [220, 70]),
        ({"column": "q", "value": "7"}, [257, 157, 7]),
        ({"column": "q__long", "value": "7"}, [157, 7]),
        ({"column": "blob", "value": "0x07"}, [257]),
    ]
    assert_finds(page, gateway, topic, searches, shown_offsets)


def test_a_key_leads_to_its_history_at_an_address_that_can_be_shared(page, gateway, orders):
    sign_in(page, gateway, "topics/orders")
    follow(page, "order-249")
    expect(page.get_by_label("Key", exact=True)).to_have_value("order-249")
    address = page.url.partition("/_console/")[2]
    page.context.clear_cookies()
    sign_in(page, gateway, address)
    assert sorted(shown_places(page)) == [(partition, 249) for partition in range(3)]


def test_a_search_goes_on_where_it_stopped_and_ignores_what_has_come_since(
    page, gateway, new_topic
):
    topic = new_topic()
    topic.send(Record(str(n), f"k{n % 5}") for n in range(300))
    sign_in(page, gateway, f"topics/{topic.name}")
    submit(page, "#search", key="k0")
    assert notes(page) == "25 matches. Searched 129 of 300 offsets so far."
    topic.send([Record("new", "k0")])
    found = [offset for it in to_the_end(page, "Continue") for _, offset in it]
    assert found == list(range(295, -1, -5))
    assert notes(page) == "10 more matches. Searched all 300 offsets."


def test_it_says_what_it_has_not_read(page, gateway, new_topic):
    topic = new_topic()
    times = [START_MS + 1000 * n for n in range(200)]
    times[150] = times[15]
    topic.send(
        Record(json.dumps({"n": n}), "late" if n == 150 else None, timestamp=time)
        for n, time in enumerate(times)
    )
    sign_in(page, gateway, f"topics/{topic.name}")
    submit(page, "#search", key="late", to=at(20), **{"from": at(10)})
    assert "Searched all 10 offsets" in notes(page)
    assert "180 offsets came after that time, and were not read" in notes(page)
    follow(page, "Look for late records")
    assert shown_offsets(page) == [150]
    for name, value in [("m", "1"), ("n", "one")]:
        page.goto(f"{gateway.url}/_console/topics/{topic.name}?column={name}&value={value}")
        assert f'200 of the records have no column "{name}" that could hold' in notes(page)


def test_a_long_search_says_how_far_it_is_and_stops_when_its_user_leaves(page, serve, new_topic):
    topic = new_topic(config={"compression.type": "uncompressed"})
    for _ in range(60):
        topic.send(noise(50, 1000))
    gateway = serve(WITH_CONTROLLER, {"fetch.bytes.per.second": "128KiB"}).gateway
    link = connect(gateway)
    link.request("GET", f"/_console/topics/{topic.name}?key=absent", headers=cookie_of(gateway))
    eventually(lambda: rendered(gateway), "the search to begin")
    link.close()
    # The piece that is under way is finished.
    eventually(lambda: is_still(gateway), "fetching to stop")
    assert rendered(gateway) <= 300

    sign_in(page, gateway, f"topics/{topic.name}?key=absent")
    assert notes(page).startswith("Nothing found yet. Searched ")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("link", name="Continue")).to_be_visible()


def is_still(gateway):
    before = fetched(gateway)
    time.sleep(3)
    return fetched(gateway) == before


def test_a_search_finds_nothing_in_a_hidden_column(page, serve_users, cluster_settings, orders):
    gateway = serve_users(cluster_settings, {"tester": {'columns."*".hidden': "item"}})
    sign_in(page, gateway, "topics/orders?column=id&value=2007")
    assert column(records(page), "quantity") == ["2"]
    for query in ["text=item-1", "column=item&value=item-1", "key=order-1"]:
        page.goto(f"{gateway.url}/_console/topics/orders?{query}")
        assert (records(page), "withheld from you were not searched" in notes(page)) == ([], True)
