//! The settings file as it was at the start, to tell which later edits cannot apply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use super::table::Value;

/// The one setting at the top of the file that is read again.
pub(in crate::config) const KEYSTORE: &str = "ssl.keystore.location";

#[derive(Clone)]
pub(crate) struct SettingsFile {
    pub(crate) path: PathBuf,
    pub(crate) keystore: Option<PathBuf>,
    /// As they were written, and so with secrets.
    pub(super) read_once: BTreeMap<String, Value>,
}

impl SettingsFile {
    /// Each is a setting's name, with its table.
    pub(in crate::config) fn edits_that_need_a_restart(&self, later: &Self) -> Vec<String> {
        let now = &later.read_once;
        let names = BTreeSet::from_iter(self.read_once.keys().chain(now.keys()));
        names
            .into_iter()
            .filter(|name| self.read_once.get(*name) != now.get(*name))
            .cloned()
            .collect()
    }
}

impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
