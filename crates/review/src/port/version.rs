//! One side of a port, and how alike two pieces of code are.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use deputy_core::text::{Text, shorten};
use deputy_syntax::{DefinitionKind, Language, Outline, Structure, TokenKind, spelling_free};

pub(crate) struct Version {
    pub path: String,
    pub language: &'static Language,
    pub text: Text,
    pub structure: Structure,
    /// The outermost ones, methods among them.
    pub functions: Vec<Function>,
}

pub(crate) struct Function {
    /// Free of its spelling.
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

impl Version {
    /// `None` for a language that we do not parse.
    pub fn new(path: &str, text: Text) -> Option<Self> {
        let language = Language::of(path)?;
        let (outline, mut functions) = (
            Outline::of(Some(language), text.as_str()),
            Vec::<Function>::new(),
        );
        for found in outline
            .definitions
            .iter()
            .filter(|found| found.kind == DefinitionKind::Function)
        {
            if functions
                .last()
                .is_none_or(|outer| found.name_line > *outer.lines.end())
            {
                let name = outline.name(found.name);
                let name = if language.constructors.contains(&name) {
                    "constructor".to_owned()
                } else {
                    spelling_free(name)
                };
                functions.push(Function {
                    name,
                    lines: found.name_line..=found.last_line,
                });
            }
        }
        Some(Self {
            path: path.to_owned(),
            language,
            structure: Structure::of(language, text.as_str()),
            text,
            functions,
        })
    }

    pub fn all_lines(&self) -> RangeInclusive<u32> {
        1..=self.text.line_count()
    }

    pub fn is_code(&self, line: u32) -> bool {
        !self.structure.tokens_on(line).is_empty()
    }

    pub fn tokens(
        &self,
        lines: impl IntoIterator<Item = u32>,
        kinds: &[TokenKind],
    ) -> BTreeSet<&str> {
        lines
            .into_iter()
            .flat_map(|line| self.structure.tokens_on(line))
            .filter(|token| kinds.contains(&token.kind))
            .map(|token| token.text.as_str())
            .collect()
    }

    pub fn numbered(&self, lines: &[u32]) -> String {
        let line = |(at, &number): (usize, &u32)| {
            let gap = if at > 0 && lines[at - 1] + 1 < number {
                "...\n"
            } else {
                ""
            };
            format!(
                "{gap}{number} | {}",
                shorten(self.text.line(number).unwrap_or_default(), 400)
            )
        };
        lines
            .iter()
            .enumerate()
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Dice's coefficient, from 0 to 1.
pub(super) fn likeness(one: &BTreeSet<&str>, other: &BTreeSet<&str>) -> f32 {
    2.0 * one.intersection(other).count() as f32 / (one.len() + other.len()).max(1) as f32
}
