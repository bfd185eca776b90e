//! Settings with their types. Each type reads itself from a table, and refuses what contradicts itself.

mod archive;
mod aws;
mod cluster;
pub(super) mod listener;
mod login;
mod oidc;
mod pattern;
mod registry;
mod schema_file;
mod tls;
mod topic;
mod topic_rules;
pub(super) mod user;
mod visibility;

pub(crate) use archive::{ArchiveSettings, StoreKind};
pub(crate) use aws::AwsLogin;
pub(crate) use cluster::Cluster;
#[cfg(feature = "kerberos")]
pub(crate) use login::Keytab;
pub(crate) use login::{Kerberos, Login, Mechanism, Provider, TokenEndpoint};
pub(crate) use oidc::OidcSettings;
pub(crate) use registry::{Dialect, PrefixIds, RegistryLogin, RegistrySettings};
pub(crate) use schema_file::{SchemaFile, SchemaKind};
pub(crate) use tls::{Identity, Tls};
pub(crate) use topic::{
    AvroCodec, DataFormat, FileFormat, ListingSizes, ParquetCodec, ScalarFormat, TableFiles,
    TopicSettings, WIDTHS,
};
pub(crate) use topic_rules::TopicRules;
pub(crate) use visibility::{ColumnPath, ColumnRule, Visibility};
