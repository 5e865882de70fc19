//! Reads names and their descriptions out of official reference text.

use std::collections::HashMap;
use std::sync::LazyLock;

use deputy_core::text::shorten;
use regex::Regex;
use serde::Deserialize;

const LONGEST_TEXT: usize = 1500;

type Described = Vec<(String, String)>;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

fn tidy(text: &str) -> String {
    shorten(
        &text.split_whitespace().collect::<Vec<_>>().join(" "),
        LONGEST_TEXT,
    )
    .into_owned()
}

/// TypeScript's `.d.ts` files: each declaration that has a comment.
pub(super) fn declarations(source: &str) -> Described {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^[ \t]*(?:(?:export|declare|abstract) )*(?:interface|class) (?<owner>\w+)|^(?<end>\})|/\*\*(?<doc>(?s:[^*]|\*[^/])*)\*/\s*(?<line>(?<modifiers>(?:(?:export|declare|function|var|const|static|readonly) )*)(?<name>[\w$]+)\??[(<:].*)?",
        )
    });
    let (mut owner, mut found) = (None, Vec::new());
    for item in ITEM.captures_iter(source) {
        if let Some(name) = item
            .name("name")
            .map(|name| name.as_str())
            .filter(|name| *name != "new")
        {
            let is_alone = |owner: &str| {
                item["modifiers"].contains("static")
                    || source.contains(&format!("declare var {owner}: {owner};"))
            };
            let name = match owner {
                None => name.to_owned(),
                Some(owner) if let Some(class) = str::strip_suffix(owner, "Constructor") => {
                    format!("{class}.{name}")
                }
                Some(owner) if is_alone(owner) => format!("{owner}.{name}"),
                Some(owner) => format!("{owner}.prototype.{name}"),
            };
            let doc: Vec<&str> = item["doc"]
                .lines()
                .map(|line| line.trim().trim_start_matches('*'))
                .collect();
            found.push((name, tidy(&format!("{} {}", &item["line"], doc.join(" ")))));
        } else if item.name("doc").is_none() {
            owner = item.name("owner").map(|owner| owner.as_str());
        }
    }
    found
}

/// The reStructuredText of Python's documentation.
pub(super) fn sphinx_source(source: &str) -> Described {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^( *)\.\. (?:py:)?(module|currentmodule|function|method|classmethod|staticmethod|class|attribute|data|exception):: +(?:async )?([\w.]+)(.*)",
        )
    });
    static ROLE: LazyLock<Regex> = LazyLock::new(|| pattern(r":[\w:]+:`[~!.]?([^`]*)`"));
    let (lines, mut module, mut class, mut found) = (
        source.lines().collect::<Vec<_>>(),
        String::new(),
        (usize::MAX, String::new()),
        Vec::new(),
    );
    for (at, directive) in lines
        .iter()
        .enumerate()
        .filter_map(|(at, line)| Some((at, DIRECTIVE.captures(line)?)))
    {
        let (indent, kind, name) = (directive[1].len(), &directive[2], &directive[3]);
        if kind.ends_with("module") {
            module = if matches!(name, "builtins" | "None") {
                String::new()
            } else {
                format!("{name}.")
            };
            continue;
        }
        let owner = if indent > class.0 && !name.contains('.') {
            class.1.as_str()
        } else {
            ""
        };
        let body = lines[at + 1..].iter().take_while(|line| {
            (line.trim().is_empty() || line.len() - line.trim_start().len() > indent)
                && !DIRECTIVE.is_match(line)
        });
        let text = body.copied().collect::<Vec<_>>().join(" ");
        found.push((
            format!("{module}{owner}{}", name.trim_start_matches(&module)),
            tidy(&format!(
                "{name}{} {}",
                &directive[4],
                ROLE.replace_all(&text, "$1")
            )),
        ));
        if indent <= class.0 {
            class = if kind == "class" {
                (indent, format!("{name}."))
            } else {
                (usize::MAX, String::new())
            };
        }
    }
    found
}

/// The HTML of Python's documentation.
pub(super) fn sphinx_page(html: &str) -> Described {
    static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<dt[^>]* id="([\w.]+)""#));
    TERM.captures_iter(html)
        .map(|term| {
            (
                term[1].to_owned(),
                section_text(&html[term.get_match().start()..]),
            )
        })
        .collect()
}

/// A DevDocs set's `index.json` and `db.json`.
pub(super) fn devdocs(index: &str, pages: &str) -> Result<Described, String> {
    #[derive(Deserialize)]
    struct Index {
        entries: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        path: String,
    }
    let index: Index = serde_json::from_str(index)
        .map_err(|error| format!("its index.json is not DevDocs': {error}"))?;
    let pages: HashMap<String, String> = serde_json::from_str(pages)
        .map_err(|error| format!("its db.json is not DevDocs': {error}"))?;
    let describe = |Entry { name, path }: Entry| {
        let (page, anchor) = path.split_once('#').unwrap_or((&path, ""));
        let html = pages.get(page)?;
        let start = html
            .find(&format!(" id=\"{anchor}\""))
            .and_then(|at| html[..at].rfind('<'))
            .unwrap_or(0);
        Some((
            name.trim_end_matches("()").to_owned(),
            section_text(&html[start..]),
        ))
    };
    Ok(index.entries.into_iter().filter_map(describe).collect())
}

/// Up to the next thing that is defined.
fn section_text(html: &str) -> String {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"</dd>\s*</dl>|<dt[^>]* id=""#));
    static BREAK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"</(?:p|dt|dd|li|h\d|td|pre)>|<br ?/?>"));
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<[^>]*>?|¶"));
    let html = &html[..html.floor_char_boundary(LONGEST_TEXT * 12)];
    let end = NEXT
        .find_iter(html)
        .map(|next| next.start())
        .find(|at| *at > 0)
        .unwrap_or(html.len());
    tidy(&html_escape::decode_html_entities(
        &TAG.replace_all(&BREAK.replace_all(&html[..end], " "), ""),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(found: Described) -> Vec<String> {
        found
            .into_iter()
            .map(|(name, text)| format!("{name}: {text}"))
            .collect()
    }

    #[test]
    fn each_format_gives_full_names() {
        let typescript = "/** Reads. */\ndeclare function read(a: string): number;\n/** A box. */\ninterface Box<T> {\n    /**\n     * Opens it.\n     */\n    open(): T;\n}\ninterface BoxConstructor {\n    /** Makes one. */\n    of<T>(a: T): Box<T>;\n}\ninterface Sums {\n    /** Three. */\n    readonly PI: number;\n}\ndeclare var Sums: Sums;\n";
        assert_eq!(
            shown(declarations(typescript)),
            [
                "read: declare function read(a: string): number; Reads.",
                "Box.prototype.open: open(): T; Opens it.",
                "Box.of: of<T>(a: T): Box<T>; Makes one.",
                "Sums.PI: readonly PI: number; Three."
            ]
        );
        let python = ".. method:: str.cut(n)\n\n   Like :func:`len`.\n\nProse.\n\n.. module:: box\n\n.. class:: Box\n\n   A box.\n\n   .. method:: open()\n\n      Opens.\n\n.. function:: make()\n";
        assert_eq!(
            shown(sphinx_source(python)),
            [
                "str.cut: str.cut(n) Like len.",
                "box.Box: Box A box.",
                "box.Box.open: open() Opens.",
                "box.make: make()"
            ]
        );
        let page = r#"<p>Prose</p><dl><dt class="sig" id="box.make"><b>make</b>()¶</dt><dd><p>A &lt;box&gt;.</p></dd></dl><p>More</p>"#;
        assert_eq!(shown(sphinx_page(page)), ["box.make: make() A <box>."]);
        let set = devdocs(
            r#"{"entries": [{"name": "box.make()", "path": "box#box.make"}, {"name": "gone", "path": "gone"}]}"#,
            &serde_json::json!({ "box": page }).to_string(),
        );
        assert_eq!(shown(set.unwrap()), ["box.make: make() A <box>."]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_named_and_bounded_entries(text in r#"(/\*\*|\*/|interface A|\}|f\(|\.\. class:: B|\.\. module:: m| |\n|<dt id="a">|</dd></dl>|é{700}|<){0,30}"#) {
            for (name, text) in [declarations(&text), sphinx_source(&text), sphinx_page(&text)].concat() {
                prop_assert!(!name.is_empty() && text.len() <= LONGEST_TEXT);
            }
        }
    }
}
