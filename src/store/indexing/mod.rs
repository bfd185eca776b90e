//! Measures many objects: a whole topic for a caller who waits, or in the background under the one scheduler.

mod contents;
mod coverage;
mod indexer;
mod known;
mod measure;
mod pieces;
mod scheduler;

pub(super) use contents::Contents;
pub(super) use coverage::Coverage;
pub(crate) use indexer::Indexer;
pub(crate) use measure::retrying;
pub(super) use pieces::{Measuring, Progress};
pub(crate) use scheduler::{IndexState, IndexStatus};
pub(super) use scheduler::{Reason, Scheduler};
