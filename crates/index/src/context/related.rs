//! What the code graph links to a change, and what each link is worth to a reviewer.
//!
//! Values are relative: a definition that an added line calls is worth 1.

use std::collections::{BTreeMap, BTreeSet};

use deputy_core::diff::Side;
use deputy_core::file_kind::is_test;
use deputy_syntax::{Definition, DefinitionKind, Language, Outline, Receiver};

use super::view::touched_in;
use super::{Candidate, FileView, Source};
use crate::graph::{Basis, Relation, Resolver, Symbol, Target, Usage};
use crate::{FileId, Index};

const USED_NEARBY: f32 = 0.3;
const USED_BEFORE: f32 = 0.4;
const CALLER: f32 = 0.9;
const CALLER_OF_NEW_SIGNATURE: f32 = 1.6;
const USER_OF_CLASS: f32 = 0.3;
const LEFT_DANGLING: f32 = 2.5;
const RELATIVE: f32 = 0.6;
const PASSED_IN: f32 = 0.3;
/// Tests matter less than the code that ships.
const IN_TESTS: f32 = 0.3;
/// The body of a long definition, as a share of its head.
const BODY: f32 = 0.35;

const AROUND_A_CALL: u32 = 3;
const LONGEST_CALL: u32 = 10;
const LONGEST_WHOLE_DEFINITION: u32 = 16;
const LONGEST_BODY: u32 = 80;
const LONGEST_DOCS: u32 = 8;
const MOST_CHANGED_SYMBOLS: usize = 300;
const MOST_USAGES: usize = 60;

pub(super) fn find(index: &Index, views: &[FileView<'_>]) -> Vec<Candidate> {
    let old_outlines = index.old_outlines.of(views.iter().map(|view| view.diff));
    let mut finder = Finder {
        index,
        resolver: Resolver::new(index),
        used: BTreeMap::new(),
        candidates: Vec::new(),
    };
    let mut changed = Vec::new();
    for (view, old) in views.iter().zip(&old_outlines) {
        let file = index.find(&view.diff.path);
        let weight = if is_test(&view.diff.path) {
            IN_TESTS
        } else {
            1.0
        };
        finder.users_of_what_is_gone(view, old, file);
        if let Some(file) = file {
            finder.what_is_used(view, old, file, weight);
            changed.extend(
                changed_symbols(index, view, file)
                    .into_iter()
                    .map(|(symbol, value)| (symbol, value * weight)),
            );
        }
    }
    changed.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (symbol, value) in changed.into_iter().take(MOST_CHANGED_SYMBOLS) {
        finder.users_of(symbol, value);
    }
    for (symbol, (value, reason)) in std::mem::take(&mut finder.used) {
        finder.show_definition(symbol, value, reason);
    }
    finder.candidates
}

/// The definitions that a view changes, each with what one of its users is worth.
fn changed_symbols(index: &Index, view: &FileView<'_>, file: FileId) -> BTreeMap<Symbol, f32> {
    let outline = index.outline(file);
    let mut symbols = BTreeMap::new();
    for line in view
        .windows
        .iter()
        .flat_map(|window| touched_in(view.diff, window.clone()))
    {
        let innermost = outline.enclosing(line);
        // A field set inside a method changes the method too.
        let method = outline.numbered_definitions().rfind(|(_, found)| {
            found.kind == DefinitionKind::Function && !found.is_local && found.contains(line)
        });
        let parent = innermost
            .and_then(|inner| outline.definition(inner).parent)
            .filter(|_| method.is_none());
        for definition in [innermost, method.map(|(method, _)| method), parent]
            .into_iter()
            .flatten()
        {
            let found = outline.definition(definition);
            let value = match found.kind {
                DefinitionKind::Function
                    if (found.name_line..=found.signature_end).contains(&line) =>
                {
                    CALLER_OF_NEW_SIGNATURE
                }
                DefinitionKind::Function | DefinitionKind::Variable | DefinitionKind::Alias => {
                    CALLER
                }
                DefinitionKind::Class => USER_OF_CLASS,
                _ => continue,
            };
            let known = symbols.entry(Symbol { file, definition }).or_insert(value);
            *known = value.max(*known);
        }
    }
    symbols
}

fn trust(basis: Basis, rivals: usize) -> f32 {
    match basis {
        Basis::Scope | Basis::Type => 1.0,
        Basis::Name => 0.7 / (rivals.max(1) as f32).sqrt(),
    }
}

struct Finder<'a> {
    index: &'a Index,
    resolver: Resolver<'a>,
    /// Each definition to show, with its best reason.
    used: BTreeMap<Symbol, (f32, String)>,
    candidates: Vec<Candidate>,
}

impl<'a> Finder<'a> {
    fn what_is_used(&mut self, view: &FileView<'_>, old: &'a Outline, file: FileId, weight: f32) {
        let outline = self.index.outline(file);
        let added: BTreeSet<u32> = view.changed(Side::New).collect();
        // What an unchanged line of a test uses says little about the change.
        for line in view
            .new_lines()
            .filter(|line| added.contains(line) || !is_test(&view.diff.path))
        {
            let (value, place) = if added.contains(&line) {
                (1.0, "by the change")
            } else {
                (USED_NEARBY, "near the change")
            };
            for position in outline.references_between(line, line) {
                self.note_reference(file, position, value * weight, place);
            }
        }
        for import in outline
            .imports
            .iter()
            .filter(|import| added.contains(&import.line))
        {
            for symbol in self
                .resolver
                .imported(file, import)
                .iter()
                .filter_map(Target::symbol)
            {
                self.note(symbol, 0.6 * weight, "imported by the change");
            }
        }
        for line in view.changed(Side::Old) {
            let references = old
                .references_between(line, line)
                .map(|position| old.reference(position));
            for reference in references.filter(|reference| reference.receiver == Receiver::Scope) {
                for symbol in self
                    .resolver
                    .top_level(file, old.name(reference.name))
                    .iter()
                    .filter_map(Target::symbol)
                {
                    self.note(symbol, USED_BEFORE * weight, "used by removed lines");
                }
            }
        }
    }

    fn note_reference(&mut self, file: FileId, position: u32, value: f32, place: &str) {
        let reference = self.index.outline(file).reference(position);
        if matches!(reference.receiver, Receiver::IsSelf) {
            return;
        }
        let resolution = self.resolver.resolve(file, position);
        let is_call = reference.call_lines.is_some();
        let symbols: Vec<Symbol> = resolution.symbols().collect();
        let value =
            value * trust(resolution.basis, symbols.len()) * if is_call { 1.0 } else { 0.8 };
        let why = format!("{} {place}", if is_call { "called" } else { "used" });
        for (order, &symbol) in symbols.iter().enumerate() {
            let definition = self.index.definition(symbol);
            // A field may be set in many places; the first declares it.
            let is_reassignment = definition.kind == DefinitionKind::Variable
                && order > 0
                && symbols[order - 1].file == symbol.file;
            if !definition.is_local && !is_reassignment {
                self.note(symbol, value, &why);
                if is_call && definition.kind == DefinitionKind::Class {
                    self.resolver
                        .constructors(symbol)
                        .into_iter()
                        .for_each(|constructor| self.note(constructor, value * 0.7, &why));
                }
            }
        }
    }

    fn note(&mut self, symbol: Symbol, value: f32, why: &str) {
        if self
            .used
            .get(&symbol)
            .is_none_or(|(known, _)| value > *known)
        {
            self.used.insert(
                symbol,
                (
                    value,
                    format!("`{}` is {why}", self.index.qualified_name(symbol)),
                ),
            );
        }
    }

    fn users_of(&mut self, symbol: Symbol, value: f32) {
        let name = self.index.qualified_name(symbol);
        let constructed = self.resolver.constructed_classes(symbol);
        let mut usages = if constructed.is_empty() {
            self.resolver.usages(symbol)
        } else {
            Vec::new()
        };
        for &class in &constructed {
            let calls = self
                .resolver
                .usages(class)
                .into_iter()
                .filter(|usage| self.is_call(usage));
            usages.extend(calls);
            usages.extend(self.resolver.super_calls(class, symbol));
        }
        if constructed.is_empty() && self.index.definition(symbol).kind == DefinitionKind::Function
        {
            let relatives = self.resolver.relatives(symbol);
            for (rank, &(relative, relation)) in relatives.iter().enumerate() {
                let why = match relation {
                    Relation::Overridden => "overridden by the changed",
                    Relation::Overriding => "an override of the changed",
                    Relation::Sibling => "a sibling of the changed",
                };
                self.note(
                    relative,
                    RELATIVE * value / (1.0 + rank as f32 / 3.0),
                    &format!("{why} `{name}`"),
                );
                if relation == Relation::Overridden {
                    // A call through the base type may land here, or in any sibling.
                    let indirect = self.resolver.usages(relative).into_iter();
                    usages.extend(indirect.map(|usage| Usage {
                        basis: Basis::Name,
                        rivals: usage.rivals.max(relatives.len().min(4)),
                        ..usage
                    }));
                }
            }
        }
        self.show_usages(symbol.file, usages, value, &format!("the changed `{name}`"));
    }

    fn users_of_what_is_gone(
        &mut self,
        view: &FileView<'_>,
        old: &'a Outline,
        file: Option<FileId>,
    ) {
        let moved = view.diff.path != view.diff.old_path;
        let removed: BTreeSet<u32> = view.changed(Side::Old).collect();
        let remaining: BTreeSet<String> = file
            .filter(|_| !moved)
            .into_iter()
            .flat_map(|file| {
                let outline = self.index.outline(file);
                outline
                    .numbered_definitions()
                    .filter(|(_, found)| !found.is_local)
                    .map(|(definition, _)| outline.qualified_name(definition))
            })
            .collect();
        let was_touched = |found: &Definition| {
            !found.is_local
                && (removed.contains(&found.name_line) || moved && found.parent.is_none())
        };
        for (definition, found) in old
            .numbered_definitions()
            .filter(|(_, found)| was_touched(found))
            .take(MOST_CHANGED_SYMBOLS)
        {
            let name = old.qualified_name(definition);
            if remaining.contains(&name) {
                continue;
            }
            let is_member = found.owner.is_some()
                || found
                    .parent
                    .is_some_and(|parent| old.definition(parent).kind != DefinitionKind::Module);
            let mut usages = self.resolver.dangling(old.name(found.name), is_member);
            let modules = Language::of(&view.diff.old_path).map(|language| language.modules);
            usages.retain(|usage| {
                self.index
                    .file(usage.file)
                    .language
                    .map(|language| language.modules)
                    == modules
            });
            let guesses = usages
                .iter()
                .filter(|usage| usage.basis == Basis::Name)
                .count();
            usages
                .iter_mut()
                .for_each(|usage| usage.rivals = 1 + guesses / 4);
            self.show_usages(
                file.unwrap_or(FileId::MAX),
                usages,
                LEFT_DANGLING,
                &format!("`{name}`, which the change removes, moves or renames"),
            );
        }
    }

    fn is_call(&self, usage: &Usage) -> bool {
        usage.reference.is_some_and(|position| {
            self.index
                .outline(usage.file)
                .reference(position)
                .call_lines
                .is_some()
        })
    }

    /// Each further user of one thing teaches less, above all in a file already seen.
    fn show_usages(&mut self, home: FileId, usages: Vec<Usage>, value: f32, what: &str) {
        let mut in_file: BTreeMap<FileId, f32> = BTreeMap::new();
        let mut worth: Vec<(f32, Usage)> = Vec::new();
        for usage in usages {
            let earlier = in_file.entry(usage.file).or_default();
            let place = if is_test(&self.index.file(usage.file).path) {
                IN_TESTS
            } else if usage.file == home {
                0.7
            } else {
                1.0
            };
            let manner = if self.is_call(&usage) { 1.0 } else { 0.75 };
            worth.push((
                value * place * manner * trust(usage.basis, usage.rivals) / (1.0 + *earlier / 6.0),
                usage,
            ));
            *earlier += 1.0;
        }
        worth.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (rank, (value, usage)) in worth.into_iter().take(MOST_USAGES).enumerate() {
            self.show_usage(usage, value / (1.0 + rank as f32 / 8.0), what);
        }
    }

    fn show_usage(&mut self, usage: Usage, value: f32, what: &str) {
        let outline = self.index.outline(usage.file);
        let call_lines = usage
            .reference
            .and_then(|position| outline.reference(position).call_lines);
        let last_line = usage.line + u32::from(call_lines.unwrap_or(0)).min(LONGEST_CALL);
        let user = outline.numbered_definitions().rfind(|(_, found)| {
            found.kind == DefinitionKind::Function && !found.is_local && found.contains(usage.line)
        });
        let subject = user.map_or(String::new(), |(user, _)| {
            format!("`{}` ", outline.qualified_name(user))
        });
        let verb = match (usage.reference, call_lines) {
            _ if is_test(&self.index.file(usage.file).path) => "tests",
            (None, _) => "imports",
            (_, Some(_)) => "calls",
            _ => "uses",
        };
        let doubt = if usage.basis == Basis::Name {
            "probably "
        } else {
            ""
        };
        self.show(
            usage.file,
            usage.line.saturating_sub(AROUND_A_CALL).max(1),
            last_line + AROUND_A_CALL,
            value,
            format!("{subject}{doubt}{verb} {what}"),
        );

        if let (Some(call), Some(_)) = (usage.reference, call_lines) {
            for argument in call + 1..outline.references_between(usage.line, last_line).end {
                let (types, basis) = self
                    .resolver
                    .holders(&self.resolver.resolve(usage.file, argument).targets);
                let is_self = outline.reference(argument).receiver == Receiver::IsSelf;
                let classes = types
                    .iter()
                    .filter_map(Target::symbol)
                    .filter(|&class| self.index.definition(class).kind == DefinitionKind::Class);
                for class in classes
                    .filter(|_| basis != Basis::Name && !is_self)
                    .collect::<Vec<_>>()
                {
                    self.note(
                        class,
                        PASSED_IN * value.min(1.0),
                        &format!("a type that a caller passes to {what}"),
                    );
                }
            }
        }
    }

    /// A short definition is shown whole. Of a long one, the head comes first and the body if there is room.
    fn show_definition(&mut self, symbol: Symbol, value: f32, reason: String) {
        let found = self.index.definition(symbol);
        if found.line_count() <= LONGEST_WHOLE_DEFINITION {
            return self.show(
                symbol.file,
                found.first_line,
                found.last_line,
                value,
                reason,
            );
        }
        let first_line = found
            .first_line
            .max(found.name_line.saturating_sub(LONGEST_DOCS));
        let signature_end = found
            .signature_end
            .min(found.name_line + LONGEST_WHOLE_DEFINITION);
        self.show(
            symbol.file,
            first_line,
            found
                .head_end
                .clamp(signature_end, signature_end + LONGEST_DOCS),
            value,
            reason.clone(),
        );
        if found.line_count() <= LONGEST_BODY {
            self.show(
                symbol.file,
                found.first_line,
                found.last_line,
                value * BODY,
                reason,
            );
        }
    }

    fn show(&mut self, file: FileId, first_line: u32, last_line: u32, value: f32, reason: String) {
        self.candidates.push(Candidate {
            file,
            first_line,
            last_line,
            value,
            sources: vec![Source::Graph],
            reason,
        });
    }
}
