//! Decodes JSON values into rows, in one pass that walks the schema's nodes beside their bindings. It recurses
//! only as deep as the columns do.
//!
//! Undeclared properties are appended to one buffer as `"name":value,`. Whatever a nested value has added there
//! is then wrapped in an object under that value's name.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use super::fault::{Fault, Reason};
use super::schema::{Kinds, Node, Object, Property};
use super::tokens::{self, Tokens};
use super::union::Candidate;
use super::{Json, expected};
use crate::format::columns::Binding;
use crate::format::envelope::Decoded;
use crate::format::input::Decoder;
use crate::format::json_text;
use crate::format::row::{Cell, Row, Slot};

pub(super) struct Plan {
    source: Arc<Json>,
    bindings: Vec<Binding>,
    scratch: RefCell<Scratch>,
}

/// Memory that is reused from record to record.
#[derive(Default)]
pub(super) struct Scratch {
    unescaped: Vec<u8>,
    pub extra: Vec<u8>,
    pub bytes: Vec<u8>,
    pub digits: String,
    /// A stack, with the branches of each union that is being read.
    pub candidates: Vec<Candidate>,
}

impl Plan {
    pub fn new(source: Arc<Json>, bindings: &[Binding]) -> Self {
        Self {
            source,
            bindings: bindings.to_vec(),
            scratch: RefCell::default(),
        }
    }

    fn read<'a>(
        &'a self,
        datum: &'a [u8],
        row: &mut Row<'a>,
        skips_ahead: bool,
    ) -> Result<Decoded<'a>, Fault> {
        let scratch = &mut *self.scratch.borrow_mut();
        scratch.extra.clear();
        scratch.candidates.clear();
        let tokens = Tokens::new(datum, mem::take(&mut scratch.unescaped))?;
        let mut reader = Reader {
            tokens,
            row,
            scratch,
            skips_ahead,
        };

        let root = &self.source.root;
        let chosen = match (&root.node, reader.tokens.peek()?) {
            (_, Kinds::NULL) => reader.tokens.skip().map(|_| None)?,
            (Node::Object(object), Kinds::OBJECT) => reader
                .object(object, &self.bindings, 0)
                .map(|()| Some(root))?,
            (Node::Object(_), found) => return Err(reader.wrong_type(Kinds::OBJECT, found)),
            (Node::Union(branches), found) => {
                let binding = &self.bindings[0];
                Some(&branches[reader.union(branches, found, binding, binding.slot)?])
            }
            (node, _) => reader
                .value(node, &self.bindings[0], 0)
                .map(|()| Some(root))?,
        };
        reader.tokens.finish()?;
        scratch.unescaped = reader.tokens.parser.into_tape();

        let extra = scratch.extra.split_last().map(|(_comma, entries)| {
            tokens::make(row, |out| {
                out.push(b'{');
                out.extend_from_slice(entries);
                out.push(b'}');
            })
        });
        Ok(Decoded {
            record_type: chosen.and_then(|member| member.title.as_deref()),
            extra: extra.transpose()?,
        })
    }
}

impl Decoder for Plan {
    fn decode<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Result<Decoded<'a>, String> {
        let width = row.len();
        self.read(datum, row, true).or_else(|_| {
            row.reset(width);
            self.read(datum, row, false)
                .map_err(|fault| fault.to_string())
        })
    }
}

pub(super) struct Reader<'r, 'a> {
    pub tokens: Tokens<'a>,
    pub row: &'r mut Row<'a>,
    pub scratch: &'r mut Scratch,
    /// Past [`expected`] properties. The parser then counts from there, and so cannot say where a fault lies.
    skips_ahead: bool,
}

impl Reader<'_, '_> {
    /// `first` is the slot of the first of the value's siblings. A repeated property overwrites its cell.
    #[inline]
    pub fn value(&mut self, node: &Node, binding: &Binding, first: Slot) -> Result<(), Fault> {
        let slot = first + binding.slot;
        let cell = match (node, self.tokens.peek()?) {
            (_, Kinds::NULL) => self.tokens.parser.known_null().map(|()| Cell::Null)?,
            (Node::Scalar(scalar), found) => self.scalar(*scalar, found)?,
            (_, found) => return self.nested(node, found, binding, slot),
        };
        self.row.set(slot, cell);
        Ok(())
    }

    #[inline(never)]
    fn nested(
        &mut self,
        node: &Node,
        found: Kinds,
        binding: &Binding,
        slot: Slot,
    ) -> Result<(), Fault> {
        match (node, found) {
            (Node::Object(object), Kinds::OBJECT) => {
                let first = self.row.open_struct(slot, binding.width)?;
                self.object(object, &binding.children, first)
            }
            (Node::List(item), Kinds::ARRAY) => self.list(item, &binding.children[0], slot),
            (Node::Map(value), Kinds::OBJECT) => self.map(value, &binding.children[0], slot),
            (Node::Tuple(items), Kinds::ARRAY) => self.tuple(items, binding, slot),
            (Node::Union(branches), _) => self.union(branches, found, binding, slot).map(drop),
            (Node::Text(_), _) if node.reads(found) => {
                let text = self.tokens.json_text(self.row)?;
                self.row.set(slot, text);
                Ok(())
            }
            _ => Err(self.wrong_type(node.kinds(), found)),
        }
    }

    fn object(&mut self, object: &Object, bindings: &[Binding], first: Slot) -> Result<(), Fault> {
        let mut likely = 0;
        let mut next = self.tokens.parser.known_object()?;
        while let Some(name) = next {
            if let Some(place) = object.place(name, likely) {
                let property = &object.properties[place];
                let mark = self.scratch.extra.len();
                self.value(&property.node, &bindings[place], first)
                    .map_err(|fault| fault.within(&property.name))?;
                self.scratch
                    .nest_extra(mark, |out| json_text::plain(out, &property.name));
                likely = place + 1;
                if self.skips_ahead {
                    likely +=
                        self.expected(&object.properties[likely..], &bindings[likely..], first);
                }
            } else {
                json_text::plain(&mut self.scratch.extra, name);
                self.undeclared()?;
            }
            next = self.tokens.parser.next_key()?;
        }
        Ok(())
    }

    /// Reads as many of `properties` as come just as expected, and gives their number.
    #[inline(never)]
    fn expected(&mut self, properties: &[Property], bindings: &[Binding], first: Slot) -> usize {
        let (mut rest, mut count) = (self.tokens.rest(), 0);
        for (property, binding) in properties.iter().zip(bindings) {
            let Some((cell, after)) = expected::property(property, rest) else {
                break;
            };
            self.row.set(first + binding.slot, cell);
            (rest, count) = (after, count + 1);
        }
        if count > 0 {
            self.tokens.skip_to(rest);
        }
        count
    }

    fn list(&mut self, item: &Node, binding: &Binding, slot: Slot) -> Result<(), Fault> {
        self.start_run(slot)?;
        self.items(|reader, _| {
            let first = reader.row.extend_run(slot, 1)?.start;
            reader.value(item, binding, first).map(|()| true)
        })
    }

    fn tuple(&mut self, items: &[Node], binding: &Binding, slot: Slot) -> Result<(), Fault> {
        let first = self.row.open_struct(slot, binding.width)?;
        self.items(|reader, place| match items.get(place) {
            Some(item) => reader
                .value(item, &binding.children[place], first)
                .map(|()| true),
            None => Ok(false),
        })
    }

    /// `read` takes an item's position, and says whether it had a column for it.
    fn items(
        &mut self,
        mut read: impl FnMut(&mut Self, usize) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        let mut place = 0;
        let mut next = self.tokens.parser.known_array()?;
        while next.is_some() {
            let mark = self.scratch.extra.len();
            let name = |out: &mut Vec<u8>| json_text::plain(out, itoa::Buffer::new().format(place));
            if read(self, place).map_err(|fault| fault.within(place))? {
                self.scratch.nest_extra(mark, name);
            } else {
                name(&mut self.scratch.extra);
                self.undeclared()?;
            }
            place += 1;
            next = self.tokens.parser.array_step()?;
        }
        Ok(())
    }

    fn map(&mut self, value: &Node, binding: &Binding, slot: Slot) -> Result<(), Fault> {
        self.start_run(slot)?;
        let mut next = self.tokens.parser.known_object()?;
        while let Some(key) = next {
            let key = tokens::keep(self.tokens.text, key, self.row)?;
            let entry = self.row.extend_run(slot, 2)?.start;
            self.row.set(entry, key);
            let mark = self.scratch.extra.len();
            let read = self.value(value, binding, entry + 1);
            let name = || String::from_utf8_lossy(self.row.bytes(key));
            read.map_err(|fault| fault.within(name()))?;
            self.scratch
                .nest_extra(mark, |out| json_text::plain(out, name()));
            next = self.tokens.parser.next_key()?;
        }
        self.row.close_map(slot);
        Ok(())
    }

    fn start_run(&mut self, slot: Slot) -> Result<(), Fault> {
        self.row.set(slot, Cell::Null);
        self.row.extend_run(slot, 0)?;
        Ok(())
    }

    /// Adds the next value to the extras, after its name.
    pub fn undeclared(&mut self) -> Result<(), Fault> {
        let extra = &mut self.scratch.extra;
        extra.push(b':');
        tokens::compact(self.tokens.skip()?, extra);
        extra.push(b',');
        Ok(())
    }

    /// What is not JSON at all is reported as that.
    #[cold]
    pub fn wrong_type(&mut self, expected: Kinds, found: Kinds) -> Fault {
        (self.tokens.skip().err()).unwrap_or_else(|| Reason::WrongType { expected, found }.into())
    }
}

impl Scratch {
    /// Wraps the extras from `mark` on, if there are any, in an object under the name that `write_name` appends.
    #[inline]
    fn nest_extra(&mut self, mark: usize, write_name: impl FnOnce(&mut Vec<u8>)) {
        let end = self.extra.len();
        if end > mark {
            self.extra[end - 1] = b'}';
            write_name(&mut self.extra);
            self.extra.extend_from_slice(b":{");
            self.extra[mark..].rotate_left(end - mark);
            self.extra.push(b',');
        }
    }
}
