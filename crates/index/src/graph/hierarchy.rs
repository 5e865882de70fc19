//! Classes, their members, and what they inherit.

use deputy_syntax::{DefinitionKind, ModuleSystem};

use super::resolve::unique;
use super::{Resolver, Symbol, Target};
use crate::FileId;

const MOST_ANCESTORS: usize = 32;

impl<'a> Resolver<'a> {
    /// What `self` means in a scope.
    pub fn enclosing_classes(&self, file: FileId, scope: Option<u32>) -> Vec<Symbol> {
        let outline = self.index.outline(file);
        for (index, definition) in outline.ancestry(scope) {
            let targets = match (definition.kind, definition.owner) {
                (DefinitionKind::Class, _) => {
                    return vec![Symbol {
                        file,
                        definition: index,
                    }];
                }
                (DefinitionKind::Module, _)
                    if self.index.file(file).modules() == Some(ModuleSystem::Ruby) =>
                {
                    return vec![Symbol {
                        file,
                        definition: index,
                    }];
                }
                (DefinitionKind::Extension, _) => self.nested(|| {
                    self.look_up(file, definition.parent, outline.name(definition.name))
                }),
                (_, Some(owner)) => {
                    self.nested(|| self.look_up(file, definition.parent, outline.name(owner)))
                }
                _ => continue,
            };
            return targets.iter().filter_map(Target::symbol).collect();
        }
        Vec::new()
    }

    /// The classes that a definition is a direct member of.
    pub fn classes_of(&self, member: Symbol) -> Vec<Symbol> {
        let definition = self.index.definition(member);
        let in_type = |parent: &u32| {
            matches!(
                self.index.outline(member.file).definition(*parent).kind,
                DefinitionKind::Class | DefinitionKind::Extension
            )
        };
        let scope = definition
            .owner
            .map(|_| member.definition)
            .or(definition.parent.filter(in_type));
        self.enclosing_classes(member.file, scope)
    }

    pub fn supertypes(&self, class: Symbol) -> Vec<Target> {
        let is_extension =
            |symbol: &&Symbol| self.index.definition(**symbol).kind == DefinitionKind::Extension;
        let extensions = self
            .named(self.index.name(class))
            .iter()
            .filter(is_extension)
            .copied();
        let extensions = extensions.filter(|extension| {
            self.enclosing_classes(extension.file, Some(extension.definition))
                .contains(&class)
        });
        let mut supertypes = Vec::new();
        for heir in std::iter::once(class).chain(extensions) {
            for &reference in &self.index.definition(heir).supertypes {
                supertypes.extend(self.resolve(heir.file, reference).targets.iter().cloned());
            }
        }
        supertypes
    }

    /// A class and all that it inherits from, nearest first.
    pub fn lineage(&self, class: Symbol) -> Vec<Symbol> {
        let mut lineage = vec![class];
        let mut next = 0;
        while let Some(&heir) = lineage.get(next).filter(|_| next < MOST_ANCESTORS) {
            lineage = unique(
                lineage
                    .into_iter()
                    .chain(self.supertypes(heir).iter().filter_map(Target::symbol)),
            );
            next += 1;
        }
        lineage
    }

    /// The nearest definition of a member, inherited or not.
    pub fn class_member(&self, class: Symbol, name: &str) -> Vec<Symbol> {
        let own = self.own_member(class, name);
        if !own.is_empty() || self.index.definition(class).kind != DefinitionKind::Class {
            return own;
        }
        self.lineage(class)
            .into_iter()
            .skip(1)
            .map(|ancestor| self.own_member(ancestor, name))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    fn own_member(&self, class: Symbol, name: &str) -> Vec<Symbol> {
        let mut found = self
            .index
            .defined_in(class.file, Some(class.definition), name);
        found.retain(|&member| self.index.definition(member).kind != DefinitionKind::Parameter);
        // Go, Rust and C++ write methods outside their type.
        let class_name = self.index.name(class);
        let names_class = |member: &&Symbol| {
            let outline = self.index.outline(member.file);
            let definition = self.index.definition(**member);
            let extension = definition
                .parent
                .map(|parent| outline.definition(parent))
                .filter(|parent| parent.kind == DefinitionKind::Extension);
            definition
                .owner
                .or(extension.map(|extension| extension.name))
                .is_some_and(|owner| outline.name(owner) == class_name)
        };
        found.extend(
            self.named(name)
                .iter()
                .filter(names_class)
                .filter(|&&member| self.classes_of(member).contains(&class)),
        );
        // Ruby reopens classes and modules, and C# has partial classes.
        let system = self.index.file(class.file).modules();
        if found.is_empty() && matches!(system, Some(ModuleSystem::Ruby | ModuleSystem::DotNet)) {
            let full_name = format!("{}.{name}", self.index.qualified_name(class));
            let is_same_class = |member: &&Symbol| {
                self.index.file(member.file).modules() == system
                    && self.index.qualified_name(**member) == full_name
                    && self.index.own_packages(member.file) == self.index.own_packages(class.file)
            };
            found.extend(self.named(name).iter().filter(is_same_class).take(4));
        }
        found
    }

    pub fn constructors(&self, class: Symbol) -> Vec<Symbol> {
        let usual = self
            .index
            .file(class.file)
            .language
            .map_or(&[][..], |language| language.constructors);
        let mut candidates = usual
            .iter()
            .copied()
            .chain([self.index.name(class)])
            .map(|name| self.class_member(class, name));
        candidates
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    /// The classes that calling this method's class would run it for, if it is a constructor.
    pub fn constructed_classes(&self, method: Symbol) -> Vec<Symbol> {
        let usual = self
            .index
            .file(method.file)
            .language
            .map_or(&[][..], |language| language.constructors);
        let name = self.index.name(method);
        let mut classes = self.classes_of(method);
        classes.retain(|&class| usual.contains(&name) || self.index.name(class) == name);
        classes
    }

    /// A Go type implements an interface by having all its methods, without saying so.
    fn implements(&self, class: Symbol, interface: Symbol) -> bool {
        let outline = self.index.outline(interface.file);
        let mut methods = outline
            .definitions
            .iter()
            .filter(|found| {
                found.parent == Some(interface.definition) && found.kind == DefinitionKind::Function
            })
            .peekable();
        [class, interface]
            .iter()
            .all(|symbol| self.index.file(symbol.file).modules() == Some(ModuleSystem::Go))
            && methods.peek().is_some()
            && methods.all(|method| {
                !self
                    .class_member(class, outline.name(method.name))
                    .is_empty()
            })
    }

    /// Other definitions of the same method along its class's family tree.
    pub fn relatives(&self, method: Symbol) -> Vec<(Symbol, Relation)> {
        let Some(&class) = self.classes_of(method).first() else {
            return Vec::new();
        };
        let name = self.index.name(method);
        let lineage = self.lineage(class);
        let declaring: Vec<Symbol> = lineage[1..]
            .iter()
            .copied()
            .filter(|&ancestor| !self.own_member(ancestor, name).is_empty())
            .collect();
        let relate = |other: Symbol| {
            let other_class = *self
                .classes_of(other)
                .first()
                .filter(|&&other_class| other_class != class)?;
            if lineage.contains(&other_class) {
                return Some((other, Relation::Overridden));
            }
            if self.implements(class, other_class) {
                return Some((other, Relation::Overridden));
            }
            let other_lineage = self.lineage(other_class);
            if other_lineage.contains(&class) || self.implements(other_class, class) {
                return Some((other, Relation::Overriding));
            }
            declaring
                .iter()
                .any(|ancestor| other_lineage.contains(ancestor))
                .then_some((other, Relation::Sibling))
        };
        self.named(name)
            .iter()
            .copied()
            .filter_map(relate)
            .collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    Overridden,
    Overriding,
    Sibling,
}
