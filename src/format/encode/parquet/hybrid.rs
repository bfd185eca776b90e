//! Parquet's encoding of small numbers, for levels and dictionary indexes: runs of one value, between stretches
//! that are bit-packed in groups.

use crate::format::primitives::varint;

pub(super) const GROUP: usize = 8;

/// The bits that numbers up to `greatest` take.
pub(super) fn width(greatest: u16) -> u32 {
    u16::BITS - greatest.leading_zeros()
}

/// Appends `values`, looking for runs only if there are many.
pub(super) fn values(out: &mut Vec<u8>, width: u32, values: &[u16]) {
    let changes: u32 = (values.iter().zip(values.iter().skip(1)))
        .map(|(a, b)| u32::from(a != b))
        .sum();
    if changes as usize * GROUP < values.len() {
        let equal = values.chunk_by(|a, b| a == b);
        runs(out, width, equal.map(|run| (run[0], run.len())));
    } else {
        packed(out, width, values);
    }
}

/// Appends each value as many times as its count.
pub(super) fn runs(out: &mut Vec<u8>, width: u32, runs: impl Iterator<Item = (u16, usize)>) {
    let mut loose = Vec::new();
    for (value, count) in runs {
        // Only the last stretch may end in a part of a group.
        let filler = loose.len().next_multiple_of(GROUP) - loose.len();
        if count < filler + GROUP {
            // The run is shorter than two groups. Adding two and cutting back is quicker than a loop of varying length.
            let end = loose.len() + count;
            loose.extend_from_slice(&[value; 2 * GROUP]);
            loose.truncate(end);
        } else {
            loose.resize(loose.len() + filler, value);
            packed(out, width, &loose);
            loose.clear();
            varint::append(out, ((count - filler) as u64) << 1);
            out.extend(
                value
                    .to_le_bytes()
                    .into_iter()
                    .take(width.div_ceil(8) as usize),
            );
        }
    }
    packed(out, width, &loose);
}

/// Like [`runs`] for levels, of which there are `count` in all. It packs them all, which is quicker if most runs are short.
pub(super) fn short_runs(
    out: &mut Vec<u8>,
    width: u32,
    count: usize,
    runs: impl Iterator<Item = (u16, usize)>,
) {
    let end = start_packed(out, width, count);
    let mut at = out.len();
    out.resize(end + size_of::<u64>(), 0);
    // These leave room in a word for the bits of an unfinished byte, so every step can write a word and need not branch.
    let (at_once, mut bits, mut held) = ((u64::BITS - u8::BITS) / width, 0_u64, 0);
    let ones = (0..at_once).fold(0_u64, |ones, _| ones << width | 1);
    for (level, mut left) in runs {
        while left > 0 {
            let some = left.min(at_once as usize) as u32;
            bits |= ((u64::from(level) * ones) & ((1 << (some * width)) - 1)) << held;
            (held, left) = (held + some * width, left - some as usize);
            out[at..][..size_of::<u64>()].copy_from_slice(&bits.to_le_bytes());
            at += (held / u8::BITS) as usize;
            (bits, held) = (bits >> (held - held % u8::BITS), held % u8::BITS);
        }
    }
    out.truncate(end);
}

/// Appends the header for so many packed values, and gives where they will end.
fn start_packed(out: &mut Vec<u8>, width: u32, count: usize) -> usize {
    varint::append(out, (count.div_ceil(GROUP) as u64) << 1 | 1);
    out.len() + count.div_ceil(GROUP) * width as usize
}

fn packed(out: &mut Vec<u8>, width: u32, values: &[u16]) {
    if values.is_empty() {
        return;
    }
    let end = start_packed(out, width, values.len());
    let mut at = out.len();
    // A group takes `width` bytes. Writing whole words, which the next group overwrites, is quicker than a copy of that length.
    out.resize(end + size_of::<u128>(), 0);
    let (groups, rest) = values.as_chunks::<GROUP>();
    let mut padded = [0; GROUP];
    padded[..rest.len()].copy_from_slice(rest);
    let (one, two, four) = (1_u64 << width, 1_u64 << (2 * width), 1_u128 << (4 * width));
    let half = |values: &[u16]| {
        let word = (values.iter().rev()).fold(0, |word, value| word << 16 | u64::from(*value));
        let pairs = (word & 0x0000_ffff_0000_ffff) + (word >> 16 & 0x0000_ffff_0000_ffff) * one;
        u128::from((pairs & 0xffff_ffff) + (pairs >> 32) * two)
    };
    let mut put = |group: &[u16; GROUP]| {
        let (low, high) = group.split_at(GROUP / 2);
        out[at..][..size_of::<u128>()]
            .copy_from_slice(&(half(low) + half(high) * four).to_le_bytes());
        at += width as usize;
    };
    groups.iter().for_each(&mut put);
    put(&padded);
    out.truncate(end);
}
