//! The product from outside: real processes, a real store, and the clients that users have.

mod cases;
mod durability;
mod erasure;
mod events;
mod feed;
mod jobs;
mod migration;
mod search;
mod tasks;

use casework_tests::{Client, Cluster, Setup};

fn setup() -> Setup {
    Setup::new(env!("CARGO_BIN_EXE_casework"))
}

/// A cluster with no authentication, and an admin's client of it.
async fn started() -> (Cluster, Client) {
    let cluster = setup().start().await;
    let client = cluster.client();
    (cluster, client)
}
