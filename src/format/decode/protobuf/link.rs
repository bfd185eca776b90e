//! Resolves declarations into messages. It checks only what decoding depends on: registries hold schemas
//! with missing imports and unknown options, which a compiler refuses although their records read well.
//!
//! A chain of types can be as long as the schema, so nothing here recurses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bundled;
use super::descriptor::{Descriptor, IMPLICIT, LABEL_REPEATED, at};
use super::known::WellKnown;
use super::limits;
use super::names::{self, Declaration, Kind, Names};
use super::schema::{Enum, Field, Message, MessageId, Node, Numbers, Shape};
use super::wire::Scalar;
use crate::format::decode::connect;
use crate::format::schema::{Encryption, Type};

pub(super) const ANY: &str = "google.protobuf.Any";
const MAX_FIELD_NUMBER: u64 = (1 << 29) - 1;
const FREE_FORM: [&str; 3] = [
    "google.protobuf.Struct",
    "google.protobuf.Value",
    "google.protobuf.ListValue",
];

pub(super) struct Linker<'a> {
    names: &'a Names<'a>,
    encryption: &'a Encryption,
    nodes: BTreeMap<&'a str, Node>,
    /// Every message that was asked for, by id.
    wanted: Vec<(&'a str, Declaration<'a>)>,
    /// The fields that may turn out to be maps, each as its message's id, its slot and its declaration.
    maps: Vec<(MessageId, usize, Descriptor<'a>)>,
    /// By the message that they extend, each with its own scope.
    extensions: BTreeMap<&'a str, Vec<(&'a str, Descriptor<'a>)>>,
    /// Whether an `Any` may hold the messages that no field names too.
    links_all_for_any: bool,
}

impl<'a> Linker<'a> {
    pub fn new(names: &'a Names<'a>, encryption: &'a Encryption, links_all_for_any: bool) -> Self {
        let mut extensions = BTreeMap::<_, Vec<_>>::new();
        for (scope, part) in &names.extensions {
            let extendee = part
                .text(at::FIELD_EXTENDEE)
                .ok()
                .and_then(|it| limits::checked(it).ok());
            if let Some((extendee, _)) = extendee.and_then(|name| look_up(names, name, scope)) {
                extensions
                    .entry(&**extendee)
                    .or_default()
                    .push((&**scope, *part));
            }
        }
        Self {
            extensions,
            links_all_for_any,
            names,
            encryption,
            nodes: BTreeMap::new(),
            wanted: Vec::new(),
            maps: Vec::new(),
        }
    }

    pub fn resolve(&mut self, name: &str, scope: &str) -> Result<Node, String> {
        let (full_name, declaration) = look_up(self.names, name, scope).ok_or_else(|| {
            format!("the type `{name}` is not defined in it or in its references")
        })?;
        if let Some(node) = self.nodes.get(full_name.as_str()) {
            return Ok(node.clone());
        }
        let node = if declaration.kind == Kind::Enum {
            Node::Enum(Arc::new(enumeration(declaration.part)?))
        } else if let Some(known) = WellKnown::named(full_name) {
            Node::WellKnown(known)
        } else {
            self.wanted.push((full_name, *declaration));
            Node::Message(self.wanted.len() - 1)
        };
        self.nodes.insert(full_name, node.clone());
        Ok(node)
    }

    /// The messages that were resolved, and all that they need.
    pub fn finish(mut self) -> Result<Vec<Message>, String> {
        let mut messages = Vec::new();
        while let Some(&(name, _)) = self.wanted.get(messages.len()) {
            let message = self.message(messages.len());
            messages.push(message.map_err(|reason| format!("in `{name}`, {reason}"))?);
        }
        if let Some(&Node::Message(any)) = self.nodes.get(ANY) {
            let types = self
                .nodes
                .iter()
                .filter(|(_, node)| !matches!(node, Node::Enum(_)));
            messages[any].hold(
                types
                    .map(|(name, node)| ((*name).to_owned(), node.clone()))
                    .collect(),
            );
        }
        for (id, slot, part) in self.maps {
            if let Node::Message(entry) = messages[id].fields[slot].node
                && let Some((key, value)) = key_and_value(&messages[entry])
            {
                let field = &mut messages[id].fields[slot];
                field.shape = Shape::Map { key };
                field.node = with_params(value, part)?;
            }
        }
        mark_recursive(&mut messages);
        Ok(messages)
    }

    fn message(&mut self, id: MessageId) -> Result<Message, String> {
        let (name, declaration) = self.wanted[id];
        let mut fields = Vec::new();
        let mut oneofs = BTreeMap::new();
        for part in declaration.part.parts(at::MESSAGE_FIELDS) {
            let scope = (name, declaration.is_implicit);
            fields.push(self.field((id, fields.len()), scope, part?, &mut oneofs)?);
        }
        let mut distinct: BTreeSet<_> = fields.iter().map(|field| field.name.clone()).collect();
        if distinct.len() < fields.len() {
            return Err("two fields have the same name".into());
        }
        let mut numbers: BTreeSet<_> = fields.iter().map(|field| field.number).collect();
        for (scope, part) in self.extensions.remove(name).unwrap_or_default() {
            let mut field = self.field((id, fields.len()), (scope, false), part, &mut oneofs)?;
            if distinct.contains(&field.name) {
                field.name = names::join(scope, &field.name).into();
            }
            // Files that know nothing of each other may have taken the same number.
            if numbers.insert(field.number) && distinct.insert(field.name.clone()) {
                fields.push(field);
            } else {
                self.maps
                    .pop_if(|last| (last.0, last.1) == (id, fields.len()));
            }
        }
        if name == ANY && self.links_all_for_any {
            for name in self.names.declarations.keys() {
                self.resolve(name, "")?;
            }
        }
        Ok(Message {
            full_name: name.into(),
            any_types: None,
            numbers: Arc::new(Numbers::of(&fields).ok_or("two fields have the same number")?),
            width: fields.len(),
            oneofs: oneofs.len(),
            is_recursive: false,
            is_json: FREE_FORM.contains(&name),
            fields,
        })
    }

    /// `oneofs` gives each oneof that has arms the next free index.
    fn field(
        &mut self,
        (id, slot): (MessageId, usize),
        (scope, is_implicit): (&str, bool),
        part: Descriptor<'a>,
        oneofs: &mut BTreeMap<u64, usize>,
    ) -> Result<Field, String> {
        let name = limits::checked(part.text(at::NAME)?)?;
        let Some(number @ 1..=MAX_FIELD_NUMBER) = part.integer(at::FIELD_NUMBER)? else {
            return Err(format!("`{name}` has no valid number"));
        };
        let ty = part.integer(at::FIELD_TYPE)?;
        let node = match Scalar::ALL
            .iter()
            .find(|(_, number, _)| Some(*number) == ty)
        {
            Some((scalar, ..)) => Node::Scalar(*scalar),
            None => self.resolve(limits::checked(part.text(at::FIELD_TYPE_NAME)?)?, scope)?,
        };
        let features = part
            .part(at::FIELD_OPTIONS)?
            .part(at::FIELD_OPTION_FEATURES)?;
        let is_implicit = (features.integer(at::FEATURE_PRESENCE)?)
            .map_or(is_implicit, |presence| presence == IMPLICIT);
        let shape = if part.integer(at::FIELD_LABEL)? == Some(LABEL_REPEATED) {
            if matches!(node, Node::Message(entry) if self.wanted[entry].1.kind == Kind::MapEntry) {
                self.maps.push((id, slot, part));
            }
            Shape::List
        } else if part.integer(at::FIELD_PROTO3_OPTIONAL)? == Some(1) {
            Shape::Optional
        } else if let Some(oneof) = part.integer(at::FIELD_ONEOF)? {
            let next = oneofs.len();
            Shape::Arm(*oneofs.entry(oneof).or_insert(next))
        } else if is_implicit && matches!(node, Node::Scalar(_) | Node::Enum(_)) {
            Shape::Implicit
        } else {
            Shape::Optional
        };
        Ok(Field {
            name: name.into(),
            number: number as u32,
            slot,
            shape,
            node: with_params(node, part)?,
            is_encrypted: (self.encryption).covers(
                || format!("{scope}.{name}"),
                part.confluent_tags().unwrap_or_default(),
            ),
        })
    }
}

/// The type that `name` means in `scope`, or else in the nearest scope around it.
fn look_up<'a>(
    names: &'a Names<'a>,
    name: &str,
    scope: &str,
) -> Option<(&'a String, &'a Declaration<'a>)> {
    let (relative, scope) = name
        .strip_prefix('.')
        .map_or((name, scope), |name| (name, ""));
    let outer = scope.rmatch_indices('.').map(|(end, _)| &scope[..end]);
    let tables = [&names.declarations, &bundled::NAMES.declarations];
    ([scope].into_iter().chain(outer).chain([""]))
        .map(|scope| names::join(scope, relative))
        .find_map(|name| tables.iter().find_map(|table| table.get_key_value(&name)))
}

fn enumeration(part: Descriptor) -> Result<Enum, String> {
    let mut names = Vec::new();
    for value in part.parts(at::ENUM_VALUES) {
        let number = value?.integer(at::ENUM_VALUE_NUMBER)?.unwrap_or(0) as i32;
        names.push((number, limits::checked(value?.text(at::NAME)?)?.to_owned()));
    }
    let default = names.first().map_or("0", |first| &first.1).to_owned();
    names.sort_by_key(|name| name.0);
    names.dedup_by_key(|name| name.0);
    Ok(Enum { default, names })
}

/// Gives a Confluent decimal the precision and scale that its field declares.
fn with_params(node: Node, field: Descriptor) -> Result<Node, String> {
    let Node::WellKnown(WellKnown::DecimalText) = node else {
        return Ok(node);
    };
    let number = |text: &str| text.trim().parse::<u8>().ok();
    let precision = match field.confluent_param("precision")?.map(number) {
        Some(None) => None,
        written => connect::precision(written.flatten().map(i64::from))
            .try_into()
            .ok(),
    };
    Ok(
        match (precision, field.confluent_param("scale")?.and_then(number)) {
            (Some(precision @ 1..=Type::MAX_PRECISION), Some(scale)) if scale <= precision => {
                Node::WellKnown(WellKnown::Decimal { precision, scale })
            }
            _ => node,
        },
    )
}

/// `None` for an entry that no map could have. Its field then stays a list of structs.
fn key_and_value(entry: &Message) -> Option<(Scalar, Node)> {
    let (key, value) = (entry.field(1)?, entry.field(2)?);
    let is_single = |field: &Field| matches!(field.shape, Shape::Implicit | Shape::Optional);
    match key.node {
        Node::Scalar(Scalar::Float | Scalar::Double | Scalar::Bytes) => None,
        Node::Scalar(key) if entry.width == 2 && entry.fields.iter().all(is_single) => {
            Some((key, value.node.clone()))
        }
        _ => None,
    }
}

/// Finds the messages that lie on a cycle, by Kosaraju's algorithm.
fn mark_recursive(messages: &mut [Message]) {
    let mut inner = vec![Vec::new(); messages.len()];
    let mut outer = inner.clone();
    for (id, message) in messages.iter().enumerate() {
        for field in &message.fields {
            if let Node::Message(child) = field.node {
                inner[id].push(child);
                outer[child].push(id);
            }
        }
    }
    let mut is_seen = vec![false; messages.len()];
    let order: Vec<_> = (0..messages.len())
        .flat_map(|id| post_order(id, &mut inner, &mut is_seen))
        .collect();
    is_seen.fill(false);
    for id in order.into_iter().rev() {
        let holds_itself = outer[id].contains(&id);
        let component = post_order(id, &mut outer, &mut is_seen);
        for &member in &component {
            messages[member].is_recursive = holds_itself || component.len() > 1;
        }
    }
}

/// The unseen messages that `start` reaches, each listed after all that it leads to. Their edges are used up.
fn post_order(
    start: MessageId,
    edges: &mut [Vec<MessageId>],
    is_seen: &mut [bool],
) -> Vec<MessageId> {
    let mut is_new = |id: &MessageId| !std::mem::replace(&mut is_seen[*id], true);
    let mut path = Vec::from_iter(Some(start).filter(&mut is_new));
    let mut order = Vec::new();
    while let Some(&id) = path.last() {
        match edges[id].pop() {
            Some(next) => path.extend(Some(next).filter(&mut is_new)),
            None => order.extend(path.pop()),
        }
    }
    order
}
