//! Keeps the users, the topics' settings and the listeners' certificate in step with the settings file.
//!
//! Files are polled, since notifications miss one that is swapped behind a link, as Kubernetes does it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::endpoint::Endpoint;
use super::schedule::{Schedule, Version, version};
use crate::auth::Users;
use crate::config::{self, Cluster, Reload, SettingsFile, TopicRules};
use crate::format;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Reloader {
    pub file: SettingsFile,
    pub clusters: BTreeMap<String, Arc<Cluster>>,
    pub users: Arc<Users>,
    pub endpoints: Vec<Arc<Endpoint>>,
    /// Each reading that finds a fault adds one.
    pub failures: Counter,
}

/// What a reading has to say. Each line is logged when it first appears.
#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    unapplied: Vec<String>,
}

impl Reloader {
    /// Runs until it is dropped.
    pub async fn follow(self: Arc<Self>) {
        let (mut keystore, mut last) = (self.file.keystore.clone(), Findings::default());
        let mut schedule = Schedule::new(self.versions(keystore.as_deref()).await, Instant::now());
        loop {
            sleep(POLL_INTERVAL).await;
            if !schedule.is_due(self.versions(keystore.as_deref()).await, Instant::now()) {
                continue;
            }
            let reload = Arc::clone(&self).read().await;
            // A writer may have begun since the last look, and then what was read may be half a file.
            if !schedule.accept(self.versions(keystore.as_deref()).await, Instant::now()) {
                continue;
            }
            let found = match reload {
                Ok(reload) => {
                    keystore = reload.keystore.clone().or(keystore);
                    self.apply(reload, !last.faults.is_empty())
                }
                Err(error) => Findings {
                    faults: vec![format!("the users stay as they were: {error}")],
                    ..Findings::default()
                },
            };
            self.failures.inc_by(u64::from(!found.faults.is_empty()));
            for fault in found.faults.iter().filter(|it| !last.faults.contains(it)) {
                tracing::error!("{fault}");
            }
            for edit in found
                .unapplied
                .iter()
                .filter(|it| !last.unapplied.contains(it))
            {
                tracing::warn!("{edit} has changed, and that needs a restart");
            }
            last = found;
        }
    }

    async fn versions(&self, keystore: Option<&Path>) -> [Version; 2] {
        let keystore = match keystore {
            Some(path) => version(path).await,
            None => None,
        };
        [version(&self.file.path).await, keystore]
    }

    async fn read(self: Arc<Self>) -> Result<Reload, String> {
        let read = move || {
            let has_key = |user: &config::User| {
                (user
                    .access_key
                    .as_ref()
                    .and_then(|key| self.users.find(key)))
                .is_some_and(|holder| holder.settings.name == user.name)
            };
            Reload::read(&self.file, &self.clusters, has_key).map_err(|error| error.to_string())
        };
        spawn_blocking(read)
            .await
            .map_err(|error| error.to_string())?
    }

    fn apply(&self, reload: Reload, had_faults: bool) -> Findings {
        let mut faults = Vec::from_iter(reload.rejections.iter().map(ToString::to_string));
        let may_lack_users = reload.may_lack_users();
        for (cluster, rules) in reload.topics {
            match check_schema_files(&rules) {
                Ok(()) if self.clusters[&cluster].replace_topics(rules) => {
                    tracing::info!(cluster, "reloaded the topics' settings")
                }
                Ok(()) => {}
                Err(fault) => {
                    faults.push(format!("the topics' settings stay as they were: {fault}"))
                }
            }
        }
        for endpoint in &self.endpoints {
            if reload
                .identity
                .as_ref()
                .is_some_and(|it| endpoint.replace_identity(it))
            {
                tracing::info!(listener = endpoint.name, "reloaded the certificate");
            }
        }
        if self.users.replace(reload.users, may_lack_users) || (had_faults && faults.is_empty()) {
            tracing::info!("reloaded the users");
        }
        Findings {
            faults,
            unapplied: reload.unapplied,
        }
    }
}

/// Checks what `config` cannot, since it knows no schema language.
pub(super) fn check_schema_files(rules: &TopicRules) -> Result<(), String> {
    rules.by_pattern().try_for_each(|(pattern, settings)| {
        format::check_schema_file(&settings)
            .map_err(|reason| format!("`value.schema.file` of the topics {pattern:?}: {reason}"))
    })
}
