//! Stores and finds the parts from which tables' files are written again, here and at other gateways.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::manifests::changed;
use crate::store::error::Error;
use crate::store::keys::TableContent;
use crate::store::objects::Objects;
use crate::store::state::{Disk, IndexEntry, State, TablePart};
use crate::store::view::{AuthorizedObject, View};

pub(super) struct Parts {
    state: State,
}

impl Parts {
    pub fn new(state: &State) -> Self {
        let state = state.clone();
        Self { state }
    }

    /// Rises whenever a part may have been lost.
    pub fn generation(&self) -> u64 {
        self.state.generation()
    }

    pub async fn get(&self, view: &Arc<View>, hash: i64) -> Result<Option<TablePart>, Error> {
        let view = Arc::clone(view);
        (self
            .state
            .on_disk(move |disk| disk.index.table_part(&view, hash)))
        .await
    }

    /// A part that another gateway may have stored only just now.
    pub async fn get_shared(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        hash: i64,
    ) -> Result<Option<TablePart>, Error> {
        match (self.get(view, hash).await?, &objects.shared_index) {
            (None, Some(shared)) => {
                shared.catch_up().await?;
                self.get(view, hash).await
            }
            (part, _) => Ok(part),
        }
    }

    /// Makes the parts and the `pieces` that they rest on known to other gateways, and durable: a query that outlives a crash
    /// cannot make its snapshot again.
    pub async fn store(
        &self,
        objects: &Objects,
        view: &View,
        pieces: Vec<AuthorizedObject>,
        parts: Vec<(i64, TablePart)>,
    ) -> Result<(), Error> {
        let entries = Vec::from_iter(
            parts
                .into_iter()
                .map(|(hash, part)| entry(view, hash, part)),
        );
        if let Some(shared) = &objects.shared_index {
            shared.share(pieces, entries.clone()).await?;
        }
        let store = move |disk: &Disk| disk.index.put(&entries).and_then(|_| disk.index.flush());
        self.state.on_disk(store).await
    }

    /// Offers `content` as that of the unmeasured file of that `name`, and gives the one that was offered first. In a
    /// fleet that is the first in the shared topic.
    pub async fn pin(
        &self,
        objects: &Objects,
        view: &Arc<View>,
        name: i64,
        content: TableContent,
    ) -> Result<TableContent, Error> {
        let entries = vec![entry(view, name, TablePart::Pin(content))];
        match &objects.shared_index {
            Some(shared) => {
                // A pin that the topic already has would otherwise be followed by this one, and lose to it in compaction.
                shared.catch_up().await?;
                if self.get(view, name).await?.is_none() {
                    shared.share(Vec::new(), entries).await?;
                    shared.catch_up().await?;
                }
            }
            None => drop(
                self.state
                    .on_disk(move |disk| disk.index.put(&entries))
                    .await?,
            ),
        }
        match self.get(view, name).await? {
            Some(TablePart::Pin(first)) => Ok(first),
            _ => Err(changed(view)),
        }
    }
}

fn entry(view: &View, hash: i64, part: TablePart) -> IndexEntry {
    // Deletes are large and each load makes new ones, so they are stamped to expire after four of a part's 25 hours.
    let age = match part {
        TablePart::Deletes(_) => Duration::from_secs(21 * 3600),
        _ => Duration::ZERO,
    };
    IndexEntry::Table {
        view: view.fingerprint(),
        hash,
        loaded_at: SystemTime::now() - age,
        part,
    }
}
