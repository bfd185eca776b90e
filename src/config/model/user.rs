//! Who may sign requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::cluster::Cluster;
use super::login::{self, Login, Protocol};
use super::pattern::Pattern;
use crate::config::error::ConfigError;
use crate::config::source::{Table, parse};

pub(in crate::config) type Clusters = BTreeMap<String, Arc<Cluster>>;

/// Someone who may sign requests.
#[derive(Clone, Debug)]
pub(crate) struct User {
    pub(crate) name: String,
    /// No two users share one.
    pub(crate) access_key: String,
    pub(crate) secret_key: SecretString,
    /// The name of a configured cluster.
    pub(crate) cluster: String,
    pub(crate) client_id: String,
    /// Whether the controller's endpoints admit this user.
    pub(crate) admin: bool,
    /// Other topics do not exist for this user.
    pub(crate) topics: Vec<Pattern>,
    /// The user's login. It inherits the cluster's mechanism and keystore, but never the cluster's password.
    pub(crate) login: Login,
}

/// Lets a reload keep the users that did not change. It is not constant-time.
impl PartialEq for User {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            name,
            access_key,
            secret_key,
            cluster,
            client_id,
            admin,
            topics,
            login,
        } = self;
        (name, access_key, cluster) == (&other.name, &other.access_key, &other.cluster)
            && (client_id, admin, login) == (&other.client_id, &other.admin, &other.login)
            && *topics == other.topics
            && secret_key.expose_secret() == other.secret_key.expose_secret()
    }
}

/// Reads the users at start-up, where any fault is fatal.
pub(in crate::config) fn read(
    tables: &[Table],
    clusters: &Clusters,
) -> Result<Vec<User>, ConfigError> {
    let mut owners = HashMap::new();
    let mut users = Vec::new();
    for table in tables {
        let user = read_one(table, clusters)?;
        if let Some(owner) = owners.insert(user.access_key.clone(), &table.name) {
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

pub(in crate::config) fn read_one(table: &Table, clusters: &Clusters) -> Result<User, ConfigError> {
    let name = table.identifier()?;
    let cluster = cluster(table, clusters)?;
    Ok(User {
        access_key: table
            .get("access.key", parse::identifier)?
            .ok_or_else(|| table.missing("access.key", &name))?,
        secret_key: table
            .get_exact("secret.key", parse::secret)?
            .ok_or_else(|| table.missing("secret.key", "${env:NAME}"))?,
        cluster: cluster.name.clone(),
        client_id: table
            .get("client.id", parse::label)?
            .unwrap_or_else(|| format!("sakia-{name}")),
        admin: table.get("admin", parse::boolean)?.unwrap_or(false),
        topics: table
            .list("topics", Pattern::parse)?
            .unwrap_or_else(|| vec![Pattern::everything()]),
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
