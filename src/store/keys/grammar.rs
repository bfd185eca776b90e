//! The grammar of object keys. Each object has one spelling per folder, so numbers take no sign or leading zero.

use std::ops::Range;
use std::str::FromStr;

use super::archived::ArchivedKey;
use super::number::number;
use super::table_file::{TableContent, UnmeasuredKey, parse_table_data_path};
use super::window::{BadWindow, Window};
use crate::format::{FileFormat, TableKind};
use crate::store::error::Error;

const GRAMMAR: &str =
    "[raw/][parquet/|jsonl/][WINDOW/|sealed/][WIDTH/]PARTITION-START-END.(avro|parquet|jsonl)";

/// The unlisted folder of one of a topic's Iceberg tables.
pub(in crate::store) fn table_folder(table: TableKind) -> &'static str {
    match table {
        TableKind::Records => "_iceberg",
        TableKind::Latest => "_iceberg/latest",
        TableKind::Archive => "_iceberg/archive",
    }
}

/// What a key names.
pub(in crate::store) enum Target<'a> {
    Records(Key),
    Unmeasured(UnmeasuredKey),
    Archived(TableKind, ArchivedKey),
    /// A file that describes a snapshot, by its path within the table.
    TableMetadata(TableKind, &'a str),
}

impl<'a> Target<'a> {
    pub fn parse(key: &'a str) -> Result<Self, Error> {
        let within = |table| {
            Some((
                table,
                key.strip_prefix(table_folder(table))?.strip_prefix('/')?,
            ))
        };
        let innermost_first = [TableKind::Archive, TableKind::Latest, TableKind::Records];
        let Some((table, path)) = innermost_first.into_iter().find_map(within) else {
            return key.parse().map(Self::Records);
        };
        let unmeasured = || {
            UnmeasuredKey::parse(path)
                .filter(|_| table == TableKind::Records)
                .map(Self::Unmeasured)
        };
        let records = table_data_key(table, path)
            .filter(|_| table != TableKind::Archive)
            .map(Self::Records)
            .or_else(unmeasured)
            .or_else(|| ArchivedKey::parse(path).map(|key| Self::Archived(table, key)));
        Ok(records.unwrap_or(Self::TableMetadata(table, path)))
    }
}

fn table_data_key(table: TableKind, path: &str) -> Option<Key> {
    let (partition, range, content) = parse_table_data_path(path)?;
    Some(Key {
        raw: false,
        format: FileFormat::Parquet,
        partition,
        range,
        table,
        content: Some(content),
    })
}

/// What the folders of a key or a prefix ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct Folder {
    pub raw: bool,
    /// Avro, which the root lists, has no folder.
    pub format: Option<FileFormat>,
    pub part: Part,
    pub width: Option<i64>,
}

/// How much of each partition a folder lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) enum Part {
    All,
    Window(Window),
    /// The cells that neither end of the log clips.
    Sealed,
}

/// Why a path is outside the grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) enum BadPath {
    Window(BadWindow),
    Other,
}

impl Folder {
    /// Reads the folders at the start of a key or prefix, and returns them with the rest.
    pub fn split(path: &str) -> Result<(Self, &str), BadPath> {
        let mut rest = path;
        let folder = Self {
            raw: take_folder(&mut rest, |name| (name == "raw").then_some(())).is_some(),
            format: take_folder(&mut rest, |name| {
                format_named(name).filter(|&format| format != FileFormat::Avro)
            }),
            part: take_folder(&mut rest, part_named)
                .unwrap_or(Ok(Part::All))
                .map_err(BadPath::Window)?,
            width: take_folder(&mut rest, |name| number(name).filter(|&width| width > 0)),
        };
        if rest.contains('/') {
            return Err(BadPath::Other);
        }
        Ok((folder, rest))
    }
}

fn part_named(name: &str) -> Option<Result<Part, BadWindow>> {
    if name == "sealed" {
        return Some(Ok(Part::Sealed));
    }
    // Clients try every file's name and every glob as a folder too, and those are no mistaken windows.
    let is_dated = name.starts_with(|c: char| c.is_ascii_digit()) && name.contains(['-', '_', ':']);
    let is_recent = name
        .get(..4)
        .is_some_and(|start| start.eq_ignore_ascii_case("last"));
    let meant_as_window = (is_dated || is_recent) && !name.contains(['.', '*', '?', '[', '{']);
    meant_as_window.then(|| Window::parse(name).map(Part::Window))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::store) struct Key {
    pub raw: bool,
    pub format: FileFormat,
    pub partition: i32,
    pub range: Range<i64>,
    pub table: TableKind,
    /// A table's file has this, and an S3 object does not.
    pub content: Option<TableContent>,
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self, Error> {
        parse(key).map_err(|fault| {
            let cause = match fault {
                BadPath::Window(cause) => format!(", because of its window: {cause}"),
                BadPath::Other => String::new(),
            };
            Error::NoSuchKey(format!(
                "{key:?} is not a key{cause}. Keys have the form {GRAMMAR}, where a format folder matches the ending, \
                 numbers have no sign or leading zeros and START is below END: 0-100-200.avro is partition 0 from \
                 offset 100 up to 200. A WINDOW is like 2026-12-24, 2026-12-20--2026-12-24T1030 or last-90m."
            ))
        })
    }
}

fn parse(key: &str) -> Result<Key, BadPath> {
    let (folder, name) = Folder::split(key)?;
    parse_name(folder, name).ok_or(BadPath::Other)
}

fn parse_name(folder: Folder, name: &str) -> Option<Key> {
    let (stem, extension) = name.split_once('.')?;
    let format = format_named(extension)
        .filter(|&format| folder.format.is_none_or(|named| named == format))?;
    let (partition, offsets) = stem.split_once('-')?;
    let (start, end) = offsets.split_once('-')?;
    let range = number(start)?..number(end)?;
    (!range.is_empty()).then_some(Key {
        raw: folder.raw,
        format,
        partition: number(partition)?,
        table: TableKind::Records,
        content: None,
        range,
    })
}

fn format_named(extension: &str) -> Option<FileFormat> {
    FileFormat::ALL
        .into_iter()
        .find(|format| format.extension() == extension)
}

/// Spells the keys of one partition in one folder.
#[derive(Clone, Debug)]
pub(in crate::store) struct KeySpelling {
    stem: String,
    format: FileFormat,
}

impl KeySpelling {
    pub fn new(folders: &str, partition: i32, format: FileFormat) -> Self {
        Self {
            stem: format!("{folders}{partition}-"),
            format,
        }
    }

    /// What all of these keys start with.
    pub fn stem(&self) -> &str {
        &self.stem
    }

    pub fn key(&self, range: &Range<i64>) -> String {
        format!(
            "{}{}-{}.{}",
            self.stem,
            range.start,
            range.end,
            self.format.extension()
        )
    }
}

/// Removes the first folder of `path` if `parse` accepts its name.
fn take_folder<T>(path: &mut &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let (name, rest) = path.split_once('/')?;
    let parsed = parse(name)?;
    *path = rest;
    Some(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_name_a_partition_and_a_range() {
        let key = |raw, partition, range| {
            Ok(Key {
                raw,
                format: FileFormat::Avro,
                table: TableKind::Records,
                content: None,
                partition,
                range,
            })
        };
        assert_eq!("0-100-200.avro".parse(), key(false, 0, 100..200));
        assert_eq!("1000/12-0-1.avro".parse(), key(false, 12, 0..1));
        assert_eq!(
            "raw/7/3-5-9223372036854775807.avro".parse(),
            key(true, 3, 5..i64::MAX)
        );
    }

    #[test]
    fn folders_combine_in_their_order_and_only_raw_changes_the_object() {
        for raw in ["", "raw/"] {
            let plain = format!("{raw}0-1-2.jsonl").parse::<Key>().unwrap();
            for format in ["", "jsonl/"] {
                for part in [
                    "",
                    "sealed/",
                    "2026-12-24T10/",
                    "2026-12-20--2026-12-24/",
                    "last-90m/",
                ] {
                    for width in ["", "2026/"] {
                        let key = format!("{raw}{format}{part}{width}0-1-2.jsonl");
                        assert_eq!(key.parse::<Key>().as_ref(), Ok(&plain), "{key}");
                    }
                }
            }
        }
    }

    #[test]
    fn anything_else_is_refused_with_the_grammar() {
        #[rustfmt::skip]
        let keys = [
            "", "0-1-2", "0-1-2.", "0-1-2.AVRO", "0-1-2.avro/", "0-1-2.avro.crc", "0-1.avro", "0-1-2-3.avro",
            "0-2-2.avro", "0-3-2.avro", "00-1-2.avro", "0-01-2.avro", "0-+1-2.avro", "0--1-2.avro", " 0-1-2.avro",
            "0-1-latest.avro", "0-1-9223372036854775808.avro", "2147483648-1-2.avro", "0-١-2.avro", "/0-1-2.avro",
            "0/0-1-2.avro", "010/0-1-2.avro", "10/raw/0-1-2.avro", "raw/raw/0-1-2.avro", "avro/0-1-2.avro",
            "parquet/0-1-2.avro", "jsonl/0-1-2.parquet", "10/parquet/0-1-2.parquet", "parquet/raw/0-1-2.parquet",
            "sealed/2026-12-24/0-1-2.avro", "last-1h/sealed/0-1-2.avro", "10/sealed/0-1-2.avro", "sealed/raw/0-1-2.avro",
            "2026-12-24/parquet/0-1-2.parquet", "2026-02-30/0-1-2.avro", "2026-12-25--2026-12-24/0-1-2.avro",
        ];
        for key in keys {
            let error = key.parse::<Key>().unwrap_err();
            assert!(
                matches!(&error, Error::NoSuchKey(message) if message.contains(GRAMMAR)),
                "{key}: {error}"
            );
        }
    }
}
