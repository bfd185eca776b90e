//! Makes the present snapshot of a topic, from as much of the last one as still holds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use jiff::Timestamp;
use moka::future::Cache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::archived::{ArchivedPart, lists};
use super::covering::{REFRESH_PATIENCE, cover_all, cover_quickly};
use super::files::{MetadataFiles, Written, within};
use super::latest::{self, Base, require_all_changes};
use super::manifests::{changed, with_starts};
use super::unmeasured::Unmeasured;
use crate::config::TopicSettings;
use crate::format::{Conformance, Listing, SchemaId, SchemaUsage, Snapshot, TableKind};
use crate::kafka::Bounds;
use crate::store::columns::Columns;
use crate::store::compaction::REST_FACTOR;
use crate::store::edges::Edges;
use crate::store::error::Error;
use crate::store::indexing::{Coverage, Measuring, Reason, Scheduler, retrying};
use crate::store::state::{State, TablePart};
use crate::store::tasks::blocking;
use crate::store::view::{Fingerprint, View};

/// DuckDB reads a table as of its transaction's start, which lies before the load that makes the snapshot.
const BACKDATING: Duration = Duration::from_secs(120);
/// A snapshot's 24 hours, and its grace at other gateways, count from its last load. An unchanged topic's loads store
/// their time only this often.
const NOTING_INTERVAL: Duration = Duration::from_secs(60);
const LOAD_IDLENESS: Duration = Duration::from_secs(900);

/// What a client is right on, beside measured files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Accepts {
    Measured,
    Unmeasured,
    /// It has its scans planned, and any manifest that it does read must be exact.
    Plans,
}

const ALL_ACCEPTS: [Accepts; 3] = [Accepts::Measured, Accepts::Unmeasured, Accepts::Plans];

pub(super) struct Loader {
    pub files: MetadataFiles,
    state: State,
    edges: Edges,
    scheduler: Arc<Scheduler>,
    last_loads: Cache<(Fingerprint, Accepts), Arc<Load>>,
    /// Until when each view is not refreshed, after a long refresh that changed nothing.
    rests: Mutex<HashMap<Fingerprint, Instant>>,
}

pub(super) struct Load {
    pub snapshot: Arc<Snapshot>,
    pub timestamp_ms: i64,
    pub columns: Columns,
    /// Of the files as their own records make them.
    pub coverage: Coverage,
    /// Of the files that the table lists, if some of those may be converted.
    converted: Option<Coverage>,
    /// A reload may change how the table is cut.
    settings: TopicSettings,
    column_sources: ColumnSources,
    bounds: Vec<Bounds>,
    /// The hash of its archived part, and what that adds to the columns.
    archived: (i64, SchemaUsage),
    unmeasured: Unmeasured,
    written: Written,
    /// A table of newest values has one.
    base: Option<Arc<Base>>,
    index_generation: u64,
    noted: Instant,
}

impl Load {
    pub fn listed(&self) -> &Coverage {
        self.converted.as_ref().unwrap_or(&self.coverage)
    }
}

/// All that a table's columns follow from.
#[derive(PartialEq)]
struct ColumnSources {
    read: SchemaUsage,
    latest: Option<SchemaId>,
    /// Empty where no record is unread.
    versions: Vec<SchemaId>,
}

impl Loader {
    pub fn new(
        memory_bytes: u64,
        state: &State,
        edges: &Edges,
        scheduler: &Arc<Scheduler>,
    ) -> Self {
        let size = |load: &Arc<Load>| {
            load.snapshot.size()
                + load.coverage.size()
                + load.converted.as_ref().map_or(0, Coverage::size)
                + load.unmeasured.size()
                + load.base.as_ref().map_or(0, |base| base.size())
        };
        Self {
            files: MetadataFiles::new(memory_bytes - memory_bytes / 4, state),
            state: state.clone(),
            edges: edges.clone(),
            scheduler: Arc::clone(scheduler),
            last_loads: within(memory_bytes / 4, LOAD_IDLENESS, size),
            rests: Mutex::default(),
        }
    }

    pub async fn free_expired(&self) {
        self.files.free_expired().await;
        self.last_loads.run_pending_tasks().await;
        self.rests.lock().retain(|_, until| *until > Instant::now());
    }

    /// Whether the view's overdue measurements are to be taken again now.
    pub fn may_refresh(&self, view: &View) -> bool {
        let is_resting = self.rests.lock().contains_key(&view.fingerprint());
        !is_resting && !self.scheduler.is_running(&view.topic, Reason::SlowLoad)
    }

    /// Loads a measured table without any hurry. Where no cheap check can vouch for one that is `overdue`, this reads it all
    /// again, and the rest keeps that from becoming a steady load on the brokers.
    pub async fn refresh(
        &self,
        measuring: Measuring<'_>,
        overdue: Option<Arc<Load>>,
    ) -> Result<(), Error> {
        let began = Instant::now();
        let load = self.load(measuring, Accepts::Measured).await?;
        if began.elapsed() > REFRESH_PATIENCE
            && overdue.is_some_and(|overdue| load.coverage.confirms(&overdue.coverage))
        {
            let until = Instant::now() + began.elapsed() * REST_FACTOR;
            self.rests
                .lock()
                .insert(measuring.view.fingerprint(), until);
        }
        Ok(())
    }

    pub async fn load(
        &self,
        measuring: Measuring<'_>,
        accepts: Accepts,
    ) -> Result<Arc<Load>, Error> {
        let load = retrying(|| Box::pin(self.attempt(measuring, accepts))).await?;
        if load.coverage.is_overdue {
            self.state
                .grace()
                .note_overdue_load(measuring.view.fingerprint());
        }
        self.files.keep(measuring.view, &load.snapshot).await;
        Ok(load)
    }

    /// The load that was last made or renewed for any client.
    pub async fn newest_load(&self, view: &View) -> Option<Arc<Load>> {
        let loads = join_all(ALL_ACCEPTS.map(|accepts| self.last_load(view, accepts))).await;
        loads.into_iter().flatten().max_by_key(|load| load.noted)
    }

    pub async fn forget_loads(&self, view: &View) {
        for accepts in ALL_ACCEPTS {
            self.last_loads
                .invalidate(&(view.fingerprint(), accepts))
                .await;
        }
    }

    async fn last_load(&self, view: &View, accepts: Accepts) -> Option<Arc<Load>> {
        let last = self.last_loads.get(&(view.fingerprint(), accepts)).await;
        last.filter(|it| it.settings == view.settings)
    }

    /// The offsets that the table takes from Kafka at this moment, and what it takes from the archive. The index is by then
    /// as recent as any other gateway's was.
    pub async fn extent(
        &self,
        measuring: Measuring<'_>,
    ) -> Result<(Vec<Bounds>, ArchivedPart), Error> {
        let view = measuring.view;
        let bounds = async {
            let all = view.topic.all_bounds().await?;
            let mut bounds = measuring
                .within_table_window(&self.edges, all.clone())
                .await?;
            let archived = Box::pin(ArchivedPart::find(measuring, &all, &mut bounds)).await?;
            Ok((bounds, archived))
        };
        let catch_up = async {
            match &measuring.objects.shared_index {
                Some(shared) => shared.catch_up().await,
                None => Ok(()),
            }
        };
        // Renders need the policy, and asking for it here saves them a round trip.
        Ok(tokio::try_join!(bounds, catch_up, view.cleanup())?.0)
    }

    async fn cover(
        &self,
        measuring: Measuring<'_>,
        accepts: Accepts,
        bounds: &[Bounds],
        earlier: &Coverage,
    ) -> Result<Coverage, Error> {
        match accepts {
            // The first run over the files has had its chance to refresh them.
            Accepts::Measured => {
                let may_refresh =
                    || measuring.columns.is_none() && self.may_refresh(measuring.view);
                Box::pin(cover_all(measuring, bounds, earlier, may_refresh)).await
            }
            Accepts::Unmeasured | Accepts::Plans => {
                Box::pin(cover_quickly(measuring, bounds, earlier)).await
            }
        }
    }

    /// Goes over the files again, now that the table's `columns` are known. `None` if all have those as they are.
    async fn cover_converted(
        &self,
        (measuring, columns): (Measuring<'_>, &Columns),
        accepts: Accepts,
        bounds: &[Bounds],
        earlier: &Coverage,
    ) -> Result<Option<Coverage>, Error> {
        if !columns.may_convert(measuring.view).await? {
            return Ok(None);
        }
        measuring.progress.restart(bounds);
        let coverage = self
            .cover(measuring.converting_to(columns), accepts, bounds, earlier)
            .await?;
        // It may have measured more than the first run did.
        match columns
            .conformance(measuring.view, &coverage.usage())
            .await?
        {
            Conformance::Conflicting => Err(changed(measuring.view)),
            Conformance::AsIs | Conformance::Converted => Ok(Some(coverage)),
        }
    }

    async fn attempt(
        &self,
        measuring: Measuring<'_>,
        accepts: Accepts,
    ) -> Result<Arc<Load>, Error> {
        let view = measuring.view;
        let latest = async { Ok(view.latest_schema().await) };
        let (extent, latest) = tokio::try_join!(self.extent(measuring), latest)?;
        let (last, index_generation) =
            (self.last_load(view, accepts).await, self.state.generation());
        let base = last.as_ref().and_then(|it| it.base.clone());
        let kept = base
            .as_ref()
            .and_then(|it| it.extent_for(&extent.0, &extent.1));
        let mut base = base.filter(|_| kept.is_some());
        let (bounds, archived) = kept.unwrap_or(extent);
        measuring.progress.restart(&bounds);
        // The grace begins before the measuring, so that no sweep takes a file from under it.
        let offsets = Vec::from_iter(bounds.iter().map(|one| one.offsets.clone()));
        (self.state.grace()).note_load(view.fingerprint(), SystemTime::now(), &offsets);

        let cut_at = base
            .as_ref()
            .map(|base| base.ends.clone())
            .unwrap_or_default();
        let measuring = Measuring {
            cut_at: &cut_at,
            ..measuring
        };
        let no_coverage = Coverage::default();
        let earlier = last.as_ref().map_or(&no_coverage, |it| &it.coverage);
        let mut coverage = self.cover(measuring, accepts, &bounds, earlier).await?;
        let same_archived = last
            .as_ref()
            .map(|it| &it.archived)
            .filter(|it| it.0 == archived.hash());
        let archived_usage = match same_archived {
            Some((_, usage)) => usage.clone(),
            None => Box::pin(archived.usage(measuring)).await?,
        };
        let mut read = archived_usage.clone();
        read.include_values_of(&coverage.usage());
        let column_sources = ColumnSources {
            read,
            latest,
            versions: match coverage.unmeasured.is_empty() {
                true => Vec::new(),
                false => view.schema_versions().await,
            },
        };
        let same_columns = last
            .as_ref()
            .filter(|last| last.column_sources == column_sources);
        if let Some(last) = same_columns
            && same_archived.is_some()
            && coverage.looked_up.is_empty()
            && (
                &last.bounds,
                &last.coverage.unmeasured,
                last.index_generation,
            ) == (&bounds, &coverage.unmeasured, index_generation)
            && last.listed().unmeasured == coverage.unmeasured
            && last.noted.elapsed() < NOTING_INTERVAL
        {
            return Ok(Arc::clone(last));
        }

        let ColumnSources { read, versions, .. } = &column_sources;
        let columns = match same_columns.filter(|_| !versions.is_empty()) {
            // Finding the versions that do not clash can take many tries.
            Some(last) => last.columns.clone(),
            None => Columns::with_versions(view, read.clone(), latest, versions).await?,
        };
        let schema_key = columns.table.schema_key();
        let last = last.filter(|last| last.columns.table.schema_key() == schema_key);
        let converting = view.converting_to(&columns.table).fingerprint();
        (self.state.grace()).note_load(converting, SystemTime::now(), &offsets);
        let earlier = last.as_ref().and_then(|it| it.converted.as_ref());
        let mut converted = self
            .cover_converted(
                (measuring, &columns),
                accepts,
                &bounds,
                earlier.unwrap_or(&no_coverage),
            )
            .await?;
        let listed = converted.as_ref().unwrap_or(&coverage);
        let (mut unmeasured, mut written) = Default::default();
        let (mut listing, mut parts) = (Listing::Deferred(Vec::new()), Vec::new());
        let all = with_starts(offsets.clone(), &archived.starts);
        if view.options.table() == TableKind::Latest {
            require_all_changes(view, &columns, &all)?;
            let built = latest::build(
                (&self.files, &self.state),
                (measuring, &columns),
                (&bounds, listed, &archived),
                base,
            );
            let Some(built) = Box::pin(built).await? else {
                self.forget_loads(view).await;
                return Err(changed(view));
            };
            (listing, parts, base) = (built.listing, built.parts, Some(built.base));
        } else if accepts != Accepts::Plans || listed.unmeasured.is_empty() {
            let (earlier_lists, earlier_written) = last
                .as_ref()
                .map_or((&unmeasured, &written), |it| (&it.unmeasured, &it.written));
            let lists = Unmeasured::next(
                earlier_lists,
                &self.state,
                measuring,
                (&bounds, listed),
                schema_key,
            )
            .await?;
            let parts = (&bounds[..], listed, &lists);
            (listing, written) =
                (self
                    .files
                    .write_manifests(measuring, &columns, parts, earlier_written))
                .await?;
            unmeasured = lists;
        }
        if base.is_none() {
            let lists = archived.lists(view, &columns).await?;
            let manifests = Box::pin(lists::manifests(
                (&self.files, measuring.objects),
                view,
                &columns,
                lists,
            ));
            listing.put_first(manifests.await?.into_iter().flatten());
        }
        let table = Arc::clone(&columns.table);
        let (snapshot, listing) = blocking(move || (table.snapshot(all, &listing), listing)).await;
        let snapshot = Arc::new(snapshot?);

        let timestamp_ms = match self.files.parts.get(view, snapshot.id).await? {
            Some(TablePart::Snapshot { timestamp_ms, .. }) => timestamp_ms,
            _ => (Timestamp::now() - BACKDATING).as_millisecond(),
        };
        let described = TablePart::Snapshot {
            offsets,
            leader_epochs: bounds.iter().map(|one| one.leader_epoch).collect(),
            schema_key,
            timestamp_ms,
            listing: (!listed.is_whole() || base.is_some() || !archived.starts.is_empty())
                .then_some(listing),
            starts: archived.starts.clone(),
        };
        parts.extend([
            (schema_key, TablePart::Schema(columns.usage.clone().into())),
            (snapshot.id, described),
        ]);
        // A list that an earlier load stored is lost if the index has been replaced since.
        let stored = last
            .as_ref()
            .filter(|last| last.index_generation == index_generation);
        let new_lists = (unmeasured.lists.iter())
            .filter(|list| stored.is_none_or(|it| !it.unmeasured.lists.contains(list)));
        parts
            .extend(new_lists.map(|(hash, list)| (*hash, TablePart::Unmeasured(Arc::clone(list)))));
        let mut pieces = std::mem::take(&mut coverage.looked_up);
        pieces.extend(converted.iter_mut().flat_map(|it| it.looked_up.drain(..)));
        self.files
            .parts
            .store(measuring.objects, view, pieces, parts)
            .await?;

        let load = Arc::new(Load {
            snapshot,
            timestamp_ms,
            columns,
            coverage,
            converted,
            settings: view.settings.clone(),
            column_sources,
            bounds,
            archived: (archived.hash(), archived_usage),
            unmeasured,
            written,
            base,
            index_generation,
            noted: Instant::now(),
        });
        (self
            .last_loads
            .insert((view.fingerprint(), accepts), Arc::clone(&load)))
        .await;
        Ok(load)
    }
}
