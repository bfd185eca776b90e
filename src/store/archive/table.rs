//! One topic's archive: its versions, and the files that they lead to.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use moka::future::Cache;
use parking_lot::Mutex;
use uuid::Uuid;

use super::bucket::{Bucket, gone};
use crate::format::archive::{
    ArchiveMetadata, AvroName, FileOutline, HINT_PATH, ListedManifest, METADATA_FOLDER,
    StoredManifest, metadata_path, read_list, version_of,
};
use crate::store::access::{AuthorizedTopic, TopicId};
use crate::store::error::Error;
use crate::store::tasks::blocking;

/// A file counts as present for so long after the store has said so. An erasure waits this out before it is done.
pub(in crate::store) const EXISTENCE_MAX_AGE: Duration = Duration::from_secs(1);
const IDLENESS: Duration = Duration::from_secs(3600);
/// A reader may be between the hint and the version that it names.
const KEPT_VERSIONS: u64 = 10;
const REQUESTS_AT_ONCE: usize = 16;
const MOST_REMEMBERED: u64 = 10_000;

/// Those of one cluster.
pub(in crate::store) struct Archives {
    pub bucket: Arc<Bucket>,
    open: moka::sync::Cache<TopicId, Arc<Archive>>,
    /// These three are by path.
    manifests: Cache<String, Arc<StoredManifest>>,
    outlines: Cache<String, Arc<[FileOutline]>>,
    sizes: Cache<String, u64>,
}

pub(in crate::store) struct Archive {
    pub bucket: Arc<Bucket>,
    /// Within the bucket.
    folder: String,
    /// Its URL.
    pub location: String,
    head: Mutex<Option<Arc<ArchiveMetadata>>>,
    /// Those who find a new version wait for one download of it.
    download: tokio::sync::Mutex<()>,
    manifests: Cache<String, Arc<StoredManifest>>,
    outlines: Cache<String, Arc<[FileOutline]>>,
    sizes: Cache<String, u64>,
}

impl Archives {
    pub fn new(bucket: Bucket, memory_bytes: u64) -> Self {
        Self {
            bucket: Arc::new(bucket),
            open: moka::sync::Cache::builder().time_to_idle(IDLENESS).build(),
            outlines: Cache::builder()
                .max_capacity(memory_bytes / 2)
                .time_to_idle(IDLENESS)
                .weigher(|path: &String, it: &Arc<[FileOutline]>| {
                    (path.len() + size_of_val(&**it)) as u32
                })
                .build(),
            manifests: Cache::builder()
                .max_capacity(memory_bytes / 2)
                .time_to_idle(IDLENESS)
                .weigher(|_, it: &Arc<StoredManifest>| it.size().try_into().unwrap_or(u32::MAX))
                .build(),
            sizes: Cache::builder()
                .max_capacity(MOST_REMEMBERED)
                .time_to_live(EXISTENCE_MAX_AGE)
                .build(),
        }
    }

    pub fn of(&self, topic: &AuthorizedTopic) -> Arc<Archive> {
        self.open.get_with(topic.id(), || {
            let folder = format!("{}/{}", topic.name(), Uuid::from_bytes(topic.id()));
            Arc::new(Archive {
                bucket: Arc::clone(&self.bucket),
                location: format!("{}/{folder}", self.bucket.url),
                folder,
                head: Mutex::default(),
                download: tokio::sync::Mutex::default(),
                manifests: self.manifests.clone(),
                outlines: self.outlines.clone(),
                sizes: self.sizes.clone(),
            })
        })
    }
}

impl Archive {
    /// That within the bucket, of a path within the table.
    pub fn path(&self, within: &str) -> String {
        format!("{}/{within}", self.folder)
    }

    /// The newest version that this gateway has seen.
    pub fn last_head(&self) -> Option<Arc<ArchiveMetadata>> {
        self.head.lock().clone()
    }

    /// The newest version, if there is any. Only a listing can tell: old versions are removed, so a slow writer may make one
    /// of them again, and the one after a known version may be missing.
    pub async fn head(&self) -> Result<Option<Arc<ArchiveMetadata>>, Error> {
        loop {
            let known = self.last_head().map(|it| it.version);
            let newest = self.versions().await?.into_iter().max();
            if newest < known {
                return Err(self.bucket.explain(format_args!(
                    "{} has lost versions; restore them, or restart the gateway to go on from what is left",
                    self.location
                )));
            }
            let _turn = self.download.lock().await;
            let head = self.last_head();
            let Some(newest) = newest.filter(|_| newest > head.as_ref().map(|it| it.version))
            else {
                return Ok(head);
            };
            if let Some(read) = self.version(newest).await? {
                return Ok(self.head.lock().insert(Arc::new(read)).clone().into());
            }
        }
    }

    pub async fn version(&self, version: u64) -> Result<Option<ArchiveMetadata>, Error> {
        match self
            .parsed(&metadata_path(version), move |bytes| {
                ArchiveMetadata::read(version, bytes)
            })
            .await
        {
            Err(Error::NoSuchKey(_)) => Ok(None),
            read => read.map(Some),
        }
    }

    /// Writes that version unless it exists, and gives the newest one after that. It also says whether that is known
    /// to be this one.
    pub async fn commit(
        &self,
        next: ArchiveMetadata,
    ) -> Result<(Arc<ArchiveMetadata>, bool), Error> {
        let (version, location) = (next.version, self.location.clone());
        let (bytes, next) = blocking(move || (next.to_bytes(&location), next)).await;
        if self
            .bucket
            .create(&self.path(&metadata_path(version)), bytes?)
            .await?
            && self.versions().await?.into_iter().max() == Some(version)
        {
            self.write_hint(version).await?;
            let _turn = self.download.lock().await;
            let mut head = self.head.lock();
            head.take_if(|known| known.version < version);
            return Ok((Arc::clone(head.get_or_insert_with(|| Arc::new(next))), true));
        }
        Ok((self.head().await?.ok_or_else(gone)?, false))
    }

    /// Removes old versions. It also mends the hint, which a writer that was slow or was killed may have left behind.
    pub async fn tidy_versions(&self) -> Result<(), Error> {
        let (hint, versions) = (
            self.bucket.get(&self.path(HINT_PATH)).await?,
            self.versions().await?,
        );
        let Some(&newest) = versions.iter().max() else {
            return Ok(());
        };
        if hint.is_none_or(|hint| hint != newest.to_string()) {
            self.write_hint(newest).await?;
        }
        let is_old = move |version: &u64| version.saturating_add(KEPT_VERSIONS) <= newest;
        let old = versions
            .into_iter()
            .filter(is_old)
            .map(|it| self.path(&metadata_path(it)));
        self.bucket.delete(old.collect()).await?;
        let is_useless = move |name: &str| version_of(name).as_ref().is_some_and(is_old);
        self.bucket
            .delete_unfinished(&self.path(METADATA_FOLDER), is_useless)
            .await
    }

    pub async fn list(&self, name: AvroName) -> Result<Vec<ListedManifest>, Error> {
        self.parsed(&name.path(), move |bytes| read_list(&name, bytes))
            .await
    }

    /// Those of a version's current snapshot.
    pub async fn manifests(&self, head: &ArchiveMetadata) -> Result<Vec<ListedManifest>, Error> {
        match head.snapshots.last() {
            Some(current) => self.list(current.list).await,
            None => Ok(Vec::new()),
        }
    }

    /// It may be remembered from before an erasure. Ask for its [size](Self::size) before showing any of its bounds.
    pub async fn manifest(&self, name: AvroName) -> Result<Arc<StoredManifest>, Error> {
        let path = name.path();
        let read = self.parsed(&path, move |bytes| {
            StoredManifest::read(&name, bytes).map(Arc::new)
        });
        (self.manifests.try_get_with(self.path(&path), read).await).map_err(Arc::unwrap_or_clone)
    }

    /// A load looks at all of an archive's files, and their manifests would not fit in memory.
    pub async fn outline(&self, name: AvroName) -> Result<Arc<[FileOutline]>, Error> {
        let read = async {
            Ok(self
                .manifest(name)
                .await?
                .entries
                .iter()
                .map(|it| it.file.outline())
                .collect())
        };
        (self
            .outlines
            .try_get_with(self.path(&name.path()), read)
            .await)
            .map_err(Arc::unwrap_or_clone)
    }

    pub fn forget_manifests(&self) {
        self.manifests.invalidate_all();
    }

    /// [`Error::NoSuchKey`] if the file is gone.
    pub async fn size(&self, within: &str) -> Result<u64, Error> {
        let path = self.path(within);
        let ask = async { self.bucket.size(&path).await?.ok_or_else(gone) };
        (self.sizes.try_get_with_by_ref(&path, ask).await).map_err(Arc::unwrap_or_clone)
    }

    pub fn read(
        &self,
        within: &str,
        range: Range<u64>,
    ) -> BoxStream<'static, Result<Bytes, Error>> {
        self.bucket.read(self.path(within), range)
    }

    pub async fn put(&self, name: AvroName, bytes: Bytes) -> Result<(), Error> {
        self.bucket.put(&self.path(&name.path()), bytes).await
    }

    pub(super) fn unreadable(&self, within: &str, cause: impl std::fmt::Display) -> Error {
        tracing::warn!(archive = self.location, file = within, %cause, "cannot read a file of the archive");
        Error::Internal(format!(
            "The archive's file {within} cannot be read: {cause}. Only Sakia may write there. Restore a file that was changed."
        ))
    }

    async fn versions(&self) -> Result<Vec<u64>, Error> {
        self.bucket
            .list(&self.path(METADATA_FOLDER), version_of)
            .await
    }

    async fn write_hint(&self, version: u64) -> Result<(), Error> {
        self.bucket
            .put(&self.path(HINT_PATH), version.to_string().into())
            .await
    }

    async fn parsed<T: Send + 'static>(
        &self,
        within: &str,
        parse: impl FnOnce(&[u8]) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let bytes = self
            .bucket
            .get(&self.path(within))
            .await?
            .ok_or_else(gone)?;
        (blocking(move || parse(&bytes)).await).map_err(|cause| self.unreadable(within, cause))
    }
}

/// Runs several requests at a time, and gives their answers in order.
pub(in crate::store) fn in_parallel<
    T,
    F: Future<Output = Result<T, Error>>,
    I: IntoIterator<Item = F>,
>(
    requests: I,
) -> impl Future<Output = Result<Vec<T>, Error>> + use<T, F, I> {
    stream::iter(Vec::from_iter(requests))
        .buffered(REQUESTS_AT_ONCE)
        .try_collect()
}
