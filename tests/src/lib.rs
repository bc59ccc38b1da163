//! Starts real Casework processes for the end-to-end tests, the fault suite and the benchmarks.
//!
//! `CASEWORK_TEST_DATABASE` is a PostgreSQL URL on which each cluster makes a database of its own; without it, the store
//! is SQLite. `CASEWORK_TEST_SHAPE` is `dev` or `split`, and defaults to `split` on PostgreSQL and `dev` on SQLite.

mod client;
mod cluster;
mod collector;
mod database;
mod dynamic;
mod gate;
pub mod graph;
mod process;

use std::time::{Duration, Instant};

pub use self::client::{Client, Refused, json_in, json_out, seconds};
pub use self::cluster::{Cluster, Setup, Shape};
pub use self::collector::{Collector, Span};
pub use self::database::Database;
pub use self::dynamic::rpcs;
pub use self::gate::Gate;
pub use self::process::Process;

/// Tries until there is a value. The limit only ends a test that has failed, and no test asserts how long it took.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
