//! Fuzzes each schema language with its decoder, and the outputs behind them.
//!
//! An input is a byte of choices, a schema, its references, [`DATUM`] and a datum.

pub(crate) mod seeds;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::value::RawValue;

use super::decode::{Schemas, Shape, SubjectSchemas, TableKind, WriterSchema};
use super::encode::{FileFormat, Role};
use super::error::RenderError;
use super::iceberg::Table;
use super::record::Record;
use super::render::renderer::{Renderer, Summary};
use super::render::{RenderOptions, SchemaUsage};
use super::schema::{SchemaId, SchemaKind, SchemaSource};
use crate::config::TopicSettings;

/// Neither mark occurs in UTF-8.
const DATUM: u8 = 0xff;
const REFERENCE: u8 = 0xfe;
/// The choice of a Protobuf descriptor in place of text, or of a JSON Schema inferred from the datum.
const OTHER_FORM: u8 = 0x80;

pub(crate) fn avro(input: &[u8]) -> bool {
    Case::parse(input).is_some_and(|case| case.check(SchemaKind::Avro, lossy(case.schema)))
}

pub(crate) fn protobuf(input: &[u8]) -> bool {
    Case::parse(input).is_some_and(|case| {
        let text = if case.other_form {
            BASE64_STANDARD.encode(case.schema)
        } else {
            lossy(case.schema)
        };
        case.check(SchemaKind::Protobuf, text)
    })
}

pub(crate) fn json(input: &[u8]) -> bool {
    Case::parse(input).is_some_and(|case| {
        let mut inference = Shape::default();
        let text = if case.other_form && inference.add(case.datum) {
            inference.json_schema().to_string()
        } else {
            lossy(case.schema)
        };
        case.check(SchemaKind::Json, text)
    })
}

/// The input is a key and value that no registry knows, and with [`DATUM`] a second one.
pub(crate) fn unregistered(input: &[u8]) -> bool {
    unregistered_in(TableKind::Records, input) & unregistered_in(TableKind::Latest, input)
}

fn unregistered_in(table: TableKind, input: &[u8]) -> bool {
    let values = input.splitn(2, |&byte| byte == DATUM);
    let records = Vec::from_iter(values.map(|bytes| record(Some(bytes))));
    let options = RenderOptions::new(FileFormat::Parquet, false, None, &TopicSettings::default())
        .for_table(table);
    let check = || {
        let (usage, schemas) = (
            usage_of(&options, &Schemas::default(), &records)?,
            Schemas::default(),
        );
        let table = Table::new([0; 16], String::new(), &options, &usage, &schemas)?;
        let mut errors = 0;
        for options in [&options, &table.converting_options()] {
            let mut renderer = Renderer::new(Role::File, options, 0, &usage, &schemas, Vec::new())?;
            renderer.push(&records)?;
            let (file, summary) = renderer.finish()?;
            check_parquet(file, records.len());
            errors += summary.errors;
        }
        Ok(errors == 0)
    };
    match check() {
        Err(RenderError::Limit(_)) => false,
        checked => checked.expect("a bad record is a row, not a failure"),
    }
}

fn record(bytes: Option<&[u8]>) -> Record<'_> {
    Record {
        offset: 0,
        timestamp_ms: None,
        key: bytes,
        value: bytes,
        headers: &[],
    }
}

fn usage_of(
    options: &RenderOptions,
    schemas: &Schemas,
    records: &[Record],
) -> Result<SchemaUsage, RenderError> {
    let mut usage = SchemaUsage::default();
    records
        .iter()
        .try_for_each(|record| usage.note(options, schemas, record))?;
    Ok(usage)
}

struct Case<'a> {
    format: FileFormat,
    other_form: bool,
    schema: &'a [u8],
    references: Vec<(String, String)>,
    datum: &'a [u8],
}

impl<'a> Case<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let (&choices, rest) = input.split_first()?;
        let mut halves = rest.splitn(2, |&byte| byte == DATUM);
        let mut schemas = halves.next()?.split(|&byte| byte == REFERENCE);
        Some(Self {
            format: FileFormat::ALL[usize::from(choices & !OTHER_FORM) % FileFormat::ALL.len()],
            other_form: choices & OTHER_FORM != 0,
            schema: schemas.next()?,
            references: schemas.map(|text| ("other".into(), lossy(text))).collect(),
            datum: halves.next()?,
        })
    }

    /// Whatever the schema and the datum, each record is one row of a readable file.
    fn check(&self, kind: SchemaKind, text: String) -> bool {
        let schema = WriterSchema::parse(&SchemaSource {
            encryption: Default::default(),
            kind,
            text,
            references: self.references.clone(),
        });
        let id = SchemaId::Number(1);
        let subject = SubjectSchemas {
            by_id: [(id, Some(Arc::new(schema)))].into(),
            tied: Some(Arc::new([id].into())),
            history: None,
        };
        let schemas = Schemas {
            keys: subject.clone(),
            values: subject,
        };
        let framed = [&[0, 0, 0, 0, 1], self.datum].concat();
        let cut = &framed[..framed.len() - self.datum.len() / 2];
        let records = [
            record(Some(&framed[..])),
            record(Some(cut)),
            record(Some(&framed[..])),
            record(None),
        ];

        let (file, summary) = match self.render(&schemas, &records) {
            Err(RenderError::Limit(_)) => return false,
            rendered => rendered.expect("a bad record is a row, not a failure"),
        };
        assert_eq!(summary.rows, records.len() as u64);
        match self.format {
            FileFormat::Avro => check_avro(&file, records.len()),
            FileFormat::Parquet => check_parquet(file, records.len()),
            FileFormat::Jsonl => check_jsonl(&file, records.len()),
        }
        summary.errors < 2
    }

    fn render(
        &self,
        schemas: &Schemas,
        records: &[Record],
    ) -> Result<(Vec<u8>, Summary), RenderError> {
        let options = RenderOptions::new(
            self.format,
            false,
            Some(crate::config::Dialect::Confluent),
            &TopicSettings::default(),
        );
        let usage = usage_of(&options, schemas, records)?;
        let new = || Renderer::new(Role::File, &options, 0, &usage, schemas, Vec::new());
        let (mut renderer, mut by_rows) = (new()?, new()?.without_short_cut());
        renderer.push(records)?;
        for record in records {
            by_rows.push(&[*record])?;
        }
        let rendered = renderer.finish()?;
        assert!(rendered == by_rows.finish()?, "the way shows in the bytes");
        Ok(rendered)
    }
}

fn check_avro(file: &[u8], rows: usize) {
    let reader = apache_avro::Reader::new(file).expect("a readable header");
    let read: Result<Vec<_>, _> = reader.collect();
    assert_eq!(read.expect("readable rows").len(), rows);
}

fn check_jsonl(file: &[u8], rows: usize) {
    let lines: Vec<_> = str::from_utf8(file).expect("UTF-8").lines().collect();
    assert_eq!(lines.len(), rows);
    assert_eq!(
        lines[0], lines[2],
        "a row does not depend on the one before it"
    );
    for line in lines {
        serde_json::from_str::<&RawValue>(line).expect("a line of JSON");
    }
}

fn check_parquet(file: Vec<u8>, rows: usize) {
    let reader = SerializedFileReader::new(Bytes::from(file)).expect("a readable footer");
    let group = reader.get_row_group(0).expect("a row group");
    for column in 0..group.num_columns() {
        let read = match group.get_column_reader(column).expect("a column chunk") {
            ColumnReader::BoolColumnReader(column) => count_rows(column),
            ColumnReader::Int32ColumnReader(column) => count_rows(column),
            ColumnReader::Int64ColumnReader(column) => count_rows(column),
            ColumnReader::Int96ColumnReader(column) => count_rows(column),
            ColumnReader::FloatColumnReader(column) => count_rows(column),
            ColumnReader::DoubleColumnReader(column) => count_rows(column),
            ColumnReader::ByteArrayColumnReader(column) => count_rows(column),
            ColumnReader::FixedLenByteArrayColumnReader(column) => count_rows(column),
        };
        assert_eq!(read, rows);
    }
}

fn count_rows<T: DataType>(mut column: ColumnReaderImpl<T>) -> usize {
    let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
    let read = column.read_records(
        100,
        Some(&mut definitions),
        Some(&mut repetitions),
        &mut Vec::new(),
    );
    read.expect("readable pages").0
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
