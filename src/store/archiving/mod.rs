//! Writes topics to their archives, under each cluster's own login.
//!
//! Any number of gateways do so with no election. A commit creates the table's next version, and fails if that exists. Each
//! step works out a change from the newest version and offers it, until the newest version needs none. So no step has to know
//! whether its own commit was taken, and one that is killed leaves only files that `sweep` removes.
//!
//! For each topic a `worker` runs two loops. One has `mend` record gaps and `append` add records. The other does the upkeep,
//! which may take long: `erase`, `merge` and `sweep`.

mod append;
mod archiver;
mod backlog;
mod erase;
mod look;
mod mend;
mod merge;
mod status;
mod sweep;
mod transaction;
mod watch;
mod worker;

pub(crate) use archiver::{Archiver, check_archive};
pub(crate) use status::ArchiveStatus;
pub(super) use worker::Shared;
#[cfg(test)]
pub(super) use {merge::groups_to_merge, sweep::expired, worker::Worker};
