//! Who may sign requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::cluster::Cluster;
use super::login::{self, Login, Protocol};
use super::visibility::Visibility;
use crate::config::error::ConfigError;
use crate::config::source::{Table, UserDraft, parse};

pub(in crate::config) type Clusters = BTreeMap<String, Arc<Cluster>>;

/// Each member of a group holds tokens that its secret has signed, and could try guesses against those with no delay.
const LEAST_GROUP_SECRET_BYTES: usize = 32;

/// Someone who may sign requests.
#[derive(Clone, Debug)]
pub(crate) struct User {
    pub(crate) name: String,
    /// No two users share one. Only a user with an `oidc_group` may lack it.
    pub(crate) access_key: Option<String>,
    /// Whoever proves to be in this group of the identity provider's acts as this user.
    pub(crate) oidc_group: Option<String>,
    pub(crate) secret_key: SecretString,
    /// The name of a configured cluster.
    pub(crate) cluster: String,
    pub(crate) client_id: String,
    /// Whether the controller's endpoints admit this user.
    pub(crate) admin: bool,
    pub(crate) visibility: Visibility,
    /// The user's login. It inherits the cluster's mechanism and keystore, but never the cluster's password.
    pub(crate) login: Login,
}

/// Lets a reload keep the users that did not change. It is not constant-time.
impl PartialEq for User {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            name,
            access_key,
            oidc_group,
            secret_key,
            cluster,
            client_id,
            admin,
            visibility,
            login,
        } = self;
        (name, access_key, cluster) == (&other.name, &other.access_key, &other.cluster)
            && (client_id, admin, login) == (&other.client_id, &other.admin, &other.login)
            && (oidc_group, visibility) == (&other.oidc_group, &other.visibility)
            && secret_key.expose_secret() == other.secret_key.expose_secret()
    }
}

/// Reads the users at start-up, where any fault is fatal.
pub(in crate::config) fn read(
    drafts: &[UserDraft],
    clusters: &Clusters,
    has_oidc: bool,
) -> Result<Vec<User>, ConfigError> {
    let mut owners = HashMap::new();
    let mut users = Vec::new();
    for draft in drafts {
        let (table, user) = (&draft.settings, read_one(draft, clusters, has_oidc)?);
        if let Some(owner) =
            (user.access_key.clone()).and_then(|key| owners.insert(key, &table.name))
        {
            return Err(shared_key(table, owner));
        }
        users.push(user);
    }
    Ok(users)
}

pub(in crate::config) fn shared_key(table: &Table, other_user: &str) -> ConfigError {
    let problem = format!("is the same as that of `{other_user}`; give each user their own");
    table.error("access.key", problem)
}

pub(in crate::config) fn read_one(
    draft: &UserDraft,
    clusters: &Clusters,
    has_oidc: bool,
) -> Result<User, ConfigError> {
    let table = &draft.settings;
    let name = table.identifier()?;
    let cluster = cluster(table, clusters)?;
    let access_key = table.get("access.key", parse::identifier)?;
    let oidc_group = table.get("oidc.group", parse::label)?;
    if oidc_group.is_some() && !has_oidc {
        return Err(table.needs("oidc.group", "oidc.issuer.url"));
    }
    if access_key.is_none() && oidc_group.is_none() {
        return Err(table.missing("access.key", &name));
    }
    let secret_key = table
        .get_exact("secret.key", parse::secret)?
        .ok_or_else(|| table.missing("secret.key", "${env:NAME}"))?;
    if oidc_group.is_some() && secret_key.expose_secret().len() < LEAST_GROUP_SECRET_BYTES {
        let problem = format!(
            "of a user with an `oidc.group` needs at least {LEAST_GROUP_SECRET_BYTES} characters; \
             make one with `openssl rand -hex 16`"
        );
        return Err(table.error("secret.key", problem));
    }
    Ok(User {
        access_key,
        oidc_group,
        secret_key,
        cluster: cluster.name.clone(),
        client_id: table
            .get("client.id", parse::label)?
            .unwrap_or_else(|| format!("sakia-{name}")),
        admin: table.get("admin", parse::boolean)?.unwrap_or(false),
        visibility: Visibility::read(table, &draft.columns)?,
        login: own_login(table, cluster)?,
        name,
    })
}

fn own_login(table: &Table, cluster: &Cluster) -> Result<Login, ConfigError> {
    let protocol = Protocol {
        tls: cluster.trust.is_some(),
        sasl: cluster.uses_sasl,
    };
    Login::read(
        &login::gather(table, Some(protocol))?,
        protocol,
        &cluster.login,
    )
}

fn cluster<'c>(table: &Table, clusters: &'c Clusters) -> Result<&'c Arc<Cluster>, ConfigError> {
    let only = clusters.keys().next().filter(|_| clusters.len() == 1);
    let chosen = table.get("cluster", parse::label)?.or(only.cloned());
    chosen.and_then(|name| clusters.get(&name)).ok_or_else(|| {
        let names: Vec<_> = clusters.keys().map(String::as_str).collect();
        let (user, names) = (&table.name, names.join(", "));
        table.error("cluster", format!("of `{user}` must be one of {names}"))
    })
}
