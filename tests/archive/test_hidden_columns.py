"""A value in a hidden column reaches its user by no route, from Kafka or from the archive."""

import base64
import json

import duckdb
import pytest
from confluent_kafka.schema_registry import Schema, record_subject_name_strategy
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.clickhouse import ClickHouse
from harness.clients import S3, duckdb_rows
from harness.gateway import binary, run, settings_file, start_gateway
from harness.iceberg import ARCHIVE, LATEST, NAMESPACE, PLANNING, duckdb_attached, pyiceberg_on
from harness.metrics import WITH_CONTROLLER, rendered
from harness.process import LOOPBACK, eventually, free_port
from harness.protoc import compile_protos
from harness.spark import oauth_catalog
from harness.topic import Record, avro_serializer, json_serializer, protobuf_serializer
from harness.wire import signed
from tests.archive.crawl import Crawl, unpacked
from tests.archive.support import ADMIN, ARCHIVED, Folder, archived, rows_in
from tests.iceberg.support import bucket_and_key, by_pyiceberg, files_of
from tests.support import DENIED, IMPATIENT, column, record_schema, refused

# Bounds in manifests are cut short, so it is short too.
MARKER = "zzHUSHzz"
RULE = {'columns."private-*".hidden': ["after.email", "card.number"]}
USERS = {**ADMIN, "analyst": RULE, "colleague": RULE}


def spellings(text):
    """As it is, and within base64 at each of the three alignments."""
    shifted = (base64.b64encode(b"." * shift + text.encode()) for shift in range(3))
    return [text.encode(), *(it[4:-4] for it in shifted)]


def has_marker(content):
    return any(spelling in content for spelling in spellings(MARKER))


def avro(registry, name):
    """The field is renamed twice and retyped, and the key holds it."""
    card = record_schema("Card", number="string", brand="string")
    renamed = record_schema("Person", id="long", card=[card, "string"], contact="bytes")
    renamed["fields"][2]["aliases"] = ["email"]
    again = record_schema("Person", id="long", address="string")
    again["fields"][1]["aliases"] = ["contact"]
    first = record_schema("Person", id="long", card=card, email="string")
    key = avro_serializer(
        registry, name, record_schema("Key", id="long", email="string"), field=MessageField.KEY
    )
    own = {"number": MARKER, "brand": "visa"}
    values = [
        (first, {"card": own, "email": MARKER}),
        (renamed, {"card": own, "contact": MARKER.encode()}),
        (again, {"address": MARKER}),
    ]
    return lambda n: (
        avro_serializer(registry, name, values[n % 3][0])({"id": n, **values[n % 3][1]}),
        key({"id": n, "email": MARKER}),
    )


def person_type(field):
    text = f'syntax = "proto3"; message Person {{ int64 id = 1; string {field} = 2; }}'
    return compile_protos({"person.proto": text})("Person")


def protobuf(registry, name):
    types = [(field, person_type(field)) for field in ("email", "contact")]
    writers = [(field, kind, protobuf_serializer(registry, name, kind)) for field, kind in types]

    def write(n):
        field, kind, serialize = writers[n >= 3]
        return serialize(kind(id=n, **{field: MARKER})), f"{MARKER}{n}"

    return write


def json_schema(registry, name):
    """The field is undeclared, or does not fit."""
    schema = {
        "title": "Person",
        "properties": {
            "id": {"type": "integer"},
            "card": {"properties": {"number": {"type": "integer"}}},
        },
    }
    serialize = json_serializer(registry, name, schema)
    return lambda n: (
        serialize({"id": n, "email": MARKER, "card": {"number": 7}}).replace(
            b"7}", f'"{MARKER}"}}'.encode()
        ),
        bytes([255, n]) + MARKER.encode(),
    )


def schemaless(registry, name):
    shapes = [{"email": MARKER}, {"Email": {MARKER: 1}}, {"card": json.dumps({"number": MARKER})}]
    return lambda n: (
        json.dumps({"id": n, **shapes[n % 3]}),
        json.dumps({"id": n, "email": MARKER}),
    )


def debezium(registry, name):
    row = record_schema("Value", id="long", email="string")
    envelope = record_schema(
        "Envelope",
        id="long",
        before=["null", row],
        after=["null", "Value"],
        source="string",
        op="string",
    )
    serialize = avro_serializer(registry, name, envelope)

    def write(n):
        image = {"id": n, "email": MARKER}
        return serialize(
            {"id": n, "before": image, "after": image, "source": "db", "op": "u"}
        ), str(n)

    return write


@pytest.fixture(scope="module")
def hiding(tmp_path_factory, cluster_settings):
    folder = tmp_path_factory.mktemp("hiding")
    cluster = cluster_settings | Folder(folder / "archive").settings
    topics = ARCHIVED | {"object.offsets": 3, "parquet.bloom.columns": ["email", "kafka_key"]}
    config = settings_file(
        folder, cluster, WITH_CONTROLLER, None, USERS, None, {"private-*": topics}
    )
    with start_gateway([binary(), "serve", "--config", config], folder) as hiding:
        yield hiding


@pytest.fixture(scope="module")
def private(new_topic, registry, hiding):
    """Writes a topic. Of its nine good records, Kafka has dropped three and the archive has six."""

    def write(kind, name):
        topic = new_topic(name=f"private-{name}")
        make = kind(registry, topic.name)
        records = [Record(*make(n), headers=[(MARKER, MARKER.encode())]) for n in range(9)]
        topic.send(records[:6])
        archived(hiding, topic, 6)
        topic.delete_records(0, 3)
        value = records[0].value
        damaged = (value if isinstance(value, bytes) else value.encode())[:-1] + MARKER.encode()
        topic.send(
            [*records[6:], Record(damaged, MARKER), Record(f"email={MARKER}"), Record(None, MARKER)]
        )
        archived(hiding, topic, 12)
        return topic

    return write


def ids(rows):
    return [row["id"] for row in rows if row["kafka_offset"] < 9]


@pytest.mark.parametrize("kind", [avro, protobuf, json_schema, schemaless, debezium])
def test_no_byte_of_any_route_has_the_marker(hiding, private, kind):
    topic, analyst = private(kind, kind.__name__.replace("_", "-")), hiding.for_user("analyst")
    everything = Crawl(hiding, topic.name)
    found = {route for route, content in everything.seen.items() if has_marker(content)}
    tables = [
        f"{it} {ending}" for it in (NAMESPACE, LATEST, ARCHIVE) for ending in ("avro", "parquet")
    ]
    objects = [f"object {ending}" for ending in ("avro", "parquet", "jsonl")]
    assert found >= {*tables, *objects, "raw avro", "console", "download"} - {
        f"{NAMESPACE} avro",
        f"{LATEST} avro",
    }

    hidden = Crawl(analyst, topic.name, everything.targets)
    assert set(hidden.seen) >= {*tables, *objects, "another user's path parquet"}
    assert [route for route, content in hidden.seen.items() if has_marker(content)] == []
    with duckdb_attached(analyst) as lake:
        for namespace in (NAMESPACE, LATEST, ARCHIVE):
            assert ids(rows_in(lake, namespace, topic)) == list(range(9))
    for catalog in (pyiceberg_on(analyst), pyiceberg_on(analyst, **PLANNING)):
        for namespace in (NAMESPACE, ARCHIVE):
            assert ids(by_pyiceberg(catalog, topic.name, namespace)) == list(range(9))
    assert signed(analyst, f"/{topic.name}/raw/0-3-6.avro").error == DENIED
    topic.delete()


@pytest.mark.parametrize("engine", ["spark", pytest.param("clickhouse", marks=pytest.mark.engines)])
def test_the_archive_keeps_its_history(request, hiding, private, engine):
    topic, analyst = private(avro, f"history-{engine}"), hiding.for_user("analyst")
    snapshots = pyiceberg_on(analyst).load_table((ARCHIVE, topic.name)).snapshots()
    first = next(it for it in snapshots if it.summary.get("total-records") == "6").snapshot_id
    if engine == "spark":
        spark = request.getfixturevalue("spark")
        for name, value in oauth_catalog("hiding", analyst).items():
            spark.sql(f"SET `{name}`={value}")
        rows = spark.sql(f"SELECT * FROM hiding.{ARCHIVE}.`{topic.name}` VERSION AS OF {first}")
    else:
        rows = ClickHouse(analyst).sql(
            f"SELECT * FROM lake.`{ARCHIVE}.{topic.name}` SETTINGS iceberg_snapshot_id = {first}"
        )
    assert sorted(ids(rows)) == list(range(6))
    assert "visa" in str(rows)
    assert MARKER not in str(rows)
    topic.delete()


def test_users_with_the_same_rules_share_renders(hiding, private):
    topic = private(schemaless, "shared")
    S3(hiding.for_user("analyst")).read(topic.name, "0-3-9.avro")
    before = rendered(hiding)
    S3(hiding.for_user("colleague")).read(topic.name, "0-3-9.avro")
    assert rendered(hiding) == before
    S3(hiding).read(topic.name, "0-3-9.avro")
    assert rendered(hiding) == before + 6
    topic.delete()


def test_a_rename_is_followed_in_a_subject_of_the_records_own_name(
    serve_users, cluster_settings, new_topic, registry
):
    topic, context = new_topic(), SerializationContext("any", MessageField.VALUE)
    by_name = {"subject.name.strategy": record_subject_name_strategy}
    for field in ("email", "contact"):
        kind = person_type(field)
        topic.send(
            [
                Record(
                    ProtobufSerializer(kind, registry.client, by_name)(
                        kind(id=1, **{field: MARKER}), context
                    )
                )
            ]
        )
    users = {name: {'columns."*".hidden': name} for name in ("email", "contact")}
    gateway = serve_users(cluster_settings, users)
    for user in users:
        rows = S3(gateway.for_user(user)).rows(topic.name, "0-0-1.jsonl", "0-1-2.jsonl")
        assert (column(rows, "id"), MARKER in str(rows)) == ([1, 1], False)


def test_a_rename_that_is_registered_later_hides_what_was_cached(
    launch, tmp_path, cluster_settings, new_topic, registry
):
    topic, schema = new_topic(), record_schema("Person", mail="string")
    topic.send([Record(avro_serializer(registry, topic.name, schema)({"mail": MARKER}))])
    users = {"tester": {'columns."*".hidden': "email"}}
    config = settings_file(tmp_path, cluster_settings, None, {"index.refresh.ms": 1000}, users)
    client = S3(launch("serve", "--config", config))
    assert has_marker(client.read(topic.name, "0-0-1.jsonl"))
    schema["fields"][0] |= {"name": "email", "aliases": ["mail"]}
    registry.client.register_schema(f"{topic.name}-value", Schema(json.dumps(schema), "AVRO"))
    eventually(
        lambda: not has_marker(client.read(topic.name, "0-0-1.jsonl")), "the rename to count"
    )


def test_without_the_registry_nothing_is_guessed(serve_users, cluster_settings, orders):
    cluster = cluster_settings | {"schema.registry.url": f"http://{LOOPBACK}:{free_port()}"}
    gateway = serve_users(cluster, {"tester": {'columns."*".hidden': "item"}}, IMPATIENT)
    with refused("ServiceUnavailable", "registry"):
        S3(gateway).read(orders.name, "0-0-1.avro")


def test_a_changed_rule_ends_running_snapshots(serve_users, cluster_settings, orders, tmp_path):
    gateway = serve_users(cluster_settings)
    files = files_of(pyiceberg_on(gateway).load_table((NAMESPACE, orders.name)))
    targets = ["/{}/{}".format(*bucket_and_key(it)) for it in files]
    query = f"SELECT max(item) AS item FROM lake.kafka.{orders.name}"
    with duckdb_attached(gateway) as lake:
        lake.execute("SET enable_external_file_cache = false; BEGIN")
        assert duckdb_rows(lake, query) == [{"item": "item-6"}]
        settings_file(tmp_path, cluster_settings, users={"tester": {'columns."*".shown': "id"}})
        eventually(lambda: "reloaded the users" in gateway.process.stderr(), "the reload")
        assert [signed(gateway, target).status for target in targets] == [404, 200, 200, 404]
        assert not any(b"item-" in unpacked(signed(gateway, it).body) for it in targets)
        with pytest.raises(duckdb.Error, match=r"404|load-the-table-again|gone"):
            duckdb_rows(lake, f"SELECT DISTINCT item FROM lake.kafka.{orders.name}")
        lake.execute("ROLLBACK")
        row = duckdb_rows(lake, f"FROM lake.kafka.{orders.name} LIMIT 1")[0]
    assert [name for name in row if not name.startswith("kafka_")] == ["id"]


def test_check_names_each_path_that_matches_no_column(
    tmp_path, cluster_settings, orders, new_topic
):
    topic = new_topic()
    topic.send([Record('{"user": {"email": "a"}, "note": "b"}')])
    rules = {
        "topics": [orders.name, topic.name],
        'columns."*".hidden': ["ITEM", "user.email", "user.emial", "note.inner", "after.quantity"],
        "columns.orders.shown": ["id", "quantitty", "kafka_key"],
        "columns.Orders.hidden": "id",
    }
    result = run("check", "--config", settings_file(tmp_path, cluster_settings, users={"a": rules}))
    faults = [line for line in result.stdout.splitlines() if "FAULT" in line]
    assert len(faults) == 3, result.stdout
    for fault, name in zip(faults, ["user.emial", "quantitty", "Orders"], strict=True):
        assert f'"{name}"' in fault
