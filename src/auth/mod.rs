//! Who is asking: users by access key, each with a session on the store under their own Kafka login.

#[cfg(any(test, feature = "_fuzz"))]
pub(crate) mod fuzz;
mod tokens;
mod users;

pub(crate) use tokens::Refused;
pub(crate) use users::{Providers, User, Users};

/// What a front end says about a request's login, in the extensions of its response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The request is the named user's, whatever Kafka's ACLs then said.
    Accepted(String),
    /// Sakia or Kafka refused the login. The listener delays the answer, and then closes the connection.
    Failed,
}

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
