//! Ranks files for a bug report, by its words, its identifiers, and the paths and stack traces in it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use deputy_core::file_kind::{file_name, is_documentation, is_test};
use deputy_syntax::DefinitionKind;
use regex::Regex;
use serde::Serialize;

use crate::graph::Resolver;
use crate::semantic::Semantic;
use crate::{ChunkId, FileId, Index, TokenVectors, words};

const CHUNKS_READ: usize = 200;

static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w@./\\-]*\w\.[A-Za-z]\w*)(", line \d|:\d|\(\d)?"#).expect("a valid pattern")
});
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([`.]?)([A-Za-z_]\w{2,})([(`]?)").expect("a valid pattern"));

#[derive(Debug, Clone, Serialize)]
pub struct RankedFile {
    pub path: String,
    /// Comparable only within one answer.
    pub score: f32,
    pub reasons: Vec<&'static str>,
}

impl Index {
    /// Also returns a warning if one of the searches failed.
    pub fn locate(
        &self,
        report: &str,
        vectors: Option<&TokenVectors>,
        limit: usize,
    ) -> (Vec<RankedFile>, Option<String>) {
        let report = deputy_core::secrets::mask(report);
        // A report's first line is its title, and says the most.
        let query = format!(
            "{0}\n{0}\n{report}",
            report.trim_start().lines().next().unwrap_or_default()
        );
        let lexical = self.search_lexically(&query, CHUNKS_READ, &|_| true);
        let warning = lexical
            .as_ref()
            .err()
            .map(|error| format!("Lexical search failed: {error}."));
        let semantic = vectors
            .map(|vectors| Semantic::new(self, vectors).search(&query, CHUNKS_READ / 2, &|_| true))
            .unwrap_or_default();
        let signals = [
            (
                "shares words with the report",
                1.0,
                self.by_best_chunks(&lexical.unwrap_or_default()),
            ),
            ("is close in meaning", 0.4, self.by_best_chunks(&semantic)),
            (
                "defines a name in the report",
                0.5,
                self.by_identifiers(&report, &query),
            ),
            ("is named in the report", 0.8, self.by_paths(&report)),
            (
                "has a word of the report in its path",
                0.4,
                self.by_path_words(&query),
            ),
        ];
        let rank = |(file, indexed): (FileId, &crate::IndexedFile)| {
            let parts = signals
                .iter()
                .map(|(reason, weight, scores)| (*reason, weight * scores[file as usize]));
            // Faults are mended in the code that ships.
            let prior = match indexed.language {
                _ if is_test(&indexed.path) || is_documentation(&indexed.path) => 0.4,
                None => 0.7,
                Some(_) => 1.0,
            };
            let score = prior * parts.clone().map(|(_, score)| score).sum::<f32>();
            RankedFile {
                path: indexed.path.clone(),
                score,
                reasons: parts
                    .filter(|(_, part)| *part > 0.0 && *part * 8.0 >= score)
                    .map(|(reason, _)| reason)
                    .collect(),
            }
        };
        let mut ranked: Vec<RankedFile> = self
            .numbered_files()
            .map(rank)
            .filter(|file| file.score > 0.0)
            .collect();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranked.truncate(limit);
        (ranked, warning)
    }

    /// A file's best chunk counts in full, and each further one for less.
    fn by_best_chunks(&self, hits: &[(ChunkId, f32)]) -> Vec<f32> {
        let floor = hits.last().map_or(0.0, |(_, score)| score.max(0.0) * 0.8);
        let mut scores = vec![0.0; self.files.len()];
        let mut shares = vec![1.0; self.files.len()];
        for (chunk, score) in hits {
            scores[chunk.file as usize] += shares[chunk.file as usize] * (score - floor).max(0.0);
            shares[chunk.file as usize] *= 0.4;
        }
        scaled(scores)
    }

    fn by_identifiers(&self, report: &str, query: &str) -> Vec<f32> {
        let resolver = Resolver::new(self);
        let title = query.lines().next().unwrap_or_default();
        let looks_like_code = |found: &regex::Captures<'_>| {
            !found[1].is_empty()
                || !found[3].is_empty()
                || found[2].contains('_')
                || found[2][1..].contains(char::is_uppercase)
                || found[2].starts_with(char::is_uppercase) && title.contains(&found[2])
        };
        let names: BTreeSet<&str> = IDENTIFIER
            .captures_iter(report)
            .filter(looks_like_code)
            .filter_map(|found| Some(found.get(2)?.as_str()))
            .collect();
        let mut scores = vec![0.0; self.files.len()];
        for name in names {
            let definers = resolver.named(name).iter().filter(|symbol| {
                matches!(
                    self.definition(**symbol).kind,
                    DefinitionKind::Function | DefinitionKind::Class
                )
            });
            let files: BTreeSet<FileId> = definers
                .map(|symbol| symbol.file)
                .filter(|&file| !is_test(&self.file(file).path))
                .collect();
            let weight = if title.contains(name) { 2.0 } else { 1.0 };
            files
                .iter()
                .for_each(|&file| scores[file as usize] += weight / files.len() as f32);
        }
        scores
            .into_iter()
            .map(|sum: f32| sum / (sum + 1.5))
            .collect()
    }

    /// A path in a report comes from another machine, so only its end can match ours.
    fn by_paths(&self, report: &str) -> Vec<f32> {
        let mut mentions: Vec<(Vec<FileId>, bool)> = Vec::new();
        for found in PATH.captures_iter(report).take(500) {
            let written = found[1].replace('\\', "/");
            // `pkg.module.name` may name a module too.
            let as_module = written.replace('.', "/");
            let shared = |path: &str| {
                let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
                let as_file = path
                    .rsplit('/')
                    .zip(written.rsplit('/'))
                    .take_while(|(a, b)| a == b)
                    .count();
                let as_module = [
                    Some(as_module.as_str()),
                    as_module.rsplit_once('/').map(|(module, _)| module),
                ]
                .into_iter()
                .flatten();
                let mut dotted = as_module.filter(|module| {
                    module.contains('/')
                        && stem
                            .strip_suffix(module)
                            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
                });
                dotted
                    .next()
                    .map_or(as_file, |module| module.split('/').count())
            };
            let stem = |path: &'_ str| {
                file_name(path)
                    .split('.')
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            };
            let plausible = self
                .numbered_files()
                .filter(|(_, file)| written.contains(&stem(&file.path)));
            let matching: Vec<(FileId, usize)> = plausible
                .map(|(id, file)| (id, shared(&file.path)))
                .filter(|(_, parts)| *parts > 0)
                .collect();
            let most = matching.iter().map(|(_, parts)| *parts).max();
            mentions.extend(most.map(|most| {
                (
                    matching
                        .iter()
                        .filter(|(_, parts)| *parts == most)
                        .map(|(file, _)| *file)
                        .collect(),
                    found.get(2).is_some(),
                )
            }));
        }
        // The innermost frame is the likeliest. Python prints it last, and the others first.
        if report.contains("Traceback") || report.contains("\", line ") {
            mentions.reverse();
        }
        let mut scores = vec![0.0_f32; self.files.len()];
        let mut frame_weight = 1.0;
        for (files, is_frame) in mentions {
            let weight = if is_frame { frame_weight } else { 0.9 };
            if is_frame && scores[files[0] as usize] == 0.0 {
                frame_weight *= 0.75;
            }
            files.iter().for_each(|&file| {
                scores[file as usize] = scores[file as usize].max(weight / files.len() as f32)
            });
        }
        scores
    }

    fn by_path_words(&self, query: &str) -> Vec<f32> {
        let asked = self.corpus().weigh(query);
        let score = |file: &crate::IndexedFile| {
            let mut score = 0.0;
            for (part, weight) in file.path.rsplit('/').zip([1.0, 0.4]) {
                words::split(part.split('.').next().unwrap_or(part), |word| {
                    let found = asked
                        .binary_search_by(|asked| asked.text.as_str().cmp(word))
                        .ok()
                        .map(|at| &asked[at]);
                    score += found.map_or(0.0, |word| weight * word.rarity * word.emphasis);
                });
            }
            score
        };
        scaled(self.files.iter().map(score).collect())
    }
}

/// So that the best is 1.
fn scaled(mut scores: Vec<f32>) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.iter_mut().for_each(|score| *score /= best);
    scores
}
