//! A value laid out whole, as lists within lists.

use askama::Template;

use super::text::{in_hex, visible};
use crate::format::Value;

#[derive(Default, Template)]
#[template(path = "layout.html")]
pub(super) struct Layout {
    parts: Vec<Part>,
}

/// A template cannot call itself, so the tree comes as a row of these.
enum Part {
    Open,
    Name(String),
    EndOfEntry,
    Close,
    Text(String),
    Binary(String),
    /// What stands for no value.
    Remark(&'static str),
}

impl Layout {
    pub fn of(value: &Value) -> Self {
        let mut layout = Self::default();
        layout.add(value);
        layout
    }

    pub fn of_fields<'v>(fields: impl IntoIterator<Item = &'v (String, Value)>) -> Self {
        let mut layout = Self::default();
        layout.add_entries(
            fields
                .into_iter()
                .map(|(name, value)| (visible(name), value)),
        );
        layout
    }

    fn add(&mut self, value: &Value) {
        let part = match value {
            Value::Null => Part::Remark("null"),
            Value::Text(text) if text.is_empty() => Part::Remark("empty text"),
            Value::Text(text) | Value::Other(text) => Part::Text(visible(text)),
            Value::Bytes(bytes) => Part::Binary(in_hex(bytes)),
            Value::List(items) if items.is_empty() => Part::Remark("empty list"),
            Value::Fields(fields) if fields.is_empty() => Part::Remark("empty map"),
            Value::List(items) => {
                return self.add_entries((0..).map(|place: u32| place.to_string()).zip(items));
            }
            Value::Fields(fields) => {
                return self.add_entries(fields.iter().map(|(name, it)| (visible(name), it)));
            }
        };
        self.parts.push(part);
    }

    fn add_entries<'v>(&mut self, entries: impl Iterator<Item = (String, &'v Value)>) {
        self.parts.push(Part::Open);
        for (name, value) in entries {
            self.parts.push(Part::Name(name));
            self.add(value);
            self.parts.push(Part::EndOfEntry);
        }
        self.parts.push(Part::Close);
    }
}
