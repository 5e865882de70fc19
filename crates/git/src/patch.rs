//! Changed files as a diff, which can be applied to a working tree or pushed as a commit.

use std::collections::BTreeMap;

use deputy_core::settings::NetworkSettings;

use crate::clone::{TRANSFER_TIMEOUT, with_network};
use crate::command::Git;
use crate::scratch::Scratch;
use crate::{GitError, Remote, Repository, Result};

const AUTHOR: [(&str, &str); 2] = [
    ("user.name", "Diff Deputy"),
    ("user.email", "deputy@noreply.invalid"),
];

/// Its objects are kept apart from the repository's, which must outlive it.
pub struct Patch {
    /// For `git apply`.
    pub diff: Vec<u8>,
    pub tree: String,
    base: String,
    git: Git,
    scratch: Scratch,
}

impl Repository {
    /// A temporary one with no commits. Also returns a tree for each set of files.
    pub fn holding<const N: usize>(
        trees: [BTreeMap<String, Vec<u8>>; N],
    ) -> Result<(Self, [String; N])> {
        let scratch = Scratch::new()?;
        let git = Git::new(scratch.path()).env("GIT_DIR", scratch.path());
        git.text(&["init", "--bare", "--quiet", "--template="])?;
        let mut ids = [const { String::new() }; N];
        for (id, files) in ids.iter_mut().zip(&trees) {
            git.text(&["read-tree", "--empty"])?;
            *id = write_tree(&git, &scratch, files, &BTreeMap::new())?;
        }
        Ok((
            Self {
                git,
                scratch: Some(scratch),
            },
            ids,
        ))
    }
}

/// Lays the files over the index.
fn write_tree(
    git: &Git,
    scratch: &Scratch,
    files: &BTreeMap<String, Vec<u8>>,
    modes: &BTreeMap<String, u32>,
) -> Result<String> {
    let content = scratch.path().join("content");
    for (path, bytes) in files {
        std::fs::write(&content, bytes)?;
        let blob = git.text(&[
            "hash-object",
            "-w",
            "--no-filters",
            "--",
            &content.to_string_lossy(),
        ])?;
        git.text(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("{:o},{blob},{path}", modes.get(path).unwrap_or(&0o100_644)),
        ])?;
    }
    git.text(&["write-tree"])
}

impl Patch {
    pub fn new(
        repository: &Repository,
        base: &str,
        files: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Self> {
        let scratch = Scratch::new()?;
        let git = repository.git.writing_to(&scratch)?;
        let modes: BTreeMap<String, u32> = repository
            .entries(base)?
            .into_iter()
            .map(|entry| (entry.path, entry.mode))
            .collect();
        git.text(&["read-tree", base])?;
        let tree = write_tree(&git, &scratch, files, &modes)?;
        let diff = git.bytes(&[
            "diff-tree",
            "-p",
            "--binary",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            base,
            &tree,
        ])?;
        Ok(Self {
            diff,
            tree,
            base: base.to_owned(),
            git,
            scratch,
        })
    }

    /// To the working tree: all of it, or nothing.
    pub fn apply(&self) -> Result<()> {
        let file = self.scratch.path().join("patch");
        std::fs::write(&file, &self.diff)?;
        self.git
            .text(&["apply", "--whitespace=nowarn", &file.to_string_lossy()])
            .map(drop)
    }

    /// Only ever creates the branch. The same patch makes the same commit, so this is safe to repeat.
    pub async fn push(
        &self,
        remote: &Remote,
        branch: &str,
        message: &str,
        network: &NetworkSettings,
    ) -> Result<()> {
        let date = self
            .git
            .text_async(&["show", "--no-patch", "--format=%cI", &self.base])
            .await?;
        let git = AUTHOR
            .into_iter()
            .fold(self.git.clone(), |git, (key, value)| git.config(key, value))
            .env("GIT_AUTHOR_DATE", &date)
            .env("GIT_COMMITTER_DATE", &date);
        let commit = git
            .text_async(&["commit-tree", "-p", &self.base, "-m", message, &self.tree])
            .await?;
        let (must_be_new, refspec) = (
            format!("--force-with-lease=refs/heads/{branch}:"),
            format!("{commit}:refs/heads/{branch}"),
        );
        let (online, arguments) = (
            with_network(git, remote, network)?,
            ["push", "--quiet", &must_be_new, "--", &remote.url, &refspec],
        );
        let too_slow = |_| GitError::Failed {
            action: "push".to_owned(),
            detail: "it took too long".to_owned(),
        };
        tokio::time::timeout(TRANSFER_TIMEOUT, online.text_async(&arguments))
            .await
            .map_err(too_slow)?
            .map(drop)
    }
}
