//! SQL and the queue. apalis hands out jobs; our own tables decide what is due, what is done and
//! who may post. No transaction outlasts a call, because SQLite has one writer.

mod admin;
mod backup;
mod catch_up;
mod chat;
mod connect;
mod deliveries;
mod experiment;
mod findings;
mod journal;
mod leases;
mod queue;
mod reports;
mod retention;
mod sarif;
mod spending;
mod tallies;
mod trace;

use std::time::{Duration, SystemTime};

pub use admin::{AuditEntry, Change, Sealed};
pub use catch_up::Watched;
pub use chat::Note;
pub use deliveries::{Delivery, DeliveryKind, DeliveryState, NewDelivery, PullKey};
pub use experiment::Participant;
pub use findings::{Feedback, FindingRow};
pub use leases::Lease;
pub use queue::Backlog;
pub use reports::{NewReport, ReviewFilter, ReviewRow, StoredReport};
pub use sarif::Upload;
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
    #[error("the database's file cannot be used: {0}")]
    File(#[from] std::io::Error),
    /// The caller must mend something.
    #[error("{0}")]
    Refused(String),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, Clone)]
pub struct Store {
    pool: sqlx::AnyPool,
    queue: connect::QueuePool,
    /// Tells this process's workers of a new job.
    arrivals: tokio::sync::watch::Sender<()>,
}

impl Store {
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
}

/// PostgreSQL refuses a NUL in text.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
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
