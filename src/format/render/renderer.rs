//! Turns one range's records into one file.
//!
//! Several renderers can share a long range, if all have the same [`SchemaUsage`]. The first writes the file, and each
//! of the others writes a part, which the first then appends.

use std::sync::Arc;
use std::{io, mem, ptr};

use super::changes::{Change, Changes};
use super::decoders::Decoders;
use super::findings::Findings;
use super::options::RenderOptions;
use super::short_cut;
use super::usage::SchemaUsage;
use crate::format::decode::{ArchivedWriter, Notes, RowNote, Schemas, Shapes, TableKind};
use crate::format::encode::envelope::{self, Envelope};
use crate::format::encode::{ColumnSummary, Output, PartLayout, Role};
use crate::format::error::RenderError;
use crate::format::record::Record;
use crate::format::row::Row;
use crate::format::schema::StoredColumns;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub rows: u64,
    /// Rows with a `kafka_error`.
    pub errors: u64,
    pub max_timestamp_ms: Option<i64>,
    /// The object may change, should the registry come to know the id.
    pub met_unknown_schema: bool,
    pub columns: Vec<ColumnSummary>,
    /// One for each row of a table of newest values.
    pub changes: Vec<Change>,
    /// Only an archive's file has them.
    pub archived: FileColumns,
}

impl Summary {
    #[inline(always)]
    pub(super) fn count(&mut self, record: &Record) {
        self.rows += 1;
        self.max_timestamp_ms = self.max_timestamp_ms.max(record.timestamp_ms);
    }
}

/// What a file adds to the columns of its archive.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileColumns {
    pub(in crate::format) columns: StoredColumns,
    pub(in crate::format) writers: Vec<Arc<ArchivedWriter>>,
    pub(in crate::format) json: Shapes,
}

/// What a file must know of a part, beside its bytes.
pub(crate) struct Part {
    summary: Summary,
    layout: PartLayout,
    notes: Option<Notes>,
}

/// Rows are written once they take this much memory together.
const GATHERED_BYTES: usize = 1 << 20;
/// Room for the changes of a usual cell takes no memory until it is used, and spares moving them.
const USUAL_CHANGES: usize = 1 << 17;

pub(crate) struct Renderer<W> {
    pub(super) decoders: Decoders,
    /// The rows are empty between calls, and are kept for their memory.
    pub(super) rows: Vec<Row<'static>>,
    pub(super) output: Output<W>,
    partition: i32,
    pub(super) options: RenderOptions,
    pub(super) changes: Option<Changes>,
    pub(super) notes: Option<Notes>,
    pub(super) summary: Summary,
}

impl<W: io::Write + Send> Renderer<W> {
    /// `schemas` must have an entry for each id that `usage` lists. A part needs the same arguments as its file.
    pub fn new(
        role: Role,
        options: &RenderOptions,
        partition: i32,
        usage: &SchemaUsage,
        schemas: &Schemas,
        out: W,
    ) -> Result<Self, RenderError> {
        let (decoders, columns) = Decoders::new(options, usage, schemas)?;
        let is_latest = options.table() == TableKind::Latest;
        let of_values = &columns[..columns.len() - envelope::WIDTH];
        let notes = (options.has_notes())
            .then(|| Notes::new(StoredColumns(of_values.to_vec()), decoders.writers()));
        let mut summary = Summary {
            changes: Vec::with_capacity(if is_latest { USUAL_CHANGES } else { 0 }),
            ..Summary::default()
        };
        if notes.is_some() {
            summary.archived.json = usage.json.clone();
        }
        Ok(Self {
            partition,
            options: options.clone(),
            changes: is_latest.then(|| Changes::new(of_values)),
            notes,
            decoders,
            rows: Vec::new(),
            output: Output::new(role, &options.encoding, columns, out)?,
            summary,
        })
    }

    /// Gives the general path alone, whose bytes the short cut must match.
    #[cfg(any(test, feature = "_fuzz"))]
    pub(in crate::format) fn without_short_cut(self) -> Self {
        Self {
            decoders: self.decoders.without_copiers(),
            ..self
        }
    }

    /// Several records at once are quicker, and give the same bytes. After an error the file is of no use.
    pub fn push(&mut self, mut records: &[Record]) -> Result<(), RenderError> {
        while let Some((place, inflated)) = self.options.framing.first_inflated(records) {
            let (before, record) = (&records[..place], &records[place]);
            self.write(before, before)?;
            self.write(&[*record], &[inflated.over(record)])?;
            records = &records[place + 1..];
        }
        self.write(records, records)
    }

    /// `readable` are the `records` with their keys and values inflated. Raw columns keep what the producer wrote.
    fn write(&mut self, records: &[Record], readable: &[Record]) -> Result<(), RenderError> {
        let is_as_written = ptr::eq(records, readable);
        let (partition, framing, decoders) =
            (self.partition, &self.options.framing, &self.decoders);
        let mut rooms = self.options.rooms(records.len());
        let mut rooms = rooms.iter_mut();
        let (mut rows, rows_at_once) = (mem::take(&mut self.rows), self.output.rows_at_once());
        let (mut envelopes, mut held) = (Vec::with_capacity(rows_at_once), 0);
        for (record, readable) in records.iter().zip(readable) {
            self.summary.count(record);
            if envelopes.len() == rows.len() {
                rows.push(Row::default());
            }
            let row = &mut rows[envelopes.len()];
            let value = self.options.sift(framing.value(readable), rooms.next());
            let copy = |room: &mut _| {
                short_cut::copy(partition, framing, decoders, (record, &value), row, room)
            };
            if is_as_written && self.output.write_avro(copy)? {
                continue;
            }

            let mut found = Findings::new(envelopes.push_mut(Envelope::new(partition, record)));
            // The value comes first, because it resets the row.
            decoders.value(&value, row, &mut found)?;
            let key = framing.key(readable);
            decoders.key(&key, row, &mut found)?;
            if let Some(changes) = &self.changes {
                let change = changes.note(readable, || decoders.key_hash(&key), row, &mut found);
                self.summary.changes.push(change);
            }
            if let Some(notes) = &mut self.notes {
                notes.add_row(RowNote {
                    writer: decoders.writer_of(&value),
                    has_key_schema: key.has_schema(),
                    key_hash: decoders.key_hash(&key),
                });
            }
            if let Some(failure) = found.failure {
                self.summary.errors += 1;
                self.summary.met_unknown_schema |= failure.unknown_schema;
                found.envelope.error = row.copy(failure.reason);
            }
            if let Some(redaction) = &decoders.redaction {
                redaction.withhold(found.envelope, key.has_schema(), row);
            }

            held += row.held();
            if envelopes.len() == rows_at_once || held >= GATHERED_BYTES {
                self.output
                    .write(&mut rows[..envelopes.len()], &envelopes)?;
                // Rows that were reused could each come to keep a large record's memory.
                if held >= GATHERED_BYTES && rows_at_once > 1 {
                    rows.clear();
                }
                envelopes.clear();
                held = 0;
            }
        }
        self.output
            .write(&mut rows[..envelopes.len()], &envelopes)?;
        self.rows = rows.into_iter().map(Row::recycle).collect();
        Ok(())
    }

    /// Ends the open block or row group, and writes all that is buffered.
    pub fn end_rows(&mut self) -> io::Result<()> {
        self.rows = Vec::new();
        self.output.end_rows()
    }

    pub fn finish_part(self) -> io::Result<(W, Part)> {
        let (out, layout) = self.output.finish_part()?;
        let (summary, notes) = (self.summary, self.notes);
        Ok((
            out,
            Part {
                summary,
                layout,
                notes,
            },
        ))
    }

    /// Adds a part's rows after those so far.
    pub fn append(&mut self, part: Part, bytes: impl io::Read) -> io::Result<()> {
        let (total, more) = (&mut self.summary, part.summary);
        total.rows += more.rows;
        total.errors += more.errors;
        total.changes.extend(more.changes);
        total.max_timestamp_ms = total.max_timestamp_ms.max(more.max_timestamp_ms);
        total.met_unknown_schema |= more.met_unknown_schema;
        if let Some((notes, more)) = self.notes.as_mut().zip(part.notes) {
            more.each_row().for_each(|row| notes.add_row(row));
        }
        self.output.append(part.layout, bytes)
    }

    pub fn finish(mut self) -> Result<(W, Summary), RenderError> {
        if let Some(notes) = self.notes {
            self.output
                .append(PartLayout::default(), &notes.to_bytes()?[..])?;
            self.summary.archived.writers =
                notes.used_writers().map(|(_, it)| Arc::clone(it)).collect();
            self.summary.archived.columns = notes.columns;
        }
        let (out, columns) = self.output.finish()?;
        Ok((
            out,
            Summary {
                columns,
                ..self.summary
            },
        ))
    }
}
