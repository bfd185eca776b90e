//! What the identity provider publishes: its addresses and its keys.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, StatusCode, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};
use url::Url;

use super::error::SignOnError;
use crate::config::OidcSettings;

const MAX_REPLY_BYTES: usize = 1 << 20;
/// A key that the provider has withdrawn is trusted for at most so long, as long as the provider answers.
const MAX_AGE: Duration = Duration::from_secs(300);
/// While it does not, its last keys hold for so long.
const MAX_AGE_IN_OUTAGE: Duration = Duration::from_secs(3600);
/// Anyone can send a token with an unknown key, so the provider is asked no more often than this.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// While one caller asks a provider that may hang, the others wait only so long for its answer.
const SHARED_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct IdentityProvider {
    pub(super) settings: OidcSettings,
    pub(super) http: reqwest::Client,
    known: Mutex<Known>,
    /// Held by whoever asks the provider.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    /// With when it was asked for.
    published: Option<(Arc<Published>, Instant)>,
    /// When the last question was put, and why it has failed.
    last: Option<(Instant, Option<SignOnError>)>,
}

pub(super) struct Published {
    pub endpoints: Endpoints,
    pub keys: Vec<Jwk>,
}

#[derive(Deserialize)]
pub(super) struct Endpoints {
    pub issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub userinfo_endpoint: Option<String>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl IdentityProvider {
    /// It asks nothing yet, so that a gateway starts while the provider is away.
    pub fn new(settings: &OidcSettings, request_timeout: Duration) -> Result<Self, SignOnError> {
        // The secret goes to the provider alone, whatever the environment or a reply says.
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .timeout(request_timeout / 4);
        let builder = match settings.issuer.to_lowercase().starts_with("https:") {
            true => builder,
            false => builder.tls_certs_only([]),
        };
        Ok(Self {
            settings: settings.clone(),
            http: builder.build().map_err(unreachable)?,
            known: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    pub fn signs_browsers_in(&self) -> bool {
        self.settings.client_id.is_some()
    }

    /// The number of its keys.
    pub async fn probe(&self) -> Result<usize, SignOnError> {
        Ok(self.published().await?.keys.len())
    }

    pub(super) async fn published(&self) -> Result<Arc<Published>, SignOnError> {
        let (earlier, has_just_failed) = {
            let known = self.known.lock();
            let last = known.last.as_ref();
            (
                known.published.clone(),
                last.is_some_and(|(at, failure)| {
                    failure.is_some() && at.elapsed() < RETRY_INTERVAL
                }),
            )
        };
        match earlier.filter(|(_, at)| at.elapsed() < MAX_AGE_IN_OUTAGE) {
            Some((published, at)) if at.elapsed() < MAX_AGE || has_just_failed => Ok(published),
            Some((published, _)) if self.turn.try_lock().is_err() => {
                _ = timeout(SHARED_PATIENCE, self.turn.lock()).await;
                Ok((self.known.lock().published.clone()).map_or(published, |(newest, _)| newest))
            }
            Some((published, _)) => Ok(self.published_now().await.unwrap_or(published)),
            None => self.published_now().await,
        }
    }

    /// The answer to a question that was put after this call. Callers who wait together share one.
    pub(super) async fn published_now(&self) -> Result<Arc<Published>, SignOnError> {
        let (wanted, _turn) = (Instant::now(), self.turn.lock().await);
        let earliest = match &*self.known.lock() {
            Known {
                published: Some((published, at)),
                ..
            } if *at >= wanted => return Ok(Arc::clone(published)),
            Known {
                last: Some((at, Some(failure))),
                ..
            } if *at >= wanted => return Err(failure.clone()),
            Known { last, .. } => last.as_ref().map_or(wanted, |(at, _)| *at + LEAST_INTERVAL),
        };
        sleep_until(earliest).await;
        // It is noted first, so that callers who give up cannot raise the rate.
        let asked = Instant::now();
        self.known.lock().last = Some((asked, None));
        let answer = self.ask().await.map(Arc::new);
        let mut known = self.known.lock();
        match &answer {
            Ok(published) => known.published = Some((Arc::clone(published), asked)),
            Err(failure) => known.last = Some((asked, Some(failure.clone()))),
        }
        answer
    }

    async fn ask(&self) -> Result<Published, SignOnError> {
        let issuer = self.settings.issuer.trim_end_matches('/');
        let request = self
            .http
            .get(format!("{issuer}/.well-known/openid-configuration"));
        let endpoints: Endpoints = json(request, "its configuration").await?;
        if endpoints.issuer.trim_end_matches('/') != issuer {
            let own = endpoints.issuer.escape_debug();
            return Err(SignOnError::Unavailable(format!(
                "calls itself {own}, so `oidc.issuer.url` must be that"
            )));
        }
        let set: KeySet = json(
            self.http.get(safe(Some(&endpoints.jwks_uri), "its keys")?),
            "its keys",
        )
        .await?;
        // A published key that could sign too, as a shared secret can, proves nothing.
        let verifies = |key: &Jwk| {
            use AlgorithmParameters::{EllipticCurve, OctetKeyPair, RSA};
            matches!(key.algorithm, RSA(_) | EllipticCurve(_) | OctetKeyPair(_))
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        };
        let keys = set
            .keys
            .into_iter()
            .filter_map(|it| serde_json::from_value(it).ok());
        Ok(Published {
            keys: keys.filter(verifies).collect(),
            endpoints,
        })
    }
}

/// The provider's address for that `purpose`.
pub(super) fn safe(address: Option<&String>, purpose: &str) -> Result<Url, SignOnError> {
    let url = address
        .and_then(|it| Url::parse(it).ok())
        .filter(OidcSettings::is_safe);
    url.ok_or_else(|| SignOnError::Unavailable(format!("names no https:// address for {purpose}")))
}

pub(super) async fn json<T: DeserializeOwned>(
    request: RequestBuilder,
    wanted: &str,
) -> Result<T, SignOnError> {
    parsed(reply(request).await?, wanted)
}

pub(super) async fn reply(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>), SignOnError> {
    let request = request.header(reqwest::header::ACCEPT, "application/json");
    let (mut reply, mut body) = (request.send().await.map_err(unreachable)?, Vec::new());
    while body.len() <= MAX_REPLY_BYTES
        && let Some(chunk) = reply.chunk().await.map_err(unreachable)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((reply.status(), body))
}

pub(super) fn parsed<T: DeserializeOwned>(
    (status, body): (StatusCode, Vec<u8>),
    wanted: &str,
) -> Result<T, SignOnError> {
    let value = serde_json::from_slice(&body)
        .ok()
        .filter(|_| status.is_success());
    value.ok_or_else(|| {
        SignOnError::Unavailable(format!(
            "answered {status} without {wanted}, so check the `oidc.*` settings"
        ))
    })
}

fn unreachable(error: reqwest::Error) -> SignOnError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().unwrap_or(&error);
    SignOnError::Unavailable(format!("gave no answer ({cause})"))
}
