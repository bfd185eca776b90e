//! Tables that are loaded without being read: what that costs, and that no read of them is silently short.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value as Json;

use super::engine::{Place, key_of, latest_ms, load, manifests, places, places_in, reader};
use super::*;

pub(super) const UNMEASURED: &str = r#"table.files = "unmeasured""#;
pub(super) const MINUTE_MS: i64 = 60_000;

impl Rig {
    /// Writes one record for each of the last so many minutes.
    pub(super) fn produce_minutes(&self, partition: i32, minutes: i64) {
        for age in (0..minutes).rev() {
            (self.cluster).produce("t", partition, &[Message::new("text").at(ago(age))]);
        }
    }

    /// Writes 300 records, which would be 90 MB if all were like the first.
    fn seem_large(&self) {
        (self.cluster).produce("t", 0, &[Message::new(vec![b'x'; 300_000])]);
        (1..300).for_each(|_| self.produce(0, 1));
    }

    pub(super) async fn load_quickly(&self) -> Json {
        load(&self.user, Accepts::Unmeasured).await
    }

    pub(super) async fn places(&self, metadata: &Json) -> Result<Vec<Place>, Error> {
        places(&self.user, metadata).await
    }

    /// What a read-committed consumer gets.
    pub(super) fn committed(&self, partitions: i32) -> Vec<Place> {
        let of = |partition| {
            let records = self.cluster.committed("t", partition).into_iter();
            records.map(move |(offset, _)| (partition, offset))
        };
        (0..partitions).flat_map(of).collect()
    }

    async fn unmeasured_files(&self, metadata: &Json) -> Vec<Json> {
        let mut files = self.data_files(metadata).await.unwrap();
        files.retain(|file| key_of(&file["file_path"]).contains("unmeasured"));
        files
    }

    /// A scan of this snapshot fails for that `cause`, and one of the next load gives all records.
    pub(super) async fn assert_fails_once(&self, metadata: &Json, cause: &str) -> Json {
        let refusal = self.places(metadata).await;
        assert!(
            matches!(&refusal, Err(Error::NoSuchKey(why)) if why.contains(cause)),
            "{refusal:?}"
        );
        let next = self.load_quickly().await;
        assert_eq!(self.places(&next).await, Ok(self.committed(1)));
        next
    }
}

pub(super) fn ago(minutes: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond() - minutes * MINUTE_MS
}

pub(super) fn value_columns(metadata: &Json) -> Vec<&str> {
    let fields = metadata["schemas"][0]["fields"].as_array().unwrap();
    let names = fields.iter().map(|field| field["name"].as_str().unwrap());
    names.filter(|name| !name.starts_with("kafka_")).collect()
}

fn total(metadata: &Json) -> &Json {
    &metadata["snapshots"][0]["summary"]["total-records"]
}

#[tokio::test]
async fn a_load_reads_only_the_newest_records_and_each_file_is_exact_after_its_first_read() {
    let rig = Rig::with(2, "", UNMEASURED).await;
    rig.produce(0, 55);
    (rig.cluster).produce_in(1, "t", 1, &vec![Message::new("aborted"); 25]);
    rig.cluster.abort(1);
    rig.produce(1, 15);
    let cold = rig.load_quickly().await;
    assert_eq!((rig.rendered(), total(&cold)), (2, &Json::Null));
    let contents = manifests(&rig.user, &cold).await.unwrap();
    assert!(contents.iter().any(|manifest| manifest["content"] == 1));

    let unmeasured = rig.unmeasured_files(&cold).await;
    let fetches = rig.fetches();
    for file in &unmeasured {
        let described = rig.user.head("t", key_of(&file["file_path"])).await;
        assert_eq!(file["file_size_in_bytes"], described.unwrap().size);
    }
    assert_eq!(rig.fetches(), fetches);

    places_in(&rig.user, &unmeasured[0]["file_path"])
        .await
        .unwrap();
    let half = rig.load_quickly().await;
    assert!((1..unmeasured.len()).contains(&rig.unmeasured_files(&half).await.len()));
    for metadata in [&half, &cold] {
        assert_eq!(rig.places(metadata).await, Ok(rig.committed(2)));
    }
    let exact = rig.load_quickly().await;
    assert_eq!(exact["snapshots"], rig.load().await["snapshots"]);
    assert_eq!((rig.rendered(), total(&exact)), (70, &"70".into()));
}

#[tokio::test]
async fn a_small_topic_is_exact_at_once_and_a_large_one_is_not_read() {
    let rig = Rig::start(1).await;
    rig.produce(0, 55);
    assert_eq!(total(&rig.load_quickly().await), "55");

    rig.cluster.create_topic("t", 1);
    rig.seem_large();
    assert_eq!(total(&rig.load_quickly().await), &Json::Null);
    assert!(rig.rendered() <= 55 + 10, "{} rendered", rig.rendered());
    assert_eq!(rig.store.indexer(&rig.config).status("kafka").len(), 0);
}

#[tokio::test]
async fn the_setting_measures_all_for_any_client() {
    let rig = Rig::with(1, "", r#"table.files = "measured""#).await;
    rig.seem_large();
    assert_eq!(total(&rig.load_quickly().await), "300");
}

#[tokio::test]
async fn times_are_bounded_from_above_also_with_late_and_early_records() {
    let rig = Rig::with(1, "", UNMEASURED).await;
    rig.produce_minutes(0, 600);
    (rig.cluster).produce("t", 0, &[Message::new("late").at(ago(5000))]);
    rig.produce_minutes(0, 1);
    let wanted = async |rig: &Rig| {
        let files = rig.data_files(&rig.load_quickly().await).await.unwrap();
        let may_match = |file: &&Json| latest_ms(file).is_none_or(|ms| ms > ago(60));
        files.iter().filter(may_match).count()
    };
    // The hour has six cells, and the open cell two pieces.
    assert!((7..=13).contains(&wanted(&rig).await));

    // Behind a record that is stamped ahead, Kafka proves nothing.
    rig.cluster.create_topic("t", 1);
    (rig.cluster).produce("t", 0, &[Message::new("early").at(ago(-5000))]);
    rig.produce_minutes(0, 599);
    assert_eq!(wanted(&rig).await, 60);
}

#[tokio::test]
async fn a_snapshot_with_unmeasured_files_is_read_after_a_restart() {
    let rig = Rig::with(2, "", UNMEASURED).await;
    rig.produce(0, 35);
    rig.produce(1, 35);
    let (metadata, expected) = (rig.load_quickly().await, rig.committed(2));
    rig.produce(0, 10);
    let rig = rig.restart(|_| {}).await;
    assert_eq!(rig.places(&metadata).await, Ok(expected));
}

#[tokio::test]
async fn a_file_that_outgrows_its_size_fails_and_is_cut_by_the_next_load() {
    let cells = format!("{UNMEASURED}\n[clusters.kafka.topics.t]\nobject.offsets = 100");
    let rig = Rig::with(1, r#"object.max.bytes = "64KiB""#, &cells).await;
    let random = &mut StdRng::seed_from_u64(1);
    rig.produce(0, 100);
    for _ in 0..100 {
        let noise = Vec::from_iter((0..1000).map(|_| random.random::<u8>()));
        rig.cluster.produce("t", 0, &[Message::new(noise)]);
    }
    (0..20).for_each(|_| rig.produce(0, 1000));
    let metadata = rig.load_quickly().await;
    rig.assert_fails_once(&metadata, "larger file").await;
    // The other cells were cut too, and their parts count as measured.
    assert_eq!(
        rig.unmeasured_files(&rig.load_quickly().await).await.len(),
        0
    );
}

#[tokio::test]
async fn unread_records_get_the_columns_of_the_subject_and_any_other_fails_one_read() {
    let rig = Rig::with(1, "", UNMEASURED).await;
    let [old, stranger, new] = [
        ("t-value", "old"),
        ("other", "stranger"),
        ("t-value", "new"),
    ]
    .map(|(subject, field)| (rig.registry).register(subject, "AVRO", &record_schema(field), &[]));
    for id in [old, stranger, new] {
        rig.cluster.produce("t", 0, &vec![framed_one(id); 20]);
    }
    let metadata = rig.load_quickly().await;
    assert_eq!(value_columns(&metadata), ["old", "new"]);
    let next = rig.assert_fails_once(&metadata, "a column or a type").await;
    assert_eq!(value_columns(&next), ["old", "stranger", "new"]);
}

#[tokio::test]
async fn bytes_that_change_between_two_reads_fail_the_second() {
    let rig = Rig::with(1, "", UNMEASURED).await;
    rig.cluster.set_cleanup_policy("t", "compact");
    rig.write_keys((0..30).chain([3]));
    let metadata = rig.load_quickly().await;
    assert_eq!(rig.places(&metadata).await, Ok(rig.committed(1)));
    rig.cluster.compact("t");
    let rig = rig
        .restart(|state| std::fs::remove_dir_all(state.join("cache")).unwrap())
        .await;
    rig.assert_fails_once(&metadata, "").await;
}

#[tokio::test]
async fn records_that_an_election_has_replaced_since_the_load_fail_their_read() {
    let rig = Rig::with(1, "authorization.max.age.ms = 0", UNMEASURED).await;
    (0..30).for_each(|_| rig.produce(0, 1));
    let metadata = rig.load_quickly().await;
    rig.cluster.truncate("t", 0, 15);
    rig.produce(0, 15);
    rig.assert_fails_once(&metadata, "election").await;
}

#[tokio::test]
async fn a_measured_value_is_not_shown_beside_an_unmeasured_file_that_has_lost_its_tombstone() {
    for knows_policy in [true, false] {
        let rig = Rig::with(1, "", UNMEASURED).await;
        rig.cluster.set_cleanup_policy("t", "compact");
        rig.cluster.set_tombstone_lifetime("t", Duration::ZERO);
        if !knows_policy {
            rig.cluster.deny("u", "t", sim::Operation::DescribeConfigs);
        }
        rig.write_keys(0..20);
        rig.load().await;
        rig.cluster.produce("t", 0, &[Message::tombstone("7")]);
        rig.write_keys(100..140);
        let before = rig.load_quickly().await;
        rig.cluster.compact("t");
        rig.cluster.expire_tombstones("t");
        match knows_policy {
            true => assert_eq!(rig.places(&before).await, Ok(rig.committed(1))),
            false => drop(rig.assert_fails_once(&before, "tombstone").await),
        }
    }
}

#[tokio::test]
async fn a_load_of_ten_terabytes_reads_little_and_lists_files_that_tile_them() {
    let rig = Rig::with(1, "", "[clusters.kafka.topics.t]\nobject.offsets = 100000").await;
    let filler = sim::Filler {
        records: 1_000_000_000,
        value_bytes: 1000,
        times_ms: ago(7 * 24 * 60)..ago(0),
    };
    rig.cluster.create_filled_topic("t", 10, &filler);
    let metadata = rig.load_quickly().await;
    assert!(rig.cluster.fetched_bytes() < 40_000_000);
    let manifests = manifests(&rig.user, &metadata).await.unwrap();
    let data = manifests.iter().filter(|manifest| manifest["content"] == 0);
    let rows = data.map(|it| {
        it["added_rows_count"].as_i64().unwrap() + it["existing_rows_count"].as_i64().unwrap()
    });
    assert_eq!(rows.sum::<i64>(), 10 * filler.records);
}

#[tokio::test]
async fn describing_many_topics_reads_a_bounded_amount_of_each() {
    let rig = Rig::with(
        1,
        "",
        "[clusters.kafka.topics.\"t*\"]\nobject.offsets = 100000",
    )
    .await;
    let filler = sim::Filler {
        records: 10_000_123,
        value_bytes: 100,
        times_ms: ago(7 * 24 * 60)..ago(0),
    };
    for name in (0..300).map(|number| format!("t{number}")) {
        rig.cluster.create_filled_topic(&name, 1, &filler);
        let before = rig.cluster.fetched_bytes();
        rig.user
            .load_table(name.as_str(), reader(Accepts::Unmeasured))
            .await
            .unwrap();
        assert!(rig.cluster.fetched_bytes() - before < 500_000);
    }
    assert_eq!(rig.rendered(), 300 * 123);
}
