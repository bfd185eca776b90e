//! What a person looks for.

use serde_json::{Value as Json, json};

use crate::format::iceberg::{Filter, Table};

/// A record must meet all that are given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Criteria {
    /// As `kafka_key` has it, or a binary one as `0x` and its hex digits.
    pub key: Option<String>,
    /// A name, and perhaps its value, which may be in hex too.
    pub header: Option<(String, Option<String>)>,
    /// A path with dots, and a value.
    pub column: Option<(String, String)>,
    /// A part of any value, in any letter case.
    pub text: Option<String>,
    pub since_ms: Option<i64>,
    pub before_ms: Option<i64>,
    pub only: Option<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tombstone,
    Bad,
}

/// How to come to a column's values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Way {
    pub steps: Vec<Step>,
    pub ends_in_bytes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Member(String),
    EachItem,
    EachValue,
    Entry(String),
}

impl Way {
    /// `None` within a list or a map, of which the index has no bounds.
    fn path(&self) -> Option<String> {
        let names = self.steps.iter().map(|step| match step {
            Step::Member(name) => Some(name.as_str()),
            _ => None,
        });
        Some(names.collect::<Option<Vec<_>>>()?.join("."))
    }
}

impl Criteria {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The bytes that such a text stands for, if it is in hex.
    pub fn binary(text: &str) -> Option<Vec<u8>> {
        hex::decode(text.strip_prefix("0x")?).ok()
    }

    pub(super) fn has_time(&self, timestamp_ms: Option<i64>) -> bool {
        let holds = |limit: Option<i64>, test: fn(&i64, &i64) -> bool| {
            limit.is_none_or(|limit| timestamp_ms.is_some_and(|it| test(&it, &limit)))
        };
        holds(self.since_ms, i64::ge) && holds(self.before_ms, i64::lt)
    }

    /// Which of a `table`'s files can hold a match. A file must have the table's types. `ways` are those to its column.
    pub fn filter(&self, table: &Table, ways: &[Way]) -> Option<Filter> {
        let test =
            |kind, column: &str, value: Json| json!({"type": kind, "term": column, "value": value});
        let time = |kind, ms: i64| test(kind, "kafka_timestamp", ms.saturating_mul(1000).into());
        let key = self.key.as_deref().filter(|it| Self::binary(it).is_none());
        let only_path = match ways {
            [way] => way.path(),
            _ => None,
        };
        let tests = [
            key.map(|key| test("eq", "kafka_key", key.into())),
            (self.column.as_ref().zip(only_path))
                .map(|((_, value), path)| test("eq", &path, value.as_str().into())),
            self.since_ms.map(|ms| time("gt-eq", ms)),
            self.before_ms.map(|ms| time("lt", ms)),
            self.only.map(|kind| match kind {
                Kind::Tombstone => test("eq", "kafka_tombstone", true.into()),
                Kind::Bad => test("not-null", "kafka_error", Json::Null),
            }),
        ];
        let all = (tests.into_iter().flatten()).fold(
            json!(true),
            |left, right| json!({"type": "and", "left": left, "right": right}),
        );
        table.filter(Some(&all.to_string()), false).ok()
    }
}
