//! What changed files were before the change. An earlier review has mostly parsed those blobs.

use std::sync::{Arc, Mutex, PoisonError};

use deputy_core::diff::FileDiff;
use deputy_syntax::{Language, Outline};
use rustc_hash::FxHashMap;

use crate::Cache;
use crate::facts::{Facts, cache_key};

pub(crate) struct OldOutlines {
    /// With the repository's name.
    cache: Option<(Cache, String)>,
    by_path: Mutex<FxHashMap<String, Arc<Outline>>>,
}

impl OldOutlines {
    pub fn new(cache: Option<&Cache>, repository_name: &str) -> Self {
        Self {
            cache: cache.map(|cache| (cache.clone(), repository_name.to_owned())),
            by_path: Mutex::default(),
        }
    }

    /// One for each file. A cache that fails only costs time.
    pub fn of<'a>(&self, files: impl Iterator<Item = &'a FileDiff>) -> Vec<Arc<Outline>> {
        let mut known = self.by_path.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session = None;
        let mut read = |file: &FileDiff| {
            let key = [cache_key(
                &file.old_path,
                file.old_blob
                    .as_ref()
                    .filter(|_| Language::of(&file.old_path).is_some())?,
            )];
            let session = session.get_or_insert_with(|| {
                self.cache
                    .as_ref()
                    .and_then(|(cache, name)| cache.open(name).ok())
            });
            let cached = session.as_mut().map(|session| session.get(&key));
            if let Some(Err(_)) = cached {
                *session = None;
            }
            if let Some(facts) = cached.and_then(|cached| Facts::from_bytes(&cached.ok()?.pop()??))
            {
                return Some(facts.outline);
            }
            let (facts, [key]) = (Facts::of(&file.old_path, file.old.as_str()), key);
            session.take_if(|session| session.put(&[(key, facts.to_bytes())]).is_err());
            Some(facts.outline)
        };
        files
            .map(|file| {
                Arc::clone(
                    known
                        .entry(file.path.clone())
                        .or_insert_with(|| Arc::new(read(file).unwrap_or_default())),
                )
            })
            .collect()
    }
}
