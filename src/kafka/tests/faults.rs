use futures::future::join_all;
use kacrab_protocol::generated::{ApiKey, ErrorCode};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::*;
use crate::kafka::api::broker::MAX_CONNECTIONS;
use crate::sim::Fault;

const THROTTLE: Fault = Fault::Throttle(Duration::from_millis(20));

#[tokio::test]
async fn a_passing_fault_in_the_middle_of_a_read_changes_nothing() {
    let it = Fixture::with(1, |options| options.fetch_bytes = Some(1)).await;
    it.produce(3, 5);
    let errors = [
        ErrorCode::NotLeaderOrFollower,
        ErrorCode::UnknownLeaderEpoch,
        ErrorCode::UnknownTopicId,
        ErrorCode::UnknownTopicOrPartition,
        ErrorCode::OffsetNotAvailable,
    ];
    let others = [THROTTLE, Fault::Empty, Fault::Cut];
    for error in errors.map(Fault::Error).into_iter().chain(others) {
        it.cluster.fail_fetches(1, Fault::Pass);
        it.cluster.fail_fetches(3, error);
        it.assert_reads(0..15).await;
    }
}

#[tokio::test]
async fn a_lasting_fault_is_an_error_that_names_it() {
    let cases = [
        (THROTTLE, "quota"),
        (Fault::Empty, "no records from offset 0"),
        (Fault::Cut, "closed the connection"),
        (Fault::Hang, "no answer"),
        (Fault::Error(ErrorCode::KafkaStorageError), "KafkaStorage"),
    ];
    join_all(cases.map(async |(error, cause)| {
        let it = Fixture::with(1, |options| options.timeout = IMPATIENT).await;
        it.produce(1, 5);
        it.cluster.fail_fetches(usize::MAX, error);
        assert_unavailable(it.read(0..5).await, cause);
    }))
    .await;
}

#[tokio::test]
async fn a_connection_that_a_quota_mutes_for_long_is_not_reused() {
    let it = Fixture::new().await;
    it.produce(1, 5);
    it.cluster.fail_fetches(1, THROTTLE);
    it.assert_reads(0..5).await;
    assert_eq!(it.cluster.open_connections(), 1);

    it.cluster.fail_fetches(1, Fault::Throttle(PATIENT));
    let hang_up = async {
        while it.cluster.open_connections() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        outcome = it.read(0..5) => panic!("the connection was kept, and the read gave {outcome:?}"),
        () = hang_up => {}
    }
}

#[tokio::test]
async fn offsets_that_the_leader_does_not_call_stable_are_not_taken_for_a_gap() {
    let it = Fixture::with(1, |options| options.timeout = IMPATIENT).await;
    it.produce(1, 5);
    it.cluster.produce_in(1, TOPIC, 0, &messages(5));
    assert_unavailable(it.read(0..10).await, "fallen back to 5");
}

#[tokio::test]
async fn a_damaged_batch_fails_the_read_and_is_located() {
    let it = Fixture::new().await;
    it.produce(2, 5);
    it.cluster.fail_fetches(1, Fault::FlipByte);
    let error = it.read(6..10).await.unwrap_err();
    let expected = "orders-0: the batch at offset 5: it fails its CRC check";
    assert!(matches!(error, Error::Corrupt(why) if why.starts_with(expected)));
}

#[tokio::test]
async fn a_read_follows_the_leader_and_outlives_a_broker() {
    let it = Fixture::with(3, |options| options.fetch_bytes = Some(1)).await;
    it.produce(3, 5);
    let mut reader = it.reader(0..15);
    let mut next = async || rows(&reader.next().await.unwrap().unwrap(), &(0..15));
    assert_eq!(next().await, Ok(it.expected(0..5)));
    it.cluster.move_leader(TOPIC, 0, 1);
    assert_eq!(next().await, Ok(it.expected(5..10)));
    it.cluster.stop_broker(0);
    it.cluster.stop_broker(1);
    assert_eq!(next().await, Ok(it.expected(10..15)));
}

#[tokio::test]
async fn a_former_leader_is_not_asked_where_an_epoch_ends_unless_there_is_no_later_one() {
    let it = Fixture::with(2, |_| {}).await;
    it.produce(1, 5);
    let epoch = it.client.bounds(&it.topic, &[0]).await.unwrap()[0].leader_epoch;
    it.cluster.move_leader(TOPIC, 0, 1);
    for (questions, seen_epoch) in [(1, epoch + 1), (2, epoch + 9)] {
        let end = it.client.epoch_end(&it.topic, 0, epoch, seen_epoch);
        assert_eq!(end.await, Ok(Some(5)));
        assert_eq!(it.cluster.requests(ApiKey::OffsetForLeaderEpoch), questions);
    }
}

#[tokio::test]
async fn routes_that_keep_failing_are_asked_of_each_broker_in_turn() {
    let it = Fixture::with(3, |_| {}).await;
    it.produce(1, 5);
    let stale = Fault::Error(ErrorCode::FencedLeaderEpoch);
    it.cluster.fail_fetches(1, stale);
    it.assert_reads(0..5).await;
    assert_eq!(it.cluster.requests(ApiKey::ApiVersions), 1);
    it.cluster.fail_fetches(3, stale);
    it.assert_reads(0..5).await;
    assert_eq!(it.cluster.requests(ApiKey::ApiVersions), 3);
}

#[tokio::test]
async fn the_cluster_is_still_found_when_the_only_bootstrap_server_has_gone() {
    let it = Fixture::with(2, |options| options.bootstrap_servers.truncate(1)).await;
    it.cluster.stop_broker(0);
    assert_eq!(it.client.topic(TOPIC).await, Ok(it.topic));
}

#[tokio::test]
async fn a_stale_connection_is_replaced_within_the_attempt() {
    let it = Fixture::new().await;
    it.produce(1, 5);
    it.cluster.stop_broker(0);
    it.cluster.start_broker(0);
    it.assert_reads(0..5).await;
    assert_eq!(it.cluster.requests(ApiKey::ApiVersions), 2);
    assert_eq!(it.cluster.requests(ApiKey::Metadata), 1);
}

#[tokio::test]
async fn a_cancelled_call_loses_nothing_and_its_connection_is_not_reused() {
    let it = Fixture::new().await;
    it.produce(1, 5);
    it.cluster.fail_fetches(1, Fault::Hang);
    let mut reader = it.reader(0..5);
    let arrival = async {
        while it.cluster.requests(ApiKey::Fetch) == 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        outcome = reader.next() => panic!("a hung fetch gave {outcome:?}"),
        () = arrival => {}
    }
    assert_eq!(drain(&mut reader, &(0..5)).await, Ok(it.expected(0..5)));
    assert_eq!(it.cluster.requests(ApiKey::Metadata), 1);
}

#[tokio::test]
async fn many_readers_share_few_connections() {
    let it = Fixture::new().await;
    it.produce(1, 5);
    let readers = (0..100).map(|_| {
        let mut reader = it.reader(0..5);
        tokio::spawn(async move { drain(&mut reader, &(0..5)).await })
    });
    for rows in join_all(readers).await {
        assert_eq!(rows.unwrap(), Ok(it.expected(0..5)));
    }
    assert!(it.cluster.requests(ApiKey::ApiVersions) <= MAX_CONNECTIONS);
}

#[tokio::test]
async fn a_stopped_cluster_is_named_by_its_address() {
    let it = Fixture::with(1, |options| options.timeout = IMPATIENT).await;
    it.cluster.stop_broker(0);
    assert_unavailable(it.client.topics().await, &it.cluster.bootstrap_servers());
}

/// Asks a server that answers every connection with `greeting`, and then stays silent.
async fn ask_impostor(greeting: &'static [u8]) -> Result<Vec<Topic>, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(ClientOptions {
        timeout: IMPATIENT,
        ..options(&listener.local_addr().unwrap().to_string())
    });
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(greeting).await.unwrap();
            open.push(socket);
        }
    });
    client.topics().await
}

#[tokio::test]
async fn a_server_that_is_no_broker_is_explained() {
    let outcome = ask_impostor(b"HTTP/1.1 400 Bad Request\r\n\r\n").await;
    assert_unavailable(outcome, "another protocol");
}

#[tokio::test]
async fn a_broker_that_is_too_old_is_refused() {
    // Correlation id 1, no error, and one API: Metadata, versions 0 to 3.
    let outcome = ask_impostor(b"\0\0\0\x10\0\0\0\x01\0\0\0\0\0\x01\0\x03\0\0\0\x03").await;
    assert!(matches!(outcome, Err(Error::Unsupported(why)) if why.contains("Kafka 1.0")));
}
