//! Takes out of JSON without a schema what its reader may not see, before anything else is made of it.

use super::error::JsonError;
use super::inferred::{Class, Shape, Shapes, well_formed};
use super::schema::Kinds;
use super::tokens::Tokens;
use crate::format::primitives::json_text;
use crate::format::schema::{Place, Redaction};

/// Appends what may be seen of an object or an array, and tells whether that is all of it. `None` for any other text.
pub(in crate::format) fn sift(text: &[u8], place: &Place, out: &mut Vec<u8>) -> Option<bool> {
    let text = well_formed(text)?;
    let mut sieve = Sieve {
        out,
        is_whole: true,
    };
    let has_parts = sieve
        .parts(Tokens::new(&text, Vec::new()).ok()?, place)
        .ok()?;
    has_parts.then_some(sieve.is_whole)
}

/// Whether the text may be JSON with such a property at any depth.
pub(in crate::format) fn may_have_property(text: &[u8], is_sought: &impl Fn(&str) -> bool) -> bool {
    match well_formed(text) {
        Some(text) => {
            let tokens = Tokens::new(&text, Vec::new());
            tokens
                .and_then(|mut it| has_property(&mut it, is_sought))
                .unwrap_or(true)
        }
        None => starts_as_json(text),
    }
}

/// Text that is cut short still has its first fields.
pub(in crate::format) fn starts_as_json(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
}

fn has_property(tokens: &mut Tokens, is_sought: &impl Fn(&str) -> bool) -> Result<bool, JsonError> {
    match tokens.peek()? {
        Kinds::OBJECT => {
            let mut next = tokens.parser.known_object()?;
            while let Some(name) = next {
                if is_sought(name) || has_property(tokens, is_sought)? {
                    return Ok(true);
                }
                next = tokens.parser.next_key()?;
            }
        }
        Kinds::ARRAY => {
            let mut next = tokens.parser.known_array()?;
            while next.is_some() {
                if has_property(tokens, is_sought)? {
                    return Ok(true);
                }
                next = tokens.parser.array_step()?;
            }
        }
        _ => drop(tokens.skip()?),
    }
    Ok(false)
}

struct Sieve<'o> {
    out: &'o mut Vec<u8>,
    is_whole: bool,
}

impl Sieve<'_> {
    /// `false` if nothing of it is written.
    fn value(&mut self, json: &str, place: &Place) -> Result<bool, JsonError> {
        let is_kept = match json.as_bytes() {
            _ if place.is_withheld() => false,
            [b'{' | b'[', ..] if !place.is_open() => {
                return self.parts(Tokens::new(json.as_bytes(), Vec::new())?, place);
            }
            other => place.shows_scalar(other.starts_with(b"\"")),
        };
        self.out.extend(json.bytes().filter(|_| is_kept));
        self.is_whole &= is_kept;
        Ok(is_kept)
    }

    /// `false` if it is neither an object nor an array.
    fn parts(&mut self, mut tokens: Tokens, place: &Place) -> Result<bool, JsonError> {
        match tokens.peek()? {
            Kinds::OBJECT => self.object(tokens, place)?,
            Kinds::ARRAY => self.array(tokens, place)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn object(&mut self, mut tokens: Tokens, place: &Place) -> Result<(), JsonError> {
        let (mut properties, mut next) = (Vec::new(), tokens.parser.known_object()?);
        while let Some(name) = next {
            properties.push((name.to_owned(), tokens.skip()?));
            next = tokens.parser.next_key()?;
        }
        let names = Vec::from_iter(properties.iter().map(|(name, _)| name.as_str()));
        self.out.push(b'{');
        let first = self.out.len();
        for ((name, json), place) in properties.iter().zip(place.of_properties(&names)) {
            let start = self.out.len();
            self.out.extend((start > first).then_some(b','));
            json_text::plain(self.out, name);
            self.out.push(b':');
            if !self.value(json, &place)? {
                self.out.truncate(start);
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    fn array(&mut self, mut tokens: Tokens, place: &Place) -> Result<(), JsonError> {
        self.out.push(b'[');
        let mut next = tokens.parser.known_array()?;
        while next.is_some() {
            if !self.value(tokens.skip()?, place)? {
                self.out.extend(b"null");
            }
            next = tokens.parser.array_step()?;
            self.out.extend(next.map(|_| b','));
        }
        self.out.push(b']');
        Ok(())
    }
}

impl Shapes {
    /// What those of whole values become once the values are sifted.
    pub(in crate::format) fn sifted(&self, redaction: &Redaction) -> Self {
        Self {
            whole: self.whole.sifted(&redaction.text()),
            unwrapped: self.unwrapped.sifted(&redaction.row_image()),
        }
    }
}

impl Shape {
    fn sifted(&self, place: &Place) -> Self {
        match self {
            _ if place.is_open() => self.clone(),
            Self::Object(known) => {
                let names = Vec::from_iter(known.keys().map(String::as_str));
                let all = known.iter().zip(place.of_properties(&names));
                let kept = all.filter(|(_, place)| !place.is_withheld());
                Self::Object(
                    kept.map(|((name, it), place)| (name.clone(), it.sifted(&place)))
                        .collect(),
                )
            }
            Self::List(items) => Self::List(Box::new(items.sifted(place))),
            // A map has forgotten which of its keys had which properties.
            Self::Map(_) | Self::Scalar(Class::Mixed) => Self::Scalar(Class::Mixed),
            Self::Scalar(class) if place.shows_scalar(class.is_string()) => self.clone(),
            Self::Scalar(_) | Self::Unknown => Self::Unknown,
        }
    }
}
