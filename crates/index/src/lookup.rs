//! Answers a reviewer's own questions about the tree.

use std::collections::HashSet;

use deputy_core::file_kind::{file_name, is_documentation, is_test};
use deputy_syntax::{DefinitionKind, spelling_free};

use crate::graph::{Basis, Resolver, Symbol};
use crate::semantic::Semantic;
use crate::{ChunkId, FileId, Index, TokenVectors};

const MOST_NAMESAKES: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub path: String,
    pub blob: String,
    pub first_line: u32,
    pub last_line: u32,
    /// Found by its name alone.
    pub is_guess: bool,
}

impl Index {
    /// Takes a name such as `total` or `Cart.total`.
    pub fn definitions(&self, name: &str) -> Vec<Place> {
        let place = |symbol: Symbol| {
            self.place(
                symbol.file,
                self.definition(symbol).first_line,
                self.definition(symbol).last_line,
            )
        };
        self.symbols(&Resolver::new(self), name)
            .into_iter()
            .map(place)
            .collect()
    }

    /// The code that ships comes first. A name that is defined nowhere yields the uses that remain.
    pub fn references(&self, name: &str) -> Vec<Place> {
        let resolver = Resolver::new(self);
        let symbols = self.symbols(&resolver, name);
        let mut usages: Vec<_> = symbols
            .iter()
            .flat_map(|&symbol| resolver.usages(symbol))
            .collect();
        if symbols.is_empty() {
            usages.extend(
                [false, true]
                    .into_iter()
                    .flat_map(|is_member| resolver.dangling(last_part(name), is_member)),
            );
        }
        let mut places: Vec<Place> = usages
            .iter()
            .map(|usage| Place {
                is_guess: usage.basis == Basis::Name,
                ..self.place(usage.file, usage.line, usage.line)
            })
            .collect();
        places.sort_by_cached_key(|place| (is_test(&place.path), place.clone()));
        places.dedup();
        places
    }

    /// The chunks of documentation, or of code, that best match a text.
    pub fn search(
        &self,
        query: &str,
        vectors: Option<&TokenVectors>,
        documentation: bool,
        limit: usize,
    ) -> Result<Vec<Place>, String> {
        let wanted = |id: ChunkId| {
            is_documentation(&self.file(id.file).path) == documentation && !self.is_only_imports(id)
        };
        let lexical = self
            .search_lexically(query, limit, &wanted)
            .map_err(|error| error.to_string())?;
        let semantic = vectors
            .map(|vectors| Semantic::new(self, vectors).search(query, limit / 2, &wanted))
            .unwrap_or_default();
        let mut hits: Vec<ChunkId> = Vec::new();
        for (id, _) in
            (0..limit).flat_map(|rank| lexical.get(rank).into_iter().chain(semantic.get(rank)))
        {
            if hits.len() < limit && !hits.contains(id) {
                hits.push(*id);
            }
        }
        Ok(hits
            .into_iter()
            .map(|id| self.place(id.file, self.chunk(id).first_line, self.chunk(id).last_line))
            .collect())
    }

    pub fn has_other_languages_than(&self, family: &str) -> bool {
        self.files
            .iter()
            .filter_map(|file| file.language)
            .any(|language| language.family() != family)
    }

    /// Files in other languages than `family`, with how many of these names they define or are called by.
    pub fn foreign_namesakes(&self, family: &str, names: &HashSet<String>) -> Vec<(&str, usize)> {
        let foreign = self.files.iter().filter(|file| {
            file.language
                .is_some_and(|language| language.family() != family)
        });
        let counted = foreign.map(|file| {
            let outline = &file.facts.outline;
            let functions = outline
                .definitions
                .iter()
                .filter(|found| found.kind == DefinitionKind::Function)
                .map(|found| outline.name(found.name));
            (
                file.path.as_str(),
                functions
                    .chain(file_name(&file.path).split('.').next())
                    .filter(|name| names.contains(&spelling_free(name)))
                    .count(),
            )
        });
        counted.filter(|(_, count)| *count > 0).collect()
    }

    /// The files of this tree that a file imports.
    pub fn imports_of(&self, path: &str) -> Vec<&str> {
        let Some(file) = self.find(path) else {
            return Vec::new();
        };
        let outline = self.outline(file);
        let modules = outline
            .imports
            .iter()
            .filter_map(|import| self.find_module(file, outline.name(import.module?)));
        modules
            .filter_map(|module| self.module_file(&module))
            .map(|imported| self.file(imported).path.as_str())
            .collect()
    }

    fn symbols(&self, resolver: &Resolver<'_>, name: &str) -> Vec<Symbol> {
        let dotted = format!(".{}", name.replace("::", "."));
        let mut symbols = resolver.named(last_part(name)).to_vec();
        let is_meant = |symbol: &Symbol| {
            format!(".{}", self.qualified_name(*symbol)).ends_with(dotted.trim_end_matches("()"))
        };
        if symbols.iter().any(is_meant) {
            symbols.retain(is_meant);
        }
        symbols.sort_by_key(|symbol| is_test(&self.file(symbol.file).path));
        symbols.truncate(MOST_NAMESAKES);
        symbols
    }

    fn place(&self, file: FileId, first_line: u32, last_line: u32) -> Place {
        Place {
            path: self.file(file).path.clone(),
            blob: self.file(file).blob.clone(),
            first_line,
            last_line,
            is_guess: false,
        }
    }
}

fn last_part(name: &str) -> &str {
    name.trim_end_matches("()")
        .rsplit(['.', ':'])
        .next()
        .unwrap_or(name)
}
