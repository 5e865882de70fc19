//! Python imports, without knowing `sys.path`.

use deputy_core::file_kind::{extension, file_name, folder};
use deputy_git::TreeEntry;
use rustc_hash::FxHashSet;

use super::{Module, folders_around, join};
use crate::{FileId, Index};

#[derive(Default)]
pub(super) struct Packages {
    /// Every folder with Python files somewhere below it.
    folders: FxHashSet<String>,
    /// Folders that hold a package without being one, such as `src`. The shallowest come first.
    roots: Vec<String>,
}

impl Packages {
    pub fn new(entries: &[TreeEntry]) -> Self {
        let paths = || {
            entries
                .iter()
                .map(|entry| entry.path.as_str())
                .filter(|path| matches!(extension(path), "py" | "pyi"))
        };
        let folders: FxHashSet<&str> = paths().flat_map(folders_around).collect();
        let packages: FxHashSet<&str> = paths()
            .filter(|path| file_name(path) == "__init__.py")
            .map(folder)
            .collect();
        let holders = packages
            .iter()
            .map(|package| folder(package))
            .filter(|holder| !packages.contains(holder));
        let mut roots: Vec<&str> = holders
            .chain(
                ["src", "lib"]
                    .into_iter()
                    .filter(|usual| folders.contains(usual)),
            )
            .collect();
        roots.sort_unstable_by_key(|root| (root.matches('/').count(), *root));
        roots.dedup();
        Self {
            folders: folders.into_iter().map(str::to_owned).collect(),
            roots: roots.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn find(&self, index: &Index, importer: &str, written: &str) -> Option<Module> {
        let dotted = written.trim_start_matches('.');
        let relative = dotted.replace('.', "/");
        if let Some(levels_up) = (written.len() - dotted.len()).checked_sub(1) {
            return self.at(
                index,
                &join(folders_around(importer).nth(levels_up)?, &relative),
            );
        }
        // Inside a package, `import json` never means the json.py next door.
        let nearby = folders_around(importer)
            .filter(|around| around.is_empty() || file(index, &join(around, "__init__")).is_none());
        let mut found = nearby
            .chain(self.roots.iter().map(String::as_str))
            .filter_map(|root| self.at(index, &join(root, &relative)));
        // A bare folder counts only if no real module has the name.
        let first = found.next()?;
        let has_code = |module: &Module| index.module_file(module).is_some();
        Some(if has_code(&first) {
            first
        } else {
            found.find(has_code).unwrap_or(first)
        })
    }

    pub fn at(&self, index: &Index, path: &str) -> Option<Module> {
        let package = self
            .folders
            .contains(path)
            .then(|| Module::Folder(path.to_owned()));
        match file(index, path) {
            Some(module) if file(index, &join(path, "__init__")).is_none() => {
                Some(Module::File(module))
            }
            _ => package,
        }
    }
}

pub(super) fn file(index: &Index, stem: &str) -> Option<FileId> {
    index
        .find(&format!("{stem}.py"))
        .or_else(|| index.find(&format!("{stem}.pyi")))
}
