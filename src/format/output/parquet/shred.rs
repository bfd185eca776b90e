//! Takes rows apart into leaf columns, with the repetition and definition levels that put them together again.
//!
//! It goes down the columns with several rows in hand, so that what a column is gets decided once for all of them.

use super::levels::Runs;
use super::stage::{Parent, Stage};
use crate::format::row::{Cell, Row, Slot};

/// The most that an entry adds to a stage, besides a string's or a wide decimal's bytes.
const ENTRY_BYTES: usize = 16;

/// A column at any depth.
pub(super) struct Node {
    /// How many leaves it is made of.
    pub leaves: usize,
    /// The definition level at which it is not null.
    pub definition: u8,
    pub shape: Shape,
}

pub(super) enum Shape {
    Leaf,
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
    /// Of those that are or hold a list or a map.
    repeating: Vec<Slot>,
}

impl Members {
    pub fn new(nodes: Vec<Node>) -> Self {
        let repeats = |slot: &Slot| match &nodes[*slot].shape {
            Shape::Leaf => false,
            Shape::Struct(members) => !members.repeating.is_empty(),
            Shape::Repeated { .. } => true,
        };
        Self {
            leaves: nodes.iter().map(|node| node.leaves).sum(),
            repeating: (0..nodes.len()).filter(repeats).collect(),
            nodes,
        }
    }

    /// About the most that the stages grow by for a row of these columns. It follows from the row alone.
    #[inline]
    pub fn weigh(&self, row: &Row) -> usize {
        let width = self.nodes.len();
        let entries = self.leaves + self.item_entries(row.members(0, width), row);
        ENTRY_BYTES * entries + row.text_bytes(width)
    }

    /// An item has an entry for each leaf below it, even if it is null.
    fn item_entries<'a>(&self, cells: &[Cell<'a>], row: &Row<'a>) -> usize {
        let entries = |&slot: &Slot| match (cells[slot], &self.nodes[slot].shape) {
            (Cell::Struct(first), Shape::Struct(members)) => {
                members.item_entries(row.members(first, members.nodes.len()), row)
            }
            (Cell::Run(run), Shape::Repeated { item, .. }) if !row.items(run).is_empty() => {
                let items = row.items(run).chunks(item.nodes.len());
                items
                    .map(|cells| item.leaves + item.item_entries(cells, row))
                    .sum()
            }
            _ => 0,
        };
        self.repeating.iter().map(entries).sum()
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
        let mut repetitions = Runs::default();
        repetitions.push(0, rows.len());
        self.push(&parents, &repetitions, stages);
    }

    fn push(&self, parents: &[Parent], repetitions: &Runs, mut rest: &mut [Stage]) {
        for (slot, node) in self.nodes.iter().enumerate() {
            let stages = rest.split_off_mut(..node.leaves);
            let stages = stages.expect("each leaf has a stage");
            match &node.shape {
                Shape::Leaf => stages[0].push(parents, slot, repetitions),
                Shape::Struct(members) => {
                    let open = |parent| node.open_struct(parent, slot, members.nodes.len());
                    let structs: Vec<_> = parents.iter().map(open).collect();
                    members.push(&structs, repetitions, stages);
                }
                Shape::Repeated { repetition, item } => {
                    let (items, repetitions) =
                        node.open_runs(parents, slot, item.nodes.len(), *repetition);
                    item.push(&items, &repetitions, stages);
                }
            }
        }
    }
}

impl Node {
    #[inline]
    fn open_struct<'r>(&self, parent: &Parent<'r>, slot: Slot, width: usize) -> Parent<'r> {
        let (cells, definition) = match *parent.cell(slot) {
            Cell::Struct(first) => (parent.row.members(first, width), self.definition),
            Cell::Null => (&[][..], parent.definition),
            _ => unreachable!("a decoder put the wrong kind of cell in a column"),
        };
        Parent {
            cells,
            definition,
            ..*parent
        }
    }

    /// The items, with a stand-in where there are none, and their repetition levels.
    fn open_runs<'r>(
        &self,
        parents: &[Parent<'r>],
        slot: Slot,
        width: usize,
        repetition: u8,
    ) -> (Vec<Parent<'r>>, Runs) {
        let (mut items, mut repetitions) = (Vec::with_capacity(parents.len()), Runs::default());
        for parent in parents {
            let (cells, definition) = match *parent.cell(slot) {
                Cell::Run(run) => match parent.row.items(run) {
                    [] => (&[][..], self.definition),
                    cells => (cells, self.definition + 1),
                },
                Cell::Null => (&[][..], parent.definition),
                _ => unreachable!("a decoder put the wrong kind of cell in a column"),
            };
            let (first, later) = cells.split_at(width.min(cells.len()));
            let first = Parent {
                cells: first,
                definition,
                ..*parent
            };
            items.push(first);
            repetitions.push(parent.repetition, 1);
            if !later.is_empty() {
                let later = later.chunks(width);
                repetitions.push(repetition, later.len());
                items.extend(later.map(|cells| Parent {
                    cells,
                    repetition,
                    ..first
                }));
            }
        }
        (items, repetitions)
    }
}
