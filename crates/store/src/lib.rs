//! SQL and the queue. apalis hands out jobs; our own tables decide what is due, what is done and
//! who may post. No transaction outlasts a call, because SQLite has one writer.

mod admin;
mod chat;
mod deliveries;
mod experiment;
mod findings;
mod leases;
mod queue;
mod reports;
mod retention;
mod sarif;
mod spending;
mod tallies;
mod trace;

use std::path::Path;
use std::time::{Duration, SystemTime};

pub use admin::{AuditEntry, Change, Sealed};
use apalis_sqlite::SqliteStorage;
pub use chat::Note;
pub use deliveries::{Delivery, DeliveryKind, DeliveryState, NewDelivery, PullKey};
pub use experiment::Participant;
pub use findings::{Feedback, FindingRow};
pub use leases::Lease;
pub use reports::{NewReport, ReviewFilter, ReviewRow, StoredReport};
pub use sarif::Upload;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
pub use tallies::{DAY, LATENCY_BOUNDS, Tally};
pub use trace::{Moment, Prompt};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Sql(#[from] sqlx::Error),
    #[error(
        "the database cannot be brought up to date: {0}. If a newer version has used it, run that version"
    )]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("the queue failed: {0}")]
    Queue(#[from] apalis_sqlite::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, Clone)]
pub struct Store {
    pool: SqlitePool,
}

impl Store {
    /// Creates the file if need be, and migrates it.
    pub async fn open(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged webhook must outlive a power cut.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(8));
        let pool = SqlitePoolOptions::new()
            .max_connections(4)
            .connect_with(options)
            .await?;
        sqlx::migrate!("../../migrations").run(&pool).await?;
        // apalis's own set-up would share our migrations table and turn syncing off.
        let mut queue_migrations = SqliteStorage::migrations();
        queue_migrations.dangerous_set_table_name("_apalis_migrations");
        queue_migrations.run(&pool).await?;
        Ok(Self { pool })
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT count(*) FROM instance")
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Stores a fact about this installation unless there is one, and returns what is stored.
    pub async fn keep_first(&self, name: &str, value: &str) -> Result<String> {
        let upsert = "INSERT INTO instance (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING value";
        Ok(sqlx::query_scalar(upsert)
            .bind(name)
            .bind(value)
            .fetch_one(&self.pool)
            .await?)
    }

    /// Takes the write lock at once: SQLite does not wait for it when a reader turns writer.
    async fn begin(&self) -> Result<sqlx::SqliteTransaction<'static>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    after(Duration::ZERO)
}

fn after(delay: Duration) -> i64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + delay).as_millis() as i64
}

/// Later ids sort after earlier ones.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

#[cfg(test)]
mod tests;
