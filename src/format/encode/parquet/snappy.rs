//! Snappy blocks for two kinds of page whose repeats can be found with little or no search. Any reader inflates them.

use std::hint::select_unpredictable;
use std::mem;

use snap::raw::Encoder;

use super::memo::ODD;
use crate::format::primitives::varint;

/// The lengths that one copy can have.
const LEAST_COPY: usize = 4;
const MOST_COPY: usize = 64;
const WORD: usize = size_of::<u64>();

/// What `out` must have for a page of this length, here and in the `snap` crate.
pub(super) fn most_bytes(length: usize) -> usize {
    snap::raw::max_compress_len(length) + MOST_COPY
}

/// For any page, by the `snap` crate. A copy points back by a distance, so the blocks of the two parts can be joined, which
/// spares joining the parts.
pub(super) fn any(
    encoder: &mut Encoder,
    head: &[u8],
    values: &[u8],
    out: &mut [u8],
) -> snap::Result<usize> {
    let mut end = Block::start(head.len() + values.len(), out).length;
    for part in [head, values] {
        // The part's own header lands on what is there already, which is then put back.
        let mut covered = [0; varint::MOST_BYTES];
        let header = varint::write(&mut covered, part.len() as u64);
        let (start, covered) = (end - header, &mut covered[..header]);
        covered.copy_from_slice(&out[start..end]);
        end = start + encoder.compress(part, &mut out[start..])?;
        out[start..][..header].copy_from_slice(covered);
    }
    Ok(end)
}

/// For a page that has longs after its `head`. Each becomes its low bytes, and a copy of the high bytes of the one before.
/// `None` unless nearly all have enough in common with that one, as counters, times and amounts do.
pub(super) fn longs(head: &[u8], values: &[u8], out: &mut [u8]) -> Option<usize> {
    let (longs, _) = values.as_chunks::<WORD>();
    let (first, mut rest) = longs.split_first()?;
    let high = |long: &[u8; WORD]| (u64::from_le_bytes(*long) >> u32::BITS) as u32;
    let far: u32 = (longs.iter().zip(rest))
        .map(|(a, b)| u32::from(high(a) != high(b)))
        .sum();
    if far as usize > longs.len() / 16 {
        return None;
    }
    let (mut block, mut last) = (Block::new(head, values, out), first);
    block.short_literal(first, WORD);
    while let Some(long) = rest.split_off_first() {
        let changes =
            u64::from_le_bytes(*long) ^ u64::from_le_bytes(*mem::replace(&mut last, long));
        let mut copied = (changes | 1).leading_zeros() as usize / 8;
        if copied < LEAST_COPY {
            block.short_literal(long, WORD);
            continue;
        }
        block.short_literal(long, WORD - copied);
        while copied + WORD <= MOST_COPY && rest.first() == Some(long) {
            (copied, rest) = (copied + WORD, &rest[1..]);
        }
        block.copy(WORD, copied);
    }
    Some(block.length)
}

/// For a page of JSON objects, in which most of what repeats is long names. So it looks only at every few bytes, and
/// follows a match back to its start. `None` if that leaves over a third, since a closer look may then find much more.
pub(super) fn objects(head: &[u8], values: &[u8], out: &mut [u8]) -> Option<usize> {
    const PLACES: usize = 1 << 12;
    const STRIDE: usize = 5;
    // Each is the low half of a position, which is enough to tell how far back it lies.
    let mut places = [0_u16; PLACES];
    let (mut block, mut written, mut at) = (Block::new(head, values, out), 0, WORD);
    let word_at = |at: usize| u64::from_le_bytes(*values[at..].first_chunk().unwrap_or(&[0; WORD]));
    while let Some(here) = values.get(at..).and_then(<[u8]>::first_chunk::<MOST_COPY>) {
        let word = u64::from_le_bytes(*here.first_chunk()?);
        let place = &mut places[(word.wrapping_mul(ODD) >> (u64::BITS - PLACES.ilog2())) as usize];
        let distance = usize::from((at as u16).wrapping_sub(mem::replace(place, at as u16)));
        let there = values[at - distance..].first_chunk::<MOST_COPY>()?;
        if here[..LEAST_COPY] != there[..LEAST_COPY] || distance == 0 || at - distance < WORD {
            // The longer nothing has matched, the sooner it hurries on.
            at += STRIDE + (at - written) / 32;
            continue;
        }
        let after = common_start(here, there);
        let before =
            (word_at(at - WORD) ^ word_at(at - distance - WORD)).leading_zeros() as usize / 8;
        let before = before.min(at - written).min(MOST_COPY - after);
        block.literal(&values[written..], at - before - written);
        block.copy(distance, before + after);
        at += after;
        written = at;
    }
    block.literal(&values[written..], values.len() - written);
    Some(block.length).filter(|&length| length <= head.len() + values.len() / 3)
}

#[inline(always)]
fn common_start(a: &[u8; MOST_COPY], b: &[u8; MOST_COPY]) -> usize {
    const STEP: usize = size_of::<u128>();
    let pairs = a.as_chunks::<STEP>().0.iter().zip(b.as_chunks().0);
    for (place, (a, b)) in pairs.enumerate() {
        if let changes @ 1.. = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b) {
            return STEP * place + changes.trailing_zeros() as usize / 8;
        }
    }
    MOST_COPY
}

/// Each write may leave a few bytes past its end, which the next overwrites.
struct Block<'a> {
    out: &'a mut [u8],
    length: usize,
}

impl<'a> Block<'a> {
    fn start(page_length: usize, out: &'a mut [u8]) -> Self {
        let mut header = [0; varint::MOST_BYTES];
        let length = varint::write(&mut header, page_length as u64);
        out[..header.len()].copy_from_slice(&header);
        Self { out, length }
    }

    /// Starts with the `head` as it is.
    fn new(head: &[u8], values: &[u8], out: &'a mut [u8]) -> Self {
        let mut block = Self::start(head.len() + values.len(), out);
        block.literal(head, head.len());
        block
    }

    /// The first `length` of `bytes`, which may be none.
    #[inline(always)]
    fn literal(&mut self, bytes: &[u8], length: usize) {
        const LENGTH_IN_FOUR_BYTES: u8 = 63 << 2;
        match (bytes.first_chunk::<16>(), length) {
            (Some(window), ..=16) => self.short_literal(window, length),
            (_, 0) => {}
            (_, ..=60) => self.put(&[(length as u8 - 1) << 2], &bytes[..length]),
            _ => {
                let [a, b, c, d] = (length as u32 - 1).to_le_bytes();
                self.put(&[LENGTH_IN_FOUR_BYTES, a, b, c, d], &bytes[..length]);
            }
        }
    }

    #[inline(always)]
    fn short_literal<const N: usize>(&mut self, window: &[u8; N], length: usize) {
        let end = self.length + usize::from(length > 0) + length;
        self.put(&[(length as u8).wrapping_sub(1) << 2], window);
        self.length = end;
    }

    #[inline(always)]
    fn put(&mut self, tag: &[u8], bytes: &[u8]) {
        let room = &mut self.out[self.length..][..tag.len() + bytes.len()];
        room[..tag.len()].copy_from_slice(tag);
        room[tag.len()..].copy_from_slice(bytes);
        self.length += room.len();
    }

    #[inline(always)]
    fn copy(&mut self, distance: usize, length: usize) {
        let is_short = (length < 12) & (distance < 1 << 11);
        let in_two_bytes =
            1 | (length - LEAST_COPY) << 2 | (distance >> 8) << 5 | (distance & 0xff) << 8;
        let in_three_bytes = 2 | (length - 1) << 2 | distance << 8;
        let tag = select_unpredictable(is_short, in_two_bytes, in_three_bytes) as u32;
        self.put(&tag.to_le_bytes(), &[]);
        self.length -= 1 + usize::from(is_short);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The block's length, once the `snap` crate has inflated it to the page.
    fn checked(page: &[u8], compress: impl Fn(&mut [u8]) -> Option<usize>) -> Option<usize> {
        let mut out = vec![0xff; most_bytes(page.len())];
        let length = compress(&mut out)?;
        let inflated = snap::raw::Decoder::new().decompress_vec(&out[..length]);
        assert!(inflated.unwrap() == page);
        Some(length)
    }

    #[test]
    fn joined_blocks_inflate_to_their_page_wherever_it_is_cut() {
        let mut random = StdRng::seed_from_u64(3);
        for variety in [3, u8::MAX] {
            let all = Vec::from_iter((0..70_000).map(|_| random.random_range(0..variety)));
            let lengths = [0, 1, 127, 128, 16_383, 16_384, all.len()];
            for page in lengths.map(|length| &all[..length]) {
                for cut in lengths {
                    let (head, values) = page.split_at(cut.min(page.len()));
                    let compress = |out: &mut _| any(&mut Encoder::new(), head, values, out).ok();
                    assert!(checked(page, compress).is_some());
                }
            }
        }
    }

    #[test]
    fn longs_inflate_to_their_page_unless_they_are_too_far_apart() {
        let mut random = StdRng::seed_from_u64(1);
        for (bits, start) in (0..=32).zip([0, 1, 8, 9, 52, 53, 300].into_iter().cycle()) {
            let mut page = vec![7; start];
            for number in 0..400 {
                let long = match number % 50 {
                    0 => random.random(),
                    _ => random.random_range(0..1_u64 << bits) | 0xabcd << 40,
                };
                let repeats = random.random_range(1..4) + 20 * usize::from(number % 9 == 0);
                page.extend(long.to_le_bytes().repeat(repeats));
            }
            let length = checked(&page, |out| longs(&page[..start], &page[start..], out));
            assert!(length.unwrap() < page.len() / 2);
        }
        let noise = Vec::from_iter((0..800).map(|_| random.random::<u8>()));
        assert_eq!(checked(&noise, |out| longs(&[], &noise, out)), None);
        assert_eq!(checked(&noise, |out| longs(&noise, &[], out)), None);
    }

    #[test]
    fn objects_inflate_to_their_page_unless_too_little_repeats() {
        let mut random = StdRng::seed_from_u64(2);
        for count in [100, 101, 102, 2000] {
            let mut page = Vec::new();
            for number in 0..count {
                let (id, same) = (random.random::<u32>(), "same ".repeat(number % 40));
                let note =
                    Vec::from_iter((0..(number % 7).pow(3) % 90).map(|_| random.random::<u8>()));
                page.extend(
                    format!(r#"{{"identifier":{id},"description":"{same}","annotation":""#).bytes(),
                );
                page.extend(note);
            }
            assert!(checked(&page, |out| objects(&page[..9], &page[9..], out)).is_some());
        }
        for length in [0, 1, 63, 64, 72, 73, 100_000] {
            let noise = Vec::from_iter((0..length).map(|_| random.random::<u8>()));
            assert_eq!(checked(&noise, |out| objects(&[], &noise, out)), None);
        }
    }
}
