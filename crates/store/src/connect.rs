//! Opens SQLite or PostgreSQL, and brings it up to date. Our own SQL is the same for both.

use std::path::Path;
use std::time::Duration;

use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use sqlx::any::AnyPoolOptions;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{
    Any, ConnectOptions, Connection, Executor, PgConnection, PgPool, SqlitePool, Transaction,
};

use crate::{Result, Store};

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("../../migrations");
/// A forge waits about ten seconds for its answer, and must get a 503 in time.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(4);

/// apalis needs a pool of the database's own kind.
#[derive(Debug, Clone)]
pub(crate) enum QueuePool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Store {
    /// Creates the file if need be.
    pub async fn open_sqlite(file: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let file = std::path::absolute(file)?;
        // SQLite's migrations take no lock of their own.
        let lock = std::fs::File::create(file.with_added_extension("lock"))?;
        while let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let options = SqliteConnectOptions::new()
            .filename(&file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(8));
        let own = SqlitePoolOptions::new()
            .max_connections(2)
            .connect_with(options.clone())
            .await?;
        MIGRATIONS.run(&own).await?;
        // apalis's own set-up would share our migrations table and turn syncing off.
        let mut queue_migrations = SqliteStorage::migrations();
        queue_migrations.dangerous_set_table_name("_apalis_migrations");
        queue_migrations.run(&own).await?;

        // An acknowledged webhook must outlive a power cut.
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .after_connect(|connection, _| {
                Box::pin(async {
                    connection
                        .execute("PRAGMA busy_timeout = 8000; PRAGMA synchronous = FULL")
                        .await
                        .map(drop)
                })
            });
        Ok(Self {
            arrivals: Default::default(),
            pool: pool.connect_lazy(options.to_url_lossy().as_str())?,
            queue: QueuePool::Sqlite(own),
        })
    }

    pub async fn open_postgres(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        // A pool would hide why it cannot connect.
        let connecting =
            tokio::time::timeout(4 * POSTGRES_PATIENCE, PgConnection::connect(url)).await;
        let mut connection = connecting
            .map_err(std::io::Error::from)
            .map_err(sqlx::Error::Io)??;
        // Each holds a lock, so processes may start together.
        MIGRATIONS.run_direct(None, &mut connection, false).await?;
        PostgresStorage::migrations()
            .run_direct(None, &mut connection, false)
            .await?;
        connection.close().await?;
        Ok(Self {
            arrivals: Default::default(),
            pool: AnyPoolOptions::new()
                .max_connections(8)
                .acquire_timeout(POSTGRES_PATIENCE)
                .connect_lazy(url)?,
            queue: QueuePool::Postgres(
                PgPoolOptions::new()
                    .max_connections(3)
                    .acquire_timeout(POSTGRES_PATIENCE)
                    .connect_lazy(url)?,
            ),
        })
    }

    pub(crate) fn by_dialect(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if matches!(self.queue, QueuePool::Sqlite(_)) {
            sqlite
        } else {
            postgres
        }
    }

    /// SQLite does not wait for its write lock when a reader turns writer, so it is taken at once.
    /// On PostgreSQL, a paused process must not hold rows for ever.
    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        self.begin_with(self.by_dialect(
            "BEGIN IMMEDIATE",
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'",
        ))
        .await
    }

    /// For work that reads before it writes, or touches many shared rows. On SQLite, every transaction is alone.
    pub(crate) async fn begin_alone(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.begin().await?;
        transaction
            .execute(self.by_dialect(
                "SELECT 1",
                "LOCK TABLE settings IN SHARE ROW EXCLUSIVE MODE",
            ))
            .await?;
        Ok(transaction)
    }

    /// On a task of its own: a connection that is dropped half-way through would go back to the pool in a transaction.
    pub(crate) async fn begin_with(
        &self,
        statement: &'static str,
    ) -> Result<Transaction<'static, Any>> {
        let pool = self.pool.clone();
        Ok(
            tokio::spawn(async move { pool.begin_with(statement).await })
                .await
                .map_err(|_| sqlx::Error::PoolClosed)??,
        )
    }
}
