//! The paths of the files that a table renders from Kafka, within its folder.

use std::fmt;
use std::ops::Range;

use super::number::number;

/// The only content that a table's file may have. Engines cache files by path, so a path names one content for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(in crate::store) struct TableContent {
    pub hash: u128,
    /// The key of the table's schema that it is rendered to, if not to that of its own records.
    pub converted_to: Option<i64>,
}

/// Within the table's folder.
pub(in crate::store) fn table_data_path(
    partition: i32,
    range: &Range<i64>,
    content: TableContent,
) -> String {
    let schema = content.converted_to.map(|key| format!("-{key}"));
    format!(
        "data/{partition}-{}-{}-{:032x}{}.parquet",
        range.start,
        range.end,
        content.hash,
        schema.unwrap_or_default()
    )
}

pub(super) fn parse_table_data_path(path: &str) -> Option<(i32, Range<i64>, TableContent)> {
    let mut parts = path
        .strip_prefix("data/")?
        .strip_suffix(".parquet")?
        .split('-');
    let (partition, range) = (
        number(parts.next()?)?,
        number(parts.next()?)?..number(parts.next()?)?,
    );
    let content = TableContent {
        hash: u128::from_str_radix(parts.next()?, 16).ok()?,
        converted_to: parts.next().and_then(number),
    };
    (!range.is_empty() && table_data_path(partition, &range, content) == path)
        .then_some((partition, range, content))
}

/// A table's file whose content was not known when it was listed. It prints as its path within the table's folder.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(in crate::store) struct UnmeasuredKey {
    pub partition: i32,
    pub range: Range<i64>,
    /// The hash of the list that has it.
    pub list: i64,
}

impl UnmeasuredKey {
    pub(super) fn parse(path: &str) -> Option<Self> {
        let name = path
            .strip_prefix("data/unmeasured-")?
            .strip_suffix(".parquet")?;
        let [partition, start, end, list] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            partition: number(partition)?,
            range: number(start)?..number(end)?,
            list: number(list)?,
        })
    }
}

impl fmt::Display for UnmeasuredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            partition,
            range,
            list,
        } = self;
        write!(
            f,
            "data/unmeasured-{partition}-{}-{}-{list}.parquet",
            range.start, range.end
        )
    }
}
