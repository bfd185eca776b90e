//! Compacted topics, whether or not the login may ask for their policy: what is served, and what finding out costs.

use std::collections::BTreeMap;

use super::engine::key_of;
use super::*;
use crate::sim::{Fault, Operation};
use crate::store::IndexState;

/// Every look is a refresh.
const ALWAYS_DUE: &str = "index.refresh.ms = 0";
const DAY: Duration = Duration::from_secs(86_400);

impl Rig {
    /// A compacted topic whose login has only Read, and whose first 50 records have the keys 0 to 49.
    async fn with_distinct_keys(topic_settings: &str) -> Self {
        let rig = Self::with(1, "authorization.max.age.ms = 0", topic_settings).await;
        rig.cluster.set_cleanup_policy("t", "compact");
        rig.cluster.deny("u", "t", Operation::DescribeConfigs);
        rig.write_keys(0..50);
        rig
    }

    pub(super) fn write_keys(&self, keys: impl IntoIterator<Item = u32>) {
        for key in keys {
            (self.cluster).produce("t", 0, &[Message::new("v").key(key.to_string())]);
        }
    }

    /// Writes the key's tombstone, and a record after it.
    fn delete(&self, key: u32) {
        (self.cluster).produce("t", 0, &[Message::tombstone(key.to_string())]);
        self.write_keys([1000 + key]);
    }

    fn clean_twice(&self) {
        self.cluster.compact("t");
        self.cluster.expire_tombstones("t");
    }

    /// How many records the table has in each range.
    async fn rows_by_file(&self) -> BTreeMap<i64, u64> {
        let mut rows = BTreeMap::new();
        for file in self.data_files(&self.load().await).await.unwrap() {
            let key = key_of(&file["file_path"]);
            let (object, _) = self.get(key).await.unwrap();
            let start = key.split('-').nth(1).unwrap().parse().unwrap();
            rows.insert(start, object.rows.unwrap().count);
        }
        rows
    }

    async fn rows_of(&self, key: &str) -> u64 {
        self.get(key).await.unwrap().0.rows.unwrap().count
    }

    async fn listed_rows(&self) -> Vec<u64> {
        let page = self.page("", Position::After(""), 1000).await.unwrap();
        Vec::from_iter(page.objects.iter().map(|(_, it)| it.rows.unwrap().count))
    }

    /// Waits for the end of the refresh that runs in the background.
    async fn refreshed(&self) {
        let indexer = self.store.indexer(&self.config);
        while indexer.status("kafka")[0].state == IndexState::Running {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

#[tokio::test]
async fn a_quiet_topic_costs_two_fetches_for_each_refresh_also_after_a_restart() {
    let rig = Rig::with_distinct_keys("index.refresh.ms = 1000").await;
    rig.delete(60);
    rig.write_keys([7]);
    let files = rig.rows_by_file().await;
    let rig = rig.restart(|_| {}).await;
    for _ in 0..2 {
        tokio::time::sleep(Duration::from_millis(1050)).await;
        let fetches = rig.fetches();
        rig.load().await;
        // A busy machine may take long enough for another refresh.
        assert!([2, 4].contains(&(rig.fetches() - fetches)));
    }
    assert_eq!((rig.rows_by_file().await, rig.rendered()), (files, 0));
}

#[tokio::test]
async fn a_value_that_was_overwritten_from_another_cell_goes_with_the_next_refresh() {
    for is_table in [true, false] {
        let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
        let first_cell = async || match is_table {
            true => rig.rows_by_file().await[&0],
            false => rig.listed_rows().await[0],
        };
        assert_eq!(first_cell().await, 10);
        rig.write_keys([7]);
        assert_eq!((first_cell().await, first_cell().await), (10, 10));
        assert_eq!(rig.rendered(), 51);
        rig.cluster.compact("t");
        assert_eq!(first_cell().await, 9);
        let rendered = rig.rendered();
        assert_eq!((first_cell().await, rig.rendered()), (9, rendered));
    }
}

#[tokio::test]
async fn a_lone_object_is_read_again_unless_a_record_in_it_proves_it_unchanged() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.write_keys([7, 7, 8, 9]);
    for _ in 0..3 {
        assert_eq!(rig.rows_of("0-50-54.avro").await, 4);
    }
    assert_eq!(rig.rendered(), 4);
    assert_eq!(rig.rows_of("0-0-10.avro").await, 10);
    rig.cluster.compact("t");
    assert_eq!(rig.rows_of("0-0-10.avro").await, 7);
    assert_eq!(rig.rows_of("0-50-54.avro").await, 3);
}

#[tokio::test]
async fn an_expired_tombstone_goes_with_the_next_refresh() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.delete(7);
    rig.cluster.compact("t");
    assert_eq!(rig.listed_rows().await, [9, 10, 10, 10, 10, 2]);
    rig.cluster.expire_tombstones("t");
    assert_eq!(rig.listed_rows().await, [9, 10, 10, 10, 10, 1]);
}

#[tokio::test]
async fn a_key_whose_tombstone_was_never_seen_does_not_come_back_within_the_refresh_time() {
    let rig = Rig::with_distinct_keys("").await;
    assert_eq!(rig.rows_by_file().await[&0], 10);
    assert_eq!(rig.listed_rows().await[0], 10);
    assert_eq!(rig.rows_of("0-0-10.jsonl").await, 10);
    rig.delete(7);
    rig.clean_twice();

    assert_eq!(rig.rows_by_file().await[&0], 9);
    assert_eq!(rig.listed_rows().await, [9, 10, 10, 10, 10, 1]);
    assert_eq!(rig.rows_of("0-50-52.jsonl").await, 1);
    let rig = rig.restart(|_| {}).await;
    assert_eq!(rig.rows_of("0-0-10.jsonl").await, 9);
}

#[tokio::test]
async fn a_key_does_not_come_back_when_the_file_with_its_tombstone_is_made_again() {
    let rig = Rig::with_distinct_keys("").await;
    rig.delete(7);
    assert_eq!(rig.listed_rows().await, [10, 10, 10, 10, 10, 2]);
    rig.clean_twice();
    // The kept tail has the tombstone, and the cell's next file is made from that.
    rig.write_keys([100]);
    assert_eq!(rig.listed_rows().await, [10, 10, 10, 10, 10, 3]);
    let rig = rig.restart(|_| {}).await;
    rig.write_keys([101]);
    assert_eq!(rig.listed_rows().await, [9, 10, 10, 10, 10, 3]);
}

#[tokio::test]
async fn a_kept_value_is_not_joined_to_batches_that_have_lost_its_tombstone() {
    let rig = Rig::with_distinct_keys("").await;
    rig.write_keys([50]);
    assert_eq!(rig.listed_rows().await[5], 1);
    rig.delete(50);
    rig.clean_twice();
    rig.keys("").await;
    assert_eq!(
        rig.column("0-50-53.avro", "kafka_offset").await,
        [Value::Long(52)]
    );
}

#[tokio::test]
async fn holes_that_were_seen_before_outdate_nothing() {
    let rig = Rig::with_distinct_keys("").await;
    rig.write_keys([3, 13, 23, 33, 43, 3]);
    rig.cluster.compact("t");
    assert_eq!(rig.paged_keys("", 2, || {}).await.len(), 6);
    assert_eq!((rig.listed_rows().await.len(), rig.rendered()), (6, 50));
    let rig = rig.restart(|_| {}).await;
    rig.write_keys([100]);
    assert_eq!((rig.listed_rows().await.len(), rig.rendered()), (6, 6));
}

#[tokio::test]
async fn files_within_the_lifetime_of_a_tombstone_outdate_nothing() {
    let rig = Rig::with_distinct_keys("").await;
    rig.cluster.allow("u", "t", Operation::DescribeConfigs);
    rig.cluster.set_tombstone_lifetime("t", DAY);
    rig.write_keys([3, 13]);
    rig.cluster.compact("t");
    for key in ["0-0-10.avro", "0-10-19.avro", "0-0-10.avro"] {
        rig.user.head("t", key).await.unwrap();
    }
    assert_eq!(rig.rendered(), 9 + 8);
}

#[tokio::test]
async fn a_tombstones_lifetime_does_not_vouch_for_what_another_leader_served() {
    let rig = Rig::with_distinct_keys("").await;
    rig.cluster.allow("u", "t", Operation::DescribeConfigs);
    rig.cluster.set_tombstone_lifetime("t", DAY);
    rig.delete(7);
    assert_eq!(rig.rows_of("0-0-10.parquet").await, 10);
    // The new leader has cleaned long ago what the old one never did.
    rig.cluster.move_leader("t", 0, 1);
    rig.clean_twice();
    assert_eq!(rig.rows_by_file().await[&0], 9);
}

#[tokio::test]
async fn a_topic_that_is_no_longer_compacted_is_read_once_more_and_then_rests() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.cluster.allow("u", "t", Operation::DescribeConfigs);
    rig.write_keys([7]);
    assert_eq!(rig.listed_rows().await[0], 10);
    rig.cluster.compact("t");
    rig.cluster.set_cleanup_policy("t", "delete");
    assert_eq!(rig.listed_rows().await[0], 9);
    let fetches = rig.fetches();
    assert_eq!((rig.listed_rows().await[0], rig.fetches()), (9, fetches));
}

#[tokio::test]
async fn a_plain_topic_whose_policy_is_unknown_is_never_read_again() {
    let rig = Rig::with(1, "", ALWAYS_DUE).await;
    rig.cluster.deny("u", "t", Operation::DescribeConfigs);
    rig.produce(0, 50);
    assert_eq!(rig.rows_by_file().await, rig.rows_by_file().await);
    assert_eq!(rig.rendered(), 50);
}

#[tokio::test]
async fn a_load_does_not_wait_for_a_slow_refresh_and_a_later_one_has_its_outcome() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.write_keys([7]);
    assert_eq!(rig.rows_by_file().await[&0], 10);
    rig.cluster.compact("t");
    rig.cluster
        .fail_fetches(1, Fault::Delay(Duration::from_secs(7)));
    let overdue = rig.load().await;
    assert_eq!(overdue["snapshots"][0]["summary"]["total-records"], "51");
    let files = rig.data_files(&overdue).await.unwrap();
    rig.refreshed().await;

    assert_eq!(rig.rows_by_file().await[&0], 9);
    assert_eq!(rig.rows_of(key_of(&files[0]["file_path"])).await, 10);
}

#[tokio::test]
async fn a_long_refresh_that_changed_nothing_is_followed_by_a_rest() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.write_keys([7]);
    rig.load().await;
    rig.cluster.fail_fetches(1, Fault::Hang);
    rig.cluster
        .fail_fetches(1, Fault::Delay(Duration::from_secs(1)));
    rig.load().await;
    rig.refreshed().await;
    let fetches = rig.fetches();
    rig.load().await;
    assert_eq!(rig.fetches(), fetches);
}

#[tokio::test]
async fn a_topic_whose_key_hashes_are_gone_is_read_again() {
    let rig = Rig::with_distinct_keys(ALWAYS_DUE).await;
    rig.write_keys([7]);
    assert_eq!(rig.listed_rows().await[0], 10);
    let rig = rig
        .restart(|state| std::fs::remove_dir_all(state.join("cache")).unwrap())
        .await;
    rig.cluster.compact("t");
    assert_eq!(rig.listed_rows().await[0], 9);
}
