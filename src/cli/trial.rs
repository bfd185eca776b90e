//! What `sakia check` does as a user would: it reads an object, and loads a table.

use std::ops::Range;
use std::time::Duration;

use futures::future::try_join_all;

use crate::kafka::{self, Topic};
use crate::store::{Accepts, Error, Session, TableReader};

/// Of so many of a user's topics, the smallest that has records is tried.
const MOST_CANDIDATES: usize = 20;
const MOST_OFFSETS: i64 = 100;
const READER: TableReader = TableReader {
    accepts: Accepts::Unmeasured,
    patience: Duration::from_secs(25),
    needs_stand_ins: false,
};

pub(super) struct Trial {
    topic: String,
    /// A partition and its last offsets. Absent if no topic that was looked at has records.
    records: Option<(i32, Range<i64>)>,
}

impl Trial {
    /// `None` if there are no `topics`.
    pub async fn choose(
        kafka: &kafka::Client,
        topics: &[Topic],
    ) -> Result<Option<Self>, kafka::Error> {
        let look_at = async |topic: &Topic| {
            let bounds = kafka
                .bounds(topic, &Vec::from_iter(0..topic.partitions))
                .await?;
            let all = (0..).zip(bounds.iter().map(|it| &it.offsets));
            let size =
                (all.clone()).fold(0_i64, |sum, (_, it)| sum.saturating_add(it.end - it.start));
            let last = |(partition, it): (i32, &Range<i64>)| {
                (partition, it.start.max(it.end - MOST_OFFSETS)..it.end)
            };
            let trial = Self {
                topic: topic.name.clone(),
                records: all.map(last).find(|(_, it)| !it.is_empty()),
            };
            Ok::<_, kafka::Error>((size, trial))
        };
        let all = try_join_all(topics.iter().take(MOST_CANDIDATES).map(look_at)).await?;
        Ok(all
            .into_iter()
            .min_by_key(|(size, _)| (*size == 0, *size))
            .map(|(_, trial)| trial))
    }

    pub async fn read(&self, session: &Session) -> Result<String, String> {
        let topic = &self.topic;
        let Some((partition, Range { start, end })) = &self.records else {
            return Ok(format!("{topic} has no records to read yet"));
        };
        let key = format!("{partition}-{start}-{end}.avro");
        let (object, _) = (session.get(topic, &key).await)
            .map_err(|error| format!("cannot read {topic}/{key}: {error}"))?;
        let (rows, errors) = object.rows.map_or((0, 0), |it| (it.count, it.errors));
        Ok(format!(
            "read {topic}/{key}: {rows} rows, {errors} with a kafka_error"
        ))
    }

    pub async fn load(&self, session: &Session) -> Result<String, String> {
        let topic = self.topic.as_str();
        let failed = |error: Error| format!("cannot load the table {topic}: {error}");
        session.load_table(topic, READER).await.map_err(failed)?;
        Ok(format!("loaded the table {topic}"))
    }
}
