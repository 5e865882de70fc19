//! What a name means in a scope, at the top of a file, and in a module.

use deputy_syntax::{DefinitionKind, Import, ModuleSystem, Name};

use super::resolve::unique;
use super::{Module, Resolver, Symbol, Target};
use crate::FileId;

impl<'a> Resolver<'a> {
    pub fn look_up(&self, file: FileId, scope: Option<u32>, name: &'a str) -> Vec<Target> {
        self.look_up_where(file, scope, name, |_| true)
    }

    /// Looks outwards from a scope, past the definitions that `fits` rejects.
    pub(super) fn look_up_where(
        &self,
        file: FileId,
        scope: Option<u32>,
        name: &'a str,
        fits: impl Fn(Symbol) -> bool,
    ) -> Vec<Target> {
        let outline = self.index.outline(file);
        let implicit_self = self
            .index
            .file(file)
            .language
            .is_some_and(|language| language.implicit_self);
        for (around, definition) in outline.ancestry(scope) {
            let is_type = matches!(
                definition.kind,
                DefinitionKind::Class | DefinitionKind::Extension
            );
            let mut found = self.index.defined_in(file, Some(around), name);
            let hides_members = definition.kind == DefinitionKind::Variable
                || is_type && !implicit_self && scope != Some(around);
            found.retain(|&symbol| {
                fits(symbol)
                    && (!hides_members
                        || self.index.definition(symbol).kind == DefinitionKind::Parameter)
            });
            if found.is_empty()
                && implicit_self
                && (is_type
                    || definition.owner.is_some()
                    || definition.kind == DefinitionKind::Module)
            {
                found = self
                    .enclosing_classes(file, Some(around))
                    .into_iter()
                    .flat_map(|class| self.class_member(class, name))
                    .filter(|&member| fits(member))
                    .collect();
            }
            // Inside a class, its name means the class and not its constructor.
            found.retain(|&symbol| {
                !implicit_self
                    || self
                        .constructed_classes(symbol)
                        .iter()
                        .all(|&class| self.index.name(class) != name)
            });
            if !found.is_empty() {
                return found.into_iter().map(Target::Symbol).collect();
            }
        }
        self.top_level(file, name)
    }

    /// What a name means at the top of a file, which is also what importing it from there yields.
    pub fn top_level(&self, file: FileId, name: &'a str) -> Vec<Target> {
        if let Some(known) = self.exports.borrow().get(&(file, name)) {
            return known.clone();
        }
        self.exports.borrow_mut().insert((file, name), Vec::new());
        let targets = self.nested(|| self.work_out_top_level(file, name));
        self.exports
            .borrow_mut()
            .insert((file, name), targets.clone());
        targets
    }

    fn work_out_top_level(&self, file: FileId, name: &'a str) -> Vec<Target> {
        let (outline, system) = (self.index.outline(file), self.index.file(file).modules());
        let own = self.index.defined_in(file, None, name);
        if matches!(system, Some(ModuleSystem::Native | ModuleSystem::Ruby)) {
            return self
                .program_wide(file, name, own)
                .into_iter()
                .map(Target::Symbol)
                .collect();
        }
        let named = outline.imports.iter().filter(|import| {
            import
                .local
                .is_some_and(|local| outline.name(local) == name)
        });
        let found = unique(
            own.into_iter()
                .map(Target::Symbol)
                .chain(named.flat_map(|import| self.imported(file, import))),
        );
        if !found.is_empty() {
            return found;
        }
        // In these languages, a path in the code can start at a module that was never imported.
        let root = || {
            self.index
                .find_module(file, name)
                .filter(|_| has_dotted_paths(system))
                .map(Target::Module)
        };
        if let Some(module) = (system == Some(ModuleSystem::Rust)).then(root).flatten() {
            return vec![module];
        }
        let wildcards = outline
            .imports
            .iter()
            .filter(|import| import.local.is_none())
            .flat_map(|import| self.imported(file, import));
        let mut holders = self
            .index
            .own_packages(file)
            .into_iter()
            .map(Target::Module)
            .chain(wildcards);
        holders
            .find_map(|holder| Some(self.member(&holder, name)).filter(|found| !found.is_empty()))
            .unwrap_or_else(|| root().into_iter().collect())
    }

    /// With one namespace for a whole program, includes only break ties between namesakes.
    fn program_wide(&self, file: FileId, name: &str, own: Vec<Symbol>) -> Vec<Symbol> {
        let is_only_declared = |symbol: &Symbol| {
            let found = self.index.definition(*symbol);
            found.kind == DefinitionKind::Function && found.signature_end == found.last_line
        };
        if !own.iter().all(is_only_declared) {
            return own;
        }
        let all = self.top_level_namesakes(file, name);
        let stem = |file: FileId| {
            deputy_core::file_kind::file_name(&self.index.file(file).path)
                .split('.')
                .next()
        };
        let imports = self
            .index
            .outline(file)
            .imports
            .iter()
            .flat_map(|import| self.imported(file, import));
        let included: Vec<_> = imports
            .filter_map(|target| {
                if let Target::Module(Module::File(header)) = target {
                    Some(stem(header))
                } else {
                    None
                }
            })
            .chain([stem(file)])
            .collect();
        let near: Vec<Symbol> = all
            .iter()
            .copied()
            .filter(|symbol| included.contains(&stem(symbol.file)))
            .collect();
        if near.iter().all(is_only_declared)
            && all.len() <= near.len() + super::resolve::MOST_NAMESAKES
        {
            all
        } else {
            near
        }
    }

    pub(super) fn top_level_namesakes(&self, file: FileId, name: &str) -> Vec<Symbol> {
        let is_top_level = |symbol: &Symbol| {
            let found = self.index.definition(*symbol);
            found.parent.is_none()
                && found.owner.is_none()
                && found.kind != DefinitionKind::Extension
                && self.index.file(symbol.file).modules() == self.index.file(file).modules()
        };
        let mut found: Vec<Symbol> = self
            .named(name)
            .iter()
            .copied()
            .filter(is_top_level)
            .collect();
        // Every file reopens a Ruby module, and any one of them stands for all.
        found.dedup_by(|a, b| {
            [a, b]
                .iter()
                .all(|symbol| self.index.definition(**symbol).kind == DefinitionKind::Module)
        });
        found
    }

    pub fn imported(&self, file: FileId, import: &Import) -> Vec<Target> {
        let name = import.name.map(|name| self.index.outline(file).name(name));
        let Some(module) = import.module else {
            return name
                .map(|name| self.top_level(file, name))
                .unwrap_or_default();
        };
        let holders = self.imported_from(file, module);
        let Some(name) = name.filter(|_| holders != [Target::External]) else {
            return holders;
        };
        match unique(holders.iter().flat_map(|holder| self.member(holder, name))) {
            // A CommonJS module is its own default export.
            found if found.is_empty() && name == "default" => holders,
            found => found,
        }
    }

    pub fn imported_from(&self, file: FileId, written: Name) -> Vec<Target> {
        if let Some(known) = self.modules.borrow().get(&(file, written)) {
            return known.clone();
        }
        let found = self.follow_path(file, self.index.outline(file).name(written));
        let found = if found.is_empty() {
            vec![Target::External]
        } else {
            found
        };
        self.modules
            .borrow_mut()
            .insert((file, written), found.clone());
        found
    }

    /// A dotted path may run on from a module into a class, or through re-exports.
    fn follow_path(&self, file: FileId, path: &'a str) -> Vec<Target> {
        let system = self.index.file(file).modules();
        match (self.index.find_module(file, path), path.rsplit_once('.')) {
            (Some(module), _) => vec![Target::Module(module)],
            (None, Some((outer, name))) if has_dotted_paths(system) => self
                .nested(|| self.follow_path(file, outer))
                .iter()
                .flat_map(|holder| self.member(holder, name))
                .collect(),
            (None, None) if system == Some(ModuleSystem::Rust) => self
                .index
                .defined_in(file, None, path)
                .into_iter()
                .map(Target::Symbol)
                .collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn member(&self, holder: &Target, name: &'a str) -> Vec<Target> {
        let found = match holder {
            Target::External => Vec::new(),
            Target::Symbol(symbol) => self
                .class_member(*symbol, name)
                .into_iter()
                .map(Target::Symbol)
                .collect(),
            Target::Module(Module::Package(system, package)) => {
                let is_there = |symbol: &&Symbol| {
                    let found = self.index.definition(**symbol);
                    found.parent.is_none()
                        && found.owner.is_none()
                        && self.index.is_in_package(symbol.file, *system, package)
                };
                self.named(name)
                    .iter()
                    .filter(is_there)
                    .copied()
                    .map(Target::Symbol)
                    .collect()
            }
            Target::Module(module) => self
                .index
                .module_file(module)
                .map(|file| self.top_level(file, name))
                .unwrap_or_default(),
        };
        match holder {
            Target::Module(module) if found.is_empty() => self
                .index
                .submodule(module, name)
                .map(Target::Module)
                .into_iter()
                .collect(),
            _ => found,
        }
    }
}

fn has_dotted_paths(system: Option<ModuleSystem>) -> bool {
    matches!(
        system,
        Some(ModuleSystem::Rust | ModuleSystem::Jvm | ModuleSystem::DotNet | ModuleSystem::Php)
    )
}
