//! Confluent's API, which Karapace, Redpanda and Apicurio offer too.

use std::collections::BTreeSet;
use std::fmt::Display;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use uuid::Uuid;

use super::api::{
    Api, CONCURRENT_LOOK_UPS, LookedUp, MAX_SCHEMA_BYTES, MOST_VERSIONS, Reference, Registered,
    Rules, Subject, Versions,
};
use super::error::Error;
use super::http::{CHECK_URL, Http, LookUp, Verdict, escaped};
use crate::format::{SchemaId, Side};

/// No such subject, version or schema. Registries differ in which of them they give for an unknown id.
const NOT_FOUND_CODES: [i64; 3] = [40401, 40402, 40403];
const MOST_SUBJECTS: usize = 100;

pub(super) struct Confluent(pub Http);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    /// The registry gives this with a subject's version, but not with a look-up by id.
    id: Option<u32>,
    guid: Option<String>,
    /// Outside the default context it is qualified, as in `:.eu:orders-value`.
    subject: Option<String>,
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Link>>,
    #[serde(flatten)]
    rules: Rules,
}

#[derive(Deserialize)]
struct Filing {
    subject: String,
}

#[derive(Deserialize)]
struct Link {
    name: String,
    subject: String,
    version: i64,
}

#[async_trait]
impl Api for Confluent {
    async fn schema(&self, subject: &str, id: SchemaId) -> Result<LookedUp, Error> {
        let look_up = match id {
            SchemaId::Number(number) if i32::try_from(number).is_ok() => {
                coded(format!("schemas/ids/{id}"))
                    .with_query(format!("subject={}", escaped(subject)))
            }
            SchemaId::Guid(_) => lenient(format!("schemas/guids/{id}")),
            // Ids are Java ints: a larger one matches no route, and would pass for a wrong URL.
            SchemaId::Number(_) | SchemaId::Global(_) => return Ok(LookedUp::Missing),
        };
        self.registered(look_up).await
    }

    async fn referenced(&self, reference: &Reference) -> Result<LookedUp, Error> {
        self.registered(even_if_deleted(version(
            &reference.subject,
            &reference.version,
        )))
        .await
    }

    async fn latest_id(&self, subject: &str) -> Result<Option<SchemaId>, Error> {
        let problem = match self.0.json(version(subject, "latest")).await? {
            LookedUp::Found(Version { id: Some(id), .. }) => return Ok(Some(SchemaId::Number(id))),
            LookedUp::Missing => return Ok(None),
            LookedUp::Found(_) => format!("came with no id; {CHECK_URL}"),
            LookedUp::TooLarge => format!(
                "is above {} MiB; register a smaller one",
                MAX_SCHEMA_BYTES >> 20
            ),
        };
        Err(Error::Refused(format!(
            "the schema registry's latest version of subject {subject:?} {problem}"
        )))
    }

    /// For values, these include those that `TopicRecordNameStrategy` names after the topic and a record type.
    async fn subjects(&self, subject: &Subject) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        if subject.side == Side::Value {
            let prefix = subject.name.trim_end_matches(Side::Value.name());
            names = match self.subjects_starting(prefix).await {
                Err(Error::Forbidden(_)) => Vec::new(),
                listed => listed?,
            };
            // A further hyphen belongs to the name of another topic.
            let is_type = |rest: &str| !rest.contains('-') && !matches!(rest, "key" | "value");
            names.retain(|name| name.strip_prefix(prefix).is_some_and(is_type));
            names.truncate(MOST_SUBJECTS);
        }
        names.push(subject.name.clone());
        Ok(names)
    }

    async fn subjects_of(&self, subject: &str, id: SchemaId) -> Result<Vec<String>, Error> {
        let SchemaId::Number(_) = id else {
            return Ok(Vec::new());
        };
        let query = format!("deleted=true&subject={}", escaped(subject));
        let look_up = lenient(format!("schemas/ids/{id}/versions")).with_query(query);
        let versions: Vec<Filing> = self.list(look_up).await?;
        let names = BTreeSet::from_iter(versions.into_iter().map(|it| it.subject));
        Ok(names.into_iter().take(MOST_SUBJECTS).collect())
    }

    async fn versions(&self, subject: &str, known: Option<&Versions>) -> Result<Versions, Error> {
        let listed = Instant::now();
        let newest = self.optional_version(subject, "latest".to_owned()).await?;
        let latest = newest.as_ref().map(Version::ids).unwrap_or_default();
        if let Some(known) = known.filter(|known| known.latest == latest) {
            return Ok(known.clone());
        }
        // Confluent's registry looks for a version in every context, but lists versions only in the one that is named.
        let subject = newest
            .as_ref()
            .and_then(|it| it.subject.as_deref())
            .unwrap_or(subject);
        let numbers = even_if_deleted(lenient(format!("subjects/{}/versions", escaped(subject))));
        let numbers: Vec<i64> = self.list(numbers).await?;
        let ids: Vec<_> = stream::iter(numbers.into_iter().rev().take(MOST_VERSIONS))
            .map(|number| self.optional_version(subject, number.to_string()))
            .buffer_unordered(CONCURRENT_LOOK_UPS)
            .map_ok(|version| version.as_ref().map(Version::ids).unwrap_or_default())
            .try_collect()
            .await?;
        Ok(Versions {
            ids: [ids.concat(), latest.clone()].concat(),
            latest,
            listed,
        })
    }

    async fn probe(&self) -> Result<(), Error> {
        match self.latest_id("sakia-check-value").await {
            // A login that may see only some subjects is refused this one, but can still list its own.
            Err(Error::Forbidden(_)) => self.subjects_starting("sakia-check").await.map(drop),
            answer => answer.map(drop),
        }
    }
}

impl Confluent {
    async fn registered(&self, look_up: LookUp) -> Result<LookedUp, Error> {
        let parse = |body: &[u8]| {
            Some(
                serde_json::from_slice::<Version>(body)
                    .ok()?
                    .registered(body.len()),
            )
        };
        self.0.ask(look_up, parse).await
    }

    async fn optional_version(
        &self,
        subject: &str,
        number: String,
    ) -> Result<Option<Version>, Error> {
        Ok(self
            .0
            .json(even_if_deleted(version(subject, number)).optional())
            .await?
            .found())
    }

    /// A registry that does not know the filter gives all its subjects.
    async fn subjects_starting(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let query = format!("deleted=true&subjectPrefix={}", escaped(prefix));
        self.list(lenient("subjects".to_owned()).with_query(query))
            .await
    }

    async fn list<T: DeserializeOwned>(&self, look_up: LookUp) -> Result<Vec<T>, Error> {
        Ok(self
            .0
            .json(look_up.optional())
            .await?
            .found()
            .unwrap_or_default())
    }
}

impl Version {
    /// The ways in which a record can name it.
    fn ids(&self) -> Vec<SchemaId> {
        let guid = self
            .guid
            .as_deref()
            .and_then(|text| Uuid::try_parse(text).ok());
        let guid = guid.map(|guid| SchemaId::Guid(guid.into_bytes()));
        self.id
            .map(SchemaId::Number)
            .into_iter()
            .chain(guid)
            .collect()
    }

    /// A subject that it refers to is in its own context, unless that names another.
    fn registered(self, bytes: usize) -> Registered {
        let context = (self.subject.as_deref())
            .and_then(|own| Some(own.strip_prefix(":.")?.split_once(':')?.0));
        let reference = |Link {
                             name,
                             subject,
                             version,
                         }| Reference {
            name,
            subject: match context {
                Some(context) if !subject.starts_with(":.") => format!(":.{context}:{subject}"),
                _ => subject,
            },
            version: version.to_string(),
        };
        Registered {
            references: self
                .references
                .into_iter()
                .flatten()
                .map(reference)
                .collect(),
            text: self.schema,
            kind: self.schema_type,
            rules: self.rules,
            bytes,
        }
    }
}

/// A 404 that lacks one of [`NOT_FOUND_CODES`] comes from a wrong URL.
fn coded(path: String) -> LookUp {
    LookUp::new(path, |status, body: &Value| {
        let code = body["error_code"].as_i64();
        (status == 404 && code.is_some_and(|code| NOT_FOUND_CODES.contains(&code)))
            .then_some(Verdict::Missing)
    })
}

/// For a route that some registries lack.
fn lenient(path: String) -> LookUp {
    LookUp::new(path, |status, _| {
        (status == 404).then_some(Verdict::Missing)
    })
}

fn version(subject: &str, version: impl Display) -> LookUp {
    coded(format!("subjects/{}/versions/{version}", escaped(subject)))
}

/// Records outlive the soft deletion of their schemas.
fn even_if_deleted(look_up: LookUp) -> LookUp {
    look_up.with_query("deleted=true".to_owned())
}
