//! Measuring in the background: it can be seen and stopped, and one topic does not hold up another.

use super::engine::reader;
use super::*;
use crate::sim::Fault;
use crate::store::{IndexState, Indexer};

const PATIENT: &str = "request.timeout.ms = 600000";

async fn wait_for(indexer: &Indexer, topic: &str, state: IndexState, done: u64) {
    let reached = async {
        let mut statuses = Vec::new();
        while !statuses.contains(&(topic.to_owned(), state, done)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let all = indexer.status("kafka").into_iter();
            statuses = all.map(|it| (it.topic, it.state, it.done)).collect();
        }
    };
    let outcome = tokio::time::timeout(Duration::from_secs(60), reached).await;
    assert!(outcome.is_ok(), "{:?}", indexer.status("kafka"));
}

async fn skip_ahead(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn an_indexed_topic_lists_and_loads_without_a_fetch() {
    let rig = Rig::start(1).await;
    rig.produce(0, 23);
    let indexer = rig.store.indexer(&rig.config);
    assert_eq!(indexer.start("kafka", &[]).await.unwrap(), ["t"]);
    wait_for(&indexer, "t", IndexState::Done, 23 + 23 + 3).await;

    let fetches = rig.fetches();
    assert_eq!(
        (rig.keys("").await.len(), rig.keys("parquet/").await.len()),
        (3, 3)
    );
    rig.user
        .load_table("t", reader(Accepts::Measured))
        .await
        .unwrap();
    assert_eq!(rig.fetches(), fetches);
}

#[tokio::test]
async fn a_followed_topic_loads_without_a_fetch_and_only_its_format_is_measured() {
    let rig = Rig::with(1, "", "index.follow = [\"parquet\"]").await;
    rig.produce(0, 23);
    let indexer = rig.store.indexer(&rig.config);
    indexer.follow(&rig.config).unwrap();
    wait_for(&indexer, "t", IndexState::Following, 20 + 3).await;
    let fetches = rig.fetches();
    rig.user
        .load_table("t", reader(Accepts::Measured))
        .await
        .unwrap();
    assert_eq!(rig.fetches(), fetches);
    assert_eq!(rig.store.counters.rendered_records.get(), 23);
}

#[tokio::test]
async fn a_topic_whose_fetches_hang_does_not_stall_the_following_of_another() {
    let rig = Rig::with(1, PATIENT, "index.follow = [\"avro\"]").await;
    rig.cluster.create_topic("a", 1);
    rig.cluster
        .produce("a", 0, &vec![Message::new("text"); 100]);
    rig.cluster.fail_fetches(100, Fault::Hang);
    let indexer = rig.store.indexer(&rig.config);
    indexer.follow(&rig.config).unwrap();
    while rig.fetches() < rig.user.reads.objects.permits.count() - 1 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    rig.cluster.clear_faults();

    rig.produce(0, 20);
    skip_ahead(5).await;
    wait_for(&indexer, "t", IndexState::Following, 20).await;
    wait_for(&indexer, "a", IndexState::Following, 0).await;
}

#[tokio::test]
async fn following_that_was_stopped_stays_so_until_the_topic_is_asked_for() {
    let rig = Rig::with(1, "", "index.follow = [\"avro\"]").await;
    rig.produce(0, 10);
    let indexer = rig.store.indexer(&rig.config);
    indexer.follow(&rig.config).unwrap();
    wait_for(&indexer, "t", IndexState::Following, 10).await;
    assert_eq!(indexer.stop("kafka", &[]).unwrap(), ["t"]);

    rig.produce(0, 10);
    let looks = rig.cluster.requests(ApiKey::Metadata);
    while rig.cluster.requests(ApiKey::Metadata) < looks + 2 {
        skip_ahead(5).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    wait_for(&indexer, "t", IndexState::Stopped, 10).await;
    indexer.start("kafka", &[]).await.unwrap();
    wait_for(&indexer, "t", IndexState::Done, 20).await;
    skip_ahead(5).await;
    wait_for(&indexer, "t", IndexState::Following, 20).await;

    indexer.start("kafka", &[]).await.unwrap();
    wait_for(&indexer, "t", IndexState::Done, 20).await;
    indexer.stop("kafka", &[]).unwrap();
    wait_for(&indexer, "t", IndexState::Stopped, 20).await;
}

#[tokio::test]
async fn a_slow_load_gives_its_progress_and_goes_on_in_sight_unless_it_is_stopped() {
    for is_stopped in [false, true] {
        let rig = Rig::with(
            1,
            &format!("{PATIENT}\nmemory.bytes = '64MiB'"),
            ONE_PARQUET_VIEW,
        )
        .await;
        rig.produce(0, 50);
        rig.user.head("t", "0-0-10.parquet").await.unwrap();
        rig.cluster
            .fail_fetches(1, Fault::Delay(Duration::from_secs(30)));
        let stall = async {
            while rig.fetches() < 2 {
                tokio::task::yield_now().await;
            }
            skip_ahead(26).await;
        };
        let (refusal, ()) =
            tokio::join!(rig.user.load_table("t", reader(Accepts::Measured)), stall);
        assert!(
            matches!(refusal, Err(Error::Unavailable(why)) if why.contains("10 of 50 offsets"))
        );
        let indexer = rig.store.indexer(&rig.config);
        wait_for(&indexer, "t", IndexState::Running, 10).await;

        if is_stopped {
            assert_eq!(
                indexer.stop("kafka", &[crate::store::alias("t")]).unwrap(),
                ["t"]
            );
        }
        skip_ahead(5).await;
        while rig.store.tasks.count() > 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let (state, done, fetches) = match is_stopped {
            true => (IndexState::Stopped, 10, 2),
            false => (IndexState::Done, 50, 5),
        };
        wait_for(&indexer, "t", state, done).await;
        assert_eq!(rig.fetches(), fetches);
    }
}
