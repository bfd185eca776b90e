//! Puts one writer's values together again from the levels of a file's leaf columns.

use super::leaf::Leaf;
use super::tokens::{BOOLEAN, BYTES, DECIMAL, INTEGER, LIST, MAP, NULL, REAL, STRUCT};
use crate::format::row::{Cell, Unscaled};
use crate::format::schema::{Binding, Column, Type};

/// One of the writer's columns, at any depth.
pub(in crate::format) struct Node {
    /// The definition level at which it is not null.
    definition: i16,
    /// The places of the writer's leaves within it. There is at least one.
    leaves: Vec<usize>,
    shape: Shape,
}

enum Shape {
    Scalar(Type),
    Struct(Vec<Node>),
    /// A list or a map. `item` is the element, or the key and the value.
    Repeated {
        tag: u8,
        repetition: i16,
        item: Vec<Node>,
    },
}

/// Where a column starts among the file's leaves, and the levels of what holds it.
#[derive(Clone, Copy, Default)]
pub(in crate::format) struct Place {
    pub leaf: usize,
    definition: i16,
    repetition: i16,
}

impl Place {
    pub fn after(columns: &[Column]) -> Self {
        Self {
            leaf: columns.iter().map(count_leaves).sum(),
            ..Self::default()
        }
    }
}

pub(in crate::format) fn count_leaves(column: &Column) -> usize {
    let within: usize = column.ty.children().iter().map(count_leaves).sum();
    within.max(1) + usize::from(matches!(column.ty, Type::Map(_)))
}

/// The writer's `own` columns must be among those that are `stored` from this `place` on.
pub(in crate::format) fn plan(own: &[Column], stored: &[Column], place: Place) -> Vec<Node> {
    let mut next = place.leaf;
    let starts = Vec::from_iter(stored.iter().map(|column| {
        let start = next;
        next += count_leaves(column);
        start
    }));
    let node = |(column, Binding { slot, .. }): (&Column, Binding)| {
        let leaf = starts[slot];
        Node::new(column, stored[slot].ty.children(), Place { leaf, ..place })
    };
    own.iter().zip(Binding::of(own, stored)).map(node).collect()
}

impl Node {
    /// `stored` are the file's columns within this one.
    fn new(own: &Column, stored: &[Column], outer: Place) -> Self {
        let definition = outer.definition + i16::from(!own.required);
        let (children, repetition) = (own.ty.children(), outer.repetition + 1);
        let in_item = |leaf| Place {
            leaf,
            definition: definition + 1,
            repetition,
        };
        let repeated = |tag, item| Shape::Repeated {
            tag,
            repetition,
            item,
        };
        let shape = match &own.ty {
            Type::Struct(_) => Shape::Struct(plan(
                children,
                stored,
                Place {
                    definition,
                    ..outer
                },
            )),
            Type::List(_) => repeated(LIST, plan(children, stored, in_item(outer.leaf))),
            Type::Map(_) => {
                let key = Column::required("key", Type::String);
                let mut item = plan(children, stored, in_item(outer.leaf + 1));
                item.insert(0, Self::new(&key, &[], in_item(outer.leaf)));
                repeated(MAP, item)
            }
            scalar => Shape::Scalar(scalar.clone()),
        };
        let leaves = match &shape {
            Shape::Scalar(_) => vec![outer.leaf],
            Shape::Struct(inner) | Shape::Repeated { item: inner, .. } => inner
                .iter()
                .flat_map(|node| node.leaves.iter().copied())
                .collect(),
        };
        Self {
            definition,
            leaves,
            shape,
        }
    }

    fn append(&self, leaves: &mut [Leaf], out: &mut Vec<u8>) -> Option<()> {
        let first = self.leaves[0];
        let definition = leaves[first].definition();
        match &self.shape {
            _ if definition < self.definition => {
                out.push(NULL);
                self.pass(leaves);
            }
            Shape::Scalar(ty) => append_scalar(leaves[first].take_cell(ty)?, out)?,
            Shape::Struct(members) => {
                out.push(STRUCT);
                append(members, leaves, out)?;
            }
            Shape::Repeated {
                tag,
                repetition,
                item,
            } => {
                out.extend([*tag, 0, 0, 0, 0]);
                let (end_of_count, mut count) = (out.len(), 0_u32);
                let mut has_more = definition > self.definition;
                if !has_more {
                    self.pass(leaves);
                }
                while has_more {
                    append(item, leaves, out)?;
                    count += 1;
                    has_more = leaves[first].repetition() == *repetition;
                }
                *out[..end_of_count].last_chunk_mut()? = count.to_le_bytes();
            }
        }
        Some(())
    }

    /// What is null or empty has one entry in each of its leaves.
    fn pass(&self, leaves: &mut [Leaf]) {
        for &leaf in &self.leaves {
            leaves[leaf].pass();
        }
    }
}

/// Appends the next value of each column. `None` if the leaves do not fit them.
pub(in crate::format) fn append(
    columns: &[Node],
    leaves: &mut [Leaf],
    out: &mut Vec<u8>,
) -> Option<()> {
    columns.iter().try_for_each(|node| node.append(leaves, out))
}

fn append_scalar(cell: Cell, out: &mut Vec<u8>) -> Option<()> {
    let mut put = |tag, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match cell {
        Cell::False | Cell::True => put(BOOLEAN, &[u8::from(cell == Cell::True)]),
        Cell::Decimal(Unscaled(digits)) => put(DECIMAL, &digits.to_le_bytes()),
        Cell::Integer(value) => put(INTEGER, &value.to_le_bytes()),
        Cell::Real(value) => put(REAL, &value.to_le_bytes()),
        Cell::Borrowed(bytes) => {
            put(BYTES, &(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        }
        _ => return None,
    }
    Some(())
}
