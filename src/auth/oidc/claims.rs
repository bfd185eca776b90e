//! Checks a token that the identity provider has signed, and reads whose it is.

use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{DecodingKey, Header, Validation, decode, decode_header};
use serde_json::Value;

use super::error::SignOnError;
use super::provider::{IdentityProvider, Published};

/// The provider's clock may be ahead by so many seconds.
const SKEW_SECONDS: u64 = 60;
/// OpenID Connect's own limit.
const MAX_SUBJECT_BYTES: usize = 255;

const BAD_SIGNATURE: SignOnError = SignOnError::Refused(
    "The token is not signed by a present key of the identity provider. Get a new one there.",
);
const EXPIRED: SignOnError =
    SignOnError::Refused("The token has expired. Get a new one from the identity provider.");

/// What a valid token says.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub subject: String,
    /// `None` if it lacks the claim.
    pub groups: Option<Vec<String>>,
    pub expires: Timestamp,
}

pub(crate) fn is_jwt(token: &str) -> bool {
    decode_header(token).is_ok()
}

impl IdentityProvider {
    /// For a token that is meant for the catalog.
    pub async fn verify(&self, token: &str) -> Result<Member, SignOnError> {
        self.member(&self.claims(token, &self.settings.audience).await?)
    }

    pub(super) async fn claims(&self, token: &str, audience: &str) -> Result<Value, SignOnError> {
        let header = decode_header(token).map_err(|_| BAD_SIGNATURE)?;
        match check(&*self.published().await?, (token, &header), audience) {
            // The provider may just have begun to sign with another key.
            Err(error) if error == BAD_SIGNATURE => {
                check(&*self.published_now().await?, (token, &header), audience)
            }
            outcome => outcome,
        }
    }

    pub(super) fn member(&self, claims: &Value) -> Result<Member, SignOnError> {
        let subject = claims["sub"]
            .as_str()
            .filter(|it| (1..=MAX_SUBJECT_BYTES).contains(&it.len()));
        let subject = subject.ok_or(SignOnError::Refused(
            "The token names nobody in `sub`. Get one for a person or a client.",
        ))?;
        let expires = claims["exp"]
            .as_f64()
            .and_then(|it| Timestamp::from_second(it as i64).ok());
        Ok(Member {
            subject: subject.to_owned(),
            groups: self.groups(claims),
            expires: expires.filter(|&it| it > Timestamp::now()).ok_or(EXPIRED)?,
        })
    }

    /// The claim may lie within others, as `realm_access.roles` does, or have dots in its own name.
    pub(super) fn groups(&self, claims: &Value) -> Option<Vec<String>> {
        let name = &self.settings.groups_claim;
        let nested = || {
            name.split('.')
                .try_fold(claims, |outer, step| outer.get(step))
        };
        match claims.get(name).or_else(nested)? {
            Value::String(only) => Some(vec![only.clone()]),
            Value::Array(all) => Some(
                all.iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned)
                    .collect(),
            ),
            _ => None,
        }
    }
}

fn check(
    published: &Published,
    (token, header): (&str, &Header),
    audience: &str,
) -> Result<Value, SignOnError> {
    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&published.endpoints.issuer]);
    validation.set_audience(&[audience]);
    validation.set_required_spec_claims(&["iss", "aud", "exp"]);
    (validation.leeway, validation.validate_nbf) = (SKEW_SECONDS, true);

    let named =
        (published.keys.iter()).filter(|it| header.kid.is_none() || it.common.key_id == header.kid);
    for key in named
        .filter_map(|it| DecodingKey::from_jwk(it).ok())
        .filter(|it| it.family() == header.alg.family())
    {
        let why = match decode(token, &key, &validation).map_err(|error| error.into_kind()) {
            Ok(token) => return Ok(token.claims),
            Err(ErrorKind::ExpiredSignature) => return Err(EXPIRED),
            Err(ErrorKind::InvalidIssuer) => {
                "The token is from another issuer. Get one from that of `oidc.issuer.url`."
            }
            Err(ErrorKind::InvalidAudience) => {
                "The token is meant for another service. Get one whose audience is `oidc.audience`."
            }
            Err(ErrorKind::ImmatureSignature) => {
                "The token is not valid yet. Check the clocks of the provider and the gateway."
            }
            Err(ErrorKind::MissingRequiredClaim(_)) => {
                "The token lacks `iss`, `aud` or `exp`. Have the provider add it."
            }
            Err(_) => continue,
        };
        return Err(SignOnError::Refused(why));
    }
    Err(BAD_SIGNATURE)
}
