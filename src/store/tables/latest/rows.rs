//! The files of a table of newest values with their dead rows, for a reader within the gateway.

use std::collections::HashMap;

use roaring::RoaringBitmap;

use crate::format::MetadataPath;
use crate::store::columns::location;
use crate::store::error::Error;
use crate::store::indexing::Measuring;
use crate::store::keys::{ArchivedContent, ArchivedKey, Key, Target, table_folder};
use crate::store::state::TablePart;
use crate::store::tables::files::MetadataFiles;
use crate::store::tables::manifests::changed;
use crate::store::tables::plan::PlannedFile;
use crate::store::view::AuthorizedObject;

/// An object, the hash of its file, and the positions of that file's dead rows.
pub(in crate::store) type NewestFile = (AuthorizedObject, u128, RoaringBitmap);

pub(in crate::store::tables) async fn with_dead_rows(
    metadata: &MetadataFiles,
    Measuring { objects, view, .. }: Measuring<'_>,
    planned: &[PlannedFile],
) -> Result<Vec<NewestFile>, Error> {
    let folder = format!("{}/", location(view));
    let path_of = |file: &PlannedFile| {
        file.url
            .strip_prefix(&folder)
            .map(str::to_owned)
            .ok_or_else(|| changed(view))
    };
    let delete_files: HashMap<_, _> = planned
        .iter()
        .flat_map(|it| &it.deletes)
        .map(|it| (&it.url, it))
        .collect();
    let mut dead = HashMap::<_, RoaringBitmap>::new();
    for file in delete_files.into_values() {
        let Some(MetadataPath::Deletes(hash)) = MetadataPath::parse(&path_of(file)?) else {
            return Err(changed(view));
        };
        let Some(TablePart::Deletes(deletes)) = metadata.parts.get(view, hash).await? else {
            return Err(changed(view));
        };
        for (path, positions) in &deletes.0 {
            *dead.entry(path.clone()).or_default() |= positions;
        }
    }
    let mut files = Vec::new();
    for file in planned {
        let path = path_of(file)?;
        let (archived, range, content) =
            match Target::parse(&format!("{}/{path}", table_folder(view.options.table())))? {
                Target::Records(Key {
                    range,
                    content: Some(content),
                    ..
                }) => (None, range, content),
                Target::Archived(
                    _,
                    ArchivedKey {
                        file,
                        content: ArchivedContent::Measured { offsets, content },
                    },
                ) => (Some(file), offsets, content),
                _ => return Err(changed(view)),
            };
        let own = metadata.view_of(objects, view, content).await?;
        let own = archived.map_or(own.clone(), |name| own.of_archived(&name));
        files.push((
            own.object(file.partition, range),
            content.hash,
            dead.remove(&path).unwrap_or_default(),
        ));
    }
    Ok(files)
}
