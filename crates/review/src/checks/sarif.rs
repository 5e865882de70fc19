//! What the user's own analysers found, cut to the lines that a change adds.

use deputy_core::diff::Change;
use deputy_core::finding::Finding;
use deputy_core::sarif::SarifResult;
use deputy_git::{GitError, TreeEntry};

use super::added_within;
use crate::Subject;

pub(crate) fn imported(subject: &Subject, change: &Change) -> Result<Vec<Finding>, GitError> {
    if subject.sarif.is_empty() || !subject.settings.allows_check("sarif") {
        return Ok(Vec::new());
    }
    let files = subject.repository.files(&subject.head)?;
    let finding = |result: &SarifResult| {
        let is_candidate = change
            .files
            .iter()
            .any(|file| ends_in(&result.path, &file.path) || ends_in(&file.path, &result.path));
        let file = change.file(locate(
            Some(&result.path).filter(|_| is_candidate)?,
            &files,
        )?)?;
        let (line, end_line) = added_within(file, result.line, result.end_line)?;
        Some(Finding {
            path: file.path.clone(),
            line,
            end_line,
            agents: vec!["sarif".to_owned()],
            bucket: format!("{} {}", result.tool, result.rule).trim().to_owned(),
            severity: result.severity,
            confidence: 0.9,
            description: result.message.clone(),
            ..Finding::default()
        })
    };
    Ok(subject
        .sarif
        .iter()
        .filter(|result| subject.settings.allows_check(&result.rule))
        .filter_map(finding)
        .collect())
}

/// An analyser writes paths from the root of its machine, or from the folder that it ran in.
fn locate<'a>(written: &str, files: &'a [TreeEntry]) -> Option<&'a str> {
    let paths = || files.iter().map(|file| file.path.as_str());
    let is_absolute = written.starts_with('/') || written.get(1..3) == Some(":/");
    let from_above = paths()
        .filter(|path| {
            if is_absolute {
                ends_in(written, path)
            } else {
                written == *path
            }
        })
        .max_by_key(|path| path.len());
    let mut from_below = paths().filter(|path| ends_in(path, written));
    from_above.or_else(|| from_below.next().filter(|_| from_below.next().is_none()))
}

fn ends_in(path: &str, ending: &str) -> bool {
    path.strip_suffix(ending)
        .is_some_and(|start| start.is_empty() || start.ends_with('/'))
}
