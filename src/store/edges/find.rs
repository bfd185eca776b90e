//! Asks Kafka about times, and has each partition's answers checked against its records.

use futures::{StreamExt, TryStreamExt, stream};

use super::chart::ChartEdges;
use super::search::{Probes, Search, earliest_edge};
use crate::kafka::{Bounds, TimeMatch};
use crate::store::access::AuthorizedTopic;
use crate::store::error::Error;

/// Half of a user's connections to a broker, so that their reads go on.
const QUESTIONS_AT_ONCE: usize = 4;
const PARTITIONS_AT_ONCE: usize = 16;
/// A chart cannot show a difference of less than its partition's length over this.
const CHART_RESOLUTION: u64 = 1000;

/// Clones share what their searches have found.
#[derive(Clone, Default)]
pub(in crate::store) struct Edges {
    probes: Probes,
    chart: ChartEdges,
}

/// How much of Kafka's word is checked against the records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Precision {
    /// All of it.
    Exact,
    /// Only where it looks wrong, unless it then is. That is enough for a chart of many times.
    Chart,
}

impl Edges {
    /// For each of `partitions`, the edge of each of `times`, which must rise. Any time up to the start of 1970 gives
    /// the log start.
    ///
    /// The bounds must be known first. The other way round, a record could arrive after Kafka said that there is none
    /// so late, and be taken for an earlier one.
    pub async fn find(
        &self,
        topic: &AuthorizedTopic,
        partitions: &[(i32, Bounds)],
        times: &[i64],
        precision: Precision,
    ) -> Result<Vec<Vec<i64>>, Error> {
        let numbers: Vec<_> = partitions.iter().map(|(number, _)| *number).collect();
        let answers: Vec<_> = stream::iter(times.to_vec())
            .map(|time| Box::pin(topic.match_time(&numbers, time)))
            .buffered(QUESTIONS_AT_ONCE)
            .try_collect()
            .await?;
        let of_partition = |index: usize| {
            let answers = answers.iter().map(move |answers| answers[index]);
            let questions = times.iter().copied().zip(answers).collect();
            Box::pin(self.in_partition(topic, &partitions[index], questions, precision))
        };
        stream::iter(0..partitions.len())
            .map(of_partition)
            .buffered(PARTITIONS_AT_ONCE)
            .try_collect()
            .await
    }

    /// Like [`Self::find`] for a chart, but it asks only for the edges that it does not remember.
    pub async fn for_chart(
        &self,
        topic: &AuthorizedTopic,
        partitions: &[(i32, Bounds)],
        times: &[i64],
    ) -> Result<Vec<Vec<i64>>, Error> {
        let remembered = |partition| {
            Vec::from_iter(
                times
                    .iter()
                    .map(|&time| self.chart.get(topic.id(), partition, time)),
            )
        };
        let mut edges = Vec::from_iter(partitions.iter().map(remembered));
        let rows = Vec::from_iter((0..partitions.len()).filter(|&row| edges[row].contains(&None)));
        let columns = Vec::from_iter(
            (0..times.len()).filter(|&column| rows.iter().any(|&row| edges[row][column].is_none())),
        );
        let asked = Vec::from_iter(rows.iter().map(|&row| partitions[row].clone()));
        let missing = Vec::from_iter(columns.iter().map(|&column| times[column]));
        for (&row, found) in rows
            .iter()
            .zip(self.find(topic, &asked, &missing, Precision::Chart).await?)
        {
            for (&column, edge) in columns.iter().zip(found) {
                self.chart
                    .keep(topic.id(), &partitions[row], times[column], edge);
                edges[row][column] = Some(edge);
            }
        }
        Ok(edges
            .into_iter()
            .map(|own| own.into_iter().flatten().collect())
            .collect())
    }

    /// `questions` are times, each with Kafka's answer.
    async fn in_partition(
        &self,
        topic: &AuthorizedTopic,
        (partition, bounds): &(i32, Bounds),
        questions: Vec<(i64, TimeMatch)>,
        precision: Precision,
    ) -> Result<Vec<i64>, Error> {
        let search = Search::new(topic, &self.probes, *partition, bounds);
        if precision == Precision::Chart && is_plausible(&search, bounds, &questions).await? {
            let edge = |(time, answer)| earliest_edge(&bounds.offsets, time, answer);
            return Ok(questions.into_iter().map(edge).collect());
        }
        let mut edges = Vec::new();
        for (time, answer) in questions {
            edges.push(search.edge(time, answer).await?);
        }
        Ok(edges)
    }
}

/// Checks the answers that would show strays or markers: one that stands for several times, and the last.
async fn is_plausible(
    search: &Search<'_>,
    bounds: &Bounds,
    questions: &[(i64, TimeMatch)],
) -> Result<bool, Error> {
    let tolerance = bounds.offsets.end.abs_diff(bounds.offsets.start) / CHART_RESOLUTION;
    let earliest = |&(time, answer): &_| earliest_edge(&bounds.offsets, time, answer);
    let mut groups = questions
        .chunk_by(|a, b| earliest(a) == earliest(b))
        .peekable();
    while let Some(group @ [.., question]) = groups.next() {
        let is_last = (groups.peek()).is_none_or(|next| earliest(&next[0]) == bounds.offsets.end);
        if group.len() > 1 || is_last || !question.1.is_first {
            let edge = search.edge(question.0, question.1).await?;
            if edge.abs_diff(earliest(question)) > tolerance {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
