//! Questions about offsets: a partition's bounds, where it crosses a time, and where a leader's epoch ends.
//!
//! Bounds come from ListOffsets alone: for a while after an election, Fetch reports an end that is too low with no
//! error.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use futures::future::try_join_all;
use kacrab_protocol::generated::{
    ListOffsetsPartition, ListOffsetsRequestData, ListOffsetsTopic,
    OffsetForLeaderEpochRequestData, OffsetForLeaderPartition, OffsetForLeaderTopic,
};

use super::broker::Broker;
use super::cluster::{Cluster, Leader, Routes};
use super::fetch::{CONSUMER, Isolation};
use super::topic::Topic;
use crate::kafka::error::{Attempt, AttemptError, check, omitted};
use crate::kafka::net::capabilities::Feature;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
/// Asks for the record with the greatest timestamp.
const NEWEST: i64 = -3;
/// Asks where the leader's own disk takes over from the remote tier.
const EARLIEST_LOCAL: i64 = -4;

/// A partition's readable offsets, and who said so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    /// From the log start to the last stable offset. If the start is the greater, the range is empty and lies there.
    pub offsets: Range<i64>,
    pub leader_epoch: i32,
}

/// What Kafka's time index says of one time. It matches markers, aborted records and unstable ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeMatch {
    /// A record or marker that is stamped at or after the time. A later time never finds an earlier offset.
    pub found: Option<Stamped>,
    /// Whether it is proved that nothing else is stamped so late before `found`, or at all if there is none.
    pub is_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamped {
    pub offset: i64,
    pub timestamp_ms: i64,
}

/// The partitions that one broker leads, each once, with their leader epochs.
struct LedPartitions<'a> {
    broker: &'a Arc<Broker>,
    epochs: BTreeMap<i32, i32>,
}

impl LedPartitions<'_> {
    fn only(&self, wanted: impl Fn(i32) -> bool) -> Self {
        let mut epochs = self.epochs.clone();
        epochs.retain(|&partition, _| wanted(partition));
        Self { epochs, ..*self }
    }
}

impl Cluster {
    pub async fn bounds(
        &self,
        topic: &Topic,
        routes: &Routes,
        partitions: &[i32],
    ) -> Attempt<Vec<Bounds>> {
        let asking: Vec<_> = by_leader(routes, partitions)?
            .map(|led| self.leader_bounds(topic, led))
            .collect();
        in_order(partitions, try_join_all(asking).await?)
    }

    /// Where the logs end, with what open transactions have written.
    pub async fn high_watermarks(
        &self,
        topic: &Topic,
        routes: &Routes,
        partitions: &[i32],
    ) -> Attempt<Vec<i64>> {
        let ask = |led| async move {
            let ends = self
                .list_offsets_at(topic, &led, LATEST, Isolation::Uncommitted)
                .await?;
            Attempt::Ok(
                ends.into_iter()
                    .filter_map(|(partition, end)| Some((partition, end?.offset)))
                    .collect(),
            )
        };
        let asking: Vec<_> = by_leader(routes, partitions)?.map(ask).collect();
        in_order(partitions, try_join_all(asking).await?)
    }

    /// `timestamp_ms` must be above 0, since Kafka gives special meanings to lower times.
    pub async fn match_time(
        &self,
        topic: &Topic,
        routes: &Routes,
        partitions: &[i32],
        timestamp_ms: i64,
    ) -> Attempt<Vec<TimeMatch>> {
        let asking: Vec<_> = by_leader(routes, partitions)?
            .map(|led| self.leader_matches(topic, led, timestamp_ms))
            .collect();
        in_order(partitions, try_join_all(asking).await?)
    }

    /// The first offset that the leader has on its own disk.
    pub async fn local_log_start(
        &self,
        topic: &Topic,
        partition: i32,
        leader: &Leader,
    ) -> Attempt<i64> {
        let led = LedPartitions {
            broker: &leader.broker,
            epochs: [(partition, leader.epoch)].into(),
        };
        let answers = self.list_offsets(topic, &led, EARLIEST_LOCAL).await?;
        let start = answers.get(&partition);
        // A broker too old to know this question has no remote tier either.
        Ok(start
            .ok_or_else(|| omitted("the partition"))?
            .map_or(0, |start| start.offset))
    }

    /// The offset at which the batches of `epoch` end in the leader's log, unless that log knows no such epoch or the
    /// broker cannot say.
    pub async fn epoch_end(
        &self,
        topic: &Topic,
        partition: i32,
        leader: &Leader,
        epoch: i32,
    ) -> Attempt<Option<i64>> {
        if !leader.broker.has(Feature::EpochEnds).await? {
            return Ok(None);
        }
        let request = OffsetForLeaderEpochRequestData {
            replica_id: CONSUMER,
            topics: vec![OffsetForLeaderTopic {
                topic: topic.name.clone().into(),
                partitions: vec![OffsetForLeaderPartition {
                    partition,
                    current_leader_epoch: leader.epoch,
                    leader_epoch: epoch,
                    ..Default::default()
                }],
                ..Default::default()
            }],
            ..Default::default()
        };
        let reply = self.call(&leader.broker, &request).await?;
        self.confirm_id(&leader.broker, topic).await?;
        let mut answers = reply.topics.iter().flat_map(|topic| &topic.partitions);
        let answer = answers.next().ok_or_else(|| omitted("the partition"))?;
        check(answer.error_code)?;
        // A log that lacks the epoch answers with the nearest epoch below it.
        Ok((answer.leader_epoch == epoch && answer.end_offset >= 0).then_some(answer.end_offset))
    }

    async fn leader_matches(
        &self,
        topic: &Topic,
        led: LedPartitions<'_>,
        timestamp: i64,
    ) -> Attempt<HashMap<i32, TimeMatch>> {
        let answers = self.list_offsets(topic, &led, timestamp).await?;
        let doubted = led.only(|partition| matches!(answers.get(&partition), Some(None)));
        let mut newest = HashMap::new();
        if !doubted.epochs.is_empty() {
            newest = self.list_offsets(topic, &doubted, NEWEST).await?;
        }
        let mut matches = HashMap::new();
        for (partition, found) in answers {
            let newest = newest.get(&partition).copied().flatten();
            let answer = match newest.filter(|newest| newest.timestamp_ms >= timestamp) {
                Some(newest) => {
                    let one = led.only(|other| other == partition);
                    let found = self.first_answer(topic, &one, timestamp..newest.timestamp_ms);
                    TimeMatch {
                        found: found.await?,
                        is_first: false,
                    }
                }
                None => TimeMatch {
                    found,
                    is_first: found.or(newest).is_some(),
                },
            };
            matches.insert(partition, answer);
        }
        self.confirm_id(led.broker, topic).await?;
        Ok(matches)
    }

    /// The answer for the earliest time from `times.start` to `times.end` that has one, for the one partition of `led`.
    ///
    /// Kafka searches only the first segment that ever held so late a time. If DeleteRecords took those records, it
    /// finds nothing, whatever later segments hold.
    async fn first_answer(
        &self,
        topic: &Topic,
        led: &LedPartitions<'_>,
        mut times: Range<i64>,
    ) -> Attempt<Option<Stamped>> {
        let ask = |time| async move {
            let answers = self.list_offsets(topic, led, time).await?;
            Ok::<_, AttemptError>(answers.into_values().flatten().next())
        };
        let mut first = ask(times.end).await?;
        while first.is_some() && !times.is_empty() {
            let middle = times.start.midpoint(times.end);
            match ask(middle).await? {
                None => times.start = middle + 1,
                found => (first, times.end) = (found, middle),
            }
        }
        Ok(first)
    }

    async fn leader_bounds(
        &self,
        topic: &Topic,
        led: LedPartitions<'_>,
    ) -> Attempt<HashMap<i32, Bounds>> {
        // A request may name a partition only once, so the two ends take one each.
        let ends = self.list_offsets(topic, &led, LATEST).await?;
        let starts = self.list_offsets(topic, &led, EARLIEST).await?;
        self.confirm_id(led.broker, topic).await?;
        let bounds = starts.into_iter().filter_map(|(partition, start)| {
            let (start, end) = (start?.offset, (*ends.get(&partition)?)?.offset);
            let bounds = Bounds {
                // DeleteRecords can move the start past an open transaction.
                offsets: start..start.max(end),
                leader_epoch: *led.epochs.get(&partition)?,
            };
            Some((partition, bounds))
        });
        Ok(bounds.collect())
    }

    /// `None` for a partition that has no offset for `timestamp`, or whose broker is too old for the question.
    async fn list_offsets(
        &self,
        topic: &Topic,
        led: &LedPartitions<'_>,
        timestamp: i64,
    ) -> Attempt<HashMap<i32, Option<Stamped>>> {
        // An open transaction would hide the answers that lie behind it.
        let isolation = match timestamp {
            LATEST => Isolation::Committed,
            _ => Isolation::Uncommitted,
        };
        self.list_offsets_at(topic, led, timestamp, isolation).await
    }

    async fn list_offsets_at(
        &self,
        topic: &Topic,
        led: &LedPartitions<'_>,
        timestamp: i64,
        isolation: Isolation,
    ) -> Attempt<HashMap<i32, Option<Stamped>>> {
        // An older broker would take these special values for ordinary times.
        let is_understood = match timestamp {
            NEWEST => led.broker.has(Feature::NewestTimestamp).await?,
            EARLIEST_LOCAL => led.broker.has(Feature::RemoteTier).await?,
            _ => true,
        };
        if !is_understood {
            return Ok(led
                .epochs
                .keys()
                .map(|&partition| (partition, None))
                .collect());
        }
        let question = |(&partition_index, &current_leader_epoch)| ListOffsetsPartition {
            partition_index,
            current_leader_epoch,
            timestamp,
            ..Default::default()
        };
        let request = ListOffsetsRequestData {
            replica_id: CONSUMER,
            isolation_level: isolation as i8,
            topics: vec![ListOffsetsTopic {
                name: topic.name.clone().into(),
                partitions: led.epochs.iter().map(question).collect(),
                ..Default::default()
            }],
            ..Default::default()
        };
        let reply = self.call(led.broker, &request).await?;
        let mut offsets = HashMap::new();
        for answer in reply.topics.iter().flat_map(|topic| &topic.partitions) {
            check(answer.error_code)?;
            let found = Stamped {
                offset: answer.offset,
                timestamp_ms: answer.timestamp,
            };
            offsets.insert(answer.partition_index, (found.offset >= 0).then_some(found));
        }
        Ok(offsets)
    }
}

fn by_leader<'a>(
    routes: &'a Routes,
    partitions: &[i32],
) -> Attempt<impl Iterator<Item = LedPartitions<'a>>> {
    let mut by_leader = HashMap::new();
    for &partition in partitions {
        let leader = routes.leader(partition)?;
        let led = by_leader
            .entry(&leader.broker.address)
            .or_insert(LedPartitions {
                broker: &leader.broker,
                epochs: BTreeMap::new(),
            });
        led.epochs.insert(partition, leader.epoch);
    }
    Ok(by_leader.into_values())
}

/// The brokers' answers, one for each of `partitions`.
fn in_order<T: Clone>(partitions: &[i32], answers: Vec<HashMap<i32, T>>) -> Attempt<Vec<T>> {
    let found: HashMap<_, _> = answers.into_iter().flatten().collect();
    let answer = |partition| found.get(partition).cloned();
    let all: Option<_> = partitions.iter().map(answer).collect();
    all.ok_or_else(|| omitted("a partition"))
}
