//! Builds an index on every core, parsing only the blobs that the cache lacks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use deputy_core::settings::PathPatterns;
use deputy_git::{Blob, BlobReader, GitError, Repository, TreeEntry};
use deputy_syntax::Language;

use crate::before::OldOutlines;
use crate::cache::{Cache, CacheError, InUse, Session};
use crate::facts::{self, Facts};
use crate::graph::Modules;
use crate::{Index, IndexedFile};

/// Files for one round trip to the cache.
const BATCH: usize = 48;

#[derive(Clone, Copy)]
pub struct IndexOptions<'a> {
    pub cache: Option<&'a Cache>,
    /// Keeps this repository's entries apart from all others.
    pub repository_name: &'a str,
    pub ignored: &'a PathPatterns,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct BuildStats {
    pub files: usize,
    /// The files that were not in the cache.
    pub parsed: usize,
}

impl Index {
    /// A cache that fails costs time and adds a warning.
    pub fn build(
        repository: &Repository,
        tree: &str,
        options: IndexOptions<'_>,
    ) -> Result<Self, GitError> {
        let all_entries = repository.files(tree)?;
        let mut entries = all_entries.clone();
        entries.retain(|entry| {
            facts::is_worth_indexing(&entry.path) && options.ignored.matching(&entry.path).is_none()
        });

        let in_use = options
            .cache
            .map(|cache| cache.in_use(options.repository_name))
            .unwrap_or_default();
        let cache_error = OnceLock::new();
        let next_batch = AtomicUsize::new(0);
        let work = || -> Result<Worker<'_>, GitError> {
            let mut worker = Worker {
                repository,
                options,
                in_use: &in_use,
                cache_error: &cache_error,
                session: None,
                blobs: None,
                files: Vec::new(),
                parsed: 0,
            };
            while let Some(batch) = entries
                .chunks(BATCH)
                .nth(next_batch.fetch_add(1, Ordering::Relaxed))
            {
                worker.index(batch)?;
            }
            Ok(worker)
        };
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(entries.len().div_ceil(BATCH));
        let workers = std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            running
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect::<Result<Vec<_>, _>>()
        })?;

        let mut stats = BuildStats {
            files: entries.len(),
            parsed: 0,
        };
        let mut files = Vec::with_capacity(entries.len());
        for mut worker in workers {
            if worker.parsed > 0 && stats.parsed == 0 {
                worker.with_cache(|session| session.trim());
            }
            stats.parsed += worker.parsed;
            files.append(&mut worker.files);
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let warnings = cache_error.get().map(|error| {
            format!("The code cache could not be used, which only cost time: {error}.")
        });
        Ok(Self {
            by_path: (0..)
                .zip(&files)
                .map(|(id, file)| (file.path.clone(), id))
                .collect(),
            modules: Modules::read(repository, &all_entries, &files)?,
            files,
            old_outlines: OldOutlines::new(
                options.cache.filter(|_| warnings.is_none()),
                options.repository_name,
            ),
            corpus: OnceLock::new(),
            _in_use: in_use,
            stats,
            warnings: warnings.into_iter().collect(),
        })
    }
}

struct Worker<'a> {
    repository: &'a Repository,
    options: IndexOptions<'a>,
    in_use: &'a InUse,
    /// After one failure, no worker waits for the cache again.
    cache_error: &'a OnceLock<CacheError>,
    session: Option<Box<dyn Session>>,
    blobs: Option<BlobReader>,
    files: Vec<IndexedFile>,
    parsed: usize,
}

impl Worker<'_> {
    fn index(&mut self, batch: &[TreeEntry]) -> Result<(), GitError> {
        let (mut missing, mut keys) = (Vec::new(), Vec::new());
        for entry in batch {
            let key = facts::cache_key(&entry.path, &entry.blob);
            match self.in_use.get(&key) {
                Some(facts) => self.add(entry, facts),
                None => {
                    missing.push(entry);
                    keys.push(key);
                }
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let mut cached = self
            .with_cache(|session| session.get(&keys))
            .unwrap_or_default()
            .into_iter();
        let mut fresh = Vec::new();
        for (entry, key) in missing.into_iter().zip(keys) {
            let facts = match cached
                .next()
                .flatten()
                .and_then(|bytes| Facts::from_bytes(&bytes))
            {
                Some(facts) => facts,
                None => {
                    let Some(facts) = self.parse(entry)? else {
                        continue;
                    };
                    fresh.push((key.clone(), facts.to_bytes()));
                    facts
                }
            };
            self.add(entry, self.in_use.share(key, facts));
        }
        if !fresh.is_empty() {
            self.parsed += fresh.len();
            self.with_cache(|session| session.put(&fresh));
        }
        Ok(())
    }

    fn add(&mut self, entry: &TreeEntry, facts: Arc<Facts>) {
        self.files.push(IndexedFile {
            path: entry.path.clone(),
            blob: entry.blob.clone(),
            language: Language::of(&entry.path),
            facts,
        });
    }

    fn parse(&mut self, entry: &TreeEntry) -> Result<Option<Facts>, GitError> {
        let blobs = match &mut self.blobs {
            Some(blobs) => blobs,
            none => none.insert(self.repository.blobs()?),
        };
        Ok(match blobs.read(&entry.blob)? {
            Blob::Text(text) => Some(Facts::of(&entry.path, text.as_str())),
            Blob::Binary | Blob::TooLarge { .. } => Some(Facts::default()),
            Blob::Missing => None,
        })
    }

    fn with_cache<T>(
        &mut self,
        action: impl FnOnce(&mut dyn Session) -> Result<T, CacheError>,
    ) -> Option<T> {
        let cache = self
            .options
            .cache
            .filter(|_| self.cache_error.get().is_none())?;
        let session = match &mut self.session {
            Some(session) => Ok(session),
            none => cache
                .open(self.options.repository_name)
                .map(|session| none.insert(session)),
        };
        let result = session.and_then(|session| action(session.as_mut()));
        result
            .map_err(|error| self.cache_error.get_or_init(|| error))
            .ok()
    }
}
