//! `sakia index`: measures topics ahead of their readers, by itself or through a running gateway.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use clap::{ArgGroup, Args};
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::json;

use super::admin::Controller;
use super::error::CliError;
use super::flags::{SettingsFlags, choose_cluster};
use super::lifecycle::StopSignals;
use crate::server::{IndexAnswer, IndexRequest};
use crate::store::{IndexState, IndexStatus, OpenError, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Between lines of progress where there is no terminal for a bar.
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const BAR: &str = "{wide_bar} {human_pos}/{human_len} offsets, {per_sec}, {eta} left";

const AFTER_HELP: &str = "\
It measures the formats in each topic's `index.follow`, or else Parquet and Avro. Stop it at any time: the next run \
goes on from there.

Examples:
  sakia index --config sakia.toml orders clicks
  sakia index --bootstrap-controller http://localhost:9001 orders";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_group("source", |group: ArgGroup| group.arg("bootstrap_controller")))]
pub(super) struct Index {
    #[command(flatten)]
    source: SettingsFlags,

    /// Ask this running gateway to do it, as the admin in SAKIA_ACCESS_KEY and SAKIA_SECRET_KEY
    #[arg(long, value_name = "URL", conflicts_with_all = [
        "config", "bootstrap_servers", "schema_registry", "command_config", "state_dir", "cluster",
    ])]
    bootstrap_controller: Option<String>,

    /// Which of the file's clusters holds the topics [default: the only one]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// The topics to measure [default: all]
    topics: Vec<String>,
}

impl Index {
    pub(super) async fn run(self) -> Result<(), CliError> {
        match &self.bootstrap_controller {
            Some(address) => {
                self.through_gateway(Controller::bootstrap(address).await?)
                    .await
            }
            None => self.by_itself().await,
        }
    }

    async fn through_gateway(&self, controller: Controller) -> Result<(), CliError> {
        let request = json!(IndexRequest {
            topics: self.topics.clone()
        });
        let started: IndexAnswer = controller
            .call(Method::POST, "/v1/index", Some(request))
            .await?;
        let names: Vec<_> = started
            .topics
            .into_iter()
            .map(|status| status.topic)
            .collect();
        watch(&names, async || {
            Ok(controller
                .call::<IndexAnswer>(Method::GET, "/v1/index", None)
                .await?
                .topics)
        })
        .await
    }

    async fn by_itself(&self) -> Result<(), CliError> {
        let mut signals = StopSignals::install()?;
        let config = self.source.config_without_keys()?;
        let cluster = choose_cluster(&config.clusters, self.cluster.as_deref())?;
        let store = Store::open(&config).await.map_err(|error| match error {
            OpenError::InUse(_) => {
                format!("{error}, or pass --bootstrap-controller to have it do the work")
            }
            _ => error.to_string(),
        })?;
        let measure = async {
            let indexer = store.indexer(&config);
            let names = indexer.start(&cluster.name, &self.topics).await?;
            watch(&names, async || Ok(indexer.status(&cluster.name))).await
        };
        let outcome = signals.unless_received(measure).await;
        store.close();
        store.closed().await;
        outcome.unwrap_or_else(|| Err("stopped; run it again to go on from here".into()))
    }
}

/// Shows the progress of the named topics until none is left to wait for.
async fn watch(
    names: &[String],
    status: impl AsyncFn() -> Result<Vec<IndexStatus>, CliError>,
) -> Result<(), CliError> {
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(BAR)?);
    let mut last_line = Instant::now();
    let statuses = loop {
        let mut statuses = status().await?;
        statuses.retain(|status| names.contains(&status.topic));
        if statuses.len() < names.iter().collect::<std::collections::HashSet<_>>().len() {
            return Err("the gateway has restarted; run this again to go on".into());
        }
        if !statuses
            .iter()
            .any(|status| matches!(status.state, IndexState::Queued | IndexState::Running))
        {
            break statuses;
        }
        let (done, total) = statuses.iter().fold((0, 0), |(done, total), status| {
            (done + status.done, total + status.total)
        });
        bar.set_length(total);
        bar.set_position(done);
        if !io::stderr().is_terminal() && last_line.elapsed() >= LINE_INTERVAL {
            let (done, total, rate) = (
                HumanCount(done),
                HumanCount(total),
                HumanCount(bar.per_sec() as u64),
            );
            writeln!(
                io::stderr(),
                "{done}/{total} offsets, {rate}/s, {} left",
                HumanDuration(bar.eta())
            )?;
            last_line = Instant::now();
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    };
    bar.finish_and_clear();

    for IndexStatus { topic, error, .. } in &statuses {
        writeln!(
            io::stdout(),
            "{topic}: {}",
            error.as_deref().unwrap_or("measured")
        )?;
    }
    match statuses
        .iter()
        .filter(|status| status.error.is_some())
        .count()
    {
        0 => Ok(()),
        failed => Err(format!(
            "{failed} of {} topics could not be measured",
            statuses.len()
        )
        .into()),
    }
}
