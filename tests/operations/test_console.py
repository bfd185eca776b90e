"""The console, in a real browser."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness.browser import cookie_of, post_keys, sign_in
from harness.clients import S3, parquet_rows
from harness.gateway import Login
from harness.metrics import WITH_CONTROLLER, rendered
from harness.process import LOOPBACK, free_port
from harness.topic import Record, json_serializer, producer
from harness.wire import send, signed
from tests.samples.writers import object_schema
from tests.support import GUARDED, IMPATIENT, Transactions, numbered, offsets, sasl

MARKUP = """<script>alert(1)</script><img src=x>"'&amp;"""
MINUTE_MS = 60_000


def records(page):
    """The table's rows, as texts by column."""
    names = page.locator(".records th").all_text_contents()
    cells = page.locator(".records td").all_text_contents()
    rows = zip(*[iter(cells)] * len(names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def shown_offsets(page):
    return [int(row["kafka_offset"].split()[0]) for row in records(page)]


def follow(page, link):
    with page.expect_navigation():
        page.get_by_role("link", name=link, exact=True).click()


def submit(page, form, **fields):
    for name, value in fields.items():
        page.locator(f"{form} [name={name}]").fill(value)
    with page.expect_navigation():
        page.locator(f"{form} button").click()


def test_a_newcomer_finds_a_topic_of_the_demo_reads_it_and_downloads_a_range(page, demo):
    page.goto(demo.url)
    assert page.url == f"{demo.url}/_console/"
    sign_in(page, demo)
    submit(page, "[role=search]", search=" ORD ")
    assert page.locator("tbody a").all_text_contents() == ["orders"]

    follow(page, "orders")
    assert shown_offsets(page) == list(range(9999, 9974, -1))
    expect(page.get_by_role("region", name="Columns")).to_contain_text("decimal(")
    assert page.get_by_role("region", name="Partitions").get_by_role("link").count() == 3
    bars = page.locator(".chart title").all_text_contents()
    assert sum(int(bar.split()[-2].replace(",", "")) for bar in bars) == 30_000
    assert "demo-secret" not in page.content()

    submit(page, "#jump", partition="1", offset="1,000")
    assert shown_offsets(page) == list(range(1024, 999, -1))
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


def test_no_page_is_wider_than_a_phone(page, demo):
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, demo)
    for path in ["", "topics/orders", "topics/app-logs", "topics/absent"]:
        page.goto(f"{demo.url}/_console/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path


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
    assert (binary["kafka_offset"], binary["kafka_raw_value"]) == ("2 binary, as base64", "//4=")
    assert bad["kafka_offset"] == "3 bad record"
    assert "<script>" in bad["kafka_error"]
    assert large["value"] == "x" * 200 + "… (1.00 MB in all)"
    assert page.locator("script, main img").count() == 0

    for path in [f"?{urlencode({'search': MARKUP})}", f"topics/{topic.name}?offset=<img src=x>"]:
        page.goto(f"{gateway.url}/_console/{path}")
        expect(page.locator("main")).to_contain_text("<img src=x>")
        assert page.locator("script, main img").count() == 0


def test_paging_passes_over_offsets_without_rows(page, gateway, new_topic):
    topic = new_topic()
    topic.send(numbered(range(60)))
    transaction = Transactions(topic, "writer")
    transaction.begin(*["aborted"] * 100)
    transaction.abort()
    topic.wait_until_stable(0, 161)

    sign_in(page, gateway, f"topics/{topic.name}")
    seen = shown_offsets(page)
    while page.get_by_role("link", name="Older").count():
        follow(page, "Older")
        seen += shown_offsets(page)
    assert seen == list(range(59, -1, -1))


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
    assert rendered(gateway) == 25

    moment = datetime.fromtimestamp(start / 1000 + 7 * 60, UTC)
    submit(page, "#jump", time=f"{moment:%Y-%m-%dT%H:%M}")
    assert min(shown_offsets(page)) == 700
    with page.expect_navigation():
        page.locator(".chart rect").nth(3).click()
    assert min(shown_offsets(page)) == 300


@pytest.mark.parametrize(
    ("path", "status", "saying"),
    [
        ("nowhere", 404, "No such page"),
        ("topics/absent", 404, "There is no topic"),
        ("topics/%00%ff", 404, "There is no topic"),
        ("topics/orders?partition=3", 404, "has 3 partitions"),
        ("topics/orders?offset=-1", 400, "whole number"),
        ("topics/orders?offset=9223372036854775807", 200, "No record lies there"),
        ("topics/orders?time=noon", 400, "a time in UTC"),
        ("topics/orders?time=0001-01-01", 200, "order-0"),
        ("topics/orders/download?partition=0&start=5&end=5&format=avro", 400, "greater offset"),
        ("topics/orders/download?partition=0&start=0&end=5&format=csv", 400, "parquet or jsonl"),
        ("topics/orders/download?partition=0&start=0&end=99999&format=avro", 404, "readable range"),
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


def test_kafka_decides_what_a_user_sees(page, secured, serve_users, new_account):
    users = {"good": sasl("reader"), "curious": new_account("DESCRIBE")}
    gateway = serve_users(secured.settings("SASL"), users)
    paths = [
        f"topics/{GUARDED}",
        f"topics/{GUARDED}/download?partition=0&start=0&end=5&format=avro",
    ]
    for user, status in [("good", 200), ("curious", 403)]:
        cookie = cookie_of(gateway.for_user(user))
        for path in paths:
            assert send(gateway, f"/_console/{path}", headers=cookie).status == status
    sign_in(page, gateway.for_user("curious"))
    expect(page.locator("main")).to_contain_text("Either the cluster is empty")


def test_a_wrong_key_or_cookie_is_a_failed_login(page, serve):
    gateway = serve({"connection.failed.authentication.delay.ms": 300}).gateway
    sign_in(page, gateway, login=Login("tester", "a-wrong-secret"))
    expect(page.get_by_role("alert")).to_contain_text("No user has this access key and secret")
    assert "a-wrong-secret" not in page.content() + gateway.process.stderr()

    altered = {"Cookie": cookie_of(gateway)["Cookie"] + "0"}
    for attempt in [
        lambda: post_keys(replace(gateway, login=Login("nobody", "nothing"))),
        lambda: send(gateway, "/_console/", headers=altered),
    ]:
        started, reply = time.monotonic(), attempt()
        assert time.monotonic() - started >= 0.3
        assert (reply.status, reply.headers["Connection"]) == (403, "close")


def test_the_cookie_is_guarded(serve_users, cluster_settings, four_listeners, authority):
    plain = serve_users(cluster_settings, gateway=four_listeners)
    attributes = {"HttpOnly", "SameSite=Lax", "Path=/_console/"}
    for gateway, more in [(plain, set()), (plain.listener(2, authority.pem), {"Secure"})]:
        assert set(post_keys(gateway).headers["Set-Cookie"].split("; ")[1:]) == attributes | more
    proxied = post_keys(plain, {"Origin": f"https://{plain.address}"})
    assert "Secure" in proxied.headers["Set-Cookie"]
    elsewhere = post_keys(plain, {"Sec-Fetch-Site": "cross-site"})
    assert (elsewhere.status, elsewhere.headers["Set-Cookie"]) == (403, None)
    assert send(plain, "/", headers=cookie_of(plain)).error == (403, "AccessDenied")
    assert "Sign in" not in send(plain.listener(1), "/_console/").body.decode()


def test_signed_requests_stay_s3(gateway, new_topic):
    new_topic(name="_console").send([Record("not a page")])
    assert b"not a page" in signed(gateway, "/_console/0-0-1.jsonl").body
    assert "_console" in signed(gateway, "/", headers={"Accept": "text/html"}).texts("Name")
