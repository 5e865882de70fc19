//! A patch as a replacement for lines that a pull request's diff shows.

use crate::diff::{Change, DiffLine, FileDiff, Side};

#[derive(Debug, Clone)]
pub struct Suggestion<'a> {
    patch: &'a FileDiff,
    /// The pull request's change to the same file.
    pub shown: &'a FileDiff,
    /// In the head.
    pub first_line: u32,
    pub last_line: u32,
}

impl<'a> Suggestion<'a> {
    /// `None` unless the patch is one hunk, inside one hunk of the change.
    pub fn of(patch: &'a [FileDiff], change: &'a Change) -> Option<Self> {
        let [patch] = patch else { return None };
        let (rows, shown) = (
            patch.rows(),
            change.files.iter().find(|file| file.path == patch.path)?,
        );
        let (start, end) = (
            rows.iter().position(|row| row.is_changed())?,
            rows.iter().rposition(|row| row.is_changed())?,
        );
        let before = rows[..start].iter().filter(|row| row.old.is_some()).count() as u32;
        let replaced = rows[start..=end]
            .iter()
            .filter(|row| row.old.is_some())
            .count() as u32;
        // New lines need an old one to stand on: the one above them, or the one below.
        let ranges = if replaced == 0 {
            [(before, before), (before + 1, before + 1)]
        } else {
            [(before + 1, before + replaced); 2]
        };
        let mut fitting = ranges.into_iter().map(|(first_line, last_line)| Self {
            patch,
            shown,
            first_line,
            last_line,
        });
        fitting.find(|suggestion| patch.hunks().len() == 1 && suggestion.span().is_some())
    }

    /// The same patch on more lines. `None` unless they hold the suggestion's.
    pub fn widened(&self, first_line: u32, last_line: u32) -> Option<Self> {
        (first_line <= self.first_line
            && self.last_line <= last_line
            && last_line <= self.patch.old.line_count())
        .then_some(Self {
            first_line,
            last_line,
            ..*self
        })
    }

    pub fn span(&self) -> Option<[DiffLine; 2]> {
        let ends = [
            self.shown.position(Side::New, self.first_line)?,
            self.shown.position(Side::New, self.last_line)?,
        ];
        let is_shown = self
            .shown
            .hunks()
            .iter()
            .any(|hunk| ends.iter().all(|end| hunk.contains(end)));
        is_shown.then(|| ends.map(|end| self.shown.diff_line(self.shown.rows()[end])))
    }

    pub fn lines(&self) -> Vec<&'a str> {
        let FileDiff { old, new, .. } = self.patch;
        new.lines(
            self.first_line,
            (self.last_line + new.line_count()).saturating_sub(old.line_count()),
        )
        .map(|(_, line)| line)
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn applying_a_suggestion_gives_the_patched_file(head in "([abc]\n){1,12}", patched in "([abc]\n){0,12}", wider in 0..3u32) {
            let change = Change { files: vec![FileDiff::between("a", "", &head)], ..Change::default() };
            let patch = [FileDiff::between("a", &head, &patched)];
            let found = Suggestion::of(&patch, &change);
            prop_assert_eq!(found.is_some(), patch[0].hunks().len() == 1);
            for suggestion in found.iter().flat_map(|found| found.widened(found.first_line.saturating_sub(wider).max(1), found.last_line + wider)) {
                let mut lines: Vec<&str> = head.lines().collect();
                lines.splice(suggestion.first_line as usize - 1..suggestion.last_line as usize, suggestion.lines());
                prop_assert_eq!(lines, patched.lines().collect::<Vec<_>>());
            }
        }
    }
}
