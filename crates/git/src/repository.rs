//! Commits and trees of one repository.

use deputy_core::secrets;
use deputy_core::text::Text;

use crate::command::Git;
use crate::scratch::Scratch;
use crate::{BlobReader, GitError, Result};

pub struct Repository {
    pub(crate) git: Git,
    /// Holds the clone, or the snapshot of a working tree, for as long as it is read.
    pub(crate) scratch: Option<Scratch>,
}

/// A regular file. Links and submodules are never listed, so none can be followed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub path: String,
    pub blob: String,
}

impl Repository {
    /// The full id of a commit, or `None` if the name means nothing here.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        self.git.answer(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    pub fn empty_tree(&self) -> Result<String> {
        self.git.text(&["hash-object", "-t", "tree", "--stdin"])
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        self.git
            .answer(&["merge-base", one, other])?
            .ok_or(GitError::NoMergeBase)
    }

    /// Every file of a commit or tree.
    pub fn files(&self, tree: &str) -> Result<Vec<TreeEntry>> {
        self.list(&["ls-tree", "-r", "-z", "--full-tree", tree])
    }

    /// The files in the root folder.
    pub fn top_level_files(&self, tree: &str) -> Result<Vec<TreeEntry>> {
        self.list(&["ls-tree", "-z", "--full-tree", tree])
    }

    fn list(&self, arguments: &[&str]) -> Result<Vec<TreeEntry>> {
        let listing = self.git.bytes(arguments)?;
        let parse = |record: &str| {
            let (facts, path) = record.split_once('\t')?;
            let blob = facts.strip_prefix("100")?.rsplit(' ').next()?;
            Some(TreeEntry {
                path: path.to_owned(),
                blob: blob.to_owned(),
            })
        };
        Ok(String::from_utf8_lossy(&listing)
            .split('\0')
            .filter_map(parse)
            .collect())
    }

    pub fn blobs(&self) -> Result<BlobReader> {
        BlobReader::start(&self.git)
    }

    /// One text file. To read many, use `blobs`.
    pub fn read_file(&self, tree: &str, path: &str) -> Result<Option<Text>> {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) || path.contains('\0') {
            return Ok(None);
        }
        match self
            .list(&["ls-tree", "-z", "--full-tree", tree, "--", path])?
            .first()
        {
            Some(entry) => Ok(self.blobs()?.read(&entry.blob)?.into_text()),
            None => Ok(None),
        }
    }

    /// The messages of the newest commits that `head` adds to `base`, oldest first.
    pub fn messages(&self, base: &str, head: &str) -> Result<Vec<String>> {
        let log = self.git.text(&[
            "rev-list",
            "--no-merges",
            "--reverse",
            "--max-count=30",
            "--format=%x00%B%x00",
            &format!("{base}..{head}"),
        ])?;
        Ok(log
            .split('\0')
            .skip(1)
            .step_by(2)
            .map(|message| secrets::mask(message.trim()).into_owned())
            .collect())
    }
}
