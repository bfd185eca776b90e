//! One look at a topic in Kafka.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::kafka::Bounds;
use crate::store::access::AuthorizedTopic;
use crate::store::error::Error;

pub(super) struct Look {
    /// Of the partitions whose leaders have answered.
    pub bounds: BTreeMap<i32, Bounds>,
    /// Why the others have not.
    pub failure: Option<Error>,
    /// From before Kafka was asked.
    pub at_ms: i64,
}

impl Look {
    /// A partition without a leader must not leave the others to retention.
    pub async fn at(
        topic: &AuthorizedTopic,
        partitions: &[i32],
        at_ms: i64,
    ) -> Result<Self, Error> {
        let (all, failure) = match topic.fresh_bounds(partitions).await {
            Ok(all) => (Vec::from_iter(all.into_iter().map(Some)), None),
            Err(error @ Error::Unavailable(_)) if partitions.len() > 1 => {
                let alone = |partition: i32| async move {
                    topic.fresh_bounds(&[partition]).await.ok()?.pop()
                };
                (
                    join_all(Vec::from_iter(partitions.iter().copied().map(alone))).await,
                    Some(error),
                )
            }
            Err(error) => return Err(error),
        };
        let answered = partitions
            .iter()
            .zip(all)
            .filter_map(|(&partition, it)| Some((partition, it?)));
        let bounds = BTreeMap::from_iter(answered);
        Ok(Self {
            failure: failure.filter(|_| bounds.len() < partitions.len()),
            bounds,
            at_ms,
        })
    }
}
