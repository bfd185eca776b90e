"""One record's page."""

import json

from playwright.sync_api import expect

from harness.browser import sign_in
from harness.gateway import settings_file
from harness.metrics import WITH_CONTROLLER
from harness.process import LOOPBACK, free_port
from harness.topic import Record, avro_serializer, producer
from tests.archive.support import ADMIN, ARCHIVED, Folder, archived
from tests.console.support import MARKUP, follow, notes, records, shown_offsets, submit, to_the_end
from tests.support import IMPATIENT, record_schema

TRACE = "Failed:\n\tat one\r\n\tat two\x00"


def entries(page, section):
    """The names and the texts of the innermost values."""
    leaves = page.locator(f"{section} .tree > div:not(:has(.tree))").all()
    return [(it.locator("dt").inner_text(), it.locator("dd").inner_text()) for it in leaves]


def test_a_record_is_shown_whole_with_its_headers_schema_and_bytes(
    page, gateway, new_topic, registry
):
    topic, line = new_topic(), record_schema("Line", sku="string", data="bytes")
    schema = record_schema("Order", trace="string", lines={"type": "array", "items": line})
    datum = {"trace": TRACE, "lines": [{"sku": MARKUP, "data": b"\x01"}, {"sku": "", "data": b""}]}
    value = avro_serializer(registry, topic.name, schema | {"doc": "As ordered."})(datum)
    headers = [("service", "päy".encode()), ("id", b"\x00\xff"), ("service", None)]
    topic.send([Record(value, "a  b ", headers=headers), Record(value, "a b")])

    sign_in(page, gateway, f"topics/{topic.name}")
    narrow, wide = (it.bounding_box()["width"] for it in page.locator("a .value").all())
    assert wide > 1.5 * narrow
    assert records(page)[1]["kafka_headers"] == '{service: "päy", id: 0x00ff, service: null}'
    follow(page, "0")
    assert page.locator("#key .value").inner_text() == "a  b "
    assert entries(page, "#headers") == [
        ("service", "päy"),
        ("id", "binary 0x00ff"),
        ("service", "null"),
    ]
    assert entries(page, "#value") == [
        ("trace", "Failed:\n\tat one␍\n\tat two␀"),
        ("sku", MARKUP),
        ("data", "binary 0x01"),
        ("sku", "empty text"),
        ("data", "binary 0x"),
    ]
    expect(page.locator("#schema")).to_contain_text("list<struct<sku: string, data: bytes>>")
    expect(page.locator("#schema pre")).to_contain_text('"doc": "As ordered."')
    assert page.locator("script, main img").count() == 0
    with page.expect_download() as started:
        page.get_by_role("link", name="Download the value").click()
    assert started.value.path().read_bytes() == value
    follow(page, "This key's history")
    assert shown_offsets(page) == [0]


def test_a_record_of_nine_megabytes_keeps_its_offset_and_all_its_text(page, gateway, new_topic):
    topic, text = new_topic(config={"max.message.bytes": str(10 << 20)}), "x" * 9_000_000 + "end"
    topic.send([Record(text)], producer(topic.kafka, {"message.max.bytes": 10 << 20}))
    sign_in(page, gateway, f"topics/{topic.name}")
    assert (shown_offsets(page), records(page)[0]["value"][-17:]) == ([0], " (9.00 MB in all)")
    assert (
        text in page.request.get(f"{gateway.url}/_console/topics/{topic.name}/records/0/0").text()
    )


def test_without_the_registry_its_bytes_are_still_shown(page, serve, orders):
    client = serve(IMPATIENT, {"schema.registry.url": f"http://{LOOPBACK}:{free_port()}"})
    sign_in(page, client.gateway, "topics/orders/records/0/1")
    expect(page.get_by_role("alert")).to_contain_text("cannot be decoded now")
    expect(page.locator("#raw")).to_contain_text("item-1")


def test_hidden_columns_take_the_bytes_and_the_schemas_text_along(
    page, serve_users, cluster_settings, orders
):
    gateway = serve_users(cluster_settings, {"tester": {'columns."*".hidden': "item"}})
    sign_in(page, gateway, "topics/orders/records/0/1")
    assert entries(page, "#value") == [("id", "1"), ("quantity", "1")]
    expect(page.locator("#raw")).to_contain_text("withheld")
    assert "item" not in page.content()
    assert page.request.get(f"{page.url}/value").status == 403


def test_pages_searches_and_jumps_go_on_into_the_archive(
    page, launch, tmp_path, cluster_settings, new_topic
):
    topic, start = new_topic(), 1_700_000_000_000
    topic.send(
        Record(
            b"\xff\xfe" if n == 3 else json.dumps({"n": n}),
            f"k{n % 30}",
            timestamp=start + 1000 * n,
        )
        for n in range(60)
    )
    cluster = cluster_settings | Folder(tmp_path / "archive").settings
    config = settings_file(
        tmp_path, cluster, WITH_CONTROLLER, None, ADMIN, None, {topic.name: ARCHIVED}
    )
    gateway = launch("serve", "--config", config)
    archived(gateway, topic, 60)
    topic.delete_records(0, 40)

    sign_in(page, gateway, f"topics/{topic.name}")
    expect(page.locator("#archive")).to_contain_text("It holds 60 records")
    assert [offset for it in to_the_end(page, "Older") for _, offset in it] == list(
        range(59, -1, -1)
    )
    submit(page, "#jump", time=str(start + 6500))
    expect(page.locator(".records [aria-current] td").first).to_have_text("7 archived")
    follow(page, "Current state")
    assert sum(map(len, to_the_end(page, "Older"))) == 30
    follow(page, "k2")
    assert (shown_offsets(page), notes(page)) == ([32, 2], "2 matches. Searched all 60 offsets.")
    follow(page, "2")
    assert ("n", "2") in entries(page, "#value")
    page.goto(f"{gateway.url}/_console/topics/{topic.name}/records/0/3")
    expect(page.locator("#raw")).to_contain_text("ff fe")
    assert page.request.get(f"{page.url}/value").body() == b"\xff\xfe"
