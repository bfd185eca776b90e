//! Fuzzes object keys, with their folders and windows, and continuation tokens.

use super::keys::{Folder, KeySpelling, Part, Target, Window, table_data_path, table_folder};
use super::listing::Token;

pub(crate) fn key(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    let folders = Folder::split(text).ok().map(|(folder, name)| {
        assert!(folder.width.is_none_or(|width| width > 0));
        match folder.part {
            Part::Window(Window::Between { from_ms, until_ms }) => {
                assert!(from_ms < until_ms && from_ms % 60_000 == 0 && until_ms % 60_000 == 0);
            }
            Part::Window(Window::Last { length_ms }) => assert!(length_ms > 0),
            Part::All | Part::Sealed => {}
        }
        text.strip_suffix(name).expect("the name ends the key")
    });
    let Ok(Target::Records(key)) = Target::parse(text) else {
        return false;
    };
    assert!(key.partition >= 0 && key.range.start >= 0 && !key.range.is_empty());
    let spelled = match key.content {
        Some(content) => format!(
            "{}/{}",
            table_folder(key.table),
            table_data_path(key.partition, &key.range, content)
        ),
        None => {
            let folders = folders.expect("a key's folders can be listed");
            KeySpelling::new(folders, key.partition, key.format).key(&key.range)
        }
    };
    assert_eq!(spelled, text, "a key has one spelling");
    true
}

pub(crate) fn key_seeds() -> Vec<Vec<u8>> {
    [
        "0-100-200.avro",
        "raw/parquet/sealed/1000/12-0-9223372036854775807.parquet",
        "jsonl/2026-12-20--2026-12-24T1030/3-5-7.jsonl",
        "2024-02-29T23/0-0-1.avro",
        "last-90m/50/0-0-50.avro",
        "_iceberg/data/0-0-100-000102030405060708090a0b0c0d0e0f.parquet",
        "_iceberg/data/0-0-100-000102030405060708090a0b0c0d0e0f-77.parquet",
        "_iceberg/latest/data/0-0-100-000102030405060708090a0b0c0d0e0f.parquet",
    ]
    .map(Vec::from)
    .into()
}

pub(crate) fn token(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    let Some(token) = Token::parse(text) else {
        return false;
    };
    let printed = token.to_string();
    // Hex digits are read in either case.
    assert!(printed.eq_ignore_ascii_case(text), "{printed}");
    assert_eq!(Token::parse(&printed), Some(token));
    true
}

pub(crate) fn token_seeds() -> Vec<Vec<u8>> {
    let token = "raw/3-0-10.avro~2.000102030405060708090a0b0c0d0e0f.3.0.25.10";
    vec![token.into(), format!("{token}.1800000000000").into()]
}
