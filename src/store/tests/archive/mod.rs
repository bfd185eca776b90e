//! Archives, in a store in memory whose faults a test can dictate. Each round of a worker is run by hand.

mod appends;
mod columns;
mod faults;
mod gaps;
mod layout;
mod model;
mod tables;
mod upkeep;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;

use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value as Json, json};

use self::faults::{Faults, Faulty};
use super::engine::{Place, avro_at, key_of, parquet_rows, reader, scan_of};
use super::*;
use crate::format::archive::ArchiveMetadata;
use crate::store::archive::Archive;
use crate::store::archiving::Worker;
use crate::store::{Planned, TableName};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
/// A time in 2023.
const THEN_MS: i64 = 1_700_000_000_000;

/// A cluster with the topic `t`, and the store of its archive.
pub(super) struct Site {
    pub cluster: sim::Cluster,
    pub registry: sim::Registry,
    objects: Arc<InMemory>,
    topic_settings: String,
}

/// It starts with an empty state folder.
pub(super) struct Gateway {
    pub user: Arc<Session>,
    worker: Arc<Worker>,
    faults: Arc<Faults>,
    store: Arc<Store>,
    state: TempDir,
}

impl Site {
    pub async fn start(partitions: i32, topic_settings: &str) -> (Self, Gateway) {
        let (cluster, registry) = (
            sim::Cluster::start(2).await.unwrap(),
            sim::Registry::start().await.unwrap(),
        );
        cluster.create_topic("t", partitions);
        let site = Self {
            cluster,
            registry,
            objects: Arc::default(),
            topic_settings: topic_settings.into(),
        };
        let gateway = site.gateway().await;
        (site, gateway)
    }

    async fn gateway(&self) -> Gateway {
        let state = TempDir::new().unwrap();
        let config = Config::from_toml(&format!(
            r#"
            state.dir = {:?}
            users.u = {{ access.key = "u", secret.key = "u-secret" }}
            [clusters.kafka]
            bootstrap.servers = "{}"
            schema.registry.url = "{}"
            archive.url = "s3://lake/kafka"
            archive.options = {{ endpoint = "http://127.0.0.1:1", access.key.id = "unused", secret.access.key = "unused" }}
            [clusters.kafka.topics.t]
            object.offsets = 10
            archive.enable = true
            {}
            "#,
            state.path(),
            self.cluster.bootstrap_servers(),
            self.registry.url(),
            self.topic_settings,
        ))
        .unwrap();
        let faults = Arc::new(Faults::default());
        let faulty = |_| Arc::new(Faulty(Arc::clone(&self.objects), Arc::clone(&faults))) as _;
        let store = Store::open_with(&config, faulty).await.unwrap();
        let (access, objects) = store
            .own_login(&config.clusters["kafka"], config.request_timeout)
            .unwrap();
        let topic = access.topic("t", Ask::Afresh).await.unwrap();
        Gateway {
            user: session(&config, &store, "u"),
            worker: Arc::new(Worker::new(
                &store.for_archiving(),
                (&Arc::new(access), &objects),
                topic,
            )),
            faults,
            store,
            state,
        }
    }

    /// Each is a batch of its own, and has its offset as its value and as its time in seconds since [`THEN_MS`].
    fn produce(&self, partition: i32, count: usize) {
        for offset in (self.cluster.bounds("t", partition).end..).take(count) {
            self.send(
                partition,
                Message::new(offset.to_string()).at(THEN_MS + 1_000 * offset),
            );
        }
    }

    pub fn send(&self, partition: i32, message: Message) {
        self.cluster.produce("t", partition, &[message]);
    }

    /// Leaves the archive as the only source.
    pub fn empty_kafka(&self, partitions: i32) {
        for partition in 0..partitions {
            self.cluster
                .delete_records("t", partition, self.cluster.bounds("t", partition).end);
        }
    }

    /// The paths within their tables of all objects in that folder.
    async fn stored(&self, folder: &str) -> BTreeSet<String> {
        let all: Vec<_> = self.objects.list(None).try_collect().await.unwrap();
        let paths = all
            .iter()
            .filter_map(|it| it.location.as_ref().splitn(3, '/').nth(2));
        paths
            .filter(|path| path.starts_with(folder))
            .map(str::to_owned)
            .collect()
    }

    /// Every file that a snapshot leads to is there, and no other.
    async fn assert_tidy(&self, gateway: &Gateway) {
        let stored = &self.stored("data/").await | &self.stored("manifests/").await;
        assert_eq!(stored, gateway.reachable().await);
    }
}

impl Gateway {
    pub async fn archive_all(&self) {
        // The first may only see that another gateway is at work.
        for _ in 0..2 {
            while self.worker.append_round().await.unwrap() {}
        }
        self.worker.upkeep_round().await.unwrap();
    }

    async fn erase_before(&self, time_ms: i64) {
        self.worker.request_erasure(time_ms).await.unwrap();
        self.archive_all().await;
        assert_eq!(self.worker.status().erasing_before, None);
    }

    fn let_pass(&self, time_ms: i64) {
        self.worker
            .clock_ahead_ms
            .fetch_add(time_ms, Ordering::Relaxed);
    }

    fn archive(&self) -> Arc<Archive> {
        self.user.reads.objects.archive(&self.worker.topic).unwrap()
    }

    async fn head(&self) -> Arc<ArchiveMetadata> {
        self.archive().head().await.unwrap().unwrap()
    }

    async fn reachable(&self) -> BTreeSet<String> {
        let (archive, mut paths) = (self.archive(), BTreeSet::new());
        for snapshot in &self.head().await.snapshots {
            paths.insert(snapshot.list.path());
            for listed in archive.list(snapshot.list).await.unwrap() {
                if paths.insert(listed.name.path()) {
                    let manifest = archive.manifest(listed.name).await.unwrap();
                    paths.extend(manifest.entries.iter().map(|it| it.file.name.path()));
                }
            }
        }
        paths
    }

    async fn load_for(&self, kind: TableKind, reader: TableReader) -> Result<Json, Error> {
        let table = self
            .user
            .load_table(TableName { topic: "t", kind }, reader)
            .await?;
        Ok(serde_json::from_slice(&table.metadata).unwrap())
    }

    async fn load(&self, kind: TableKind) -> Result<Json, Error> {
        self.load_for(kind, reader(Accepts::Measured)).await
    }

    /// The entries of a snapshot's manifests, each of which must have its declared length.
    async fn entries(&self, snapshot: &Json) -> Result<Vec<Json>, Error> {
        let mut entries = Vec::new();
        for manifest in avro_at(&self.user, &snapshot["manifest-list"]).await? {
            let (object, _) = self
                .user
                .get("t", key_of(&manifest["manifest_path"]))
                .await?;
            assert_eq!(manifest["manifest_length"], object.size);
            entries.extend(avro_at(&self.user, &manifest["manifest_path"]).await?);
        }
        Ok(entries)
    }

    /// In order. As in Iceberg, a file's column counts only under the table's field id.
    async fn rows_of(&self, metadata: &Json, urls: Vec<Json>) -> Result<Vec<Json>, Error> {
        let schemas = metadata["schemas"].as_array().unwrap();
        let fields = schemas.last().unwrap()["fields"].as_array().unwrap();
        let mut rows = Vec::new();
        for url in urls {
            let (_, bytes) = download(&self.user, key_of(&url)).await?;
            let file = SerializedFileReader::new(bytes::Bytes::from(bytes.clone())).unwrap();
            let columns = file.metadata().file_metadata().schema().get_fields().iter();
            let names: HashMap<_, _> = columns
                .map(|it| (json!(it.get_basic_info().id()), it.name()))
                .collect();
            rows.extend(parquet_rows(bytes).iter().map(|row| {
                let cell = |field: &Json| {
                    names
                        .get(&field["id"])
                        .map_or(Json::Null, |name| row[name].clone())
                };
                Json::from_iter(
                    fields
                        .iter()
                        .map(|field| (field["name"].as_str().unwrap(), cell(field))),
                )
            }));
        }
        rows.sort_by_key(place_of);
        Ok(rows)
    }

    async fn rows_at(&self, metadata: &Json, snapshot: &Json) -> Result<Vec<Json>, Error> {
        let files = self
            .entries(snapshot)
            .await?
            .into_iter()
            .map(|mut it| it["data_file"].take());
        let files = Vec::from_iter(files.filter(|file| file["content"] == 0));
        let rows = self
            .rows_of(
                metadata,
                files.iter().map(|it| it["file_path"].clone()).collect(),
            )
            .await?;
        if files
            .iter()
            .all(|file| !key_of(&file["file_path"]).contains("unmeasured"))
        {
            let declared = files.iter().map(|it| it["record_count"].as_u64().unwrap());
            assert_eq!(declared.sum::<u64>(), rows.len() as u64);
        }
        Ok(rows)
    }

    /// Those of a new load, on which its manifests and a plan must agree.
    async fn rows(&self, kind: TableKind) -> Result<Vec<Json>, Error> {
        let metadata = self.load(kind).await?;
        let Some(current) = current(&metadata) else {
            return Ok(Vec::new());
        };
        let rows = self.rows_at(&metadata, current).await?;
        let scan = scan_of(current["snapshot-id"].as_i64(), None);
        let Planned::Done { files, .. } = self
            .user
            .plan_scan(TableName { topic: "t", kind }, scan, None)
            .await?
        else {
            panic!("a client that cannot poll was told to");
        };
        assert_eq!(
            self.rows_of(&metadata, files.iter().map(|it| json!(it.url)).collect())
                .await?,
            rows
        );
        Ok(rows)
    }

    async fn column(&self, kind: TableKind, name: &str) -> Json {
        self.rows(kind)
            .await
            .unwrap()
            .iter()
            .map(|row| row.get(name).unwrap().clone())
            .collect()
    }

    /// A column of the current state, on which its manifests and a plan must agree.
    pub async fn newest(&self, column: &str) -> Json {
        let metadata = latest::load(&self.user).await.unwrap();
        let rows = latest::rows(&self.user, &metadata, false).await.unwrap();
        assert_eq!(
            rows,
            latest::rows(&self.user, &metadata, true).await.unwrap()
        );
        rows.iter().map(|row| row[column].clone()).collect()
    }

    /// Of partition 0, where there is no other.
    async fn offsets(&self, kind: TableKind) -> Vec<i64> {
        serde_json::from_value(self.column(kind, "kafka_offset").await).unwrap()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.store.close();
    }
}

fn snapshots(metadata: &Json) -> &[Json] {
    metadata["snapshots"].as_array().unwrap()
}

fn current(metadata: &Json) -> Option<&Json> {
    snapshots(metadata)
        .iter()
        .find(|it| it["snapshot-id"] == metadata["current-snapshot-id"])
}

fn place_of(row: &Json) -> Place {
    (
        row["kafka_partition"].as_i64().unwrap() as i32,
        row["kafka_offset"].as_i64().unwrap(),
    )
}

fn numbers(range: Range<i64>) -> Vec<i64> {
    range.collect()
}
