//! A commit on SQLite: prepared statements, row by row, on a connection of its own. Through sqlx each statement would
//! change threads twice, and rows that travel as JSON cost more to unpack than to store.

use std::sync::{Arc, LazyLock};

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use sea_orm::{DbBackend, DbErr};
use tokio::sync::Mutex;

use super::Contents;
use super::cell::Cell;
use super::steps::{STEPS, Step};
use crate::store::{StoreError, sql};

/// Each step's statement, and how many cells make a row. Any failure undoes the whole transaction, so `OR FAIL` only
/// spares SQLite a journal for each statement.
static STATEMENTS: LazyLock<Vec<(String, usize)>> = LazyLock::new(|| {
    let statement = |step: &Step| {
        let text = step.statement(DbBackend::Sqlite, |at, _| format!("?{}", at + 1));
        (text.replace("{from}", "").replace("{using}", "").replace("INSERT", "INSERT OR FAIL"), step.width())
    };
    STEPS.iter().map(statement).collect()
});

pub(super) async fn commit(connection: &Arc<Mutex<Connection>>, contents: Contents) -> sql::Result<()> {
    let connection = connection.clone().lock_owned().await;
    let committed = tokio::task::spawn_blocking(move || {
        let committed = transact(&connection, &contents);
        // Some errors end the transaction themselves.
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        committed
    });
    committed.await.map_err(|error| DbErr::Custom(error.to_string()))?
}

fn transact(connection: &Connection, contents: &Contents) -> sql::Result<()> {
    let (cells, bounds) = contents.cells();
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    for ((step, (text, width)), bounds) in STEPS.iter().zip(&*STATEMENTS).zip(bounds.windows(2)) {
        let given = &cells[bounds[0]..bounds[1]];
        if given.is_empty() {
            continue;
        }
        let mut statement = connection.prepare_cached(text)?;
        for row in given.chunks(*width) {
            if statement.execute(params_from_iter(row))? != 1 && step.is_guard {
                return Err(StoreError::GuardFailed);
            }
        }
    }
    Ok(connection.prepare_cached("COMMIT")?.execute([]).map(drop)?)
}

impl ToSql for Cell<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Number(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        }))
    }
}
