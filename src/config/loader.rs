//! Checks a [`Draft`] and makes a [`Config`] of it at start-up.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::error::ConfigError;
use super::model::listener::{self, Listener, Role};
use super::model::user::{self, Clusters, User};
use super::model::{Cluster, OidcSettings};
use super::source::parse::{self, GIB, KIB, MIB};
use super::source::scope::Scope;
use super::source::{Draft, SettingsFile, toml_file};

const FETCH_BYTES_VARIABLE: &str = "SAKIA_TEST_FETCH_BYTES";
const TOKEN_SECONDS_VARIABLE: &str = "SAKIA_TEST_TOKEN_SECONDS";

const TOKEN_SECONDS: u32 = 3600;

/// Everything that a gateway needs to start, already checked.
#[derive(Debug)]
pub struct Config {
    /// The settings file, if there is one.
    pub(crate) file: Option<SettingsFile>,
    /// Never empty.
    pub(crate) listeners: Vec<Listener>,
    /// The suffix of virtual-hosted buckets, in lower case and without a port.
    pub(crate) s3_domain: Option<String>,
    pub(crate) failed_authentication_delay: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) authorization_max_age: Duration,
    pub(crate) max_connections: u32,
    pub(crate) state_dir: PathBuf,
    pub(crate) cache_bytes: u64,
    pub(crate) memory_bytes: u64,
    pub(crate) object_max_bytes: u64,
    /// Not a setting: tests vary the size of a fetch to show that it changes no object.
    pub(crate) fetch_bytes: Option<u32>,
    /// How long bearer tokens and vended keys last. Not a setting: tests shorten it to show that clients renew them.
    pub(crate) token_lifetime: Duration,
    pub(crate) clusters: BTreeMap<String, Arc<Cluster>>,
    pub(crate) oidc: Option<OidcSettings>,
    /// In the order of the file.
    pub(crate) users: Vec<User>,
}

impl Config {
    /// Reads a TOML settings file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a setting is unknown, malformed, missing or at odds with
    /// another.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Draft::from_file(path.as_ref())?.check()
    }

    /// Reads `text` as if it were `sakia.toml` in the working folder.
    #[cfg(test)]
    pub(crate) fn from_toml(text: &str) -> Result<Self, ConfigError> {
        toml_file::parse(Path::new("sakia.toml"), text)?.check()
    }
}

impl Draft {
    pub(crate) fn from_file(path: &Path) -> Result<Self, ConfigError> {
        let draft = toml_file::parse(path, &toml_file::read(path)?)?;
        Ok(Self {
            file: Some(draft.describe_file(path)),
            ..draft
        })
    }

    pub(crate) fn state_dir(&self) -> Result<PathBuf, ConfigError> {
        let chosen = self.gateway.path("state.dir")?;
        let default = || Some(dirs::cache_dir()?.join("sakia"));
        chosen.or_else(default).ok_or_else(|| {
            let problem = "is needed, as this account has no cache folder; pass --state-dir";
            self.gateway.error("state.dir", problem)
        })
    }

    /// Gives every value its type and its default, and checks the values against each other.
    pub(crate) fn check(&self) -> Result<Config, ConfigError> {
        let gateway = &self.gateway;
        let cache_bytes = gateway.get("cache.bytes", parse::size(4 * KIB))?;
        let cache_bytes = cache_bytes.unwrap_or(10 * GIB);
        let object_max_bytes = gateway.get("object.max.bytes", parse::size(KIB))?;
        let object_max_bytes = object_max_bytes.unwrap_or(cache_bytes / 4);
        if object_max_bytes > cache_bytes {
            let problem = "is above `cache.bytes`, but an object must fit in the cache; \
                           lower the one or raise the other";
            return Err(gateway.error("object.max.bytes", problem));
        }
        let clusters = self.check_clusters()?;
        let oidc = OidcSettings::read(gateway)?;
        let token_seconds = test_hook(TOKEN_SECONDS_VARIABLE, TOKEN_SECONDS)?;
        Ok(Config {
            file: self.file.clone(),
            listeners: listener::read(gateway)?,
            s3_domain: gateway.get("s3.domain", parse::domain)?,
            failed_authentication_delay: self.failed_authentication_delay()?,
            request_timeout: self.request_timeout()?,
            authorization_max_age: gateway
                .get("authorization.max.age.ms", parse::millis(0))?
                .unwrap_or(Duration::from_secs(5)),
            max_connections: gateway
                .get(
                    "max.connections",
                    parse::number(1..=i32::MAX.cast_unsigned()),
                )?
                .unwrap_or(10_000),
            state_dir: self.state_dir()?,
            cache_bytes,
            memory_bytes: gateway
                .get("memory.bytes", parse::size(64 * MIB))?
                .unwrap_or(GIB),
            object_max_bytes,
            fetch_bytes: test_hook(FETCH_BYTES_VARIABLE, i32::MAX.cast_unsigned())?,
            token_lifetime: Duration::from_secs(token_seconds.unwrap_or(TOKEN_SECONDS).into()),
            users: user::read(
                self.at_least_one(Scope::User, &self.users)?,
                &clusters,
                oidc.is_some(),
            )?,
            oidc,
            clusters,
        })
    }

    /// Puts one listener at `address` in the place of all that have `role`.
    pub(crate) fn listen(
        &mut self,
        role: Role,
        address: &str,
        flag: &str,
    ) -> Result<(), ConfigError> {
        listener::replace(&mut self.gateway, role, address, flag)
    }

    fn failed_authentication_delay(&self) -> Result<Duration, ConfigError> {
        const NAME: &str = "connection.failed.authentication.delay.ms";
        let delay = self
            .gateway
            .get(NAME, parse::millis(0))?
            .unwrap_or(Duration::from_millis(100));
        if delay >= self.request_timeout()? {
            return Err(self.gateway.error(
                NAME,
                "must be below `request.timeout.ms`; lower the one or raise the other",
            ));
        }
        Ok(delay)
    }

    pub(crate) fn request_timeout(&self) -> Result<Duration, ConfigError> {
        let timeout = self.gateway.get("request.timeout.ms", parse::millis(1))?;
        Ok(timeout.unwrap_or(Duration::from_secs(30)))
    }

    pub(crate) fn check_clusters(&self) -> Result<Clusters, ConfigError> {
        let mut clusters = BTreeMap::new();
        for draft in self.at_least_one(Scope::Cluster, &self.clusters)? {
            let cluster = Cluster::read(&draft.settings, &draft.topics)?;
            clusters.insert(cluster.name.clone(), Arc::new(cluster));
        }
        Ok(clusters)
    }

    fn at_least_one<'t, T>(&self, scope: Scope, tables: &'t [T]) -> Result<&'t [T], ConfigError> {
        if tables.is_empty() {
            let kind = format!("{scope:?}").to_lowercase();
            let problem = format!("there is no {kind}; add one {}", scope.place());
            return Err(ConfigError::new(&self.gateway.origin, problem));
        }
        Ok(tables)
    }
}

/// Reads a number that tests set through the environment.
fn test_hook(variable: &str, max: u32) -> Result<Option<u32>, ConfigError> {
    env::var_os(variable)
        .map(|text| parse::number(1..=max)(&text.to_string_lossy()))
        .transpose()
        .map_err(|problem| ConfigError::new(variable, problem))
}
