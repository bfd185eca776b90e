//! Where a listing goes on.
//!
//! A live partition's first and last keys change between pages, so a key alone would repeat or skip records. A token
//! also pins the bounds and the width by which its partition was cut, and the clock by which a window cuts the others. It starts
//! with the key, because version 1 clients pass it where a bare key may stand, and is not signed, because it can only
//! steer its holder's own listing.

use std::fmt;
use std::ops::Range;

use crate::config::WIDTHS;
use crate::store::error::Error;
use crate::store::keys::number;

const VERSION: &str = "2";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::store) struct Token {
    /// The last key or common prefix given out.
    pub after: String,
    pub topic_id: [u8; 16],
    pub partition: i32,
    pub bounds: Range<i64>,
    /// A reload may change that of the topic.
    pub width: i64,
    /// The time of the first page, in a listing that depends on it.
    pub clock_ms: Option<i64>,
}

impl Token {
    pub fn parse(text: &str) -> Option<Self> {
        let (after, pin) = text.rsplit_once('~')?;
        let [
            VERSION,
            topic_id,
            partition,
            start,
            end,
            width,
            ref clock @ ..,
        ] = pin.split('.').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            after: after.to_owned(),
            topic_id: hex::FromHex::from_hex(topic_id).ok()?,
            partition: number(partition)?,
            bounds: number(start)?..number(end)?,
            width: number(width).filter(|it| WIDTHS.contains(it))?,
            clock_ms: match clock {
                [] => None,
                [clock_ms] => Some(number(clock_ms)?),
                _ => return None,
            },
        })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            after,
            topic_id,
            partition,
            bounds,
            width,
            clock_ms,
        } = self;
        write!(
            f,
            "{after}~{VERSION}.{}.{partition}.{}.{}.{width}",
            hex::encode(topic_id),
            bounds.start,
            bounds.end
        )?;
        clock_ms.map_or(Ok(()), |clock_ms| write!(f, ".{clock_ms}"))
    }
}

pub(super) fn invalid_token(fault: &str) -> Error {
    Error::InvalidArgument(format!(
        "The continuation token {fault}. Start the listing again without one."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_its_text_and_nothing_else_parses() {
        let token = Token {
            after: "raw/3-0-10.avro".into(),
            topic_id: [7; 16],
            partition: 3,
            bounds: 0..25,
            width: 10,
            clock_ms: Some(1000),
        };
        let text = token.to_string();
        assert_eq!(Token::parse(&text), Some(token));
        for bad in [
            "",
            "3-0-10.avro",
            &text.replace("~2", "~3"),
            &text.replace(".10.", ".0."),
            &text.replace(".25", ".-25"),
            &format!("{text}.1"),
        ] {
            assert_eq!(Token::parse(bad), None, "{bad}");
        }
    }
}
