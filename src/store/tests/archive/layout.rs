//! Archives that earlier releases wrote. Their files must never be changed or made again.

use std::fs;
use std::path::Path;

use super::*;
use crate::format::TableKind::{Archive, Records};

#[tokio::test]
async fn layout_1_reads_in_all_three_tables_and_takes_more_records() {
    let (site, gateway) = Site::start(1, "").await;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/store/tests/archive/layout-1");
    for folder in ["metadata", "manifests", "data"] {
        for file in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
            let path = gateway
                .archive()
                .path(&format!("{folder}/{}", file.file_name().display()));
            site.objects
                .put(&path.into(), fs::read(file.path()).unwrap().into())
                .await
                .unwrap();
        }
    }
    site.cluster.jump_to("t", 0, 8);
    site.empty_kafka(1);

    // Offset 0 was erased, and 3 was lost in a gap that an admin accepted.
    assert_eq!(gateway.offsets(Archive).await, [1, 2, 4, 5, 6, 7]);
    assert_eq!(
        gateway.column(Archive, "q").await,
        json!([7, null, null, null, null, null])
    );
    assert_eq!(
        gateway.column(Records, "quantity").await,
        json!([7.0, 2.5, null, null, null, null])
    );
    assert_eq!(
        gateway.column(Records, "price").await,
        json!([null, null, 10.0, 10.5, null, null])
    );
    assert_eq!(
        gateway.column(Records, "tags").await,
        json!([null, null, ["a", null], [], null, null])
    );
    assert_eq!(
        gateway.column(Records, "kafka_tombstone").await,
        json!([false, false, false, false, true, false])
    );
    let rows = gateway.rows(Records).await.unwrap();
    assert_eq!(
        rows[5]["kafka_headers"],
        json!([{"key": "h", "value": [1]}])
    );
    assert_eq!(rows[5]["kafka_raw_value"], json!([255, 0]));
    assert_eq!(gateway.newest("kafka_offset").await, json!([2, 5, 7]));

    for _ in 0..10 {
        site.send(0, Message::new(r#"{"price": 1}"#));
        gateway.archive_all().await;
    }
    assert!(gateway.head().await.snapshots.last().unwrap().files < 10);
    let merged = gateway.rows(Records).await.unwrap();
    assert_eq!((&merged[..6], merged.len()), (&rows[..], 16));
}
