//! Decimals' digits, as Parquet and Iceberg store them.

/// `None` unless there are 1 to 16 bytes.
#[inline]
pub(in crate::format) fn signed(bytes: &[u8]) -> Option<i128> {
    let mut word = [0; size_of::<i128>()];
    word.get_mut(..bytes.len())?.copy_from_slice(bytes);
    i128::from_be_bytes(word).checked_shr(8 * (word.len() - bytes.len()) as u32)
}
