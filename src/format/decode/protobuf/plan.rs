//! One message as a writer schema: its columns, and the plan that fills them.

use std::cell::RefCell;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::decode::{FieldError, Filler};
use super::json;
use super::link::ANY;
use super::schema::{Field, Message, MessageId, Node, Shape};
use crate::format::decode::decoder::{DatumSchema, Decoded, Decoder};
use crate::format::decode::odd::OddFields;
use crate::format::row::{Cell, Row, Slot};
use crate::format::schema::{Binding, Budget, Column, Type, VALUE_COLUMN};

#[derive(Debug)]
pub(super) struct Protobuf {
    schema: Arc<[Message]>,
    root: Node,
    short_name: String,
    columns: Vec<Column>,
}

impl Protobuf {
    pub fn new(schema: &Arc<[Message]>, root: &Node, short_name: &str) -> Result<Self, String> {
        let mut describer = Describer {
            schema,
            budget: Budget::default(),
        };
        let (root, columns) = match *root {
            Node::Message(id) if schema[id].is_json => (Node::Json(id), None),
            Node::Message(id) => (root.clone(), Some(describer.members(id, 1)?)),
            _ => (root.clone(), None),
        };
        Ok(Self {
            schema: Arc::clone(schema),
            short_name: short_name.to_owned(),
            columns: columns
                .unwrap_or_else(|| vec![Column::optional(VALUE_COLUMN, root.leaf_type())]),
            root,
        })
    }

    fn filler(&self) -> Filler<'_> {
        Filler::new(&self.schema, &self.schema)
    }
}

impl DatumSchema for Protobuf {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        let mut messages = Vec::new();
        let top = match self.root {
            Node::Message(id) => Top::Columns(bind(&self.schema, id, bindings, &mut messages)),
            _ => Top::Value(bindings[0].slot),
        };
        Box::new(Plan {
            source: self,
            top,
            messages,
            odd: RefCell::default(),
        })
    }

    /// The text has every field of its own version, and the datum none that is at its default.
    fn key_hash(&self, datum: &[u8]) -> Option<u128> {
        Some(xxh3_128_with_seed(
            datum,
            xxh3_64(self.short_name.as_bytes()),
        ))
    }

    fn key<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Option<Cell<'a>> {
        let value = self.filler().cell(&self.root, datum, row).ok()?;
        match self.root {
            Node::Json(_) => Some(value),
            Node::WellKnown(known) if known.ty() == Type::String => Some(value),
            _ => json::text(&self.schema, &self.root, value, row).ok(),
        }
    }
}

struct Describer<'a> {
    schema: &'a [Message],
    budget: Budget,
}

impl Describer<'_> {
    fn members(&mut self, id: MessageId, depth: usize) -> Result<Vec<Column>, String> {
        let Message {
            fields, full_name, ..
        } = &self.schema[id];
        let describe = |field: &Field| {
            let column = Column::optional(&field.name, self.field(field, depth)?);
            let column = column.with_lineage(full_name, [field.number.to_le_bytes()]);
            Ok(Column {
                // Both its bytes and its JSON are forms of the message that it holds.
                is_branch: &**full_name == ANY && &*field.name != "type_url",
                ..column.encrypted_if(field.is_encrypted)
            })
        };
        fields.iter().map(describe).collect()
    }

    fn field(&mut self, field: &Field, depth: usize) -> Result<Type, String> {
        let collection = match field.shape {
            Shape::List => Type::list,
            Shape::Map { .. } => Type::map,
            _ => return self.value(&field.node, depth),
        };
        self.budget.admit(depth)?;
        self.value(&field.node, depth + 1).map(collection)
    }

    fn value(&mut self, node: &Node, depth: usize) -> Result<Type, String> {
        self.budget.admit(depth)?;
        match *node {
            Node::Message(id) if self.schema[id].is_struct() => {
                if self.schema[id].fields.is_empty() {
                    // The placeholder member counts too.
                    self.budget.admit(depth + 1)?;
                }
                self.members(id, depth + 1).map(Type::structure)
            }
            _ => Ok(node.leaf_type()),
        }
    }
}

/// Copies a message so that its fields lie where `bindings` put them. Copies of its nested structs are added to `plan`.
fn bind(
    schema: &[Message],
    id: MessageId,
    bindings: &[Binding],
    plan: &mut Vec<Message>,
) -> Message {
    let mut message = schema[id].clone();
    for (field, binding) in message.fields.iter_mut().zip(bindings) {
        field.slot = binding.slot;
        let Node::Message(inner) = field.node else {
            continue;
        };
        if !schema[inner].is_struct() {
            field.node = Node::Json(inner);
            continue;
        }
        let binding = match field.shape {
            Shape::List | Shape::Map { .. } => &binding.children[0],
            _ => binding,
        };
        let bound = Message {
            width: binding.width,
            ..bind(schema, inner, &binding.children, plan)
        };
        field.node = Node::Message(plan.len());
        plan.push(bound);
    }
    message
}

struct Plan {
    source: Arc<Protobuf>,
    top: Top,
    /// One for each struct among the columns.
    messages: Vec<Message>,
    odd: RefCell<OddFields>,
}

enum Top {
    Columns(Message),
    Value(Slot),
}

impl Plan {
    /// Reads a value that has failed again, and leaves its odd fields null.
    #[cold]
    fn mend<'a>(
        &'a self,
        message: &'a Message,
        datum: &'a [u8],
        row: &mut Row<'a>,
    ) -> Result<Option<Box<OddFields>>, String> {
        let filler = Filler::new(&self.messages, &self.source.schema).noting(&self.odd);
        let filled = filler.columns(message, datum, row);
        let odd = self.odd.borrow_mut().take();
        filled
            .map(|()| odd)
            .map_err(|FieldError(error, number)| match message.field(number) {
                Some(field) => format!("in `{}`, {error}", field.name),
                None => error.to_string(),
            })
    }
}

impl Decoder for Plan {
    fn decode<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Result<Decoded<'a>, String> {
        let (source, width, mut odd) = (&*self.source, row.len(), None);
        match &self.top {
            Top::Columns(message) => {
                let filler = Filler::new(&self.messages, &source.schema);
                if filler.columns(message, datum, row).is_err() {
                    row.reset(width);
                    odd = self.mend(message, datum, row)?;
                }
            }
            Top::Value(slot) => {
                let value = source.filler().cell(&source.root, datum, row);
                row.set(*slot, value.map_err(|error| error.to_string())?);
            }
        }
        Ok(Decoded {
            record_type: Some(&source.short_name),
            odd,
            ..Decoded::default()
        })
    }
}
