//! An empty store for one cluster, and a way to look into it from outside.

use std::path::Path;

use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, Statement, TryGetableMany};

pub struct Database {
    pub url: String,
    /// For PostgreSQL: the server's URL, and the name of the database that was made on it.
    made: Option<(String, String)>,
}

async fn connect(url: &str) -> DatabaseConnection {
    let mut options = ConnectOptions::new(url);
    options.max_connections(1).sqlx_logging(false);
    sea_orm::Database::connect(options).await.expect("the test database is reachable")
}

impl Database {
    /// A new database on this PostgreSQL server, or with none, a SQLite file in the folder.
    pub async fn create(server: Option<&str>, folder: &Path) -> Self {
        let Some(server) = server else {
            return Self { url: format!("sqlite://{}", folder.join("casework.db").display()), made: None };
        };
        let name = format!("casework_test_{:016x}", fastrand::u64(..));
        connect(server).await.execute_unprepared(&format!("CREATE DATABASE {name}")).await.unwrap();
        // A `dbname` parameter overrides the URL's path.
        let url = format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' });
        Self { url, made: Some((server.to_owned(), name)) }
    }

    pub fn is_postgres(&self) -> bool {
        self.made.is_some()
    }

    /// Runs a statement, and returns how many rows it changed.
    pub async fn execute(&self, sql: &str) -> u64 {
        connect(&self.url).await.execute_unprepared(sql).await.unwrap().rows_affected()
    }

    /// The rows of a query, as single values or tuples.
    pub async fn query<Row: TryGetableMany>(&self, sql: &str) -> Vec<Row> {
        let connection = connect(&self.url).await;
        let rows =
            connection.query_all_raw(Statement::from_string(connection.get_database_backend(), sql)).await.unwrap();
        rows.iter().map(|row| row.try_get_many_by_index().unwrap()).collect()
    }

    pub async fn count(&self, rows: &str) -> i64 {
        self.query(&format!("SELECT count(*) FROM {rows}")).await[0]
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some((server, name)) = self.made.take() else { return };
        // The caller's runtime can't be blocked on from inside, so this gets one of its own.
        let dropped = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                connect(&server).await.execute_unprepared(&format!("DROP DATABASE {name} WITH (FORCE)")).await.is_ok()
            })
        });
        dropped.join().ok();
    }
}
