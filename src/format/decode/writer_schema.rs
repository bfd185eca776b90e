//! A schema from the registry or from a topic's file, parsed in whichever language it has.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::decoder::DatumSchema;
use super::framing::{FileSchema, Frame};
use super::{avro, json, protobuf};
use crate::config::Dialect;
use crate::format::limits;
use crate::format::schema::{Column, SchemaKind, SchemaSource};

/// A parsed schema, or the reason why its records are bad rows.
#[derive(Debug)]
pub(crate) struct WriterSchema {
    parsed: Result<Parsed, String>,
    is_incomplete: bool,
    dialect: Dialect,
}

#[derive(Debug)]
enum Parsed {
    OneType(Arc<dyn DatumSchema>),
    Messages(protobuf::File),
}

impl WriterSchema {
    pub fn parse(source: &SchemaSource) -> Self {
        let referenced: usize = source.references.iter().map(|(_, text)| text.len()).sum();
        if source.text.len() + referenced > limits::SCHEMA_BYTES {
            let limit = limits::SCHEMA_BYTES >> 20;
            return Self::unusable(format!("with its references it is larger than {limit} MiB"));
        }
        let parsed = match source.kind {
            SchemaKind::Avro => avro::parse(source).map(Parsed::OneType),
            SchemaKind::Json => json::parse(source).map(Parsed::OneType),
            SchemaKind::Protobuf => protobuf::parse(source).map(Parsed::Messages),
        };
        Self {
            parsed,
            is_incomplete: false,
            dialect: Dialect::Confluent,
        }
    }

    /// Its records then name their Protobuf messages as that registry's serializers do.
    pub fn of(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// `reason` lands in rows, so it must be the same every time. It follows "schema 7 cannot be used: ".
    pub fn unusable(reason: String) -> Self {
        Self {
            parsed: Err(reason),
            is_incomplete: false,
            dialect: Dialect::Confluent,
        }
    }

    /// Like [`Self::unusable`], for a schema that becomes usable once the registry has a reference that it lacks now.
    pub fn incomplete(reason: String) -> Self {
        Self {
            is_incomplete: true,
            ..Self::unusable(reason)
        }
    }

    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// Whether each record says, after the schema's id, which of the schema's messages it is.
    #[inline]
    pub fn has_messages(&self) -> bool {
        matches!(self.parsed, Ok(Parsed::Messages(_)))
    }

    /// A frame's message selector, which is empty outside Protobuf, and its datum.
    #[inline(always)]
    pub(in crate::format) fn split<'a>(
        &self,
        frame: &Frame<'a>,
    ) -> Result<(&'a [u8], &'a [u8]), String> {
        match self.has_messages() {
            true => protobuf::split(self.dialect, frame.header_rest, frame.datum),
            false => Ok((&[], frame.datum)),
        }
    }

    pub(in crate::format) fn source(
        &self,
        selector: &[u8],
    ) -> Result<Arc<dyn DatumSchema>, String> {
        match self.parsed.as_ref()? {
            Parsed::OneType(source) => Ok(Arc::clone(source)),
            Parsed::Messages(file) => file.select(self.dialect, selector),
        }
    }

    /// Whether its language can say that a field is one of another version, under a new name.
    pub fn can_rename(&self) -> bool {
        match &self.parsed {
            Ok(Parsed::OneType(source)) => Column::has_lineage(source.columns()),
            parsed => parsed.is_ok(),
        }
    }

    /// Its one type, or all of its messages.
    pub(in crate::format) fn sources(&self) -> Vec<Arc<dyn DatumSchema>> {
        match &self.parsed {
            Ok(Parsed::OneType(source)) => vec![Arc::clone(source)],
            Ok(Parsed::Messages(file)) => file.sources().collect(),
            Err(_) => Vec::new(),
        }
    }

    /// The selectors that its records will likely have, if those of the `newest` schema in use have these.
    pub(in crate::format) fn likely_selectors(
        &self,
        newest: Option<&BTreeSet<Vec<u8>>>,
    ) -> BTreeSet<Vec<u8>> {
        let mut selectors = match (&self.parsed, newest) {
            (Ok(Parsed::Messages(file)), None) => [file.first_selector(self.dialect)].into(),
            // Glue's index moves whenever a message is added.
            (Ok(Parsed::Messages(_)), Some(newest)) if self.dialect != Dialect::Glue => {
                newest.clone()
            }
            _ => BTreeSet::new(),
        };
        selectors.retain(|selector| self.source(selector).is_ok());
        selectors
    }
}

pub(in crate::format) fn parse_file(schema: &FileSchema) -> Result<Arc<dyn DatumSchema>, String> {
    let source = SchemaSource {
        references: schema.file.imports.clone(),
        ..SchemaSource::alone(schema.kind, schema.file.text.clone())
    };
    match WriterSchema::parse(&source).parsed? {
        Parsed::OneType(source) => Ok(source),
        Parsed::Messages(file) => file.by_name(schema.message.as_deref()),
    }
}

/// What the values of an Avro schema file start with, if they are in the single-object encoding.
pub(in crate::format) fn single_object_prefix(schema: &FileSchema) -> Option<Vec<u8>> {
    (schema.kind == SchemaKind::Avro).then(|| avro::single_object_prefix(&schema.file.text))?
}
