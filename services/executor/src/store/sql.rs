//! Running SQL. Every statement is written once for both databases, and a batch is one statement of fixed text.

use std::sync::OnceLock;
use std::time::Duration;

use casework_core::json;
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DbBackend, DbErr, FromQueryResult, QueryResult, Statement, TryGetableMany,
    Value,
};
use serde::Serialize;

use super::StoreError;
use super::writer::Turn;

/// How long PostgreSQL may take over anything. A connection that has gone silent would otherwise hold its caller forever.
const DEADLINE: Duration = Duration::from_secs(20);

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

/// Where a statement can run: on the readers, on the writer, or in a transaction.
pub trait Target: Sync {
    fn connection(&self) -> &impl ConnectionTrait;

    /// Waits until a statement may run.
    fn turn(&self) -> impl Future<Output = Turn> + Send {
        async { None }
    }
}

impl Target for DatabaseConnection {
    fn connection(&self) -> &impl ConnectionTrait {
        self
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
        Sql { text: Text::Batch(self), values: vec![json::text(&Vec::from_iter(rows)).into()] }
    }

    fn render(&self, backend: DbBackend) -> String {
        let column = |(at, column): (usize, &str)| {
            let (name, kind) = column.trim().split_once(' ').unwrap_or((column.trim(), "TEXT"));
            format!("CAST(value ->> {at} AS {kind}) AS {name}")
        };
        let columns: Vec<_> = self.columns.split(',').enumerate().map(column).collect();
        let source = match backend {
            DbBackend::Postgres => "jsonb_array_elements(CAST($1 AS jsonb))",
            _ => "jsonb_each($1)",
        };
        dialect(self.template, backend).replace("{rows}", &format!("(SELECT {} FROM {source})", columns.join(", ")))
    }

    fn text(&self, backend: DbBackend) -> &str {
        self.texts[usize::from(backend == DbBackend::Postgres)].get_or_init(|| self.render(backend))
    }
}

/// Fills in the few things that the two databases spell differently.
pub fn dialect(template: &str, backend: DbBackend) -> String {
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
    pub async fn run(self, db: &impl Target) -> Result<u64> {
        let Some(statement) = self.statement(db) else { return Ok(0) };
        let _turn = db.turn().await;
        Ok(in_time(statement.db_backend, db.connection().execute_raw(statement)).await?.rows_affected())
    }

    /// The rows, as structs whose fields are named like the columns.
    pub async fn rows<Row: FromQueryResult>(self, db: &impl Target) -> Result<Vec<Row>> {
        self.query(db).await?.iter().map(|row| Ok(Row::from_query_result(row, "")?)).collect()
    }

    /// The rows, as single values or tuples.
    pub async fn tuples<Row: TryGetableMany>(self, db: &impl Target) -> Result<Vec<Row>> {
        self.query(db).await?.iter().map(|row| Ok(row.try_get_many_by_index()?)).collect()
    }

    pub async fn first<Row: TryGetableMany>(self, db: &impl Target) -> Result<Option<Row>> {
        Ok(self.tuples(db).await?.into_iter().next())
    }

    async fn query(self, db: &impl Target) -> Result<Vec<QueryResult>> {
        let Some(statement) = self.statement(db) else { return Ok(Vec::new()) };
        let _turn = db.turn().await;
        in_time(statement.db_backend, db.connection().query_all_raw(statement)).await
    }

    fn statement(self, db: &impl Target) -> Option<Statement> {
        let backend = db.connection().get_database_backend();
        let text = match self.text {
            Text::Plain(text) if text.contains('{') => dialect(&text, backend),
            Text::Plain(text) => text,
            Text::Batch(_) if matches!(&self.values[0], Value::String(Some(rows)) if rows == "[]") => return None,
            Text::Batch(batch) => batch.text(backend).to_owned(),
        };
        Some(Statement::from_sql_and_values(backend, text, self.values))
    }
}

pub async fn in_time<T>(backend: DbBackend, work: impl Future<Output = std::result::Result<T, DbErr>>) -> Result<T> {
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
