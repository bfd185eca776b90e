//! Tokens that no real provider would sign. The end-to-end tests have those of a real one.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, encode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::config::OidcSettings;

struct Rig {
    provider: IdentityProvider,
    keys: Arc<Mutex<Vec<Value>>>,
    questions: Arc<AtomicUsize>,
    server: AbortOnDropHandle<()>,
}

impl Rig {
    async fn start(groups_claim: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let (keys, questions) = (
            Arc::<Mutex<Vec<Value>>>::default(),
            Arc::<AtomicUsize>::default(),
        );
        let (own, published, count) = (issuer.clone(), Arc::clone(&keys), Arc::clone(&questions));
        let answer = service_fn(move |_| {
            count.fetch_add(1, Ordering::SeqCst);
            let both = json!({"issuer": own, "jwks_uri": own, "keys": *published.lock()});
            async move { Ok::<_, Infallible>(http::Response::new(both.to_string())) }
        });
        let server = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let mut connection = http1::Builder::new();
                _ = (connection
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(stream), &answer))
                .await;
            }
        });
        let settings = OidcSettings {
            issuer,
            audience: "sakia".into(),
            client_id: None,
            client_secret: None,
            groups_claim: groups_claim.into(),
        };
        Self {
            provider: IdentityProvider::new(&settings, Duration::from_secs(60)).unwrap(),
            keys,
            questions,
            server: AbortOnDropHandle::new(server),
        }
    }

    /// It takes the place of all others.
    fn publish(&self, key: &EncodingKey, algorithm: Algorithm) {
        let jwk = Jwk::from_encoding_key(key, algorithm).unwrap();
        *self.keys.lock() = vec![json!({"kty": "unheard of"}), json!(jwk)];
    }

    /// A sound token, but for the `changes`. A null takes a claim away.
    fn token(&self, (key, algorithm): (&EncodingKey, Algorithm), changes: Value) -> String {
        let mut claims = json!({"iss": self.provider.settings.issuer, "aud": ["other", "sakia"], "sub": "ana", "exp": in_seconds(60)});
        let claims = claims.as_object_mut().unwrap();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        encode(&Header::new(algorithm), claims, key).unwrap()
    }

    async fn refusal(&self, token: &str) -> String {
        match self.provider.verify(token).await {
            Err(SignOnError::Refused(why)) => why.into(),
            other => panic!("{other:?}"),
        }
    }
}

fn new_key() -> EncodingKey {
    EncodingKey::from_ec_der(
        &rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
            .unwrap()
            .serialize_der(),
    )
}

fn in_seconds(seconds: i64) -> i64 {
    Timestamp::now().as_second() + seconds
}

#[tokio::test]
async fn each_claim_is_checked() {
    let (rig, key) = (Rig::start("groups").await, new_key());
    rig.publish(&key, Algorithm::ES256);
    for (changes, reason) in [
        (json!({"iss": "https://other.example"}), "another issuer"),
        (json!({"aud": "other"}), "another service"),
        (json!({"exp": in_seconds(-1)}), "expired"),
        (json!({"exp": in_seconds(-600)}), "expired"),
        (json!({"nbf": in_seconds(600)}), "not valid yet"),
        (json!({"iss": null}), "lacks"),
        (json!({"aud": null}), "lacks"),
        (json!({"exp": null}), "lacks"),
        (json!({"sub": ""}), "nobody"),
    ] {
        let refusal = rig
            .refusal(&rig.token((&key, Algorithm::ES256), changes))
            .await;
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert_eq!(rig.questions.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn groups_are_a_list_or_one_name_and_may_lie_deeper() {
    let (rig, key) = (Rig::start("realm.roles").await, new_key());
    rig.publish(&key, Algorithm::ES256);
    for (changes, groups) in [
        (
            json!({"realm": {"roles": ["a", 1, "b"]}}),
            Some(vec!["a".to_owned(), "b".into()]),
        ),
        (json!({"realm.roles": "a b"}), Some(vec!["a b".into()])),
        (json!({"roles": ["a"]}), None),
    ] {
        let token = rig.token((&key, Algorithm::ES256), changes);
        assert_eq!(rig.provider.verify(&token).await.unwrap().groups, groups);
    }
}

#[tokio::test]
async fn a_shared_secret_proves_nothing_even_if_it_is_published() {
    let (rig, secret) = (
        Rig::start("groups").await,
        EncodingKey::from_secret(&[7; 32]).unwrap(),
    );
    rig.publish(&secret, Algorithm::HS256);
    let refusal = rig
        .refusal(&rig.token((&secret, Algorithm::HS256), json!({})))
        .await;
    assert!(refusal.contains("not signed"), "{refusal}");
}

#[tokio::test]
async fn a_new_key_counts_at_once_and_strangers_share_one_question() {
    let (rig, old, new) = (Rig::start("groups").await, new_key(), new_key());
    let [by_old, by_new] = [&old, &new].map(|key| rig.token((key, Algorithm::ES256), json!({})));
    rig.publish(&old, Algorithm::ES256);
    assert_eq!(rig.provider.verify(&by_old).await.unwrap().subject, "ana");
    rig.publish(&new, Algorithm::ES256);
    assert!(rig.provider.verify(&by_new).await.is_ok());

    let before = rig.questions.load(Ordering::SeqCst);
    for refusal in futures::future::join_all((0..50).map(|_| rig.refusal(&by_old))).await {
        assert!(refusal.contains("not signed"), "{refusal}");
    }
    assert!(rig.questions.load(Ordering::SeqCst) - before <= 4);
}

#[tokio::test]
async fn an_outage_spares_known_keys_and_is_no_refusal_of_others() {
    let (mut rig, key) = (Rig::start("groups").await, new_key());
    let [known, unknown] =
        [&key, &new_key()].map(|key| rig.token((key, Algorithm::ES256), json!({})));
    rig.publish(&key, Algorithm::ES256);
    assert_eq!(rig.provider.probe().await, Ok(1));
    rig.server.abort();
    _ = (&mut rig.server).await;
    assert!(matches!(
        rig.provider.verify(&unknown).await,
        Err(SignOnError::Unavailable(_))
    ));
    assert!(rig.provider.verify(&known).await.is_ok());
}

#[tokio::test]
async fn a_withdrawn_key_counts_for_none_of_those_who_come_together_after_a_pause() {
    let (rig, key) = (Rig::start("groups").await, new_key());
    let token = rig.token((&key, Algorithm::ES256), json!({}));
    rig.publish(&key, Algorithm::ES256);
    assert!(rig.provider.verify(&token).await.is_ok());
    rig.publish(&new_key(), Algorithm::ES256);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(301)).await;
    tokio::time::resume();
    for refusal in futures::future::join_all((0..3).map(|_| rig.refusal(&token))).await {
        assert!(refusal.contains("not signed"), "{refusal}");
    }
}
