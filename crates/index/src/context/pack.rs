//! Fills a token budget with the candidates that give the most for their length.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use deputy_core::text::{BYTES_PER_TOKEN, Text, shorten};
use deputy_git::{GitError, Repository};
use deputy_syntax::Outline;
use rustc_hash::FxHashMap;

use super::view::LONGEST_LINE;
use super::{Candidate, ContextChunk, FileView};
use crate::{FileId, Index};

/// Once this many in a row have not fitted, the budget is as full as it gets.
const MOST_MISFITS: usize = 40;
/// A heading's punctuation and line numbers, and the blank line after a chunk.
const HEADING_BYTES: usize = 20;
const MOST_REASONS: usize = 3;

struct Page {
    text: Text,
    /// What the diff shows already.
    in_diff: BTreeSet<u32>,
    chosen: BTreeSet<u32>,
    /// The candidates that `chosen` holds whole, best first.
    candidates: Vec<Candidate>,
    bytes: usize,
}

pub(super) fn pack(
    index: &Index,
    repository: &Repository,
    views: &[FileView<'_>],
    mut candidates: Vec<Candidate>,
    budget_tokens: usize,
) -> Result<Vec<ContextChunk>, GitError> {
    // Twice the lines are not twice the reading, so length counts against value only mildly.
    let priority = |candidate: &Candidate| {
        candidate.value / ((candidate.last_line - candidate.first_line) as f32 + 8.0).sqrt()
    };
    candidates.sort_by(|a, b| priority(b).total_cmp(&priority(a)));

    let mut blobs = repository.blobs()?;
    let mut pages: FxHashMap<FileId, Page> = FxHashMap::default();
    let mut order: Vec<FileId> = Vec::new();
    let (mut used, mut misfits) = (0, 0);
    for candidate in candidates {
        let (id, file) = (candidate.file, index.file(candidate.file));
        let page = match pages.entry(id) {
            Entry::Occupied(page) => page.into_mut(),
            Entry::Vacant(free) => free.insert(Page {
                text: blobs.read(&file.blob)?.into_text().unwrap_or_default(),
                in_diff: views
                    .iter()
                    .filter(|view| view.diff.path == file.path)
                    .flat_map(FileView::new_lines)
                    .collect(),
                chosen: BTreeSet::new(),
                candidates: Vec::new(),
                bytes: 0,
            }),
        };
        let others = used - page.bytes;
        if page.try_add(
            &file.path,
            candidate,
            (budget_tokens * BYTES_PER_TOKEN).saturating_sub(others),
        ) {
            (used, misfits) = (others + page.bytes, 0);
            if !order.contains(&id) {
                order.push(id);
            }
        } else {
            misfits += 1;
            if misfits == MOST_MISFITS {
                break;
            }
        }
    }
    Ok(order
        .into_iter()
        .flat_map(|id| pages[&id].finish(&index.file(id).path, index.outline(id)))
        .collect())
}

impl Page {
    fn try_add(&mut self, path: &str, candidate: Candidate, room: usize) -> bool {
        let lines = self
            .text
            .lines(candidate.first_line, candidate.last_line)
            .map(|(line, _)| line);
        let wanted: Vec<u32> = lines.filter(|line| !self.in_diff.contains(line)).collect();
        // What the diff shows for the most part needs no fringe.
        let middle = candidate.first_line.midpoint(candidate.last_line);
        if wanted.is_empty() || self.in_diff.contains(&middle) && wanted.len() <= 6 {
            return true;
        }
        let added: Vec<u32> = wanted
            .into_iter()
            .filter(|&line| self.chosen.insert(line))
            .collect();
        self.candidates.push(candidate);
        let bytes = self
            .chunks(path)
            .iter()
            .map(|chunk| chunk.path.len() + chunk.reason.len() + chunk.code.len() + HEADING_BYTES)
            .sum();
        if bytes <= room {
            self.bytes = bytes;
        } else {
            self.candidates.pop();
            self.chosen.retain(|line| !added.contains(line));
        }
        bytes <= room
    }

    fn finish(&self, path: &str, outline: &Outline) -> Vec<ContextChunk> {
        let ids = outline.chunk_ids(|line| self.text.line(line).unwrap_or_default());
        let mut shown = self.chunks(path);
        for piece in &mut shown {
            let touched = outline.chunks.iter().zip(&ids).filter(|(chunk, _)| {
                chunk.first_line <= piece.end_line && piece.start_line <= chunk.last_line
            });
            piece.ids = touched.map(|(_, id)| format!("{path}#{id}")).collect();
        }
        shown
    }

    fn chunks(&self, path: &str) -> Vec<ContextChunk> {
        let lines: Vec<u32> = self.chosen.iter().copied().collect();
        let chunk = |run: &[u32]| {
            let (start_line, end_line) = (run[0], run[run.len() - 1]);
            let here = || {
                self.candidates.iter().filter(|candidate| {
                    candidate.first_line <= end_line && start_line <= candidate.last_line
                })
            };
            let mut reasons: Vec<&str> = Vec::new();
            for candidate in here() {
                if reasons.len() < MOST_REASONS && !reasons.contains(&candidate.reason.as_str()) {
                    reasons.push(&candidate.reason);
                }
            }
            ContextChunk {
                path: path.to_owned(),
                start_line,
                end_line,
                sources: here()
                    .flat_map(|candidate| candidate.sources.iter().copied())
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect(),
                reason: reasons.join("; "),
                ids: Vec::new(),
                code: self
                    .text
                    .lines(start_line, end_line)
                    .map(|(line, text)| format!("{line} | {}\n", shorten(text, LONGEST_LINE)))
                    .collect(),
            }
        };
        lines.chunk_by(|a, b| a + 1 == *b).map(chunk).collect()
    }
}
