//! Which lines of the target stand for each line of the source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use deputy_syntax::TokenKind;
use regex::Regex;

use super::version::{Version, likeness};
use super::{Port, Section};

/// Lines this alike belong together, whatever a model says.
const CERTAIN: f32 = 0.6;
const FAINT: f32 = 0.2;
const LONGEST_RANGE: u32 = 200;

static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\W*(\d[\d ,-]*?) *(?:->|→|=>|:) *(none|\d[\d ,-]*)").expect("a valid pattern")
});

/// Has every source line with code. An empty list means that it has no counterpart.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SourceMap(pub BTreeMap<u32, BTreeSet<u32>>);

impl SourceMap {
    /// Takes from the model's answer what holds, and the rest from structure.
    pub fn checked(port: &Port, answer: &str) -> Self {
        let (said, mut map) = (parse(answer), BTreeMap::new());
        let shown: BTreeSet<u32> = port.target_lines().into_iter().collect();
        for (line, by_structure) in port
            .sections
            .iter()
            .flat_map(|section| align(&port.source, &port.target, section))
        {
            let best = |lines: &BTreeSet<u32>| {
                lines
                    .iter()
                    .map(|to| line_likeness(&port.source, line, &port.target, *to))
                    .fold(0.0, f32::max)
            };
            let holds = |lines: &&BTreeSet<u32>| {
                lines.is_subset(&shown)
                    && (best(lines) >= FAINT.max(best(&by_structure) - 0.5)
                        || best(&by_structure) < CERTAIN)
            };
            let lines = said.get(&line).filter(holds).unwrap_or(&by_structure);
            map.insert(
                line,
                lines
                    .iter()
                    .copied()
                    .filter(|to| port.target.is_code(*to))
                    .collect(),
            );
        }
        Self(map)
    }

    pub fn source_of(&self, target_line: u32) -> Option<u32> {
        self.0
            .iter()
            .find(|(_, lines)| lines.contains(&target_line))
            .map(|(line, _)| *line)
    }

    pub fn without_counterpart(&self) -> impl Iterator<Item = u32> {
        self.0
            .iter()
            .filter(|(_, lines)| lines.is_empty())
            .map(|(line, _)| *line)
    }
}

fn parse(answer: &str) -> BTreeMap<u32, BTreeSet<u32>> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        Some(first..=last.min(first.saturating_add(LONGEST_RANGE)))
    };
    let lines = |list: &str| {
        list.split(',')
            .filter_map(range)
            .flatten()
            .collect::<BTreeSet<u32>>()
    };
    ENTRY
        .captures_iter(answer)
        .flat_map(|entry| {
            lines(&entry[1])
                .into_iter()
                .map(move |line| (line, lines(&entry[2])))
        })
        .collect()
}

fn line_likeness(source: &Version, from: u32, target: &Version, to: u32) -> f32 {
    const KINDS: &[TokenKind] = &[TokenKind::Word, TokenKind::Control];
    likeness(&source.tokens([from], KINDS), &target.tokens([to], KINDS))
}

/// The likeliest pairing that keeps the order. Lines that the target adds go with the pair above them.
fn align(source: &Version, target: &Version, section: &Section) -> BTreeMap<u32, BTreeSet<u32>> {
    let code = |version: &Version, lines: &[u32]| {
        lines
            .iter()
            .copied()
            .filter(|line| version.is_code(*line))
            .collect::<Vec<_>>()
    };
    let (from, to) = (code(source, &section.source), code(target, &section.target));
    let worth = |i: usize, j: usize| {
        Some(line_likeness(source, from[i], target, to[j]))
            .filter(|alike| *alike >= FAINT)
            .unwrap_or(f32::MIN)
    };
    let mut best = vec![vec![0.0f32; to.len() + 1]; from.len() + 1];
    for i in (0..from.len()).rev() {
        for j in (0..to.len()).rev() {
            best[i][j] = (best[i + 1][j + 1] + worth(i, j))
                .max(best[i + 1][j])
                .max(best[i][j + 1]);
        }
    }
    let mut map: BTreeMap<u32, BTreeSet<u32>> =
        from.iter().map(|line| (*line, BTreeSet::new())).collect();
    let (mut i, mut j, mut above) = (0, 0, from.first());
    while j < to.len() {
        if i < from.len() && best[i][j] == best[i + 1][j + 1] + worth(i, j) {
            above = Some(&from[i]);
            i += 1;
        } else if i < from.len() && best[i][j] == best[i + 1][j] {
            i += 1;
            continue;
        }
        above
            .and_then(|line| map.get_mut(line))
            .into_iter()
            .for_each(|lines| lines.extend([to[j]]));
        j += 1;
    }
    map
}
