//! Streams an object's bytes, a chunk at a time and only as fast as its reader takes it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use sync_wrapper::SyncStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::state::CachedFile;
use crate::store::tasks::blocking;

/// Small enough to be still in the processor's cache when it is sent.
const LARGE_CHUNK: usize = 256 << 10;
const SMALL_CHUNK: usize = 16 << 10;
const MOST_SPARE_BUFFERS: usize = 32;
/// The length of the footer, and a magic number.
const PARQUET_ENDING_BYTES: u64 = 8;

static ZEROS: [u8; LARGE_CHUNK] = [0; LARGE_CHUNK];

/// The memory for large chunks. Once stalled readers hold all of it, others go on with small chunks and never wait.
#[derive(Clone)]
pub(super) struct ReadBudget {
    permits: Arc<Semaphore>,
    /// Zeroing a new buffer would cost as much as filling it.
    spare: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl ReadBudget {
    pub fn new(bytes: u64) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(bytes as usize / LARGE_CHUNK)),
            spare: Arc::default(),
        }
    }

    /// Room for up to `wanted` bytes.
    fn chunk(&self, wanted: usize) -> Chunk {
        if wanted > SMALL_CHUNK
            && let Ok(permit) = Arc::clone(&self.permits).try_acquire_owned()
        {
            let spare = self.spare.lock().pop();
            return Chunk {
                buffer: spare.unwrap_or_else(|| vec![0; LARGE_CHUNK]),
                length: wanted.min(LARGE_CHUNK),
                loan: Some((self.clone(), permit)),
            };
        }
        let length = wanted.min(SMALL_CHUNK);
        Chunk {
            buffer: vec![0; length],
            length,
            loan: None,
        }
    }
}

/// Bytes of a cached file that are in the page cache, so that sending them will not wait for the disk.
pub(crate) struct FileRange {
    pub file: Arc<dyn AsFd + Send + Sync>,
    pub start: u64,
    pub length: usize,
}

impl FileRange {
    pub const MOST_BYTES: usize = 2 << 20;

    /// The start of `range`, unless it is too short to be worth a call of its own. Files enter and leave the page cache
    /// in long stretches, so a look at its two ends will do.
    fn resident(file: &Arc<CachedFile>, range: &Range<u64>) -> Option<Self> {
        let (start, length) = (
            range.start,
            (range.end - range.start).min(Self::MOST_BYTES as u64),
        );
        let is_resident = |offset| read_if_resident(file.file(), &mut [0], offset).is_some();
        (length > SMALL_CHUNK as u64 && is_resident(start) && is_resident(start + length - 1)).then(
            || Self {
                file: Arc::clone(file) as _,
                start,
                length: length as usize,
            },
        )
    }
}

/// A connection that can send from a file. It gives back bytes that stand in for the range, on that connection alone.
#[derive(Clone)]
pub(crate) struct FileSender(pub Arc<dyn Fn(FileRange) -> Bytes + Send + Sync>);

/// One version of an object's bytes, which stays whole even if the object is evicted or overwritten meanwhile.
pub(crate) struct Content {
    location: Location,
    /// Where it has zeros that the location lacks.
    zeros: Range<u64>,
    sender: Option<FileSender>,
}

enum Location {
    Disk {
        file: Arc<CachedFile>,
        budget: ReadBudget,
    },
    Memory(Bytes),
    /// It gives all of a range in one stream.
    Elsewhere(Box<dyn Fn(Range<u64>) -> BoxStream<'static, io::Result<Bytes>> + Send + Sync>),
}

impl Content {
    pub(super) fn on_disk(file: Arc<CachedFile>, budget: ReadBudget) -> Self {
        Self::at(Location::Disk { file, budget })
    }

    pub(in crate::store) fn in_memory(bytes: Bytes) -> Self {
        Self::at(Location::Memory(bytes))
    }

    pub(in crate::store) fn elsewhere(
        read: impl Fn(Range<u64>) -> BoxStream<'static, io::Result<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        Self::at(Location::Elsewhere(Box::new(read)))
    }

    /// Makes a Parquet file of `size` bytes as large as `declared`. Its footer names all else by offset, so readers never
    /// come upon what lies just before the footer.
    pub(in crate::store) async fn with_zeros_before_footer(
        self,
        size: u64,
        declared: u64,
    ) -> io::Result<Self> {
        let mut ending = Vec::new();
        while let start = size.saturating_sub(PARQUET_ENDING_BYTES) + ending.len() as u64
            && start < size
        {
            ending.extend(self.first_chunk(start..size).await?);
        }
        let footer_bytes =
            u32::from_le_bytes(*ending.first_chunk().ok_or(io::ErrorKind::InvalidData)?);
        let footer = size.saturating_sub(PARQUET_ENDING_BYTES + u64::from(footer_bytes));
        let zeros = footer..footer + declared.saturating_sub(size);
        Ok(Self { zeros, ..self })
    }

    fn at(location: Location) -> Self {
        Self {
            location,
            zeros: 0..0,
            sender: None,
        }
    }

    /// All that is read must then go to that connection, unchanged and in order.
    pub fn sent_by(self, sender: Option<&FileSender>) -> Self {
        let sender = sender.cloned();
        Self { sender, ..self }
    }

    /// `range` must lie within the object.
    pub fn read(self, range: Range<u64>) -> impl Stream<Item = io::Result<Bytes>> + Send + Sync {
        if let Location::Elsewhere(read) = &self.location {
            return SyncStream::new(read(range)).left_stream();
        }
        let chunks = stream::try_unfold((self, range), |(content, mut rest)| async move {
            if rest.is_empty() {
                return Ok(None);
            }
            let chunk = content.first_chunk(rest.clone()).await?;
            rest.start += chunk.len() as u64;
            Ok(Some((chunk, (content, rest))))
        });
        chunks.right_stream()
    }

    async fn first_chunk(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (zeros, added) = (&self.zeros, self.zeros.end - self.zeros.start);
        if zeros.contains(&range.start) {
            let length = (range.end.min(zeros.end) - range.start).min(LARGE_CHUNK as u64);
            return Ok(Bytes::from_static(&ZEROS[..length as usize]));
        }
        let range = match range.start < zeros.start {
            true => range.start..range.end.min(zeros.start),
            false => range.start - added..range.end - added,
        };
        let (file, budget) = match &self.location {
            Location::Disk { file, budget } => (Arc::clone(file), budget),
            Location::Memory(bytes) => {
                return Ok(bytes.slice(range.start as usize..range.end as usize));
            }
            Location::Elsewhere(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        if let Some(FileSender(send)) = &self.sender
            && let Some(range) = FileRange::resident(&file, &range)
        {
            return Ok(send(range));
        }
        let mut chunk = budget.chunk((range.end - range.start).try_into().unwrap_or(usize::MAX));
        if let Some(length) = read_if_resident(file.file(), chunk.room(), range.start) {
            chunk.length = length;
            return Ok(Bytes::from_owner(chunk));
        }
        blocking(move || {
            file.file().read_exact_at(chunk.room(), range.start)?;
            Ok(Bytes::from_owner(chunk))
        })
        .await
    }
}

/// Copies what the page cache has, which takes less time than to wake another thread for it. `None` if it has nothing.
#[cfg(target_os = "linux")]
fn read_if_resident(file: &File, buffer: &mut [u8], offset: u64) -> Option<usize> {
    let buffers = &mut [io::IoSliceMut::new(buffer)];
    let read = rustix::io::preadv2(file, buffers, offset, rustix::io::ReadWriteFlags::NOWAIT);
    read.ok().filter(|&length| length > 0)
}

#[cfg(not(target_os = "linux"))]
fn read_if_resident(_: &File, _: &mut [u8], _: u64) -> Option<usize> {
    None
}

/// Holds its share of the budget until the connection has sent it.
struct Chunk {
    /// Past `length` it may hold another reader's bytes.
    buffer: Vec<u8>,
    length: usize,
    loan: Option<(ReadBudget, OwnedSemaphorePermit)>,
}

impl Chunk {
    fn room(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.length]
    }
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Some((budget, _)) = &self.loan {
            let mut spare = budget.spare.lock();
            if spare.len() < MOST_SPARE_BUFFERS {
                spare.push(std::mem::take(&mut self.buffer));
            }
        }
    }
}
