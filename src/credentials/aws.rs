//! One login's AWS keys, from the usual chain or for a role, and the signatures that are made with them.

use std::time::{Duration, SystemTime};

use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::SecretString;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::error::Error;
use crate::config::AwsLogin;

/// Keys are renewed this long before they end, which is longer than a connection to Kafka lasts.
const MARGIN: Duration = Duration::from_secs(300);
/// Keys that name no end may still be replaced in their file.
const LONGEST_REUSE: Duration = Duration::from_secs(300);
const MSK_TOKEN_LIFETIME: Duration = Duration::from_secs(900);

pub(crate) struct AwsKeys {
    login: AwsLogin,
    /// Names a role's session unless the settings do, so that AWS's log shows who has read.
    client_id: String,
    source: OnceCell<Source>,
    /// With the time at which to renew them.
    current: Mutex<Option<(Credentials, SystemTime)>>,
}

struct Source {
    provider: SharedCredentialsProvider,
    region: String,
}

impl AwsKeys {
    pub fn new(login: AwsLogin, client_id: &str) -> Self {
        Self {
            login,
            client_id: client_id.to_owned(),
            source: OnceCell::new(),
            current: Mutex::default(),
        }
    }

    /// A presigned address, which Amazon MSK takes as a bearer token. Nobody ever requests it.
    pub async fn msk_token(&self) -> Result<SecretString, Error> {
        let region = &self.source().await?.region;
        let address =
            format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
        let mut url = Url::parse(&address).map_err(unsignable)?;
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(MSK_TOKEN_LIFETIME);
        let request =
            SignableRequest::new("GET", &address, std::iter::empty(), SignableBody::empty());
        let signed = self
            .sign("kafka-cluster", request.map_err(unsignable)?, settings)
            .await?;
        url.query_pairs_mut()
            .extend_pairs(signed.params())
            .append_pair("User-Agent", concat!("sakia/", env!("CARGO_PKG_VERSION")));
        Ok(BASE64_URL_SAFE_NO_PAD.encode(url.as_str()).into())
    }

    /// The headers to add to a POST that has these `headers` and this `body`.
    pub async fn sign_post(
        &self,
        service: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Vec<(String, String)>, Error> {
        let request = SignableRequest::new(
            "POST",
            url.as_str(),
            headers.iter().copied(),
            SignableBody::Bytes(body),
        );
        let signed = self
            .sign(
                service,
                request.map_err(unsignable)?,
                SigningSettings::default(),
            )
            .await?;
        Ok(Vec::from_iter(
            signed
                .headers()
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        ))
    }

    pub async fn forget(&self) {
        *self.current.lock().await = None;
    }

    async fn sign(
        &self,
        service: &str,
        request: SignableRequest<'_>,
        settings: SigningSettings,
    ) -> Result<SigningInstructions, Error> {
        let (region, identity) = (&self.source().await?.region, self.keys().await?.into());
        let params = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service);
        let params = params
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .map_err(unsignable)?;
        Ok(sign(request, &params.into())
            .map_err(unsignable)?
            .into_parts()
            .0)
    }

    pub async fn keys(&self) -> Result<Credentials, Error> {
        let (mut current, now) = (self.current.lock().await, SystemTime::now());
        if let Some((keys, _)) = current.as_ref().filter(|(_, renew_at)| now < *renew_at) {
            return Ok(keys.clone());
        }
        let keys = self.source().await?.provider.provide_credentials().await;
        let keys = keys.map_err(|error| self.explain(&error))?;
        let renew_at = keys.expiry().map_or(now + LONGEST_REUSE, |end| {
            end.checked_sub(MARGIN).unwrap_or(now)
        });
        Ok(current.insert((keys, renew_at)).0.clone())
    }

    async fn source(&self) -> Result<&Source, Error> {
        self.source
            .get_or_try_init(|| Box::pin(self.find_source()))
            .await
    }

    async fn find_source(&self) -> Result<Source, Error> {
        let login = &self.login;
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = &login.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if let Some(profile) = &login.profile {
            loader = loader.profile_name(profile);
        }
        let config = loader.load().await;
        let (Some(region), Some(mut provider)) = (config.region(), config.credentials_provider())
        else {
            let problem = format!("the AWS region is not known; set `{}region`", login.prefix);
            return Err(Error::Misconfigured(problem));
        };
        if let Some(role) = &login.role {
            let is_legal = |c: &char| c.is_ascii_alphanumeric() || "+=,.@_-".contains(*c);
            let own_name = || self.client_id.chars().filter(is_legal).take(64).collect();
            let mut builder = AssumeRoleProvider::builder(&role.arn)
                .configure(&config)
                .region(role.sts_region.clone().map_or(region.clone(), Region::new))
                .session_name(role.session_name.clone().unwrap_or_else(own_name));
            if let Some(id) = &role.external_id {
                builder = builder.external_id(id);
            }
            provider = SharedCredentialsProvider::new(builder.build().await);
        }
        let region = region.to_string();
        Ok(Source { provider, region })
    }

    /// The cause is left out, since a credential process may have printed anything.
    fn explain(&self, error: &CredentialsError) -> Error {
        let prefix = self.login.prefix;
        match (error, &self.login.role) {
            (CredentialsError::ProviderTimedOut(_), _) => {
                Error::Transient("the source of AWS's credentials gave no answer".into())
            }
            (_, Some(role)) => Error::Refused(format!(
                "cannot assume the AWS role {}; check that the gateway has credentials of its own, and that the role's \
                 trust policy admits them",
                role.arn
            )),
            (_, None) => Error::Refused(format!(
                "found no AWS credentials; give the gateway a role, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                 `{prefix}profile`"
            )),
        }
    }
}

fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::Misconfigured(format!("cannot sign for AWS ({error}); check the region"))
}
