//! A table's snapshot: its metadata, and its manifest lists.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::deletes::guard;
use super::manifest::{
    self, Content, DataFile, GUARDED_SEQUENCE_NUMBER, Manifest, SEQUENCE_NUMBER,
};
use super::manifest_list;
use super::paths::{self, Unreadable};
use super::schema::{PARTITION_FIELD_ID, Spec};
use super::statistics::{EARLIEST_MS, Statistics};
use super::table::{Table, positive_hash, unreadable_file};

pub(crate) const PAST_SNAPSHOT_ID: i64 = 1;

/// What a snapshot lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Listing {
    Manifests {
        manifests: Vec<Manifest>,
        /// The partitions that have unmeasured files.
        guarded: Vec<i32>,
        /// How many records a table of newest values has left out for having no key.
        keyless_records: Option<u64>,
    },
    /// Its manifest list is written only if it is asked for, since its readers mostly have their scans planned. It begins
    /// with these manifests, which are of the archive.
    Deferred(Vec<Manifest>),
}

impl Listing {
    /// Those that are known without measuring more.
    pub fn manifests(&self) -> &[Manifest] {
        match self {
            Self::Manifests { manifests, .. } | Self::Deferred(manifests) => manifests,
        }
    }

    pub fn put_first(&mut self, older: impl Iterator<Item = Manifest>) {
        let (Self::Manifests { manifests, .. } | Self::Deferred(manifests)) = self;
        manifests.splice(..0, older);
    }
}

/// The files of one snapshot, except the manifests of its records, which the store caches one by one.
pub(crate) struct Snapshot {
    pub id: i64,
    location: String,
    /// The table's metadata, in which the snapshot's time is still to be filled in.
    metadata: Value,
    /// The manifest lists and the past snapshot's manifests, by path.
    files: BTreeMap<String, Bytes>,
    size: usize,
}

impl Table {
    /// What is served for a manifest list of a snapshot that cannot be written again, and for that list's manifests.
    pub fn list_stand_in(&self, id: i64, path: &str) -> io::Result<Option<Bytes>> {
        let (list, mut manifests) = self.unreadable_list(id, Unreadable::Gone)?;
        manifests.append(&mut self.unreadable_list(id, Unreadable::Past)?.1);
        Ok((paths::is_manifest_list(path).then_some(list)).or_else(|| manifests.remove(path)))
    }

    /// The path of the past's manifest list in a table that has a history, and all files of that snapshot by their paths.
    pub fn past(&self) -> io::Result<(String, BTreeMap<String, Bytes>)> {
        let (list, mut files) = self.unreadable_list(PAST_SNAPSHOT_ID, Unreadable::Expired)?;
        let path = paths::manifest_list(PAST_SNAPSHOT_ID, &list);
        files.insert(path.clone(), list);
        Ok((path, files))
    }

    /// A manifest list from which no query can be answered, and its manifests by path.
    fn unreadable_list(
        &self,
        id: i64,
        why: Unreadable,
    ) -> io::Result<(Bytes, BTreeMap<String, Bytes>)> {
        let (mut by_path, mut manifests) = (BTreeMap::new(), Vec::new());
        for (content, suffix, rows) in [(Content::Data, "", 2), (Content::Deletes, "-deletes", 1)] {
            let files = [unreadable_file(why.path(suffix), rows)];
            let bytes = manifest::write(&self.location, &self.schema, content, &files, None)?;
            let path = paths::unreadable_manifest(id, &bytes);
            manifests.push(Manifest::new(path.clone(), content, &files, &bytes));
            by_path.insert(path, bytes);
        }
        let list = manifest_list::of_all(
            &self.location,
            PAST_SNAPSHOT_ID,
            GUARDED_SEQUENCE_NUMBER,
            &manifests,
        );
        Ok((list?, by_path))
    }

    /// `offsets` has an entry for each partition.
    pub fn snapshot(&self, offsets: Vec<Range<i64>>, listing: &Listing) -> io::Result<Snapshot> {
        let described = (
            self.uuid.as_bytes(),
            &self.location,
            self.schema_key(),
            &offsets,
            listing,
        );
        let id = positive_hash(&postcard::to_stdvec(&described).map_err(io::Error::other)?);
        let (past, mut files) = self.unreadable_list(id, Unreadable::Past)?;
        let present = match listing {
            Listing::Deferred(_) => None,
            Listing::Manifests {
                manifests, guarded, ..
            } => {
                let mut manifests = manifests.clone();
                if !guarded.is_empty() {
                    let (manifest, bytes) = self.guard_manifest(id, guarded)?;
                    files.insert(manifest.path.clone(), bytes);
                    manifests.push(manifest);
                }
                Some(self.manifest_list(id, &manifests)?)
            }
        };
        let lists = [present, Some(past)].map(|bytes| {
            let path = paths::manifest_list(id, bytes.as_deref().unwrap_or_default());
            files.extend(bytes.map(|bytes| (path.clone(), bytes)));
            self.url(&path)
        });
        Ok(Snapshot {
            id,
            location: self.location.clone(),
            metadata: self.metadata(id, self.summary(&offsets, listing), lists),
            size: self.size() + files.values().map(Bytes::len).sum::<usize>(),
            files,
        })
    }

    pub fn manifest_list(&self, id: i64, manifests: &[Manifest]) -> io::Result<Bytes> {
        manifest_list::of_all(&self.location, id, SEQUENCE_NUMBER, manifests)
    }

    fn guard_manifest(&self, id: i64, partitions: &[i32]) -> io::Result<(Manifest, Bytes)> {
        let files = Vec::from_iter(partitions.iter().map(|&partition| DataFile {
            path: paths::guard(partition),
            partition: Some(partition),
            size: guard().len() as u64,
            rows: 1,
            statistics: Statistics::Exact(&[]),
        }));
        let bytes = manifest::write(&self.location, &self.schema, Content::Deletes, &files, None)?;
        let path = paths::guard_manifest(id, &bytes);
        Ok((Manifest::new(path, Content::Deletes, &files, &bytes), bytes))
    }

    /// Some engines answer from the totals, so there are none unless they are exact.
    fn summary(&self, offsets: &[Range<i64>], listing: &Listing) -> Value {
        let mut summary = json!({"operation": "append"});
        if let Listing::Manifests { manifests, .. } = listing
            && manifests.iter().all(|manifest| manifest.is_measured)
        {
            let totals = |content| {
                let of_content = || manifests.iter().filter(|it| it.content == content);
                let parts: [fn(&Manifest) -> u64; 2] = [|it| it.files, |it| it.rows];
                parts.map(|part| of_content().map(part).sum::<u64>().to_string())
            };
            let ([files, records], [delete_files, deletes]) =
                (totals(Content::Data), totals(Content::Deletes));
            let bytes = manifests
                .iter()
                .map(|it| it.data_bytes)
                .sum::<u64>()
                .to_string();
            summary = json!({
                "operation": "append",
                "added-data-files": files, "added-records": records, "added-files-size": bytes,
                "total-data-files": files, "total-records": records, "total-files-size": bytes,
                "total-delete-files": delete_files, "total-position-deletes": deletes, "total-equality-deletes": "0",
            });
            if delete_files != "0" {
                summary["operation"] = "overwrite".into();
                summary["added-delete-files"] = delete_files.into();
                summary["added-position-deletes"] = deletes.into();
            }
        }
        if let Listing::Manifests {
            keyless_records: Some(count),
            ..
        } = listing
        {
            summary["sakia.keyless.records"] = count.to_string().into();
        }
        let offsets: Value = (offsets.iter().enumerate())
            .map(|(partition, offsets)| {
                (partition.to_string(), json!([offsets.start, offsets.end]))
            })
            .collect();
        summary["sakia.offsets"] = offsets.to_string().into();
        summary["sakia.topic.id"] = self.uuid.to_string().into();
        summary
    }

    fn metadata(&self, id: i64, summary: Value, [list, past_list]: [String; 2]) -> Value {
        let schema = &self.schema;
        json!({
            "format-version": 2,
            "table-uuid": self.own_uuid().to_string(),
            "location": self.location,
            "last-sequence-number": SEQUENCE_NUMBER,
            "last-column-id": schema.last_column_id,
            "current-schema-id": schema.id,
            "schemas": [schema.json],
            "default-spec-id": Spec::ByPartition as i32,
            "partition-specs": schema.partition_specs(),
            "last-partition-id": PARTITION_FIELD_ID,
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "properties": {"write.format.default": "parquet"},
            "current-snapshot-id": id,
            "refs": {"main": {"snapshot-id": id, "type": "branch"}},
            "snapshots": [{
                "snapshot-id": id,
                "sequence-number": SEQUENCE_NUMBER,
                "manifest-list": list,
                "schema-id": schema.id,
                "summary": summary,
            }, {
                "snapshot-id": PAST_SNAPSHOT_ID,
                "sequence-number": GUARDED_SEQUENCE_NUMBER,
                "timestamp-ms": EARLIEST_MS,
                "manifest-list": past_list,
                "schema-id": schema.id,
                "summary": {"operation": "overwrite"},
            }],
            "snapshot-log": [
                {"snapshot-id": PAST_SNAPSHOT_ID, "timestamp-ms": EARLIEST_MS},
                {"snapshot-id": id},
            ],
            "metadata-log": [],
        })
    }
}

impl Snapshot {
    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The URL and the content of the table's metadata file, in which the snapshot has this time.
    pub fn metadata_file(&self, timestamp_ms: i64) -> (String, Bytes) {
        let mut metadata = self.metadata.clone();
        metadata["last-updated-ms"] = timestamp_ms.into();
        metadata["snapshots"][0]["timestamp-ms"] = timestamp_ms.into();
        metadata["snapshot-log"][1]["timestamp-ms"] = timestamp_ms.into();
        let url = format!(
            "{}/{}",
            self.location,
            paths::metadata(self.id, timestamp_ms)
        );
        (url, metadata.to_string().into())
    }

    /// Whether `path` is the manifest list that was left for later.
    pub fn has_deferred(&self, path: &str) -> bool {
        let url = format!("{}/{path}", self.location);
        self.metadata["snapshots"][0]["manifest-list"] == url && !self.files.contains_key(path)
    }

    /// Gateways may give one snapshot different times, so a metadata file's name says which it has.
    pub fn file(&self, path: &str) -> Option<Bytes> {
        self.files.get(path).cloned().or_else(|| {
            let (_, timestamp_ms) = paths::numbers_in(path)?;
            (paths::metadata(self.id, timestamp_ms) == path)
                .then(|| self.metadata_file(timestamp_ms).1)
        })
    }
}
