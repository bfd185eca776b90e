//! One go over a segment's records: the synchronous half of a render, which moves to a blocking thread for each step.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytes::Bytes;

use super::job::Job;
use super::key_notes::KeyNotes;
use super::spool::Spool;
use crate::format::buffers::Lease;
use crate::format::{Part, RenderError, Renderer, Role, SchemaUsage, Schemas};
use crate::kafka::{self, Cleanup, Inflater};
use crate::store::error::Error;
use crate::store::state::{Draft, Fit, SizeGauge};
use crate::store::tasks::blocking;

/// An object's spools may be as large as an object, and at least this: batches can reach far outside a small range.
const LEAST_SPOOL_LIMIT: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Write,
    /// Only to collect the schemas that the records use.
    Collect,
}

/// What the passes over all of an object's segments share.
pub(super) struct Plan {
    job: Arc<Job>,
    usage: SchemaUsage,
    schemas: Schemas,
    /// Ends for all segments as soon as one meets a record that the usage lacks.
    writing: AtomicBool,
    fetched_bytes: AtomicU64,
    rows: AtomicU64,
}

impl Plan {
    pub fn new(job: Arc<Job>, usage: SchemaUsage, schemas: Schemas, purpose: Purpose) -> Self {
        Self {
            job,
            usage,
            schemas,
            writing: AtomicBool::new(purpose == Purpose::Write),
            fetched_bytes: AtomicU64::new(0),
            rows: AtomicU64::new(0),
        }
    }

    pub fn is_writing(&self) -> bool {
        self.writing.load(SeqCst)
    }
}

pub(super) struct Outcome {
    /// The plan's, and all that the segment adds to it.
    pub usage: SchemaUsage,
    pub last_offset: Option<i64>,
    pub keys: Option<KeyNotes>,
    pub written: Option<Written>,
}

pub(super) enum Written {
    /// The first segment writes straight into the file.
    Start(Box<Renderer<Draft>>),
    Part(Box<Draft>, Box<Part>),
}

pub(super) struct Pass {
    plan: Arc<Plan>,
    range: Range<i64>,
    spool: Spool,
    inflater: Inflater,
    usage: SchemaUsage,
    /// Absent while the pass only collects schemas.
    renderer: Option<Renderer<Draft>>,
    written: SizeGauge,
    /// Absent if the topic is known not to be compacted.
    keys: Option<KeyNotes>,
    last_offset: Option<i64>,
    _buffers: Lease,
}

impl Pass {
    fn new(plan: Arc<Plan>, range: Range<i64>, spool: Spool) -> Box<Self> {
        let job = &plan.job;
        Box::new(Self {
            range,
            spool,
            inflater: Inflater::default(),
            usage: plan.usage.clone(),
            renderer: None,
            written: SizeGauge::default(),
            keys: (job.cleanup != Cleanup::Delete)
                .then(|| KeyNotes::new(job.object.id().range.start)),
            last_offset: None,
            plan,
            _buffers: Lease::start(),
        })
    }

    pub async fn usage_of_first_batch(plan: Arc<Plan>, run: Bytes) -> Result<SchemaUsage, Error> {
        let (range, unused) = (
            plan.job.object.id().range.clone(),
            plan.job.drafts.scratch(),
        );
        let collect = move |pass: &mut Self| {
            kafka::batches(&run)
                .take(1)
                .try_for_each(|batch| pass.take(&batch?))
        };
        let pass = Self::new(plan, range, Spool::new(0, unused));
        Ok(pass.step(collect).await?.usage)
    }

    pub async fn start(
        plan: Arc<Plan>,
        range: Range<i64>,
        spool: Spool,
    ) -> Result<Box<Self>, Error> {
        Self::new(plan, range, spool)
            .step(Self::start_writing)
            .await
    }

    /// Takes a run that has just been fetched.
    pub async fn absorb(self: Box<Self>, run: Bytes) -> Result<Box<Self>, Error> {
        self.step(move |pass| {
            pass.take_run(&run)?;
            pass.keep(run)
        })
        .await
    }

    pub async fn replay(mut self: Box<Self>) -> Result<Box<Self>, Error> {
        for index in 0..self.spool.runs() {
            let replay_run = move |pass: &mut Self| {
                let run = pass.spool.read(index)?;
                pass.take_run(&run)
            };
            self = self.step(replay_run).await?;
        }
        Ok(self)
    }

    /// Lets go of the buffers, since the segment's permit goes with them.
    pub async fn finish(mut self: Box<Self>) -> Result<(Spool, Outcome), Error> {
        blocking(move || {
            let written = self
                .end_writing()
                .map_err(|error| self.explain(error.into()))?;
            let Self {
                spool,
                usage,
                last_offset,
                keys,
                ..
            } = *self;
            Ok((
                spool,
                Outcome {
                    usage,
                    last_offset,
                    keys,
                    written,
                },
            ))
        })
        .await
    }

    async fn step(
        mut self: Box<Self>,
        work: impl FnOnce(&mut Self) -> Result<(), StepError> + Send + 'static,
    ) -> Result<Box<Self>, Error> {
        blocking(move || match work(&mut self) {
            Ok(()) => Ok(self),
            Err(failure) => Err(self.explain(failure)),
        })
        .await
    }

    fn is_first(&self) -> bool {
        self.range.start == self.plan.job.object.id().range.start
    }

    fn start_writing(&mut self) -> Result<(), StepError> {
        if self.plan.is_writing() {
            let Plan {
                job,
                usage,
                schemas,
                ..
            } = &*self.plan;
            let draft = job.drafts.create(job.max_bytes)?;
            self.written = draft.gauge();
            let role = if self.is_first() {
                Role::File
            } else {
                Role::Part
            };
            self.renderer = Some(Renderer::new(
                role,
                &job.object.view().options,
                job.object.id().partition,
                usage,
                schemas,
                draft,
            )?);
        }
        Ok(())
    }

    fn end_writing(&mut self) -> io::Result<Option<Written>> {
        let Some(mut renderer) = self.renderer.take() else {
            return Ok(None);
        };
        Ok(Some(if self.is_first() {
            renderer.end_rows()?;
            Written::Start(Box::new(renderer))
        } else {
            let (draft, part) = renderer.finish_part()?;
            Written::Part(Box::new(draft), Box::new(part))
        }))
    }

    /// Past their limit the spools are incomplete, which matters only once the first guess has proved wrong. Whichever
    /// of the two happens last, its segment gets here and sees both, so an incomplete spool is never replayed.
    fn keep(&mut self, run: Bytes) -> Result<(), StepError> {
        let (plan, length) = (&self.plan, run.len() as u64);
        let fetched_bytes = plan.fetched_bytes.fetch_add(length, SeqCst) + length;
        if fetched_bytes <= plan.job.max_bytes.max(LEAST_SPOOL_LIMIT) {
            self.spool.add(run)?;
        } else if !plan.is_writing() {
            return Err(StepError::SpoolsFull { fetched_bytes });
        }
        Ok(())
    }

    fn take_run(&mut self, run: &[u8]) -> Result<(), StepError> {
        self.renderer.take_if(|_| !self.plan.is_writing());
        kafka::batches(run).try_for_each(|batch| self.take(&batch?))
    }

    /// Renders the batch's records for as long as the columns hold, and from then on only notes their schemas.
    fn take(&mut self, batch: &kafka::Batch<'_>) -> Result<(), StepError> {
        let Plan {
            job,
            schemas,
            writing,
            rows,
            ..
        } = &*self.plan;
        batch.for_each_group(&self.range, &mut self.inflater, |records| {
            let (count, last) = (records.len() as u64, &records[records.len() - 1]);
            let width = job.object.view().settings.object_offsets;
            if job.fit == Fit::Sparse
                && !job.fit.admits(rows.fetch_add(count, SeqCst) + count, width)
            {
                return Err(StepError::GivenUp(Fit::Sparse));
            }
            if job.is_too_fast(self.written.get(), last.offset - self.range.start + 1) {
                job.has_grown_too_fast.store(true, SeqCst);
                if job.fit != Fit::Whole {
                    return Err(StepError::GivenUp(Fit::Divisible));
                }
            }
            if let Some(keys) = &mut self.keys {
                keys.note(records);
            }
            // Should the file grow too large, the width that is suggested must not count on the rest of the group.
            self.last_offset = records.first().map(|record| record.offset);
            match self
                .renderer
                .as_mut()
                .map(|renderer| renderer.push(records))
            {
                Some(Err(RenderError::Unforeseen)) | None => {
                    if self.renderer.take().is_some() {
                        writing.store(false, SeqCst);
                    }
                    for record in records {
                        self.usage
                            .note(&job.object.view().options, schemas, record)?;
                    }
                }
                Some(pushed) => pushed?,
            }
            self.last_offset = records.last().map(|record| record.offset);
            Ok(())
        })
    }

    fn explain(&self, failure: StepError) -> Error {
        let job = &self.plan.job;
        let offsets_from = |start| self.last_offset.unwrap_or(self.range.start) - start + 1;
        match failure {
            StepError::Kafka(error) => error.into(),
            StepError::Render(error) => job.explain(error, offsets_from(self.range.start)),
            StepError::GivenUp(fit) => job.give_up(fit),
            StepError::SpoolsFull { fetched_bytes } => {
                job.too_large(offsets_from(job.object.id().range.start), fetched_bytes)
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    #[error(transparent)]
    Render(#[from] RenderError),
    #[error("{fetched_bytes} fetched bytes are too many to spool")]
    SpoolsFull { fetched_bytes: u64 },
    #[error("the range is not {0:?}")]
    GivenUp(Fit),
}

impl From<io::Error> for StepError {
    fn from(error: io::Error) -> Self {
        Self::Render(RenderError::Io(error))
    }
}
