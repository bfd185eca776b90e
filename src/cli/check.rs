//! `sakia check`: tries what a gateway with these settings would need, and says what to mend.
//!
//! It keeps no state. It uses a gateway's own clients and store, so its advice is the same as a gateway's.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures::{FutureExt, StreamExt, stream};

use super::column_rules;
use super::error::CliError;
use super::flags::SettingsFlags;
use super::trial::Trial;
use crate::auth::{IdentityProvider, SignOnError};
use crate::config::{Cluster, Config, OidcSettings, User};
use crate::format;
use crate::kafka::{self, Topic};
use crate::registry::Registry;
use crate::store::{self, OpenError, Store};

/// Someone is waiting, so what is down gets less time than a gateway would give it.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const CONCURRENT_SUBJECTS: usize = 64;

const AFTER_HELP: &str = "\
It exits with code 1 if it finds a fault. It needs no keys, and can run beside a gateway.

Examples:
  sakia check --command-config client.properties
  sakia check --config sakia.toml";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Check {
    #[command(flatten)]
    source: SettingsFlags,
}

impl Check {
    pub(super) async fn run(self) -> Result<(), CliError> {
        check(self.source.config_without_keys()?, &mut io::stdout()).await
    }
}

async fn check(mut config: Config, out: &mut impl Write) -> Result<(), CliError> {
    let state = tempfile::TempDir::with_prefix("sakia-check-")
        .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    config.state_dir = state.path().to_owned();
    config.request_timeout = config.request_timeout.min(LONGEST_WAIT);
    let store = match Store::open(&config).await {
        Ok(store) => Some(store),
        // The cluster's own report says what is wrong with it.
        Err(OpenError::IndexTopic(_) | OpenError::Archive(_)) => None,
        Err(error) => return Err(error.to_string().into()),
    };
    let outcome = report(&config, store.as_deref(), out).await;
    if let Some(store) = store {
        store.close();
        store.closed().await;
    }
    outcome
}

async fn report(
    config: &Config,
    store: Option<&Store>,
    out: &mut impl Write,
) -> Result<(), CliError> {
    let timeout = config.request_timeout;
    let clusters = config.clusters.values();
    let clusters = clusters.map(|cluster| check_cluster(cluster, timeout).boxed_local());
    let provider = (config.oidc.iter()).map(|it| check_provider(it, timeout).boxed_local());
    let users = config.users.iter();
    let users = users.map(|user| {
        check_user(&config.clusters[&user.cluster], user, store, timeout).boxed_local()
    });
    let mut reports =
        pin!(stream::iter(clusters.chain(provider).chain(users)).buffered(CONCURRENT_SUBJECTS));

    let mut faults = 0;
    while let Some(report) = reports.next().await {
        writeln!(out, "{report}")?;
        faults += report.faults();
    }
    match faults {
        0 => Ok(writeln!(out, "No faults.")?),
        1 => Err("found 1 fault".into()),
        _ => Err(format!("found {faults} faults").into()),
    }
}

async fn check_cluster(cluster: &Cluster, timeout: Duration) -> Report {
    let mut report = Report::new(format!("Cluster {}", cluster.name));
    for (pattern, settings) in cluster.topic_rules().by_pattern() {
        if let Err(reason) = format::check_schema_file(&settings) {
            report.add(
                Verdict::Fault,
                format!("`value.schema.file` of {pattern:?}: {reason}"),
            );
        }
    }
    match store::IndexTopic::of(cluster, timeout) {
        Ok(None) => {}
        Ok(Some(topic)) => match topic.verify().await {
            Ok(_) => report.add(Verdict::Fine, "the `index.topic` is fit for use"),
            Err(error) => report.add(Verdict::Fault, error),
        },
        Err(error) => report.add(Verdict::Fault, error),
    }
    match store::check_archive(cluster).await {
        None => {}
        Some(Ok(url)) => report.add(
            Verdict::Fine,
            format!("the archive {url} takes conditional writes"),
        ),
        Some(Err(error)) => report.add(Verdict::Fault, error),
    }
    if cluster.archives_any_topic()
        && let Err(error) = check_archived_topics(cluster, timeout, &mut report).await
    {
        report.add(
            Verdict::Fault,
            format!("`archive.enable` is set, but {error}"),
        );
    }
    let outcome = match Registry::new(cluster, timeout) {
        Ok(Some(registry)) => registry.probe().await,
        Ok(None) => {
            report.add(Verdict::Fine, "no schema registry is set");
            return report;
        }
        Err(error) => Err(error),
    };
    match outcome {
        Ok(_) => report.add(Verdict::Fine, "the schema registry answers"),
        Err(error) => report.add(Verdict::Fault, error),
    }
    report
}

async fn check_provider(settings: &OidcSettings, timeout: Duration) -> Report {
    let mut report = Report::new(format!("Identity provider {}", settings.issuer));
    match async { IdentityProvider::new(settings, timeout)?.probe().await }.await {
        Ok(0) => report.add(
            Verdict::Fault,
            "it publishes no key; have it sign with RSA, ECDSA or EdDSA",
        ),
        Ok(_) => report.add(Verdict::Fine, "it publishes its keys"),
        Err(SignOnError::Unavailable(why)) => report.add(Verdict::Fault, format!("it {why}")),
        Err(error) => report.add(Verdict::Fault, error),
    }
    report
}

async fn check_archived_topics(
    cluster: &Cluster,
    timeout: Duration,
    report: &mut Report,
) -> Result<(), kafka::Error> {
    let mut topics = kafka::Client::for_cluster(cluster, timeout)?
        .topics()
        .await?;
    topics.retain(|topic| {
        cluster.topic(&topic.name).archive_enable && !store::is_hidden(cluster, &topic.name)
    });
    if topics.is_empty() {
        report.add(Verdict::Fault, "no topic with `archive.enable` is readable; check the patterns, and give the cluster's own login Read");
    }
    for Topic {
        name, witnesses, ..
    } in topics
    {
        match witnesses {
            None => report.add(Verdict::Fine, format!("topic {name} is archived")),
            Some(_) => report.add(
                Verdict::Fault,
                format!(
                    "topic {name} has no id, and so is not archived; that takes Kafka 2.8 or later"
                ),
            ),
        }
    }
    Ok(())
}

async fn check_user(
    cluster: &Arc<Cluster>,
    user: &User,
    store: Option<&Store>,
    timeout: Duration,
) -> Report {
    let User {
        name, client_id, ..
    } = user;
    let mut report = Report::new(format!(
        "User {name} (cluster {}, client.id {client_id})",
        cluster.name
    ));
    let provider = kafka::configured_provider(cluster);
    let kafka = kafka::Client::for_user(cluster, user, provider, timeout, None);
    let outcome = async {
        for (address, outcome) in kafka.probe_brokers().await? {
            match outcome {
                Ok(()) => report.add(Verdict::Fine, format!("broker {address}")),
                Err(error) => report.add(
                    Verdict::Fault,
                    format!("advertised broker {address}: {error}"),
                ),
            }
        }
        let topics = check_topics(&kafka, (cluster, user), &mut report).await?;
        let registry = Registry::new(cluster, timeout);
        for rule in &user.visibility.columns {
            let clients = (&**cluster, &kafka, registry.iter().flatten().next());
            match column_rules::check(rule, clients, &topics).await {
                Ok(text) => report.add(Verdict::Fine, text),
                Err(faults) => faults.iter().for_each(|it| report.add(Verdict::Fault, it)),
            }
        }
        // Whatever has failed so far would fail these too, and say no more.
        if let (0, Some(store), Ok(registry)) = (report.faults(), store, registry)
            && let Some(trial) = Trial::choose(&kafka, &topics).await?
        {
            let session = store.session((cluster, &user.visibility), kafka.clone(), registry);
            for outcome in <[_; 2]>::from(tokio::join!(trial.read(&session), trial.load(&session)))
            {
                match outcome {
                    Ok(text) => report.add(Verdict::Fine, text),
                    Err(text) => report.add(Verdict::Fault, text),
                }
            }
        }
        Ok::<_, kafka::Error>(())
    };
    if let Err(error) = outcome.await {
        report.add(Verdict::Fault, error);
    }
    report
}

async fn check_topics(
    kafka: &kafka::Client,
    (cluster, user): (&Cluster, &User),
    report: &mut Report,
) -> Result<Vec<Topic>, kafka::Error> {
    let mut topics = kafka.topics().await?;
    topics.retain(|topic| !store::is_hidden(cluster, &topic.name));
    let readable = topics.len();
    topics.retain(|topic| user.visibility.has_topic(&topic.name));
    let Some(width) = topics.iter().map(|topic| topic.name.len()).max() else {
        let advice = match readable {
            0 => {
                "no topic is readable; if the cluster has any, give this Kafka login an ACL \
                  for Read on them (Describe is not enough)"
            }
            _ => {
                "no readable topic matches this user's `topics`; check the patterns, and their letter case"
            }
        };
        report.add(Verdict::Fault, advice);
        return Ok(topics);
    };
    for Topic { name, .. } in &topics {
        report.add(
            Verdict::Fine,
            format!("topic {name:width$}  alias {}", store::alias(name)),
        );
    }
    Ok(topics)
}

/// What was found about one cluster or one user.
struct Report {
    subject: String,
    findings: Vec<(Verdict, String)>,
}

#[derive(PartialEq)]
enum Verdict {
    Fine,
    Fault,
}

impl Report {
    fn new(subject: String) -> Self {
        Self {
            subject,
            findings: Vec::new(),
        }
    }

    fn add(&mut self, verdict: Verdict, text: impl Display) {
        self.findings.push((verdict, text.to_string()));
    }

    fn faults(&self) -> usize {
        self.findings
            .iter()
            .filter(|(verdict, _)| *verdict == Verdict::Fault)
            .count()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.subject)?;
        for (verdict, text) in &self.findings {
            let mark = match verdict {
                Verdict::Fine => "ok",
                Verdict::Fault => "FAULT",
            };
            writeln!(f, "  {mark:7}  {text}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{self, Operation};

    /// The outcome and the output of checking the user `etl`, with `lines` added to the cluster.
    async fn run(cluster: &sim::Cluster, lines: &str) -> (Result<(), String>, String) {
        let text = format!(
            "request.timeout.ms = 4000\nusers.etl = {{ access.key = 'etl', secret.key = 's' }}\n\
             [clusters.k]\nbootstrap.servers = '{}'\n{lines}",
            cluster.bootstrap_servers()
        );
        let mut out = Vec::new();
        let outcome = check(Config::from_toml(&text).unwrap(), &mut out).await;
        (
            outcome.map_err(|error| error.to_string()),
            String::from_utf8(out).unwrap(),
        )
    }

    #[tokio::test]
    async fn lists_what_a_user_can_read() {
        let cluster = sim::Cluster::start(2).await.unwrap();
        for topic in ["Orders_V2", "private", "__internal"] {
            cluster.create_topic(topic, 1);
        }
        cluster.deny("sakia-etl", "private", Operation::Read);
        let (outcome, out) = run(&cluster, "").await;
        assert_eq!(outcome, Ok(()), "{out}");
        assert_eq!(out.matches("ok       broker ").count(), 2, "{out}");
        assert!(out.contains("topic Orders_V2  alias orders-v2-"), "{out}");
        assert!(
            !out.contains("private") && !out.contains("__internal"),
            "{out}"
        );
    }

    #[tokio::test]
    async fn fails_where_a_read_and_a_load_would() {
        let cluster = sim::Cluster::start(1).await.unwrap();
        cluster.create_topic("empty", 1);
        cluster.create_topic("t", 2);
        cluster.produce("t", 1, &vec![sim::Message::new("text"); 3]);
        let (outcome, out) = run(&cluster, "").await;
        assert!(
            outcome.is_ok() && out.contains("read t/1-0-3.avro: 3 rows"),
            "{out}"
        );

        cluster.fail_fetches(1000, sim::Fault::FlipByte);
        let (outcome, out) = run(&cluster, "").await;
        assert_eq!(outcome, Err("found 2 faults".into()), "{out}");
    }

    #[tokio::test]
    async fn checks_the_index_topic_and_hides_it() {
        let cluster = sim::Cluster::start(1).await.unwrap();
        cluster.create_topic("t", 1);
        cluster.create_topic("shared", 1);
        let (outcome, out) = run(&cluster, "index.topic = 'shared'").await;
        assert!(outcome.is_err() && out.contains("kafka-topics.sh"), "{out}");
        cluster.set_cleanup_policy("shared", "compact");
        let (outcome, out) = run(&cluster, "index.topic = 'shared'").await;
        assert!(outcome.is_ok() && !out.contains("shared"), "{out}");
    }

    #[tokio::test]
    async fn names_every_fault() {
        let cluster = sim::Cluster::start(1).await.unwrap();
        cluster.create_topic("private", 1);
        cluster.deny("sakia-etl", "private", Operation::Read);
        let registry = sim::Registry::start().await.unwrap();
        registry.require_basic("user", "password");
        let schema = tempfile::NamedTempFile::with_suffix(".avsc").unwrap();
        std::fs::write(&schema, "{").unwrap();
        let lines = format!(
            "schema.registry.url = '{}'\ntopics.t.value.schema.file = '{}'",
            registry.url(),
            schema.path().display()
        );
        let (outcome, out) = run(&cluster, &lines).await;
        assert_eq!(outcome, Err("found 3 faults".into()), "{out}");
        for fix in ["value.schema.file", "basic.auth.user.info", "ACL for Read"] {
            assert!(out.contains(fix), "{out}");
        }
    }
}
