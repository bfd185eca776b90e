//! Settings, read and checked at start-up. Users, topics and the certificate are read again later.
//!
//! Every source (the TOML file, flags, the environment) puts plain text into the tables of a [`Draft`], each value with
//! its origin. The loader then types every value, so all sources share one syntax and every error says where its value
//! came from. Each part imports only from those below it:
//!
//! | Part | Job |
//! |---|---|
//! | `loader`, `reload` | a draft to a [`Config`]; what a running gateway takes from the file |
//! | `model` | clusters, users, listeners and topics, with their types |
//! | `source` | TOML, properties and JAAS, as tables of text |
//! | `error` | what is wrong, and where it was written |
//!
//! A new setting is its name in `source/scope.rs`, a read from its table, and a row in `docs/settings.md`. Tests fail
//! if the three disagree.

mod error;
mod loader;
mod model;
mod reload;
mod source;
#[cfg(test)]
mod tests;

pub use error::ConfigError;
pub use loader::Config;
#[cfg(feature = "kerberos")]
pub(crate) use model::Keytab;
pub(crate) use model::listener::{Address, Listener, Role};
pub(crate) use model::user::User;
pub(crate) use model::{
    ArchiveSettings, AvroCodec, AwsLogin, Cluster, ColumnPath, ColumnRule, DataFormat, Dialect,
    FileFormat, Identity, Kerberos, ListingSizes, Login, Mechanism, OidcSettings, ParquetCodec,
    PrefixIds, Provider, RegistryLogin, RegistrySettings, ScalarFormat, SchemaFile, SchemaKind,
    StoreKind, TableFiles, Tls, TokenEndpoint, TopicRules, TopicSettings, Visibility, WIDTHS,
};
pub(crate) use reload::Reload;
pub(crate) use source::parse::Password;
#[cfg(test)]
pub(crate) use source::scope::ARCHIVE_OPTIONS;
pub(crate) use source::{Draft, SettingsFile, jaas};
