//! The catalog's routes, and those of its answers that need no table.

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::client::{Client, PLANNING_WAREHOUSE};
use super::error::{Answer, Refusal};
use super::message::{no_content, parameter, respond};
use super::names::{ALL_KINDS, kind_of, table_name};
use super::vending::Engine;
use super::{planning, tables};
use crate::auth::Principal;

/// Clients use only what is listed, which keeps them from asking for views or reporting metrics.
const ENDPOINTS: [&str; 10] = [
    "GET /v1/{prefix}/namespaces",
    "GET /v1/{prefix}/namespaces/{namespace}",
    "HEAD /v1/{prefix}/namespaces/{namespace}",
    "GET /v1/{prefix}/namespaces/{namespace}/tables",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
    "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials",
    "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan-id}",
    "DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan-id}",
];

pub(super) async fn route(
    principal: &Principal,
    request: &Request<Bytes>,
    path: &str,
    listener_url: &str,
) -> Answer {
    let segments: Vec<_> = path
        .split_terminator('/')
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
        .collect();
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let encoded = request.uri().query().unwrap_or("").as_bytes();
    let query = |name| parameter(encoded, name).filter(|value| !value.is_empty());
    let user = &principal.user;
    let cluster = user.settings.cluster.as_str();
    let under_prefix = segments.strip_prefix(&[PLANNING_WAREHOUSE]);
    let client = Client::new(request.headers(), under_prefix.is_some());
    let engine = Engine {
        principal,
        listener_url,
        client,
    };
    let ok = |body: Value| Ok(respond(StatusCode::OK, &body));

    match (request.method(), under_prefix.unwrap_or(&segments)) {
        // Older clients report a scan whatever the endpoints say, and log a refusal.
        (&Method::POST, ["namespaces", _, "tables", _, "metrics"]) => Ok(no_content()),
        (&Method::POST, ["namespaces", namespace, "tables", table, "plan"]) => {
            planning::submit(
                user,
                table_name(cluster, namespace, table)?.as_ref(),
                request.body(),
                client,
            )
            .await
        }
        // A plan holds nothing, and stops by itself once nobody polls for it.
        (&Method::DELETE, ["namespaces", _, "tables", _, "plan", _]) => Ok(no_content()),
        (method, _) if method != Method::GET && method != Method::HEAD => Err(Refusal::ReadOnly),
        (_, ["config"]) => {
            let overrides = match query("warehouse")
                .is_some_and(|name| name.trim().eq_ignore_ascii_case(PLANNING_WAREHOUSE))
            {
                true => json!({"prefix": PLANNING_WAREHOUSE, "scan-planning-mode": "server"}),
                false => json!({}),
            };
            ok(json!({"defaults": {}, "overrides": overrides, "endpoints": ENDPOINTS}))
        }
        (_, ["namespaces"]) => match query("parent") {
            None => ok(json!({"namespaces": ALL_KINDS.map(|kind| [kind.namespace(cluster)])})),
            Some(parent) => kind_of(cluster, &parent).and(ok(json!({"namespaces": []}))),
        },
        (&Method::HEAD, ["namespaces", namespace]) => {
            kind_of(cluster, namespace).map(|_| no_content())
        }
        (_, ["namespaces", namespace]) => {
            let name = kind_of(cluster, namespace)?.namespace(cluster);
            ok(json!({"namespace": [name], "properties": {}}))
        }
        (_, ["namespaces", namespace, "tables"]) => {
            tables::list(
                user,
                kind_of(cluster, namespace)?,
                parameter(encoded, "pageToken"),
                query("pageSize"),
            )
            .await
        }
        (&Method::HEAD, ["namespaces", namespace, "tables", table]) => {
            user.session
                .table_bucket(table_name(cluster, namespace, table)?.as_ref())
                .await?;
            Ok(no_content())
        }
        (_, ["namespaces", namespace, "tables", table]) => {
            tables::load(
                user,
                table_name(cluster, namespace, table)?.as_ref(),
                engine,
            )
            .await
        }
        (_, ["namespaces", namespace, "tables", table, "credentials"]) => {
            tables::credentials(user, &table_name(cluster, namespace, table)?.topic, engine).await
        }
        (_, ["namespaces", namespace, "tables", table, "plan", id]) => {
            planning::poll(user, table_name(cluster, namespace, table)?.as_ref(), id).await
        }
        (_, ["namespaces", namespace, "views"]) => {
            kind_of(cluster, namespace).and(ok(json!({"identifiers": []})))
        }
        (_, ["namespaces", _, "views", _]) => Err(Refusal::NoSuchView),
        _ => Err(Refusal::NoSuchRoute),
    }
}
