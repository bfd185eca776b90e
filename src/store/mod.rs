//! Topics as buckets of files with exact sizes, and as tables of those files. It knows no HTTP.
//!
//! A size is only known once a file exists, so every object is rendered whole into a bounded cache, and its
//! measurement is kept in an index. All users share both, and deleting them costs only time.
//!
//! Each part imports only from those below it, and takes what it needs as arguments:
//!
//! | Part | Job |
//! |---|---|
//! | `assembly` | opens and closes the parts that all users share |
//! | `session`, `overview` | the one way in for a user |
//! | `search` | finding records for a person |
//! | `archiving` | writing topics to their archives |
//! | `tables` | snapshots, manifests, unmeasured files and scans' plans |
//! | `listing` | pages of keys, and their tokens |
//! | `indexing` | measuring many objects, for a table or in the background |
//! | `objects` | HEAD and GET, prefetching, and whether a stored object still holds |
//! | `archive` | the object store, and the tables in it |
//! | `compaction` | whether the cleaner has been at what was measured |
//! | `render` | a range of records to a file |
//! | `replication` | the index that gateways share through a topic |
//! | `state` | the state folder: the index, the file cache and their clean-up |
//! | `edges` | where a partition's records cross a time |
//! | `columns` | a table's columns, and whether a file has them |
//! | `view` | the identity of an object |
//! | `access` | Kafka's verdicts and bounds, and the kept tails of its partitions |
//! | `keys` | the grammar of keys, windows and ranges |
//! | `error`, `counters`, `tasks` | what every part needs |
//!
//! Only `access` can make an `AuthorizedTopic`. A `View` needs one, and every read of the index or the cache needs a
//! view, so no path to stored data can skip Kafka's verdict.

mod access;
mod archive;
mod archiving;
mod assembly;
mod columns;
mod compaction;
mod counters;
mod edges;
mod error;
#[cfg(any(test, feature = "_fuzz"))]
pub(crate) mod fuzz;
mod indexing;
mod keys;
mod listing;
mod objects;
mod overview;
mod render;
mod replication;
mod search;
mod session;
mod state;
mod tables;
mod tasks;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use crate::format::TableKind;
pub(crate) use access::{alias, is_hidden};
pub(crate) use archiving::{ArchiveStatus, Archiver, check_archive};
pub(crate) use assembly::Store;
pub(crate) use counters::{Counted, Counters};
pub(crate) use error::{Error, OpenError};
pub(crate) use indexing::{IndexState, IndexStatus, Indexer, retrying};
pub(crate) use listing::{ListRequest, Page, Position};
pub(crate) use objects::{FileRange, FileSender, Object};
pub(crate) use overview::Overview;
pub(crate) use replication::IndexTopic;
pub(crate) use search::{Direction, Found, FoundRow, Sought};
pub(crate) use session::Session;
pub(crate) use state::ScanRequest;
pub(crate) use tables::{Accepts, Planned, PlannedFile, Scan, TableName, TableReader};
