//! Two gateways archive one topic through generated faults, stalls and kills, and a third is compared with plain maps.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinHandle;

use super::faults::Fault;
use super::*;
use crate::format::TableKind::{Archive, Records};

const QUICK_HISTORIES: u64 = 8;
const AT_ONCE: usize = 8;
const STEPS: usize = 70;
const PARTITIONS: i32 = 2;

struct Model {
    site: Site,
    random: StdRng,
    gateways: [Gateway; 2],
    /// A gateway's round, while its store holds a request back.
    stalled: [Option<JoinHandle<()>>; 2],
    /// It meets no fault, and writes only as an admin.
    observer: Gateway,
    /// The number of each record that Kafka has, or had until it was deleted after being archived.
    records: BTreeMap<Place, i64>,
    produced: i64,
    /// Records of lower numbers are erased from the archive.
    erased_below: i64,
    clock_ahead_ms: i64,
}

#[tokio::test]
async fn each_record_is_archived_once_whatever_happens_to_the_gateways() {
    let count =
        std::env::var("SAKIA_MODEL_HISTORIES").map_or(QUICK_HISTORIES, |it| it.parse().unwrap());
    for seeds in Vec::from_iter(0..count).chunks(AT_ONCE) {
        let outcomes = join_all(
            seeds
                .iter()
                .map(|&seed| AssertUnwindSafe(Box::pin(run(seed))).catch_unwind()),
        );
        for (seed, outcome) in seeds.iter().zip(outcomes.await) {
            assert!(
                outcome.is_ok(),
                "the archive and the model differ for the seed {seed}"
            );
        }
    }
}

async fn run(seed: u64) {
    let (site, observer) = Site::start(PARTITIONS, "").await;
    observer.archive_all().await;
    let mut model = Model {
        gateways: [site.gateway().await, site.gateway().await],
        site,
        random: StdRng::seed_from_u64(seed),
        stalled: [None, None],
        observer,
        records: BTreeMap::new(),
        produced: 0,
        erased_below: 0,
        clock_ahead_ms: 0,
    };
    for _ in 0..STEPS {
        Box::pin(model.step()).await;
    }
    model.end().await;
}

impl Model {
    async fn step(&mut self) {
        let (which, partition) = (
            self.random.random_range(0..2),
            self.random.random_range(0..PARTITIONS),
        );
        self.produce(partition);
        match self.random.random_range(0..100) {
            0..25 => self.work(which, None).await,
            25..35 => self.work(which, Some(Fault::Refuse)).await,
            35..45 => self.work(which, Some(Fault::LoseAnswer)).await,
            45..60 => self.work(which, Some(Fault::Stall)).await,
            60..65 => self.kill(which).await,
            65..70 => self.resume(which).await,
            70..78 => self.race().await,
            78..85 => self.let_pass(2 * HOUR_MS),
            85..87 => self.let_pass(4 * DAY_MS),
            87..91 => self.delete_records(partition).await,
            91..93 => self.elect(partition).await,
            93 => self.erase(which).await,
            _ => self.check().await,
        }
    }

    fn produce(&mut self, partition: i32) {
        for _ in 0..self.random.random_range(0..3) {
            let offset = self.site.cluster.bounds("t", partition).end;
            self.site.send(
                partition,
                Message::new(self.produced.to_string()).at(THEN_MS + self.produced),
            );
            self.records.insert((partition, offset), self.produced);
            self.produced += 1;
        }
    }

    fn rounds(&self, which: usize) -> impl Future<Output = ()> + use<> {
        let worker = Arc::clone(&self.gateways[which].worker);
        worker
            .clock_ahead_ms
            .store(self.clock_ahead_ms, Ordering::Relaxed);
        async move {
            // A round may fail. What it leaves behind is what counts.
            _ = Box::pin(worker.append_round()).await;
            _ = Box::pin(worker.upkeep_round()).await;
        }
    }

    /// A gateway that has stalled leaves the work to the other.
    async fn work(&mut self, mut which: usize, fault: Option<Fault>) {
        which ^= usize::from(self.stalled[which].is_some());
        self.resume(which).await;
        let faults = Arc::clone(&self.gateways[which].faults);
        if let Some(fault) = fault {
            let most = [8, 40][self.random.random_range(0..2)];
            faults.set(fault, self.random.random_range(0..most));
        }
        let mut rounds = tokio::spawn(self.rounds(which));
        tokio::select! {
            outcome = &mut rounds => outcome.unwrap(),
            () = faults.has_stalled.notified() => self.stalled[which] = Some(rounds),
        }
        faults.clear();
    }

    async fn resume(&mut self, which: usize) {
        if let Some(rounds) = self.stalled[which].take() {
            self.gateways[which].faults.resume.notify_one();
            rounds.await.unwrap();
        }
    }

    async fn resume_both(&mut self) {
        self.resume(0).await;
        self.resume(1).await;
    }

    async fn kill(&mut self, which: usize) {
        if self.stalled[which].is_none() {
            self.work(which, Some(Fault::Stall)).await;
        }
        self.stalled[which].take().inspect(|rounds| rounds.abort());
        self.gateways[which] = self.site.gateway().await;
    }

    async fn race(&mut self) {
        self.resume_both().await;
        tokio::join!(self.rounds(0), self.rounds(1));
    }

    fn let_pass(&mut self, time_ms: i64) {
        self.clock_ahead_ms += time_ms;
        self.observer.let_pass(time_ms);
    }

    async fn archived_end(&self, partition: i32) -> i64 {
        self.observer
            .head()
            .await
            .progress
            .position(partition)
            .unwrap()
            .end
    }

    /// Loads must fail if and only if records were lost.
    async fn settle_gap(&mut self, is_expected: bool) {
        assert_eq!(self.observer.load(Records).await.is_err(), is_expected);
        assert_eq!(
            self.observer.worker.accept_gaps().await.is_ok(),
            is_expected
        );
    }

    async fn delete_records(&mut self, partition: i32) {
        let (offsets, archived) = (
            self.site.cluster.bounds("t", partition),
            self.archived_end(partition).await,
        );
        let start = self.random.random_range(offsets.start..=offsets.end);
        self.site.cluster.delete_records("t", partition, start);
        self.records
            .retain(|&(own, offset), _| own != partition || !(archived..start).contains(&offset));
        self.settle_gap(archived < start).await;
    }

    /// A round that has stalled may still commit records that the new leader lacks.
    async fn elect(&mut self, partition: i32) {
        let offsets = self.site.cluster.bounds("t", partition);
        let end = self.random.random_range(offsets.start..=offsets.end);
        let before = self.observer.head().await.progress.gaps.len();
        self.site.cluster.truncate("t", partition, end);
        self.records
            .retain(|&(own, offset), _| own != partition || offset < end);
        self.resume_both().await;
        let is_recorded = self.observer.head().await.progress.gaps.len() > before;
        let has_lost = is_recorded || self.archived_end(partition).await > end;
        self.produce(partition);
        self.settle_gap(has_lost).await;
    }

    /// The gateway that begins it is killed, and another finishes it.
    async fn erase(&mut self, which: usize) {
        self.erased_below = self.random.random_range(self.erased_below..=self.produced);
        self.observer
            .worker
            .request_erasure(THEN_MS + self.erased_below)
            .await
            .unwrap();
        self.kill(which).await;
        self.observer.archive_all().await;
        assert_eq!(self.observer.worker.status().erasing_before, None);
    }

    async fn check(&self) {
        let head = self.observer.head().await;
        let is_archived = |(partition, offset): Place, number| {
            number >= self.erased_below && offset < head.progress.position(partition).unwrap().end
        };
        let is_in_kafka =
            |(partition, offset): Place| self.site.cluster.bounds("t", partition).contains(&offset);
        for kind in [Records, Archive] {
            let expected = (self.records.iter()).filter(|&(&place, &number)| {
                is_archived(place, number) || (kind == Records && is_in_kafka(place))
            });
            let rows = self.observer.rows(kind).await.unwrap();
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| (
                    place_of(row),
                    row["value"].as_str().unwrap().parse().unwrap()
                ))),
                Vec::<(Place, i64)>::from_iter(expected.map(|(place, number)| (*place, *number))),
                "{kind:?}"
            );
        }
        let stored = &self.site.stored("data/").await | &self.site.stored("manifests/").await;
        assert!(self.observer.reachable().await.is_subset(&stored));
    }

    async fn end(mut self) {
        self.resume_both().await;
        self.observer.archive_all().await;
        assert_eq!(self.observer.worker.status().lag_offsets, 0);
        self.check().await;
        self.let_pass(8 * DAY_MS);
        self.observer.archive_all().await;
        self.site.assert_tidy(&self.observer).await;
        let hint = self
            .observer
            .archive()
            .bucket
            .get(&self.observer.archive().path("metadata/version-hint.text"))
            .await;
        assert_eq!(
            hint.unwrap().unwrap(),
            self.observer.head().await.version.to_string()
        );
        self.check().await;
    }
}
