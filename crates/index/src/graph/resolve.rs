//! Finds what a reference means: by scope and import, then by the receiver's type, and only
//! then by its name.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use deputy_syntax::{DefinitionKind, Import, Name, Receiver};
use rustc_hash::FxHashMap;

use super::{Module, Symbol, Target};
use crate::{FileId, Index};

/// Chains of assignments and re-exports can be endless.
const DEEPEST_CHAIN: u32 = 40;
/// With more namesakes than this, a name alone says nothing.
const MOST_NAMESAKES: usize = 6;

/// Methods of built-in types. On a receiver of unknown type, these are rarely the repository's.
const COMMON_MEMBERS: &[&str] = &[
    "add",
    "append",
    "apply",
    "args",
    "bind",
    "call",
    "catch",
    "clear",
    "clone",
    "close",
    "concat",
    "contains",
    "copy",
    "count",
    "current",
    "data",
    "decode",
    "delete",
    "encode",
    "entries",
    "equals",
    "error",
    "every",
    "exists",
    "extend",
    "filter",
    "find",
    "flush",
    "forEach",
    "format",
    "get",
    "has",
    "id",
    "includes",
    "index",
    "insert",
    "items",
    "iter",
    "join",
    "key",
    "keys",
    "len",
    "length",
    "list",
    "log",
    "lower",
    "map",
    "match",
    "message",
    "name",
    "new",
    "next",
    "open",
    "path",
    "pop",
    "push",
    "put",
    "read",
    "reduce",
    "remove",
    "replace",
    "resolve",
    "set",
    "setdefault",
    "size",
    "slice",
    "some",
    "sort",
    "split",
    "start",
    "strip",
    "test",
    "text",
    "then",
    "toString",
    "trim",
    "type",
    "update",
    "value",
    "values",
    "write",
];

/// How a reference was resolved, from the surest way to the least sure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    #[default]
    Scope,
    Type,
    Name,
}

#[derive(Debug, Default)]
pub(crate) struct Resolution {
    /// Empty if nothing is known.
    pub targets: Vec<Target>,
    pub basis: Basis,
}

impl Resolution {
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.targets.iter().filter_map(Target::symbol)
    }
}

/// Remembers its answers, so keep one for a whole task.
pub(crate) struct Resolver<'a> {
    pub index: &'a Index,
    references: RefCell<FxHashMap<(FileId, u32), Rc<Resolution>>>,
    modules: RefCell<FxHashMap<(FileId, Name), Option<Module>>>,
    exports: RefCell<FxHashMap<(FileId, &'a str), Vec<Target>>>,
    by_name: OnceCell<FxHashMap<&'a str, Vec<Symbol>>>,
    depth: Cell<u32>,
}

impl<'a> Resolver<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self {
            index,
            references: RefCell::default(),
            modules: RefCell::default(),
            exports: RefCell::default(),
            by_name: OnceCell::new(),
            depth: Cell::new(0),
        }
    }

    pub fn resolve(&self, file: FileId, reference: u32) -> Rc<Resolution> {
        if let Some(known) = self.references.borrow().get(&(file, reference)) {
            return Rc::clone(known);
        }
        // A cycle meets this empty answer and ends.
        self.references
            .borrow_mut()
            .insert((file, reference), Rc::default());
        let resolution = Rc::new(self.nested(|| self.work_out(file, reference)));
        self.references
            .borrow_mut()
            .insert((file, reference), Rc::clone(&resolution));
        resolution
    }

    pub(super) fn nested<T: Default>(&self, step: impl FnOnce() -> T) -> T {
        if self.depth.get() >= DEEPEST_CHAIN {
            return T::default();
        }
        self.depth.update(|depth| depth + 1);
        let result = step();
        self.depth.update(|depth| depth - 1);
        result
    }

    fn work_out(&self, file: FileId, reference: u32) -> Resolution {
        let outline = self.index.outline(file);
        let reference = outline.reference(reference);
        let name = outline.name(reference.name);
        let own_classes = || self.enclosing_classes(file, reference.scope).into_iter();
        let by_scope = |targets: Vec<Target>| Resolution {
            targets,
            basis: Basis::Scope,
        };
        match reference.receiver {
            Receiver::Scope => by_scope(self.look_up(file, reference.scope, name)),
            Receiver::IsSelf => by_scope(own_classes().map(Target::Symbol).collect()),
            Receiver::IsSuper => by_scope(
                own_classes()
                    .flat_map(|class| self.supertypes(class))
                    .collect(),
            ),
            Receiver::Unknown => self.guess_member(file, name),
            Receiver::Reference(receiver) => {
                let receiver = self.resolve(file, receiver);
                let (holders, inferred) = self.holders(&receiver.targets);
                let targets = unique(holders.iter().flat_map(|holder| self.member(holder, name)));
                let is_foreign =
                    !holders.is_empty() && holders.iter().all(|holder| holder.symbol().is_none());
                match (targets.is_empty(), is_foreign) {
                    (false, _) => Resolution {
                        targets,
                        basis: receiver.basis.max(inferred),
                    },
                    (true, true) if inferred == Basis::Scope => by_scope(vec![Target::External]),
                    (true, _) => self.guess_member(file, name),
                }
            }
        }
    }

    /// What a bare name means in a scope.
    pub fn look_up(&self, file: FileId, scope: Option<u32>, name: &'a str) -> Vec<Target> {
        let implicit_self = self
            .index
            .file(file)
            .language
            .is_some_and(|language| language.implicit_self);
        for (around, definition) in self.index.outline(file).ancestry(scope) {
            let is_type = matches!(
                definition.kind,
                DefinitionKind::Class | DefinitionKind::Extension
            );
            let mut found = self.index.defined_in(file, Some(around), name);
            if definition.kind == DefinitionKind::Variable
                || is_type && !implicit_self && scope != Some(around)
            {
                found.retain(|&symbol| {
                    self.index.definition(symbol).kind == DefinitionKind::Parameter
                });
            }
            if found.is_empty() && implicit_self && (is_type || definition.owner.is_some()) {
                found = self
                    .enclosing_classes(file, Some(around))
                    .into_iter()
                    .flat_map(|class| self.class_member(class, name))
                    .collect();
            }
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
        let targets = self.nested(|| {
            let outline = self.index.outline(file);
            let own = self
                .index
                .defined_in(file, None, name)
                .into_iter()
                .map(Target::Symbol);
            let named = outline.imports.iter().filter(|import| {
                import
                    .local
                    .is_some_and(|local| outline.name(local) == name)
            });
            let found = unique(own.chain(named.flat_map(|import| self.imported(file, import))));
            if !found.is_empty() {
                return found;
            }
            let wildcards = outline
                .imports
                .iter()
                .filter(|import| import.local.is_none());
            let mut modules = wildcards.filter_map(|import| self.module(file, import.module?));
            modules
                .find_map(|module| {
                    Some(self.module_member(&module, name)).filter(|found| !found.is_empty())
                })
                .unwrap_or_default()
        });
        self.exports
            .borrow_mut()
            .insert((file, name), targets.clone());
        targets
    }

    pub fn imported(&self, file: FileId, import: &Import) -> Vec<Target> {
        let name = import.name.map(|name| self.index.outline(file).name(name));
        let Some(module) = import.module else {
            return name
                .map(|name| self.top_level(file, name))
                .unwrap_or_default();
        };
        match (self.module(file, module), name) {
            (None, _) => vec![Target::External],
            (Some(module), None) => vec![Target::Module(module)],
            (Some(module), Some(name)) => match self.module_member(&module, name) {
                // A CommonJS module is its own default export.
                found if found.is_empty() && name == "default" => vec![Target::Module(module)],
                found => found,
            },
        }
    }

    pub fn module(&self, file: FileId, written: Name) -> Option<Module> {
        let find = || {
            self.index
                .find_module(file, self.index.outline(file).name(written))
        };
        self.modules
            .borrow_mut()
            .entry((file, written))
            .or_insert_with(find)
            .clone()
    }

    fn module_member(&self, module: &Module, name: &'a str) -> Vec<Target> {
        let found = unique(
            self.index
                .module_files(module)
                .into_iter()
                .flat_map(|file| self.top_level(file, name)),
        );
        if found.is_empty() {
            self.index
                .submodule(module, name)
                .map(Target::Module)
                .into_iter()
                .collect()
        } else {
            found
        }
    }

    fn member(&self, holder: &Target, name: &'a str) -> Vec<Target> {
        match holder {
            Target::Symbol(symbol) => self
                .class_member(*symbol, name)
                .into_iter()
                .map(Target::Symbol)
                .collect(),
            Target::Module(module) => self.module_member(module, name),
            Target::External => Vec::new(),
        }
    }

    /// Where to look for the members of these targets, and whether a type had to be inferred.
    pub fn holders(&self, targets: &[Target]) -> (Vec<Target>, Basis) {
        let mut holders = Vec::new();
        let mut basis = Basis::Scope;
        let mut pending = targets.to_vec();
        let mut seen = Vec::new();
        while let Some(target) = pending
            .pop()
            .filter(|_| seen.len() < DEEPEST_CHAIN as usize)
        {
            if seen.contains(&target) {
                continue;
            }
            seen.push(target.clone());
            if let Some(symbol) = target.symbol() {
                let definition = self.index.definition(symbol);
                if !matches!(
                    definition.kind,
                    DefinitionKind::Class | DefinitionKind::Module
                ) {
                    basis = basis.max(Basis::Type);
                    for typing in definition
                        .typed_by
                        .clone()
                        .take(12)
                        .map(|reference| self.resolve(symbol.file, reference))
                    {
                        basis = basis.max(typing.basis);
                        pending.extend(typing.targets.iter().cloned());
                    }
                }
                // An object literal or a type alias may have members of its own; a function has only locals.
                if matches!(
                    definition.kind,
                    DefinitionKind::Function | DefinitionKind::Parameter
                ) {
                    continue;
                }
            }
            holders.push(target);
        }
        (holders, basis)
    }

    fn guess_member(&self, file: FileId, name: &str) -> Resolution {
        let modules = |file: FileId| {
            self.index
                .file(file)
                .language
                .map(|language| language.modules)
        };
        let is_member = |symbol: &Symbol| {
            let definition = self.index.definition(*symbol);
            (definition.parent.is_some() || definition.owner.is_some())
                && modules(symbol.file) == modules(file)
        };
        let mut namesakes: Vec<Symbol> = if COMMON_MEMBERS.contains(&name) {
            Vec::new()
        } else {
            self.named(name).iter().copied().filter(is_member).collect()
        };
        let is_production =
            |file: FileId| !deputy_core::file_kind::is_test(&self.index.file(file).path);
        namesakes.retain(|symbol| symbol.file == file || is_production(symbol.file));
        let owners = unique(
            namesakes
                .iter()
                .take(100)
                .map(|&symbol| (symbol.file, self.index.definition(symbol).parent)),
        );
        if owners.len() > MOST_NAMESAKES {
            namesakes.clear();
        }
        Resolution {
            targets: namesakes.into_iter().map(Target::Symbol).collect(),
            basis: Basis::Name,
        }
    }

    /// Every definition of a name that other code could refer to.
    pub fn named(&self, name: &str) -> &[Symbol] {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: FxHashMap<&str, Vec<Symbol>> = FxHashMap::default();
            for (file, indexed) in self.index.numbered_files() {
                let outline = &indexed.facts.outline;
                for (definition, found) in outline
                    .numbered_definitions()
                    .filter(|(_, found)| !found.is_local)
                {
                    by_name
                        .entry(outline.name(found.name))
                        .or_default()
                        .push(Symbol { file, definition });
                }
            }
            by_name
        });
        by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
