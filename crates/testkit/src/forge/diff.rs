//! The pull request's diff as a forge shows it, against which anchors are checked.

use super::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Line {
    pub hunk: usize,
    /// `+`, `-` or a space.
    pub sign: char,
    /// As the patch counts, on both sides.
    pub old: u64,
    pub new: u64,
}

#[derive(Default)]
pub(super) struct FileDiff {
    pub old_path: String,
    pub lines: Vec<Line>,
}

impl FileDiff {
    /// Empty if the change does not touch a file of this name.
    pub fn of(state: &State, commit: &str, path: &str) -> Self {
        let range = format!("{}...{commit}", state.target);
        let names = state.git(&["diff", "-M", "-z", "--name-status", &range]);
        let patches = format!("\n{}", state.git(&["diff", "-M", &range]));
        let mut names = names.split('\0');
        for patch in patches.split("\ndiff --git ").skip(1) {
            let (status, old_path) = (names.next().unwrap(), names.next().unwrap());
            if path
                == if status.starts_with('R') {
                    names.next().unwrap()
                } else {
                    old_path
                }
            {
                return Self {
                    old_path: old_path.to_owned(),
                    lines: lines(patch),
                };
            }
        }
        Self::default()
    }

    pub fn find(&self, old_side: bool, number: u64) -> Option<Line> {
        self.lines.iter().copied().find(|line| {
            if old_side {
                line.sign != '+' && line.old == number
            } else {
                line.sign != '-' && line.new == number
            }
        })
    }

    pub fn has_range(&self, old_side: bool, first: u64, last: u64) -> bool {
        self.find(old_side, first)
            .zip(self.find(old_side, last))
            .is_some_and(|(start, end)| start.hunk == end.hunk && first <= last)
    }
}

fn lines(patch: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    for (hunk, text) in patch.split("\n@@ ").skip(1).enumerate() {
        let start = |side: usize| {
            text.split(' ').nth(side).unwrap()[1..]
                .split(',')
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        let (mut old, mut new) = (start(0), start(1));
        for sign in text
            .split('\n')
            .skip(1)
            .filter_map(|line| line.chars().next())
            .filter(|sign| *sign != '\\')
        {
            lines.push(Line {
                hunk,
                sign,
                old,
                new,
            });
            (old, new) = (old + u64::from(sign != '+'), new + u64::from(sign != '-'));
        }
    }
    lines
}
