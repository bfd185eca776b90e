//! Settings that are gathered but not yet checked: a file's, with flags laid over them.

use std::collections::BTreeMap;
use std::path::Path;

use super::scope::Scope;
use super::settings_file::{KEYSTORE, SettingsFile};
use super::table::Table;
use crate::config::error::{ConfigError, Origin};

pub(crate) struct Draft {
    pub(in crate::config) file: Option<SettingsFile>,
    pub(crate) gateway: Table,
    pub(in crate::config) clusters: Vec<ClusterDraft>,
    pub(in crate::config) users: Vec<UserDraft>,
}

pub(in crate::config) struct UserDraft {
    pub settings: Table,
    pub columns: Vec<Table>,
}

pub(crate) struct ClusterDraft {
    pub(crate) settings: Table,
    pub(in crate::config) topics: Vec<Table>,
}

impl Draft {
    /// A draft with no settings. An error about a missing one will name `source`.
    pub(crate) fn new(source: &str) -> Self {
        Self {
            file: None,
            gateway: Table::new(Scope::Gateway, "", Origin::Named(source.to_owned())),
            clusters: Vec::new(),
            users: Vec::new(),
        }
    }

    /// No flag may have been laid over it yet.
    pub(in crate::config) fn describe_file(&self, path: &Path) -> SettingsFile {
        let mut all = BTreeMap::new();
        let mut add = |table: &Table, place: &str, is_wanted: fn(&str) -> bool| {
            let wanted = table.written().filter(|(name, _)| is_wanted(name));
            all.extend(wanted.map(|(name, value)| (format!("`{name}`{place}"), value.clone())));
        };
        add(&self.gateway, "", |name| name != KEYSTORE);
        for cluster in &self.clusters {
            let place = format!(" of the cluster {:?}", cluster.settings.name);
            add(&cluster.settings, &place, |_| true);
            for topics in &cluster.topics {
                add(
                    topics,
                    &format!(" of the topics {:?}{place}", topics.name),
                    |name| name.starts_with("archive."),
                );
            }
        }
        SettingsFile {
            path: path.to_owned(),
            keystore: self.gateway.path(KEYSTORE).ok().flatten(),
            read_once: all,
        }
    }

    /// The cluster that a flag applies to, which must be the only one. If there is none, this adds one named `kafka`.
    pub(crate) fn only_cluster(&mut self, flag: &str) -> Result<&mut ClusterDraft, ConfigError> {
        if self.clusters.is_empty() {
            let origin = Origin::Named(flag.to_owned());
            self.clusters.push(ClusterDraft::new("kafka", origin));
        }
        match self.clusters.as_mut_slice() {
            [only] => Ok(only),
            _ => Err(ConfigError::new(
                flag,
                "the file has several clusters, so set this in the file instead",
            )),
        }
    }

    /// Adds the one user of a gateway that has no file, who may therefore do everything.
    pub(crate) fn add_user(&mut self, name: &str) -> &mut Table {
        let origin = self.gateway.origin.clone();
        let user = &mut self.users.push_mut(UserDraft::new(name, origin)).settings;
        user.set("admin", "true", name);
        user
    }
}

impl UserDraft {
    pub(super) fn new(name: &str, origin: Origin) -> Self {
        Self {
            settings: Table::new(Scope::User, name, origin),
            columns: Vec::new(),
        }
    }
}

impl ClusterDraft {
    pub(super) fn new(name: &str, origin: Origin) -> Self {
        Self {
            settings: Table::new(Scope::Cluster, name, origin),
            topics: Vec::new(),
        }
    }

    pub(crate) fn add_topics(&mut self, pattern: &str) -> &mut Table {
        let origin = self.settings.origin.clone();
        self.topics
            .push_mut(Table::new(Scope::Topic, pattern, origin))
    }
}
