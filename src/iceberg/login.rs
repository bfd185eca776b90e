//! Logins to the catalog: OAuth2 with the access key and secret as client credentials, a token of the identity
//! provider's, or SigV4.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use serde_json::json;

use super::error::Refusal;
use super::message::{parameter, respond};
use super::sigv4;
use crate::auth::{
    IdentityProvider, Principal, Refused, SignOnError, Users, Verdict, basic_credentials, is_jwt,
};
use crate::store::Error;

const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

pub(super) async fn authenticate(
    users: &Users,
    provider: Option<&IdentityProvider>,
    request: &Request<Bytes>,
) -> Result<Principal, Refusal> {
    let authorization = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let outcome = match (bearer.map(|(_, token)| token.trim()), authorization) {
        (Some(token), _) if is_jwt(token) => return sign_on(users, provider, token).await,
        (Some(token), _) => {
            users
                .bearer(token, Timestamp::now())
                .map_err(|refused| match refused {
                    Refused::Unknown if provider.is_some() => {
                    "The token is neither one that Sakia gave out, nor a signed JWT. Ask the identity provider for one with `oidc.audience`."
                }
                Refused::Unknown => {
                        "The token is not one that Sakia gave out. Get one from /v1/oauth/tokens."
                    }
                    Refused::Expired => {
                        "The token has expired. Get a new one from /v1/oauth/tokens. \
                     DuckDB does so only if ATTACH gives that URL as OAUTH2_SERVER_URI."
                    }
                })
        }
        (_, Some((sigv4::SCHEME, fields))) => {
            sigv4::verify(users, request, fields).map(Principal::from)
        }
        _ => Err(
            "Log in by OAuth2 with your access key and secret as the client's id and secret, or sign with SigV4.",
        ),
    };
    outcome.map_err(Refusal::NotAuthorized)
}

async fn sign_on(
    users: &Users,
    provider: Option<&IdentityProvider>,
    token: &str,
) -> Result<Principal, Refusal> {
    let provider = provider.ok_or(Refusal::NotAuthorized(
        "The token is an identity provider's, and this gateway has no `oidc.issuer.url`. Get one from /v1/oauth/tokens.",
    ))?;
    let principal = provider.verify(token).await.and_then(|member| {
        let until = member.expires;
        users.principal_of(member, until)
    });
    principal.map_err(|error| match error {
        SignOnError::Refused(why) => Refusal::NotAuthorized(why),
        outage => Error::Unavailable(outage.to_string()).into(),
    })
}

/// The token endpoint answers in OAuth's own error form.
pub(super) fn refuse(status: StatusCode, error: &str, why: &str) -> Response<String> {
    respond(status, &json!({"error": error, "error_description": why}))
}

pub(super) fn issue_token(users: &Users, request: &Request<Bytes>) -> Response<String> {
    let field = |name| parameter(request.body(), name);
    let now = Timestamp::now();

    let client = basic_credentials(request.headers())
        .or_else(|| field("client_id").zip(field("client_secret")));
    if client.is_none() && field("subject_token").is_some_and(|token| is_jwt(&token)) {
        let why = "Only the identity provider renews its tokens. Set oauth2-server-uri to its endpoint, or token-refresh-enabled=false.";
        return refuse(StatusCode::BAD_REQUEST, "invalid_grant", why);
    }
    let principal = match (field("grant_type").as_deref(), client) {
        (Some("client_credentials" | TOKEN_EXCHANGE), Some((id, secret))) => {
            // OAuth has a Basic header's two parts form-encoded first, and many clients do not.
            let decoded = |text: &str| parameter(format!("_={text}").as_bytes(), "_");
            (users.authenticate(&id, &secret))
                .or_else(|| users.authenticate(&decoded(&id)?, &decoded(&secret)?))
                .map(Principal::from)
        }
        (Some("client_credentials"), None) => None,
        // This is how Iceberg's Java client renews a token.
        (Some(TOKEN_EXCHANGE), None) => {
            field("subject_token").and_then(|token| users.bearer(&token, now).ok())
        }
        _ => {
            return refuse(
                StatusCode::BAD_REQUEST,
                "unsupported_grant_type",
                "Send grant_type=client_credentials.",
            );
        }
    };
    let (mut response, verdict) = match principal {
        Some(principal) => {
            let token = json!({
                "access_token": principal.bearer_token(now),
                "token_type": "bearer",
                "expires_in": principal.lifetime(now).as_secs(),
                "issued_token_type": ACCESS_TOKEN,
            });
            (respond(StatusCode::OK, &token), principal.accepted())
        }
        None => {
            let why = "Send a user's access key as client_id and their secret as client_secret.";
            (
                refuse(StatusCode::UNAUTHORIZED, "invalid_client", why),
                Verdict::Failed,
            )
        }
    };
    response.extensions_mut().insert(verdict);
    response
}
