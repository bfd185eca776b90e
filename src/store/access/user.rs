//! Which topics one user may read, and by which names.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;

use super::alias::{alias, could_be_alias};
use super::answers::{Answers, Ask, MOST_REMEMBERED};
use super::identity::{Identities, identify};
use super::observations::Observations;
use super::tails::Tails;
use super::topic::{AuthorizedTopic, ClusterLogin};
use crate::config::{Cluster, Visibility};
use crate::kafka;
use crate::registry::Registry;
use crate::store::error::Error;

pub(in crate::store) struct Access {
    login: Arc<ClusterLogin>,
    /// By bucket.
    topics: Answers<String, AuthorizedTopic>,
    /// An alias is a function of the real name, so these never go stale.
    real_names: Cache<String, String>,
}

/// A topic that Kafka has just listed as readable.
pub(in crate::store) struct ListedTopic(kafka::Topic);

impl ListedTopic {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn partitions(&self) -> i32 {
        self.0.partitions
    }
}

impl Access {
    pub fn new(
        (cluster, visibility): (Arc<Cluster>, Visibility),
        kafka: kafka::Client,
        registry: Option<Registry>,
        observations: Arc<Observations>,
        tails: Arc<Tails>,
        identities: Box<dyn Identities>,
        max_age: Duration,
    ) -> Self {
        let login = ClusterLogin {
            cluster,
            visibility,
            since: tokio::time::Instant::now(),
            kafka,
            registry,
            observations,
            tails,
            identities,
            max_age,
            bounds: Answers::new(),
            densities: Answers::new(),
            cleanups: Answers::new(),
            epoch_ends: Answers::new(),
        };
        Self {
            login: Arc::new(login),
            topics: Answers::new(),
            real_names: Cache::new(MOST_REMEMBERED),
        }
    }

    /// The topics that are buckets to this user, sorted by name.
    pub async fn topics(&self) -> Result<Vec<ListedTopic>, Error> {
        let topics = self.login.kafka.topics().await?.into_iter();
        let shown = topics.filter(|topic| self.may_see(&topic.name));
        Ok(shown.map(ListedTopic).collect())
    }

    pub fn cluster(&self) -> &Cluster {
        &self.login.cluster
    }

    pub async fn open(
        &self,
        ListedTopic(mut topic): ListedTopic,
    ) -> Result<AuthorizedTopic, Error> {
        let login = &self.login;
        if topic.witnesses.is_some() {
            topic = Box::pin(identify(&login.kafka, &*login.identities, topic)).await?;
        }
        (login.observations).note_topic(&login.cluster.name, &topic.name, Some(topic.id));
        Ok(AuthorizedTopic::new(login, topic))
    }

    /// The topic behind a bucket's name or alias, if this user may read it.
    pub async fn topic(&self, bucket: &str, ask: Ask) -> Result<AuthorizedTopic, Error> {
        let (key, max_age) = (bucket.to_owned(), self.login.max_age);
        self.topics
            .get(key, ask, max_age, self.resolve(bucket))
            .await
    }

    /// Trino lower-cases every name, so a name that is no topic's may stand for one that differs only in case.
    pub async fn topic_in_any_case(&self, name: &str) -> Result<AuthorizedTopic, Error> {
        match self.topic(name, Ask::Afresh).await {
            // The topic may exist, and a name with capitals is not Trino's doing.
            Err(error @ Error::Denied(_)) if name.contains(char::is_uppercase) => Err(error),
            Err(error @ (Error::NoSuchBucket(_) | Error::Denied(_))) => {
                let mut topics = self.topics().await?;
                topics.retain(|topic| topic.name().eq_ignore_ascii_case(name));
                let [only] = topics.try_into().map_err(|_| error)?;
                self.open(only).await
            }
            answer => answer,
        }
    }

    /// Kafka still has the last word.
    fn may_see(&self, topic: &str) -> bool {
        !is_hidden(&self.login.cluster, topic) && self.login.visibility.has_topic(topic)
    }

    async fn resolve(&self, bucket: &str) -> Result<AuthorizedTopic, Error> {
        let by_name = self.topic_named(bucket).await;
        // Kafka refuses a user without Describe even an absent topic, so a refusal does not prove a real name.
        if matches!(by_name, Err(Error::NoSuchBucket(_) | Error::Denied(_)))
            && could_be_alias(bucket)
            && let Some(name) = self.real_name(bucket).await?
        {
            return self.topic_named(&name).await;
        }
        by_name
    }

    async fn topic_named(&self, name: &str) -> Result<AuthorizedTopic, Error> {
        let login = &self.login;
        if !self.may_see(name) {
            return Err(Error::no_such_bucket(name));
        }
        let answer = login.kafka.topic(name).await;
        if answer == Err(kafka::Error::UnknownTopic) {
            login
                .observations
                .note_topic(&login.cluster.name, name, None);
        }
        let topic = answer.map_err(|error| Error::from_kafka(error, name))?;
        self.open(ListedTopic(topic)).await
    }

    async fn real_name(&self, bucket: &str) -> Result<Option<String>, Error> {
        if let Some(name) = self.real_names.get(bucket).await {
            return Ok(Some(name));
        }
        let topics = self.topics().await?;
        let Some(topic) = topics.iter().find(|topic| alias(topic.name()) == bucket) else {
            return Ok(None);
        };
        let name = topic.name().to_owned();
        self.real_names
            .insert(bucket.to_owned(), name.clone())
            .await;
        Ok(Some(name))
    }
}

pub(crate) fn is_hidden(cluster: &Cluster, topic: &str) -> bool {
    topic.starts_with("__") || cluster.index_topic.as_deref() == Some(topic)
}
