//! A change between two trees, and the mapping between old and new line numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::file_kind::SkipReason;
use crate::text::Text;

/// Forges show this many unchanged lines around an edit, and take comments only on what they show.
pub const HUNK_CONTEXT: usize = 3;

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub files: Vec<FileDiff>,
    pub skipped: Vec<SkippedFile>,
    /// These are among the skipped too: only the check for known vulnerabilities reads them.
    pub lock_files: Vec<FileDiff>,
}

impl Change {
    /// Finds a file by its present name, or by the name that it had.
    pub fn file(&self, path: &str) -> Option<&FileDiff> {
        let by_name = self.files.iter().find(|file| file.path == path);
        by_name.or_else(|| self.files.iter().find(|file| file.old_path == path))
    }

    pub fn changed_lines(&self) -> u32 {
        self.files.iter().map(FileDiff::changed_lines).sum()
    }

    /// Every path that the change touches, under its old and its new name.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let read = self
            .files
            .iter()
            .flat_map(|file| [file.path.as_str(), file.old_path.as_str()]);
        read.chain(self.skipped.iter().map(|file| file.path.as_str()))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SkippedFile {
    pub path: String,
    pub reason: SkipReason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileStatus {
    Added,
    Modified,
    Renamed,
    Deleted,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    New,
    Old,
}

/// Lines `old` were replaced by lines `new`. Both count from 1, and either may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

/// One line of the two versions laid side by side. An unchanged line has both numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub old: Option<u32>,
    pub new: Option<u32>,
}

impl Row {
    pub fn is_changed(self) -> bool {
        self.old.is_none() || self.new.is_none()
    }

    pub fn number(self, side: Side) -> Option<u32> {
        match side {
            Side::New => self.new,
            Side::Old => self.old,
        }
    }
}

/// A line as a patch counts it. On the side that lacks the line, the number is that of the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffLine {
    pub old: u32,
    pub new: u32,
    /// `None` for an unchanged line.
    pub only_in: Option<Side>,
}

#[derive(Debug, Clone)]
pub struct FileDiff {
    pub path: String,
    /// Equals `path` unless the file was renamed.
    pub old_path: String,
    pub status: FileStatus,
    pub old: Text,
    /// Git's name for the old text, where it has one.
    pub old_blob: Option<String>,
    pub new: Text,
    rows: Vec<Row>,
    hunks: Vec<Range<usize>>,
}

impl FileDiff {
    /// Takes git's edits where they fit the texts, so that hunks match the forge's; otherwise
    /// compares the texts itself.
    pub fn new(
        path: String,
        old_path: String,
        status: FileStatus,
        old: Text,
        new: Text,
        edits: Option<&[Edit]>,
    ) -> Self {
        let rows = edits
            .and_then(|edits| align(edits, old.line_count(), new.line_count()))
            .or_else(|| {
                align(
                    &compare(old.as_str(), new.as_str()),
                    old.line_count(),
                    new.line_count(),
                )
            })
            .expect("a comparison fits the texts that it compared");
        let changed = rows.iter().enumerate().filter(|(_, row)| row.is_changed());
        let hunks = merge_ranges(
            changed
                .map(|(at, _)| {
                    at.saturating_sub(HUNK_CONTEXT)..(at + 1 + HUNK_CONTEXT).min(rows.len())
                })
                .collect(),
        );
        Self {
            path,
            old_path,
            status,
            old,
            old_blob: None,
            new,
            rows,
            hunks,
        }
    }

    /// A whole file, as if it were new.
    pub fn added(path: &str, text: Text) -> Self {
        Self::new(
            path.to_owned(),
            path.to_owned(),
            FileStatus::Added,
            Text::default(),
            text,
            None,
        )
    }

    /// An edit of one file, from its two versions.
    pub fn between(path: &str, old: &str, new: &str) -> Self {
        Self::new(
            path.to_owned(),
            path.to_owned(),
            FileStatus::Modified,
            Text::new(old),
            Text::new(new),
            None,
        )
    }

    pub fn text(&self, side: Side) -> &Text {
        match side {
            Side::New => &self.new,
            Side::Old => &self.old,
        }
    }

    /// Every line of both versions, in the order of a unified diff.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The ranges of `rows` that a forge shows.
    pub fn hunks(&self) -> &[Range<usize>] {
        &self.hunks
    }

    pub fn diff_line(&self, row: Row) -> DiffLine {
        let number = |side: Side| {
            let before = self
                .rows
                .iter()
                .take_while(|earlier| **earlier != row)
                .filter_map(|earlier| earlier.number(side))
                .last();
            // A patch counts an empty file from 0.
            row.number(side)
                .unwrap_or(before.unwrap_or(0) + u32::from(self.text(side).line_count() > 0))
        };
        let only_in = match (row.old, row.new) {
            (None, _) => Some(Side::New),
            (_, None) => Some(Side::Old),
            _ => None,
        };
        DiffLine {
            old: number(Side::Old),
            new: number(Side::New),
            only_in,
        }
    }

    pub fn row_text(&self, row: Row) -> &str {
        let new = row.new.and_then(|line| self.new.line(line));
        new.or_else(|| self.old.line(row.old?)).unwrap_or_default()
    }

    /// Where in `rows` a line stands.
    pub fn position(&self, side: Side, line: u32) -> Option<usize> {
        // A line's row is never before its own number.
        let earliest = (line as usize).checked_sub(1)?;
        let offset = self
            .rows
            .get(earliest..)?
            .iter()
            .position(|row| row.number(side) == Some(line))?;
        Some(earliest + offset)
    }

    /// Added lines for the new side, removed lines for the old.
    pub fn changed(&self, side: Side) -> impl Iterator<Item = u32> {
        self.rows
            .iter()
            .filter(|row| row.is_changed())
            .filter_map(move |row| row.number(side))
    }

    pub fn changed_lines(&self) -> u32 {
        self.rows.iter().filter(|row| row.is_changed()).count() as u32
    }
}

/// Sorts ranges and joins those that touch.
pub fn merge_ranges<T: Ord + Copy>(mut ranges: Vec<Range<T>>) -> Vec<Range<T>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<T>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// Returns `None` if the edits do not describe texts of these lengths.
fn align(edits: &[Edit], old_count: u32, new_count: u32) -> Option<Vec<Row>> {
    let end = Edit {
        old: old_count + 1..old_count + 1,
        new: new_count + 1..new_count + 1,
    };
    let mut rows = Vec::with_capacity(new_count as usize);
    let (mut old, mut new) = (1, 1);
    for edit in edits.iter().chain([&end]) {
        let unchanged = edit.old.start.checked_sub(old)?;
        if edit.new.start.checked_sub(new)? != unchanged {
            return None;
        }
        rows.extend((0..unchanged).map(|step| Row {
            old: Some(old + step),
            new: Some(new + step),
        }));
        rows.extend(edit.old.clone().map(|line| Row {
            old: Some(line),
            new: None,
        }));
        rows.extend(edit.new.clone().map(|line| Row {
            old: None,
            new: Some(line),
        }));
        (old, new) = (edit.old.end, edit.new.end);
    }
    Some(rows)
}

fn compare(old: &str, new: &str) -> Vec<Edit> {
    let patch = diffy::DiffOptions::new()
        .set_context_len(0)
        .create_patch(old, new);
    let mut edits = EditList::default();
    for hunk in patch.hunks() {
        let (old, new) = (hunk.old_range(), hunk.new_range());
        edits.start_hunk(
            (old.start() as u32, old.len() as u32),
            (new.start() as u32, new.len() as u32),
        );
        for line in hunk.lines() {
            match line {
                diffy::Line::Context(_) => edits.keep(),
                diffy::Line::Delete(_) => edits.remove(),
                diffy::Line::Insert(_) => edits.add(),
            }
        }
    }
    edits.finish()
}

/// Collects edits from the lines of a unified diff.
#[derive(Debug, Default)]
pub struct EditList {
    edits: Vec<Edit>,
    old: u32,
    new: u32,
}

impl EditList {
    /// Takes the start and length of each side, as a hunk header gives them.
    pub fn start_hunk(&mut self, old: (u32, u32), new: (u32, u32)) {
        // A header names the line before an empty side.
        let first = |(start, length): (u32, u32)| start + u32::from(length == 0);
        (self.old, self.new) = (first(old), first(new));
    }

    pub fn keep(&mut self) {
        self.old += 1;
        self.new += 1;
    }

    pub fn remove(&mut self) {
        self.current().old.end += 1;
        self.old += 1;
    }

    pub fn add(&mut self) {
        self.current().new.end += 1;
        self.new += 1;
    }

    pub fn finish(self) -> Vec<Edit> {
        self.edits
    }

    fn current(&mut self) -> &mut Edit {
        let (old, new) = (self.old, self.new);
        if !self
            .edits
            .last()
            .is_some_and(|edit| edit.old.end == old && edit.new.end == new)
        {
            self.edits.push(Edit {
                old: old..old,
                new: new..new,
            });
        }
        self.edits.last_mut().expect("pushed above")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn numbered(changed: &[u32]) -> String {
        (1..=30)
            .map(|n| {
                if changed.contains(&n) {
                    format!("new {n}\n")
                } else {
                    format!("{n}\n")
                }
            })
            .collect()
    }

    #[test]
    fn edits_share_a_hunk_up_to_six_lines_apart() {
        assert_eq!(
            FileDiff::between("a", &numbered(&[]), &numbered(&[5, 12]))
                .hunks()
                .len(),
            1
        );
        assert_eq!(
            FileDiff::between("a", &numbered(&[]), &numbered(&[5, 13]))
                .hunks()
                .len(),
            2
        );
    }

    #[test]
    fn edits_that_do_not_fit_are_replaced_by_a_comparison() {
        let wrong = [Edit {
            old: 9..12,
            new: 2..3,
        }];
        let diff = FileDiff::new(
            "a".into(),
            "a".into(),
            FileStatus::Modified,
            Text::new("a\nb\n"),
            Text::new("a\nc\n"),
            Some(&wrong),
        );
        assert_eq!(diff.changed(Side::New).collect::<Vec<_>>(), [2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn rows_hold_both_versions_whole(old in "([abc]\r?\n){0,25}[ab]?", new in "([abc]\r?\n){0,25}[ab]?") {
            let diff = FileDiff::between("a", &old, &new);
            for side in [Side::Old, Side::New] {
                let numbers: Vec<u32> = diff.rows().iter().filter_map(|row| row.number(side)).collect();
                prop_assert_eq!(&numbers, &(1..=diff.text(side).line_count()).collect::<Vec<_>>());
                for line in numbers {
                    let at = diff.position(side, line).unwrap();
                    let row = diff.rows()[at];
                    prop_assert_eq!(Some(diff.row_text(row)), diff.text(side).line(line));
                    prop_assert!(!row.is_changed() || diff.hunks().iter().any(|hunk| hunk.contains(&at)));
                }
            }
        }
    }
}
