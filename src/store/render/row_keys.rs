//! The keys of one file of a table of newest values, sorted by their hashes so that many files' can be merged.

use std::io::{self, BufWriter, Write};
use std::mem;

use crate::format::{Change, Effect, RenderOptions, TableKind};
use crate::store::state::{Draft, Drafts, RowKeyNotes, Truncate};

const DIGIT_BITS: u32 = 11;

/// The newest row of a key in some files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct RowKey {
    /// 96 bits of the key's hash. Two of ten billion keys share them once in a billion such tables.
    pub hash: (u64, u32),
    /// The file's number among those that are merged, and the row's within the file.
    pub file: u32,
    pub position: u32,
    pub is_removal: bool,
    /// A record without a time counts as the earliest.
    pub timestamp_ms: i64,
}

impl RowKey {
    pub const BYTES: usize = 28;

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.hash.0.to_le_bytes());
        bytes[8..12].copy_from_slice(&self.hash.1.to_le_bytes());
        bytes[12..16].copy_from_slice(&(self.file << 1 | u32::from(self.is_removal)).to_le_bytes());
        bytes[16..20].copy_from_slice(&self.position.to_le_bytes());
        bytes[20..].copy_from_slice(&self.timestamp_ms.to_le_bytes());
        bytes
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let short = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let long = |at: usize| u64::from(short(at)) | u64::from(short(at + 4)) << u32::BITS;
        Self {
            hash: (long(0), short(8)),
            file: short(12) >> 1,
            is_removal: short(12) & 1 == 1,
            position: short(16),
            timestamp_ms: long(20).cast_signed(),
        }
    }
}

/// Those of a file that was rendered with these `options`, if it is to have any. A converted file has the rows of its
/// original, and goes by the keys of that.
pub(in crate::store) fn row_keys_of(
    options: &RenderOptions,
    drafts: &Drafts,
    changes: Vec<Change>,
) -> io::Result<Option<(RowKeyNotes, Draft)>> {
    let has_any = options.table() == TableKind::Latest && options.converts_to().is_none();
    has_any.then(|| write(drafts, changes)).transpose()
}

/// `changes` has one for each row of the file.
fn write(drafts: &Drafts, changes: Vec<Change>) -> io::Result<(RowKeyNotes, Draft)> {
    let mut notes = RowKeyNotes::default();
    for (position, change) in (0..).zip(&changes) {
        if change.effect == Effect::Truncate {
            let earlier = notes.truncate.map_or(i64::MIN, |it| it.timestamp_ms);
            notes.truncate = Some(Truncate {
                position,
                timestamp_ms: earlier.max(change.timestamp_ms),
            });
        } else if change.key().is_none() {
            notes.keyless += 1;
        }
    }
    let hash_of = |change: &Change| change.key().filter(|_| change.effect != Effect::Truncate);
    let mut out = BufWriter::with_capacity(256 << 10, drafts.create(u64::MAX)?);
    for_each_key(&changes, hash_of, |hash, places| {
        let position = places[places.len() - 1];
        let newest = &changes[position as usize];
        let key = RowKey {
            hash,
            file: 0,
            position,
            is_removal: newest.effect == Effect::Remove,
            timestamp_ms: newest.timestamp_ms,
        };
        out.write_all(&key.to_bytes())
    })?;
    let draft = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    notes.digest = draft.digest();
    Ok((notes, draft))
}

/// Shows `visit` each hash that `rows` have, in order, with the places of its rows in their order.
///
/// Hashes are spread evenly, so sorting by their leading bits, which takes no comparison, leaves few to compare.
#[inline]
pub(in crate::store) fn for_each_key<T>(
    rows: &[T],
    hash_of: impl Fn(&T) -> Option<(u64, u32)>,
    mut visit: impl FnMut((u64, u32), &[u32]) -> io::Result<()>,
) -> io::Result<()> {
    let hashes = || {
        (0_u32..)
            .zip(rows)
            .filter_map(|(place, row)| Some((hash_of(row)?.0, place)))
    };
    let (least, greatest) = hashes().fold((u64::MAX, 0), |(least, greatest), (hash, _)| {
        (hash.min(least), hash.max(greatest))
    });
    let spare = (greatest.wrapping_sub(least) | 1).leading_zeros();
    let leading = |hash: u64| ((hash - least) << spare >> (u64::BITS - 2 * DIGIT_BITS)) as u32;
    let mut entries = Vec::with_capacity(rows.len());
    entries.extend(hashes().map(|(hash, place)| (leading(hash), place)));
    sort_by_two_digits(&mut entries);

    let (hash_at, mut places) = (
        |place: &u32| hash_of(&rows[*place as usize]).unwrap_or_default(),
        Vec::new(),
    );
    for alike in entries.chunk_by(|a, b| a.0 == b.0) {
        if let [(_, only)] = alike {
            visit(hash_at(only), &[*only])?;
            continue;
        }
        places.clear();
        places.extend(alike.iter().map(|(_, place)| place));
        places.sort_by_key(hash_at);
        for same in places.chunk_by(|a, b| hash_at(a) == hash_at(b)) {
            visit(hash_at(&same[0]), same)?;
        }
    }
    Ok(())
}

/// A radix sort by each entry's first number, which keeps equal ones in their order.
fn sort_by_two_digits(entries: &mut Vec<(u32, u32)>) {
    let mut sorted = vec![(0, 0); entries.len()];
    for shift in [0, DIGIT_BITS] {
        let digit = |entry: &(u32, u32)| (entry.0 >> shift) as usize % (1 << DIGIT_BITS);
        let (mut places, mut start) = ([0_u32; 1 << DIGIT_BITS], 0);
        entries.iter().for_each(|entry| places[digit(entry)] += 1);
        for place in &mut places {
            start += mem::replace(place, start);
        }
        for entry in &*entries {
            let place = &mut places[digit(entry)];
            sorted[*place as usize] = *entry;
            *place += 1;
        }
        mem::swap(entries, &mut sorted);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn keys_come_in_order_however_their_hashes_are_spread() {
        let mut random = StdRng::seed_from_u64(1);
        for (count, varying) in [
            (0, 0),
            (1, 0),
            (50, 0),
            (3000, 0xff),
            (3000, 0xf << 60 | 0xf),
            (3000, u64::MAX),
        ] {
            let mut hash = || (random.random::<u64>() | !varying, random.random_range(0..2));
            let rows = Vec::from_iter((1..=count).map(|row| (row % 7 > 0).then(&mut hash)));
            let mut expected = BTreeMap::<_, Vec<u32>>::new();
            for (place, hash) in (0..)
                .zip(&rows)
                .filter_map(|(place, row)| Some((place, (*row)?)))
            {
                expected.entry(hash).or_default().push(place);
            }
            let mut seen = Vec::new();
            let visit = |hash, places: &[u32]| {
                seen.push((hash, places.to_vec()));
                Ok(())
            };
            for_each_key(&rows, |row| *row, visit).unwrap();
            assert_eq!(seen, Vec::from_iter(expected));
        }
    }
}
