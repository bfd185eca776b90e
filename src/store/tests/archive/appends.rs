//! What holds up one partition, or one gateway, holds up nothing else.

use super::*;
use crate::format::TableKind::Archive;

const SCHEMA: &str = r#"{"type": "record", "name": "R", "fields": [{"name": "n", "type": "int"}]}"#;

fn with_schema_7() -> Message {
    Message::new([0, 0, 0, 0, 7, 2])
}

#[tokio::test]
async fn records_wait_for_a_schema_that_the_registry_lacks_but_not_for_good() {
    let (mut site, gateway) = Site::start(2, "value.format = 'avro'").await;
    site.send(0, with_schema_7());
    site.send(1, Message::tombstone("key"));
    let error = gateway.worker.append_round().await.unwrap_err().to_string();
    assert!(error.contains("partition 0 name a schema"), "{error}");
    assert_eq!(gateway.column(Archive, "kafka_partition").await, json!([1]));

    site.registry.register_as(7, "t-value", "AVRO", SCHEMA, &[]);
    site.topic_settings += "\nindex.refresh.ms = 0";
    site.send(1, Message::new([0, 0, 0, 0, 8, 2]));
    site.gateway().await.archive_all().await;
    assert_eq!(gateway.column(Archive, "n").await, json!([1, null, null]));
}

#[tokio::test]
async fn a_gateway_that_stands_by_takes_what_the_other_passes_over() {
    let (site, troubled) = Site::start(2, "value.format = 'avro'").await;
    let healthy = site.gateway().await;
    healthy.archive_all().await;
    site.send(0, with_schema_7());
    let mut records = Vec::new();
    for _ in 0..2 {
        site.send(1, Message::tombstone("key"));
        // It remembers that the schema is unknown.
        troubled.worker.append_round().await.unwrap_err();
        site.registry.register_as(7, "t-value", "AVRO", SCHEMA, &[]);
        healthy.worker.append_round().await.unwrap();
        records.push(healthy.worker.status().records);
    }
    assert_eq!(records, [1, 3]);
}
