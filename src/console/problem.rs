//! The page that says what went wrong, and the store's errors as such pages.

use askama::Template;
use http::StatusCode;

use super::page::{self, Reply};
use crate::auth::{Principal, Verdict};
use crate::store::Error;

pub(super) struct Problem {
    status: StatusCode,
    pub title: &'static str,
    pub advice: String,
    /// A link, with its label.
    way_out: Option<(&'static str, String)>,
    is_failed_login: bool,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Page<'a> {
    principal: Option<&'a Principal>,
    problem: &'a Problem,
}

impl Problem {
    pub fn new(status: StatusCode, title: &'static str, advice: impl Into<String>) -> Self {
        Self {
            status,
            title,
            advice: advice.into(),
            way_out: None,
            is_failed_login: false,
        }
    }

    pub fn leading_to(self, way_out: Option<(&'static str, String)>) -> Self {
        Self { way_out, ..self }
    }

    pub fn reply(&self, principal: Option<&Principal>) -> Reply {
        let mut reply = page::html(
            self.status,
            &Page {
                principal,
                problem: self,
            },
        );
        if self.is_failed_login {
            reply.extensions_mut().insert(Verdict::Failed);
        }
        reply
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, title) = match error {
            Error::NoSuchBucket(_) => (StatusCode::NOT_FOUND, "No such topic"),
            Error::NoSuchKey(_) => (StatusCode::NOT_FOUND, "No such records"),
            Error::Denied(_) => (StatusCode::FORBIDDEN, "You may not read this"),
            Error::LoginRefused(_) => (StatusCode::FORBIDDEN, "Kafka refused your login"),
            Error::InvalidArgument(_) => (StatusCode::BAD_REQUEST, "That cannot be done"),
            Error::TooLarge(_) => (StatusCode::BAD_REQUEST, "That is too much at once"),
            Error::Unavailable(_) => (
                StatusCode::SERVICE_UNAVAILABLE,
                "Kafka or the registry does not answer",
            ),
            Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "The gateway has a fault"),
        };
        Self {
            is_failed_login: matches!(error, Error::LoginRefused(_)),
            ..Self::new(status, title, error.to_string())
        }
    }
}
