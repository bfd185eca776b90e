//! Writes archived rows again: to a table's columns, or as they are into another archived file.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use super::decoders::Decoders;
use super::findings::Findings;
use super::options::{RenderOptions, Text};
use super::renderer::{Renderer, Summary};
use super::usage::SchemaUsage;
use crate::format::decode::{
    ArchivedParquet, ArchivedRow, ArchivedWriter, Notes, Payload, RowNote, Schemas, TableKind,
    only_text,
};
use crate::format::encode::Role;
use crate::format::error::RenderError;
use crate::format::record::Record;
use crate::format::row::{Cell, Row};

pub(crate) struct Converted<W> {
    pub out: W,
    pub summary: Summary,
    pub usage: SchemaUsage,
    /// Of all rows of the archived file, with none counting as the earliest.
    pub oldest_ms: i64,
}

/// How the rows of one of a file's writers are read.
#[derive(Clone, Copy)]
enum Reading {
    /// By the writer at this place in the usage.
    Stored(usize),
    Text(Text),
}

enum Value<'a> {
    Stored(usize),
    Other(Payload<'a>),
}

impl ArchivedParquet {
    /// The schemas that its rows were written with.
    pub fn declared(&self) -> SchemaUsage {
        let mut usage = SchemaUsage::default();
        for (_, writer) in self.notes.used_writers() {
            usage.add_archived(writer);
        }
        usage
    }
}

/// Gives the file that these `options` would have made of the same `offsets` in Kafka. Of the `schemas` it needs only the
/// history.
pub(crate) fn convert<W: Write + Send>(
    file: &ArchivedParquet,
    offsets: &Range<i64>,
    (options, schemas): (&RenderOptions, &Schemas),
    out: W,
) -> Result<Converted<W>, RenderError> {
    let (mut usage, mut readings) = (SchemaUsage::default(), vec![None; file.notes.writers.len()]);
    for (place, writer) in file.notes.used_writers() {
        readings[place as usize] = Some(match options.text_of(writer) {
            Some(text) => Reading::Text(text),
            None => Reading::Stored(usage.add_archived(writer)),
        });
    }
    let is_wanted = |row: &ArchivedRow| offsets.contains(&row.envelope.record.offset);
    if readings
        .iter()
        .any(|it| matches!(it, Some(Reading::Text(_))))
    {
        file.for_each_group(false, |rows| {
            for row in rows.iter().filter(|row| is_wanted(row)) {
                if let Value::Other(payload) =
                    value_of(row, &readings, options, Some(&mut Vec::new()))
                {
                    usage.note_value(payload, schemas)?;
                }
            }
            Ok(())
        })?;
    }

    let mut renderer = Renderer::new(Role::File, options, 0, &usage, schemas, out)?;
    let mut oldest_ms = i64::MAX;
    file.for_each_group(false, |mut rows| {
        let times = rows
            .iter()
            .map(|row| row.envelope.record.timestamp_ms.unwrap_or(i64::MIN));
        oldest_ms = times.fold(oldest_ms, i64::min);
        rows.retain(is_wanted);
        let mut rooms = options.rooms(rows.len());
        let mut rooms = rooms.iter_mut();
        let values = Vec::from_iter(
            rows.iter()
                .map(|row| value_of(row, &readings, options, rooms.next())),
        );
        renderer.push_archived(rows, &values).map(drop)
    })?;
    let (out, summary) = renderer.finish()?;
    Ok(Converted {
        out,
        summary,
        usage,
        oldest_ms,
    })
}

fn value_of<'a>(
    row: &ArchivedRow<'a>,
    readings: &[Option<Reading>],
    options: &RenderOptions,
    room: Option<&'a mut Vec<u8>>,
) -> Value<'a> {
    let reading = row.note.writer.and_then(|writer| readings[writer as usize]);
    let payload = match reading {
        Some(Reading::Stored(place)) => return Value::Stored(place),
        Some(Reading::Text(Text::Json)) => {
            only_text(row.datum).map(|it| options.framing.object(it))
        }
        Some(Reading::Text(Text::Plain)) => only_text(row.datum).map(Payload::Text),
        None => None,
    };
    Value::Other(options.sift(payload.unwrap_or(Payload::Null), room))
}

/// Makes one archived file of the rows of `files` that are to be kept. No value changes its column. `is_kept` is also told
/// the place of the row's file.
pub(crate) fn copy<W: Write + Send>(
    files: &[ArchivedParquet],
    is_kept: impl Fn(usize, &Record) -> bool,
    options: &RenderOptions,
    out: W,
) -> Result<(W, Summary), RenderError> {
    debug_assert_eq!(options.table(), TableKind::Archive);
    let (mut usage, mut writers) = (SchemaUsage::default(), SchemaUsage::default());
    let plans = Vec::from_iter(files.iter().map(|ArchivedParquet { notes, .. }| {
        let whole = usage.add_archived(&ArchivedWriter::new(&notes.columns.0, false));
        let places = notes
            .writers
            .iter()
            .map(|writer| writers.add_archived(writer) as u32);
        (whole, Vec::from_iter(places))
    }));
    let mut renderer = Renderer::new(Role::File, options, 0, &usage, &Schemas::default(), out)?;
    let columns = renderer.notes.take().unwrap_or_default().columns;
    let mut notes = Notes::new(
        columns,
        Vec::from_iter(writers.archived.iter().map(Arc::clone)),
    );
    for (number, (file, (whole, places))) in files.iter().zip(plans).enumerate() {
        file.for_each_group(true, |mut rows| {
            rows.retain(|row| is_kept(number, row.envelope.record));
            for row in &rows {
                let writer =
                    (row.note.writer).and_then(|place| places.get(place as usize).copied());
                notes.add_row(RowNote { writer, ..row.note });
            }
            let values = Vec::from_iter(rows.iter().map(|_| Value::Stored(whole)));
            match renderer.push_archived(rows, &values)? {
                0 => Ok(()),
                _ => Err(RenderError::Limit(
                    "A row has too many values for the columns of a merged file.".into(),
                )),
            }
        })?;
    }
    renderer.notes = Some(notes);
    renderer.finish()
}

impl<W: Write + Send> Renderer<W> {
    /// Gives the number of rows that have failed anew.
    fn push_archived(
        &mut self,
        archived: Vec<ArchivedRow>,
        values: &[Value],
    ) -> Result<usize, RenderError> {
        let (mut rows, mut envelopes) = (
            std::mem::take(&mut self.rows),
            Vec::with_capacity(values.len()),
        );
        rows.resize_with(values.len(), Row::default);
        let mut failures = 0;
        for ((stored, value), row) in archived.into_iter().zip(values).zip(&mut rows) {
            let envelope = envelopes.push_mut(stored.envelope);
            let (record, schema_id, has_raw_value) =
                (envelope.record, envelope.schema_id, envelope.has_raw_value);
            let mut found = Findings::new(envelope);
            fill(&self.decoders, (value, stored.datum), row, &mut found)?;
            if let Some(changes) = &self.changes {
                let change = changes.note(record, || stored.note.key_hash, row, &mut found);
                self.summary.changes.push(change);
            }
            if let Some(failure) = found.failure.take() {
                found.envelope.error = with_reason(found.envelope.error, &failure.reason, row);
                failures += 1;
            }
            // The archive has a value's raw bytes only if it had failed before.
            (found.envelope.schema_id, found.envelope.has_raw_value) = (schema_id, has_raw_value);
            if let Some(redaction) = &self.decoders.redaction {
                redaction.withhold(found.envelope, stored.note.has_key_schema, row);
            }
            self.summary.count(record);
            self.summary.errors += u64::from(found.envelope.error != Cell::Null);
        }
        self.output.write(&mut rows, &envelopes)?;
        self.rows = rows.into_iter().map(Row::recycle).collect();
        Ok(failures)
    }
}

fn fill<'a>(
    decoders: &'a Decoders,
    (value, datum): (&Value<'a>, &'a [u8]),
    row: &mut Row<'a>,
    found: &mut Findings<'_, 'a>,
) -> Result<(), RenderError> {
    match value {
        Value::Other(payload) => decoders.value(payload, row, found),
        Value::Stored(place) => decoders.archived_value(*place, datum, row, found),
    }
}

/// JSON that is read again fails again for the same reason, which is not repeated.
fn with_reason<'a>(error: Cell<'a>, reason: &str, row: &mut Row<'a>) -> Cell<'a> {
    let earlier = String::from_utf8_lossy(row.bytes(error)).into_owned();
    match earlier.as_str() {
        "" => row.copy(reason),
        _ if earlier.contains(reason) => error,
        _ => row.copy(format!("{earlier}; {reason}")),
    }
}
