//! What a comment asks of the bot.

const TRIGGERS: [&str; 2] = ["#deputydev", "#dd"];
const WORDS: [&str; 12] = [
    "review", "summary", "ignore", "remember", "notes", "forget", "pause", "resume", "config",
    "help", "fix", "prove",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Question(String),
    Review {
        is_full: bool,
        focus: String,
    },
    Summary,
    /// Each with a bug report, or the place of a finding. In a thread it can be empty.
    Fix(String),
    Prove(String),
    /// The source's path and the target's, if both were given.
    Port(Option<(String, String)>),
    /// With a reason, or the place of a finding.
    Ignore(String),
    Remember(String),
    Notes,
    Forget(String),
    Pause,
    Resume,
    Config,
    Help,
    /// With the command that was probably meant.
    Misspelt(&'static str),
}

impl Command {
    /// `None` unless the comment starts with a trigger, or with `@` and one of our `handles`.
    pub fn parse(comment: &str, handles: &[String]) -> Option<Self> {
        let text = opening(comment)?;
        let mut calls = TRIGGERS
            .iter()
            .map(|trigger| (*trigger).to_owned())
            .chain(handles.iter().map(|handle| format!("@{handle}")));
        let rest = calls.find_map(|call| {
            let (start, rest) = text.split_at_checked(call.len())?;
            let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            // `@deputy-two` and `@deputy.two` are someone else.
            let is_longer_name =
                call.starts_with('@') && rest.strip_prefix(['-', '.', '/']).is_some_and(goes_on);
            (start.eq_ignore_ascii_case(&call) && !goes_on(rest) && !is_longer_name).then_some(rest)
        })?;
        Some(Self::of(
            without_separator(rest).replace("\r\n", "\n").trim(),
        ))
    }

    /// For webhooks, which come before we know our handles.
    pub fn may_be_in(comment: &str) -> bool {
        Self::parse(comment, &[]).is_some()
            || opening(comment).is_some_and(|text| text.starts_with('@'))
    }

    fn of(text: &str) -> Self {
        let (word, rest) = first_word(text);
        let is_alone = !rest.contains(char::is_alphanumeric);
        match word.as_str() {
            "" if is_alone => Self::Help,
            "review" => match first_word(rest) {
                (word, focus) if word == "full" => Self::Review {
                    is_full: true,
                    focus: focus.to_owned(),
                },
                _ => Self::Review {
                    is_full: !is_alone,
                    focus: if is_alone { "" } else { rest }.to_owned(),
                },
            },
            "fix" => Self::Fix(if is_alone { "" } else { rest }.to_owned()),
            "prove" => Self::Prove(if is_alone { "" } else { rest }.to_owned()),
            "port" if is_alone => Self::Port(None),
            "port" if let [source, target] = paths_in(rest)[..] => {
                Self::Port(Some((source.to_owned(), target.to_owned())))
            }
            "remember" | "notes" if is_alone => Self::Notes,
            // "Ignore the tests: is this right?" must not decline a finding.
            "ignore" if is_alone || !rest.ends_with('?') => Self::Ignore(rest.to_owned()),
            "remember" if !rest.ends_with('?') => Self::Remember(rest.to_owned()),
            "forget" if !rest.contains(' ') => Self::Forget(rest.to_owned()),
            "summary" | "summarise" | "summarize" if is_alone => Self::Summary,
            "pause" if is_alone => Self::Pause,
            "resume" if is_alone => Self::Resume,
            "config" if is_alone => Self::Config,
            "help" if is_alone => Self::Help,
            _ => {
                let is_near = |known: &&str| {
                    strsim::damerau_levenshtein(known, &word) <= known.len().div_ceil(6)
                };
                WORDS
                    .into_iter()
                    .find(is_near)
                    .filter(|_| is_alone || rest == "full")
                    .map_or_else(|| Self::Question(text.to_owned()), Self::Misspelt)
            }
        }
    }
}

/// The comment from its first own words: past blank lines and what it quotes. `None` if it opens with indented code.
fn opening(comment: &str) -> Option<&str> {
    let mut rest = comment.trim_start_matches('\u{feff}');
    while let Some((line, after)) = rest.split_once('\n')
        && (line.trim().is_empty() || line.trim_start().starts_with('>'))
    {
        rest = after;
    }
    // Editors escape a `#` that would start a heading.
    (!rest.starts_with("    ") && !rest.starts_with('\t'))
        .then(|| rest.trim_start().trim_start_matches('\\'))
}

/// Empty if the text has other words too, as "port a.py to Go" has.
fn paths_in(text: &str) -> Vec<&str> {
    let words = text
        .split_whitespace()
        .filter(|word| !["to", "->", "→", "and"].contains(word));
    let paths = words.map(|word| {
        Some(
            word.trim_end_matches([',', '.'])
                .trim_matches('`')
                .trim_start_matches("./"),
        )
        .filter(|path| path.contains('.'))
    });
    paths.collect::<Option<_>>().unwrap_or_default()
}

fn without_separator(text: &str) -> &str {
    let text = text.trim_start();
    text.strip_prefix([':', ',', '-', '–', '—'])
        .unwrap_or(text)
        .trim_start()
}

fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_at(
        text.find(|c: char| c.is_whitespace() || ":,.!?".contains(c))
            .unwrap_or(text.len()),
    );
    (word.to_lowercase(), without_separator(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(comment: &str) -> Option<Command> {
        Command::parse(comment, &["bot-name[bot]".into(), "bot-name".into()])
    }

    #[test]
    fn every_way_of_calling_is_understood() {
        for comment in [
            " #dd - why?",
            "#dd: why?",
            "\\#dd why?",
            "@bot-name why?",
            "@Bot-Name[bot], why?",
            "#deputydev\r\nwhy?\r\n",
            "> you said\r\n\r\n#dd why?",
        ] {
            assert_eq!(
                parse(comment),
                Some(Command::Question("why?".into())),
                "{comment}"
            );
        }
    }

    #[test]
    fn quotes_code_colours_and_other_names_call_nobody() {
        for comment in [
            "> #dd review",
            "```\n#dd review\n```",
            "`#dd review`",
            "    #dd review",
            "#ddd is grey",
            "#dd0000",
            "try #dd review",
            "@bot-name-2 review",
            "@bot review",
        ] {
            assert_eq!(parse(comment), None, "{comment}");
        }
    }

    #[test]
    fn commands_are_told_from_questions_and_typos() {
        let review = |is_full, focus: &str| Command::Review {
            is_full,
            focus: focus.into(),
        };
        for (text, expected) in [
            ("#DD Review.", review(false, "")),
            ("#dd review full", review(true, "")),
            ("#dd review the SQL", review(true, "the SQL")),
            ("#dd", Command::Help),
            (
                "#dd port `a.py` to ./b/a.js",
                Command::Port(Some(("a.py".into(), "b/a.js".into()))),
            ),
            (
                "#dd port a.py to Go",
                Command::Question("port a.py to Go".into()),
            ),
            ("#dd fix!", Command::Fix(String::new())),
            ("#dd prove: it crashes", Command::Prove("it crashes".into())),
            ("#dd revew", Command::Misspelt("review")),
            ("#dd remember: no ORM", Command::Remember("no ORM".into())),
            (
                "#dd help me test this",
                Command::Question("help me test this".into()),
            ),
            ("#dd hello", Command::Question("hello".into())),
            (
                "#dd ignore the tests: is it right?",
                Command::Question("ignore the tests: is it right?".into()),
            ),
        ] {
            assert_eq!(parse(text), Some(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_comment_is_never_a_call(comment in r"(#dd|#DD|@bot-name|review|\\|é|İ| |:|>|\r\n|\n){0,10}") {
            prop_assert!(parse(&comment).is_none() || Command::may_be_in(&comment));
            let quoted: String = comment.lines().map(|line| format!("> {line}\n")).collect();
            prop_assert_eq!(parse(&quoted), None);
        }
    }
}
