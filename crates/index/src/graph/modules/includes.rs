//! `#include` and `require`, without knowing the search path.

use deputy_core::file_kind::{extension, file_name, folder};
use deputy_syntax::ModuleSystem;
use rustc_hash::FxHashMap;

use super::join;
use crate::{FileId, Index, IndexedFile};

#[derive(Default)]
pub(super) struct Includes {
    by_file_name: FxHashMap<String, Vec<FileId>>,
}

impl Includes {
    pub fn new(files: &[IndexedFile]) -> Self {
        let mut includes = Self::default();
        for (id, file) in (0..).zip(files).filter(|(_, file)| {
            matches!(
                file.modules(),
                Some(ModuleSystem::Native | ModuleSystem::Ruby)
            )
        }) {
            includes
                .by_file_name
                .entry(file_name(&file.path).to_owned())
                .or_default()
                .push(id);
        }
        includes
    }

    /// Beside the importer, or else the nearest file whose path ends that way.
    pub fn find(&self, index: &Index, importer: &str, written: &str) -> Option<FileId> {
        let written = if extension(written).is_empty() {
            format!("{written}.rb")
        } else {
            written.to_owned()
        };
        index.find(&join(folder(importer), &written)).or_else(|| {
            let path = |file: &FileId| index.file(*file).path.as_str();
            let ends_alike = |file: &&FileId| {
                path(file)
                    .strip_suffix(&written)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            };
            let nearness = |file: &FileId| {
                path(file)
                    .bytes()
                    .zip(importer.bytes())
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            self.by_file_name
                .get(file_name(&written))?
                .iter()
                .filter(ends_alike)
                .copied()
                .max_by_key(nearness)
        })
    }
}
