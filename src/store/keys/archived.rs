//! The paths of archived files within a table's folder.

use std::ops::Range;

use super::number::number;
use super::table_file::{TableContent, parse_table_data_path, table_data_path};
use crate::format::archive::FileName;

const FOLDER: &str = "archived/";

pub(in crate::store) struct ArchivedKey {
    pub file: FileName,
    pub content: ArchivedContent,
}

pub(in crate::store) enum ArchivedContent {
    AsItIs,
    /// Rendered to the table's schema of that key, in the view with that fingerprint, and padded.
    Converted {
        schema_key: i64,
        view: [u8; 16],
    },
    Measured {
        offsets: Range<i64>,
        content: TableContent,
    },
}

pub(in crate::store) fn archived_path(file: &FileName) -> String {
    format!("{FOLDER}{file}.parquet")
}

pub(in crate::store) fn converted_path(file: &FileName, schema_key: i64, view: [u8; 16]) -> String {
    format!(
        "{FOLDER}{file}/converted-{schema_key}-{}.parquet",
        hex::encode(view)
    )
}

pub(in crate::store) fn measured_path(
    file: &FileName,
    offsets: &Range<i64>,
    content: TableContent,
) -> String {
    format!(
        "{FOLDER}{file}/{}",
        table_data_path(file.partition, offsets, content)
    )
}

impl ArchivedKey {
    pub(super) fn parse(path: &str) -> Option<Self> {
        let name = path.strip_prefix(FOLDER)?;
        let Some((name, form)) = name.split_once('/') else {
            let (file, content) = (
                FileName::parse(name.strip_suffix(".parquet")?)?,
                ArchivedContent::AsItIs,
            );
            return Some(Self { file, content });
        };
        let file = FileName::parse(name)?;
        let content = match form.strip_prefix("converted-") {
            Some(rest) => {
                let (key, view) = rest.strip_suffix(".parquet")?.split_once('-')?;
                ArchivedContent::Converted {
                    schema_key: number(key)?,
                    view: hex::decode(view).ok()?.try_into().ok()?,
                }
            }
            None => {
                let (partition, offsets, content) = parse_table_data_path(form)?;
                let is_within = partition == file.partition
                    && file.offsets.start <= offsets.start
                    && offsets.end <= file.offsets.end;
                is_within.then_some(ArchivedContent::Measured { offsets, content })?
            }
        };
        Some(Self { file, content })
    }
}
