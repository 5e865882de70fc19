//! The code graph. Its edges are not stored: they are resolved when a change asks for them, so
//! that each file's facts depend on that file alone.

mod hierarchy;
mod modules;
mod names;
mod resolve;
mod usages;

use deputy_syntax::Definition;
pub(crate) use hierarchy::Relation;
pub(crate) use modules::{Module, Modules, join};
pub(crate) use resolve::{Basis, Resolver};
pub(crate) use usages::Usage;

use crate::{FileId, Index};

/// One definition of one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol {
    pub file: FileId,
    pub definition: u32,
}

/// What a name can stand for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    Symbol(Symbol),
    Module(Module),
    /// Something that is known not to be in this repository.
    External,
}

impl Target {
    pub fn symbol(&self) -> Option<Symbol> {
        match self {
            Self::Symbol(symbol) => Some(*symbol),
            _ => None,
        }
    }
}

impl Index {
    pub(crate) fn definition(&self, symbol: Symbol) -> &Definition {
        self.outline(symbol.file).definition(symbol.definition)
    }

    pub(crate) fn name(&self, symbol: Symbol) -> &str {
        self.outline(symbol.file).name(self.definition(symbol).name)
    }

    pub(crate) fn qualified_name(&self, symbol: Symbol) -> String {
        self.outline(symbol.file).qualified_name(symbol.definition)
    }

    /// The definitions of a name directly inside a parent, or at the top of the file.
    pub(crate) fn defined_in(&self, file: FileId, parent: Option<u32>, name: &str) -> Vec<Symbol> {
        let outline = self.outline(file);
        let Some(name) = outline.names.find(name) else {
            return Vec::new();
        };
        let matches = |definition: &Definition| {
            definition.name == name
                && definition.parent == parent
                && definition.owner.is_none()
                && definition.kind != deputy_syntax::DefinitionKind::Extension
        };
        outline
            .numbered_definitions()
            .filter(|(_, definition)| matches(definition))
            .map(|(definition, _)| Symbol { file, definition })
            .collect()
    }
}
