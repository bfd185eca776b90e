//! What an operator is told of one topic's archive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::format::archive::{ArchiveMetadata, Gap};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ArchiveStatus {
    pub topic: String,
    /// The URL at which engines can open it without a gateway.
    pub location: Option<String>,
    pub snapshots: usize,
    pub files: u64,
    pub records: u64,
    /// What Kafka had beyond the archive at the last look.
    pub lag_offsets: u64,
    /// Since the archive was last seen to have all that Kafka had.
    pub lag_seconds: u64,
    pub gaps: Vec<Gap>,
    pub accepted_gaps: Vec<Gap>,
    /// Set until an admin's erasure is done.
    pub erasing_before: Option<String>,
    pub error: Option<String>,
}

impl ArchiveStatus {
    pub(super) fn describe(&mut self, head: &ArchiveMetadata) {
        let (progress, current) = (&head.progress, head.snapshots.last());
        self.snapshots = head.snapshots.len();
        (self.files, self.records) = current.map_or((0, 0), |it| (it.files, it.rows));
        self.gaps.clone_from(&progress.gaps);
        self.accepted_gaps.clone_from(&progress.accepted_gaps);
        let before = progress
            .erasure
            .request
            .as_ref()
            .map(|it| Timestamp::from_millisecond(it.before_ms));
        self.erasing_before = before.and_then(Result::ok).map(|it| it.to_string());
    }
}
