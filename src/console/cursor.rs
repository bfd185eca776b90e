//! A place in a topic, as an address holds it: an offset for each partition that the page is about.

use std::ops::Range;

use super::fields::Fields;

/// All of a topic's partitions, or one.
#[derive(Clone)]
pub(super) struct Scope {
    pub partition: Option<usize>,
    /// By partition, the offsets that there are. Those of other partitions are empty.
    pub extent: Vec<Range<i64>>,
}

impl Scope {
    pub fn new(partition: Option<usize>, mut extent: Vec<Range<i64>>) -> Self {
        for (_, other) in extent
            .iter_mut()
            .enumerate()
            .filter(|(own, _)| partition.is_some_and(|it| it != *own))
        {
            other.end = other.start;
        }
        Self { partition, extent }
    }

    /// A partition that was added since the address was made has had no record yet.
    pub fn read(&self, fields: &mut Fields, name: &'static str) -> Option<Vec<i64>> {
        let skipped = self.partition.unwrap_or(0);
        fields.parsed(name, "as a link of this page has it", |text| {
            let offsets: Vec<i64> = text
                .split('.')
                .map(|it| it.parse().ok())
                .collect::<Option<_>>()?;
            let mut place = starts(&self.extent);
            place
                .get_mut(skipped..skipped + offsets.len())?
                .copy_from_slice(&offsets);
            Some(place)
        })
    }

    pub fn spell(&self, offsets: &[i64]) -> String {
        let own = self.partition.map_or(offsets, |it| &offsets[it..=it]);
        Vec::from_iter(own.iter().map(i64::to_string)).join(".")
    }

    pub fn clip(&self, offsets: &[i64]) -> Vec<i64> {
        offsets
            .iter()
            .zip(&self.extent)
            .map(|(offset, it)| (*offset).min(it.end).max(it.start))
            .collect()
    }
}

pub(super) fn starts(all: &[Range<i64>]) -> Vec<i64> {
    all.iter().map(|it| it.start).collect()
}

pub(super) fn ends(all: &[Range<i64>]) -> Vec<i64> {
    all.iter().map(|it| it.end).collect()
}

pub(super) fn between(starts: &[i64], ends: &[i64]) -> Vec<Range<i64>> {
    starts
        .iter()
        .zip(ends)
        .map(|(&start, &end)| start.min(end)..end)
        .collect()
}

pub(super) fn count(all: &[Range<i64>]) -> u64 {
    all.iter()
        .fold(0, |sum, it| sum.saturating_add(it.end.abs_diff(it.start)))
}
