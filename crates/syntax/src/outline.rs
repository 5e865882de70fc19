//! What one file defines, uses and imports. Lines count from 1, and line ranges include their end.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Language, Name, Names, chunks, extract};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub names: Names,
    /// With dots between its parts, in languages whose files declare one.
    pub package: Option<Name>,
    /// In source order, so a parent comes before its children.
    pub definitions: Vec<Definition>,
    /// In source order.
    pub references: Vec<Reference>,
    pub imports: Vec<Import>,
    /// In source order, without overlap. Only blank lines belong to none.
    pub chunks: Vec<Chunk>,
    /// It was parsed, and without an error.
    pub is_sound: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DefinitionKind {
    Function,
    /// Also interfaces, structs, enums and traits.
    Class,
    Alias,
    Module,
    /// A block that adds members to a type defined elsewhere.
    Extension,
    Variable,
    Parameter,
    Closure,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: Name,
    pub kind: DefinitionKind,
    pub parent: Option<u32>,
    /// The type of a method that is written outside that type.
    pub owner: Option<Name>,
    /// Nothing outside its function can refer to it.
    pub is_local: bool,
    /// With its comments and decorators.
    pub first_line: u32,
    pub name_line: u32,
    pub signature_end: u32,
    /// The end of the signature, or of the docstring after it.
    pub head_end: u32,
    pub last_line: u32,
    /// The references that tell its type: of a variable, of a result, or what an alias stands for.
    pub typed_by: Range<u32>,
    /// References to what it inherits from.
    pub supertypes: Vec<u32>,
}

impl Definition {
    pub fn contains(&self, line: u32) -> bool {
        (self.first_line..=self.last_line).contains(&line)
    }

    pub fn line_count(&self) -> u32 {
        self.last_line - self.first_line + 1
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub name: Name,
    pub line: u32,
    pub receiver: Receiver,
    /// The innermost definition around it.
    pub scope: Option<u32>,
    /// For a call, how many lines its arguments run on.
    pub call_lines: Option<u16>,
}

/// Where a name is looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receiver {
    Scope,
    /// In what another reference yields, as `b` is in `a.b` and `a().b`.
    Reference(u32),
    /// In an expression that we do not follow.
    Unknown,
    /// The name is the enclosing class itself.
    IsSelf,
    /// The name is what the enclosing class inherits from.
    IsSuper,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    /// As written. `None` gives a second name to something in this file.
    pub module: Option<Name>,
    /// `None` imports the module itself.
    pub name: Option<Name>,
    /// `None` imports every name of the module.
    pub local: Option<Name>,
    pub line: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    pub first_line: u32,
    pub last_line: u32,
    /// The definition that this is, or is a part of.
    pub definition: Option<u32>,
}

impl Outline {
    /// Text in a language that we do not parse is cut into windows, and has nothing else.
    pub fn of(language: Option<&Language>, source: &str) -> Self {
        let lines: Vec<&str> = source.lines().collect();
        let Some((language, tree)) =
            language.and_then(|language| Some((language, language.parse(source)?)))
        else {
            return Self {
                chunks: chunks::windows(&lines),
                ..Self::default()
            };
        };
        let mut outline = extract::outline(language, &tree, source, &lines);
        outline.chunks = chunks::of_code(&outline.definitions, &tree, &lines);
        outline
    }

    /// Documentation, cut at its headings.
    pub fn of_document(source: &str) -> Self {
        Self {
            chunks: chunks::sections(&source.lines().collect::<Vec<_>>()),
            ..Self::default()
        }
    }

    /// A name for each chunk that outlives edits elsewhere in the file: its definition's, or else
    /// its first line. Namesakes are numbered.
    pub fn chunk_ids<'a>(&self, line: impl Fn(u32) -> &'a str) -> Vec<String> {
        let mut seen: rustc_hash::FxHashMap<String, u32> = rustc_hash::FxHashMap::default();
        let id = |chunk: &Chunk| {
            let opening = || {
                line(chunk.first_line)
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .take(6)
                    .collect::<Vec<_>>()
                    .join("-")
            };
            let name = chunk
                .definition
                .map_or_else(opening, |definition| self.qualified_name(definition));
            match *seen
                .entry(name.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1)
            {
                1 => name,
                number => format!("{name}~{number}"),
            }
        };
        self.chunks.iter().map(id).collect()
    }

    pub fn name(&self, name: Name) -> &str {
        self.names.get(name)
    }

    pub fn definition(&self, index: u32) -> &Definition {
        &self.definitions[index as usize]
    }

    pub fn reference(&self, index: u32) -> &Reference {
        &self.references[index as usize]
    }

    pub fn numbered_definitions(&self) -> impl DoubleEndedIterator<Item = (u32, &Definition)> {
        self.definitions
            .iter()
            .enumerate()
            .map(|(index, definition)| (index as u32, definition))
    }

    /// A definition and those around it, from the inside out.
    pub fn ancestry(&self, innermost: Option<u32>) -> impl Iterator<Item = (u32, &Definition)> {
        std::iter::successors(innermost, |&index| self.definition(index).parent)
            .map(|index| (index, self.definition(index)))
    }

    /// The innermost definition around a line that other code can refer to.
    pub fn enclosing(&self, line: u32) -> Option<u32> {
        let around = self
            .numbered_definitions()
            .filter(|(_, definition)| !definition.is_local && definition.contains(line));
        around
            .min_by_key(|(_, definition)| definition.line_count())
            .map(|(index, _)| index)
    }

    /// The references on these lines, by position.
    pub fn references_between(&self, first_line: u32, last_line: u32) -> Range<u32> {
        let before = |line: u32| {
            self.references
                .partition_point(|reference| reference.line < line) as u32
        };
        before(first_line)..before(last_line + 1)
    }

    /// Such as `Cart.total`.
    pub fn qualified_name(&self, definition: u32) -> String {
        let named = self
            .ancestry(Some(definition))
            .filter(|(_, definition)| definition.kind != DefinitionKind::Closure);
        let mut parts: Vec<&str> = named
            .flat_map(|(_, definition)| [Some(definition.name), definition.owner])
            .flatten()
            .map(|name| self.name(name))
            .collect();
        parts.reverse();
        parts.join(".")
    }
}
