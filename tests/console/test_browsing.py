"""A topic's page: its newest records, its chart, and the ways to others."""

import re
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness.browser import cookie_of, sign_in
from harness.clients import S3, parquet_rows
from harness.metrics import WITH_CONTROLLER, rendered
from harness.process import LOOPBACK, eventually, free_port
from harness.topic import Record, json_serializer, producer
from harness.wire import send
from tests.console.support import (
    MARKUP,
    MINUTE_MS,
    follow,
    notes,
    records,
    shown_offsets,
    shown_places,
    submit,
    to_the_end,
)
from tests.samples.writers import object_schema
from tests.support import IMPATIENT, Transactions, column, numbered, offsets

EAGERLY_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "min.cleanable.dirty.ratio": "0",
}
MARKED = ".records [aria-current] td:first-child"


def test_a_newcomer_finds_a_topic_of_the_demo_reads_it_and_downloads_a_range(page, demo):
    page.goto(demo.url)
    assert page.url == f"{demo.url}/_console/"
    sign_in(page, demo)
    submit(page, "[role=search]", search=" ORD ")
    assert page.locator("tbody a").all_text_contents() == ["orders"]

    follow(page, "orders")
    assert len(records(page)) == 25
    assert set(shown_places(page)) >= {(partition, 9999) for partition in range(3)}
    expect(page.get_by_role("region", name="Columns")).to_contain_text("decimal(")
    assert page.get_by_role("region", name="Partitions").get_by_role("link").count() == 3
    bars = page.locator(".chart title").all_text_contents()
    assert sum(int(bar.split()[-2].replace(",", "")) for bar in bars) == 30_000
    assert "demo-secret" not in page.content()

    submit(page, "#jump", partition="1", offset="1,000")
    assert shown_offsets(page) == list(range(1005, 980, -1))
    page.get_by_label("From offset").fill("1000")
    page.get_by_label("Up to, but without").fill("1100")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "orders-1-1000-1100.parquet"
    content = started.value.path().read_bytes()
    assert content == S3(demo).read("orders", "1-1000-1100.parquet")
    assert offsets(parquet_rows(content)) == list(range(1000, 1100))

    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    page.goto(f"{demo.url}/_console/topics/orders")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_on_a_phone_no_page_is_too_wide_and_offsets_and_names_stay_in_view(page, demo):
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, demo)
    for path in [
        "",
        "absent",
        "app-logs",
        "orders/records/0/1",
        "stock?column=sku",
        "stock?text=a",
        "orders",
    ]:
        page.goto(f"{demo.url}/_console/{path and 'topics/'}{path}")
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
    page.locator(".tall").evaluate("it => { it.scrollTo(9999, 9999); it.scrollIntoView() }")
    for corner in ["th:last-child", "tr:last-child td:first-child"]:
        expect(page.locator(f".records {corner}")).to_be_in_viewport(ratio=0.5)


def test_the_keyboard_reaches_a_bar_and_then_its_record(page, demo):
    sign_in(page, demo, "topics/orders")
    page.get_by_role("link", name="30d").focus()
    page.keyboard.press("Tab")
    expect(page.locator(".chart a").first).to_be_focused()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator(f"{MARKED} a")).to_be_focused()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("orders, offset 0 of partition")


def test_the_first_page_has_the_newest_of_all_partitions(page, gateway, new_topic):
    topic, now = new_topic(partitions=3), int(time.time() * 1000)
    topic.send(Record("busy", partition=0, timestamp=now - 9000 + n) for n in range(60))
    topic.send(Record("late", partition=1 + n % 2, timestamp=now - 50 + n) for n in range(4))
    sign_in(page, gateway, f"topics/{topic.name}")
    expected = [(2, 1), (1, 1), (2, 0), (1, 0), *((0, n) for n in range(59, -1, -1))]
    assert to_the_end(page, "Older") == [expected[:25], expected[25:50], expected[50:]]
    follow(page, "Newer")
    assert shown_places(page) == expected[25:50]


def test_a_jump_marks_its_record_in_view_or_names_the_next(page, gateway, new_topic):
    topic = new_topic()
    topic.send(numbered(range(100)))
    topic.delete_records(0, 20)
    page.set_viewport_size({"width": 375, "height": 600})
    sign_in(page, gateway, f"topics/{topic.name}")
    for asked, marked in [("50", "50"), ("99", "99"), ("3", "20")]:
        submit(page, "#jump", offset=asked)
        expect(page.locator(MARKED)).to_have_text(marked)
        expect(page.locator(f"{MARKED} a")).to_be_in_viewport(ratio=1)
        assert len(records(page)) == 25
    assert (
        notes(page)
        == "Offset 3 is gone, by retention or deletion. The next record is at offset 20."
    )


def test_the_chart_and_the_records_keep_each_others_state(page, gateway, orders):
    sign_in(page, gateway, "topics/orders?partition=1&offset=100")
    follow(page, "4h")
    expect(page.locator(MARKED)).to_have_text("100")
    follow(page, "Older")
    submit(page, "#search", key="order-7")
    submit(page, "#jump", partition="2", offset="9")
    expect(page.get_by_role("link", name="4h")).to_have_attribute("aria-current", "true")


@pytest.mark.parametrize(
    ("form", "field", "saying"),
    [
        ("#jump", "offset", "whole number"),
        ("#search", "from", "a time in UTC"),
        ("#download", "end", "whole number"),
    ],
)
def test_a_typing_mistake_is_shown_beside_its_field(page, gateway, orders, form, field, saying):
    sign_in(page, gateway, "topics/orders?partition=1&step=4h")
    submit(page, form, **{field: "1o"})
    typed = page.locator(f"{form} [name={field}]")
    expect(typed).to_be_focused()
    expect(typed).to_have_value("1o")
    expect(typed).to_have_accessible_description(re.compile(saying))
    expect(page.get_by_role("link", name="4h")).to_have_attribute("aria-current", "true")


def test_a_compacted_topic_has_full_pages_and_a_current_state(page, gateway, new_topic):
    topic = new_topic(config=EAGERLY_COMPACTED)
    keys = [f"rare-{n}" if n % 100 == 50 else "common" for n in range(4000)]
    topic.send(Record(str(n), key) for n, key in enumerate(keys))

    def is_cleaned():
        topic.send([Record("again", "common")])
        return len(S3(gateway).rows(topic.name, f"0-0-{next(ends)}.avro")) < 60

    ends = iter(range(3000, 4000))
    eventually(is_cleaned, "the cleaner")
    topic.send([Record(None, "rare-3950"), Record("last", "common")])
    sign_in(page, gateway, f"topics/{topic.name}?before=3900")
    assert [len(it) for it in to_the_end(page, "Older")] == [25, 14]
    submit(page, "#jump", offset="151")
    assert "The next record is at offset 250." in notes(page)

    follow(page, "Current state")
    assert column(records(page), "value")[:3] == ["last", "3850", "3750"]
    assert sum(map(len, to_the_end(page, "Older"))) == 40


def test_odd_records_are_marked_and_stay_text(page, gateway, new_topic, registry):
    topic = new_topic()
    schema = object_schema("Odd", **{MARKUP: {"type": "string"}})
    framed = json_serializer(registry, topic.name, schema)({MARKUP: "fits"})
    values = [MARKUP, None, b"\xff\xfe", framed.replace(b'"fits"', b"7"), "x" * 1_000_000, "y"]
    roomy = producer(topic.kafka, {"message.max.bytes": 1 << 20})
    topic.send([Record(value, MARKUP, headers=[(MARKUP, b"")]) for value in values], roomy)

    sign_in(page, gateway, f"topics/{topic.name}")
    text, tombstone, binary, bad, large, _ = reversed(records(page))
    assert (text["value"], text["kafka_key"]) == (MARKUP, MARKUP)
    assert (tombstone["kafka_offset"], tombstone["value"]) == ("1 tombstone", "null")
    assert (binary["kafka_offset"], binary["kafka_raw_value"]) == ("2 binary", "0xfffe")
    assert bad["kafka_offset"] == "3 bad record"
    assert "<script>" in bad["kafka_error"]
    assert large["value"] == "x" * 200 + "… (1.00 MB in all)"
    assert page.locator("script, main img").count() == 0

    for path in [f"?{urlencode({'search': MARKUP})}", f"topics/{topic.name}?offset=<img src=x>"]:
        page.goto(f"{gateway.url}/_console/{path}")
        assert page.locator("input[value*='<img src=x>']").count() == 1
        assert page.locator("script, main img").count() == 0


def test_paging_passes_over_offsets_without_rows(page, gateway, new_topic):
    topic = new_topic()
    topic.send(numbered(range(60)))
    transaction = Transactions(topic, "writer")
    transaction.begin(*["aborted"] * 100)
    transaction.abort()
    topic.wait_until_stable(0, 161)

    sign_in(page, gateway, f"topics/{topic.name}")
    assert [len(it) for it in to_the_end(page, "Older")] == [25, 25, 10]


@pytest.mark.parametrize("stray_minutes", [0, 50], ids=["in order", "a stray"])
def test_a_jump_to_a_time_and_the_chart_render_only_what_is_shown(
    page, serve, new_topic, stray_minutes
):
    topic = new_topic()
    start = (int(time.time()) // 60 - 30) * MINUTE_MS
    times = [start + n // 100 * MINUTE_MS for n in range(2000)]
    times[150] += stray_minutes * MINUTE_MS
    topic.send(Record(str(n), timestamp=at) for n, at in enumerate(times))
    gateway = serve(WITH_CONTROLLER).gateway
    sign_in(page, gateway, f"topics/{topic.name}")
    assert [bar.split()[-2] for bar in page.locator(".chart title").all_text_contents()] == [
        "100"
    ] * 20
    assert rendered(gateway) == 26

    moment = datetime.fromtimestamp(start / 1000 + 7 * 60, UTC)
    submit(page, "#jump", time=f"{moment:%Y-%m-%dT%H:%M}")
    expect(page.locator(MARKED)).to_have_text("700")
    with page.expect_navigation():
        page.locator(".chart rect").nth(3).click()
    expect(page.locator(MARKED)).to_have_text("300")


@pytest.mark.parametrize(
    ("path", "status", "saying"),
    [
        ("nowhere", 404, "No such page"),
        ("topics/absent", 404, "There is no topic"),
        ("topics/%00%ff", 404, "There is no topic"),
        ("topics/orders?partition=3", 400, "from 0 to 2"),
        ("topics/orders?offset=-1", 400, "whole number"),
        ("topics/orders?offset=5", 400, "name one"),
        ("topics/orders?partition=0&offset=9223372036854775807", 200, "is not written yet"),
        ("topics/orders?before=1.2.3.4", 400, "as a link of this page"),
        ("topics/orders?before=-9223372036854775808.9223372036854775807", 200, "order-249"),
        ("topics/orders?before=0.0.0", 200, "No older records are left"),
        pytest.param(f"topics/orders?value=1&column={'.' * 60_000}", 400, "64 names", id="deep"),
        ("topics/orders?step=1y&only=good", 400, "tombstones or bad"),
        ("topics/orders?from=9999-12-01&to=9999-12-30", 200, "No match"),
        ("topics/orders?from=0001-01-01&to=1969-01-01", 200, "No match"),
        ("topics/orders/records/3/0", 404, "has 3 partitions"),
        ("topics/orders/records/0/9223372036854775807", 404, "is not written yet"),
        ("topics/orders/records/0/-1", 404, "No such page"),
        ("topics/orders/records/0/250/value", 404, "No such bytes"),
        ("topics/orders?time=noon", 400, "a time in UTC"),
        ("topics/orders?time=0001-01-01", 200, "order-0"),
        ("topics/orders/download?partition=0&start=5&end=5&format=avro", 400, "greater offset"),
        ("topics/orders/download?partition=0&start=0&end=5&format=csv", 400, "parquet or jsonl"),
        ("topics/orders/download?partition=0&start=0&end=99999&format=avro", 400, "readable range"),
    ],
)
def test_bad_input_gets_a_page_that_says_so(gateway, orders, path, status, saying):
    reply = send(gateway, f"/_console/{path}", headers=cookie_of(gateway))
    assert (reply.status, saying in reply.body.decode()) == (status, True)
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")


def test_an_empty_topic_and_a_broker_that_is_down_say_so(page, gateway, serve_users, new_topic):
    sign_in(page, gateway, f"topics/{new_topic().name}")
    expect(page.locator("#records")).to_contain_text("holds no records")
    page.context.clear_cookies()
    address = f"{LOOPBACK}:{free_port()}"
    sign_in(page, serve_users({"bootstrap.servers": address}, gateway=IMPATIENT))
    expect(page.get_by_role("heading")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_contain_text(address)


def test_without_the_registry_an_undecoded_download_still_works(page, serve, orders):
    client = serve(IMPATIENT, {"schema.registry.url": f"http://{LOOPBACK}:{free_port()}"})
    sign_in(page, client.gateway, "topics/orders?partition=0")
    expect(page.get_by_role("alert")).to_contain_text("registry")
    page.get_by_label("Up to, but without").fill("5")
    page.get_by_label("Undecoded").check()
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    assert started.value.path().read_bytes() == client.read("orders", "raw/0-0-5.parquet")
