//! Who changed what: the log, and blame.

use deputy_core::secrets;

use crate::{Repository, Result};

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// When it was committed, in Unix seconds.
    pub time: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn body(&self) -> &str {
        self.message[self.subject().len()..].trim()
    }
}

/// Where a line was first written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub commit: String,
    pub path: String,
    pub line: u32,
}

impl Repository {
    /// Newest first. `since` is any date that git reads.
    pub fn log(&self, head: &str, since: Option<&str>, most: usize) -> Result<Vec<Commit>> {
        let (most, since) = (
            format!("--max-count={most}"),
            since.map(|date| format!("--since={date}")),
        );
        let mut arguments = vec!["rev-list", "--format=%x00%H%x00%P%x00%ct%x00%B%x00", &most];
        arguments.extend(since.as_deref());
        arguments.extend(["--end-of-options", head]);
        let log = self.git.text(&arguments)?;
        let fields: Vec<&str> = log.split('\0').collect();
        let commits = fields
            .as_chunks::<5>()
            .0
            .iter()
            .map(|[_, id, parents, time, message]| Commit {
                id: (*id).to_owned(),
                parents: parents.split_whitespace().map(str::to_owned).collect(),
                time: time.parse().unwrap_or_default(),
                message: secrets::mask(message.trim()).into_owned(),
            });
        Ok(commits.collect())
    }

    /// The origins of these lines, or of all if none is named. Indenting or moving a line is not writing it.
    pub fn blame(&self, commit: &str, path: &str, lines: &[u32]) -> Result<Vec<Origin>> {
        let ranges: Vec<String> = lines
            .iter()
            .map(|line| format!("-L{line},{line}"))
            .collect();
        let mut arguments = vec![
            "blame",
            "--line-porcelain",
            "--no-textconv",
            "--ignore-revs-file=",
            "-w",
            "-M",
            "-C",
        ];
        arguments.extend(ranges.iter().map(String::as_str));
        arguments.extend([commit, "--", path]);
        let blame = self
            .git
            .clone()
            .config("core.quotePath", "false")
            .text(&arguments)?;
        let records = blame.split('\n').collect::<Vec<_>>();
        let origins = records
            .split_inclusive(|line| line.starts_with('\t'))
            .filter_map(|record| {
                let mut header = record.first()?.split(' ');
                Some(Origin {
                    commit: header.next()?.to_owned(),
                    line: header.next()?.parse().ok()?,
                    path: record
                        .iter()
                        .find_map(|line| line.strip_prefix("filename "))?
                        .to_owned(),
                })
            });
        Ok(origins.collect())
    }
}
