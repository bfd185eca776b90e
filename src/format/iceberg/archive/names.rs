//! The paths of an archive's files.
//!
//! A data file, a manifest and a manifest list are each named by the hash of their content, and by a **tag**: the version of
//! the table that their writer began from. The tag tells whether a commit may still take the file.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// It holds nothing but the versions and the hint, so that one short listing finds the newest.
pub(crate) const METADATA_FOLDER: &str = "metadata";
pub(crate) const HINT_PATH: &str = "metadata/version-hint.text";
pub(crate) const TAGGED_FOLDERS: [&str; 2] = ["data", "manifests"];

pub(crate) fn metadata_path(version: u64) -> String {
    format!("{METADATA_FOLDER}/v{version}.metadata.json")
}

pub(crate) fn version_of(file_name: &str) -> Option<u64> {
    (file_name
        .strip_prefix('v')?
        .strip_suffix(".metadata.json")?
        .parse())
    .ok()
}

pub(crate) fn tag_of(file_name: &str) -> Option<u64> {
    file_name
        .rsplit_once("-v")?
        .1
        .split_once('.')?
        .0
        .parse()
        .ok()
}

/// That of a data file. It prints without its folder and its ending.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileName {
    pub partition: i32,
    pub offsets: Range<i64>,
    pub hash: u128,
    pub tag: u64,
}

impl FileName {
    pub fn parse(text: &str) -> Option<Self> {
        let [partition, start, end, hash, tag] = text.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = Self {
            partition: partition.parse().ok()?,
            offsets: start.parse().ok()?..end.parse().ok()?,
            hash: u128::from_str_radix(hash, 16).ok()?,
            tag: tag.strip_prefix('v')?.parse().ok()?,
        };
        (name.to_string() == text).then_some(name)
    }

    pub(super) fn in_url(url: &str) -> Option<Self> {
        Self::parse(url.rsplit('/').next()?.strip_suffix(".parquet")?)
    }

    pub fn path(&self) -> String {
        format!("data/{self}.parquet")
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            partition,
            offsets,
            hash,
            tag,
        } = self;
        write!(
            f,
            "{partition}-{}-{}-{hash:032x}-v{tag}",
            offsets.start, offsets.end
        )
    }
}

/// That of a manifest or a manifest list. It prints without its folder and its ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AvroName {
    /// The time of the oldest record that it leads to, so that an erasure need not read the others.
    pub oldest_ms: i64,
    hash: u64,
    tag: u64,
}

impl AvroName {
    pub(super) fn new(times_ms: impl Iterator<Item = i64>, bytes: &[u8], tag: u64) -> Self {
        Self {
            oldest_ms: times_ms.min().unwrap_or(i64::MAX),
            hash: xxh3_64(bytes),
            tag,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let [oldest, hash, tag] = text.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = Self {
            oldest_ms: u64::from_str_radix(oldest, 16).ok()?.cast_signed(),
            hash: u64::from_str_radix(hash, 16).ok()?,
            tag: tag.strip_prefix('v')?.parse().ok()?,
        };
        (name.to_string() == text).then_some(name)
    }

    pub(super) fn in_url(url: &str) -> Option<Self> {
        Self::parse(url.rsplit('/').next()?.strip_suffix(".avro")?)
    }

    pub(super) fn is_of(&self, bytes: &[u8]) -> bool {
        self.hash == xxh3_64(bytes)
    }

    pub fn path(&self) -> String {
        format!("manifests/{self}.avro")
    }
}

impl fmt::Display for AvroName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:016x}-{:016x}-v{}",
            self.oldest_ms, self.hash, self.tag
        )
    }
}
