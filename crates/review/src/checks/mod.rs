//! Checks that need no model. Their findings are blended and posted like any other.

mod callers;
mod lock_files;
mod osv;
mod rules;
mod sarif;
mod secrets;
mod syntax;

use deputy_core::diff::{Change, FileDiff, FileStatus, Side};
use deputy_core::finding::Finding;
use deputy_git::GitError;
use deputy_index::Index;
use deputy_syntax::{Language, ModuleSystem};
pub use osv::Osv;
pub(crate) use sarif::imported;
pub use syntax::first_syntax_error;

use crate::{RepositorySettings, Subject};

pub(crate) fn need_index(change: &Change) -> bool {
    let can_break_callers = |language: &Language| {
        matches!(
            language.modules,
            ModuleSystem::Python | ModuleSystem::Ecmascript
        )
    };
    change.files.iter().any(|file| {
        file.status != FileStatus::Added
            && Language::of(&file.old_path).is_some_and(can_break_callers)
    })
}

pub(crate) fn run(
    subject: &Subject,
    change: &Change,
    index: Option<&Index>,
) -> Result<Vec<Finding>, GitError> {
    let mut findings: Vec<Finding> = change
        .files
        .iter()
        .flat_map(|file| {
            of_file(
                file,
                &subject.settings,
                index.is_some_and(|index| index.is_sound(&file.path)),
            )
        })
        .collect();
    if let Some(index) = index.filter(|_| subject.settings.allows_check("callers")) {
        findings.extend(
            index
                .breakages(&subject.repository, change)?
                .iter()
                .map(callers::finding),
        );
    }
    findings.extend(imported(subject, change)?);
    Ok(findings)
}

/// The checks that need only the file itself.
pub(crate) fn of_file(
    file: &FileDiff,
    settings: &RepositorySettings,
    is_known_to_parse: bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if settings.allows_check("secrets") {
        findings.extend(secrets::added_by(file));
    }
    if settings.allows_check("syntax") && !is_known_to_parse {
        findings.extend(syntax::broken_by(file));
    }
    if settings.allows_check("rules") {
        findings.extend(rules::broken_by(file, settings));
    }
    findings
}

/// The first and last line that a change adds within these.
fn added_within(file: &FileDiff, first: u32, last: u32) -> Option<(u32, u32)> {
    let mut added = file
        .changed(Side::New)
        .filter(|line| (first..=last).contains(line));
    let first = added.next()?;
    Some((first, added.last().unwrap_or(first)))
}
