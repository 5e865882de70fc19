//! Languages whose files are grouped into packages: Go by folder, and Java, Kotlin, C# and PHP by
//! what each file declares.

use deputy_core::file_kind::folder;
use deputy_syntax::ModuleSystem;
use rustc_hash::FxHashSet;

use super::{Module, join};
use crate::IndexedFile;

#[derive(Default)]
pub(super) struct Packages {
    /// With those that only hold others, such as `com`.
    known: FxHashSet<(ModuleSystem, String)>,
    /// Each Go module's path and folder.
    go_modules: Vec<(String, String)>,
}

impl Packages {
    pub fn new(files: &[IndexedFile]) -> Self {
        let declared: FxHashSet<(ModuleSystem, &str)> =
            files.iter().filter_map(package_of).collect();
        let known = declared.into_iter().flat_map(|(system, package)| {
            with_outer(package).map(move |package| (system, package.to_owned()))
        });
        Self {
            known: known.collect(),
            go_modules: Vec::new(),
        }
    }

    pub fn add_go_module(&mut self, folder: &str, manifest: &str) {
        let path = manifest
            .lines()
            .find_map(|line| line.strip_prefix("module")?.split_whitespace().next());
        self.go_modules
            .extend(path.map(|path| (path.trim_matches('"').to_owned(), folder.to_owned())));
    }

    pub fn find(&self, system: ModuleSystem, package: &str) -> Option<Module> {
        let key = (system, package.to_owned());
        self.known
            .contains(&key)
            .then_some(Module::Package(system, key.1))
    }

    pub fn find_go(&self, written: &str) -> Option<Module> {
        self.go_modules.iter().find_map(|(path, folder)| {
            let rest = written
                .strip_prefix(path)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            self.find(ModuleSystem::Go, &join(folder, rest))
        })
    }
}

pub(super) fn package_of(file: &IndexedFile) -> Option<(ModuleSystem, &str)> {
    let outline = &file.facts.outline;
    match file.modules()? {
        ModuleSystem::Go => Some((ModuleSystem::Go, folder(&file.path))),
        system @ (ModuleSystem::Jvm | ModuleSystem::DotNet | ModuleSystem::Php) => Some((
            system,
            outline.package.map_or("", |package| outline.name(package)),
        )),
        _ => None,
    }
}

pub(super) fn visible_from(file: &IndexedFile) -> Vec<Module> {
    let Some((system, own)) = package_of(file) else {
        return Vec::new();
    };
    let visible = match system {
        ModuleSystem::DotNet => with_outer(own).chain([""]).collect(),
        ModuleSystem::Php => vec![own, ""],
        _ => vec![own],
    };
    visible
        .into_iter()
        .map(|package| Module::Package(system, package.to_owned()))
        .collect()
}

/// `a.b.c`, `a.b`, `a`.
fn with_outer(package: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(package), |package| Some(package.rsplit_once('.')?.0))
}
