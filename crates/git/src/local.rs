//! A repository on the user's own machine, or in a CI job.

use std::path::Path;
use std::process::Command;

use crate::command::Git;
use crate::scratch::Scratch;
use crate::{GitError, Repository, Result};

const USUAL_DEFAULT_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// The two ends of a local change, and what the author said about it.
#[derive(Debug, Clone)]
pub struct LocalChange {
    pub merge_base: String,
    /// A commit, or the tree that was made of the working tree.
    pub head: String,
    /// The commit whose settings apply: the default branch's, or else the base.
    pub settings_commit: String,
    pub commit_messages: Vec<String>,
}

impl Repository {
    pub fn open(directory: &Path) -> Result<Self> {
        let not_a_repository = |detail: &str| {
            GitError::Usage(format!(
                "{} is not a git repository ({detail}). Run this inside one, or pass --repo DIR",
                directory.display()
            ))
        };
        if !directory.is_dir() {
            return Err(not_a_repository("no such folder"));
        }
        let git = Git::new(directory);
        let git = users_own_settings(directory)
            .into_iter()
            .fold(git, |git, (key, value)| git.config(key, value));
        match git.text(&["rev-parse", "--git-dir"]) {
            Ok(_) => Ok(Self { git, scratch: None }),
            Err(GitError::Failed { detail, .. }) => Err(not_a_repository(&detail)),
            Err(error) => Err(error),
        }
    }

    /// Names this repository among others on the machine. Its worktrees share the name.
    pub fn identity(&self) -> Result<String> {
        self.git
            .text(&["rev-parse", "--path-format=absolute", "--git-common-dir"])
    }

    /// The branch that is checked out, if one is.
    pub fn current_branch(&self) -> Result<Option<String>> {
        self.git
            .answer(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    /// The path of `origin`, such as `acme/shop`.
    pub fn origin_name(&self) -> Result<Option<String>> {
        let url = self.git.answer(&["config", "--get", "remote.origin.url"])?;
        Ok(url.and_then(|url| {
            let (_, path) = url
                .split_once("://")
                .map_or(url.split_once(':'), |(_, rest)| rest.split_once('/'))?;
            Some(path.trim_matches('/').trim_end_matches(".git").to_owned())
        }))
    }

    /// Gives a CI job's checkout its history and the target branch, whose ref it returns.
    /// This is the one call that writes to a repository.
    pub fn complete_checkout(&self, target: &str) -> Result<String> {
        let own = format!("refs/remotes/origin/{target}");
        if self.find_commit(&own)?.is_some()
            && self.git.text(&["rev-parse", "--is-shallow-repository"])? != "true"
        {
            return Ok(own);
        }
        let (head, branch) = (self.commit("HEAD")?, format!("+refs/heads/{target}:{own}"));
        self.git.text(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--depth=2147483647",
            "origin",
            &branch,
            &head,
        ])?;
        Ok(own)
    }

    /// The commit that a user named.
    pub fn commit(&self, revision: &str) -> Result<String> {
        self.find_commit(revision)?.ok_or_else(|| {
            GitError::Usage(match revision {
                "HEAD" => "this repository has no commit yet. Make one first".to_owned(),
                _ => format!("`{revision}` is not a commit in this repository. Check the name, or fetch it first"),
            })
        })
    }

    /// `base` defaults to the default branch, and `head` to the working tree.
    pub fn local_change(&mut self, base: Option<&str>, head: Option<&str>) -> Result<LocalChange> {
        let head_commit = self.commit(head.unwrap_or("HEAD"))?;
        let default_branch = self.default_branch()?;
        let base = match base {
            Some(base) => self.commit(base)?,
            None => default_branch.clone().ok_or_else(|| {
                GitError::Usage(
                    "this repository has no default branch to compare with. Pass --base REV"
                        .to_owned(),
                )
            })?,
        };
        let merge_base = self
            .merge_base(&base, &head_commit)
            .map_err(|error| match error {
                GitError::NoMergeBase => GitError::Usage(format!(
                    "{error}. In a shallow clone, run `git fetch --unshallow`"
                )),
                other => other,
            })?;
        Ok(LocalChange {
            commit_messages: self.messages(&merge_base, &head_commit)?,
            head: if head.is_some() {
                head_commit
            } else {
                self.working_tree()?
            },
            settings_commit: default_branch.unwrap_or(base),
            merge_base,
        })
    }

    fn default_branch(&self) -> Result<Option<String>> {
        let in_folder =
            |folder: &'static str| USUAL_DEFAULT_BRANCHES.map(|name| format!("{folder}/{name}"));
        let candidates = [
            &["refs/remotes/origin/HEAD".to_owned()][..],
            &in_folder("refs/remotes/origin"),
            &in_folder("refs/heads"),
        ]
        .concat();
        let mut arguments = vec!["for-each-ref", "--format=%(refname) %(objectname)"];
        arguments.extend(candidates.iter().map(String::as_str));
        let listing = self.git.text(&arguments)?;
        let existing: Vec<(&str, &str)> = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        Ok(candidates
            .iter()
            .find_map(|candidate| existing.iter().find(|(name, _)| name == candidate))
            .map(|(_, commit)| (*commit).to_owned()))
    }

    /// Makes a tree of the working tree, new files included. Its index and objects go to a
    /// temporary folder. A bare repository has only its `HEAD`.
    pub fn working_tree(&mut self) -> Result<String> {
        if self.git.text(&["rev-parse", "--is-inside-work-tree"])? != "true" {
            return self.commit("HEAD");
        }
        let scratch = Scratch::new()?;
        let (mut git, index) = (self.git.writing_to(&scratch)?, scratch.path().join("index"));
        // The copy spares git from reading unchanged files. Git trusts it only as far as its date.
        let own_index = self.git.path_of("index")?;
        if let Ok(modified) = own_index
            .metadata()
            .and_then(|metadata| metadata.modified())
        {
            std::fs::copy(&own_index, &index)?;
            std::fs::File::open(&index)?.set_modified(modified)?;
        }

        let filters = self
            .git
            .answer(&["config", "--name-only", "--get-regexp", r"^filter\."])?;
        for key in filters.unwrap_or_default().lines() {
            git = git.config(key, "");
        }
        git.text(&["add", "--all"])?;
        let tree = git.text(&["write-tree"])?;
        (self.git, self.scratch) = (git, Some(scratch));
        Ok(tree)
    }
}

/// The few settings that say which files are the user's work, and which repositories they trust.
fn users_own_settings(directory: &Path) -> Vec<(String, String)> {
    let output = Command::new("git")
        .current_dir(directory)
        .args([
            "config",
            "-z",
            "--show-scope",
            "--get-regexp",
            r"^(safe\.directory|core\.excludesfile|core\.autocrlf)$",
        ])
        .output();
    let listing = output
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let fields: Vec<&str> = listing.split('\0').collect();
    fields
        .as_chunks::<2>()
        .0
        .iter()
        .filter_map(|[scope, setting]| Some((*scope, setting.split_once('\n')?)))
        // A repository cannot vouch for itself.
        .filter(|(scope, (key, _))| {
            *key != "safe.directory" || !matches!(*scope, "local" | "worktree")
        })
        .map(|(_, (key, value))| (key.to_owned(), value.to_owned()))
        .collect()
}
