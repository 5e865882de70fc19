//! Code that resembles the change, found by search with the diff as the query.

use std::collections::BTreeMap;

use deputy_core::diff::Side;
use deputy_core::file_kind::{is_documentation, is_test};
use deputy_core::text::shorten;
use deputy_git::{GitError, Repository};
use rustc_hash::FxHashSet;

use super::{Candidate, FileView, Search, Source};
use crate::semantic::{Reranker, Semantic};
use crate::{ChunkId, Index};

const HITS_READ: usize = 40;
const HITS_KEPT: usize = 12;
/// The largest changed functions are searched for one by one, since a whole diff means nothing in particular.
const MOST_SEMANTIC_QUERIES: usize = 6;
const WEAKEST_COSINE: f32 = 0.3;
/// What a search's best hit is worth, where a direct callee is worth 1.
const BEST_VALUE: f32 = 0.55;
const MOST_RERANKED: usize = 50;
/// Embedding models read little.
const LONGEST_RERANKED_TEXT: usize = 1200;

#[derive(Default)]
struct Hit {
    value: f32,
    sources: Vec<Source>,
}

pub(super) fn find(
    index: &Index,
    repository: &Repository,
    views: &[FileView<'_>],
    search: Search<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Candidate>, GitError> {
    let shown: FxHashSet<(u32, u32)> = views
        .iter()
        .filter_map(|view| Some((index.find(&view.diff.path)?, view)))
        .flat_map(|(file, view)| view.new_lines().map(move |line| (file, line)))
        .collect();
    let is_news = |id: ChunkId| {
        let chunk = index.chunk(id);
        let hidden = (chunk.first_line..=chunk.last_line)
            .filter(|line| !shown.contains(&(id.file, *line)))
            .count() as u32;
        hidden * 2 > chunk.last_line - chunk.first_line && !index.is_only_imports(id)
    };
    let pieces = changed_pieces(index, views);
    let whole = pieces.join("\n");

    let mut hits: BTreeMap<ChunkId, Hit> = BTreeMap::new();
    if search.sources.contains(&Source::Lexical) {
        match index.search_lexically(&whole, HITS_READ, &is_news) {
            Ok(found) => add_ranking(index, &mut hits, found, Source::Lexical, 1.0),
            Err(error) => warnings.push(format!(
                "Lexical search failed, so the context may lack look-alikes: {error}."
            )),
        }
    }
    if let Some(vectors) = search
        .vectors
        .filter(|_| search.sources.contains(&Source::Semantic))
    {
        let semantic = Semantic::new(index, vectors);
        let queries = &pieces[..pieces.len().min(MOST_SEMANTIC_QUERIES)];
        for query in queries {
            let mut found = semantic.search(query, HITS_READ / 2, &is_news);
            found.retain(|(_, cosine)| *cosine >= WEAKEST_COSINE);
            add_ranking(
                index,
                &mut hits,
                found,
                Source::Semantic,
                (queries.len() as f32).powf(-0.4),
            );
        }
    }

    let mut hits: Vec<(ChunkId, Hit)> = hits.into_iter().collect();
    hits.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
    hits.truncate(MOST_RERANKED);
    if let Some(reranker) = search.reranker.filter(|_| hits.len() > 1) {
        warnings.extend(rerank(index, repository, reranker, &whole, &mut hits)?);
    }
    let candidates = hits
        .into_iter()
        .take(2 * HITS_KEPT)
        .map(|(id, Hit { value, sources })| {
            let reason = if sources.contains(&Source::Lexical) {
                "shares names with the change"
            } else {
                "is close in meaning to the change"
            };
            let chunk = index.chunk(id);
            Candidate {
                file: id.file,
                first_line: chunk.first_line,
                last_line: chunk.last_line,
                value: value.min(1.5 * BEST_VALUE),
                sources,
                reason: reason.to_owned(),
            }
        });
    Ok(candidates.collect())
}

/// Docs name a function rather than quote its lines, so the changed definitions join the query.
pub(super) fn in_docs(index: &Index, views: &[FileView<'_>]) -> Vec<Candidate> {
    let mut query = changed_pieces(index, views).join("\n");
    for (view, outline) in views
        .iter()
        .filter(|view| !is_test(&view.diff.path))
        .filter_map(|view| Some((view, index.outline(index.find(&view.diff.path)?))))
    {
        let changed: FxHashSet<u32> = view
            .changed(Side::New)
            .filter_map(|line| outline.enclosing(line))
            .collect();
        query.extend(changed.into_iter().map(|definition| {
            format!(" {}", outline.name(outline.definition(definition).name)).repeat(4)
        }));
    }
    // A changelog tells what was true once.
    let is_manual = |id: ChunkId| {
        is_documentation(&index.file(id.file).path)
            && !index.file(id.file).path.to_lowercase().contains("change")
    };
    let hits = index
        .search_lexically(&query, HITS_KEPT, &is_manual)
        .unwrap_or_default();
    let candidate = |(id, value): (ChunkId, f32)| Candidate {
        file: id.file,
        first_line: index.chunk(id).first_line,
        last_line: index.chunk(id).last_line,
        value: value * value,
        sources: vec![Source::Lexical],
        reason: "speaks of what the change touches".to_owned(),
    };
    hits.into_iter().map(candidate).collect()
}

/// Searches score on different scales, so only their ranks are added up.
fn add_ranking(
    index: &Index,
    hits: &mut BTreeMap<ChunkId, Hit>,
    mut found: Vec<(ChunkId, f32)>,
    source: Source,
    weight: f32,
) {
    for (id, score) in &mut found {
        let path = &index.file(id.file).path;
        *score *= if is_test(path) || is_documentation(path) {
            0.7
        } else {
            1.0
        };
    }
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (rank, (id, _)) in found.into_iter().enumerate() {
        let hit = hits.entry(id).or_default();
        hit.value += weight * BEST_VALUE / (1.0 + rank as f32 / 2.0);
        if !hit.sources.contains(&source) {
            hit.sources.push(source);
        }
    }
}

/// The changed lines, grouped by the chunk that they are in. Code that ships comes first, then the longest.
fn changed_pieces(index: &Index, views: &[FileView<'_>]) -> Vec<String> {
    let mut pieces: BTreeMap<(&str, usize), String> = BTreeMap::new();
    for view in views {
        let chunks = index
            .find(&view.diff.path)
            .map_or(&[][..], |file| &index.outline(file).chunks);
        let mut place = 0;
        for row in view
            .windows
            .iter()
            .flat_map(|window| &view.diff.rows()[window.clone()])
        {
            place = row.number(Side::New).map_or(place, |line| {
                chunks.partition_point(|chunk| chunk.last_line < line)
            });
            if row.is_changed() {
                pieces
                    .entry((&view.diff.path, place))
                    .or_default()
                    .extend([view.diff.row_text(*row), "\n"]);
            }
        }
    }
    let mut pieces: Vec<_> = pieces.into_iter().collect();
    pieces.sort_by_key(|((path, _), text)| {
        (
            is_test(path) || is_documentation(path),
            std::cmp::Reverse(text.len()),
        )
    });
    pieces.into_iter().map(|(_, text)| text).collect()
}

/// Deals the same values out again in the reranker's order. Returns a warning if it fails.
fn rerank(
    index: &Index,
    repository: &Repository,
    reranker: &dyn Reranker,
    query: &str,
    hits: &mut Vec<(ChunkId, Hit)>,
) -> Result<Option<String>, GitError> {
    let mut blobs = repository.blobs()?;
    let mut texts = Vec::new();
    for (id, _) in hits.iter() {
        let (file, chunk) = (index.file(id.file), index.chunk(*id));
        let text = blobs.read(&file.blob)?.into_text().unwrap_or_default();
        let lines: Vec<&str> = text
            .lines(chunk.first_line, chunk.last_line)
            .map(|(_, line)| line.trim())
            .collect();
        texts.push(
            shorten(
                &format!("{}\n{}", file.path, lines.join("\n")),
                LONGEST_RERANKED_TEXT,
            )
            .into_owned(),
        );
    }
    let scores = match reranker.scores(&shorten(query, LONGEST_RERANKED_TEXT), &texts) {
        Ok(scores) => scores,
        Err(error) => return Ok(Some(format!("Search results were not reranked: {error}."))),
    };
    let values: Vec<f32> = hits.iter().map(|(_, hit)| hit.value).collect();
    let mut scored: Vec<_> = hits.drain(..).zip(scores).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    hits.extend(
        scored
            .into_iter()
            .zip(values)
            .map(|(((id, hit), _), value)| (id, Hit { value, ..hit })),
    );
    Ok(None)
}
