//! The paths of a table's files within its location. Engines cache files by path, so each names one set of rows for good.

use std::fmt;
use std::ops::Range;

use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

/// A manifest's path names all its parts, and an S3 key has at most 1,024 bytes.
pub(crate) const MOST_MANIFEST_PARTS: usize = 12;
/// Far above what a manifest takes. It bounds the padding that a made-up path can ask for.
const MOST_MANIFEST_BYTES: usize = 32 << 20;

const UNMEASURED_PREFIX: &str = "metadata/unmeasured-";
const DELETES_PREFIX: &str = "data/deletes-";
const DELETE_LIST_PREFIX: &str = "metadata/deletes-";
const ARCHIVED_PREFIX: &str = "metadata/archived-";
const GUARD_PREFIX: &str = "data/guard-";

/// Why a table lists a data file that cannot be read.
#[derive(Clone, Copy)]
pub(crate) enum Unreadable {
    /// It stands for all earlier times.
    Past,
    /// It stands for files that can no longer be described.
    Gone,
    /// It stands for archived files that were erased, or whose store gives no answer.
    Archived,
    /// It stands for the times before an archive's oldest snapshot.
    Expired,
}

impl Unreadable {
    pub fn of(path: &str) -> Option<Self> {
        let name = path.strip_prefix("data/")?;
        [Self::Past, Self::Gone, Self::Archived, Self::Expired]
            .into_iter()
            .find(|why| name.starts_with(why.name()))
    }

    /// Engines quote the path when they cannot open a file, so the name explains the error.
    pub(super) fn path(self, suffix: &str) -> String {
        format!("data/{}{suffix}.parquet", self.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Past => "no-time-travel-on-this-table",
            Self::Gone => "gone-by-retention-load-the-table-again",
            Self::Archived => "archive-erased-or-away",
            Self::Expired => "before-the-oldest-snapshot",
        }
    }
}

/// What a path says about how to write its file again.
pub(crate) enum MetadataPath {
    Manifest(ManifestName),
    /// The manifest of the unmeasured files that are stored under this hash.
    Unmeasured(i64),
    /// The manifest of the archived files that are stored under this hash, and its size.
    Archived(i64, usize),
    Guard,
    /// A file of position deletes and a manifest of such files, each by the hash that it is stored under.
    Deletes(i64),
    DeleteList(i64),
    /// A file that belongs to the snapshot with this id.
    OfSnapshot(i64),
}

impl MetadataPath {
    pub fn parse(path: &str) -> Option<Self> {
        let manifest = ManifestName::parse(path).map(Self::Manifest);
        let number_in = |prefix, suffix| {
            path.strip_prefix(prefix)?
                .strip_suffix(suffix)?
                .parse()
                .ok()
        };
        let list = || number_in(UNMEASURED_PREFIX, ".avro").map(Self::Unmeasured);
        let guard = || number_in(GUARD_PREFIX, ".parquet").map(|_: i64| Self::Guard);
        let archived = || {
            let (hash, size) = path
                .strip_prefix(ARCHIVED_PREFIX)?
                .strip_suffix(".avro")?
                .split_once('-')?;
            let size = size
                .parse()
                .ok()
                .filter(|&size| size <= MOST_MANIFEST_BYTES)?;
            Some(Self::Archived(hash.parse().ok()?, size))
        };
        (manifest.or_else(list).or_else(guard).or_else(archived))
            .or_else(|| number_in(DELETES_PREFIX, ".parquet").map(Self::Deletes))
            .or_else(|| number_in(DELETE_LIST_PREFIX, ".avro").map(Self::DeleteList))
            .or_else(|| numbers_in(path).map(|(id, _)| Self::OfSnapshot(id)))
    }
}

/// All that it takes to write a manifest again, or else a stand-in for it. It prints as the manifest's path.
#[derive(Clone)]
pub(crate) struct ManifestName {
    pub parts: Vec<ManifestPart>,
    pub schema_key: i64,
    pub(super) size: usize,
    pub(super) hash: u64,
}

/// The records of one partition that a manifest describes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub partition: i32,
    pub offsets: Range<i64>,
    /// How many files of equal length the offsets are. 0 stands for the files that the table's cut gives.
    pub files: u8,
}

#[derive(Clone)]
pub(crate) struct ManifestPart {
    pub span: Span,
    pub(super) rows: u64,
}

impl ManifestName {
    fn parse(path: &str) -> Option<Self> {
        let mut fields = path.strip_prefix("metadata/manifest-")?.split('-');
        let parts = fields.next()?.split('_').map(ManifestPart::parse);
        let name = Self {
            parts: parts.collect::<Option<_>>()?,
            schema_key: fields.next()?.parse().ok()?,
            size: fields.next()?.parse().ok()?,
            hash: u64::from_str_radix(fields.next()?, 16).ok()?,
        };
        let is_bounded =
            name.parts.len() <= MOST_MANIFEST_PARTS && name.size <= MOST_MANIFEST_BYTES;
        (is_bounded && name.to_string() == path).then_some(name)
    }
}

/// The path ends in a checksum of itself. Otherwise a damaged one would be answered with a stand-in.
impl fmt::Display for ManifestName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = Vec::from_iter(self.parts.iter().map(ManifestPart::to_string)).join("_");
        let (schema_key, size, hash) = (self.schema_key, self.size, self.hash);
        let name = format!("{parts}-{schema_key}-{size}-{hash:016x}");
        let checksum = crc32c::crc32c(name.as_bytes());
        write!(f, "metadata/manifest-{name}-{checksum:08x}.avro")
    }
}

impl ManifestPart {
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.');
        let mut number = || numbers.next()?.parse::<i64>().ok();
        let span = Span {
            partition: number()?.try_into().ok()?,
            offsets: number()?..number()?,
            files: number()?.try_into().ok()?,
        };
        let rows = number()?.try_into().ok()?;
        let (start, end) = (span.offsets.start, span.offsets.end);
        let is_sound =
            (0..end).contains(&start) && (end - start) % i64::from(span.files.max(1)) == 0;
        is_sound.then_some(Self { span, rows })
    }
}

impl fmt::Display for ManifestPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Span {
            partition,
            offsets: Range { start, end },
            files,
        } = self.span;
        write!(f, "{partition}.{start}.{end}.{files}.{}", self.rows)
    }
}

pub(super) fn unmeasured_manifest(list_hash: i64) -> String {
    format!("{UNMEASURED_PREFIX}{list_hash}.avro")
}

pub(super) fn archived_manifest(list_hash: i64, size: usize) -> String {
    format!("{ARCHIVED_PREFIX}{list_hash}-{size}.avro")
}

pub(super) fn deletes(hash: i64) -> String {
    format!("{DELETES_PREFIX}{hash}.parquet")
}

pub(super) fn delete_manifest(list_hash: i64) -> String {
    format!("{DELETE_LIST_PREFIX}{list_hash}.avro")
}

pub(super) fn guard(partition: i32) -> String {
    format!("{GUARD_PREFIX}{partition}.parquet")
}

pub(super) fn guard_manifest(id: i64, bytes: &[u8]) -> String {
    of_snapshot("guards", id, bytes)
}

/// The path of a manifest that lists an [`Unreadable`] file.
pub(super) fn unreadable_manifest(id: i64, bytes: &[u8]) -> String {
    of_snapshot("unreadable", id, bytes)
}

pub(super) fn manifest_list(id: i64, bytes: &[u8]) -> String {
    of_snapshot("snap", id, bytes)
}

pub(super) fn is_manifest_list(path: &str) -> bool {
    path.starts_with("metadata/snap-")
}

fn of_snapshot(kind: &str, id: i64, bytes: &[u8]) -> String {
    let name = Uuid::from_u64_pair(id.cast_unsigned(), xxh3_64(bytes));
    format!("metadata/{kind}-{name}.avro")
}

/// ClickHouse wants a number and a UUID in this name.
pub(super) fn metadata(id: i64, timestamp_ms: i64) -> String {
    let name = Uuid::from_u64_pair(id.cast_unsigned(), timestamp_ms.cast_unsigned());
    format!("metadata/00001-{name}.metadata.json")
}

/// The two halves of the UUID in the name of a snapshot's file.
pub(super) fn numbers_in(path: &str) -> Option<(i64, i64)> {
    let name = path.strip_prefix("metadata/")?.split_once('-')?.1;
    let (first, second) = Uuid::try_parse(name.split_once('.')?.0).ok()?.as_u64_pair();
    Some((first.cast_signed(), second.cast_signed()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_path_of_a_manifest_is_a_valid_key_and_parses() {
        let part = ManifestPart {
            span: Span {
                partition: i32::MAX,
                offsets: i64::MAX - 255..i64::MAX,
                files: 255,
            },
            rows: i64::MAX.cast_unsigned(),
        };
        let mut name = ManifestName {
            parts: vec![part; MOST_MANIFEST_PARTS],
            schema_key: i64::MAX,
            size: MOST_MANIFEST_BYTES,
            hash: u64::MAX,
        };
        let path = name.to_string();
        assert!(path.len() < 1000, "{}", path.len());
        assert_eq!(ManifestName::parse(&path).unwrap().to_string(), path);
        name.size += 1;
        assert!(MetadataPath::parse(&name.to_string()).is_none());
    }
}
