//! Renders records through the module's API, and reads the files back with apache-avro.

mod archived;
mod avro;
mod carried;
mod connect;
mod evolution;
mod file;
mod framing;
mod generated;
mod inferred;
mod json;
mod limits;
mod odd;
mod outputs;
mod redaction;
mod rows;
mod short_cut;
mod spellings;

use std::sync::Arc;

use apache_avro::Reader;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use num_bigint::BigInt;
use serde_json::{Value, json};

use super::render::renderer::Summary;
use super::*;
use crate::config::TopicSettings;

const PARTITION: i32 = 3;

/// A topic's options and registry.
struct Topic {
    options: RenderOptions,
    schemas: Schemas,
}

impl Topic {
    /// Registers Avro schemas under ids from 1.
    fn new(schemas: &[Value]) -> Self {
        let options = RenderOptions::new(
            FileFormat::Avro,
            false,
            Some(crate::config::Dialect::Confluent),
            &TopicSettings::default(),
        );
        let mut topic = Self {
            options,
            schemas: Schemas::default(),
        };
        for schema in schemas {
            topic.register(SchemaKind::Avro, schema.to_string(), &[]);
        }
        topic
    }

    fn register(&mut self, kind: SchemaKind, text: String, references: &[Value]) {
        let references = references
            .iter()
            .map(|schema| (schema["name"].to_string(), schema.to_string()))
            .collect();
        let schema = WriterSchema::parse(&SchemaSource {
            encryption: Default::default(),
            kind,
            text,
            references,
        });
        let subject = &mut self.schemas.values;
        let id = SchemaId::Number(subject.by_id.len() as u32 + 1);
        subject.by_id.insert(id, Some(Arc::new(schema)));
        subject.tied = Some(Arc::new(subject.by_id.keys().copied().collect()));
        self.schemas.keys = subject.clone();
    }

    fn usage(&self, records: &[Record]) -> Result<(SchemaUsage, Schemas), RenderError> {
        let mut usage = SchemaUsage::default();
        for record in records {
            usage.note(&self.options, &self.schemas, record)?;
        }
        let mut answers = self.schemas.clone();
        for side in Side::BOTH {
            for id in usage.schema_ids(side) {
                answers[side].by_id.entry(id).or_default();
            }
        }
        Ok((usage, answers))
    }

    fn renderer<W: std::io::Write + Send>(
        &self,
        collected: &[Record],
        out: W,
    ) -> Result<Renderer<W>, RenderError> {
        let (usage, answers) = self.usage(collected)?;
        Renderer::new(Role::File, &self.options, PARTITION, &usage, &answers, out)
    }

    fn render(&self, records: &[Record]) -> File {
        let mut renderer = self.renderer(records, Vec::new()).unwrap();
        renderer.push(records).unwrap();
        let (bytes, summary) = renderer.finish().unwrap();
        File { bytes, summary }
    }

    fn render_values(&self, values: &[Vec<u8>]) -> File {
        self.render(
            &values
                .iter()
                .map(|value| with_value(value))
                .collect::<Vec<_>>(),
        )
    }
}

struct File {
    bytes: Vec<u8>,
    summary: Summary,
}

impl File {
    fn rows(&self) -> Vec<Value> {
        Reader::new(&self.bytes[..])
            .unwrap()
            .map(|row| plain(row.unwrap()))
            .collect()
    }

    fn column(&self, name: &str) -> Value {
        self.rows()
            .iter()
            .map(|row| row.get(name).expect("no such column").clone())
            .collect()
    }

    /// The rows without their `kafka_*` columns.
    fn values(&self) -> Value {
        self.rows().into_iter().map(without_envelope).collect()
    }

    /// Straight from the header, since apache-avro drops attributes.
    fn schema(&self) -> Value {
        let metadata = apache_avro::Schema::map(apache_avro::Schema::Bytes).build();
        let reader = GenericDatumReader::builder(&metadata).build().unwrap();
        let Avro::Map(entries) = reader.read_value(&mut &self.bytes[4..]).unwrap() else {
            panic!("no metadata")
        };
        let Avro::Bytes(text) = &entries["avro.schema"] else {
            panic!("no schema")
        };
        serde_json::from_slice(text).unwrap()
    }

    /// Each of the value's columns as `name: type`.
    fn types(&self) -> Vec<String> {
        let mut columns = outline_fields(&self.schema());
        columns.truncate(columns.len() - encode::envelope::columns().len());
        columns
    }
}

fn without_envelope(row: Value) -> Value {
    let columns = row.as_object().unwrap();
    columns
        .clone()
        .into_iter()
        .take(columns.len() - encode::envelope::columns().len())
        .collect()
}

fn outline_fields(record: &Value) -> Vec<String> {
    let fields = record["fields"].as_array().unwrap().iter();
    fields
        .map(|field| {
            format!(
                "{}: {}",
                field["name"].as_str().unwrap(),
                outline(&field["type"])
            )
        })
        .collect()
}

fn outline(ty: &Value) -> String {
    match (ty, ty["logicalType"].as_str().or(ty["type"].as_str())) {
        (Value::String(name), _) => name.clone(),
        (Value::Array(branches), _) => outline(&branches[1]),
        (_, Some("record")) => format!("{{{}}}", outline_fields(ty).join(", ")),
        (_, Some("array")) => format!("list<{}>", outline(&ty["items"])),
        (_, Some("map")) => format!("map<{}>", outline(&ty["values"])),
        (_, Some("decimal")) => format!(
            "decimal({},{}) in {}",
            ty["precision"], ty["scale"], ty["size"]
        ),
        (_, Some("timestamp-micros")) if ty["adjust-to-utc"] == true => "timestamptz".into(),
        (_, Some("timestamp-micros")) => "timestamp".into(),
        (_, other) => other.unwrap().to_owned(),
    }
}

/// Spells out what JSON lacks, so that a value of the wrong type never compares equal.
fn plain(value: Avro) -> Value {
    match value {
        Avro::Null => Value::Null,
        Avro::Boolean(value) => json!(value),
        Avro::Int(value) => json!(value),
        Avro::Long(value) => json!(value),
        Avro::Float(value) => plain(Avro::Double(value.into())),
        Avro::Double(value) => json!(format!("real {value:?}")),
        Avro::String(text) => json!(text),
        Avro::Bytes(bytes) => hex_of(&bytes),
        Avro::Decimal(value) => json!(format!("unscaled {}", BigInt::from(value))),
        Avro::Date(days) => json!(format!("day {days}")),
        Avro::TimestampMicros(micros) => json!(format!("micros {micros}")),
        Avro::Union(_, value) => plain(*value),
        Avro::Array(items) => items.into_iter().map(plain).collect(),
        Avro::Map(entries) => entries
            .into_iter()
            .map(|(key, value)| (key, plain(value)))
            .collect(),
        Avro::Record(fields) => fields
            .into_iter()
            .map(|(name, value)| (name, plain(value)))
            .collect(),
        other => panic!("no column holds {other:?}"),
    }
}

fn hex_of(bytes: &[u8]) -> Value {
    json!(format!("0x{}", hex::encode(bytes)))
}

const TOMBSTONE: Record = Record {
    offset: 0,
    timestamp_ms: None,
    key: None,
    value: None,
    headers: &[],
};

fn with_value(value: &[u8]) -> Record<'_> {
    Record {
        value: Some(value),
        ..TOMBSTONE
    }
}

fn with_key(key: &[u8]) -> Record<'_> {
    Record {
        key: Some(key),
        ..TOMBSTONE
    }
}

/// A record type from an object of field names and types.
fn record(name: &str, fields: Value) -> Value {
    let fields = fields
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Value>()})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn logical(ty: &str, name: &str) -> Value {
    json!({"type": ty, "logicalType": name})
}

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn framed(id: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), &parts.concat()].concat()
}

fn encode(schema: &apache_avro::Schema, value: Avro) -> Vec<u8> {
    let writer = apache_avro::writer::datum::GenericDatumWriter::builder(schema)
        .build()
        .unwrap();
    writer.write_value_to_vec(value).unwrap()
}

fn long(value: i64) -> Vec<u8> {
    encode(&apache_avro::Schema::Long, Avro::Long(value))
}

fn bytes(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn unscaled(digits: &str) -> Vec<u8> {
    bytes(digits.parse::<BigInt>().unwrap().to_signed_bytes_be())
}

/// The type and the value of the column that a field of this type becomes.
fn one_field(ty: Value, parts: &[Vec<u8>]) -> (String, Value) {
    let file = Topic::new(&[record("R", json!({"f": ty}))]).render_values(&[framed(1, parts)]);
    assert_eq!(file.column("kafka_error"), json!([null]));
    (
        file.types()[0].replacen("f: ", "", 1),
        file.column("f")[0].take(),
    )
}

/// Why a value of this schema is a bad row.
fn error_of(schema: Value, parts: &[Vec<u8>]) -> String {
    let file = Topic::new(&[schema]).render_values(&[framed(1, parts)]);
    file.column("kafka_error")[0]
        .as_str()
        .expect("the row is good")
        .to_owned()
}
