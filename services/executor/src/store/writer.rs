//! The connections that write.

use std::sync::Arc;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, SqliteTransactionMode, TransactionOptions,
    TransactionTrait,
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::sql::{Result, Target, in_time};

/// With two, one commit can wait for a lock or the disk while the other runs, and batches are still large.
pub const POSTGRES_COMMITTERS: u32 = 2;

pub struct Writer {
    /// For every write but a commit of cases.
    pub pool: DatabaseConnection,
    pub committer: Committer,
}

/// Commits of cases have connections of their own, so that no slow query keeps them waiting for one.
pub enum Committer {
    Postgres(sqlx::PgPool),
    /// Every other write takes this lock too. SQLite's own makes waiters sleep, and serves them in no order.
    Sqlite(Arc<Mutex<rusqlite::Connection>>),
}

/// The right to write to SQLite. PostgreSQL needs none.
pub type Turn = Option<OwnedMutexGuard<rusqlite::Connection>>;

pub struct Transaction {
    pub open: DatabaseTransaction,
    /// It is in a lock only so that the transaction is `Sync`.
    _turn: Mutex<Turn>,
}

impl Writer {
    pub async fn begin(&self) -> Result<Transaction> {
        let (_turn, mode) = (Mutex::new(self.turn().await), Some(SqliteTransactionMode::Immediate));
        let begun =
            self.pool.begin_with_options(TransactionOptions { sqlite_transaction_mode: mode, ..Default::default() });
        Ok(Transaction { open: in_time(self.pool.get_database_backend(), begun).await?, _turn })
    }

    /// How many commits of cases may be in flight.
    pub fn committers(&self) -> usize {
        match self.committer {
            Committer::Postgres(_) => POSTGRES_COMMITTERS as usize,
            Committer::Sqlite(_) => 1,
        }
    }

    pub async fn close(&self) -> Result<()> {
        self.pool.close_by_ref().await?;
        match &self.committer {
            Committer::Postgres(pool) => pool.close().await,
            // Replacing it closes it, and the last connection to close moves the log into the database's file.
            Committer::Sqlite(connection) => *connection.lock().await = rusqlite::Connection::open_in_memory()?,
        }
        Ok(())
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        in_time(self.open.get_database_backend(), self.open.commit()).await
    }
}

impl Target for Writer {
    fn connection(&self) -> &impl ConnectionTrait {
        &self.pool
    }

    async fn turn(&self) -> Turn {
        if let Committer::Sqlite(connection) = &self.committer {
            Some(connection.clone().lock_owned().await)
        } else {
            None
        }
    }
}

impl Target for Transaction {
    fn connection(&self) -> &impl ConnectionTrait {
        &self.open
    }
}
