//! Protobuf values. A schema is a file of messages, and each of them is a writer schema of its own.
//!
//! `text` turns either form of a schema into a descriptor, `names` lists what that declares, and `link` resolves the
//! declarations into `schema` messages. `plan` makes columns of one message and binds it to an object's slots. `decode`
//! then fills rows of the message that `selector` finds named, and `json` writes what has no columns: keys, and recursive or free-form types.

mod bundled;
mod decode;
mod descriptor;
mod json;
mod known;
mod limits;
mod link;
mod names;
mod plan;
mod schema;
mod selector;
#[cfg(test)]
mod tests;
mod text;
mod wire;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use self::descriptor::Descriptor;
use self::link::Linker;
use self::names::{Kind, MessageTree, Names};
use self::plan::Protobuf;
use self::schema::{Message, Node};
pub(in crate::format) use self::selector::split;
use self::selector::{FIRST_MESSAGE, each_index, sorted_index};
use self::text::Document;
use super::decoder::DatumSchema;
use crate::config::Dialect;
use crate::format::schema::SchemaSource;

/// How many names an error offers.
const LISTED_NAMES: usize = 20;
const MOST_SOURCES: usize = 1_000;

#[derive(Debug)]
pub(in crate::format) struct File {
    schema: Arc<[Message]>,
    top_level: Vec<NamedMessage>,
    /// Those of all its messages, and of the entries that its maps imply, in order.
    sorted_names: Vec<String>,
}

/// A message that a record or a setting can name.
#[derive(Debug)]
struct NamedMessage {
    full_name: String,
    node: Node,
    nested: Vec<NamedMessage>,
    /// Why the message has too many columns. This is kept because it is slow to find, and each of its records asks.
    refusal: OnceLock<String>,
}

pub(super) fn parse(source: &SchemaSource) -> Result<File, String> {
    let in_reference = |name: &str, reason| format!("in its reference `{name}`, {reason}");
    let mut tokens_left = limits::TOKENS;
    let main = Document::parse(&source.text, &mut tokens_left)?;
    let mut references = Vec::new();
    for (name, text) in &source.references {
        match Document::parse(text, &mut tokens_left) {
            Ok(document) => references.push((name, document)),
            Err(_) if source.kind.is_bundled(name) => {}
            Err(reason) => return Err(in_reference(name, reason)),
        }
    }

    let mut names = Names::default();
    let mut trees = names.add(&main)?;
    let messages = names
        .declarations
        .iter()
        .filter(|(_, it)| it.kind != Kind::Enum);
    let sorted_names = messages.map(|(name, _)| name.clone()).collect();
    let mut imported = BTreeMap::new();
    for (name, document) in &references {
        let trees = names
            .add(document)
            .map_err(|reason| in_reference(name, reason))?;
        imported.insert(name.as_str(), (document, trees));
    }
    // Confluent's indexes into a file that only passes another on name that one's messages.
    let mut document = &main;
    while trees.is_empty()
        && let Some(name) = Descriptor(&document.descriptor).public_import()?
        && let Some(passed_on) = imported.remove(name)
    {
        (document, trees) = passed_on;
    }
    let link = |links_all_for_any| {
        let mut linker = Linker::new(&names, &source.encryption, links_all_for_any);
        Ok::<_, String>((NamedMessage::all(&trees, &mut linker)?, linker.finish()?))
    };
    // A broken message that no field names must spoil nothing.
    let (top_level, schema) = link(true).or_else(|_| link(false))?;
    Ok(File {
        top_level,
        schema: schema.into(),
        sorted_names,
    })
}

impl File {
    /// The message that a selector from [`split`] names.
    pub fn select(
        &self,
        dialect: Dialect,
        selector: &[u8],
    ) -> Result<Arc<dyn DatumSchema>, String> {
        match dialect {
            Dialect::Glue => {
                let (index, _) = sorted_index(selector)?;
                let name = self.sorted_names.get(index);
                self.by_name(Some(
                    name.ok_or_else(|| format!("it has no message at the index {index}"))?,
                ))
            }
            Dialect::Apicurio(_) if selector != FIRST_MESSAGE => {
                let has_name = |entry: &&NamedMessage| entry.short_name().as_bytes() == selector;
                let all = self.all_messages();
                self.source(
                    all.into_iter()
                        .find(has_name)
                        .ok_or("it has no message of the name that the record gives")?,
                )
            }
            _ => self.by_indexes(selector),
        }
    }

    /// The selector of the message that is declared first.
    pub fn first_selector(&self, dialect: Dialect) -> Vec<u8> {
        if dialect != Dialect::Glue {
            return FIRST_MESSAGE.to_vec();
        }
        let first = self.top_level.first().map_or("", |it| &it.full_name);
        let index = self
            .sorted_names
            .partition_point(|name| name.as_str() < first);
        let mut selector = Vec::new();
        protox::prost::encoding::encode_varint(index as u64, &mut selector);
        selector
    }

    fn by_indexes(&self, indexes: &[u8]) -> Result<Arc<dyn DatumSchema>, String> {
        let mut path = Vec::new();
        each_index(indexes, |index| path.push(index))?;
        let (mut siblings, mut entry) = (&self.top_level[..], None);
        for &index in &path {
            entry = siblings.get(index);
            siblings = entry.map_or(&[], |entry: &NamedMessage| &entry.nested);
        }
        self.source(entry.ok_or_else(|| format!("it has no message at the indexes {path:?}"))?)
    }

    /// The message with this full name or, if only one has it, this short name. With no name, the only
    /// top-level message.
    pub fn by_name(&self, name: Option<&str>) -> Result<Arc<dyn DatumSchema>, String> {
        let Some(name) = name.map(|name| name.trim().trim_start_matches('.')) else {
            let all = Vec::from_iter(&self.top_level);
            return match all[..] {
                [] => Err("it declares no message".into()),
                [only] => self.source(only),
                _ => Err(format!("it has several messages; {}", choices(&all))),
            };
        };
        let all = self.all_messages();
        if let Some(entry) = all.iter().find(|entry| entry.full_name == name) {
            return self.source(entry);
        }
        let suffix = format!(".{name}");
        let mut fitting = all.clone();
        fitting.retain(|entry| entry.full_name.ends_with(&suffix));
        match fitting[..] {
            [only] => self.source(only),
            [] if all.is_empty() => self.by_name(None),
            [] => Err(format!("it has no message `{name}`; {}", choices(&all))),
            _ => Err(format!(
                "it has several messages named `{name}`; {}",
                choices(&fitting)
            )),
        }
    }

    /// Those that a record could name, up to a number that no real file has.
    pub fn sources(&self) -> impl Iterator<Item = Arc<dyn DatumSchema>> {
        let all = self.all_messages().into_iter().take(MOST_SOURCES);
        all.filter_map(|it| self.source(it).ok())
    }

    /// The outer ones come first.
    fn all_messages(&self) -> Vec<&NamedMessage> {
        let (mut all, mut next) = (Vec::from_iter(&self.top_level), 0);
        while let Some(&entry) = all.get(next) {
            all.extend(&entry.nested);
            next += 1;
        }
        all
    }

    fn source(&self, entry: &NamedMessage) -> Result<Arc<dyn DatumSchema>, String> {
        if let Some(refusal) = entry.refusal.get() {
            return Err(refusal.clone());
        }
        let name = &entry.full_name;
        match Protobuf::new(&self.schema, &entry.node, entry.short_name()) {
            Ok(source) => Ok(Arc::new(source)),
            Err(excess) => {
                let refusal = || format!("its message `{name}` expands to {excess}");
                Err(entry.refusal.get_or_init(refusal).clone())
            }
        }
    }
}

impl NamedMessage {
    fn short_name(&self) -> &str {
        let name = &self.full_name;
        name.rsplit_once('.').map_or(name, |(_, short)| short)
    }

    fn all(trees: &[MessageTree], linker: &mut Linker) -> Result<Vec<Self>, String> {
        let link = |MessageTree { full_name, nested }: &MessageTree| {
            Ok(Self {
                node: match linker.resolve(full_name, "")? {
                    Node::Enum(_) => {
                        return Err(format!("`{full_name}` is both a message and an enum"));
                    }
                    message => message,
                },
                nested: Self::all(nested, linker)?,
                refusal: OnceLock::new(),
                full_name: full_name.clone(),
            })
        };
        trees.iter().map(link).collect()
    }
}

fn choices(entries: &[&NamedMessage]) -> String {
    let listed = entries.iter().take(LISTED_NAMES);
    let names: Vec<_> = listed
        .map(|entry| format!("`{}`", entry.full_name))
        .collect();
    let more = if names.len() < entries.len() {
        " and others"
    } else {
        ""
    };
    format!("set `value.message` to one of {}{more}", names.join(", "))
}
