//! What the state folder forgets.

use std::io::Write;

use super::engine::reader;
use super::*;

const DAY: Duration = Duration::from_secs(86_400);

impl Rig {
    /// How many objects the index and the cache hold after a sweep this much later.
    async fn swept(&self, later: Duration) -> (usize, usize) {
        sweep(&self.store, later).await;
        let indexed = self.store.state.on_disk(|disk| disk.index.count_objects());
        let cached = std::fs::read_dir(self.state.path().join("cache/files")).unwrap();
        (indexed.await, cached.count())
    }
}

#[tokio::test]
async fn a_scratch_file_is_the_first_to_need_a_deleted_state_folder() {
    let rig = Rig::start(1).await;
    for bytes in [&b"kept"[..], b""] {
        let mut scratch = rig.store.state.drafts().scratch();
        std::fs::remove_dir_all(rig.state.path()).unwrap();
        scratch.write_all(bytes).unwrap();
        let file = scratch.into_file().unwrap();
        assert_eq!(file.metadata().unwrap().len(), bytes.len() as u64);
    }
}

#[tokio::test]
async fn what_retention_or_deletion_has_removed_is_forgotten() {
    let rig = Rig::start(1).await;
    rig.produce(0, 30);
    rig.keys("").await;
    assert_eq!(rig.swept(Duration::ZERO).await, (3, 3));

    rig.cluster.delete_records("t", 0, 20);
    rig.keys("").await;
    assert_eq!(rig.swept(Duration::ZERO).await, (1, 1));

    rig.cluster.delete_topic("t");
    rig.page("", Position::After(""), 1).await.unwrap_err();
    assert_eq!(rig.swept(Duration::ZERO).await, (0, 0));
}

#[tokio::test]
async fn evicted_odd_ranges_and_table_pieces_go_after_an_hour_and_cells_once_their_view_is_unused_for_a_month()
 {
    let rig = Rig::with(1, "cache.bytes = \"16KiB\"", "").await;
    rig.produce(0, 10);
    for key in ["0-3-7.avro", "0-3-4.parquet", "0-0-10.avro"] {
        rig.get(key).await.unwrap();
    }
    for (days, indexed) in [(0, 3), (1, 1), (29, 1), (32, 0)] {
        assert_eq!(rig.swept(days * DAY).await.0, indexed);
    }
}

#[tokio::test]
async fn a_table_window_starts_at_the_first_record_of_its_age() {
    let rig = Rig::with(1, "", "table.window.ms = 3600000").await;
    let now = jiff::Timestamp::now().as_millisecond();
    rig.cluster
        .produce("t", 0, &vec![Message::new("old").at(now - 7_200_000); 25]);
    rig.cluster
        .produce("t", 0, &vec![Message::new("new").at(now); 10]);
    let metadata: serde_json::Value = serde_json::from_slice(
        &rig.user
            .load_table("t", reader(Accepts::Measured))
            .await
            .unwrap()
            .metadata,
    )
    .unwrap();
    assert_eq!(
        metadata["snapshots"][0]["summary"]["sakia.offsets"],
        r#"{"0":[25,35]}"#
    );
}

#[tokio::test]
async fn a_view_that_nobody_uses_goes_although_its_topic_is_read() {
    let rig = Rig::start(1).await;
    rig.produce(0, 10);
    rig.get("0-0-10.jsonl").await.unwrap();
    for (days, kept) in [(0, 2), (20, 2), (40, 1)] {
        rig.keys("").await;
        assert_eq!(rig.swept(days * DAY).await, (kept, kept));
    }
}
