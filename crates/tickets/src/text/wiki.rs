//! The wiki markup of Jira Data Center.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{fenced, table};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

pub fn from_wiki(markup: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s)\{code(?::([^}]*))?\}(.*?)\{code\}|\{noformat[^}]*\}(.*?)\{noformat\}")
    });
    let markup = markup.replace("\r\n", "\n");
    let (mut blocks, mut done) = (Vec::new(), 0);
    for code in CODE.captures_iter(&markup) {
        let mut options = code
            .get(1)
            .map_or("", |options| options.as_str())
            .split('|');
        let language = options.find_map(|option| {
            option
                .strip_prefix("language=")
                .or((!option.contains('=')).then_some(option))
        });
        blocks.push(prose(&markup[done..code.get_match().start()]));
        blocks.push(fenced(
            language.unwrap_or_default(),
            code.get(2).or(code.get(3)).map_or("", |code| code.as_str()),
        ));
        done = code.get_match().end();
    }
    blocks.push(prose(&markup[done..]));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn prose(markup: &str) -> String {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:h([1-6])\.|([*#]+|-)|(bq\.))\s+(.*)"));
    let lines: Vec<String> = markup.lines().map(|line| inline(line.trim())).collect();
    let line = |line: &String| match START.captures(line) {
        None => format!("{line}\n"),
        Some(found) => {
            let start = match (found.get(1), found.get(2).map(|bullets| bullets.as_str())) {
                (Some(level), _) => "#".repeat(level.as_str().parse().unwrap_or(1)),
                (_, Some(bullets)) => format!(
                    "{}{}",
                    "   ".repeat(bullets.len() - 1),
                    if bullets.ends_with('#') { "1." } else { "-" }
                ),
                _ => ">".to_owned(),
            };
            format!("{start} {}\n", &found[4])
        }
    };
    let runs = lines
        .chunk_by(|a, b| a.starts_with('|') == b.starts_with('|'))
        .map(|run| {
            if run[0].starts_with('|') {
                table(run.iter().map(|row| {
                    row.replace("||", "|")
                        .trim_matches('|')
                        .split('|')
                        .map(str::to_owned)
                        .collect()
                }))
            } else {
                run.iter().map(line).collect()
            }
        });
    runs.collect::<String>().trim().to_owned()
}

fn inline(line: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\{\{(?<code>.+?)\}\}|\[(?:(?<label>[^\[\]|]*)\|)?(?<url>(?:https?|mailto):[^\]|]+)(?:\|[^\]]*)?\]|\[~(?<user>[^\]]+)\]",
            r"|(?<before>^|\s)(?:\*(?<bold>[^\s*](?:[^*]*[^\s*])?)\*|-(?<struck>\w(?:[^-]*\w)?)-\B)|\\(?<escaped>[\[\]{}*_-])|(?<gap>\\\\)",
            r"|\{(?:color|panel|quote|anchor)[^}]*\}|![^\s!][^!]*\.(?:png|jpe?g|gif|svg)[^!]*!",
        ))
    });
    let replace = |found: &Captures<'_>| {
        let part = |name: &str| found.name(name).map(|part| part.as_str());
        let before = part("before").unwrap_or_default();
        None.or(part("code").map(|code| format!("`{code}`")))
            .or(part("url").map(|url| {
                part("label")
                    .filter(|label| *label != url)
                    .map_or(url.to_owned(), |label| format!("{label} ({url})"))
            }))
            .or(part("user").map(|user| format!("@{user}")))
            .or(part("bold").map(|text| format!("{before}{}", inline(text))))
            .or(part("struck").map(|text| format!("{before}~~{text}~~")))
            .or(part("escaped")
                .or(part("gap").and(Some(" ")))
                .map(str::to_owned))
            .unwrap_or_default()
    };
    MARKUP.replace_all(line, replace).into_owned()
}
