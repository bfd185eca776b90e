//! Fetches archived files whole, and renders them for a table.

use std::io::{self, Write};
use std::time::SystemTime;

use futures::TryStreamExt;

use super::table::Archive;
use crate::format::archive::FileName;
use crate::format::{self, ArchivedParquet, RenderError};
use crate::kafka::Evidence;
use crate::store::error::Error;
use crate::store::render::{Rendered, row_keys_of};
use crate::store::state::{Drafts, Freshness, Measurement};
use crate::store::tasks::blocking;
use crate::store::view::AuthorizedObject;

/// Pieces of a download go to the disk in writes of about this size.
const WRITE_BYTES: usize = 1 << 20;

impl Archive {
    /// The copy lies among the `drafts`, and vanishes when it is dropped.
    pub async fn download(
        &self,
        name: &FileName,
        drafts: &Drafts,
    ) -> Result<ArchivedParquet, Error> {
        let (path, drafts) = (name.path(), drafts.clone());
        let size = self.size(&path).await?;
        let (mut pieces, mut held) = (self.read(&path, 0..size), Vec::new());
        let mut draft = blocking(move || drafts.create(u64::MAX)).await?;
        loop {
            let piece = pieces.try_next().await?;
            held.extend_from_slice(piece.as_deref().unwrap_or_default());
            if piece.is_none() || held.len() >= WRITE_BYTES {
                let bytes = std::mem::take(&mut held);
                draft = blocking(move || draft.write_all(&bytes).map(|()| draft)).await?;
            }
            if piece.is_none() {
                break;
            }
        }
        if draft.digest().hash != name.hash {
            return Err(self.unreadable(&path, "its content is not that of its name"));
        }
        (blocking(|| ArchivedParquet::open(draft.into_file())).await)
            .map_err(|cause| self.unreadable(&path, cause))
    }

    /// Renders an object whose view is of the archived file of that `name`.
    pub async fn render(
        &self,
        object: AuthorizedObject,
        name: &FileName,
        drafts: &Drafts,
    ) -> Result<Rendered, Error> {
        let (file, drafts) = (self.download(name, drafts).await?, drafts.clone());
        let schemas = object.view().schemas(&mut file.declared(), &[]).await?;
        let rendered = blocking(move || {
            let (view, range) = (object.view(), &object.id().range);
            let converted = format::convert(
                &file,
                range,
                (&view.options, &schemas),
                drafts.create(u64::MAX)?,
            )?;
            let (draft, summary) = (converted.out, converted.summary);
            let (row_key_notes, row_keys) =
                row_keys_of(&view.options, &drafts, summary.changes)?.unzip();
            let measurement = Measurement {
                topic_id: view.topic.id(),
                cell_width: view.settings.object_offsets,
                size: draft.size(),
                hash: draft.digest().hash,
                has_grown_too_fast: false,
                rows: summary.rows,
                errors: summary.errors,
                max_timestamp_ms: summary.max_timestamp_ms,
                usage: converted.usage,
                columns: summary.columns,
                converted_to: view.options.converts_to(),
                next_occupied: range.end,
                freshness: never_outdated(),
                compaction: None,
                cutoff: None,
                row_keys: row_key_notes,
                archived_since_ms: Some(converted.oldest_ms),
            };
            Ok(Rendered {
                draft,
                key_hashes: None,
                row_keys,
                measurement,
                columns: summary.archived,
                has_kept_batches: false,
            })
        });
        rendered.await.map_err(|error| self.explain(name, error))
    }

    /// That of an error that came while the file of that `name` was read and another was written.
    pub fn explain(&self, name: &FileName, error: RenderError) -> Error {
        match error {
            RenderError::Io(error) if error.kind() == io::ErrorKind::InvalidData => {
                self.unreadable(&name.path(), error)
            }
            RenderError::Io(error) => error.into(),
            other => other.into(),
        }
    }
}

/// An archived file never changes, so nothing asks for this evidence.
fn never_outdated() -> Freshness {
    Freshness {
        evidence: Evidence {
            end_offset: 0,
            batch_epoch: 0,
            leader_epoch: 0,
        },
        tie_hashes: Default::default(),
        lacks_schema: false,
        was_compacted: false,
        taken_at: SystemTime::now(),
    }
}
