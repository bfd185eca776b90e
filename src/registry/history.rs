//! Every version that a topic's schemas have had. A hidden field may have another name in any of them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::api::{CONCURRENT_LOOK_UPS, Subject};
use super::cache::Registry;
use super::error::Error;
use super::ties::Ties;
use crate::format::{History, SchemaId, Side};

/// How old a list of versions may be.
#[derive(Clone, Copy)]
pub(super) struct Recency {
    pub max_age: Duration,
    /// When the rules began to apply. They may name a field as only the newest version does.
    pub rules_since: Instant,
    /// That of the records, if they may be newer than a list.
    pub written_by: Option<Instant>,
}

impl Registry {
    /// That of the topic's own `subject`, and of any other under which one of the `used` ids is registered. It also gives
    /// the used ids whose subject could not be found.
    pub(super) async fn history(
        &self,
        subject: &Subject,
        used: &[SchemaId],
        recency: Recency,
    ) -> Result<(History, Vec<SchemaId>), Error> {
        let mut own = self
            .ties(subject, recency.max_age, Some(recency.rules_since))
            .await;
        let mut others = BTreeSet::new();
        for &id in used {
            if own.ids.contains(&id) || others.contains(&id) {
                continue;
            }
            let names = self.subjects_of(&subject.name, id, recency.max_age).await?;
            if names.is_empty() || names.contains(&subject.name) {
                own = self.ties_with(subject, id, recency).await;
                continue;
            }
            for name in names.iter() {
                let other = Subject {
                    name: name.clone(),
                    side: if name.ends_with("-value") {
                        Side::Value
                    } else {
                        Side::Key
                    },
                    is_guesswork: false,
                };
                others.extend(
                    self.ties_with(&other, id, recency)
                        .await
                        .covering(&[id])?
                        .iter(),
                );
            }
        }
        let mut unplaced = Vec::from_iter(used.iter().copied().filter(|it| !others.contains(it)));
        let ids = own.covering(&unplaced)?;
        unplaced.retain(|id| !ids.contains(id));
        let schemas: Vec<_> = stream::iter(Vec::from_iter(ids.union(&others).copied()))
            .map(|id| self.schema(subject, id, recency.max_age))
            .buffered(CONCURRENT_LOOK_UPS)
            .try_collect()
            .await?;
        let schemas = schemas.into_iter().flatten().collect();
        Ok((History { ids, schemas }, unplaced))
    }

    /// It asks again if they lack the `id`.
    async fn ties_with(&self, subject: &Subject, id: SchemaId, recency: Recency) -> Ties {
        let ties = self
            .ties(subject, recency.max_age, Some(recency.rules_since))
            .await;
        match ties.ids.contains(&id) {
            true => ties,
            false => {
                self.ties(subject, recency.max_age, recency.written_by)
                    .await
            }
        }
    }
}
