//! The registry's answers, parsed and remembered for all topics of a cluster.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use tokio::time::Instant;

use super::api::{Api, LookedUp, Subject};
use super::apicurio::Apicurio;
use super::confluent::Confluent;
use super::error::Error;
use super::glue::Glue;
use super::http::Http;
use super::latest::Latest;
use super::references::{self, Unusable};
use super::ties::Ties;
use crate::config::{Cluster, Dialect};
use crate::format::{SchemaId, WriterSchema};

/// The cache's size, counted in the text of its schemas.
const CACHE_TEXT_BYTES: u64 = 32 << 20;
/// The least that an entry counts for, which bounds the number of unknown ids remembered.
const MIN_ENTRY_BYTES: usize = 1 << 10;
/// How many subjects' ties and latest versions are remembered.
const CACHE_SUBJECTS: u64 = 100_000;

/// Clones share one cache and one pool of connections.
#[derive(Clone)]
pub(crate) struct Registry {
    pub(super) client: Arc<dyn Api>,
    dialect: Dialect,
    /// By subject and id.
    answers: Cache<(String, SchemaId), CachedSchema>,
    /// By subject.
    ties: Cache<String, Ties>,
    /// By subject and id.
    subjects: Cache<(String, SchemaId), SubjectNames>,
    /// By subject.
    latest: Cache<String, Latest>,
}

/// With when they were asked for.
type SubjectNames = (Arc<[String]>, Instant);

#[derive(Clone)]
struct CachedSchema {
    schema: Option<Arc<WriterSchema>>,
    text_bytes: usize,
    asked: Instant,
}

impl Registry {
    /// `None` if the cluster has no registry. A look-up tries its URLs in turn until one answers or
    /// `timeout` has passed.
    pub fn new(cluster: &Cluster, timeout: Duration) -> Result<Option<Self>, Error> {
        let Some(settings) = &cluster.registry else {
            return Ok(None);
        };
        let http = Http::new(&cluster.name, settings, timeout)?;
        Ok(Some(Self {
            client: match settings.dialect {
                Dialect::Confluent => Arc::new(Confluent(http)),
                Dialect::Apicurio(_) => Arc::new(Apicurio(http)),
                Dialect::Glue => Arc::new(Glue {
                    http,
                    registry_name: settings.glue_name.clone(),
                }),
            },
            dialect: settings.dialect,
            answers: Cache::builder()
                .max_capacity(CACHE_TEXT_BYTES)
                .weigher(|_, answer: &CachedSchema| answer.weight())
                .build(),
            ties: Cache::new(CACHE_SUBJECTS),
            subjects: Cache::new(CACHE_SUBJECTS),
            latest: Cache::new(CACHE_SUBJECTS),
        }))
    }

    /// Puts one question, to see that the registry answers and lets Sakia in.
    pub async fn probe(&self) -> Result<(), Error> {
        self.client.probe().await
    }

    /// `None` if the registry does not know the id. That answer, like a schema that lacks one of its references, is
    /// reused while younger than `max_age`. Concurrent look-ups of one id share their requests.
    pub(super) async fn schema(
        &self,
        subject: &Subject,
        id: SchemaId,
        max_age: Duration,
    ) -> Result<Option<Arc<WriterSchema>>, Error> {
        let key = (subject.name.clone(), id);
        match self.answers.get(&key).await {
            Some(answer) if answer.is_final() || answer.asked.elapsed() < max_age => {
                return Ok(answer.schema);
            }
            Some(_) => self.answers.invalidate(&key).await,
            None => {}
        }
        let ask = Box::pin(self.ask(subject, id, max_age));
        let answer = self.answers.try_get_with(key, ask).await;
        Ok(answer.map_err(Arc::unwrap_or_clone)?.schema)
    }

    /// The id of the subject's latest version, if it has one.
    pub(super) async fn latest(&self, subject: &Subject) -> Result<Option<SchemaId>, Error> {
        let Some(id) = self.client.latest_id(&subject.name).await? else {
            return Ok(None);
        };
        // The registry has just named this id, so an older "unknown" no longer holds.
        let schema = self.schema(subject, id, Duration::ZERO).await?;
        Ok(schema.map(|_| id))
    }

    pub(super) async fn known_latest(&self, subject: &Subject) -> Latest {
        let entry = self.latest.entry_by_ref(&subject.name);
        entry.or_default().await.into_value()
    }

    /// The ids that are tied to a subject. An answer is reused while younger than `max_age`, unless it was asked for
    /// before `not_before`.
    pub(super) async fn ties(
        &self,
        subject: &Subject,
        max_age: Duration,
        not_before: Option<Instant>,
    ) -> Ties {
        let is_stale = |ties: &Ties| !ties.is_fresh(max_age, not_before);
        let earlier = match self.ties.get(&subject.name).await {
            Some(ties) if !is_stale(&ties) => return ties,
            earlier => earlier,
        };
        let ask = Box::pin(Ties::ask(&*self.client, subject, earlier, max_age));
        let entry = self.ties.entry_by_ref(&subject.name);
        entry.or_insert_with_if(ask, is_stale).await.into_value()
    }

    /// The subjects that have this id as a version. The last answer holds while the registry is away.
    pub(super) async fn subjects_of(
        &self,
        subject: &str,
        id: SchemaId,
        max_age: Duration,
    ) -> Result<Arc<[String]>, Error> {
        let (key, asked) = ((subject.to_owned(), id), Instant::now());
        let earlier = match self.subjects.get(&key).await {
            Some((names, asked)) if asked.elapsed() < max_age => return Ok(names),
            earlier => earlier.map(|(names, _)| names),
        };
        let answer = self.client.subjects_of(subject, id).await;
        let names = answer
            .map(Arc::from)
            .or_else(|error| earlier.ok_or(error))?;
        self.subjects.insert(key, (Arc::clone(&names), asked)).await;
        Ok(names)
    }

    async fn ask(
        &self,
        subject: &Subject,
        id: SchemaId,
        max_age: Duration,
    ) -> Result<CachedSchema, Error> {
        let asked = Instant::now();
        let answer = |schema: Option<_>, text_bytes| CachedSchema {
            schema: schema.map(Arc::new),
            text_bytes,
            asked,
        };
        let source = match self.client.schema(&subject.name, id).await {
            Ok(LookedUp::Found(root)) => references::resolve(&*self.client, root).await?,
            Ok(LookedUp::TooLarge) => Err(Unusable::TooLarge),
            Ok(LookedUp::Missing) => return Ok(answer(None, 0)),
            // Some registries refuse an unknown id as forbidden. If the subject lacks the id, that is what happened.
            Err(refusal @ Error::Forbidden(_)) => {
                let ties = self.ties(subject, max_age, None).await;
                let is_absent = ties.failure.is_none() || subject.is_guesswork;
                return match is_absent && !ties.ids.contains(&id) {
                    true => Ok(answer(None, 0)),
                    false => Err(refusal),
                };
            }
            Err(error) => return Err(error),
        };
        let source = match source {
            Ok(source) => source,
            Err(reason @ Unusable::Dangling { .. }) => {
                return Ok(answer(
                    Some(WriterSchema::incomplete(reason.to_string())),
                    0,
                ));
            }
            Err(reason) => return Ok(answer(Some(WriterSchema::unusable(reason.to_string())), 0)),
        };
        let referenced = source.references.iter().map(|(_, text)| text.len());
        let text_bytes = source.text.len() + referenced.sum::<usize>();
        let dialect = self.dialect;
        let schema = tokio::task::spawn_blocking(move || WriterSchema::parse(&source).of(dialect))
            .await
            .map_err(|error| {
                Error::Unavailable(format!("parsing schema {id} was cut short: {error}"))
            })?;
        Ok(answer(Some(schema), text_bytes))
    }
}

impl CachedSchema {
    fn is_final(&self) -> bool {
        (self.schema.as_ref()).is_some_and(|schema| !schema.is_incomplete())
    }

    fn weight(&self) -> u32 {
        let bytes = self.text_bytes.max(MIN_ENTRY_BYTES);
        bytes.try_into().unwrap_or(u32::MAX)
    }
}
