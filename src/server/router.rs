//! Hands each request to its front end, logs it, and treats every failed login alike.

use std::net::SocketAddr;
use std::time::Duration;

use http::header::{CONNECTION, CONTENT_LENGTH};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body as _, Incoming};
use s3s::Body;
use tokio::time::Instant;
use tracing::Instrument;

use super::controller::Controller;
use super::endpoint::Endpoint;
use super::metrics::Metrics;
use crate::auth::Verdict;
use crate::config::Role;
use crate::console::Console;
use crate::iceberg::Catalog;
use crate::s3;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-amz-request-id");

/// Bodies are read before the login is checked, and none that Sakia takes comes near this.
const MAX_BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Router {
    pub s3: s3::Service,
    pub catalog: Catalog,
    pub console: Console,
    pub controller: Controller,
    pub metrics: Metrics,
    pub failure_delay: Duration,
}

impl Router {
    pub async fn answer(
        &self,
        endpoint: &Endpoint,
        peer: SocketAddr,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let (started, id) = (Instant::now(), format!("{:016x}", rand::random::<u64>()));
        // The query is not logged, since it may hold a signature.
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let mut response = self
            .dispatch(endpoint, request)
            .instrument(tracing::info_span!("request", id))
            .await;
        let (status, elapsed) = (response.status(), started.elapsed());
        self.metrics.count_request(&endpoint.name, status, elapsed);
        response
            .headers_mut()
            .extend(id.parse().map(|id| (REQUEST_ID, id)));

        let verdict = response.extensions_mut().remove::<Verdict>();
        // Probes and scrapes, which have no login, are not logged: they would drown all else.
        if endpoint.role == Role::Data || verdict.is_some() {
            let (user, subject) = match &verdict {
                Some(Verdict::Accepted { user, subject }) => (user.as_str(), subject.as_deref()),
                _ => ("-", None),
            };
            let bytes = response
                .headers()
                .get(CONTENT_LENGTH)
                .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
            let (listener, status, ms) = (
                endpoint.name.as_str(),
                status.as_u16(),
                elapsed.as_millis() as u64,
            );
            tracing::info!(target: "sakia::access", id, listener, %peer, user, subject, %method, path, status, bytes, ms);
        }

        if verdict == Some(Verdict::Failed) {
            self.metrics.count_failed_login(&endpoint.name);
            // The connection is closed too. Otherwise a client could queue its next guesses on it, and so avoid the
            // delay.
            say_closing(&mut response);
            tokio::time::sleep(self.failure_delay).await;
        }
        response
    }

    /// For a connection past `max.connections`.
    pub fn turn_away(&self, endpoint: &Endpoint) -> Response<Body> {
        let response = s3::too_many_connections();
        self.metrics
            .count_request(&endpoint.name, response.status(), Duration::ZERO);
        response
    }

    async fn dispatch(&self, endpoint: &Endpoint, request: Request<Incoming>) -> Response<Body> {
        let is_catalogs = Catalog::takes(request.uri().path());
        let is_consoles = Console::takes(&request) && !s3::is_signed(&request);
        if endpoint.role == Role::Data && !is_catalogs && !is_consoles {
            let has_body = !request.body().is_end_stream();
            let mut response = self.s3.answer(request).await;
            // No S3 answer reads a body, which ends the connection. A client that is not told so reuses it and fails.
            if has_body {
                say_closing(&mut response);
            }
            return response;
        }
        let (head, body) = request.into_parts();
        let Ok(Ok(body)) =
            tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await
        else {
            let reason = format!(
                "The body must be at most {MAX_BODY_BYTES} bytes, and arrive within {BODY_TIMEOUT:?}.\n"
            );
            let mut response = Response::new(reason.into());
            *response.status_mut() = StatusCode::BAD_REQUEST;
            return response;
        };
        let request = Request::from_parts(head, body.to_bytes());
        let url = endpoint.url(endpoint, request.headers());
        // These futures are boxed, so that the many S3 requests do not take their memory.
        match endpoint.role {
            Role::Data if is_consoles => Box::pin(self.console.answer(&request, &url)).await,
            Role::Data => Box::pin(self.catalog.answer(&request, &url))
                .await
                .map(Body::from),
            Role::Controller => {
                let answer = self.controller.answer(endpoint, &self.metrics, request);
                Box::pin(answer).await.map(Body::from)
            }
        }
    }
}

fn say_closing(response: &mut Response<Body>) {
    (response.headers_mut()).insert(CONNECTION, HeaderValue::from_static("close"));
}
