//! Finds an object's measurement and file in the state folder.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::Semaphore;

use super::content::ReadBudget;
use super::freshness::{FreshnessRules, Trust};
use crate::store::access::AuthorizedTopic;
use crate::store::archive::{Archive, Archives};
use crate::store::compaction::Passes;
use crate::store::counters::Counters;
use crate::store::error::Error;
use crate::store::render::{Oversized, Permits, ReadAheadBudget, SingleFlight};
use crate::store::replication::SharedIndex;
use crate::store::state::{CachedFile, Disk, Drafts, Measurement, State};
use crate::store::tasks::Tasks;
use crate::store::view::{AuthorizedObject, ObjectId};

/// An engine reads a file in many requests at once. Files that were just read stay open, so that those need no disk.
const MOST_OPEN_FILES: u64 = 128;
const OPEN_FILE_IDLENESS: Duration = Duration::from_secs(3);
/// Measuring asks about hundreds of objects at once, and each look-up takes a thread.
const LOOK_UPS_AT_ONCE: usize = 4;

/// The objects as one login gets them. Clones share its permits.
#[derive(Clone)]
pub(in crate::store) struct Objects {
    pub(super) common: Arc<Common>,
    pub permits: Permits,
    pub(super) read_ahead: ReadAheadBudget,
    look_ups: Arc<Semaphore>,
    pub shared_index: Option<Arc<SharedIndex>>,
    pub archives: Option<Arc<Archives>>,
}

/// What all logins have in common.
pub(super) struct Common {
    pub state: State,
    pub tasks: Tasks,
    pub counters: Counters,
    pub freshness: FreshnessRules,
    pub passes: Passes,
    pub renders: SingleFlight<ObjectId, Result<Stored, Oversized>>,
    /// Each with the index's generation from before it was read.
    open_files: Cache<ObjectId, (Stored, u64)>,
    pub read_budget: ReadBudget,
    pub max_bytes: u64,
}

pub(in crate::store) struct Limits {
    /// `object.max.bytes`.
    pub max_bytes: u64,
    /// The others are shares of `memory.bytes`.
    pub render_bytes: u64,
    pub read_ahead_bytes: u64,
    pub read_bytes: u64,
}

#[derive(Clone)]
pub(super) struct Stored {
    pub measurement: Arc<Measurement>,
    pub file: Arc<CachedFile>,
    /// It was rendered from its own fetches, and so needs no judging by those who waited for that.
    pub is_new: bool,
    /// Those that its render has just written. The cache may have no room to keep them.
    pub row_keys: Option<Arc<CachedFile>>,
}

/// What the state folder has of an object.
pub(super) enum Found {
    /// A file, and a measurement that will do.
    Whole(Stored),
    /// No file to serve. The measurement, if there is one, may be outdated.
    Wanting(Option<Arc<Measurement>>),
}

impl Objects {
    pub fn new(state: &State, tasks: &Tasks, counters: &Counters, limits: Limits) -> Self {
        let common = Common {
            state: state.clone(),
            tasks: tasks.clone(),
            counters: counters.clone(),
            freshness: FreshnessRules::new(state, tasks),
            passes: Passes::default(),
            renders: SingleFlight::new(tasks.clone()),
            open_files: Cache::builder()
                .max_capacity(MOST_OPEN_FILES)
                .time_to_idle(OPEN_FILE_IDLENESS)
                .eviction_policy(EvictionPolicy::lru())
                .build(),
            read_budget: ReadBudget::new(limits.read_bytes),
            max_bytes: limits.max_bytes,
        };
        Self {
            common: Arc::new(common),
            permits: Permits::within(limits.render_bytes, counters),
            read_ahead: ReadAheadBudget::new(limits.read_ahead_bytes),
            look_ups: Arc::new(Semaphore::new(LOOK_UPS_AT_ONCE)),
            shared_index: None,
            archives: None,
        }
    }

    /// The same objects, under permits that no other login shares.
    pub fn for_login(&self, shared_index: Option<Arc<SharedIndex>>) -> Self {
        Self {
            common: Arc::clone(&self.common),
            permits: self.permits.for_another_user(),
            read_ahead: self.read_ahead.for_another_user(),
            look_ups: Arc::new(Semaphore::new(LOOK_UPS_AT_ONCE)),
            shared_index,
            archives: self.archives.clone(),
        }
    }

    /// `None` unless the topic is archived.
    pub fn archive(&self, topic: &AuthorizedTopic) -> Option<Arc<Archive>> {
        let archives = self.archives.as_ref()?;
        (topic.has_lasting_id() && topic.cluster().topic(topic.name()).archive_enable)
            .then(|| archives.of(topic))
    }

    pub fn drafts(&self) -> &Drafts {
        self.common.state.drafts()
    }

    pub fn free_expired(&self) {
        self.common.open_files.run_pending_tasks();
        self.common.passes.free_expired();
    }

    pub fn freshness(&self) -> &FreshnessRules {
        &self.common.freshness
    }

    /// `object.max.bytes`.
    pub fn max_bytes(&self) -> u64 {
        self.common.max_bytes
    }

    pub fn passes(&self) -> &Passes {
        &self.common.passes
    }

    /// The measurement that the index holds, be it outdated or not.
    pub(super) async fn held(
        &self,
        object: &AuthorizedObject,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        let object = object.clone();
        let held = self.look_up(move |disk| disk.index.get(&object));
        Ok(held.await?.map(Arc::new))
    }

    /// The object if its file is open and its measurement will do. This touches no disk.
    pub(super) async fn open(
        &self,
        object: &AuthorizedObject,
        trust: Trust,
    ) -> Result<Option<Stored>, Error> {
        let Common {
            state, open_files, ..
        } = &*self.common;
        let Some((stored, generation)) = open_files.get(object.id()) else {
            return Ok(None);
        };
        let is_usable = generation == state.generation()
            && state.is_unchanged(&stored.file)
            && self.admits(object, &stored.measurement, trust).await?;
        Ok(is_usable.then_some(stored))
    }

    pub(super) async fn find(
        &self,
        object: &AuthorizedObject,
        trust: Trust,
    ) -> Result<Found, Error> {
        if let Some(stored) = self.open(object, trust).await? {
            return Ok(Found::Whole(stored));
        }
        let (common, wanted) = (&self.common, object.clone());
        let generation = common.state.generation();
        let found = (common.state).on_disk(move |disk| find_on_disk(disk, &wanted, None));
        match found.await? {
            Found::Whole(stored) if !self.admits(object, &stored.measurement, trust).await? => {
                Ok(Found::Wanting(Some(stored.measurement)))
            }
            Found::Whole(stored) => {
                (common.open_files).insert(object.id().clone(), (stored.clone(), generation));
                Ok(Found::Whole(stored))
            }
            wanting => Ok(wanting),
        }
    }

    /// The table's file with this `hash`, if a load within the grace has listed it and the cache has it. Kafka need not
    /// hold its records any more.
    pub(super) async fn in_grace(
        &self,
        object: &AuthorizedObject,
        hash: u128,
    ) -> Result<Option<Stored>, Error> {
        let (state, freshness) = (&self.common.state, self.freshness());
        if !state.grace().covers(object.id(), SystemTime::now()) {
            return Ok(None);
        }
        if let Found::Whole(stored) = self.find(object, Trust::Always).await?
            && stored.measurement.hash == hash
        {
            let may_be_listed = freshness.may_have_grace(object, &stored.measurement.freshness)
                || (self.admits(object, &stored.measurement, Trust::IfFresh)).await?;
            return Ok(may_be_listed.then_some(stored));
        }
        let replaced = state.grace().replaced(object.id(), hash);
        let Some(measurement) =
            replaced.filter(|it| freshness.may_have_grace(object, &it.freshness))
        else {
            return Ok(None);
        };
        let object = object.clone();
        let open = move |disk: &Disk| {
            let file = disk.cache.get(&object, &measurement)?;
            Ok(file.map(|file| Stored::found(measurement, file)))
        };
        state.on_disk(open).await
    }

    pub(super) async fn admits(
        &self,
        object: &AuthorizedObject,
        measurement: &Measurement,
        trust: Trust,
    ) -> Result<bool, Error> {
        (self
            .freshness()
            .admits(object, &measurement.freshness, trust, &self.permits))
        .await
    }

    pub(super) async fn look_up<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Disk) -> T + Send + 'static,
    ) -> T {
        let _turn = self.look_ups.acquire().await;
        self.common.state.on_disk(work).await
    }
}

impl Stored {
    fn found(measurement: Arc<Measurement>, file: Arc<CachedFile>) -> Self {
        Self {
            measurement,
            file,
            is_new: false,
            row_keys: None,
        }
    }
}

/// It does not ask whether the measurement still holds, but takes it for wanting if it is the `rejected` one.
pub(super) fn find_on_disk(
    disk: &Disk,
    object: &AuthorizedObject,
    rejected: Option<&Measurement>,
) -> Result<Found, Error> {
    let Some(measurement) = disk
        .index
        .get(object)?
        .filter(|held| Some(held) != rejected)
    else {
        return Ok(Found::Wanting(None));
    };
    let (file, measurement) = (disk.cache.get(object, &measurement)?, Arc::new(measurement));
    Ok(match file {
        Some(file) => Found::Whole(Stored::found(measurement, file)),
        None => Found::Wanting(Some(measurement)),
    })
}
