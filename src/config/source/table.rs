//! One table of settings as text, whatever its source, and typed reads from it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use super::parse::{self, Parsed};
use super::scope::Scope;
use super::text;
use crate::config::error::{ConfigError, Origin};

/// A value before its setting gives it a type.
#[derive(Clone, PartialEq)]
pub(super) enum Value {
    One(String),
    List(Vec<String>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub value: Value,
    pub origin: Origin,
    /// What errors call the setting: its name as it was spelled, in backticks.
    pub label: String,
    /// Whether `${…}` is expanded. It is not in a flag, which the shell has expanded already.
    pub has_references: bool,
}

impl Entry {
    /// Resolves `${…}`. This waits for the read, so that a value which a flag replaces need not
    /// resolve.
    fn expand(&self, raw: &str) -> Parsed<String> {
        if self.has_references {
            text::expand(raw, self.origin.folder())
        } else {
            Ok(raw.to_owned())
        }
    }
}

/// The settings of the gateway, or of one cluster, topic pattern or user.
#[derive(Clone)]
pub(crate) struct Table {
    scope: Scope,
    pub(in crate::config) name: String,
    pub(in crate::config) origin: Origin,
    entries: BTreeMap<&'static str, Entry>,
}

impl Table {
    pub(super) fn new(scope: Scope, name: &str, origin: Origin) -> Self {
        Self {
            scope,
            name: name.to_owned(),
            origin,
            entries: BTreeMap::new(),
        }
    }

    /// Adds a setting from a file, where an unknown or repeated name is a mistake.
    pub(super) fn insert(
        &mut self,
        name: &str,
        value: Value,
        origin: Origin,
    ) -> Result<(), ConfigError> {
        let label = format!("`{name}`");
        let Some(name) = self.scope.find(name) else {
            let name: String = name.escape_debug().take(200).collect();
            let advice = self.scope.advice(&self.name, &name);
            let problem = format!("`{name}` is not a setting here; {advice}");
            return Err(ConfigError::new(origin, problem));
        };
        if let Some(other) = self.entries.get(name) {
            let problem = format!("{label} is also set at {}; keep one", other.origin);
            return Err(ConfigError::new(origin, problem));
        }
        self.entries.insert(
            name,
            Entry {
                value,
                origin,
                label,
                has_references: true,
            },
        );
        Ok(())
    }

    /// Sets a value over the file's. Errors in it will be blamed on `source`, such as a flag.
    pub(crate) fn set(&mut self, name: &'static str, value: &str, source: &str) {
        let entry = Entry {
            value: Value::One(value.to_owned()),
            origin: Origin::Named(source.to_owned()),
            label: format!("`{name}`"),
            has_references: false,
        };
        self.put(name, entry);
    }

    pub(super) fn put(&mut self, name: &'static str, entry: Entry) {
        debug_assert!(self.scope.find(name).is_some(), "{name} is not listed");
        self.entries.insert(name, entry);
    }

    /// Takes from `other` each setting that belongs here and is not yet set.
    pub fn fill_from(&mut self, other: Self) {
        for (name, entry) in other.entries {
            if self.scope.find(name).is_some() {
                self.entries.entry(name).or_insert(entry);
            }
        }
    }

    /// Drops the settings that start with `prefix`.
    pub fn remove(&mut self, prefix: &str) {
        self.entries.retain(|name, _| !name.starts_with(prefix));
    }

    /// The names that are set and start with `prefix`.
    pub fn names(&self, prefix: &str) -> impl Iterator<Item = &'static str> {
        self.entries
            .keys()
            .copied()
            .filter(move |name| name.starts_with(prefix))
    }

    pub(super) fn written(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.entries
            .iter()
            .map(|(name, entry)| (*name, &entry.value))
    }

    /// Fails if any setting starts with `prefix`.
    pub fn refuse(&self, prefix: &str, problem: &str) -> Result<(), ConfigError> {
        let Some(name) = self.names(prefix).next() else {
            return Ok(());
        };
        // If the value has a reference that does not resolve, that is reported first, as the simpler fault.
        self.items(name, |_| Ok(Vec::new()))?;
        Err(self.error(name, problem))
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// Reads a single value, without the spaces around it.
    pub fn get<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Result<Option<T>, ConfigError> {
        self.get_exact(name, |text| parse(text.trim()))
    }

    /// Reads a single value as it was written, which matters to a secret.
    pub fn get_exact<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Result<Option<T>, ConfigError> {
        self.read(name, |entry| match &entry.value {
            Value::One(raw) => parse(&entry.expand(raw)?),
            Value::List(_) => Err("takes one value, not a list".into()),
        })
    }

    /// Reads a path, which if relative starts at the file that names it.
    pub fn path(&self, name: &str) -> Result<Option<PathBuf>, ConfigError> {
        self.get(name, |text| {
            parse::path(text, self.origin_of(name).folder())
        })
    }

    /// Reads a list. Commas separate items too, so that one variable can hold several.
    pub fn list<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Result<Option<Vec<T>>, ConfigError> {
        self.read(name, |entry| {
            let joined = match &entry.value {
                Value::One(raw) => entry.expand(raw)?,
                Value::List(raw) => entry.expand(&raw.join(","))?,
            };
            let items = joined.split(',').map(str::trim);
            items.filter(|item| !item.is_empty()).map(&parse).collect()
        })
    }

    /// Reads a list whose items stay as they were written. `split` makes one of a single value.
    pub fn items(
        &self,
        name: &str,
        split: impl Fn(&str) -> Parsed<Vec<String>>,
    ) -> Result<Option<Vec<String>>, ConfigError> {
        self.read(name, |entry| match &entry.value {
            Value::One(raw) => split(&entry.expand(raw)?),
            Value::List(raw) => raw.iter().map(|item| entry.expand(item)).collect(),
        })
    }

    fn read<T>(
        &self,
        name: &str,
        convert: impl Fn(&Entry) -> Parsed<T>,
    ) -> Result<Option<T>, ConfigError> {
        debug_assert!(self.scope.find(name).is_some(), "{name} is not listed");
        let converted = self.entries.get(name).map(convert).transpose();
        converted.map_err(|problem| self.error(name, problem))
    }

    /// Blames a setting, or this table if it is not set. `problem` follows the setting's name.
    pub fn error(&self, name: &str, problem: impl Display) -> ConfigError {
        ConfigError::new(
            self.origin_of(name),
            format!("{} {problem}", self.label(name)),
        )
    }

    pub fn needs(&self, name: &str, other: &str) -> ConfigError {
        self.error(name, format!("needs `{other}`; add that, or remove this"))
    }

    pub fn at_odds(&self, name: &str, other: &str) -> ConfigError {
        self.error(
            name,
            format!("is at odds with {}; keep one", self.label(other)),
        )
    }

    pub fn missing(&self, name: &str, example: &str) -> ConfigError {
        let table = &self.name;
        let problem = format!("is needed for `{table}`; write {name} = \"{example}\"");
        self.error(name, problem)
    }

    /// This table's name, checked, for a table that stands for a cluster or a user.
    pub fn identifier(&self) -> Result<String, ConfigError> {
        parse::identifier(&self.name)
            .map_err(|problem| ConfigError::new(&self.origin, format!("a table's name {problem}")))
    }

    fn label(&self, name: &str) -> String {
        self.entries
            .get(name)
            .map_or_else(|| format!("`{name}`"), |entry| entry.label.clone())
    }

    pub(in crate::config) fn origin_of(&self, name: &str) -> &Origin {
        self.entries.get(name).map_or(&self.origin, |e| &e.origin)
    }
}
