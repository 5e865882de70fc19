//! From the text of an import to the files that it means.

mod ecmascript;
mod includes;
mod packages;
mod python;
mod rust;

use deputy_core::file_kind::{file_name, folder, skip_by_path};
use deputy_git::{GitError, Repository, TreeEntry};
use deputy_syntax::ModuleSystem;

use crate::{FileId, Index, IndexedFile};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Module {
    File(FileId),
    /// A Python package, by its folder.
    Folder(String),
    /// Files that share their top-level names: a Go folder, or a declared package or namespace.
    Package(ModuleSystem, String),
}

/// What the repository's manifests and layout say about imports.
#[derive(Default)]
pub(crate) struct Modules {
    python: python::Packages,
    ecmascript: ecmascript::Projects,
    rust: rust::Crates,
    packages: packages::Packages,
    includes: includes::Includes,
}

impl Modules {
    pub fn read(
        repository: &Repository,
        entries: &[TreeEntry],
        files: &[IndexedFile],
    ) -> Result<Self, GitError> {
        let mut modules = Self {
            python: python::Packages::new(entries),
            packages: packages::Packages::new(files),
            includes: includes::Includes::new(files),
            ..Self::default()
        };
        let is_manifest =
            |name: &str| matches!(name, "go.mod" | "Cargo.toml") || ecmascript::is_manifest(name);
        let mut blobs = repository.blobs()?;
        for TreeEntry { path, blob } in entries.iter().filter(|entry| {
            is_manifest(file_name(&entry.path)) && skip_by_path(&entry.path).is_none()
        }) {
            let Some(text) = blobs.read(blob)?.into_text() else {
                continue;
            };
            match file_name(path) {
                "go.mod" => modules.packages.add_go_module(folder(path), text.as_str()),
                "Cargo.toml" => modules.rust.add_manifest(folder(path), text.as_str()),
                _ => modules.ecmascript.add_manifest(path, text.as_str()),
            }
        }
        Ok(modules)
    }
}

impl IndexedFile {
    pub(crate) fn modules(&self) -> Option<ModuleSystem> {
        self.language.map(|language| language.modules)
    }
}

impl Index {
    /// `None` unless the whole text names a module of this repository.
    pub(crate) fn find_module(&self, importer: FileId, written: &str) -> Option<Module> {
        let (modules, path) = (&self.modules, &self.file(importer).path);
        match self.file(importer).modules()? {
            ModuleSystem::Python => modules.python.find(self, path, written),
            ModuleSystem::Ecmascript => modules
                .ecmascript
                .find(self, path, written)
                .map(Module::File),
            ModuleSystem::Go => modules.packages.find_go(written),
            ModuleSystem::Native | ModuleSystem::Ruby => {
                modules.includes.find(self, path, written).map(Module::File)
            }
            ModuleSystem::Rust => modules.rust.find(self, path, written).map(Module::File),
            system @ (ModuleSystem::Jvm | ModuleSystem::DotNet | ModuleSystem::Php) => {
                modules.packages.find(system, written)
            }
        }
    }

    /// The packages whose names a file sees without importing them.
    pub(crate) fn own_packages(&self, file: FileId) -> Vec<Module> {
        packages::visible_from(self.file(file))
    }

    pub(crate) fn is_in_package(&self, file: FileId, system: ModuleSystem, package: &str) -> bool {
        packages::package_of(self.file(file)) == Some((system, package))
    }

    /// The one file that holds a module's top-level names.
    pub(crate) fn module_file(&self, module: &Module) -> Option<FileId> {
        match module {
            Module::File(file) => Some(*file),
            Module::Folder(folder) => python::file(self, &join(folder, "__init__")),
            Module::Package(..) => None,
        }
    }

    pub(crate) fn submodule(&self, module: &Module, name: &str) -> Option<Module> {
        match module {
            Module::File(_) | Module::Package(ModuleSystem::Go, _) => None,
            Module::Folder(folder) => self.modules.python.at(self, &join(folder, name)),
            Module::Package(system, package) => self
                .modules
                .packages
                .find(*system, &format!("{package}.{name}")),
        }
    }
}

/// Joins paths within the repository, following `.` and `..`.
pub(crate) fn join(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1)),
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
