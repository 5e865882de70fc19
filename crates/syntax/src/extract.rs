//! Builds an outline from a query's captures.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, Tree};

use crate::captures::{Captures, DefinitionMatch, ReferenceMatch};
use crate::{
    Definition, DefinitionKind, Language, NameBuilder, Outline, Receiver, Reference, imports,
};

pub(crate) fn outline(language: &Language, tree: &Tree, source: &str, lines: &[&str]) -> Outline {
    let mut captures = language.query().run(tree, source);
    captures.import_spans.sort_by_key(|span| span.start);
    let defined = settle_definitions(&mut captures, language, source);
    let used = settle_references(&mut captures, &defined);
    let mut builder = Builder {
        language,
        source,
        lines,
        positions: used
            .iter()
            .enumerate()
            .map(|(index, used)| (used.id, index as u32))
            .collect(),
        captures,
        defined,
        used,
        names: NameBuilder::default(),
    };
    let mut definitions = builder.definitions();
    let references = builder.references();
    builder.attach_supertypes(&mut definitions, &references);
    let imports = imports::read(&builder.captures.imports, source, &mut builder.names);
    let package = builder.captures.package.map(|package| {
        builder
            .names
            .add(&imports::dotted(&source[package.byte_range()]))
    });
    Outline {
        names: builder.names.finish(),
        package,
        definitions,
        references,
        imports,
        chunks: Vec::new(),
        is_sound: !tree.root_node().has_error(),
    }
}

fn is_inside(spans: &[Range<usize>], byte: usize) -> bool {
    spans[..spans.partition_point(|span| span.start <= byte)]
        .last()
        .is_some_and(|span| byte < span.end)
}

/// One definition for each name, outermost first.
fn settle_definitions<'tree>(
    captures: &mut Captures<'tree>,
    language: &Language,
    source: &str,
) -> Vec<DefinitionMatch<'tree>> {
    let mut defined = std::mem::take(&mut captures.definitions);
    defined.sort_by_key(|found| found.pattern);
    let mut seen = FxHashSet::default();
    defined.retain(|found| {
        let key = found.name.unwrap_or(found.node);
        let is_self = found.kind == DefinitionKind::Parameter
            && language.self_names.contains(&&source[key.byte_range()]);
        !is_self
            && !captures.ignored.contains(&key.id())
            && !is_inside(&captures.import_spans, key.start_byte())
            && seen.insert((key.id(), found.is_field))
    });
    defined.sort_by_cached_key(|found| (found.node.start_byte(), Reverse(found.node.end_byte())));
    // In `int a, b;` each name has the whole declaration, and neither is inside the other.
    for index in 1..defined.len() {
        if defined[index].node == defined[index - 1].node
            && defined[index].kind == DefinitionKind::Variable
            && !defined[index].is_field
        {
            defined[index - 1].is_scope = false;
        }
    }
    defined
}

/// The names that are used rather than defined, once each, in source order.
fn settle_references(
    captures: &mut Captures<'_>,
    defined: &[DefinitionMatch<'_>],
) -> Vec<ReferenceMatch> {
    // `self.x = 1` sets a field, and so is a use of it too; an extension's name refers to its type.
    let pure_definitions = defined
        .iter()
        .filter(|found| !found.is_field && found.kind != DefinitionKind::Extension);
    captures.ignored.extend(
        pure_definitions
            .filter_map(|found| found.name)
            .map(|name| name.id()),
    );
    let mut used = std::mem::take(&mut captures.references);
    used.retain(|found| {
        !found.bytes.is_empty()
            && !captures.ignored.contains(&found.id)
            && !is_inside(&captures.import_spans, found.bytes.start)
    });
    used.sort_by_key(|found| (found.bytes.start, found.receiver == Receiver::Scope));
    used.dedup_by_key(|found| found.bytes.start);
    used
}

struct Builder<'a> {
    language: &'a Language,
    source: &'a str,
    lines: &'a [&'a str],
    captures: Captures<'a>,
    defined: Vec<DefinitionMatch<'a>>,
    used: Vec<ReferenceMatch>,
    /// From a name's node to its place in `used`.
    positions: FxHashMap<usize, u32>,
    names: NameBuilder,
}

impl Builder<'_> {
    fn definitions(&mut self) -> Vec<Definition> {
        let mut definitions: Vec<Definition> = Vec::with_capacity(self.defined.len());
        let mut scopes = Scopes::default();
        for (index, found) in self.defined.iter().enumerate() {
            let mut parent = scopes.at(found.node.start_byte());
            if found.is_field {
                let mut around =
                    std::iter::successors(parent, |&index| definitions[index as usize].parent);
                parent = around
                    .find(|&index| definitions[index as usize].kind == DefinitionKind::Class)
                    .or(parent);
            }
            scopes.open(index as u32, found);
            let in_function = parent
                .map(|parent| &definitions[parent as usize])
                .is_some_and(|parent| parent.is_local || parent.kind == DefinitionKind::Function);
            let is_local = in_function
                || matches!(
                    found.kind,
                    DefinitionKind::Parameter | DefinitionKind::Closure
                );

            let start_row = found.node.start_position().row;
            let wrapped_row = self
                .captures
                .wrapper_rows
                .get(&found.node.id())
                .copied()
                .unwrap_or(start_row);
            let first_row = if is_local || found.is_field {
                wrapped_row
            } else {
                self.preamble_start(wrapped_row)
            };
            let name_line = found
                .name
                .map_or(start_row, |name| name.start_position().row)
                as u32
                + 1;
            let last_line = last_line(found.node).max(name_line);
            let (signature_end, head_end) = found
                .body
                .map_or((last_line, last_line), |body| self.head(body));
            let text = |node: Node<'_>| &self.source[node.byte_range()];
            // C++ writes a method's class into its name, and Ruby writes a name as a symbol.
            let mut path = found
                .name
                .map_or("", text)
                .trim_start_matches(':')
                .rsplit("::");
            let name = path.next().unwrap_or_default();
            let owner = found
                .owner
                .map(text)
                .or_else(|| path.next()?.split('<').next());
            definitions.push(Definition {
                typed_by: found
                    .name
                    .map_or(0..0, |name| self.typed_by(name, found.kind)),
                name: self.names.add(name),
                owner: owner.map(|owner| self.names.add(owner)),
                kind: found.kind,
                parent,
                is_local,
                first_line: first_row as u32 + 1,
                name_line,
                signature_end: signature_end.clamp(name_line, last_line),
                head_end: head_end.clamp(name_line, last_line),
                last_line,
                supertypes: Vec::new(),
            });
        }
        definitions
    }

    fn references(&mut self) -> Vec<Reference> {
        let mut references = Vec::with_capacity(self.used.len());
        let mut scopes = Scopes::default();
        let mut upcoming = self.defined.iter().enumerate().peekable();
        for found in &self.used {
            while let Some((index, definition)) = upcoming
                .next_if(|(_, definition)| definition.node.start_byte() <= found.bytes.start)
            {
                scopes.at(definition.node.start_byte());
                scopes.open(index as u32, definition);
            }
            let text = &self.source[found.bytes.clone()];
            let receiver = match found.receiver {
                Receiver::Unknown => found
                    .receiver_node
                    .and_then(|node| self.reference_of(node))
                    .map_or(Receiver::Unknown, Receiver::Reference),
                Receiver::Scope if self.language.self_names.contains(&text) => Receiver::IsSelf,
                Receiver::Scope if self.language.super_names.contains(&text) => Receiver::IsSuper,
                other => other,
            };
            references.push(Reference {
                name: self.names.add(text),
                line: found.row as u32 + 1,
                receiver,
                scope: scopes.at(found.bytes.start),
                call_lines: None,
            });
        }
        for &(callee, last_row) in &self.captures.calls {
            if let Some(position) = self.reference_of(callee) {
                let reference = &mut references[position as usize];
                let lines = (last_row + 1).saturating_sub(reference.line as usize);
                reference
                    .call_lines
                    .get_or_insert(lines.try_into().unwrap_or(u16::MAX));
            }
        }
        references
    }

    fn attach_supertypes(&self, definitions: &mut [Definition], references: &[Reference]) {
        for position in self
            .captures
            .supertypes
            .iter()
            .filter_map(|node| self.reference_of(node.id()))
        {
            if let Some(heir) = references[position as usize].scope {
                definitions[heir as usize].supertypes.push(position);
            }
        }
    }

    /// The reference that gives an expression its type: `c` in `await a.b().c`.
    fn reference_of(&self, mut node: usize) -> Option<u32> {
        // A node can share its id with a child, so the chain may loop.
        for _ in 0..16 {
            if let Some(&position) = self.positions.get(&node) {
                return Some(position);
            }
            node = *self.captures.inner.get(&node)?;
        }
        None
    }

    fn typed_by(&self, name: Node<'_>, kind: DefinitionKind) -> Range<u32> {
        let before = |byte: usize| self.used.partition_point(|used| used.bytes.start < byte) as u32;
        // `var` and `auto` leave the type to the value.
        let declared = self
            .captures
            .types
            .get(&name.id())
            .filter(|declared| !matches!(&self.source[(*declared).clone()], "var" | "auto"));
        if let Some(declared) = declared {
            return before(declared.start)..before(declared.end);
        }
        let value = if kind == DefinitionKind::Extension {
            Some(name.id())
        } else {
            self.captures.values.get(&name.id()).copied()
        };
        value
            .and_then(|value| self.reference_of(value))
            .map_or(0..0, |position| position..position + 1)
    }

    /// The first row of the comments and annotations just above a row.
    fn preamble_start(&self, mut row: usize) -> usize {
        while let Some(above) = row
            .checked_sub(1)
            .and_then(|above| self.lines.get(above))
            .map(|line| line.trim())
        {
            if above.ends_with("*/") {
                match self.lines[..row]
                    .iter()
                    .rposition(|line| line.contains("/*"))
                {
                    Some(opening) if self.lines[opening].trim_start().starts_with("/*") => {
                        row = opening
                    }
                    _ => break,
                }
            } else if self
                .language
                .preamble
                .iter()
                .any(|start| above.starts_with(start))
                && !above.ends_with([';', '}'])
            {
                row -= 1;
            } else {
                break;
            }
        }
        row
    }

    /// The last lines of the signature and of the docstring.
    fn head(&self, body: Node<'_>) -> (u32, u32) {
        let start = body.start_position();
        let line = self.lines.get(start.row).copied().unwrap_or_default();
        let starts_its_line = line.len() - line.trim_start().len() == start.column;
        let signature_end = start.row as u32 + u32::from(!starts_its_line);
        let opens_with_text = self.source[body.start_byte()..]
            .trim_start_matches('r')
            .starts_with(['"', '\'']);
        let docstring = opens_with_text.then(|| body.named_child(0)).flatten();
        (signature_end, docstring.map_or(signature_end, last_line))
    }
}

pub(crate) fn last_line(node: Node<'_>) -> u32 {
    let end = node.end_position();
    end.row as u32 + u32::from(end.column > 0)
}

/// The definitions that are open at a byte, for bytes visited in order.
#[derive(Default)]
struct Scopes(Vec<(u32, usize)>);

impl Scopes {
    fn open(&mut self, index: u32, definition: &DefinitionMatch<'_>) {
        if definition.is_scope {
            self.0.push((index, definition.node.end_byte()));
        }
    }

    fn at(&mut self, byte: usize) -> Option<u32> {
        while self.0.pop_if(|(_, end)| *end <= byte).is_some() {}
        self.0.last().map(|(index, _)| *index)
    }
}
