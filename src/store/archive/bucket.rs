//! The requests that Sakia makes of an archive's store, and how they fail.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error as StoreError, GetOptions, ObjectStoreExt, PutMode};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::client::{self, StoreClient};
use crate::config::{ArchiveSettings, StoreKind};
use crate::store::error::Error;
use crate::store::tasks::blocking;

/// For a request that moves next to nothing.
const PATIENCE: Duration = Duration::from_secs(10);
/// A file is sent in one request, since parts would outlive a gateway that is killed. So it is read into memory, and this
/// bounds that.
const UPLOAD_BYTES: u32 = 64 << 20;
/// Files of all topics that are being written or wait for their upload. This bounds the disk space that a slow store costs.
const MOST_DRAFTS: usize = 32;

pub(in crate::store) struct Bucket {
    pub url: String,
    client: StoreClient,
    /// That of a `file://` URL.
    folder: Option<PathBuf>,
    uploads: Semaphore,
    drafts: Semaphore,
    has_passed: OnceCell<()>,
    /// The store's own words can name its address and its login, so only operators get them.
    last_fault: Mutex<Option<String>>,
}

/// Why a store failed its trial. Each message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub(in crate::store) enum Unfit {
    #[error("{0}")]
    Refused(String),
    /// A later try may work.
    #[error("{0}")]
    Away(String),
}

impl Bucket {
    pub fn open(
        settings: &ArchiveSettings,
        wrap: impl Fn(StoreClient) -> StoreClient,
    ) -> Result<Self, Unfit> {
        let client = client::open(settings).map_err(|error| {
            Unfit::Refused(format!(
                "cannot use the archive {}: {error}; check `archive.url` and `archive.options.*`",
                settings.url
            ))
        })?;
        Ok(Self {
            url: settings.url.clone(),
            client: wrap(client),
            folder: (settings.kind == StoreKind::Folder)
                .then(|| format!("/{}", settings.prefix()).into()),
            uploads: Semaphore::new(UPLOAD_BYTES as usize),
            drafts: Semaphore::new(MOST_DRAFTS),
            has_passed: OnceCell::new(),
            last_fault: Mutex::default(),
        })
    }

    /// Tries a write, and a second one that must fail, unless that has been seen to work.
    pub async fn verify(&self) -> Result<(), Unfit> {
        let trial = async {
            let silent = |_| {
                Unfit::Away(format!(
                    "the archive {} gives no answer; check its address",
                    self.url
                ))
            };
            timeout(PATIENCE, self.try_writing())
                .await
                .map_err(silent)?
        };
        self.has_passed.get_or_try_init(|| trial).await.copied()
    }

    async fn try_writing(&self) -> Result<(), Unfit> {
        let unfit = |error| {
            let why = format!(
                "cannot write to the archive {}: {error}; check that it exists, and that the login may read, write, list and delete there",
                self.url
            );
            match error {
                StoreError::PermissionDenied { .. }
                | StoreError::Unauthenticated { .. }
                | StoreError::NotFound { .. } => Unfit::Refused(why),
                _ => Unfit::Away(why),
            }
        };
        // No topic's name has a plus sign.
        let path = Path::from(format!("trial+{:016x}", rand::random::<u64>()));
        self.client
            .put(&path, "first".into())
            .await
            .map_err(unfit)?;
        let second = self
            .client
            .put_opts(&path, "second".into(), PutMode::Create.into())
            .await;
        self.client.delete(&path).await.map_err(unfit)?;
        match second {
            Err(StoreError::AlreadyExists { .. }) => Ok(()),
            _ => Err(Unfit::Refused(format!(
                "the store of the archive {} lacks conditional writes, without which gateways could overwrite each other's \
                 commits; upgrade it, or use one that honours If-None-Match",
                self.url
            ))),
        }
    }

    pub fn last_fault(&self) -> Option<String> {
        self.last_fault.lock().clone()
    }

    /// `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Bytes>, Error> {
        match self.if_present(self.client.get(&parse(path)?)).await? {
            Some(found) => Ok(Some(found.bytes().await.map_err(|it| self.explain(it))?)),
            None => Ok(None),
        }
    }

    pub async fn size(&self, path: &str) -> Result<Option<u64>, Error> {
        Ok(self
            .if_present(self.client.head(&parse(path)?))
            .await?
            .map(|it| it.size))
    }

    /// The request is made when the first bytes are wanted.
    pub fn read(
        self: &Arc<Self>,
        path: String,
        range: Range<u64>,
    ) -> BoxStream<'static, Result<Bytes, Error>> {
        let bucket = Arc::clone(self);
        let opened = async move {
            let (path, options) = (parse(&path)?, GetOptions::new().with_range(Some(range)));
            let found = bucket
                .if_present(bucket.client.get_opts(&path, options))
                .await?;
            Ok(found
                .ok_or_else(gone)?
                .into_stream()
                .map_err(move |it| bucket.explain(it)))
        };
        opened.try_flatten_stream().boxed()
    }

    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<(), Error> {
        let outcome = self.client.put(&parse(path)?, bytes.into()).await;
        outcome.map(drop).map_err(|it| self.explain(it))
    }

    /// To be held from before a file is written until it is uploaded.
    pub async fn place_for_draft(&self) -> Option<SemaphorePermit<'_>> {
        self.drafts.acquire().await.ok()
    }

    pub async fn upload(&self, path: &str, mut file: File, size: u64) -> Result<(), Error> {
        let _room = self
            .uploads
            .acquire_many(size.min(UPLOAD_BYTES.into()) as u32)
            .await;
        let bytes = blocking(move || {
            let mut bytes = Vec::with_capacity(size as usize);
            file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
            io::Result::Ok(bytes)
        });
        self.put(path, bytes.await?.into()).await
    }

    /// False if the object exists. That may be this very write's doing, if its first answer was lost.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Error> {
        match self
            .client
            .put_opts(&parse(path)?, bytes.into(), PutMode::Create.into())
            .await
        {
            Ok(_) => Ok(true),
            Err(StoreError::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// What `pick` makes of the names of a folder's files.
    pub async fn list<T>(
        &self,
        folder: &str,
        mut pick: impl FnMut(&str) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let (mut listing, mut picked) = (self.client.list(Some(&parse(folder)?)), Vec::new());
        while let Some(object) = self
            .in_good_time(listing.try_next())
            .await?
            .map_err(|it| self.explain(it))?
        {
            picked.extend(object.location.filename().and_then(&mut pick));
        }
        Ok(picked)
    }

    pub async fn delete(&self, paths: Vec<String>) -> Result<(), Error> {
        let paths = stream::iter(paths).map(|path| Ok(Path::parse(path)?));
        let mut outcomes = self.client.delete_stream(paths.boxed());
        while let Some(outcome) = outcomes.next().await {
            self.if_present(std::future::ready(outcome)).await?;
        }
        Ok(())
    }

    /// On a disk, a write that was killed leaves a file `NAME#1`, which no listing shows. This removes those that `is_useless`
    /// says so of.
    pub async fn delete_unfinished(
        &self,
        folder: &str,
        is_useless: impl Fn(&str) -> bool + Send + 'static,
    ) -> Result<(), Error> {
        let Some(folder) = self.folder.as_ref().map(|root| root.join(folder)) else {
            return Ok(());
        };
        let outcome = blocking(move || {
            for entry in fs::read_dir(folder).into_iter().flatten() {
                let entry = entry?;
                let name = entry.file_name();
                if (name.to_str().and_then(|it| it.split_once('#')))
                    .is_some_and(|(name, _)| is_useless(name))
                {
                    fs::remove_file(entry.path())?;
                }
            }
            io::Result::Ok(())
        });
        outcome.await.map_err(|it| self.explain(it))
    }

    async fn if_present<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>, Error> {
        match self.in_good_time(request).await? {
            Ok(answer) => Ok(Some(answer)),
            Err(StoreError::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    async fn in_good_time<T>(&self, request: impl Future<Output = T>) -> Result<T, Error> {
        (timeout(PATIENCE, request).await)
            .map_err(|_| self.explain(format_args!("no answer within {PATIENCE:?}")))
    }

    pub(super) fn explain(&self, cause: impl Display) -> Error {
        let cause = cause.to_string();
        tracing::warn!(archive = self.url, cause, "a request to the archive failed");
        *self.last_fault.lock() = Some(cause);
        Error::Unavailable(AWAY.into())
    }

    /// The error with the store's own words, if it is the store's.
    pub fn for_operators(&self, error: &Error) -> String {
        match self.last_fault().filter(|_| error.to_string() == AWAY) {
            Some(cause) => format!("A request to {} failed: {cause}", self.url),
            None => error.to_string(),
        }
    }
}

const AWAY: &str = "The store of this topic's archive gives no usable answer. Try again later. An operator finds the cause \
                    with `sakia admin archive-status`.";

fn parse(path: &str) -> Result<Path, Error> {
    Path::parse(path).map_err(|error| Error::Internal(error.to_string()))
}

pub(super) fn gone() -> Error {
    Error::NoSuchKey("The archive no longer has this file: it was erased, or its snapshots have expired. Load the table again.".into())
}
