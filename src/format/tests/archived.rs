//! An archived file holds all that a render of its records would give.

use std::io::Write;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::generated::scenario;
use super::*;

const HEADERS: [Header; 2] = [
    Header {
        key: b"trace",
        value: Some(&[255]),
    },
    Header {
        key: b"trace",
        value: None,
    },
];

pub(super) fn opened(bytes: &[u8]) -> ArchivedParquet {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    ArchivedParquet::open(file).unwrap()
}

pub(super) fn parquet(table: TableKind) -> RenderOptions {
    let dialect = Some(crate::config::Dialect::Confluent);
    RenderOptions::new(
        FileFormat::Parquet,
        false,
        dialect,
        &TopicSettings::default(),
    )
    .for_table(table)
}

/// The records are archived in two files, which are then merged. Converted to Avro, each has the rows of a direct render.
fn assert_survives(mut topic: Topic, records: &[Record], label: &str) {
    let avro = topic.options.clone();
    let halves = <[_; 2]>::from(records.split_at(records.len() / 2));
    let expected = halves.map(|half| topic.render(half).rows());
    let whole = topic.render(records).rows();
    topic.options = parquet(TableKind::Archive);
    let converted = |file: &ArchivedParquet| {
        let converted = convert(file, &(0..i64::MAX), (&avro, &topic.schemas), Vec::new()).unwrap();
        File {
            bytes: converted.out,
            summary: converted.summary,
        }
        .rows()
    };

    let files = halves.map(|half| opened(&topic.render(half).bytes));
    assert_eq!(files.each_ref().map(converted), expected, "{label}");
    let (merged, _) = copy(&files, |_, _| true, &topic.options, Vec::new()).unwrap();
    assert_eq!(converted(&opened(&merged)), whole, "{label}");
}

#[test]
fn any_rows_survive_the_archive_and_a_merge() {
    for seed in 0..150 {
        let rng = &mut Rng::seed_from_u64(seed);
        let (topic, mut values, _) = scenario(rng);
        let damaged = values[3].len() / 2;
        values[3].truncate(damaged);
        let records = (0..).zip(&values).map(|(offset, value)| Record {
            offset,
            timestamp_ms: rng.random::<bool>().then_some(offset),
            key: rng.random::<bool>().then_some(value),
            value: (offset != 7).then_some(value),
            headers: &HEADERS[..rng.random_range(0..3)],
        });
        assert_survives(topic, &Vec::from_iter(records), &format!("seed {seed}"));
    }
}

#[test]
fn values_without_a_schema_survive_too() {
    let values: [&[u8]; 6] = [
        br#"{"n": 1, "at": "2026-12-24T10:30:00+01:00", "list": [[1], []]}"#,
        b"plain text",
        &[255, 0],
        br#"{"n": 1.5, "at": "soon", "more": {"deep": null}}"#,
        b"[1, 2]",
        br#"{"n": "one", "list": [{"a": 1}]}"#,
    ];
    assert_survives(Topic::new(&[]), &values.map(with_value), "no schema");
}
