//! The present users, and what it takes to open a session for a new one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::RwLock;

use super::oidc::{Member, SignOnError};
use super::principal::{Person, Principal};
use super::user::User;
use crate::config::{self, Cluster, Config};
use crate::kafka::{self, CredentialProvider};
use crate::registry::{self, Registry};
use crate::store::Store;

/// By cluster name.
pub(crate) type Providers = BTreeMap<String, Arc<dyn CredentialProvider>>;

pub(crate) struct Users {
    roster: RwLock<Roster>,
    clusters: BTreeMap<String, Arc<Cluster>>,
    registries: BTreeMap<String, Option<Registry>>,
    providers: Providers,
    store: Arc<Store>,
    request_timeout: Duration,
    fetch_bytes: Option<u32>,
    token_lifetime: Duration,
}

#[derive(Default)]
struct Roster {
    by_name: HashMap<String, Arc<User>>,
    by_access_key: HashMap<String, Arc<User>>,
    /// Those who have an `oidc.group`, in the order of the settings.
    by_group: Vec<Arc<User>>,
    /// The names and groups of those who have gone while the settings have a fault. Their members must not become another
    /// user, who may see more.
    barred: Vec<(String, String)>,
}

impl Users {
    /// `providers` take the place of those in the settings.
    pub fn new(
        config: &Config,
        store: &Arc<Store>,
        mut providers: Providers,
    ) -> Result<Self, registry::Error> {
        let mut registries = BTreeMap::new();
        for (name, cluster) in &config.clusters {
            registries.insert(
                name.clone(),
                Registry::new(cluster, config.request_timeout)?,
            );
            if let Some(configured) = kafka::configured_provider(cluster) {
                providers.entry(name.clone()).or_insert(configured);
            }
        }
        let users = Self {
            roster: RwLock::default(),
            clusters: config.clusters.clone(),
            registries,
            providers,
            store: Arc::clone(store),
            request_timeout: config.request_timeout,
            fetch_bytes: config.fetch_bytes,
            token_lifetime: config.token_lifetime,
        };
        users.replace(config.users.clone(), false);
        Ok(users)
    }

    pub fn find(&self, access_key: &str) -> Option<Arc<User>> {
        self.roster.read().by_access_key.get(access_key).cloned()
    }

    pub fn authenticate(&self, access_key: &str, secret: &str) -> Option<Arc<User>> {
        self.find(access_key).filter(|user| user.has_secret(secret))
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<User>> {
        self.roster.read().by_name.get(name).cloned()
    }

    /// The member acts as the first user of one of their groups, `until` then.
    pub fn principal_of(&self, member: Member, until: Timestamp) -> Result<Principal, SignOnError> {
        let user = self
            .user_of(member.groups)
            .inspect_err(|why| tracing::info!(subject = member.subject, "{why}"))?;
        let subject = member.subject;
        let person = Some(Person { subject, until });
        Ok(Principal { user, person })
    }

    fn user_of(&self, groups: Option<Vec<String>>) -> Result<Arc<User>, SignOnError> {
        let groups = groups.ok_or(SignOnError::Refused(
            "The identity provider names none of your groups. Have it add the claim of `oidc.groups.claim`.",
        ))?;
        let roster = self.roster.read();
        if roster
            .barred
            .iter()
            .any(|(_, group)| groups.contains(group))
        {
            return Err(SignOnError::Refused(
                "The settings of your group have a fault, which the gateway's log names.",
            ));
        }
        let has_group = |user: &&Arc<User>| {
            user.settings
                .oidc_group
                .as_ref()
                .is_some_and(|it| groups.contains(it))
        };
        let user = roster.by_group.iter().find(has_group).ok_or(SignOnError::Refused(
            "None of your groups may use this gateway. Ask to join one that a user's `oidc.group` names.",
        ))?;
        Ok(Arc::clone(user))
    }

    /// Tells whether anything changed. A user whose settings are the same keeps their connections. With
    /// `has_faults`, some may be missing by mistake.
    pub fn replace(&self, users: Vec<config::User>, has_faults: bool) -> bool {
        let mut changed = users.len() != self.roster.read().by_name.len();
        let mut roster = Roster::default();
        for settings in users {
            let kept = self
                .named(&settings.name)
                .filter(|user| user.settings == settings);
            changed |= kept.is_none();
            let user = kept.unwrap_or_else(|| self.admit(settings));
            let own = &user.settings;
            (roster.by_access_key)
                .extend(own.access_key.clone().map(|key| (key, Arc::clone(&user))));
            (roster.by_group).extend(own.oidc_group.as_ref().map(|_| Arc::clone(&user)));
            roster.by_name.insert(own.name.clone(), user);
        }
        let mut present = self.roster.write();
        let groups = (present.by_group.iter())
            .filter_map(|it| Some((it.settings.name.clone(), it.settings.oidc_group.clone()?)));
        roster.barred = groups.chain(present.barred.clone()).collect();
        roster
            .barred
            .retain(|(name, _)| has_faults && !roster.by_name.contains_key(name));
        changed |=
            !(present.by_group.iter().map(Arc::as_ptr)).eq(roster.by_group.iter().map(Arc::as_ptr));
        *present = roster;
        changed
    }

    fn admit(&self, settings: config::User) -> Arc<User> {
        let name = &settings.cluster;
        let (cluster, provider) = (&self.clusters[name], self.providers.get(name).cloned());
        let kafka = kafka::Client::for_user(
            cluster,
            &settings,
            provider,
            self.request_timeout,
            self.fetch_bytes,
        );
        let earlier = self.named(&settings.name);
        let visibility =
            (settings.visibility).replacing(earlier.as_ref().map(|it| &it.settings.visibility));
        let session =
            self.store
                .session((cluster, &visibility), kafka, self.registries[name].clone());
        Arc::new(User {
            settings,
            session,
            token_lifetime: self.token_lifetime,
        })
    }
}
