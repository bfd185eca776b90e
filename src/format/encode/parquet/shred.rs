//! Takes rows apart into leaf columns, with the repetition and definition levels that put them together again.
//!
//! Several rows are taken apart at once, so that the branch on each column's type is taken once for all of them.

use super::levels::Runs;
use super::stage::{ENTRY_BYTES, Parent, Stage};
use crate::format::row::{Cell, Row, Slot};

/// Each level below a list makes its own [`Parent`] for every item in hand, so a long list goes down in pieces.
const ITEMS_AT_ONCE: usize = 1 << 10;

/// A column at any depth.
pub(super) struct Node {
    /// How many leaves it is made of.
    pub leaves: usize,
    /// The definition level at which it is not null.
    pub definition: u8,
    pub shape: Shape,
}

pub(super) enum Shape {
    Leaf {
        is_string: bool,
    },
    Struct(Members),
    /// A list or a map. `item` is the element, or the key and the value.
    Repeated {
        repetition: u8,
        item: Members,
    },
}

pub(super) struct Members {
    nodes: Vec<Node>,
    leaves: usize,
    /// The slots of the members whose weight varies: the strings, and those that hold a string, a list or a map.
    strings: Vec<Slot>,
    nested: Vec<Slot>,
}

impl Members {
    pub fn new(nodes: Vec<Node>) -> Self {
        let slots = |is_wanted: fn(&Shape) -> bool| {
            Vec::from_iter((0..nodes.len()).filter(|&slot| is_wanted(&nodes[slot].shape)))
        };
        Self {
            leaves: nodes.iter().map(|node| node.leaves).sum(),
            strings: slots(|shape| matches!(shape, Shape::Leaf { is_string: true })),
            nested: slots(|shape| match shape {
                Shape::Leaf { .. } => false,
                Shape::Struct(members) => members.strings.len() + members.nested.len() > 0,
                Shape::Repeated { .. } => true,
            }),
            nodes,
        }
    }

    /// About how much the stages grow for a row of these columns, besides the bytes that it has made. It follows from the
    /// row alone.
    #[inline]
    pub fn weigh(&self, row: &Row) -> usize {
        ENTRY_BYTES * self.leaves + self.varying_weight(row.members(0, self.nodes.len()), row)
    }

    #[inline(always)]
    fn varying_weight<'a>(&self, cells: &[Cell<'a>], row: &Row<'a>) -> usize {
        let strings = self.strings.iter().map(|&slot| match cells[slot] {
            Cell::Borrowed(bytes) => bytes.len(),
            _ => 0,
        });
        let nested =
            (self.nested.iter()).map(|&slot| self.nodes[slot].varying_weight(&cells[slot], row));
        strings.sum::<usize>() + nested.sum::<usize>()
    }

    /// `stages` has one for each leaf.
    pub fn shred(&self, rows: &[Row], stages: &mut [Stage]) {
        let parent = |row| Parent {
            row,
            cells: row.members(0, self.nodes.len()),
            repetition: 0,
            definition: 0,
        };
        let parents: Vec<_> = rows.iter().map(parent).collect();
        // Levels are not written outside lists.
        let repetitions = Runs::default();
        self.push(&parents, &repetitions, stages);
    }

    fn push(&self, parents: &[Parent], repetitions: &Runs, mut rest: &mut [Stage]) {
        for (slot, node) in self.nodes.iter().enumerate() {
            let stages = rest.split_off_mut(..node.leaves);
            let stages = stages.expect("each leaf has a stage");
            let opened = parents.iter().map(|parent| node.open(parent, slot));
            match &node.shape {
                Shape::Leaf { .. } => stages[0].push(parents, slot, repetitions),
                Shape::Struct(members) => {
                    members.push(&Vec::from_iter(opened), repetitions, stages)
                }
                Shape::Repeated { repetition, item } => {
                    item.push_items(opened, *repetition, stages)
                }
            }
        }
    }

    /// Each of `runs` holds the cells of one list's or map's items. An empty one still gives one entry, with no value.
    fn push_items<'r>(
        &self,
        runs: impl ExactSizeIterator<Item = Parent<'r>>,
        repetition: u8,
        stages: &mut [Stage],
    ) {
        let width = self.nodes.len();
        let (mut items, mut repetitions) = (Vec::with_capacity(runs.len()), Runs::default());
        for run in runs {
            let (cells, later) = run.cells.split_at(width.min(run.cells.len()));
            items.push(Parent { cells, ..run });
            repetitions.push(run.repetition, 1);
            let item = |cells| Parent {
                cells,
                repetition,
                ..run
            };
            for piece in later.chunks(width * ITEMS_AT_ONCE) {
                if items.len() >= ITEMS_AT_ONCE {
                    self.push(&items, &repetitions, stages);
                    items.clear();
                    repetitions.clear();
                }
                let earlier = items.len();
                items.extend(piece.chunks(width).map(item));
                repetitions.push(repetition, items.len() - earlier);
            }
        }
        self.push(&items, &repetitions, stages);
    }
}

impl Node {
    /// The struct's members at `slot`, or the cells of all items of the list or map there.
    #[inline]
    fn open<'r>(&self, parent: &Parent<'r>, slot: Slot) -> Parent<'r> {
        let (cells, definition) = match (*parent.cell(slot), &self.shape) {
            (Cell::Null, _) => (&[][..], parent.definition),
            (Cell::Struct(first), Shape::Struct(members)) => (
                parent.row.members(first, members.nodes.len()),
                self.definition,
            ),
            (Cell::Run(run), Shape::Repeated { .. }) => match parent.row.items(run) {
                [] => (&[][..], self.definition),
                cells => (cells, self.definition + 1),
            },
            _ => unreachable!("a decoder put the wrong kind of cell in a column"),
        };
        Parent {
            cells,
            definition,
            ..*parent
        }
    }

    /// An item has an entry for each leaf below it, even if it is null.
    #[inline(never)]
    fn varying_weight<'a>(&self, cell: &Cell<'a>, row: &Row<'a>) -> usize {
        match (*cell, &self.shape) {
            (Cell::Struct(first), Shape::Struct(members)) => {
                members.varying_weight(row.members(first, members.nodes.len()), row)
            }
            (Cell::Run(run), Shape::Repeated { item, .. }) => {
                let weigh = |cells| ENTRY_BYTES * item.leaves + item.varying_weight(cells, row);
                row.items(run).chunks(item.nodes.len()).map(weigh).sum()
            }
            _ => 0,
        }
    }
}
