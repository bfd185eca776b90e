//! Which topics exist, whether this login may read them, and who leads them.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use futures::{StreamExt, stream};
use kacrab_protocol::generated::{
    MetadataRequestData, MetadataRequestTopic, MetadataResponseData, MetadataResponseTopic,
};

use super::broker::Broker;
use super::cluster::{Cluster, Leader, Routes};
use super::fetch::{Fetch, PAST_THE_END};
use super::topic::Topic;
use crate::kafka::error::{Attempt, AttemptError, Error, check, check_topic, omitted};

const READ_OPERATION: i32 = 1 << 3;
const OPERATIONS_NOT_REPORTED: i32 = i32::MIN;
/// Where Metadata does not say who may read, each topic takes a fetch.
const PROBES_AT_ONCE: usize = 6;

impl Cluster {
    pub async fn readable_topics(&self) -> Attempt<Vec<Topic>> {
        let reply = &self.call_any(&request(None)).await?;
        check(reply.error_code)?;
        let brokers = &self.learn_brokers(&reply.brokers);
        let readable = |entry: &'_ MetadataResponseTopic| {
            let found = described(reply, entry)
                .map(|topic| (topic, routes(entry, brokers), says_who_reads(entry)));
            async move {
                let (topic, routes, is_readable) = found?;
                match is_readable {
                    true => Ok(Some(topic)),
                    // One topic without a leader must not hide the others.
                    false if routes.leaders.is_empty() => Ok(None),
                    false => self
                        .confirm_read(&topic, &routes)
                        .await
                        .map(|()| Some(topic)),
                }
            }
        };
        let questions = Vec::from_iter(reply.topics.iter().map(readable));
        let mut answers = stream::iter(questions).buffer_unordered(PROBES_AT_ONCE);
        let mut topics = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(topic) => topics.extend(topic),
                Err(AttemptError::Fatal(Error::Denied | Error::UnknownTopic)) => {}
                Err(error) => return Err(error),
            }
        }
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// Puts one question to each advertised broker. They come back in the order of their addresses.
    pub async fn probe_brokers(&self) -> Attempt<Vec<(String, Result<(), Error>)>> {
        let request = &MetadataRequestData {
            topics: Some(Vec::new()),
            ..request(None)
        };
        let reply = self.call_any(request).await?;
        check(reply.error_code)?;
        let brokers = self.learn_brokers(&reply.brokers).into_values();
        let probes = brokers.map(|broker| async move {
            let outcome = self.call(&broker, request).await;
            let outcome = outcome.map(drop).map_err(AttemptError::into_error);
            (broker.address.clone(), outcome)
        });
        let mut outcomes = join_all(probes).await;
        outcomes.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(outcomes)
    }

    /// The latest epoch that any live broker gives the partition's leader.
    pub async fn latest_epoch(&self, topic: &Topic, partition: i32) -> Attempt<Option<i32>> {
        let request = &request(Some(&topic.name));
        let reply = self.call_any(request).await?;
        check(reply.error_code)?;
        let brokers = self.learn_brokers(&reply.brokers).into_values();
        let epochs = brokers.map(|broker| async move {
            let reply = self.call(&broker, request).await?;
            let mut all = named(&reply, &topic.name)?.1.partitions.iter();
            let own = all.find(|it| it.partition_index == partition);
            Attempt::Ok(own.map(|it| it.leader_epoch))
        });
        Ok(try_join_all(epochs).await?.into_iter().flatten().max())
    }

    pub async fn look_up(&self, name: &str) -> Attempt<(Topic, Arc<Routes>)> {
        if !is_legal(name) {
            return Err(Error::UnknownTopic.into());
        }
        let reply = self.call_any(&request(Some(name))).await?;
        let (topic, entry) = named(&reply, name).inspect_err(|_| self.forget_routes(name))?;
        let routes = Arc::new(routes(entry, &self.learn_brokers(&reply.brokers)));
        if !says_who_reads(entry) {
            self.confirm_read(&topic, &routes).await?;
        }
        self.learn_routes(name, &routes);
        Ok((topic, routes))
    }

    /// The remembered routes serve a first attempt; after a failure they are asked for again.
    pub async fn routes(&self, topic: &Topic, failures: u32) -> Attempt<Arc<Routes>> {
        let known = self.known_routes(&topic.name);
        if let Some(routes) =
            known.filter(|routes| failures == 0 && routes.topic_id == topic.kafka_id())
        {
            return Ok(routes);
        }
        // Fresh routes have failed too, so ask another broker: one that is cut off from the controller would repeat
        // them.
        if failures > 1 {
            self.pass_turn();
        }
        let (current, routes) = self.look_up(&topic.name).await?;
        same_topic(topic, &current)?;
        Ok(routes)
    }

    /// Checks that the topic's name still has its id. Call this after any answer that `broker` gave by name alone. An
    /// id never comes back, so a match shows that the answer was about this topic and not a newer one.
    pub async fn confirm_id(&self, broker: &Arc<Broker>, topic: &Topic) -> Attempt<()> {
        if let Some(witnesses) = &topic.witnesses {
            return match witnesses.is_empty() {
                true => Ok(()),
                false => {
                    Box::pin(async {
                        self.confirm_witnesses(topic, &*self.routes(topic, 0).await?)
                            .await
                    })
                    .await
                }
            };
        }
        let reply = self.call(broker, &request(Some(&topic.name))).await?;
        let (current, _) = named(&reply, &topic.name)?;
        Ok(same_topic(topic, &current)?)
    }

    /// A broker checks a fetch's rights before its offset, and one past the log's end costs it nothing.
    async fn confirm_read(&self, topic: &Topic, routes: &Routes) -> Attempt<()> {
        let leaders = routes.leaders.iter();
        let present = leaders.min_by_key(|(partition, it)| (it.broker.seems_away(), **partition));
        let partition = present.map_or(0, |(partition, _)| *partition);
        let peek = Fetch::peek(topic, partition, routes.leader(partition)?, PAST_THE_END);
        match self.fetch_unconfirmed(peek).await {
            Err(AttemptError::Fatal(Error::OutOfRange)) => Ok(()),
            reply => reply.map(drop),
        }
    }
}

/// Asks about one topic, or about all.
fn request(name: Option<&str>) -> MetadataRequestData {
    MetadataRequestData {
        topics: name.map(|name| {
            vec![MetadataRequestTopic {
                name: Some(name.to_owned().into()),
                ..Default::default()
            }]
        }),
        // Creation is on by default, which would turn a mistyped bucket into a topic.
        allow_auto_topic_creation: false,
        include_topic_authorized_operations: true,
        ..Default::default()
    }
}

fn named<'a>(
    reply: &'a MetadataResponseData,
    name: &str,
) -> Attempt<(Topic, &'a MetadataResponseTopic)> {
    check(reply.error_code)?;
    let mut entries = reply.topics.iter();
    let entry = entries
        .find(|entry| entry.name.as_ref().is_some_and(|it| it.as_str() == name))
        .ok_or_else(|| omitted("the topic"))?;
    Ok((described(reply, entry)?, entry))
}

/// Describe or Write is enough to be told about a topic, so Read is checked here if the broker reports it.
fn described(reply: &MetadataResponseData, entry: &MetadataResponseTopic) -> Attempt<Topic> {
    check_topic(entry.error_code)?;
    let name = entry.name.as_ref().ok_or_else(|| omitted("a name"))?;
    if says_who_reads(entry) && entry.topic_authorized_operations & READ_OPERATION == 0 {
        return Err(Error::Denied.into());
    }
    Ok(Topic {
        cluster_id: reply.cluster_id.clone().unwrap_or_default().to_string(),
        name: name.to_string(),
        id: entry.topic_id.to_bytes(),
        witnesses: entry.topic_id.is_nil().then(Arc::default),
        partitions: partitions(entry),
    })
}

/// Whoever is told of a topic may at least describe it, so a broker that reports no operation reports nothing.
fn says_who_reads(entry: &MetadataResponseTopic) -> bool {
    ![OPERATIONS_NOT_REPORTED, 0].contains(&entry.topic_authorized_operations)
}

fn partitions(entry: &MetadataResponseTopic) -> i32 {
    entry.partitions.len().try_into().unwrap_or(i32::MAX)
}

fn routes(entry: &MetadataResponseTopic, brokers: &HashMap<i32, Arc<Broker>>) -> Routes {
    let leaders = entry.partitions.iter().filter_map(|partition| {
        let leader = Leader {
            broker: Arc::clone(brokers.get(&partition.leader_id)?),
            epoch: partition.leader_epoch,
        };
        Some((partition.partition_index, leader))
    });
    Routes {
        topic_id: entry.topic_id.to_bytes(),
        partitions: partitions(entry),
        leaders: leaders.collect(),
    }
}

fn same_topic(wanted: &Topic, current: &Topic) -> Result<(), Error> {
    let same = wanted.kafka_id() == current.id;
    same.then_some(()).ok_or(Error::UnknownTopic)
}

fn is_legal(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len()) && name != "." && name != ".." && name.bytes().all(allowed)
}
