//! Where a cluster's archive is, and how to get in.

use secrecy::SecretString;

use crate::config::error::ConfigError;
use crate::config::source::Table;
use crate::config::source::parse::{self, Parsed};
use crate::config::source::scope::ARCHIVE_OPTIONS;

const OPTION_PREFIX: &str = "archive.options.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreKind {
    S3,
    Google,
    Azure,
    Folder,
}

const SCHEMES: [(&str, StoreKind); 5] = [
    ("s3", StoreKind::S3),
    ("gs", StoreKind::Google),
    ("az", StoreKind::Azure),
    ("abfss", StoreKind::Azure),
    ("file", StoreKind::Folder),
];

#[derive(Debug)]
pub(crate) struct ArchiveSettings {
    pub(crate) kind: StoreKind,
    /// With no slash at the end.
    pub(crate) url: String,
    /// By the names that the store's client has for them, such as `access_key_id`.
    pub(crate) options: Vec<(String, SecretString)>,
}

impl ArchiveSettings {
    pub(super) fn read(table: &Table) -> Result<Option<Self>, ConfigError> {
        let Some((kind, url)) = table.get("archive.url", url)? else {
            table.refuse(
                OPTION_PREFIX,
                "needs `archive.url`; add that, or remove this",
            )?;
            return Ok(None);
        };
        let mut options = Vec::new();
        for &(name, schemes) in ARCHIVE_OPTIONS {
            let Some(value) = table.get(name, parse::secret)? else {
                continue;
            };
            if !SCHEMES
                .iter()
                .any(|it| it.1 == kind && schemes.contains(&it.0))
            {
                let problem = format!(
                    "is only for an `archive.url` of {}://; remove it",
                    schemes.join(":// or ")
                );
                return Err(table.error(name, problem));
            }
            options.push((name[OPTION_PREFIX.len()..].replace('.', "_"), value));
        }
        Ok(Some(Self { kind, url, options }))
    }

    /// What follows the bucket, with no slash at either end.
    pub(crate) fn prefix(&self) -> &str {
        self.url.splitn(4, '/').nth(3).unwrap_or("")
    }
}

fn url(text: &str) -> Parsed<(StoreKind, String)> {
    let form =
        "takes s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER";
    let (scheme, rest) = text.split_once("://").ok_or(form)?;
    let (scheme, rest) = (scheme.to_lowercase(), rest.trim_end_matches('/'));
    let (_, kind) = SCHEMES.into_iter().find(|it| it.0 == scheme).ok_or(form)?;
    let mut parts = rest.split('/');
    let bucket = parts.next().unwrap_or("");
    if rest.is_empty() || bucket.is_empty() != (kind == StoreKind::Folder) || bucket.contains(':') {
        return Err(form.into());
    }
    // The URL is written into the tables as it is, and engines disagree on what these mean there.
    if parts.any(|part| matches!(part, "" | "." | ".."))
        || rest.contains(|c: char| c.is_control() || "%?#*\\".contains(c))
    {
        return Err("takes a plain path, without `//`, `..` or any of % ? # * \\".into());
    }
    Ok((kind, format!("{scheme}://{rest}")))
}
