//! Code that resembles the change, found by search with the diff as the query.

use deputy_core::diff::Side;
use deputy_core::file_kind::{is_documentation, is_test};
use rustc_hash::FxHashSet;

use super::{Candidate, FileView, Source};
use crate::{ChunkId, Index};

const HITS_READ: usize = 80;
const HITS_KEPT: usize = 12;
/// What the best hit is worth, where a direct callee is worth 1.
const BEST_VALUE: f32 = 0.5;

pub(super) fn find(index: &Index, views: &[FileView<'_>]) -> Result<Vec<Candidate>, String> {
    let shown: FxHashSet<(&str, u32)> = views
        .iter()
        .flat_map(|view| view.new_lines().map(|line| (view.diff.path.as_str(), line)))
        .collect();
    let lines = |id: ChunkId| index.outline(id.file).chunks[id.chunk as usize];
    let is_new = |(id, _): &(ChunkId, f32)| {
        let (chunk, path) = (lines(*id), index.file(id.file).path.as_str());
        let hidden = (chunk.first_line..=chunk.last_line)
            .filter(|line| !shown.contains(&(path, *line)))
            .count() as u32;
        hidden * 2 > chunk.last_line - chunk.first_line
    };
    let own_chunks = shown.len() / 4;
    let hits = index.search_lexically(&query(views), HITS_READ + own_chunks)?;
    let mut hits: Vec<(ChunkId, f32)> = hits.into_iter().filter(is_new).collect();
    for (id, score) in &mut hits {
        let path = &index.file(id.file).path;
        *score *= if is_test(path) || is_documentation(path) {
            0.6
        } else {
            1.0
        };
    }
    hits.sort_by(|a, b| b.1.total_cmp(&a.1));
    let candidate = |(rank, (id, _)): (usize, (ChunkId, f32))| Candidate {
        file: id.file,
        first_line: lines(id).first_line,
        last_line: lines(id).last_line,
        value: BEST_VALUE / (1.0 + rank as f32 / 3.0),
        source: Source::Lexical,
        reason: "shares names with the change".to_owned(),
    };
    Ok(hits
        .into_iter()
        .take(HITS_KEPT)
        .enumerate()
        .map(candidate)
        .collect())
}

fn query(views: &[FileView<'_>]) -> String {
    let changed = views.iter().flat_map(|view| {
        [Side::New, Side::Old].map(|side| {
            view.changed(side)
                .filter_map(move |line| view.diff.text(side).line(line))
        })
    });
    changed.flatten().collect::<Vec<_>>().join("\n")
}
