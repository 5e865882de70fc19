//! Builds cases from history: blame what a fix changed to find the commit that brought the bug in.

use std::collections::HashSet;
use std::sync::LazyLock;

use deputy_core::diff::{Change, FileDiff, FileStatus, Side};
use deputy_core::file_kind::{extension, file_name, is_documentation, is_test};
use deputy_core::settings::PathPatterns;
use deputy_core::text::shorten;
use deputy_git::{Commit, GitError, Origin, Repository};
use regex::Regex;

use crate::{Case, Fault};

const DAY: i64 = 24 * 60 * 60;
/// A larger fix is a rewrite, and says little about any one line.
const LARGEST_FIX_LINES: u32 = 30;
const LARGEST_FIX_FILES: usize = 3;
/// What held for longer was more likely overtaken than wrong.
const LONGEST_BUG_LIFE: i64 = 365 * DAY;
/// A change counts as clean once it has stood for this long.
const PROBATION: i64 = 60 * DAY;
const SMALLEST_CLEAN_LINES: u32 = 8;
const MOST_COMMITS: usize = 20_000;
const NOT_CODE: [&str; 17] = [
    "", "json", "yml", "yaml", "toml", "cfg", "ini", "xml", "txt", "lock", "mod", "sum", "work",
    "css", "html", "svg", "snap",
];

pub struct Mining {
    /// What the cases call the repository.
    pub name: String,
    pub head: String,
    pub since: Option<String>,
    pub bugs: usize,
    pub clean: usize,
    /// Of a case's change.
    pub max_lines: u32,
}

/// The cases with bugs, most recently fixed first, and then the clean ones.
pub fn mine(repository: &Repository, mining: &Mining) -> Result<Vec<Case>, GitError> {
    let miner = Miner { repository, mining };
    let mut log = repository.log(&mining.head, mining.since.as_deref(), MOST_COMMITS)?;
    let now = log.first().map_or(0, |newest| newest.time);
    log.retain(|commit| commit.parents.len() == 1);

    let (mut faulty, mut clean): (Vec<Case>, Vec<Case>) = (Vec::new(), Vec::new());
    // Going back in time, every fix of a commit is met before the commit itself.
    let mut suspects: HashSet<String> = HashSet::new();
    for commit in &log {
        if faulty.len() >= mining.bugs && clean.len() >= mining.clean {
            break;
        }
        let is_fix = says_fix(commit.subject());
        let may_be_clean = clean.len() < mining.clean
            && now - commit.time >= PROBATION
            && !suspects.contains(&commit.id);
        if !is_fix && !may_be_clean {
            continue;
        }
        // A partial copy may lack the files of some commits.
        let Ok(change) = miner.change(commit) else {
            continue;
        };
        if !is_fix {
            clean.extend(
                miner
                    .has_stood(commit, &change)
                    .then(|| miner.case(commit, Vec::new())),
            );
            continue;
        }
        let origins = miner.origins(commit, &change);
        suspects.extend(origins.iter().map(|origin| origin.commit.clone()));
        if let Some((culprit, fault)) = miner.culprit(commit, &change, &origins) {
            let has_room = faulty.len() < mining.bugs;
            match faulty.iter_mut().find(|case| case.head == culprit.id) {
                Some(case) => case.expected.get_or_insert_default().push(fault),
                None => faulty.extend(has_room.then(|| miner.case(&culprit, vec![fault]))),
            }
        }
    }
    faulty.append(&mut clean);
    Ok(faulty)
}

struct Miner<'a> {
    repository: &'a Repository,
    mining: &'a Mining,
}

impl Miner<'_> {
    fn change(&self, commit: &Commit) -> Result<Change, GitError> {
        self.repository
            .change(&commit.parents[0], &commit.id, &PathPatterns::new(&[]))
    }

    fn case(&self, commit: &Commit, expected: Vec<Fault>) -> Case {
        Case {
            id: format!("{}-{}", file_name(&self.mining.name), &commit.id[..10]),
            repo: self.mining.name.clone(),
            base: commit.parents[0].clone(),
            head: commit.id.clone(),
            title: commit.subject().to_owned(),
            description: without_trailers(commit.body()),
            expected: Some(expected),
            ..Case::default()
        }
    }

    /// Who wrote the lines that a fix mends. Empty for a fix that is too large to tell.
    fn origins(&self, fix: &Commit, change: &Change) -> Vec<Origin> {
        let files: Vec<&FileDiff> = code_files(change).collect();
        if files.len() > LARGEST_FIX_FILES
            || files.iter().map(|file| file.changed_lines()).sum::<u32>() > LARGEST_FIX_LINES
        {
            return Vec::new();
        }
        let removes = files
            .iter()
            .any(|file| code_lines(file, Side::Old).next().is_some());
        let blame = |file: &&FileDiff| {
            let lines: Vec<u32> = if removes {
                code_lines(file, Side::Old).collect()
            } else {
                around_insertions(file)
            };
            (!lines.is_empty()).then(|| {
                self.repository
                    .blame(&fix.parents[0], &file.old_path, &lines)
                    .ok()
            })?
        };
        files.iter().filter_map(blame).flatten().collect()
    }

    /// A case is clear if one small commit wrote every mended line, not long before.
    fn culprit(
        &self,
        fix: &Commit,
        mending: &Change,
        origins: &[Origin],
    ) -> Option<(Commit, Fault)> {
        let first = origins
            .first()
            .filter(|first| origins.iter().all(|origin| origin.commit == first.commit))?;
        let culprit = self.repository.log(&first.commit, None, 1).ok()?.pop()?;
        if culprit.parents.len() != 1 || fix.time - culprit.time > LONGEST_BUG_LIFE {
            return None;
        }
        let change = self
            .change(&culprit)
            .ok()
            .filter(|change| change.changed_lines() <= self.mining.max_lines)?;
        change
            .file(&first.path)?
            .changed(Side::New)
            .find(|line| *line == first.line)?;
        let nearby = origins.iter().filter(|origin| {
            origin.path == first.path && origin.line.abs_diff(first.line) <= LARGEST_FIX_LINES
        });
        let fault = Fault {
            text: format!(
                "A later commit mended it: {}\n\n{}",
                shorten(&without_trailers(&fix.message), 1200),
                shorten(&code_files(mending).map(patch).collect::<String>(), 5000)
            ),
            path: Some(first.path.clone()),
            line: Some(first.line),
            end_line: nearby.map(|origin| origin.line).max(),
            category: Some("bug".to_owned()),
            fixed_by: Some(fix.id.clone()),
        };
        Some((culprit, fault))
    }

    /// Whether every line of code that a commit wrote is still there, untouched.
    fn has_stood(&self, commit: &Commit, change: &Change) -> bool {
        let written: usize = code_files(change)
            .map(|file| code_lines(file, Side::New).count())
            .sum();
        let stands = |file: &FileDiff| {
            let before = self
                .repository
                .blame(&commit.id, &file.path, &[])
                .unwrap_or_default();
            let now = self
                .repository
                .blame(&self.mining.head, &file.path, &[])
                .unwrap_or_default();
            let own = |origins: &[Origin]| {
                origins
                    .iter()
                    .filter(|origin| origin.commit == commit.id)
                    .count()
            };
            !now.is_empty() && own(&now) >= own(&before)
        };
        written >= SMALLEST_CLEAN_LINES as usize
            && change.changed_lines() <= self.mining.max_lines
            && code_files(change).all(stands)
    }
}

fn says_fix(subject: &str) -> bool {
    static FIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(fix(e[sd])?|bug(fix)?|hotfix|regression|crash(es)?|panics?)\b")
            .expect("a valid pattern")
    });
    static CHORE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(typos?|spelling|docs?|docstrings?|readme|comments?|changelog|tests?|flaky|lint(er|ing)?|formatting|style|ci|build|deps|bump|typing|mypy|warnings?|revert)\b").expect("a valid pattern")
    });
    FIX.is_match(subject) && !CHORE.is_match(subject)
}

fn code_files(change: &Change) -> impl Iterator<Item = &FileDiff> {
    change.files.iter().filter(|file| {
        file.status != FileStatus::Deleted
            && !is_test(&file.path)
            && !is_documentation(&file.path)
            && !NOT_CODE.contains(&extension(&file.path))
    })
}

/// The changed lines that are not blank, comments, imports or mere brackets.
fn code_lines(file: &FileDiff, side: Side) -> impl Iterator<Item = u32> {
    file.changed(side).filter(move |number| {
        let line = file.text(side).line(*number).unwrap_or_default().trim();
        line.contains(char::is_alphanumeric)
            && !["//", "# ", "/*", "* ", "import ", "from ", "use "]
                .iter()
                .any(|start| line.starts_with(start))
    })
}

/// Where a fix only adds, whoever wrote the lines on both sides left it out.
fn around_insertions(file: &FileDiff) -> Vec<u32> {
    let added: HashSet<u32> = code_lines(file, Side::New).collect();
    let runs: Vec<_> = file
        .rows()
        .chunk_by(|a, b| a.is_changed() == b.is_changed())
        .collect();
    let is_insertion = |at: &usize| {
        runs[*at]
            .iter()
            .any(|row| row.new.is_some_and(|line| added.contains(&line)))
    };
    let neighbours = |at: usize| {
        Some([
            runs[at.checked_sub(1)?].last()?.old?,
            runs.get(at + 1)?.first()?.old?,
        ])
    };
    (0..runs.len())
        .filter(is_insertion)
        .filter_map(neighbours)
        .flatten()
        .collect()
}

fn patch(file: &FileDiff) -> String {
    let hunks = file.hunks().iter().map(|hunk| {
        let lines = file.rows()[hunk.clone()].iter().map(|row| {
            let sign = match (row.old, row.new) {
                (None, _) => '+',
                (_, None) => '-',
                _ => ' ',
            };
            format!("{sign}{}\n", file.row_text(*row))
        });
        format!("@@ {}\n{}", file.path, lines.collect::<String>())
    });
    hunks.collect()
}

/// Trailers name people, and say nothing of the change.
fn without_trailers(message: &str) -> String {
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| key.to_lowercase().ends_with("-by"))
    };
    message
        .lines()
        .filter(|line| !is_trailer(line))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned()
}
