//! What a person has typed on a topic's page: read, shown again with its mistakes, and carried along in links.

use std::str::FromStr;

use askama::Template;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use url::form_urlencoded::Serializer;

use super::page::PATH;
use super::query::Query;

/// Each part of the page has its own fields, and its links keep those of the others.
pub(super) const CHART: &[&str] = &["step"];
pub(super) const TABLE: &[&str] = &["state"];
pub(super) const PARTITION: &[&str] = &["partition"];
pub(super) const SOUGHT: &[&str] = &[
    "key",
    "header",
    "header-value",
    "column",
    "value",
    "text",
    "only",
];
pub(super) const SPAN: &[&str] = &["from", "to"];
pub(super) const PLACE: &[&str] = &["offset", "time", "before", "after", "until", "late"];

/// The name of a field, and its value.
pub(super) type Pair = (&'static str, String);

pub(super) struct Fields<'a> {
    pub query: Query<'a>,
    /// That of the topic's page.
    pub path: String,
    mistakes: Vec<Pair>,
}

#[derive(Template)]
#[template(path = "input.html")]
pub(super) struct Input<'a> {
    form: &'a str,
    name: &'a str,
    label: &'a str,
    example: &'a str,
    value: String,
    mistake: Option<&'a str>,
    has_focus: bool,
}

impl<'a> Fields<'a> {
    /// Kafka knows the `topic`, so its name needs no escaping.
    pub fn new(query: Query<'a>, topic: &str) -> Self {
        Self {
            query,
            path: format!("{PATH}topics/{topic}"),
            mistakes: Vec::new(),
        }
    }

    pub fn parsed<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let value = parse(&self.query.text(name)?);
        if value.is_none() {
            self.refuse(name, format!("This must be {expected}."));
        }
        value
    }

    /// It may have the commas that pages show.
    pub fn number<T: FromStr + Default + PartialOrd>(&mut self, name: &'static str) -> Option<T> {
        self.parsed(name, "a whole number from 0", |text| {
            text.replace(',', "")
                .parse()
                .ok()
                .filter(|number| *number >= T::default())
        })
    }

    /// One of so many.
    pub fn partition(&mut self, count: usize) -> Option<usize> {
        let expected = format!("a number from 0 to {}", count.saturating_sub(1));
        self.parsed("partition", &expected, |text| {
            text.parse().ok().filter(|&it| it < count)
        })
    }

    /// It is in UTC unless it has an offset.
    pub fn time(&mut self, name: &'static str) -> Option<Timestamp> {
        self.parsed(name, "a time in UTC, such as 2026-12-24 10:30", |text| {
            let in_utc = || {
                let text = text.trim_end_matches("UTC").trim_end().replace('/', "-");
                Offset::UTC
                    .to_timestamp(text.parse::<DateTime>().ok()?)
                    .ok()
            };
            // Kafka's own tools print milliseconds since 1970.
            let as_kafka = || {
                Timestamp::from_millisecond(text.parse().ok().filter(|_| text.len() == 13)?).ok()
            };
            as_kafka().or_else(|| text.parse().ok()).or_else(in_utc)
        })
    }

    pub fn refuse(&mut self, name: &'static str, why: impl Into<String>) {
        self.mistakes.push((name, why.into()));
    }

    pub fn has_mistakes(&self) -> bool {
        !self.mistakes.is_empty()
    }

    pub fn has_mistake_in(&self, groups: &[&[&str]]) -> bool {
        self.mistakes
            .iter()
            .any(|(name, _)| groups.concat().contains(name))
    }

    /// Those in fields that only an address has.
    pub fn other_mistakes(&self) -> impl Iterator<Item = &Pair> {
        const TYPED: [&str; 12] = [
            "key",
            "header",
            "header-value",
            "column",
            "value",
            "from",
            "to",
            "partition",
            "offset",
            "time",
            "start",
            "end",
        ];
        self.mistakes
            .iter()
            .filter(|(name, _)| !TYPED.contains(name))
    }

    pub fn input(
        &'a self,
        form: &'a str,
        name: &'a str,
        label: &'a str,
        example: &'a str,
    ) -> Input<'a> {
        let place = self.mistakes.iter().position(|(own, _)| *own == name);
        Input {
            form,
            name,
            label,
            example,
            value: self.query.verbatim(name).unwrap_or_default(),
            mistake: place.map(|it| self.mistakes[it].1.as_str()),
            has_focus: place == Some(0),
        }
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.query
            .text(name)
            .is_some_and(|it| it.eq_ignore_ascii_case(value))
    }

    /// The sound fields of these `groups`.
    pub fn kept(&self, groups: &[&[&'static str]]) -> Vec<Pair> {
        let sound = groups
            .concat()
            .into_iter()
            .filter(|name| !self.has_mistake_in(&[&[name]]));
        sound
            .filter_map(|name| Some((name, self.query.verbatim(name)?)))
            .collect()
    }

    /// The page with the fields of the `kept` groups, and `more`.
    pub fn link(&self, kept: &[&[&'static str]], more: &[Pair]) -> String {
        match self.encoded(kept, more).as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }

    pub fn encoded(&self, kept: &[&[&'static str]], more: &[Pair]) -> String {
        Serializer::new(String::new())
            .extend_pairs(self.kept(kept).iter().chain(more))
            .finish()
    }
}

impl Input<'_> {
    /// For a field that is empty.
    pub fn or(self, value: impl ToString) -> Self {
        match (self.value.is_empty(), self.mistake) {
            (true, None) => Self {
                value: value.to_string(),
                ..self
            },
            _ => self,
        }
    }

    /// For a field that has done its work, and would get in the way of the next use of its form.
    pub fn cleared_if(self, is_done: bool) -> Self {
        Self {
            value: if is_done { String::new() } else { self.value },
            ..self
        }
    }
}
