//! Who is asking: users by access key or by single sign-on, each with a session on the store under their own Kafka login.

#[cfg(any(test, feature = "_fuzz"))]
pub(crate) mod fuzz;
mod oidc;
mod principal;
mod tokens;
mod user;
mod users;

pub(crate) use oidc::{Attempt, IdentityProvider, SignOnError, is_jwt};
pub(crate) use principal::{Principal, Verdict};
pub(crate) use tokens::{Purpose, Refused};
pub(crate) use user::User;
pub(crate) use users::{Providers, Users};

/// The user name and password of an `Authorization: Basic` header.
pub(crate) fn basic_credentials(headers: &http::HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers
        .get(http::header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    let decoded = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.trim()).ok()?;
    let (name, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    scheme
        .eq_ignore_ascii_case("basic")
        .then(|| (name.to_owned(), password.to_owned()))
}
