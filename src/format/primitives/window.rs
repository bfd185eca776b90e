//! Short values are handled in windows of a fixed size, which compile to a few vector instructions and no branch.

const WIDEST: usize = 64;
pub(in crate::format) const TOP_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// The window with zeros after its first `length` bytes.
#[inline(always)]
pub(in crate::format) fn keep_first<const N: usize>(window: &[u8; N], length: usize) -> [u8; N] {
    const MASKS: [[u8; WIDEST]; 2] = [[u8::MAX; WIDEST], [0; WIDEST]];
    let mask = &MASKS.as_flattened()[WIDEST - length..][..N];
    let mut kept = *window;
    for (byte, mask) in kept.iter_mut().zip(mask) {
        *byte &= mask;
    }
    kept
}

#[inline(always)]
pub(in crate::format) fn is_ascii<const N: usize>(window: [u8; N]) -> bool {
    window.iter().fold(0, |any, byte| any | byte) < 0x80
}

/// Copies short values as four windows, which overlap. That is quicker than a call. A column's values seldom differ in length
/// by more than those cover, so the processor predicts their size.
#[inline(always)]
pub(in crate::format) fn copy(bytes: &[u8], room: &mut [u8]) {
    #[inline(always)]
    fn windows<const N: usize>(bytes: &[u8], room: &mut [u8]) {
        let last = bytes.len() - N;
        for at in [0, last.min(N), last.min(2 * N), last] {
            room[at..at + N].copy_from_slice(&bytes[at..at + N]);
        }
    }
    match bytes.len() {
        0 => {}
        1 => room[0] = bytes[0],
        2..=8 => windows::<2>(bytes, room),
        9..=32 => windows::<8>(bytes, room),
        33..=WIDEST => windows::<16>(bytes, room),
        _ => room.copy_from_slice(bytes),
    }
}

/// Whether `marks` sets the top bit of a byte, in some word of `bytes`. `None` if they are longer than any window.
///
/// The words overlap, and come from the two ends. A loop would end at another count each time, which the processor cannot
/// predict.
#[inline(always)]
pub(in crate::format) fn any_top_bit(bytes: &[u8], marks: impl Fn(u64) -> u64) -> Option<bool> {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8], marks: impl Fn(u64) -> u64) -> Option<u64> {
        let of_end = |end: &[u8; N]| {
            (end.as_chunks().0.iter()).fold(0, |any, word| any | marks(u64::from_le_bytes(*word)))
        };
        Some(of_end(bytes.first_chunk()?) | of_end(bytes.last_chunk()?))
    }
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    let marked = match bytes.len() {
        0 => 0,
        length @ 1..4 => {
            let three = [bytes[0], bytes[length / 2], bytes[length - 1], 0];
            marks(half(&three)) & 0xff_ffff
        }
        4..8 => marks(half(bytes.first_chunk()?) | half(bytes.last_chunk()?) << 32),
        8..=16 => ends::<8>(bytes, marks)?,
        17..=32 => ends::<16>(bytes, marks)?,
        33..=WIDEST => ends::<32>(bytes, marks)?,
        _ => return None,
    };
    Some(marked & TOP_BITS != 0)
}
