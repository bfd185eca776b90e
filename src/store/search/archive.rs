//! What a topic's archive adds to the records in Kafka.

use std::sync::Arc;

use super::lane::Listed;
use crate::format::archive::FileName;
use crate::store::archive::{Archive, in_parallel};
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::view::View;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ArchiveSummary {
    pub records: u64,
    pub snapshots: usize,
    pub committed_ms: Option<i64>,
    /// Each names its offsets, and why they are lost.
    pub gaps: Vec<String>,
}

#[derive(Default)]
pub(in crate::store) struct Archived {
    pub summary: ArchiveSummary,
    /// It renders files to the columns of the whole archive.
    view: Option<Arc<View>>,
    /// By partition and offset, each with the time of its newest record.
    files: Vec<(FileName, i64)>,
}

impl Archived {
    pub async fn of(archive: &Archive, table: &Arc<View>) -> Result<Self, Error> {
        let Some(head) = archive.head().await? else {
            return Ok(Self::default());
        };
        let manifests = archive.manifests(&head).await?;
        let outlines = in_parallel(manifests.iter().map(|it| archive.outline(it.name))).await?;
        let mut files = Vec::from_iter(
            outlines
                .iter()
                .flat_map(|it| it.iter())
                .map(|it| (it.name.clone(), it.newest_ms)),
        );
        files.sort_by_key(|(name, _)| (name.partition, name.offsets.start));
        let columns = Columns::new(table, head.columns().usage(&table.options), &[]).await?;
        let (last, progress) = (head.snapshots.last(), &head.progress);
        Ok(Self {
            summary: ArchiveSummary {
                records: last.map_or(0, |it| it.rows),
                snapshots: head.snapshots.len(),
                committed_ms: last.map(|it| it.timestamp_ms),
                gaps: progress
                    .gaps
                    .iter()
                    .chain(&progress.accepted_gaps)
                    .map(ToString::to_string)
                    .collect(),
            },
            view: Some(table.converting_to(&columns.table)),
            files,
        })
    }

    /// The start of the partition's first file that has a record of that time or later.
    pub fn start_since(&self, partition: i32, time_ms: i64) -> Option<i64> {
        let first = self
            .of_partition(partition)
            .iter()
            .find(|(_, newest_ms)| *newest_ms >= time_ms);
        first.map(|(name, _)| name.offsets.start)
    }

    /// The partition's files, as far as they lie before Kafka's `log_start`.
    pub fn listed(&self, partition: i32, log_start: i64) -> Vec<Listed> {
        let older = self
            .of_partition(partition)
            .iter()
            .take_while(|(name, _)| name.offsets.start < log_start);
        let listed = older.filter_map(|(name, _)| {
            Some(Listed {
                offsets: name.offsets.start..name.offsets.end.min(log_start),
                object: (self.view.as_ref()?.of_archived(name))
                    .object(partition, name.offsets.clone()),
                dead: None,
            })
        });
        listed.collect()
    }

    fn of_partition(&self, partition: i32) -> &[(FileName, i64)] {
        let before = |partition| {
            self.files
                .partition_point(|(name, _)| name.partition < partition)
        };
        &self.files[before(partition)..before(partition + 1)]
    }
}
