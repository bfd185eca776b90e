//! The decoders of one object: one for each schema that its records use, bound to the columns that those merge into.

use std::cell::RefCell;
use std::sync::Arc;

use super::carried_keys::CarriedKeys;
use super::findings::{DecodeError, Findings};
use super::options::RenderOptions;
use super::registered::{Registered, misfit};
use super::usage::SchemaUsage;
use super::writers::{Source, Writers};
use crate::format::decode::{
    ArchivedWriter, Carried, Converting, Copier, Decoder, InferredDecoder, Miss, Payload,
    SINGLE_OBJECT_MARK, Schemas, single_object_prefix,
};
use crate::format::encode::{Encoding, envelope};
use crate::format::error::RenderError;
use crate::format::row::{Cell, Row, Slot};
use crate::format::schema::{Binding, Column, Redaction};

pub(in crate::format) struct Decoders {
    keys: Registered<Source>,
    /// Those of all decoders of values, by their places.
    sources: Vec<Source>,
    /// The column of the values that have no schema, if there are any.
    plain: Vec<Column>,
    archived: Vec<ValueDecoder>,
    carried_keys: CarriedKeys,
    values: Registered<ValueDecoder>,
    bare: Option<ValueDecoder>,
    /// Empty unless the schema file is Avro.
    single_object_prefix: Vec<u8>,
    carried: Vec<(Carried, Result<ValueDecoder, String>)>,
    plain_slot: Option<Slot>,
    inferred: InferredDecoder,
    unwrapped: InferredDecoder,
    /// The number of the value's top-level columns.
    width: usize,
    pub(super) redaction: Option<Arc<Redaction>>,
}

struct ValueDecoder {
    place: u32,
    decoder: Box<dyn Decoder>,
    copier: Option<Copier>,
}

impl Decoders {
    /// Also gives the object's columns. `schemas` must have an entry for each id that `usage` lists.
    pub fn new(
        options: &RenderOptions,
        usage: &SchemaUsage,
        schemas: &Schemas,
    ) -> Result<(Self, Vec<Column>), RenderError> {
        let (writers, target) = (
            Writers::new(options, usage, schemas)?,
            options.target.as_deref(),
        );
        let conversions = target.map(|target| &target.conversions);
        let shapes = target.map_or(&usage.json, |target| &target.json);
        let inferred = shapes.columns();
        let mut merged = writers.columns(conversions, &inferred)?;
        let may_copy = matches!(options.encoding, Encoding::Avro(_)) && !options.is_redacted();
        let sources = RefCell::new(Vec::new());
        let compile = |source: Source| {
            let place = sources.borrow().len() as u32;
            sources.borrow_mut().push(Arc::clone(&source));
            let (copier, decoder): (_, Box<dyn Decoder>) =
                match conversions.and_then(|it| it.apply(source.columns()).ok()) {
                    Some((converted, origins)) if converted != source.columns() => (
                        None,
                        Box::new(Converting::new(
                            source,
                            origins,
                            Binding::of(&converted, &merged),
                        )),
                    ),
                    _ => {
                        let bindings = Binding::of(source.columns(), &merged);
                        (
                            may_copy
                                .then(|| source.copier(&bindings, &merged))
                                .flatten(),
                            source.decoder(&bindings),
                        )
                    }
                };
            ValueDecoder {
                place,
                decoder,
                copier,
            }
        };
        let infer = |shape, columns: &[Column]| {
            InferredDecoder::new(shape, &Binding::of(columns, &merged), target.is_some())
        };
        let file = options.framing.file.as_ref().filter(|_| usage.has_bare);
        let carried = writers
            .carried
            .into_iter()
            .map(|source| source.map(compile));
        let decoders = Self {
            archived: writers.archived.into_iter().map(compile).collect(),
            keys: Registered::new(&usage.uses.keys, &schemas.keys)?,
            carried_keys: CarriedKeys::default(),
            values: writers.registered.map(compile),
            bare: writers.bare.map(compile),
            single_object_prefix: file.and_then(single_object_prefix).unwrap_or_default(),
            carried: usage.carried.iter().cloned().zip(carried).collect(),
            plain_slot: Binding::of(&writers.plain, &merged)
                .first()
                .map(|it| it.slot),
            inferred: infer(&shapes.whole, &inferred[0]),
            unwrapped: infer(&shapes.unwrapped, &inferred[1]),
            width: merged.len(),
            plain: writers.plain,
            redaction: writers.redaction,
            sources: sources.take(),
        };
        merged.extend(envelope::columns());
        Ok((decoders, merged))
    }

    #[cfg(any(test, feature = "_fuzz"))]
    pub fn without_copiers(self) -> Self {
        let decoder_alone = |decoder| ValueDecoder {
            copier: None,
            ..decoder
        };
        Self {
            values: self.values.map(decoder_alone),
            bare: self.bare.map(decoder_alone),
            ..self
        }
    }

    /// The short cut for a value, if it has one, and the datum to give it.
    #[inline(always)]
    pub fn copier<'a>(&self, value: &Payload<'a>) -> Option<(&Copier, &'a [u8])> {
        let (decoder, datum) = match value {
            Payload::Bare(datum) => (self.bare.as_ref()?, self.without_prefix(datum)),
            // An Avro schema has one decoder, and its datums have no message indexes.
            Payload::Framed(frame) if !self.values.is_untied(frame) => {
                (self.values.only_decoder(frame.id)?, frame.datum)
            }
            _ => return None,
        };
        Some((decoder.copier.as_ref()?, datum))
    }

    #[inline(always)]
    fn without_prefix<'a>(&self, datum: &'a [u8]) -> &'a [u8] {
        datum
            .strip_prefix(&*self.single_object_prefix)
            .unwrap_or(datum)
    }

    /// Starts the row, and fills the value's columns or leaves them all null.
    #[inline(always)]
    pub(super) fn value<'a>(
        &'a self,
        value: &Payload<'a>,
        row: &mut Row<'a>,
        found: &mut Findings<'_, 'a>,
    ) -> Result<(), RenderError> {
        row.reset(self.width);
        found.envelope.schema_id = value.schema_id().and_then(envelope::schema_number);
        match *value {
            Payload::Null => {}
            Payload::Binary => found.envelope.has_raw_value = true,
            Payload::Malformed(ref reason) => found.fail_value(format!("the value {reason}")),
            Payload::Text(text) => row.set(self.plain_slot()?, Cell::Borrowed(text)),
            // The text stays in its own column, whatever becomes of its properties.
            Payload::Json(text) => {
                self.infer(&self.inferred, text, row, found)?;
                row.set(self.plain_slot()?, Cell::Borrowed(text));
            }
            Payload::Unwrapped(effect, after) => {
                found.effect = effect;
                self.infer(&self.unwrapped, after, row, found)?;
            }
            Payload::Scalar(scalar) => {
                let cell = scalar.value(row);
                row.set(self.plain_slot()?, cell);
            }
            Payload::Bare(value) => {
                let (decoder, datum) = (self.bare.as_ref(), self.without_prefix(value));
                self.decode(
                    (decoder.ok_or(RenderError::Unforeseen)?, datum),
                    row,
                    found,
                    |why| {
                        let hint = match datum.starts_with(SINGLE_OBJECT_MARK)
                            && !self.single_object_prefix.is_empty()
                        {
                            true => "; it starts as a single object of another schema does",
                            false => "",
                        };
                        format!("the value does not fit the schema file: {why}{hint}").into()
                    },
                );
            }
            Payload::Carried(schema, datum) => {
                match self.carried.iter().find(|(known, _)| known.is(schema)) {
                    None => return Err(RenderError::Unforeseen),
                    Some((_, Err(why))) => found.fail_value(format!(
                        "the value carries a schema that cannot be used: {why}"
                    )),
                    Some((_, Ok(decoder))) => self.decode((decoder, datum), row, found, |why| {
                        format!("the value does not fit the schema that it carries: {why}").into()
                    }),
                }
            }
            Payload::Framed(ref frame) if self.values.is_binary(frame)? => {
                (found.envelope.schema_id, found.envelope.has_raw_value) = (None, true);
            }
            Payload::Framed(ref frame) => match self.values.find(frame, "value")? {
                Ok(work) => self.decode(work, row, found, |why| misfit("value", frame.id, why)),
                Err(failure) => found.fail_value(failure),
            },
        }
        Ok(())
    }

    #[inline(always)]
    fn decode<'a>(
        &self,
        (ValueDecoder { decoder, .. }, datum): (&'a ValueDecoder, &'a [u8]),
        row: &mut Row<'a>,
        found: &mut Findings<'_, 'a>,
        explain: impl FnOnce(&str) -> Box<DecodeError>,
    ) {
        match &decoder.decode(datum, row) {
            Ok(decoded) => {
                found.note(decoded);
                if let Some(odd) = &decoded.odd {
                    found.fail_value(explain(&odd.to_string()));
                }
            }
            Err(why) => {
                row.reset(self.width);
                found.fail_value(explain(why));
            }
        }
    }

    #[inline(always)]
    fn infer<'a>(
        &self,
        decoder: &InferredDecoder,
        text: &'a [u8],
        row: &mut Row<'a>,
        found: &mut Findings,
    ) -> Result<(), RenderError> {
        if let Err(miss) = decoder.decode(text, row) {
            row.reset(self.width);
            match miss {
                Miss::NotJson => {}
                Miss::Unforeseen => return Err(RenderError::Unforeseen),
                Miss::PastLimit(why) => found.fail_value(format!(
                    "the value's properties cannot be made columns: {why}"
                )),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn plain_slot(&self) -> Result<Slot, RenderError> {
        match self.plain_slot {
            Some(slot) => Ok(slot),
            None => Err(RenderError::Unforeseen),
        }
    }

    /// That of a decoded key, if its schema language has one of its own.
    pub(super) fn key_hash(&self, key: &Payload) -> Option<u128> {
        let Payload::Framed(frame) = key else {
            return None;
        };
        let (source, datum) = self.keys.find(frame, "key").ok()?.ok()?;
        source.key_hash(datum)
    }

    /// Like [`Self::value`], for an archived row whose writer has this place in the usage.
    pub(super) fn archived_value<'a>(
        &'a self,
        place: usize,
        datum: &'a [u8],
        row: &mut Row<'a>,
        found: &mut Findings<'_, 'a>,
    ) -> Result<(), RenderError> {
        let decoder = self.archived.get(place).ok_or(RenderError::Unforeseen)?;
        row.reset(self.width);
        self.decode((decoder, datum), row, found, |why| {
            format!("the archived value does not fit the table: {why}").into()
        });
        Ok(())
    }

    /// What an archived file's notes list: each schema, then plain values, and then JSON without a schema.
    pub(super) fn writers(&self) -> Vec<Arc<ArchivedWriter>> {
        let declared = self
            .sources
            .iter()
            .map(|it| ArchivedWriter::new(it.columns(), false));
        declared
            .chain([false, true].map(|is_json| ArchivedWriter::new(&self.plain, is_json)))
            .collect()
    }

    /// The place of a value's writer among [`Self::writers`], unless it fills no column.
    pub(super) fn writer_of(&self, value: &Payload) -> Option<u32> {
        let (plain, place) = (self.sources.len() as u32, |it: &ValueDecoder| it.place);
        match value {
            Payload::Text(_) | Payload::Scalar(_) => Some(plain),
            Payload::Json(_) => Some(plain + 1),
            Payload::Bare(_) => self.bare.as_ref().map(place),
            Payload::Carried(schema, _) => {
                let (_, decoder) = self.carried.iter().find(|(known, _)| known.is(*schema))?;
                decoder.as_ref().ok().map(place)
            }
            Payload::Framed(frame) if !self.values.is_untied(frame) => {
                Some(self.values.find(frame, "value").ok()?.ok()?.0.place)
            }
            _ => None,
        }
    }

    /// Finds `kafka_key`, or else that the key is raw.
    #[inline(always)]
    pub(super) fn key<'a>(
        &'a self,
        key: &Payload<'a>,
        row: &mut Row<'a>,
        found: &mut Findings<'_, 'a>,
    ) -> Result<(), RenderError> {
        match *key {
            Payload::Null => {}
            Payload::Text(text) => found.envelope.key = Cell::Borrowed(text),
            Payload::Scalar(scalar) => found.envelope.key = scalar.key(row),
            Payload::Binary | Payload::Bare(_) | Payload::Json(_) | Payload::Unwrapped(..) => {
                found.envelope.has_raw_key = true;
            }
            Payload::Carried(schema, datum) => match self.carried_keys.spell(schema, datum, row) {
                Ok(cell) => found.envelope.key = cell,
                Err(reason) => found.fail_key(format!("the key {reason}")),
            },
            Payload::Malformed(ref reason) => found.fail_key(format!("the key {reason}")),
            Payload::Framed(ref frame) if self.keys.is_binary(frame)? => {
                found.envelope.has_raw_key = true
            }
            Payload::Framed(ref frame) => {
                let cell = self.keys.find(frame, "key")?.and_then(|(source, datum)| {
                    source
                        .key(datum, row)
                        .ok_or_else(|| misfit("key", frame.id, "it is not exactly one valid datum"))
                });
                match cell {
                    Ok(cell) => found.envelope.key = cell,
                    Err(_) if frame.is_guessed() => found.envelope.has_raw_key = true,
                    Err(failure) => found.fail_key(failure),
                }
            }
        }
        Ok(())
    }
}
