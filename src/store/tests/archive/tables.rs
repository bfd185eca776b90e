//! What the three tables take from an archive.

use super::faults::Fault;
use super::*;
use crate::format::TableKind::{Archive, Latest, Records};

#[tokio::test]
async fn a_table_spans_the_archive_and_kafka_and_fetches_only_what_is_not_archived() {
    let (site, first) = Site::start(1, "").await;
    site.produce(0, 25);
    first.archive_all().await;
    site.produce(0, 12);
    for log_start in [0, 13, 25] {
        site.cluster.delete_records("t", 0, log_start);
        let new = site.gateway().await;
        assert_eq!(new.offsets(Records).await, numbers(0..37));
        assert_eq!(new.store.counters.rendered_records.get(), 12);
        assert_eq!(new.offsets(Archive).await, numbers(0..25));
        assert_eq!(
            current(&new.load(Records).await.unwrap()).unwrap()["summary"]["sakia.offsets"],
            r#"{"0":[0,37]}"#
        );
    }
}

#[tokio::test]
async fn a_load_that_leaves_kafkas_part_unmeasured_has_the_archive_too() {
    let (site, gateway) = Site::start(1, "table.files = 'unmeasured'").await;
    site.produce(0, 15);
    gateway.archive_all().await;
    site.empty_kafka(1);
    site.produce(0, 30);
    for accepts in [Accepts::Plans, Accepts::Unmeasured] {
        let new = site.gateway().await;
        let metadata = new.load_for(Records, reader(accepts)).await.unwrap();
        let present = crate::store::tests::engine::plan(&new.user, scan_of(None, None))
            .await
            .unwrap();
        assert_eq!(present.iter().map(|it| it.rows).sum::<u64>(), 45);
        assert_eq!(
            new.rows_at(&metadata, current(&metadata).unwrap())
                .await
                .unwrap()
                .len(),
            45
        );
    }
}

#[tokio::test]
async fn a_compacted_topic_is_read_from_kafka_wherever_kafka_has_the_offsets() {
    let (site, gateway) = Site::start(1, "index.refresh.ms = 0").await;
    site.cluster.set_cleanup_policy("t", "compact,delete");
    for key in ["gone", "a", "b", "a", "b", "a"] {
        site.send(0, Message::new("value").key(key));
    }
    site.send(0, Message::tombstone("gone"));
    site.send(0, Message::new("value").key("c"));
    gateway.archive_all().await;
    site.cluster.compact("t");
    site.cluster.expire_tombstones("t");
    assert_eq!(gateway.offsets(Records).await, [4, 5, 7]);

    // The archive's one file is cut where Kafka begins. A key whose tombstone only the archive has stays deleted.
    site.cluster.delete_records("t", 0, 3);
    assert_eq!(gateway.offsets(Records).await, [0, 1, 2, 4, 5, 7]);
    assert_eq!(gateway.offsets(Archive).await, numbers(0..8));
    assert_eq!(gateway.newest("kafka_key").await, json!(["b", "a", "c"]));
}

#[tokio::test]
async fn newest_values_follow_keys_from_the_archive_into_kafka() {
    let (site, gateway) = Site::start(1, "").await;
    let set = |key: &str, value: &str| site.send(0, Message::new(value).key(key));
    set("a", "dead with all its file");
    gateway.archive_all().await;
    (0..40).for_each(|number| set(["a", "b", "c", "d"][number % 4], &number.to_string()));
    gateway.archive_all().await;
    site.empty_kafka(1);
    assert_eq!(
        gateway.newest("value").await,
        json!(["36", "37", "38", "39"])
    );
    set("b", "new");
    site.send(0, Message::tombstone("c"));
    let expected = json!(["36", "39", "new"]);
    assert_eq!(gateway.newest("value").await, expected);
    gateway.archive_all().await;
    assert_eq!(gateway.newest("value").await, expected);
    assert_eq!(site.gateway().await.newest("value").await, expected);
}

#[tokio::test]
async fn each_commit_is_an_append_of_its_own_rows_after_its_parent() {
    let (site, gateway) = Site::start(2, "").await;
    gateway.archive_all().await;
    assert!(snapshots(&gateway.load(Archive).await.unwrap()).is_empty());
    for count in 1..=3 {
        site.produce(count as i32 % 2, count);
        gateway.archive_all().await;
    }
    let metadata = gateway.load(Archive).await.unwrap();
    let [past, history @ ..] = snapshots(&metadata) else {
        panic!("no snapshot")
    };
    let mut parent = &Json::Null;
    for (snapshot, (added, total)) in history.iter().zip([(1, 1), (2, 3), (3, 6)]) {
        assert_eq!(
            (
                &snapshot["parent-snapshot-id"],
                &snapshot["summary"]["operation"]
            ),
            (parent, &json!("append"))
        );
        let mut entries = gateway.entries(snapshot).await.unwrap();
        entries.retain(|it| it["snapshot_id"] == snapshot["snapshot-id"] && it["status"] == 1);
        assert_eq!(
            Json::from_iter(
                entries
                    .iter()
                    .map(|it| it["data_file"]["record_count"].clone())
            ),
            json!([added])
        );
        assert_eq!(
            gateway.rows_at(&metadata, snapshot).await.unwrap().len(),
            total
        );
        parent = &snapshot["snapshot-id"];
    }
    assert_eq!(parent, &metadata["current-snapshot-id"]);
    let refusal = gateway.rows_at(&metadata, past).await.unwrap_err();
    assert!(
        refusal.to_string().contains("no snapshot that old"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_window_reaches_into_the_archive_by_whole_files() {
    let (site, gateway) = Site::start(1, "table.window.ms = 3600000").await;
    let now_ms = jiff::Timestamp::now().as_millisecond();
    for times in [[THEN_MS, THEN_MS], [THEN_MS, now_ms], [now_ms, now_ms]] {
        times
            .into_iter()
            .for_each(|time| site.send(0, Message::new("value").at(time)));
        gateway.archive_all().await;
    }
    assert_eq!(gateway.offsets(Records).await, numbers(3..6));
    site.empty_kafka(1);
    assert_eq!(gateway.offsets(Records).await, numbers(2..6));
}

#[tokio::test]
async fn while_the_store_is_away_only_what_needs_it_fails() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 5);
    gateway.archive_all().await;
    site.produce(0, 5);
    gateway.faults.set(Fault::Away, 0);
    assert_eq!(gateway.offsets(Records).await, numbers(0..10));

    gateway.faults.clear();
    site.cluster.delete_records("t", 0, 5);
    let (metadata, history) = (
        gateway.load(Records).await.unwrap(),
        gateway.load(Archive).await.unwrap(),
    );
    let for_duckdb = TableReader {
        needs_stand_ins: true,
        ..reader(Accepts::Unmeasured)
    };
    let lenient = gateway.load_for(Archive, for_duckdb).await.unwrap();
    gateway.faults.set(Fault::Away, 0);
    let [archived, own] = &gateway.entries(current(&metadata).unwrap()).await.unwrap()[..] else {
        panic!("not two files")
    };
    assert_eq!(
        archived["data_file"]["upper_bounds"][1],
        json!({"key": 2, "value": 4_i64.to_le_bytes()})
    );
    let read = async |entry: &Json| {
        gateway
            .rows_of(&metadata, vec![entry["data_file"]["file_path"].clone()])
            .await
    };
    assert!(
        read(archived)
            .await
            .unwrap_err()
            .to_string()
            .contains("gives no answer")
    );
    assert_eq!(read(own).await.unwrap().len(), 5);
    assert!(gateway.entries(current(&history).unwrap()).await.is_err());
    assert!(gateway.entries(current(&lenient).unwrap()).await.is_ok());
    assert!(
        gateway
            .rows_at(&lenient, current(&lenient).unwrap())
            .await
            .is_err()
    );

    let (failed_load, failed_round) = (
        gateway.load(Records).await.unwrap_err(),
        gateway.worker.append_round().await.unwrap_err(),
    );
    assert!(
        matches!(&failed_load, Error::Unavailable(why) if why.contains("archive") && !why.contains("cable"))
    );
    assert!(
        gateway
            .worker
            .for_operators(&failed_round)
            .contains("the cable is out")
    );
    gateway.faults.clear();
    gateway.archive_all().await;
    assert_eq!(gateway.offsets(Archive).await, numbers(0..10));
}

#[tokio::test]
async fn kafkas_verdict_holds_for_the_archive() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 1);
    gateway.archive_all().await;
    let metadata = gateway.load(Archive).await.unwrap();
    let entries = gateway.entries(current(&metadata).unwrap()).await.unwrap();
    site.cluster.deny("u", "t", sim::Operation::Read);
    assert!(matches!(gateway.load(Archive).await, Err(Error::Denied(_))));
    for url in [
        &current(&metadata).unwrap()["manifest-list"],
        &entries[0]["data_file"]["file_path"],
    ] {
        assert!(matches!(
            download(&gateway.user, key_of(url)).await,
            Err(Error::Denied(_))
        ));
    }
}

#[tokio::test]
async fn a_file_that_was_changed_in_the_store_is_refused() {
    let (site, gateway) = Site::start(1, "").await;
    site.send(0, Message::new("value").key("key"));
    gateway.archive_all().await;
    let path = gateway
        .archive()
        .path(site.stored("data/").await.first().unwrap());
    site.objects
        .put(&path.into(), "other bytes".into())
        .await
        .unwrap();
    let refusal = latest::load(&gateway.user).await.unwrap_err();
    assert!(
        refusal.to_string().contains("Only Sakia may write there"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_window_reaches_back_past_a_log_start_where_no_record_lies() {
    let (site, gateway) = Site::start(1, "table.window.ms = 3600000\nindex.refresh.ms = 0").await;
    site.cluster.set_cleanup_policy("t", "compact");
    for key in ["archived", "twice", "twice"] {
        site.send(0, Message::new(key).key(key));
    }
    gateway.archive_all().await;
    site.cluster.compact("t");
    site.cluster.delete_records("t", 0, 1);
    assert_eq!(gateway.offsets(Records).await, [0, 2]);
    assert_eq!(gateway.newest("kafka_offset").await, json!([0, 2]));
}

#[tokio::test]
async fn what_an_erasure_leaves_of_a_compacted_topic_stays_among_the_newest_values() {
    let (site, gateway) = Site::start(1, "").await;
    site.cluster.set_cleanup_policy("t", "compact");
    (0..3).for_each(|it| {
        site.send(
            0,
            Message::new("value").key(it.to_string()).at(THEN_MS + it),
        )
    });
    gateway.archive_all().await;
    site.cluster.delete_records("t", 0, 2);
    gateway.erase_before(THEN_MS + 1).await;
    assert_eq!(gateway.newest("kafka_offset").await, json!([1, 2]));
}

#[tokio::test]
async fn a_commit_does_not_make_the_newest_values_start_over() {
    let (site, gateway) = Site::start(1, "").await;
    let set = |key: i32| site.send(0, Message::new("value").key(key.to_string()));
    (0..20).for_each(set);
    gateway.archive_all().await;
    site.empty_kafka(1);
    let archived_files = async || {
        let entries = gateway
            .entries(current(&gateway.load(Latest).await.unwrap()).unwrap())
            .await
            .unwrap();
        entries
            .iter()
            .filter(|it| key_of(&it["data_file"]["file_path"]).contains("archived/"))
            .count()
    };
    assert_eq!(archived_files().await, 1);
    let expected = json!(numbers(1..21));
    set(0);
    gateway.archive_all().await;
    assert_eq!(
        (gateway.newest("kafka_offset").await, archived_files().await),
        (expected.clone(), 1)
    );
    site.empty_kafka(1);
    assert_eq!(
        (gateway.newest("kafka_offset").await, archived_files().await),
        (expected, 2)
    );
}

#[tokio::test]
async fn a_stream_gets_an_error_where_others_get_a_stand_in() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 1);
    gateway.archive_all().await;
    let metadata = gateway.load(Archive).await.unwrap();
    let listed = avro_at(&gateway.user, &current(&metadata).unwrap()["manifest-list"])
        .await
        .unwrap();
    gateway.erase_before(THEN_MS + 1).await;
    let outcome = avro_at(&gateway.user, &listed[0]["manifest_path"]).await;
    assert!(matches!(outcome, Err(Error::NoSuchKey(_))));
}

#[tokio::test]
async fn a_jump_finds_an_archived_time_where_kafkas_log_starts_with_a_marker() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 4);
    (site.cluster).produce_in(1, "t", 0, &[Message::new("4").at(THEN_MS + 4_000)]);
    site.cluster.commit(1);
    site.produce(0, 3);
    gateway.archive_all().await;
    site.cluster.delete_records("t", 0, 5);
    let overview = gateway
        .user
        .overview("t", TableKind::Records)
        .await
        .unwrap();
    for offset in [0, 2, 4, 7] {
        assert_eq!(
            overview.seek(THEN_MS + 1_000 * offset).await.unwrap(),
            [offset]
        );
    }
}
