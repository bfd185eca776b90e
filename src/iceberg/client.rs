//! Which engine asks, and so what it can be given.
//!
//! An engine that answers from an unmeasured file's counts is silently wrong. So only those get such files that the tests
//! show to be right on them, from the oldest version that was tried.

use std::time::Duration;

use http::HeaderMap;
use http::header::USER_AGENT;

use crate::store::{Accepts, TableReader};

/// The warehouse that PyIceberg names to have its scans planned here. It is also the prefix of its routes.
pub(super) const PLANNING_WAREHOUSE: &str = "scan-planning";

/// DuckDB and ClickHouse give up on a request after 30 s, and then show no reason.
pub(super) const SHORT_PATIENCE: Duration = Duration::from_secs(25);
/// No engine was seen to give up sooner.
const PATIENCE: Duration = Duration::from_secs(100);

/// A major and a minor version.
type Version = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    DuckDb(Version),
    ClickHouse(Version),
    /// Iceberg's own library, as in Spark and Trino.
    Java(Version),
    /// One that has named [`PLANNING_WAREHOUSE`].
    Planning,
    Other,
}

impl Client {
    pub fn new(headers: &HeaderMap, names_planning_warehouse: bool) -> Self {
        let version = |name: &str, prefix| {
            let text = headers.get(name)?.to_str().ok()?.strip_prefix(prefix)?;
            let mut numbers = text.split('.').map(str::parse);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        let agent = |prefix| version(USER_AGENT.as_str(), prefix);
        (version("x-client-version", "Apache Iceberg ").map(Self::Java))
            .or_else(|| agent("duckdb/v").map(Self::DuckDb))
            .or_else(|| agent("ClickHouse/").map(Self::ClickHouse))
            .unwrap_or(match names_planning_warehouse {
                true => Self::Planning,
                false => Self::Other,
            })
    }

    pub fn table_reader(self) -> TableReader {
        let accepts = match self {
            Self::DuckDb(version) if version >= (1, 5) => Accepts::Unmeasured,
            Self::ClickHouse(version) if version >= (26, 11) => Accepts::Unmeasured,
            Self::Java(version) if version >= (1, 9) => Accepts::Unmeasured,
            Self::Planning => Accepts::Plans,
            _ => Accepts::Measured,
        };
        let patience = match self {
            Self::DuckDb(_) | Self::ClickHouse(_) => SHORT_PATIENCE,
            _ => PATIENCE,
        };
        let needs_stand_ins = matches!(self, Self::DuckDb(_));
        TableReader {
            accepts,
            patience,
            needs_stand_ins,
        }
    }

    /// Whether a load can tell it to have its scans planned here. Such a client can also poll for a plan.
    pub fn can_be_told_to_plan(self) -> bool {
        matches!(self, Self::Java(version) if version >= (1, 11))
    }

    /// Iceberg's Java client before 1.9 drops the vended keys when it is told where to renew them. It asks there at once
    /// and without its login, and so could read nothing.
    pub fn may_renew_keys(self) -> bool {
        !matches!(self, Self::Java(version) if version < (1, 9))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_engines_and_versions_that_were_tried_get_unmeasured_files() {
        for (name, value, accepts) in [
            (
                "user-agent",
                "duckdb/v1.5.5(linux_amd64) python/3.13 abc",
                Accepts::Unmeasured,
            ),
            (
                "user-agent",
                "duckdb/v1.4.9(linux_amd64)",
                Accepts::Measured,
            ),
            ("user-agent", "duckdb/v", Accepts::Measured),
            ("user-agent", "ClickHouse/26.11.1", Accepts::Unmeasured),
            (
                "x-client-version",
                "Apache Iceberg 1.12.0 (commit abc)",
                Accepts::Unmeasured,
            ),
            (
                "x-client-version",
                "Apache Iceberg unknown",
                Accepts::Measured,
            ),
            ("x-client-version", "PyIceberg 0.12.0", Accepts::Measured),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(
                Client::new(&headers, false).table_reader().accepts,
                accepts,
                "{value}"
            );
        }
    }
}
