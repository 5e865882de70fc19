//! The cache in Redis, for workers on several machines.

use std::time::Duration;

use redis::{Commands, Connection, RedisError};

use super::{CacheError, Limits, Session, now};

/// Every entry as "size key", scored by its last use. Redis's own eviction is not ours to set.
const LEDGER: &str = "deputy:code:ledger";
const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Redis {
    connection: Connection,
    prefix: String,
    limits: Limits,
}

impl From<RedisError> for CacheError {
    fn from(error: RedisError) -> Self {
        Self(format!("Redis failed ({error}); check cache.redis_url"))
    }
}

impl Redis {
    pub fn open(url: &str, repository: &str, limits: Limits) -> Result<Self, CacheError> {
        let mut connection = redis::Client::open(url)?.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        // Something else under the ledger's name would fail every later write.
        if !matches!(
            redis::cmd("TYPE")
                .arg(LEDGER)
                .query::<String>(&mut connection)?
                .as_str(),
            "zset" | "none"
        ) {
            let () = connection.del(LEDGER)?;
        }
        Ok(Self {
            connection,
            prefix: format!("deputy:code:{repository}:"),
            limits,
        })
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

impl Session for Redis {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CacheError> {
        let keys: Vec<String> = keys.iter().map(|key| self.key(key)).collect();
        let values: Vec<Option<Vec<u8>>> =
            redis::cmd("MGET").arg(&keys).query(&mut self.connection)?;
        let mut touch = redis::pipe();
        for (key, value) in keys
            .iter()
            .zip(&values)
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
        {
            touch.expire(key, self.limits.ttl.as_secs() as i64).zadd(
                LEDGER,
                format!("{} {key}", value.len()),
                now(),
            );
        }
        if !touch.is_empty() {
            touch.exec(&mut self.connection)?;
        }
        Ok(values)
    }

    fn put(&mut self, entries: &[(String, Vec<u8>)]) -> Result<(), CacheError> {
        let mut write = redis::pipe();
        for (key, value) in entries {
            let key = self.key(key);
            write.set_ex(&key, value, self.limits.ttl.as_secs()).zadd(
                LEDGER,
                format!("{} {key}", value.len()),
                now(),
            );
        }
        Ok(write
            .expire(LEDGER, self.limits.ttl.as_secs() as i64)
            .exec(&mut self.connection)?)
    }

    fn trim(&mut self) -> Result<(), CacheError> {
        let () = self.connection.zrembyscore(
            LEDGER,
            "-inf",
            now() - self.limits.ttl.as_secs() as i64,
        )?;
        let newest_first: Vec<String> = self.connection.zrevrange(LEDGER, 0, -1)?;
        let mut evict = redis::pipe();
        let mut bytes = 0;
        for (entry, (size, key)) in newest_first
            .iter()
            .filter_map(|entry| Some((entry, entry.split_once(' ')?)))
        {
            bytes += size.parse().unwrap_or(0);
            if bytes > self.limits.max_bytes {
                evict.del(key).zrem(LEDGER, entry);
            }
        }
        if !evict.is_empty() {
            evict.exec(&mut self.connection)?;
        }
        Ok(())
    }
}
