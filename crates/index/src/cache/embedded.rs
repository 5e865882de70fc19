//! The cache as one SQLite file, which several processes can share.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};

use super::{CacheError, Limits, Session, now};

const FILE: &str = "code.sqlite";
/// Noting a use rewrites the entry, so it is done only this often.
const TOUCH_AFTER_SECS: i64 = 6 * 3600;

const SCHEMA: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used_at INTEGER NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used_at, length(value));
    -- Entries carry checksums, so a crash can cost them but cannot falsify them.
    PRAGMA synchronous = OFF;";

/// SQLite does not wait for a lock while it switches a new file to WAL.
static OPENING: Mutex<()> = Mutex::new(());

pub(super) struct Embedded {
    connection: Connection,
    path: PathBuf,
    repository: String,
    limits: Limits,
}

impl Embedded {
    pub fn open(folder: &Path, repository: String, limits: Limits) -> Result<Self, CacheError> {
        std::fs::create_dir_all(folder).map_err(|error| {
            CacheError(format!(
                "its folder cannot be made ({error}); check cache.dir"
            ))
        })?;
        let path = folder.join(FILE);
        let connect = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.execute_batch(SCHEMA)?;
            Ok(connection)
        };
        let connect = || connect().map_err(|error| discard_if_corrupt(&path, error));
        let _one_at_a_time = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        let connection = connect().or_else(|_| connect())?;
        Ok(Self {
            connection,
            path,
            repository,
            limits,
        })
    }

    fn read(&mut self, keys: &[String]) -> rusqlite::Result<Vec<Option<Vec<u8>>>> {
        let now = now();
        let mut values = Vec::with_capacity(keys.len());
        let mut stale = Vec::new();
        let reading = self.connection.transaction()?;
        for key in keys {
            let key = format!("{}:{key}", self.repository);
            let mut select = reading.prepare_cached(
                "SELECT used_at, value FROM entries WHERE key = ?1 AND used_at > ?2",
            )?;
            let found = select
                .query_row(
                    params![key, now - self.limits.ttl.as_secs() as i64],
                    |row| Ok((row.get::<_, i64>(0)?, row.get(1).ok())),
                )
                .optional()?;
            if found
                .as_ref()
                .is_some_and(|(used_at, _)| now - used_at > TOUCH_AFTER_SECS)
            {
                stale.push(key);
            }
            values.push(found.and_then(|(_, value)| value));
        }
        reading.commit()?;
        if !stale.is_empty() {
            let writing = self
                .connection
                .transaction_with_behavior(TransactionBehavior::Immediate)?;
            for key in stale {
                writing
                    .prepare_cached("UPDATE entries SET used_at = ?2 WHERE key = ?1")?
                    .execute(params![key, now])?;
            }
            writing.commit()?;
        }
        Ok(values)
    }

    fn write(&mut self, entries: &[(String, Vec<u8>)]) -> rusqlite::Result<()> {
        let writing = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (key, value) in entries {
            let key = format!("{}:{key}", self.repository);
            writing
                .prepare_cached("INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3)")?
                .execute(params![key, now(), value])?;
        }
        writing.commit()
    }

    fn evict(&mut self) -> rusqlite::Result<()> {
        let evicted = self.connection.execute(
            "DELETE FROM entries WHERE rowid IN (
                SELECT rowid FROM (
                    SELECT rowid, used_at, sum(length(value)) OVER (ORDER BY used_at DESC, rowid DESC) AS newer FROM entries
                ) WHERE used_at <= ?1 OR newer > ?2)",
            params![now() - self.limits.ttl.as_secs() as i64, self.limits.max_bytes as i64],
        )?;
        if evicted > 0 {
            self.connection
                .pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        }
        Ok(())
    }
}

impl Session for Embedded {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CacheError> {
        self.read(keys)
            .map_err(|error| discard_if_corrupt(&self.path, error))
    }

    fn put(&mut self, entries: &[(String, Vec<u8>)]) -> Result<(), CacheError> {
        self.write(entries)
            .map_err(|error| discard_if_corrupt(&self.path, error))
    }

    fn trim(&mut self) -> Result<(), CacheError> {
        self.evict()
            .map_err(|error| discard_if_corrupt(&self.path, error))
    }
}

/// A corrupt file would fail every later review too, and holds nothing that cannot be made again.
fn discard_if_corrupt(path: &Path, error: rusqlite::Error) -> CacheError {
    if matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    ) {
        for ending in ["", "-wal", "-shm"] {
            // The side files need not exist.
            let _ = std::fs::remove_file(path.with_file_name(format!("{FILE}{ending}")));
        }
    }
    CacheError(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_entries_expire_and_the_newest_stay_within_the_bound() {
        let folder = tempfile::tempdir().unwrap();
        let limits = Limits {
            ttl: Duration::from_secs(1000),
            max_bytes: 250,
        };
        let mut cache = Embedded::open(folder.path(), "r".into(), limits).unwrap();
        let keys = ["expired", "oldest", "older", "newest"].map(String::from);
        cache
            .put(&keys.clone().map(|key| (key, vec![0; 100])))
            .unwrap();
        cache
            .connection
            .execute(
                "UPDATE entries SET used_at = used_at - 2000 WHERE key = 'r:expired'",
                [],
            )
            .unwrap();
        let present = |cache: &mut Embedded| {
            cache
                .get(&keys)
                .unwrap()
                .iter()
                .map(Option::is_some)
                .collect::<Vec<_>>()
        };

        assert_eq!(present(&mut cache), [false, true, true, true]);
        cache.trim().unwrap();
        assert_eq!(present(&mut cache), [false, false, true, true]);
    }
}
