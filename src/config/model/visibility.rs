//! Which topics a user sees, and which of their columns.

use super::pattern::Pattern;
use crate::config::error::ConfigError;
use crate::config::source::Table;
use crate::config::source::parse::{self, Parsed};

/// Every record's JSON is compared with each path.
const MOST_PATHS: usize = 2_000;
/// Files are cut, found and checked by these.
const ALWAYS_SHOWN: [&str; 7] = [
    "kafka_partition",
    "kafka_offset",
    "kafka_timestamp",
    "kafka_tombstone",
    "kafka_schema_id",
    "kafka_record_type",
    "kafka_error",
];
/// These hold fields that no rule can pick out.
const NEVER_SHOWN: [&str; 2] = ["kafka_raw_value", "kafka_extra"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Visibility {
    topics: Vec<Pattern>,
    pub(crate) columns: Vec<ColumnRule>,
    /// It has replaced one with column rules.
    pub(crate) had_rules: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ColumnRule {
    pub(crate) topics: Pattern,
    pub(crate) hidden: Vec<ColumnPath>,
    /// Without it, all is shown that is not hidden.
    pub(crate) shown: Option<Vec<ColumnPath>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ColumnPath {
    /// The names on the way to a field of the value. With none, it is the whole value.
    Field(Vec<String>),
    Key,
    Headers,
}

impl Visibility {
    pub(crate) fn everything() -> Self {
        Self {
            topics: vec![Pattern::everything()],
            columns: Vec::new(),
            had_rules: false,
        }
    }

    pub(super) fn read(user: &Table, columns: &[Table]) -> Result<Self, ConfigError> {
        Ok(Self {
            topics: (user.list("topics", Pattern::parse)?).unwrap_or(Self::everything().topics),
            columns: columns
                .iter()
                .map(ColumnRule::read)
                .collect::<Result<_, _>>()?,
            had_rules: false,
        })
    }

    pub(crate) fn replacing(&self, earlier: Option<&Self>) -> Self {
        Self {
            had_rules: earlier.is_some_and(|it| !it.columns.is_empty()),
            ..self.clone()
        }
    }

    pub(crate) fn has_topic(&self, topic: &str) -> bool {
        self.topics.iter().any(|it| it.matches(topic))
    }

    /// All of them apply together.
    pub(crate) fn rules_of(&self, topic: &str) -> impl Iterator<Item = &ColumnRule> {
        self.columns.iter().filter(|it| it.topics.matches(topic))
    }
}

impl ColumnRule {
    fn read(table: &Table) -> Result<Self, ConfigError> {
        let fault = |problem: &str| ConfigError::new(&table.origin, problem);
        let topics = Pattern::parse(&table.name).map_err(|it| fault(&format!("a pattern {it}")))?;
        let hidden = paths(table, "hidden", (&ALWAYS_SHOWN, "every user sees"))?;
        let shown = paths(table, "shown", (&NEVER_SHOWN, "no rule can filter"))?;
        if hidden.is_none() && shown.is_none() {
            return Err(fault(
                "this table needs `hidden` or `shown`; add one, or remove it",
            ));
        }
        Ok(Self {
            topics,
            hidden: hidden.unwrap_or_default(),
            shown,
        })
    }
}

/// It refuses the `impossible` columns for that reason.
fn paths(
    table: &Table,
    name: &str,
    (impossible, reason): (&[&str], &str),
) -> Result<Option<Vec<ColumnPath>>, ConfigError> {
    let paths = table.list(name, |text| match text.to_lowercase().as_str() {
        own if impossible.contains(&own) => {
            Err(format!("names `{own}`, which {reason}; remove it"))
        }
        own if ALWAYS_SHOWN.contains(&own) || NEVER_SHOWN.contains(&own) => Ok(None),
        "kafka_key" | "kafka_raw_key" => Ok(Some(ColumnPath::Key)),
        "kafka_headers" => Ok(Some(ColumnPath::Headers)),
        "*" => Ok(Some(ColumnPath::Field(Vec::new()))),
        _ => names(text).map(|names| Some(ColumnPath::Field(names))),
    })?;
    match paths {
        Some(all) if all.len() > MOST_PATHS => Err(table.error(
            name,
            format!("has over {MOST_PATHS} paths; name the columns that hold them"),
        )),
        paths => Ok(paths.map(|all| all.into_iter().flatten().collect())),
    }
}

fn names(path: &str) -> Parsed<Vec<String>> {
    let name = |name: &str| {
        parse::label(name.trim())
            .ok()
            .filter(|it| !it.contains(['*', '[']))
    };
    path.split('.').map(name).collect::<Option<_>>().ok_or_else(|| {
        "takes paths such as `customer.email`, or `*` alone for all; pass through a list by its name alone".into()
    })
}
