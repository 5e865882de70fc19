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
