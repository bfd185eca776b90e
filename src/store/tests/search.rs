//! Pages and searches give each record that they should once, and ask Kafka little.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::format::{Criteria, Kind, Value as Shown};
use crate::store::{Direction, Found, Overview, Sought};

type IsMatch = fn(&Message) -> bool;

const START_MS: i64 = 1_700_000_000_000;

fn sought(overview: &Overview, criteria: Criteria, direction: Direction, rows: usize) -> Sought {
    Sought {
        criteria,
        offsets: overview.extent(),
        direction,
        rows,
        patience: Duration::from_secs(600),
    }
}

fn time_of(message: &Message) -> i64 {
    message.timestamp_ms.unwrap()
}

fn by_key(key: &str) -> Criteria {
    Criteria {
        key: Some(key.into()),
        ..Criteria::default()
    }
}

/// The times of the rows of all pages. Each page but the last must be full.
async fn all_pages(overview: &Overview, mut sought: Sought) -> Vec<i64> {
    let mut times = Vec::new();
    loop {
        let Found { rows, left, .. } = overview.find(&sought, drop).await.unwrap();
        times.extend(rows.iter().map(|it| it.timestamp_ms.unwrap()));
        if left.iter().all(Range::is_empty) {
            assert!(!rows.is_empty() || times.is_empty() || !sought.criteria.is_empty());
            return times;
        }
        assert_eq!(rows.len(), sought.rows);
        sought.offsets = left;
    }
}

/// Three partitions with holes and a late start. Each record has a time of its own.
async fn untidy(random: &mut StdRng) -> (Rig, Vec<Message>) {
    let rig = Rig::start(3).await;
    rig.cluster.set_cleanup_policy("t", "compact");
    let mut time = START_MS;
    for round in 0..12 {
        let partition = random.random_range(0..3);
        let batch = (0..random.random_range(1..40)).map(|_| {
            time += 1;
            Message {
                key: Some(format!("k{}", random.random_range(0..30)).into()),
                value: random
                    .random_bool(0.8)
                    .then(|| format!(r#"{{"n": {}}}"#, time % 7).into()),
                timestamp_ms: Some(time),
                headers: Vec::new(),
            }
        });
        match round {
            4 => rig.cluster.jump_to("t", partition, 100_000),
            8 => rig.cluster.compact("t"),
            _ => {}
        }
        rig.cluster.produce("t", partition, &Vec::from_iter(batch));
    }
    let mut all = Vec::from_iter(
        (0..3)
            .flat_map(|partition| rig.cluster.committed("t", partition))
            .map(|it| it.1),
    );
    all.sort_by_key(|it| -time_of(it));
    (rig, all)
}

#[tokio::test]
async fn pages_and_searches_have_each_record_once_and_in_order() {
    for seed in 0..4 {
        let (rig, all) = untidy(&mut StdRng::seed_from_u64(seed)).await;
        let overview = rig.user.overview("t", TableKind::Records).await.unwrap();
        let none = Criteria::default;
        let cases: [(_, IsMatch); 6] = [
            (none(), |_| true),
            (by_key("k1"), |it| it.key.as_deref() == Some(b"k1")),
            (
                Criteria {
                    only: Some(Kind::Tombstone),
                    ..none()
                },
                |it| it.value.is_none(),
            ),
            (
                Criteria {
                    column: Some(("N".into(), " 3".into())),
                    ..none()
                },
                |it| it.value.is_some() && time_of(it) % 7 == 3,
            ),
            (
                Criteria {
                    text: Some("K2".into()),
                    ..none()
                },
                |it| it.key.as_ref().is_some_and(|key| key.starts_with(b"k2")),
            ),
            (
                Criteria {
                    since_ms: Some(START_MS + 50),
                    before_ms: Some(START_MS + 150),
                    ..none()
                },
                |it| (50..150).contains(&(time_of(it) - START_MS)),
            ),
        ];
        for (criteria, is_match) in cases {
            let expected = Vec::from_iter(all.iter().filter(|it| is_match(it)).map(time_of));
            let older = all_pages(
                &overview,
                sought(&overview, criteria.clone(), Direction::Older, 9),
            )
            .await;
            assert_eq!(older, expected, "seed {seed}: {criteria:?}");
        }
        let mut newer = all_pages(&overview, sought(&overview, none(), Direction::Newer, 9)).await;
        newer.reverse();
        assert_eq!(
            newer,
            Vec::from_iter(all.iter().map(time_of)),
            "seed {seed}"
        );

        let mut keys = std::collections::HashSet::new();
        let newest = all
            .iter()
            .filter(|it| keys.insert(&it.key) && it.value.is_some());
        let overview = rig.user.overview("t", TableKind::Latest).await.unwrap();
        let state = sought(&overview, none(), Direction::Older, 9);
        assert_eq!(
            all_pages(&overview, state).await,
            Vec::from_iter(newest.map(time_of)),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn a_search_that_runs_out_of_time_leaves_all_that_it_has_not_read() {
    let rig = Rig::start(2).await;
    rig.produce(0, 35);
    let overview = rig.user.overview("t", TableKind::Records).await.unwrap();
    let hasty = Sought {
        patience: Duration::ZERO,
        ..sought(&overview, by_key("k"), Direction::Older, 9)
    };
    let found = overview.find(&hasty, drop).await.unwrap();
    assert_eq!((found.is_cut_short, found.left), (true, vec![0..35, 0..0]));
}

#[tokio::test]
async fn a_search_shares_the_tables_files_and_skips_those_that_the_index_rules_out() {
    let rig = Rig::start(1).await;
    let keyed = |n| Message::new(format!(r#"{{"n": {n}}}"#)).key(format!("k{n:02}"));
    rig.cluster
        .produce("t", 0, &Vec::from_iter((0..50).map(keyed)));
    let reader = TableReader {
        accepts: Accepts::Measured,
        patience: Duration::from_secs(600),
        needs_stand_ins: false,
    };
    rig.user.load_table("t", reader).await.unwrap();
    let by_column = Criteria {
        column: Some(("n".into(), "37".into())),
        ..Criteria::default()
    };
    let find = async |rig: &Rig, criteria| {
        let overview = rig.user.overview("t", TableKind::Records).await.unwrap();
        let found = overview
            .find(&sought(&overview, criteria, Direction::Older, 9), |row| {
                row.get("n").clone()
            })
            .await;
        Vec::from_iter(found.unwrap().rows.into_iter().map(|it| it.content))
    };
    assert_eq!(find(&rig, by_key("k12")).await, [Shown::Other("12".into())]);
    assert_eq!(rig.rendered(), 50);

    let rig = rig
        .restart(|state| std::fs::remove_dir_all(state.join("cache")).unwrap())
        .await;
    assert_eq!(find(&rig, by_key("k12")).await, [Shown::Other("12".into())]);
    assert_eq!(find(&rig, by_column).await, [Shown::Other("37".into())]);
    assert_eq!(rig.rendered(), 20);
}

#[tokio::test]
async fn a_chart_asks_again_only_for_edges_that_new_records_can_have_moved() {
    let rig = Rig::start(1).await;
    let produce = |seconds: Range<i64>| {
        let at = |second| Message::new("text").at(START_MS + 1000 * second);
        rig.cluster
            .produce("t", 0, &Vec::from_iter(seconds.map(at)));
    };
    let times = Vec::from_iter((0..48).map(|bar| START_MS + 10_000 * bar));
    let look = async || {
        let overview = rig.user.overview("t", TableKind::Records).await.unwrap();
        let before = rig.cluster.requests(ApiKey::ListOffsets);
        let edges = overview.chart_edges(&times).await.unwrap().concat();
        (
            edges[45..].to_vec(),
            rig.cluster.requests(ApiKey::ListOffsets) - before,
        )
    };
    produce(0..465);
    assert_eq!(look().await.0, [450, 460, 465]);
    assert_eq!(look().await, (vec![450, 460, 465], 0));
    produce(465..500);
    let (edges, questions) = look().await;
    assert_eq!((edges, questions <= 2), (vec![450, 460, 470], true));
}

#[tokio::test]
async fn the_current_state_has_a_key_that_is_written_during_the_search() {
    let rig = Rig::start(1).await;
    let write = || {
        rig.cluster
            .produce("t", 0, &[Message::new("text").key("hot")])
    };
    write();
    let overview = rig.user.overview("t", TableKind::Latest).await.unwrap();
    write();
    let hot = sought(&overview, by_key("hot"), Direction::Older, 9);
    assert_eq!(overview.find(&hot, drop).await.unwrap().rows.len(), 1);
}
