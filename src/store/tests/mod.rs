//! The store's contract, on a simulated cluster whose faults and history a test can dictate.

mod archive;
mod changes;
mod compaction;
mod conversions;
mod edges;
mod elections;
mod engine;
mod fairness;
mod fleet;
mod guesses;
mod latest;
mod listing;
mod model;
mod plans;
mod prefetch;
mod reading;
mod registry;
mod retention;
mod scale;
mod scheduling;
mod search;
mod segments;
mod shapes;
mod successors;
mod tables;
mod tails;
mod unmeasured;
mod upkeep;
mod windows;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use apache_avro::types::Value;
use futures::TryStreamExt;
use kacrab_protocol::generated::ApiKey;
use tempfile::TempDir;

use super::access::Ask;
use super::state::Measurement;
use super::view::{ObjectId, View};
use super::{Accepts, Error, ListRequest, Object, Page, Position, Session, Store, TableReader};
use crate::config::Config;
use crate::format::TableKind;
use crate::kafka;
use crate::registry::Registry;
use crate::sim::{self, Message};

/// A table then infers no columns, and so its files are the S3 objects of their ranges.
const ONE_PARQUET_VIEW: &str = r#"value.format = "string""#;
/// More than any test's file has before its footer, or in it.
const ENDS_BYTES: u64 = 1 << 17;

/// A store before a cluster that has the topic `t`, cut into cells of 10 offsets.
struct Rig {
    cluster: sim::Cluster,
    registry: sim::Registry,
    state: TempDir,
    config: Config,
    store: Arc<Store>,
    user: Arc<Session>,
}

impl Rig {
    async fn start(partitions: i32) -> Self {
        Self::with(partitions, "", "").await
    }

    async fn with(partitions: i32, gateway_settings: &str, topic_settings: &str) -> Self {
        let (cluster, registry) = (
            sim::Cluster::start(2).await.unwrap(),
            sim::Registry::start().await.unwrap(),
        );
        cluster.create_topic("t", partitions);
        let state = TempDir::new().unwrap();
        let config = Config::from_toml(&format!(
            r#"
            state.dir = {:?}
            {gateway_settings}
            [clusters.kafka]
            bootstrap.servers = "{}"
            schema.registry.url = "{}"
            [clusters.kafka.topics."*"]
            object.offsets = 10
            {topic_settings}
            [users.u]
            access.key = "u"
            secret.key = "u-secret"
            "#,
            state.path(),
            cluster.bootstrap_servers(),
            registry.url(),
        ))
        .unwrap();
        Self::open(cluster, registry, state, config).await
    }

    async fn open(
        cluster: sim::Cluster,
        registry: sim::Registry,
        state: TempDir,
        config: Config,
    ) -> Self {
        let store = Store::open(&config).await.unwrap();
        Self {
            user: session(&config, &store, "u"),
            cluster,
            registry,
            state,
            config,
            store,
        }
    }

    /// Stops the store, lets `meanwhile` at its state folder, and opens it again.
    async fn restart(self, meanwhile: impl FnOnce(&std::path::Path)) -> Self {
        let Self {
            cluster,
            registry,
            state,
            config,
            store,
            user,
        } = self;
        store.close();
        store.closed().await;
        drop(user);
        drop(store);
        meanwhile(state.path());
        Self::open(cluster, registry, state, config).await
    }

    fn produce(&self, partition: i32, count: usize) {
        self.cluster
            .produce("t", partition, &vec![Message::new("text"); count]);
    }

    fn fetches(&self) -> usize {
        self.cluster.requests(ApiKey::Fetch)
    }

    fn rendered(&self) -> u64 {
        self.store.counters.rendered_records.get()
    }

    async fn get(&self, key: &str) -> Result<(Object, Vec<u8>), Error> {
        download(&self.user, key).await
    }

    async fn column(&self, key: &str, name: &str) -> Vec<Value> {
        let (_, bytes) = self.get(key).await.unwrap();
        let cell = |row| match row {
            Ok(Value::Record(fields)) => {
                match fields.into_iter().find(|field| field.0 == name).unwrap().1 {
                    Value::Union(_, value) => *value,
                    value => value,
                }
            }
            other => panic!("not a row: {other:?}"),
        };
        apache_avro::Reader::new(&bytes[..])
            .unwrap()
            .map(cell)
            .collect()
    }

    async fn page(
        &self,
        prefix: &str,
        position: Position<'_>,
        max_keys: usize,
    ) -> Result<Page, Error> {
        self.user
            .list(
                "t",
                &ListRequest {
                    prefix,
                    delimiter: "/",
                    position,
                    max_keys,
                },
            )
            .await
    }

    /// All keys under `prefix`. `between_pages` may change the topic.
    async fn paged_keys(
        &self,
        prefix: &str,
        max_keys: usize,
        mut between_pages: impl FnMut(),
    ) -> Vec<String> {
        let (mut keys, mut marker) = (Vec::new(), Some(String::new()));
        while let Some(text) = marker {
            let page = self
                .page(prefix, Position::Marker(&text), max_keys)
                .await
                .unwrap();
            assert!(
                page.next.is_none() || !page.objects.is_empty(),
                "an empty page was truncated"
            );
            keys.extend(page.objects.into_iter().map(|(key, _)| key));
            marker = page.next;
            between_pages();
        }
        keys
    }

    async fn keys(&self, prefix: &str) -> Vec<String> {
        self.paged_keys(prefix, 1000, || {}).await
    }
}

fn session(config: &Config, store: &Arc<Store>, client_id: &str) -> Arc<Session> {
    let cluster = &config.clusters["kafka"];
    let mut user = config.users[0].clone();
    user.client_id = client_id.into();
    let kafka = kafka::Client::for_user(cluster, &user, None, config.request_timeout, None);
    let registry = Registry::new(cluster, config.request_timeout).unwrap();
    Arc::new(store.session((cluster, &user.visibility), kafka, registry))
}

async fn download(user: &Session, key: &str) -> Result<(Object, Vec<u8>), Error> {
    download_from(user, "t", key).await
}

/// Of a padded file this gives only both ends, which leaves out nothing but zeros.
async fn download_from(
    user: &Session,
    bucket: &str,
    key: &str,
) -> Result<(Object, Vec<u8>), Error> {
    let (object, content) = user.get(bucket, key).await?;
    let is_padded = key.contains("/data/unmeasured") || key.contains("/converted-");
    let end = if is_padded { ENDS_BYTES } else { object.size };
    let mut chunks: Vec<_> = content.read(0..end).try_collect().await.unwrap();
    if is_padded {
        let footer = (user.get(bucket, key).await?.1).read(object.size - ENDS_BYTES..object.size);
        chunks.extend(footer.try_collect::<Vec<_>>().await.unwrap());
    }
    Ok((object, chunks.concat()))
}

/// That of the table `t`.
async fn parquet_view(user: &Session) -> Arc<View> {
    let topic = user.access.topic("t", Ask::Afresh).await.unwrap();
    View::of_table(topic, TableKind::Records)
}

/// What the index holds of a range of that view's partition 0.
async fn held(store: &Store, user: &Session, range: Range<i64>) -> (ObjectId, Option<Measurement>) {
    let object = parquet_view(user).await.object(0, range);
    let id = object.id().clone();
    let held = store.state.on_disk(move |disk| disk.index.get(&object));
    (id, held.await.unwrap())
}

/// Sweeps the store as if `later` had passed.
async fn sweep(store: &Store, later: Duration) {
    let swept = super::state::sweep(&store.state, &store.observations, SystemTime::now() + later);
    let forgotten = swept.await.unwrap().keys;
    for shared in store.shared_indexes.values() {
        shared.retract(forgotten.clone()).await.unwrap();
    }
}

fn range_of(key: &str) -> Range<i64> {
    key.parse::<super::keys::Key>().unwrap().range
}

/// A record of one `long` field, and a message under schema `id` in which that field is 1.
fn record_schema(field: &str) -> String {
    format!(r#"{{"type":"record","name":"R","fields":[{{"name":"{field}","type":"long"}}]}}"#)
}

fn framed_one(id: u32) -> Message {
    Message::new([&[0][..], &id.to_be_bytes(), &[2]].concat())
}
