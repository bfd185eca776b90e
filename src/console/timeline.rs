//! How many offsets a topic gained in each recent interval.

use std::ops::Range;

use jiff::Timestamp;

use super::fields::Fields;
use crate::store::{Error, Overview};

const BARS: i64 = 48;
/// The height of the tallest bar, in the chart's own units.
const HEIGHT: u128 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Step {
    pub name: &'static str,
    pub words: &'static str,
    minutes: i64,
}

pub(super) struct Timeline {
    pub step: Step,
    pub bars: Vec<Bar>,
    pub tallest: u64,
}

pub(super) struct Bar {
    pub times: Range<Timestamp>,
    pub offsets: u64,
    pub height: u128,
}

impl Step {
    pub const ALL: [Self; 6] = [
        Self::new("1m", "minute", 1),
        Self::new("10m", "10 minutes", 10),
        Self::new("1h", "hour", 60),
        Self::new("4h", "4 hours", 4 * 60),
        Self::new("1d", "day", 24 * 60),
        Self::new("30d", "30 days", 30 * 24 * 60),
    ];

    const fn new(name: &'static str, words: &'static str, minutes: i64) -> Self {
        Self {
            name,
            words,
            minutes,
        }
    }

    pub fn chosen(fields: &mut Fields) -> Option<Self> {
        fields.parsed("step", "1m, 10m, 1h, 4h, 1d or 30d", |name| {
            Self::ALL.into_iter().find(|step| step.name == name)
        })
    }

    /// The start of each bar. The last bar holds `now`.
    fn starts(self, now: Timestamp) -> impl Iterator<Item = i64> {
        let next = now.as_millisecond() / self.length_ms() + 1;
        (next - BARS..next).map(move |bar| bar * self.length_ms())
    }

    fn length_ms(self) -> i64 {
        self.minutes * 60_000
    }
}

impl Timeline {
    /// Without a `step`, it takes the shortest whose bars cover the whole topic.
    pub async fn of(overview: &Overview, step: Option<Step>) -> Result<Self, Error> {
        let now = Timestamp::now();
        let step = match step {
            Some(step) => step,
            None => covering_step(overview, now).await?,
        };
        let starts = Vec::from_iter(step.starts(now));
        let mut edges = overview.chart_edges(&starts).await?;
        // The last bar reaches to each partition's end, which takes no question.
        edges
            .iter_mut()
            .zip(&overview.bounds)
            .for_each(|(own, it)| own.push(it.end));
        let time = |ms| Timestamp::from_millisecond(ms).unwrap_or_default();
        let bar = |(index, &start): (usize, &i64)| {
            let gain = |edges: &Vec<i64>| (edges[index + 1] - edges[index]).max(0).unsigned_abs();
            Bar {
                times: time(start)..time(start + step.length_ms()),
                offsets: edges.iter().map(gain).fold(0, u64::saturating_add),
                height: 0,
            }
        };
        let mut bars: Vec<_> = starts.iter().enumerate().map(bar).collect();
        let tallest = bars.iter().map(|bar| bar.offsets).max().unwrap_or(0);
        for bar in &mut bars {
            bar.height = (HEIGHT * u128::from(bar.offsets)).div_ceil(tallest.max(1).into());
        }
        Ok(Self {
            step,
            bars,
            tallest,
        })
    }
}

async fn covering_step(overview: &Overview, now: Timestamp) -> Result<Step, Error> {
    let [shorter @ .., longest] = Step::ALL;
    // The time 1 finds each partition's first record. The log start would not do, since markers may come first.
    let starts = shorter
        .iter()
        .rev()
        .filter_map(|step| step.starts(now).next());
    let times: Vec<_> = std::iter::once(1).chain(starts).collect();
    let edges = overview.chart_edges(&times).await?;
    let covers = |index: &usize| edges.iter().all(|edges| edges[*index] <= edges[0]);
    let covering = (1..times.len()).take_while(covers).last();
    Ok(covering.map_or(longest, |index| shorter[shorter.len() - index]))
}
