//! A topic that Kafka lets one user read, and all that may be asked about it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::answers::{Answers, Ask};
use super::identity::Identities;
use super::observations::{Observations, TopicId};
use super::tails::{Kept, Tails};
use crate::config::{Cluster, TopicSettings, Visibility};
use crate::format::Redaction;
use crate::kafka::{
    self, Bounds, Cleanup, Evidence, Quota, RangeReader, Stretch, TimeMatch, Topic,
};
use crate::registry::{Registry, TopicRegistry};
use crate::store::error::Error;

/// Where an earlier leader's batches end cannot change while one leader leads.
const EPOCH_END_LIFETIME: Duration = Duration::from_secs(3600);

/// A topic's density is judged by about so many bytes of its batches, and for so long.
const SAMPLE_BYTES: usize = 16 << 10;
const SAMPLE_LIFETIME: Duration = Duration::from_secs(600);

/// One user's way to a cluster, and what it remembers of the answers.
pub(super) struct ClusterLogin {
    pub cluster: Arc<Cluster>,
    pub visibility: Visibility,
    /// When these settings began to apply.
    pub since: tokio::time::Instant,
    pub kafka: kafka::Client,
    pub registry: Option<Registry>,
    pub observations: Arc<Observations>,
    pub tails: Arc<Tails>,
    pub identities: Box<dyn Identities>,
    pub max_age: Duration,
    pub bounds: Answers<(TopicId, i32), Range<i64>>,
    /// Bytes for each offset.
    pub densities: Answers<TopicId, f64>,
    pub cleanups: Answers<TopicId, Cleanup>,
    /// By topic, partition, the present leader's epoch and the earlier epoch.
    pub epoch_ends: Answers<(TopicId, i32, i32, i32), Option<i64>>,
}

#[derive(Clone)]
pub(in crate::store) struct AuthorizedTopic {
    login: Arc<ClusterLogin>,
    topic: Arc<Topic>,
    redaction: Option<Arc<Redaction>>,
}

impl AuthorizedTopic {
    /// Kafka must have just said that this login may read `topic`.
    pub(super) fn new(login: &Arc<ClusterLogin>, topic: Topic) -> Self {
        Self {
            login: Arc::clone(login),
            redaction: Redaction::new(login.visibility.rules_of(&topic.name)).map(Arc::new),
            topic: Arc::new(topic),
        }
    }

    pub fn name(&self) -> &str {
        &self.topic.name
    }

    pub fn id(&self) -> TopicId {
        self.topic.id
    }

    /// Whether its id is Kafka's, and so the same at every gateway and for good.
    pub fn has_lasting_id(&self) -> bool {
        self.topic.witnesses.is_none()
    }

    pub fn partitions(&self) -> i32 {
        self.topic.partitions
    }

    pub fn cluster(&self) -> &Cluster {
        &self.login.cluster
    }

    pub fn cluster_id(&self) -> &str {
        &self.topic.cluster_id
    }

    pub fn registry(&self, settings: &TopicSettings) -> Option<TopicRegistry> {
        let registry = self.login.registry.as_ref()?;
        let hides_fields = self.redaction.as_ref().is_some_and(|it| it.hides_fields());
        Some(
            TopicRegistry::new(registry, self.name(), settings)
                .with_history_since(hides_fields.then_some(self.login.since)),
        )
    }

    /// The user's column rules for it, if there are any.
    pub fn redaction(&self) -> Option<Arc<Redaction>> {
        self.redaction.clone()
    }

    /// Whether the user's running queries may be under other column rules than the present ones.
    pub fn may_have_had_other_rules(&self) -> bool {
        self.redaction.is_some() || self.login.visibility.had_rules
    }

    /// From the log start up to the last stable offset.
    pub async fn bounds(&self, partition: i32, ask: Ask) -> Result<Range<i64>, Error> {
        let question = async {
            let answer = self.ask_bounds(&[partition]).await?.pop();
            Ok(answer.map(|bounds| bounds.offsets).unwrap_or_default())
        };
        let login = &self.login;
        (login
            .bounds
            .get((self.id(), partition), ask, login.max_age, question))
        .await
    }

    pub async fn fresh_bounds(&self, partitions: &[i32]) -> Result<Vec<Bounds>, Error> {
        let expires = Instant::now() + self.login.max_age;
        let all = self.ask_bounds(partitions).await?;
        for (&partition, bounds) in partitions.iter().zip(&all) {
            let key = (self.id(), partition);
            self.login
                .bounds
                .insert(key, bounds.offsets.clone(), expires)
                .await;
        }
        Ok(all)
    }

    pub async fn all_bounds(&self) -> Result<Vec<Bounds>, Error> {
        self.fresh_bounds(&Vec::from_iter(0..self.partitions()))
            .await
    }

    pub async fn high_watermarks(&self) -> Result<Vec<i64>, Error> {
        (self.login.kafka.high_watermarks(&self.topic).await).map_err(|error| self.explain(error))
    }

    /// A time by which all of the partition's readable records had been written.
    pub fn written_by(&self, partition: i32) -> tokio::time::Instant {
        let observed = self.login.observations.partition(self.id(), partition);
        observed.map_or_else(tokio::time::Instant::now, |last| last.since)
    }

    /// The caller must have seen from the bounds that `range` is readable.
    pub fn read(&self, partition: i32, range: Range<i64>) -> RangeReader {
        self.login.kafka.read(&self.topic, partition, range)
    }

    /// The high watermark, if `offset` lies below it and in the active segment.
    pub async fn active_from(&self, partition: i32, offset: i64) -> Result<Option<i64>, Error> {
        let answer = self.login.kafka.active_from(&self.topic, partition, offset);
        answer.await.map_err(|error| self.explain(error))
    }

    pub fn quota(&self) -> &Quota {
        self.login.kafka.quota()
    }

    /// What Kafka has last told any user.
    pub fn last_bounds(&self, partition: i32) -> Option<Bounds> {
        let observed = self.login.observations.partition(self.id(), partition);
        observed.map(|last| last.bounds)
    }

    /// The kept stretches that cover `range` from its start, as far as the log still has them as of the last look at its
    /// bounds.
    pub fn kept(&self, partition: i32, range: &Range<i64>) -> Vec<Kept> {
        let bounds = self.last_bounds(partition);
        let Some(bounds) = bounds.filter(|bounds| bounds.offsets.start <= range.start) else {
            return Vec::new();
        };
        self.login.tails.get((self.id(), partition), range, |kept| {
            kept.stretch.evidence.leader_epoch == bounds.leader_epoch
        })
    }

    pub fn keep(&self, partition: i32, stretch: Stretch, fetched_at: SystemTime) {
        let kept = Kept {
            stretch,
            fetched_at,
        };
        self.login.tails.keep((self.id(), partition), kept);
    }

    pub fn max_tail_bytes(&self) -> usize {
        self.login.tails.max_tail_bytes()
    }

    /// What a read of so many offsets of the partition will probably fetch.
    pub fn expected_bytes(&self, partition: i32, offsets: u64) -> u64 {
        (self.login.kafka).expected_bytes(&self.topic, partition, offsets)
    }

    /// About how many bytes an offset of this topic takes in Kafka. Unless that is remembered, it is judged by the start of
    /// `range`, which also sizes later fetches.
    pub async fn bytes_per_offset(&self, partition: i32, range: Range<i64>) -> Result<f64, Error> {
        let question = async {
            let mut reader = self
                .read(partition, range.clone())
                .expecting(SAMPLE_BYTES as u64 / 32);
            let (mut bytes, mut seen) = (0, range.start..range.start);
            while bytes < SAMPLE_BYTES {
                let Some(run) = reader.next().await.map_err(|error| self.explain(error))? else {
                    seen.end = seen.end.max(range.end);
                    break;
                };
                bytes += run.len();
                for offsets in kafka::batches(&run).flatten().map(|batch| batch.offsets()) {
                    seen = seen.start.min(offsets.start)..offsets.end;
                }
            }
            Ok(bytes as f64 / seen.end.abs_diff(seen.start).max(1) as f64)
        };
        (self.login.densities)
            .get(self.id(), Ask::IfForgotten, SAMPLE_LIFETIME, question)
            .await
    }

    pub fn has_been_read(&self) -> bool {
        self.login.kafka.has_read(&self.topic)
    }

    pub fn is_far(&self) -> bool {
        self.login.kafka.is_far()
    }

    pub async fn match_time(
        &self,
        partitions: &[i32],
        time_ms: i64,
    ) -> Result<Vec<TimeMatch>, Error> {
        let answer = self
            .login
            .kafka
            .match_time(&self.topic, partitions, time_ms);
        answer.await.map_err(|error| self.explain(error))
    }

    /// For each partition, an offset before which every record is stamped before that time. `bounds` must be known first.
    pub async fn proved_older(&self, bounds: &[Bounds], time_ms: i64) -> Result<Vec<i64>, Error> {
        let answers = self
            .match_time(&Vec::from_iter(0..bounds.len() as i32), time_ms)
            .await?;
        let offset = |(answer, Bounds { offsets, .. }): (&TimeMatch, &Bounds)| match answer.is_first
        {
            true => answer
                .found
                .map_or(offsets.end, |found| found.offset.min(offsets.end)),
            false => 0,
        };
        Ok(answers.iter().zip(bounds).map(offset).collect())
    }

    /// Whether the partition's log still has the batch that `evidence` names, as of the last look at its bounds.
    pub async fn log_holds(&self, partition: i32, evidence: Evidence) -> Result<bool, Error> {
        let leader_epoch = || {
            let observed = self.login.observations.partition(self.id(), partition);
            observed.map(|last| last.bounds.leader_epoch)
        };
        if leader_epoch() < Some(evidence.leader_epoch) {
            self.bounds(partition, Ask::Afresh).await?;
        }
        // Epochs fall only where a cluster was restored from a copy, and then they prove nothing.
        let Some(leader_epoch) = leader_epoch().filter(|&epoch| epoch >= evidence.leader_epoch)
        else {
            return Ok(false);
        };
        if leader_epoch == evidence.leader_epoch {
            return Ok(true);
        }
        let key = (self.id(), partition, leader_epoch, evidence.batch_epoch);
        let question = self.epoch_end(partition, evidence.batch_epoch, leader_epoch);
        let end = (self.login.epoch_ends).get(key, Ask::IfForgotten, EPOCH_END_LIFETIME, question);
        Ok(evidence.is_within(end.await?))
    }

    /// Where the batches of a leader's `epoch` end in the partition's log at this moment. They were read from a leader of the
    /// `seen_epoch`.
    pub async fn epoch_end(
        &self,
        partition: i32,
        epoch: i32,
        seen_epoch: i32,
    ) -> Result<Option<i64>, Error> {
        let last_seen =
            (self.last_bounds(partition)).map_or(seen_epoch, |it| it.leader_epoch.max(seen_epoch));
        let answer = (self.login.kafka).epoch_end(&self.topic, partition, epoch, last_seen);
        answer.await.map_err(|error| self.explain(error))
    }

    pub async fn cleanup(&self, max_age: Duration) -> Result<Cleanup, Error> {
        let question = async {
            let answer = self.login.kafka.cleanup(&self.topic).await;
            answer.map_err(|error| self.explain(error))
        };
        (self.login.cleanups)
            .get(self.id(), Ask::IfForgotten, max_age, question)
            .await
    }

    pub fn explain(&self, error: kafka::Error) -> Error {
        Error::from_kafka(error, self.name())
    }

    async fn ask_bounds(&self, partitions: &[i32]) -> Result<Vec<Bounds>, Error> {
        let all = self.login.kafka.bounds(&self.topic, partitions).await;
        let mut all = all.map_err(|error| self.explain(error))?;
        // Nothing would tell these records from those of a later topic of this name.
        if self.topic.witnesses.as_deref() == Some(&[]) {
            all.iter_mut()
                .for_each(|it| it.offsets.end = it.offsets.start);
        }
        for (&partition, bounds) in partitions.iter().zip(&all) {
            self.login
                .observations
                .note_bounds(self.id(), partition, bounds);
        }
        Ok(all)
    }
}
