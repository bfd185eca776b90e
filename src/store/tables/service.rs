//! What an engine asks of a table: a load within its patience, and then the metadata files.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::try_join_all;
use tokio::time::{Instant, timeout_at};

use super::archived::{history, lists, reads};
use super::first_read::{FirstReads, Read, describe};
use super::latest::{self, BUILT, NewestFile};
use super::load::{Accepts, Load, Loader};
use super::manifests::{changed, no_time_travel};
use super::planner::{Planned, Planner, Scan};
use crate::config::TableFiles;
use crate::format::{ManifestName, MetadataPath, Span, TableKind, Unreadable, guard};
use crate::store::access::{Ask, AuthorizedTopic, alias};
use crate::store::compaction::Pass;
use crate::store::edges::Edges;
use crate::store::error::Error;
use crate::store::indexing::{Measuring, Progress, Reason, Scheduler};
use crate::store::keys::{ArchivedKey, Key, UnmeasuredKey};
use crate::store::objects::{Content, Object, Objects, Reads, Trust};
use crate::store::state::{ScanRequest, State};
use crate::store::tasks::Tasks;
use crate::store::view::View;

pub(in crate::store) struct Tables {
    loader: Arc<Loader>,
    planner: Planner,
    first_reads: FirstReads,
    scheduler: Arc<Scheduler>,
    state: State,
}

#[derive(Clone, Copy)]
pub(crate) struct TableName<'a> {
    pub topic: &'a str,
    pub kind: TableKind,
}

/// That of the topic's records.
impl<'a> From<&'a str> for TableName<'a> {
    fn from(topic: &'a str) -> Self {
        let kind = TableKind::Records;
        Self { topic, kind }
    }
}

/// The client that loads a table.
#[derive(Clone, Copy)]
pub(crate) struct TableReader {
    pub accepts: Accepts,
    /// How long it waits for an answer.
    pub patience: Duration,
    /// An error for a manifest list would hang it.
    pub needs_stand_ins: bool,
}

pub(crate) struct LoadedTable {
    /// The topic's alias, under which all of the table's files lie.
    pub bucket: String,
    pub metadata_location: String,
    /// JSON.
    pub metadata: Bytes,
    pub is_measured: bool,
}

impl Tables {
    pub fn new(
        memory_bytes: u64,
        state: &State,
        edges: &Edges,
        scheduler: &Arc<Scheduler>,
        tasks: &Tasks,
    ) -> Self {
        let loader = Arc::new(Loader::new(memory_bytes, state, edges, scheduler));
        Self {
            planner: Planner::new(&loader, state, tasks),
            first_reads: FirstReads::new(tasks),
            scheduler: Arc::clone(scheduler),
            state: state.clone(),
            loader,
        }
    }

    /// Frees the memory of what has expired, which otherwise waits for the next load.
    pub async fn free_expired(&self) {
        self.loader.free_expired().await;
    }

    /// Kafka's verdict on the `topic` counts towards the engine's patience too.
    pub async fn load(
        &self,
        objects: &Objects,
        (topic, kind): (
            impl Future<Output = Result<AuthorizedTopic, Error>>,
            TableKind,
        ),
        TableReader {
            accepts,
            patience,
            needs_stand_ins,
        }: TableReader,
    ) -> Result<LoadedTable, Error> {
        let (deadline, no_answer) = (Instant::now() + patience, || no_answer(objects, patience));
        let view = View::of_table(
            timeout_at(deadline, topic)
                .await
                .map_err(|_| no_answer())??,
            kind,
        );
        let bucket = alias(view.topic.name());
        if kind == TableKind::Archive {
            let loaded = timeout_at(
                deadline,
                history::load((&self.loader.files, objects), &view, needs_stand_ins),
            )
            .await;
            let (metadata_location, metadata) = loaded.map_err(|_| no_answer())??;
            return Ok(LoadedTable {
                bucket,
                metadata_location,
                metadata,
                is_measured: true,
            });
        }
        let accepts = match view.settings.table_files {
            _ if kind == TableKind::Latest => Accepts::Measured,
            TableFiles::Measured => Accepts::Measured,
            TableFiles::Auto | TableFiles::Unmeasured => accepts,
        };
        let load = self
            .load_by((deadline, patience), objects, &view, accepts)
            .await?;
        let (metadata_location, metadata) = load.snapshot.metadata_file(load.timestamp_ms);
        Ok(LoadedTable {
            bucket,
            metadata_location,
            metadata,
            is_measured: load.listed().unmeasured.is_empty(),
        })
    }

    /// The files of its table of newest values. If that is not ready in time, the error says how far it has come.
    pub async fn newest_files(
        &self,
        objects: &Objects,
        topic: &AuthorizedTopic,
        patience: Duration,
    ) -> Result<Vec<NewestFile>, Error> {
        let (view, progress) = (
            View::of_table(topic.clone(), TableKind::Latest),
            Progress::default(),
        );
        let deadline = (Instant::now() + patience, patience);
        let load = Box::pin(self.load_by(deadline, objects, &view, Accepts::Measured)).await?;
        let (files, measuring) = (
            &self.loader.files,
            Measuring::for_table(objects, &view, Trust::IfFresh, &progress),
        );
        let planned =
            latest::plan(files, measuring, load.snapshot.id, &ScanRequest::default()).await?;
        latest::with_dead_rows(files, measuring, &planned).await
    }

    /// Whether its table of newest values has been loaded within the last day, here or at a gateway that shares the index.
    pub async fn has_built_latest(&self, topic: AuthorizedTopic) -> Result<bool, Error> {
        let view = View::of_table(topic, TableKind::Latest);
        Ok(self.loader.files.parts.get(&view, BUILT).await?.is_some())
    }

    /// With a `patience`, it may have the client ask again later.
    pub async fn plan(
        &self,
        objects: &Objects,
        (topic, kind): (AuthorizedTopic, TableKind),
        scan: Scan,
        patience: Option<Duration>,
    ) -> Result<Planned, Error> {
        self.planner
            .plan(objects, View::of_table(topic, kind), scan, patience)
            .await
    }

    /// The view that a key names, be it an S3 object or a table's file.
    pub async fn view_of(
        &self,
        objects: &Objects,
        topic: AuthorizedTopic,
        key: &Key,
    ) -> Result<Arc<View>, Error> {
        match key.content {
            Some(content) => {
                Box::pin(self.loader.files.view_of(
                    objects,
                    &View::of_table(topic, key.table),
                    content,
                ))
                .await
            }
            None => View::new(topic, key.format, key.raw),
        }
    }

    /// This reads nothing, and so can be answered at once.
    pub fn describe_unmeasured(&self, _: &AuthorizedTopic, key: &UnmeasuredKey) -> Object {
        describe(key)
    }

    pub async fn unmeasured(
        &self,
        reads: &Reads,
        topic: AuthorizedTopic,
        key: &UnmeasuredKey,
        ask: Ask,
    ) -> Result<(Object, Content), Error> {
        let (files, view) = (
            &self.loader.files,
            &View::of_table(topic, TableKind::Records),
        );
        self.first_reads
            .get(Read {
                reads,
                files,
                view,
                key,
                ask,
            })
            .await
    }

    /// `None` unless it can be described without its bytes.
    pub async fn describe_archived(
        &self,
        objects: &Objects,
        (topic, kind): (AuthorizedTopic, TableKind),
        key: &ArchivedKey,
    ) -> Result<Option<Object>, Error> {
        reads::describe_converted(objects, &View::of_table(topic, kind), key).await
    }

    pub async fn archived(
        &self,
        reads: &Reads,
        (topic, kind): (AuthorizedTopic, TableKind),
        key: &ArchivedKey,
    ) -> Result<(Object, Content), Error> {
        reads::get(&self.loader.files, reads, &View::of_table(topic, kind), key).await
    }

    /// A metadata file, a manifest list, a manifest or a delete file, by its path within the table.
    pub async fn file(
        &self,
        objects: &Objects,
        (topic, kind): (AuthorizedTopic, TableKind),
        path: &str,
        ask: Ask,
    ) -> Result<Bytes, Error> {
        if let Some(why) = Unreadable::of(path) {
            return Err(refusal(why, topic.name()));
        }
        let view = View::of_table(topic, kind);
        let caught_up = match &objects.shared_index {
            Some(shared) if ask == Ask::Afresh => shared.catch_up().await,
            _ => Ok(()),
        };
        // Without the shared index, nobody can say that a file does not exist.
        let answer = self.file_or_stand_in(objects, view, path, ask).await;
        answer.map_err(|error| caught_up.err().unwrap_or(error))
    }

    async fn file_or_stand_in(
        &self,
        objects: &Objects,
        view: Arc<View>,
        path: &str,
        ask: Ask,
    ) -> Result<Bytes, Error> {
        let files = &self.loader.files;
        let parsed = MetadataPath::parse(path);
        if view.options.table() == TableKind::Archive
            && !matches!(parsed, Some(MetadataPath::Archived(..)))
        {
            return Box::pin(history::file((files, objects), &view, path)).await;
        }
        // A stand-in fails the query, so it is the last resort, for when a fresh look has not helped.
        let needs_stand_in = |error: &Error| {
            let is_refusal = matches!(
                error,
                Error::Denied(_) | Error::LoginRefused(_) | Error::NoSuchBucket(_)
            );
            !is_refusal && (ask == Ask::Afresh || !matches!(error, Error::NoSuchKey(_)))
        };
        match parsed.ok_or_else(|| changed(&view))? {
            MetadataPath::Manifest(name) => match self.manifest(objects, &view, &name, ask).await {
                Err(error) if needs_stand_in(&error) => {
                    tracing::info!(topic = view.topic.name(), %error, "a manifest gets a stand-in");
                    files.manifest_stand_in(&view, name).await
                }
                answer => answer,
            },
            MetadataPath::Archived(hash, size) => {
                match Box::pin(lists::manifest((files, objects), &view, path, hash)).await {
                    Err(error) if needs_stand_in(&error) => {
                        lists::stand_in(files, &view, (hash, size), error).await
                    }
                    answer => answer,
                }
            }
            MetadataPath::Unmeasured(hash) => files.unmeasured_manifest(&view, path, hash).await,
            MetadataPath::DeleteList(hash) => files.delete_manifest(&view, path, hash).await,
            MetadataPath::Deletes(hash) => files.delete_file(&view, path, hash).await,
            MetadataPath::Guard => Ok(guard()),
            MetadataPath::OfSnapshot(id) => match files.snapshot(objects, &view, id).await {
                Ok(snapshot) if snapshot.has_deferred(path) => {
                    files.deferred_list(objects, &view, id, path).await
                }
                Err(error) if needs_stand_in(&error) => files.list_stand_in(&view, id, path).await,
                snapshot => snapshot?.file(path).ok_or_else(|| changed(&view)),
            },
        }
    }

    /// A manifest holds least and greatest values. They must go when their records have, once the grace is over.
    async fn manifest(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        name: &ManifestName,
        ask: Ask,
    ) -> Result<Bytes, Error> {
        let checks = name.parts.iter().map(|part| async move {
            let Span {
                partition,
                ref offsets,
                ..
            } = part.span;
            let is_readable = async {
                let bounds = view.topic.bounds(partition, ask).await?;
                Ok::<_, Error>(bounds.start <= offsets.start && offsets.end <= bounds.end)
            };
            let records = view.object(partition, offsets.clone());
            let has_grace = self.state.grace().covers(records.id(), SystemTime::now());
            match has_grace || is_readable.await? {
                true => Ok(()),
                false => Err(changed(view)),
            }
        });
        try_join_all(checks).await?;
        self.loader.files.manifest(objects, view, name).await
    }

    /// The `deadline` is where the client's `patience` ends. What is not measured by then is measured in the background.
    async fn load_by(
        &self,
        (deadline, patience): (Instant, Duration),
        objects: &Objects,
        view: &Arc<View>,
        accepts: Accepts,
    ) -> Result<Arc<Load>, Error> {
        let (pass, progress) = (objects.passes().begin(view), Progress::default());
        let measuring = Measuring::for_table(objects, view, Trust::IfConsistent, &progress);
        let Ok(load) = timeout_at(deadline, self.loader.load(measuring, accepts)).await else {
            let (done, total) = (progress.done.into_inner(), progress.total.into_inner());
            if total == 0 || accepts != Accepts::Measured {
                return Err(no_answer(objects, patience));
            }
            self.go_on_measuring(objects, view, pass, None);
            return Err(being_measured(view, (done, total), patience).await);
        };
        let load = load?;
        if load.coverage.is_overdue && self.loader.may_refresh(view) {
            self.go_on_measuring(objects, view, pass, Some(Arc::clone(&load)));
        }
        Ok(load)
    }

    /// Hands the rest of a load's pass to the scheduler.
    fn go_on_measuring(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        pass: Pass,
        overdue: Option<Arc<Load>>,
    ) {
        let (loader, objects, measured) =
            (Arc::clone(&self.loader), objects.clone(), Arc::clone(view));
        (self.scheduler).start(&view.topic, Reason::SlowLoad, |job| async move {
            let _pass = pass;
            let measuring =
                Measuring::for_table(&objects, &measured, Trust::IfFresh, &job.progress);
            loader.refresh(measuring, overdue).await
        });
    }
}

async fn being_measured(view: &View, (done, total): (u64, u64), patience: Duration) -> Error {
    let registry = registry_outage(view, patience).await.unwrap_or_default();
    if view.options.table() == TableKind::Latest {
        return Error::Unavailable(format!(
            "{registry}The newest values of {:?} are being found: {done} of {total} offsets so far. That goes on, so try again later.",
            view.topic.name(),
        ));
    }
    // What is measured ahead has all columns.
    let ahead = match view.options.is_redacted() {
        true => "",
        false => "measure it ahead with `sakia index` or index.follow, or ",
    };
    let quicker = match view.settings.table_files {
        TableFiles::Measured => {
            "Without table.files = \"measured\", most engines would not have to wait."
        }
        TableFiles::Auto | TableFiles::Unmeasured => {
            "DuckDB, Spark, Trino and ClickHouse do not have to wait, nor does PyIceberg with warehouse=\"scan-planning\"."
        }
    };
    Error::Unavailable(format!(
        "{registry}The table {:?} is being measured: {done} of {total} offsets so far. That goes on, so try again later. \
         {quicker} An operator can also {ahead}narrow it with table.window.ms.",
        view.topic.name(),
    ))
}

/// A sentence to put before the error of a load that ran out of time, if the registry has been away for most of it.
async fn registry_outage(view: &View, patience: Duration) -> Option<String> {
    let silence = view.registry()?.unanswered_for().await?;
    (silence > patience / 2).then(|| {
        format!(
            "The schema registry has given no answer for {} s, and records with new schemas wait for it. Run `sakia \
             check`. ",
            silence.as_secs()
        )
    })
}

fn refusal(why: Unreadable, table: &str) -> Error {
    Error::NoSuchKey(match why {
        Unreadable::Past => no_time_travel(table),
        Unreadable::Expired => history::too_early(table),
        Unreadable::Archived => format!(
            "Records of this snapshot of {table:?} have been erased from its archive, or the archive's store gives no \
             answer. Load the table again."
        ),
        Unreadable::Gone => format!(
            "This snapshot of {table:?} can no longer be read, most likely since retention or compaction has taken some \
             of its records. Load the table again."
        ),
    })
}

fn no_answer(objects: &Objects, patience: Duration) -> Error {
    let or_archive = objects
        .archives
        .as_ref()
        .map_or("", |_| ", or the archive's store,");
    Error::Unavailable(format!(
        "Kafka{or_archive} gave no answer within {patience:?}. Run `sakia check`."
    ))
}
