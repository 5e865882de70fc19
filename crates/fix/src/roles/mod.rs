//! The roles of a repair, after MarsCode Agent. An error is a model's failure, or the sandbox's.

pub(crate) mod editor;
pub(crate) mod planner;
pub(crate) mod programmer;
pub(crate) mod reproducer;
pub(crate) mod searcher;

use crate::tree::Draft;

const EDIT_FORMAT: &str = include_str!("../../prompts/edits.md");

pub(crate) struct Candidate {
    pub draft: Draft,
    pub explanation: String,
    /// What a language server newly objects to.
    pub doubts: Vec<String>,
}

/// What follows a label such as `RUN:`, on the first line that has it.
fn labelled<'a>(answer: &'a str, label: &str) -> Option<&'a str> {
    answer.lines().find_map(|line| {
        let (name, value) = line.split_once(':')?;
        let value = value.trim_start_matches("**").trim();
        name.trim_matches([' ', '*', '#', '-'])
            .eq_ignore_ascii_case(label)
            .then(|| {
                value
                    .strip_prefix('`')
                    .and_then(|value| value.strip_suffix('`'))
                    .filter(|inner| !inner.contains('`'))
                    .unwrap_or(value)
            })
    })
}
