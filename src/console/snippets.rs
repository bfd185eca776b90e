//! Text to paste into a client, for the console and for `sakia connect`.
//!
//! A snippet names the variables that hold the keys, and never the keys. Whatever is put into one is first checked to
//! hold nothing that any of their languages would take for code.

use clap::ValueEnum;
use url::Url;

use crate::store::alias;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Client {
    Aws,
    Rclone,
    Python,
    Pandas,
    Polars,
    Duckdb,
    Dbt,
    Spark,
    Trino,
    Clickhouse,
}

/// What a snippet points at.
pub(crate) struct Destination {
    /// With no slash at the end.
    endpoint: String,
    namespace: String,
    topic: Option<String>,
}

impl Destination {
    /// The error names the cause and the fix.
    pub fn new(endpoint: &str, cluster: &str, topic: Option<&str>) -> Result<Self, String> {
        let url = Url::parse(endpoint.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let origin = url.as_ref().map(|url| url.origin().ascii_serialization());
        let is_whole = |origin: &String| {
            url.as_ref()
                .is_some_and(|url| url.as_str() == format!("{origin}/"))
        };
        // The URL is not repeated, as it may hold a password.
        let endpoint = origin
            .filter(|origin| is_whole(origin) && is_made_of(origin, "._-:/[]"))
            .ok_or("The endpoint must be a scheme, a host and perhaps a port, such as http://127.0.0.1:9000.")?;
        if !is_made_of(cluster, "._-@") {
            return Err(format!(
                "{cluster:?} is no cluster's name: use letters, digits, `.`, `_`, `-` and `@`."
            ));
        }
        if let Some(topic) = topic.filter(|topic| !is_made_of(topic, "._-")) {
            return Err(format!(
                "{topic:?} is no topic's name: Kafka allows letters, digits, `.`, `_` and `-`."
            ));
        }
        Ok(Self {
            endpoint,
            namespace: cluster.to_owned(),
            topic: topic.map(str::to_owned),
        })
    }
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

impl Client {
    pub const ALL: [Self; 10] = [
        Self::Aws,
        Self::Rclone,
        Self::Python,
        Self::Pandas,
        Self::Polars,
        Self::Duckdb,
        Self::Dbt,
        Self::Spark,
        Self::Trino,
        Self::Clickhouse,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Aws => "AWS CLI",
            Self::Rclone => "rclone",
            Self::Python => "Python",
            Self::Pandas => "pandas",
            Self::Polars => "Polars",
            Self::Duckdb => "DuckDB",
            Self::Dbt => "dbt",
            Self::Spark => "Spark",
            Self::Trino => "Trino",
            Self::Clickhouse => "ClickHouse",
        }
    }

    /// The snippet sets the client up, and then reads a little of the topic. With no topic, it lists the topics.
    pub fn snippet(self, destination: &Destination) -> String {
        let Destination {
            endpoint,
            namespace,
            topic,
        } = destination;
        let package = match self {
            Self::Pandas => " pandas",
            Self::Polars => " polars",
            _ => "",
        };
        let (set_up, listing) = match self {
            Self::Aws => (
                format!(
                    r#"export AWS_ACCESS_KEY_ID="$SAKIA_ACCESS_KEY" AWS_SECRET_ACCESS_KEY="$SAKIA_SECRET_KEY"
export AWS_ENDPOINT_URL='{endpoint}' AWS_DEFAULT_REGION=us-east-1"#
                ),
                "aws s3 ls".to_owned(),
            ),
            Self::Rclone => (
                format!(
                    r#"export RCLONE_CONFIG_SAKIA_TYPE=s3 RCLONE_CONFIG_SAKIA_PROVIDER=Other
export RCLONE_CONFIG_SAKIA_ENDPOINT='{endpoint}' RCLONE_CONFIG_SAKIA_REGION=us-east-1
export RCLONE_CONFIG_SAKIA_ACCESS_KEY_ID="$SAKIA_ACCESS_KEY"
export RCLONE_CONFIG_SAKIA_SECRET_ACCESS_KEY="$SAKIA_SECRET_KEY""#
                ),
                "rclone lsd sakia:".to_owned(),
            ),
            // The keys of a live topic change between a listing and a read, so data frames come from its table too.
            Self::Python | Self::Pandas | Self::Polars => (
                format!(
                    r#"# pip install "pyiceberg[pyarrow]"{package}
import os
from pyiceberg.catalog import load_catalog

keys = os.environ["SAKIA_ACCESS_KEY"] + ":" + os.environ["SAKIA_SECRET_KEY"]
lake = load_catalog(
    "lake", type="rest", uri="{endpoint}/iceberg", credential=keys, warehouse="scan-planning"
)"#
                ),
                format!(r#"print(lake.list_tables(("{namespace}",)))"#),
            ),
            Self::Duckdb => (
                format!(
                    "-- For the duckdb command, which has getenv.
ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{endpoint}/iceberg',
    OAUTH2_SERVER_URI '{endpoint}/iceberg/v1/oauth/tokens',
    CLIENT_ID getenv('SAKIA_ACCESS_KEY'), CLIENT_SECRET getenv('SAKIA_SECRET_KEY'));"
                ),
                "SHOW ALL TABLES;".to_owned(),
            ),
            Self::Dbt => (
                format!(
                    r#"# pip install dbt-duckdb
mkdir -p sakia_dbt && cd sakia_dbt
printf 'name: sakia\nprofile: sakia\n' > dbt_project.yml
cat > profiles.yml <<'YAML'
sakia:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: sakia.duckdb
      secrets:
        - type: iceberg
          oauth2_server_uri: {endpoint}/iceberg/v1/oauth/tokens
          client_id: "{{{{ env_var('SAKIA_ACCESS_KEY') }}}}"
          client_secret: "{{{{ env_var('SAKIA_SECRET_KEY') }}}}"
      attach:
        - path: ""
          alias: lake
          options: {{type: iceberg, endpoint: "{endpoint}/iceberg"}}
YAML"#
                ),
                "dbt show --output json --limit -1 --inline 'SELECT schema, name FROM (SHOW ALL TABLES)'".to_owned(),
            ),
            Self::Spark => (
                format!(
                    r#"# PySpark, with the packages iceberg-spark-runtime and iceberg-aws-bundle.
import os

keys = os.environ["SAKIA_ACCESS_KEY"] + ":" + os.environ["SAKIA_SECRET_KEY"]
spark.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
spark.conf.set("spark.sql.catalog.lake.type", "rest")
spark.conf.set("spark.sql.catalog.lake.uri", "{endpoint}/iceberg")
spark.conf.set("spark.sql.catalog.lake.credential", keys)
spark.conf.set("spark.sql.catalog.lake.cache-enabled", "false")"#
                ),
                format!(r#"spark.sql("SHOW TABLES IN lake.`{namespace}`").show(1000, truncate=False)"#),
            ),
            Self::Trino => (
                format!(
                    "# etc/catalog/lake.properties
connector.name=iceberg
iceberg.catalog.type=rest
iceberg.rest-catalog.uri={endpoint}/iceberg
iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.credential=${{ENV:SAKIA_ACCESS_KEY}}:${{ENV:SAKIA_SECRET_KEY}}
fs.native-s3.enabled=true
s3.endpoint={endpoint}
s3.region=us-east-1
s3.path-style-access=true
s3.aws-access-key=${{ENV:SAKIA_ACCESS_KEY}}
s3.aws-secret-key=${{ENV:SAKIA_SECRET_KEY}}"
                ),
                format!(r#"# Then: SHOW TABLES FROM lake."{namespace}""#),
            ),
            Self::Clickhouse => (
                format!(
                    r#"clickhouse local <<SQL
SET allow_database_iceberg = 1;
CREATE DATABASE lake ENGINE = DataLakeCatalog('{endpoint}/iceberg/v1')
SETTINGS catalog_type = 'rest', warehouse = 'lake', catalog_credential = '$SAKIA_ACCESS_KEY:$SAKIA_SECRET_KEY';"#
                ),
                "SHOW TABLES FROM lake;\nSQL".to_owned(),
            ),
        };
        let usage = topic.as_ref().map_or(listing, |topic| {
            self.reading(namespace, &self.name_of(topic))
        });
        format!("{set_up}\n{usage}\n")
    }

    /// The topic's own name, unless this client would take that for another.
    fn name_of(self, topic: &str) -> String {
        let is_mistaken = match self {
            // It lower-cases names, and two topics may differ only in that.
            Self::Trino => topic.contains(char::is_uppercase),
            Self::Clickhouse => topic.contains('.'),
            Self::Aws
            | Self::Rclone
            | Self::Python
            | Self::Pandas
            | Self::Polars
            | Self::Duckdb
            | Self::Dbt
            | Self::Spark => false,
        };
        if is_mistaken {
            alias(topic)
        } else {
            topic.to_owned()
        }
    }

    fn reading(self, namespace: &str, topic: &str) -> String {
        match self {
            Self::Aws => format!("aws s3 ls s3://{topic}/parquet/"),
            Self::Rclone => format!("rclone ls sakia:{topic}/parquet/"),
            Self::Python => format!(
                r#"print(lake.load_table(("{namespace}", "{topic}")).scan(limit=10).to_arrow())"#
            ),
            Self::Pandas => format!(
                r#"frame = lake.load_table(("{namespace}", "{topic}")).scan(limit=10).to_pandas()
print(frame)"#
            ),
            Self::Polars => format!(
                r#"
import polars

print(polars.scan_iceberg(lake.load_table(("{namespace}", "{topic}"))).head(10).collect())"#
            ),
            Self::Dbt => format!(
                r#"dbt show --limit 10 --inline 'SELECT * FROM lake."{namespace}"."{topic}"'"#
            ),
            Self::Duckdb => format!(r#"SELECT * FROM lake."{namespace}"."{topic}" LIMIT 10;"#),
            Self::Spark => format!(r#"spark.table("lake.`{namespace}`.`{topic}`").show(10)"#),
            Self::Trino => {
                format!(r#"# Then: SELECT * FROM lake."{namespace}"."{topic}" LIMIT 10"#)
            }
            Self::Clickhouse => {
                format!("SELECT * FROM lake.\"{namespace}.{topic}\" LIMIT 10;\nSQL")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDPOINT: &str = "http://lake.example:9000";

    #[test]
    fn nothing_that_could_be_code_gets_into_a_snippet() {
        for bad in ["a'b", "a\"b", "$(a)", "`a`", "a;b", "a b", "a\\"] {
            assert!(
                Destination::new(&format!("http://{bad}x"), "kafka", None).is_err(),
                "{bad}"
            );
            assert!(Destination::new(ENDPOINT, bad, None).is_err(), "{bad}");
            assert!(
                Destination::new(ENDPOINT, "kafka", Some(bad)).is_err(),
                "{bad}"
            );
        }
    }

    #[test]
    fn an_endpoint_is_an_origin_however_it_is_typed() {
        let endpoint = |text| {
            Destination::new(text, "kafka", None)
                .map(|it| it.endpoint)
                .ok()
        };
        assert_eq!(endpoint(" HTTP://Lake.Example:9000/ ").unwrap(), ENDPOINT);
        assert_eq!(endpoint("https://[::1]").unwrap(), "https://[::1]");
        for bad in [
            "lake:9000",
            "ftp://lake",
            "http://lake/iceberg",
            "http://me:secret@lake",
            "http://lake?x",
        ] {
            assert_eq!(endpoint(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_name_gives_way_to_its_alias_only_where_the_client_needs_that() {
        let with_alias = |name| {
            let clients = Client::ALL
                .into_iter()
                .filter(|it| it.name_of(name) != name);
            Vec::from_iter(clients.map(Client::title)).join(", ")
        };
        assert_eq!(
            ["page_views", "Orders", "events.2024", "x"].map(with_alias),
            ["", "Trino", "ClickHouse", ""]
        );
    }
}
