//! Large buffers that pass from one render to the next, for fetched batches and finished pages.
//!
//! The allocator soon gives freed memory back to the kernel, which keeps the peak low. But fresh memory costs a page
//! fault every 4 KiB, and for these two uses that would be a tenth of a render's CPU.

use bytes::BytesMut;
use parking_lot::Mutex;

/// The reply to a fetch of 2 MiB fits.
const BUFFER_BYTES: usize = (2 << 20) + (16 << 10);
/// A usual cell fills about five, but what the pool holds idle adds to the peak.
const BUFFERS_PER_LEASE: usize = 3;

static POOL: Mutex<Pool> = Mutex::new(Pool::new());

struct Pool {
    leases: usize,
    /// Each is an empty part of a buffer, and can reclaim all of it once the other parts are dropped.
    handles: Vec<BytesMut>,
}

impl Pool {
    const fn new() -> Self {
        Self {
            leases: 0,
            handles: Vec::new(),
        }
    }

    fn take(&mut self) -> Option<BytesMut> {
        let free = (self.handles.iter_mut()).position(|handle| handle.try_reclaim(BUFFER_BYTES));
        let handle = match free {
            Some(place) => &mut self.handles[place],
            None if self.handles.len() < BUFFERS_PER_LEASE * self.leases => {
                self.handles.push_mut(BytesMut::with_capacity(BUFFER_BYTES))
            }
            None => return None,
        };
        Some(handle.split_off(0))
    }

    fn end_lease(&mut self) {
        self.leases -= 1;
        if self.leases == 0 {
            self.handles.clear();
        }
    }
}

/// An empty buffer with at least that capacity.
pub(crate) fn take(capacity: usize) -> BytesMut {
    let pooled = (capacity <= BUFFER_BYTES).then(|| POOL.lock().take());
    (pooled.flatten()).unwrap_or_else(|| BytesMut::with_capacity(capacity))
}

/// Each running render holds one. The pool grows with their number, and is emptied when the last ends.
pub(crate) struct Lease(());

impl Lease {
    pub fn start() -> Self {
        POOL.lock().leases += 1;
        Self(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        POOL.lock().end_lease();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_comes_back_only_once_nothing_points_into_it() {
        let mut pool = Pool::new();
        assert!(pool.take().is_none());
        pool.leases = 1;

        let mut first = pool.take().unwrap();
        first.extend_from_slice(b"batches");
        let (start, slice) = (first.as_ptr(), first.freeze().slice(1..));
        let others = Vec::from_iter(std::iter::from_fn(|| pool.take()));
        assert_eq!(others.len(), BUFFERS_PER_LEASE - 1);
        assert_eq!(slice, "atches");

        drop(slice);
        let again = pool.take().unwrap();
        assert_eq!((again.as_ptr(), again.len()), (start, 0));
        pool.end_lease();
        assert!(pool.handles.is_empty());
    }
}
