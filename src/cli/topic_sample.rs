//! The records at both ends of a topic, and the schemas that they use.

use std::ops::Range;

use bytes::Bytes;
use tokio::time::Instant;

use super::error::CliError;
use crate::format::{Record, RenderOptions, SchemaUsage, Schemas};
use crate::kafka::{self, Inflater, Topic};
use crate::registry::{Collected, TopicRegistry};

/// Offsets read at each end of a partition: the oldest and the newest records differ the most.
const OFFSETS_PER_END: i64 = 1000;
const MOST_PARTITIONS: usize = 16;
const MOST_BYTES_PER_END: usize = 4 << 20;

/// Runs of batches, each with the offsets that were asked of it.
pub(super) struct TopicSample(Vec<(Bytes, Range<i64>)>);

impl TopicSample {
    pub async fn take(kafka: &kafka::Client, topic: &Topic) -> Result<Self, kafka::Error> {
        let partitions: Vec<_> = (0..topic.partitions).collect();
        let bounds = kafka.bounds(topic, &partitions).await?;
        let occupied = partitions
            .into_iter()
            .zip(bounds.into_iter().map(|bounds| bounds.offsets))
            .filter(|(_, bounds)| !bounds.is_empty());

        let mut runs = Vec::new();
        for (partition, Range { start, end }) in occupied.take(MOST_PARTITIONS) {
            let first = start..end.min(start.saturating_add(OFFSETS_PER_END));
            let last = first.end.max(end - OFFSETS_PER_END)..end;
            for range in [first, last] {
                let (mut reader, mut bytes) = (kafka.read(topic, partition, range.clone()), 0);
                while bytes < MOST_BYTES_PER_END
                    && let Some(run) = reader.next().await?
                {
                    bytes += run.len();
                    runs.push((run, range.clone()));
                }
            }
        }
        Ok(Self(runs))
    }

    /// It also expects the latest version of the values' subject.
    pub async fn usage(
        &self,
        options: &RenderOptions,
        registry: Option<&TopicRegistry>,
    ) -> Result<(SchemaUsage, Schemas), CliError> {
        let (mut usage, mut schemas) = (SchemaUsage::default(), Schemas::default());
        self.for_each(|record| Ok(usage.note(options, &schemas, record)?))?;
        if let Some(registry) = registry {
            let now = Instant::now();
            while registry.answer(&mut usage, &mut schemas, now).await? == Collected::InPart {
                self.for_each(|record| Ok(usage.note(options, &schemas, record)?))?;
            }
            if options.decodes_values_by_id() {
                let latest = registry.latest().await?;
                schemas = registry
                    .schemas_expecting(&mut usage, latest.as_slice())
                    .await?;
            }
        }
        Ok((usage, schemas))
    }

    pub fn for_each(
        &self,
        mut visit: impl FnMut(&Record) -> Result<(), CliError>,
    ) -> Result<(), CliError> {
        let mut inflater = Inflater::default();
        for (run, range) in &self.0 {
            for batch in kafka::batches(run) {
                batch?.for_each_record(range, &mut inflater, &mut visit)?;
            }
        }
        Ok(())
    }
}
