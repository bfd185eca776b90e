//! A scan's tasks, from the manifests of a snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use crate::format::{DeleteFile, Listing, MetadataPath, Span};
use crate::store::error::Error;
use crate::store::indexing::Measuring;
use crate::store::keys::table_data_path;
use crate::store::state::{ScanRequest, TablePart};
use crate::store::tables::archived::lists::{ListedFile, files_for_scan};
use crate::store::tables::files::MetadataFiles;
use crate::store::tables::manifests::{changed, describe, spans_with_files};
use crate::store::tables::plan::{PlannedFile, filter_of};
use crate::store::tasks::blocking;

pub(in crate::store::tables) async fn plan(
    metadata: &MetadataFiles,
    Measuring { objects, view, .. }: Measuring<'_>,
    snapshot_id: i64,
    request: &ScanRequest,
) -> Result<Vec<PlannedFile>, Error> {
    let Some(TablePart::Snapshot {
        schema_key,
        listing: Some(Listing::Manifests { manifests, .. }),
        ..
    }) = metadata
        .parts
        .get_shared(objects, view, snapshot_id)
        .await?
    else {
        return Err(changed(view));
    };
    let columns = metadata.columns(view, schema_key).await?;
    let (filter, table) = (filter_of(&columns, request)?, &columns.table);
    let (mut spans, mut deletes) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let mut files = Vec::new();
    for manifest in manifests {
        match MetadataPath::parse(&manifest.path) {
            Some(MetadataPath::Manifest(name)) => {
                let wanted = name.parts.into_iter().map(|part| part.span).collect();
                let (found, table) = (
                    spans_with_files(objects, view, &columns, wanted).await?.0,
                    Arc::clone(table),
                );
                let (again, found) = blocking(move || (describe(&table, &found), found)).await;
                // The deletes would miss a file that has been rendered anew, and its dead rows would show.
                if again?.0.path != manifest.path {
                    return Err(changed(view));
                }
                spans.extend(found);
            }
            Some(MetadataPath::Archived(hash, _)) => {
                files.extend(files_for_scan((metadata, objects), view, hash, &filter).await?)
            }
            Some(MetadataPath::DeleteList(hash)) => {
                for file in &metadata.delete_list(view, hash).await?.files {
                    let DeleteFile {
                        partition,
                        size,
                        rows,
                        ..
                    } = *file;
                    let planned = PlannedFile {
                        url: table.url(&file.path()),
                        partition,
                        size,
                        rows,
                        deletes: Vec::new(),
                    };
                    deletes
                        .entry((partition, file.only_for.clone()))
                        .or_default()
                        .push(Arc::new(planned));
                }
            }
            _ => return Err(changed(view)),
        }
    }
    for (Span { partition, .. }, pieces) in spans {
        files.extend(pieces.iter().map(|(range, piece)| {
            ListedFile::measured(
                table_data_path(partition, range, piece.table_content()),
                partition,
                piece,
            )
        }));
    }
    let planned = files.iter().filter_map(|file| {
        let own = [None, Some(file.path.clone())]
            .map(|only_for| deletes.get(&(file.partition, only_for)));
        Some(PlannedFile {
            deletes: own.into_iter().flatten().flatten().cloned().collect(),
            ..file.planned(&table.location, &filter)?
        })
    });
    Ok(planned.collect())
}
