//! Which records have the same key, and which of those wins.

use super::*;
use crate::store::tests::archive::Site;

#[tokio::test]
async fn each_live_key_has_one_row_and_records_without_a_key_are_counted() {
    let rig = Rig::start(1).await;
    assert_eq!(rig.latest(&["value"]).await, json!([]));
    let keys: [&[u8]; 6] = [
        b"text",
        b"",
        b"\xff\x01",
        b"\xff\x02",
        &7_i64.to_be_bytes(),
        b"gone",
    ];
    for value in ["old", "new"] {
        keys.iter()
            .for_each(|key| rig.send(0, Message::new(value).key(*key)));
        rig.send(0, Message::new(value));
    }
    rig.send(0, Message::tombstone("gone"));
    rig.send(0, Message::tombstone("never there"));
    assert_eq!(rig.latest(&["value"]).await, json!(vec!["new"; 5]));
    let summary = &load(&rig.user).await.unwrap()["snapshots"][0]["summary"];
    assert_eq!(summary["sakia.keyless.records"], "2");
}

#[tokio::test]
async fn offsets_decide_within_a_partition_and_times_between_partitions() {
    type History = &'static [(&'static str, i32, i64)];
    let histories: [(&str, History); 8] = [
        ("moved up", &[("old", 0, 1), ("old", 0, 1), ("new", 1, 2)]),
        ("moved down", &[("old", 1, 1), ("new", 0, 2)]),
        ("clock set back", &[("old", 0, 2), ("new", 0, 1)]),
        (
            "overwritten time",
            &[("old", 0, 3), ("new", 1, 2), ("old", 0, 1)],
        ),
        ("same time", &[("new", 1, 2), ("old", 0, 2)]),
        ("no time", &[("new", 0, 1), ("old", 1, -1)]),
        ("returned", &[("", 0, 1), ("new", 1, 2)]),
        ("deleted", &[("old", 0, 1), ("", 1, 2)]),
    ];
    for loads_between in [false, true] {
        let rig = Rig::start(2).await;
        // So many rows let a load fold only what is new.
        rig.cluster
            .produce("t", 0, &vec![Message::tombstone("filler"); 100]);
        for (key, history) in histories {
            for &(value, partition, time) in history {
                let message = if value.is_empty() {
                    Message::tombstone(key)
                } else {
                    Message::new(value).key(key)
                };
                rig.send(partition, message.at(time));
                if loads_between {
                    load(&rig.user).await.unwrap();
                }
            }
        }
        assert_eq!(rig.latest(&["value"]).await, json!(vec!["new"; 7]));
    }
}

#[tokio::test]
async fn a_new_version_of_the_keys_schema_makes_no_new_keys() {
    let rig = Rig::start(1).await;
    let record =
        |fields: Json| json!({"type": "record", "name": "K", "fields": fields}).to_string();
    let (id, region) = (
        json!({"name": "id", "type": "int"}),
        json!({"name": "region", "type": ["null", "string"], "default": null}),
    );
    let avro =
        |fields, datum: &[u8]| framed(&rig.registry, "t-key", "AVRO", &record(fields), datum);
    let protobuf = |fields: &str, datum: &[u8]| {
        let schema = format!(r#"syntax = "proto3"; message K {{ {fields} }}"#);
        framed(
            &rig.registry,
            "proto",
            "PROTOBUF",
            &schema,
            &[&[0], datum].concat(),
        )
    };
    let same_keys = [
        vec![
            avro(json!([id]), &[2]),
            avro(json!([{"name": "id", "type": "long"}]), &[2]),
            avro(json!([region, id]), &[0, 2]),
        ],
        vec![
            avro(json!([region, id]), b"\x02\x02x\x02"),
            avro(json!([id, region]), b"\x02\x02\x02x"),
        ],
        vec![
            protobuf("int32 n = 1;", &[8, 0x85, 1]),
            protobuf(
                "int64 renamed = 1; string region = 2; map<string, int32> tags = 3; Kind kind = 4; enum Kind { NONE = 0; }",
                &[8, 0x85, 1],
            ),
        ],
        vec![
            br#"{"a":1,"b":{"c":2,"d":3}}"#.to_vec(),
            br#"{ "b": {"d": 3, "c": 2}, "a": 1, "e": null }"#.to_vec(),
        ],
        vec![br#"{"a":2,"b":{"c":1,"d":3}}"#.to_vec()],
        vec![protobuf("string a = 1; string b = 2;", b"\x0a\x010")],
        vec![protobuf("string a = 1; string b = 2;", b"\x12\x010")],
        vec![framed(
            &rig.registry,
            "proto",
            "PROTOBUF",
            r#"syntax = "proto3"; message Other { int32 n = 1; }"#,
            &[0, 8, 0x85, 1],
        )],
    ];
    for (number, keys) in same_keys.iter().enumerate() {
        for (version, key) in keys.iter().enumerate() {
            rig.send(
                0,
                Message::new(format!("{number}.{version}")).key(key.clone()),
            );
        }
    }
    assert_eq!(
        rig.latest(&["value"]).await,
        json!(["0.2", "1.1", "2.1", "3.1", "4.0", "5.0", "6.0", "7.0"])
    );
}

#[tokio::test]
async fn no_older_value_stands_in_for_a_bad_record() {
    let rig = Rig::start(1).await;
    let value = |datum| framed(&rig.registry, "t-value", "AVRO", &record_schema("n"), datum);
    rig.send(0, Message::new(value(&[2])).key("k"));
    rig.send(0, Message::new(value(&[0x80])).key("k"));
    let rows = rig.latest(&["n", "kafka_offset", "kafka_error"]).await;
    assert!(rows[0][2].is_string());
    assert_eq!(rows, json!([[null, 1, rows[0][2]]]));
}

#[tokio::test]
async fn aborted_and_open_transactions_count_for_nothing() {
    let rig = Rig::start(1).await;
    rig.set(0, "k", "committed");
    rig.cluster
        .produce_in(1, "t", 0, &[Message::tombstone("k")]);
    rig.cluster.abort(1);
    rig.cluster
        .produce_in(2, "t", 0, &[Message::new("later").key("k")]);
    assert_eq!(rig.latest(&["value"]).await, json!(["committed"]));
    rig.cluster.commit(2);
    assert_eq!(rig.latest(&["value"]).await, json!(["later"]));
}

#[tokio::test]
async fn a_column_that_widens_keeps_its_rows_positions() {
    let rig = Rig::start(1).await;
    (0..25).for_each(|n| rig.set(0, &format!("k{}", n % 3), &format!(r#"{{"n":{n}}}"#)));
    assert_eq!(rig.latest(&["n"]).await, json!([22, 23, 24]));
    rig.set(0, "k1", r#"{"n":0.5}"#);
    assert_eq!(rig.latest(&["n"]).await, json!([23.0, 24.0, 0.5]));
}

#[tokio::test]
async fn an_archived_protobuf_key_is_the_same_as_a_later_versions() {
    let (site, gateway) = Site::start(1, "").await;
    let set = |fields: &str, id: u8, value: &str| {
        let schema = format!(r#"syntax = "proto3"; message Key {{ {fields} }}"#);
        let key = framed(&site.registry, "t-key", "PROTOBUF", &schema, &[0, 8, id]);
        site.send(0, Message::new(value).key(key));
    };
    set("int32 id = 1;", 1, "old");
    set("int32 id = 1;", 2, "kept");
    gateway.archive_all().await;
    site.empty_kafka(1);
    set("int32 number = 1; string region = 2;", 1, "new");
    assert_eq!(gateway.newest("value").await, json!(["kept", "new"]));
}
