//! Settings, read and checked once at start-up.
//!
//! Every source (the TOML file, flags, the environment) puts plain text into the tables of a [`Draft`], each value with
//! its origin. The loader then types every value, so all sources share one syntax and every error says where its value
//! came from. Each part imports only from those below it:
//!
//! | Part | Job |
//! |---|---|
//! | `loader` | a draft to a [`Config`], and the reload of users |
//! | `model` | clusters, users, listeners and topics, with their types |
//! | `source` | TOML, properties and JAAS, as tables of text |
//! | `error` | what is wrong, and where it was written |
//!
//! A new setting is its name in `source/scope.rs`, a read from its table, and a row in `docs/settings.md`. Tests fail
//! if the three disagree.

mod error;
mod loader;
mod model;
mod source;
#[cfg(test)]
mod tests;

pub use error::ConfigError;
pub use loader::Config;
pub(crate) use loader::Reload;
#[cfg(feature = "kerberos")]
pub(crate) use model::Keytab;
pub(crate) use model::listener::{Address, Listener, Role};
pub(crate) use model::user::User;
pub(crate) use model::{
    ArchiveSettings, AvroCodec, AwsLogin, Cluster, DataFormat, Dialect, FileFormat, Kerberos,
    ListingSizes, Login, Mechanism, ParquetCodec, PrefixIds, Provider, RegistryLogin,
    RegistrySettings, ScalarFormat, SchemaFile, SchemaKind, StoreKind, TableFiles, Tls,
    TokenEndpoint, TopicSettings,
};
pub(crate) use source::parse::Password;
#[cfg(test)]
pub(crate) use source::scope::ARCHIVE_OPTIONS;
pub(crate) use source::{Draft, jaas};
