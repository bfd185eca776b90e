//! Takes one render through its passes.

use std::io::{self, Seek, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use super::job::{Job, Reuse, spool_changed};
use super::key_notes::KeyNotes;
use super::parallel::Parallel;
use super::pass::{Pass, Plan, Purpose, Written};
use super::read_ahead::ReadAhead;
use super::row_keys::row_keys_of;
use super::segment::Segment;
use super::source::Source;
use crate::format::{FileColumns, Part, Renderer, SchemaUsage, Schemas, Side};
use crate::kafka::{self, Cleanup, Evidence, Holes};
use crate::registry::{Collected, TopicRegistry};
use crate::store::error::Error;
use crate::store::state::{CompactionNotes, Draft, Fit, Freshness, Measurement, Overgrown};
use crate::store::tasks::blocking;

pub(in crate::store) struct Rendered {
    pub draft: Draft,
    /// Absent if there are none.
    pub key_hashes: Option<Draft>,
    pub row_keys: Option<Draft>,
    pub measurement: Measurement,
    pub columns: FileColumns,
    pub has_kept_batches: bool,
}

/// Why a render gave up on its range.
#[derive(Clone)]
pub(in crate::store) struct Oversized {
    /// The most patient fit that it holds for.
    pub fit: Fit,
    pub error: Error,
}

/// What a render knows so far.
pub(in crate::store) struct Render {
    job: Arc<Job>,
    taken_at: SystemTime,
    segments: Vec<Segment>,
    usage: SchemaUsage,
    schemas: Schemas,
    keys: Option<KeyNotes>,
    /// From the range's start to the last record that has been read.
    offsets_read: i64,
}

impl Render {
    pub fn new(job: Job) -> Self {
        let reuse = job.reuse;
        Self::reusing(Arc::new(job), reuse)
    }

    /// Waits for its `permits`, and fetches meanwhile.
    pub async fn fetch_ahead<P>(
        &mut self,
        room: ReadAhead,
        permits: impl Future<Output = P>,
    ) -> Result<P, Error> {
        match self.segments.first_mut() {
            Some(first) => {
                (room.fetch_until(first.source_mut(), self.job.max_bytes, permits)).await
            }
            None => Ok(permits.await),
        }
    }

    /// Fetches the job's range once, and writes its whole file.
    pub async fn run(self) -> Result<Result<Rendered, Oversized>, Error> {
        let job = Arc::clone(&self.job);
        match (self.run_unmixed().await, job.given_up.get()) {
            (Err(error @ Error::TooLarge(_)), Some(&fit)) => Ok(Err(Oversized { fit, error })),
            (outcome, _) => outcome.map(Ok),
        }
    }

    fn reusing(job: Arc<Job>, reuse: Reuse) -> Self {
        Self {
            taken_at: SystemTime::now(),
            segments: Segment::all(&job, reuse),
            usage: job.least_usage.clone(),
            schemas: Schemas::default(),
            keys: None,
            offsets_read: 0,
            job,
        }
    }

    async fn run_unmixed(mut self) -> Result<Rendered, Error> {
        loop {
            let file = self.write().await?;
            if !self.mixes_two_logs() {
                let evidence = self.evidence().await?;
                return blocking(move || self.finish(*file, evidence)).await;
            }
            self = Self::reusing(self.job, Reuse::Nothing);
        }
    }

    async fn write(&mut self) -> Result<Box<Renderer<Draft>>, Error> {
        self.guess_columns().await?;
        let mut file = self.pass(Purpose::Write).await?;
        if file.is_none() {
            while self.look_up_schemas().await? == Collected::InPart {
                self.pass(Purpose::Collect).await?;
            }
            file = self.pass(Purpose::Write).await?;
        }
        file.ok_or_else(spool_changed)
    }

    /// Kept batches may hold records that a new leader lacks, or values whose tombstones later batches have lost.
    fn mixes_two_logs(&self) -> bool {
        let Some(reused) = self.sources().find_map(Source::reused) else {
            return false;
        };
        let epochs = || (self.sources().flat_map(Source::evidence)).map(|it| it.leader_epoch);
        let later = reused.first_read_end..self.job.object.id().range.end;
        epochs().min() != epochs().max() || !self.holes().within(&later).is_empty()
    }

    fn holes(&self) -> Holes {
        let mut holes = Holes::default();
        (self.sources()).for_each(|source| holes.include(&source.holes()));
        holes
    }

    fn plan(&self, purpose: Purpose) -> Arc<Plan> {
        Arc::new(Plan::new(
            Arc::clone(&self.job),
            self.usage.clone(),
            self.schemas.clone(),
            purpose,
        ))
    }

    /// Collects the schemas of the range's first batch, whichever segment has it.
    async fn guess_columns(&mut self) -> Result<(), Error> {
        for index in 0..self.segments.len() {
            if let Some(run) = self.segments[index].first_run().await? {
                self.usage =
                    Pass::usage_of_first_batch(self.plan(Purpose::Collect), run.clone()).await?;
                while self.look_up_schemas().await? == Collected::InPart {
                    self.usage =
                        Pass::usage_of_first_batch(self.plan(Purpose::Collect), run.clone())
                            .await?;
                }
                break;
            }
        }
        Ok(())
    }

    async fn look_up_schemas(&mut self) -> Result<Collected, Error> {
        let (view, id) = (self.job.object.view(), self.job.object.id());
        let Some(registry) = view.registry() else {
            return Ok(Collected::InFull);
        };
        let written_by = view.topic.written_by(id.partition);
        let answer = registry.answer(&mut self.usage, &mut self.schemas, written_by);
        let collected = answer.await?;
        self.usage.include_values_of(&self.job.least_usage);
        Ok(collected)
    }

    /// Goes over every record. Gives the file, all but its footer, if that was the purpose and the guess has held.
    async fn pass(&mut self, purpose: Purpose) -> Result<Option<Box<Renderer<Draft>>>, Error> {
        let plan = self.plan(purpose);
        let work = mem::take(&mut self.segments)
            .into_iter()
            .map(|segment| segment.pass(Arc::clone(&plan)));
        let job = Arc::clone(&self.job);
        let mut passes = Parallel::new(&job, work.collect());
        let (mut file, mut keys) = (None, None::<KeyNotes>);
        while let Some(passed) = passes.next().await {
            let (segment, outcome) = passed?;
            self.segments.push(segment);
            if let Some(last) = outcome.last_offset {
                self.offsets_read = last - self.job.object.id().range.start + 1;
            }
            self.usage
                .include(&outcome.usage)
                .map_err(|error| self.job.explain(error, self.offsets_read))?;
            keys = match (keys, outcome.keys) {
                (Some(earlier), Some(later)) => Some(blocking(|| earlier.followed_by(later)).await),
                (_, first) => first,
            };
            file = match (file, outcome.written.filter(|_| plan.is_writing())) {
                (_, Some(Written::Start(file))) => Some(file),
                (Some(file), Some(Written::Part(draft, part))) => {
                    Some(self.append(file, *draft, *part).await?)
                }
                _ => None,
            };
        }
        self.keys = keys;
        Ok(file)
    }

    async fn append(
        &self,
        mut file: Box<Renderer<Draft>>,
        draft: Draft,
        part: Part,
    ) -> Result<Box<Renderer<Draft>>, Error> {
        let part_size = draft.size();
        let appended = blocking(move || -> io::Result<_> {
            let mut bytes = draft.into_file();
            bytes.rewind()?;
            file.append(part, bytes)?;
            Ok(file)
        });
        appended
            .await
            .map_err(|error| match error.downcast::<Overgrown>() {
                // The offsets read include the whole part, of which the file may have taken next to nothing.
                Ok(Overgrown { size }) => self.job.too_large(self.offsets_read, size + part_size),
                Err(error) => error.into(),
            })
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.segments.iter().map(Segment::source)
    }

    /// What vouches for all segments. Those that different leaders served must be shown to come from one log.
    async fn evidence(&self) -> Result<Evidence, Error> {
        let (topic, id) = (&self.job.object.view().topic, self.job.object.id());
        let all: Vec<_> = self.sources().flat_map(Source::evidence).collect();
        let latest = all
            .iter()
            .fold(i32::MIN, |latest, one| latest.max(one.leader_epoch));
        if all.iter().any(|one| one.leader_epoch != latest) {
            for one in &all {
                if !one.is_within(
                    topic
                        .epoch_end(id.partition, one.batch_epoch, latest)
                        .await?,
                ) {
                    return Err(kafka::Error::Truncated.into());
                }
            }
        }
        let furthest = all.into_iter().max_by_key(|one| one.end_offset);
        furthest.ok_or_else(|| Error::Internal("A render read no offsets.".into()))
    }

    fn finish(mut self, file: Renderer<Draft>, evidence: Evidence) -> Result<Rendered, Error> {
        let keys = self.keys.take();
        let job = &self.job;
        let reused = || self.sources().filter_map(Source::reused);
        let taken_at = (reused().map(|it| it.fetched_at)).fold(self.taken_at, SystemTime::min);
        let (has_kept_batches, last) = (reused().next().is_some(), self.sources().last());
        let next_occupied = last.map_or(job.object.id().range.end, Source::next_occupied);
        let holes = (self.holes()).within(&(job.object.id().range.start..next_occupied));
        let notes = keys.map(|keys| compaction_notes(job, keys, holes));
        let (compaction, key_hashes) = notes.transpose()?.unzip();
        let (draft, summary) = file
            .finish()
            .map_err(|error| job.explain(error, self.offsets_read))?;
        let row_keys = row_keys_of(&job.object.view().options, &job.drafts, summary.changes);
        let (row_key_notes, row_keys) = row_keys?.unzip();
        let met_incomplete_schema = (Side::BOTH.into_iter())
            .flat_map(|side| self.schemas[side].by_id.values().flatten())
            .any(|schema| schema.is_incomplete());
        let measurement = Measurement {
            topic_id: job.object.view().topic.id(),
            cell_width: job.object.view().settings.object_offsets,
            size: draft.size(),
            hash: draft.digest().hash,
            has_grown_too_fast: job.has_grown_too_fast.load(Ordering::SeqCst),
            rows: summary.rows,
            errors: summary.errors,
            max_timestamp_ms: summary.max_timestamp_ms,
            freshness: Freshness {
                evidence,
                tie_hashes: TopicRegistry::tie_hashes(&self.usage, &self.schemas),
                lacks_schema: summary.met_unknown_schema || met_incomplete_schema,
                was_compacted: matches!(job.cleanup, Cleanup::Compact { .. }),
                taken_at,
            },
            compaction,
            cutoff: None,
            row_keys: row_key_notes,
            archived_since_ms: None,
            usage: self.usage,
            columns: summary.columns,
            converted_to: job.object.view().options.converts_to(),
            next_occupied,
        };
        Ok(Rendered {
            draft,
            key_hashes: key_hashes.flatten(),
            row_keys,
            measurement,
            columns: summary.archived,
            has_kept_batches,
        })
    }
}

/// The notes for the index, and the file of their key hashes unless it would be empty.
fn compaction_notes(
    job: &Job,
    mut keys: KeyNotes,
    holes: Holes,
) -> io::Result<(CompactionNotes, Option<Draft>)> {
    keys.settle();
    let mut file = None;
    if let Some(hashes) = keys.hashes.as_ref().filter(|hashes| !hashes.is_empty()) {
        let mut out = io::BufWriter::with_capacity(64 << 10, job.drafts.create(u64::MAX)?);
        (hashes.iter()).try_for_each(|hash| out.write_all(&hash.0.to_le_bytes()))?;
        file = Some(out.into_inner().map_err(io::IntoInnerError::into_error)?);
    }
    let digest = file.as_ref().map(Draft::digest).unwrap_or_default();
    let notes = CompactionNotes {
        holes,
        first_tombstone: keys.first_tombstone,
        sentinel: keys.sentinel,
        key_hashes: keys.hashes.map(|_| digest),
    };
    Ok((notes, file))
}
