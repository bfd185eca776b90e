//! Finds out whose request it is. s3s checks the signature; these hooks give it the secret, and note what it decided.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use s3s::access::{S3Access, S3AccessContext};
use s3s::auth::{S3Auth, SecretKey};
use s3s::{S3Error, S3Request, S3Result, s3_error};
use secrecy::ExposeSecret;

use crate::auth::{Refused, User, Users, Verdict};
use crate::store;

/// Carries the login's verdict out of s3s, which gives back nothing but the response. It is a request extension.
#[derive(Clone, Default)]
pub(super) struct VerdictSlot(Arc<Mutex<Decided>>);

#[derive(Default)]
struct Decided {
    verdict: Option<Verdict>,
    /// Set once the request may go on as this user's.
    admitted: Option<Arc<User>>,
}

impl VerdictSlot {
    pub fn take(&self) -> Option<Verdict> {
        self.0.lock().verdict.take()
    }

    pub fn admitted(&self) -> Option<Caller> {
        let (user, verdict) = (self.0.lock().admitted.clone()?, self.clone());
        Some(Caller { user, verdict })
    }

    fn set(&self, verdict: Verdict) {
        self.0.lock().verdict = Some(verdict);
    }
}

/// A user whose signature has been verified.
#[derive(Clone)]
pub(super) struct Caller {
    pub user: Arc<User>,
    verdict: VerdictSlot,
}

impl Caller {
    pub fn of<T>(request: &S3Request<T>) -> S3Result<Self> {
        request
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| s3_error!(AccessDenied))
    }

    /// Passes an operation's outcome on, noting if Kafka has refused the user's login.
    pub fn conclude<T>(&self, outcome: S3Result<T>) -> S3Result<T> {
        let cause = outcome
            .as_ref()
            .err()
            .and_then(S3Error::source)
            .and_then(|source| source.downcast_ref());
        if matches!(cause, Some(store::Error::LoginRefused(_))) {
            self.verdict.set(Verdict::Failed);
        }
        outcome
    }
}

#[derive(Clone)]
pub(super) struct KeyHooks {
    pub users: Arc<Users>,
}

#[async_trait::async_trait]
impl S3Auth for KeyHooks {
    async fn get_secret_key(&self, access_key: &str) -> S3Result<SecretKey> {
        let signer = self
            .users
            .signer(access_key, Timestamp::now())
            .map_err(refusal)?;
        Ok(signer.secret_key.expose_secret().into())
    }
}

#[async_trait::async_trait]
impl S3Access for KeyHooks {
    async fn check(&self, context: &mut S3AccessContext<'_>) -> S3Result<()> {
        let verified = context
            .credentials()
            .ok_or_else(|| s3_error!(AccessDenied, "The request is not signed."))?;
        let signer = self
            .users
            .signer(&verified.access_key, Timestamp::now())
            .map_err(refusal)?;
        // A reload may just have given the key to someone else.
        if signer.secret_key.expose_secret() != verified.secret_key.expose() {
            return Err(refusal(Refused::Unknown));
        }
        let mut in_reach = true;
        if let Some(grant) = &signer.grant {
            // The signature already proves who is calling, so the session token is checked only if the client sends
            // one.
            let token = context.headers().get("x-amz-security-token");
            if token.is_some_and(|token| !grant.has_session_token(token.to_str().unwrap_or(""))) {
                return Err(s3_error!(
                    InvalidToken,
                    "The session token is not that of this access key."
                ));
            }
            in_reach = context
                .s3_path()
                .get_bucket_name()
                .is_some_and(|bucket| grant.reaches(bucket));
        }

        let extensions = context.extensions_mut();
        let verdict = extensions.get_or_insert_default::<VerdictSlot>().clone();
        verdict.set(signer.principal.accepted());
        if !in_reach {
            return Err(s3_error!(
                AccessDenied,
                "These keys were vended for one table, and reach only its bucket."
            ));
        }
        verdict.0.lock().admitted = Some(Arc::clone(&signer.principal.user));
        extensions.insert(Caller {
            user: signer.principal.user,
            verdict,
        });
        Ok(())
    }
}

fn refusal(refused: Refused) -> S3Error {
    match refused {
        // The message does not quote the key, since people paste their secret in its place.
        Refused::Unknown => s3_error!(
            InvalidAccessKeyId,
            "No user has this access key. Check it against the gateway's users."
        ),
        Refused::Expired => {
            let mut error = s3_error!(
                ExpiredToken,
                "These vended keys have expired. Load the table again for new ones."
            );
            // S3 answers 400, but DuckDB renews its keys only after a 401 or a 403.
            error.set_status_code(http::StatusCode::FORBIDDEN);
            error
        }
    }
}
