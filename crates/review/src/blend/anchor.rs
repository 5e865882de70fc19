//! Ties a finding to lines that exist, and decides whether a forge can show it there.

use std::collections::HashMap;
use std::sync::Arc;

use deputy_core::diff::{FileDiff, FileStatus, Side};
use deputy_core::finding::{Finding, Placement};
use deputy_core::settings::PathPatterns;
use deputy_core::text::Text;
use deputy_core::tracking::Anchor;
use deputy_git::GitError;

use super::{fingerprint, fix};
use crate::Subject;
use crate::material::Material;

/// A quote that stands in several places moves a finding no further than this.
const NEARBY: u32 = 10;

/// The files that findings name: the changed ones, and others as diffs without hunks.
pub(super) struct Files {
    material: Arc<Material>,
    unchanged: HashMap<String, FileDiff>,
    ignored: PathPatterns,
}

impl Files {
    pub fn read(
        subject: &Subject,
        material: Arc<Material>,
        paths: &[String],
    ) -> Result<Self, GitError> {
        let mut files = Self {
            material,
            unchanged: HashMap::new(),
            ignored: PathPatterns::new(&subject.settings.values.review.ignore_paths),
        };
        for path in paths.iter().flat_map(|path| spellings(path)) {
            if files.material.change.file(path).is_none()
                && !files.unchanged.contains_key(path)
                && let Some(text) = subject.repository.read_file(&subject.head, path)?
            {
                let same = FileDiff::new(
                    path.to_owned(),
                    path.to_owned(),
                    FileStatus::Modified,
                    text.clone(),
                    text,
                    Some(&[]),
                );
                files.unchanged.insert(path.to_owned(), same);
            }
        }
        Ok(files)
    }

    pub fn find(&self, written: &str) -> Result<&FileDiff, String> {
        let change = &self.material.change;
        for path in spellings(written) {
            if let Some(skipped) = change.skipped.iter().find(|skipped| skipped.path == path) {
                return Err(format!("its file is not reviewed: {}", skipped.reason));
            }
            if let Some(file) = change.file(path).or_else(|| self.unchanged.get(path)) {
                return self
                    .ignored
                    .matching(&file.path)
                    .map_or(Ok(file), |pattern| {
                        Err(format!(
                            "its file is ignored by review.ignore_paths ({pattern})"
                        ))
                    });
            }
        }
        // Models shorten paths.
        let mut endings = change
            .files
            .iter()
            .filter(|file| file.path.ends_with(&format!("/{written}")));
        endings
            .next()
            .filter(|_| endings.next().is_none())
            .ok_or_else(|| "its file does not exist".to_owned())
    }

    /// The file of a finding that is anchored.
    pub fn of(&self, finding: &Finding) -> Option<&FileDiff> {
        self.find(&finding.path).ok().or_else(|| {
            self.material
                .change
                .lock_files
                .iter()
                .find(|file| file.path == finding.path)
        })
    }

    pub fn anchor(&self, finding: &mut Finding) -> Result<(), String> {
        // Only an exact check can have something to say about a lock file.
        let lock_file = self
            .material
            .change
            .lock_files
            .iter()
            .find(|file| file.path == finding.path && finding.agents == ["osv"]);
        place(
            finding,
            lock_file.map_or_else(|| self.find(&finding.path), Ok)?,
        )
    }
}

fn spellings(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(
        ["./", "a/", "b/", "/"]
            .into_iter()
            .filter_map(move |prefix| path.strip_prefix(prefix)),
    )
}

fn place(finding: &mut Finding, file: &FileDiff) -> Result<(), String> {
    finding.path.clone_from(&file.path);
    finding.old_path = (file.old_path != file.path).then(|| file.old_path.clone());
    finding.side = match file.status {
        FileStatus::Deleted => Side::Old,
        FileStatus::Added => Side::New,
        _ => finding.side,
    };
    let quote_holds = follow_quote(finding, file);
    let line_count = file.text(finding.side).line_count();
    if !(1..=line_count).contains(&finding.line) {
        return Err(format!(
            "line {} does not exist: the file has {line_count}",
            finding.line
        ));
    }
    let stated = (finding.line, finding.end_line);
    finding.end_line = finding.end_line.min(line_count);
    finding.corrective_code = fix::tidy(finding, file);
    let is_whole = finding.end_line == stated.1 && fit_to_hunk(finding, file);
    finding.applicable = is_whole
        && quote_holds
        && finding.side == Side::New
        && fix::replaces_exactly(finding, &file.new);
    finding.fingerprint = fingerprint::of(finding, file);
    finding.anchor = Anchor::new(file.text(finding.side), finding.line, finding.end_line);
    Ok(())
}

/// Models copy code better than they count lines. Returns false if the quote is nowhere to be found.
fn follow_quote(finding: &mut Finding, file: &FileDiff) -> bool {
    let quote: Vec<&str> = finding
        .quoted_code
        .lines()
        .map(str::trim)
        .filter(|line| !without_gutter(line).is_empty() && !line.starts_with("```"))
        .collect();
    if quote.is_empty() {
        return true;
    }
    let other_side = if finding.side == Side::New {
        Side::Old
    } else {
        Side::New
    };
    for side in [finding.side, other_side] {
        let text = file.text(side);
        let places: Vec<(u32, u32)> = (1..=text.line_count())
            .filter_map(|first| Some((first, quote_end(text, first, &quote)?)))
            .collect();
        let Some(&(first, last)) = places
            .iter()
            .min_by_key(|(first, _)| first.abs_diff(finding.line))
        else {
            continue;
        };
        // The quote may be only the telling part of a longer range.
        let within_range =
            side == finding.side && finding.line <= first && last <= finding.end_line;
        if !within_range && (places.len() == 1 || first.abs_diff(finding.line) <= NEARBY) {
            let stated_length = finding.end_line - finding.line;
            (finding.side, finding.line, finding.end_line) =
                (side, first, last.max(first.saturating_add(stated_length)));
            return true;
        }
        return within_range;
    }
    false
}

/// Where a quote ends, if it starts on this line.
fn quote_end(text: &Text, first: u32, quote: &[&str]) -> Option<u32> {
    let matches = |line: &str, quoted: &str| {
        [quoted, without_gutter(quoted)]
            .iter()
            .any(|quoted| line == *quoted || quoted.len() >= 8 && line.contains(quoted))
    };
    let mut lines = text
        .lines(first, u32::MAX)
        .map(|(number, line)| (number, line.trim()))
        .filter(|(number, line)| *number == first || !line.is_empty());
    quote.iter().try_fold(first, |_, quoted| {
        lines
            .next()
            .filter(|(_, line)| matches(line, quoted))
            .map(|(number, _)| number)
    })
}

/// Takes off the "12 + " that a model copied from the prompt.
fn without_gutter(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start()
        .strip_prefix(['+', '-', '|'])
        .map_or(line, str::trim_start)
}

/// Narrows a finding to the first hunk that it touches. Returns whether it kept all its lines.
fn fit_to_hunk(finding: &mut Finding, file: &FileDiff) -> bool {
    let (side, lines) = (finding.side, finding.line..=finding.end_line);
    let touched = file.hunks().iter().map(|hunk| {
        let rows = file.rows()[hunk.clone()].iter().copied();
        rows.filter(|row| row.number(side).is_some_and(|line| lines.contains(&line)))
            .collect::<Vec<_>>()
    });
    let touched: Vec<_> = touched.filter(|rows| !rows.is_empty()).collect();
    let Some(rows) = touched
        .iter()
        .find(|rows| rows.iter().any(|row| row.is_changed()))
        .or(touched.first())
    else {
        finding.placement = Placement::Summary;
        return false;
    };
    // Forges take only removed lines on the old side, and unchanged ones by their new number.
    let removed = rows
        .chunk_by(|a, b| a.is_changed() == b.is_changed())
        .find(|run| side == Side::Old && run[0].is_changed());
    let (rows, side) = removed.map_or((&rows[..], Side::New), |run| (run, Side::Old));
    let (first, last) = (rows[0], rows[rows.len() - 1]);
    (finding.side, finding.line, finding.end_line) = (
        side,
        first.number(side).unwrap_or_default(),
        last.number(side).unwrap_or_default(),
    );
    finding.old_line = last.old.filter(|_| !last.is_changed());
    finding.span = Some([first, last].map(|row| file.diff_line(row)));
    finding.placement = Placement::Inline;
    rows.len() == lines.count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn placed(line: u32, end_line: u32, quote: &str) -> (Side, u32, u32) {
        let file = FileDiff::between(
            "a",
            "one()\nremoved_call()\n\nreturn 1\n",
            "one()\nfirst_call()\n\nsecond_call()\nreturn 1\n",
        );
        let mut finding = Finding {
            line,
            end_line,
            quoted_code: quote.to_owned(),
            ..Finding::default()
        };
        place(&mut finding, &file).unwrap();
        (finding.side, finding.line, finding.end_line)
    }

    #[test]
    fn the_quote_outweighs_the_number() {
        assert_eq!(placed(1, 1, "second_call()"), (Side::New, 4, 4));
        assert_eq!(
            placed(99, 99, "2 + first_call()\n3 |\n4 + second_call()"),
            (Side::New, 2, 4)
        );
        assert_eq!(placed(2, 2, "removed_call()"), (Side::Old, 2, 2));
        assert_eq!(placed(2, 5, "second_call()"), (Side::New, 2, 5));
        assert_eq!(placed(2, 2, "something else"), (Side::New, 2, 2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn an_inline_finding_lies_within_one_hunk(
            edits in prop::collection::vec((0..50usize, 0..3usize, 0..3usize), 1..4), line in 0..60u32, length in 0..30u32, old_side: bool,
        ) {
            let old: Vec<String> = (1..=60).map(|n| format!("line {n}\n")).collect();
            let mut new = old.clone();
            for (at, removed, added) in edits {
                new.splice(at..at + removed, vec!["new\n".to_owned(); added]);
            }
            let file = FileDiff::between("a", &old.concat(), &new.concat());
            let mut finding = Finding { line, end_line: line + length, side: if old_side { Side::Old } else { Side::New }, ..Finding::default() };
            if place(&mut finding, &file).is_ok() {
                let ends = [finding.line, finding.end_line].map(|line| file.position(finding.side, line).unwrap());
                let in_one_hunk = file.hunks().iter().any(|hunk| ends.iter().all(|end| hunk.contains(end)));
                prop_assert_eq!(in_one_hunk, finding.placement == Placement::Inline);
                prop_assert!(!in_one_hunk || finding.side == Side::New || ends.iter().all(|&end| file.rows()[end].is_changed()));
            } else {
                prop_assert!(file.text(finding.side).line(line).is_none());
            }
        }
    }
}
