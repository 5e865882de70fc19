//! Copies all records between two databases of either kind. A backup is an SQLite file.

use std::path::Path;

use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AssertSqlSafe, Column, ConnectOptions, Connection, Row};

use crate::connect::QueuePool;
use crate::{Result, Store, StoreError};

/// Each after those that it refers to. Leases and jobs are left behind, and the sweep makes them anew.
pub(crate) const TABLES: [&str; 21] = [
    "instance",
    "deliveries",
    "reports",
    "delivery_words",
    "timeline",
    "prompts",
    "model_answers",
    "spending",
    "sarif_uploads",
    "findings",
    "notes",
    "pauses",
    "chat_calls",
    "settings",
    "audit_log",
    "sessions",
    "repositories",
    "watched_repositories",
    "tallies",
    "confidence_tallies",
    "experiment",
];
const ROWS_AT_ONCE: usize = 200;

impl Store {
    /// One consistent state, even while servers run. Returns how many records it has.
    pub async fn back_up(&self, file: &Path) -> Result<u64> {
        if file.exists() {
            return Err(StoreError::Refused(format!(
                "{} exists already. Name a new file",
                file.display()
            )));
        }
        let folder = tempfile::tempdir_in(
            std::path::absolute(file)?
                .parent()
                .unwrap_or(Path::new("/")),
        )?;
        let copy = Self::open_sqlite(&folder.path().join("copy")).await?;
        let count = self.copy_to(&copy).await?;
        // Reports quote private code, and a temporary file is its owner's alone.
        let whole = tempfile::NamedTempFile::new_in(folder.path())?;
        sqlx::query("VACUUM INTO $1")
            .bind(whole.path().to_string_lossy().into_owned())
            .execute(&copy.pool)
            .await?;
        whole.as_file().sync_all()?;
        copy.close().await;
        whole.persist_noclobber(file).map_err(|error| error.error)?;
        Ok(count)
    }

    /// Into an empty database: all of it, or nothing. The file is only read, and can be of an earlier version.
    pub async fn restore(&self, file: &Path) -> Result<u64> {
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("copy");
        let read = async {
            let mut original = SqliteConnectOptions::new()
                .filename(file)
                .read_only(true)
                .connect()
                .await?;
            sqlx::query("SELECT count(*) FROM deliveries, instance WHERE 0")
                .execute(&mut original)
                .await?;
            sqlx::query("VACUUM INTO $1")
                .bind(copy.to_string_lossy())
                .execute(&mut original)
                .await?;
            original.close().await
        };
        read.await.map_err(|error| {
            StoreError::Refused(format!(
                "{} is not a whole backup or database of ours ({error}). Check the path",
                file.display()
            ))
        })?;
        let source = Self::open_sqlite(&copy).await?;
        let count = source.copy_to(self).await;
        source.close().await;
        count
    }

    pub async fn close(self) {
        self.pool.close().await;
        match self.queue {
            QueuePool::Sqlite(pool) => pool.close().await,
            QueuePool::Postgres(pool) => pool.close().await,
        }
    }

    async fn copy_to(&self, target: &Self) -> Result<u64> {
        let mut reading = self
            .begin_with(self.by_dialect("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))
            .await?;
        let mut writing = target
            .begin_with(target.by_dialect("BEGIN IMMEDIATE", "BEGIN"))
            .await?;
        // Merely starting a server on it has filled these.
        sqlx::raw_sql("DELETE FROM instance; DELETE FROM sessions")
            .execute(&mut *writing)
            .await?;
        let mut count = 0;
        for table in TABLES {
            if sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")))
                .fetch_optional(&mut *writing)
                .await?
                .is_some()
            {
                return Err(StoreError::Refused(format!(
                    "the database is in use already (it has {table}), and nothing was changed. Point the settings at an empty one"
                )));
            }
            let mut batches = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                .fetch(&mut *reading)
                .try_chunks(ROWS_AT_ONCE);
            while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
                insert(&mut writing, table, &rows).await?;
                count += rows.len() as u64;
            }
        }
        writing.commit().await?;
        Ok(count)
    }
}

/// Every column is a number or text. Only text is bound, because a bound NULL would need a type.
async fn insert(connection: &mut AnyConnection, table: &str, rows: &[AnyRow]) -> Result<()> {
    let columns: Vec<String> = rows[0]
        .columns()
        .iter()
        .map(|column| format!("\"{}\"", column.name().replace('"', "")))
        .collect();
    let (mut tuples, mut texts) = (Vec::new(), Vec::new());
    for row in rows {
        let mut value = |at: usize| -> Result<String> {
            Ok(match row.try_get::<Option<i64>, _>(at) {
                Ok(number) => number.map_or("NULL".to_owned(), |number| number.to_string()),
                Err(_) => {
                    texts.push(crate::storable(&row.try_get::<String, _>(at)?));
                    format!("${}", texts.len())
                }
            })
        };
        tuples.push(format!(
            "({})",
            (0..columns.len())
                .map(&mut value)
                .collect::<Result<Vec<_>>>()?
                .join(", ")
        ));
    }
    let query = sqlx::query(AssertSqlSafe(format!(
        "INSERT INTO {table} ({}) VALUES {}",
        columns.join(", "),
        tuples.join(", ")
    )))
    .persistent(false);
    texts
        .into_iter()
        .fold(query, |query, text| query.bind(text))
        .execute(connection)
        .await?;
    Ok(())
}
