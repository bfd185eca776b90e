//! What can be said of a topic without reading it through.

use std::ops::Range;
use std::sync::Arc;

use super::access::AuthorizedTopic;
use super::edges::{Edges, Precision};
use super::error::Error;
use super::objects::Objects;
use super::tasks::blocking;
use super::view::View;
use crate::format::{self, FileFormat, SchemaUsage};
use crate::kafka::Bounds;

/// A topic that its user may read, as it stood when it was asked for.
pub(crate) struct Overview {
    view: Arc<View>,
    objects: Objects,
    edges: Edges,
    /// For each partition, from the log start up to the last stable offset.
    pub bounds: Vec<Range<i64>>,
    partitions: Vec<(i32, Bounds)>,
}

impl Overview {
    pub(super) async fn new(
        topic: AuthorizedTopic,
        objects: Objects,
        edges: Edges,
    ) -> Result<Self, Error> {
        let bounds = topic.all_bounds().await?;
        Ok(Self {
            view: View::decoded(topic, FileFormat::Jsonl),
            objects,
            edges,
            bounds: bounds.iter().map(|one| one.offsets.clone()).collect(),
            partitions: (0..).zip(bounds).collect(),
        })
    }

    pub fn name(&self) -> &str {
        self.view.topic.name()
    }

    /// For each of `partitions`, the offset at which its records cross each of `times_ms`, which must rise.
    pub async fn edges(
        &self,
        partitions: Range<usize>,
        times_ms: &[i64],
        precision: Precision,
    ) -> Result<Vec<Vec<i64>>, Error> {
        let partitions = self.partitions.get(partitions).unwrap_or_default();
        (self
            .edges
            .find(&self.view.topic, partitions, times_ms, precision))
        .await
    }

    /// The names and types of the columns that these offsets have as JSON Lines, with those of the latest schema.
    pub async fn columns(
        &self,
        partition: i32,
        offsets: Range<i64>,
    ) -> Result<Vec<(String, String)>, Error> {
        let (view, mut usage) = (Arc::clone(&self.view), SchemaUsage::default());
        if !offsets.is_empty() {
            let object = view.object(partition, offsets);
            usage = self.objects.measure(&object).await?.usage.clone();
        }
        let schemas = view
            .schemas(&mut usage, view.latest_schema().await.as_slice())
            .await?;
        Ok(blocking(move || format::describe(&view.options, &usage, &schemas)).await?)
    }
}
