//! Writes tables' metadata files, and keeps the recent ones in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use moka::future::Cache;
use moka::policy::EvictionPolicy;

use super::manifests::{
    Group, any_leader, bounds_of, changed, groups, with_starts, write_manifest,
};
use super::parts::Parts;
use super::unmeasured::{Unmeasured, write_list};
use crate::format::{Listing, Manifest, ManifestName, SchemaUsage, Snapshot, Span, Table};
use crate::kafka::Bounds;
use crate::store::columns::{Columns, location};
use crate::store::error::Error;
use crate::store::indexing::{Contents, Coverage, Measuring, Progress, retrying};
use crate::store::keys::TableContent;
use crate::store::objects::{Objects, Trust};
use crate::store::state::{DeleteList, State, TablePart, UnmeasuredList};
use crate::store::tasks::blocking;
use crate::store::view::{Fingerprint, View};

/// An engine reads a snapshot's files at once, and a growing topic gets a new snapshot with each load.
const IDLENESS: Duration = Duration::from_secs(45);
/// After this, only what the index can still account for is served.
const LIFETIME: Duration = Duration::from_secs(3600);

const BYTES_PER_DESCRIPTION: usize = 256;

/// The manifests of one snapshot, by what they were written of.
#[derive(Default)]
pub(super) struct Written {
    measured: HashMap<Group, Manifest>,
    /// By the hash of their list.
    unmeasured: HashMap<i64, Manifest>,
}

/// Each cache is keyed by a view, and by a path or a hash within it.
pub(super) struct MetadataFiles {
    pub parts: Parts,
    /// With them are the manifest lists that were deferred.
    manifests: Cache<(Fingerprint, String), Bytes>,
    snapshots: Cache<(Fingerprint, i64), Arc<Snapshot>>,
    columns: Cache<(Fingerprint, i64), Columns>,
    /// What each list of archived files came to, with the index's generation from before it was stored.
    pub archived: Cache<(Fingerprint, i64), (Option<Manifest>, u64)>,
}

/// A cache of at most `bytes`, in which a value takes as many as `size` says.
pub(super) fn within<K, V>(bytes: u64, idleness: Duration, size: fn(&V) -> usize) -> Cache<K, V>
where
    K: Eq + std::hash::Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    Cache::builder()
        .max_capacity(bytes)
        .time_to_live(LIFETIME)
        .time_to_idle(idleness)
        .eviction_policy(EvictionPolicy::lru())
        .weigher(move |_, value| size(value).try_into().unwrap_or(u32::MAX))
        .build()
}

impl MetadataFiles {
    pub fn new(memory_bytes: u64, state: &State) -> Self {
        Self {
            parts: Parts::new(state),
            manifests: within(memory_bytes / 2, IDLENESS, Bytes::len),
            snapshots: within(memory_bytes / 4, IDLENESS, |snapshot| snapshot.size()),
            columns: within(memory_bytes / 4, IDLENESS, |columns| columns.table.size()),
            archived: within(memory_bytes / 8, LIFETIME, |_| BYTES_PER_DESCRIPTION),
        }
    }

    pub async fn free_expired(&self) {
        self.manifests.run_pending_tasks().await;
        self.snapshots.run_pending_tasks().await;
        self.columns.run_pending_tasks().await;
        self.archived.run_pending_tasks().await;
    }

    /// Writes the manifests of what is measured and of what is not. The `earlier` ones that still fit are taken as they are;
    /// they must be of the same table schema.
    pub async fn write_manifests(
        &self,
        measuring: Measuring<'_>,
        columns: &Columns,
        (bounds, coverage, unmeasured): (&[Bounds], &Coverage, &Unmeasured),
        earlier: &Written,
    ) -> Result<(Listing, Written), Error> {
        let (view, at_once) = (measuring.view, measuring.objects.permits.count());
        let of_lists: Vec<_> = stream::iter(unmeasured.lists.clone())
            .map(|(hash, list)| self.manifest_of_list(view, &columns.table, (hash, list), earlier))
            .buffered(at_once)
            .try_collect()
            .await?;
        let of_groups: Vec<_> = stream::iter(groups(coverage))
            .map(|group| self.manifest_of_group(measuring, columns, group, (coverage, earlier)))
            .buffered(at_once)
            .try_collect()
            .await?;
        let (of_groups, replaced): (Vec<_>, Vec<_>) = of_groups.into_iter().unzip();
        let replaced: HashMap<_, _> = replaced.into_iter().flatten().collect();
        check_consistent(measuring, bounds, coverage, &replaced).await?;
        // What is unmeasured is mostly older, and so nearer to retention.
        let manifests =
            (of_lists.iter().map(|(_, it)| it)).chain(of_groups.iter().map(|(_, it)| it));
        let listing = Listing::Manifests {
            manifests: manifests.cloned().collect(),
            guarded: unmeasured.partitions(),
            keyless_records: None,
        };
        let written = Written {
            measured: of_groups.into_iter().collect(),
            unmeasured: of_lists.into_iter().collect(),
        };
        Ok((listing, written))
    }

    /// Keeps a snapshot at hand that has just been given to an engine.
    pub async fn keep(&self, view: &View, snapshot: &Arc<Snapshot>) {
        let key = (view.fingerprint(), snapshot.id);
        self.snapshots.insert(key, Arc::clone(snapshot)).await;
    }

    /// Likewise for manifests that the index may not be able to account for by the time that an engine asks.
    pub async fn keep_manifests(&self, view: &View, all: &[(Manifest, Bytes)]) {
        for (manifest, bytes) in all {
            (self
                .manifests
                .insert((view.fingerprint(), manifest.path.clone()), bytes.clone()))
            .await;
        }
    }

    pub async fn delete_list(&self, view: &Arc<View>, hash: i64) -> Result<Arc<DeleteList>, Error> {
        match self.parts.get(view, hash).await? {
            Some(TablePart::DeleteList(list)) => Ok(list),
            _ => Err(changed(view)),
        }
    }

    /// It holds no values, and so is served whatever has become of the records.
    pub async fn delete_manifest(
        &self,
        view: &Arc<View>,
        path: &str,
        hash: i64,
    ) -> Result<Bytes, Error> {
        self.written(view, path, async {
            let list = self.delete_list(view, hash).await?;
            let table = self.columns(view, list.schema_key).await?.table;
            let (manifest, bytes) =
                blocking(move || table.delete_manifest(hash, &list.files)).await?;
            Ok((manifest.path, bytes))
        })
        .await
    }

    /// Likewise.
    pub async fn delete_file(
        &self,
        view: &Arc<View>,
        path: &str,
        hash: i64,
    ) -> Result<Bytes, Error> {
        self.written(view, path, async {
            let Some(TablePart::Deletes(deletes)) = self.parts.get(view, hash).await? else {
                return Err(changed(view));
            };
            let location = location(view);
            Ok((
                path.to_owned(),
                blocking(move || deletes.file(&location)).await?,
            ))
        })
        .await
    }

    /// The manifest as its snapshot had it. [`Error::NoSuchKey`] if its records have changed since.
    pub async fn manifest(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        name: &ManifestName,
    ) -> Result<Bytes, Error> {
        self.written(view, &name.to_string(), async {
            let columns = self.columns(view, name.schema_key).await?;
            let spans = name.parts.iter().map(|part| part.span.clone()).collect();
            let (manifest, bytes, _) = write_manifest(objects, view, &columns, spans).await?;
            Ok((manifest.path, bytes))
        })
        .await
    }

    /// It holds no values, and so is served whatever has become of the records.
    pub async fn unmeasured_manifest(
        &self,
        view: &Arc<View>,
        path: &str,
        hash: i64,
    ) -> Result<Bytes, Error> {
        self.written(view, path, async {
            let Some(TablePart::Unmeasured(list)) = self.parts.get(view, hash).await? else {
                return Err(changed(view));
            };
            let table = self.columns(view, list.schema_key).await?.table;
            let (manifest, bytes) = blocking(move || write_list(&table, hash, &list)).await?;
            Ok((manifest.path, bytes))
        })
        .await
    }

    /// Measures all of a snapshot whose manifest list at `path` was deferred.
    pub async fn deferred_list(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        id: i64,
        path: &str,
    ) -> Result<Bytes, Error> {
        self.written(view, path, async {
            let Some(TablePart::Snapshot {
                offsets,
                leader_epochs,
                schema_key,
                listing: Some(Listing::Deferred(mut manifests)),
                ..
            }) = self.parts.get(view, id).await?
            else {
                return Err(changed(view));
            };
            let (columns, bounds) = (
                self.columns(view, schema_key).await?,
                bounds_of(offsets, leader_epochs),
            );
            let (progress, _pass) = (Progress::default(), objects.passes().begin(view));
            let measuring = Measuring::for_table(objects, view, Trust::IfFresh, &progress);
            let (listing, usage) = retrying(|| self.list_all(measuring, &columns, &bounds)).await?;
            columns.require_for(view, &usage).await?;
            manifests.extend_from_slice(listing.manifests());
            Ok((
                path.to_owned(),
                columns.table.manifest_list(id, &manifests)?,
            ))
        })
        .await
    }

    /// The snapshot as it was loaded. [`Error::NoSuchKey`] if it is unknown, or its records have changed since.
    pub async fn snapshot(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        id: i64,
    ) -> Result<Arc<Snapshot>, Error> {
        let write = self.write_again(objects, view, id);
        shared_answer(
            self.snapshots
                .try_get_with((view.fingerprint(), id), write)
                .await,
        )
    }

    pub async fn columns(&self, view: &Arc<View>, schema_key: i64) -> Result<Columns, Error> {
        let compile = async {
            match self.parts.get(view, schema_key).await? {
                Some(TablePart::Schema(usage)) => Columns::new(view, *usage, &[]).await,
                _ => Err(changed(view)),
            }
        };
        shared_answer(
            self.columns
                .try_get_with((view.fingerprint(), schema_key), compile)
                .await,
        )
    }

    /// The view that renders a table's file with this `content`.
    pub async fn view_of(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        content: TableContent,
    ) -> Result<Arc<View>, Error> {
        let Some(schema_key) = content.converted_to else {
            return Ok(Arc::clone(view));
        };
        if !self.columns.contains_key(&(view.fingerprint(), schema_key)) {
            // Another gateway may only just have made the load.
            self.parts.get_shared(objects, view, schema_key).await?;
        }
        Ok(view.converting_to(&self.columns(view, schema_key).await?.table))
    }

    /// The file at `path`. `write` gives its bytes, and the path that they have.
    pub async fn written(
        &self,
        view: &View,
        path: &str,
        write: impl Future<Output = Result<(String, Bytes), Error>>,
    ) -> Result<Bytes, Error> {
        let write = Box::pin(async {
            let (own_path, bytes) = write.await?;
            (own_path == path)
                .then_some(bytes)
                .ok_or_else(|| changed(view))
        });
        shared_answer(
            self.manifests
                .try_get_with((view.fingerprint(), path.to_owned()), write)
                .await,
        )
    }

    async fn manifest_of_list(
        &self,
        view: &View,
        table: &Arc<Table>,
        (hash, list): (i64, Arc<UnmeasuredList>),
        earlier: &Written,
    ) -> Result<(i64, Manifest), Error> {
        if let Some(kept) = earlier.unmeasured.get(&hash) {
            return Ok((hash, kept.clone()));
        }
        let table = Arc::clone(table);
        let (manifest, bytes) = blocking(move || write_list(&table, hash, &list)).await?;
        (self
            .manifests
            .insert((view.fingerprint(), manifest.path.clone()), bytes))
        .await;
        Ok((hash, manifest))
    }

    /// A refresh in the background may have replaced pieces since they were summarized, and a large table would never load
    /// if that failed it. So this also gives the spans whose contents it found replaced.
    async fn manifest_of_group(
        &self,
        Measuring { objects, view, .. }: Measuring<'_>,
        columns: &Columns,
        spans: Vec<(Span, Contents)>,
        (coverage, earlier): (&Coverage, &Written),
    ) -> Result<((Group, Manifest), Vec<(Span, Contents)>), Error> {
        let key = |manifest: &Manifest| (view.fingerprint(), manifest.path.clone());
        let mut group = Group::from_iter(spans.iter().map(|(span, it)| (span.clone(), it.hash)));
        // The index may not be able to account for an overdue manifest by the time that an engine asks for it.
        if let Some(kept) = earlier.measured.get(&group)
            && (!coverage.is_overdue || self.manifests.get(&key(kept)).await.is_some())
        {
            return Ok(((group, kept.clone()), Vec::new()));
        }
        let wanted = spans.iter().map(|(span, _)| span.clone()).collect();
        let (manifest, bytes, found) = write_manifest(objects, view, columns, wanted).await?;
        let mut replaced = Vec::new();
        for (((span, expected), found), (_, hash)) in spans.into_iter().zip(found).zip(&mut group) {
            if found.hash != expected.hash {
                if !found.can_replace(&expected) {
                    return Err(changed(view));
                }
                *hash = found.hash;
                replaced.push((span, found));
            }
        }
        self.manifests.insert(key(&manifest), bytes).await;
        Ok(((group, manifest), replaced))
    }

    /// The manifests of all pieces within `bounds`, and the schemas that those use.
    async fn list_all(
        &self,
        measuring: Measuring<'_>,
        columns: &Columns,
        bounds: &[Bounds],
    ) -> Result<(Listing, SchemaUsage), Error> {
        let measuring = measuring.converting_to(columns);
        let mut coverage = measuring.topic(bounds, &Coverage::default()).await?;
        let parts = (bounds, &coverage, &Unmeasured::default());
        let (listing, _) =
            (self.write_manifests(measuring, columns, parts, &Written::default())).await?;
        if measuring.trust != Trust::Always {
            measuring.share(&mut coverage).await?;
        }
        Ok((listing, coverage.usage()))
    }

    async fn write_again(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        id: i64,
    ) -> Result<Arc<Snapshot>, Error> {
        let Some(TablePart::Snapshot {
            offsets,
            starts,
            schema_key,
            listing,
            ..
        }) = self.parts.get(view, id).await?
        else {
            return Err(changed(view));
        };
        let (columns, progress) = (self.columns(view, schema_key).await?, Progress::default());
        let measuring = Measuring::for_table(objects, view, Trust::Always, &progress);
        let listing = match listing {
            Some(listing) => listing,
            None => {
                (self.list_all(measuring, &columns, &any_leader(offsets.clone())))
                    .await?
                    .0
            }
        };
        let snapshot = blocking(move || {
            columns
                .table
                .snapshot(with_starts(offsets, &starts), &listing)
        })
        .await?;
        (snapshot.id == id)
            .then(|| Arc::new(snapshot))
            .ok_or_else(|| changed(view))
    }
}

/// Fails if compaction may have left a `coverage` with a deleted key or without a live one, where the `replaced` spans have
/// other contents by now.
pub(super) async fn check_consistent(
    measuring: Measuring<'_>,
    bounds: &[Bounds],
    coverage: &Coverage,
    replaced: &HashMap<Span, Contents>,
) -> Result<(), Error> {
    if !replaced.is_empty() && coverage.is_torn(replaced) {
        return Err(changed(measuring.view));
    }
    if measuring.trust == Trust::Always {
        return Ok(());
    }
    let summarized = (coverage.spans.iter()).map(|(span, it)| (span.partition, &it.contents));
    let all = summarized.chain(replaced.iter().map(|(span, it)| (span.partition, it)));
    measuring
        .require_successors(bounds, Vec::from_iter(all))
        .await
}

/// Concurrent requests share one writing. A refusal was meant for whoever began it, so the others ask again, afresh.
fn shared_answer<T>(answer: Result<T, Arc<Error>>) -> Result<T, Error> {
    answer.map_err(|error| match Arc::unwrap_or_clone(error) {
        Error::Denied(reason) | Error::LoginRefused(reason) => Error::NoSuchKey(reason),
        other => other,
    })
}
