//! Measures topics before anyone asks, under each cluster's own login: on request, and for `index.follow`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::coverage::Coverage;
use super::measure::retrying;
use super::pieces::{Measuring, Progress};
use super::scheduler::{IndexStatus, Job, Reason, Scheduler};
use crate::config::{Cluster, Config, TopicSettings};
use crate::format::{FileFormat, TableKind};
use crate::kafka::Bounds;
use crate::store::access::{Access, Ask, AuthorizedTopic, TopicId, alias};
use crate::store::compaction::Pass;
use crate::store::edges::Edges;
use crate::store::error::Error;
use crate::store::keys::{Cut, whole_cells};
use crate::store::objects::{Objects, Trust};
use crate::store::tasks::Tasks;
use crate::store::view::{AuthorizedObject, ObjectId, View};

const FOLLOW_INTERVAL: Duration = Duration::from_secs(5);

type Login = Arc<(Access, Objects)>;

pub(crate) struct Indexer {
    /// By cluster. A cluster that needs a login and has none holds the reason.
    logins: BTreeMap<String, Result<Login, Error>>,
    scheduler: Arc<Scheduler>,
    edges: Edges,
    tasks: Tasks,
}

/// The measuring of one topic.
struct Run {
    topic: AuthorizedTopic,
    formats: Vec<FileFormat>,
    /// With permits of its own, so that a topic whose broker is silent cannot use up those of the others.
    objects: Objects,
    edges: Edges,
    memory: Arc<Mutex<Memory>>,
}

/// What one round of following leaves for the next.
#[derive(Default)]
struct Memory {
    bounds: Vec<Bounds>,
    /// One for each stage.
    coverages: Vec<Coverage>,
}

/// Each holds only under the settings that it was made with.
type Memories = HashMap<TopicId, (TopicSettings, Arc<Mutex<Memory>>)>;

/// A view, the offsets of each of its partitions, and how to cut them.
type Stage = (Arc<View>, Vec<Bounds>, Cut);

impl Indexer {
    pub(in crate::store) fn new(
        logins: BTreeMap<String, Result<Login, Error>>,
        scheduler: Arc<Scheduler>,
        edges: Edges,
        tasks: Tasks,
    ) -> Self {
        Self {
            logins,
            scheduler,
            edges,
            tasks,
        }
    }

    /// Starts to follow the topics that have `index.follow`, until the store closes.
    pub fn follow(self: &Arc<Self>, config: &Config) -> Result<(), Error> {
        for (name, cluster) in &config.clusters {
            if follows_any_topic(cluster) {
                self.logins[name].clone()?;
            }
            self.tasks
                .spawn(Arc::clone(self).keep_following(Arc::clone(cluster)));
        }
        Ok(())
    }

    /// Queues the named topics, or all readable ones if none is named. Gives their real names.
    pub async fn start(&self, cluster: &str, names: &[String]) -> Result<Vec<String>, Error> {
        let login = self.logins[cluster].clone()?;
        let mut topics = Vec::new();
        if names.is_empty() {
            topics = open_all(&login.0, |_| true).await?;
        }
        for name in names {
            topics.push(login.0.topic(name, Ask::Afresh).await?);
        }
        for topic in &topics {
            let mut run = self.run(&login, topic, Arc::default());
            if run.formats.is_empty() {
                run.formats = vec![FileFormat::Parquet, FileFormat::Avro];
            }
            self.scheduler
                .start(topic, Reason::Request, |job| run.all(job));
        }
        Ok(topics.iter().map(|topic| topic.name().to_owned()).collect())
    }

    /// Stops all measuring in the background of the named topics, or of all if none is named. Gives their real names.
    pub fn stop(&self, cluster: &str, names: &[String]) -> Result<Vec<String>, Error> {
        let is_name_of = |name: &String, topic: &str| name == topic || *name == alias(topic);
        let jobs = self.status(cluster);
        let has_job = |name: &String| jobs.iter().any(|job| is_name_of(name, &job.topic));
        if let Some(name) = names.iter().find(|name| !has_job(name)) {
            return Err(Error::NoSuchKey(format!(
                "No topic {name:?} is being measured, so nothing was stopped. `sakia admin index-status` lists those \
                 that are."
            )));
        }
        let is_named = |topic: &str| names.iter().any(|name| is_name_of(name, topic));
        Ok((self.scheduler).stop(cluster, |topic| names.is_empty() || is_named(topic)))
    }

    pub fn status(&self, cluster: &str) -> Vec<IndexStatus> {
        self.scheduler.status(cluster)
    }

    fn run(&self, login: &Login, topic: &AuthorizedTopic, memory: Arc<Mutex<Memory>>) -> Run {
        let objects = &login.1;
        Run {
            formats: topic.cluster().topic(topic.name()).index_follow,
            topic: topic.clone(),
            objects: objects.for_login(objects.shared_index.clone()),
            edges: self.edges.clone(),
            memory,
        }
    }

    /// A reload of the settings may change which topics those are.
    async fn keep_following(self: Arc<Self>, cluster: Arc<Cluster>) {
        let mut memories = Memories::new();
        loop {
            match follows_any_topic(&cluster) {
                false => memories.clear(),
                true => {
                    if let Err(error) = self.start_rounds(&cluster, &mut memories).await {
                        tracing::warn!(cluster = cluster.name, %error, "cannot follow topics");
                    }
                }
            }
            tokio::time::sleep(FOLLOW_INTERVAL).await;
        }
    }

    async fn start_rounds(&self, cluster: &Cluster, memories: &mut Memories) -> Result<(), Error> {
        let login = self.logins[&cluster.name].clone()?;
        let topics = open_all(&login.0, |name| {
            !cluster.topic(name).index_follow.is_empty()
        })
        .await?;
        let mut earlier = std::mem::take(memories);
        for topic in &topics {
            let settings = cluster.topic(topic.name());
            let memory = earlier
                .remove(&topic.id())
                .filter(|(then, _)| *then == settings);
            let run = self.run(&login, topic, memory.map(|(_, it)| it).unwrap_or_default());
            memories.insert(topic.id(), (settings, Arc::clone(&run.memory)));
            (self.scheduler).start(topic, Reason::Follow, |job| run.round(job));
        }
        Ok(())
    }
}

fn follows_any_topic(cluster: &Cluster) -> bool {
    cluster
        .topic_rules()
        .by_pattern()
        .any(|(_, settings)| !settings.index_follow.is_empty())
}

async fn open_all(
    access: &Access,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<AuthorizedTopic>, Error> {
    let mut listed = access.topics().await?;
    listed.retain(|topic| is_wanted(topic.name()));
    try_join_all(listed.into_iter().map(|topic| access.open(topic))).await
}

impl Run {
    /// Measures the topic as it is when its turn has come.
    async fn all(self, job: Arc<Job>) -> Result<(), Error> {
        let plan = || async {
            self.plan(&self.topic.all_bounds().await?, |_| true, &job.progress)
                .await
        };
        // This first plan only shows the total while the job waits.
        plan().await?;
        let _turn = job.take_turn().await;
        let _passes = self.begin_passes();
        retrying(|| async { self.measure(plan().await?, &job.progress).await }).await
    }

    async fn round(self, job: Arc<Job>) -> Result<(), Error> {
        let _passes = self.begin_passes();
        retrying(|| async {
            let bounds = self.topic.all_bounds().await?;
            let earlier = std::mem::replace(&mut self.memory.lock().bounds, bounds.clone());
            let end_in =
                |all: &[Bounds], partition: usize| all.get(partition).map(|it| it.offsets.end);
            let is_idle = |partition| end_in(&earlier, partition) == end_in(&bounds, partition);
            let stages = self.plan(&bounds, is_idle, &job.progress).await?;
            self.measure(stages, &job.progress).await
        })
        .await
    }

    fn begin_passes(&self) -> Vec<Pass> {
        let view = |&format| View::decoded(self.topic.clone(), format);
        let table = self
            .formats
            .contains(&FileFormat::Parquet)
            .then(|| View::of_table(self.topic.clone(), TableKind::Records));
        let views = self.formats.iter().map(view).chain(table);
        views
            .map(|view| self.objects.passes().begin(&view))
            .collect()
    }

    /// The cells in each format, and in Parquet a table's pieces. A listing's open cell is rendered
    /// whole, which is waste unless its partition `is_idle`.
    async fn plan(
        &self,
        bounds: &[Bounds],
        is_idle: impl Fn(usize) -> bool,
        progress: &Progress,
    ) -> Result<Vec<Stage>, Error> {
        let mut stages = Vec::new();
        for &format in &self.formats {
            let view = View::decoded(self.topic.clone(), format);
            let open_cell = |Bounds { offsets, .. }: &Bounds| {
                offsets
                    .start
                    .max(whole_cells(offsets, view.settings.object_offsets).end)
            };
            let mut listed = bounds.to_vec();
            if format == FileFormat::Parquet {
                let view = View::of_table(self.topic.clone(), TableKind::Records);
                let measuring = self.measuring(&view, view.table_cut(), progress);
                let table = measuring.within_table_window(&self.edges, bounds.to_vec());
                stages.push((Arc::clone(&view), table.await?, view.table_cut()));
                // The table's pieces include all other cells.
                (listed.iter_mut()).for_each(|one| one.offsets.start = open_cell(one));
            }
            for (_, one) in listed
                .iter_mut()
                .enumerate()
                .filter(|(partition, _)| !is_idle(*partition))
            {
                one.offsets.end = open_cell(one);
            }
            stages.push((view, listed, Cut::Listing));
        }
        progress.restart(stages.iter().flat_map(|(_, bounds, _)| bounds));
        Ok(stages)
    }

    async fn measure(&self, stages: Vec<Stage>, progress: &Progress) -> Result<(), Error> {
        let mut earlier = std::mem::take(&mut self.memory.lock().coverages).into_iter();
        // Without the shared index the measuring goes on, and the job fails at its end.
        let mut shared = match &self.objects.shared_index {
            Some(shared) => shared.catch_up().await,
            None => Ok(()),
        };
        let mut coverages = Vec::new();
        for (view, bounds, cut) in stages {
            let measuring = self.measuring(&view, cut, progress);
            let mut coverage = measuring
                .topic(&bounds, &earlier.next().unwrap_or_default())
                .await?;
            if !matches!(cut, Cut::Listing) {
                self.measure_for_listing(&bounds, &coverage.looked_up)
                    .await?;
            }
            shared = shared.and(measuring.share(&mut coverage).await);
            coverages.push(coverage);
        }
        shared.map(|()| self.memory.lock().coverages = coverages)
    }

    /// Those of a table's `pieces` that a listing in Parquet has too.
    async fn measure_for_listing(
        &self,
        bounds: &[Bounds],
        pieces: &[AuthorizedObject],
    ) -> Result<(), Error> {
        let listed = View::decoded(self.topic.clone(), FileFormat::Parquet);
        let width = listed.settings.object_offsets;
        let is_listed = |piece: &&AuthorizedObject| {
            let ObjectId {
                partition, range, ..
            } = piece.id();
            range.end - range.start <= width
                && range.end <= whole_cells(&bounds[*partition as usize].offsets, width).end
        };
        let all = pieces
            .iter()
            .filter(is_listed)
            .map(|piece| self.objects.measure_for_listing(piece, &listed));
        stream::iter(Vec::from_iter(all))
            .buffer_unordered(self.objects.permits.count())
            .try_collect()
            .await
    }

    fn measuring<'a>(
        &'a self,
        view: &'a Arc<View>,
        cut: Cut,
        progress: &'a Progress,
    ) -> Measuring<'a> {
        Measuring {
            objects: &self.objects,
            view,
            cut,
            trust: Trust::IfFresh,
            may_render: true,
            progress,
            columns: None,
            cut_at: &[],
        }
    }
}
