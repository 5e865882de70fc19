//! Keeps what was learned from each blob, so that a later review parses only what changed.

mod embedded;
mod in_use;
mod redis;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use deputy_core::settings::{CacheSettings, Secret};
pub(crate) use in_use::InUse;
use in_use::InUseByRepository;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct CacheError(String);

#[derive(Debug, Clone, Copy)]
struct Limits {
    /// An entry goes when it has not been used for this long.
    ttl: Duration,
    max_bytes: u64,
}

#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
    redis_url: Option<Secret>,
    limits: Limits,
    in_use: InUseByRepository,
}

/// One thread's connection, for one repository.
pub(crate) trait Session: Send {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CacheError>;

    fn put(&mut self, entries: &[(String, Vec<u8>)]) -> Result<(), CacheError>;

    /// Drops what is too old, then the least recently used until the rest fits.
    fn trim(&mut self) -> Result<(), CacheError>;
}

impl Cache {
    /// Touches nothing until it is used.
    pub fn new(settings: &CacheSettings, folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            redis_url: settings.redis_url.clone(),
            limits: Limits {
                ttl: Duration::from_secs(u64::from(settings.ttl_days) * 24 * 3600),
                max_bytes: u64::from(settings.max_megabytes) << 20,
            },
            in_use: InUseByRepository::default(),
        }
    }

    /// Writes an entry and reads it back. Returns where the cache is.
    pub fn check(&self) -> Result<String, CacheError> {
        let mut session = self.open("")?;
        let key = "check".to_owned();
        session.put(&[(key.clone(), vec![1])])?;
        if session.get(&[key])? != [Some(vec![1])] {
            return Err(CacheError("it lost what was just written".to_owned()));
        }
        Ok(if self.redis_url.is_some() {
            "Redis".to_owned()
        } else {
            self.folder.display().to_string()
        })
    }

    pub(crate) fn in_use(&self, repository: &str) -> Arc<InUse> {
        self.in_use.of(repository)
    }

    pub(crate) fn open(&self, repository: &str) -> Result<Box<dyn Session>, CacheError> {
        let repository = deputy_core::digest(&[repository]);
        Ok(match &self.redis_url {
            Some(url) => Box::new(redis::Redis::open(url.expose(), &repository, self.limits)?),
            None => Box::new(embedded::Embedded::open(
                &self.folder,
                repository,
                self.limits,
            )?),
        })
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs() as i64)
}
