//! Names a finding's lines by their content, so that a later review knows them again.
//!
//! A fingerprint is the names of its lines, joined by dots. Forges hold released ones for good.

use std::collections::{HashMap, HashSet};

use deputy_core::diff::{FileDiff, Side};
use deputy_core::digest;
use deputy_core::finding::Finding;

use crate::History;

const MOST_LINES: usize = 24;

pub(super) fn of(finding: &Finding, file: &FileDiff) -> String {
    let names = line_names(file, finding.side);
    let own = &names[finding.line as usize - 1..finding.end_line as usize];
    own[..own.len().min(MOST_LINES)].join(".")
}

pub(super) fn union<'a>(fingerprints: impl Iterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    fingerprints
        .flat_map(|fingerprint| fingerprint.split('.'))
        .filter(|name| seen.insert(*name))
        .take(2 * MOST_LINES)
        .collect::<Vec<_>>()
        .join(".")
}

/// Whether the finding overlaps an earlier comment whose lines are all still there.
pub(super) fn repeats(finding: &Finding, file: &FileDiff, history: &History) -> bool {
    let own: HashSet<&str> = finding.fingerprint.split('.').collect();
    let mut overlapping = history
        .fingerprints
        .iter()
        .filter(|earlier| earlier.split('.').any(|name| own.contains(name)));
    overlapping.any(|earlier| {
        let present: HashSet<String> = line_names(file, finding.side).into_iter().collect();
        earlier.split('.').all(|name| present.contains(name))
    })
}

/// Equal lines are told apart by how many came before. The old path outlives a rename.
fn line_names(file: &FileDiff, side: Side) -> Vec<String> {
    let side_name = if side == Side::Old { "old" } else { "new" };
    let mut seen: HashMap<&str, u32> = HashMap::new();
    let name = |(_, line): (u32, _)| {
        let line = str::trim(line);
        let earlier = seen
            .entry(line)
            .and_modify(|count| *count += 1)
            .or_default();
        digest(&[&file.old_path, side_name, line, &earlier.to_string()])[..10].to_owned()
    };
    file.text(side).lines(1, u32::MAX).map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: u32, end_line: u32, file: &FileDiff) -> Finding {
        let finding = Finding {
            line,
            end_line,
            ..Finding::default()
        };
        Finding {
            fingerprint: of(&finding, file),
            ..finding
        }
    }

    #[test]
    fn a_comment_holds_while_its_lines_do() {
        let first = FileDiff::between("a", "", "x\nbad\nworse\nx\n");
        let history = History {
            fingerprints: [at(2, 3, &first).fingerprint, at(1, 1, &first).fingerprint].into(),
            ..History::default()
        };
        let moved = FileDiff::between("a", "", "new\nx\n  bad\n  worse\nx\n");
        let edited = FileDiff::between("a", "", "x\nbad\nother\nx\n");

        assert!(repeats(&at(4, 4, &moved), &moved, &history));
        assert!(!repeats(&at(5, 5, &moved), &moved, &history));
        assert!(!repeats(&at(2, 3, &edited), &edited, &history));
    }
}
