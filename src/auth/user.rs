//! One user of the settings, with their session.

use std::time::Duration;

use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use crate::config;
use crate::store::Session;

pub(crate) struct User {
    pub settings: config::User,
    pub session: Session,
    /// How long this user's bearer tokens and vended keys last.
    pub token_lifetime: Duration,
}

impl User {
    pub fn has_secret(&self, secret: &str) -> bool {
        self.settings
            .secret_key
            .expose_secret()
            .as_bytes()
            .ct_eq(secret.as_bytes())
            .into()
    }
}
