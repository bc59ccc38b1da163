//! The store's clock, which all replicas share, read without a query each time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use jiff::Timestamp;

use super::Store;
use super::sql::{Result, sql};

pub(super) const POSTGRES_NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)";

/// On SQLite it is this machine's clock. On PostgreSQL it is the server's as last read, plus the time since then, so it
/// may be a round trip behind the server but is never ahead.
pub struct Clock {
    /// An instant here, and what the server's clock said at it.
    server: Option<(Instant, AtomicI64)>,
    last_tick: AtomicI64,
}

impl Clock {
    pub(super) fn new(of_server: bool) -> Self {
        Self { server: of_server.then(|| (Instant::now(), AtomicI64::new(0))), last_tick: AtomicI64::new(0) }
    }

    pub fn micros(&self) -> i64 {
        match &self.server {
            Some((origin, at_origin)) => at_origin.load(Relaxed) + origin.elapsed().as_micros() as i64,
            None => Timestamp::now().as_microsecond(),
        }
    }

    pub fn now(&self) -> Timestamp {
        time(self.micros())
    }

    /// The time, but later than any that this method has given before.
    pub fn tick(&self) -> i64 {
        let now = self.micros();
        let next = |last: i64| now.max(last + 1);
        self.last_tick.fetch_update(Relaxed, Relaxed, |last| Some(next(last))).map_or(now, next)
    }
}

impl Store {
    /// Reads the store's clock exactly, and sets [`Clock`] by it.
    pub async fn read_clock(&self) -> Result<i64> {
        let Some((origin, at_origin)) = &self.clock.server else { return Ok(self.clock.tick()) };
        let asked = origin.elapsed().as_micros() as i64;
        let now: i64 = sql(format!("SELECT {POSTGRES_NOW}")).first(&self.reader).await?.unwrap_or_default();
        let answered = origin.elapsed().as_micros() as i64;
        // The server read its clock between the two instants. A setting that agrees with that is kept, so that a slow
        // reply never makes the clock worse.
        let known = at_origin.load(Relaxed);
        if !(now - answered..=now - asked).contains(&known) {
            at_origin.store(now - answered, Relaxed);
        }
        Ok(now)
    }
}

/// A time as the store keeps it. It is rounded up, so that nothing is woken before its time.
pub fn micros(time: Timestamp) -> i64 {
    time.as_microsecond() + i64::from(time.subsec_nanosecond() % 1000 > 0)
}

pub fn time(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX)
}
