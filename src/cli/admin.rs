//! `sakia admin`: a client of a running gateway's controller.

use std::io::{self, Write};
use std::time::Duration;

use clap::{Args, Subcommand};
use reqwest::{Client, Method, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::credentials::{ACCESS_KEY, SECRET_KEY};
use super::error::CliError;
use crate::server::{ArchiveAnswer, ArchiveRequest, ClusterAnswer, IndexRequest, LogLevelRequest};

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// An erasure is waited for until archiving has failed for this long.
const FAULT_PATIENCE: Duration = Duration::from_secs(15);

const AFTER_HELP: &str = "\
It logs in with an admin's keys, from SAKIA_ACCESS_KEY and SAKIA_SECRET_KEY.

Examples:
  sakia admin --bootstrap-controller http://localhost:9001 describe
  sakia admin --bootstrap-controller http://localhost:9001 log-level debug";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Admin {
    /// A controller listener. It is asked only for the controller's advertised address
    #[arg(long, value_name = "URL")]
    bootstrap_controller: String,

    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print the listeners' advertised addresses
    Describe,
    /// Print the progress of the topics that are measured in the background
    IndexStatus,
    /// Stop measuring topics in the background, until `sakia index` or a slow table load starts that again
    IndexStop {
        /// All topics if none is named
        topics: Vec<String>,
    },
    /// Print each archived topic's location, size, lag and gaps
    ArchiveStatus,
    /// Let a topic's tables load again, although its archive lacks the offsets that the error names
    ArchiveAcceptGap { topic: String },
    /// Remove a topic's records before a time from every snapshot of its archive, for good. Kafka's own stay
    ArchiveErase {
        topic: String,
        /// A day in UTC, such as 2026-12-24, or a time with its zone, such as 2026-12-24T10:30+01:00
        #[arg(long, value_name = "TIME")]
        before: String,
    },
    /// Change the log level until the gateway restarts
    LogLevel {
        /// One of error, warn, info, debug and trace
        level: String,
    },
}

impl Admin {
    pub(super) async fn run(self) -> Result<(), CliError> {
        let controller = Controller::bootstrap(&self.bootstrap_controller).await?;
        let answer: Value = match self.action {
            Action::Describe => controller.call(Method::GET, "/v1/cluster", None).await?,
            Action::IndexStatus => controller.call(Method::GET, "/v1/index", None).await?,
            Action::IndexStop { topics } => {
                let named = Some(json!(IndexRequest { topics }));
                controller.call(Method::DELETE, "/v1/index", named).await?
            }
            Action::ArchiveStatus => controller.call(Method::GET, "/v1/archive", None).await?,
            Action::ArchiveAcceptGap { topic } => {
                let named = Some(json!(ArchiveRequest {
                    topic,
                    before: None
                }));
                controller
                    .call(Method::POST, "/v1/archive/accept-gap", named)
                    .await?
            }
            Action::ArchiveErase { topic, before } => erase(&controller, topic, before).await?,
            Action::LogLevel { level } => {
                controller
                    .call(
                        Method::PUT,
                        "/v1/log-level",
                        Some(json!(LogLevelRequest { level })),
                    )
                    .await?
            }
        };
        Ok(writeln!(io::stdout(), "{answer:#}")?)
    }
}

/// Returns once the files are gone.
async fn erase(controller: &Controller, topic: String, before: String) -> Result<Value, CliError> {
    let request = Some(json!(ArchiveRequest {
        topic,
        before: Some(before)
    }));
    let mut answer: ArchiveAnswer = controller
        .call(Method::POST, "/v1/archive/erase", request)
        .await?;
    let mut last_fine = Instant::now();
    loop {
        let status = answer
            .topics
            .first()
            .ok_or("the topic is no longer archived")?;
        match &status.error {
            _ if status.erasing_before.is_none() => return Ok(json!(answer)),
            None => last_fine = Instant::now(),
            Some(_) if last_fine.elapsed() < FAULT_PATIENCE => {}
            Some(error) => {
                return Err(format!(
                    "the erasure is not done, and goes on once this is mended: {error}"
                )
                .into());
            }
        }
        let topic = status.topic.clone();
        tokio::time::sleep(POLL_INTERVAL).await;
        answer = controller.call(Method::GET, "/v1/archive", None).await?;
        answer.topics.retain(|status| status.topic == topic);
    }
}

pub(super) struct Controller {
    client: Client,
    url: Url,
    /// What to mend if `url` cannot be reached.
    advice: &'static str,
    access_key: String,
    secret_key: String,
}

impl Controller {
    /// Asks `address` where the controller is advertised, as Kafka's clients ask a bootstrap server.
    pub async fn bootstrap(address: &str) -> Result<Self, CliError> {
        let is_plain =
            |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url = Url::parse(address).ok().filter(is_plain);
        let key = |name| {
            std::env::var(name)
                .map_err(|_| format!("set {ACCESS_KEY} and {SECRET_KEY} to an admin's keys"))
        };
        let bootstrap = Self {
            client: Client::builder()
                .no_proxy()
                .redirect(redirect::Policy::none())
                .timeout(TIMEOUT)
                .build()?,
            url: url.ok_or(
                "--bootstrap-controller takes a URL without a login, such as http://localhost:9001",
            )?,
            advice: "check that --bootstrap-controller names a controller listener",
            access_key: key(ACCESS_KEY)?,
            secret_key: key(SECRET_KEY)?,
        };
        let cluster: ClusterAnswer = bootstrap.call(Method::GET, "/v1/cluster", None).await?;
        Ok(Self {
            url: cluster
                .controller
                .parse()
                .map_err(|error| format!("the advertised controller is no URL: {error}"))?,
            advice: "the gateway advertises that address, so check its advertised.listeners",
            ..bootstrap
        })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, CliError> {
        let Self { url, advice, .. } = self;
        let mut request = self
            .client
            .request(method, url.join(path)?)
            .basic_auth(&self.access_key, Some(&self.secret_key));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
                cause.source()
            });
            format!(
                "cannot reach {url}: {}; {advice}",
                causes.last().unwrap_or(&error)
            )
        })?;
        let status = response.status();
        let answer: Value = response
            .json()
            .await
            .map_err(|_| format!("{url} does not answer as a controller; {advice}"))?;
        match status {
            StatusCode::OK | StatusCode::ACCEPTED => Ok(serde_json::from_value(answer)?),
            StatusCode::UNAUTHORIZED => {
                Err(format!("{url} refused the login; check {ACCESS_KEY} and {SECRET_KEY}").into())
            }
            _ => Err(format!("{url} answered {status}: {}", answer["error"]).into()),
        }
    }
}
