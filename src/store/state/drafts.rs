//! Files that are being written, on the cache's disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::{NamedTempFile, SpooledTempFile};
use xxhash_rust::xxh3::Xxh3;

use super::cache::Cache;
use super::entries::Digest;
use super::folder::StateFolder;

/// A file that is being written has the cache make room for this much at a time, or for one larger write.
const ROOM_STEP: u64 = 1 << 20;

#[derive(Clone)]
pub(in crate::store) struct Drafts {
    folder: Arc<StateFolder>,
    cache: Arc<Cache>,
}

impl Drafts {
    pub(super) fn new(folder: &Arc<StateFolder>, cache: &Arc<Cache>) -> Self {
        Self {
            folder: Arc::clone(folder),
            cache: Arc::clone(cache),
        }
    }

    /// A new file that refuses to grow past `limit`, and vanishes unless the cache keeps it. This blocks.
    pub fn create(&self, limit: u64) -> io::Result<Draft> {
        self.folder.restore_cache_dirs()?;
        Ok(Draft {
            file: NamedTempFile::new_in(self.folder.drafts_dir())?,
            room: self.room(),
            hasher: Xxh3::new(),
            size: 0,
            limit,
            gauge: SizeGauge::default(),
        })
    }

    pub fn scratch(&self) -> Scratch {
        Scratch {
            file: tempfile::spooled_tempfile_in(0, self.folder.drafts_dir()),
            folder: Arc::clone(&self.folder),
            room: self.room(),
        }
    }

    fn room(&self) -> Room {
        Room {
            cache: Arc::clone(&self.cache),
            left: 0,
        }
    }
}

/// Keeps a growing file from filling a disk that is smaller than `cache.bytes`.
struct Room {
    cache: Arc<Cache>,
    left: u64,
}

impl Room {
    fn take(&mut self, bytes: usize) {
        let bytes = bytes as u64;
        if bytes > self.left {
            self.left = bytes.max(ROOM_STEP);
            self.cache.make_room(self.left);
        }
        self.left -= bytes;
    }
}

/// A nameless file, which is made only when it is first written to.
pub(in crate::store) struct Scratch {
    file: SpooledTempFile,
    folder: Arc<StateFolder>,
    room: Room,
}

impl Scratch {
    pub fn into_file(mut self) -> io::Result<File> {
        self.create()?;
        self.file.into_file()
    }

    fn create(&mut self) -> io::Result<()> {
        if !self.file.is_rolled() {
            self.folder.restore_cache_dirs()?;
        }
        self.file.roll()
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.create()?;
        self.room.take(bytes.len());
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Scratch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for Scratch {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

pub(in crate::store) struct Draft {
    pub(super) file: NamedTempFile,
    room: Room,
    hasher: Xxh3,
    size: u64,
    limit: u64,
    gauge: SizeGauge,
}

/// Shows a draft's size while a writer owns the draft.
#[derive(Clone, Default)]
pub(in crate::store) struct SizeGauge(Arc<AtomicU64>);

impl SizeGauge {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Why a [`Draft`] refused a write.
#[derive(Debug, thiserror::Error)]
#[error("the file would grow to {size} bytes")]
pub(in crate::store) struct Overgrown {
    pub size: u64,
}

impl Draft {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn gauge(&self) -> SizeGauge {
        self.gauge.clone()
    }

    pub fn digest(&self) -> Digest {
        Digest {
            size: self.size,
            hash: self.hasher.digest128(),
        }
    }

    pub fn into_file(self) -> File {
        self.file.into_file()
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.size + bytes.len() as u64;
        if size > self.limit {
            return Err(io::Error::other(Overgrown { size }));
        }
        self.room.take(bytes.len());
        // Not through the `NamedTempFile`, whose errors would show clients the state folder's path.
        self.file.as_file().write_all(bytes)?;
        self.hasher.update(bytes);
        self.size = size;
        self.gauge.0.store(size, Ordering::Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
