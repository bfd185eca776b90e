//! A table with one schema, and the manifests that are written for it.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::filter::{Filter, UnreadableFilter};
use super::manifest::{self, Content, DataFile, Manifest};
use super::paths::{self, ManifestName, ManifestPart, Span, Unreadable};
use super::schema::TableSchema;
use super::statistics::Statistics;
use crate::format::decode::{Schemas, TableKind};
use crate::format::encode::envelope;
use crate::format::error::RenderError;
use crate::format::render::{RenderOptions, SchemaUsage, Target, Writers};
use crate::format::schema::{Column, Conformance, identify};

pub(crate) struct Table {
    /// That of the topic.
    pub(super) uuid: Uuid,
    /// Some of its rows are from within Debezium's envelopes.
    pub has_envelopes: bool,
    /// The URL under which all of its files lie, with no slash at the end.
    pub location: String,
    pub(super) schema: TableSchema,
    /// Without the `kafka_*` ones.
    columns: Vec<Column>,
    pub(super) options: RenderOptions,
    target: Arc<Target>,
}

impl Table {
    /// `usage` and `schemas` must cover the schemas of every file, and the files must have been rendered with
    /// `options`.
    pub fn new(
        uuid: [u8; 16],
        location: String,
        options: &RenderOptions,
        usage: &SchemaUsage,
        schemas: &Schemas,
    ) -> Result<Self, RenderError> {
        let writers = Writers::new(options, usage, schemas)?;
        let (mut columns, conversions) = writers.table_columns(usage, schemas)?;
        columns.extend(envelope::columns());
        let fields = identify(&columns, options.field_id_salt())
            .map_err(|collision| RenderError::Limit(collision.to_string()))?;
        let schema = TableSchema::new(&fields);
        columns.truncate(columns.len() - envelope::WIDTH);
        let target = Target {
            schema_key: positive_hash(schema.text.as_bytes()),
            conversions,
            json: usage.json.clone(),
        };
        Ok(Self {
            uuid: Uuid::from_bytes(uuid),
            has_envelopes: writers.have_envelopes(usage, schemas),
            location,
            schema,
            columns,
            // Each file that is converted to it then hides all that it does, whatever that file's own schemas say.
            options: options.clone().redacted(writers.redaction),
            target: Arc::new(target),
        })
    }

    /// Of a file whose values use these schemas. `schemas` must have an entry for each.
    pub fn conformance_of_schemas(
        &self,
        file: &SchemaUsage,
        schemas: &Schemas,
    ) -> Result<Conformance, RenderError> {
        let writers = Writers::new(&self.options, file, schemas)?;
        Ok(writers.conformance(&self.columns, &self.target.conversions))
    }

    /// Of a file's JSON that has no schema.
    pub fn conformance_of_json(&self, file: &SchemaUsage) -> Conformance {
        file.json.conformance(&self.target.json)
    }

    /// With the `kafka_*` ones.
    pub(in crate::format) fn all_columns(&self) -> Vec<Column> {
        self.columns
            .iter()
            .cloned()
            .chain(envelope::columns())
            .collect()
    }

    pub fn has_inferred_columns(&self) -> bool {
        self.target.json.has_column()
    }

    /// What the files that are [`Conformance::Converted`] are rendered with.
    pub fn converting_options(&self) -> RenderOptions {
        RenderOptions {
            target: Some(Arc::clone(&self.target)),
            ..self.options.clone()
        }
    }

    /// A hash of the table's schema. A manifest's path includes it, since the manifest's bytes depend on the schema.
    pub fn schema_key(&self) -> i64 {
        self.target.schema_key
    }

    /// Engines tell tables apart by it.
    pub(super) fn own_uuid(&self) -> Uuid {
        match self.options.table() {
            TableKind::Records | TableKind::Archive => self.uuid,
            TableKind::Latest => Uuid::from_u128(xxh3_128(self.uuid.as_bytes())),
        }
    }

    /// What takes the place of all of an archive's own schemas, if its reader may not see those.
    pub(super) fn schema_of_history(&self) -> Option<&TableSchema> {
        self.options.is_redacted().then_some(&self.schema)
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.schema.size()
    }

    /// That of a file, by its path within the table.
    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.location)
    }

    /// Whether it has each of the `other`'s columns under the same name, though perhaps with a wider type.
    pub fn extends(&self, other: &Self) -> bool {
        self.schema.extends(&other.schema)
    }

    /// `json` is an expression of the REST specification. Without one, everything matches.
    pub fn filter(
        &self,
        json: Option<&str>,
        is_case_sensitive: bool,
    ) -> Result<Filter, UnreadableFilter> {
        Filter::new(json, &self.schema, is_case_sensitive)
    }

    /// `files` hold the records of these `parts`, which are offsets of different partitions. The path of each file must
    /// change whenever its content does.
    pub fn manifest(&self, parts: &[Span], files: &[DataFile]) -> io::Result<(Manifest, Bytes)> {
        let bytes = manifest::write(&self.location, &self.schema, Content::Data, files, None)?;
        let part = |span: &Span| {
            let own = files
                .iter()
                .filter(|file| file.partition == Some(span.partition));
            ManifestPart {
                span: span.clone(),
                rows: own.map(|file| file.rows).sum(),
            }
        };
        let name = ManifestName {
            parts: parts.iter().map(part).collect(),
            schema_key: self.schema_key(),
            size: bytes.len(),
            hash: xxh3_64(&bytes),
        };
        let manifest = Manifest::new(name.to_string(), Content::Data, files, &bytes);
        Ok((manifest, bytes))
    }

    /// The manifest of unmeasured files whose list is stored under that hash.
    pub fn unmeasured_manifest(
        &self,
        list_hash: i64,
        files: &[DataFile],
    ) -> io::Result<(Manifest, Bytes)> {
        let bytes = manifest::write(&self.location, &self.schema, Content::Data, files, None)?;
        let path = paths::unmeasured_manifest(list_hash);
        Ok((Manifest::new(path, Content::Data, files, &bytes), bytes))
    }

    /// What is served for a manifest that cannot or may not be written again. It has the right rows in each partition,
    /// but in one unreadable file with no bounds. `None` if no manifest can have had this name.
    pub fn manifest_stand_in(&self, name: &ManifestName) -> io::Result<Option<Bytes>> {
        let file = |part: &ManifestPart| DataFile {
            partition: Some(part.span.partition),
            ..unreadable_file(Unreadable::Gone.path(&format!("-{part}")), part.rows)
        };
        let files = Vec::from_iter(name.parts.iter().map(file));
        manifest::write_padded(&self.location, &self.schema, &files, name.size)
    }
}

pub(super) fn unreadable_file(path: String, rows: u64) -> DataFile<'static> {
    DataFile {
        path,
        partition: None,
        size: 1 << 10,
        rows,
        statistics: Statistics::Exact(&[]),
    }
}

/// Iceberg's ids are Java longs, which engines expect not to be negative.
pub(super) fn positive_hash(bytes: &[u8]) -> i64 {
    (xxh3_64(bytes) >> 1).cast_signed()
}
