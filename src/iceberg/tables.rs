//! Lists and loads tables.

use std::num::NonZero;

use http::StatusCode;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error::{Answer, Refusal};
use super::message::respond;
use super::vending::Engine;
use crate::auth::User;
use crate::store::{Error, TableKind, TableName};

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct LoadResult<'a> {
    metadata_location: &'a str,
    metadata: &'a RawValue,
    config: &'a Value,
    storage_credentials: Value,
}

/// A page's token is the name of its last table. A client that sends none, not even an empty one, cannot page.
pub(super) async fn list(
    user: &User,
    kind: TableKind,
    page_token: Option<String>,
    page_size: Option<String>,
) -> Answer {
    let size = page_size.map_or(Ok(NonZero::<usize>::MAX), |size| size.parse());
    let size = size
        .map_err(|_| Refusal::BadRequest("pageSize must be a number from 1.".into()))?
        .get();
    let size = page_token.as_ref().map_or(usize::MAX, |_| size);
    let mut names = user.session.tables(kind).await?;
    names.retain(|name| page_token.as_ref().is_none_or(|last| name > last));
    let next = (names.len() > size).then(|| &names[size - 1]);
    let identifiers = names
        .iter()
        .take(size)
        .map(|name| json!({"namespace": [kind.namespace(&user.settings.cluster)], "name": name}));
    Ok(respond(
        StatusCode::OK,
        &json!({"identifiers": identifiers.collect::<Value>(), "next-page-token": next}),
    ))
}

pub(super) async fn load(user: &User, name: TableName<'_>, engine: Engine<'_>) -> Answer {
    let table = user
        .session
        .load_table(name, engine.client.table_reader())
        .await?;
    let storage = engine.storage_config(&table.bucket);
    let mut config = storage.clone();
    // A measured table's manifests are exact, and cost the gateway less than a plan.
    if engine.client.can_be_told_to_plan() && !table.is_measured {
        config["scan-planning-mode"] = json!("server");
    }
    let result = LoadResult {
        metadata_location: &table.metadata_location,
        metadata: serde_json::from_slice(&table.metadata)
            .map_err(|error| Error::Internal(error.to_string()))?,
        // The keys go both here and in `config`, even unasked, because each engine looks in only one place and not all
        // ask.
        storage_credentials: storage_credentials(&table.bucket, &storage),
        config: &config,
    };
    Ok(respond(StatusCode::OK, &result))
}

pub(super) async fn credentials(user: &User, name: &str, engine: Engine<'_>) -> Answer {
    let bucket = user.session.table_bucket(name).await?;
    let config = engine.storage_config(&bucket);
    Ok(respond(
        StatusCode::OK,
        &json!({"storage-credentials": storage_credentials(&bucket, &config)}),
    ))
}

fn storage_credentials(bucket: &str, config: &Value) -> Value {
    json!([{"prefix": format!("s3://{bucket}/"), "config": config}])
}
