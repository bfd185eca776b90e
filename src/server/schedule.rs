//! Decides when the settings are read again.
//!
//! A file that is caught half-written is often valid TOML, and looks just like an edit that removes users. So a changed
//! file is read only once it has stayed the same for a while.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;

/// A changed file is taken to be whole once it has stood still for this long.
const QUIET_TIME: Duration = Duration::from_secs(1);
/// A file that never stands still is read after this long, since a change must count within 2 s.
const MAX_DELAY: Duration = Duration::from_millis(1500);
/// An unchanged file is read again this often, for the sake of the secrets and stores that it points at.
const REREAD_INTERVAL: Duration = Duration::from_secs(30);

/// Differs whenever the file has been written or replaced. A file that is absent has none.
pub(super) type Version = Option<(u64, u64, i64, i64)>;

pub(super) async fn version(file: &Path) -> Version {
    let metadata = tokio::fs::metadata(file).await.ok()?;
    Some((
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ))
}

pub(super) struct Schedule<V> {
    /// That of the files.
    version: V,
    due: Instant,
    /// When the first change since the last reading was seen.
    changed: Option<Instant>,
}

impl<V: Copy + PartialEq> Schedule<V> {
    /// The first reading is soon, since the file may have changed while the gateway was starting.
    pub fn new(version: V, now: Instant) -> Self {
        Self {
            version,
            due: now + QUIET_TIME,
            changed: None,
        }
    }

    pub fn is_due(&mut self, version: V, now: Instant) -> bool {
        if version != self.version {
            let changed = *self.changed.get_or_insert(now);
            self.version = version;
            self.due = (now + QUIET_TIME).min(changed + MAX_DELAY);
        }
        now >= self.due
    }

    /// Tells whether a reading that has just ended is to count, given the file's version after it.
    pub fn accept(&mut self, version: V, now: Instant) -> bool {
        let read = self.version;
        if !self.is_due(version, now) {
            return false;
        }
        // The version is the one from before the reading, so that a change during it is read too.
        *self = Self {
            version: read,
            due: now + REREAD_INTERVAL,
            changed: None,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which a reading counts, in the first 40 s of a file that is written at `writes`.
    /// A reading takes 10 ms.
    fn readings(writes: &[u64]) -> Vec<u64> {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let version = |ms| writes.partition_point(|write| *write <= ms);
        let mut schedule = Schedule::new(version(0), start);
        (100..40_000)
            .step_by(100)
            .filter(|&ms| {
                schedule.is_due(version(ms), at(ms))
                    && schedule.accept(version(ms + 10), at(ms + 10))
            })
            .collect()
    }

    #[test]
    fn an_unchanged_file_is_read_soon_and_then_seldom() {
        assert_eq!(readings(&[]), [1000, 31_100]);
    }

    #[test]
    fn a_file_is_read_only_once_its_writer_has_finished() {
        assert_eq!(readings(&[5000])[..2], [1000, 6000]);
        assert_eq!(readings(&[5000, 5400])[..2], [1000, 6400]);
        assert_eq!(readings(&[5000, 5900])[..2], [1000, 6500]);
    }

    #[test]
    fn a_reading_that_a_writer_cut_into_does_not_count() {
        assert_eq!(readings(&[31_105]), [1000, 32_200]);
    }

    #[test]
    fn every_write_counts_within_two_seconds_however_often_the_file_is_written() {
        for interval in [1, 7, 100, 333, 999, 1005, 1505] {
            let writes: Vec<u64> = (2000..20_000).step_by(interval).collect();
            let readings = readings(&writes);
            for write in writes {
                let in_time = write..write + 1800;
                assert!(
                    readings.iter().any(|at| in_time.contains(at)),
                    "{write}, every {interval} ms"
                );
            }
        }
    }
}
