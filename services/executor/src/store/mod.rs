//! The store: SQLite or PostgreSQL behind one set of statements. It knows rows, and nothing of the rules of a case.

mod cases;
mod clock;
mod commit;
mod connect;
mod entry;
mod error;
mod events;
mod history;
mod migrations;
mod notify;
mod obligations;
mod purge;
mod queues;
mod search;
mod silence;
mod sql;
mod statistics;
mod wakes;
mod workflows;
mod write;
mod writer;

use std::fs::File;
use std::sync::atomic::AtomicI64;

use sea_orm::DatabaseConnection;

pub use self::cases::{CaseRow, Stamp, Summary};
pub use self::clock::{Clock, micros, time};
pub use self::commit::Committed;
pub use self::connect::Location;
pub use self::entry::Entry;
pub use self::error::StoreError;
pub use self::events::{EventRow, NewEvent, SubscriberCursor};
pub use self::history::{FeedCursor, FirstRequest};
pub use self::obligations::{Kind, Row, RowChanges, Topic};
pub use self::purge::PurgeRow;
pub use self::queues::{InboxCursor, LeasedRow, MAX_LEASE};
pub use self::search::{Filter, FoundCase};
pub use self::wakes::{Agenda, Due};
pub use self::workflows::VersionRow;
pub use self::write::{Lease, Write, WrittenEntry};
use self::writer::Writer;

pub struct Store {
    writer: Writer,
    /// On PostgreSQL this is the writer's pool too.
    reader: DatabaseConnection,
    pub clock: Clock,
    /// A secret that all replicas share, for signing the read tokens of hooks.
    pub signing_key: String,
    /// On PostgreSQL, what is added to a transaction's id to give its place in the feed. On SQLite, the last place.
    feed_base: AtomicI64,
    /// Held while a SQLite store is open.
    lock: Option<File>,
}

impl Store {
    /// Whether no other process writes to the store, so that what this one last wrote is what it holds.
    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }

    /// How many commits may be in flight.
    pub fn committers(&self) -> usize {
        self.writer.committers()
    }

    pub async fn close(&self) {
        let closed = async {
            self.reader.close_by_ref().await?;
            self.writer.close().await
        };
        if let Ok(Err(error)) = tokio::time::timeout(std::time::Duration::from_secs(4), closed).await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }
}
