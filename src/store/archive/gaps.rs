//! Finds where Kafka's log no longer goes on from an archive.

use std::time::Duration;

use jiff::Timestamp;

use super::table::in_parallel;
use crate::format::archive::{Gap, GapCause, Position, Progress};
use crate::kafka::{Bounds, Cleanup, Evidence};
use crate::store::access::AuthorizedTopic;
use crate::store::error::Error;
use crate::store::view::View;

const MOST_NAMED_GAPS: usize = 10;
/// Kafka's default, for a login that may not ask.
const USUAL_TOMBSTONE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// A gap that no commit has recorded.
pub(in crate::store) struct Break {
    pub gap: Gap,
    /// After an election, the last leader epoch that Kafka and the archive still share.
    pub shared_epoch: Option<i32>,
}

pub(in crate::store) async fn find_breaks(
    topic: &AuthorizedTopic,
    progress: &Progress,
    log_starts: Vec<(i32, i64)>,
) -> Result<Vec<Break>, Error> {
    let checks = log_starts
        .into_iter()
        .map(|(partition, log_start)| async move {
            match progress.position(partition) {
                Some(position) if position.end < log_start => Ok(Some(Break {
                    gap: Gap {
                        partition,
                        offsets: position.end..log_start,
                        cause: GapCause::Retention,
                    },
                    shared_epoch: None,
                })),
                Some(position) => lost_in_election(topic, partition, position, log_start).await,
                None => Ok(None),
            }
        });
    Ok(in_parallel(checks).await?.into_iter().flatten().collect())
}

/// The archived offsets from the `log_start` on that the leader may have given to other records, as of the last look at the
/// partition's bounds.
pub(in crate::store) async fn lost_in_election(
    topic: &AuthorizedTopic,
    partition: i32,
    position: &Position,
    log_start: i64,
) -> Result<Option<Break>, Error> {
    let Some(&(batch_epoch, end_offset)) =
        position.epochs.last().filter(|_| log_start < position.end)
    else {
        return Ok(None);
    };
    let leader_epoch = position.leader_epoch;
    if topic
        .log_holds(
            partition,
            Evidence {
                end_offset,
                batch_epoch,
                leader_epoch,
            },
        )
        .await?
    {
        return Ok(None);
    }
    let (mut shared_end, mut shared_epoch) = (log_start, None);
    for &(epoch, read_up_to) in position.epochs.iter().rev() {
        if let Some(end) = topic.epoch_end(partition, epoch, leader_epoch).await? {
            (shared_end, shared_epoch) = (end.min(read_up_to).max(log_start), Some(epoch));
            break;
        }
    }
    let gap = Gap {
        partition,
        offsets: shared_end..position.end,
        cause: GapCause::Election,
    };
    Ok((!gap.offsets.is_empty()).then_some(Break { gap, shared_epoch }))
}

/// The `bounds` must be older than the `progress`. Otherwise a commit between the two could look like a gap.
pub(in crate::store) async fn require_no_gap(
    topic: &AuthorizedTopic,
    progress: &Progress,
    bounds: &[Bounds],
) -> Result<(), Error> {
    let log_starts = (0..).zip(bounds.iter().map(|it| it.offsets.start));
    let breaks = find_breaks(topic, progress, log_starts.collect()).await?;
    let all = Vec::from_iter(progress.gaps.iter().chain(breaks.iter().map(|it| &it.gap)));
    if all.is_empty() {
        return Ok(());
    }
    let mut named = Vec::from_iter(all.iter().take(MOST_NAMED_GAPS).map(ToString::to_string));
    named.extend(
        (all.len() > named.len()).then(|| format!("and {} more", all.len() - MOST_NAMED_GAPS)),
    );
    Err(Error::InvalidArgument(format!(
        "The archive of {0:?} has a gap: {1}. To read the table as it is, an admin runs `sakia admin archive-accept-gap {0}`.",
        topic.name(),
        named.join("; ")
    )))
}

/// Kafka still has each tombstone that was written after this time.
pub(in crate::store) async fn tombstones_since_ms(view: &View, now_ms: i64) -> Result<i64, Error> {
    let lifetime = match view.topic.cleanup(view.settings.index_refresh).await? {
        Cleanup::Compact { tombstone_lifetime } => tombstone_lifetime,
        Cleanup::Delete | Cleanup::Unknown => USUAL_TOMBSTONE_LIFETIME,
    };
    Ok(now_ms.saturating_sub(lifetime.as_millis().try_into().unwrap_or(i64::MAX)))
}

/// Fails if Kafka may have dropped a tombstone from past the archive's `position`. An archiver that cannot commit cannot
/// record that gap either.
pub(in crate::store) async fn require_tombstones(
    view: &View,
    partition: i32,
    position: &Position,
) -> Result<(), Error> {
    let since_ms = tombstones_since_ms(view, Timestamp::now().as_millisecond()).await?;
    if position.caught_up_ms >= since_ms
        || view
            .topic
            .active_from(partition, position.end)
            .await?
            .is_some()
    {
        return Ok(());
    }
    Err(Error::Unavailable(format!(
        "The archive of {:?} lags by more than delete.retention.ms in partition {partition}, so deleted keys might show. Try \
         again after its next commit, or see `sakia admin archive-status`.",
        view.topic.name()
    )))
}
