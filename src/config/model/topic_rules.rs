//! A cluster's topic tables. Each is a pattern, and the changes that it makes to a matching topic's settings.

use std::fmt;
use std::time::Duration;

use super::pattern::Pattern;
use super::schema_file::{SchemaFile, SchemaKind};
use super::topic::{
    AvroCodec, DataFormat, FileFormat, ListingSizes, ParquetCodec, TableFiles, TopicSettings,
    WIDTHS,
};
use crate::config::error::ConfigError;
use crate::config::source::{Table, parse};

const LISTING_SIZES: [(&str, ListingSizes); 2] =
    [("exact", ListingSizes::Exact), ("zero", ListingSizes::Zero)];

const TABLE_FILES: [(&str, TableFiles); 3] = [
    ("auto", TableFiles::Auto),
    ("measured", TableFiles::Measured),
    ("unmeasured", TableFiles::Unmeasured),
];

const AVRO_CODECS: [(&str, AvroCodec); 3] = [
    ("null", AvroCodec::Null),
    ("snappy", AvroCodec::Snappy),
    ("deflate", AvroCodec::Deflate),
];

const PARQUET_CODECS: [(&str, ParquetCodec); 3] = [
    ("null", ParquetCodec::Null),
    ("snappy", ParquetCodec::Snappy),
    ("zstd", ParquetCodec::Zstd),
];

/// Each `cleanup.policy`, and whether it compacts.
const POLICIES: [(&str, bool); 2] = [("delete", false), ("compact", true)];

/// The rules in the order in which they apply, so the last wins: shorter patterns first, and then in the file's order.
#[derive(Debug)]
pub(crate) struct TopicRules(Vec<Rule>);

impl TopicRules {
    pub(in crate::config) fn read(
        tables: &[Table],
        has_registry: bool,
        has_archive: bool,
    ) -> Result<Self, ConfigError> {
        let mut rules: Vec<_> = tables.iter().map(Rule::read).collect::<Result<_, _>>()?;
        rules.sort_by_key(|rule| rule.pattern.as_str().len());
        let rules = Self(rules);
        for table in tables {
            check(
                table,
                &rules.resolve(&table.name),
                has_registry,
                has_archive,
            )?;
        }
        Ok(rules)
    }

    /// Given a pattern in place of a topic, this yields what that pattern's table and all wider ones set.
    pub fn resolve(&self, topic: &str) -> TopicSettings {
        let mut settings = TopicSettings::default();
        let matching = self.0.iter().filter(|rule| rule.pattern.matches(topic));
        matching
            .flat_map(|rule| &rule.changes)
            .for_each(|change| change(&mut settings));
        settings
    }

    pub fn by_pattern(&self) -> impl Iterator<Item = (&str, TopicSettings)> {
        let patterns = self.0.iter().map(|rule| rule.pattern.as_str());
        patterns.map(|pattern| (pattern, self.resolve(pattern)))
    }
}

type Change = Box<dyn Fn(&mut TopicSettings) + Send + Sync>;

struct Rule {
    pattern: Pattern,
    changes: Vec<Change>,
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}

impl Rule {
    fn read(table: &Table) -> Result<Self, ConfigError> {
        let pattern = Pattern::parse(&table.name).map_err(|problem| {
            ConfigError::new(
                &table.origin,
                format!("a topic pattern {problem}; write a table for each pattern"),
            )
        })?;
        let width = table.get("object.offsets", parse::number(WIDTHS))?;
        let sizes = table.get("listing.sizes", parse::one_of(&LISTING_SIZES))?;
        let format = |name| table.get(name, parse::one_of(&DataFormat::NAMES));
        let schema_file = table
            .path("value.schema.file")?
            .map(|path| SchemaFile::read(&path))
            .transpose();
        let schema_file =
            schema_file.map_err(|problem| table.error("value.schema.file", problem))?;
        let message = table.get("value.message", parse::label)?;
        let avro_codec = table.get("avro.codec", parse::one_of(&AVRO_CODECS))?;
        let parquet_codec = table.get("parquet.codec", parse::one_of(&PARQUET_CODECS))?;
        let bloom_columns = table.list("parquet.bloom.columns", parse::label)?;
        let salt = table.get("field.id.salt", |text| Ok(text.to_owned()))?;
        let policies = table.list("cleanup.policy", parse::one_of(&POLICIES))?;
        let refresh = table.get("index.refresh.ms", parse::millis(0))?;
        let file_formats = FileFormat::ALL.map(|format| (format.extension(), format));
        let follow = table.list("index.follow", parse::one_of(&file_formats))?;
        // `parse::millis` would not do, since its limit is under a month.
        let age = |name| {
            let millis = table.get(name, parse::number(1..=1_000_000_000_000))?;
            Ok::<_, ConfigError>(millis.map(Duration::from_millis))
        };
        let enable = table.get("archive.enable", parse::boolean)?;
        let interval = table.get("archive.interval.ms", parse::millis(100))?;
        let files = table.get("table.files", parse::one_of(&TABLE_FILES))?;
        let changes = [
            change(width, |s, v| s.object_offsets = v),
            change(sizes, |s, v| s.listing_sizes = v),
            change(format("key.format")?, |s, v| s.key_format = v),
            change(format("value.format")?, |s, v| s.value_format = v),
            change(schema_file, |s, v| s.value_schema_file = Some(v)),
            change(message, |s, v| s.value_message = Some(v)),
            change(avro_codec, |s, v| s.avro_codec = v),
            change(parquet_codec, |s, v| s.parquet_codec = v),
            change(bloom_columns, |s, v| s.parquet_bloom_columns = v),
            change(salt, |s, v| s.field_id_salt = v),
            change(policies, |s, v| s.compacted = Some(v.contains(&true))),
            change(refresh, |s, v| s.index_refresh = v),
            change(follow, |s, v| s.index_follow = v),
            change(files, |s, v| s.table_files = v),
            change(age("table.window.ms")?, |s, v| s.table_window = Some(v)),
            change(enable, |s, v| s.archive_enable = v),
            change(interval, |s, v| s.archive_interval = v),
            change(age("archive.retention.ms")?, |s, v| {
                s.archive_retention = Some(v)
            }),
        ];
        Ok(Self {
            pattern,
            changes: changes.into_iter().flatten().collect(),
        })
    }
}

fn change<T: Clone + Send + Sync + 'static>(
    value: Option<T>,
    set: fn(&mut TopicSettings, T),
) -> Option<Change> {
    value.map(|value| Box::new(move |settings: &mut _| set(settings, value.clone())) as Change)
}

/// Refuses what `table` sets if, with what it inherits, that could have no effect or decode nothing.
fn check(
    table: &Table,
    settings: &TopicSettings,
    has_registry: bool,
    has_archive: bool,
) -> Result<(), ConfigError> {
    let schema_kind = settings.value_schema().map(|(kind, _)| kind);
    let needs_schema = |format| {
        matches!(
            format,
            DataFormat::Schema(SchemaKind::Avro | SchemaKind::Protobuf)
        )
    };
    let faults = [
        (
            "archive.enable",
            settings.archive_enable && !has_archive,
            "needs a place for the archive; set the cluster's `archive.url`",
        ),
        (
            "value.schema.file",
            schema_kind.is_none(),
            "has no language; set `value.format` to avro, protobuf or json, or leave that at auto and end the \
             file's name in .avsc, .proto or .json",
        ),
        (
            "value.message",
            schema_kind != Some(SchemaKind::Protobuf),
            "picks a message of a Protobuf `value.schema.file`; set that too, or remove this",
        ),
        (
            "value.format",
            needs_schema(settings.value_format) && !has_registry && schema_kind.is_none(),
            "needs a schema; set `value.schema.file`, or the cluster's `schema.registry.url`",
        ),
        (
            "key.format",
            needs_schema(settings.key_format) && !has_registry,
            "needs a schema; set the cluster's `schema.registry.url`",
        ),
    ];
    match faults
        .into_iter()
        .find(|&(name, applies, _)| applies && table.has(name))
    {
        Some((name, _, problem)) => Err(table.error(name, problem)),
        None => Ok(()),
    }
}
