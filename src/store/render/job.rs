//! What one render is given, and how it explains its failures.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::permits::{Permits, Priority};
use crate::format::{RenderError, SchemaUsage};
use crate::kafka::Cleanup;
use crate::store::error::Error;
use crate::store::state::{Drafts, Fit, Overgrown};
use crate::store::tasks::Tasks;
use crate::store::view::AuthorizedObject;

/// A range that may be divided is not judged by the pace of its growth before its file has this size.
const LEAST_PROJECTED_BYTES: u64 = 64 << 20;

/// All of it is owned, since a render outlives the request that started it.
pub(in crate::store) struct Job {
    pub object: AuthorizedObject,
    pub reuse: Reuse,
    pub fit: Fit,
    /// Set once the render has given up, to the most patient fit that would have given up too.
    pub given_up: OnceLock<Fit>,
    pub has_grown_too_fast: AtomicBool,
    pub cleanup: Cleanup,
    /// What the file has columns for, whatever its own records need.
    pub least_usage: SchemaUsage,
    pub drafts: Drafts,
    /// `object.max.bytes`.
    pub max_bytes: u64,
    pub permits: Permits,
    pub tasks: Tasks,
    /// Steps of a cancelled render go on holding the job, and the store is not closed until they let go. This is the
    /// last field so that it is dropped after `drafts`, which locks the state folder.
    pub _running: TaskTrackerToken,
}

/// How much of its range a render may take from the partition's kept tail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Reuse {
    Nothing,
    /// Only if it still fetches the rest, and so hears of a deleted topic or of revoked access.
    Start,
    All,
}

impl Reuse {
    pub fn new(was_measured_before: bool, priority: Priority) -> Self {
        match priority {
            // Kept batches may be older than that measurement.
            _ if was_measured_before => Self::Nothing,
            // A read goes by remembered answers, whereas a table or a listing has just asked Kafka.
            Priority::Read => Self::Start,
            Priority::Measure => Self::All,
        }
    }
}

impl Job {
    /// Whether the file would pass its limit, if all of it were like the so many `offsets` that have taken `bytes`.
    pub(super) fn is_too_fast(&self, bytes: u64, offsets: i64) -> bool {
        let range = &self.object.id().range;
        bytes > LEAST_PROJECTED_BYTES
            && u128::from(bytes) * u128::from(range.end.abs_diff(range.start))
                > u128::from(self.max_bytes) * u128::from(offsets.unsigned_abs())
    }

    /// No client sees this error, since whoever asked for such a `fit` has smaller ranges to turn to.
    pub(super) fn give_up(&self, fit: Fit) -> Error {
        self.given_up.get_or_init(|| fit);
        Error::TooLarge("These offsets make no one file.".into())
    }

    /// `offsets` is how many went into the file that could not be written.
    pub(super) fn explain(&self, error: RenderError, offsets: i64) -> Error {
        match error {
            RenderError::Io(error) => match error.downcast::<Overgrown>() {
                Ok(Overgrown { size }) => self.too_large(offsets, size),
                Err(error) => error.into(),
            },
            RenderError::Limit(message) => Error::TooLarge(message),
            RenderError::Unforeseen => spool_changed(),
        }
    }

    /// The refusal for a range of which so many `offsets` already took `size` bytes.
    pub(super) fn too_large(&self, offsets: i64, size: u64) -> Error {
        let (limit, id) = (self.max_bytes, self.object.id());
        self.given_up.get_or_init(|| Fit::Whole);
        if id.range.end - id.range.start == 1 {
            return Error::TooLarge(format!(
                "The record at offset {} of partition {} makes an object larger than object.max.bytes ({limit}). Raise \
                 that setting.",
                id.range.start, id.partition
            ));
        }
        // Half of what seems to fit, since other cells may hold larger records, rounded down to one digit.
        let fits = (offsets as f64 * limit as f64 / size as f64 / 2.0).max(1.0) as u64;
        let width = fits - fits % 10_u64.pow(fits.ilog10());
        Error::TooLarge(format!(
            "Offsets {} to {} of partition {} make an object larger than object.max.bytes ({limit}). A width of \
             {width} should fit: list the folder {width}/, or set object.offsets to it.",
            id.range.start, id.range.end, id.partition
        ))
    }
}

pub(super) fn spool_changed() -> Error {
    Error::state("the spooled records changed")
}
