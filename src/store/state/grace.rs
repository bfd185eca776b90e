//! Which offsets tables have listed lately, so that a query which has begun can finish from the cache.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::entries::Measurement;
use crate::store::view::{Fingerprint, ObjectId, TOPIC_BYTES};

/// How long after the last load that listed it a table's file stays readable.
pub(in crate::store) const GRACE: Duration = Duration::from_secs(15 * 60);
/// The loads within this many seconds are noted as one, so that memory does not follow their rate.
const SLOT_SECONDS: u64 = 5;

/// A view's loads: the offsets of each partition, by the start of their slot.
type Loads = BTreeMap<SystemTime, Vec<Range<i64>>>;

/// A measurement that the index has overwritten while a query may still read its file, and when it did.
type Replaced = (Arc<Measurement>, SystemTime);

#[derive(Default)]
pub(in crate::store) struct Grace {
    loads: Mutex<HashMap<Fingerprint, Loads>>,
    /// When a load of each view last listed measurements that were overdue.
    overdue: Mutex<HashMap<Fingerprint, SystemTime>>,
    /// By object and hash.
    replaced: Mutex<HashMap<(ObjectId, u128), Replaced>>,
}

impl Grace {
    /// `offsets` has an entry for each partition.
    pub fn note_load(&self, view: Fingerprint, at: SystemTime, offsets: &[Range<i64>]) {
        let since_1970 = at.duration_since(SystemTime::UNIX_EPOCH);
        let seconds = since_1970.unwrap_or_default().as_secs();
        let slot = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds - seconds % SLOT_SECONDS);
        let (mut all, now) = (self.loads.lock(), SystemTime::now());
        let loads = all.entry(view).or_default();
        let listed = loads.entry(slot).or_default();
        for (held, new) in listed.iter_mut().zip(offsets) {
            *held = held.start.min(new.start)..held.end.max(new.end);
        }
        listed.extend(offsets.iter().skip(listed.len()).cloned());
        loads.retain(|slot, _| lasts(*slot, now));
    }

    /// Ends that of all loads so far of the view's topic, in any view.
    pub fn end(&self, view: Fingerprint) {
        (self.loads.lock()).retain(|other, _| other[..TOPIC_BYTES] != view[..TOPIC_BYTES]);
    }

    pub fn note_overdue_load(&self, view: Fingerprint) {
        self.overdue.lock().insert(view, SystemTime::now());
    }

    /// Whether a load that is still within its grace has listed measurements of any age.
    pub fn has_overdue_load(&self, view: Fingerprint) -> bool {
        (self.overdue.lock().get(&view)).is_some_and(|at| lasts(*at, SystemTime::now()))
    }

    /// Whether a load that is still within its grace at `now` held all the object's offsets.
    pub fn covers(&self, id: &ObjectId, now: SystemTime) -> bool {
        let holds = |listed: &Vec<Range<i64>>| {
            let offsets = usize::try_from(id.partition)
                .ok()
                .and_then(|at| listed.get(at));
            offsets.is_some_and(|it| it.start <= id.range.start && id.range.end <= it.end)
        };
        self.loads.lock().get(&id.view).is_some_and(|loads| {
            let mut recent = loads
                .iter()
                .rev()
                .take_while(|(slot, _)| lasts(**slot, now));
            recent.any(|(_, listed)| holds(listed))
        })
    }

    pub fn replaced(&self, id: &ObjectId, hash: u128) -> Option<Arc<Measurement>> {
        let replaced = self.replaced.lock();
        let (measurement, at) = replaced.get(&(id.clone(), hash))?;
        lasts(*at, SystemTime::now()).then(|| Arc::clone(measurement))
    }

    pub(super) fn keep_replaced(&self, id: ObjectId, measurement: Measurement) {
        let key = (id, measurement.hash);
        let kept = Measurement {
            columns: Vec::new(),
            ..measurement
        };
        (self.replaced.lock()).insert(key, (Arc::new(kept), SystemTime::now()));
    }

    pub(super) fn has_replaced(&self) -> bool {
        !self.replaced.lock().is_empty()
    }

    /// Forgets what is past its grace at `now`, and gives the replaced objects among that, each with its hash.
    pub(super) fn expire(&self, now: SystemTime) -> Vec<(ObjectId, u128)> {
        let has_recent = |loads: &Loads| loads.keys().any(|slot| lasts(*slot, now));
        self.loads.lock().retain(|_, loads| has_recent(loads));
        self.overdue.lock().retain(|_, at| lasts(*at, now));
        let mut replaced = self.replaced.lock();
        let expired = replaced.extract_if(|_, (_, at)| !lasts(*at, now));
        expired.map(|(key, _)| key).collect()
    }
}

/// Another gateway's clock may be ahead, so a time that is still to come counts as now.
fn lasts(since: SystemTime, now: SystemTime) -> bool {
    now.duration_since(since).unwrap_or_default() < GRACE
}
