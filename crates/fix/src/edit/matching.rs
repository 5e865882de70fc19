//! Finds the one place that a block quotes: exactly if it can, and else whatever its white space.

use std::collections::BTreeMap;
use std::ops::Range;

use super::document::Line;

const SPACES_IN_A_TAB: f64 = 4.0;

pub(super) struct Found {
    pub range: Range<usize>,
    /// What takes the range's place.
    pub lines: Vec<Line>,
}

/// Each quoted line's index, with its index in the file.
type Pairs = Vec<(usize, usize)>;

pub(super) fn find(file: &[String], before: &[String], after: &[String]) -> Result<Found, String> {
    let exact = |line: &str| Some(line.to_owned());
    let without_ends = |line: &str| Some(line.trim_end().to_owned());
    let words = |line: &str| {
        Some(line.split_whitespace().collect::<Vec<_>>().join(" "))
            .filter(|words| !words.is_empty())
    };
    for (key, is_loose) in [
        (&exact as &dyn Fn(&str) -> Option<String>, false),
        (&without_ends, false),
        (&words, true),
    ] {
        match &places(file, before, key)[..] {
            [] => {}
            [pairs] if is_loose => {
                return Ok(rewrite(
                    before,
                    without_blank_edges(before, after),
                    pairs,
                    &Indentation::between(file, before, pairs)?,
                ));
            }
            [pairs] => return Ok(rewrite(before, after, pairs, &Indentation::default())),
            many => return Err(ambiguous(many.iter().map(|pairs| pairs[0].1))),
        }
    }
    within_a_line(file, before, after)
}

/// Lines without a key are passed over.
fn places(file: &[String], before: &[String], key: &dyn Fn(&str) -> Option<String>) -> Vec<Pairs> {
    let keyed = |lines: &[String]| -> Vec<(usize, String)> {
        lines
            .iter()
            .enumerate()
            .filter_map(|(at, line)| Some((at, key(line)?)))
            .collect()
    };
    let (file, quoted) = (keyed(file), keyed(before));
    file.windows(quoted.len().max(1))
        .filter(|window| {
            window
                .iter()
                .map(|line| &line.1)
                .eq(quoted.iter().map(|line| &line.1))
        })
        .map(|window| {
            quoted
                .iter()
                .zip(window)
                .map(|(quoted, line)| (quoted.0, line.0))
                .collect()
        })
        .collect()
}

fn rewrite(before: &[String], after: &[String], pairs: &Pairs, indentation: &Indentation) -> Found {
    let mut unused = pairs.clone();
    let line = |text: &String| match unused
        .iter()
        .position(|(quoted, _)| before[*quoted] == *text)
    {
        Some(at) => Line::Kept(unused.remove(at).1),
        None => Line::New(indentation.restore(text)),
    };
    let (first, last) = (pairs[0].1, pairs[pairs.len() - 1].1);
    Found {
        range: first..last + 1,
        lines: after.iter().map(line).collect(),
    }
}

/// A loose match leaves out the quote's blank edges, so the replacement must too.
fn without_blank_edges<'a>(before: &[String], after: &'a [String]) -> &'a [String] {
    let blank = |line: &&String| line.trim().is_empty();
    let after = &after[before
        .iter()
        .take_while(blank)
        .count()
        .min(after.iter().take_while(blank).count())..];
    &after[..after.len()
        - before
            .iter()
            .rev()
            .take_while(blank)
            .count()
            .min(after.iter().rev().take_while(blank).count())]
}

fn within_a_line(file: &[String], before: &[String], after: &[String]) -> Result<Found, String> {
    if let ([quoted], [new]) = (before, after) {
        let (quoted, is_word) = (quoted.trim(), |c: char| c.is_alphanumeric() || c == '_');
        let stands_alone = |line: &str, at: usize| {
            !(quoted.starts_with(is_word) && line[..at].ends_with(is_word)
                || quoted.ends_with(is_word) && line[at + quoted.len()..].starts_with(is_word))
        };
        let hits: Vec<(usize, usize)> = file
            .iter()
            .enumerate()
            .flat_map(|(number, line)| line.match_indices(quoted).map(move |(at, _)| (number, at)))
            .filter(|(number, at)| stands_alone(&file[*number], *at))
            .collect();
        match hits[..] {
            [] => {}
            [(number, at)] => {
                let mut line = file[number].clone();
                line.replace_range(at..at + quoted.len(), new.trim());
                return Ok(Found {
                    range: number..number + 1,
                    lines: vec![Line::New(line)],
                });
            }
            _ => return Err(ambiguous(hits.iter().map(|hit| hit.0))),
        }
    }
    let stranger = before
        .iter()
        .map(|line| line.trim())
        .find(|quoted| !file.iter().any(|line| line.trim() == *quoted));
    Err(match stranger {
        Some(line) => format!("the SEARCH part is not in the file, which has no line `{line}`. Copy the lines as they stand now"),
        None => "the file has the SEARCH part's lines, but not in a row. Copy them as they stand now, leaving none out".to_owned(),
    })
}

fn ambiguous(starts: impl Iterator<Item = usize>) -> String {
    let lines: Vec<String> = starts.take(10).map(|at| (at + 1).to_string()).collect();
    format!(
        "the SEARCH part matches more than one place, at lines {}. Quote more lines around the one that you mean",
        lines.join(", ")
    )
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The file's indentation for each depth that the model wrote.
#[derive(Default)]
struct Indentation(BTreeMap<usize, (String, String)>);

impl Indentation {
    fn between(file: &[String], before: &[String], pairs: &Pairs) -> Result<Self, String> {
        let mut known = BTreeMap::new();
        for (quoted, line) in pairs {
            let (written, real) = (indent_of(&before[*quoted]), indent_of(&file[*line]));
            if known
                .insert(written.len(), (written.to_owned(), real.to_owned()))
                .is_some_and(|(_, other)| other != real)
            {
                return Err(format!(
                    "the SEARCH part is indented unlike the file, at line {}. Copy its indentation",
                    line + 1
                ));
            }
        }
        Ok(Self(known))
    }

    fn restore(&self, line: &str) -> String {
        let indent = indent_of(line);
        let nearest = self
            .0
            .range(..=indent.len())
            .next_back()
            .or(self.0.first_key_value());
        let Some((_, (written, real))) = nearest.filter(|_| !line.trim().is_empty()) else {
            return line.to_owned();
        };
        let model_has_tabs =
            indent.contains('\t') || self.0.values().any(|(written, _)| written.contains('\t'));
        let file_has_tabs = self
            .0
            .values()
            .rev()
            .find(|(_, real)| !real.is_empty())
            .map_or(model_has_tabs, |(_, real)| real.contains('\t'));
        // The deepest two, because it is often only the first line that has lost its indentation.
        let mut deepest = self
            .0
            .values()
            .rev()
            .map(|(written, real)| (written.len() as f64, real.len() as f64));
        let scale = match (deepest.next(), deepest.next()) {
            (Some(inner), Some(outer))
                if inner.1 > outer.1
                    && (outer.0 > 0.0 || outer.1 == 0.0 || model_has_tabs != file_has_tabs) =>
            {
                (inner.1 - outer.1) / (inner.0 - outer.0)
            }
            _ if model_has_tabs == file_has_tabs => 1.0,
            _ if file_has_tabs => 1.0 / SPACES_IN_A_TAB,
            _ => SPACES_IN_A_TAB,
        };
        let depth = (real.len() as f64 + (indent.len() as f64 - written.len() as f64) * scale)
            .round() as usize;
        let filler = std::iter::repeat(if file_has_tabs { '\t' } else { ' ' });
        real.chars()
            .chain(filler)
            .take(depth)
            .chain(line[indent.len()..].chars())
            .collect()
    }
}
