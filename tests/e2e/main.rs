//! The product from outside: real processes, a real store, and the clients that users have.

mod assignment;
mod cases;
mod durability;
mod erasure;
mod events;
mod feed;
mod hooks;
mod identity;
mod jobs;
mod memory;
mod migration;
mod permissions;
mod proposals;
mod search;
mod shutdown;
mod surfaces;
mod tasks;
mod tracing;
mod tutorial;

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
