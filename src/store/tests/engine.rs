//! Loads the table `t` and follows it to its rows, as an engine does.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value as Json, json};

use super::*;
use crate::store::{Planned, PlannedFile, Scan, ScanRequest};

/// A partition and an offset.
pub(super) type Place = (i32, i64);

pub(super) async fn load(user: &Session, accepts: Accepts) -> Json {
    let table = user.load_table("t", reader(accepts)).await.unwrap();
    serde_json::from_slice(&table.metadata).unwrap()
}

pub(super) fn reader(accepts: Accepts) -> TableReader {
    let patience = Duration::from_secs(25);
    TableReader {
        accepts,
        patience,
        needs_stand_ins: false,
    }
}

pub(super) fn key_of(url: &Json) -> &str {
    url.as_str().unwrap().splitn(4, '/').last().unwrap()
}

pub(super) async fn avro_at(user: &Session, url: &Json) -> Result<Vec<Json>, Error> {
    let (_, bytes) = download(user, key_of(url)).await?;
    let records = apache_avro::Reader::new(&bytes[..]).unwrap();
    Ok(records
        .map(|record| record.unwrap().try_into().unwrap())
        .collect())
}

pub(super) async fn manifests(user: &Session, metadata: &Json) -> Result<Vec<Json>, Error> {
    avro_at(user, &metadata["snapshots"][0]["manifest-list"]).await
}

/// Guards are left out.
pub(super) async fn data_files(user: &Session, metadata: &Json) -> Result<Vec<Json>, Error> {
    let mut files = Vec::new();
    for manifest in manifests(user, metadata).await? {
        let entries = avro_at(user, &manifest["manifest_path"]).await?;
        files.extend(entries.into_iter().map(|mut it| it["data_file"].take()));
    }
    files.retain(|file| !key_of(&file["file_path"]).contains("guard"));
    Ok(files)
}

/// The greatest time that a file is said to have, in milliseconds.
pub(super) fn latest_ms(file: &Json) -> Option<i64> {
    let bounds = file["upper_bounds"].as_array()?;
    let bound = bounds.iter().find(|bound| bound["key"] == 3)?;
    let bytes = serde_json::from_value(bound["value"].clone()).unwrap();
    Some(i64::from_le_bytes(bytes) / 1000)
}

pub(super) fn parquet_rows(bytes: Vec<u8>) -> Vec<Json> {
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes)).unwrap();
    let rows = file.get_row_iter(None).unwrap().with_batch_size(32);
    rows.map(|it| json_of(&Field::Group(it.unwrap()))).collect()
}

fn json_of(field: &Field) -> Json {
    match field {
        Field::Null => Json::Null,
        Field::Bool(flag) => json!(flag),
        Field::Int(number) => json!(number),
        Field::Long(number) | Field::TimestampMicros(number) => json!(number),
        Field::Double(number) => json!(number),
        Field::Str(text) => json!(text),
        Field::Bytes(bytes) => json!(bytes.data()),
        Field::ListInternal(list) => list.elements().iter().map(json_of).collect(),
        Field::Group(group) => (group.get_column_iter())
            .map(|(name, field)| (name.clone(), json_of(field)))
            .collect(),
        other => panic!("no record has a {other:?}"),
    }
}

pub(super) async fn places_in(user: &Session, url: &Json) -> Result<Vec<Place>, Error> {
    let (_, bytes) = download(user, key_of(url)).await?;
    let place = |row: &Json| {
        (
            row["kafka_partition"].as_i64().unwrap() as i32,
            row["kafka_offset"].as_i64().unwrap(),
        )
    };
    Ok(parquet_rows(bytes).iter().map(place).collect())
}

/// Those of the whole table, sorted.
pub(super) async fn places(user: &Session, metadata: &Json) -> Result<Vec<Place>, Error> {
    let mut all = Vec::new();
    for file in data_files(user, metadata).await? {
        all.extend(places_in(user, &file["file_path"]).await?);
    }
    all.sort_unstable();
    Ok(all)
}

pub(super) fn scan_of(snapshot_id: Option<i64>, filter: Option<Json>) -> Scan {
    Scan::New(ScanRequest {
        snapshot_id,
        filter: filter.map(|filter| filter.to_string()),
        is_case_sensitive: true,
        nonce: 0,
    })
}

/// Waits for as long as it takes.
pub(super) async fn plan(user: &Session, scan: Scan) -> Result<Arc<[PlannedFile]>, Error> {
    match user.plan_scan("t", scan, None).await? {
        Planned::Done { files, .. } => Ok(files),
        _ => panic!("a client that cannot poll was told to"),
    }
}

impl Rig {
    pub(super) async fn load(&self) -> Json {
        load(&self.user, Accepts::Measured).await
    }

    pub(super) async fn data_files(&self, metadata: &Json) -> Result<Vec<Json>, Error> {
        data_files(&self.user, metadata).await
    }
}
