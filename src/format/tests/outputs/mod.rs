//! The three outputs against each other. The parquet crate and serde_json read what Avro's reader does not.

mod ids;
mod layout;
mod statistics;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::config::ParquetCodec;

type ParquetReader = SerializedFileReader<::bytes::Bytes>;

impl Topic {
    fn written_as(self, format: FileFormat) -> Self {
        self.with_settings(format, &TopicSettings::default())
    }

    fn with_settings(self, format: FileFormat, settings: &TopicSettings) -> Self {
        Self {
            options: RenderOptions::new(
                format,
                false,
                Some(crate::config::Dialect::Confluent),
                settings,
            ),
            ..self
        }
    }
}

impl File {
    fn parquet(&self) -> ParquetReader {
        ParquetReader::new(self.bytes.clone().into()).unwrap()
    }

    fn parquet_rows(&self) -> Vec<Field> {
        let rows = RowIter::from_file_into(Box::new(self.parquet()));
        rows.map(|row| Field::Group(row.unwrap())).collect()
    }

    /// In the first row group.
    fn chunk(&self, path: &str) -> ColumnChunkMetaData {
        let reader = self.parquet();
        let mut chunks = reader.metadata().row_group(0).columns().iter();
        chunks
            .find(|chunk| chunk.column_path().string() == path)
            .unwrap()
            .clone()
    }

    fn lines(&self) -> Vec<Value> {
        let lines = str::from_utf8(&self.bytes).unwrap().split_terminator('\n');
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// A Parquet file of one field, `f`, from its encoded values.
fn parquet_of(ty: Value, values: impl IntoIterator<Item = Vec<u8>>) -> File {
    let values: Vec<_> = values
        .into_iter()
        .map(|value| framed(1, &[value]))
        .collect();
    let topic = Topic::new(&[record("R", json!({"f": ty}))]);
    let file = topic.written_as(FileFormat::Parquet).render_values(&values);
    assert_eq!(file.summary.errors, 0);
    file
}

fn key_of(key: &Field) -> String {
    match key {
        Field::Str(key) => key.clone(),
        other => panic!("{other:?} is no key"),
    }
}

/// In the form that `plain` gives Avro's values.
fn plain_field(field: &Field) -> Value {
    plain(match field {
        Field::Null => Avro::Null,
        Field::Bool(value) => Avro::Boolean(*value),
        Field::Int(value) => Avro::Int(*value),
        Field::Long(value) => Avro::Long(*value),
        Field::Float(value) => Avro::Float(*value),
        Field::Double(value) => Avro::Double(*value),
        Field::Decimal(value) => Avro::Decimal(apache_avro::Decimal::new(value.data()).unwrap()),
        Field::Str(text) => Avro::String(text.clone()),
        Field::Bytes(bytes) => Avro::Bytes(bytes.data().into()),
        Field::Date(days) => Avro::Date(*days),
        Field::TimestampMicros(micros) => Avro::TimestampMicros(*micros),
        Field::Group(row) => {
            let members = row.get_column_iter();
            return members
                .map(|(name, member)| (name, plain_field(member)))
                .collect();
        }
        Field::ListInternal(list) => return list.elements().iter().map(plain_field).collect(),
        Field::MapInternal(map) => {
            let entries = map.entries().iter();
            return entries
                .map(|(key, value)| (key_of(key), plain_field(value)))
                .collect();
        }
        other => panic!("no column holds {other:?}"),
    })
}

/// The same for JSON, which has no types of its own and so borrows those of `like`.
fn plain_json(json: &Value, like: &Field) -> Value {
    let micros = |text: &str| {
        let time: jiff::civil::DateTime = text.trim_end_matches('Z').parse().unwrap();
        time.duration_since(jiff::civil::date(1970, 1, 1).into())
            .as_micros() as i64
    };
    let text = json
        .as_str()
        .map_or_else(|| json.to_string(), str::to_owned);
    plain(match like {
        Field::Float(_) => Avro::Float(text.parse().unwrap()),
        Field::Double(_) => Avro::Double(text.parse().unwrap()),
        Field::Decimal(like) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            assert_eq!(fraction.len() as i32, like.scale());
            return json!(format!(
                "unscaled {}",
                [whole, fraction].concat().parse::<BigInt>().unwrap()
            ));
        }
        Field::Bytes(_) => Avro::Bytes(STANDARD.decode(text).unwrap()),
        Field::Date(_) => Avro::Date(
            json.as_i64()
                .unwrap_or_else(|| micros(&text) / 86_400_000_000) as i32,
        ),
        Field::TimestampMicros(_) => {
            Avro::TimestampMicros(json.as_i64().unwrap_or_else(|| micros(&text)))
        }
        Field::Group(row) => {
            let members = json.as_object().unwrap().iter().zip(row.get_column_iter());
            return members
                .map(|((name, member), (_, like))| (name, plain_json(member, like)))
                .collect();
        }
        Field::ListInternal(list) => {
            let items = json.as_array().unwrap().iter().enumerate();
            return items
                .map(|(place, item)| plain_json(item, &list.elements()[place]))
                .collect();
        }
        Field::MapInternal(map) => {
            let entries = json.as_object().unwrap().iter().enumerate();
            return entries
                .map(|(place, (key, value))| (key, plain_json(value, &map.entries()[place].1)))
                .collect();
        }
        _ => return json.clone(),
    })
}

/// Gives the Parquet file.
fn assert_outputs_agree(topic: Topic, records: &[Record], case: &str) -> File {
    let expected = topic.render(records).rows();
    let topic = topic.written_as(FileFormat::Parquet);
    let parquet = topic.render(records);
    let rows = parquet.parquet_rows();
    let lines = topic.written_as(FileFormat::Jsonl).render(records).lines();
    assert_eq!(
        [expected.len(), rows.len(), lines.len()],
        [records.len(); 3],
        "{case}"
    );
    for ((expected, row), line) in expected.iter().zip(&rows).zip(&lines) {
        assert_eq!(&plain_field(row), expected, "Parquet, {case}");
        assert_eq!(&plain_json(line, row), expected, "JSON Lines, {case}");
    }
    parquet
}

const HEADERS: [Header; 3] = [
    Header {
        key: b"trace",
        value: Some(b"\xff"),
    },
    Header {
        key: b"trace",
        value: None,
    },
    Header {
        key: b"\xff",
        value: Some(b""),
    },
];

#[test]
fn all_outputs_hold_the_same_rows() {
    for seed in 0..60 {
        let rng = &mut Rng::seed_from_u64(seed);
        let (topic, mut values, _) = generated::scenario(rng);
        values.extend([b"text".to_vec(), vec![0xff], framed(99, &[])]);
        let mut records = Vec::new();
        while records.len() < 40 {
            let value = values
                .get(rng.random_range(0..=values.len()))
                .map(Vec::as_slice);
            let record = Record {
                offset: records.len() as i64,
                timestamp_ms: Some(rng.random::<u32>().into()).filter(|_| rng.random()),
                key: value.filter(|_| rng.random()),
                value,
                headers: &HEADERS[..rng.random_range(0..=3)],
            };
            // Repeats make runs of levels, and dictionaries.
            records.extend(std::iter::repeat_n(
                record,
                [1, 1, 1, 2, 19][rng.random_range(0..5)],
            ));
        }
        assert_outputs_agree(topic, &records, &format!("seed {seed}"));
    }
}

fn sample(format: FileFormat, parquet_codec: ParquetCodec) -> File {
    let line = record(
        "Line",
        json!({"price": decimal(25, 2), "day": logical("int", "date")}),
    );
    let schema = record(
        "Order",
        json!({"id": "long", "note": "string", "weight": "double", "lines": array(line)}),
    );
    let order = |id: i64| {
        let note = bytes(format!("{:x} ", id * id * 7_919).repeat(150));
        let weight = (id as f64 / 8.0).to_le_bytes().into();
        framed(
            1,
            &[
                long(id),
                note,
                weight,
                long(1),
                unscaled(&(-id).to_string()),
                long(id % 9),
                long(0),
            ],
        )
    };
    let settings = TopicSettings {
        parquet_codec,
        parquet_bloom_columns: vec!["id".into()],
        ..TopicSettings::default()
    };
    let topic = Topic::new(&[schema]).with_settings(format, &settings);
    topic.render_values(&(0..1_000).map(order).collect::<Vec<_>>())
}

fn samples() -> [File; 3] {
    [ParquetCodec::Null, ParquetCodec::Snappy, ParquetCodec::Zstd]
        .map(|codec| sample(FileFormat::Parquet, codec))
}

#[test]
fn every_codec_holds_the_same_rows() {
    let [null, snappy, zstd] = samples();
    assert_eq!(null.parquet_rows().len(), 1_000);
    for compressed in [snappy, zstd] {
        assert!(compressed.bytes.len() < null.bytes.len() / 2);
        assert!(compressed.parquet_rows() == null.parquet_rows());
    }
}

/// If this fails on purpose, raise `RENDERER_VERSION`: an index holds the sizes and hashes of the old bytes.
#[test]
fn bytes_change_only_with_the_renderer_version() {
    let files = samples()
        .into_iter()
        .chain([sample(FileFormat::Jsonl, ParquetCodec::Null)]);
    let hashes: Vec<_> = files
        .map(|file| format!("{:016x}", xxh3_64(&file.bytes)))
        .collect();
    assert_eq!(
        (RENDERER_VERSION, hashes.join(" ").as_str()),
        (
            3,
            "b7bd5b17cf2e7fa7 06bf076c25589f81 8ae9469fba81f566 ff0adf4b2cde7d5a"
        )
    );
}

#[test]
fn a_line_spells_out_every_column() {
    let schema = record(
        "R",
        json!({"price": decimal(5, 2), "day": logical("int", "date"), "note": "string"}),
    );
    let value = framed(1, &[unscaled("-5"), long(1), bytes("a\n\"é")]);
    let record = Record {
        offset: i64::MAX,
        timestamp_ms: Some(1_250),
        headers: &HEADERS[..2],
        ..with_value(&value)
    };
    let file = Topic::new(&[schema])
        .written_as(FileFormat::Jsonl)
        .render(&[record]);
    let expected = concat!(
        r#"{"price":"-0.05","day":"1970-01-02","note":"a\n\"é","kafka_partition":3,"#,
        r#""kafka_offset":9223372036854775807,"kafka_timestamp":"1970-01-01T00:00:01.25Z","kafka_key":null,"#,
        r#""kafka_headers":[{"key":"trace","value":"/w=="},{"key":"trace","value":null}],"#,
        r#""kafka_tombstone":false,"kafka_schema_id":1,"kafka_record_type":"R","kafka_raw_key":null,"#,
        r#""kafka_raw_value":null,"kafka_extra":null,"kafka_error":null}"#,
        "\n",
    );
    assert_eq!(str::from_utf8(&file.bytes), Ok(expected));
}

#[test]
fn a_range_with_no_rows_is_a_valid_file() {
    let reader = assert_outputs_agree(Topic::new(&[]), &[], "empty").parquet();
    let schema = reader.metadata().file_metadata().schema_descr();
    assert_eq!(schema.column(0).name(), "kafka_partition");
}

#[test]
fn a_failed_write_keeps_its_own_error() {
    let value = vec![0xff; 300 << 10];
    let settings = TopicSettings {
        parquet_codec: ParquetCodec::Null,
        ..TopicSettings::default()
    };
    for format in FileFormat::ALL {
        let topic = Topic::new(&[]).with_settings(format, &settings);
        let size = topic.render(&[with_value(&value)]).bytes.len();
        for room in [10, size / 2, size - 1] {
            let mut full = vec![0; room];
            let mut renderer = topic.renderer(&[], &mut full[..]).unwrap();
            let result = renderer
                .push(&[with_value(&value)])
                .and_then(|()| renderer.finish());
            let Err(RenderError::Io(error)) = result else {
                panic!("{format:?} fitted into {room} bytes")
            };
            assert_eq!(error.kind(), std::io::ErrorKind::WriteZero, "{format:?}");
        }
    }
}
