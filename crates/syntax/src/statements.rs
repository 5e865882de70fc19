//! A file as nested statements, in terms that all languages share.

use tree_sitter::Node;

/// The nodes whose children are statements.
const BLOCKS: [&str; 19] = [
    "module",
    "program",
    "source_file",
    "translation_unit",
    "compilation_unit",
    "block",
    "statement_block",
    "compound_statement",
    "class_body",
    "declaration_list",
    "field_declaration_list",
    "constructor_body",
    "body_statement",
    "block_body",
    "statements",
    "statement_list",
    "then",
    "else",
    "do",
];
const WRAPPERS: [&str; 5] = [
    "expression_statement",
    "export_statement",
    "decorated_definition",
    "labeled_statement",
    "global_statement",
];
/// Deeper statements count as part of the one around them.
const DEEPEST: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Construct {
    If,
    Switch,
    While,
    For,
    Assignment,
    Call,
    Function,
    Class,
    /// Imports and docstrings, which need no counterpart.
    Inert,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub construct: Construct,
    pub first_line: u32,
    pub last_line: u32,
    pub children: Vec<Statement>,
}

impl Statement {
    /// 0 for a simple statement.
    pub fn nesting(&self) -> usize {
        self.children
            .iter()
            .map(|child| child.nesting() + 1)
            .max()
            .unwrap_or(0)
    }
}

impl Construct {
    pub(crate) fn of(node: Node<'_>) -> Self {
        let kind = node.kind();
        let has = |parts: &[&str]| kind.split('_').any(|part| parts.contains(&part));
        match kind {
            "string"
            | "package_clause"
            | "package_header"
            | "package_declaration"
            | "preproc_include"
            | "php_tag" => Self::Inert,
            _ if has(&["import", "use", "using"]) && kind != "using_statement" => Self::Inert,
            _ if has(&["if", "elif", "elsif", "unless"]) => Self::If,
            _ if has(&["switch", "match", "when"]) || kind == "case" => Self::Switch,
            _ if has(&["while", "until", "loop"]) || kind == "do_statement" => Self::While,
            _ if has(&["for", "foreach"]) => Self::For,
            _ if has(&["call", "invocation"]) => Self::Call,
            _ if has(&["function", "method", "constructor"]) => Self::Function,
            _ if has(&["class", "struct", "impl", "interface", "enum"]) => Self::Class,
            _ if has(&["assignment", "declaration", "update", "inc", "dec"]) => Self::Assignment,
            _ => Self::Other,
        }
    }
}

/// The outermost statements inside a node.
pub(crate) fn below(node: Node<'_>, depth: usize) -> Vec<Statement> {
    let (mut found, mut waiting) = (Vec::new(), vec![node]);
    while let Some(parent) = waiting.pop().filter(|_| depth < DEEPEST) {
        let is_block =
            BLOCKS.contains(&parent.kind()) || parent.is_error() && parent.parent().is_none();
        for child in parent
            .named_children(&mut parent.walk())
            .filter(|child| !child.kind().ends_with("comment"))
        {
            if is_block && !BLOCKS.contains(&child.kind())
                || child.kind().ends_with("_statement")
                    && !matches!(child.kind(), "compound_statement" | "body_statement")
            {
                found.push(statement(child, depth));
            } else {
                waiting.push(child);
            }
        }
    }
    found.sort_by_key(|statement| statement.first_line);
    found
}

fn statement(node: Node<'_>, depth: usize) -> Statement {
    let inner = node
        .named_children(&mut node.walk())
        .last()
        .filter(|_| WRAPPERS.contains(&node.kind()))
        .unwrap_or(node);
    let first_line = node.start_position().row as u32 + 1;
    Statement {
        construct: Construct::of(inner),
        first_line,
        last_line: crate::extract::last_line(node).max(first_line),
        children: below(node, depth + 1),
    }
}
