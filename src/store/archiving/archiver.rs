//! Finds the topics that are to be archived, and takes an admin's requests to their workers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::status::ArchiveStatus;
use super::worker::{Shared, Worker};
use crate::config::Cluster;
use crate::store::access::{Access, Ask, AuthorizedTopic};
use crate::store::archive::{Bucket, Unfit};
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::tasks::Tasks;

/// New topics are found this soon, unless an interval is shorter.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Archiver {
    shared: Shared,
    tasks: Tasks,
    /// By name, those that have an `archive.url`.
    clusters: HashMap<String, ClusterArchiver>,
}

struct ClusterArchiver {
    access: Arc<Access>,
    objects: Objects,
    /// By topic. Each runs for as long as it is here.
    workers: Mutex<BTreeMap<String, (Arc<Worker>, DropGuard)>>,
}

impl Archiver {
    /// Each login is a cluster's own. A store that is unfit for good is an error, and one that is away is tried again later.
    pub(in crate::store) async fn start(
        shared: Shared,
        tasks: &Tasks,
        logins: Vec<(Access, Objects)>,
    ) -> Result<Arc<Self>, String> {
        let mut clusters = HashMap::new();
        for (access, objects) in logins {
            if let Some(archives) = &objects.archives {
                match archives.bucket.verify().await {
                    Ok(()) => {}
                    Err(Unfit::Refused(why)) => return Err(why),
                    Err(Unfit::Away(why)) => tracing::warn!("{why}"),
                }
            }
            let (name, access) = (access.cluster().name.clone(), Arc::new(access));
            clusters.insert(
                name,
                ClusterArchiver {
                    access,
                    objects,
                    workers: Mutex::default(),
                },
            );
        }
        let archiver = Arc::new(Self {
            shared,
            tasks: tasks.clone(),
            clusters,
        });
        for name in archiver.clusters.keys() {
            tasks.spawn(Arc::clone(&archiver).keep_discovering(name.clone()));
        }
        Ok(archiver)
    }

    pub fn status(&self, cluster: &str) -> Vec<ArchiveStatus> {
        let workers = self.clusters.get(cluster).map(|it| it.workers.lock());
        (workers
            .iter()
            .flat_map(|all| all.values())
            .map(|(worker, _)| worker.status()))
        .collect()
    }

    pub async fn accept_gaps(&self, cluster: &str, topic: &str) -> Result<ArchiveStatus, Error> {
        let worker = self.worker(cluster, topic).await?;
        answer(&worker, Box::pin(worker.accept_gaps()).await)
    }

    pub async fn erase(
        &self,
        cluster: &str,
        topic: &str,
        before_ms: i64,
    ) -> Result<ArchiveStatus, Error> {
        let worker = self.worker(cluster, topic).await?;
        answer(&worker, Box::pin(worker.request_erasure(before_ms)).await)
    }

    async fn worker(&self, cluster: &str, name: &str) -> Result<Arc<Worker>, Error> {
        let not_archived = || {
            Error::NoSuchBucket(format!(
                "The topic {name:?} is not archived. `sakia admin archive-status` lists those that are."
            ))
        };
        let cluster = self.clusters.get(cluster).ok_or_else(not_archived)?;
        let topic = cluster.access.topic(name, Ask::Afresh).await?;
        match topic.cluster().topic(topic.name()).archive_enable {
            true => Ok(self.keep_working(cluster, topic)),
            false => Err(not_archived()),
        }
    }

    async fn keep_discovering(self: Arc<Self>, name: String) {
        let cluster = &self.clusters[&name];
        let intervals = cluster.access.cluster().archive_interval().into_iter();
        let interval = intervals.fold(DISCOVERY_INTERVAL, Duration::min);
        loop {
            if let Err(error) = self.discover(cluster).await {
                tracing::warn!(cluster = name, %error, "cannot find the topics to archive");
            }
            tokio::time::sleep(interval).await;
        }
    }

    /// A worker whose topic is no longer listed stays if Kafka only refuses it, so that its lag and its error show.
    async fn discover(&self, cluster: &ClusterArchiver) -> Result<(), Error> {
        let (access, mut unlisted) = (
            &cluster.access,
            Vec::from_iter(cluster.workers.lock().keys().cloned()),
        );
        for listed in access.topics().await? {
            if access.cluster().topic(listed.name()).archive_enable {
                unlisted.retain(|name| name != listed.name());
                self.keep_working(cluster, access.open(listed).await?);
            }
        }
        for name in unlisted {
            if let Err(Error::NoSuchBucket(_)) = access.topic(&name, Ask::Afresh).await {
                cluster.workers.lock().remove(&name);
                self.shared
                    .counters
                    .archive
                    .forget(&access.cluster().name, &name);
            }
        }
        Ok(())
    }

    /// A topic that was created again gets a new worker, and with it a new table.
    fn keep_working(&self, cluster: &ClusterArchiver, topic: AuthorizedTopic) -> Arc<Worker> {
        let mut workers = cluster.workers.lock();
        if let Some((worker, _)) = workers
            .get(topic.name())
            .filter(|(it, _)| it.topic.id() == topic.id())
        {
            return Arc::clone(worker);
        }
        let (name, stop) = (topic.name().to_owned(), CancellationToken::new());
        let worker = Arc::new(Worker::new(
            &self.shared,
            (&cluster.access, &cluster.objects),
            topic,
        ));
        workers.insert(name, (Arc::clone(&worker), stop.clone().drop_guard()));
        let running = Arc::clone(&worker);
        self.tasks
            .spawn(async move { stop.run_until_cancelled(running.run()).await.unwrap_or(()) });
        worker
    }
}

fn answer(worker: &Worker, outcome: Result<(), Error>) -> Result<ArchiveStatus, Error> {
    match outcome {
        Ok(()) => Ok(worker.status()),
        Err(error @ Error::Unavailable(_)) => Err(Error::Unavailable(worker.for_operators(&error))),
        Err(error) => Err(error),
    }
}

/// Tries a write to the cluster's archive, if it has one, and gives its URL.
pub(crate) async fn check_archive(cluster: &Cluster) -> Option<Result<String, String>> {
    let settings = cluster.archive.as_ref()?;
    let trial = async {
        let bucket = Bucket::open(settings, |client| client)?;
        bucket.verify().await.map(|()| bucket.url.clone())
    };
    Some(trial.await.map_err(|unfit| unfit.to_string()))
}
