//! Reads findings out of a model's answer.
//!
//! The form looks like XML, but models put raw `<` and `&` in it, wrap it in prose and stop
//! half-way. So this looks for the known tags in order, and takes what lies between as it is.

use std::sync::LazyLock;

use deputy_core::diff::Side;
use deputy_core::finding::{Dropped, Evidence, Finding, Severity, Stage};
use deputy_core::secrets;
use regex::Regex;

const FIELDS: [&str; 12] = [
    "id",
    "description",
    "corrective_code",
    "file_path",
    "line_number",
    "end_line",
    "side",
    "quoted_code",
    "severity",
    "confidence_score",
    "bucket",
    "evidence",
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Parsed {
    pub findings: Vec<Finding>,
    /// Comments that lack a field that they cannot do without.
    pub unusable: Vec<Dropped>,
    /// The list was closed, so nothing is missing from its end.
    pub is_whole: bool,
}

/// `None` if the answer holds no list of comments at all.
pub(crate) fn parse(answer: &str) -> Option<Parsed> {
    let mut reader = Reader { rest: answer };
    let mut best: Option<Parsed> = None;
    while let Some(tag) = reader.next_tag(&["comments", "comment"]) {
        let list = reader.list(tag);
        // Prose may mention the tags, or quote the empty form, before or after the real answer.
        let weight = |parsed: &Parsed| {
            (
                !parsed.findings.is_empty(),
                !parsed.unusable.is_empty(),
                parsed.is_whole,
            )
        };
        if best
            .as_ref()
            .is_none_or(|best| weight(&list) >= weight(best))
        {
            best = Some(list);
        }
    }
    best
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Tag {
    Open(&'static str),
    Close(&'static str),
    Empty(&'static str),
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn list(&mut self, mut tag: Tag) -> Parsed {
        let mut parsed = Parsed::default();
        loop {
            match tag {
                Tag::Open("comment") => match self.comment() {
                    Some(fields) if fields.is_empty() => {}
                    Some(fields) => match finding(&fields) {
                        (finding, None) => parsed.findings.push(finding),
                        (finding, Some(field)) => parsed.unusable.push(Dropped::new(
                            finding,
                            Stage::Parse,
                            format!("it has no usable <{field}>"),
                        )),
                    },
                    None => return parsed,
                },
                Tag::Close("comments" | "review") | Tag::Empty("comments") => {
                    return Parsed {
                        is_whole: true,
                        ..parsed
                    };
                }
                _ => {}
            }
            let before = self.rest;
            match self.next_tag(&["comments", "comment", "review"]) {
                Some(next @ Tag::Close(_)) => {
                    // Findings written as prose inside the list must not pass for an empty one.
                    let between = before[..before.len() - self.rest.len()]
                        .rsplit_once('<')
                        .map_or("", |(text, _)| text.trim());
                    if tag == Tag::Open("comments")
                        && between.len() > 60
                        && !between.starts_with("<!--")
                    {
                        parsed.unusable.push(Dropped::new(
                            Finding {
                                description: text(between),
                                ..Finding::default()
                            },
                            Stage::Parse,
                            "it is not inside a <comment>",
                        ));
                    }
                    tag = next;
                }
                Some(next) => tag = next,
                None => return parsed,
            }
        }
    }

    /// `None` if the answer ends inside the comment.
    fn comment(&mut self) -> Option<Vec<(&'static str, &'a str)>> {
        let names: Vec<&'static str> = FIELDS.into_iter().chain(["comment", "comments"]).collect();
        let mut fields = Vec::new();
        loop {
            let before = self.rest;
            match self.next_tag(&names)? {
                Tag::Close("comment") => return Some(fields),
                Tag::Open("comment" | "comments")
                | Tag::Close("comments")
                | Tag::Empty("comments") => {
                    self.rest = before;
                    return Some(fields);
                }
                Tag::Open(name) => fields.push((name, self.content(name)?)),
                Tag::Close(_) | Tag::Empty(_) => {}
            }
        }
    }

    fn content(&mut self, name: &str) -> Option<&'a str> {
        let closing = format!("</{name}>");
        let mut ends = self.rest.match_indices(&closing).map(|(at, _)| at);
        let first = ends.next()?;
        // Inside CDATA, only a closing tag right after its end counts.
        let in_cdata =
            self.rest.trim_start().starts_with("<![CDATA[") && !self.rest[..first].contains("]]>");
        let end = if in_cdata {
            ends.find(|&at| self.rest[..at].trim_end().ends_with("]]>"))
                .filter(|&at| !self.rest[first..at].contains("<![CDATA["))
        } else {
            None
        };
        let (content, rest) = self.rest.split_at(end.unwrap_or(first));
        self.rest = &rest[closing.len()..];
        Some(content)
    }

    /// Skips to the next tag with one of these names.
    fn next_tag(&mut self, names: &[&'static str]) -> Option<Tag> {
        loop {
            self.rest = self.rest.split_once('<')?.1;
            let Some(end) = self
                .rest
                .find(['<', '>'])
                .filter(|&end| self.rest[end..].starts_with('>'))
            else {
                continue;
            };
            let inside = &self.rest[..end];
            let word = inside
                .trim_matches('/')
                .split_whitespace()
                .next()
                .unwrap_or_default();
            if let Some(&name) = names.iter().find(|name| **name == word) {
                self.rest = &self.rest[end + 1..];
                return Some(match (inside.starts_with('/'), inside.ends_with('/')) {
                    (true, _) => Tag::Close(name),
                    (_, true) => Tag::Empty(name),
                    _ => Tag::Open(name),
                });
            }
        }
    }
}

/// The finding, and the first field that it needs and lacks.
fn finding(fields: &[(&'static str, &str)]) -> (Finding, Option<&'static str>) {
    let raw = |name: &str| {
        fields
            .iter()
            .find(|(field, _)| *field == name)
            .map_or("", |(_, content)| *content)
    };
    let line_field = text(raw("line_number"));
    let mut lines = numbers(&line_field);
    let line = lines.next();
    let range_end = lines.next().filter(|_| !line_field.contains(','));
    let confidence = confidence(&text(raw("confidence_score")));
    let side = text(raw("side")).to_lowercase();
    let finding = Finding {
        path: text(raw("file_path")).trim_matches('`').to_owned(),
        line: line.unwrap_or(0),
        end_line: numbers(&text(raw("end_line")))
            .next()
            .or(range_end)
            .max(line)
            .unwrap_or(0),
        side: if side.starts_with("old")
            || side == "left"
            || side.is_empty() && line_field.starts_with('-')
        {
            Side::Old
        } else {
            Side::New
        },
        bucket: text(raw("bucket")),
        severity: severity(&text(raw("severity"))),
        confidence: confidence.unwrap_or(0.0),
        description: text(raw("description")),
        corrective_code: code(raw("corrective_code")),
        quoted_code: code(raw("quoted_code")),
        evidence: citations(&text(raw("evidence"))),
        answers: numbers(raw("id")).next().map(|id| id as usize),
        ..Finding::default()
    };
    let needed = [
        ("description", !finding.description.is_empty()),
        ("file_path", !finding.path.is_empty()),
        ("line_number", line.is_some()),
        ("confidence_score", confidence.is_some()),
    ];
    (
        finding,
        needed
            .into_iter()
            .find(|(_, present)| !present)
            .map(|(name, _)| name),
    )
}

fn text(content: &str) -> String {
    unescape(content).trim().to_owned()
}

/// Keeps the indentation of the first line.
fn code(content: &str) -> String {
    let code = unescape(content).replace("\r\n", "\n");
    let blank_start = code.len() - code.trim_start().len();
    code[code[..blank_start].rfind('\n').map_or(0, |at| at + 1)..]
        .trim_end()
        .to_owned()
}

fn unescape(content: &str) -> String {
    const ENTITIES: [(&str, &str); 6] = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&apos;", "'"),
        ("&#39;", "'"),
        ("&amp;", "&"),
    ];
    let is_entity = |at: usize| {
        ENTITIES
            .iter()
            .any(|(entity, _)| content[at..].starts_with(entity))
    };
    let plain = match content.trim().strip_prefix("<![CDATA[") {
        Some(inner) => inner
            .strip_suffix("]]>")
            .unwrap_or(inner)
            .replace("]]]]><![CDATA[>", "]]>"),
        // A model that left one character raw escaped none, so its entities are part of the code.
        None if content.contains('<')
            || content.match_indices('&').any(|(at, _)| !is_entity(at)) =>
        {
            content.to_owned()
        }
        None => ENTITIES
            .iter()
            .fold(content.to_owned(), |text, (entity, character)| {
                text.replace(entity, character)
            }),
    };
    secrets::mask(&plain).into_owned()
}

/// Reads `a.py:3`, `a.py:3-5` and `a.py#L3`, alone on a line or at the start of a word in prose.
fn citations(evidence: &str) -> Vec<Evidence> {
    static CITATION: LazyLock<Regex> = LazyLock::new(|| {
        let lines = r"(?::L?|#L)(\d+)(?:\s?[-–]\s?L?(\d+))?";
        Regex::new(&format!(r#"(?m)^[ \t]*(?:- )?([^\s:`,;][^\n:`,;]*\.\w+){lines}\r?$|(?:^|[\s`(>,;"'])([^\s:`,;(<>"']+[./][^\s:`,;<>"']*[A-Za-z]\w*){lines}"#)).expect("a valid pattern")
    });
    let cited = CITATION.captures_iter(evidence).filter_map(|found| {
        let group = |number: usize| {
            found
                .get(number)
                .or(found.get(number + 3))
                .map(|group| group.as_str())
        };
        let line: u32 = group(2)?.parse().ok()?;
        Some(Evidence {
            path: group(1)?.to_owned(),
            line,
            end_line: group(3)
                .and_then(|end| end.parse().ok())
                .unwrap_or(line)
                .max(line),
        })
    });
    cited.take(8).collect()
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
}

/// Reads 0.85, 0,85, 85, 85% and 8.5/10.
fn confidence(text: &str) -> Option<f64> {
    let text = text.replace(',', ".");
    let mut numbers = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .filter_map(|number| number.trim_end_matches('.').parse::<f64>().ok());
    let number = numbers.next().filter(|_| !text.starts_with('-'))?;
    let scale = match numbers.next() {
        Some(scale) if text.contains('/') => scale,
        _ if text.contains('%') || number > 10.0 => 100.0,
        _ if number > 1.0 => 10.0,
        _ => 1.0,
    };
    Some(number / scale).filter(|share| (0.0..=1.0).contains(share))
}

fn severity(text: &str) -> Severity {
    match text
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "blocker" => Severity::Critical,
        "major" => Severity::High,
        "minor" | "nit" | "info" => Severity::Low,
        word => word.parse().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn comment(code: &str, confidence: &str) -> String {
        format!(
            "<comment><description>Fails if a < b && c.</description><corrective_code>{code}</corrective_code><file_path>a.py</file_path><line_number>7</line_number><confidence_score>{confidence}</confidence_score><bucket>bug</bucket></comment>"
        )
    }

    fn review(comments: &str) -> String {
        format!("<review><comments>{comments}</comments></review>")
    }

    fn only(answer: &str) -> Finding {
        let mut parsed = parse(answer).unwrap();
        assert!(parsed.is_whole && parsed.findings.len() == 1, "{parsed:?}");
        parsed.findings.remove(0)
    }

    #[test]
    fn fences_and_prose_around_the_answer_do_not_matter() {
        let answer = review(&comment("", "0.9"));
        for wrapped in [
            format!("Sure!\n```xml\n{answer}\n```\nDone."),
            format!(
                "One <comment> each, in <comments>:\n{answer}\nOtherwise I would send <comments></comments>."
            ),
        ] {
            assert_eq!(only(&wrapped).description, "Fails if a < b && c.");
        }
    }

    #[test]
    fn confidence_in_any_notation() {
        for written in [
            "0.85",
            "85",
            "85%",
            "0,85",
            " 85 % ",
            "8.5/10",
            ".85",
            "0.85 (likely)",
        ] {
            assert_eq!(
                only(&review(&comment("", written))).confidence,
                0.85,
                "{written}"
            );
        }
        for written in ["", "high", "850", "-1"] {
            assert_eq!(
                parse(&review(&comment("", written)))
                    .unwrap()
                    .unusable
                    .len(),
                1,
                "{written}"
            );
        }
    }

    #[test]
    fn code_comes_through_exactly() {
        for (written, meant) in [
            (
                "\n    if a < b & c:\n\t\tgo()\n  ",
                "    if a < b & c:\n\t\tgo()",
            ),
            ("a &lt; b &amp;&amp; c", "a < b && c"),
            ("s.replace('<', '&lt;')", "s.replace('<', '&lt;')"),
            (
                "<description>x</description></comment>",
                "<description>x</description></comment>",
            ),
            (
                "<![CDATA[  x = '</corrective_code>&amp;']]>",
                "  x = '</corrective_code>&amp;'",
            ),
        ] {
            assert_eq!(only(&review(&comment(written, "1"))).corrective_code, meant);
        }
    }

    #[test]
    fn only_a_closed_list_is_clean() {
        for empty in [
            "<review><comments></comments></review>",
            "<review><comments/></review>",
            "<review>\n<comments>\n</comments>",
        ] {
            assert_eq!(
                parse(empty),
                Some(Parsed {
                    is_whole: true,
                    ..Parsed::default()
                })
            );
        }
        assert_eq!(parse("Looks good to me, no issues found."), None);
        assert!(!parse("<review><comments>").unwrap().is_whole);
        let prose_inside =
            review("Line 7 divides by zero whenever the list is empty, which the caller allows.");
        assert_eq!(parse(&prose_inside).unwrap().unusable.len(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_cut_keeps_exactly_the_comments_before_it(codes in prop::collection::vec("[a-zé<>&\\[/ \n]{0,20}", 1..5), share in 0.0..1.0) {
            let comments: Vec<String> = codes.iter().map(|code| comment(&format!("<![CDATA[x{code}x]]>"), "0.8")).collect();
            let answer = review(&comments.concat());
            let cut = &answer[..answer.floor_char_boundary((answer.len() as f64 * share) as usize)];
            let parsed = parse(cut).unwrap_or_default();
            let expected: Vec<String> = codes.iter().take(cut.matches("</comment>").count()).map(|code| format!("x{code}x")).collect();
            prop_assert_eq!(parsed.findings.into_iter().map(|finding| finding.corrective_code).collect::<Vec<_>>(), expected);
            prop_assert_eq!(parsed.is_whole, cut.contains("</comments>"));
        }

        #[test]
        fn tag_soup_yields_only_usable_findings(soup in "(</?(comments?|review|description|file_path|line_number|confidence_score)/?>|<!\\[CDATA\\[|\\]\\]>|[<>&é1 ]){0,40}") {
            for finding in parse(&soup).unwrap_or_default().findings {
                prop_assert!(!finding.path.is_empty() && finding.line <= finding.end_line && (0.0..=1.0).contains(&finding.confidence));
            }
        }
    }
}
