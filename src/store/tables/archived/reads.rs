//! HEAD and GET of a table's archived file.

use std::io;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use xxhash_rust::xxh3::xxh3_128;

use super::lists::archive_of;
use crate::format::FileFormat;
use crate::store::error::Error;
use crate::store::keys::{ArchivedContent, ArchivedKey, TableContent, converted_path};
use crate::store::objects::{Content, Object, Objects, Reads};
use crate::store::tables::files::MetadataFiles;
use crate::store::tables::manifests::changed;
use crate::store::tables::unmeasured::DECLARED_BYTES;
use crate::store::view::View;

/// The archive is asked even for what the cache has, so that an erasure leaves no grace.
pub(in crate::store::tables) async fn get(
    files: &MetadataFiles,
    reads: &Reads,
    view: &Arc<View>,
    key: &ArchivedKey,
) -> Result<(Object, Content), Error> {
    let (archive, file) = (archive_of(&reads.objects, view)?, &key.file);
    let size = archive.size(&file.path()).await?;
    let rendered = async |offsets, content| {
        let view = files
            .view_of(&reads.objects, view, content)
            .await?
            .of_archived(file);
        reads
            .get_archived(&view.object(file.partition, offsets))
            .await
    };
    match key.content {
        ArchivedContent::AsItIs if view.options.is_redacted() => Err(changed(view)),
        ArchivedContent::AsItIs => {
            let path = file.path();
            let read = move |range| archive.read(&path, range).map_err(io::Error::other).boxed();
            Ok((parquet(size, file.hash), Content::elsewhere(read)))
        }
        ArchivedContent::Measured {
            ref offsets,
            content,
        } => {
            let (object, bytes) = rendered(offsets.clone(), content).await?;
            (object.hash == content.hash)
                .then_some((object, bytes))
                .ok_or_else(|| changed(view))
        }
        ArchivedContent::Converted { schema_key, .. } => {
            let described = describe_converted(&reads.objects, view, key)
                .await?
                .ok_or_else(|| changed(view))?;
            let content = TableContent {
                hash: 0,
                converted_to: Some(schema_key),
            };
            let (object, bytes) = rendered(file.offsets.clone(), content).await?;
            if object.size > DECLARED_BYTES {
                return Err(Error::TooLarge("An archived file grows past 1 GiB when it is converted. Read the archive's own table.".into()));
            }
            Ok((
                described,
                bytes
                    .with_zeros_before_footer(object.size, DECLARED_BYTES)
                    .await?,
            ))
        }
    }
}

/// What a HEAD of a converted file is told, with no conversion. `None` for any other.
pub(in crate::store::tables) async fn describe_converted(
    objects: &Objects,
    view: &View,
    key: &ArchivedKey,
) -> Result<Option<Object>, Error> {
    let ArchivedContent::Converted {
        schema_key,
        view: fingerprint,
    } = key.content
    else {
        return Ok(None);
    };
    // Another renderer or other settings would give this path other bytes.
    if fingerprint != view.fingerprint() {
        return Err(changed(view));
    }
    archive_of(objects, view)?.size(&key.file.path()).await?;
    let path = converted_path(&key.file, schema_key, fingerprint);
    Ok(Some(parquet(DECLARED_BYTES, xxh3_128(path.as_bytes()))))
}

fn parquet(size: u64, hash: u128) -> Object {
    Object {
        size,
        hash,
        ..Object::unmeasured(FileFormat::Parquet)
    }
}
