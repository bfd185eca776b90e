//! Patterns for the names of topics, in which `*` matches any run of characters.

use crate::config::source::parse::Parsed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pattern(String);

impl Pattern {
    /// It refuses what could match no topic. Most likely that was meant as a regular expression.
    pub(super) fn parse(text: &str) -> Parsed<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-*".contains(c);
        match !text.is_empty() && text.chars().all(allowed) {
            true => Ok(Self(text.to_owned())),
            false => {
                Err("takes letters, digits, `.`, `_` and `-`, and `*` for any run of them".into())
            }
        }
    }

    pub(crate) fn everything() -> Self {
        Self("*".into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, topic: &str) -> bool {
        let Some((prefix, rest)) = self.0.split_once('*') else {
            return self.0 == topic;
        };
        let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
        // The first place where a piece fits leaves the most room for the rest: no backtracking.
        let find_pieces = |between| {
            let mut pieces = middle.split('*');
            pieces.try_fold(between, |left: &str, piece| Some(left.split_once(piece)?.1))
        };
        topic
            .strip_prefix(prefix)
            .and_then(|left| left.strip_suffix(suffix))
            .and_then(find_pieces)
            .is_some()
    }
}
