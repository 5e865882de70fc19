//! The tools that read git objects of the change's two ends.

use std::collections::BTreeSet;
use std::fmt::Write;

use deputy_core::diff::FileDiff;
use deputy_core::file_kind::{file_name, is_documentation, is_test, skip_by_path};
use deputy_core::settings::PathPatterns;
use deputy_core::text::{Text, shorten};
use deputy_git::{GitError, TreeEntry};
use deputy_index::Place;
use regex::RegexBuilder;

use super::{Outcome, Toolbox};
use crate::checks;

const USUAL_LINES: u32 = 200;
const MOST_MATCHES: usize = 60;
const MOST_MATCHES_IN_A_FILE: usize = 12;
const LONGEST_LINE: usize = 300;
const SEARCH_HITS: usize = 6;

impl Toolbox {
    pub(super) fn read_file(
        &self,
        path: &str,
        first: Option<u32>,
        last: Option<u32>,
        before: bool,
    ) -> Outcome {
        let path = tidy(path);
        let Some(text) = self.text(path, before)? else {
            return self.list_folder(path);
        };
        let first = first.unwrap_or(1).max(1);
        if first > text.line_count() {
            return Err(format!("{path} has only {} lines.", text.line_count()));
        }
        let last = last
            .filter(|last| *last >= first)
            .unwrap_or(first + USUAL_LINES - 1);
        Ok(format!(
            "{path} ({} lines)\n{}",
            text.line_count(),
            numbered_lines(&text, first, last)
        ))
    }

    fn list_folder(&self, path: &str) -> Outcome {
        let files = self.files()?;
        let prefix = if path.is_empty() {
            String::new()
        } else {
            format!("{path}/")
        };
        let inside = files
            .iter()
            .filter_map(|file| file.path.strip_prefix(&prefix)?.split_inclusive('/').next());
        let entries: Vec<&str> = inside.collect::<BTreeSet<_>>().into_iter().collect();
        if !entries.is_empty() {
            return Ok(entries.join("\n"));
        }
        let namesakes: Vec<&str> = files
            .iter()
            .map(|file| file.path.as_str())
            .filter(|other| *other != path && file_name(other) == file_name(path))
            .take(5)
            .collect();
        let hint = if namesakes.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", namesakes.join(", "))
        };
        Err(format!(
            "this version of the repository has no text file at that path.{hint}"
        ))
    }

    /// Searches masked text, so that no pattern can probe for a secret.
    pub(super) fn grep(&self, pattern: &str, within: Option<&str>) -> Outcome {
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern)
                .multi_line(true)
                .crlf(true)
                .size_limit(1 << 22)
                .build()
        };
        // `total(` is meant as it is written.
        let pattern = compile(pattern)
            .or_else(|_| compile(&regex::escape(pattern)))
            .map_err(|_| "the pattern is too long.")?;
        let within = within
            .map(tidy)
            .filter(|within| !within.is_empty())
            .map(|within| PathPatterns::lenient([within]));
        let is_wanted = |file: &&TreeEntry| {
            within.as_ref().map_or_else(
                || skip_by_path(&file.path).is_none(),
                |within| within.matching(&file.path).is_some(),
            )
        };
        let mut files: Vec<&TreeEntry> = self.files()?.iter().filter(is_wanted).collect();
        if files.is_empty() {
            return Err("no file matches `path`.".to_owned());
        }
        files.sort_by_cached_key(|file| (is_documentation(&file.path), is_test(&file.path)));

        let mut blobs = self.subject.repository.blobs().map_err(unreadable)?;
        let (mut found, mut shown) = (String::new(), 0);
        for file in files {
            let Some(text) = blobs
                .read(&file.blob)
                .map_err(unreadable)?
                .into_text()
                .filter(|text| pattern.is_match(text.as_str()))
            else {
                continue;
            };
            if shown >= MOST_MATCHES {
                return Ok(found + "[More files match. Narrow the pattern or the path.]");
            }
            let mut matches = text
                .lines(1, u32::MAX)
                .filter(|(_, line)| pattern.is_match(line));
            for (number, line) in matches.by_ref().take(if within.is_some() {
                MOST_MATCHES
            } else {
                MOST_MATCHES_IN_A_FILE
            }) {
                let _ = writeln!(
                    found,
                    "{}:{number}: {}",
                    file.path,
                    shorten(line.trim(), LONGEST_LINE)
                );
                shown += 1;
            }
            if let more @ 1.. = matches.count() {
                let _ = writeln!(found, "[{more} more in {}]", file.path);
            }
        }
        Ok(found)
    }

    pub(super) fn find_definition(&self, name: &str) -> Outcome {
        match &self.codebase.index.definitions(name)[..] {
            [] => Ok("The index has no definition of that name. It may come from a library, or be made at run time; try grep.".to_owned()),
            places => self.show(places, 0, (USUAL_LINES / places.len() as u32).min(120)),
        }
    }

    pub(super) fn find_references(&self, name: &str) -> Outcome {
        let places = self.codebase.index.references(name);
        if places.is_empty() {
            return Ok("The index has no use of that name. It misses uses by string or reflection; try grep.".to_owned());
        }
        let shown = &places[..places.len().min(MOST_MATCHES / 2)];
        Ok(format!(
            "{} of {} uses.\n{}",
            shown.len(),
            places.len(),
            self.show(shown, if places.len() > 12 { 0 } else { 3 }, 7)?
        ))
    }

    pub(super) fn search(&self, query: &str, documentation: bool) -> Outcome {
        self.show(
            &self.codebase.index.search(
                query,
                self.codebase.search().vectors,
                documentation,
                SEARCH_HITS,
            )?,
            0,
            30,
        )
    }

    pub fn leads(&self, report: &str) -> (Vec<String>, Vec<(String, u32, u32)>) {
        let (index, vectors) = (&self.codebase.index, self.codebase.search().vectors);
        let files: Vec<String> = index
            .locate(report, vectors, 8)
            .0
            .into_iter()
            .map(|file| file.path)
            .collect();
        let hits = index.search(report, vectors, false, 60).unwrap_or_default();
        let best_in = |path: &String| {
            hits.iter()
                .filter(|hit| hit.path == *path)
                .take(2)
                .map(|hit| (hit.path.clone(), hit.first_line, hit.last_line))
                .collect::<Vec<_>>()
        };
        let places = files.iter().take(4).flat_map(best_in).collect();
        (files, places)
    }

    pub(super) fn check_file(&self, path: &str) -> Outcome {
        let path = tidy(path);
        let text = self
            .text(path, false)?
            .ok_or("there is no text file at that path.")?;
        let findings = checks::of_file(&FileDiff::added(path, text), &self.subject.settings, false);
        Ok(findings
            .iter()
            .map(|finding| format!("{}: {}\n", finding.location(), finding.description))
            .collect())
    }

    fn show(&self, places: &[Place], around: u32, most_lines: u32) -> Outcome {
        let mut blobs = self.subject.repository.blobs().map_err(unreadable)?;
        let mut shown = String::new();
        for place in places {
            let text = blobs
                .read(&place.blob)
                .map_err(unreadable)?
                .into_text()
                .unwrap_or_default();
            let (first, last) = (
                place.first_line.saturating_sub(around),
                place.last_line + around,
            );
            let note = if place.is_guess {
                " (matched by name only)"
            } else {
                ""
            };
            let _ = write!(
                shown,
                "{}{note}\n{}",
                place.path,
                numbered_lines(&text, first, last.min(first + most_lines - 1))
            );
            if last >= first + most_lines {
                let _ = writeln!(shown, "[goes on to line {last}]");
            }
        }
        Ok(shown)
    }

    fn text(&self, path: &str, before: bool) -> Result<Option<Text>, String> {
        if self.ignored.matching(path).is_some() {
            return Err("the settings keep that path from reviewers.".to_owned());
        }
        let Self { subject, .. } = self;
        subject
            .repository
            .read_file(
                if before {
                    &subject.merge_base
                } else {
                    &subject.head
                },
                path,
            )
            .map_err(unreadable)
    }

    fn files(&self) -> Result<&[TreeEntry], String> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let mut files = self
            .subject
            .repository
            .files(&self.subject.head)
            .map_err(unreadable)?;
        files.retain(|file| self.ignored.matching(&file.path).is_none());
        Ok(self.files.get_or_init(|| files))
    }
}

fn tidy(path: &str) -> &str {
    if path == "." {
        ""
    } else {
        path.trim_start_matches("./").trim_matches('/')
    }
}

pub fn numbered_lines(text: &Text, first: u32, last: u32) -> String {
    text.lines(first, last)
        .map(|(number, line)| format!("{number} | {}\n", shorten(line, LONGEST_LINE)))
        .collect()
}

/// Git's own words can name folders of the server.
fn unreadable(error: GitError) -> String {
    tracing::warn!(%error, "a tool could not read the repository");
    "the repository could not be read.".to_owned()
}
