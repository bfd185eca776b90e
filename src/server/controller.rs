//! The endpoints of controller listeners: probes and metrics for anyone, and `/v1/` for admins.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::Level;

use super::endpoint::Endpoint;
use super::metrics::{self, Metrics};
use super::readiness::Readiness;
use crate::auth::{Principal, Users, Verdict, basic_credentials};
use crate::store::{self, ArchiveStatus, Archiver, IndexStatus, Indexer};

pub(super) type SetLogLevel = Box<dyn Fn(Level) + Send + Sync>;

/// The answer to `GET /v1/cluster`.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClusterAnswer {
    pub listeners: BTreeMap<String, String>,
    pub controller: String,
}

/// The body of `PUT /v1/log-level`, and its answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct LogLevelRequest {
    pub level: String,
}

/// The body of `POST` and `DELETE /v1/index`.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexRequest {
    pub topics: Vec<String>,
}

/// The answer of `/v1/index`.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexAnswer {
    pub topics: Vec<IndexStatus>,
}

/// The body of `POST /v1/archive/accept-gap` and `/v1/archive/erase`.
#[derive(Serialize, Deserialize)]
pub(crate) struct ArchiveRequest {
    pub topic: String,
    /// In RFC 3339, for an erasure.
    pub before: Option<String>,
}

/// The answer of `/v1/archive` and of what is under it.
#[derive(Serialize, Deserialize)]
pub(crate) struct ArchiveAnswer {
    pub topics: Vec<ArchiveStatus>,
}

/// How far an admin's clock may be ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Controller {
    pub archiver: Arc<Archiver>,
    pub indexer: Arc<Indexer>,
    pub users: Arc<Users>,
    pub endpoints: Vec<Arc<Endpoint>>,
    pub readiness: Readiness,
    pub set_log_level: Option<SetLogLevel>,
}

struct AdminError(StatusCode, String);

impl From<store::Error> for AdminError {
    fn from(error: store::Error) -> Self {
        let status = match error {
            store::Error::NoSuchBucket(_) => StatusCode::NOT_FOUND,
            store::Error::Denied(_) | store::Error::LoginRefused(_) => StatusCode::FORBIDDEN,
            store::Error::InvalidArgument(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl Controller {
    pub async fn answer(
        &self,
        arrival: &Endpoint,
        metrics: &Metrics,
        request: Request<Bytes>,
    ) -> Response<String> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        match request.uri().path() {
            "/health" if is_read => respond_json(StatusCode::OK, &json!({"status": "up"})),
            "/ready" if is_read => match self.readiness.is_ready().await {
                true => respond_json(StatusCode::OK, &json!({"status": "ready"})),
                false => refuse(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "no bootstrap server accepts a connection",
                ),
            },
            "/metrics" if is_read => respond(StatusCode::OK, metrics::CONTENT_TYPE, metrics.text()),
            path if path.starts_with("/v1/") => self.answer_with_login(arrival, request).await,
            _ => refuse(
                StatusCode::NOT_FOUND,
                "a controller listener serves only /health, /ready, /metrics and /v1/",
            ),
        }
    }

    async fn answer_with_login(
        &self,
        arrival: &Endpoint,
        request: Request<Bytes>,
    ) -> Response<String> {
        let credentials = basic_credentials(request.headers());
        let Some(user) =
            credentials.and_then(|(key, secret)| self.users.authenticate(&key, &secret))
        else {
            let mut response = refuse(
                StatusCode::UNAUTHORIZED,
                "log in by HTTP Basic with an admin's access key and secret",
            );
            response.headers_mut().insert(
                WWW_AUTHENTICATE,
                HeaderValue::from_static("Basic realm=\"sakia\""),
            );
            response.extensions_mut().insert(Verdict::Failed);
            return response;
        };
        let mut response = if user.settings.admin {
            self.answer_admin(arrival, &user.settings.cluster, request)
                .await
                .unwrap_or_else(|AdminError(status, why)| refuse(status, &why))
        } else {
            refuse(
                StatusCode::FORBIDDEN,
                "this user is no admin; set admin = true for them",
            )
        };
        response
            .extensions_mut()
            .insert(Principal::from(user).accepted());
        response
    }

    async fn answer_admin(
        &self,
        arrival: &Endpoint,
        cluster: &str,
        request: Request<Bytes>,
    ) -> Result<Response<String>, AdminError> {
        let takes = |methods: &str| {
            Err(AdminError(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("this endpoint takes {methods}"),
            ))
        };
        match (request.uri().path(), request.method()) {
            ("/v1/cluster", &Method::GET) => Ok(respond_json(
                StatusCode::OK,
                &self.cluster(arrival, &request),
            )),
            ("/v1/cluster", _) => takes("GET"),
            ("/v1/log-level", &Method::PUT) => {
                self.set_log_level(&read_json(&request, r#"{"level": "debug"}"#)?)
            }
            ("/v1/log-level", _) => takes("PUT"),
            ("/v1/index", &Method::GET) => Ok(respond_json(
                StatusCode::OK,
                &IndexAnswer {
                    topics: self.indexer.status(cluster),
                },
            )),
            ("/v1/index", &Method::POST) => {
                self.start_indexing(cluster, &read_json(&request, r#"{"topics": ["orders"]}"#)?)
                    .await
            }
            ("/v1/index", &Method::DELETE) => {
                let named: IndexRequest = read_json(&request, r#"{"topics": ["orders"]}"#)?;
                let stopped = (self.indexer.stop(cluster, &named.topics))
                    .map_err(|error| AdminError(StatusCode::NOT_FOUND, error.to_string()))?;
                Ok(self.index_status(StatusCode::OK, cluster, &stopped))
            }
            ("/v1/index", _) => takes("GET, POST and DELETE"),
            ("/v1/archive", &Method::GET) => {
                let topics = self.archiver.status(cluster);
                Ok(respond_json(StatusCode::OK, &ArchiveAnswer { topics }))
            }
            ("/v1/archive", _) => takes("GET"),
            ("/v1/archive/accept-gap", &Method::POST) => {
                let ArchiveRequest { topic, .. } = read_json(&request, r#"{"topic": "orders"}"#)?;
                let topics = vec![self.archiver.accept_gaps(cluster, &topic).await?];
                Ok(respond_json(StatusCode::OK, &ArchiveAnswer { topics }))
            }
            ("/v1/archive/erase", &Method::POST) => {
                let example = r#"{"topic": "orders", "before": "2026-12-24T00:00:00Z"}"#;
                let ArchiveRequest { topic, before } = read_json(&request, example)?;
                let before_ms = past_time(before.as_deref().unwrap_or(""))?;
                let topics = vec![self.archiver.erase(cluster, &topic, before_ms).await?];
                Ok(respond_json(
                    StatusCode::ACCEPTED,
                    &ArchiveAnswer { topics },
                ))
            }
            ("/v1/archive/accept-gap" | "/v1/archive/erase", _) => takes("POST"),
            _ => Err(AdminError(
                StatusCode::NOT_FOUND,
                "there is no such endpoint".into(),
            )),
        }
    }

    fn cluster(&self, arrival: &Endpoint, request: &Request<Bytes>) -> ClusterAnswer {
        let url = |endpoint: &Endpoint| endpoint.url(arrival, request.headers());
        let listeners = self
            .endpoints
            .iter()
            .map(|endpoint| (endpoint.name.clone(), url(endpoint)));
        ClusterAnswer {
            listeners: listeners.collect(),
            controller: url(arrival),
        }
    }

    async fn start_indexing(
        &self,
        cluster: &str,
        request: &IndexRequest,
    ) -> Result<Response<String>, AdminError> {
        let started = self.indexer.start(cluster, &request.topics).await?;
        Ok(self.index_status(StatusCode::ACCEPTED, cluster, &started))
    }

    fn index_status(&self, code: StatusCode, cluster: &str, names: &[String]) -> Response<String> {
        let mut topics = self.indexer.status(cluster);
        topics.retain(|status| names.contains(&status.topic));
        respond_json(code, &IndexAnswer { topics })
    }

    fn set_log_level(&self, request: &LogLevelRequest) -> Result<Response<String>, AdminError> {
        let level: Level = request.level.trim().parse().map_err(|_| {
            AdminError(
                StatusCode::BAD_REQUEST,
                "the level must be one of error, warn, info, debug and trace".into(),
            )
        })?;
        let set = self.set_log_level.as_ref().ok_or_else(|| {
            AdminError(
                StatusCode::NOT_IMPLEMENTED,
                "the program that embeds this gateway controls its log".into(),
            )
        })?;
        set(level);
        tracing::info!(%level, "the log level was changed");
        Ok(respond_json(
            StatusCode::OK,
            &LogLevelRequest {
                level: level.as_str().to_lowercase(),
            },
        ))
    }
}

/// In milliseconds. An erasure cannot be undone, so a time of day must have its zone, and a slip into the future is refused.
fn past_time(text: &str) -> Result<i64, AdminError> {
    let refuse = |why: &str| AdminError(StatusCode::BAD_REQUEST, why.into());
    let text = text.trim();
    let whole = if text.len() == "2026-12-24".len() {
        format!("{text}T00:00Z")
    } else {
        text.to_owned()
    };
    let time: Timestamp = whole.parse().map_err(|_| {
        refuse("the time must be a day in UTC, such as 2026-12-24, or have its zone, such as 2026-12-24T10:30+01:00 or 2026-12-24T09:30Z")
    })?;
    match time <= Timestamp::now() + CLOCK_SKEW {
        true => Ok(time.as_millisecond()),
        false => Err(refuse(
            "that time is still to come; name one that has passed",
        )),
    }
}

fn read_json<T: DeserializeOwned>(
    request: &Request<Bytes>,
    example: &str,
) -> Result<T, AdminError> {
    serde_json::from_slice(request.body()).map_err(|error| {
        AdminError(
            StatusCode::BAD_REQUEST,
            format!("the body must be JSON such as {example}: {error}"),
        )
    })
}

fn refuse(status: StatusCode, why: &str) -> Response<String> {
    respond_json(status, &json!({"error": why}))
}

fn respond_json(status: StatusCode, body: &impl Serialize) -> Response<String> {
    respond(status, "application/json", format!("{}\n", json!(body)))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
