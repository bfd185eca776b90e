//! Counts what all logins draw from one cluster, and holds it to `fetch.bytes.per.second`.
//!
//! A reply's size is known only once it has come, so the rate is kept by waiting before the next fetch.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A fetch asks for at most this share of a second's bytes, so that concurrent ones make no large burst.
const FETCHES_PER_SECOND: u64 = 8;

pub(crate) struct Meter {
    bytes_per_second: Option<u64>,
    /// The time at which the rate allows the next fetch.
    paid_at: Mutex<Instant>,
    count: Box<Count>,
}

/// Is told of each reply's topic and bytes.
type Count = dyn Fn(&str, u64) + Send + Sync;

impl Meter {
    pub fn new(
        bytes_per_second: Option<u64>,
        count: impl Fn(&str, u64) + Send + Sync + 'static,
    ) -> Self {
        Self {
            bytes_per_second,
            paid_at: Mutex::new(Instant::now()),
            count: Box::new(count),
        }
    }

    pub fn largest_fetch(&self) -> u32 {
        self.bytes_per_second
            .and_then(|rate| (rate / FETCHES_PER_SECOND).try_into().ok())
            .unwrap_or(u32::MAX)
    }

    pub async fn wait(&self) {
        let paid_at = *self.paid_at.lock();
        if paid_at > Instant::now() {
            tokio::time::sleep_until(paid_at).await;
        }
    }

    pub fn charge(&self, topic: &str, bytes: usize) {
        (self.count)(topic, bytes as u64);
        if let Some(rate) = self.bytes_per_second {
            let mut paid_at = self.paid_at.lock();
            *paid_at =
                Instant::now().max(*paid_at) + Duration::from_secs_f64(bytes as f64 / rate as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn readers_together_keep_to_the_rate_and_idle_time_earns_nothing() {
        let meter = Meter::new(Some(1000), |_, _| {});
        tokio::time::sleep(Duration::from_secs(60)).await;
        let started = Instant::now();
        let read = async || {
            for _ in 0..10 {
                meter.charge("t", 250);
                meter.wait().await;
            }
        };
        tokio::join!(read(), read());
        assert_eq!(started.elapsed(), Duration::from_secs(5));
    }
}
