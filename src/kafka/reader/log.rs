//! One partition's log, as one read sees it through changes of leader.

use std::sync::Arc;

use kacrab_protocol::generated::fetch_response::PartitionData;

use super::gather::Gatherer;
use super::meter::Meter;
use super::sizing::LastReplies;
use crate::kafka::api::{Cluster, Fetch, Isolation, Leader, Topic};
use crate::kafka::batch::Evidence;
use crate::kafka::error::{Attempt, AttemptError, Error};
use crate::kafka::retry::retry;

pub(in crate::kafka) struct PartitionLog {
    pub cluster: Arc<Cluster>,
    pub meter: Option<Arc<Meter>>,
    pub gatherer: Arc<Gatherer>,
    pub last_replies: LastReplies,
    pub topic: Topic,
    pub partition: i32,
    /// The furthest batch that the read has relied on.
    pub evidence: Option<Evidence>,
}

impl PartitionLog {
    /// Keeps the furthest evidence. It takes the new leader's epoch, since `with_leader` had that leader confirm it.
    pub fn rely_on(&mut self, evidence: Evidence) {
        let furthest = self
            .evidence
            .filter(|earlier| earlier.end_offset > evidence.end_offset);
        self.evidence = Some(Evidence {
            leader_epoch: evidence.leader_epoch,
            ..furthest.unwrap_or(evidence)
        });
    }

    /// Repeats `attempt` until it succeeds. A new leader must first show that it has what was read so far.
    pub async fn with_leader<T, F>(&self, attempt: impl Fn(Leader, u32) -> F) -> Result<T, Error>
    where
        F: Future<Output = Attempt<T>>,
    {
        // The wait is outside the retries and their timeout, since keeping to our own rate is no sign of a fault.
        if let Some(meter) = &self.meter {
            meter.wait().await;
        }
        let (cluster, topic, attempt) = (&self.cluster, &self.topic, &attempt);
        retry(cluster.options.timeout, |failures| async move {
            let routes = cluster.routes(topic, failures).await?;
            let leader = routes.leader(self.partition)?;
            if let Some(read) = self.evidence
                && read.leader_epoch != leader.epoch
            {
                let end = cluster.epoch_end(topic, self.partition, leader, read.batch_epoch);
                if !read.is_within(end.await?) {
                    return Err(Error::Truncated.into());
                }
            }
            attempt(leader.clone(), failures).await
        })
        .await
    }

    pub fn fetch<'a>(
        &'a self,
        leader: &'a Leader,
        offset: i64,
        bytes: u64,
        failures: u32,
    ) -> Fetch<'a> {
        let largest = self.meter.as_deref().map_or(u32::MAX, Meter::largest_fetch);
        let sized = || Fetch::size_after(failures, bytes).min(largest);
        Fetch {
            topic: &self.topic,
            partition: self.partition,
            leader,
            offset,
            max_bytes: self.cluster.options.fetch_bytes.unwrap_or_else(sized),
            isolation: Isolation::Committed,
            names_rack: false,
        }
    }

    pub async fn send(&self, fetch: Fetch<'_>) -> Attempt<PartitionData> {
        Ok(self.charge(self.cluster.fetch(fetch).await?))
    }

    /// Sends the fetch in one request with those of other readers.
    pub async fn send_gathered(&self, fetch: Fetch<'_>) -> Attempt<PartitionData> {
        Ok(self.charge(self.gatherer.fetch(fetch).await?))
    }

    fn charge(&self, reply: PartitionData) -> PartitionData {
        if let Some((meter, records)) = self.meter.as_ref().zip(reply.records.as_ref()) {
            meter.charge(&self.topic.name, records.len());
        }
        reply
    }
}

pub(super) fn check_stable(reply: &PartitionData, offset: i64) -> Attempt<()> {
    if offset < reply.last_stable_offset {
        return Ok(());
    }
    Err(AttemptError::Transient(format!(
        "the leader's last stable offset has fallen back to {}; check that its replicas are in sync",
        reply.last_stable_offset
    )))
}
