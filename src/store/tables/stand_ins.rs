//! What takes the place of a manifest or a manifest list that is gone, for an engine that would hang on an error.

use std::sync::Arc;

use bytes::Bytes;

use super::files::MetadataFiles;
use super::manifests::changed;
use crate::format::{ManifestName, SchemaUsage, Table};
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::state::TablePart;
use crate::store::tasks::blocking;
use crate::store::view::View;

impl MetadataFiles {
    pub async fn manifest_stand_in(
        &self,
        view: &Arc<View>,
        name: ManifestName,
    ) -> Result<Bytes, Error> {
        let table = self.table_to_stand_in(view, Some(name.schema_key)).await?;
        let stand_in = blocking(move || table.manifest_stand_in(&name)).await?;
        stand_in.ok_or_else(|| changed(view))
    }

    pub async fn list_stand_in(
        &self,
        view: &Arc<View>,
        id: i64,
        path: &str,
    ) -> Result<Bytes, Error> {
        let schema_key = match self.parts.get(view, id).await? {
            Some(TablePart::Snapshot { schema_key, .. }) => Some(schema_key),
            _ => None,
        };
        let (table, path) = (
            self.table_to_stand_in(view, schema_key).await?,
            path.to_owned(),
        );
        let stand_in = blocking(move || table.list_stand_in(id, &path)).await?;
        stand_in.ok_or_else(|| changed(view))
    }

    /// A query that began under other column rules has files that this view knows nothing of. It must fail, and not hang.
    async fn table_to_stand_in(
        &self,
        view: &Arc<View>,
        schema_key: Option<i64>,
    ) -> Result<Arc<Table>, Error> {
        let known = async {
            self.columns(view, schema_key.ok_or_else(|| changed(view))?)
                .await
        };
        Ok(match known.await {
            Err(Error::NoSuchKey(_)) if view.topic.may_have_had_other_rules() => {
                Columns::new(view, SchemaUsage::default(), &[]).await?.table
            }
            known => known?.table,
        })
    }
}
