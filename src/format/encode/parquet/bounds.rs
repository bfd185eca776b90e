//! A column chunk's least and greatest values, in the order that Parquet defines for each type.

use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::physical::Physical;
use crate::format::encode::summary::Bound;
use crate::format::primitives::big_endian;

/// Longer strings are cut, and then only bound the values.
const STRING_BYTES: usize = 64;

/// The bounds of the values so far. Only the field for the column's type is used.
pub(super) struct Bounds {
    physical: Physical,
    integers: Option<[i128; 2]>,
    reals: Option<[f64; 2]>,
    has_nan: bool,
    /// The strings are cut one byte past [`STRING_BYTES`], which keeps their order and shows that there was more.
    strings: Option<[Vec<u8>; 2]>,
}

impl Bounds {
    pub fn new(physical: Physical) -> Self {
        Self {
            physical,
            integers: None,
            reals: None,
            has_nan: false,
            strings: None,
        }
    }

    /// Takes in values in the plain encoding.
    pub fn widen(&mut self, plain: &[u8]) {
        match self.physical {
            Physical::Boolean => self.integers(plain.iter().copied()),
            Physical::Int32 => self.integers(numbers(plain, i32::from_le_bytes)),
            Physical::Int64 => self.integers(numbers(plain, i64::from_le_bytes)),
            Physical::Fixed(_) => {
                self.integers(self.physical.values(plain).filter_map(big_endian::signed))
            }
            Physical::Float => self.reals(numbers(plain, f32::from_le_bytes).map(f64::from)),
            Physical::Double => self.reals(numbers(plain, f64::from_le_bytes)),
            Physical::Text | Physical::Binary => self.plain_strings(plain),
        }
    }

    fn integers<T: Copy + PartialOrd + Into<i128>>(&mut self, values: impl Iterator<Item = T>) {
        let new = extremes(values).map(|pair| pair.map(T::into));
        self.integers = extremes(self.integers.into_iter().chain(new).flatten());
    }

    fn reals(&mut self, values: impl Iterator<Item = f64>) {
        let new = extremes(values.inspect(|value| self.has_nan |= value.is_nan()));
        self.reals = extremes(self.reals.into_iter().chain(new).flatten());
    }

    fn plain_strings(&mut self, mut plain: &[u8]) {
        let Some(first) = Ranked::take(&mut plain) else {
            return;
        };
        let (mut least, mut greatest) = (first, first);
        while let Some(next) = Ranked::take(&mut plain) {
            if next.is_below(least) {
                least = next;
            } else if greatest.is_below(next) {
                greatest = next;
            }
        }
        self.strings([least.string, greatest.string].into_iter());
    }

    fn strings<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let new = extremes(values)
            .into_iter()
            .flatten()
            .map(|value| &value[..value.len().min(STRING_BYTES + 1)]);
        let old = self.strings.iter().flatten().map(Vec::as_slice);
        self.strings = extremes(old.chain(new)).map(|pair| pair.map(<[u8]>::to_vec));
    }

    /// Takes in the values that `other` has seen.
    pub fn include(&mut self, other: &Self) {
        self.integers(other.integers.into_iter().flatten());
        self.reals(other.reals.into_iter().flatten());
        self.has_nan |= other.has_nan;
        self.strings(other.strings.iter().flatten().map(Vec::as_slice));
    }

    /// The least and the greatest value, unless one of them had to be cut.
    pub fn uncut(&self) -> Option<[Bound; 2]> {
        let strings = self
            .strings
            .clone()
            .filter(|pair| pair.iter().all(|end| end.len() <= STRING_BYTES));
        (self.integers.map(|pair| pair.map(Bound::Integer)))
            .or(self
                .safe_reals()
                .map(|pair| pair.map(|real| Bound::Real(real.to_bits()))))
            .or(strings.map(|pair| pair.map(Bound::Bytes)))
    }

    /// Engines disagree on where NaN sorts, so a column with one gets no bounds. A bound of zero covers both 0.0 and
    /// -0.0.
    fn safe_reals(&self) -> Option<[f64; 2]> {
        let [min, max] = self.reals.filter(|_| !self.has_nan)?;
        Some([
            if min == 0.0 { -0.0 } else { min },
            if max == 0.0 { 0.0 } else { max },
        ])
    }

    pub fn statistics(&self, nulls: u64) -> Statistics {
        let (integers, reals) = (self.integers, self.safe_reals());
        match self.physical {
            Physical::Boolean => Statistics::Boolean(exact(integers, nulls, |value| value != 0)),
            Physical::Int32 => Statistics::Int32(exact(integers, nulls, |value| value as i32)),
            Physical::Int64 => Statistics::Int64(exact(integers, nulls, |value| value as i64)),
            Physical::Fixed(width) => {
                Statistics::FixedLenByteArray(exact(integers, nulls, |value| {
                    let spare = size_of::<i128>() - usize::from(width);
                    FixedLenByteArray::from(value.to_be_bytes()[spare..].to_vec())
                }))
            }
            Physical::Float => Statistics::Float(exact(reals, nulls, |value| value as f32)),
            Physical::Double => Statistics::Double(exact(reals, nulls, |value| value)),
            Physical::Text | Physical::Binary => {
                Statistics::ByteArray(self.string_statistics(nulls))
            }
        }
    }

    fn string_statistics(&self, nulls: u64) -> ValueStatistics<ByteArray> {
        let is_text = self.physical == Physical::Text;
        let cut = self.strings.as_ref().and_then(|[min, max]| {
            let above = match (max.len() <= STRING_BYTES, is_text) {
                (true, _) => max.clone(),
                (false, true) => text_above(text_prefix(max))?.into(),
                (false, false) => bytes_above(&max[..STRING_BYTES])?,
            };
            let below = match is_text {
                true => text_prefix(min).as_bytes(),
                false => &min[..min.len().min(STRING_BYTES)],
            };
            Some([below.to_vec(), above])
        });
        let is_whole = |end: usize| {
            cut.is_some()
                && self
                    .strings
                    .as_ref()
                    .is_some_and(|pair| pair[end].len() <= STRING_BYTES)
        };
        let (is_min_whole, is_max_whole) = (is_whole(0), is_whole(1));
        exact(cut, nulls, ByteArray::from)
            .with_min_is_exact(is_min_whole)
            .with_max_is_exact(is_max_whole)
    }
}

fn exact<T, S>(bounds: Option<[T; 2]>, nulls: u64, stored: impl Fn(T) -> S) -> ValueStatistics<S> {
    let (min, max) = bounds.map(|[min, max]| (stored(min), stored(max))).unzip();
    ValueStatistics::new(min, max, None, Some(nulls), false)
}

#[inline]
fn extremes<T: Copy + PartialOrd>(mut values: impl Iterator<Item = T>) -> Option<[T; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[min, max], value| {
        [
            if value < min { value } else { min },
            if value > max { value } else { max },
        ]
    }))
}

fn numbers<const WIDTH: usize, T>(
    plain: &[u8],
    read: impl Fn([u8; WIDTH]) -> T,
) -> impl Iterator<Item = T> {
    plain.as_chunks().0.iter().copied().map(read)
}

/// A string whose first word settles most comparisons without a call.
#[derive(Clone, Copy)]
struct Ranked<'a> {
    /// Padded with zeros. Two such words sort as their strings do, or are equal.
    word: u64,
    string: &'a [u8],
}

impl<'a> Ranked<'a> {
    const WORD: usize = size_of::<u64>();

    /// Reads one off the front of values in the plain encoding.
    #[inline(always)]
    fn take(plain: &mut &'a [u8]) -> Option<Self> {
        let (length, rest) = plain.split_first_chunk()?;
        let (string, after) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let padded = || std::array::from_fn(|place| string.get(place).copied().unwrap_or(0));
        let word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
        let word = word & !u64::MAX.unbounded_shr(8 * string.len().min(Self::WORD) as u32);
        *plain = after;
        Some(Self { word, string })
    }

    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        if self.word != other.word {
            self.word < other.word
        } else if self.string.len().min(other.string.len()) <= Self::WORD {
            self.string.len() < other.string.len()
        } else {
            self.string < other.string
        }
    }
}

/// The whole characters within [`STRING_BYTES`].
fn text_prefix(text: &[u8]) -> &str {
    let mut chunks = text[..text.len().min(STRING_BYTES)].utf8_chunks();
    chunks.next().map_or("", |chunk| chunk.valid())
}

/// A short text above all that start with `prefix`, if there is one.
fn text_above(prefix: &str) -> Option<String> {
    prefix.char_indices().rev().find_map(|(start, last)| {
        let next = (last..=char::MAX).nth(1)?;
        Some(format!("{}{next}", &prefix[..start]))
    })
}

fn bytes_above(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
