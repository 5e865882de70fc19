//! From a definition to the places that use it.

use deputy_syntax::{Name, Receiver};

use super::{Basis, Resolver, Symbol, Target};
use crate::FileId;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Usage {
    pub file: FileId,
    pub line: u32,
    /// `None` for an import.
    pub reference: Option<u32>,
    pub basis: Basis,
    /// How many definitions the name could have meant there.
    pub rivals: usize,
}

impl<'a> Resolver<'a> {
    /// Every reference to a symbol, under its own name or one that an import gave it.
    pub fn usages(&self, symbol: Symbol) -> Vec<Usage> {
        let mut usages = Vec::new();
        for (file, name) in self.local_names(symbol) {
            let references = (0..)
                .zip(&self.index.outline(file).references)
                .filter(|(_, reference)| reference.name == name);
            for (position, reference) in references {
                let resolution = self.resolve(file, position);
                if resolution.targets.contains(&Target::Symbol(symbol)) {
                    let rivals = super::resolve::unique(
                        resolution
                            .symbols()
                            .map(|rival| (rival.file, self.index.definition(rival).parent)),
                    )
                    .len();
                    usages.push(Usage {
                        file,
                        line: reference.line,
                        reference: Some(position),
                        basis: resolution.basis,
                        rivals,
                    });
                }
            }
        }
        usages
    }

    /// Where subclasses run a class's constructor, as in `super().__init__()`.
    pub fn super_calls(&self, class: Symbol, constructor: Symbol) -> Vec<Usage> {
        let mut calls = Vec::new();
        for heir in self.usages(class) {
            let outline = self.index.outline(heir.file);
            let subclass = heir.reference.and_then(|position| {
                outline
                    .definitions
                    .iter()
                    .find(|found| found.supertypes.contains(&position))
            });
            for position in subclass.map_or(0..0, |subclass| {
                outline.references_between(subclass.first_line, subclass.last_line)
            }) {
                let reference = outline.reference(position);
                let is_bare_super = reference.receiver == Receiver::IsSuper
                    && outline
                        .references
                        .get(position as usize + 1)
                        .is_none_or(|next| next.receiver != Receiver::Reference(position));
                let names_it = outline.name(reference.name) == self.index.name(constructor)
                    && self
                        .resolve(heir.file, position)
                        .targets
                        .contains(&Target::Symbol(constructor));
                if reference.call_lines.is_some() && (is_bare_super || names_it) {
                    calls.push(Usage {
                        line: reference.line,
                        reference: Some(position),
                        ..heir
                    });
                }
            }
        }
        calls
    }

    fn local_names(&self, symbol: Symbol) -> Vec<(FileId, Name)> {
        let mut names = vec![self.index.name(symbol)];
        let mut found = Vec::new();
        let mut next = 0;
        while let Some(&text) = names.get(next) {
            next += 1;
            for (file, name) in self.files_naming(text) {
                found.push((file, name));
                let outline = self.index.outline(file);
                for import in outline
                    .imports
                    .iter()
                    .filter(|import| import.name == Some(name) && import.local != Some(name))
                {
                    let Some(alias) = import.local.map(|local| outline.name(local)) else {
                        continue;
                    };
                    if !names.contains(&alias)
                        && self
                            .imported(file, import)
                            .contains(&Target::Symbol(symbol))
                    {
                        names.push(alias);
                    }
                }
            }
        }
        found
    }

    /// Uses of a name that now lead nowhere: what a removal or a rename leaves behind.
    pub fn dangling(&self, text: &'a str, was_member: bool) -> Vec<Usage> {
        let mut usages = Vec::new();
        for (file, name) in self.files_naming(text) {
            let outline = self.index.outline(file);
            let mut names = vec![name];
            for import in outline.imports.iter().filter(|import| {
                import.name == Some(name) && self.imported(file, import).is_empty()
            }) {
                usages.push(Usage {
                    file,
                    line: import.line,
                    reference: None,
                    basis: Basis::Scope,
                    rivals: 1,
                });
                names.extend(import.local);
            }
            for (position, reference) in (0..)
                .zip(&outline.references)
                .filter(|(_, reference)| names.contains(&reference.name))
            {
                let holders = match reference.receiver {
                    Receiver::Reference(receiver) => {
                        self.holders(&self.resolve(file, receiver).targets).0
                    }
                    _ => Vec::new(),
                };
                let in_module = holders
                    .iter()
                    .any(|holder| matches!(holder, Target::Module(_)));
                let is_member = reference.receiver != Receiver::Scope && !in_module;
                let implicit_self = self
                    .index
                    .file(file)
                    .language
                    .is_some_and(|language| language.implicit_self);
                let resolution = self.resolve(file, position);
                let leads_nowhere = resolution.targets.is_empty()
                    || in_module && resolution.symbols().next().is_none();
                if leads_nowhere && (is_member == was_member || implicit_self) {
                    let is_typed = holders.iter().filter_map(Target::symbol).any(|holder| {
                        self.index.definition(holder).kind == deputy_syntax::DefinitionKind::Class
                    });
                    let basis = if !is_member {
                        Basis::Scope
                    } else if is_typed {
                        Basis::Type
                    } else {
                        Basis::Name
                    };
                    usages.push(Usage {
                        file,
                        line: reference.line,
                        reference: Some(position),
                        basis,
                        rivals: 1,
                    });
                }
            }
        }
        usages
    }

    fn files_naming(&self, text: &'a str) -> impl Iterator<Item = (FileId, Name)> {
        self.index
            .numbered_files()
            .filter_map(move |(file, indexed)| {
                Some((file, indexed.facts.outline.names.find(text)?))
            })
    }
}
