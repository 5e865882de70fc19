//! Runs a language's query and sorts what it captured. `queries/README.md` lists the captures.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, Query, QueryCursor, StreamingIterator, Tree};

use crate::imports::ImportMatch;
use crate::{DefinitionKind, Receiver};

/// Deeper nodes are generated data, and matching them costs quadratic time.
const DEEPEST_MATCH: u32 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Definition(DefinitionKind),
    Field,
    Name,
    Body,
    Merged,
    Owner,
    Typed,
    Type,
    Value,
    Supertype,
    Wrapper,
    Wrapped,
    Reference(Receiver),
    Member,
    Receiver,
    Call,
    Callee,
    Same,
    Inner,
    Ignore,
    Package,
    Import,
    ImportPart(ImportPart),
    /// Used only by a predicate.
    Private,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ImportPart {
    Module,
    Name,
    Alias,
    Default,
    DefaultExport,
    All,
    Root,
    Path,
    Tree,
}

impl Role {
    fn of(capture: &str) -> Self {
        match capture {
            "definition.function" => Self::Definition(DefinitionKind::Function),
            "definition.class" => Self::Definition(DefinitionKind::Class),
            "definition.alias" => Self::Definition(DefinitionKind::Alias),
            "definition.module" => Self::Definition(DefinitionKind::Module),
            "definition.extension" => Self::Definition(DefinitionKind::Extension),
            "definition.variable" => Self::Definition(DefinitionKind::Variable),
            "definition.parameter" => Self::Definition(DefinitionKind::Parameter),
            "definition.closure" => Self::Definition(DefinitionKind::Closure),
            "definition.field" => Self::Field,
            "name" => Self::Name,
            "body" => Self::Body,
            "merged" => Self::Merged,
            "owner" => Self::Owner,
            "typed" => Self::Typed,
            "type" => Self::Type,
            "value" => Self::Value,
            "supertype" => Self::Supertype,
            "wrapper" => Self::Wrapper,
            "wrapped" => Self::Wrapped,
            "reference" => Self::Reference(Receiver::Scope),
            "self" => Self::Reference(Receiver::IsSelf),
            "super" => Self::Reference(Receiver::IsSuper),
            "member" => Self::Member,
            "receiver" => Self::Receiver,
            "call" => Self::Call,
            "callee" => Self::Callee,
            "same" => Self::Same,
            "inner" => Self::Inner,
            "ignore" => Self::Ignore,
            "import" => Self::Import,
            "import.module" => Self::ImportPart(ImportPart::Module),
            "import.name" => Self::ImportPart(ImportPart::Name),
            "import.alias" => Self::ImportPart(ImportPart::Alias),
            "import.default" => Self::ImportPart(ImportPart::Default),
            "export.default" => Self::ImportPart(ImportPart::DefaultExport),
            "import.all" => Self::ImportPart(ImportPart::All),
            "import.root" => Self::ImportPart(ImportPart::Root),
            "import.path" => Self::ImportPart(ImportPart::Path),
            "import.tree" => Self::ImportPart(ImportPart::Tree),
            "package" => Self::Package,
            private if private.starts_with('_') => Self::Private,
            unknown => panic!("a query uses the unknown capture @{unknown}"),
        }
    }
}

pub(crate) struct CompiledQuery {
    query: Query,
    roles: Vec<Role>,
}

pub(crate) struct DefinitionMatch<'tree> {
    pub kind: DefinitionKind,
    pub is_field: bool,
    /// Other definitions can be inside it.
    pub is_scope: bool,
    pub pattern: usize,
    pub node: Node<'tree>,
    pub name: Option<Node<'tree>>,
    pub body: Option<Node<'tree>>,
    pub owner: Option<Node<'tree>>,
}

pub(crate) struct ReferenceMatch {
    pub id: usize,
    pub bytes: Range<usize>,
    pub row: usize,
    pub receiver: Receiver,
    /// The id of the expression that a member is looked up in.
    pub receiver_node: Option<usize>,
}

/// Everything that the query found. Nodes are named by their ids.
#[derive(Default)]
pub(crate) struct Captures<'tree> {
    pub definitions: Vec<DefinitionMatch<'tree>>,
    pub references: Vec<ReferenceMatch>,
    pub imports: Vec<ImportMatch<'tree>>,
    pub import_spans: Vec<Range<usize>>,
    pub package: Option<Node<'tree>>,
    pub supertypes: Vec<Node<'tree>>,
    /// Callees, with the last row of their calls.
    pub calls: Vec<(usize, usize)>,
    /// From an expression to the part that gives it its type.
    pub inner: FxHashMap<usize, usize>,
    /// From a defined name to the bytes of its declared type.
    pub types: FxHashMap<usize, Range<usize>>,
    /// From a defined name to its value.
    pub values: FxHashMap<usize, usize>,
    /// From a definition to the first row of its wrapper.
    pub wrapper_rows: FxHashMap<usize, usize>,
    /// Closures and names that stand for nothing of their own.
    pub ignored: FxHashSet<usize>,
}

impl CompiledQuery {
    pub fn new(grammar: &tree_sitter::Language, source: &str) -> Self {
        let query = Query::new(grammar, source)
            .unwrap_or_else(|error| panic!("a built-in query is wrong: {error}"));
        let roles = query
            .capture_names()
            .iter()
            .map(|name| Role::of(name))
            .collect();
        Self { query, roles }
    }

    pub fn run<'tree>(&self, tree: &'tree Tree, source: &str) -> Captures<'tree> {
        let mut found = Captures::default();
        let mut cursor = QueryCursor::new();
        cursor.set_max_start_depth(Some(DEEPEST_MATCH));
        let mut matches = cursor.matches(&self.query, tree.root_node(), source.as_bytes());
        while let Some(matched) = matches.next() {
            let parts = || {
                matched
                    .captures()
                    .iter()
                    .map(|capture| (self.roles[capture.index as usize], capture.node))
            };
            let part = |wanted: Role| {
                parts()
                    .find(|(role, _)| *role == wanted)
                    .map(|(_, node)| node)
            };
            let mut import = ImportMatch::default();
            for (role, node) in parts() {
                match role {
                    Role::ImportPart(piece) => import.push((piece, node)),
                    _ => found.record(role, node, matched.pattern_index, part),
                }
            }
            if !import.is_empty() {
                found.imports.push(import);
            }
        }
        found
    }
}

impl<'tree> Captures<'tree> {
    fn record(
        &mut self,
        role: Role,
        node: Node<'tree>,
        pattern: usize,
        part: impl Fn(Role) -> Option<Node<'tree>>,
    ) {
        let reference =
            |name: Node<'tree>, receiver: Receiver, receiver_node: Option<usize>| ReferenceMatch {
                id: name.id(),
                bytes: name.byte_range(),
                row: name.start_position().row,
                receiver,
                receiver_node,
            };
        match role {
            Role::Definition(_) | Role::Field => self.definitions.push(DefinitionMatch {
                kind: if let Role::Definition(kind) = role {
                    kind
                } else {
                    DefinitionKind::Variable
                },
                is_field: role == Role::Field,
                is_scope: !matches!(
                    role,
                    Role::Field | Role::Definition(DefinitionKind::Parameter)
                ),
                pattern,
                node,
                name: part(Role::Name),
                body: part(Role::Body),
                owner: part(Role::Owner),
            }),
            Role::Reference(receiver) => self.references.push(reference(node, receiver, None)),
            Role::Member => {
                if let Some(name) = part(Role::Name) {
                    self.inner.insert(node.id(), name.id());
                    self.references.push(reference(
                        name,
                        Receiver::Unknown,
                        part(Role::Receiver).map(|receiver| receiver.id()),
                    ));
                }
            }
            Role::Call | Role::Same => {
                if let Some(inner) = part(Role::Callee).or_else(|| part(Role::Inner)) {
                    self.inner.insert(node.id(), inner.id());
                    if role == Role::Call {
                        self.calls.push((inner.id(), node.end_position().row));
                    }
                }
            }
            Role::Typed => {
                self.types
                    .extend(part(Role::Type).map(|declared| (node.id(), declared.byte_range())));
                self.values
                    .extend(part(Role::Value).map(|value| (node.id(), value.id())));
            }
            Role::Wrapper => self.wrapper_rows.extend(
                part(Role::Wrapped).map(|wrapped| (wrapped.id(), node.start_position().row)),
            ),
            Role::Merged | Role::Ignore => self.ignored.extend([node.id()]),
            Role::Package => self.package = self.package.or(Some(node)),
            Role::Supertype => self.supertypes.push(node),
            Role::Import => self.import_spans.push(node.byte_range()),
            _ => {}
        }
    }
}
