//! Where Kafka and an archive part ways.

use super::faults::Fault;
use super::*;
use crate::format::TableKind::{Archive, Latest, Records};
use crate::store::archive::Unfit;

async fn assert_loud(gateway: &Gateway, words: &str) {
    for kind in [Records, Latest, Archive] {
        let refusal = gateway.load(kind).await.unwrap_err().to_string();
        assert!(
            refusal.contains(words) && refusal.contains("archive-accept-gap t"),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_gap_fails_loads_before_and_after_it_is_recorded_until_it_is_accepted() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 4);
    site.cluster.delete_records("t", 0, 2);
    gateway.archive_all().await;
    assert!(matches!(
        gateway.worker.accept_gaps().await,
        Err(Error::InvalidArgument(_))
    ));
    site.produce(0, 6);
    site.cluster.delete_records("t", 0, 7);
    assert_loud(&gateway, "offsets 4 to 7 of partition 0 were deleted").await;
    gateway.archive_all().await;
    assert_eq!(gateway.worker.status().records, 5);
    assert_loud(
        &site.gateway().await,
        "offsets 4 to 7 of partition 0 were deleted",
    )
    .await;
    gateway.worker.accept_gaps().await.unwrap();
    assert_eq!(gateway.offsets(Records).await, [2, 3, 7, 8, 9]);
    assert_eq!(gateway.worker.status().accepted_gaps.len(), 1);
}

#[tokio::test]
async fn a_partition_that_is_added_is_owed_from_its_first_offset() {
    let (site, gateway) = Site::start(1, "").await;
    gateway.archive_all().await;
    site.cluster.add_partitions("t", 2);
    site.produce(1, 3);
    site.produce(2, 3);
    site.cluster.delete_records("t", 2, 1);
    gateway.archive_all().await;
    assert_loud(
        &gateway,
        "gap: offsets 0 to 1 of partition 2 were deleted before they were archived.",
    )
    .await;
    assert_eq!(gateway.worker.status().records, 5);
}

#[tokio::test]
async fn on_a_compacted_topic_holes_are_a_gap_only_past_the_tombstones_lifetime() {
    let (site, gateway) = Site::start(1, "").await;
    site.cluster.set_cleanup_policy("t", "compact");
    site.cluster
        .set_tombstone_lifetime("t", Duration::from_secs(3600));
    let write_twice_and_archive = async || {
        (0..2).for_each(|_| site.send(0, Message::new("value").key("key")));
        site.cluster.compact("t");
        gateway.archive_all().await;
    };
    write_twice_and_archive().await;
    // It has kept looking at a quiet topic, and so has no lag.
    gateway.let_pass(2 * HOUR_MS);
    gateway.archive_all().await;
    write_twice_and_archive().await;
    assert_eq!(gateway.offsets(Archive).await, [1, 3]);
    gateway.let_pass(2 * HOUR_MS);
    write_twice_and_archive().await;
    assert_loud(
        &gateway,
        "offsets 4 to 6 of partition 0 were archived later than delete.retention.ms",
    )
    .await;
}

#[tokio::test]
async fn an_unclean_election_is_loud_and_leaves_only_the_real_records() {
    let (site, gateway) = Site::start(1, "").await;
    for _ in 0..2 {
        site.produce(0, 5);
        gateway.archive_all().await;
        site.cluster.move_leader("t", 0, 1);
    }
    assert_eq!(gateway.offsets(Records).await, numbers(0..10));
    site.cluster.truncate("t", 0, 3);
    (0..9).for_each(|_| site.send(0, Message::new("real")));
    assert_loud(
        &gateway,
        "offsets 3 to 10 of partition 0 were archived, and then lost",
    )
    .await;
    gateway.archive_all().await;
    gateway.worker.accept_gaps().await.unwrap();
    let real = Json::from_iter(["0", "1", "2"].into_iter().chain(["real"; 9]));
    for kind in [Records, Archive] {
        assert_eq!(gateway.column(kind, "value").await, real);
    }
}

#[tokio::test]
async fn a_topic_that_is_created_again_starts_a_new_table_and_leaves_the_old_one() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 5);
    gateway.archive_all().await;
    let old = site.stored("").await;
    site.cluster.create_topic("t", 1);
    site.produce(0, 2);
    assert!(gateway.worker.append_round().await.is_err());
    assert_eq!(gateway.offsets(Records).await, [0, 1]);
    let new = site.gateway().await;
    new.archive_all().await;
    assert_eq!(new.offsets(Archive).await, [0, 1]);
    assert_ne!(new.archive().location, gateway.archive().location);
    assert_eq!(gateway.head().await.snapshots.last().unwrap().rows, 5);
    assert!(old.is_subset(&site.stored("").await));
}

#[tokio::test]
async fn a_store_without_conditional_writes_gets_nothing() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 1);
    gateway.faults.set(Fault::IgnoreConditions, 0);
    assert!(
        matches!(gateway.archive().bucket.verify().await, Err(Unfit::Refused(why)) if why.contains("conditional"))
    );
    assert!(gateway.worker.append_round().await.is_err());
    assert!(site.objects.list(None).try_next().await.unwrap().is_none());
}

#[tokio::test]
async fn an_archive_that_has_lost_versions_is_not_taken_for_a_shorter_one() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 3);
    gateway.archive_all().await;
    site.empty_kafka(1);
    for path in site.stored("metadata/").await {
        site.objects
            .delete(&gateway.archive().path(&path).into())
            .await
            .unwrap();
    }
    assert!(matches!(
        gateway.load(Records).await,
        Err(Error::Unavailable(_))
    ));
    let failure = gateway.worker.append_round().await.unwrap_err();
    assert!(
        gateway
            .worker
            .for_operators(&failure)
            .contains("has lost versions")
    );
}

#[tokio::test]
async fn newest_values_fail_while_a_tombstone_may_have_expired_unarchived() {
    let (site, gateway) = Site::start(1, "").await;
    site.cluster.set_cleanup_policy("t", "compact");
    site.cluster
        .set_tombstone_lifetime("t", Duration::from_secs(3600));
    gateway.let_pass(-2 * HOUR_MS);
    site.send(0, Message::new("value").key("deleted"));
    gateway.archive_all().await;
    site.empty_kafka(1);
    site.send(0, Message::tombstone("deleted"));
    assert_eq!(gateway.newest("kafka_key").await, json!([]));
    site.send(0, Message::new("value").key("other"));
    site.cluster.compact("t");
    let refusal = gateway.load(Latest).await.unwrap_err().to_string();
    assert!(refusal.contains("deleted keys might show"), "{refusal}");
}
