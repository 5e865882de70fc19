//! Our own and the team's ast-grep rules, on the lines that a change adds.

use deputy_core::diff::{FileDiff, Side};
use deputy_core::file_kind::is_test;
use deputy_core::finding::{Finding, Severity};
use deputy_core::settings::PathPatterns;
use deputy_syntax::{Language, Rule, RuleLevel, RuleMatch};

use super::added_within;
use crate::RepositorySettings;

pub(super) fn broken_by(file: &FileDiff, settings: &RepositorySettings) -> Vec<Finding> {
    let Some(language) =
        Language::of(&file.path).filter(|_| file.changed(Side::New).next().is_some())
    else {
        return Vec::new();
    };
    // Tests do on purpose what ours warn of.
    let ours = Rule::built_in(language)
        .iter()
        .filter(|_| !is_test(&file.path));
    let applies = |rule: &&Rule| {
        let [only, except] = rule.paths().map(|globs| {
            (!globs.is_empty()).then(|| {
                PathPatterns::lenient(globs.iter().map(String::as_str))
                    .matching(&file.path)
                    .is_some()
            })
        });
        settings.allows_check(rule.id()) && only != Some(false) && except != Some(true)
    };
    let is_excused = |found: &RuleMatch| {
        file.new
            .lines(found.first_line - 1, found.first_line)
            .any(|(_, line)| excuses(line, &found.rule))
    };
    let finding = |found: RuleMatch| {
        let (line, end_line) = added_within(file, found.first_line, found.last_line)?;
        Some(Finding {
            path: file.path.clone(),
            line,
            end_line,
            agents: vec!["rules".to_owned()],
            severity: match found.level {
                RuleLevel::Error => Severity::High,
                RuleLevel::Warning => Severity::Medium,
                RuleLevel::Hint => Severity::Low,
            },
            confidence: 0.9,
            description: if found.message.is_empty() {
                format!("This breaks the rule `{}`.", found.rule)
            } else {
                found.message
            },
            bucket: found.rule,
            ..Finding::default()
        })
    };
    Rule::run(
        ours.chain(&settings.knowledge.rules).filter(applies),
        language,
        file.new.as_str(),
    )
    .into_iter()
    .filter(|found| !is_excused(found))
    .filter_map(finding)
    .collect()
}

/// ast-grep's own comment: `ast-grep-ignore`, for all rules or with a list of them.
fn excuses(line: &str, rule: &str) -> bool {
    line.split_once("ast-grep-ignore").is_some_and(|(_, rest)| {
        rest.strip_prefix(':')
            .is_none_or(|rules| rules.split([',', ' ']).any(|named| named == rule))
    })
}
