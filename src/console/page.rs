//! Responses, each with the headers that let a browser do nothing but show it.

use askama::Template;
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION,
    REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Response, StatusCode};
use s3s::Body;

pub(super) type Reply = Response<Body>;

pub(crate) const PATH: &str = "/_console/";
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn reply(status: StatusCode, content_type: &'static str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        // What one user may see must not outlast their visit.
        (CACHE_CONTROL, "no-store"),
    ];
    reply
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

pub(super) fn html(status: StatusCode, page: &impl Template) -> Reply {
    let text = page.render().expect("a string takes any text");
    reply(status, "text/html; charset=utf-8", text.into())
}

pub(super) fn asset(content_type: &'static str, text: &'static str) -> Reply {
    reply(
        StatusCode::OK,
        content_type,
        bytes::Bytes::from(text).into(),
    )
}

/// The `name` is made of a topic's, and so needs no escaping.
pub(super) fn attachment(mut reply: Reply, name: &str) -> Reply {
    let value = format!("attachment; filename=\"{name}\"").parse();
    reply
        .headers_mut()
        .extend(value.map(|value| (CONTENT_DISPOSITION, value)));
    reply
}

pub(super) fn redirect(target: &str) -> Reply {
    let mut reply = reply(StatusCode::SEE_OTHER, "text/plain", Body::empty());
    reply
        .headers_mut()
        .extend(target.parse().map(|target| (LOCATION, target)));
    reply
}

/// Spells a number with commas between its thousands.
pub(super) fn grouped(number: impl Into<i128>) -> String {
    let number = u64::try_from(number.into()).unwrap_or(u64::MAX);
    indicatif::HumanCount(number).to_string()
}
