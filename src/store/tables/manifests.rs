//! Which spans share a manifest, and writing one from the index.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;

use crate::format::{DataFile, MOST_MANIFEST_PARTS, Manifest, Span, Statistics, Table};
use crate::kafka::Bounds;
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::indexing::{Contents, Coverage, Measuring, Progress};
use crate::store::keys::{even_parts, table_data_path, whole_cells};
use crate::store::objects::{Objects, Trust};
use crate::store::state::{Fit, Measurement};
use crate::store::tasks::blocking;
use crate::store::view::{AuthorizedObject, View};

/// A span of more files than this has a manifest to itself.
const MOST_FILES_TO_SHARE: usize = 32;

/// The spans of one manifest, each with the hash of its contents.
pub(super) type Group = Vec<(Span, u64)>;

/// A file with rows.
pub(super) type Piece = (Range<i64>, Arc<Measurement>);

pub(super) fn groups(coverage: &Coverage) -> Vec<Vec<(Span, Contents)>> {
    let spans = (coverage.spans.iter()).map(|(span, it)| (span.clone(), it.contents.clone()));
    grouped(spans, |contents| contents.files)
}

/// Engines fetch every manifest for every query, so short spans of neighbouring partitions share one. The oldest records
/// come first, since engines read in this order and retention takes those next.
pub(super) fn grouped<T>(
    spans: impl IntoIterator<Item = (Span, T)>,
    files: impl Fn(&T) -> usize,
) -> Vec<Vec<(Span, T)>> {
    let (mut groups, mut ranks) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for (span, described) in spans.into_iter().filter(|(_, it)| files(it) > 0) {
        let (partition, is_long) = (span.partition, files(&described) > MOST_FILES_TO_SHARE);
        let rank: &mut usize = ranks.entry(partition).or_default();
        let key = (
            *rank,
            partition / MOST_MANIFEST_PARTS as i32,
            is_long.then_some(partition),
        );
        groups.entry(key).or_default().push((span, described));
        *rank += 1;
    }
    groups.into_values().collect()
}

/// The manifest of the spans' pieces as the index has them, its bytes, and each span's contents.
pub(super) async fn write_manifest(
    objects: &Objects,
    view: &Arc<View>,
    columns: &Columns,
    spans: Vec<Span>,
) -> Result<(Manifest, Bytes, Vec<Contents>), Error> {
    let (found, contents) = spans_with_files(objects, view, columns, spans).await?;
    let table = Arc::clone(&columns.table);
    let (manifest, bytes) = blocking(move || describe(&table, &found)).await?;
    Ok((manifest, bytes, contents))
}

/// As the index has them, with each span's contents.
pub(super) async fn spans_with_files(
    objects: &Objects,
    view: &Arc<View>,
    columns: &Columns,
    spans: Vec<Span>,
) -> Result<(Vec<(Span, Vec<Piece>)>, Vec<Contents>), Error> {
    let progress = Progress::default();
    let measuring =
        Measuring::for_table(objects, view, Trust::Always, &progress).converting_to(columns);
    let all = try_join_all(spans.iter().map(|span| files_of(measuring, span))).await?;
    Ok((spans.into_iter().zip(all))
        .map(|(span, (pieces, contents))| ((span, pieces), contents))
        .unzip())
}

pub(super) fn describe(
    table: &Table,
    spans: &[(Span, Vec<Piece>)],
) -> io::Result<(Manifest, Bytes)> {
    let mut files = Vec::new();
    for (Span { partition, .. }, pieces) in spans {
        let described = pieces.iter().map(|(range, piece)| DataFile {
            path: table_data_path(*partition, range, piece.table_content()),
            partition: Some(*partition),
            size: piece.size,
            rows: piece.rows,
            statistics: Statistics::Exact(&piece.columns),
        });
        files.extend(described.enumerate());
    }
    files.sort_by_key(|(rank, _)| *rank);
    let files = Vec::from_iter(files.into_iter().map(|(_, file)| file));
    table.manifest(
        &Vec::from_iter(spans.iter().map(|(span, _)| span.clone())),
        &files,
    )
}

/// The span's pieces that have rows, and the contents of all.
pub(super) async fn files_of(
    measuring: Measuring<'_>,
    span: &Span,
) -> Result<(Vec<Piece>, Contents), Error> {
    let (
        Measuring { view, .. },
        Span {
            partition, offsets, ..
        },
    ) = (measuring, span);
    let (mut files, mut contents) = (Vec::new(), Contents::default());
    let mut add = |object: AuthorizedObject, piece: Arc<Measurement>| {
        contents.include(&piece);
        files.extend((piece.rows > 0).then(|| (object.id().range.clone(), piece)));
    };
    let merge_limit = whole_cells(offsets, view.settings.object_offsets).end;
    if span.files == 0
        && measuring
            .pieces(*partition, offsets, merge_limit, &mut add)
            .await?
            != offsets.end
    {
        return Err(changed(view));
    }
    for range in even_parts(offsets, span.files.into()) {
        let piece = measuring
            .measure(*partition, range.clone(), Fit::Whole)
            .await?;
        add(
            view.object(*partition, range),
            piece.ok_or_else(|| changed(view))?,
        );
    }
    Ok((files, contents))
}

pub(super) fn changed(view: &View) -> Error {
    Error::NoSuchKey(format!(
        "No snapshot of {:?} from the last 24 hours has this file, or its records have changed since. Load the table \
         again.",
        view.topic.name()
    ))
}

pub(super) fn no_time_travel(table: &str) -> String {
    format!(
        "The table {table:?} has no history, so it cannot be read as of an earlier time. Filter on kafka_timestamp \
         instead. If the query names no time, start a new transaction, and check the client's clock."
    )
}

pub(super) fn bounds_of(offsets: Vec<Range<i64>>, leader_epochs: Vec<i32>) -> Vec<Bounds> {
    let all = offsets.into_iter().zip(leader_epochs);
    Vec::from_iter(all.map(|(offsets, leader_epoch)| Bounds {
        offsets,
        leader_epoch,
    }))
}

/// What a table holds of each partition, of which Kafka gives these `offsets` and its archive what follows the `starts`.
pub(super) fn with_starts(mut offsets: Vec<Range<i64>>, starts: &[i64]) -> Vec<Range<i64>> {
    for (offsets, start) in offsets.iter_mut().zip(starts) {
        offsets.start = offsets.start.min(*start);
    }
    offsets
}

/// A stored snapshot's offsets as bounds. Its hashes show whether the records are the same, so any leader's will do.
pub(super) fn any_leader(all: Vec<Range<i64>>) -> Vec<Bounds> {
    let leader_epochs = vec![i32::MAX; all.len()];
    bounds_of(all, leader_epochs)
}
