//! Turns a TOML file into tables.
//!
//! TOML nests `a.b = 1` but not `"a.b" = 1`. Both are flattened to the name `a.b` here, so that
//! the rest of the reader sees flat names, as in a Kafka properties file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::draft::{ClusterDraft, Draft, UserDraft};
use super::scope::Scope;
use super::table::{Table, Value};
use super::text;
use crate::config::error::{ConfigError, Origin, Rejection, Subject};

type Key<'a> = Spanned<DeString<'a>>;
type Node<'a> = Spanned<DeValue<'a>>;

pub(in crate::config) fn read(path: &Path) -> Result<String, ConfigError> {
    text::read(path)
        .map_err(|error| ConfigError::new(path.display(), format!("cannot be read: {error}")))
}

/// Fails on the file's first fault.
pub(in crate::config) fn parse(path: &Path, text: &str) -> Result<Draft, ConfigError> {
    let (draft, rejections) = parse_leniently(path, text)?;
    let first = rejections.into_iter().next();
    first.map_or(Ok(draft), |rejection| Err(rejection.error))
}

/// Fails only if `text` is not TOML. Each table or setting that has a fault is left out of the draft.
pub(in crate::config) fn parse_leniently(
    path: &Path,
    text: &str,
) -> Result<(Draft, Vec<Rejection>), ConfigError> {
    let file = File {
        path: path.into(),
        text,
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
    };
    let root = DeTable::parse(text).map_err(|error| file.syntax_error(&error))?;
    let mut draft = Draft::new(&path.display().to_string());
    let mut rejections = Vec::new();
    for (key, node) in root.get_ref() {
        let outcome = match key.get_ref().as_ref() {
            "clusters" => file
                .clusters(key, node)
                .map(|clusters| draft.clusters = clusters),
            "users" => file
                .users(key, node, &mut rejections)
                .map(|users| draft.users = users),
            name => file.flatten(&mut draft.gateway, name, key, node),
        };
        rejections.extend(outcome.err().map(|error| Rejection {
            subject: Subject::Other,
            error,
        }));
    }
    Ok((draft, rejections))
}

struct File<'a> {
    path: Arc<Path>,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> File<'a> {
    fn clusters(&self, key: &Key, node: &Node<'a>) -> Result<Vec<ClusterDraft>, ConfigError> {
        let clusters = self.body(Scope::Cluster, key, node)?.iter();
        clusters
            .map(|(name, node)| self.cluster(name, node))
            .collect()
    }

    /// The sound tables below `key`. Each of the others adds to `rejections`.
    fn users(
        &self,
        key: &Key,
        node: &Node<'a>,
        rejections: &mut Vec<Rejection>,
    ) -> Result<Vec<UserDraft>, ConfigError> {
        let mut users = Vec::new();
        for (name, node) in self.body(Scope::User, key, node)? {
            match self.user(name, node) {
                Ok(user) => users.push(user),
                Err(error) => rejections.push(Rejection {
                    subject: Subject::User(name.get_ref().to_string()),
                    error,
                }),
            }
        }
        Ok(users)
    }

    fn cluster(&self, name: &Key, node: &Node<'a>) -> Result<ClusterDraft, ConfigError> {
        let mut cluster = ClusterDraft::new(name.get_ref(), self.origin(name.span()));
        for (key, node) in self.body(Scope::Cluster, name, node)? {
            match key.get_ref().as_ref() {
                "topics" => cluster.topics = self.patterns(Scope::Topic, key, node)?,
                name => self.flatten(&mut cluster.settings, name, key, node)?,
            }
        }
        Ok(cluster)
    }

    fn user(&self, name: &Key, node: &Node<'a>) -> Result<UserDraft, ConfigError> {
        let mut user = UserDraft::new(name.get_ref(), self.origin(name.span()));
        for (key, node) in self.body(Scope::User, name, node)? {
            match key.get_ref().as_ref() {
                "columns" => user.columns = self.patterns(Scope::Column, key, node)?,
                name => self.flatten(&mut user.settings, name, key, node)?,
            }
        }
        Ok(user)
    }

    /// The patterns' tables below `key`, in the file's order.
    fn patterns(
        &self,
        scope: Scope,
        key: &Key,
        node: &Node<'a>,
    ) -> Result<Vec<Table>, ConfigError> {
        let patterns = self.body(scope, key, node)?.iter();
        patterns
            .map(|(name, node)| self.table(scope, name, node))
            .collect()
    }

    fn table(&self, scope: Scope, name: &Key, node: &Node<'a>) -> Result<Table, ConfigError> {
        let mut table = Table::new(scope, name.get_ref(), self.origin(name.span()));
        for (key, node) in self.body(scope, name, node)? {
            self.flatten(&mut table, key.get_ref(), key, node)?;
        }
        Ok(table)
    }

    fn body<'n>(
        &self,
        scope: Scope,
        key: &Key,
        node: &'n Node<'a>,
    ) -> Result<&'n DeTable<'a>, ConfigError> {
        node.get_ref().as_table().ok_or_else(|| {
            let (name, place) = (key.get_ref().escape_debug(), scope.place());
            let problem = format!("`{name}` must be a table; put its settings {place}");
            ConfigError::new(self.origin(key.span()), problem)
        })
    }

    /// Adds the settings at and below `node`. The TOML parser bounds the depth.
    fn flatten(
        &self,
        table: &mut Table,
        name: &str,
        key: &Key,
        node: &Node,
    ) -> Result<(), ConfigError> {
        let origin = self.origin(key.span());
        let value = match node.get_ref() {
            DeValue::Table(body) if !body.is_empty() => {
                return body.iter().try_for_each(|(key, node)| {
                    self.flatten(table, &format!("{name}.{}", key.get_ref()), key, node)
                });
            }
            DeValue::Array(items) => {
                let items = items.iter().map(|item| self.scalar(item));
                items.collect::<Option<_>>().map(Value::List)
            }
            _ => self.scalar(node).map(Value::One),
        };
        let Some(value) = value else {
            // If the name is wrong too, that is the more useful thing to say.
            table.insert(name, Value::List(Vec::new()), origin)?;
            return Err(table.error(name, "takes plain values, not tables or nested lists"));
        };
        table.insert(name, value, origin)
    }

    /// A value that is not a string keeps its spelling, so a secret of digits stays as typed.
    fn scalar(&self, node: &Node) -> Option<String> {
        match node.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => None,
            _ => self.text.get(node.span()).map(str::to_owned),
        }
    }

    /// The error's own `Display` quotes the line, which may hold a secret, so it is never used.
    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let line = self.text.lines().nth(self.line_index(span.start));
        let name = line.unwrap_or_default().split(['=', ':']).next();
        let name = name.unwrap_or_default().trim().trim_matches(['"', '\'']);
        let subject = match Scope::ALL.iter().find_map(|scope| scope.find(name)) {
            Some(name) => format!("`{name}`"),
            None => "this".to_owned(),
        };
        let problem = format!(
            "{subject} is not valid TOML ({}); write each table once, and each setting once as \
             name = \"value\", or as name = 'value' if it has a backslash",
            error.message()
        );
        ConfigError::new(self.origin(span), problem)
    }

    fn origin(&self, span: Range<usize>) -> Origin {
        Origin::Line {
            file: Arc::clone(&self.path),
            line: self.line_index(span.start) + 1,
        }
    }

    fn line_index(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset)
    }
}
