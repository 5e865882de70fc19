//! The one filter for text that is not ours: a model's, an author's, a server's.
//!
//! Markdown parsers disagree about where code ends, so nothing is left to them. Code is fenced
//! anew, and everything else loses whatever could make a link, an image, HTML, a mention or a
//! command.

use std::sync::LazyLock;

use deputy_core::secrets;
use regex::{Captures, Regex};

use crate::markers;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]--[\n\t]]")
});
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"<!--\s*{}[^>\n]*>?", markers::PREFIX)));
static FENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([ \t]*)(`{3,}|~{3,})[ \t]*([\w+#.-]*)[^`]*$"));
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?<mention>\B@[A-Za-z0-9][\w/-]*)|<[^\s=]|&#|&\w+;|!\[|\][(:]|~~~|[\\`|]")
});

/// Markdown that keeps its words, emphasis, lists and code, and can do nothing.
pub(super) fn prose(text: &str) -> String {
    prose_suggesting(text, None)
}

/// The first block that is fenced as a suggestion gets this fence, if its code passes unchanged.
pub(super) fn prose_suggesting(written: &str, mut suggestion: Option<&str>) -> String {
    let text = visible(written);
    let mut lines = text.lines();
    let mut safe: Vec<String> = Vec::new();
    while let Some(line) = lines.next() {
        let Some(opening) = FENCE.captures(line) else {
            safe.push(prose_line(line));
            continue;
        };
        let (indent, fence) = (&opening[1], &opening[2]);
        let closes = |line: &str| {
            line.trim().starts_with(fence)
                && line.trim().bytes().all(|byte| byte == fence.as_bytes()[0])
        };
        let code: Vec<&str> = lines
            .by_ref()
            .take_while(|line| !closes(line))
            .map(|line| line.strip_prefix(indent).unwrap_or(line))
            .collect();
        // Only we may offer a suggestion, on lines that we checked.
        let language = if opening[3].to_lowercase().starts_with("suggestion") {
            let code = code.join("\n");
            suggestion
                .take()
                .filter(|_| {
                    passes_unchanged(&code) && written.contains(&code) && !code.contains("[masked")
                })
                .unwrap_or_default()
        } else {
            &opening[3]
        };
        safe.push(code_block(language, &code.join("\n")));
    }
    safe.join("\n").trim().to_owned()
}

/// The same on one line, for lists.
pub fn one_line(text: &str) -> String {
    prose_line(
        &visible(text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

pub(super) fn code_block(language: &str, code: &str) -> String {
    let code = without_commands(&visible(code));
    let fence = "`".repeat(longest_backtick_run(&code).max(2) + 1);
    if code.is_empty() {
        format!("{fence}{language}\n{fence}")
    } else {
        format!("{fence}{language}\n{code}\n{fence}")
    }
}

pub fn code_span(code: &str) -> String {
    let code = visible(code).replace('\n', " ");
    let ticks = "`".repeat(longest_backtick_run(&code) + 1);
    let padding = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{padding}{code}{padding}{ticks}")
}

/// Whether a code block would hold exactly this code.
pub(super) fn passes_unchanged(code: &str) -> bool {
    without_commands(&visible(code)) == code
}

/// GitLab may see a block end earlier than it does, and would run what follows.
fn without_commands(code: &str) -> String {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^/[A-Za-z]"));
    COMMAND.replace_all(code, " $0").into_owned()
}

fn visible(text: &str) -> String {
    // In this order, or an invisible character could hide a marker or a secret from its pattern.
    let text = INVISIBLE.replace_all(text, "");
    secrets::mask(&MARKER.replace_all(&text, "(marker removed)")).into_owned()
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn prose_line(line: &str) -> String {
    let mut rest = line.trim_start();
    let mut safe = line[..line.len() - rest.len()].to_owned();
    // A leading slash is a command to GitLab and to many bots, and a rule under text makes a table.
    if rest.starts_with('/') || !rest.is_empty() && rest.chars().all(|c| "-: \t".contains(c)) {
        safe.push('\\');
    }
    while let Some((before, code, after)) = next_code_span(rest) {
        push_plain(&mut safe, before);
        push_span(&mut safe, code);
        rest = after;
    }
    push_plain(&mut safe, rest);
    safe
}

fn next_code_span(text: &str) -> Option<(&str, &str, &str)> {
    static TICKS: LazyLock<Regex> = LazyLock::new(|| pattern("`+"));
    let mut runs = TICKS.find_iter(text);
    let opening = runs.next()?;
    let closing = runs.find(|run| run.len() == opening.len())?;
    Some((
        &text[..opening.start()],
        &text[opening.end()..closing.start()],
        &text[closing.end()..],
    ))
}

/// Backticks that touch would merge into a longer run, and a bare URL would swallow the first.
fn push_span(safe: &mut String, code: &str) {
    let last_word = safe.rsplit(' ').next().unwrap_or_default().to_lowercase();
    if safe.ends_with('`') || last_word.contains("://") || last_word.contains("www.") {
        safe.push(' ');
    }
    safe.push_str(&code_span(if code.contains('`') {
        code.trim()
    } else {
        code
    }));
}

fn push_plain(safe: &mut String, text: &str) {
    let mut done = 0;
    while let Some(found) = ACTIVE.captures_at(text, done) {
        let whole = found.get_match();
        safe.push_str(&text[done..whole.start()]);
        done = whole.start() + escape(safe, &found);
    }
    // What follows may be a code span, which must not complete a tag.
    match text[done..].strip_suffix('<') {
        Some(rest) => safe.push_str(&format!("{rest}&lt;")),
        None => safe.push_str(&text[done..]),
    }
}

/// Writes a harmless form of the start of a match, and returns how many bytes that covers.
fn escape(safe: &mut String, found: &Captures<'_>) -> usize {
    let text = &found[0];
    if found.name("mention").is_some() {
        push_span(safe, text);
        return text.len();
    }
    let (replacement, length) = match text.as_bytes()[0] {
        b'<' => ("&lt;".to_owned(), 1),
        b'&' => ("&amp;".to_owned(), 1),
        b'`' => ("&#96;".to_owned(), 1),
        b'!' | b']' => (format!("{}\\{}", &text[..1], &text[1..]), 2),
        _ => (format!("\\{}", &text[..1]), 1),
    };
    safe.push_str(&replacement);
    length
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn ordinary_review_text_is_untouched() {
        let text = "`items[0]` fails when `len(items) < 1` and a <= b.\n\n- **Fix**: mail ops@example.com\n\n```python\n@cache\nx = a < b & c\n```";
        assert_eq!(prose(text), text);
    }

    #[test]
    fn active_text_is_defused() {
        for (text, expected) in [
            ("/merge", "\\/merge"),
            ("hi @everyone", "hi `@everyone`"),
            ("![x](http://h/p.png)", "!\\[x]\\(http://h/p.png)"),
            ("<img src=x>", "&lt;img src=x>"),
            ("a\u{200b}\u{202e}\u{e0041}b", "ab"),
            ("<!-- dep\u{200b}uty:finding 1 -->", "(marker removed)"),
            ("```suggestion\nx", "```\nx\n```"),
        ] {
            assert_eq!(prose(text), expected);
        }
    }

    #[test]
    fn a_fence_is_longer_than_any_inside() {
        assert_eq!(
            code_block("suggestion", "````\nx\n````"),
            "`````suggestion\n````\nx\n````\n`````"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn a_markdown_parser_finds_nothing_active(
            text in r"(`|``|```|~~~|\\|\n|\r| |    |> |- |\||:-|!|\[|\]|\(u\)|: u|<|b>|<!--|-->|@|&|#64;|all|/merge|suggestion|é){0,16}",
        ) {
            let comment = format!("{}\n\nEND", prose(&text));
            let mut in_code = false;
            let mut last = None;
            for event in Parser::new_ext(&comment, Options::ENABLE_TABLES) {
                match &event {
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Table(_)) => prop_assert!(false, "{event:?} in {comment:?}"),
                    Event::Start(Tag::CodeBlock(kind)) => {
                        prop_assert!(!matches!(kind, CodeBlockKind::Fenced(info) if info.starts_with("suggestion")));
                        in_code = true;
                    }
                    Event::End(TagEnd::CodeBlock) => in_code = false,
                    Event::Text(shown) if !in_code => {
                        prop_assert!(!shown.starts_with("@all") && !shown.contains(" @all"), "{comment:?}");
                        last = Some(shown.to_string());
                    }
                    _ => {}
                }
            }
            prop_assert_eq!(last.as_deref(), Some("END"), "{:?}", comment);
        }
    }
}
