//! Keeps one topic's archive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::append::Append;
use super::backlog::SchemaWait;
use super::erase::{self, erase, has_records_before};
use super::look::Look;
use super::mend::mend;
use super::merge::{Settled, merge};
use super::status::ArchiveStatus;
use super::sweep::sweep;
use super::transaction::{Clock, Transaction};
use super::watch::Watch;
use crate::format::TableKind;
use crate::format::archive::{ArchiveMetadata, ErasureRequest};
use crate::store::access::{Access, Ask, AuthorizedTopic, Observations};
use crate::store::archive::{Archive, EXISTENCE_MAX_AGE};
use crate::store::counters::Counters;
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::state::{self, State};
use crate::store::view::View;

/// It doubles with each further failure, up to the interval.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(5);

/// What all workers use of the store.
#[derive(Clone)]
pub(in crate::store) struct Shared {
    pub state: State,
    pub observations: Arc<Observations>,
    pub counters: Counters,
}

pub(in crate::store) struct Worker {
    shared: Shared,
    access: Arc<Access>,
    /// With permits of its own, so that a topic whose broker is silent cannot use up those of the others.
    objects: Objects,
    /// As it was first found. Upkeep needs no more of Kafka than that.
    pub topic: AuthorizedTopic,
    pub clock_ahead_ms: AtomicI64,
    started_ms: i64,
    watch: Mutex<Watch>,
    /// An admin waits for the next append, so it is not left to another gateway.
    is_urgent: AtomicBool,
    schema_wait: SchemaWait,
    errors: Mutex<Errors>,
    upkeep: tokio::sync::Mutex<Upkeep>,
    append_now: Notify,
    tidy_now: Notify,
}

/// Of the last round of each loop.
#[derive(Default)]
struct Errors {
    append: Option<String>,
    upkeep: Option<String>,
}

#[derive(Default)]
struct Upkeep {
    settled: Settled,
    /// The number of erasures when the caches were last cleared, and whether the files of those were gone.
    purged: (u64, bool),
}

impl Worker {
    pub fn new(
        shared: &Shared,
        (access, objects): (&Arc<Access>, &Objects),
        topic: AuthorizedTopic,
    ) -> Self {
        Self {
            shared: shared.clone(),
            access: Arc::clone(access),
            objects: objects.for_login(objects.shared_index.clone()),
            topic,
            clock_ahead_ms: AtomicI64::new(0),
            started_ms: Clock(0).now_ms(),
            watch: Mutex::default(),
            is_urgent: AtomicBool::new(false),
            schema_wait: SchemaWait::default(),
            errors: Mutex::default(),
            upkeep: tokio::sync::Mutex::default(),
            append_now: Notify::new(),
            tidy_now: Notify::new(),
        }
    }

    pub async fn run(&self) {
        let appending = async {
            let interval = self
                .topic
                .cluster()
                .topic(self.topic.name())
                .archive_interval;
            let mut retry_delay = FIRST_RETRY_DELAY / 2;
            loop {
                // The rest of the interval is for the commit. The jitter keeps gateways from doing the same work at once.
                let next_look = Instant::now() + interval.mul_f64(rand::random_range(0.7..0.9));
                let outcome = Box::pin(self.append_round()).await;
                self.note(outcome.as_ref().err(), |errors| &mut errors.append);
                self.tidy_now.notify_one();
                retry_delay = if outcome.is_ok() {
                    FIRST_RETRY_DELAY / 2
                } else {
                    interval.min(2 * retry_delay)
                };
                let until = match outcome {
                    Ok(true) => continue,
                    Ok(false) => next_look,
                    Err(_) => next_look.min(Instant::now() + retry_delay),
                };
                _ = timeout_at(until, self.append_now.notified()).await;
            }
        };
        let tidying = async {
            loop {
                self.tidy_now.notified().await;
                let outcome = Box::pin(self.upkeep_round()).await;
                self.note(outcome.as_ref().err(), |errors| &mut errors.upkeep);
            }
        };
        tokio::join!(appending, tidying);
    }

    /// Says whether it has left a backlog that it should go on with.
    pub async fn append_round(&self) -> Result<bool, Error> {
        let (mut transaction, look) = self.look().await?;
        let is_urgent = self.is_urgent.swap(false, Ordering::Relaxed);
        let append = Append {
            look: &look,
            partitions: self.watch.lock().begin_round(&transaction.head, is_urgent),
            schema_wait: &self.schema_wait,
        };
        let outcome = append.run(transaction.restart()).await;
        let mut watch = self.watch.lock();
        watch.end_round(&transaction.head, &look, transaction.has_won);
        outcome.and(look.failure.map_or(Ok(()), Err))?;
        Ok(transaction.has_won && watch.lag_offsets() > 0)
    }

    /// A step that fails holds up none of the others.
    pub async fn upkeep_round(&self) -> Result<(), Error> {
        let mut upkeep = self.upkeep.lock().await;
        let Some(head) = self.archive()?.head().await? else {
            return Ok(());
        };
        let transaction = &mut self.begin(self.topic.clone(), head)?;
        let mut outcome = Ok(());
        let retention = transaction.view.settings.archive_retention;
        if let Some(before_ms) =
            erase::due(&transaction.head, retention, transaction.clock.now_ms())
        {
            outcome = erase(transaction, before_ms).await;
        }
        outcome = outcome.and(sweep(transaction).await);
        outcome = outcome.and(self.finish_erasure(transaction, &mut upkeep).await);
        if !self.watch.lock().is_standing_by {
            outcome = outcome.and(merge(transaction.restart(), &mut upkeep.settled).await);
        }
        outcome.and(transaction.archive.tidy_versions().await)
    }

    pub async fn accept_gaps(&self) -> Result<(), Error> {
        let (mut transaction, _) = self.look().await?;
        let gaps = transaction.head.progress.gaps.clone();
        if gaps.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "The archive of {:?} has no gap to accept.",
                self.topic.name()
            )));
        }
        transaction
            .amend(|next| next.progress.accept(&gaps))
            .await?;
        self.append_now.notify_one();
        Ok(())
    }

    /// Any gateway finishes it. Records that Kafka has by now are archived first, or else they would come after the erasure.
    pub async fn request_erasure(&self, before_ms: i64) -> Result<(), Error> {
        let (mut transaction, Look { at_ms, .. }) = self.look().await?;
        let ends = transaction.view.topic.high_watermarks().await?;
        let request = ErasureRequest { before_ms, ends };
        let request = |next: &mut ArchiveMetadata| {
            let earlier = next.progress.erasure.request.take();
            next.progress.erasure.request =
                Some(earlier.iter().fold(request.clone(), ErasureRequest::with));
            // Files that no commit took may have such records too.
            next.sweep_everything();
            next.progress.erasure.requested_ms = at_ms;
            next.progress.erasure.request != earlier
        };
        transaction.amend(request).await?;
        self.is_urgent.store(true, Ordering::Relaxed);
        self.append_now.notify_one();
        Ok(())
    }

    pub fn status(&self) -> ArchiveStatus {
        let (archive, watch, errors) = (self.archive().ok(), self.watch.lock(), self.errors.lock());
        let lag_ms = self.clock().now_ms() - watch.caught_up_ms().unwrap_or(self.started_ms);
        let mut status = ArchiveStatus {
            topic: self.topic.name().to_owned(),
            location: archive.as_ref().map(|it| it.location.clone()),
            lag_offsets: watch.lag_offsets(),
            lag_seconds: lag_ms.max(0).unsigned_abs() / 1_000,
            error: errors.append.clone().or(errors.upkeep.clone()),
            ..ArchiveStatus::default()
        };
        if let Some(head) = archive.and_then(|it| it.last_head()) {
            status.describe(&head);
        }
        status
    }

    pub fn for_operators(&self, error: &Error) -> String {
        (self.archive()).map_or_else(|_| error.to_string(), |it| it.bucket.for_operators(error))
    }

    fn archive(&self) -> Result<Arc<Archive>, Error> {
        self.objects.archive(&self.topic).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "The brokers give {:?} no id, so nothing would tell it from a later topic of that name, and it is not \
                 archived. That takes Kafka 2.8 or later.",
                self.topic.name()
            ))
        })
    }

    fn clock(&self) -> Clock {
        Clock(self.clock_ahead_ms.load(Ordering::Relaxed))
    }

    fn begin(
        &self,
        topic: AuthorizedTopic,
        head: Arc<ArchiveMetadata>,
    ) -> Result<Transaction, Error> {
        Ok(Transaction {
            archive: self.archive()?,
            objects: self.objects.clone(),
            view: View::of_archive(topic, head.columns()),
            clock: self.clock(),
            counters: self.shared.counters.clone(),
            tag: head.version,
            rewinds: head.progress.rewinds,
            has_won: false,
            head,
        })
    }

    /// Looks at Kafka and at the archive, which it creates if need be, and records the gaps between them.
    async fn look(&self) -> Result<(Transaction, Look), Error> {
        let (archive, at_ms) = (self.archive()?, self.clock().now_ms());
        let topic = self.access.topic(self.topic.name(), Ask::Afresh).await?;
        if topic.id() != self.topic.id() {
            return Err(Error::Unavailable(format!(
                "The topic {:?} has just been created again. Try again.",
                topic.name()
            )));
        }
        let look = Look::at(&topic, &Vec::from_iter(0..topic.partitions()), at_ms).await?;
        self.watch.lock().note_look(&look);
        (archive.bucket.verify().await).map_err(|unfit| Error::Unavailable(unfit.to_string()))?;
        let head = match archive.head().await? {
            Some(head) => head,
            None => {
                let settings = topic.cluster().topic(topic.name());
                archive
                    .commit(ArchiveMetadata::first(
                        topic.id(),
                        topic.partitions(),
                        &settings,
                        at_ms,
                    )?)
                    .await?
                    .0
            }
        };
        let mut transaction = self.begin(topic, head)?;
        mend(&mut transaction, &look).await?;
        Ok((transaction, look))
    }

    /// Clears this gateway's caches of what any gateway has erased, and ends an admin's request once nothing of it is left.
    async fn finish_erasure(
        &self,
        transaction: &mut Transaction,
        upkeep: &mut Upkeep,
    ) -> Result<(), Error> {
        let progress = transaction.head.progress.clone();
        let state = (progress.erasure.count, progress.swept > 0);
        if let Some(before_ms) = progress
            .erasure
            .done_before_ms
            .filter(|_| state != upkeep.purged)
        {
            tokio::time::sleep(EXISTENCE_MAX_AGE).await;
            transaction.archive.forget_manifests();
            self.purge(before_ms).await?;
            upkeep.purged = state;
        }
        let end_request = |next: &mut ArchiveMetadata| {
            let is_done = next
                .progress
                .erasure
                .request
                .as_ref()
                .is_some_and(|request| {
                    !has_records_before(next, request.before_ms)
                        && next.progress.has_reached(&request.ends)
                        && next.progress.swept == next.progress.fence()
                        && next.progress.rewinds == progress.rewinds
                });
            next.progress.erasure.request.take_if(|_| is_done).is_some()
        };
        transaction.amend(end_request).await
    }

    async fn purge(&self, before_ms: i64) -> Result<(), Error> {
        let Shared {
            state,
            observations,
            ..
        } = &self.shared;
        (state.grace()).end(View::of_table(self.topic.clone(), TableKind::Records).fingerprint());
        observations.note_erasure(self.topic.id(), before_ms);
        let swept = state::sweep(state, observations, SystemTime::now()).await?;
        match &self.objects.shared_index {
            Some(shared) => shared.retract(swept.keys).await,
            None => Ok(()),
        }
    }

    fn note(&self, error: Option<&Error>, kept_in: fn(&mut Errors) -> &mut Option<String>) {
        let (topic, error) = (self.topic.name(), error.map(|it| self.for_operators(it)));
        let earlier = std::mem::replace(kept_in(&mut self.errors.lock()), error.clone());
        match (&earlier, &error) {
            (None, Some(error)) => tracing::warn!(topic, error, "cannot archive"),
            (Some(_), None) => tracing::info!(topic, "archiving works again"),
            _ => {}
        }
        let (status, counters) = (self.status(), &self.shared.counters.archive);
        let levels = [
            status.lag_offsets,
            status.lag_seconds,
            status.gaps.len() as u64,
        ];
        counters.note(&self.topic.cluster().name, topic, levels, error.is_some());
    }
}
