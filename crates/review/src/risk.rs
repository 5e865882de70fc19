//! How much a changed file needs a review, for when not all can come first.

use std::sync::LazyLock;

use deputy_core::diff::{FileDiff, FileStatus};
use deputy_core::file_kind::{is_documentation, is_test};
use deputy_syntax::Language;
use regex::Regex;

static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"auth(?:[^o]|ori|$)|login|passw|secret|token|crypt|permission|privileg|session|security|payment|billing|invoice|refund|migrat|sql|transaction|mutex|subprocess|\bexec|\beval\(|deserializ|unsafe|workflows/";
    Regex::new(&format!("(?i){words}")).expect("a valid pattern")
});

pub(crate) fn risk(file: &FileDiff) -> f64 {
    let kind = match Language::of(&file.path) {
        _ if is_documentation(&file.path) => 0.02,
        _ if is_test(&file.path) => 0.1,
        None => 0.6,
        Some(_) => 1.0,
    };
    // Code that is in use already has callers to break.
    let status = match file.status {
        FileStatus::Modified | FileStatus::Renamed => 1.3,
        FileStatus::Added => 1.0,
        FileStatus::Deleted => 0.4,
    };
    let in_lines = file
        .rows()
        .iter()
        .any(|row| row.is_changed() && SENSITIVE.is_match(file.row_text(*row)));
    let subject = 1.0 + 3.0 * f64::from(SENSITIVE.is_match(&file.path)) + 1.5 * f64::from(in_lines);
    kind * status * subject * f64::from(8 + file.changed_lines()).ln()
}
