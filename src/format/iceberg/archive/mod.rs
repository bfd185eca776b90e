//! The files of an archive: a plain Iceberg table, with Sakia's own state in a property and in its manifests' headers.
//!
//! An archive cannot be made again. All that is written here is layout 1 of docs/archive-layout.md, and every later release
//! must read it.

mod columns;
mod manifest;
mod metadata;
mod names;
mod progress;

pub(crate) use columns::{ArchiveColumns, Conversion};
pub(crate) use manifest::{
    ArchivedFile, Entry, FileFacts, FileOutline, ListedManifest, StoredManifest, read_list,
    write_list,
};
pub(crate) use metadata::{ArchiveMetadata, ArchiveSnapshot, Operation};
pub(crate) use names::{
    AvroName, FileName, HINT_PATH, METADATA_FOLDER, TAGGED_FOLDERS, metadata_path, tag_of,
    version_of,
};
pub(crate) use progress::{ErasureRequest, Gap, GapCause, Position, Progress};
