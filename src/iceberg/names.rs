//! A user's namespaces, and the names of the tables in them. Any letter case is accepted, since Trino lower-cases names.

use super::error::Refusal;
use crate::store::{TableKind, TableName};

pub(super) const ALL_KINDS: [TableKind; 3] =
    [TableKind::Records, TableKind::Latest, TableKind::Archive];
/// The character between the levels of a namespace.
const LEVEL_SEPARATOR: char = '\u{1f}';

pub(super) struct Named {
    pub topic: String,
    kind: TableKind,
}

impl Named {
    pub fn as_ref(&self) -> TableName<'_> {
        TableName {
            topic: &self.topic,
            kind: self.kind,
        }
    }
}

pub(super) fn kind_of(cluster: &str, namespace: &str) -> Result<TableKind, Refusal> {
    let namespace = namespace.replace(LEVEL_SEPARATOR, ".");
    let is_named = |kind: &TableKind| namespace.eq_ignore_ascii_case(&kind.namespace(cluster));
    ALL_KINDS
        .into_iter()
        .find(is_named)
        .ok_or(Refusal::NoSuchNamespace)
}

/// Some clients split a name at its dots and send the parts as further levels, which this joins again.
pub(super) fn table_name(cluster: &str, namespace: &str, table: &str) -> Result<Named, Refusal> {
    let whole = format!("{}.{table}", namespace.replace(LEVEL_SEPARATOR, "."));
    let within = |kind: TableKind| {
        let namespace = kind.namespace(cluster);
        let (own, rest) = whole.split_at_checked(namespace.len())?;
        let topic = rest
            .strip_prefix('.')
            .filter(|_| own.eq_ignore_ascii_case(&namespace))?;
        Some(Named {
            topic: topic.to_owned(),
            kind,
        })
    };
    ALL_KINDS
        .into_iter()
        .find_map(within)
        .ok_or(Refusal::NoSuchTable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_found_however_its_name_was_split() {
        let [records, latest, archive] = ALL_KINDS;
        for (cluster, namespace, table, expected) in [
            (
                "kafka",
                "kafka",
                "events.2024",
                Some(("events.2024", records)),
            ),
            (
                "Kafka",
                "kafka\u{1f}events",
                "2024",
                Some(("events.2024", records)),
            ),
            (
                "eu.main",
                "eu\u{1f}main",
                "orders",
                Some(("orders", records)),
            ),
            (
                "eu.main",
                "eu\u{1f}MAIN_latest\u{1f}db",
                "orders",
                Some(("db.orders", latest)),
            ),
            (
                "kafka",
                "kafka_archive",
                "orders",
                Some(("orders", archive)),
            ),
            ("kafka", "kafkas", "orders", None),
            ("kafka", "kafké", "orders", None),
        ] {
            let found = table_name(cluster, namespace, table).ok();
            assert_eq!(
                found.as_ref().map(|it| (&*it.topic, it.kind)),
                expected,
                "{namespace}"
            );
        }
    }
}
