//! The records on a topic's page: a page of them, or what a search has found.

use std::ops::Range;
use std::time::Duration;

use super::cursor::Scope;
use super::table::Brief;
use crate::format::{Criteria, SchemaUsage};
use crate::store::{Direction, Error, Found, FoundRow, Overview, Sought, TableKind};

pub(super) const ROWS: usize = 25;

#[derive(Default)]
pub(super) struct Records {
    /// Newest first.
    pub rows: Vec<FoundRow<Brief>>,
    pub usage: SchemaUsage,
    /// The partition and the offset of the record that a jump has led to.
    pub asked_for: Option<(i32, i64)>,
    /// What to say above the rows. It tells why there are none, if there are none.
    pub notes: Vec<String>,
    /// Each with its label.
    pub links: Vec<(&'static str, String)>,
    /// Of a search: how many offsets it has covered, and of how many.
    pub progress: Option<(u64, u64)>,
    pub sql: Option<String>,
}

/// One table of a topic, and what is sought in it.
pub(super) struct Source<'a> {
    pub overview: &'a Overview,
    pub criteria: Criteria,
}

impl Source<'_> {
    /// The nearest place that there is. What has passed out of Kafka is not taken for gone while the archive is away.
    pub fn nearest(&self, scope: &Scope, place: &[i64]) -> Result<Vec<i64>, Error> {
        for (partition, &offset) in place.iter().enumerate() {
            self.overview.require(partition, offset)?;
        }
        Ok(scope.clip(place))
    }

    pub async fn walk(
        &self,
        offsets: Vec<Range<i64>>,
        direction: Direction,
        rows: usize,
    ) -> Result<Found<Brief>, Error> {
        // A search says how far it has come, and can be continued. A page is of use only when it is whole.
        let patience = Duration::from_secs(
            if self.criteria.is_empty() && self.overview.kind == TableKind::Records {
                20
            } else {
                5
            },
        );
        let sought = Sought {
            criteria: self.criteria.clone(),
            offsets,
            direction,
            rows,
            patience,
        };
        self.overview.find(&sought, Brief::of).await
    }
}
