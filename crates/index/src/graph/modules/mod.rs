//! From the text of an import to the files that it means.

mod ecmascript;
mod python;

use deputy_core::file_kind::{file_name, skip_by_path};
use deputy_git::{GitError, Repository, TreeEntry};
use deputy_syntax::ModuleSystem;

use crate::{FileId, Index};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Module {
    File(FileId),
    /// A Python package, by its folder.
    Folder(String),
}

/// What the repository's manifests and layout say about imports.
pub(crate) struct Modules {
    python: python::Packages,
    ecmascript: ecmascript::Projects,
}

impl Modules {
    pub fn read(repository: &Repository, entries: &[TreeEntry]) -> Result<Self, GitError> {
        let mut ecmascript = ecmascript::Projects::default();
        let mut blobs = repository.blobs()?;
        for entry in entries.iter().filter(|entry| {
            ecmascript::is_manifest(file_name(&entry.path)) && skip_by_path(&entry.path).is_none()
        }) {
            if let Some(text) = blobs.read(&entry.blob)?.into_text() {
                ecmascript.add_manifest(&entry.path, text.as_str());
            }
        }
        Ok(Self {
            python: python::Packages::new(entries),
            ecmascript,
        })
    }
}

impl Index {
    /// `None` for a module from outside the repository.
    pub(crate) fn find_module(&self, importer: FileId, written: &str) -> Option<Module> {
        let importer = self.file(importer);
        match importer.language?.modules {
            ModuleSystem::Python => self.modules.python.find(self, &importer.path, written),
            ModuleSystem::Ecmascript => self
                .modules
                .ecmascript
                .find(self, &importer.path, written)
                .map(Module::File),
        }
    }

    /// The files whose top-level names are a module's.
    pub(crate) fn module_files(&self, module: &Module) -> Vec<FileId> {
        match module {
            Module::File(file) => vec![*file],
            Module::Folder(folder) => python::file(self, &join(folder, "__init__"))
                .into_iter()
                .collect(),
        }
    }

    pub(crate) fn submodule(&self, module: &Module, name: &str) -> Option<Module> {
        match module {
            Module::File(_) => None,
            Module::Folder(folder) => self.modules.python.at(self, &join(folder, name)),
        }
    }
}

/// Joins paths within the repository, following `.` and `..`.
fn join(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The folders around a path, from the nearest to the root.
fn folders_around(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/')
        .map(|(slash, _)| &path[..slash])
        .chain([""])
}
