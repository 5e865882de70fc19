//! Takes both versions apart in step, along the source's syntax tree.

use std::collections::BTreeSet;

use deputy_syntax::Statement;

use super::Port;
use super::map::SourceMap;

/// Lines that should do the same. Either side can be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Pair {
    pub source: Vec<u32>,
    pub target: Vec<u32>,
}

/// Every line with code, on either side, is in a pair.
pub(super) fn decompose(port: &Port, map: &SourceMap, depth: usize) -> Vec<Pair> {
    let (mut left, mut pieces) = (map.0.keys().copied().collect(), Vec::new());
    cut(
        &port.source.structure.statements,
        depth,
        &mut left,
        &mut pieces,
    );
    pieces.extend(left.into_iter().map(|line| vec![line]));
    pieces.retain(|piece| !piece.is_empty());
    pieces.sort();
    let pair = |source: Vec<u32>| Pair {
        target: source
            .iter()
            .flat_map(|line| &map.0[line])
            .copied()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        source,
    };
    let mut pairs: Vec<Pair> = pieces.into_iter().map(pair).collect();
    let added: Vec<u32> = port
        .target_lines()
        .into_iter()
        .filter(|line| port.target.is_code(*line) && map.source_of(*line).is_none())
        .collect();
    pairs.extend(
        added
            .chunk_by(|above, below| below - above <= 2)
            .map(|lines| Pair {
                source: Vec::new(),
                target: lines.to_vec(),
            }),
    );
    pairs
}

/// A statement that nests too deeply yields its parts, and then its own lines.
fn cut(
    statements: &[Statement],
    depth: usize,
    left: &mut BTreeSet<u32>,
    pieces: &mut Vec<Vec<u32>>,
) {
    for statement in statements {
        if statement.nesting() > depth {
            cut(&statement.children, depth, left, pieces);
        }
        pieces.push(
            left.extract_if(statement.first_line..=statement.last_line, |_| true)
                .collect(),
        );
    }
}
