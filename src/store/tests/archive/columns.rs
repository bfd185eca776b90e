//! An archive's columns as its topic's change, and the table that converts its files.

use super::*;
use crate::format::TableKind::{Archive, Records};

impl Site {
    /// Registers a version with one field, and writes a record whose datum this is.
    pub(super) fn produce_version(&self, field: Json, datum: &[u8]) {
        let schema = json!({"type": "record", "name": "R", "fields": [field]}).to_string();
        let id = self.registry.register("t-value", "AVRO", &schema, &[]);
        self.send(
            0,
            Message::new([&[0][..], &id.to_be_bytes(), datum].concat())
                .key("key")
                .at(THEN_MS),
        );
    }
}

/// The names and types of the current schema, without the `kafka_*` ones.
async fn columns(gateway: &Gateway, kind: TableKind) -> Json {
    let metadata = gateway.load(kind).await.unwrap();
    let fields = metadata["schemas"].as_array().unwrap().last().unwrap()["fields"]
        .as_array()
        .unwrap();
    let named = fields
        .iter()
        .map(|it| (it["name"].as_str().unwrap(), it["type"].clone()));
    named
        .filter(|(name, _)| !name.starts_with("kafka_"))
        .collect()
}

#[tokio::test]
async fn the_archive_promotes_as_iceberg_does_and_the_table_converts_the_rest() {
    let (site, gateway) = Site::start(1, "").await;
    let double = 2.5_f64.to_le_bytes();
    for (kind, datum) in [("int", &[14][..]), ("long", &[16]), ("double", &double)] {
        site.produce_version(json!({"name": "q", "type": kind}), datum);
        gateway.archive_all().await;
    }
    site.produce_version(
        json!({"name": "quantity", "aliases": ["q"], "type": "double"}),
        &double,
    );
    site.cluster.delete_records("t", 0, 3);
    let check = async || {
        assert_eq!(
            columns(&gateway, Records).await,
            json!({"q": "double", "quantity": "double"})
        );
        assert_eq!(
            gateway
                .column(Records, "quantity")
                .await
                .as_array()
                .unwrap()[..4],
            [7.0, 8.0, 2.5, 2.5]
        );
        assert_eq!(
            gateway.column(Archive, "q").await.as_array().unwrap()[..3],
            [json!(7), json!(8), Json::Null]
        );
    };
    check().await;
    assert_eq!(
        columns(&gateway, Archive).await,
        json!({"q": "long", "q__double": "double"})
    );

    // A merge puts the rows of all four schemas into one file, and changes no answer.
    for _ in 0..7 {
        gateway.archive_all().await;
        site.produce_version(
            json!({"name": "quantity", "aliases": ["q"], "type": "double"}),
            &double,
        );
    }
    assert_eq!(gateway.head().await.snapshots.last().unwrap().files, 1);
    check().await;
}

#[tokio::test]
async fn inferred_columns_stay_as_wide_as_they_have_become() {
    let (site, gateway) = Site::start(1, "").await;
    for text in [
        r#"{"price": 10, "day": "2026-12-24T10:30:00+01:00"}"#,
        r#"{"price": 10.5, "day": "soon"}"#,
        r#"{"price": 11}"#,
    ] {
        site.send(0, Message::new(text));
        gateway.archive_all().await;
    }
    site.empty_kafka(1);
    assert_eq!(
        gateway.column(Archive, "price").await,
        json!([10, null, null])
    );
    assert_eq!(
        gateway.column(Archive, "price__double").await,
        json!([null, 10.5, 11.0])
    );
    assert_eq!(
        gateway.column(Records, "price").await,
        json!([10.0, 10.5, 11.0])
    );
    assert_eq!(
        gateway.column(Records, "day").await,
        json!(["2026-12-24T10:30:00+01:00", "soon", null])
    );
    assert_eq!(gateway.store.counters.rendered_records.get(), 1);
}

#[tokio::test]
async fn archived_rows_need_neither_their_registry_nor_their_salt() {
    let (mut site, gateway) = Site::start(1, "").await;
    site.produce_version(json!({"name": "q", "type": "long"}), &[14]);
    gateway.archive_all().await;
    site.registry = sim::Registry::start().await.unwrap();
    site.topic_settings = "field.id.salt = 'other'".into();
    let later = site.gateway().await;
    site.send(0, Message::new(r#"{"q": 8}"#));
    later.archive_all().await;
    site.empty_kafka(1);
    for kind in [Records, Archive] {
        assert_eq!(later.column(kind, "q").await, json!([7, 8]));
    }
}

#[tokio::test]
async fn keys_are_archived_and_compared_as_they_first_were() {
    let (mut site, first) = Site::start(1, "key.format = 'long'").await;
    site.send(0, Message::new("old").key(42_i64.to_be_bytes()));
    first.archive_all().await;
    site.topic_settings = "key.format = 'bytes'".into();
    let changed = site.gateway().await;
    site.send(0, Message::new("new").key(42_i64.to_be_bytes()));
    changed.archive_all().await;
    site.empty_kafka(1);
    let refusal = changed
        .load(TableKind::Latest)
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains(r#"key.format = "long""#), "{refusal}");
    assert_eq!(first.newest("value").await, json!(["new"]));
}
