//! Fuzzes bearer tokens and vended access keys.

use std::sync::LazyLock;

use jiff::Timestamp;
use secrecy::ExposeSecret;

use super::{Principal, Providers, Users};
use crate::config::Config;
use crate::store::{Store, alias};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SETTINGS: &str = "
    state.dir = 'state'
    clusters.k.bootstrap.servers = '127.0.0.1:1'
    users.a = { access.key = 'a', secret.key = 'one' }
    users.b = { access.key = 'b', secret.key = 'a-group-needs-32-characters-or-more', oidc.group = 'g' }
    oidc = { issuer.url = 'https://id.example', audience = 'sakia' }";

/// Their runtime and state folder are gone by the time they are used: checking a token needs neither.
static USERS: LazyLock<Users> = LazyLock::new(|| {
    let state = tempfile::tempdir().expect("a temporary folder");
    let path = state.path().join("sakia.toml");
    std::fs::write(&path, SETTINGS).expect("room for the settings");
    let config = Config::from_file(path).expect("sound settings");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.expect("a runtime").block_on(async {
        let store = Store::open(&config).await.expect("a new store");
        Users::new(&config, &store, Providers::new()).expect("no registry to fail")
    })
});

pub(crate) fn token(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    let bearer = USERS.bearer(text, NOW).inspect(|user| {
        assert_eq!(
            user.bearer_token(NOW),
            text,
            "only the token that was given out passes"
        );
    });
    let signer = USERS.signer(text, NOW).inspect(|signer| {
        let user = &signer.principal.user;
        assert_eq!(text.split('~').next(), Some(user.settings.name.as_str()));
        let is_own = Some(text) == user.settings.access_key.as_deref();
        assert_eq!(signer.grant.is_none(), is_own, "any other key is limited");
        assert_eq!(user.has_secret(signer.secret_key.expose_secret()), is_own);
    });
    bearer.is_ok() || signer.is_ok()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let user = Principal::from(USERS.find("a").expect("a user of the settings"));
    let vended = user.vend(&alias("Orders"), NOW);
    vec![
        "b".into(),
        user.bearer_token(NOW).into(),
        vended.access_key.into(),
        "b~YW5h~orders~1900000000".into(),
    ]
}
