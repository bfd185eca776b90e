//! What an archived file says of its rows beside their values. Every later release must read this form.
//!
//! The notes lie just before Parquet's footer, where no reader looks: JSON in a zstd frame, its length, and a mark.

use std::io::{self, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::datum::ArchivedWriter;
use crate::format::schema::StoredColumns;

/// Its last byte is the version.
const MARK: [u8; 4] = *b"SKN1";
/// Far above what a thousand schemas and the keys of a few million rows take.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::format) struct Notes {
    /// Those of the file, without the `kafka_*` ones.
    pub columns: StoredColumns,
    pub writers: Vec<Arc<ArchivedWriter>>,
    /// The place of a writer, if the values have one, and how many rows in turn have it.
    runs: Vec<(Option<u32>, u64)>,
    /// By row, for the keys that their text does not tell apart.
    key_hashes: Vec<(u64, u128)>,
    /// Whether the keys have a schema, and how many rows in turn are alike in that.
    #[serde(default)]
    key_runs: Vec<(bool, u64)>,
    #[serde(skip)]
    rows: u64,
}

#[derive(Clone, Copy)]
pub(in crate::format) struct RowNote {
    /// Its place among the writers.
    pub writer: Option<u32>,
    pub has_key_schema: bool,
    pub key_hash: Option<u128>,
}

impl Notes {
    /// The length of their end, which [`Self::length`] reads.
    pub const ENDING_BYTES: usize = 8;

    pub fn new(columns: StoredColumns, writers: Vec<Arc<ArchivedWriter>>) -> Self {
        Self {
            columns,
            writers,
            ..Self::default()
        }
    }

    pub fn add_row(&mut self, row: RowNote) {
        (self.key_hashes).extend(row.key_hash.map(|hash| (self.rows, hash)));
        self.rows += 1;
        lengthen(&mut self.runs, row.writer);
        lengthen(&mut self.key_runs, row.has_key_schema);
    }

    pub fn each_row(&self) -> impl Iterator<Item = RowNote> {
        let (mut hashes, mut keys) = (self.key_hashes.iter().peekable(), spread(&self.key_runs));
        spread(&self.runs)
            .zip(0..)
            .map(move |(writer, row)| RowNote {
                writer,
                has_key_schema: keys.next().unwrap_or_default(),
                key_hash: hashes.next_if(|it| it.0 == row).map(|it| it.1),
            })
    }

    /// The writers that have rows, each with its place.
    pub fn used_writers(&self) -> impl Iterator<Item = (u32, &Arc<ArchivedWriter>)> {
        let mut is_used = vec![false; self.writers.len()];
        for place in self.runs.iter().filter_map(|run| run.0) {
            is_used
                .get_mut(place as usize)
                .into_iter()
                .for_each(|it| *it = true);
        }
        (0..)
            .zip(&self.writers)
            .filter(move |(place, _)| is_used[*place as usize])
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = zstd::bulk::compress(&serde_json::to_vec(self)?, 1)?;
        bytes.extend((bytes.len() as u32).to_le_bytes());
        bytes.extend(MARK);
        Ok(bytes)
    }

    /// That of the frame before this `ending`.
    pub fn length(ending: &[u8]) -> Option<usize> {
        Some(u32::from_le_bytes(ending.strip_suffix(&MARK)?.try_into().ok()?) as usize)
    }

    pub fn from_frame(frame: &[u8]) -> io::Result<Self> {
        let text = io::BufReader::new(zstd::Decoder::new(frame)?.take(MOST_BYTES));
        Ok(serde_json::from_reader(text)?)
    }
}

fn lengthen<T: PartialEq>(runs: &mut Vec<(T, u64)>, value: T) {
    match runs.last_mut() {
        Some((last, count)) if *last == value => *count += 1,
        _ => runs.push((value, 1)),
    }
}

fn spread<T: Copy>(runs: &[(T, u64)]) -> impl Iterator<Item = T> {
    (runs.iter()).flat_map(|&(value, count)| (0..count).map(move |_| value))
}
