//! The handle through which the rest of Sakia asks Kafka.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::api::{
    Bounds, Cleanup, ClientOptions, Cluster, Message, Quota, TimeMatch, Topic, Witness,
};
use super::auth::{CredentialProvider, Login, PasswordSource};
use super::error::{AttemptError, Error};
use super::reader::{
    Gatherer, LastReplies, LongTransactions, MOST_LONG_TRANSACTIONS, Meter, PartitionLog,
    RangeReader, active_from,
};
use super::retry::retry;
use crate::config;

/// The client id for work that is done on behalf of no user.
const OWN_CLIENT_ID: &str = "sakia";

/// One login to one cluster. It connects on demand, and its clones share connections.
#[derive(Clone)]
pub(crate) struct Client {
    cluster: Arc<Cluster>,
    meter: Option<Arc<Meter>>,
    gatherer: Arc<Gatherer>,
    last_replies: LastReplies,
    long_transactions: LongTransactions,
}

impl Client {
    /// Logs in with the user's own password, else with the provider's, else with the cluster's.
    pub fn for_user(
        cluster: &config::Cluster,
        user: &config::User,
        provider: Option<Arc<dyn CredentialProvider>>,
        timeout: Duration,
        fetch_bytes: Option<u32>,
    ) -> Self {
        let source = match (&user.login.password, provider, &cluster.login.password) {
            (Some(password), ..) | (None, None, Some(password)) => {
                PasswordSource::Fixed(password.clone())
            }
            (None, Some(provider), _) => {
                PasswordSource::provided(provider, &user.client_id, timeout)
            }
            (None, None, None) => PasswordSource::Absent,
        };
        Self::new(ClientOptions {
            bootstrap_servers: cluster.bootstrap_servers.clone(),
            login: Login::new(cluster, &user.client_id, &user.login, source, timeout),
            rack: cluster.rack.clone(),
            timeout,
            fetch_bytes,
        })
    }

    /// For work with no user. Fails if the cluster needs a login and has none of its own.
    pub fn for_cluster(cluster: &config::Cluster, timeout: Duration) -> Result<Self, Error> {
        let password = cluster.login.password.clone();
        if cluster.uses_sasl && cluster.login.mechanism.takes_password() && password.is_none() {
            return Err(Error::LoginRefused(format!(
                "this work is done for no user, so the cluster `{}` needs a login of its own; set \
                 `sasl.username` and `sasl.password` for it",
                cluster.name
            )));
        }
        let source = password.map_or(PasswordSource::Absent, PasswordSource::Fixed);
        Ok(Self::new(ClientOptions {
            bootstrap_servers: cluster.bootstrap_servers.clone(),
            login: Login::new(cluster, OWN_CLIENT_ID, &cluster.login, source, timeout),
            rack: cluster.rack.clone(),
            timeout,
            fetch_bytes: None,
        }))
    }

    pub(super) fn new(options: ClientOptions) -> Self {
        let cluster = Arc::new(Cluster::new(options));
        Self {
            gatherer: Gatherer::new(&cluster),
            last_replies: LastReplies::new(),
            cluster,
            meter: None,
            long_transactions: LongTransactions::new(MOST_LONG_TRANSACTIONS),
        }
    }

    /// Counts all that its readers fetch, and holds them to the meter's rate.
    pub fn metered(self, meter: Arc<Meter>) -> Self {
        let meter = Some(meter);
        Self { meter, ..self }
    }

    /// Each advertised broker's address, and whether this login can use it. Nothing is tried twice.
    pub async fn probe_brokers(&self) -> Result<Vec<(String, Result<(), Error>)>, Error> {
        let outcomes = self.cluster.probe_brokers().await;
        outcomes.map_err(AttemptError::into_error)
    }

    /// The topics that this login may read at this moment, internal ones included, sorted by name.
    pub async fn topics(&self) -> Result<Vec<Topic>, Error> {
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |_| cluster.readable_topics()).await
    }

    /// Asks afresh, so success shows that this login may read the topic at this moment.
    pub async fn topic(&self, name: &str) -> Result<Topic, Error> {
        let cluster = &self.cluster;
        let (topic, _) = retry(cluster.options.timeout, |_| cluster.look_up(name)).await?;
        Ok(topic)
    }

    /// Batches by which a topic that has no id can be known again. There are none only if it has no records.
    pub async fn witnesses(&self, topic: &Topic) -> Result<Vec<Witness>, Error> {
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |failures| async move {
            cluster
                .witnesses(topic, &*cluster.routes(topic, failures).await?)
                .await
        })
        .await
    }

    /// Whether the topic of this name still has one of these witnesses.
    pub async fn has_witnesses(&self, topic: &Topic) -> Result<bool, Error> {
        let cluster = &self.cluster;
        let confirmed = retry(cluster.options.timeout, |failures| async move {
            cluster
                .confirm_witnesses(topic, &*cluster.routes(topic, failures).await?)
                .await
        });
        match confirmed.await {
            Err(Error::UnknownTopic) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// The bounds of each of `partitions`, in order.
    pub async fn bounds(&self, topic: &Topic, partitions: &[i32]) -> Result<Vec<Bounds>, Error> {
        topic.check_partitions(partitions)?;
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |failures| async move {
            let routes = cluster.routes(topic, failures).await?;
            cluster.bounds(topic, &routes, partitions).await
        })
        .await
    }

    /// Of all partitions, in order.
    pub async fn high_watermarks(&self, topic: &Topic) -> Result<Vec<i64>, Error> {
        let (cluster, partitions) = (&self.cluster, &Vec::from_iter(0..topic.partitions));
        retry(cluster.options.timeout, |failures| async move {
            let routes = cluster.routes(topic, failures).await?;
            cluster.high_watermarks(topic, &routes, partitions).await
        })
        .await
    }

    /// Asks the time index of each of `partitions`, in order.
    pub async fn match_time(
        &self,
        topic: &Topic,
        partitions: &[i32],
        timestamp_ms: i64,
    ) -> Result<Vec<TimeMatch>, Error> {
        topic.check_partitions(partitions)?;
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |failures| async move {
            let routes = cluster.routes(topic, failures).await?;
            cluster
                .match_time(topic, &routes, partitions, timestamp_ms.max(1))
                .await
        })
        .await
    }

    /// The offset at which the batches of a leader `epoch` end in the partition's present log, if it has that epoch.
    ///
    /// A leader that has not heard of its successor would answer for another log. So one from before the `seen_epoch` is asked
    /// only if no broker knows a later one, as in a cluster that was restored from a copy.
    pub async fn epoch_end(
        &self,
        topic: &Topic,
        partition: i32,
        epoch: i32,
        seen_epoch: i32,
    ) -> Result<Option<i64>, Error> {
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |failures| async move {
            let routes = cluster.routes(topic, failures).await?;
            let leader = routes.leader(partition)?;
            if leader.epoch < seen_epoch
                && Some(leader.epoch) < cluster.latest_epoch(topic, partition).await?
            {
                return Err(AttemptError::Transient(format!(
                    "the brokers name a former leader of partition {partition}"
                )));
            }
            cluster.epoch_end(topic, partition, leader, epoch).await
        })
        .await
    }

    pub async fn cleanup(&self, topic: &Topic) -> Result<Cleanup, Error> {
        let cluster = &self.cluster;
        retry(cluster.options.timeout, |_| cluster.cleanup(topic)).await
    }

    /// Returns once all in-sync replicas have the messages. Those of one key go to one partition, in order.
    /// [`Error::TooLarge`] means that every batch but the oversized ones was written.
    pub async fn produce(&self, topic: &Topic, messages: &[Message]) -> Result<(), Error> {
        self.cluster.produce(topic, messages).await
    }

    /// The caller must have seen from [`Self::bounds`] that `range` ends at or below the last stable offset.
    pub fn read(&self, topic: &Topic, partition: i32, range: Range<i64>) -> RangeReader {
        let log = self.log(topic, partition);
        RangeReader::new(log, self.long_transactions.clone(), range)
    }

    /// The high watermark, if `offset` lies below it and in the active segment.
    pub async fn active_from(
        &self,
        topic: &Topic,
        partition: i32,
        offset: i64,
    ) -> Result<Option<i64>, Error> {
        active_from(self.log(topic, partition), offset).await
    }

    fn log(&self, topic: &Topic, partition: i32) -> PartitionLog {
        PartitionLog {
            cluster: Arc::clone(&self.cluster),
            meter: self.meter.clone(),
            gatherer: Arc::clone(&self.gatherer),
            last_replies: self.last_replies.clone(),
            topic: topic.clone(),
            partition,
            evidence: None,
        }
    }

    /// What a read of so many offsets of the partition will probably fetch.
    pub fn expected_bytes(&self, topic: &Topic, partition: i32, offsets: u64) -> u64 {
        (self.last_replies).expected_bytes(topic.id, partition, offsets)
    }

    /// Whether there is a reply for [`Self::expected_bytes`] to go by.
    pub fn has_read(&self, topic: &Topic) -> bool {
        self.last_replies.has_any(topic.id)
    }

    /// Whether round trips to the brokers take so long that fetches should run ahead of their renders.
    pub fn is_far(&self) -> bool {
        self.cluster.distance.is_far()
    }

    pub fn quota(&self) -> &Quota {
        &self.cluster.quota
    }
}
