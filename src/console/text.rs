//! Values as text that shows all that they hold.

use std::fmt::Write;

use indicatif::DecimalBytes;

use crate::format::Value;

/// Of a value in a table's cell.
const MOST_CHARS: usize = 200;
const MOST_LINES: usize = 4;

/// A browser would drop a control character, or turn a carriage return into a line break. So each becomes its picture.
pub(super) fn visible(text: &str) -> String {
    let picture = |c: char| match c {
        '\t' | '\n' => c,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(c),
        '\x7f' => '␡',
        _ => c,
    };
    text.chars().map(picture).collect()
}

/// What people would call text: UTF-8 that has no control character but white space.
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|it| !it.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

/// The way that a search takes bytes too.
pub(super) fn in_hex(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes))
}

/// A row's headers: each name, and its value as text where it is text.
pub(super) fn headers(row: &Value) -> Vec<(String, Value)> {
    let Value::List(all) = row.get("kafka_headers") else {
        return Vec::new();
    };
    let header = |it: &Value| {
        let value = match it.get("value") {
            Value::Bytes(bytes) if let Some(text) = as_text(bytes) => Value::Text(text.into()),
            other => other.clone(),
        };
        (it.get("key").text().unwrap_or_default().to_owned(), value)
    };
    all.iter().map(header).collect()
}

/// Its start, if it is long. `None` for a null.
pub(super) fn brief(value: &Value) -> Option<String> {
    let mut text = String::new();
    let size = match value {
        Value::Null => return None,
        Value::Text(own) | Value::Other(own) => {
            text.extend(own.chars().take(MOST_CHARS + 1));
            Some(own.len())
        }
        Value::Bytes(bytes) => {
            spell(value, &mut text);
            Some(bytes.len())
        }
        nested => {
            spell(nested, &mut text);
            None
        }
    };
    let cuts = [
        text.char_indices().nth(MOST_CHARS).map(|it| it.0),
        text.match_indices('\n').nth(MOST_LINES - 1).map(|it| it.0),
    ];
    if let Some(cut) = cuts.into_iter().flatten().min() {
        text.replace_range(cut.., "…");
        text.extend(size.map(|size| format!(" ({} in all)", DecimalBytes(size as u64))));
    }
    Some(visible(&text))
}

/// It stops soon after there is more than a cell takes.
fn spell(value: &Value, out: &mut String) {
    let start = |text: &str| String::from_iter(text.chars().take(MOST_CHARS));
    let mut all = |[open, close]: [char; 2],
                   parts: &mut dyn Iterator<Item = (Option<&String>, &Value)>| {
        out.push(open);
        for (place, (name, part)) in parts.enumerate() {
            if out.len() > 4 * MOST_CHARS {
                break;
            }
            out.extend((place > 0).then_some(", "));
            out.extend(name.map(|it| start(it) + ": "));
            spell(part, out);
        }
        out.push(close);
    };
    match value {
        Value::List(items) => all(['[', ']'], &mut items.iter().map(|it| (None, it))),
        Value::Fields(fields) => all(
            ['{', '}'],
            &mut fields.iter().map(|(name, it)| (Some(name), it)),
        ),
        Value::Null => out.push_str("null"),
        Value::Text(text) => _ = write!(out, "{}", serde_json::Value::from(start(text))),
        Value::Other(text) => out.push_str(text),
        Value::Bytes(bytes) => out.push_str(&in_hex(&bytes[..bytes.len().min(MOST_CHARS)])),
    }
}

/// Sixteen bytes to a line, with their place before them and their ASCII after.
pub(super) fn dump(bytes: &[u8]) -> String {
    let line = |(number, bytes): (usize, &[u8])| {
        let digits = Vec::from_iter(bytes.iter().map(|it| format!("{it:02x}"))).join(" ");
        let plain = bytes.iter().map(|&it| {
            if matches!(it, b' '..=b'~') {
                char::from(it)
            } else {
                '.'
            }
        });
        format!(
            "{:04x}  {digits:47}  {}\n",
            number * 16,
            String::from_iter(plain)
        )
    };
    bytes.chunks(16).enumerate().map(line).collect()
}
