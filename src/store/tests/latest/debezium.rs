//! Debezium's envelopes, in each of their encodings.

use apache_avro::Schema;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::store::tests::archive::Site;

const PLACEHOLDER: &str = "__debezium_unavailable_value";

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Avro,
    Protobuf,
    Json,
    JsonWithSchema,
}

const ENCODINGS: [Encoding; 4] = [
    Encoding::Avro,
    Encoding::Protobuf,
    Encoding::Json,
    Encoding::JsonWithSchema,
];

/// An envelope whose `after` has that id and name.
fn envelope(
    registry: &sim::Registry,
    encoding: Encoding,
    op: &str,
    after: Option<(u8, &str)>,
) -> Message {
    let row = after.map(|(id, name)| json!({"id": id, "name": name}));
    let payload = json!({"before": null, "after": row, "source": {"table": "t"}, "op": op});
    Message::new(match encoding {
        Encoding::Json => payload.to_string().into_bytes(),
        Encoding::JsonWithSchema => {
            let field = |name, kind| json!({"field": name, "type": kind, "optional": true});
            let record = |name, fields| json!({"field": name, "type": "struct", "optional": true, "fields": fields});
            let row = |name| record(name, json!([field("id", "int32"), field("name", "string")]));
            let fields = [
                row("before"),
                row("after"),
                record("source", json!([field("table", "string")])),
                field("op", "string"),
            ];
            let schema = json!({"type": "struct", "fields": fields});
            json!({"schema": schema, "payload": payload})
                .to_string()
                .into_bytes()
        }
        Encoding::Avro => {
            let field = |name, kind: Json| json!({"name": name, "type": kind});
            let record = |name, fields| json!({"type": "record", "name": name, "fields": fields});
            let row = record(
                "Value",
                json!([field("id", json!("int")), field("name", json!("string"))]),
            );
            let fields = json!([
                field("before", json!(["null", row])),
                field("after", json!(["null", "Value"])),
                field(
                    "source",
                    record("Source", json!([field("table", json!("string"))]))
                ),
                field("op", json!("string")),
            ]);
            let text = record("Envelope", fields).to_string();
            let schema = Schema::parse_str(&text).unwrap();
            let value = Value::try_from(payload).unwrap().resolve(&schema).unwrap();
            let writer = apache_avro::writer::datum::GenericDatumWriter::builder(&schema)
                .build()
                .unwrap();
            framed(
                registry,
                "t-value",
                "AVRO",
                &text,
                &writer.write_value_to_vec(value).unwrap(),
            )
        }
        Encoding::Protobuf => {
            let schema = r#"syntax = "proto3";
                    message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
                      message Value { int32 id = 1; string name = 2; } message Source { string table = 1; } }"#;
            let delimited =
                |field: u8, bytes: &[u8]| [&[field << 3 | 2, bytes.len() as u8], bytes].concat();
            let row = after.map(|(id, name)| {
                delimited(2, &[&[8, id][..], &delimited(2, name.as_bytes())].concat())
            });
            let datum = [
                vec![0],
                row.unwrap_or_default(),
                delimited(3, &[]),
                delimited(4, op.as_bytes()),
            ];
            framed(registry, "t-value", "PROTOBUF", schema, &datum.concat())
        }
    })
}

impl Rig {
    fn change(
        &self,
        encoding: Encoding,
        (partition, time): (i32, i64),
        op: &str,
        id: u8,
        name: &str,
    ) {
        let message = envelope(
            &self.registry,
            encoding,
            op,
            (op != "d").then_some((id, name)),
        );
        self.send(partition, message.key(format!(r#"{{"id":{id}}}"#)).at(time));
    }
}

#[tokio::test]
async fn the_columns_are_those_of_after_and_a_delete_needs_no_tombstone() {
    for encoding in ENCODINGS {
        let rig = Rig::start(1).await;
        for (op, id, name) in [
            ("r", 1, "Ada"),
            ("c", 2, "Bo"),
            ("c", 3, "Cy"),
            ("u", 1, "Ida"),
            ("d", 2, ""),
            ("d", 3, ""),
        ] {
            rig.change(encoding, (0, 1), op, id, name);
        }
        rig.send(0, Message::tombstone(r#"{"id":3}"#));
        assert_eq!(
            rig.latest(&["id", "name", "kafka_error"]).await,
            json!([[1, "Ida", null]]),
            "{encoding:?}"
        );

        let names = |metadata: Json| {
            Vec::from_iter(
                metadata["schemas"][0]["fields"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["name"].as_str().unwrap().to_owned()),
            )
        };
        let columns = names(load(&rig.user).await.unwrap());
        assert_eq!(columns[..2], ["id", "name"]);
        assert!(
            columns[2..].iter().all(|it| it.starts_with("kafka_")),
            "{columns:?}"
        );
        assert!(names(rig.load().await).contains(&"after".to_owned()));
    }
}

#[tokio::test]
async fn a_truncate_removes_the_earlier_rows_of_all_partitions() {
    for encoding in ENCODINGS {
        let rig = Rig::start(2).await;
        (0..20).for_each(|id| rig.change(encoding, (i32::from(id % 2), 10), "c", id, "before"));
        rig.change(encoding, (1, 30), "c", 21, "after, elsewhere");
        assert_eq!(rig.latest(&["id"]).await.as_array().unwrap().len(), 21);

        rig.send(0, envelope(&rig.registry, encoding, "t", None).at(20));
        rig.change(encoding, (0, 20), "c", 2, "after, at the same time");
        assert_eq!(rig.latest(&["id"]).await, json!([2, 21]), "{encoding:?}");
        rig.change(encoding, (1, 15), "c", 23, "before, but delayed");
        assert_eq!(rig.latest(&["id"]).await, json!([2, 21]), "{encoding:?}");

        rig.send(1, envelope(&rig.registry, encoding, "t", None).at(40));
        rig.change(encoding, (0, 40), "c", 4, "elsewhere, at the same time");
        assert_eq!(rig.latest(&["id"]).await, json!([4]), "{encoding:?}");
    }
}

#[tokio::test]
async fn a_placeholder_is_null_with_an_error() {
    for encoding in ENCODINGS {
        let rig = Rig::start(1).await;
        rig.change(encoding, (0, 1), "c", 1, "a long text");
        rig.change(encoding, (0, 2), "u", 1, PLACEHOLDER);
        let rows = rig.latest(&["id", "name", "kafka_error"]).await;
        assert!(rows[0][2].as_str().unwrap().contains("`name` is unknown"));
        assert_eq!(rows, json!([[1, null, rows[0][2]]]));
    }
    let rig = Rig::start(1).await;
    let after = json!({"bytes": BASE64_STANDARD.encode(PLACEHOLDER), "texts": [PLACEHOLDER], "numbers": PLACEHOLDER.as_bytes()});
    rig.set(
        0,
        "k",
        &json!({"after": after, "source": {}, "op": "u"}).to_string(),
    );
    assert_eq!(
        rig.latest(&["bytes", "texts", "numbers"]).await,
        json!([[null, null, null]])
    );
}

#[tokio::test]
async fn a_flattened_envelope_says_when_it_is_deleted() {
    for (yes, no) in [(json!("true"), json!("false")), (json!(true), json!(false))] {
        let rig = Rig::start(1).await;
        for (id, deleted) in [(1, &no), (2, &no), (1, &yes)] {
            rig.set(
                0,
                &format!("k{id}"),
                &json!({"id": id, "__deleted": deleted}).to_string(),
            );
        }
        assert_eq!(rig.latest(&["id"]).await, json!([2]));
    }
}

#[tokio::test]
async fn a_record_that_only_looks_like_an_envelope_stays_whole() {
    let rig = Rig::start(1).await;
    rig.set(0, "k", r#"{"op": "d", "after": {"id": 1}}"#);
    assert_eq!(
        rig.latest(&["op", "after"]).await,
        json!([["d", {"id": 1}]])
    );
}

#[tokio::test]
async fn expired_envelopes_fail_the_load_unless_a_window_is_set() {
    for (settings, may_load) in [("", false), ("table.window.ms = 1000000000000", true)] {
        let rig = Rig::with(1, "", settings).await;
        (1..=2).for_each(|id| rig.change(Encoding::Avro, (0, 1_700_000_000_000), "c", id, "a"));
        rig.cluster.delete_records("t", 0, 1);
        if may_load {
            assert_eq!(rig.latest(&["id"]).await, json!([2]));
        } else {
            let error = load(&rig.user).await.unwrap_err().to_string();
            assert!(error.contains("rows may be missing") && error.contains("table.window.ms"));
        }
    }
}

#[tokio::test]
async fn archived_envelopes_keep_their_rows_and_their_effects() {
    for encoding in ENCODINGS {
        let (site, gateway) = Site::start(1, "").await;
        let change = |op, id, name| {
            let after = matches!(op, "c" | "u").then_some((id, name));
            let message = envelope(&site.registry, encoding, op, after);
            site.send(0, message.key(format!(r#"{{"id":{id}}}"#)));
        };
        change("c", 9, "truncated");
        site.send(0, envelope(&site.registry, encoding, "t", None));
        for (op, id, name) in [
            ("c", 1, "Ada"),
            ("c", 2, "Bo"),
            ("c", 3, "Cy"),
            ("d", 2, ""),
        ] {
            change(op, id, name);
        }
        gateway.archive_all().await;
        site.empty_kafka(1);
        change("u", 3, "Di");
        assert_eq!(
            gateway.newest("name").await,
            json!(["Ada", "Di"]),
            "{encoding:?}"
        );
    }
}
