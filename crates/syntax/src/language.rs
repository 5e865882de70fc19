//! The table of languages. `queries/README.md` explains how to add one.

use std::sync::OnceLock;

use tree_sitter::{Parser, Tree};

use crate::captures::CompiledQuery;

/// How a language's imports name other files. Languages that share one can refer to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ModuleSystem {
    Python,
    Ecmascript,
    Go,
    Rust,
    Jvm,
    DotNet,
    Php,
    /// One namespace for the whole program, as in C and C++.
    Native,
    Ruby,
}

pub struct Language {
    pub name: &'static str,
    pub modules: ModuleSystem,
    /// Names that mean the enclosing class, in grammars that have no node for it.
    pub(crate) self_names: &'static [&'static str],
    pub(crate) super_names: &'static [&'static str],
    /// What constructors are called, unless they share their class's name.
    pub constructors: &'static [&'static str],
    /// A method can name its class's members without `this`.
    pub implicit_self: bool,
    /// How the lines begin that belong to the definition below them.
    pub(crate) preamble: &'static [&'static str],
    extensions: &'static [&'static str],
    pub(crate) grammar: fn() -> tree_sitter::Language,
    queries: &'static [&'static str],
}

macro_rules! queries {
    ($($name:literal),+) => { &[$(include_str!(concat!("../queries/", $name, ".scm"))),+] };
}

/// What most rows share. Each names its own language, modules, extensions, grammar and queries.
const JAVA: Language = Language {
    name: "java",
    modules: ModuleSystem::Jvm,
    self_names: &[],
    super_names: &[],
    constructors: &[],
    implicit_self: true,
    preamble: &["//"],
    extensions: &["java"],
    grammar: || tree_sitter_java::LANGUAGE.into(),
    queries: queries!("java"),
};

const TYPESCRIPT: Language = Language {
    name: "typescript",
    modules: ModuleSystem::Ecmascript,
    constructors: &["constructor"],
    implicit_self: false,
    preamble: &["//", "@"],
    extensions: &["ts", "mts", "cts"],
    grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    queries: queries!("ecmascript", "typescript"),
    ..JAVA
};

const TABLE: &[Language] = &[
    Language {
        name: "python",
        modules: ModuleSystem::Python,
        self_names: &["self", "cls", "Self"],
        super_names: &["super"],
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
    Language {
        name: "go",
        modules: ModuleSystem::Go,
        implicit_self: false,
        extensions: &["go"],
        grammar: || tree_sitter_go::LANGUAGE.into(),
        queries: queries!("go"),
        ..JAVA
    },
    JAVA,
    Language {
        name: "kotlin",
        constructors: &["constructor"],
        extensions: &["kt", "kts"],
        grammar: || tree_sitter_kotlin_sg::LANGUAGE.into(),
        queries: queries!("kotlin"),
        ..JAVA
    },
    Language {
        name: "rust",
        modules: ModuleSystem::Rust,
        self_names: &["Self"],
        implicit_self: false,
        preamble: &["///", "// ", "#["],
        extensions: &["rs"],
        grammar: || tree_sitter_rust::LANGUAGE.into(),
        queries: queries!("rust"),
        ..JAVA
    },
    Language {
        name: "ruby",
        modules: ModuleSystem::Ruby,
        constructors: &["initialize"],
        preamble: &["#"],
        extensions: &["rb", "rake"],
        grammar: || tree_sitter_ruby::LANGUAGE.into(),
        queries: queries!("ruby"),
        ..JAVA
    },
    Language {
        name: "c",
        modules: ModuleSystem::Native,
        extensions: &["c"],
        grammar: || tree_sitter_c::LANGUAGE.into(),
        queries: queries!("c"),
        ..JAVA
    },
    // A header may be either language, and the C++ grammar reads both.
    Language {
        name: "cpp",
        modules: ModuleSystem::Native,
        extensions: &["cpp", "cc", "cxx", "h", "hpp", "hh", "hxx"],
        grammar: || tree_sitter_cpp::LANGUAGE.into(),
        queries: queries!("cpp", "c"),
        ..JAVA
    },
    Language {
        name: "csharp",
        modules: ModuleSystem::DotNet,
        extensions: &["cs"],
        grammar: || tree_sitter_c_sharp::LANGUAGE.into(),
        queries: queries!("csharp"),
        ..JAVA
    },
    Language {
        name: "php",
        modules: ModuleSystem::Php,
        self_names: &["this", "self", "static"],
        constructors: &["__construct"],
        implicit_self: false,
        extensions: &["php"],
        grammar: || tree_sitter_php::LANGUAGE_PHP.into(),
        queries: queries!("php"),
        ..JAVA
    },
];

pub(crate) const LANGUAGES: usize = TABLE.len();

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

    /// Dialects share one, and moving code between them is no port.
    pub fn family(&self) -> &'static str {
        match self.modules {
            ModuleSystem::Ecmascript => "javascript",
            ModuleSystem::Native => "c",
            _ => self.name,
        }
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

    pub(crate) fn row(&self) -> usize {
        TABLE
            .iter()
            .position(|language| language.name == self.name)
            .expect("every language is in the table")
    }

    pub(crate) fn query(&self) -> &'static CompiledQuery {
        QUERIES[self.row()]
            .get_or_init(|| CompiledQuery::new(&(self.grammar)(), &self.queries.concat()))
    }
}

impl std::fmt::Debug for Language {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
