//! Decides whether what was measured still holds. No other place does.
//!
//! Evidence decides: the leader confirms the last batch, the registry its ties, and a check that the cleaner has not
//! run. `index.refresh.ms` says when that check is due, and when a schema that was missing may have come.

use std::sync::Arc;
use std::time::SystemTime;

use crate::format::Side;
use crate::kafka::Cleanup;
use crate::store::compaction::{Checks, Successors};
use crate::store::error::Error;
use crate::store::render::Permits;
use crate::store::state::{Freshness, GRACE, State};
use crate::store::tasks::Tasks;
use crate::store::view::{AuthorizedObject, View};

/// Stands for ties that differ between measurements, and so cannot all be the present ones.
const MIXED_TIES: u64 = 0;

/// Which of the index's measurements will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Trust {
    /// Only one that still holds.
    IfFresh,
    /// Also one that is overdue. Its records were in the log, and it brings back no deleted key.
    IfConsistent,
    /// Any. That is for writing again what was made of them, whose hash then shows whether they are the same.
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Standing {
    Holds,
    /// Nothing speaks against it, but it is time to look again.
    Overdue,
    Outdated,
}

/// What some measurements of one partition rested on when they were read from the index. It lets a caller who keeps
/// something made of them ask about all of them at once.
#[derive(Clone)]
pub(in crate::store) struct Validity {
    /// `None` while it covers no measurement.
    claim: Option<Claim>,
    index_generation: u64,
}

/// All that is judged of one measurement, or the weakest parts of several.
#[derive(Clone)]
struct Claim {
    start: i64,
    freshness: Freshness,
    due_at: SystemTime,
}

pub(in crate::store) struct FreshnessRules {
    state: State,
    checks: Arc<Checks>,
    pub successors: Successors,
}

impl FreshnessRules {
    pub fn new(state: &State, tasks: &Tasks) -> Self {
        Self {
            state: state.clone(),
            checks: Arc::new(Checks::new(state, tasks)),
            successors: Successors::new(),
        }
    }

    pub async fn admits(
        &self,
        object: &AuthorizedObject,
        freshness: &Freshness,
        trust: Trust,
        permits: &Permits,
    ) -> Result<bool, Error> {
        // An archived file never changes.
        if trust == Trust::Always || object.view().archived.is_some() {
            return Ok(true);
        }
        let (view, claim) = (object.view(), self.claim(object, freshness));
        Ok(
            match self.judge(view, object.id().partition, &claim).await? {
                Standing::Holds => true,
                Standing::Outdated => false,
                Standing::Overdue if trust == Trust::IfConsistent => true,
                // A topic that is no longer compacted needs no more checks once it has been read again.
                Standing::Overdue => {
                    !freshness.lacks_schema
                        && view.cleanup().await? != Cleanup::Delete
                        && Box::pin(self.checks.prove(object, freshness.taken_at, permits)).await?
                }
            },
        )
    }

    pub fn is_cut_off(&self, object: &AuthorizedObject, freshness: &Freshness) -> bool {
        let id = object.id();
        (self.state).is_cut_off(
            object.view(),
            id.partition,
            id.range.start,
            freshness.taken_at,
        )
    }

    /// Whether the partition is known to be compacted, or has shown holes that may have been tombstones.
    pub fn may_lose_tombstones(&self, view: &View, partition: i32, cleanup: Cleanup) -> bool {
        match cleanup {
            Cleanup::Delete => false,
            Cleanup::Compact { .. } => true,
            Cleanup::Unknown => self.state.latest_cutoff(view, partition).is_some(),
        }
    }

    /// Whether a load within the grace may have listed a measurement, whether or not it still holds.
    pub fn may_have_grace(&self, object: &AuthorizedObject, freshness: &Freshness) -> bool {
        self.claim(object, freshness).due_at + GRACE > SystemTime::now()
            || self.state.grace().has_overdue_load(object.id().view)
    }

    /// Covers no measurement yet. It must be made before those that it will cover are read.
    pub fn new_validity(&self) -> Validity {
        Validity {
            claim: None,
            index_generation: self.state.generation(),
        }
    }

    /// Keeps whichever part of either is the first to fail.
    pub fn include(&self, validity: &mut Validity, object: &AuthorizedObject, other: &Freshness) {
        let new = self.claim(object, other);
        let claim = validity.claim.get_or_insert_with(|| new.clone());
        (claim.start, claim.due_at) = (claim.start.min(new.start), claim.due_at.min(new.due_at));
        let all = &mut claim.freshness;
        all.evidence = std::cmp::max_by_key(all.evidence, other.evidence, |it| it.end_offset);
        all.lacks_schema |= other.lacks_schema;
        all.was_compacted |= other.was_compacted;
        all.taken_at = all.taken_at.min(other.taken_at);
        for side in Side::BOTH {
            all.tie_hashes[side] = match (all.tie_hashes[side], other.tie_hashes[side]) {
                (Some(one), Some(another)) if one != another => Some(MIXED_TIES),
                (one, another) => one.or(another),
            };
        }
    }

    pub async fn standing(
        &self,
        view: &View,
        partition: i32,
        validity: &Validity,
    ) -> Result<Standing, Error> {
        match &validity.claim {
            _ if validity.index_generation != self.state.generation() => Ok(Standing::Outdated),
            Some(claim) => self.judge(view, partition, claim).await,
            None => Ok(Standing::Holds),
        }
    }

    pub async fn is_overdue(&self, view: &View, validity: &Validity) -> Result<bool, Error> {
        match &validity.claim {
            Some(claim) => claim.is_overdue(view).await,
            None => Ok(false),
        }
    }

    fn claim(&self, object: &AuthorizedObject, freshness: &Freshness) -> Claim {
        let (taken_at, now) = (freshness.taken_at, SystemTime::now());
        // A time that is still to come, as after the clock was set back, says nothing about the age.
        let mut due_at = match taken_at <= now {
            true => taken_at + object.view().settings.index_refresh,
            false => now,
        };
        if due_at <= now && !freshness.lacks_schema {
            due_at =
                (self.checks.proved_until(object, taken_at)).map_or(due_at, |it| it.max(due_at));
        }
        Claim {
            start: object.id().range.start,
            freshness: freshness.clone(),
            due_at,
        }
    }

    async fn judge(&self, view: &View, partition: i32, claim: &Claim) -> Result<Standing, Error> {
        let freshness = &claim.freshness;
        if (self.state).is_cut_off(view, partition, claim.start, freshness.taken_at)
            || !view.topic.log_holds(partition, freshness.evidence).await?
        {
            return Ok(Standing::Outdated);
        }
        if freshness.tie_hashes != Default::default()
            && let Some(registry) = view.registry()
            && !Box::pin(registry.still_ties(&freshness.tie_hashes)).await
        {
            return Ok(Standing::Outdated);
        }
        Ok(match claim.is_overdue(view).await? {
            true => Standing::Overdue,
            false => Standing::Holds,
        })
    }
}

impl Claim {
    async fn is_overdue(&self, view: &View) -> Result<bool, Error> {
        let freshness = &self.freshness;
        Ok(self.due_at <= SystemTime::now()
            && (freshness.lacks_schema
                || freshness.was_compacted
                || view.cleanup().await? != Cleanup::Delete))
    }
}
