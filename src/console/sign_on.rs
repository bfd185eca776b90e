//! Signing in at the company's identity provider.

use bytes::Bytes;
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};
use http::{Request, StatusCode};
use jiff::Timestamp;

use super::login::{Form, begin_session, cookie_value, with_cookie};
use super::page::{self, PATH, Reply};
use super::problem::Problem;
use super::query::Query;
use crate::auth::{Attempt, IdentityProvider, SignOnError, Users};

pub(super) const START: &str = "sign-on";
/// Operators register this address with their provider, so it must never change.
pub(super) const RETURN: &str = "signed-on";

const TIME_TO_SIGN_IN: Duration = Duration::minutes(15);
/// A browser drops a cookie of over 4 KiB.
const MAX_TARGET_BYTES: usize = 3000;

pub(super) async fn start(
    provider: &IdentityProvider,
    query: Query<'_>,
    listener_url: &str,
) -> Reply {
    let attempt = Attempt::new(redirect_uri(listener_url));
    match provider.begin(&attempt).await {
        Ok(url) => {
            let target = query
                .verbatim("then")
                .filter(|it| is_own_page(it))
                .unwrap_or_default();
            let kept = cookie(&attempt.state(), format!("{}{target}", attempt.secret));
            let kept = kept
                .max_age(TIME_TO_SIGN_IN)
                .secure(listener_url.starts_with("https:"));
            with_cookie(page::redirect(url.as_str()), kept)
        }
        Err(error) => unavailable(&error),
    }
}

pub(super) async fn finish(
    (users, provider): (&Users, &IdentityProvider),
    request: &Request<Bytes>,
    listener_url: &str,
) -> Reply {
    let query = Query(request.uri().query().unwrap_or_default());
    let state = query.verbatim("state").unwrap_or_default();
    let kept =
        cookie_value(request, cookie(&state, String::new()).inner().name()).unwrap_or_default();
    let (secret, target) = kept.split_at(kept.find('/').unwrap_or(kept.len()));
    let target = if is_own_page(target) { target } else { PATH };
    let attempt = Attempt {
        secret: secret.to_owned(),
        redirect_uri: redirect_uri(listener_url),
    };
    let start = start_url(listener_url);
    let refuse = |why| Form::new(target, Some(&start)).refuse(why);
    if secret.is_empty() || attempt.state() != state {
        return refuse(
            "This browser has not begun that sign-in, or it took too long. Sign in again.",
        );
    }
    let outcome = async {
        let declined = SignOnError::Refused(match query.verbatim("error").as_deref() {
            Some("invalid_scope") => {
                "The identity provider refuses a scope that it lists. Have an operator allow the console's client `profile`, and the scope of the groups."
            }
            Some("access_denied") => {
                "The identity provider has not let you in. Sign in again, or ask for access there."
            }
            _ => {
                "The identity provider has ended the sign-in. Try again, or have an operator look into its log."
            }
        });
        let member = provider
            .finish(&attempt, &query.verbatim("code").ok_or(declined)?)
            .await?;
        // An ID token lasts only for the sign-in itself, so the session has the length of any other.
        users.principal_of(member, Timestamp::MAX)
    };
    let reply = match outcome.await {
        Ok(principal) => begin_session(&principal, target, listener_url.starts_with("https:")),
        Err(SignOnError::Refused(why)) => refuse(why),
        Err(error) => unavailable(&error),
    };
    with_cookie(reply, cookie(&state, String::new()).removal())
}

/// It is on the host that the provider sends the browser back to, so that the attempt's cookie is found there.
pub(super) fn start_url(listener_url: &str) -> String {
    format!("{listener_url}{PATH}{START}")
}

fn redirect_uri(listener_url: &str) -> String {
    format!("{listener_url}{PATH}{RETURN}")
}

/// Anything else could send a person who has just signed in to another site, or break out of the cookie.
fn is_own_page(target: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b";\\\"".contains(&byte);
    target.starts_with(PATH) && target.len() <= MAX_TARGET_BYTES && target.bytes().all(is_plain)
}

/// Each attempt has its own, so that several tabs can sign in at once.
fn cookie(state: &str, value: String) -> CookieBuilder<'static> {
    let name = String::from_iter(state.chars().filter(char::is_ascii_alphanumeric).take(16));
    Cookie::build((format!("sakia_sign_on_{name}"), value))
        .path(format!("{PATH}{RETURN}"))
        .http_only(true)
        .same_site(SameSite::Lax)
}

fn unavailable(error: &SignOnError) -> Reply {
    tracing::warn!(%error, "a sign-on failed");
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "Single sign-on does not work now",
        error.to_string(),
    )
    .reply(None)
}
