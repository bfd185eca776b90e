//! What must be known of a range before its first row is written, since a file starts with its columns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::RenderOptions;
use crate::format::decode::{
    ArchivedWriter, Carried, DatumSchema, Frame, Payload, Schemas, Shapes, Side, Sides,
    SubjectSchemas, WriterSchema,
};
use crate::format::error::RenderError;
use crate::format::limits;
use crate::format::record::Record;
use crate::format::schema::{Column, SchemaId};

/// The schemas and columns that a range's records use. The order of the records decides only that of some columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SchemaUsage {
    pub(super) uses: Sides<Uses>,
    /// Some value is read with the topic's schema file.
    pub(super) has_bare: bool,
    /// Some value is plain text or a plain number, and needs the `value` column.
    pub(in crate::format) has_plain: bool,
    /// The schemas that values carry, in the order of their first appearance.
    pub(super) carried: Vec<Carried>,
    /// Those of records that are read from an archive, in the order of their first appearance.
    pub(in crate::format) archived: Vec<Arc<ArchivedWriter>>,
    /// Of the values that are JSON objects without a schema, if they are for a table.
    pub(in crate::format) json: Shapes,
    /// The value schemas that a table's unread records are likely to have, the likeliest first, as in [`Uses::ids`].
    expected: Vec<(SchemaId, BTreeSet<Vec<u8>>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Uses {
    /// Schema ids, each with the selectors of those of its Protobuf messages that are used.
    pub ids: BTreeMap<SchemaId, BTreeSet<Vec<u8>>>,
    /// Every guessed frame counts only if the registry ties its id to the topic. Otherwise only doubtful ones need
    /// that.
    pub needs_ties: bool,
    /// Some prefix lacks the tie that it needs, and so starts binary data.
    pub has_untied: bool,
}

impl SchemaUsage {
    pub(in crate::format) fn of_json(json: Shapes) -> Self {
        Self {
            json,
            ..Self::default()
        }
    }

    /// Gives the writer's place.
    pub(in crate::format) fn add_archived(&mut self, writer: &Arc<ArchivedWriter>) -> usize {
        (self.archived.iter().position(|it| it == writer)).unwrap_or_else(|| {
            self.archived.push(Arc::clone(writer));
            self.archived.len() - 1
        })
    }

    /// Only the registry tells whether a datum starts with message indexes, or is a datum at all. So records that were
    /// noted before `schemas` held its answers may have to be noted again, after a [restart](Self::restart).
    pub fn note(
        &mut self,
        options: &RenderOptions,
        schemas: &Schemas,
        record: &Record,
    ) -> Result<(), RenderError> {
        let inflated = options.framing.inflate(record);
        let record = &inflated.as_ref().map_or(*record, |it| it.over(record));
        if let Payload::Framed(frame) = options.framing.key(record)
            && !self.has_too_many_key_ids()
        {
            self.uses.keys.note(&frame, &schemas.keys, Side::Key)?;
        }
        let room = &mut Vec::new();
        self.note_value(
            options.sift(options.framing.value(record), Some(room)),
            schemas,
        )
    }

    pub(super) fn note_value(
        &mut self,
        value: Payload,
        schemas: &Schemas,
    ) -> Result<(), RenderError> {
        match value {
            Payload::Framed(frame) => {
                self.uses
                    .values
                    .note(&frame, &schemas.values, Side::Value)?
            }
            Payload::Bare(_) => self.has_bare = true,
            Payload::Text(_) | Payload::Scalar(_) => self.has_plain = true,
            Payload::Json(text) => {
                self.has_plain = true;
                self.json.whole.add(text);
            }
            Payload::Unwrapped(_, row) => _ = self.json.unwrapped.add(row),
            Payload::Carried(schema, _) if self.carried.iter().any(|it| it.is(schema)) => {}
            Payload::Carried(schema, _) => {
                self.carried.push(schema.kept());
                self.check_carried()?;
            }
            Payload::Null | Payload::Binary | Payload::Malformed(_) => {}
        }
        Ok(())
    }

    /// Forgets all records.
    pub fn restart(&mut self) {
        let needs_ties = self.uses.keys.needs_ties;
        *self = Self::default();
        self.uses.keys.needs_ties = needs_ties;
    }

    /// Whether the keys name so many ids that they must be binary data. The records must then be noted again, after
    /// [`Self::restart_with_tied_keys_only`].
    pub fn has_too_many_key_ids(&self) -> bool {
        let keys = &self.uses.keys;
        !keys.needs_ties && keys.ids.len() > limits::GUESSED_KEY_IDS
    }

    pub fn restart_with_tied_keys_only(&mut self) {
        self.uses.keys.needs_ties = true;
        self.restart();
    }

    /// Whether some keys or values count as binary now, but would be decoded if the registry tied their id to the
    /// topic.
    pub fn rests_on_ties(&self, side: Side, schemas: &Schemas) -> bool {
        let is_unknown = |id| matches!(schemas[side].by_id.get(&id), Some(None));
        self.uses[side].has_untied || (side == Side::Key && self.schema_ids(side).any(is_unknown))
    }

    /// Adds all of `other`, as if its records had been noted here.
    pub fn include(&mut self, other: &Self) -> Result<(), RenderError> {
        self.include_values_of(other);
        if !self.has_too_many_key_ids() {
            self.uses.keys.include(&other.uses.keys);
        }
        for side in Side::BOTH {
            let ids = &self.uses[side].ids;
            check_count(
                ids.values().map(BTreeSet::len).fold(ids.len(), usize::max),
                side,
            )?;
        }
        self.check_carried()
    }

    fn check_carried(&self) -> Result<(), RenderError> {
        let bytes: usize = self.carried.iter().map(|it| it.text.len()).sum();
        if self.carried.len() > limits::SCHEMA_IDS || bytes > limits::SCHEMA_BYTES {
            return Err(RenderError::Limit(format!(
                "the values in this range carry more than {} schemas, or {} MiB of them; set value.format to string or \
                 bytes, read a narrower range, or read it under raw/",
                limits::SCHEMA_IDS,
                limits::SCHEMA_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Adds what `other` knows of values, which alone give columns.
    pub fn include_values_of(&mut self, other: &Self) {
        self.uses.values.include(&other.uses.values);
        self.has_bare |= other.has_bare;
        self.has_plain |= other.has_plain;
        for schema in &other.carried {
            if !self.carried.contains(schema) {
                self.carried.push(schema.clone());
            }
        }
        for writer in &other.archived {
            self.add_archived(writer);
        }
        self.json.include(&other.json);
    }

    /// About how much memory its schemas and properties take.
    pub fn size(&self) -> usize {
        const BYTES_PER_PROPERTY: usize = 160;
        let carried: usize = self.carried.iter().map(|it| it.text.len()).sum();
        carried + (self.json.whole.size() + self.json.unwrapped.size()) * BYTES_PER_PROPERTY
    }

    /// Whether it has archived rows whose fields may have been renamed.
    pub fn has_archived_lineage(&self) -> bool {
        self.archived
            .iter()
            .any(|it| Column::has_lineage(it.columns()))
    }

    pub fn has_json(&self) -> bool {
        self.json != Shapes::default()
    }

    /// What it knows of the values that have a schema, and of the column `value`.
    pub fn declared_values(&self) -> Self {
        Self {
            uses: Sides {
                keys: Uses::default(),
                values: self.uses.values.clone(),
            },
            carried: self.carried.clone(),
            archived: self.archived.clone(),
            has_bare: self.has_bare,
            has_plain: self.has_plain,
            ..Self::default()
        }
    }

    /// Adds a value schema that no record may have used yet.
    pub fn expect(&mut self, id: SchemaId, schema: &WriterSchema) {
        let newest = self.uses.values.ids.values().rfind(|it| !it.is_empty());
        let mut selectors = schema.likely_selectors(newest);
        // Archived records do not say which of a file's messages they were. A guess must have something in common with them.
        if newest.is_none() && !self.archived.is_empty() {
            let known = || self.archived.iter().flat_map(|it| it.columns());
            let is_known = |column: &Column| known().any(|it| it.source_name == column.source_name);
            selectors.retain(|it| {
                schema
                    .source(it)
                    .is_ok_and(|it| it.columns().iter().any(is_known))
            });
        }
        if self.expected.iter().all(|(known, _)| *known != id) {
            self.expected.push((id, selectors));
        }
    }

    /// The registry's value schemas, used or expected, by id.
    pub(super) fn sources_by_id(&self, schemas: &SubjectSchemas) -> Vec<Arc<dyn DatumSchema>> {
        let expected = self.expected.iter().map(|(id, selectors)| (id, selectors));
        sources(
            BTreeMap::from_iter(expected.chain(&self.uses.values.ids)),
            schemas,
        )
    }

    pub(super) fn expected_sources(&self, schemas: &SubjectSchemas) -> Vec<Arc<dyn DatumSchema>> {
        sources(
            self.expected.iter().map(|(id, selectors)| (id, selectors)),
            schemas,
        )
    }

    /// The schemas to look up.
    pub fn schema_ids(&self, side: Side) -> impl Iterator<Item = SchemaId> {
        let used = &self.uses[side].ids;
        let expected = self.expected.iter().map(|(id, _)| id);
        let unused = expected.filter(move |id| side == Side::Value && !used.contains_key(id));
        used.keys().chain(unused).copied()
    }
}

fn sources<'u>(
    uses: impl IntoIterator<Item = (&'u SchemaId, &'u BTreeSet<Vec<u8>>)>,
    schemas: &SubjectSchemas,
) -> Vec<Arc<dyn DatumSchema>> {
    let of_one = |(id, selectors): (&SchemaId, &'u BTreeSet<Vec<u8>>)| {
        let schema = schemas.by_id.get(id).and_then(Option::as_ref);
        let whole = schema.filter(|it| !it.has_messages()).map(|_| &[][..]);
        let selectors = selectors.iter().map(Vec::as_slice).chain(whole);
        selectors.filter_map(move |selector| schema?.source(selector).ok())
    };
    uses.into_iter().flat_map(of_one).collect()
}

/// Whether a prefix is to be taken for the start of binary data. `needs_ties` is that of its side's [`Uses`].
#[inline(always)]
pub(super) fn is_untied(frame: &Frame, needs_ties: bool, schemas: &SubjectSchemas) -> bool {
    (frame.is_doubtful() || (frame.is_guessed() && needs_ties)) && !schemas.is_tied(frame.id)
}

impl Uses {
    fn note(
        &mut self,
        frame: &Frame,
        schemas: &SubjectSchemas,
        side: Side,
    ) -> Result<(), RenderError> {
        if is_untied(frame, self.needs_ties, schemas) {
            self.has_untied = true;
            return Ok(());
        }
        let messages = self.ids.entry(frame.id).or_default();
        if let Some(Some(schema)) = schemas.by_id.get(&frame.id)
            && schema.has_messages()
            && let Ok((indexes, _)) = schema.split(frame)
            && !messages.contains(indexes)
            && schema.source(indexes).is_ok()
        {
            messages.insert(indexes.to_vec());
        }
        check_count(messages.len().max(self.ids.len()), side)
    }

    fn include(&mut self, other: &Self) {
        self.has_untied |= other.has_untied;
        for (id, messages) in &other.ids {
            self.ids
                .entry(*id)
                .or_default()
                .extend(messages.iter().cloned());
        }
    }
}

#[inline]
fn check_count(count: usize, side: Side) -> Result<(), RenderError> {
    if count > limits::SCHEMA_IDS {
        let side = side.name();
        return Err(RenderError::Limit(format!(
            "the {side}s in this range name more than {} schema ids or messages, so they may be binary data \
             that only looks framed; set {side}.format to bytes, read a narrower range, or read it under raw/",
            limits::SCHEMA_IDS
        )));
    }
    Ok(())
}
