//! Opening a store, and bringing its schema up to date.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use sea_orm::{DatabaseConnection, SqlxPostgresConnector, SqlxSqliteConnector};
use sea_orm_migration::MigratorTrait;
use sqlx::pool::PoolConnectionMetadata;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor};

use super::commit::postgres_function;
use super::history::NEXT_TRANSACTION_ID;
use super::migrations::Migrator;
use super::sql::sql;
use super::writer::{Committer, POSTGRES_COMMITTERS, Writer};
use super::{Clock, Store, silence};

/// Every statement here goes from a few known keys to their rows. The planner can't see how few rows a batch has, and
/// while a table is young it would choose a scan and keep that plan as the table grows, so it is left no such choice,
/// and is told that every row which it looks at is dear.
/// A replica that is paused inside a transaction loses its locks after a few seconds.
/// LZ4 compresses a large case in a fifth of the time that the default takes.
const POSTGRES_SESSION: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_sort = off; SET cpu_tuple_cost = 1; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
    SET statement_timeout = '15s'; SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed'; SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)";

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const SQLITE_READERS: u32 = 3;

/// A connection that has been idle for longer is tested first. If the server has closed it meanwhile, a commit sent on
/// it would have an unknown outcome.
const TRUSTED: Duration = Duration::from_millis(100);

const SQLITE_PRAGMAS: [(&str, &str); 7] = [
    ("journal_mode", "wal"),
    ("synchronous", "full"),
    // What a purge erases must not stay readable in the file's free space.
    ("secure_delete", "on"),
    // Without this, a flush on macOS stops at the disk's cache.
    ("fullfsync", "on"),
    ("temp_store", "memory"),
    ("wal_autocheckpoint", "4000"),
    ("journal_size_limit", "67108864"),
];

/// Where a store is.
#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl Location {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        // The URL is not repeated in an error, since it may hold a password.
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self::Postgres(Box::new(url.parse().context("the PostgreSQL URL is not valid")?)))
            }
            Some(("sqlite", rest)) if rest.contains(":memory:") || rest.contains("mode=memory") => {
                bail!("a store in memory would lose acknowledged commands; give a file, as in sqlite://casework.db")
            }
            Some(("sqlite", _)) => Ok(Self::Sqlite(url.parse::<SqliteConnectOptions>()?.get_filename().to_owned())),
            _ => bail!("the database URL must begin with postgres:// or sqlite://"),
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => write!(out, "SQLite at {}", path.display()),
            Self::Postgres(at) => write!(
                out,
                "PostgreSQL at {}:{}/{}",
                at.get_host(),
                at.get_port(),
                at.get_database().unwrap_or_default()
            ),
        }
    }
}

impl Store {
    pub async fn open(location: &Location, connections: u32) -> anyhow::Result<Self> {
        let opened = async {
            let ((writer, reader), lock) = match location {
                Location::Sqlite(path) => {
                    let lock = lock_sqlite(path)?;
                    (sqlite(path).await?, Some(lock))
                }
                Location::Postgres(options) => (postgres(options, connections).await?, None),
            };
            let (signing_key, feed_base) = prepare(&writer, lock.is_none()).await?;
            let store = Self {
                writer,
                reader,
                clock: Clock::new(lock.is_none()),
                signing_key,
                feed_base: AtomicI64::new(feed_base),
                lock,
            };
            store.read_clock().await?;
            anyhow::Ok(store)
        };
        opened.await.with_context(|| format!("cannot open {location}"))
    }
}

/// Creates the database for its owner alone, and takes the lock that keeps a second process out.
fn lock_sqlite(path: &Path) -> anyhow::Result<File> {
    let private = |path: &Path| File::options().create(true).append(true).mode(0o600).open(path);
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(Path::new("")))?;
    private(path)?;
    let lock = private(&path.canonicalize()?.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => bail!(
            "another Casework process has it open. Stop that one, give another --data, or use PostgreSQL for replicas"
        ),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

async fn sqlite(path: &Path) -> anyhow::Result<(Writer, DatabaseConnection)> {
    let mut options = SqliteConnectOptions::new().filename(path).disable_statement_logging();
    let committer = rusqlite::Connection::open(path.canonicalize()?)?;
    for (name, value) in SQLITE_PRAGMAS {
        committer.pragma_update(None, name, value)?;
        options = options.pragma(name, value);
    }
    let pool = async |connections| {
        let pool = SqlitePoolOptions::new().test_before_acquire(false).idle_timeout(None).max_lifetime(None);
        let pool = pool.max_connections(connections).connect_with(options.clone()).await;
        pool.map(SqlxSqliteConnector::from_sqlx_sqlite_pool)
    };
    let committer = Committer::Sqlite(Arc::new(committer.into()));
    Ok((Writer { pool: pool(1).await?, committer }, pool(SQLITE_READERS).await?))
}

async fn postgres(options: &PgConnectOptions, connections: u32) -> anyhow::Result<(Writer, DatabaseConnection)> {
    // pgbouncer refuses `extra_float_digits` at start-up, and no column here is a float.
    let options = options.clone().application_name("casework").extra_float_digits(None).disable_statement_logging();
    // A pool reports only that it timed out, so one plain connection finds the cause of a wrong URL.
    let mut probe = tokio::time::timeout(ACQUIRE_TIMEOUT, options.connect()).await.context("it does not answer")??;
    let for_commits: Arc<str> = format!("{POSTGRES_SESSION}; {}", postgres_function()).into();
    set_up(&mut probe, for_commits.clone()).await?;
    probe.close().await?;
    let pool = |most, session: Arc<str>| {
        PgPoolOptions::new()
            .max_connections(most)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, about| Box::pin(is_fit(connection, about)))
            .after_release(|_, about| Box::pin(async move { Ok(silence::spares(&about)) }))
            .after_connect(move |connection, _| Box::pin(set_up(connection, session.clone())))
            .connect_lazy_with(options.clone())
    };
    let committer = Committer::Postgres(pool(POSTGRES_COMMITTERS, for_commits));
    // One more connection, outside both pools, listens for notifications.
    let pool = pool(connections - POSTGRES_COMMITTERS - 1, POSTGRES_SESSION.into());
    let pool = SqlxPostgresConnector::from_sqlx_postgres_pool(pool);
    Ok((Writer { pool: pool.clone(), committer }, pool))
}

async fn is_fit(connection: &mut PgConnection, about: PoolConnectionMetadata) -> sqlx::Result<bool> {
    if !silence::spares(&about) {
        return Ok(false);
    }
    if about.idle_for < TRUSTED {
        return Ok(true);
    }
    let answer = tokio::time::timeout(ACQUIRE_TIMEOUT / 2, connection.ping()).await;
    Ok(matches!(answer.inspect_err(|_| silence::note()), Ok(Ok(()))))
}

async fn set_up(connection: &mut PgConnection, statements: Arc<str>) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(statements)).await.map(drop)
}

/// Migrates, and returns the signing key and the feed's base. Replicas that start together take turns.
async fn prepare(writer: &Writer, postgres: bool) -> anyhow::Result<(String, i64)> {
    let transaction = writer.begin().await?;
    if postgres {
        sql("SET LOCAL statement_timeout = 0").run(&transaction).await?;
        sql("SELECT pg_advisory_xact_lock(hashtext('casework migrations'))").run(&transaction).await?;
    }
    Migrator::up(&transaction.open, None).await.map_err(|error| match error.to_string() {
        text if text.contains("is missing") => anyhow!("its schema is newer than this build knows; upgrade Casework"),
        _ => error.into(),
    })?;
    let setting = async |name: &str, initial: String| {
        sql("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(name)
            .bind(initial)
            .run(&transaction)
            .await?;
        sql("SELECT value FROM settings WHERE name = $1")
            .bind(name)
            .first::<String>(&transaction)
            .await?
            .context("a setting is missing")
    };
    let signing_key = setting("signing_key", hex::encode(rand::random::<[u8; 32]>())).await?;

    let newest = "SELECT coalesce(max((SELECT max(position) FROM history WHERE history.tenant = workflows.tenant)), 0) FROM workflows";
    let newest: i64 = sql(newest).first(&transaction).await?.unwrap_or_default();
    let mut feed_base = newest.max(jiff::Timestamp::now().as_microsecond());
    if postgres {
        // A dump restored into another cluster meets smaller transaction ids, and the feed must go on from where it was.
        feed_base = setting("feed_base", "0".into()).await?.parse()?;
        if newest > feed_base + sql(NEXT_TRANSACTION_ID).first::<i64>(&transaction).await?.unwrap_or_default() {
            feed_base = newest;
            sql("UPDATE settings SET value = $1 WHERE name = 'feed_base'")
                .bind(newest.to_string())
                .run(&transaction)
                .await?;
        }
    }
    transaction.commit().await?;
    Ok((signing_key, feed_base))
}
