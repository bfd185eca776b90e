//! The name of every setting, by the table that it belongs in.

use std::sync::LazyLock;

/// What both a cluster and a user may set.
pub(in crate::config) const LOGIN: &[&str] = &[
    "properties.file",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "sasl.jaas.config",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.ssl.truststore.location",
    "sasl.oauthbearer.ssl.truststore.type",
    "sasl.oauthbearer.ssl.truststore.password",
    "sasl.oauthbearer.ssl.truststore.certificates",
    "sasl.oauthbearer.ssl.endpoint.identification.algorithm",
    "sasl.login.callback.handler.class",
    "sasl.client.callback.handler.class",
    "sasl.aws.region",
    "sasl.aws.profile",
    "sasl.aws.role.arn",
    "sasl.aws.role.session.name",
    "sasl.aws.role.external.id",
    "sasl.aws.sts.region",
    "sasl.kerberos.service.name",
    "sasl.kerberos.principal",
    "sasl.kerberos.keytab",
    "ssl.keystore.location",
    "ssl.keystore.type",
    "ssl.keystore.password",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
    "ssl.key.password",
];

/// Each with the schemes of `archive.url` that take it.
pub(crate) const ARCHIVE_OPTIONS: &[(&str, &[&str])] = &[
    ("archive.options.endpoint", &["s3", "az"]),
    ("archive.options.region", &["s3"]),
    ("archive.options.profile", &["s3"]),
    ("archive.options.access.key.id", &["s3"]),
    ("archive.options.secret.access.key", &["s3"]),
    ("archive.options.session.token", &["s3"]),
    ("archive.options.virtual.hosted.style.request", &["s3"]),
    ("archive.options.server.side.encryption", &["s3"]),
    ("archive.options.sse.kms.key.id", &["s3"]),
    ("archive.options.service.account.path", &["gs"]),
    ("archive.options.service.account.key", &["gs"]),
    ("archive.options.account.name", &["az"]),
    ("archive.options.account.key", &["az"]),
    ("archive.options.sas.key", &["az"]),
    ("archive.options.tenant.id", &["az"]),
    ("archive.options.client.id", &["az"]),
    ("archive.options.client.secret", &["az"]),
];

static CLUSTER: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let own = [
        "bootstrap.servers",
        "security.protocol",
        "ssl.truststore.location",
        "ssl.truststore.type",
        "ssl.truststore.password",
        "ssl.truststore.certificates",
        "ssl.endpoint.identification.algorithm",
        "credential.jaas.file",
        "credential.command",
        "index.topic",
        "archive.url",
        "schema.registry.url",
        "basic.auth.user.info",
        "bearer.auth.token",
        "bearer.auth.credentials.source",
        "bearer.auth.issuer.endpoint.url",
        "bearer.auth.client.id",
        "bearer.auth.client.secret",
        "bearer.auth.scope",
        "bearer.auth.logical.cluster",
        "bearer.auth.identity.pool.id",
        "schema.registry.kind",
        "schema.registry.apicurio.use.id",
        "schema.registry.glue.registry.name",
        "schema.registry.aws.region",
        "schema.registry.aws.profile",
        "schema.registry.aws.role.arn",
        "schema.registry.aws.role.session.name",
        "schema.registry.aws.role.external.id",
        "schema.registry.aws.sts.region",
        "client.rack",
        "fetch.bytes.per.second",
        "schema.registry.ssl.truststore.location",
        "schema.registry.ssl.truststore.type",
        "schema.registry.ssl.truststore.password",
        "schema.registry.ssl.truststore.certificates",
        "schema.registry.ssl.keystore.location",
        "schema.registry.ssl.keystore.type",
        "schema.registry.ssl.keystore.password",
        "schema.registry.ssl.keystore.key",
        "schema.registry.ssl.keystore.certificate.chain",
        "schema.registry.ssl.key.password",
        "schema.registry.ssl.endpoint.identification.algorithm",
    ];
    let options = Vec::from_iter(ARCHIVE_OPTIONS.iter().map(|(name, _)| *name));
    [&own, &options[..], LOGIN].concat()
});

static USER: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let own = [
        "access.key",
        "secret.key",
        "cluster",
        "client.id",
        "admin",
        "topics",
        "oidc.group",
    ];
    [&own, LOGIN].concat()
});

/// What other clients call a setting, and its name here.
const SPELLINGS: [(&str, &str); 7] = [
    ("sasl.mechanisms", "sasl.mechanism"),
    (
        "sasl.oauthbearer.client.credentials.client.id",
        "sasl.oauthbearer.client.id",
    ),
    (
        "sasl.oauthbearer.client.credentials.client.secret",
        "sasl.oauthbearer.client.secret",
    ),
    ("ssl.ca.pem", "ssl.truststore.certificates"),
    ("ssl.certificate.pem", "ssl.keystore.certificate.chain"),
    ("ssl.key.pem", "ssl.keystore.key"),
    (
        "schema.registry.basic.auth.user.info",
        "basic.auth.user.info",
    ),
];

/// A kind of table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::config) enum Scope {
    Gateway,
    Cluster,
    Topic,
    User,
    Column,
}

impl Scope {
    pub const ALL: [Self; 5] = [
        Self::Gateway,
        Self::Cluster,
        Self::Topic,
        Self::User,
        Self::Column,
    ];

    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Gateway => &[
                "listeners",
                "advertised.listeners",
                "controller.listener.names",
                "listener.security.protocol.map",
                "advertised.listener.security.protocol.map",
                "ssl.keystore.location",
                "connection.failed.authentication.delay.ms",
                "s3.domain",
                "request.timeout.ms",
                "authorization.max.age.ms",
                "max.connections",
                "state.dir",
                "cache.bytes",
                "memory.bytes",
                "object.max.bytes",
                "oidc.issuer.url",
                "oidc.audience",
                "oidc.client.id",
                "oidc.client.secret",
                "oidc.groups.claim",
            ],
            Self::Cluster => &CLUSTER,
            Self::Topic => &[
                "object.offsets",
                "listing.sizes",
                "key.format",
                "value.format",
                "value.schema.file",
                "value.message",
                "avro.codec",
                "parquet.codec",
                "parquet.bloom.columns",
                "field.id.salt",
                "cleanup.policy",
                "index.refresh.ms",
                "index.follow",
                "table.files",
                "table.window.ms",
                "archive.enable",
                "archive.interval.ms",
                "archive.retention.ms",
            ],
            Self::User => &USER,
            Self::Column => &["hidden", "shown"],
        }
    }

    /// Where a file holds this scope's settings.
    pub fn place(self) -> &'static str {
        match self {
            Self::Gateway => "at the top of the file, above the first table",
            Self::Cluster => "under [clusters.NAME]",
            Self::Topic => "under [clusters.NAME.topics.\"PATTERN\"]",
            Self::User => "under [users.NAME]",
            Self::Column => "under [users.NAME.columns.\"PATTERN\"]",
        }
    }

    /// The setting that `name` spells, if this scope has it.
    pub fn find(self, name: &str) -> Option<&'static str> {
        let spelling = SPELLINGS.iter().find(|(other, _)| *other == name);
        let name = spelling.map_or(name, |(_, ours)| ours);
        self.names().iter().copied().find(|known| *known == name)
    }

    /// The likeliest fix for a name that this scope lacks, met in the table called `table`.
    pub fn advice(self, table: &str, unknown: &str) -> String {
        // TOML reads `[users]` followed by `access.key` as the setting `key` of the user `access`.
        if self.find(&format!("{table}.{unknown}")).is_some() {
            return format!("its table needs a name: put it {}", self.place());
        }

        let ends_with = |name| unknown.strip_suffix(name).is_some_and(is_table_path);
        if let Some((scope, name)) = self.settings().find(|(_, name)| ends_with(*name)) {
            return if scope == self && self != Self::Gateway {
                format!("for `{name}`, put a table's name in quotes if it has a dot")
            } else {
                format!("`{name}` belongs {}", scope.place())
            };
        }

        match self.nearest(unknown) {
            Some((scope, name)) if scope == self => format!("did you mean `{name}`?"),
            Some((scope, name)) => {
                format!("did you mean `{name}`, which belongs {}?", scope.place())
            }
            None => format!("remove it, or use one of {}", self.names().join(", ")),
        }
    }

    /// The setting, of any scope, that `unknown` is likely to be a slip for.
    pub fn nearest(self, unknown: &str) -> Option<(Self, &'static str)> {
        let typed: String = unknown
            .to_lowercase()
            .replace(['_', '-'], ".")
            .chars()
            .take(200)
            .collect();
        self.settings()
            .map(|(scope, name)| (strsim::osa_distance(&typed, name), scope, name))
            .filter(|(distance, _, name)| *distance <= name.len() / 3)
            .min_by_key(|(distance, ..)| *distance)
            .map(|(_, scope, name)| (scope, name))
    }

    /// Every setting. This scope's come first, so that it wins where several have a name.
    fn settings(self) -> impl Iterator<Item = (Self, &'static str)> {
        std::iter::once(self)
            .chain(Self::ALL)
            .flat_map(|scope| scope.names().iter().map(move |name| (scope, *name)))
    }
}

fn is_table_path(prefix: &str) -> bool {
    prefix.is_empty() || prefix.ends_with('.')
}
