//! Column rules and single sign-on.

use super::*;

#[test]
fn a_rule_that_cannot_work_is_refused() {
    assert_lines_refused(
        Scope::Column,
        &[
            ("hidden = 'items[*].sku'", "pass through a list by its name"),
            ("hidden = 'customer..email'", "such as `customer.email`"),
            ("hidden = 'Kafka_Offset'", "which every user sees"),
            ("shown = 'kafka_extra'", "which no rule can filter"),
        ],
    );
}

#[test]
fn an_unsafe_or_partial_provider_is_refused() {
    assert_lines_refused(
        Scope::Gateway,
        &[
            ("oidc.issuer.url = 'http://id.example.com'", "https://"),
            (
                "oidc.issuer.url = 'https://a:hunter2@id.example.com'",
                "no login",
            ),
            (
                "oidc.issuer.url = 'https://id.example.com'",
                "needs `oidc.audience`",
            ),
            ("oidc.client.secret = 'hunter2'", "needs `oidc.issuer.url`"),
        ],
    );
    assert_lines_refused(
        Scope::User,
        &[("oidc.group = 'analysts'", "needs `oidc.issuer.url`")],
    );
}

#[test]
fn a_groups_secret_must_be_too_long_to_guess() {
    let with_secret_of = |length| {
        Config::from_toml(&format!(
            "clusters.k.bootstrap.servers = 'b:1'
             oidc = {{ issuer.url = 'https://id.example', audience = 'sakia' }}
             users.staff = {{ oidc.group = 'staff', secret.key = '{}' }}",
            "x".repeat(length)
        ))
    };
    let refusal = with_secret_of(31).unwrap_err().to_string();
    assert!(refusal.contains("at least 32 characters"), "{refusal}");
    with_secret_of(32).unwrap();
}
