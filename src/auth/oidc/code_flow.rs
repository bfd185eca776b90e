//! OAuth's authorization code flow with PKCE. The browser keeps an attempt's secret, so any gateway can finish it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::claims::Member;
use super::error::SignOnError;
use super::provider::{Endpoints, IdentityProvider, json, parsed, reply, safe};

/// One browser's try to sign in.
pub(crate) struct Attempt {
    /// PKCE's verifier. The state and the nonce are made of it too.
    pub secret: String,
    /// Where the provider sends the browser back to.
    pub redirect_uri: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: Option<String>,
}

impl Attempt {
    pub fn new(redirect_uri: String) -> Self {
        let secret = BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        Self {
            secret,
            redirect_uri,
        }
    }

    pub fn state(&self) -> String {
        self.digest("state ")
    }

    fn nonce(&self) -> String {
        self.digest("nonce ")
    }

    fn digest(&self, purpose: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{purpose}{}", self.secret)))
    }
}

impl IdentityProvider {
    /// Where the browser is to go.
    pub async fn begin(&self, attempt: &Attempt) -> Result<Url, SignOnError> {
        let endpoints = &self.published().await?.endpoints;
        // Some providers give a claim only with a scope of its name, and others refuse a scope that they lack.
        let wanted = ["profile", &self.settings.groups_claim].into_iter();
        let offered =
            wanted.filter(|scope| endpoints.scopes_supported.iter().any(|it| it == scope));
        let mut url = safe(endpoints.authorization_endpoint.as_ref(), "signing in")?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id()?),
            ("redirect_uri", &attempt.redirect_uri),
            (
                "scope",
                &Vec::from_iter(["openid"].into_iter().chain(offered)).join(" "),
            ),
            ("state", &attempt.state()),
            ("nonce", &attempt.nonce()),
            ("code_challenge", &attempt.digest("")),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// `code` is what the browser has come back with.
    pub async fn finish(&self, attempt: &Attempt, code: &str) -> Result<Member, SignOnError> {
        let endpoints = &self.published().await?.endpoints;
        let tokens = self.redeem(endpoints, attempt, code).await?;
        let claims = self.claims(&tokens.id_token, self.client_id()?).await?;
        if claims["nonce"] != attempt.nonce() {
            return Err(SignOnError::Refused(
                "The provider's answer is for another try. Sign in again.",
            ));
        }
        let mut member = self.member(&claims)?;
        if let (None, Some(token), Some(_)) = (
            &member.groups,
            tokens.access_token,
            &endpoints.userinfo_endpoint,
        ) {
            let request = self
                .http
                .get(safe(endpoints.userinfo_endpoint.as_ref(), "profiles")?);
            let profile: Value = json(request.bearer_auth(token), "a profile").await?;
            member.groups = self
                .groups(&profile)
                .filter(|_| profile["sub"] == member.subject);
        }
        Ok(member)
    }

    async fn redeem(
        &self,
        endpoints: &Endpoints,
        attempt: &Attempt,
        code: &str,
    ) -> Result<Tokens, SignOnError> {
        let (id, mut request) = (
            self.client_id()?,
            self.http
                .post(safe(endpoints.token_endpoint.as_ref(), "tokens")?),
        );
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.secret),
        ];
        let methods = endpoints.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic =
            methods.is_none_or(|all| all.iter().any(|it| it == "client_secret_basic"));
        let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
        match self
            .settings
            .client_secret
            .as_ref()
            .map(ExposeSecret::expose_secret)
        {
            Some(secret) if takes_basic => {
                request = request.basic_auth(encoded(id), Some(encoded(secret)))
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
            None => form.push(("client_id", id)),
        }
        let (status, body) = reply(request.form(&form)).await?;
        match serde_json::from_slice::<Value>(&body).is_ok_and(|it| it["error"] == "invalid_grant")
        {
            true => Err(SignOnError::Refused(
                "The provider does not accept this sign-in any more. Sign in again.",
            )),
            false => parsed((status, body), "an ID token"),
        }
    }

    fn client_id(&self) -> Result<&str, SignOnError> {
        let unset = SignOnError::Refused(
            "The console has no single sign-on, since `oidc.client.id` is not set.",
        );
        self.settings.client_id.as_deref().ok_or(unset)
    }
}
