//! Which ids the registry ties to a topic: those of the versions of its key subject, or of its value subjects.
//!
//! Eight bytes that start like a frame may just as well be a number, and a topic of numbers would name thousands of
//! ids. So the registry is asked for the subject's ids and not about each id, which costs the same whatever the records
//! hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::api::{Api, CONCURRENT_LOOK_UPS, Subject, Versions};
use super::error::Error;
use crate::format::{SchemaId, TiedIds};

/// How long a registry that gave no answer is left alone.
const FAILURE_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Ties {
    /// After a failure, these are the ids of the last good answer.
    pub ids: TiedIds,
    pub failure: Option<Error>,
    asked: Instant,
    subjects: Arc<BTreeMap<String, Versions>>,
}

impl Ties {
    pub fn is_fresh(&self, max_age: Duration, not_before: Option<Instant>) -> bool {
        match self.failure {
            Some(_) => self.asked.elapsed() < FAILURE_LIFETIME.min(max_age),
            None => self.asked.elapsed() < max_age && not_before <= Some(self.asked),
        }
    }

    /// After a failure, the last good answer will do if it has all of the `used` ids.
    pub fn covering(self, used: &[SchemaId]) -> Result<TiedIds, Error> {
        let will_do = !self.subjects.is_empty() && used.iter().all(|id| self.ids.contains(id));
        self.failure.filter(|_| !will_do).map_or(Ok(self.ids), Err)
    }

    /// Asks the registry. If a subject's latest version is the same as in `earlier`, its other versions are listed
    /// again only after `max_age`.
    pub async fn ask(
        client: &dyn Api,
        subject: &Subject,
        earlier: Option<Self>,
        max_age: Duration,
    ) -> Self {
        let asked = Instant::now();
        let known = earlier.map(|earlier| earlier.subjects).unwrap_or_default();
        let of_subject = |name: String| async {
            let known = known.get(&name).filter(|it| it.listed.elapsed() < max_age);
            let versions = client.versions(&name, known).await?;
            Ok((name, versions))
        };
        let found = async {
            stream::iter(client.subjects(subject).await?)
                .map(of_subject)
                .buffer_unordered(CONCURRENT_LOOK_UPS)
                .try_collect()
                .await
        };
        let (subjects, asked, failure) = match found.await {
            Ok(subjects) => (Arc::new(subjects), asked, None),
            Err(error) => {
                tracing::warn!(subject.name, %error, "cannot list a subject's versions");
                (Arc::clone(&known), Instant::now(), Some(error))
            }
        };
        let ids = subjects.values().flat_map(|versions| &versions.ids);
        Self {
            ids: Arc::new(BTreeSet::from_iter(ids.copied())),
            failure,
            asked,
            subjects,
        }
    }
}
