//! Where a cluster and its registry are, and how to get in.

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
    topics: TopicRules,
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
        Ok(Self {
            trust: protocol.tls.then(|| Trust::read(table, "")).transpose()?,
            uses_sasl: protocol.sasl,
            provider: Provider::read(table)?,
            rack: table.get("client.rack", parse::label)?,
            fetch_bytes_per_second: table.get("fetch.bytes.per.second", parse::size(parse::KIB))?,
            index_topic: table.get("index.topic", topic_name)?,
            topics: TopicRules::read(topics, registry.is_some(), archive.is_some())?,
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
        self.topics.resolve(name)
    }

    pub(crate) fn archives_any_topic(&self) -> bool {
        self.topic_patterns()
            .any(|pattern| self.topic(pattern).archive_enable)
    }

    pub(crate) fn topic_patterns(&self) -> impl Iterator<Item = &str> {
        self.topics.patterns()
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
