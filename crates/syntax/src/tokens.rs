//! What survives a translation, and the operators and APIs that it can get wrong.

use tree_sitter::Node;

use crate::Language;
use crate::statements::{self, Construct, Statement};

/// Fields that hold what is called, and the two parts of `a.b`.
const CALLEES: [&str; 4] = ["function", "constructor", "method", "name"];
const RECEIVERS: [&str; 6] = [
    "object",
    "operand",
    "receiver",
    "value",
    "path",
    "expression",
];
const MEMBERS: [&str; 5] = ["attribute", "property", "field", "name", "method"];
const FORMS: [(&str, &str); 15] = [
    ("subscript", "index"),
    ("subscript_expression", "index"),
    ("index_expression", "index"),
    ("array_access", "index"),
    ("slice", "slice"),
    ("dictionary", "dictionary"),
    ("object", "dictionary"),
    ("list_comprehension", "list comprehension"),
    ("pattern_list", "unpacking"),
    ("sequence_expression", ","),
    ("default_parameter", "default argument"),
    ("assignment_pattern", "default argument"),
    ("keyword_argument", "keyword argument"),
    ("interpolation", "f-string"),
    ("template_string", "template"),
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    pub line: u32,
    pub kind: TokenKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TokenKind {
    /// A name, as `spelling_free` gives it, or a literal.
    Word,
    /// A keyword that steers, such as `if`, `loop`, `throw` or `catch`, whatever the language calls it.
    Control,
    /// An operator, a form such as `slice`, a called name, or a member as `.sort` and `Math.max`.
    Use,
}

#[derive(Debug, Clone, Default)]
pub struct Structure {
    pub statements: Vec<Statement>,
    /// Sorted, and each once on a line.
    pub tokens: Vec<Token>,
}

/// The same for `totalPrice`, `TotalPrice` and `total_price`.
pub fn spelling_free(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Structure {
    pub fn of(language: &Language, source: &str) -> Self {
        let Some(tree) = language.parse(source) else {
            return Self::default();
        };
        let (mut tokens, mut waiting) = (Vec::new(), vec![tree.root_node()]);
        while let Some(node) = waiting.pop() {
            let (kind, text) = (node.kind(), &source[node.byte_range()]);
            let is_docstring = kind == "string"
                && node
                    .parent()
                    .is_some_and(|parent| parent.kind() == "expression_statement");
            let is_import =
                node.is_named() && kind != "string" && Construct::of(node) == Construct::Inert;
            if kind.ends_with("comment")
                || matches!(kind, "type" | "type_annotation")
                || is_docstring
                || is_import
            {
                continue;
            }
            let line = node.start_position().row as u32 + 1;
            let mut add = |kind: TokenKind, text: String| {
                tokens.extend((!text.is_empty() && text.len() <= 60).then_some(Token {
                    line,
                    kind,
                    text,
                }))
            };
            if node.child_count() > 0 {
                uses(node, source)
                    .into_iter()
                    .for_each(|text| add(TokenKind::Use, text));
            } else if let Some(control) =
                control(text).filter(|_| !node.is_named() || kind.ends_with("_statement"))
            {
                add(TokenKind::Control, control.to_owned());
            } else if node.is_named()
                && !matches!(text, "self" | "this")
                && !kind.contains("type")
                && !matches!(kind, "string_start" | "string_end")
            {
                add(TokenKind::Word, spelling_free(text));
                if text.starts_with(|c: char| c.is_ascii_digit())
                    && text
                        .replace('_', "")
                        .parse::<f64>()
                        .is_ok_and(|number| number >= 1e9)
                {
                    add(TokenKind::Use, "large integer".to_owned());
                }
            }
            waiting.extend(node.children(&mut node.walk()));
        }
        tokens.sort();
        tokens.dedup();
        Self {
            statements: statements::below(tree.root_node(), 0),
            tokens,
        }
    }

    pub fn tokens_on(&self, line: u32) -> &[Token] {
        &self.tokens[self.tokens.partition_point(|token| token.line < line)
            ..self.tokens.partition_point(|token| token.line <= line)]
    }
}

fn control(keyword: &str) -> Option<&'static str> {
    Some(match keyword {
        "if" | "elif" | "elsif" | "elseif" | "unless" | "?" | "case" | "when" => "if",
        "else" => "else",
        "for" | "foreach" | "while" | "until" | "loop" => "loop",
        "return" => "return",
        "break" => "break",
        "continue" | "next" => "continue",
        "raise" | "throw" => "throw",
        "try" | "begin" => "try",
        "except" | "catch" | "rescue" => "catch",
        "finally" | "ensure" => "finally",
        "default" => "default",
        "pass" => "pass",
        _ => return None,
    })
}

fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn uses(node: Node<'_>, source: &str) -> Vec<String> {
    let (kind, text) = (node.kind(), |node: Node<'_>| &source[node.byte_range()]);
    let is_name = |node: &Node<'_>| node.child_count() == 0;
    let mut found: Vec<String> = FORMS
        .iter()
        .filter(|form| form.0 == kind)
        .map(|form| form.1.to_owned())
        .collect();

    let operators: Vec<&str> = ["operator", "operators"]
        .iter()
        .flat_map(|name| {
            node.children_by_field_name(name, &mut node.walk())
                .map(text)
                .collect::<Vec<_>>()
        })
        .collect();
    let is_order = |operator: &str| matches!(operator, "<" | "<=" | ">" | ">=");
    let is_compound = kind.contains("assignment");
    if kind == "for_in_statement" {
        found.extend(operators.iter().map(|operator| format!("for {operator}")));
    } else {
        found.extend(operators.iter().map(|operator| {
            if is_compound {
                operator.trim_end_matches('=')
            } else {
                operator
            }
            .to_owned()
        }));
    }
    let left_operator = field(node, &["left"])
        .and_then(|left| left.child_by_field_name("operator"))
        .map(text);
    let condition = node.child_by_field_name("condition").map(|condition| {
        condition
            .named_child(0)
            .filter(|_| condition.kind() == "parenthesized_expression")
            .unwrap_or(condition)
    });
    let forms = [
        (
            "chained comparison",
            operators.len() > 1
                || operators.iter().copied().any(is_order) && left_operator.is_some_and(is_order),
        ),
        (
            "negative index",
            found.iter().any(|form| form == "index")
                && field(node, &["subscript", "index"])
                    .is_some_and(|index| text(index).starts_with('-')),
        ),
        (
            "truthiness",
            condition
                .is_some_and(|condition| field(condition, &["operator", "operators"]).is_none()),
        ),
        ("not", kind == "not_operator"),
        ("del", kind == "delete_statement"),
        (
            "chained assignment",
            is_compound
                && node.parent().is_some_and(|parent| {
                    matches!(
                        parent.kind(),
                        "assignment" | "assignment_expression" | "variable_declarator"
                    )
                }),
        ),
        ("var", kind == "variable_declaration"),
        (
            "counting loop",
            kind == "for_statement" && field(node, &["increment", "update"]).is_some(),
        ),
        (
            "loop else",
            matches!(kind, "for_statement" | "while_statement")
                && node.child_by_field_name("alternative").is_some(),
        ),
        (
            "assignment as argument",
            kind == "assignment_expression"
                && node
                    .parent()
                    .is_some_and(|parent| parent.kind() == "arguments"),
        ),
    ];
    found.extend(
        forms
            .into_iter()
            .filter(|form| form.1)
            .map(|form| form.0.to_owned()),
    );

    match (
        field(node, &RECEIVERS),
        field(node, &MEMBERS).filter(is_name),
    ) {
        (Some(receiver), Some(member)) if member.start_byte() > receiver.start_byte() => {
            found.push(format!(".{}", text(member)));
            found
                .extend(is_name(&receiver).then(|| format!("{}.{}", text(receiver), text(member))));
        }
        _ if Construct::of(node) == Construct::Call || kind == "new_expression" => found.extend(
            field(node, &CALLEES)
                .filter(is_name)
                .map(|callee| text(callee).to_owned()),
        ),
        _ => {}
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn structure(path: &str, source: &str) -> Structure {
        Structure::of(Language::of(path).unwrap(), source)
    }

    #[test]
    fn operators_and_apis_come_from_the_tree_and_not_from_strings_or_comments() {
        for (path, source, expected) in [
            (
                "a.py",
                "if xs: n //= sorted(xs)[-1] % 2  # a / b\nprint('a + b', 0 < n < 9, s.split()[1:])",
                "% - .split // < chained comparison index negative index print s.split slice sorted truthiness",
            ),
            (
                "a.ts",
                "for (const k in o) r = Math.max(r, a[k].length) // a % b\nf(x = new Set())",
                ".length .max Math.max Set assignment as argument f for in index",
            ),
        ] {
            let uses: std::collections::BTreeSet<String> = structure(path, source)
                .tokens
                .into_iter()
                .filter(|token| token.kind == TokenKind::Use)
                .map(|token| token.text)
                .collect();
            assert_eq!(uses.into_iter().collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn every_language_nests_the_same_program_alike() {
        let body = "{\n while (n > 0) {\n if (n > 5) {\n g(n);\n }\n n = n - 1;\n }\n}\n";
        for (path, source) in [
            (
                "a.py",
                "def f(n):\n while n > 0:\n  if n > 5:\n   g(n)\n  n = n - 1\n".to_owned(),
            ),
            (
                "a.rb",
                "def f(n)\n while n > 0\n  if n > 5\n   g(n)\n  end\n  n = n - 1\n end\nend\n"
                    .to_owned(),
            ),
            ("a.js", format!("function f(n) {body}")),
            ("a.ts", format!("export function f(n: number) {body}")),
            ("a.c", format!("void f(int n) {body}")),
            ("a.cpp", format!("void f(int n) {body}")),
            ("a.java", format!("class A {{ void f(int n) {body}}}")),
            ("a.cs", format!("class A {{ void f(int n) {body}}}")),
            ("a.kt", format!("fun f(n: Int) {body}")),
            ("a.rs", format!("fn f(n: i32) {body}")),
            (
                "a.go",
                format!("package a; func f(n int) {}", body.replace("while", "for")),
            ),
            (
                "a.php",
                format!(
                    "<?php function f($n) {}",
                    body.replace("(n", "($n").replace("n = n", "$n = $n")
                ),
            ),
        ] {
            let structure = structure(path, &source);
            let outer = structure.statements.last().unwrap();
            let function = if outer.construct == Construct::Class {
                &outer.children[0]
            } else {
                outer
            };
            let repeated = &function.children[0];
            let inside: Vec<Construct> = repeated
                .children
                .iter()
                .chain(&repeated.children[0].children)
                .map(|statement| statement.construct)
                .collect();
            assert_eq!(
                (
                    function.construct,
                    function.nesting(),
                    repeated.first_line,
                    &inside[..]
                ),
                (
                    Construct::Function,
                    3,
                    2,
                    &[Construct::If, Construct::Assignment, Construct::Call][..]
                ),
                "{path}"
            );
            assert!(
                structure
                    .tokens_on(3)
                    .iter()
                    .map(|token| token.text.as_str())
                    .take(3)
                    .eq(["5", "n", "if"]),
                "{path}: {:?}",
                structure.tokens_on(3)
            );
        }
    }
}
