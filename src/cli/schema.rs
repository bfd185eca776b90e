//! `sakia schema`: a topic's columns, from samples of its records. It keeps no state.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;

use super::error::CliError;
use super::flags::{SettingsFlags, choose_cluster};
use super::topic_sample::TopicSample;
use crate::config::{Cluster, Dialect, PrefixIds, TopicSettings};
use crate::format::{
    self, FileFormat, RenderOptions, SchemaUsage, Schemas, Shape, Side, TableKind,
};
use crate::kafka;
use crate::registry::{Registry, TopicRegistry};

const AFTER_HELP: &str = "\
It reads the first and last 1,000 offsets of up to 16 partitions, so it can miss a schema that only the middle uses.

Examples:
  sakia schema --bootstrap-servers localhost:9092 --schema-registry http://localhost:8081 orders
  sakia schema --config sakia.toml --infer clicks > clicks.json";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Schema {
    #[command(flatten)]
    source: SettingsFlags,

    /// Which of the file's clusters holds the topic [default: the only one]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Print a JSON Schema that fits the JSON values, for use as `value.schema.file`
    #[arg(long)]
    infer: bool,

    /// The topic's name
    topic: String,
}

impl Schema {
    pub(super) async fn run(self) -> Result<(), CliError> {
        let draft = self.source.draft()?;
        let (cluster, timeout) = (
            choose_cluster(&draft.check_clusters()?, self.cluster.as_deref())?,
            draft.request_timeout()?,
        );
        let samples = async {
            let kafka = kafka::Client::for_cluster(&cluster, timeout)?;
            TopicSample::take(&kafka, &kafka.topic(&self.topic).await?).await
        };
        let samples = samples
            .await
            .map_err(|error| format!("cannot read {:?}: {error}", self.topic))?;
        let text = if self.infer {
            self.inferred(&samples)?
        } else {
            self.columns(&cluster, timeout, &samples).await?
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    /// Without a registry, such values would show as no column at all.
    fn refuse_if_framed(
        &self,
        settings: &TopicSettings,
        samples: &TopicSample,
    ) -> Result<(), CliError> {
        for (dialect, fix) in [
            (
                Dialect::Confluent,
                "pass --schema-registry URL, or set `schema.registry.url`",
            ),
            (Dialect::Glue, "set `schema.registry.kind` to \"glue\""),
            (
                Dialect::Apicurio(PrefixIds::ByLength),
                "set `schema.registry.kind` to \"apicurio\", and `schema.registry.url`",
            ),
        ] {
            let options = RenderOptions::new(FileFormat::Avro, false, Some(dialect), settings);
            let (mut values, mut framed) = (0, 0);
            samples.for_each(|record| {
                let mut usage = SchemaUsage::default();
                usage.note(&options, &Schemas::default(), record)?;
                values += usize::from(record.value.is_some());
                framed += usage.schema_ids(Side::Value).count();
                Ok(())
            })?;
            if framed > values / 2 {
                let topic = &self.topic;
                return Err(format!(
                    "the values of {topic:?} name schemas in a registry, and none is set; {fix}"
                )
                .into());
            }
        }
        Ok(())
    }

    async fn columns(
        &self,
        cluster: &Cluster,
        timeout: Duration,
        samples: &TopicSample,
    ) -> Result<String, CliError> {
        let (registry, settings) = (Registry::new(cluster, timeout)?, cluster.topic(&self.topic));
        let registry = registry.map(|it| TopicRegistry::new(&it, &self.topic, &settings));
        let options = RenderOptions::new(FileFormat::Avro, false, cluster.dialect(), &settings)
            .for_table(TableKind::Records);
        if registry.is_none() {
            self.refuse_if_framed(&settings, samples)?;
        }
        let (usage, schemas) = samples.usage(&options, registry.as_ref()).await?;
        let columns = format::describe(&options, &usage, &schemas)?;
        let width = columns
            .iter()
            .map(|(name, _)| name.len())
            .max()
            .unwrap_or(0);
        Ok(columns
            .iter()
            .map(|(name, ty)| format!("{name:width$}  {ty}\n"))
            .collect())
    }

    fn inferred(&self, samples: &TopicSample) -> Result<String, CliError> {
        let (mut inference, mut json, mut other) = (Shape::default(), 0, 0);
        samples.for_each(|record| {
            match record.value.map(|value| inference.add(value)) {
                Some(true) => json += 1,
                Some(false) => other += 1,
                None => {}
            }
            Ok(())
        })?;
        if json == 0 {
            let topic = &self.topic;
            return Err(format!(
                "no sampled value of {topic:?} is plain JSON; leave out --infer to see its columns"
            )
            .into());
        }
        if other > 0 {
            tracing::warn!(
                "{other} of {} sampled values are not plain JSON, and were left out",
                json + other
            );
        }
        Ok(format!("{:#}\n", inference.json_schema()))
    }
}
