//! Finds what a reference means: by scope and import, then by the receiver's type, and only
//! then by its name.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use deputy_syntax::{DefinitionKind, ModuleSystem, Name, Receiver};
use rustc_hash::FxHashMap;

use super::{Symbol, Target};
use crate::{FileId, Index};

/// Chains of assignments and re-exports can be endless.
const DEEPEST_CHAIN: u32 = 40;
/// With more namesakes than this, a name alone says nothing.
pub(super) const MOST_NAMESAKES: usize = 6;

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

/// These yield what a container holds, and a container is typed here by what it holds.
const ACCESSORS: &[&str] = &[
    "as_mut", "as_ref", "at", "clone", "expect", "filter", "find", "first", "get", "iter", "last",
    "lock", "pop", "shift", "unwrap", "values",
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
    pub(super) modules: RefCell<FxHashMap<(FileId, Name), Vec<Target>>>,
    pub(super) exports: RefCell<FxHashMap<(FileId, &'a str), Vec<Target>>>,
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
        let system = self.index.file(file).modules();
        let own_classes = || self.enclosing_classes(file, reference.scope).into_iter();
        let by_scope = |targets: Vec<Target>| Resolution {
            targets,
            basis: Basis::Scope,
        };
        match reference.receiver {
            Receiver::Scope => {
                // Java lets a variable and a method share a name.
                let only_callables =
                    system == Some(ModuleSystem::Jvm) && reference.call_lines.is_some();
                let fits = |symbol: Symbol| {
                    !only_callables
                        || matches!(
                            self.index.definition(symbol).kind,
                            DefinitionKind::Function | DefinitionKind::Class
                        )
                };
                match self.look_up_where(file, reference.scope, name, fits) {
                    // These have ways to import that we do not follow.
                    found
                        if found.is_empty()
                            && matches!(system, Some(ModuleSystem::DotNet | ModuleSystem::Php)) =>
                    {
                        self.guess(file, self.top_level_namesakes(file, name))
                    }
                    found => by_scope(found),
                }
            }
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
                    (true, _)
                        if ACCESSORS.contains(&name)
                            && holders.iter().filter_map(Target::symbol).any(|holder| {
                                self.index.definition(holder).kind == DefinitionKind::Class
                            }) =>
                    {
                        Resolution {
                            targets: receiver.targets.clone(),
                            basis: receiver.basis.max(Basis::Type),
                        }
                    }
                    // A C++ namespace is no definition here, so its members stand at the top level.
                    (true, _)
                        if system == Some(ModuleSystem::Native)
                            && receiver.targets.is_empty()
                            && !self.top_level(file, name).is_empty() =>
                    {
                        Resolution {
                            targets: self.top_level(file, name),
                            basis: Basis::Name,
                        }
                    }
                    (true, _) => self.guess_member(file, name),
                }
            }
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
        let is_member = |symbol: &Symbol| {
            let definition = self.index.definition(*symbol);
            (definition.parent.is_some() || definition.owner.is_some())
                && self.index.file(symbol.file).modules() == self.index.file(file).modules()
        };
        let is_common = COMMON_MEMBERS
            .iter()
            .any(|common| common.eq_ignore_ascii_case(name));
        self.guess(
            file,
            if is_common {
                Vec::new()
            } else {
                self.named(name).iter().copied().filter(is_member).collect()
            },
        )
    }

    fn guess(&self, file: FileId, mut namesakes: Vec<Symbol>) -> Resolution {
        let is_production =
            |file: FileId| !deputy_core::file_kind::is_test(&self.index.file(file).path);
        namesakes.retain(|symbol| symbol.file == file || is_production(symbol.file));
        // A file that names a class probably deals with it.
        let names = &self.index.outline(file).names;
        let is_named_here = |symbol: &Symbol| {
            let (outline, found) = (
                self.index.outline(symbol.file),
                self.index.definition(*symbol),
            );
            found
                .owner
                .or(found.parent.map(|parent| outline.definition(parent).name))
                .is_some_and(|owner| names.find(outline.name(owner)).is_some())
        };
        let owners = |symbols: &[Symbol]| {
            unique(
                symbols
                    .iter()
                    .take(100)
                    .map(|&symbol| (symbol.file, self.index.definition(symbol).parent)),
            )
            .len()
        };
        if owners(&namesakes) > MOST_NAMESAKES {
            namesakes.retain(is_named_here);
            if owners(&namesakes) > 2 * MOST_NAMESAKES {
                namesakes.clear();
            }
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
