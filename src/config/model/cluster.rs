//! Where a cluster and its registry are, and how to get in.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use super::archive::ArchiveSettings;
use super::login::{self, Login, Protocol, Provider};
use super::registry::{Dialect, RegistrySettings};
use super::tls::Trust;
use super::topic::TopicSettings;
use super::topic_rules::TopicRules;
use crate::config::error::ConfigError;
use crate::config::source::Table;
use crate::config::source::parse::{self, Parsed};

/// A Kafka cluster and its schema registry.
#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) name: String,
    /// Each is `HOST:PORT`, with an IPv6 address in brackets. Never empty.
    pub(crate) bootstrap_servers: Vec<String>,
    /// Present if and only if the brokers speak TLS.
    pub(crate) trust: Option<Trust>,
    pub(crate) uses_sasl: bool,
    /// The cluster's own login, which users may lack or override.
    pub(crate) login: Login,
    pub(crate) provider: Option<Provider>,
    pub(crate) registry: Option<RegistrySettings>,
    pub(crate) rack: Option<String>,
    pub(crate) fetch_bytes_per_second: Option<u64>,
    /// Where gateways share what they measure.
    pub(crate) index_topic: Option<String>,
    pub(crate) archive: Option<ArchiveSettings>,
    first_topics: Arc<TopicRules>,
    topics: RwLock<Arc<TopicRules>>,
}

impl Cluster {
    pub(in crate::config) fn read(table: &Table, topics: &[Table]) -> Result<Self, ConfigError> {
        let table = &login::gather(table, None)?;
        let protocol = Protocol::read(table)?.unwrap_or_default();
        let name = table.identifier()?;
        let bootstrap_servers = table
            .list("bootstrap.servers", broker)?
            .filter(|servers| !servers.is_empty())
            .ok_or_else(|| table.missing("bootstrap.servers", "HOST:PORT"))?;
        let login = Login::read(table, protocol, &Login::default())?;
        let registry = RegistrySettings::read(table, &bootstrap_servers, &login)?;
        let archive = ArchiveSettings::read(table)?;
        let first_topics = Arc::new(TopicRules::read(
            topics,
            registry.is_some(),
            archive.is_some(),
        )?);
        Ok(Self {
            trust: protocol.tls.then(|| Trust::read(table, "")).transpose()?,
            uses_sasl: protocol.sasl,
            provider: Provider::read(table)?,
            rack: table.get("client.rack", parse::label)?,
            fetch_bytes_per_second: table.get("fetch.bytes.per.second", parse::size(parse::KIB))?,
            index_topic: table.get("index.topic", topic_name)?,
            topics: RwLock::new(Arc::clone(&first_topics)),
            first_topics,
            archive,
            name,
            bootstrap_servers,
            login,
            registry,
        })
    }

    /// That of its registry, if it has one.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        self.registry.as_ref().map(|registry| registry.dialect)
    }

    /// The settings of one topic, whether or not it exists.
    pub(crate) fn topic(&self, name: &str) -> TopicSettings {
        let rules = self.topic_rules();
        let mut settings = rules.resolve(name);
        // An edit of the archive's settings can erase records for good, so it waits for a restart.
        if !Arc::ptr_eq(&rules, &self.first_topics) {
            let first = self.first_topics.resolve(name);
            settings.archive_enable = first.archive_enable;
            settings.archive_interval = first.archive_interval;
            settings.archive_retention = first.archive_retention;
        }
        settings
    }

    /// As they were last read.
    pub(crate) fn topic_rules(&self) -> Arc<TopicRules> {
        Arc::clone(&self.topics.read())
    }

    /// Tells whether a pattern's settings have changed.
    pub(crate) fn replace_topics(&self, rules: TopicRules) -> bool {
        let has_changed = !self.topic_rules().by_pattern().eq(rules.by_pattern());
        *self.topics.write() = Arc::new(rules);
        has_changed
    }

    /// The shortest of any topic that is archived, if one is.
    pub(crate) fn archive_interval(&self) -> Option<Duration> {
        let all = || self.first_topics.by_pattern().map(|(_, settings)| settings);
        all()
            .map(|it| it.archive_interval)
            .min()
            .filter(|_| all().any(|it| it.archive_enable))
    }

    pub(crate) fn archives_any_topic(&self) -> bool {
        self.archive_interval().is_some()
    }
}

fn broker(text: &str) -> Parsed<String> {
    // Kafka's clients ignore a prefix such as `PLAINTEXT://`, so people's lists often have one.
    let address = text.split_once("://").map_or(text, |(_, rest)| rest);
    match parse::host_and_port(address) {
        Some((host, port)) if port != 0 => Ok(format!("{host}:{port}")),
        _ => Err("takes HOST:PORT, with commas between several, such as \
                  broker-1:9092,broker-2:9092"
            .into()),
    }
}

fn topic_name(text: &str) -> Parsed<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if !(1..=249).contains(&text.len()) || !text.chars().all(allowed) {
        return Err("takes a topic's name: 1 to 249 ASCII letters, digits, `.`, `_` or `-`".into());
    }
    Ok(text.to_owned())
}
