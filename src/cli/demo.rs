//! `sakia demo`: a gateway to sample topics, which it reads as it would a real cluster.

use clap::Args;

use super::error::CliError;
use super::flags::ListenFlags;
use super::lifecycle::{self, StopSignals};
use super::logging::LogControl;
use super::samples;
use crate::config::Draft;
use crate::console::PATH as CONSOLE_PATH;

const SOURCE: &str = "the demo";
const ACCESS_KEY: &str = "demo";
const SECRET_KEY: &str = "demo-secret";

/// Narrow enough that a sample topic lists as several files.
const OBJECT_OFFSETS: &str = "2500";

/// It grows, and so gains a snapshot while one watches.
const ARCHIVED_TOPIC: &str = "page-views";
const ARCHIVE_INTERVAL_MS: &str = "10000";

const HUGE_TOPIC: &str = "huge";
/// As by default.
const HUGE_OBJECT_OFFSETS: &str = "100000";

const EXAMPLES: &str = "\
Examples:
  sakia demo
  sakia demo --listen 127.0.0.1:9100";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Demo {
    #[command(flatten)]
    listen: ListenFlags,
    /// Add the topic `huge`: a week of 10 TB in 1,000 partitions, made as it is read
    #[arg(long)]
    huge: bool,
}

impl Demo {
    pub(super) async fn run(self, log: LogControl) -> Result<(), CliError> {
        // Signals are caught before the folder exists, so that none can leave it behind.
        let signals = StopSignals::install()?;
        let state = tempfile::TempDir::with_prefix("sakia-demo-")
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let state_dir = state.path().to_str().ok_or("TMPDIR must be UTF-8 text")?;
        let samples = samples::start()
            .await
            .map_err(|error| format!("cannot start the sample cluster: {error}"))?;

        let mut draft = Draft::new(SOURCE);
        draft.gateway.set("state.dir", state_dir, SOURCE);
        self.listen.apply(&mut draft)?;
        let cluster = draft.only_cluster(SOURCE)?;
        let settings = &mut cluster.settings;
        settings.set("bootstrap.servers", &samples.bootstrap_servers(), SOURCE);
        settings.set("schema.registry.url", &samples.registry_url(), SOURCE);
        settings.set(
            "archive.url",
            &format!(
                "file://{}/archive",
                std::path::absolute(state_dir)?.display()
            ),
            SOURCE,
        );
        let archived = cluster.add_topics(ARCHIVED_TOPIC);
        archived.set("archive.enable", "true", SOURCE);
        archived.set("archive.interval.ms", ARCHIVE_INTERVAL_MS, SOURCE);
        let every_topic = cluster.add_topics("*");
        every_topic.set("object.offsets", OBJECT_OFFSETS, SOURCE);
        if self.huge {
            samples.add_huge_topic(HUGE_TOPIC);
            let own = cluster.add_topics(HUGE_TOPIC);
            own.set("object.offsets", HUGE_OBJECT_OFFSETS, SOURCE);
        }
        let user = draft.add_user("demo");
        user.set("access.key", ACCESS_KEY, SOURCE);
        user.set("secret.key", SECRET_KEY, SOURCE);

        lifecycle::run(draft.check()?, log, signals, tour).await
    }
}

/// Commands to paste into another terminal. They are not indented, as Python forbids that.
fn tour(url: &str) -> String {
    let address = url.trim_start_matches("http://");
    format!(
        r#"
Five sample topics are now buckets and tables: orders, customers, stock, app-logs and page-views (which grows).
Open {url}{CONSOLE_PATH} and sign in as {ACCESS_KEY} with the secret {SECRET_KEY},
or try these in another terminal. Ctrl-C stops the demo.

# AWS CLI. Any range is a file, listed or not: 0-100-200 is partition 0, offsets 100 to 199.
export AWS_ACCESS_KEY_ID={ACCESS_KEY} AWS_SECRET_ACCESS_KEY={SECRET_KEY}
export AWS_ENDPOINT_URL={url} AWS_DEFAULT_REGION=us-east-1
aws s3 ls
aws s3 ls s3://orders/
aws s3 cp s3://orders/0-100-200.avro .

-- DuckDB. A table has the columns of every schema version: only newer orders have a coupon.
ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{url}/iceberg',
    OAUTH2_SERVER_URI '{url}/iceberg/v1/oauth/tokens',
    CLIENT_ID '{ACCESS_KEY}', CLIENT_SECRET '{SECRET_KEY}');
SELECT coupon, count(*), sum(total) FROM lake.kafka.orders GROUP BY ALL;
-- The newest value of each key. For Debezium's changes, that is the database's table.
SELECT sku, warehouse, on_hand FROM lake.kafka_latest.stock ORDER BY on_hand LIMIT 10;
-- One topic is archived to a temporary folder, every 10 seconds. That table has a history.
SELECT * FROM iceberg_snapshots(lake.kafka_archive."{ARCHIVED_TOPIC}");
-- Topics are files too:
CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}', REGION 'us-east-1',
    ENDPOINT '{address}', URL_STYLE 'path', USE_SSL false);
SELECT status, count(*) FROM read_parquet('s3://orders/parquet/*.parquet', union_by_name = true) GROUP BY ALL;

# Python, with boto3 and fastavro
import boto3, fastavro
s3 = boto3.client("s3", endpoint_url="{url}", region_name="us-east-1",
    aws_access_key_id="{ACCESS_KEY}", aws_secret_access_key="{SECRET_KEY}")
print(*fastavro.reader(s3.get_object(Bucket="orders", Key="0-0-3.avro")["Body"]), sep="\n")

"#
    )
}
