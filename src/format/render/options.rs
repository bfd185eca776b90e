//! The choices that shape an object's bytes.

use std::sync::Arc;

use serde::Serialize;

use crate::config::{Dialect, TopicSettings};
use crate::format::decode::{ArchivedWriter, Framing, Payload, Shapes, TableKind, parse_file};
use crate::format::encode::{Encoding, FileFormat};
use crate::format::schema::{Column, Conversions, Redaction, Type, VALUE_COLUMN};

/// All that shapes an object's bytes besides its records and their schemas. The store hashes this into the object's
/// identity, so it must hold no setting that does not apply.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RenderOptions {
    pub(in crate::format) framing: Framing,
    pub(in crate::format) encoding: Encoding,
    pub(in crate::format) target: Option<Arc<Target>>,
    pub(in crate::format) redaction: Option<Arc<Redaction>>,
    /// It changes no byte, and only gives these objects an identity of their own.
    pub(in crate::format) is_excerpt: bool,
}

/// The table that a file is rendered to, in place of the columns that its own records would give it.
#[derive(Debug, Serialize)]
pub(in crate::format) struct Target {
    /// It stands for the rest in an object's identity.
    pub schema_key: i64,
    #[serde(skip)]
    pub conversions: Conversions,
    #[serde(skip)]
    pub json: Shapes,
}

#[derive(Clone, Copy)]
pub(in crate::format) enum Text {
    Plain,
    /// Columns are inferred from it.
    Json,
}

impl RenderOptions {
    /// There is a `dialect` if the cluster has a registry.
    pub fn new(
        format: FileFormat,
        raw: bool,
        dialect: Option<Dialect>,
        topic: &TopicSettings,
    ) -> Self {
        let framing = if raw {
            Framing::RAW
        } else {
            Framing::new(dialect, topic)
        };
        Self {
            framing,
            encoding: Encoding::new(format, topic),
            target: None,
            redaction: None,
            is_excerpt: false,
        }
    }

    pub fn for_table(self, table: TableKind) -> Self {
        Self {
            framing: self.framing.for_table(table),
            ..self
        }
    }

    pub fn for_excerpts(self) -> Self {
        Self {
            is_excerpt: true,
            ..self
        }
    }

    pub fn redacted(self, redaction: Option<Arc<Redaction>>) -> Self {
        Self { redaction, ..self }
    }

    pub fn is_redacted(&self) -> bool {
        self.redaction.is_some()
    }

    /// Whether the file is for an archive to keep, and so has notes on its rows.
    pub(super) fn has_notes(&self) -> bool {
        self.table() == TableKind::Archive && !self.is_redacted()
    }

    /// What its reader may see of a value. That may be written to the `room`.
    #[inline(always)]
    pub(super) fn sift<'a>(
        &self,
        value: Payload<'a>,
        room: Option<&'a mut Vec<u8>>,
    ) -> Payload<'a> {
        match (&self.redaction, room) {
            (None, _) => value,
            (Some(redaction), Some(room)) => redaction.sift(value, room),
            (Some(_), None) => Payload::Null,
        }
    }

    /// One for each of so many values, unless [`Self::sift`] needs none.
    pub(super) fn rooms(&self, count: usize) -> Vec<Vec<u8>> {
        vec![Vec::new(); if self.is_redacted() { count } else { 0 }]
    }

    /// How the rows of an archived writer are read, if they have no schema and the columns that they give are not its own.
    pub(in crate::format) fn text_of(&self, writer: &ArchivedWriter) -> Option<Text> {
        let plain = [Column::optional(VALUE_COLUMN, Type::String)];
        let is_plain = writer.columns.0 == plain && self.framing.plain_value_type() == Type::String;
        match writer.is_json && self.framing.infers {
            true => Some(Text::Json),
            false => (is_plain && self.is_redacted()).then_some(Text::Plain),
        }
    }

    pub fn table(&self) -> TableKind {
        self.framing.table
    }

    pub(in crate::format) fn field_id_salt(&self) -> &str {
        match &self.encoding {
            Encoding::Parquet(settings) => &settings.field_id_salt,
            Encoding::Avro(_) | Encoding::Jsonl => "",
        }
    }

    /// That of the table that files are converted to, if they are.
    pub fn converts_to(&self) -> Option<i64> {
        self.target.as_ref().map(|target| target.schema_key)
    }

    /// False if the settings rule out that a value has a schema in the registry.
    pub fn decodes_values_by_id(&self) -> bool {
        self.framing.decodes_values_by_id()
    }
}

/// Tells why a topic's `value.schema.file` would make nothing but bad rows, if it would.
pub(crate) fn check_schema_file(topic: &TopicSettings) -> Result<(), String> {
    let Some(schema) = Framing::new(None, topic).file else {
        return Ok(());
    };
    let path = schema.file.path.display();
    parse_file(&schema)
        .map(drop)
        .map_err(|reason| format!("{path} cannot be used: {reason}"))
}
