//! What an engine needs to read a table's files: an address, S3 keys, and a way to renew them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::client::Client;
use crate::auth::Principal;

/// Any region is accepted, but clients insist on having one.
const REGION: &str = "us-east-1";

/// The client that is to read the files.
#[derive(Clone, Copy)]
pub(super) struct Engine<'a> {
    pub principal: &'a Principal,
    pub listener_url: &'a str,
    pub client: Client,
}

impl Engine<'_> {
    pub fn storage_config(self, bucket: &str) -> Value {
        let keys = self.principal.vend(bucket, Timestamp::now());
        let mut config = json!({
            // ClickHouse needs the slash.
            "s3.endpoint": format!("{}/", self.listener_url),
            "s3.path-style-access": "true",
            "s3.access-key-id": keys.access_key,
            "s3.secret-access-key": keys.secret_key,
            "s3.session-token": keys.session_token,
            "s3.session-token-expires-at-ms": (keys.expires.as_second() * 1000).to_string(),
            "s3.region": REGION,
            "client.region": REGION,
            // A file may have to be rendered first. Readers built on pyarrow would wait only 3 s for that, and Java 30.
            "s3.request-timeout": "120",
            "http-client.apache.socket-timeout-ms": "120000",
        });
        if self.client.may_renew_keys() {
            // The path is relative to the catalog's address, so a client sends its login only where its user said.
            let namespace = &self.principal.user.settings.cluster;
            let path = format!("v1/namespaces/{namespace}/tables/{bucket}/credentials");
            // `credentials.uri` is left out on purpose. It makes Iceberg 1.12 replace its S3 clients on a timer too,
            // and a task that opens a file at that moment fails with a NullPointerException.
            config["client.refresh-credentials-endpoint"] = json!(path);
        }
        config
    }
}
