//! A wide topic's new records come in a few requests, each comes once, and none is served after its time.

use kacrab_protocol::generated::ErrorCode;

use super::*;
use crate::sim::{Fault, Operation};

const WIDE_CELLS: &str = "[clusters.kafka.topics.t]\nobject.offsets = 100000";
/// Renders begin one after another, so on a busy machine the fetches of each broker are spread over some requests.
const PARTITIONS_PER_REQUEST: usize = 5;

impl Rig {
    fn produce_to_all(&self, partitions: i32, count: usize) {
        (0..partitions).for_each(|partition| self.produce(partition, count));
    }

    async fn table_rows(&self) -> i64 {
        let files = self.data_files(&self.load().await).await.unwrap();
        let rows = files.iter().map(|file| file["record_count"].as_i64());
        rows.sum::<Option<_>>().unwrap()
    }

    async fn offsets(&self, key: &str) -> Vec<i64> {
        let number = |value| match value {
            Value::Long(offset) => offset,
            other => panic!("not an offset: {other:?}"),
        };
        let column = self.column(key, "kafka_offset").await;
        column.into_iter().map(number).collect()
    }

    fn traffic(&self) -> (usize, usize) {
        (self.fetches(), self.cluster.fetched_bytes())
    }
}

/// The size of the batch that `Rig::produce` makes of one record.
async fn one_record_bytes() -> usize {
    let rig = Rig::start(1).await;
    rig.produce(0, 1);
    rig.get("0-0-1.avro").await.unwrap();
    rig.cluster.fetched_bytes()
}

#[tokio::test]
async fn a_table_fetches_only_the_new_records_and_in_few_requests() {
    let (rig, new_bytes) = (
        Rig::with(200, "", WIDE_CELLS).await,
        200 * one_record_bytes().await,
    );
    rig.produce_to_all(200, 998);
    rig.load().await;
    // The second of these fills a hundredth of the cell.
    for _ in 0..3 {
        let (fetches, bytes) = rig.traffic();
        rig.produce_to_all(200, 1);
        rig.load().await;
        assert_eq!(rig.cluster.fetched_bytes(), bytes + new_bytes);
        assert!(rig.fetches() - fetches <= 200 / PARTITIONS_PER_REQUEST);
    }
    assert_eq!(rig.table_rows().await, 200 * 1001);
    let metered = rig.store.counters.fetched_bytes.get();
    assert_eq!(metered, rig.cluster.fetched_bytes() as u64);
}

#[tokio::test]
async fn a_listing_does_the_same_and_its_files_are_those_of_a_fresh_read() {
    let (rig, new_bytes) = (
        Rig::with(100, "", WIDE_CELLS).await,
        100 * one_record_bytes().await,
    );
    rig.produce_to_all(100, 50);
    rig.keys("").await;
    let (fetches, bytes) = rig.traffic();
    rig.produce_to_all(100, 1);
    assert_eq!(rig.keys("").await.len(), 100);
    let from_tail = rig.get("7-0-51.avro").await.unwrap().1;
    assert_eq!(rig.cluster.fetched_bytes(), bytes + new_bytes);
    assert!(rig.fetches() - fetches <= 100 / PARTITIONS_PER_REQUEST);
    let fetches = rig.fetches();

    let rig = rig
        .restart(|state| std::fs::remove_dir_all(state).unwrap())
        .await;
    assert_eq!(rig.get("7-0-51.avro").await.unwrap().1, from_tail);
    assert_eq!(rig.fetches(), fetches + 1);
}

#[tokio::test]
async fn a_partition_whose_batch_was_cut_goes_first_in_the_next_request() {
    let rig = Rig::with(6, "", WIDE_CELLS).await;
    rig.produce_to_all(6, 5);
    rig.cluster.limit_fetches(20);
    assert_eq!(rig.table_rows().await, 30);
    assert_eq!(rig.fetches(), 6);
}

#[tokio::test]
async fn what_a_shared_request_fails_to_bring_is_fetched_again() {
    for fault in [
        Fault::Throttle(Duration::from_millis(1)),
        Fault::Error(ErrorCode::NotLeaderOrFollower),
        Fault::Empty,
        Fault::Cut,
    ] {
        let rig = Rig::with(6, "", WIDE_CELLS).await;
        rig.produce_to_all(6, 5);
        rig.cluster.fail_fetches(1, fault);
        assert_eq!(rig.table_rows().await, 30, "{fault:?}");
    }
}

#[tokio::test]
async fn markers_decide_what_a_tail_holds() {
    let rig = Rig::with(4, "", WIDE_CELLS).await;
    for partition in 0..4 {
        for producer in [1, 2] {
            (rig.cluster).produce_in(producer, "t", partition, &[Message::new("text")]);
        }
    }
    rig.cluster.abort(1);
    rig.cluster.commit(2);
    // From there, a reply lists no aborted transaction.
    (0..4).for_each(|partition| rig.cluster.move_to_remote_tier("t", partition, 4));
    assert_eq!(rig.table_rows().await, 4);
    assert_eq!(rig.keys("3-").await, ["3-0-4.avro"]);
    assert_eq!(rig.offsets("3-0-4.avro").await, [1]);
    assert!(rig.fetches() <= 4);
}

#[tokio::test]
async fn a_tail_is_not_joined_to_the_log_of_a_leader_who_lost_it() {
    let rig = Rig::with(1, "authorization.max.age.ms = 600000", WIDE_CELLS).await;
    rig.produce(0, 2);
    rig.get("0-0-2.avro").await.unwrap();
    rig.produce(0, 2);
    rig.user.overview("t", TableKind::Records).await.unwrap();
    // The gateway remembers the bounds, and so learns of the election only from its fetch.
    rig.cluster.truncate("t", 0, 0);
    (rig.cluster).produce("t", 0, &vec![Message::new("other"); 4]);
    let values = rig.column("0-0-4.avro", "value").await;
    assert_eq!(values, vec![Value::String("other".into()); 4]);
}

#[tokio::test]
async fn a_tail_gives_nothing_that_was_deleted_or_that_a_user_may_not_read() {
    let rig = Rig::with(1, "authorization.max.age.ms = 0", WIDE_CELLS).await;
    rig.produce(0, 4);
    rig.get("0-0-4.avro").await.unwrap();
    rig.cluster.delete_records("t", 0, 2);
    assert!(matches!(
        rig.get("0-1-4.avro").await,
        Err(Error::NoSuchKey(_))
    ));
    assert_eq!(rig.keys("").await, ["0-2-4.avro"]);
    assert_eq!(rig.offsets("0-2-4.avro").await, [2, 3]);
    assert_eq!(rig.fetches(), 1);
    rig.cluster.deny("u", "t", Operation::Read);
    assert!(matches!(rig.get("0-3-4.avro").await, Err(Error::Denied(_))));
}

#[tokio::test]
async fn a_measurement_is_as_old_as_its_oldest_batch() {
    let rig = Rig::with(1, "authorization.max.age.ms = 0", WIDE_CELLS).await;
    rig.produce(0, 1);
    rig.load().await;
    let between = SystemTime::now();
    rig.produce(0, 1);
    rig.load().await;
    let (_, measurement) = held(&rig.store, &rig.user, 0..2).await;
    assert!(measurement.unwrap().freshness.taken_at <= between);
}

#[tokio::test]
async fn a_compacted_topics_tail_is_used_for_as_long_as_a_check_confirms_it() {
    let rig = Rig::with(1, "", &format!("index.refresh.ms = 0\n{WIDE_CELLS}")).await;
    rig.cluster.set_cleanup_policy("t", "compact");
    let rows_after_one_more = async |key: &str| {
        (rig.cluster).produce("t", 0, &[Message::new(vec![0; 100_000]).key(key)]);
        rig.page("", Position::After(""), 1).await.unwrap().objects[0]
            .1
            .rows
            .unwrap()
            .count
    };
    for key in ["a", "b", "c", "d"] {
        rows_after_one_more(key).await;
    }
    assert_eq!(rig.cluster.fetched_bytes() / 100_000, 4);
    assert_eq!(rows_after_one_more("a").await, 5);
    rig.cluster.compact("t");
    assert_eq!(rows_after_one_more("e").await, 5);
}

#[tokio::test]
async fn the_look_behind_an_empty_reply_is_metered_too() {
    let rig = Rig::start(1).await;
    rig.produce(0, 3);
    rig.cluster.fail_fetches(1, Fault::Empty);
    rig.get("0-0-3.avro").await.unwrap();
    let metered = rig.store.counters.fetched_bytes.get() as usize;
    assert_eq!(rig.traffic(), (3, metered));
}
