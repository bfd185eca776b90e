//! One user's renders, however many and however slow, keep no other user waiting. Nor do one cluster's.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::sim::Fault;

#[tokio::test]
async fn a_user_with_a_long_queue_starves_nobody_and_leaves_none_behind() {
    let rig = Rig::with(1, "request.timeout.ms = 600000", "").await;
    rig.produce(0, 2000);
    let (counters, share) = (&rig.store.counters, rig.user.reads.objects.permits.count());
    // A login has eight connections to a broker, so further renders hold their permits without a fetch.
    let stuck = share.min(8);
    rig.cluster.fail_fetches(stuck, Fault::Hang);
    // No two are adjacent, which would start prefetches that outlive their client.
    let keys: Vec<_> = (0..999)
        .map(|n| format!("0-{}-{}.avro", 2 * n, 2 * n + 1))
        .collect();
    let greedy = join_all(keys.iter().map(|key| rig.user.head("t", key)));

    let modest = async {
        while rig.fetches() < stuck || counters.renders_waiting.get() < (keys.len() - share) as i64
        {
            sleep(Duration::from_millis(5)).await;
        }
        // Also an object that waits far back in the other user's queue.
        let other = session(&rig.config, &rig.store, "other");
        other.head("t", &keys[998]).await.unwrap()
    };
    tokio::select! {
        _ = greedy => panic!("the stuck renders ended"),
        object = modest => assert_eq!(object.rows.unwrap().count, 1),
    }
    assert_eq!(counters.renders_waiting.get(), 0);
    assert_eq!(counters.renders_running.get(), share as i64);
}

#[tokio::test]
async fn a_user_who_shares_a_render_does_not_wait_for_its_owners_quota() {
    let rig = Rig::with(1, "request.timeout.ms = 6000000", "").await;
    rig.produce(0, 10);
    let other = session(&rig.config, &rig.store, "other");
    rig.cluster
        .fail_fetches(1, Fault::Throttle(Duration::from_secs(3000)));
    let bystander = async {
        while rig.fetches() == 0 {
            sleep(Duration::from_millis(1)).await;
        }
        other.head("t", "0-0-10.avro").await.unwrap()
    };
    tokio::select! {
        _ = rig.user.head("t", "0-0-10.avro") => panic!("the quota let its owner through"),
        object = bystander => assert_eq!(object.rows.unwrap().count, 10),
    }
    assert_eq!(rig.fetches(), 2);
}

#[tokio::test]
async fn all_the_users_of_a_silent_cluster_leave_a_permit_for_another_cluster() {
    let silent = sim::Cluster::start(1).await.unwrap();
    silent.create_topic("t", 1);
    silent.produce("t", 0, &vec![Message::new("text"); 100]);
    silent.fail_fetches(usize::MAX, Fault::Hang);
    // The gateway has three permits on any machine.
    let gateway = "request.timeout.ms = 600000\nmemory.bytes = \"192MiB\"";
    let servers = silent.bootstrap_servers();
    let mut rig = Rig::with(1, gateway, "").await;
    let settings = format!(
        "state.dir = \"unused\"\n[clusters.silent]\nbootstrap.servers = {servers:?}\n\
         [users.u]\naccess.key = \"u\"\nsecret.key = \"u-secret\""
    );
    let config = Config::from_toml(&settings).unwrap();
    rig.config.clusters.extend(config.clusters.clone());
    let rig = rig.restart(|_| {}).await;
    rig.produce(0, 10);

    let stuck = join_all((0..4).map(async |n| {
        let (cluster, timeout) = (&config.clusters["silent"], rig.config.request_timeout);
        let kafka = kafka::Client::for_user(cluster, &config.users[0], None, timeout, None);
        let user = rig
            .store
            .session((cluster, &rig.config.users[0].visibility), kafka, None);
        user.head("t", &format!("0-{n}-50.avro")).await
    }));
    let bystander = async {
        let counters = &rig.store.counters;
        while silent.requests(ApiKey::Fetch) as i64 + counters.renders_waiting.get() < 4 {
            sleep(Duration::from_millis(1)).await;
        }
        rig.keys("").await
    };
    tokio::select! {
        _ = stuck => panic!("the silent cluster answered"),
        keys = bystander => assert_eq!(keys, ["0-0-10.avro"]),
    }
    assert_eq!(silent.requests(ApiKey::Fetch), 2);
}
