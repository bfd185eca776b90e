//! Where a time lies in a partition whose timestamps are untidy.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::store::edges::Precision;

const MINUTE: i64 = 60_000;
/// 2020-12-01T00:00Z.
const START: i64 = 1_606_780_800_000;
/// In the years 2001, 2024 and 2096.
const STRAY_TIMES: [i64; 3] = [1_000_000_000_000, 1_720_000_000_000, 4_000_000_000_000];

fn stamped(times: &[i64]) -> Vec<Message> {
    times
        .iter()
        .map(|&time| Message::new("").at(time))
        .collect()
}

/// A record for each of so many seconds.
fn secondly(count: i64) -> Vec<i64> {
    (0..count).map(|second| START + 1000 * second).collect()
}

impl Rig {
    fn write(&self, times: &[i64], in_transactions: bool) {
        for batch in times.chunks(50).map(stamped) {
            if in_transactions {
                self.cluster.produce_in(1, "t", 0, &batch);
                self.cluster.commit(1);
            } else {
                self.cluster.produce("t", 0, &batch);
            }
        }
    }

    async fn edges(&self, times: &[i64], precision: Precision) -> Vec<i64> {
        let topic = self.user.access.topic("t", Ask::Afresh).await.unwrap();
        let partitions = Vec::from_iter((0..).zip(topic.all_bounds().await.unwrap()));
        let edges = self.user.edges.find(&topic, &partitions, times, precision);
        edges.await.unwrap().remove(0)
    }

    /// The first committed record for which `counts` holds and which is stamped at or after each time.
    fn first_records(&self, times: &[i64], counts: impl Fn(i64) -> bool) -> Vec<i64> {
        let records = self.cluster.committed("t", 0);
        let first = |&time: &i64| {
            let reaches = |at: i64| counts(at) && at >= time;
            let found = records
                .iter()
                .find(|(_, it)| reaches(it.timestamp_ms.unwrap()));
            found.map_or(self.cluster.bounds("t", 0).end, |(offset, _)| *offset)
        };
        times.iter().map(first).collect()
    }
}

#[tokio::test]
async fn markers_and_up_to_ten_strays_in_a_row_move_no_edge() {
    let rig = Rig::start(1).await;
    for seed in 0..24 {
        let mut random = StdRng::seed_from_u64(seed);
        let length = [100, 700, 18_000][seed as usize % 3];
        let mut times = secondly(length);
        // From the end, so that the runs stay apart. Some lie on the grid's points, and one at the log's start.
        for place in (0..length as usize - 15).step_by(64).rev() {
            if random.random_ratio(1, 3) {
                let run =
                    vec![*STRAY_TIMES.choose(&mut random).unwrap(); random.random_range(1..=10)];
                times.splice(place..place, run);
            }
        }
        rig.cluster.create_topic("t", 1);
        rig.write(&times, seed % 2 == 0);
        let mut asked: Vec<_> = (0..12)
            .map(|_| random.random_range(-5..length + 5))
            .collect();
        asked.sort_unstable();
        let asked: Vec<_> = asked.iter().map(|second| START + 1000 * second).collect();
        let expected = rig.first_records(&asked, |time| !STRAY_TIMES.contains(&time));
        assert_eq!(
            rig.edges(&asked, Precision::Exact).await,
            expected,
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn edges_never_fall_whatever_the_timestamps_and_whatever_was_deleted() {
    for seed in 0..12 {
        let (rig, mut random) = (Rig::start(1).await, StdRng::seed_from_u64(seed));
        if seed % 4 == 0 {
            rig.cluster.imitate_kafka_2_8();
        }
        for stretch in 0..random.random_range(2..10) {
            let (from, pace) = (
                random.random_range(0..30) * MINUTE,
                random.random_range(-500..2000),
            );
            let jitter = *[1, 1000, 10 * MINUTE].choose(&mut random).unwrap();
            let times: Vec<_> = (0..*[3, 30, 700].choose(&mut random).unwrap())
                .map(|step| START + from + step * pace + random.random_range(0..jitter))
                .collect();
            rig.write(&times, random.random_ratio(1, 4));
            if stretch == 1 {
                rig.cluster.roll_segment("t", 0);
            }
        }
        rig.cluster
            .delete_records("t", 0, random.random_range(0..40));
        let asked: Vec<_> = (-2..45).map(|minute| START + minute * MINUTE).collect();
        let edges = rig.edges(&asked, Precision::Exact).await;
        assert!(edges.is_sorted(), "seed {seed}: {edges:?}");
    }
}

#[tokio::test]
async fn a_backfill_of_any_length_moves_no_edge() {
    let rig = Rig::start(1).await;
    let times = secondly(9000);
    for part in [&times[..3000], &[STRAY_TIMES[0]; 20_000], &times[3000..]] {
        rig.write(part, false);
    }
    let asked: Vec<_> = (0..150)
        .step_by(7)
        .map(|minute| START + minute * MINUTE)
        .collect();
    let expected = rig.first_records(&asked, |_| true);
    assert_eq!(rig.edges(&asked, Precision::Exact).await, expected);
}

#[tokio::test]
async fn a_time_that_only_deleted_records_of_the_first_segment_reached_is_found() {
    for is_old in [false, true] {
        let rig = Rig::start(1).await;
        if is_old {
            rig.cluster.imitate_kafka_2_8();
        }
        rig.write(&[START + 50 * MINUTE, START], false);
        rig.cluster.roll_segment("t", 0);
        rig.write(&[20, 40, 60].map(|minute| START + minute * MINUTE), false);
        rig.cluster.delete_records("t", 0, 1);
        let asked = [10, 30, 55, 70].map(|minute| START + minute * MINUTE);
        assert_eq!(rig.edges(&asked, Precision::Exact).await, [2, 3, 4, 5]);
    }
}

#[tokio::test]
async fn an_edge_costs_a_few_fetches_and_never_the_partition() {
    for (stray, most_fetches) in [(START, 4), (STRAY_TIMES[2], 80)] {
        let rig = Rig::start(1).await;
        rig.write(&[stray], false);
        rig.write(&secondly(200_000), false);
        let edges = rig.edges(&[START + 150_000_000], Precision::Exact).await;
        assert_eq!(edges, [150_001]);
        assert!(rig.fetches() <= most_fetches, "{}", rig.fetches());
    }
}

#[tokio::test]
async fn a_chart_takes_kafkas_word_unless_a_check_of_it_fails() {
    let asked: Vec<_> = (0..49).map(|minute| START + minute * MINUTE).collect();
    for (first, in_transactions) in [(START, false), (STRAY_TIMES[2], false), (START, true)] {
        let rig = Rig::start(1).await;
        rig.write(&[first], false);
        rig.write(&secondly(2500), in_transactions);
        let expected = rig.first_records(&asked, |time| time != STRAY_TIMES[2]);
        assert_eq!(rig.edges(&asked, Precision::Chart).await, expected);
        assert_eq!(rig.fetches() < 5, first == START && !in_transactions);
    }
}
