//! Reads the settings file again, for what a running gateway can change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::error::{ConfigError, Rejection, Subject};
use super::model::user::{self, Clusters, User};
use super::model::{Identity, TopicRules};
use super::source::{Draft, KEYSTORE, SettingsFile, toml_file};

/// What the settings file says now.
#[derive(Default)]
pub(crate) struct Reload {
    /// Those whose entries are sound, in the order of the file. There may be none.
    pub(crate) users: Vec<User>,
    /// Of each running cluster whose tables are all sound.
    pub(crate) topics: Vec<(String, TopicRules)>,
    pub(crate) keystore: Option<PathBuf>,
    pub(crate) identity: Option<Identity>,
    /// The settings that differ from those at the start, and are read only then.
    pub(crate) unapplied: Vec<String>,
    pub(crate) rejections: Vec<Rejection>,
}

impl Reload {
    /// Checks the file against the running clusters. It fails only if the file cannot be read as TOML, so that no
    /// other fault keeps a removed user in.
    pub(crate) fn read(
        file: &SettingsFile,
        clusters: &Clusters,
        has_key: impl Fn(&User) -> bool,
    ) -> Result<Self, ConfigError> {
        let (draft, rejections) =
            toml_file::parse_leniently(&file.path, &toml_file::read(&file.path)?)?;
        let mut reload = Self {
            rejections,
            ..Self::default()
        };
        let now = draft.describe_file(&file.path);
        // What was left out of the draft would look as if it had been removed.
        if reload
            .rejections
            .iter()
            .all(|it| matches!(it.subject, Subject::User(_)))
        {
            reload.unapplied = file.edits_that_need_a_restart(&now);
            reload.read_topics(&draft, clusters);
        }
        reload.read_users(&draft, clusters, has_key);
        reload.keystore = now.keystore;
        reload.identity = reload
            .unless_faulty(
                Subject::Certificate,
                Identity::from_pem_file(&draft.gateway, KEYSTORE),
            )
            .flatten();
        Ok(reload)
    }

    /// Whether a fault may have kept a user out of it.
    pub(crate) fn may_lack_users(&self) -> bool {
        (self.rejections.iter()).any(|it| matches!(it.subject, Subject::User(_) | Subject::Other))
    }

    /// Of several users with one access key, only the one who `has_key` already is kept. A mistake in a new entry
    /// thus neither locks that user out nor takes their key over.
    fn read_users(&mut self, file: &Draft, clusters: &Clusters, has_key: impl Fn(&User) -> bool) {
        let mut claims = Vec::new();
        for draft in &file.users {
            let subject = Subject::User(draft.settings.name.clone());
            let user = self.unless_faulty(
                subject,
                user::read_one(draft, clusters, file.gateway.has("oidc.issuer.url")),
            );
            claims.extend(user.map(|user| (&draft.settings, user)));
        }
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for (_, user) in claims.iter().filter(|(_, it)| it.access_key.is_some()) {
            by_key.entry(&user.access_key).or_default().push(&user.name);
        }
        for (table, user) in &claims {
            let mut holders = by_key.get(&user.access_key).into_iter().flatten();
            let claim = match holders.find(|name| ***name != user.name) {
                Some(rival) if !has_key(user) => Err(user::shared_key(table, rival)),
                _ => Ok(user.clone()),
            };
            let admitted = self.unless_faulty(Subject::User(user.name.clone()), claim);
            self.users.extend(admitted);
        }
    }

    fn read_topics(&mut self, draft: &Draft, clusters: &Clusters) {
        // Most likely the name in a topic's heading is misspelled, and that topic would lose its settings.
        if let Some(new) = draft
            .clusters
            .iter()
            .find(|it| !clusters.contains_key(&it.settings.name))
        {
            let problem =
                "this cluster is not running; mend its name, or restart the gateway to add it";
            let error = ConfigError::new(&new.settings.origin, problem);
            return self.rejections.push(Rejection {
                subject: Subject::Topics,
                error,
            });
        }
        for own in &draft.clusters {
            if let Some(cluster) = clusters.get(&own.settings.name) {
                // The archive's settings wait for a restart, and so are checked against what the file says.
                let rules = TopicRules::read(
                    &own.topics,
                    cluster.registry.is_some(),
                    own.settings.has("archive.url"),
                );
                let rules = self.unless_faulty(Subject::Topics, rules);
                self.topics
                    .extend(rules.map(|rules| (cluster.name.clone(), rules)));
            }
        }
    }

    fn unless_faulty<T>(&mut self, subject: Subject, outcome: Result<T, ConfigError>) -> Option<T> {
        outcome
            .map_err(|error| self.rejections.push(Rejection { subject, error }))
            .ok()
    }
}
