//! The table of languages. `queries/README.md` explains how to add one.

use std::sync::OnceLock;

use tree_sitter::{Parser, Tree};

use crate::captures::CompiledQuery;

/// How a language's imports name other files. Languages that share one can refer to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ModuleSystem {
    Python,
    Ecmascript,
}

pub struct Language {
    pub name: &'static str,
    pub modules: ModuleSystem,
    /// Names that mean the enclosing class, in grammars that have no node for it.
    pub(crate) self_names: &'static [&'static str],
    /// What constructors are called, unless they share their class's name.
    pub constructors: &'static [&'static str],
    /// A method can name its class's members without `this`.
    pub implicit_self: bool,
    /// How the lines begin that belong to the definition below them.
    pub(crate) preamble: &'static [&'static str],
    extensions: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
    queries: &'static [&'static str],
}

macro_rules! queries {
    ($($name:literal),+) => { &[$(include_str!(concat!("../queries/", $name, ".scm"))),+] };
}

const TYPESCRIPT: Language = Language {
    name: "typescript",
    modules: ModuleSystem::Ecmascript,
    self_names: &[],
    constructors: &["constructor"],
    implicit_self: false,
    preamble: &["//", "@"],
    extensions: &["ts", "mts", "cts"],
    grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    queries: queries!("ecmascript", "typescript"),
};

const TABLE: &[Language] = &[
    Language {
        name: "python",
        modules: ModuleSystem::Python,
        self_names: &["self", "cls", "Self"],
        constructors: &["__init__", "__new__", "__post_init__"],
        implicit_self: false,
        preamble: &["#"],
        extensions: &["py", "pyi"],
        grammar: || tree_sitter_python::LANGUAGE.into(),
        queries: queries!("python"),
    },
    TYPESCRIPT,
    Language {
        name: "tsx",
        extensions: &["tsx"],
        grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        queries: queries!("ecmascript", "typescript", "jsx"),
        ..TYPESCRIPT
    },
    Language {
        name: "javascript",
        extensions: &["js", "jsx", "mjs", "cjs"],
        grammar: || tree_sitter_javascript::LANGUAGE.into(),
        queries: queries!("ecmascript", "javascript", "jsx"),
        ..TYPESCRIPT
    },
];

/// Compiling a query is slow, so each is compiled when its language is first met.
static QUERIES: [OnceLock<CompiledQuery>; TABLE.len()] = [const { OnceLock::new() }; TABLE.len()];

impl Language {
    pub fn all() -> &'static [Language] {
        TABLE
    }

    pub fn of(path: &str) -> Option<&'static Language> {
        let (_, extension) = path.rsplit_once('.')?;
        TABLE
            .iter()
            .find(|language| language.extensions.contains(&extension))
    }

    /// Returns `None` for text so tangled that the parser would never finish.
    pub fn parse(&self, source: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser
            .set_language(&(self.grammar)())
            .expect("grammars are built with this tree-sitter");
        // The parser reports every hundred steps. Counting those, not time, keeps results repeatable.
        let mut reports_left = 1000 + source.len() / 4;
        let mut watch = |_: &tree_sitter::ParseState| {
            reports_left = reports_left.saturating_sub(1);
            if reports_left == 0 {
                std::ops::ControlFlow::Break(())
            } else {
                std::ops::ControlFlow::Continue(())
            }
        };
        let options = tree_sitter::ParseOptions::new().progress_callback(&mut watch);
        parser.parse_with_options(
            &mut |offset, _| source.as_bytes().get(offset..).unwrap_or_default(),
            None,
            Some(options),
        )
    }

    pub(crate) fn query(&self) -> &'static CompiledQuery {
        let row = TABLE
            .iter()
            .position(|language| language.name == self.name)
            .expect("every language is in the table");
        QUERIES[row].get_or_init(|| CompiledQuery::new(&(self.grammar)(), &self.queries.concat()))
    }
}

impl std::fmt::Debug for Language {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
