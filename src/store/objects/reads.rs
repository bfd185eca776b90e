//! HEAD and GET of a key that names records.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::content::Content;
use super::freshness::Trust;
use super::measuring::Known;
use super::object::Object;
use super::prefetch::Prefetcher;
use super::rendering::Demand;
use super::stored::{Found, Objects, Stored};
use crate::store::access::Ask;
use crate::store::error::Error;
use crate::store::keys::Key;
use crate::store::render::Priority;
use crate::store::state::{Fit, Measurement};
use crate::store::view::{AuthorizedObject, View};

/// One user's reads.
pub(in crate::store) struct Reads {
    pub objects: Objects,
    prefetcher: Prefetcher,
}

impl Reads {
    pub fn new(objects: Objects) -> Self {
        Self {
            prefetcher: Prefetcher::new(objects.clone()),
            objects,
        }
    }

    pub async fn head(&self, view: &Arc<View>, key: &Key, ask: Ask) -> Result<Object, Error> {
        let object = view.object(key.partition, key.range.clone());
        if let Some(stored) = self.in_grace(&object, key).await? {
            return describe(key, &stored.measurement);
        }
        let bounds = self.check_readable(&object, key, ask).await?;
        let known = match self.objects.open(&object, Trust::IfFresh).await? {
            Some(stored) => Known::Measured(stored.measurement),
            None => {
                self.objects
                    .known(&object, Fit::Whole, Trust::IfFresh)
                    .await?
            }
        };
        // Many clients ask for the size first, and their GET then finds the file cached.
        if key.content.is_none() {
            let is_measured = !matches!(known, Known::Missing(None));
            self.prefetcher.follow(&object, &bounds, is_measured).await;
        }
        describe(key, &*self.objects.measure_from(&object, known).await?)
    }

    pub async fn get(
        &self,
        view: &Arc<View>,
        key: &Key,
        ask: Ask,
    ) -> Result<(Object, Content), Error> {
        let object = view.object(key.partition, key.range.clone());
        let found = match self.in_grace(&object, key).await? {
            Some(stored) => Found::Whole(stored),
            None => self.find(&object, key, ask).await?,
        };
        let (measurement, content) = self.content(&object, found).await?;
        Ok((describe(key, &measurement)?, content))
    }

    /// Like [`Self::get`], for an object that is rendered from an archived file.
    pub async fn get_archived(
        &self,
        object: &AuthorizedObject,
    ) -> Result<(Object, Content), Error> {
        let found = self.objects.find(object, Trust::Always).await?;
        let (measurement, content) = self.content(object, found).await?;
        Ok((Object::new(object.view().format, &measurement), content))
    }

    async fn content(
        &self,
        object: &AuthorizedObject,
        found: Found,
    ) -> Result<(Arc<Measurement>, Content), Error> {
        let counters = &self.objects.common.counters;
        let Stored {
            measurement, file, ..
        } = match found {
            Found::Whole(stored) => {
                counters.cache_hits.inc();
                stored
            }
            Found::Wanting(held) => {
                counters.cache_misses.inc();
                self.objects.render(object, held, Priority::Read).await?
            }
        };
        Ok((
            measurement,
            Content::on_disk(file, self.objects.common.read_budget.clone()),
        ))
    }

    /// Measures a table's file of any content, unless that has been done since `not_before`. `None` if it does not fit in
    /// `max_bytes`, which the index then knows.
    pub async fn measure_for_table(
        &self,
        view: &Arc<View>,
        key: &Key,
        (not_before, max_bytes): (SystemTime, u64),
        ask: Ask,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        let object = view.object(key.partition, key.range.clone());
        self.check_readable(&object, key, ask).await?;
        let demand = Demand {
            fit: Fit::Divisible,
            ..Demand::whole(Priority::Read)
        };
        let is_too_old = |it: &Measurement| it.freshness.taken_at < not_before;
        let mut known = self
            .objects
            .known(&object, demand.fit, demand.trust)
            .await?;
        let mut measured = self.objects.complete(&object, known, demand).await?;
        if let Some(old) = measured.take_if(|it| is_too_old(it)) {
            known = Known::Missing(Some(old));
            measured = self.objects.complete(&object, known, demand).await?;
        }
        measured.take_if(|it| it.size > max_bytes);
        if measured.is_none() {
            self.objects.note_cut(object).await?;
        }
        Ok(measured)
    }

    async fn in_grace(
        &self,
        object: &AuthorizedObject,
        key: &Key,
    ) -> Result<Option<Stored>, Error> {
        match key.content {
            Some(content) => self.objects.in_grace(object, content.hash).await,
            None => Ok(None),
        }
    }

    async fn find(&self, object: &AuthorizedObject, key: &Key, ask: Ask) -> Result<Found, Error> {
        let bounds = self.check_readable(object, key, ask).await?;
        let found = self.objects.find(object, Trust::IfFresh).await?;
        // A table's files are not cut as a listing's are, and its readers know which they want.
        if key.content.is_none() {
            let is_cached = matches!(found, Found::Whole(_));
            self.prefetcher.follow(object, &bounds, is_cached).await;
        }
        Ok(found)
    }

    /// Checks that Kafka holds the whole range, and gives the partition's bounds.
    async fn check_readable(
        &self,
        object: &AuthorizedObject,
        key: &Key,
        ask: Ask,
    ) -> Result<Range<i64>, Error> {
        let topic = &object.view().topic;
        let (partition, range, name) = (key.partition, &key.range, topic.name());
        if partition >= topic.partitions() {
            let last = topic.partitions() - 1;
            return Err(Error::NoSuchKey(format!(
                "The topic {name:?} has only partitions 0 to {last}."
            )));
        }
        let bounds = topic.bounds(partition, ask).await?;
        if key.content.is_some() && range.start < bounds.start {
            return Err(Error::NoSuchKey(format!(
                "Since the table {name:?} was loaded, retention or DeleteRecords has taken this file's records: partition \
                 {partition} now starts at offset {}. Load the table again.",
                bounds.start
            )));
        }
        if range.start < bounds.start || range.end > bounds.end {
            return Err(Error::NoSuchKey(format!(
                "Offsets {}-{} are not all readable: the readable range of partition {partition} of {name:?} is {}-{}.",
                range.start, range.end, bounds.start, bounds.end
            )));
        }
        // Another gateway may have put a newer form of this file into a table.
        if ask == Ask::Afresh
            && key.content.is_some()
            && let Some(shared) = &self.objects.shared_index
        {
            shared.try_to_catch_up().await;
        }
        Ok(bounds)
    }
}

fn describe(key: &Key, measurement: &Measurement) -> Result<Object, Error> {
    if key.content.is_some_and(|it| it.hash != measurement.hash) {
        let reason = "The records of this table file have changed since the table was loaded. Load it again.";
        return Err(Error::NoSuchKey(reason.into()));
    }
    Ok(Object::new(key.format, measurement))
}
