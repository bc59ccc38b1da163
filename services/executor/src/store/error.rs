//! How the store fails, and what each failure says about whether anything was written.

use casework_service::Failure;
use rusqlite::ffi;
use sea_orm::{DbErr, RuntimeErr};
use sqlx::postgres::PgDatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Pooled(#[from] DbErr),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// On PostgreSQL this comes as `serialization_failure`.
    #[error("a guard of the commit failed")]
    GuardFailed,
}

/// The database's own name for a failure.
enum Code {
    Postgres(String),
    /// An extended result code.
    Sqlite(i32),
}

impl StoreError {
    /// Whether the database undid the commit because of a row in it, so that other rows might still go in.
    pub fn is_rejection(&self) -> bool {
        match self.code() {
            // The classes for data, constraints, rollbacks and limits.
            Some(Code::Postgres(code)) => ["22", "23", "40", "54"].iter().any(|class| code.starts_with(class)),
            Some(Code::Sqlite(code)) => [ffi::SQLITE_TOOBIG, ffi::SQLITE_CONSTRAINT].contains(&(code & 0xff)),
            None => matches!(self, Self::GuardFailed),
        }
    }

    /// Whether another transaction got there first: a guard failed, a unique key is taken, or the two deadlocked.
    pub fn is_lost_race(&self) -> bool {
        match self.code() {
            Some(Code::Postgres(code)) => ["40001", "23505", "40P01"].contains(&&*code),
            Some(Code::Sqlite(code)) => {
                [ffi::SQLITE_CONSTRAINT_PRIMARYKEY, ffi::SQLITE_CONSTRAINT_UNIQUE].contains(&code)
            }
            None => matches!(self, Self::GuardFailed),
        }
    }

    /// Whether a commit surely did not happen: it was never sent or begun, it timed out in PostgreSQL, or the disk is full.
    pub fn wrote_nothing(&self) -> bool {
        match self.code() {
            Some(Code::Postgres(code)) => ["57014", "53100"].contains(&&*code),
            Some(Code::Sqlite(code)) => [ffi::SQLITE_BUSY, ffi::SQLITE_FULL].contains(&(code & 0xff)),
            None => matches!(self, Self::Pooled(DbErr::Conn(_))),
        }
    }

    fn code(&self) -> Option<Code> {
        match self {
            Self::Pooled(DbErr::Exec(RuntimeErr::SqlxError(error))) => {
                Some(Code::Postgres(error.as_database_error()?.try_downcast_ref::<PgDatabaseError>()?.code().into()))
            }
            Self::Sqlite(error) => Some(Code::Sqlite(error.sqlite_error()?.extended_code)),
            _ => None,
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(format!("the store failed: {error}"))
    }
}
