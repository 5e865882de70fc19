//! Checks that recorded Jira and Confluence bodies become the right text.
//!
//! Usage: `cargo run --example recorded_bodies -- FOLDER`, with `jira/` and `confluence/` in it.

use std::error::Error;
use std::path::Path;

use deputy_tickets::text::{from_adf, from_storage};
use serde_json::Value;

/// Passages that each text must have.
const EXPECTED: &[(&str, &[&str])] = &[
    (
        "jira/rest.issue-v3.json",
        &["Create a logging system to store payment transaction metadata."],
    ),
    (
        "jira/adf.rich-description.json",
        &[
            "# H1\n\n## H2",
            "> Blockquote text",
            "Inline Node https://",
            "/pages/124234/hello-world",
            "Person A",
            "Link (https://",
            "~~Prefix: Strikethrough text~~",
            "\n      - New level\n- Unordered list item 2",
            "3. Ordered list item 3\n   1. nested",
            "| Table Header 3 |\n|---|---|---|\n| Table row 1 column 1 |",
            "```go\npackage main\n\nimport (\n\t",
        ],
    ),
    (
        "confluence/rest.content-v1.json",
        &[
            "## Date\n\n2024-01-01",
            "- @someone",
            "## Goals\n\n- Example goal",
        ],
    ),
    (
        "confluence/storage.code.xml",
        &[
            "```javascript\nfunction add(a, b) {\n  return",
            "```\nno-language-here\n```",
            "````markdown\nSome text with ```",
            "A --> B\nB --> C",
        ],
    ),
    (
        "confluence/storage.links.xml",
        &[
            "link: Jump to section.",
            "example link (https://example.com/path?x=1&y=2).",
            "body: bold body.",
            "body: Plain Page.",
            "Title (with) [chars].",
            "link: (drops).",
        ],
    ),
    (
        "confluence/storage.tasks.xml",
        &[
            "with bold\n- nested:\n  - inner one\n  - inner two",
            "2. step two",
            "- [x] Finished item\n- [ ] Pending item with emphasis",
        ],
    ),
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args()
        .nth(1)
        .ok_or("name the folder of recorded payloads")?;
    for tracker in ["jira", "confluence"] {
        for entry in std::fs::read_dir(Path::new(&folder).join(tracker))? {
            let name = format!("{tracker}/{}", entry?.file_name().display());
            EXPECTED
                .iter()
                .find(|(known, _)| *known == name)
                .ok_or(format!("nothing is expected of {name}"))?;
        }
    }
    for (name, passages) in EXPECTED {
        let body = std::fs::read_to_string(Path::new(&folder).join(name))?;
        let text = match serde_json::from_str::<Value>(&body) {
            Ok(json) if name.starts_with("jira") => {
                from_adf(json.pointer("/fields/description").unwrap_or(&json))
            }
            Ok(json) => from_storage(
                json["body"]["storage"]["value"]
                    .as_str()
                    .unwrap_or_default(),
            ),
            Err(_) => from_storage(&body),
        };
        let missing = passages.iter().find(|passage| !text.contains(**passage));
        if let Some(wrong) = missing.or(["<ac:", "<ri:", "&nbsp;", "CDATA", "\n\n\n"]
            .iter()
            .find(|markup| text.contains(**markup)))
        {
            return Err(format!("{name} is wrong about {wrong:?}:\n{text}").into());
        }
    }
    println!("{} bodies passed", EXPECTED.len());
    Ok(())
}
