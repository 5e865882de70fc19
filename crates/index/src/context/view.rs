//! A changed file as reviewers see it: its hunks, widened to the whole changed functions.

use std::fmt::Write;
use std::ops::Range;

use deputy_core::diff::{FileDiff, FileStatus, Side, merge_ranges};
use deputy_core::text::shorten;
use deputy_syntax::{DefinitionKind, Outline};

const LONGEST_WHOLE_FUNCTION: u32 = 150;
/// In a longer function, this much is shown on each side of a change.
const NEIGHBOURHOOD: u32 = 20;
pub(super) const LONGEST_LINE: usize = 1000;

#[derive(Debug, Clone)]
pub struct FileView<'a> {
    pub diff: &'a FileDiff,
    /// Ranges of the diff's rows.
    pub windows: Vec<Range<usize>>,
}

impl<'a> FileView<'a> {
    pub fn new(diff: &'a FileDiff, outline: Option<&Outline>) -> Self {
        let mut lines: Vec<Range<u32>> = Vec::new();
        for line in outline.into_iter().flat_map(|_| touched_lines(diff)) {
            let around = outline.into_iter().flat_map(|outline| &outline.definitions);
            let mut functions = around
                .filter(|found| {
                    matches!(
                        found.kind,
                        DefinitionKind::Function | DefinitionKind::Closure
                    ) && found.contains(line)
                })
                .peekable();
            let outermost = functions.peek().copied();
            let whole = functions.find(|function| function.line_count() <= LONGEST_WHOLE_FUNCTION);
            lines.extend(whole.map(|function| function.first_line..function.last_line + 1));
            if let Some(long) = outermost.filter(|outermost| {
                outermost.line_count() > LONGEST_WHOLE_FUNCTION
                    && outermost.kind == DefinitionKind::Function
            }) {
                lines.push(long.name_line..long.signature_end + 1);
                lines.push(
                    line.saturating_sub(NEIGHBOURHOOD).max(long.first_line)
                        ..(line + NEIGHBOURHOOD).min(long.last_line) + 1,
                );
            }
        }
        let rows = merge_ranges(lines).into_iter().filter_map(|lines| {
            Some(
                diff.position(Side::New, lines.start)?
                    ..diff.position(Side::New, lines.end - 1)? + 1,
            )
        });
        Self {
            diff,
            windows: merge_ranges(rows.chain(diff.hunks().iter().cloned()).collect()),
        }
    }

    /// The lines of the new version that are shown.
    pub fn new_lines(&self) -> impl Iterator<Item = u32> {
        self.windows
            .iter()
            .flat_map(|window| &self.diff.rows()[window.clone()])
            .filter_map(|row| row.new)
    }

    /// The lines of one side that this view shows as changed.
    pub fn changed(&self, side: Side) -> impl Iterator<Item = u32> {
        let rows = self
            .windows
            .iter()
            .flat_map(|window| &self.diff.rows()[window.clone()]);
        rows.filter(|row| row.is_changed())
            .filter_map(move |row| row.number(side))
    }

    pub fn heading(&self) -> String {
        // A line break in a file's name must not start a line of the prompt.
        let [path, old_path] =
            [&self.diff.path, &self.diff.old_path].map(|path| path.replace(char::is_control, "?"));
        match self.diff.status {
            FileStatus::Added => format!("File: {path} (new)\n"),
            FileStatus::Modified => format!("File: {path}\n"),
            FileStatus::Deleted => format!("File: {path} (deleted)\n"),
            FileStatus::Renamed if self.diff.hunks().is_empty() => {
                format!("File: {path} (renamed from {old_path}, content unchanged)\n")
            }
            FileStatus::Renamed => format!("File: {path} (renamed from {old_path})\n"),
        }
    }

    /// One row, as "12 + text". A removed line has its old number.
    pub fn row(&self, position: usize) -> String {
        let row = self.diff.rows()[position];
        let (number, sign) = match (row.old, row.new) {
            (Some(old), None) => (old, '-'),
            (None, new) => (new.unwrap_or_default(), '+'),
            (Some(_), Some(new)) => (new, '|'),
        };
        format!(
            "{number} {sign} {}\n",
            shorten(self.diff.row_text(row), LONGEST_LINE)
        )
    }
}

impl std::fmt::Display for FileView<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.heading())?;
        for (index, window) in self.windows.iter().enumerate() {
            if index > 0 {
                f.write_str("...\n")?;
            }
            window
                .clone()
                .try_for_each(|position| f.write_str(&self.row(position)))?;
        }
        f.write_char('\n')
    }
}

/// The added lines that hold code, and the line before each pure removal.
fn touched_lines(diff: &FileDiff) -> Vec<u32> {
    touched_in(diff, 0..diff.rows().len())
}

pub(super) fn touched_in(diff: &FileDiff, window: Range<usize>) -> Vec<u32> {
    let mut lines = Vec::new();
    let mut before = None;
    for run in diff.rows()[window].chunk_by(|a, b| a.is_changed() == b.is_changed()) {
        if !run[0].is_changed() {
            before = run.last().and_then(|row| row.new);
            continue;
        }
        let filled = || {
            run.iter()
                .filter(|row| !diff.row_text(**row).trim().is_empty())
        };
        let added: Vec<u32> = filled().filter_map(|row| row.new).collect();
        if added.is_empty() && filled().next().is_some() {
            lines.extend(before);
        }
        lines.extend(added);
    }
    lines
}
