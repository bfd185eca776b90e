//! Makes the client of an archive's store.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{CredentialProvider, ObjectStore, Result, RetryConfig, path::Path};
use secrecy::ExposeSecret;

use crate::config::{ArchiveSettings, AwsLogin, StoreKind};
use crate::credentials::{self, AwsKeys};

/// Its paths start at the archive's URL.
pub(in crate::store) type StoreClient = Arc<dyn ObjectStore>;

/// An endpoint without TLS is one that the operator has named. The time allows for a large file on a slow link.
const DEFAULTS: [(&str, &str); 2] = [("allow_http", "true"), ("timeout", "300s")];
const DEFAULT_REGION: &str = "us-east-1";

/// The three builders have the same methods, but share no trait.
macro_rules! configured {
    ($builder:ty, $settings:expr) => {{
        // Archiving tries again by itself, and a reader should not wait long for a store that is away.
        let retry = RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(10),
            ..RetryConfig::default()
        };
        let mut builder = <$builder>::from_env().with_url(&$settings.url).with_retry(retry);
        let own = ($settings.options.iter()).map(|(name, value)| (name.as_str(), value.expose_secret()));
        for (name, value) in DEFAULTS.into_iter().chain(own).filter(|(name, _)| *name != "profile") {
            builder = builder.with_config(name.parse()?, value);
        }
        builder
    }};
}

pub(super) fn open(settings: &ArchiveSettings) -> Result<StoreClient> {
    let prefix = Path::parse(settings.prefix())?;
    Ok(match settings.kind {
        StoreKind::S3 => {
            let builder = with_aws_login(configured!(AmazonS3Builder, settings), settings);
            Arc::new(PrefixStore::new(builder.build()?, prefix))
        }
        StoreKind::Google => Arc::new(PrefixStore::new(
            configured!(GoogleCloudStorageBuilder, settings).build()?,
            prefix,
        )),
        StoreKind::Azure => Arc::new(PrefixStore::new(
            configured!(MicrosoftAzureBuilder, settings).build()?,
            prefix,
        )),
        StoreKind::Folder => {
            let folder = format!("/{prefix}");
            fs::create_dir_all(&folder).map_err(|error| failure("file", error))?;
            Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))
        }
    })
}

/// Without keys of its own it takes the chain that MSK and Glue do, which also knows profiles.
fn with_aws_login(builder: AmazonS3Builder, settings: &ArchiveSettings) -> AmazonS3Builder {
    let option = |wanted| {
        (settings.options.iter())
            .find_map(|(name, value)| (name == wanted).then(|| value.expose_secret().to_owned()))
    };
    if option("access_key_id").is_some() {
        return builder;
    }
    let region = builder.get_config_value(&AmazonS3ConfigKey::Region);
    let login = AwsLogin {
        prefix: "archive.options.",
        region: region.or(Some(DEFAULT_REGION.into())),
        profile: option("profile"),
        role: None,
    };
    builder.with_credentials(Arc::new(UsualKeys(AwsKeys::new(login, "sakia"))))
}

struct UsualKeys(AwsKeys);

impl fmt::Debug for UsualKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UsualKeys")
    }
}

#[async_trait]
impl CredentialProvider for UsualKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> Result<Arc<AwsCredential>> {
        use credentials::Error::{Misconfigured, Refused, Transient};
        let keys = self.0.keys().await;
        let keys = keys
            .map_err(|(Transient(why) | Misconfigured(why) | Refused(why))| failure("S3", why))?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id().to_owned(),
            secret_key: keys.secret_access_key().to_owned(),
            token: keys.session_token().map(str::to_owned),
        }))
    }
}

fn failure(store: &'static str, cause: impl ToString) -> object_store::Error {
    let source = cause.to_string().into();
    object_store::Error::Generic { store, source }
}

#[cfg(test)]
mod tests {
    use object_store::azure::AzureConfigKey;
    use object_store::gcp::GoogleConfigKey;

    use super::*;
    use crate::config::ARCHIVE_OPTIONS;

    #[test]
    fn each_store_knows_the_options_that_the_settings_allow_it() {
        for (setting, schemes) in ARCHIVE_OPTIONS {
            let name = setting
                .trim_start_matches("archive.options.")
                .replace('.', "_");
            for &scheme in *schemes {
                let is_known = match scheme {
                    "s3" => name == "profile" || name.parse::<AmazonS3ConfigKey>().is_ok(),
                    "gs" => name.parse::<GoogleConfigKey>().is_ok(),
                    _ => name.parse::<AzureConfigKey>().is_ok(),
                };
                assert!(is_known, "{setting} for {scheme}");
            }
        }
    }
}
