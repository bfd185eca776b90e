//! What a user's column rules leave of a record, from Kafka and from the archive.

use super::archived::{opened, parquet};
use super::*;
use crate::config::Config;

const MARKER: &str = "hush";

/// Each of the `rules` is the body of one table.
fn redaction(rules: &[&str]) -> Option<Arc<Redaction>> {
    let tables = (rules.iter().zip(1..))
        .map(|(rule, stars)| format!("[users.u.columns.'{}']\n{rule}\n", "*".repeat(stars)));
    let text = format!(
        "clusters.k.bootstrap.servers = 'b:1'\n[users.u]\naccess.key = 'u'\nsecret.key = 's'\n{}",
        String::from_iter(tables)
    );
    Redaction::new(
        Config::from_toml(&text).unwrap().users[0]
            .visibility
            .rules_of("t"),
    )
    .map(Arc::new)
}

/// The archive's form of the records must give the same, and no byte may have the marker.
#[track_caller]
fn seen_in(table: TableKind, topic: &Topic, rules: &[&str], records: &[Record]) -> File {
    let with = |options| Topic {
        options,
        schemas: topic.schemas.clone(),
    };
    let mut options = topic
        .options
        .clone()
        .for_table(table)
        .redacted(redaction(rules));
    options.encoding = encode::Encoding::Avro(crate::config::AvroCodec::Null);
    let file = with(options.clone()).render(records);
    assert_eq!(
        memchr::memmem::find(&file.bytes, MARKER.as_bytes()),
        None,
        "{:?}",
        file.rows()
    );
    let archived = opened(&with(parquet(TableKind::Archive)).render(records).bytes);
    let converted = convert(
        &archived,
        &(0..i64::MAX),
        (&options, &topic.schemas),
        Vec::new(),
    )
    .unwrap();
    let (bytes, summary) = (converted.out, converted.summary);
    assert_eq!(File { bytes, summary }.rows(), file.rows());
    file
}

#[track_caller]
fn seen(topic: &Topic, rule: &str, values: &[Vec<u8>]) -> Value {
    let records = Vec::from_iter(values.iter().map(|it| with_value(it)));
    seen_in(TableKind::Records, topic, &[rule], &records).values()
}

fn person() -> Value {
    record("Person", json!({"id": "long", "email": "string"}))
}

fn a_person() -> Vec<u8> {
    [long(7), bytes(MARKER)].concat()
}

#[test]
fn a_path_leads_through_structs_lists_maps_and_unions() {
    let map = json!({"type": "map", "values": person()});
    for (ty, datum, left) in [
        (person(), a_person(), json!({"id": 7})),
        (
            array(person()),
            [long(1), a_person(), long(0)].concat(),
            json!([{"id": 7}]),
        ),
        (
            map,
            [long(1), bytes("k"), a_person(), long(0)].concat(),
            json!({"k": {"id": 7}}),
        ),
        (
            json!([person(), "string"]),
            [long(0), a_person()].concat(),
            json!({"Person": {"id": 7}}),
        ),
    ] {
        let topic = Topic::new(&[record("R", json!({"n": "long", "Who": ty}))]);
        let values = [framed(1, &[long(1), datum])];
        for rule in ["hidden = ' who.EMAIL '", "shown = ['n', 'who.id']"] {
            assert_eq!(
                seen(&topic, rule, &values),
                json!([{"n": 1, "Who": left}]),
                "{rule}"
            );
        }
        assert_eq!(seen(&topic, "hidden = 'who'", &values), json!([{"n": 1}]));
        assert_eq!(seen(&topic, "hidden = '*'", &values), json!([{}]));
    }
}

#[test]
fn what_has_no_columns_within_it_is_withheld_whole() {
    let strings = json!({"type": "map", "values": "string"});
    for (ty, datum) in [
        (json!("string"), bytes(MARKER)),
        (json!("bytes"), bytes(MARKER)),
        (
            strings,
            [long(1), bytes("email"), bytes(MARKER), long(0)].concat(),
        ),
        (
            record("Node", json!({"email": "string", "next": ["null", "Node"]})),
            [bytes(MARKER), long(0)].concat(),
        ),
    ] {
        let topic = Topic::new(&[record("R", json!({"n": "long", "who": ty}))]);
        for rule in ["hidden = 'who.email'", "shown = ['n', 'who.id']"] {
            assert_eq!(
                seen(&topic, rule, &[framed(1, &[long(1), datum.clone()])]),
                json!([{"n": 1}])
            );
        }
    }
    let top_level_union = Topic::new(&[json!([person(), "long"])]);
    let left = seen(
        &top_level_union,
        "hidden = 'email'",
        &[framed(1, &[long(0), a_person()])],
    );
    assert_eq!(
        left,
        json!([{"value": {"Person": {"id": 7}, "long": null}}])
    );
}

#[test]
fn a_field_is_hidden_under_every_name_that_it_has_had() {
    let named = |name: &str, aliases: &[&str]| {
        let fields = json!([{"name": "id", "type": "long"}, {"name": name, "type": "string", "aliases": aliases}]);
        json!({"type": "record", "name": "Person", "fields": fields})
    };
    let avro = Topic::new(&[
        named("email", &[]),
        named("mail", &["email"]),
        named("contact", &["mail"]),
    ]);
    let mut protobuf = Topic::new(&[]);
    for name in ["email", "mail", "contact"] {
        let text =
            format!("syntax = 'proto3'; message Person {{ int64 id = 1; string {name} = 2; }}");
        protobuf.register(SchemaKind::Protobuf, text, &[]);
    }
    let message = [&[0, 0x08, 7, 0x12, 4], MARKER.as_bytes()].concat();
    for (topic, datum) in [(avro, a_person()), (protobuf, message)] {
        for (name, id) in [("email", 1), ("email", 3), ("contact", 1), ("mail", 3)] {
            let left = seen(
                &topic,
                &format!("hidden = '{name}'"),
                &[framed(id, std::slice::from_ref(&datum))],
            );
            assert_eq!(left, json!([{"id": 7}]));
        }
    }
}

#[test]
fn json_without_a_schema_is_sifted_however_it_is_written() {
    for (rule, value, left) in [
        (
            "hidden = 'email'",
            r#"{"id": 1, "E\u004dail": "hush", "email": {"hush": 1}}"#,
            Some(r#"{"id":1}"#),
        ),
        (
            "hidden = 'a.b'",
            r#"{"a": [{"b": "hush", "c": "x"}, "hush", 2], "a.b": "hush", "b": 1}"#,
            Some(r#"{"a":[{"c":"x"},null,2],"b":1}"#),
        ),
        (
            "hidden = 'a.b'",
            r#"{"a": "{\"b\": \"hush\"}"}"#,
            Some("{}"),
        ),
        (
            "hidden = 'a.b'",
            r#"{"a": {"k": {"b": "hush", "c": "x"}}}"#,
            Some(r#"{"a":{"k":{"c":"x"}}}"#),
        ),
        (
            "hidden = 'a.b'",
            r#"{"a": {"b": "hush", "k": {"b": "x"}}}"#,
            Some(r#"{"a":{"k":{"b": "x"}}}"#),
        ),
        (
            "hidden = 'email'",
            r#"{"schema": null, "payload": {"email": "hush", "n": NaN}}"#,
            Some(r#"{"schema":null,"payload":{"n":NaN}}"#),
        ),
        (
            "hidden = 'email'",
            "\u{feff} [{\"email\": \"hush\", \"s\": \"a\nb\"}]\r\n",
            Some(r#"[{"s":"a\u000ab"}]"#),
        ),
        ("hidden = 'value'", r#"{"email": "hush"}"#, Some("{}")),
        (
            "hidden = 'value_'",
            r#"{"value": "hush", "n": 1}"#,
            Some(r#"{"n":1}"#),
        ),
        ("hidden = 'email'", r#"{"email": "hush""#, None),
        ("hidden = 'email'", "email=hush", None),
        ("hidden = 'kafka_headers'", "text", Some("text")),
        (
            "shown = 'a.b'",
            r#"{"a": {"b": {"c": 1}, "hush": 1}, "n": "hush"}"#,
            Some(r#"{"a":{"b":{"c": 1}}}"#),
        ),
        (
            "shown = 'value'",
            r#"{"value": 1, "email": "hush"}"#,
            Some(r#"{"value":1}"#),
        ),
        ("shown = 'value'", "text", Some("text")),
        ("shown = 'id'", "hush", None),
    ] {
        assert_eq!(
            seen(&Topic::new(&[]), rule, &[value.into()])[0]["value"],
            json!(left),
            "{rule}: {value}"
        );
    }
}

#[test]
fn a_path_under_after_covers_before_and_the_unwrapped_row() {
    let fields = json!({"before": ["null", person()], "after": ["null", "Person"], "source": "long", "op": "string"});
    let topic = Topic::new(&[record("Envelope", fields)]);
    let change = |op| {
        framed(
            1,
            &[long(1), a_person(), long(1), a_person(), long(0), bytes(op)],
        )
    };
    let row = json!({"id": 7, "email": MARKER});
    let as_json = |op| {
        json!({"before": row, "after": row, "source": 0, "op": op})
            .to_string()
            .into_bytes()
    };
    let flattened = |deleted| {
        json!({"id": 7, "email": MARKER, "__deleted": deleted})
            .to_string()
            .into_bytes()
    };
    for values in [
        ["u", "d"].map(change),
        ["u", "d"].map(as_json),
        [false, true].map(flattened),
    ] {
        for rule in [
            "hidden = 'after.email'",
            "hidden = 'email'",
            "hidden = 'before.email'",
            "shown = 'after.id'",
        ] {
            let records = values.each_ref().map(|it| with_value(it));
            assert!(
                seen(&topic, rule, &values)
                    .to_string()
                    .contains(r#""id":7"#)
            );
            let latest = seen_in(TableKind::Latest, &topic, &[rule], &records);
            assert_eq!(latest.column("id"), json!([7, 7]));
            let effects = Vec::from_iter(latest.summary.changes.iter().map(|it| it.effect));
            assert_eq!(effects, [Effect::Set, Effect::Remove]);
        }
    }
}

#[test]
fn a_property_named_value_is_hidden_in_the_unwrapped_row_and_in_keys() {
    let row = json!({"id": 7, "value": MARKER});
    let change = json!({"before": null, "after": row, "source": 0, "op": "c"}).to_string();
    let (topic, key) = (Topic::new(&[]), row.to_string());
    let records = [Record {
        value: Some(change.as_bytes()),
        ..with_key(key.as_bytes())
    }];
    for rule in ["hidden = 'value_'", "hidden = 'after.value_'"] {
        let rules = [rule, "shown = ['*', 'kafka_key']"];
        let latest = seen_in(TableKind::Latest, &topic, &rules, &records);
        assert_eq!(latest.column("id"), json!([7]));
        let all = seen_in(TableKind::Records, &topic, &rules, &records);
        assert_eq!(all.column("kafka_key"), json!([null]));
    }
}

#[test]
fn a_key_that_is_not_decoded_is_shown_only_while_no_field_is_hidden() {
    let (topic, named) = (Topic::new(&[person()]), "shown = ['*', 'kafka_key']");
    let raw_key = |rules: &[&str], key: &[u8]| {
        seen_in(TableKind::Records, &topic, rules, &[with_key(key)]).column("kafka_raw_key")
    };
    assert!(raw_key(&[named], &[255])[0].is_string());

    let unknown = framed(2, &[a_person()]);
    assert_eq!(
        raw_key(&["hidden = 'email'", named], &unknown),
        json!([null])
    );
}

#[test]
fn keys_and_headers_are_withheld_unless_they_are_named_or_known_to_be_clean() {
    let topic = Topic::new(&[
        record("Key", json!({"id": "long"})),
        person(),
        json!("string"),
    ]);
    let hidden = format!(r#"{{"deep": {{"EMAIL": "{MARKER}"}}}}"#);
    let keys = [
        framed(1, &[long(7)]),
        framed(2, &[a_person()]),
        framed(3, &[bytes("s")]),
        "text".into(),
        vec![255],
        hidden.into(),
    ];
    let headers = [Header {
        key: b"trace",
        value: None,
    }];
    let records = keys.each_ref().map(|key| Record {
        headers: &headers,
        ..with_key(key)
    });
    let (id, named) = (r#"{"id":7}"#, "shown = ['*', 'kafka_key', 'kafka_headers']");
    for (rules, left, are_named) in [
        (
            &["hidden = 'customer.email'"][..],
            json!([id, null, null, null, null, null]),
            false,
        ),
        (
            &["hidden = 'email'", named],
            json!([id, null, "s", "text", null, null]),
            true,
        ),
        (
            &["shown = 'id'", named],
            json!([id, null, null, null, null, null]),
            false,
        ),
        (
            &["hidden = ['kafka_key', 'kafka_headers']", named],
            json!(vec![Value::Null; 6]),
            false,
        ),
    ] {
        let file = seen_in(TableKind::Records, &topic, rules, &records);
        assert_eq!(file.column("kafka_key"), left, "{rules:?}");
        assert_eq!(file.column("kafka_raw_key")[4], Value::Null);
        assert_eq!(file.column("kafka_headers")[0] != json!([]), are_named);
    }
}

#[test]
fn a_bad_record_says_only_that_it_is_bad() {
    let mut topic = Topic::new(&[person()]);
    let schema = json!({"properties": {"n": {"additionalProperties": {"type": "integer"}}}});
    topic.register(SchemaKind::Json, schema.to_string(), &[]);
    let values = [
        framed(1, &[a_person(), long(0), long(1)]),
        framed(2, &[json!({"n": {MARKER: "x"}}).to_string().into()]),
        framed(2, &[json!({"undeclared": MARKER}).to_string().into()]),
        [&[255], MARKER.as_bytes()].concat(),
    ];
    let file = seen_in(
        TableKind::Records,
        &topic,
        &["hidden = 'n'"],
        &values.each_ref().map(|it| with_value(it)),
    );
    let errors = file.column("kafka_error");
    assert!(errors[0].as_str().unwrap().contains("withheld"));
    assert_eq!(errors, json!([errors[0], errors[0], null, null]));
    assert_eq!(
        file.column("kafka_tombstone"),
        json!([false, false, false, false])
    );
}

#[test]
fn rules_that_mean_the_same_are_equal() {
    let one = redaction(&["hidden = ['a', 'after.B']", "shown = 'x, y'"]);
    assert_eq!(
        one,
        redaction(&[
            "shown = ['Y', 'x', 'kafka_offset']\nhidden = 'before.b'",
            "hidden = 'A'"
        ])
    );
    assert_ne!(
        one,
        redaction(&["hidden = ['a', 'after.B']", "shown = 'x'", "shown = 'y'"])
    );
    assert_eq!(redaction(&[]), None);
}
