//! Puts the parts together: those that all users share, and from them each user's session.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::access::{Access, Observations, Tails};
use super::archive::{Archives, Bucket, StoreClient};
use super::archiving::{Archiver, Shared};
use super::counters::Counters;
use super::edges::Edges;
use super::error::{Error, OpenError};
use super::indexing::{Indexer, Scheduler};
use super::objects::{Limits, Objects};
use super::render::Permits;
use super::replication::{SharedIndex, StoredIdentities, follow};
use super::session::Session;
use super::state::{State, sweep_in_turn};
use super::tables::Tables;
use super::tasks::Tasks;
use crate::config::{Cluster, Config, Visibility};
use crate::kafka::{self, Meter};
use crate::registry::Registry;

/// A crash forgets at most this much measuring.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Store {
    pub counters: Counters,
    pub(super) tasks: Tasks,
    pub(super) state: State,
    pub(super) observations: Arc<Observations>,
    /// By cluster.
    meters: BTreeMap<String, Arc<Meter>>,
    /// By cluster, for those that have an `index.topic`.
    pub(super) shared_indexes: BTreeMap<String, Arc<SharedIndex>>,
    /// By cluster. Each login gets a copy with permits of its own.
    objects: BTreeMap<String, Objects>,
    tails: Arc<Tails>,
    edges: Edges,
    scheduler: Arc<Scheduler>,
    tables: Arc<Tables>,
    authorization_max_age: Duration,
}

impl Store {
    /// Opens the state folder, which one process at a time may use.
    pub async fn open(config: &Config) -> Result<Arc<Self>, OpenError> {
        Self::open_with(config, |client| client).await
    }

    /// Tests `wrap` the clients of archives, to make them fail.
    pub(super) async fn open_with(
        config: &Config,
        wrap: impl Fn(StoreClient) -> StoreClient,
    ) -> Result<Arc<Self>, OpenError> {
        let (tasks, counters) = (Tasks::default(), Counters::default());
        let state = State::open(config.state_dir.clone(), config.cache_bytes, &tasks).await?;
        let (mut meters, mut shared_indexes) = (BTreeMap::new(), BTreeMap::new());
        for (name, cluster) in &config.clusters {
            let (own, cluster_name) = (counters.clone(), name.clone());
            let count = move |topic: &str, bytes| own.count_fetch(&cluster_name, topic, bytes);
            let meter = Meter::new(cluster.fetch_bytes_per_second, count);
            meters.insert(name.clone(), Arc::new(meter));
            let shared = SharedIndex::open(cluster, config.request_timeout, &state, &counters);
            shared_indexes.extend(shared.await?.map(|shared| (name.clone(), shared)));
        }
        let (edges, scheduler) = (Edges::default(), Arc::new(Scheduler::new(&tasks)));
        let sixteenth = config.memory_bytes / 16;
        let (render_bytes, table_bytes, read_bytes) = (12 * sixteenth, 2 * sixteenth, sixteenth);
        let batch_bytes = sixteenth + Permits::unused_of(render_bytes).min(2 * sixteenth);
        let (tail_bytes, read_ahead_bytes) = (batch_bytes / 2, batch_bytes / 2);
        let limits = Limits {
            max_bytes: config.object_max_bytes,
            render_bytes,
            read_ahead_bytes,
            read_bytes,
        };
        let mut objects = by_cluster(&Objects::new(&state, &tasks, &counters, limits), config);
        for (cluster, objects) in config.clusters.values().zip(objects.values_mut()) {
            if let Some(settings) = cluster
                .archive
                .as_ref()
                .filter(|_| cluster.archives_any_topic())
            {
                let bucket = Bucket::open(settings, &wrap)
                    .map_err(|unfit| OpenError::Archive(unfit.to_string()))?;
                objects.archives = Some(Arc::new(Archives::new(bucket, table_bytes / 4)));
            }
        }
        let store = Arc::new(Self {
            objects,
            tails: Arc::new(Tails::new(tail_bytes)),
            tables: Arc::new(Tables::new(table_bytes, &state, &edges, &scheduler, &tasks)),
            observations: Arc::default(),
            authorization_max_age: config.authorization_max_age,
            counters,
            tasks,
            state,
            meters,
            shared_indexes,
            edges,
            scheduler,
        });
        store.start_upkeep();
        Ok(store)
    }

    /// `kafka` is the user's own login to the cluster.
    pub fn session(
        &self,
        seen: (&Arc<Cluster>, &Visibility),
        kafka: kafka::Client,
        registry: Option<Registry>,
    ) -> Session {
        let (access, objects) = self.log_in(seen, kafka, registry);
        Session::new(
            access,
            objects,
            self.edges.clone(),
            Arc::clone(&self.tables),
            self.counters.clone(),
        )
    }

    /// What measures topics ahead, under each cluster's own login.
    pub fn indexer(&self, config: &Config) -> Arc<Indexer> {
        let logins = (config.clusters.iter()).map(|(name, cluster)| {
            (
                name.clone(),
                self.own_login(cluster, config.request_timeout)
                    .map(Arc::new),
            )
        });
        let (scheduler, edges) = (Arc::clone(&self.scheduler), self.edges.clone());
        Arc::new(Indexer::new(
            logins.collect(),
            scheduler,
            edges,
            self.tasks.clone(),
        ))
    }

    /// Starts to archive topics, under each cluster's own login, until the store closes.
    pub async fn archiver(&self, config: &Config) -> Result<Arc<Archiver>, OpenError> {
        let archiving = config
            .clusters
            .values()
            .filter(|it| it.archives_any_topic());
        let logins = archiving.map(|cluster| self.own_login(cluster, config.request_timeout));
        let logins = (logins.collect::<Result<_, _>>())
            .map_err(|error| OpenError::Archive(format!("`archive.enable` is set, but {error}")))?;
        (Archiver::start(self.for_archiving(), &self.tasks, logins).await)
            .map_err(OpenError::Archive)
    }

    pub(super) fn for_archiving(&self) -> Shared {
        Shared {
            state: self.state.clone(),
            observations: Arc::clone(&self.observations),
            counters: self.counters.clone(),
        }
    }

    pub(super) fn own_login(
        &self,
        cluster: &Arc<Cluster>,
        timeout: Duration,
    ) -> Result<(Access, Objects), Error> {
        let kafka = kafka::Client::for_cluster(cluster, timeout)?;
        Ok(self.log_in(
            (cluster, &Visibility::everything()),
            kafka,
            Registry::new(cluster, timeout)?,
        ))
    }

    /// Stops all renders, saves the index and writes what is still to be shared, in the background.
    pub fn close(&self) {
        self.tasks.close();
    }

    /// Ends once no work of the store's own holds it, so that dropping it and its sessions frees the state folder.
    pub async fn closed(&self) {
        self.tasks.closed().await;
    }

    fn log_in(
        &self,
        (cluster, visibility): (&Arc<Cluster>, &Visibility),
        kafka: kafka::Client,
        registry: Option<Registry>,
    ) -> (Access, Objects) {
        let shared_index = self.shared_indexes.get(&cluster.name).cloned();
        let identities = StoredIdentities {
            state: self.state.clone(),
            shared: shared_index.clone(),
        };
        let access = Access::new(
            (Arc::clone(cluster), visibility.clone()),
            kafka.metered(Arc::clone(&self.meters[&cluster.name])),
            registry,
            Arc::clone(&self.observations),
            Arc::clone(&self.tails),
            Box::new(identities),
            self.authorization_max_age,
        );
        (access, self.objects[&cluster.name].for_login(shared_index))
    }

    fn start_upkeep(self: &Arc<Self>) {
        self.tasks
            .spawn_to_end(Arc::clone(self).flush_until_closed());
        let store = Arc::clone(self);
        self.tasks.spawn(async move {
            sweep_in_turn(&store.state, &store.observations, async |forgotten| {
                for shared in store.shared_indexes.values() {
                    shared.retract(forgotten.clone()).await?;
                }
                Ok(())
            })
            .await;
        });
        for shared in self.shared_indexes.values() {
            let closing = self.tasks.closing().clone();
            self.tasks.spawn_to_end(follow(Arc::clone(shared), closing));
        }
    }

    async fn flush_until_closed(self: Arc<Self>) {
        let mut is_open = true;
        while is_open {
            let closing = tokio::time::timeout(FLUSH_INTERVAL, self.tasks.closing().cancelled());
            is_open = closing.await.is_err();
            if let Err(error) = self.state.on_disk(|disk| disk.index.flush()).await {
                tracing::warn!(%error, "cannot save the index");
            }
            self.objects.values().for_each(Objects::free_expired);
            self.tails.free_expired();
            self.tables.free_expired().await;
        }
    }
}

/// The same objects for each cluster, under permits that leave room for the other clusters.
fn by_cluster(objects: &Objects, config: &Config) -> BTreeMap<String, Objects> {
    let for_cluster = |name: &String| {
        let mut objects = objects.clone();
        if config.clusters.len() > 1 {
            objects.permits = objects.permits.for_one_of_several_clusters();
        }
        (name.clone(), objects)
    };
    config.clusters.keys().map(for_cluster).collect()
}
