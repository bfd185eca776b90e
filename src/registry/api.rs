//! What Sakia asks of any kind of registry, and what the answers hold.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::Deserialize;
use tokio::time::Instant;

use super::error::Error;
use crate::format::{Encryption, SchemaId, Side};

/// The most that one schema and its references may come to, in the registry's replies.
pub(super) const MAX_SCHEMA_BYTES: usize = 8 << 20;
pub(super) const CONCURRENT_LOOK_UPS: usize = 8;
/// If a subject has more versions than this, only the newest count.
pub(super) const MOST_VERSIONS: usize = 1000;

#[async_trait]
pub(super) trait Api: Send + Sync {
    /// The schema that has this id in the context of `subject`.
    async fn schema(&self, subject: &str, id: SchemaId) -> Result<LookedUp, Error>;

    async fn referenced(&self, reference: &Reference) -> Result<LookedUp, Error>;

    /// The id of the subject's latest version that is not deleted.
    async fn latest_id(&self, subject: &str) -> Result<Option<SchemaId>, Error>;

    /// Those whose versions belong to the same side of the same topic.
    async fn subjects(&self, subject: &Subject) -> Result<Vec<String>, Error> {
        Ok(vec![subject.name.clone()])
    }

    /// Those that have this id as a version, in the context of `subject`. None if the registry cannot say.
    async fn subjects_of(&self, _subject: &str, _id: SchemaId) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    /// It may give the `known` ones again, if the latest is the same.
    async fn versions(&self, subject: &str, known: Option<&Versions>) -> Result<Versions, Error>;

    /// Puts one question, to see that the registry answers and lets Sakia in.
    async fn probe(&self) -> Result<(), Error> {
        self.latest_id("sakia-check-value").await.map(drop)
    }
}

/// The subject of a topic's keys or values.
pub(super) struct Subject {
    pub name: String,
    pub side: Side,
    /// The format is guessed, so bytes whose id the registry does not confirm are binary data and no error.
    pub is_guesswork: bool,
}

#[derive(Clone)]
pub(super) struct Versions {
    pub latest: Vec<SchemaId>,
    pub ids: Vec<SchemaId>,
    pub listed: Instant,
}

pub(super) enum LookedUp<T = Registered> {
    Found(T),
    Missing,
    TooLarge,
}

#[derive(Default)]
pub(super) struct Registered {
    pub text: String,
    /// Avro if there is none.
    pub kind: Option<String>,
    pub references: Vec<Reference>,
    pub rules: Rules,
    /// The size of the replies that this came in.
    pub bytes: usize,
}

pub(super) struct Reference {
    pub name: String,
    /// For Apicurio, a group and an artifact with a slash between them.
    pub subject: String,
    pub version: String,
}

/// What a schema at Confluent's registry has producers do beside encoding.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Rules {
    rule_set: Option<RuleSet>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RuleSet {
    domain_rules: Option<Vec<Rule>>,
    encoding_rules: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
struct Rule {
    r#type: Option<String>,
    tags: Option<Vec<String>>,
    disabled: Option<bool>,
}

#[derive(Deserialize)]
struct Metadata {
    tags: Option<BTreeMap<String, Vec<String>>>,
}

impl<T> LookedUp<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> LookedUp<U> {
        match self {
            Self::Found(found) => LookedUp::Found(convert(found)),
            Self::Missing => LookedUp::Missing,
            Self::TooLarge => LookedUp::TooLarge,
        }
    }

    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(found) => Some(found),
            Self::Missing | Self::TooLarge => None,
        }
    }
}

impl Rules {
    pub fn encrypts_whole_values(&self) -> bool {
        self.of_type("ENCRYPT_PAYLOAD").next().is_some()
    }

    pub fn encryption(&self) -> Encryption {
        let tagged = self
            .metadata
            .iter()
            .flat_map(|it| it.tags.clone())
            .flatten();
        Encryption {
            rules: self
                .of_type("ENCRYPT")
                .map(|rule| rule.tags.clone().unwrap_or_default())
                .collect(),
            tagged: tagged.collect(),
        }
    }

    fn of_type(&self, name: &str) -> impl Iterator<Item = &Rule> {
        let lists = self
            .rule_set
            .iter()
            .flat_map(|set| [&set.domain_rules, &set.encoding_rules]);
        (lists.flatten().flatten())
            .filter(move |rule| rule.r#type.as_deref() == Some(name) && rule.disabled != Some(true))
    }
}
