//! The registry as one topic uses it: it looks up the schemas that a range of the topic's records names.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::api::{CONCURRENT_LOOK_UPS, Subject};
use super::cache::Registry;
use super::error::Error;
use super::history::Recency;
use crate::config::{DataFormat, TopicSettings};
use crate::format::{SchemaId, SchemaUsage, Schemas, Side, Sides, TiedIds};

const MOST_EXPECTED_VERSIONS: usize = 100;
const VERSIONS_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct TopicRegistry {
    registry: Registry,
    subjects: Sides<Subject>,
    /// For how long an answer that may change is reused.
    max_age: Duration,
    history_since: Option<Instant>,
}

/// Whether a [`SchemaUsage`] is still complete, now that the registry has answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Collected {
    InFull,
    /// The answers change how records are read. The usage has been emptied, and its records must be noted again.
    InPart,
}

/// A hash of the tied ids, for each side on which a prefix was taken for binary data because its id was not tied, or
/// whose history said which fields to hide.
pub(crate) type TieHashes = Sides<Option<u64>>;

impl TopicRegistry {
    pub fn new(registry: &Registry, topic: &str, settings: &TopicSettings) -> Self {
        let subject = |side: Side, is_guesswork| Subject {
            name: format!("{topic}-{}", side.name()),
            side,
            is_guesswork,
        };
        Self {
            registry: registry.clone(),
            subjects: Sides {
                keys: subject(Side::Key, settings.key_format == DataFormat::Auto),
                values: subject(Side::Value, false),
            },
            max_age: settings.index_refresh,
            history_since: None,
        }
    }

    /// With a time, its answers have the history of the schemas too, as of then or later.
    pub fn with_history_since(self, history_since: Option<Instant>) -> Self {
        Self {
            history_since,
            ..self
        }
    }

    /// Adds to `schemas` each answer that `usage` needs. The records that it covers were all written before
    /// `written_by`.
    pub async fn answer(
        &self,
        usage: &mut SchemaUsage,
        schemas: &mut Schemas,
        written_by: Instant,
    ) -> Result<Collected, Error> {
        if usage.has_too_many_key_ids() {
            usage.restart_with_tied_keys_only();
            return Ok(Collected::InPart);
        }
        let mut is_outdated = self.look_up_ids(usage, schemas).await?;
        for side in Side::BOTH {
            if schemas[side].tied.is_some() || !usage.rests_on_ties(side, schemas) {
                continue;
            }
            let subject = &self.subjects[side];
            let ties = (self.registry).ties(subject, self.max_age, Some(written_by));
            let (ties, known) = (ties.await, &mut schemas[side]);
            // If other records surely have schemas, the doubtful ones are unlikely to be numbers, so do not guess.
            if let Some(outage @ Error::Unavailable(_)) = ties.failure
                && known.by_id.values().any(Option::is_some)
            {
                return Err(outage);
            }
            (known.by_id).retain(|id, schema| schema.is_some() || !ties.ids.contains(id));
            is_outdated |= !ties.ids.is_empty();
            known.tied = Some(ties.ids);
        }
        if is_outdated {
            usage.restart();
            return Ok(Collected::InPart);
        }
        self.look_up_history(usage, schemas, Some(written_by))
            .await?;
        Ok(Collected::InFull)
    }

    /// Adds the `expected` value schemas to a complete `usage`, and gives all the schemas that it then names.
    pub async fn schemas_expecting(
        &self,
        usage: &mut SchemaUsage,
        expected: &[SchemaId],
    ) -> Result<Schemas, Error> {
        let mut schemas = Schemas::default();
        for &id in expected {
            if let Some(schema) = (self.registry)
                .schema(&self.subjects.values, id, self.max_age)
                .await?
            {
                usage.expect(id, &schema);
            }
        }
        self.look_up_ids(usage, &mut schemas).await?;
        self.look_up_history(usage, &mut schemas, None).await?;
        Ok(schemas)
    }

    /// That of a value schema, without its references.
    pub async fn text(&self, id: SchemaId) -> Result<Option<String>, Error> {
        let answer = self
            .registry
            .client
            .schema(&self.subjects.values.name, id)
            .await?;
        Ok(answer.found().map(|it| it.text))
    }

    /// The latest version of the values' subject. A refusal gives `None`: records that need the subject will report it.
    pub async fn latest(&self) -> Result<Option<SchemaId>, Error> {
        match self.registry.latest(&self.subjects.values).await {
            Err(Error::Forbidden(_) | Error::Refused(_)) => Ok(None),
            answer => answer,
        }
    }

    /// Like [`Self::latest`], but a registry that is slow or away is not waited for: its last answer holds.
    pub async fn latest_without_waiting(self) -> Option<SchemaId> {
        let known = self.registry.known_latest(&self.subjects.values).await;
        known.ask(async move { self.latest().await }).await
    }

    /// The ids of the newest versions of the values' subjects, in order, as far as the registry gives their schemas in good
    /// time. The questions run on for the next caller.
    pub async fn versions_without_waiting(self) -> Vec<SchemaId> {
        if self.unanswered_for().await.is_some() {
            return Vec::new();
        }
        let asking = tokio::spawn(async move {
            let (registry, subject) = (&self.registry, &self.subjects.values);
            let ties = registry.ties(subject, self.max_age, None).await;
            let newest = Vec::from_iter(
                ties.ids
                    .iter()
                    .rev()
                    .take(MOST_EXPECTED_VERSIONS)
                    .rev()
                    .copied(),
            );
            let look_up = |id| async move {
                registry
                    .schema(subject, id, self.max_age)
                    .await
                    .ok()?
                    .and(Some(id))
            };
            let found = stream::iter(newest)
                .map(look_up)
                .buffered(CONCURRENT_LOOK_UPS);
            Vec::from_iter(found.collect::<Vec<_>>().await.into_iter().flatten())
        });
        let answer = tokio::time::timeout(VERSIONS_PATIENCE, asking).await;
        answer.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// For how long [`Self::latest_without_waiting`] has had no answer.
    pub async fn unanswered_for(&self) -> Option<Duration> {
        let known = self.registry.known_latest(&self.subjects.values).await;
        known.unanswered_for()
    }

    /// The ties that a file depends on, if it was written with these `schemas`.
    pub fn tie_hashes(usage: &SchemaUsage, schemas: &Schemas) -> TieHashes {
        let of = |side| {
            let tied = schemas[side].tied.as_ref();
            tied.filter(|_| usage.rests_on_ties(side, schemas))
                .or(schemas[side].history.as_ref().map(|it| &it.ids))
                .map(hash)
        };
        Sides {
            keys: of(Side::Key),
            values: of(Side::Value),
        }
    }

    /// False once the registry is seen to tie other ids to the topic.
    pub async fn still_ties(&self, hashes: &TieHashes) -> bool {
        for side in Side::BOTH {
            if let Some(earlier) = hashes[side] {
                let ties = self.registry.ties(&self.subjects[side], self.max_age, None);
                let ties = ties.await;
                if ties.failure.is_none() && hash(&ties.ids) != earlier {
                    return false;
                }
            }
        }
        true
    }

    /// A key can hold a field of the value, so the history of each counts for the other.
    async fn look_up_history(
        &self,
        usage: &SchemaUsage,
        schemas: &mut Schemas,
        written_by: Option<Instant>,
    ) -> Result<(), Error> {
        let used = Side::BOTH.map(|side| {
            let known = schemas[side].by_id.iter().filter(|(_, it)| it.is_some());
            (side, Vec::from_iter(known.map(|(id, _)| *id)))
        });
        let has_schemas =
            used.iter().any(|(_, ids)| !ids.is_empty()) || usage.has_archived_lineage();
        let Some(rules_since) = self.history_since.filter(|_| has_schemas) else {
            return Ok(());
        };
        let recency = Recency {
            max_age: self.max_age,
            rules_since,
            written_by,
        };
        for (side, used) in used {
            let found = Box::pin(self.registry.history(&self.subjects[side], &used, recency)).await;
            let (history, unplaced) = match found {
                // A login may be refused the subject of keys that the topic does not have.
                Err(Error::Forbidden(_)) if side == Side::Key && used.is_empty() => continue,
                found => found.map_err(Error::of_history)?,
            };
            let can_rename = |id: &&SchemaId| {
                schemas[side].by_id[*id]
                    .as_ref()
                    .is_some_and(|it| it.can_rename())
            };
            if let Some(id) = unplaced
                .iter()
                .find(can_rename)
                .filter(|_| side == Side::Value)
            {
                let subject = &self.subjects[side].name;
                let why = format!(
                    "the registry names no subject of schema {id}; register it under {subject:?}, or use `shown` in place of `hidden`"
                );
                return Err(Error::Refused(why).of_history());
            }
            schemas[side].history = Some(history);
        }
        Ok(())
    }

    /// Looks up the ids that `schemas` lacks. Returns whether any is a Protobuf schema: the records must then be noted
    /// again, to learn which of its messages they use.
    async fn look_up_ids(&self, usage: &SchemaUsage, schemas: &mut Schemas) -> Result<bool, Error> {
        let mut has_messages = false;
        for side in Side::BOTH {
            let known = &schemas[side];
            let ids = usage.schema_ids(side);
            let new_ids: Vec<_> = ids.filter(|id| !known.by_id.contains_key(id)).collect();
            let look_up = |id| async move {
                // An id that is tied to the topic exists, whatever the registry said earlier.
                let max_age = if known.is_tied(id) {
                    Duration::ZERO
                } else {
                    self.max_age
                };
                let schema = self.registry.schema(&self.subjects[side], id, max_age);
                Ok::<_, Error>((id, schema.await?))
            };
            let found: Vec<_> = stream::iter(new_ids)
                .map(look_up)
                .buffer_unordered(CONCURRENT_LOOK_UPS)
                .try_collect()
                .await?;
            has_messages |=
                (found.iter().flat_map(|(_, schema)| schema)).any(|it| it.has_messages());
            schemas[side].by_id.extend(found);
        }
        Ok(has_messages)
    }
}

fn hash(ids: &TiedIds) -> u64 {
    xxh3_64(&postcard::to_stdvec(ids).expect("plain data always serializes"))
}
