//! The cells that a listing may show, across partitions, in the byte order of their keys.

use std::collections::VecDeque;
use std::ops::Range;

use super::cells::Cells;
use super::token::{Token, invalid_token};
use crate::kafka::Bounds;
use crate::store::edges::{Edges, Precision};
use crate::store::error::Error;
use crate::store::keys::{Folder, KeySpelling, Part, Window, whole_cells};
use crate::store::view::View;

/// Kafka is asked about few partitions at first, so that a page does not pay for the whole topic, and then about
/// more and more, so that idle ones cost few round trips.
const FIRST_QUESTION: usize = 128;
/// A broker knows its bounds by heart, but reads its disk to find a time.
const FIRST_QUESTION_OF_A_WINDOW: usize = 8;
const QUESTION_GROWTH: usize = 4;
const LARGEST_QUESTION: usize = 512;

pub(super) struct Cell {
    /// Its place in the listing, which follows the pinned bounds so that retention cannot move it across the cursor.
    pub key: String,
    pub partition: i32,
    /// What is left of it above the log start.
    pub range: Range<i64>,
    pub unclipped: Range<i64>,
    /// False if this is not its place in the listing, and it matters only for the parts that it may be cut into.
    pub is_shown: bool,
    pinned: Range<i64>,
    spelling: KeySpelling,
    /// Its partition's among those that are opened.
    place: usize,
}

impl Cell {
    /// Where the listing of its partition ends.
    pub fn listed_end(&self) -> i64 {
        self.pinned.end
    }

    pub fn readable_key(&self) -> String {
        self.spelling.key(&self.range)
    }
}

struct Partition {
    number: i32,
    spelling: KeySpelling,
    /// No listed cell starts below this.
    floor: i64,
    pinned: Range<i64>,
    cells: Cells,
    /// The cells that were found too large.
    cut: Vec<Range<i64>>,
    /// As [`Cells::seek`] gives them.
    straddling: Vec<Range<i64>>,
}

impl Partition {
    fn restart(&mut self, width: i64, prefix: &str, after: &str) {
        self.cells = Cells::new(self.pinned.clone(), width, self.spelling.clone(), &self.cut);
        self.straddling = self.cells.seek(|key| key < prefix || key <= after);
        self.cells.pass_over(&(0..self.floor));
    }
}

pub(super) struct Walk<'a> {
    edges: &'a Edges,
    view: &'a View,
    prefix: &'a str,
    part: Part,
    width: i64,
    clock_ms: i64,
    after: String,
    token: Option<Token>,
    /// How many partitions to open next.
    question: usize,
    /// Partitions whose bounds are known, and which of them is being walked.
    opened: Vec<Partition>,
    current: usize,
    unopened: VecDeque<(i32, KeySpelling)>,
}

impl<'a> Walk<'a> {
    /// `folder` is what `prefix` names up to its last `/`.
    pub fn new(
        edges: &'a Edges,
        view: &'a View,
        prefix: &'a str,
        folder: Folder,
        after: String,
        token: Option<Token>,
    ) -> Result<Self, Error> {
        if token
            .as_ref()
            .is_some_and(|token| token.topic_id != view.topic.id())
        {
            return Err(invalid_token(
                "is for another topic, or the topic has been created again",
            ));
        }
        let folders = prefix.trim_end_matches(|c| c != '/');
        let mut unopened: Vec<_> = (0..view.topic.partitions())
            .map(|number| (number, KeySpelling::new(folders, number, view.format)))
            .filter(|(_, spelling)| {
                let stem = spelling.stem();
                (stem.starts_with(prefix) || prefix.starts_with(stem))
                    && (*stem > *after || after.starts_with(stem))
            })
            .collect();
        unopened.sort_unstable_by(|a, b| a.1.stem().cmp(b.1.stem()));
        Ok(Self {
            edges,
            view,
            prefix,
            part: folder.part,
            width: (folder.width.or(token.as_ref().map(|token| token.width)))
                .unwrap_or(view.settings.object_offsets),
            clock_ms: token
                .as_ref()
                .and_then(|token| token.clock_ms)
                .unwrap_or_else(|| jiff::Timestamp::now().as_millisecond()),
            after,
            token,
            question: match folder.part {
                Part::Window(_) => FIRST_QUESTION_OF_A_WINDOW,
                Part::All | Part::Sealed => FIRST_QUESTION,
            },
            opened: Vec::new(),
            current: 0,
            unopened: unopened.into(),
        })
    }

    pub async fn next(&mut self) -> Result<Option<Cell>, Error> {
        loop {
            match self.next_at_hand() {
                None if !self.unopened.is_empty() => self.open_more().await?,
                cell => return Ok(cell),
            }
        }
    }

    /// The next cell, unless Kafka must first be asked about its partition.
    pub fn next_at_hand(&mut self) -> Option<Cell> {
        loop {
            let partition = self.opened.get_mut(self.current)?;
            let straddling = partition.straddling.pop().map(|range| (None, range));
            let listed = || {
                let (key, range) = partition.cells.next()?;
                key.starts_with(self.prefix).then_some((Some(key), range))
            };
            let Some((key, range)) = straddling.or_else(listed) else {
                self.current += 1;
                continue;
            };
            return Some(Cell {
                is_shown: key.is_some(),
                key: key.unwrap_or_default(),
                partition: partition.number,
                range: range.start.max(partition.floor)..range.end,
                unclipped: range,
                pinned: partition.pinned.clone(),
                spelling: partition.spelling.clone(),
                place: self.current,
            });
        }
    }

    /// Notes that `cell` has been dealt with, and so all before it.
    pub fn pass(&mut self, cell: &Cell) {
        if cell.key > self.after {
            self.after.clone_from(&cell.key);
        }
    }

    /// Puts the parts of `cell` in its place, and goes back to just after the last cell that was passed.
    pub fn cut(&mut self, cell: Cell) {
        self.current = cell.place;
        self.opened[cell.place].cut.push(cell.unclipped);
        for partition in &mut self.opened[cell.place..] {
            partition.restart(self.width, self.prefix, &self.after);
        }
    }

    /// Where a later walk goes on to leave out `cell` and all before it.
    pub fn token_after(&self, cell: Cell) -> Token {
        let follows_clock = matches!(self.part, Part::Window(Window::Last { .. }));
        Token {
            after: cell.key,
            topic_id: self.view.topic.id(),
            partition: cell.partition,
            bounds: cell.pinned,
            width: self.width,
            clock_ms: follows_clock.then_some(self.clock_ms),
        }
    }

    /// Leaves out the cells whose keys sort at or before `after`.
    pub fn seek_past(&mut self, after: String) {
        for partition in self.opened.iter_mut().skip(self.current) {
            partition.straddling = partition.cells.seek(|key| *key <= *after);
        }
        self.after = after;
    }

    /// Leaves out cells within offsets that are known to hold no record.
    pub fn pass_over(&mut self, partition: i32, empty: &Range<i64>) {
        let current = self.opened.get_mut(self.current);
        if let Some(current) = current.filter(|current| current.number == partition) {
            current.cells.pass_over(empty);
        }
    }

    async fn open_more(&mut self) -> Result<(), Error> {
        let count = self.unopened.len().min(self.question);
        self.question = LARGEST_QUESTION.min(self.question * QUESTION_GROWTH);
        let (numbers, spellings): (Vec<_>, Vec<_>) = self.unopened.drain(..count).unzip();
        let all_bounds = self.view.topic.fresh_bounds(&numbers).await?;
        let parts = self.parts(&numbers, &all_bounds).await?;
        let partitions = numbers.into_iter().zip(spellings);
        for ((number, spelling), (bounds, part)) in partitions.zip(all_bounds.iter().zip(parts)) {
            let floor = match self.part {
                Part::Sealed => part.start,
                Part::All | Part::Window(_) => bounds.offsets.start,
            };
            let pinned = self.pinned(number).unwrap_or(part);
            if pinned.end > bounds.offsets.end {
                return Err(invalid_token("reaches past the end of the partition"));
            }
            let mut partition = Partition {
                number,
                cells: Cells::new(0..0, self.width, spelling.clone(), &[]),
                spelling,
                floor,
                pinned,
                cut: Vec::new(),
                straddling: Vec::new(),
            };
            partition.restart(self.width, self.prefix, &self.after);
            self.opened.push(partition);
        }
        Ok(())
    }

    fn pinned(&self, partition: i32) -> Option<Range<i64>> {
        let token = self.token.as_ref()?;
        (token.partition == partition).then(|| token.bounds.clone())
    }

    /// What the folder lists of each partition's bounds.
    async fn parts(&self, numbers: &[i32], bounds: &[Bounds]) -> Result<Vec<Range<i64>>, Error> {
        let mut parts: Vec<_> = bounds.iter().map(|it| it.offsets.clone()).collect();
        match self.part {
            Part::All => {}
            Part::Sealed => {
                for part in &mut parts {
                    *part = whole_cells(part, self.width);
                }
            }
            Part::Window(window) => {
                let partitions = numbers.iter().copied().zip(bounds.to_vec());
                let (partitions, parts): (Vec<_>, Vec<_>) = (partitions.zip(&mut parts))
                    .filter(|((number, _), part)| {
                        !part.is_empty() && self.pinned(*number).is_none()
                    })
                    .unzip();
                let times = window.times(self.clock_ms);
                let edges =
                    self.edges
                        .find(&self.view.topic, &partitions, &times, Precision::Exact);
                for (part, edges) in parts.into_iter().zip(edges.await?) {
                    *part = edges[0]..edges.get(1).copied().unwrap_or(part.end);
                }
            }
        }
        Ok(parts)
    }
}
