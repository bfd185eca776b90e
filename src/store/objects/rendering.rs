//! Has an object rendered, once for all who wait for it, and stores the result.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::freshness::Trust;
use super::stored::{Found, Objects, Stored, find_on_disk};
use crate::format::SchemaUsage;
use crate::kafka::Cleanup;
use crate::store::compaction::cutoff;
use crate::store::error::Error;
use crate::store::render::{Job, Oversized, Permit, Priority, ReadAhead, Render, Rendered, Reuse};
use crate::store::state::{Disk, Fit, IndexEntry, Measurement, Oversize};
use crate::store::view::AuthorizedObject;

/// What a caller asks of a render.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub priority: Priority,
    pub fit: Fit,
    pub trust: Trust,
}

impl Demand {
    pub fn whole(priority: Priority) -> Self {
        Self {
            priority,
            fit: Fit::Whole,
            trust: Trust::IfFresh,
        }
    }
}

/// What a render starts with. Each user has only so many of either, and so cannot pile up work.
enum Turn {
    Permit(Permit),
    ReadAhead(ReadAhead),
}

impl Objects {
    /// `rejected` is what the index held when the caller found it wanting.
    pub(super) async fn render(
        &self,
        object: &AuthorizedObject,
        rejected: Option<Arc<Measurement>>,
        priority: Priority,
    ) -> Result<Stored, Error> {
        let rendered = self.render_for(object, rejected, Demand::whole(priority));
        rendered.await?.map_err(|oversized| oversized.error)
    }

    /// Renders a range for an archive. Nothing else will read it, so it is not shared, and neither the index nor the cache
    /// gets it.
    pub async fn render_unpublished(
        &self,
        object: AuthorizedObject,
        least_usage: SchemaUsage,
        max_bytes: u64,
    ) -> Result<Rendered, Error> {
        let cleanup = object.view().cleanup().await?;
        let _permits = self.permits.take_all(std::future::pending()).await;
        let job = Job {
            least_usage,
            max_bytes,
            ..self.job(&object, Reuse::Nothing, Fit::Divisible, cleanup)
        };
        Box::pin(Render::new(job).run())
            .await?
            .map_err(|oversized| oversized.error)
    }

    fn job(&self, object: &AuthorizedObject, reuse: Reuse, fit: Fit, cleanup: Cleanup) -> Job {
        let common = &self.common;
        Job {
            object: object.clone(),
            reuse,
            fit,
            given_up: OnceLock::new(),
            has_grown_too_fast: false.into(),
            cleanup,
            least_usage: SchemaUsage::default(),
            drafts: common.state.drafts().clone(),
            max_bytes: common.max_bytes,
            permits: self.permits.clone(),
            tasks: common.tasks.clone(),
            _running: common.tasks.token(),
        }
    }

    pub(super) async fn render_for(
        &self,
        object: &AuthorizedObject,
        mut rejected: Option<Arc<Measurement>>,
        demand: Demand,
    ) -> Result<Result<Stored, Oversized>, Error> {
        let mut may_reject = true;
        loop {
            match Box::pin(self.share_render(object, &rejected, demand)).await? {
                // It was begun for a caller who gives up sooner.
                Err(oversized) if oversized.fit > demand.fit => {}
                // A file of kept batches is as old as those.
                Ok(stored)
                    if may_reject
                        && !stored.is_new
                        && !self
                            .admits(object, &stored.measurement, demand.trust)
                            .await? =>
                {
                    (rejected, may_reject) = (Some(stored.measurement), false);
                }
                outcome => return Ok(outcome),
            }
        }
    }

    async fn share_render(
        &self,
        object: &AuthorizedObject,
        rejected: &Option<Arc<Measurement>>,
        Demand { priority, fit, .. }: Demand,
    ) -> Result<Result<Stored, Oversized>, Error> {
        let (common, reuse) = (&self.common, Reuse::new(rejected.is_some(), priority));
        let cleanup = object.view().cleanup().await?;
        let turn = || async move {
            if priority == Priority::Measure
                && object.view().archived.is_none()
                && let Some(room) = self.read_ahead.reserve(object, reuse).await
            {
                return Turn::ReadAhead(room);
            }
            Turn::Permit(self.permits.take_for_user(priority).await)
        };
        let start = |turn, urgent| {
            let job = self.job(object, reuse, fit, cleanup);
            self.clone().run(job, rejected.clone(), turn, urgent)
        };
        let quota = object.view().topic.quota();
        (common
            .renders
            .share(object.id(), quota, priority, turn, start))
        .await
    }

    async fn run(
        self,
        job: Job,
        rejected: Option<Arc<Measurement>>,
        turn: Turn,
        urgent: CancellationToken,
    ) -> Result<Result<Stored, Oversized>, Error> {
        let (object, cleanup) = (job.object.clone(), job.cleanup);
        // Another render may have ended between the caller's look at the index and now.
        let wanted = object.clone();
        let found = self.look_up(move |disk| find_on_disk(disk, &wanted, rejected.as_deref()));
        if let Found::Whole(stored) = found.await? {
            return Ok(Ok(stored));
        }
        if let Some(file) = &object.view().archived
            && let Some(archive) = self.archive(&object.view().topic)
        {
            let _permits = (
                turn,
                self.permits.take_for_gateway(urgent.cancelled()).await,
            );
            let rendered = archive.render(object.clone(), file, &job.drafts).await?;
            return self.publish(object, rendered, cleanup).await.map(Ok);
        }
        let cutoff = (self.common.state).latest_cutoff(object.view(), object.id().partition);
        let (mut render, urgent) = (Render::new(job), urgent.cancelled());
        let _permits = match turn {
            Turn::Permit(user) => (user, self.permits.take_for_gateway(urgent).await),
            Turn::ReadAhead(room) => {
                (render.fetch_ahead(room, self.permits.take_all(urgent))).await?
            }
        };
        match render.run().await? {
            Ok(mut rendered) => {
                // A cutoff that was known before the fetch does not cut it off, even if a clock that is ahead has set it.
                if let Some(cutoff) = cutoff.filter(|_| !rendered.has_kept_batches) {
                    let taken_at = &mut rendered.measurement.freshness.taken_at;
                    *taken_at = cutoff.max(*taken_at);
                }
                self.publish(object, rendered, cleanup).await.map(Ok)
            }
            Err(oversized) => {
                self.note_oversize(object, oversized.fit).await?;
                Ok(Err(oversized))
            }
        }
    }

    async fn publish(
        &self,
        object: AuthorizedObject,
        rendered: Rendered,
        cleanup: Cleanup,
    ) -> Result<Stored, Error> {
        let (objects, pass_began) = (self.clone(), self.passes().oldest(object.view()));
        let work = move |disk: &Disk| {
            let (id, topic) = (object.id(), object.view().topic.name());
            let (earlier, mut measurement) = (disk.index.get(&object)?, rendered.measurement);
            measurement.cutoff = cutoff(
                disk,
                &object,
                (earlier.as_ref(), &measurement),
                cleanup,
                pass_began,
            )?;
            if let Some(earlier) = earlier.filter(|it| it.hash != measurement.hash) {
                tracing::info!(topic, id.partition, ?id.range, "an object changed and was overwritten");
                // Gateways keep the later of two measurements, and must agree on this one whatever their clocks say.
                if objects.shared_index.is_some() {
                    let (earlier, later) = (earlier.freshness, &mut measurement.freshness);
                    let just_after = earlier.taken_at.checked_add(Duration::from_nanos(1));
                    later.taken_at = later.taken_at.max(just_after.unwrap_or(earlier.taken_at));
                }
            }
            let row_keys = rendered.row_keys.map(|draft| disk.keep_row_keys(id, draft));
            let file = disk.keep(id, rendered.draft, rendered.key_hashes);
            objects.store(
                disk,
                IndexEntry::Object(id.clone(), Box::new(measurement.clone())),
            )?;
            (objects.common.counters.rendered_records).inc_by(measurement.rows);
            (objects.common.counters).count_bad_records(
                object.view().topic.cluster().name.as_str(),
                topic,
                measurement.errors,
            );
            tracing::debug!(topic, id.partition, ?id.range, measurement.rows, measurement.size, "rendered");
            Ok(Stored {
                measurement: Arc::new(measurement),
                file,
                row_keys,
                is_new: !rendered.has_kept_batches,
            })
        };
        self.common.state.on_disk(work).await
    }

    pub(super) async fn note_oversize(
        &self,
        object: AuthorizedObject,
        fit: Fit,
    ) -> Result<(), Error> {
        let oversize = Oversize {
            topic_id: object.view().topic.id(),
            max_bytes: self.common.max_bytes,
            fit,
        };
        let (objects, entry) = (
            self.clone(),
            IndexEntry::Oversize(object.id().clone(), oversize),
        );
        (self
            .common
            .state
            .on_disk(move |disk| objects.store(disk, entry)))
        .await
    }

    pub(super) fn store(&self, disk: &Disk, entry: IndexEntry) -> Result<(), Error> {
        let entries = [entry];
        disk.retire(disk.index.put(&entries)?);
        if let Some(shared) = &self.shared_index {
            shared.publish(&entries);
        }
        Ok(())
    }
}
