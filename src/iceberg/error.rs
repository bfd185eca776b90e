//! Refusals in the catalog's error form. Clients act on the type's name.

use http::header::USER_AGENT;
use http::{HeaderMap, Response, StatusCode};
use serde_json::json;

use super::message::respond;
use crate::auth::Verdict;
use crate::store::Error;

#[derive(Debug)]
pub(super) enum Refusal {
    BadRequest(String),
    NotAuthorized(&'static str),
    ReadOnly,
    NoSuchNamespace,
    NoSuchTable,
    NoSuchView,
    NoSuchPlan,
    NoSuchRoute,
    Store(Error),
}

impl Refusal {
    /// DuckDB never shows the message of a 5xx, and tries again for only half a second. It does show that of a 400.
    pub fn in_form_for(self, request: &HeaderMap) -> Response<String> {
        let mut response = Response::<String>::from(self);
        let agent = request.get(USER_AGENT);
        if response.status().is_server_error()
            && agent.is_some_and(|agent| agent.as_bytes().starts_with(b"duckdb/"))
        {
            *response.status_mut() = StatusCode::BAD_REQUEST;
        }
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<Refusal> for Response<String> {
    fn from(refusal: Refusal) -> Self {
        use StatusCode as Code;
        let (status, kind, message) = match &refusal {
            Refusal::BadRequest(why) => (Code::BAD_REQUEST, "BadRequestException", why.as_str()),
            Refusal::NotAuthorized(why) => (Code::UNAUTHORIZED, "NotAuthorizedException", *why),
            Refusal::ReadOnly => (
                Code::FORBIDDEN,
                "ForbiddenException",
                "This catalog is read-only. To add rows, produce them to Kafka.",
            ),
            Refusal::NoSuchNamespace => (
                Code::NOT_FOUND,
                "NoSuchNamespaceException",
                "The namespaces are the name of your cluster, alone or with _latest or _archive. List them.",
            ),
            // A missing topic and a forbidden one get the same answer, so that it does not tell which topics exist.
            Refusal::NoSuchTable | Refusal::Store(Error::NoSuchBucket(_) | Error::Denied(_)) => (
                Code::NOT_FOUND,
                "NoSuchTableException",
                "There is no such table, or Kafka does not let you read its topic.",
            ),
            Refusal::NoSuchView => (
                Code::NOT_FOUND,
                "NoSuchViewException",
                "This catalog has no views.",
            ),
            Refusal::NoSuchPlan => (
                Code::NOT_FOUND,
                "NoSuchPlanIdException",
                "There is no such plan. Submit the scan again.",
            ),
            Refusal::NoSuchRoute => (
                Code::NOT_FOUND,
                "NotFoundException",
                "There is no such endpoint. See /v1/config.",
            ),
            Refusal::Store(Error::LoginRefused(why)) => {
                (Code::FORBIDDEN, "ForbiddenException", why.as_str())
            }
            Refusal::Store(Error::TooLarge(why) | Error::InvalidArgument(why)) => {
                (Code::BAD_REQUEST, "BadRequestException", why.as_str())
            }
            Refusal::Store(Error::Unavailable(why) | Error::NoSuchKey(why)) => (
                Code::SERVICE_UNAVAILABLE,
                "ServiceUnavailableException",
                why.as_str(),
            ),
            Refusal::Store(Error::Internal(why)) => (
                Code::INTERNAL_SERVER_ERROR,
                "ServiceFailureException",
                why.as_str(),
            ),
        };
        if status.is_server_error() {
            tracing::warn!(kind, reason = message, "a request failed");
        }
        let mut response = respond(
            status,
            &json!({"error": {"message": message, "type": kind, "code": status.as_u16()}}),
        );
        if matches!(
            refusal,
            Refusal::NotAuthorized(_) | Refusal::Store(Error::LoginRefused(_))
        ) {
            response.extensions_mut().insert(Verdict::Failed);
        }
        response
    }
}

pub(super) type Answer = Result<Response<String>, Refusal>;
