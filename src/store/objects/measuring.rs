//! An object's measurement: from the index if that will do, and else from a render.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::freshness::Trust;
use super::rendering::Demand;
use super::stored::{Found, Objects};
use crate::store::error::Error;
use crate::store::render::Priority;
use crate::store::state::{Disk, Fit, Measurement, Oversize};
use crate::store::view::{AuthorizedObject, View};

pub(in crate::store) enum Known {
    Measured(Arc<Measurement>),
    /// It must be cut smaller.
    Oversized,
    /// It comes with the measurement that will not do, if there is one.
    Missing(Option<Arc<Measurement>>),
}

impl Objects {
    /// For a client that waits for this very object, with what is `known` of it as a whole.
    pub(super) async fn measure_from(
        &self,
        object: &AuthorizedObject,
        known: Known,
    ) -> Result<Arc<Measurement>, Error> {
        let demand = Demand::whole(Priority::Read);
        match self.measure_for(object, known, demand).await? {
            Some(measurement) => Ok(measurement),
            None => Err(Error::Internal("A whole object was divided.".into())),
        }
    }

    /// For one of many pieces. `None` if the range does not `fit`, and must be cut smaller.
    pub async fn measure_piece(
        &self,
        object: &AuthorizedObject,
        fit: Fit,
        trust: Trust,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        let demand = Demand {
            priority: Priority::Measure,
            fit,
            trust,
        };
        let known = self.known(object, fit, trust).await?;
        self.measure_for(object, known, demand).await
    }

    /// Likewise, but at any `priority`.
    pub async fn measure_at(
        &self,
        priority: Priority,
        object: &AuthorizedObject,
        fit: Fit,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        let demand = Demand {
            fit,
            ..Demand::whole(priority)
        };
        let known = self.known(object, fit, demand.trust).await?;
        self.measure_for(object, known, demand).await
    }

    /// For a reader within the gateway. The caller must have seen from the bounds that the range is readable.
    pub async fn file(
        &self,
        object: &AuthorizedObject,
        priority: Priority,
    ) -> Result<(Arc<Measurement>, File), Error> {
        let stored = match self.find(object, Trust::IfFresh).await? {
            Found::Whole(stored) => stored,
            Found::Wanting(held) => self.render(object, held, priority).await?,
        };
        Ok((stored.measurement, stored.file.file().try_clone()?))
    }

    /// What the index has of the object. This renders nothing.
    pub async fn known(
        &self,
        object: &AuthorizedObject,
        fit: Fit,
        trust: Trust,
    ) -> Result<Known, Error> {
        let (wanted, fit, max_bytes) =
            (object.clone(), possible(fit, object), self.common.max_bytes);
        // A range that was cut once stays so, even if compaction has since made it smaller.
        let held = self.look_up(
            move |disk| match is_oversized(disk, &wanted, fit, max_bytes)? {
                true => Ok(None),
                false => disk.index.get(&wanted).map(|held| Some(held.map(Arc::new))),
            },
        );
        Ok(match held.await? {
            None => Known::Oversized,
            Some(Some(held)) if self.admits(object, &held, trust).await? => {
                self.judged(object, held, fit)
            }
            Some(held) => Known::Missing(held),
        })
    }

    /// The file of the keys of a `piece`, which is rendered again if need be. `None` if its records have changed.
    pub async fn row_keys(
        &self,
        object: &AuthorizedObject,
        piece: &Measurement,
    ) -> Result<Option<File>, Error> {
        let (wanted, digest) = (object.clone(), piece.row_keys.unwrap_or_default().digest);
        let mut file = self
            .look_up(move |disk| disk.cache.row_keys(&wanted, digest))
            .await?;
        if file.is_none() {
            let stored = self
                .render(object, self.held(object).await?, Priority::Measure)
                .await?;
            let is_same = (stored.measurement.row_keys, stored.measurement.rows)
                == (piece.row_keys, piece.rows);
            file = stored.row_keys.filter(|_| is_same);
        }
        Ok(file.map(|file| file.file().try_clone()).transpose()?)
    }

    /// The ranges that the index has measurements of and that begin at one of `starts`, in order.
    pub async fn measured_ranges(
        &self,
        view: &Arc<View>,
        partition: i32,
        starts: Range<i64>,
    ) -> Result<Vec<Range<i64>>, Error> {
        let view = Arc::clone(view);
        self.look_up(move |disk| disk.index.ranges(&view, partition, starts))
            .await
    }

    /// Whether the index says that the range does not `fit`.
    pub async fn is_oversized(&self, object: &AuthorizedObject, fit: Fit) -> Result<bool, Error> {
        let (object, max_bytes) = (object.clone(), self.common.max_bytes);
        (self.look_up(move |disk| is_oversized(disk, &object, fit, max_bytes))).await
    }

    /// Notes that the object makes no one unmeasured file. A measured table may still list it, and so this counts only
    /// against merging.
    pub async fn note_cut(&self, object: AuthorizedObject) -> Result<(), Error> {
        match self.is_oversized(&object, Fit::Sparse).await? {
            true => Ok(()),
            false => self.note_oversize(object, Fit::Sparse).await,
        }
    }

    async fn measure_for(
        &self,
        object: &AuthorizedObject,
        mut known: Known,
        demand: Demand,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        if let (Known::Missing(_), Some(shared)) = (&known, &self.shared_index) {
            shared.try_to_catch_up().await;
            known = self.known(object, demand.fit, demand.trust).await?;
        }
        self.complete(object, known, demand).await
    }

    /// Renders the object if it is missing. `None` if it is oversized.
    pub(super) async fn complete(
        &self,
        object: &AuthorizedObject,
        mut known: Known,
        mut demand: Demand,
    ) -> Result<Option<Arc<Measurement>>, Error> {
        demand.fit = possible(demand.fit, object);
        if let Known::Missing(rejected) = known {
            known = match self.render_for(object, rejected, demand).await? {
                Ok(stored) => self.judged(object, stored.measurement, demand.fit),
                Err(oversized) if demand.fit == Fit::Whole => return Err(oversized.error),
                Err(_) => Known::Oversized,
            };
        }
        Ok(match known {
            Known::Measured(measurement) => Some(measurement),
            Known::Oversized | Known::Missing(_) => None,
        })
    }

    /// A measurement may come from a render that was more patient.
    fn judged(&self, object: &AuthorizedObject, measurement: Arc<Measurement>, fit: Fit) -> Known {
        let is_too_large = measurement.has_grown_too_fast
            || measurement.size > self.common.max_bytes
            || !fit.admits(measurement.rows, object.view().settings.object_offsets);
        match fit != Fit::Whole && is_too_large {
            true => Known::Oversized,
            false => Known::Measured(measurement),
        }
    }
}

/// A single offset cannot be cut smaller.
fn possible(fit: Fit, object: &AuthorizedObject) -> Fit {
    match object.id().range.end - object.id().range.start {
        1 => Fit::Whole,
        _ => fit,
    }
}

/// A client that asks for a whole object always gets a try, since compaction may have made it smaller.
fn is_oversized(
    disk: &Disk,
    object: &AuthorizedObject,
    fit: Fit,
    max_bytes: u64,
) -> Result<bool, Error> {
    let holds = |known: &Oversize| known.fit <= fit && known.max_bytes >= max_bytes;
    Ok(fit != Fit::Whole && disk.index.oversizes(object)?.iter().any(holds))
}
