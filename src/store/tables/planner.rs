//! Runs scans' plans: within a client's patience, and on until it polls again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use tokio::time::timeout;

use super::archived::{history, lists};
use super::latest;
use super::load::{Accepts, Loader};
use super::manifests::{bounds_of, no_time_travel};
use super::plan::{PlannedFile, filter_of, plan};
use super::unmeasured::millis;
use crate::format::{Listing, Manifest, MetadataPath, PAST_SNAPSHOT_ID, TableKind};
use crate::kafka::Bounds;
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::indexing::{Measuring, Progress, retrying};
use crate::store::objects::{Objects, Trust};
use crate::store::render::{Priority, SingleFlight};
use crate::store::state::{GRACE, ScanRequest, State, TablePart, part_hash};
use crate::store::tasks::Tasks;
use crate::store::view::{Fingerprint, View};

pub(crate) enum Scan {
    New(ScanRequest),
    /// By the id that [`Planned::Later`] gave.
    Submitted(i64),
}

pub(crate) enum Planned {
    Done {
        request: ScanRequest,
        id: i64,
        files: Arc<[PlannedFile]>,
    },
    Later {
        id: i64,
    },
    Unknown,
}

pub(super) struct Planner {
    loader: Arc<Loader>,
    state: State,
    /// By view and plan id. A plan that is done is not kept, since the index makes it again quickly.
    polled: SingleFlight<(Fingerprint, i64), Arc<[PlannedFile]>>,
}

impl Planner {
    pub fn new(loader: &Arc<Loader>, state: &State, tasks: &Tasks) -> Self {
        Self {
            loader: Arc::clone(loader),
            state: state.clone(),
            polled: SingleFlight::new(tasks.clone()),
        }
    }

    pub async fn plan(
        &self,
        objects: &Objects,
        view: Arc<View>,
        scan: Scan,
        patience: Option<Duration>,
    ) -> Result<Planned, Error> {
        let (request, is_new) = match scan {
            Scan::New(request) if request.snapshot_id.is_some() => (request, true),
            Scan::New(request) => (
                ScanRequest {
                    nonce: rand::random(),
                    ..request
                },
                true,
            ),
            Scan::Submitted(id) => match self
                .loader
                .files
                .parts
                .get_shared(objects, &view, id)
                .await?
            {
                Some(TablePart::Scan(request)) => (request, false),
                _ => return Ok(Planned::Unknown),
            },
        };
        let id = part_hash(&request);
        let work = Work {
            loader: Arc::clone(&self.loader),
            state: self.state.clone(),
            objects: objects.clone(),
            view: Arc::clone(&view),
            request: request.clone(),
        };
        let Some(patience) = patience else {
            let files = work.run().await?;
            return Ok(Planned::Done { request, id, files });
        };
        let key = (view.fingerprint(), id);
        let (start, quota) = (|(), _| work.clone().run(), view.topic.quota());
        let shared = (self.polled).share(&key, quota, Priority::Measure, || async {}, start);
        match timeout(patience, shared).await {
            Ok(files) => Ok(Planned::Done {
                request,
                id,
                files: files?,
            }),
            Err(_) if !is_new => Ok(Planned::Later { id }),
            Err(_) => {
                let parts = vec![(id, TablePart::Scan(request))];
                (self
                    .loader
                    .files
                    .parts
                    .store(objects, &view, Vec::new(), parts))
                .await?;
                Ok(Planned::Later { id })
            }
        }
    }
}

/// What a scan of a table of all records is planned over.
struct Extent {
    columns: Columns,
    /// Those of Kafka's part.
    bounds: Vec<Bounds>,
    /// Manifests, among which are those of the archive's part.
    archived: Vec<Manifest>,
}

#[derive(Clone)]
struct Work {
    loader: Arc<Loader>,
    state: State,
    objects: Objects,
    view: Arc<View>,
    request: ScanRequest,
}

impl Work {
    async fn run(self) -> Result<Arc<[PlannedFile]>, Error> {
        let (_pass, progress) = (self.objects.passes().begin(&self.view), Progress::default());
        let measuring = Measuring::for_table(&self.objects, &self.view, Trust::IfFresh, &progress);
        let has_tried = AtomicBool::new(false);
        let attempt = || Box::pin(self.attempt(measuring, has_tried.swap(true, Ordering::Relaxed)));
        Ok(retrying(attempt).await?.into())
    }

    async fn attempt(
        &self,
        measuring: Measuring<'_>,
        is_retry: bool,
    ) -> Result<Vec<PlannedFile>, Error> {
        let planned = match (self.view.options.table(), self.request.snapshot_id) {
            (TableKind::Archive, _) => {
                return history::plan(
                    (&self.loader.files, &self.objects),
                    &self.view,
                    &self.request,
                )
                .await;
            }
            (_, Some(PAST_SNAPSHOT_ID)) => {
                return Err(Error::InvalidArgument(no_time_travel(
                    self.view.topic.name(),
                )));
            }
            (TableKind::Latest, _) => return self.of_latest(measuring).await,
            (TableKind::Records, Some(id)) => {
                return self
                    .of_records(measuring, self.snapshot(id, is_retry).await?)
                    .await;
            }
            (TableKind::Records, None) => {
                async {
                    self.of_records(measuring, self.present(measuring).await?)
                        .await
                }
                .await
            }
        };
        // The client's next load may go to another gateway, and must still mend this.
        if let Err(Error::InvalidArgument(_)) = planned {
            self.loader.forget_loads(&self.view).await;
        }
        planned
    }

    async fn of_records(
        &self,
        measuring: Measuring<'_>,
        Extent {
            columns,
            bounds,
            archived,
        }: Extent,
    ) -> Result<Vec<PlannedFile>, Error> {
        let offsets = Vec::from_iter(bounds.iter().map(|one| one.offsets.clone()));
        for view in [&self.view, &self.view.converting_to(&columns.table)] {
            (self.state.grace()).note_load(view.fingerprint(), SystemTime::now(), &offsets);
        }
        let (filter, mut planned) = (filter_of(&columns, &self.request)?, Vec::new());
        for manifest in archived {
            if let Some(MetadataPath::Archived(hash, _)) = MetadataPath::parse(&manifest.path) {
                let files = lists::files_for_scan(
                    (&self.loader.files, &self.objects),
                    &self.view,
                    hash,
                    &filter,
                )
                .await?;
                planned.extend(
                    files
                        .iter()
                        .filter_map(|file| file.planned(&columns.table.location, &filter)),
                );
            }
        }
        planned.extend(plan(measuring, &columns, &bounds, &self.request).await?);
        Ok(planned)
    }

    /// Any row can be superseded from anywhere, so no filter spares such a table its load.
    async fn of_latest(&self, measuring: Measuring<'_>) -> Result<Vec<PlannedFile>, Error> {
        let id = match self.request.snapshot_id {
            Some(id) => id,
            None => {
                self.loader
                    .load(measuring, Accepts::Measured)
                    .await?
                    .snapshot
                    .id
            }
        };
        latest::plan(&self.loader.files, measuring, id, &self.request).await
    }

    /// The client does not say which load it made, so the columns are those of the last one.
    async fn present(&self, measuring: Measuring<'_>) -> Result<Extent, Error> {
        let load = match self.loader.newest_load(&self.view).await {
            Some(load) => load,
            None => self.loader.load(measuring, Accepts::Plans).await?,
        };
        let (columns, (bounds, archived)) =
            (load.columns.clone(), self.loader.extent(measuring).await?);
        let wanted = archived.lists(&self.view, &columns).await?;
        let manifests = lists::manifests(
            (&self.loader.files, &self.objects),
            &self.view,
            &columns,
            wanted,
        )
        .await?;
        let archived = manifests.into_iter().flatten().collect();
        Ok(Extent {
            columns,
            bounds,
            archived,
        })
    }

    /// A retry takes compacted partitions up to their present ends, since the cleaner may have left no way to the snapshot's.
    async fn snapshot(&self, id: i64, is_retry: bool) -> Result<Extent, Error> {
        let (files, view) = (&self.loader.files, &self.view);
        let name = view.topic.name();
        let Some(TablePart::Snapshot {
            offsets,
            leader_epochs,
            schema_key,
            timestamp_ms,
            listing,
            ..
        }) = files.parts.get_shared(&self.objects, view, id).await?
        else {
            return Err(Error::InvalidArgument(format!(
                "The table {name:?} has had no snapshot {id} in the last 24 hours. Load it again."
            )));
        };
        let is_old = timestamp_ms < millis(SystemTime::now() - GRACE);
        let mut bounds = bounds_of(offsets, leader_epochs);
        let has_grown = (is_old || is_retry) && self.extend_if_compacted(&mut bounds).await?;
        if is_old && has_grown {
            return Err(Error::InvalidArgument(format!(
                "Compaction may have taken rows of the snapshot {id} of {name:?}. Load the table again."
            )));
        }
        let columns = files.columns(view, schema_key).await?;
        let archived = listing
            .as_ref()
            .map(Listing::manifests)
            .unwrap_or_default()
            .to_vec();
        Ok(Extent {
            columns,
            bounds,
            archived,
        })
    }

    /// A record past these `bounds` lets the cleaner take its key's last value within them. Says whether there is any.
    async fn extend_if_compacted(&self, bounds: &mut [Bounds]) -> Result<bool, Error> {
        let (cleanup, present) =
            tokio::try_join!(self.view.cleanup(), self.view.topic.all_bounds())?;
        let mut has_grown = false;
        for ((partition, then), now) in (0..).zip(bounds).zip(present) {
            if now.offsets.end > then.offsets.end
                && (self.objects.freshness()).may_lose_tombstones(&self.view, partition, cleanup)
            {
                (then.offsets.end, has_grown) = (now.offsets.end, true);
            }
        }
        Ok(has_grown)
    }
}
