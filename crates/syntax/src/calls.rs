//! Signatures and the calls that must fit them, in Python and TypeScript. Anything unusual is
//! unknown, because a static check must never guess.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Tree};

use crate::{Language, ModuleSystem};

pub struct Parsed<'a> {
    tree: Tree,
    source: &'a str,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    parameters: Vec<Parameter>,
    takes_any_positional: bool,
    takes_any_keyword: bool,
    /// Its first parameter is the instance, which callers do not pass.
    pub is_bound: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parameter {
    name: String,
    required: bool,
    by_position: bool,
    by_keyword: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Arguments {
    positional: usize,
    keywords: Vec<String>,
}

impl<'a> Parsed<'a> {
    pub fn new(language: &Language, source: &'a str) -> Option<Self> {
        Some(Self {
            tree: language.parse(source)?,
            source,
        })
    }

    /// Where the first thing is that the grammar cannot read.
    pub fn first_error(&self) -> Option<(u32, u32)> {
        let mut node = Some(self.tree.root_node()).filter(Node::has_error)?;
        while let Some(child) = node
            .children(&mut node.walk())
            .find(Node::has_error)
            .filter(|_| !node.is_error())
        {
            node = child;
        }
        let first_line = node.start_position().row as u32 + 1;
        Some((first_line, crate::extract::last_line(node).max(first_line)))
    }

    /// The first error that is not in a dialect or a newer form that the grammar lacks.
    pub fn certain_error(language: &Language, source: &str) -> Option<(u32, u32)> {
        let error_as =
            |language: &Language, source: &str| Parsed::new(language, source)?.first_error();
        if language.modules != ModuleSystem::Ecmascript {
            return error_as(language, source);
        }
        static IMPORT_AS_TYPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\bimport\((\s*)['"][^'"\n]*['"],?(\s*)\)"#).expect("a valid pattern")
        });
        error_as(language, source)?;
        let source = IMPORT_AS_TYPE
            .replace_all(source, "${1}imported${2}")
            .replace("export type *", "export *")
            .replace("<in out ", "<")
            .replace("<out ", "<")
            .replace("<in ", "<")
            .replace(", out ", ", ");
        let error = error_as(language, &source)?;
        let is_typed = || {
            source.contains("@flow")
                || Language::of("a.tsx").is_some_and(|tsx| error_as(tsx, &source).is_none())
        };
        (language.name != "javascript" || !is_typed()).then_some(error)
    }

    /// Of the function whose name stands on this line.
    pub fn signature(&self, name: &str, line: u32) -> Option<Signature> {
        let named = self.names(name, line).into_iter().find_map(|name| {
            name.parent()
                .filter(|parent| parent.child_by_field_name("name") == Some(name))
        })?;
        let function = named.child_by_field_name("value").unwrap_or(named);
        let parameters = function
            .child_by_field_name("parameters")
            .filter(|parameters| !parameters.has_error())?;
        match function.kind() {
            "function_definition" => self.python_signature(function, parameters),
            // A declared type, not the function's own parameters, says how it may be called.
            _ if named.child_by_field_name("type").is_some() => None,
            _ => self.typescript_signature(parameters),
        }
    }

    fn python_signature(&self, function: Node<'_>, parameters: Node<'_>) -> Option<Signature> {
        let outer = function
            .parent()
            .filter(|parent| parent.kind() == "decorated_definition")
            .unwrap_or(function);
        let decorators: Vec<&str> = children(outer)
            .into_iter()
            .filter(|child| child.kind() == "decorator")
            .map(|decorator| self.text(decorator).trim())
            .collect();
        if !decorators
            .iter()
            .all(|decorator| ["@staticmethod", "@classmethod"].contains(decorator))
        {
            return None;
        }
        let is_method = outer
            .parent()?
            .parent()
            .is_some_and(|holder| holder.kind() == "class_definition");
        let mut signature = Signature {
            is_bound: is_method && decorators.is_empty(),
            ..Signature::default()
        };
        let mut by_position = true;
        for parameter in children(parameters) {
            let text = self.text(parameter);
            if text == "/" {
                signature
                    .parameters
                    .iter_mut()
                    .for_each(|earlier| earlier.by_keyword = false);
            } else if text.starts_with("**") {
                signature.takes_any_keyword = true;
            } else if text.starts_with('*') {
                (signature.takes_any_positional, by_position) = (text != "*", false);
            } else {
                let name = text.split([':', '=']).next()?.trim().to_owned();
                signature.parameters.push(Parameter {
                    name,
                    required: !parameter.kind().contains("default"),
                    by_position,
                    by_keyword: true,
                });
            }
        }
        if is_method
            && !decorators.contains(&"@staticmethod")
            && signature
                .parameters
                .first()
                .is_some_and(|first| first.by_position)
        {
            signature.parameters.remove(0);
        }
        Some(signature)
    }

    fn typescript_signature(&self, parameters: Node<'_>) -> Option<Signature> {
        let mut signature = Signature::default();
        for parameter in children(parameters) {
            let name = self.text(parameter.child_by_field_name("pattern")?);
            let may_be_void = parameter
                .child_by_field_name("type")
                .is_some_and(|declared| {
                    self.text(declared).contains("void") && !self.text(declared).contains("=>")
                });
            let required = parameter.kind() == "required_parameter"
                && parameter.child_by_field_name("value").is_none()
                && !may_be_void;
            signature.takes_any_positional |= name.starts_with("...");
            if name != "this" && !name.starts_with("...") {
                signature.parameters.push(Parameter {
                    name: name.split_whitespace().collect::<Vec<_>>().join(" "),
                    required,
                    by_position: true,
                    by_keyword: false,
                });
            }
        }
        Some(signature)
    }

    /// Of the one call of this name on this line.
    pub fn arguments(&self, name: &str, line: u32) -> Option<Arguments> {
        let [name] = self.names(name, line)[..] else {
            return None;
        };
        let callee = name
            .parent()
            .filter(|parent| matches!(parent.kind(), "attribute" | "member_expression"))
            .unwrap_or(name);
        let list = callee
            .parent()?
            .child_by_field_name("arguments")
            .filter(|list| *list != callee && !list.has_error())?;
        if !matches!(list.kind(), "argument_list" | "arguments") {
            return None;
        }
        let mut arguments = Arguments::default();
        for argument in children(list) {
            match argument.kind() {
                "list_splat" | "dictionary_splat" | "spread_element" => return None,
                "keyword_argument" => arguments
                    .keywords
                    .push(self.text(argument.child_by_field_name("name")?).to_owned()),
                _ => arguments.positional += 1,
            }
        }
        Some(arguments)
    }

    fn names(&self, name: &str, line: u32) -> Vec<Node<'_>> {
        let start: usize = self
            .source
            .split_inclusive('\n')
            .take(line as usize - 1)
            .map(str::len)
            .sum();
        let text = self.source[start..].lines().next().unwrap_or_default();
        let nodes = text.match_indices(name).filter_map(|(at, _)| {
            self.tree
                .root_node()
                .descendant_for_byte_range(start + at, start + at + name.len())
        });
        nodes
            .filter(|node| {
                self.text(*node) == name
                    && (node.kind().ends_with("identifier") || node.kind() == "super")
            })
            .collect()
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        &self.source[node.byte_range()]
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

impl Signature {
    /// Why a call with these arguments fails, if it does.
    pub fn objection(&self, arguments: &Arguments) -> Option<String> {
        let slots = self
            .parameters
            .iter()
            .filter(|parameter| parameter.by_position)
            .count();
        if arguments.positional > slots && !self.takes_any_positional {
            return Some(format!(
                "passes {} by position, where it takes {slots}",
                arguments.positional
            ));
        }
        let (filled, open) = self.parameters.split_at(arguments.positional.min(slots));
        let has = |parameters: &[Parameter], keyword: &String| {
            parameters
                .iter()
                .any(|parameter| parameter.by_keyword && parameter.name == *keyword)
        };
        for keyword in &arguments.keywords {
            if has(filled, keyword) {
                return Some(format!("passes `{keyword}` twice"));
            }
            if !has(open, keyword) && !self.takes_any_keyword {
                return Some(format!("passes `{keyword}`, which it does not take"));
            }
        }
        let missing = open.iter().find(|parameter| {
            parameter.required
                && !(parameter.by_keyword && arguments.keywords.contains(&parameter.name))
        });
        missing.map(|parameter| format!("does not pass `{}`", parameter.name))
    }
}
