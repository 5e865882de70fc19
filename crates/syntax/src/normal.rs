//! A form of source that is the same however it is laid out.

use tree_sitter::Node;

use crate::{Language, ModuleSystem};

impl Language {
    /// The syntax tree without comments, spacing, kinds of quote, needless brackets and optional separators.
    pub fn normal_form(&self, source: &str) -> Option<String> {
        let tree = self.parse(source)?;
        // `None` closes a node.
        let (mut form, mut waiting) = (String::new(), vec![Some(tree.root_node())]);
        while let Some(next) = waiting.pop() {
            let Some(node) = next else {
                form.push('\u{1}');
                continue;
            };
            let (kind, text) = (node.kind(), &source[node.byte_range()]);
            let children: Vec<Node<'_>> = node
                .children(&mut node.walk())
                .filter(|child| {
                    !child.kind().ends_with("comment") && child.kind() != "line_continuation"
                })
                .collect();
            if children.is_empty() || kind.contains("string") && kind != "concatenated_string" {
                let has_one_kind_of_quote = matches!(
                    self.modules,
                    ModuleSystem::Python | ModuleSystem::Ecmascript
                ) && text.matches(['\'', '"']).count() == 2;
                form += &if has_one_kind_of_quote && kind == "string" {
                    text.replace('\'', "\"")
                } else {
                    text.to_owned()
                };
                form.push('\0');
            } else if let ("parenthesized_expression", [_, inner, _]) = (kind, &children[..]) {
                waiting.push(Some(*inner));
            } else {
                form += kind;
                form.push('\0');
                waiting.push(None);
                waiting.extend(
                    (0..children.len())
                        .rev()
                        .filter(|at| !self.is_optional(node, &children, *at))
                        .map(|at| Some(children[at])),
                );
            }
        }
        Some(form)
    }

    fn is_optional(&self, parent: Node<'_>, children: &[Node<'_>], at: usize) -> bool {
        match (children[at].kind(), children.get(at + 1).map(Node::kind)) {
            // In Python, `a[1,]` is not `a[1]`.
            (",", Some(")" | "]" | "}")) => {
                parent.kind() != "subscript" && at > 0 && children[at - 1].is_named()
            }
            (";", None) => self.modules == ModuleSystem::Ecmascript,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Language;

    #[test]
    fn layout_does_not_count_and_meaning_does() {
        for (path, one, other, are_equal) in [
            (
                "a.py",
                "x = f('a', b)\n",
                "x = (f(\n  \"a\",  # why\n  b,\n))\n",
                true,
            ),
            (
                "a.js",
                "if (a) { b(); }",
                "if (a) {\n  /* why */ b()\n}",
                true,
            ),
            ("a.py", "if a:\n  b\n  c\n", "if a:\n  b\nc\n", false),
            ("a.py", "x = (a + b) * c\n", "x = a + b * c\n", false),
            ("a.py", "x = 'a \\n'\n", "x = 'a  \\n'\n", false),
            ("a.py", "x = (a,)\n", "x = (a)\n", false),
            ("a.py", "x = a[1,]\n", "x = a[1]\n", false),
            ("a.rs", "fn f() { a }", "fn f() { a; }", false),
        ] {
            let language = Language::of(path).unwrap();
            assert_eq!(
                language.normal_form(one) == language.normal_form(other),
                are_equal,
                "{other}"
            );
        }
    }
}
