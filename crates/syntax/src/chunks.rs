//! Cuts a file into the pieces that search ranks.

use std::cmp::Reverse;

use tree_sitter::Tree;

use crate::extract::last_line;
use crate::{Chunk, Definition, DefinitionKind};

pub(crate) const LONGEST_CHUNK: u32 = 60;
const WINDOW: u32 = 40;
/// A class this short says more whole than as separate methods.
const LONGEST_WHOLE_CLASS: u32 = 20;

/// A line where a chunk may begin. The lower the rank, the better the place.
#[derive(Debug, Clone, Copy)]
struct Cut {
    line: u32,
    rank: u32,
}

/// Each function and class is a chunk, and so is the code between them.
pub(crate) fn of_code(definitions: &[Definition], tree: &Tree, lines: &[&str]) -> Vec<Chunk> {
    let mut owners: Vec<Option<u32>> = vec![None; lines.len()];
    for (index, definition) in definitions.iter().enumerate() {
        let parent = definition
            .parent
            .map(|parent| &definitions[parent as usize]);
        let is_substantial = matches!(
            definition.kind,
            DefinitionKind::Function | DefinitionKind::Class | DefinitionKind::Extension
        ) || definition.line_count() >= 5;
        let within_short_class = parent.is_some_and(|parent| {
            parent.kind != DefinitionKind::Module && parent.line_count() <= LONGEST_WHOLE_CLASS
        });
        if is_substantial && !definition.is_local && !within_short_class {
            let end = (definition.last_line as usize).min(lines.len());
            owners[(definition.first_line as usize - 1).min(end)..end].fill(Some(index as u32));
        }
    }
    let mut chunker = Chunker {
        lines,
        cuts: statement_starts(tree),
        longest: LONGEST_CHUNK,
        chunks: Vec::new(),
    };
    let mut first_line = 1;
    for run in owners.chunk_by(|a, b| a == b) {
        chunker.add(first_line, first_line + run.len() as u32 - 1, run[0]);
        first_line += run.len() as u32;
    }
    chunker.chunks
}

/// Windows that end at a blank line where there is one.
pub(crate) fn windows(lines: &[&str]) -> Vec<Chunk> {
    let mut chunker = Chunker {
        lines,
        cuts: paragraph_starts(lines),
        longest: WINDOW,
        chunks: Vec::new(),
    };
    chunker.add(1, lines.len() as u32, None);
    chunker.chunks
}

/// Each heading starts a chunk, in Markdown, reStructuredText or AsciiDoc.
pub(crate) fn sections(lines: &[&str]) -> Vec<Chunk> {
    let is_rule = |line: &str| {
        line.len() >= 3
            && "=-~^*#"
                .chars()
                .any(|mark| line.trim_end().chars().all(|c| c == mark))
    };
    let mut chunker = Chunker {
        lines,
        cuts: paragraph_starts(lines),
        longest: WINDOW,
        chunks: Vec::new(),
    };
    let (mut first_line, mut in_code) = (1, false);
    for (index, line) in lines.iter().enumerate() {
        in_code ^= line.trim_start().starts_with("```");
        let is_marked =
            line.starts_with(['#', '=']) && line.trim_start_matches(['#', '=']).starts_with(' ');
        let is_underlined = !line.trim().is_empty()
            && !is_rule(line)
            && lines.get(index + 1).is_some_and(|next| is_rule(next));
        if !in_code && (is_marked || is_underlined) {
            let overlined = index > 0 && is_underlined && lines[index - 1] == lines[index + 1];
            let heading = (index as u32 + u32::from(!overlined)).max(first_line);
            chunker.add(first_line, heading - 1, None);
            first_line = heading;
        }
    }
    chunker.add(first_line, lines.len() as u32, None);
    chunker.chunks
}

fn paragraph_starts(lines: &[&str]) -> Vec<Cut> {
    let pairs = lines
        .windows(2)
        .zip(2..)
        .filter(|(pair, _)| pair[0].trim().is_empty() && !pair[1].trim().is_empty());
    pairs
        .map(|(pair, line)| Cut {
            line,
            rank: (pair[1].len() - pair[1].trim_start().len()) as u32,
        })
        .collect()
}

/// Looks only inside nodes that are too long to stay whole.
fn statement_starts(tree: &Tree) -> Vec<Cut> {
    let mut cuts = Vec::new();
    let mut cursor = tree.walk();
    let mut pending = vec![(tree.root_node(), 0)];
    while let Some((node, depth)) = pending.pop() {
        let (mut previous_end, mut after_comment) = (node.start_position().row as u32, false);
        for child in node.named_children(&mut cursor) {
            let (line, end) = (child.start_position().row as u32 + 1, last_line(child));
            if line > previous_end && !(after_comment && line == previous_end + 1) {
                cuts.push(Cut { line, rank: depth });
            }
            if end.saturating_sub(line) >= LONGEST_CHUNK / 2 {
                pending.push((child, depth + 1));
            }
            (previous_end, after_comment) = (end, child.is_extra());
        }
    }
    cuts.sort_by_key(|cut| cut.line);
    cuts
}

struct Chunker<'a> {
    lines: &'a [&'a str],
    cuts: Vec<Cut>,
    longest: u32,
    chunks: Vec<Chunk>,
}

impl Chunker<'_> {
    fn add(&mut self, mut first_line: u32, last_line: u32, definition: Option<u32>) {
        let is_filled = |line: &u32| !self.lines[*line as usize - 1].trim().is_empty();
        while let Some(start) = (first_line..=last_line).find(is_filled) {
            let end = (start..=last_line).rfind(is_filled).unwrap_or(start);
            first_line = if end - start < self.longest {
                end + 1
            } else {
                self.best_cut(start)
            };
            let last_line = (start..first_line).rfind(is_filled).unwrap_or(start);
            self.chunks.push(Chunk {
                first_line: start,
                last_line,
                definition,
            });
        }
    }

    fn best_cut(&self, start: u32) -> u32 {
        let after = |line: u32| self.cuts.partition_point(|cut| cut.line <= line);
        let within_reach = &self.cuts[after(start + self.longest / 3)..after(start + self.longest)];
        within_reach
            .iter()
            .min_by_key(|cut| (cut.rank, Reverse(cut.line)))
            .map_or(start + self.longest, |cut| cut.line)
    }
}
