//! The narrowest type that holds every value which was seen at a path.

use std::borrow::Cow;
use std::mem;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::format::decode::json::error::JsonError;
use crate::format::decode::json::repair::repaired;
use crate::format::decode::json::schema::Kinds;
use crate::format::decode::json::tokens::Tokens;
use crate::format::decode::time::TimeText;
use crate::format::limits;

/// How many levels get types.
pub(super) const DEPTH: usize = 12;
/// An object with more distinct keys than this is taken for a map. The top level may have more, as records are wide.
const KEYS: usize = 256;
const TOP_LEVEL_KEYS: usize = 2_000;
/// The largest size of a shape, roughly in properties. A long name counts as several.
const SIZE: usize = 5_000;
/// In a shape that is too large, fewer keys make a map.
const KEYS_IF_TOO_LARGE: usize = 64;
/// Up to here, a double holds every integer.
const EXACT_INTEGERS: u64 = 1 << f64::MANTISSA_DIGITS;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    /// There was no value but null.
    #[default]
    Unknown,
    Scalar(Class),
    List(Box<Shape>),
    Map(Box<Shape>),
    /// In the order of their first appearance.
    Object(IndexMap<String, Shape>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Class {
    Boolean,
    Integer,
    /// Some are too large for a double to be sure to hold them.
    WideInteger,
    Double,
    Date,
    WallClock,
    Instant,
    String,
    /// Values of several types, or what is past a limit.
    Mixed,
}

impl Class {
    pub(in crate::format) fn is_string(self) -> bool {
        matches!(
            self,
            Self::Date | Self::WallClock | Self::Instant | Self::String
        )
    }

    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (one, other) if one == other => one,
            (Self::Integer, wider @ (Self::WideInteger | Self::Double))
            | (wider @ (Self::WideInteger | Self::Double), Self::Integer) => wider,
            (one, other) if one.is_string() && other.is_string() => Self::String,
            _ => Self::Mixed,
        }
    }

    #[inline]
    pub(super) fn of_integer(value: i64) -> Self {
        match value.unsigned_abs() {
            ..=EXACT_INTEGERS => Self::Integer,
            _ => Self::WideInteger,
        }
    }

    /// An integer past 64 bits keeps its digits only as text.
    pub(super) fn of_number(text: &str) -> Self {
        match text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
            true => text.parse().map_or(Self::Mixed, Self::of_integer),
            false => Self::Double,
        }
    }

    /// With the days or microseconds of a time. This is stricter than reading a declared one, which would take the id
    /// `20261224` for a date.
    #[inline]
    pub(super) fn of_string(text: &[u8]) -> (Self, i64) {
        let (class, format) = match text {
            [_, _, _, _, b'-', _, _, b'-', _, _] => (Self::Date, TimeText::Date),
            [
                _,
                _,
                _,
                _,
                b'-',
                _,
                _,
                b'-',
                _,
                _,
                b'T' | b' ',
                _,
                _,
                b':',
                time @ ..,
                last @ (b'Z' | b'0'..=b'9'),
            ] => match *last == b'Z' || time.iter().any(|byte| matches!(byte, b'+' | b'-')) {
                true => (Self::Instant, TimeText::Instant),
                false => (Self::WallClock, TimeText::WallClock),
            },
            _ => return (Self::String, 0),
        };
        // Python's readers fail on a whole file for one time in the year 0.
        let time = format
            .parse_iso(text)
            .filter(|_| !text.starts_with(b"0000"));
        time.map_or((Self::String, 0), |time| (class, time))
    }
}

/// The value as the parser takes it. `None` if it is not JSON.
pub(in crate::format) fn well_formed(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    let check = |text: &[u8]| {
        let mut tokens = Tokens::new(text, Vec::new())?;
        tokens.skip().and_then(|_| tokens.finish())
    };
    match check(value) {
        Ok(()) => Some(value.into()),
        Err(_) => Some(repaired(value)?.into_bytes())
            .filter(|it| check(it).is_ok())
            .map(Cow::Owned),
    }
}

impl Shape {
    /// Widens it to hold this value too. `false` if that is not JSON.
    pub fn add(&mut self, value: &[u8]) -> bool {
        let mut has_grown = false;
        let read = well_formed(value).and_then(|text| {
            let mut tokens = Tokens::new(&text, Vec::new()).ok()?;
            self.read(&mut tokens, 0, &mut has_grown).ok()
        });
        if has_grown {
            self.shrink();
        }
        read.is_some()
    }

    /// Widens it to hold all that the `other` does.
    pub(in crate::format) fn include(&mut self, other: &Self) {
        if *other != Self::Unknown {
            self.merge(other, 0);
            self.shrink();
        }
    }

    fn read(
        &mut self,
        tokens: &mut Tokens,
        depth: usize,
        has_grown: &mut bool,
    ) -> Result<(), JsonError> {
        let found = tokens.peek()?;
        if *self == Self::Unknown && depth < DEPTH && found.has(Kinds::ARRAY | Kinds::OBJECT) {
            *has_grown = true;
            *self = match found {
                Kinds::ARRAY => Self::List(Box::default()),
                _ => Self::Object(IndexMap::new()),
            };
        }
        let class = match (found, &mut *self) {
            (Kinds::NULL, _) => return tokens.skip().map(drop),
            (Kinds::ARRAY, Self::List(items)) => {
                let mut next = tokens.parser.known_array()?;
                while next.is_some() {
                    items.read(tokens, depth + 1, has_grown)?;
                    next = tokens.parser.array_step()?;
                }
                return Ok(());
            }
            (Kinds::OBJECT, Self::Object(_) | Self::Map(_)) => {
                let mut next = tokens.parser.known_object()?;
                while let Some(name) = next {
                    *has_grown |= matches!(self, Self::Object(known) if !known.contains_key(name));
                    self.member(name, depth)
                        .read(tokens, depth + 1, has_grown)?;
                    next = tokens.parser.next_key()?;
                }
                return Ok(());
            }
            (Kinds::STRING, _) => Class::of_string(tokens.parser.known_str()?.as_bytes()).0,
            (Kinds::NUMBER, _) => Class::of_number(tokens.skip()?),
            (Kinds::BOOLEAN, _) => tokens.skip().map(|_| Class::Boolean)?,
            _ => tokens.skip().map(|_| Class::Mixed)?,
        };
        self.merge(&Self::Scalar(class), depth);
        Ok(())
    }

    fn merge(&mut self, other: &Self, depth: usize) {
        match (&mut *self, other) {
            (_, Self::Unknown) => {}
            (Self::Unknown, _) => *self = other.clone(),
            (Self::Scalar(own), Self::Scalar(other)) => *own = own.and(*other),
            (Self::List(own), Self::List(other)) => own.merge(other, depth + 1),
            (Self::Object(_) | Self::Map(_), Self::Map(other)) => {
                self.map_values(depth).merge(other, depth + 1)
            }
            (Self::Object(_) | Self::Map(_), Self::Object(other)) => {
                for (name, shape) in other {
                    self.member(name, depth).merge(shape, depth + 1);
                }
            }
            _ => *self = Self::Scalar(Class::Mixed),
        }
    }

    /// Where the values of this name go in an object or a map.
    fn member(&mut self, name: &str, depth: usize) -> &mut Self {
        let most = if depth == 0 { TOP_LEVEL_KEYS } else { KEYS };
        let place = match self {
            Self::Object(known) => known.get_index_of(name).or_else(|| {
                (known.len() < most && name.len() <= limits::NAME_BYTES)
                    .then(|| known.insert_full(name.to_owned(), Self::Unknown).0)
            }),
            _ => None,
        };
        match (place, self) {
            (Some(place), Self::Object(known)) => &mut known[place],
            (_, this) => this.map_values(depth),
        }
    }

    /// Turns an object into a map, and gives the shape of its values.
    fn map_values(&mut self, depth: usize) -> &mut Self {
        if let Self::Object(known) = self {
            let mut values = Self::Unknown;
            (mem::take(known).values()).for_each(|shape| values.merge(shape, depth + 1));
            *self = Self::Map(Box::new(values));
        }
        match self {
            Self::Map(values) => values,
            other => other,
        }
    }

    pub(in crate::format) fn size(&self) -> usize {
        1 + match self {
            Self::Unknown | Self::Scalar(_) => 0,
            Self::List(inner) | Self::Map(inner) => inner.size(),
            Self::Object(known) => known
                .iter()
                .map(|(name, shape)| name.len() / 32 + shape.size())
                .sum(),
        }
    }

    /// Brings it within its size: first by more maps, and then by leaving its deepest levels as text.
    fn shrink(&mut self) {
        let into_maps = (1..DEPTH).map(|depth| (depth, true));
        let into_text = (0..DEPTH).rev().map(|depth| (depth, false));
        for (depth, is_into_maps) in into_maps.chain(into_text) {
            if self.size() <= SIZE {
                return;
            }
            self.each_at(depth, &|shape| match shape {
                Self::Object(known) if is_into_maps && known.len() > KEYS_IF_TOO_LARGE => {
                    _ = shape.map_values(depth)
                }
                Self::Object(_) | Self::List(_) | Self::Map(_) if !is_into_maps => {
                    *shape = Self::Scalar(Class::Mixed)
                }
                _ => {}
            });
        }
    }

    fn each_at(&mut self, depth: usize, change: &impl Fn(&mut Self)) {
        match (depth.checked_sub(1), self) {
            (None, this) => change(this),
            (Some(below), Self::List(inner) | Self::Map(inner)) => inner.each_at(below, change),
            (Some(below), Self::Object(known)) => {
                known.values_mut().for_each(|it| it.each_at(below, change))
            }
            (Some(_), Self::Unknown | Self::Scalar(_)) => {}
        }
    }
}
