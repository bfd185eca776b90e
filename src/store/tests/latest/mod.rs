//! Tables of each key's newest value.

mod debezium;
mod keys;
mod upkeep;

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::engine::{key_of, parquet_rows, reader, scan_of};
use super::*;
use crate::store::{Planned, TableName};

pub(super) const LATEST: TableName = TableName {
    topic: "t",
    kind: TableKind::Latest,
};

pub(super) async fn load(user: &Session) -> Result<Json, Error> {
    let table = user.load_table(LATEST, reader(Accepts::Unmeasured)).await?;
    Ok(serde_json::from_slice(&table.metadata).unwrap())
}

/// A data file, and the delete files that apply to it.
type Task = (Json, Vec<Json>);

/// Checks what the file is said to be.
async fn bytes_of(user: &Session, url: &Json, size: &Json) -> Result<Vec<u8>, Error> {
    let bucket = url.as_str().unwrap().split('/').nth(2).unwrap();
    let (object, bytes) = download_from(user, bucket, key_of(url)).await?;
    assert!(size.is_null() || (*size == object.size && *size == bytes.len()));
    Ok(bytes)
}

async fn listed_tasks(user: &Session, metadata: &Json) -> Result<Vec<Task>, Error> {
    let avro = async |url: &Json, size: &Json| {
        let bytes = bytes_of(user, url, size).await?;
        let records = apache_avro::Reader::new(&bytes[..]).unwrap();
        Ok::<Vec<Json>, Error>(records.map(|it| it.unwrap().try_into().unwrap()).collect())
    };
    let mut files = Vec::new();
    for manifest in avro(&metadata["snapshots"][0]["manifest-list"], &Json::Null).await? {
        let entries = avro(&manifest["manifest_path"], &manifest["manifest_length"]).await?;
        files.extend(entries.into_iter().map(|mut it| it["data_file"].take()));
    }
    let (data, deletes): (Vec<_>, Vec<_>) = files.into_iter().partition(|it| it["content"] == 0);
    let task = |file: Json| {
        let own = deletes
            .iter()
            .filter(|it| it["partition"] == file["partition"]);
        let own = own.cloned().collect();
        (file, own)
    };
    Ok(data.into_iter().map(task).collect())
}

async fn planned_tasks(user: &Session, metadata: &Json) -> Result<Vec<Task>, Error> {
    let scan = scan_of(metadata["current-snapshot-id"].as_i64(), None);
    let Planned::Done { files, .. } = user.plan_scan(LATEST, scan, None).await? else {
        panic!("a client that cannot poll was told to");
    };
    let described = |file: &crate::store::PlannedFile| json!({"file_path": file.url, "file_size_in_bytes": file.size, "record_count": file.rows});
    let tasks = (files.iter()).map(|file| {
        (
            described(file),
            file.deletes.iter().map(|it| described(it)).collect(),
        )
    });
    Ok(tasks.collect())
}

/// The rows that are not deleted, in the order of their partitions and offsets. The snapshot's files come from a plan, or from its manifests.
pub(super) async fn rows(
    user: &Session,
    metadata: &Json,
    by_plan: bool,
) -> Result<Vec<Json>, Error> {
    let tasks = match by_plan {
        true => planned_tasks(user, metadata).await?,
        false => listed_tasks(user, metadata).await?,
    };
    let read = async |file: &Json| {
        let rows =
            parquet_rows(bytes_of(user, &file["file_path"], &file["file_size_in_bytes"]).await?);
        assert_eq!(file["record_count"], rows.len());
        Ok::<_, Error>(rows)
    };
    let (mut all, mut deleted) = (Vec::new(), std::collections::HashMap::new());
    for (file, deletes) in &tasks {
        for delete in deletes {
            if !deleted.contains_key(&delete["file_path"]) {
                let place = |row: Json| {
                    (
                        row["file_path"].as_str().unwrap().to_owned(),
                        row["pos"].as_u64().unwrap(),
                    )
                };
                let places = Vec::from_iter(read(delete).await?.into_iter().map(place));
                assert!(places.is_sorted(), "Iceberg demands that order");
                deleted.insert(&delete["file_path"], HashSet::<_>::from_iter(places));
            }
        }
        for (position, row) in (0..).zip(read(file).await?) {
            let place = (file["file_path"].as_str().unwrap().to_owned(), position);
            if !deletes
                .iter()
                .any(|it| deleted[&it["file_path"]].contains(&place))
            {
                all.push(row);
            }
        }
    }
    all.sort_by_key(|row| {
        (
            row["kafka_partition"].as_i64(),
            row["kafka_offset"].as_i64(),
        )
    });
    Ok(all)
}

fn cells(rows: &[Json], columns: &[&str]) -> Json {
    let row = |row: &Json| match columns {
        [one] => row[one].clone(),
        _ => columns.iter().map(|name| row[name].clone()).collect(),
    };
    rows.iter().map(row).collect()
}

impl Rig {
    /// These columns of a new load's rows, on which its manifests and a plan must agree.
    async fn latest(&self, columns: &[&str]) -> Json {
        let metadata = load(&self.user).await.unwrap();
        let listed = rows(&self.user, &metadata, false).await.unwrap();
        assert_eq!(listed, rows(&self.user, &metadata, true).await.unwrap());
        cells(&listed, columns)
    }

    fn set(&self, partition: i32, key: &str, value: &str) {
        self.send(partition, Message::new(value).key(key));
    }

    fn send(&self, partition: i32, message: Message) {
        self.cluster.produce("t", partition, &[message]);
    }
}

/// Registers the schema, and frames the datum as Confluent does.
fn framed(
    registry: &sim::Registry,
    subject: &str,
    kind: &'static str,
    schema: &str,
    datum: &[u8],
) -> Vec<u8> {
    let id = registry.register(subject, kind, schema, &[]);
    [&[0][..], &id.to_be_bytes(), datum].concat()
}
