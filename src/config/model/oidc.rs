//! The company's identity provider.

use secrecy::SecretString;
use url::{Host, Url};

use crate::config::error::ConfigError;
use crate::config::source::Table;
use crate::config::source::parse::{self, Parsed};

const ISSUER: &str = "oidc.issuer.url";

#[derive(Clone, Debug)]
pub(crate) struct OidcSettings {
    /// As it was written, since tokens must spell it so.
    pub(crate) issuer: String,
    /// That of the tokens which the catalog takes.
    pub(crate) audience: String,
    /// Without it the console has no single sign-on.
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<SecretString>,
    pub(crate) groups_claim: String,
}

impl OidcSettings {
    pub(in crate::config) fn read(table: &Table) -> Result<Option<Self>, ConfigError> {
        let Some(issuer) = table.get(ISSUER, issuer)? else {
            table.refuse(
                "oidc.",
                &format!("needs `{ISSUER}`; add that, or remove this"),
            )?;
            return Ok(None);
        };
        let client_id = table.get("oidc.client.id", parse::label)?;
        let client_secret = table.get_exact("oidc.client.secret", parse::secret)?;
        if client_secret.is_some() && client_id.is_none() {
            return Err(table.needs("oidc.client.secret", "oidc.client.id"));
        }
        let audience = table
            .get("oidc.audience", parse::label)?
            .or(client_id.clone());
        let groups_claim = table.get("oidc.groups.claim", parse::label)?;
        Ok(Some(Self {
            issuer,
            audience: audience.ok_or_else(|| table.needs(ISSUER, "oidc.audience"))?,
            client_id,
            client_secret,
            groups_claim: groups_claim.unwrap_or_else(|| "groups".into()),
        }))
    }

    /// Whoever can answer for the provider can be anyone, so only a server on this machine may go without TLS.
    pub(crate) fn is_safe(url: &Url) -> bool {
        let is_local = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        url.scheme() == "https" || (url.scheme() == "http" && is_local)
    }
}

fn issuer(text: &str) -> Parsed<String> {
    let is_bare = |url: &Url| {
        url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    match Url::parse(text) {
        Ok(url) if OidcSettings::is_safe(&url) && is_bare(&url) => Ok(text.to_owned()),
        _ => Err("must be an https:// address with no login or query, as the provider's tokens have it in `iss`".into()),
    }
}
