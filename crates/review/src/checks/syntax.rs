//! Files that could be parsed before a change, and cannot after it.

use deputy_core::diff::{FileDiff, FileStatus, Side};
use deputy_core::file_kind::{extension, is_test};
use deputy_core::finding::{Finding, Severity};
use deputy_syntax::{Language, ModuleSystem, Parsed};

pub(super) fn broken_by(file: &FileDiff) -> Option<Finding> {
    // Broken on purpose, or not code until it is filled in.
    let is_sample = [
        "fixture",
        "testdata",
        "template",
        "invalid",
        "samples/",
        "snapshots",
    ]
    .iter()
    .any(|word| file.path.to_lowercase().contains(word));
    if is_sample || file.status == FileStatus::Deleted || file.hunks().is_empty() {
        return None;
    }
    let (first, last) = first_syntax_error(&file.path, file.new.as_str())?;
    let was_sound = if file.status == FileStatus::Added {
        !is_test(&file.path) || Language::of(&file.path).is_some()
    } else {
        first_syntax_error(&file.path, file.old.as_str()).is_none()
    };
    // A parser notices some faults only at the end of the file, so blame the nearest edit.
    let distance = |line: &u32| first.saturating_sub(*line).max(line.saturating_sub(last));
    let line = file
        .changed(Side::New)
        .min_by_key(distance)
        .filter(|line| distance(line) <= 3)
        .unwrap_or(first)
        .min(file.new.line_count());
    was_sound.then(|| Finding {
        path: file.path.clone(),
        line,
        end_line: line,
        agents: vec!["syntax".to_owned()],
        bucket: "syntax error".to_owned(),
        severity: Severity::High,
        confidence: 0.85,
        description: format!("After this change the file has a syntax error, at or after line {first}. Check the brackets, quotes and separators here."),
        ..Finding::default()
    })
}

/// Its first and last line. `None` too where we could not be sure.
pub fn first_syntax_error(path: &str, text: &str) -> Option<(u32, u32)> {
    let line = match extension(path) {
        "toml" => {
            text.get(..toml::from_str::<toml::Table>(text).err()?.span()?.start)?
                .matches('\n')
                .count()
                + 1
        }
        // Many tools take comments and final commas in their JSON; these two do not.
        "json" if path.ends_with("package.json") || path.ends_with("composer.json") => {
            serde_json::from_str::<serde::de::IgnoredAny>(text)
                .err()
                .filter(|_| !text.is_empty())?
                .line()
        }
        _ => {
            // Macros defeat the grammars of C and C++, and Kotlin's lags behind the language.
            let language = Language::of(path).filter(|language| {
                language.modules != ModuleSystem::Native && language.name != "kotlin"
            })?;
            return Parsed::certain_error(language, text);
        }
    };
    Some((line as u32, line as u32))
}
