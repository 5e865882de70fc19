//! The facts that running reviews hold. Pull requests of one repository have most files in common,
//! so a burst of them needs the memory of about one index.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;

use crate::facts::Facts;

type ByKey = FxHashMap<String, Weak<Facts>>;

/// Of one repository. It keeps nothing alive.
#[derive(Debug, Default)]
pub(crate) struct InUse(Mutex<ByKey>);

#[derive(Debug, Clone, Default)]
pub(super) struct InUseByRepository(Arc<Mutex<FxHashMap<String, Weak<InUse>>>>);

impl InUseByRepository {
    pub fn of(&self, repository: &str) -> Arc<InUse> {
        let mut all = lock(&self.0);
        all.retain(|_, in_use| in_use.strong_count() > 0);
        let in_use = all
            .get(repository)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        all.insert(repository.to_owned(), Arc::downgrade(&in_use));
        lock(&in_use.0).retain(|_, facts| facts.strong_count() > 0);
        in_use
    }
}

impl InUse {
    pub fn get(&self, key: &str) -> Option<Arc<Facts>> {
        lock(&self.0).get(key)?.upgrade()
    }

    /// Returns another review's copy, if that was there first.
    pub fn share(&self, key: String, facts: Facts) -> Arc<Facts> {
        let mut by_key = lock(&self.0);
        let known = by_key.entry(key).or_default();
        let shared = known.upgrade().unwrap_or_else(|| Arc::new(facts));
        *known = Arc::downgrade(&shared);
        shared
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_are_shared_within_a_repository_while_someone_holds_them() {
        let all = InUseByRepository::default();
        let shop = all.of("shop");
        let first = shop.share("a".to_owned(), Facts::default());
        let second = all.of("shop").share("a".to_owned(), Facts::default());
        assert!(Arc::ptr_eq(&first, &second));
        assert!(all.of("shop").get("a").is_some());
        assert!(all.of("bank").get("a").is_none());

        drop((first, second));
        assert!(shop.get("a").is_none());
        assert!(lock(&all.of("shop").0).is_empty());
    }
}
