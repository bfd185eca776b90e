//! An archive's columns, and which of its files a table of the topic can read as they are.
//!
//! Archived files never change their types. So a column keeps its name and is widened only as Iceberg allows, and any other
//! change adds a column.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::manifest::FileFacts;
use crate::config::{DataFormat, TopicSettings};
use crate::format::decode::{ArchivedWriter, Schemas, Shapes};
use crate::format::encode::envelope;
use crate::format::error::RenderError;
use crate::format::iceberg::filter::Filter;
use crate::format::iceberg::schema::TableSchema;
use crate::format::iceberg::table::Table;
use crate::format::render::{FileColumns, RenderOptions, SchemaUsage};
use crate::format::schema::{Conformance, StoredColumns, evolve, identify};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct ArchiveColumns {
    /// The `field.id.salt` that the archive began with.
    pub salt: String,
    /// Likewise the `key.format`, unless that is `auto`. Keys are compared as they were decoded.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_format: Option<String>,
    columns: StoredColumns,
    /// Files name them by their places, so none is ever removed.
    writers: Vec<Arc<ArchivedWriter>>,
    /// Of all JSON without a schema.
    json: Shapes,
    /// It rises whenever an inferred column changes its type.
    json_epoch: u32,
}

/// Which archived files must be converted for one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Conversion {
    is_of_all: bool,
    writers: Vec<u32>,
    before_json_epoch: u32,
}

impl Conversion {
    pub fn applies_to(&self, file: &FileFacts) -> bool {
        self.is_of_all
            || file.writers.iter().any(|it| self.writers.contains(it))
            || file
                .json_epoch
                .is_some_and(|epoch| epoch < self.before_json_epoch)
    }
}

impl ArchiveColumns {
    pub fn new(settings: &TopicSettings) -> Self {
        Self {
            salt: settings.field_id_salt.clone(),
            key_format: (settings.key_format != DataFormat::Auto)
                .then(|| settings.key_format.name().into()),
            json_epoch: 1,
            ..Self::default()
        }
    }

    pub fn key_format(&self) -> DataFormat {
        let named = DataFormat::NAMES
            .into_iter()
            .find(|it| Some(it.0) == self.key_format.as_deref());
        named.map_or(DataFormat::Auto, |it| it.1)
    }

    /// What a new file starts from. A property that was once widened then stays in its wide column.
    pub fn inferred_so_far(&self) -> SchemaUsage {
        SchemaUsage::of_json(self.json.clone())
    }

    /// What the archive adds to the columns of a table whose files have these `options`.
    pub fn usage(&self, options: &RenderOptions) -> SchemaUsage {
        let mut usage = SchemaUsage::of_json(match options.framing.infers {
            true => self.json_for(options),
            false => Shapes::default(),
        });
        for writer in &self.writers {
            match options.text_of(writer) {
                Some(_) => usage.has_plain = true,
                None => usage.archived.push(Arc::clone(writer)),
            }
        }
        usage
    }

    fn json_for(&self, options: &RenderOptions) -> Shapes {
        (options.redaction.as_ref()).map_or_else(|| self.json.clone(), |it| self.json.sifted(it))
    }

    /// `None` if the table lacks one of the archive's columns or types.
    pub fn conversion_to(&self, table: &Table) -> Result<Option<Conversion>, RenderError> {
        let of_json =
            table.conformance_of_json(&SchemaUsage::of_json(self.json_for(&table.options)));
        let (mut worst, mut writers) = (of_json, Vec::new());
        for (place, writer) in (0..).zip(&self.writers) {
            let mut usage = SchemaUsage::default();
            usage.add_archived(writer);
            let own = table.conformance_of_schemas(&usage, &Schemas::default())?;
            writers.extend((own == Conformance::Converted).then_some(place));
            worst = worst.max(own);
        }
        Ok((worst != Conformance::Conflicting).then(|| Conversion {
            is_of_all: table.options.is_redacted() || table.options.field_id_salt() != self.salt,
            writers,
            before_json_epoch: if of_json == Conformance::AsIs {
                self.json_epoch
            } else {
                u32::MAX
            },
        }))
    }

    pub(super) fn include(&mut self, file: &FileColumns) -> Result<(), RenderError> {
        self.columns.0 = evolve(&self.columns.0, &file.columns.0).map_err(|excess| {
            RenderError::Limit(format!(
                "The archive would have {excess}. Set the topic's value.format to bytes."
            ))
        })?;
        for writer in &file.writers {
            if !self.writers.contains(writer) {
                self.writers.push(Arc::clone(writer));
            }
        }
        let earlier = self.json.clone();
        self.json.include(&file.json);
        self.json_epoch += u32::from(earlier.conformance(&self.json) != Conformance::AsIs);
        Ok(())
    }

    /// Those of a `file` that has been included, as far as they are about its columns.
    pub fn facts_of(&self, file: &FileColumns) -> FileFacts {
        let is_used = |(_, writer): &(u32, &Arc<ArchivedWriter>)| file.writers.contains(writer);
        let is_current = file.json.conformance(&self.json) == Conformance::AsIs;
        FileFacts {
            writers: (0..)
                .zip(&self.writers)
                .filter(is_used)
                .map(|it| it.0)
                .collect(),
            json_epoch: (file.writers.iter().any(|it| it.is_json))
                .then_some(self.json_epoch - u32::from(!is_current)),
            ..FileFacts::default()
        }
    }

    /// As [`Table::filter`]. The error is for the client.
    pub fn filter(&self, json: Option<&str>, is_case_sensitive: bool) -> Result<Filter, String> {
        let schema = self.schema().map_err(|error| error.to_string())?;
        Filter::new(json, &schema, is_case_sensitive).map_err(|error| error.to_string())
    }

    pub(super) fn schema(&self) -> Result<TableSchema, RenderError> {
        let all = [&self.columns.0[..], &envelope::columns()].concat();
        let fields = identify(&all, &self.salt).map_err(|collision| {
            RenderError::Limit(format!(
                "In the archive, {}. Rename one, or set the topic's value.format to bytes.",
                collision.cause()
            ))
        })?;
        Ok(TableSchema::new(&fields))
    }
}
