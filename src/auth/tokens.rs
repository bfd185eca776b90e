//! Bearer tokens and vended S3 keys. Each names its user, any person who acts as them, and its expiry, and is signed with that user's secret. So no
//! gateway stores them, all gateways accept them, and changing the secret revokes them all.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::principal::{Person, Principal};
use super::users::Users;
use crate::store::alias;

/// No access key or alias can hold this character.
const SEPARATOR: char = '~';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refused {
    Unknown,
    Expired,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Catalog,
    Console,
}

/// S3 keys that reach one bucket.
pub(crate) struct VendedKeys {
    pub access_key: String,
    pub secret_key: String,
    pub session_token: String,
    pub expires: Timestamp,
}

/// Whom an S3 access key names, whether it is their own key or a vended one.
pub(crate) struct Signer {
    pub principal: Principal,
    pub secret_key: SecretString,
    pub grant: Option<Grant>,
}

/// What vended keys are limited to.
pub(crate) struct Grant {
    alias: String,
    session_token: String,
}

impl Grant {
    pub fn reaches(&self, bucket: &str) -> bool {
        bucket == self.alias || alias(bucket) == self.alias
    }

    pub fn has_session_token(&self, token: &str) -> bool {
        self.session_token.as_bytes().ct_eq(token.as_bytes()).into()
    }
}

impl Principal {
    pub fn bearer_token(&self, now: Timestamp) -> String {
        self.token(Purpose::Catalog, now)
    }

    pub fn token(&self, purpose: Purpose, now: Timestamp) -> String {
        let claim = format!(
            "{}{SEPARATOR}{}",
            self.holder(),
            self.expiry(now).as_second()
        );
        format!("{claim}{SEPARATOR}{}", self.token_code(purpose, &claim))
    }

    /// A person's session outlasts the provider's token, and so must not open the catalog.
    fn token_code(&self, purpose: Purpose, claim: &str) -> String {
        match (purpose, &self.person) {
            (Purpose::Console, Some(_)) => self.code("session", claim),
            _ => self.code("bearer token", claim),
        }
    }

    /// The bucket and the expiry are spelled in the access key, since s3s looks a secret up by that key alone.
    pub fn vend(&self, alias: &str, now: Timestamp) -> VendedKeys {
        let expires = self.expiry(now);
        let access_key = format!(
            "{}{SEPARATOR}{alias}{SEPARATOR}{}",
            self.holder(),
            expires.as_second()
        );
        let (secret_key, session_token) = self.vended_secrets(&access_key);
        VendedKeys {
            access_key,
            secret_key,
            session_token,
            expires,
        }
    }

    /// How long what is given out `now` lasts.
    pub fn lifetime(&self, now: Timestamp) -> Duration {
        let left = now
            .duration_until(self.expiry(now))
            .try_into()
            .unwrap_or_default();
        self.user.token_lifetime.min(left)
    }

    /// A user's access key, or else their name and the person's subject.
    fn holder(&self) -> String {
        let settings = &self.user.settings;
        match &self.person {
            Some(person) => format!(
                "{}{SEPARATOR}{}",
                settings.name,
                BASE64_URL_SAFE_NO_PAD.encode(&person.subject)
            ),
            None => settings.access_key.clone().unwrap_or_default(),
        }
    }

    /// A token's expiry is a whole second. It is rounded up, so that the token lasts as long as its holder is told.
    fn expiry(&self, now: Timestamp) -> Timestamp {
        let end = now + self.user.token_lifetime;
        let upwards = TimestampRound::new()
            .smallest(Unit::Second)
            .mode(RoundMode::Ceil);
        let end = end.round(upwards).unwrap_or(end);
        self.person.as_ref().map_or(end, |it| it.until.min(end))
    }

    fn vended_secrets(&self, access_key: &str) -> (String, String) {
        (
            self.code("secret key", access_key),
            self.code("session token", access_key),
        )
    }

    /// `purpose` keeps a code that was given out for one use from serving another.
    fn code(&self, purpose: &str, claim: &str) -> String {
        let settings = &self.user.settings;
        let secret = settings.secret_key.expose_secret();
        // A person's rights came from the group, so they end when the user gets another.
        let group = (self.person.as_ref().and(settings.oidc_group.as_ref()))
            .map_or(String::new(), |it| format!("\n{it}"));
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .expect("HMAC takes a key of any length");
        hex::encode(
            mac.chain_update(format!("sakia 1 {purpose}\n{claim}{group}"))
                .finalize()
                .into_bytes(),
        )
    }
}

impl Users {
    pub fn bearer(&self, token: &str, now: Timestamp) -> Result<Principal, Refused> {
        self.token_holder(token, Purpose::Catalog, now)
    }

    pub fn token_holder(
        &self,
        token: &str,
        purpose: Purpose,
        now: Timestamp,
    ) -> Result<Principal, Refused> {
        let (claim, code) = split_last(token)?;
        let (holder, expires) = split_last(claim)?;
        let (principal, expires) = self.holder(holder, expires)?;
        match principal
            .token_code(purpose, claim)
            .as_bytes()
            .ct_eq(code.as_bytes())
            .into()
        {
            true => (now < expires).then_some(principal).ok_or(Refused::Expired),
            false => Err(Refused::Unknown),
        }
    }

    pub fn signer(&self, access_key: &str, now: Timestamp) -> Result<Signer, Refused> {
        let Ok((claim, expires)) = split_last(access_key) else {
            let user = self.find(access_key).ok_or(Refused::Unknown)?;
            return Ok(Signer {
                secret_key: user.settings.secret_key.clone(),
                principal: user.into(),
                grant: None,
            });
        };
        let (holder, alias) = split_last(claim)?;
        let (principal, expires) = self.holder(holder, expires)?;
        if now >= expires {
            return Err(Refused::Expired);
        }
        let (secret_key, session_token) = principal.vended_secrets(access_key);
        Ok(Signer {
            principal,
            secret_key: secret_key.into(),
            grant: Some(Grant {
                alias: alias.to_owned(),
                session_token,
            }),
        })
    }

    /// Whom a token claims to be for, and until when.
    fn holder(&self, holder: &str, expires: &str) -> Result<(Principal, Timestamp), Refused> {
        let read = || {
            let until = Timestamp::from_second(expires.parse().ok()?).ok()?;
            let Some((name, subject)) = holder.split_once(SEPARATOR) else {
                return Some((self.find(holder)?.into(), until));
            };
            let user = self
                .named(name)
                .filter(|it| it.settings.oidc_group.is_some())?;
            let subject = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(subject).ok()?).ok()?;
            let person = Some(Person { subject, until });
            Some((Principal { user, person }, until))
        };
        read().ok_or(Refused::Unknown)
    }
}

fn split_last(text: &str) -> Result<(&str, &str), Refused> {
    text.rsplit_once(SEPARATOR).ok_or(Refused::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::oidc::Member;
    use crate::auth::{Providers, SignOnError, Verdict};
    use crate::config::Config;
    use crate::store::Store;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
    const LIFETIME: Duration = Duration::from_secs(3600);

    async fn users(secret: &str) -> Users {
        let state = tempfile::tempdir().unwrap();
        let config = Config::from_toml(&format!(
            "state.dir = {:?}
             clusters.k.bootstrap.servers = '127.0.0.1:1'
             users.a = {{ access.key = 'a', secret.key = '{secret}' }}
             users.b = {{ access.key = 'b', secret.key = '{secret}' }}
             users.interns = {{ oidc.group = 'interns', secret.key = '{secret:-<32}' }}
             users.staff = {{ oidc.group = 'staff', secret.key = '{secret:-<32}' }}
             oidc = {{ issuer.url = 'https://id.example', audience = 'sakia' }}",
            state.path()
        ));
        let config = config.unwrap();
        Users::new(
            &config,
            &Store::open(&config).await.unwrap(),
            Providers::new(),
        )
        .unwrap()
    }

    #[tokio::test]
    async fn a_bearer_token_holds_for_an_hour_for_its_user_under_their_secret() {
        let (users, rotated) = (users("old").await, users("new").await);
        let token = Principal::from(users.find("a").unwrap()).bearer_token(NOW);
        let holder = |users: &Users, token: &str, now| {
            users
                .bearer(token, now)
                .map(|it| it.user.settings.name.clone())
        };

        assert_eq!(
            holder(&users, &token, NOW + (LIFETIME - Duration::from_secs(1))),
            Ok("a".into())
        );
        assert_eq!(
            holder(&users, &token, NOW + LIFETIME),
            Err(Refused::Expired)
        );
        let later = NOW + Duration::from_millis(900);
        let later_token = Principal::from(users.find("a").unwrap()).bearer_token(later);
        assert_eq!(holder(&users, &later_token, NOW + LIFETIME), Ok("a".into()));
        assert_eq!(holder(&rotated, &token, NOW), Err(Refused::Unknown));
        for altered in [
            token.replacen("a~", "b~", 1),
            token.replacen("~18", "~19", 1),
            format!("{token}0"),
        ] {
            assert_eq!(
                holder(&users, &altered, NOW),
                Err(Refused::Unknown),
                "{altered}"
            );
        }
    }

    #[tokio::test]
    async fn vended_keys_hold_for_an_hour_for_one_bucket() {
        let users = users("secret").await;
        let keys = Principal::from(users.find("a").unwrap()).vend(&alias("Orders"), NOW);
        let signer = users.signer(&keys.access_key, NOW).unwrap();
        let grant = signer.grant.unwrap();
        assert_eq!(signer.secret_key.expose_secret(), keys.secret_key);
        assert!(
            grant.has_session_token(&keys.session_token)
                && !grant.has_session_token(&keys.secret_key)
        );
        assert!(
            grant.reaches("Orders") && grant.reaches(&alias("Orders")) && !grant.reaches("orders")
        );

        assert_eq!(
            users.signer(&keys.access_key, NOW + LIFETIME).err(),
            Some(Refused::Expired)
        );
        let widened = users
            .signer(
                &keys.access_key.replace(&alias("Orders"), &alias("other")),
                NOW,
            )
            .unwrap();
        assert_ne!(widened.secret_key.expose_secret(), keys.secret_key);
    }

    fn member_of(
        users: &Users,
        groups: &[&str],
        until: Timestamp,
    ) -> Result<Principal, SignOnError> {
        let member = Member {
            subject: "auth0|ana~ü".into(),
            groups: Some(groups.iter().map(|&it| it.to_owned()).collect()),
            expires: until,
        };
        users.principal_of(member, until)
    }

    #[tokio::test]
    async fn nothing_of_a_persons_outlasts_the_providers_token() {
        let (users, until) = (users("secret").await, NOW + Duration::from_secs(90));
        let token = member_of(&users, &["staff", "interns"], until)
            .unwrap()
            .bearer_token(NOW);
        let renewed = users.bearer(&token, NOW).unwrap().bearer_token(NOW);
        let keys = users.bearer(&renewed, NOW).unwrap().vend("orders", NOW);
        assert_eq!(keys.expires, until);
        let cookie = users
            .bearer(&token, NOW)
            .unwrap()
            .token(Purpose::Console, NOW);
        assert!(
            users.token_holder(&cookie, Purpose::Console, NOW).is_ok()
                && users.bearer(&cookie, NOW).is_err()
        );
        let expected = Verdict::Accepted {
            user: "interns".into(),
            subject: Some("auth0|ana~ü".into()),
        };
        assert_eq!(
            users
                .signer(&keys.access_key, NOW)
                .unwrap()
                .principal
                .accepted(),
            expected
        );
        assert_eq!(
            users.signer(&keys.access_key, until).err(),
            Some(Refused::Expired)
        );
        assert_eq!(
            users.bearer(&token.replace("interns", "staff"), NOW).err(),
            Some(Refused::Unknown)
        );
        assert!(users.signer("interns", NOW).is_err() && users.signer("", NOW).is_err());
    }

    #[tokio::test]
    async fn the_members_of_a_faulty_user_do_not_become_the_next() {
        let users = users("secret").await;
        let staff = || vec![users.named("staff").unwrap().settings.clone()];
        for _ in 0..2 {
            users.replace(staff(), true);
            assert!(member_of(&users, &["staff", "interns"], NOW).is_err());
            assert!(member_of(&users, &["staff"], NOW).is_ok());
        }
        users.replace(staff(), false);
        assert!(member_of(&users, &["staff", "interns"], NOW).is_ok());
    }
}
