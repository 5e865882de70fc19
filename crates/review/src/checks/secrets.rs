//! Credentials that a change adds. Their values were masked when the file was read.

use deputy_core::diff::{FileDiff, Side};
use deputy_core::file_kind::{is_documentation, is_test};
use deputy_core::finding::{Finding, Severity};
use deputy_core::secrets::SecretHit;

pub(super) fn added_by(file: &FileDiff) -> Vec<Finding> {
    // Tests and manuals are full of made-up passwords, but a vendor's format is telling anywhere.
    let holds_examples = is_test(&file.path) || is_documentation(&file.path);
    let is_added = |hit: &&SecretHit| file.changed(Side::New).any(|line| line == hit.line);
    let finding = |hit: &SecretHit| Finding {
        path: file.path.clone(),
        line: hit.line,
        end_line: hit.line,
        agents: vec!["secrets".to_owned()],
        bucket: "secret".to_owned(),
        severity: if hit.certain {
            Severity::Critical
        } else {
            Severity::High
        },
        confidence: if hit.certain { 0.95 } else { 0.8 },
        description: format!(
            "This line holds what looks like a secret ({}). Anyone who can read the repository can use it, and deleting it leaves it in the history. Revoke it, and read the new one from the environment or a secret store.",
            hit.kind
        ),
        ..Finding::default()
    };
    file.new
        .secrets()
        .iter()
        .filter(|hit| hit.certain || !holds_examples)
        .filter(is_added)
        .map(finding)
        .collect()
}
