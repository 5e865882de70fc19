//! Tells what is new in a patch, by content alone. Rebases, squashes and merges then change nothing.

use std::collections::BTreeSet;

use deputy_core::diff::{FileDiff, Row};
use deputy_core::digest;

/// The changed rows, and one unchanged row on each side. Git lets no clean rebase touch those.
fn rows(file: &FileDiff) -> Vec<(usize, String)> {
    let all = file.rows();
    let is_near = |at: usize| {
        all[at.saturating_sub(1)..(at + 2).min(all.len())]
            .iter()
            .any(|row| row.is_changed())
    };
    let signed = |row: Row| {
        format!(
            "{}{}",
            match (row.old, row.new) {
                (None, _) => '+',
                (_, None) => '-',
                _ => ' ',
            },
            file.row_text(row)
        )
    };
    (0..all.len())
        .filter(|at| is_near(*at))
        .map(|at| (at, signed(all[at])))
        .collect()
}

pub(crate) fn patch_digest(file: &FileDiff) -> String {
    let rows = rows(file);
    digest(
        &[file.old_path.as_str(), &file.path]
            .into_iter()
            .chain(rows.iter().map(|(_, row)| row.as_str()))
            .collect::<Vec<_>>(),
    )
}

/// Three bytes. A collision costs one minor remark; what is read depends on the long digest.
fn short(parts: &[&str]) -> u32 {
    u32::from_str_radix(&digest(parts)[..6], 16).unwrap_or_default()
}

pub(crate) fn line_digests(file: &FileDiff) -> Vec<u32> {
    let rows = rows(file);
    let lines = rows
        .iter()
        .filter(|(at, _)| file.rows()[*at].is_changed())
        .map(|(_, row)| short(&[&file.old_path, row]));
    lines
        .chain(
            rows.windows(2)
                .map(|pair| short(&[&file.old_path, &pair[0].1, &pair[1].1])),
        )
        .collect()
}

/// Positions in the diff: of rows that were not read, and of read ones that something went from between.
pub(crate) fn new_rows(file: &FileDiff, known: &BTreeSet<u32>) -> BTreeSet<usize> {
    let rows = rows(file);
    let unread: BTreeSet<usize> = rows
        .iter()
        .filter(|(at, row)| {
            file.rows()[*at].is_changed() && !known.contains(&short(&[&file.old_path, row]))
        })
        .map(|(at, _)| *at)
        .collect();
    let have_met = |pair: &&[(usize, String)]| {
        pair[0].0 + 1 == pair[1].0
            && !pair.iter().any(|(at, _)| unread.contains(at))
            && !known.contains(&short(&[&file.old_path, &pair[0].1, &pair[1].1]))
    };
    rows.windows(2)
        .filter(have_met)
        .flatten()
        .map(|(at, _)| *at)
        .chain(unread.iter().copied())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_authors_own_edits_are_new() {
        let first = FileDiff::between("a", "a\nb\nc\nd\n", "a\nb\nc\nx\nguard\ny\nz\nd\n");
        let new_lines = |old: &str, new: &str| {
            let file = FileDiff::between("a", old, new);
            let lines: Vec<_> = new_rows(&file, &line_digests(&first).into_iter().collect())
                .into_iter()
                .filter_map(|at| file.rows()[at].new)
                .collect();
            (patch_digest(&file) != patch_digest(&first), lines)
        };
        assert_eq!(
            new_lines("top\na\nB\nc\nd\n", "top\na\nB\nc\nx\nguard\ny\nz\nd\n"),
            (false, vec![])
        );
        assert_eq!(
            new_lines("a\nb\nc\nd\n", "a\nb\nc\nx\nguard\n  y\nz\nd\n"),
            (true, vec![6])
        );
        assert_eq!(
            new_lines("a\nb\nc\nd\n", "a\nb\nc\nx\ny\nz\nd\n"),
            (true, vec![4, 5])
        );
        assert!(new_lines("a\nb\nc\nd\n", "a\nx\nguard\ny\nz\nb\nc\nd\n").0);
    }
}
