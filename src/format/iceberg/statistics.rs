//! What is proved of a file's columns before it has been read.

use std::ops::Range;

use crate::format::encode::{Bound, ColumnSummary};

/// The field ids of `kafka_partition`, `kafka_offset` and `kafka_timestamp`.
pub(super) const PARTITION_ID: i32 = 1;
pub(super) const OFFSET_ID: i32 = 2;
pub(super) const TIMESTAMP_ID: i32 = 3;
/// That of the column `file_path` in a file of position deletes.
const FILE_PATH_ID: i32 = 2_147_483_546;
/// The start of the year 1. DuckDB prunes only by both bounds, and Trino fails on one near the least long.
pub(super) const EARLIEST_MS: i64 = -62_135_596_800_000;

/// All that is known of a file's columns.
#[derive(Clone, Copy)]
pub(crate) enum Statistics<'a> {
    Exact(&'a [ColumnSummary]),
    /// Likewise, of a file that is said to be larger than it is.
    Padded(&'a [ColumnSummary]),
    Unmeasured {
        partition: i32,
        offsets: &'a Range<i64>,
        /// Every record is stamped before this, if at all.
        before_ms: Option<i64>,
    },
    /// Of a file of position deletes, with the URL of the data file if it is about only one.
    Deletes {
        only_for: Option<&'a str>,
    },
}

/// One column's part of that.
pub(super) struct ColumnStatistics {
    pub field_id: i32,
    /// A record may lack its timestamp. ClickHouse prunes only by columns that have no nulls, and so not by time.
    pub nulls: Option<u64>,
    pub bounds: Option<[Bound; 2]>,
}

impl Statistics<'_> {
    pub(super) fn columns(self) -> Vec<ColumnStatistics> {
        let bounded = |field_id, nulls, bounds: [i128; 2]| ColumnStatistics {
            field_id,
            nulls,
            bounds: Some(bounds.map(Bound::Integer)),
        };
        match self {
            Self::Exact(columns) | Self::Padded(columns) => {
                Vec::from_iter(columns.iter().map(|column| ColumnStatistics {
                    field_id: column.field_id,
                    nulls: Some(column.nulls),
                    bounds: column.bounds.clone(),
                }))
            }
            Self::Deletes { only_for } => Vec::from_iter(only_for.map(|url| ColumnStatistics {
                field_id: FILE_PATH_ID,
                nulls: Some(0),
                bounds: Some([url; 2].map(|url| Bound::Bytes(url.into()))),
            })),
            Self::Unmeasured {
                partition,
                offsets,
                before_ms,
            } => {
                let micros = |ms: i64| i128::from(ms) * 1000;
                let time = before_ms.map(|ms| [micros(EARLIEST_MS), micros(ms - 1)]);
                let offsets = [offsets.start, offsets.end - 1].map(i128::from);
                let always = [
                    bounded(PARTITION_ID, Some(0), [partition.into(); 2]),
                    bounded(OFFSET_ID, Some(0), offsets),
                ];
                let time = time.map(|bounds| bounded(TIMESTAMP_ID, None, bounds));
                always.into_iter().chain(time).collect()
            }
        }
    }
}
