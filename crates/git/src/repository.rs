//! Commits and trees of one repository.

use deputy_core::file_kind::MAX_FILE_BYTES;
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

/// A file, a link or a submodule.
#[derive(Debug, Clone)]
pub struct Entry {
    pub path: String,
    pub id: String,
    pub(crate) mode: u32,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.mode >> 9 == 0o100
    }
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

    /// With links and submodules.
    pub fn entries(&self, tree: &str) -> Result<Vec<Entry>> {
        self.list_entries(&["ls-tree", "-r", "-z", "--full-tree", tree])
    }

    /// A blob with its secrets, for editing. `None` if it is too large or missing.
    pub fn unmasked(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.blobs()?.read_bytes(blob, MAX_FILE_BYTES)?.ok())
    }

    fn list(&self, arguments: &[&str]) -> Result<Vec<TreeEntry>> {
        let files = self
            .list_entries(arguments)?
            .into_iter()
            .filter(Entry::is_file);
        Ok(files
            .map(|entry| TreeEntry {
                path: entry.path,
                blob: entry.id,
            })
            .collect())
    }

    fn list_entries(&self, arguments: &[&str]) -> Result<Vec<Entry>> {
        let listing = self.git.bytes(arguments)?;
        let parse = |record: &str| {
            let (facts, path) = record.split_once('\t')?;
            Some(Entry {
                path: path.to_owned(),
                id: facts.rsplit(' ').next()?.to_owned(),
                mode: u32::from_str_radix(facts.get(..6)?, 8).ok()?,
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
