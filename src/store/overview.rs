//! A topic as a person looks into it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::access::AuthorizedTopic;
use super::edges::{Edges, Precision};
use super::error::Error;
use super::objects::Objects;
use super::render::Priority;
use super::search::{
    ArchiveSummary, Archived, Direction, Found, Lane, Listed, Reader, Sought, walk,
};
use super::tables::Tables;
use super::tasks::blocking;
use super::view::View;
use crate::format::{
    self, Criteria, FileFormat, RenderedFile, SchemaId, SchemaUsage, TableKind, Value,
};
use crate::kafka::Bounds;

/// Kafka's records are shown without waiting longer for the archive's store, or for a schema's text.
const PATIENCE: Duration = Duration::from_secs(3);
/// After this long, the page says how far the table of newest values has come.
const LOAD_PATIENCE: Duration = Duration::from_secs(5);
const SEEK_PATIENCE: Duration = Duration::from_secs(20);
/// Up to so many partitions are read at once and each by itself. More wait their turn, and share their requests.
const FEW_PARTITIONS: usize = 4;

/// A topic that its user may read, as it stood when it was asked for.
pub(crate) struct Overview {
    /// Whether it shows all records, or the newest values.
    pub kind: TableKind,
    table: Arc<View>,
    excerpts: Arc<View>,
    objects: Objects,
    edges: Edges,
    /// By partition, the files of the table of newest values, if it shows those.
    newest: Result<HashMap<i32, Vec<Listed>>, Error>,
    /// For each partition, from the log start up to the last stable offset.
    pub bounds: Vec<Range<i64>>,
    partitions: Vec<(i32, Bounds)>,
    /// Absent if the topic has no archive.
    archived: Option<Result<Archived, Error>>,
}

impl Overview {
    pub(super) async fn new(
        (topic, kind): (AuthorizedTopic, TableKind),
        objects: Objects,
        edges: Edges,
        tables: &Tables,
    ) -> Result<Self, Error> {
        // They come before the bounds. A key that was written in between would otherwise have no live row within those.
        let newest = match kind {
            TableKind::Latest => (tables.newest_files(&objects, &topic, LOAD_PATIENCE).await)
                .map(Listed::by_partition),
            _ => Ok(HashMap::new()),
        };
        let table = View::of_table(topic.clone(), TableKind::Records);
        // The archive comes second, so that it has whatever retention has taken by the time of the bounds.
        let (bounds, mut archived) = (topic.all_bounds().await?, None);
        if let Some(archive) = objects.archive(&topic) {
            let answer = timeout(PATIENCE, Archived::of(&archive, &table)).await;
            let silence = || {
                Error::Unavailable(
                    "The archive's store is slow, or gives no answer. Try again.".into(),
                )
            };
            archived = Some(answer.unwrap_or_else(|_| Err(silence())));
        }
        Ok(Self {
            excerpts: table.for_excerpts(),
            table,
            objects,
            kind,
            edges,
            newest,
            bounds: bounds.iter().map(|one| one.offsets.clone()).collect(),
            partitions: (0..).zip(bounds).collect(),
            archived,
        })
    }

    pub fn name(&self) -> &str {
        self.table.topic.name()
    }

    pub fn has_column_rules(&self) -> bool {
        self.table.options.is_redacted()
    }

    pub fn archive(&self) -> Option<Result<&ArchiveSummary, &Error>> {
        self.archived
            .as_ref()
            .map(|it| it.as_ref().map(|it| &it.summary))
    }

    /// By partition, the offsets that Kafka or the archive has.
    pub fn extent(&self) -> Vec<Range<i64>> {
        let with_archive = |(partition, it): (i32, &Range<i64>)| {
            self.archived_start(partition, i64::MIN).unwrap_or(it.start)..it.end
        };
        (0..).zip(&self.bounds).map(with_archive).collect()
    }

    /// For each partition, about where its records cross each of `times_ms`, which must rise.
    pub async fn chart_edges(&self, times_ms: &[i64]) -> Result<Vec<Vec<i64>>, Error> {
        self.edges
            .for_chart(&self.table.topic, &self.partitions, times_ms)
            .await
    }

    /// By partition, an offset before which every record is older than that time.
    pub async fn proved_older(&self, time_ms: i64) -> Result<Vec<i64>, Error> {
        let bounds = Vec::from_iter(self.partitions.iter().map(|(_, it)| it.clone()));
        let in_kafka = self.table.topic.proved_older(&bounds, time_ms).await?;
        let all = (0..).zip(in_kafka).zip(&self.bounds);
        Ok(all
            .map(|((partition, offset), it)| {
                self.archived_start(partition, time_ms)
                    .unwrap_or(offset.max(it.start))
            })
            .collect())
    }

    /// By partition, the first record that came at that time or later. Late ones may follow it.
    pub async fn seek(&self, time_ms: i64) -> Result<Vec<i64>, Error> {
        let edges_at = async |time_ms| {
            let (topic, times) = (&self.table.topic, [time_ms]);
            let edges = self
                .edges
                .find(topic, &self.partitions, &times, Precision::Exact);
            Ok::<_, Error>(edges.await?.concat())
        };
        let edges = edges_at(time_ms).await?;
        let starts =
            Vec::from_iter((0..edges.len() as i32).map(|it| self.archived_start(it, time_ms)));
        if starts.iter().all(Option::is_none) {
            return Ok(edges);
        }
        // Where Kafka has an older record, what the archive has of that time is a stray.
        let firsts = edges_at(1).await?;
        let in_archive = starts.iter().enumerate().map(|(partition, start)| {
            let end = self.bounds[partition].start;
            start
                .filter(|_| edges[partition] <= firsts[partition])
                .unwrap_or(end)..end
        });
        let sought = Sought {
            criteria: Criteria {
                since_ms: Some(time_ms),
                ..Criteria::default()
            },
            offsets: in_archive.collect(),
            direction: Direction::Newer,
            rows: 1,
            patience: SEEK_PATIENCE,
        };
        // Each partition is read up to its first match, before any is given out.
        let found = self.find_in(TableKind::Records, &sought, drop).await?;
        let first =
            |(left, edge): (&Range<i64>, i64)| if left.is_empty() { edge } else { left.start };
        let mut places = Vec::from_iter(found.left.iter().zip(edges).map(first));
        for row in found.rows {
            places[row.partition as usize] = row.offset;
        }
        Ok(places)
    }

    /// Fails if only the archive could have that offset, and it cannot be read.
    pub fn require(&self, partition: usize, offset: i64) -> Result<(), Error> {
        match (&self.archived, self.bounds.get(partition)) {
            (Some(Err(error)), Some(live)) if offset < live.start => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// [`Error::NoSuchKey`] means that records have gone since this was made.
    pub async fn find<T: Send + 'static>(
        &self,
        sought: &Sought,
        shorten: fn(Value) -> T,
    ) -> Result<Found<T>, Error> {
        self.find_in(self.kind, sought, shorten).await
    }

    async fn find_in<T: Send + 'static>(
        &self,
        kind: TableKind,
        sought: &Sought,
        shorten: fn(Value) -> T,
    ) -> Result<Found<T>, Error> {
        let lane = |((partition, wanted), live): ((i32, &Range<i64>), &Range<i64>)| {
            let (live, listed) = match (kind, &self.archived) {
                (TableKind::Latest, _) => {
                    let newest = self.newest.as_ref().map_err(Error::clone)?;
                    (0..0, newest.get(&partition).cloned().unwrap_or_default())
                }
                (_, Some(Ok(archived))) => (live.clone(), archived.listed(partition, live.start)),
                _ => (live.clone(), Vec::new()),
            };
            Ok(Lane::new(partition, wanted.clone(), live, listed))
        };
        let lanes = (0..).zip(&sought.offsets).zip(&self.bounds).map(lane);
        let lanes = lanes.collect::<Result<_, Error>>()?;
        let is_brief = sought.criteria.is_empty()
            && sought.offsets.iter().filter(|it| !it.is_empty()).count() <= FEW_PARTITIONS;
        let priority = if is_brief {
            Priority::Read
        } else {
            Priority::Measure
        };
        let reader = Reader::new(
            &self.objects,
            [
                &View::of_table(self.table.topic.clone(), kind),
                &self.excerpts,
            ],
            sought.criteria.clone(),
            priority,
        );
        Box::pin(walk(&reader, lanes, sought, shorten)).await
    }

    /// A record's row under `raw/`, if Kafka has it.
    pub async fn undecoded(&self, partition: i32, offset: i64) -> Result<Option<Value>, Error> {
        let view = View::new(self.table.topic.clone(), FileFormat::Parquet, true)?;
        if !self
            .bounds
            .get(partition as usize)
            .is_some_and(|it| it.contains(&offset))
        {
            return Ok(None);
        }
        let (_, file) = self
            .objects
            .file(&view.object(partition, offset..offset + 1), Priority::Read)
            .await?;
        blocking(move || {
            let mut row = None;
            RenderedFile::open(file)?.read(&[0], |it| row = Some(it))?;
            Ok(row)
        })
        .await
    }

    /// The names and types of the columns of records with that `usage`, and if asked those of the latest schema.
    pub async fn columns(
        &self,
        mut usage: SchemaUsage,
        with_latest: bool,
    ) -> Result<Vec<(String, String)>, Error> {
        let view = View::of_table(self.table.topic.clone(), self.kind);
        let latest = if with_latest {
            view.latest_schema().await
        } else {
            None
        };
        let schemas = view.schemas(&mut usage, latest.as_slice()).await?;
        Ok(blocking(move || format::describe(&view.options, &usage, &schemas)).await?)
    }

    /// As it is registered. It has the defaults and comments of every field, and so is not for a user with column rules.
    pub async fn schema_text(&self, id: SchemaId) -> Option<String> {
        let registry = self.table.registry().filter(|_| !self.has_column_rules())?;
        timeout(PATIENCE, registry.text(id)).await.ok()?.ok()?
    }

    /// Where the archive's records of that time or later begin, if that is before Kafka's.
    fn archived_start(&self, partition: i32, time_ms: i64) -> Option<i64> {
        let archived = self.archived.as_ref()?.as_ref().ok()?;
        archived
            .start_since(partition, time_ms)
            .filter(|&it| it < self.bounds[partition as usize].start)
    }
}
