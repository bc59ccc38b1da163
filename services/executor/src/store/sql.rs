//! Running SQL. Every statement is written once for both databases, and a batch is one statement of fixed text.

use std::sync::OnceLock;
use std::time::Duration;

use casework_core::json;
use casework_service::Failure;
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, FromQueryResult, QueryResult,
    RuntimeErr, SqliteTransactionMode, Statement, TransactionOptions, TransactionTrait, TryGetableMany, Value,
};
use serde::Serialize;

use super::procedure::GUARD_FAILED;

/// How long PostgreSQL may take over anything. A connection that has gone silent would otherwise hold its caller forever.
const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(#[from] DbErr);

pub type Result<T> = std::result::Result<T, StoreError>;

/// A statement with its values.
pub struct Sql {
    text: Text,
    values: Vec<Value>,
}

enum Text {
    Plain(String),
    Batch(&'static Batch),
}

/// A statement over many rows, which travel as one JSON array in `$1`. Its text says `{rows}` for them as a table.
pub struct Batch {
    /// Such as `tenant, key BIGINT`. A column with no type is text.
    columns: &'static str,
    template: &'static str,
    texts: [OnceLock<String>; 2],
}

/// A batch's rows as a JSON array, and how many they are.
pub struct Rows(pub String, pub usize);

impl Rows {
    pub fn of<Row: Serialize>(rows: impl IntoIterator<Item = Row>) -> Self {
        let rows: Vec<Row> = rows.into_iter().collect();
        Self(json::text(&rows), rows.len())
    }
}

pub fn sql(text: impl Into<String>) -> Sql {
    Sql { text: Text::Plain(text.into()), values: Vec::new() }
}

impl Batch {
    pub const fn new(columns: &'static str, template: &'static str) -> Self {
        Self { columns, template, texts: [OnceLock::new(), OnceLock::new()] }
    }

    /// Each row is a tuple in the order of the columns.
    pub fn over<Row: Serialize>(&'static self, rows: impl IntoIterator<Item = Row>) -> Sql {
        Sql { text: Text::Batch(self), values: vec![Rows::of(rows).0.into()] }
    }

    /// The statement, with its rows taken from this expression.
    pub fn render(&self, backend: DbBackend, rows: &str) -> String {
        let column = |(at, column): (usize, &str)| {
            let (name, kind) = column.trim().split_once(' ').unwrap_or((column.trim(), "TEXT"));
            format!("CAST(value ->> {at} AS {kind}) AS {name}")
        };
        let columns: Vec<_> = self.columns.split(',').enumerate().map(column).collect();
        let source = match backend {
            DbBackend::Postgres => format!("jsonb_array_elements(CAST({rows} AS jsonb))"),
            _ => format!("jsonb_each({rows})"),
        };
        dialect(self.template, backend).replace("{rows}", &format!("(SELECT {} FROM {source})", columns.join(", ")))
    }

    fn text(&self, backend: DbBackend) -> &str {
        self.texts[usize::from(backend == DbBackend::Postgres)].get_or_init(|| self.render(backend, "$1"))
    }
}

/// Fills in the few things that the two databases spell differently.
fn dialect(template: &str, backend: DbBackend) -> String {
    let words = match backend {
        DbBackend::Postgres => [
            ("{skip locked}", "FOR UPDATE SKIP LOCKED"),
            ("{transaction id}", "CAST(CAST(pg_current_xact_id() AS TEXT) AS BIGINT)"),
        ],
        // SQLite has one writer, so nothing is ever locked by another and commits need no id to order them.
        _ => [("{skip locked}", ""), ("{transaction id}", "0")],
    };
    words.iter().fold(template.to_owned(), |text, (word, spelling)| text.replace(word, spelling))
}

impl Sql {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Binds the next value, and appends this text with each `?` standing for it.
    pub fn and(mut self, clause: &str, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        let clause = clause.replace('?', &format!("${}", self.values.len()));
        self.push(&clause)
    }

    pub fn push(mut self, more: &str) -> Self {
        if let Text::Plain(text) = &mut self.text {
            text.extend([" ", more]);
        }
        self
    }

    /// Runs the statement and returns how many rows it changed. A batch of no rows is not sent.
    pub async fn run(self, db: &impl ConnectionTrait) -> Result<u64> {
        let Some(statement) = self.statement(db) else { return Ok(0) };
        Ok(in_time(statement.db_backend, db.execute_raw(statement)).await?.rows_affected())
    }

    /// The rows, as structs whose fields are named like the columns.
    pub async fn rows<Row: FromQueryResult>(self, db: &impl ConnectionTrait) -> Result<Vec<Row>> {
        self.query(db).await?.iter().map(|row| Ok(Row::from_query_result(row, "")?)).collect()
    }

    /// The rows, as single values or tuples.
    pub async fn tuples<Row: TryGetableMany>(self, db: &impl ConnectionTrait) -> Result<Vec<Row>> {
        self.query(db).await?.iter().map(|row| Ok(row.try_get_many_by_index()?)).collect()
    }

    pub async fn first<Row: TryGetableMany>(self, db: &impl ConnectionTrait) -> Result<Option<Row>> {
        Ok(self.tuples(db).await?.into_iter().next())
    }

    async fn query(self, db: &impl ConnectionTrait) -> Result<Vec<QueryResult>> {
        let Some(statement) = self.statement(db) else { return Ok(Vec::new()) };
        in_time(statement.db_backend, db.query_all_raw(statement)).await
    }

    fn statement(self, db: &impl ConnectionTrait) -> Option<Statement> {
        let backend = db.get_database_backend();
        let text = match self.text {
            Text::Plain(text) if text.contains('{') => dialect(&text, backend),
            Text::Plain(text) => text,
            Text::Batch(_) if matches!(&self.values[0], Value::String(Some(rows)) if rows == "[]") => return None,
            Text::Batch(batch) => batch.text(backend).to_owned(),
        };
        Some(Statement::from_sql_and_values(backend, text, self.values))
    }
}

pub async fn begin(writer: &DatabaseConnection) -> Result<DatabaseTransaction> {
    let options =
        TransactionOptions { sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate), ..Default::default() };
    in_time(writer.get_database_backend(), writer.begin_with_options(options)).await
}

pub async fn commit(transaction: DatabaseTransaction) -> Result<()> {
    in_time(transaction.get_database_backend(), transaction.commit()).await
}

async fn in_time<T>(backend: DbBackend, work: impl Future<Output = std::result::Result<T, DbErr>>) -> Result<T> {
    // SQLite's thread would go on with a statement that was given up, and write behind the back of the cache.
    if backend == DbBackend::Sqlite {
        return Ok(work.await?);
    }
    let late = |_| {
        super::silence::note();
        DbErr::Custom(format!("no reply within {DEADLINE:?}"))
    };
    Ok(tokio::time::timeout(DEADLINE, work).await.map_err(late)??)
}

impl StoreError {
    /// Whether the database undid the statement because of a row in it, so that other rows might still go in.
    pub fn is_rejection(&self) -> bool {
        self.code().is_some_and(|code| match code.len() {
            // PostgreSQL's classes for data, constraints, rollbacks and limits.
            5 => ["22", "23", "40", "54"].contains(&&code[..2]),
            // The low byte of SQLite's code is `SQLITE_TOOBIG` or `SQLITE_CONSTRAINT`.
            _ => code.parse().is_ok_and(|code: u32| [18, 19].contains(&(code & 0xff))),
        })
    }

    /// Whether another transaction got there first: a guard failed, a unique key is taken, or the two deadlocked.
    pub fn is_lost_race(&self) -> bool {
        matches!(self.0.sql_err(), Some(sea_orm::SqlErr::UniqueConstraintViolation(_)))
            || self.code().is_some_and(|code| code == "40P01" || GUARD_FAILED.contains(&&*code))
    }

    /// Whether a statement that commits by itself surely did not: it was never sent, it timed out in PostgreSQL, or
    /// the disk is full.
    pub fn wrote_nothing(&self) -> bool {
        matches!(self.0, DbErr::ConnectionAcquire(_) | DbErr::Conn(_))
            || self.code().is_some_and(|code| ["57014", "53100", "13"].contains(&&*code))
    }

    fn code(&self) -> Option<String> {
        let (DbErr::Exec(RuntimeErr::SqlxError(error)) | DbErr::Query(RuntimeErr::SqlxError(error))) = &self.0 else {
            return None;
        };
        Some(error.as_database_error()?.code()?.into_owned())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(format!("the store failed: {error}"))
    }
}
