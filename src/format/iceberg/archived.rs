//! The manifests in which a table lists archived files, and their stand-ins.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::manifest::{self, Content, DataFile, Manifest};
use super::paths::{self, Unreadable};
use super::statistics::{Statistics, TIMESTAMP_ID};
use super::table::{Table, unreadable_file};
use crate::format::encode::{Bound, ColumnSummary};

/// What a manifest lists of one partition. It holds no value of any record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PartitionTotals {
    partition: i32,
    rows: u64,
    places: Vec<ColumnSummary>,
}

/// Those of the partition, the offset and the time, which no conversion changes.
pub(crate) fn places(columns: &[ColumnSummary]) -> Vec<ColumnSummary> {
    Vec::from_iter(
        columns
            .iter()
            .filter(|it| it.field_id <= TIMESTAMP_ID)
            .cloned(),
    )
}

impl PartitionTotals {
    /// Each file is its partition, its rows and its columns.
    pub fn of<'a>(files: impl IntoIterator<Item = (i32, u64, &'a [ColumnSummary])>) -> Vec<Self> {
        let mut all = BTreeMap::<_, Self>::new();
        for (partition, rows, columns) in files {
            let places = places(columns);
            match all.get_mut(&partition) {
                Some(totals) => totals.include(rows, places),
                None => drop(all.insert(
                    partition,
                    Self {
                        partition,
                        rows,
                        places,
                    },
                )),
            }
        }
        all.into_values().collect()
    }

    pub fn may_match(&self, filter: &Filter) -> bool {
        filter.may_match(Statistics::Exact(&self.places), self.rows)
    }

    fn include(&mut self, rows: u64, places: Vec<ColumnSummary>) {
        self.rows += rows;
        for (own, more) in self.places.iter_mut().zip(places) {
            let all = own.bounds.iter().chain(&more.bounds).flatten();
            let numbers = all.filter_map(|bound| match bound {
                Bound::Integer(number) => Some(*number),
                _ => None,
            });
            let ends = numbers.clone().min().zip(numbers.max());
            own.bounds = ends.map(|(least, greatest)| [least, greatest].map(Bound::Integer));
            own.nulls += more.nulls;
        }
    }
}

impl Table {
    /// The manifest of archived files whose list is stored under that hash.
    pub fn archived_manifest(
        &self,
        list_hash: i64,
        files: &[DataFile],
    ) -> io::Result<(Manifest, Bytes)> {
        let bytes = manifest::write(&self.location, &self.schema, Content::Data, files, None)?;
        let path = paths::archived_manifest(list_hash, bytes.len());
        Ok((Manifest::new(path, Content::Data, files, &bytes), bytes))
    }

    /// What is served while the archive lacks such a manifest or gives no answer. Its unreadable files have the bounds of the
    /// real ones, so a query for later offsets or times does not meet them.
    pub fn archived_stand_in(
        &self,
        totals: &[PartitionTotals],
        size: usize,
    ) -> io::Result<Option<Bytes>> {
        let files = totals.iter().map(|it| DataFile {
            partition: Some(it.partition),
            statistics: Statistics::Exact(&it.places),
            ..unreadable_file(
                Unreadable::Archived.path(&format!("-{}", it.partition)),
                it.rows,
            )
        });
        manifest::write_padded(&self.location, &self.schema, &Vec::from_iter(files), size)
    }
}
