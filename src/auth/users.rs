//! The present users, and what it takes to open a session for a new one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use crate::config::{self, Cluster, Config};
use crate::kafka::{self, CredentialProvider};
use crate::registry::{self, Registry};
use crate::store::{Session, Store};

pub(crate) struct User {
    pub settings: config::User,
    pub session: Session,
    /// How long this user's bearer tokens and vended keys last.
    pub token_lifetime: Duration,
}

impl User {
    pub fn has_secret(&self, secret: &str) -> bool {
        self.settings
            .secret_key
            .expose_secret()
            .as_bytes()
            .ct_eq(secret.as_bytes())
            .into()
    }
}

/// By cluster name.
pub(crate) type Providers = BTreeMap<String, Arc<dyn CredentialProvider>>;

pub(crate) struct Users {
    by_access_key: RwLock<HashMap<String, Arc<User>>>,
    clusters: BTreeMap<String, Arc<Cluster>>,
    registries: BTreeMap<String, Option<Registry>>,
    providers: Providers,
    store: Arc<Store>,
    request_timeout: Duration,
    fetch_bytes: Option<u32>,
    token_lifetime: Duration,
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
            by_access_key: RwLock::default(),
            clusters: config.clusters.clone(),
            registries,
            providers,
            store: Arc::clone(store),
            request_timeout: config.request_timeout,
            fetch_bytes: config.fetch_bytes,
            token_lifetime: config.token_lifetime,
        };
        users.replace(config.users.clone());
        Ok(users)
    }

    pub fn find(&self, access_key: &str) -> Option<Arc<User>> {
        self.by_access_key.read().get(access_key).cloned()
    }

    pub fn authenticate(&self, access_key: &str, secret: &str) -> Option<Arc<User>> {
        self.find(access_key).filter(|user| user.has_secret(secret))
    }

    /// Tells whether anything changed. A user whose settings are the same keeps their connections.
    pub fn replace(&self, users: Vec<config::User>) -> bool {
        let mut changed = users.len() != self.by_access_key.read().len();
        let entries = users.into_iter().map(|settings| {
            let kept = self
                .find(&settings.access_key)
                .filter(|user| user.settings == settings);
            changed |= kept.is_none();
            (
                settings.access_key.clone(),
                kept.unwrap_or_else(|| self.admit(settings)),
            )
        });
        let by_access_key = entries.collect();
        *self.by_access_key.write() = by_access_key;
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
        let session = self.store.session(
            (cluster, &settings.topics),
            kafka,
            self.registries[name].clone(),
        );
        Arc::new(User {
            settings,
            session,
            token_lifetime: self.token_lifetime,
        })
    }
}
