use deputy_syntax::{DefinitionKind, Language, Outline};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn outline(path: &str, source: &str) -> Outline {
    Outline::of(Language::of(path), source)
}

/// Each chunk as "name first-last".
fn chunks(path: &str, source: &str) -> Vec<String> {
    let outline = outline(path, source);
    let name = |definition: Option<u32>| {
        definition.map_or("-".to_owned(), |index| outline.qualified_name(index))
    };
    outline
        .chunks
        .iter()
        .map(|chunk| {
            format!(
                "{} {}-{}",
                name(chunk.definition),
                chunk.first_line,
                chunk.last_line
            )
        })
        .collect()
}

fn imports(path: &str, source: &str) -> Vec<String> {
    let outline = outline(path, source);
    let text = |name: Option<_>| name.map_or("_", |name| outline.name(name));
    outline
        .imports
        .iter()
        .map(|import| {
            format!(
                "{} {} {}",
                text(import.module),
                text(import.name),
                text(import.local)
            )
        })
        .collect()
}

#[test]
fn python_chunks_keep_their_comments_and_decorators() {
    let source = "import os\n\n# Adds up.\n@cache(\n    size=1,\n)\ndef total(items):\n    \"\"\"Sum\n    of items.\"\"\"\n    return sum(items)\n\nclass Cart:\n    def add(self): pass\n";
    assert_eq!(
        chunks("a.py", source),
        ["- 1-1", "total 3-10", "Cart 12-13"]
    );
    let total = &outline("a.py", source).definitions[0];
    assert_eq!(
        (total.name_line, total.signature_end, total.head_end),
        (7, 7, 9)
    );
}

#[test]
fn typescript_and_javascript_chunks() {
    let source = "import a from 'a';\n\n/**\n * Adds.\n */\nexport const add = (x, y) => {\n  return x + y;\n};\n\nexport class Cart {\n  total() { return <b/>; }\n}\n";
    for path in ["a.tsx", "a.js"] {
        assert_eq!(
            chunks(path, source),
            ["- 1-1", "add 3-8", "Cart 10-12"],
            "{path}"
        );
    }
    assert_eq!(
        chunks(
            "a.ts",
            "interface A {\n  b(): void;\n}\nfunction c<T>(d: T) {}\n"
        ),
        ["A 1-3", "c 4-4"]
    );
}

#[test]
fn a_long_class_is_cut_into_methods_and_a_long_method_at_statements() {
    let statements = "        call(\n            1,\n            2,\n            3,\n            4,\n            5,\n        )\n".repeat(12);
    let source = format!(
        "class Cart:\n    rate = 1\n    def short(self): pass\n    def long(self):\n{statements}"
    );
    assert_eq!(
        chunks("a.py", &source),
        [
            "Cart 1-2",
            "Cart.short 3-3",
            "Cart.long 4-60",
            "Cart.long 61-88"
        ]
    );
}

#[test]
fn other_text_is_cut_into_windows_at_blank_lines() {
    let source = format!("{0}\n{0}", "select 1;\n".repeat(30));
    assert_eq!(chunks("a.sql", &source), ["- 1-30", "- 32-61"]);
}

#[test]
fn imports_are_read_in_every_form() {
    assert_eq!(
        imports(
            "a.py",
            "import a.b\nimport c.d as e\nfrom ..f import g, h as i\nfrom j import *\n"
        ),
        ["a _ a", "c.d _ e", "..f g g", "..f h i", "j _ _"]
    );
    let source = "import a, {b, c as d} from './m';\nimport * as e from 'n';\nexport {f as g} from './o';\nexport * from './p';\nconst {h} = require('q');\nexport default a;\n";
    for path in ["a.ts", "a.js"] {
        let mut found = imports(path, source);
        found.sort();
        assert_eq!(
            found,
            [
                "./m b b",
                "./m c d",
                "./m default a",
                "./o f g",
                "./p _ _",
                "_ a default",
                "n _ e",
                "q h h"
            ],
            "{path}"
        );
    }
}

#[test]
fn a_file_that_does_not_parse_keeps_what_does() {
    let outline = outline("a.py", "def good():\n    return 1\n\ndef bad(:\n    ???\n");
    assert!(
        outline
            .definitions
            .iter()
            .any(|found| found.kind == DefinitionKind::Function
                && outline.name(found.name) == "good")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn chunks_cover_each_filled_line_once_whatever_the_text(
        source in "((def f\\(a\\):|class C|function g\\(\\)|fn h\\(\\)|int i\\(\\)|[{}();]|x\\.y = z|/\\*|\\*/|# c|\"|é|end|    | )*\r?\n){0,90}",
    ) {
        for language in Language::all().iter().map(Some).chain([None]) {
            let chunks = Outline::of(language, &source).chunks;
            for (line, text) in (1..).zip(source.lines()) {
                let holders = chunks.iter().filter(|chunk| (chunk.first_line..=chunk.last_line).contains(&line)).count();
                prop_assert!(holders == 1 || holders == 0 && text.trim().is_empty(), "{language:?}, line {line}");
            }
        }
    }
}

#[test]
fn every_other_language_is_chunked_by_definition_with_its_docs() {
    for (path, source, expected) in [
        (
            "a.go",
            "package a\n\n// Cart holds items.\ntype Cart struct {\n\tn int\n}\n\n// Total adds.\nfunc (c *Cart) Total() int {\n\treturn c.n\n}\n",
            &["- 1-1", "Cart 3-6", "Cart.Total 8-11"][..],
        ),
        (
            "A.java",
            "package a;\n\n/** Holds. */\n@Bean\nclass Cart {\n  int total() { return 1; }\n}\ninterface Priced {}\n",
            &["- 1-1", "Cart 3-7", "Priced 8-8"],
        ),
        (
            "a.kt",
            "import b.C\n\n/** Adds. */\nfun total(a: Int): Int {\n  return a\n}\n\nclass Cart(val n: Int)\n",
            &["- 1-1", "total 3-6", "Cart 8-8"],
        ),
        (
            "a.rs",
            "use b::C;\n\n/// Holds.\n#[derive(Debug)]\nstruct Cart;\n\nimpl Cart {\n    fn total(&self) {}\n}\nfn free() {}\n",
            &["- 1-1", "Cart 3-5", "Cart 7-9", "free 10-10"],
        ),
        (
            "a.rb",
            "require 'b'\n\n# Holds.\nclass Cart\n  def total; end\nend\n\ndef free\n  1\nend\n",
            &["- 1-1", "Cart 3-6", "free 8-10"],
        ),
        (
            "a.c",
            "#include <b.h>\n\n/* Adds. */\nstatic char *total(int a)\n{\n  return 0;\n}\ntypedef struct { int n; } cart;\n",
            &["- 1-1", "total 3-7", "cart 8-8"],
        ),
        (
            "a.cpp",
            "namespace n {\n// Holds.\ntemplate <class T>\nclass Cart { int total(); };\nint &Shop::open() {\n  return x;\n}\n}\n",
            &["- 1-1", "Cart 2-4", "Shop.open 5-7", "- 8-8"],
        ),
        (
            "a.cs",
            "namespace N;\n\n/// Holds.\n[Serializable]\nclass Cart {\n  int Total() => 1;\n}\nrecord Item(int N);\n",
            &["- 1-1", "Cart 3-7", "Item 8-8"],
        ),
        (
            "a.php",
            "<?php\n\n/** Adds. */\nfunction total($a) {\n  return $a;\n}\nclass Cart {}\n",
            &["- 1-1", "total 3-6", "Cart 7-7"],
        ),
    ] {
        assert_eq!(chunks(path, source), expected, "{path}");
    }
}

#[test]
fn paths_and_trees_of_imports() {
    assert_eq!(
        imports(
            "a.rs",
            "use crate::a::{self, b as c, // note\n d::{e, *}};\nuse f;"
        ),
        [
            "crate a a",
            "crate.a b c",
            "crate.a.d e e",
            "crate.a.d _ _",
            "f _ f"
        ]
    );
    assert_eq!(
        imports("a.java", "import static a.B.c;\nimport d.*;"),
        ["a.B c c", "d _ _"]
    );
    assert_eq!(
        imports(
            "a.kt",
            "import a.B as C\nimport d.*\n\n/** Docs. */\nclass E"
        ),
        ["a B C", "d _ _"]
    );
    assert_eq!(
        imports("a.php", "<?php use A\\{B, C as D}; use function E\\f;"),
        ["A B B", "A C D", "E f f"]
    );
    assert_eq!(
        imports("a.go", "package a\nimport (\n\"b/c/v2\"\nd \"e\"\n)"),
        ["b/c/v2 _ c", "e _ d"]
    );
}

#[test]
fn documents_are_chunked_by_heading() {
    let source = "Intro\n\n# Install\n```sh\n# not a heading\n```\n\nUse\n---\ntext\n";
    let outline = Outline::of_document(source);
    assert_eq!(
        outline
            .chunks
            .iter()
            .map(|chunk| (chunk.first_line, chunk.last_line))
            .collect::<Vec<_>>(),
        [(1, 1), (3, 6), (8, 10)]
    );
}

#[test]
fn chunk_ids_outlive_edits_elsewhere() {
    let ids = |source: &str| {
        outline("a.py", source).chunk_ids(|line| source.lines().nth(line as usize - 1).unwrap())
    };
    assert_eq!(
        ids("import os\ndef a(): 1\ndef a(): 2\n"),
        ["import-os", "a", "a~2"]
    );
    assert_eq!(
        ids("import os\n\ndef new(): 0\ndef a(): 5\ndef a(): 2\n"),
        ["import-os", "new", "a", "a~2"]
    );
}
