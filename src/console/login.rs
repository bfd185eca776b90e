//! Signing in. The cookie holds a signed token, so no gateway keeps a session and any of them accepts it.

use askama::Template;
use bytes::Bytes;
use cookie::{Cookie, CookieBuilder, SameSite};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::{Request, StatusCode};
use jiff::Timestamp;

use super::page::{self, PATH, Reply};
use super::query::Query;
use crate::auth::{Principal, Purpose, Users, Verdict};

const COOKIE_NAME: &str = "sakia_session";

#[derive(Template)]
#[template(path = "sign-in.html")]
pub(super) struct Form<'a> {
    principal: Option<&'a Principal>,
    /// The page that was asked for. The form posts to it, and it opens once the user has signed in.
    target: &'a str,
    /// Where single sign-on starts, if there is any.
    sign_on: Option<&'a str>,
    access_key: &'a str,
    complaint: Option<&'a str>,
}

impl<'a> Form<'a> {
    pub fn new(target: &'a str, sign_on: Option<&'a str>) -> Self {
        Self {
            principal: None,
            target,
            sign_on,
            access_key: "",
            complaint: None,
        }
    }

    /// It leaves the cookie alone, which other tabs may be using.
    pub fn refuse(self, complaint: &'a str) -> Reply {
        let complaint = Some(complaint);
        let mut reply = page::html(StatusCode::FORBIDDEN, &Self { complaint, ..self });
        reply.extensions_mut().insert(Verdict::Failed);
        reply
    }
}

/// The cookie's holder, or else the form.
pub(super) fn signed_in(
    users: &Users,
    request: &Request<Bytes>,
    form: Form,
) -> Result<Principal, Box<Reply>> {
    let Some(token) = cookie_value(request, COOKIE_NAME) else {
        return Err(page::html(StatusCode::OK, &form).into());
    };
    users
        .token_holder(&token, Purpose::Console, Timestamp::now())
        .map_err(|_| {
            let reply = form.refuse("Your session has ended. Sign in again.");
            with_cookie(reply, cookie(String::new()).removal()).into()
        })
}

pub(super) fn sign_in(
    users: &Users,
    request: &Request<Bytes>,
    form: Form,
    listener_url: &str,
) -> Reply {
    let fields = Query(str::from_utf8(request.body()).unwrap_or_default());
    let access_key = &fields.text("access-key").unwrap_or_default();
    let Some(user) =
        (fields.verbatim("secret-key")).and_then(|secret| users.authenticate(access_key, &secret))
    else {
        return Form { access_key, ..form }
            .refuse("No user has this access key and secret. Check both, and try again.");
    };
    // Behind a proxy that ends TLS, only the browser's `Origin` shows whether it uses HTTPS.
    let origin = request
        .headers()
        .get(ORIGIN)
        .and_then(|origin| origin.to_str().ok());
    begin_session(
        &user.into(),
        form.target,
        origin.unwrap_or(listener_url).starts_with("https:"),
    )
}

pub(super) fn begin_session(principal: &Principal, target: &str, is_secure: bool) -> Reply {
    let mut reply = page::redirect(target);
    reply.extensions_mut().insert(principal.accepted());
    with_cookie(
        reply,
        cookie(principal.token(Purpose::Console, Timestamp::now())).secure(is_secure),
    )
}

pub(super) fn sign_out() -> Reply {
    with_cookie(page::redirect(PATH), cookie(String::new()).removal())
}

/// Whether another site sent the form. Such a site could otherwise sign a browser in or out.
pub(super) fn comes_from_elsewhere(request: &Request<Bytes>) -> bool {
    let header = |name: &str| request.headers().get(name)?.to_str().ok();
    match header("sec-fetch-site") {
        Some(site) => site != "same-origin" && site != "none",
        // Browsers send that header only over HTTPS or to their own machine.
        None => header("origin")
            .is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != header("host")),
    }
}

pub(super) fn cookie_value(request: &Request<Bytes>, name: &str) -> Option<String> {
    let headers = request.headers().get_all(COOKIE).into_iter();
    let cookies =
        headers.flat_map(|header| Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())));
    (cookies.flatten().find(|it| it.name() == name)).map(|it| it.value().to_owned())
}

/// It is sent along a link from another site too, as from the identity provider or a chat. Such a request only reads.
fn cookie(token: String) -> CookieBuilder<'static> {
    Cookie::build((COOKIE_NAME, token))
        .path(PATH)
        .http_only(true)
        .same_site(SameSite::Lax)
}

pub(super) fn with_cookie(mut reply: Reply, cookie: CookieBuilder<'_>) -> Reply {
    if let Ok(value) = cookie.to_string().parse() {
        reply.headers_mut().append(SET_COOKIE, value);
    }
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_plain_http_the_origin_tells_where_a_form_comes_from() {
        for (origin, is_elsewhere) in [
            ("http://lake.example:9000", false),
            ("http://lake.example:9001", true),
            ("http://other.example:9000", true),
            ("null", true),
        ] {
            let request = Request::post(PATH)
                .header("host", "lake.example:9000")
                .header("origin", origin)
                .body(Bytes::new())
                .unwrap();
            assert_eq!(comes_from_elsewhere(&request), is_elsewhere, "{origin}");
        }
    }
}
