//! Measures all pieces of a topic, span by span.
//!
//! Only a summary of each span is kept. So memory does not follow the number of files, and a later run that is given the
//! summaries looks at the index only for the spans that have grown or no longer hold.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use super::contents::Contents;
use super::coverage::{Coverage, SpanSummary};
use super::known::Piece;
use super::pieces::{Measuring, after_gap};
use crate::format::Span;
use crate::kafka::Bounds;
use crate::store::edges::{Edges, Precision};
use crate::store::error::Error;
use crate::store::keys::{merge_limit, span_at};
use crate::store::objects::{Standing, Trust};
use crate::store::state::Measurement;
use crate::store::view::AuthorizedObject;

/// Retention, the cleaner or an election may take a range while it is measured. Each new try starts from new bounds.
const MOST_TRIES: usize = 5;
/// Their fetches share requests, and their renders wait for permits.
const PARTITIONS_AT_ONCE: usize = 256;

/// An earlier run's spans, by partition and start.
type Earlier<'a> = HashMap<(i32, i64), &'a (Span, Arc<SpanSummary>)>;

impl Measuring<'_> {
    /// `bounds` has an entry for each partition. [`Error::NoSuchKey`] means that they no longer hold, or that some pieces
    /// must be measured again.
    pub async fn topic(self, bounds: &[Bounds], earlier: &Coverage) -> Result<Coverage, Error> {
        let earlier = (earlier.spans.iter())
            .map(|kept @ (span, _)| ((span.partition, span.offsets.start), kept));
        let earlier: Earlier<'_> = earlier.collect();
        let parts = (0..).zip(bounds).flat_map(|(partition, all): (i32, _)| {
            let Bounds {
                offsets,
                leader_epoch,
            } = all.clone();
            let cut = self
                .cut_at
                .get(partition as usize)
                .copied()
                .unwrap_or(offsets.end);
            [offsets.start..cut, cut..offsets.end].map(|offsets| {
                (
                    partition,
                    Bounds {
                        offsets,
                        leader_epoch,
                    },
                )
            })
        });
        let mut partitions = stream::iter(Vec::from_iter(
            parts.filter(|(_, it)| !it.offsets.is_empty()),
        ))
        .map(|(partition, bounds)| self.partition(partition, bounds, &earlier))
        .buffered(PARTITIONS_AT_ONCE);
        let mut all = Coverage::default();
        while let Some(one) = partitions.try_next().await? {
            all.spans.extend(one.spans);
            all.unmeasured.extend(one.unmeasured);
            all.looked_up.extend(one.looked_up);
            all.is_overdue |= one.is_overdue;
        }
        if self.trust != Trust::Always && all.is_torn(&HashMap::new()) {
            return Err(Error::NoSuchKey(format!(
                "Compaction changed {:?} while it was being measured. Try again.",
                self.view.topic.name()
            )));
        }
        Ok(all)
    }

    /// Gives [`Error::NoSuchKey`] if compaction may have left these `contents` of partitions without a key that has a
    /// record past the `bounds`.
    pub async fn require_successors<'c>(
        self,
        bounds: &[Bounds],
        contents: impl IntoIterator<Item = (i32, &'c Contents)>,
    ) -> Result<(), Error> {
        let mut ends = vec![0; bounds.len()];
        for (partition, contents) in contents {
            ends[partition as usize] = contents.successors_end.max(ends[partition as usize]);
        }
        let successors = &self.objects.freshness().successors;
        let checks = (0..).zip(bounds).zip(ends).map(|((partition, it), end)| {
            successors.require_before(self.view, (partition, it.offsets.end), end)
        });
        stream::iter(Vec::from_iter(checks))
            .buffer_unordered(PARTITIONS_AT_ONCE)
            .try_collect()
            .await
    }

    /// Returns once the shared index, if there is one, holds the pieces that a run looked up.
    pub async fn share(self, coverage: &mut Coverage) -> Result<(), Error> {
        let pieces = std::mem::take(&mut coverage.looked_up);
        match &self.objects.shared_index {
            Some(shared) => shared.share(pieces, Vec::new()).await,
            None => Ok(()),
        }
    }

    /// The bounds with each start moved up to the age of `table.window.ms`.
    pub async fn within_table_window(
        self,
        edges: &Edges,
        mut bounds: Vec<Bounds>,
    ) -> Result<Vec<Bounds>, Error> {
        let Some(window) = self.view.settings.table_window else {
            return Ok(bounds);
        };
        let (since, partitions) = (ago(window), Vec::from_iter((0..).zip(bounds.clone())));
        let firsts = edges
            .find(&self.view.topic, &partitions, &[since], Precision::Exact)
            .await?;
        for (Bounds { offsets, .. }, first) in bounds.iter_mut().zip(firsts.into_iter().flatten()) {
            offsets.start = first;
        }
        Ok(bounds)
    }

    async fn partition(
        self,
        partition: i32,
        bounds: Bounds,
        earlier: &Earlier<'_>,
    ) -> Result<Coverage, Error> {
        let (mut coverage, mut measured) = (Coverage::default(), None);
        let (width, mut last_with_rows) = (self.view.settings.object_offsets, None);
        let mut rest = bounds.offsets.clone();
        while !rest.is_empty() {
            let merge_limit = merge_limit(&rest, last_with_rows, width);
            let mut whole = self.kept(partition, &rest, merge_limit, earlier).await?;
            if whole.is_none() && !self.may_render && measured.is_none() {
                measured = Some(
                    self.objects
                        .measured_ranges(self.view, partition, rest.clone())
                        .await?,
                );
            }
            // Most spans of a table that is not measured have no piece at all.
            let may_be_whole = |all: &Vec<Range<i64>>| {
                all.binary_search_by_key(&rest.start, |it| it.start).is_ok()
            };
            if whole.is_none() && measured.as_ref().is_none_or(may_be_whole) {
                whole = match self
                    .summarize(partition, &rest, merge_limit, &mut coverage)
                    .await
                {
                    Err(Error::NoSuchKey(_)) if !self.may_render => None,
                    summarized => Some(summarized?),
                };
            }
            let Some((span, summary)) = whole else {
                let measured = measured.as_deref().unwrap_or_default();
                rest.start = self
                    .summarize_known(partition, &rest, measured, &mut coverage)
                    .await?;
                last_with_rows = Some(rest.start - 1);
                continue;
            };
            rest.start = after_gap(summary.next_occupied.max(span.offsets.end), &rest, width);
            self.progress.add(span.offsets.end..rest.start);
            if summary.contents.files > 0 {
                last_with_rows = Some(span.offsets.end - 1);
            }
            coverage.spans.push((span, summary));
        }
        // A later leader may lack some of the pieces that were measured before it took over.
        if (coverage.spans.iter())
            .any(|(_, it)| it.contents.leader_epoch > Some(bounds.leader_epoch))
        {
            return Err(Error::NoSuchKey(format!(
                "Partition {partition} of {:?} got a new leader while it was being measured. Try again.",
                self.view.topic.name()
            )));
        }
        Ok(coverage)
    }

    /// The earlier run's summary of the first span of `rest`, if that still holds.
    async fn kept(
        self,
        partition: i32,
        rest: &Range<i64>,
        merge_limit: i64,
        earlier: &Earlier<'_>,
    ) -> Result<Option<(Span, Arc<SpanSummary>)>, Error> {
        let Some(&kept @ (Span { offsets, files, .. }, summary)) =
            earlier.get(&(partition, rest.start))
        else {
            return Ok(None);
        };
        let holds = (*files, summary.merge_limit) == (0, merge_limit)
            && offsets.end <= rest.end
            && offsets.end == span_at(offsets.end - 1, rest, self.view.settings.object_offsets).end
            && self
                .objects
                .freshness()
                .standing(self.view, partition, &summary.validity)
                .await?
                == Standing::Holds;
        Ok(holds
            .then(|| kept.clone())
            .inspect(|_| self.progress.add(offsets.clone())))
    }

    async fn summarize(
        self,
        partition: i32,
        rest: &Range<i64>,
        merge_limit: i64,
        coverage: &mut Coverage,
    ) -> Result<(Span, Arc<SpanSummary>), Error> {
        let mut summary = self.new_summary(merge_limit);
        let end = self.pieces(partition, rest, merge_limit, |object, piece| {
            self.include(&mut summary, &object, &piece);
            coverage.looked_up.push(object);
        });
        let span = Span {
            partition,
            offsets: rest.start..end.await?,
            files: 0,
        };
        coverage.is_overdue |= self.trust == Trust::IfConsistent
            && (self
                .objects
                .freshness()
                .is_overdue(self.view, &summary.validity))
            .await?;
        Ok((span, Arc::new(summary)))
    }

    /// Adds what is and what is not measured of the first spans of `rest`, and gives the offset to go on from. Pieces of
    /// equal length that follow each other make one span, so that its manifest can name them.
    async fn summarize_known(
        self,
        partition: i32,
        rest: &Range<i64>,
        measured: &[Range<i64>],
        coverage: &mut Coverage,
    ) -> Result<i64, Error> {
        let mut runs: Vec<(Span, SpanSummary)> = Vec::new();
        let reached = self.known_pieces(partition, rest, measured, |piece| match piece {
            Piece::Unmeasured(offsets) => coverage.add_unmeasured(partition, offsets),
            Piece::Measured(object, piece) => {
                let range = &object.id().range;
                let goes_on = |(Span { offsets, files, .. }, _): &mut (Span, SpanSummary)| {
                    (offsets.end, offsets.end - offsets.start)
                        == (
                            range.start,
                            (range.end - range.start).saturating_mul((*files).into()),
                        )
                        && *files < u8::MAX
                };
                let (mut span, mut summary) = runs.pop_if(goes_on).unwrap_or_else(|| {
                    let (offsets, files) = (range.start..range.start, 0);
                    (
                        Span {
                            partition,
                            offsets,
                            files,
                        },
                        self.new_summary(range.start),
                    )
                });
                (span.offsets.end, span.files) = (range.end, span.files + 1);
                self.include(&mut summary, &object, &piece);
                runs.push((span, summary));
                coverage.looked_up.push(object);
            }
        });
        let reached = reached.await?;
        (coverage.spans).extend(
            runs.into_iter()
                .map(|(span, summary)| (span, Arc::new(summary))),
        );
        Ok(reached)
    }

    fn new_summary(self, merge_limit: i64) -> SpanSummary {
        SpanSummary {
            contents: Contents::default(),
            merge_limit,
            next_occupied: 0,
            validity: self.objects.freshness().new_validity(),
        }
    }

    fn include(self, summary: &mut SpanSummary, object: &AuthorizedObject, piece: &Measurement) {
        (self.objects.freshness()).include(&mut summary.validity, object, &piece.freshness);
        summary.contents.include(piece);
        summary.next_occupied = summary.next_occupied.max(piece.next_occupied);
    }
}

fn ago(age: Duration) -> i64 {
    (jiff::Timestamp::now() - age).as_millisecond()
}

/// Repeats `attempt`, which asks for new bounds each time, while records vanish from under it.
pub(crate) async fn retrying<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    let mut tries = 1;
    loop {
        match attempt().await {
            Err(Error::NoSuchKey(_)) if tries < MOST_TRIES => tries += 1,
            Err(Error::NoSuchKey(reason)) => return Err(Error::Unavailable(reason)),
            outcome => return outcome,
        }
    }
}
