//! One partition's part of a walk: which piece comes next, and the matches that it has found.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::reader::{Read, Reader};
use crate::format::{Match, RenderedFile};
use crate::store::error::Error;
use crate::store::keys::{parts_of, piece_at};
use crate::store::state::{Fit, Measurement};
use crate::store::tables::NewestFile;
use crate::store::view::AuthorizedObject;

/// Where offsets hold few records, each range is so many times as long as the last.
const WIDENING: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Older,
    Newer,
}

/// A file that something else has cut: the archive, or a table of newest values.
#[derive(Clone)]
pub(in crate::store) struct Listed {
    /// Those that are taken from it.
    pub offsets: Range<i64>,
    pub object: AuthorizedObject,
    /// The positions of the rows to leave out, in the file of that hash.
    pub dead: Option<(u128, Arc<RoaringBitmap>)>,
}

pub(in crate::store) struct Lane {
    pub(super) partition: i32,
    /// The offsets that are read from Kafka.
    live: Range<i64>,
    /// In order.
    listed: Vec<Listed>,
    /// What it has not read.
    rest: Range<i64>,
    /// What a range that was too large has been cut into. The next is last.
    parts: Vec<Range<i64>>,
    /// The length of the next excerpt, once one has held too little.
    span: Option<i64>,
    /// No match that is still to be found is taken to come before this rank.
    pub(super) frontier: i64,
    pub(super) hits: VecDeque<Hit>,
    /// The records of the files that cannot hold the criteria's column.
    pub(super) lacking_column: u64,
}

pub(super) struct Hit {
    pub partition: i32,
    pub row: Match,
    /// The greater comes first.
    pub rank: i64,
    pub file: Arc<RenderedFile>,
    pub piece: Arc<Measurement>,
}

impl Listed {
    pub fn by_partition(mut files: Vec<NewestFile>) -> HashMap<i32, Vec<Self>> {
        files.sort_by_key(|(object, ..)| object.id().range.start);
        let mut all = HashMap::<_, Vec<_>>::new();
        for (object, hash, dead) in files {
            all.entry(object.id().partition).or_default().push(Self {
                offsets: object.id().range.clone(),
                object,
                dead: Some((hash, Arc::new(dead))),
            });
        }
        all
    }
}

impl Direction {
    /// What is left of `rest` once it has been read as far as `read` goes.
    fn past(self, rest: &Range<i64>, read: &Range<i64>) -> Range<i64> {
        match self {
            Self::Older => rest.start..read.start.clamp(rest.start, rest.end),
            Self::Newer => read.end.clamp(rest.start, rest.end)..rest.end,
        }
    }
}

impl Lane {
    pub fn new(partition: i32, wanted: Range<i64>, live: Range<i64>, listed: Vec<Listed>) -> Self {
        Self {
            partition,
            live,
            listed,
            rest: wanted.start..wanted.end.max(wanted.start),
            parts: Vec::new(),
            span: None,
            frontier: i64::MAX,
            hits: VecDeque::new(),
            lacking_column: 0,
        }
    }

    pub(super) fn must_read_on(&self) -> bool {
        self.hits.is_empty() && !self.rest.is_empty()
    }

    /// The offsets that a later walk must go through, for the matches that this has not given out.
    pub(super) fn left(&self, direction: Direction) -> Range<i64> {
        match (self.hits.front(), direction) {
            (None, _) => self.rest.clone(),
            (Some(hit), Direction::Older) => self.rest.start..hit.row.offset + 1,
            (Some(hit), Direction::Newer) => hit.row.offset..self.rest.end,
        }
    }

    /// Reads one more piece, and keeps up to so many of its matches. If it is cancelled, it has changed nothing.
    pub(super) async fn read_on(
        &mut self,
        reader: &Reader,
        direction: Direction,
        most: usize,
    ) -> Result<(), Error> {
        let next = match direction {
            Direction::Older => self.rest.end - 1,
            Direction::Newer => self.rest.start,
        };
        if self.live.contains(&next) {
            return self.read_live(reader, (next, direction), most).await;
        }
        let place = self.listed.partition_point(|it| it.offsets.end <= next);
        let Some(listed) = self
            .listed
            .get(place)
            .filter(|it| it.offsets.contains(&next))
            .cloned()
        else {
            self.rest = direction.past(&self.rest, &self.hole_at(next, place));
            return Ok(());
        };
        let read = reader.read(&listed.object, Fit::Whole).await?;
        let is_as_listed = |it: &Read| {
            listed
                .dead
                .as_ref()
                .is_none_or(|(hash, _)| *hash == it.piece.hash)
        };
        let changed = || {
            Error::NoSuchKey("The records changed while they were being read. Try again.".into())
        };
        let dead = listed.dead.as_ref().map(|(_, dead)| &**dead);
        self.take(
            read.filter(is_as_listed).ok_or_else(changed)?,
            (&listed.offsets, dead),
            (direction, most),
        );
        Ok(())
    }

    /// The offsets around this one that nothing has. `place` is that of the next listed file.
    fn hole_at(&self, offset: i64, place: usize) -> Range<i64> {
        let neighbours = self.listed[place.saturating_sub(1)..]
            .iter()
            .take(2)
            .map(|it| &it.offsets);
        let all = neighbours.chain([&self.live]).filter(|it| !it.is_empty());
        let start = all
            .clone()
            .map(|it| it.end)
            .filter(|&end| end <= offset)
            .max();
        let end = all.map(|it| it.start).filter(|&start| start > offset).min();
        start.unwrap_or(i64::MIN)..end.unwrap_or(i64::MAX)
    }

    async fn read_live(
        &mut self,
        reader: &Reader,
        (next, direction): (i64, Direction),
        most: usize,
    ) -> Result<(), Error> {
        let (width, is_search) = (
            reader.table.settings.object_offsets,
            !reader.criteria.is_empty(),
        );
        let (view, fit) = match is_search && self.span.is_none() {
            true => (&reader.table, Fit::Divisible),
            false => (&reader.excerpts, Fit::Sparse),
        };
        let span = self.span.unwrap_or(most as i64);
        let range = match (self.parts.last(), direction) {
            (Some(part), _) => part.clone(),
            _ if fit == Fit::Divisible => piece_at(next, &self.live, width, view.table_cut()),
            (None, Direction::Older) => {
                (next + 1)
                    .saturating_sub(span)
                    .max(self.live.start)
                    .max(self.rest.start)..next + 1
            }
            (None, Direction::Newer) => {
                next..next
                    .saturating_add(span)
                    .min(self.live.end)
                    .min(self.rest.end)
            }
        };
        let read = reader
            .read(&view.object(self.partition, range.clone()), fit)
            .await?;
        self.parts.pop();
        let Some(read) = read else {
            let mut parts = parts_of(&range);
            parts.retain(|it| it.start < self.rest.end && self.rest.start < it.end);
            if direction == Direction::Newer {
                parts.reverse();
            }
            self.parts.extend(parts);
            return Ok(());
        };
        if self.parts.is_empty() {
            let (length, rows) = (range.end - range.start, read.piece.rows as i64);
            let is_thin = match is_search {
                true => length >= width && rows <= width / WIDENING,
                false => rows < most as i64,
            };
            self.span = is_thin.then(|| length.saturating_mul(WIDENING));
        }
        self.take(read, (&range, None), (direction, most));
        Ok(())
    }

    fn take(
        &mut self,
        Read { piece, opened }: Read,
        (offsets, dead): (&Range<i64>, Option<&RoaringBitmap>),
        (direction, most): (Direction, usize),
    ) {
        let wanted = self.rest.start.max(offsets.start)..self.rest.end.min(offsets.end);
        let mut read = offsets.clone();
        if let Some(mut opened) = opened {
            if !opened.has_column {
                self.lacking_column += piece.rows;
            }
            let matches = &mut opened.matches;
            matches.retain(|it| {
                wanted.contains(&it.offset) && dead.is_none_or(|dead| !dead.contains(it.position))
            });
            if direction == Direction::Older {
                matches.reverse();
            }
            if let Some(last) = matches.get(most - 1) {
                read = last.offset..last.offset + 1;
            }
            self.hits.extend(matches.iter().take(most).map(|&row| {
                // A record without a time must not hold up those behind it.
                let time = row.timestamp_ms.or(piece.max_timestamp_ms);
                Hit {
                    partition: self.partition,
                    row,
                    rank: time.map_or(i64::MAX, |it| {
                        if direction == Direction::Older {
                            it
                        } else {
                            -it
                        }
                    }),
                    file: Arc::clone(&opened.file),
                    piece: Arc::clone(&piece),
                }
            }));
        }
        if direction == Direction::Older {
            self.frontier = piece.max_timestamp_ms.unwrap_or(self.frontier);
        }
        self.rest = direction.past(&self.rest, &read);
        if read != *offsets {
            self.parts.clear();
        }
    }
}
