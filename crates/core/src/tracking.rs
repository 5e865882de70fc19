//! Finds a finding's lines again in a later version of a file, without the earlier version.

use serde::{Deserialize, Serialize};

use crate::digest;
use crate::text::Text;

const MOST_CONTEXT: u32 = 40;

/// Lines, known by digests of themselves and their surroundings. Indentation does not count.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Anchor {
    own: Passage,
    /// The file had no other lines like them.
    is_unique: bool,
    /// With the fewest lines around them that told them from all others.
    window: Passage,
    above: u32,
    /// The line before and the line after.
    neighbours: [Passage; 2],
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage(u32, String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    /// Unchanged, on these lines.
    At(u32, u32),
    /// Edited or removed. What took their place is about here.
    Changed(u32, u32),
    /// Such lines are still there, but which are the ones cannot be told.
    Unclear,
}

impl Passage {
    fn of(lines: &[&str]) -> Self {
        Self(lines.len() as u32, digest(lines)[..10].to_owned())
    }

    pub fn of_code(code: &str) -> Self {
        Self::of(&code.lines().map(str::trim).collect::<Vec<_>>())
    }

    /// The first and last line of each place where it stands.
    pub fn places_in(&self, text: &Text) -> Vec<(u32, u32)> {
        if self.0 == 0 {
            return Vec::new();
        }
        let lines = trimmed(text);
        (1..)
            .zip(lines.windows(self.0 as usize))
            .filter(|(_, lines)| Self::of(lines) == *self)
            .map(|(first, _)| (first, first + self.0 - 1))
            .collect()
    }
}

fn trimmed(text: &Text) -> Vec<&str> {
    text.lines(1, u32::MAX)
        .map(|(_, line)| line.trim())
        .collect()
}

impl Anchor {
    pub fn new(text: &Text, first: u32, last: u32) -> Self {
        let lines = trimmed(text);
        let slice = |first: u32, last: u32| {
            lines
                .get(first.max(1) as usize - 1..(last as usize).min(lines.len()))
                .unwrap_or_default()
        };
        let is_unique = |passage: &[&str]| {
            !passage.is_empty()
                && lines
                    .windows(passage.len())
                    .filter(|other| *other == passage)
                    .count()
                    == 1
        };
        let around = |reach: u32| slice(first.saturating_sub(reach), last + reach);
        let reach = (1..=MOST_CONTEXT).find(|reach| is_unique(around(*reach)));
        Self {
            own: Passage::of(slice(first, last)),
            is_unique: is_unique(slice(first, last)),
            window: reach
                .map(|reach| Passage::of(around(reach)))
                .unwrap_or_default(),
            above: reach.unwrap_or(0).min(first.saturating_sub(1)),
            neighbours: [first.saturating_sub(1), last + 1]
                .map(|line| Passage::of(slice(line, line))),
        }
    }

    /// Whether this code is what stood there.
    pub fn was(&self, code: &str) -> bool {
        self.own == Passage::of_code(code)
    }

    /// `first` is where the lines began when they were last seen.
    pub fn find(&self, text: &Text, first: u32) -> Whereabouts {
        let length = self.own.0.max(1);
        let own = self.own.places_in(text);
        match (&self.window.places_in(text)[..], &own[..]) {
            ([(start, _)], _) => {
                return Whereabouts::At(start + self.above, start + self.above + length - 1);
            }
            (_, [(start, end)]) if self.is_unique => return Whereabouts::At(*start, *end),
            _ => {}
        }
        let [before, after] = self.neighbours.each_ref().map(|line| {
            line.places_in(text)
                .into_iter()
                .map(|(line, _)| line)
                .collect::<Vec<_>>()
        });
        let between = before.iter().filter_map(|top| {
            Some((
                top + 1,
                after
                    .iter()
                    .find(|bottom| *bottom > top && **bottom <= top + length + MOST_CONTEXT)?
                    - 1,
            ))
        });
        let beside = before.iter().map(|top| (top + 1, top + length)).chain(
            after
                .iter()
                .map(|bottom| (bottom.saturating_sub(length), bottom - 1)),
        );
        let distance = |(start, _): &(u32, u32)| start.abs_diff(first);
        let between = between.min_by_key(distance);
        let (start, end) = between
            .or_else(|| beside.min_by_key(distance))
            .unwrap_or((first, first + length - 1));
        if own.is_empty()
            || between.is_some() && !own.iter().any(|(at, _)| (start..=end).contains(at))
        {
            Whereabouts::Changed(start, end)
        } else {
            Whereabouts::Unclear
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A line is its number, which no edit changes. A third of them look alike.
    fn text(lines: &[u32]) -> Text {
        Text::new(
            &lines
                .iter()
                .map(|id| match id % 6 {
                    0 => "}\n".to_owned(),
                    3 => "return\n".to_owned(),
                    _ => format!("call({id})\n"),
                })
                .collect::<String>(),
        )
    }

    #[test]
    fn an_edited_line_is_changed_even_if_it_has_twins() {
        let anchor = Anchor::new(&text(&[1, 6, 2, 12, 4]), 4, 4);
        assert_eq!(
            anchor.find(&text(&[7, 1, 6, 2, 8, 10, 4]), 4),
            Whereabouts::Changed(5, 6)
        );
        assert_eq!(
            anchor.find(&text(&[18, 1, 6, 2, 12, 4]), 4),
            Whereabouts::At(5, 5)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 1500, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_tracked_line_stays_on_its_line_or_is_given_up(tracked in 0..30u32, pushes in prop::collection::vec(prop::collection::vec((any::<Index>(), 0..3usize, 0..3u32), 1..4), 1..6)) {
            let (mut lines, mut next, mut seen_at) = ((0..30).collect::<Vec<u32>>(), 30, tracked + 1);
            let mut anchor = Anchor::new(&text(&lines), seen_at, seen_at);
            for edits in pushes {
                let before = lines.clone();
                for (at, removed, added) in edits {
                    let at = at.index(lines.len() + 1);
                    lines.splice(at..(at + removed).min(lines.len()), next..next + added);
                    next += added;
                }
                let truth = lines.iter().position(|id| *id == tracked).map(|at| at as u32 + 1);
                let Whereabouts::At(line, _) = anchor.find(&text(&lines), seen_at) else {
                    prop_assert!(truth.is_none() || tracked % 3 == 0, "a line like no other was lost");
                    break;
                };
                // An equal line that this very push wrote cannot be told from a move.
                if truth != Some(line) {
                    prop_assert!(text(&[lines[line as usize - 1]]).as_str() == text(&[tracked]).as_str() && !before.contains(&lines[line as usize - 1]), "{before:?} {lines:?}");
                    break;
                }
                (anchor, seen_at) = (Anchor::new(&text(&lines), line, line), line);
            }
        }
    }
}
