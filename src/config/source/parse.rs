//! The types that settings have. Each parser takes text, and so serves every source.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use url::Host;

/// A value, or what is wrong with it, worded to follow the setting's name and without the value.
pub(in crate::config) type Parsed<T> = Result<T, String>;

pub(in crate::config) const KIB: u64 = 1 << 10;
pub(in crate::config) const MIB: u64 = 1 << 20;
pub(in crate::config) const GIB: u64 = 1 << 30;
const TIB: u64 = 1 << 40;

const UNITS: [(&str, u64); 5] = [
    ("TiB", TIB),
    ("GiB", GIB),
    ("MiB", MIB),
    ("KiB", KIB),
    ("", 1),
];

pub(in crate::config) fn number<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Parsed<T>
where
    T: FromStr + PartialOrd + Display,
{
    move |text| {
        let number = text.replace('_', "").parse().ok();
        number.filter(|n| range.contains(n)).ok_or_else(|| {
            let (min, max) = (range.start(), range.end());
            format!("must be a whole number from {min} to {max}, with no unit")
        })
    }
}

/// Milliseconds, up to the most that Kafka's protocol can carry.
pub(in crate::config) fn millis(min: u64) -> impl Fn(&str) -> Parsed<Duration> {
    move |text| number(min..=i32::MAX as u64)(text).map(Duration::from_millis)
}

/// Bytes. `MB` and `M` are refused, because tools disagree on what they mean.
pub(in crate::config) fn size(min: u64) -> impl Fn(&str) -> Parsed<u64> {
    const MAX: u64 = 1024 * TIB;
    move |text| {
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let unit = one_of(&UNITS)(&text[digits.len()..]);
        let count = number(0..=u64::MAX)(digits.trim_end());
        let (Ok(count), Ok(unit)) = (count, unit) else {
            return Err(
                "must be a whole number of bytes, KiB, MiB, GiB or TiB, such as \"512MiB\"".into(),
            );
        };
        let bytes = count.saturating_mul(unit);
        if !(min..=MAX).contains(&bytes) {
            let (min, max) = (show_size(min), show_size(MAX));
            return Err(format!("must be from {min} to {max}"));
        }
        Ok(bytes)
    }
}

/// A size as a setting would spell it.
pub(in crate::config) fn show_size(bytes: u64) -> String {
    let exact = UNITS.iter().find(|(_, unit)| bytes.is_multiple_of(*unit));
    let (name, unit) = exact.unwrap_or(&("", 1));
    format!("{}{name}", bytes / unit)
}

/// One of a few words, in any letter case.
pub(in crate::config) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let found = choices.iter().find(|(w, _)| w.eq_ignore_ascii_case(text));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("must be one of {}", words.join(", "))
        })
    }
}

pub(in crate::config) fn boolean(text: &str) -> Parsed<bool> {
    one_of(&[("true", true), ("false", false)])(text)
}

/// A name that needs no escaping in a signature, a header or a log.
pub(in crate::config) fn identifier(text: &str) -> Parsed<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-@".contains(c);
    if !(1..=128).contains(&text.len()) || !text.chars().all(allowed) {
        return Err("must be 1 to 128 ASCII letters, digits, `.`, `_`, `-` or `@`".into());
    }
    Ok(text.to_owned())
}

/// One short line of any text.
pub(in crate::config) fn label(text: &str) -> Parsed<String> {
    if !(1..=255).contains(&text.len()) || text.contains(char::is_control) {
        return Err("must be one line of 1 to 255 bytes".into());
    }
    Ok(text.to_owned())
}

/// Spaces around a secret may be a mistake or a part of it, so they are refused rather than guessed at.
pub(in crate::config) fn secret(text: &str) -> Parsed<SecretString> {
    if text.is_empty() || text.trim() != text || text.contains(char::is_control) {
        return Err("must be one line that is not empty and has no space at either end".into());
    }
    Ok(text.into())
}

pub(in crate::config) fn path(text: &str, folder: &Path) -> Parsed<PathBuf> {
    if text.is_empty() {
        return Err("has an empty path; name one".into());
    }
    if text.starts_with('~') {
        return Err(
            "has a path that starts with `~`, which only a shell expands; \
                    write it in full"
                .into(),
        );
    }
    Ok(folder.join(text))
}

/// A DNS name, in lower case.
pub(in crate::config) fn domain(text: &str) -> Parsed<String> {
    match Host::parse(text.trim_matches('.')) {
        Ok(Host::Domain(domain)) if !domain.contains('*') => Ok(domain),
        _ => Err("must be a domain such as \"s3.example.com\", with no scheme, `*` or port".into()),
    }
}

/// Splits `HOST:PORT`.
pub(in crate::config) fn host_and_port(text: &str) -> Option<(Host, u16)> {
    let (host, port) = text.rsplit_once(':')?;
    Some((Host::parse(host).ok()?, port.parse().ok()?))
}

#[derive(Clone, Debug)]
pub(crate) struct Password {
    pub(crate) username: String,
    pub(crate) secret: SecretString,
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.username == other.username
            && self.secret.expose_secret() == other.secret.expose_secret()
    }
}
