//! The files that a fold goes over, and their keys.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::fold::{Folded, Order};
use super::merge::{MOST_RUNS, Run};
use crate::format::Span;
use crate::kafka::Bounds;
use crate::store::error::Error;
use crate::store::indexing::{Contents, Coverage, Measuring};
use crate::store::keys::{measured_path, table_data_path};
use crate::store::objects::Trust;
use crate::store::render::RowKey;
use crate::store::state::{Measurement, State};
use crate::store::tables::archived::ArchivedPart;
use crate::store::tables::files::check_consistent;
use crate::store::tables::manifests::{Piece, changed, files_of};
use crate::store::view::{AuthorizedObject, ObjectId};

/// Their keys are mostly at hand, and else their fetches share requests.
const FILES_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Files {
    /// In the order of their numbers, which puts the archive's first.
    all: Vec<(AuthorizedObject, Arc<Measurement>)>,
    /// Those of Kafka's part again, by their spans.
    pub spans: Vec<(Span, Vec<Piece>)>,
    /// The hash of each span's contents.
    pub hashes: Vec<(Span, u64)>,
}

impl Files {
    /// Those of the `archived` part, and of these `spans` of the `coverage`. `measuring` must have the table's columns.
    pub async fn find(
        measuring: Measuring<'_>,
        archived: &ArchivedPart,
        spans: Vec<(Span, Contents)>,
        (bounds, coverage): (&[Bounds], &Coverage),
    ) -> Result<Self, Error> {
        // A refresh in the background may replace pieces at any time, so all that follows goes by this one look at them.
        let (view, looking) = (
            measuring.view,
            Measuring {
                trust: Trust::Always,
                ..measuring
            },
        );
        let mut files = Self {
            all: archived.pieces(looking).await?,
            ..Self::default()
        };
        let mut replaced = HashMap::new();
        let mut found = stream::iter(spans)
            .map(|(span, expected)| async move {
                let found = files_of(looking, &span).await?;
                Ok::<_, Error>((span, expected, found))
            })
            .buffered(FILES_AT_ONCE);
        while let Some((span, expected, (pieces, contents))) = found.try_next().await? {
            files.hashes.push((span.clone(), contents.hash));
            if contents.hash != expected.hash {
                contents
                    .can_replace(&expected)
                    .then_some(())
                    .ok_or_else(|| changed(view))?;
                replaced.insert(span.clone(), contents);
            }
            let own = pieces.iter().map(|(range, piece)| {
                (
                    view.object(span.partition, range.clone()),
                    Arc::clone(piece),
                )
            });
            files.all.extend(own);
            files.spans.push((span, pieces));
        }
        check_consistent(measuring, bounds, coverage, &replaced).await?;
        Ok(files)
    }

    /// The content hash of each archived file, by its number.
    pub fn archived(&self) -> Vec<u128> {
        Vec::from_iter(
            self.all
                .iter()
                .map_while(|(object, _)| Some(object.view().archived.as_ref()?.hash)),
        )
    }

    pub fn folded(&self) -> Result<Vec<Folded>, Error> {
        let folded = self.all.iter().map(|(object, piece)| {
            let rows = piece.rows.try_into().map_err(|_| {
                Error::TooLarge("A file has more than 2^32 rows. Lower object.offsets.".into())
            })?;
            Ok(Folded {
                partition: object.id().partition,
                rows,
                truncate: piece.row_keys.and_then(|it| it.truncate),
            })
        });
        folded.collect()
    }

    /// Each with its partition.
    pub fn paths(&self) -> Vec<(i32, String)> {
        let paths = self.all.iter().map(|(object, piece)| {
            let (
                &ObjectId {
                    partition,
                    ref range,
                    ..
                },
                content,
            ) = (object.id(), piece.table_content());
            match &object.view().archived {
                Some(file) => (partition, measured_path(file, range, content)),
                None => (partition, table_data_path(partition, range, content)),
            }
        });
        paths.collect()
    }

    pub fn keyless(&self) -> u64 {
        (self.all.iter().flat_map(|(_, piece)| piece.row_keys))
            .map(|it| it.keyless)
            .sum()
    }

    /// Their keys, in no more runs than can be merged at once. Their numbers start at `first_file`.
    pub async fn runs(
        &self,
        state: &State,
        measuring: Measuring<'_>,
        first_file: u32,
        order: &Arc<Order>,
    ) -> Result<Vec<Run>, Error> {
        let numbered = Vec::from_iter((first_file..).zip(self.all.iter().cloned()));
        let open = |(first_file, (object, piece)): (u32, (AuthorizedObject, Arc<Measurement>))| async move {
            let file = measuring.objects.row_keys(&object, &piece).await?;
            let keys = piece.row_keys.unwrap_or_default().digest.size / RowKey::BYTES as u64;
            Ok::<_, Error>(file.map(|file| Run {
                file,
                keys,
                first_file,
            }))
        };
        let (mut runs, mut reduced, mut has_changed) = (Vec::new(), 0, false);
        for some in numbered.chunks(MOST_RUNS / 2) {
            if runs.len() + some.len() > MOST_RUNS {
                // Runs that were merged once are merged again only when they are many.
                reduced = if reduced < MOST_RUNS / 4 { reduced } else { 0 };
                let (later, order, drafts) = (
                    runs.split_off(reduced),
                    Arc::clone(order),
                    state.drafts().clone(),
                );
                runs.push(
                    state
                        .on_disk(move |_| order.reduce(later, &drafts, |_| {}))
                        .await?
                        .into_run(),
                );
                reduced += 1;
            }
            let opened: Vec<_> = stream::iter(some.to_vec())
                .map(open)
                .buffered(FILES_AT_ONCE)
                .try_collect()
                .await?;
            // The others are opened all the same, so that the next try finds them all measured anew.
            has_changed |= opened.iter().any(Option::is_none);
            runs.extend(opened.into_iter().flatten());
        }
        (!has_changed)
            .then_some(runs)
            .ok_or_else(|| changed(measuring.view))
    }
}
