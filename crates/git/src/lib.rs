//! Reads repositories through the `git` program, with no hooks, filters or user configuration.
//!
//! Text leaves this crate as `Text`, with its secrets masked. Only a repair gets files as they are.
//! Everything but cloning blocks, so async callers use a blocking thread.

mod blobs;
mod change;
mod checkout;
mod clone;
mod command;
mod history;
mod limits;
mod local;
mod patch;
mod repository;
mod scratch;
mod turns;

pub use blobs::{Blob, BlobReader};
pub use checkout::{Checkout, is_safe_path};
pub use clone::{Branches, PullClone, Remote, clone_pull_request};
pub use command::version;
pub use history::{Commit, Origin};
pub use local::LocalChange;
pub use patch::Patch;
pub use repository::{Entry, Repository, TreeEntry};
pub use scratch::remove_abandoned_clones;
pub use turns::Turns;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git cannot be run ({0}). Install git 2.31 or later and put it on PATH")]
    NotInstalled(std::io::Error),
    /// The caller named something that is not there.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    OverLimit(String),
    #[error("the two branches share no history, so there is no change to review")]
    NoMergeBase,
    #[error("git {action} failed: {detail}")]
    Failed { action: String, detail: String },
    #[error("a temporary folder or a pipe to git failed: {0}")]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, GitError>;

impl GitError {
    /// The server could not be reached or was overloaded. git has no exit status for that.
    pub fn is_outage(&self) -> bool {
        const SIGNS: [&str; 8] = [
            "returned error: 5",
            "returned error: 429",
            "Failed to connect",
            "Could not resolve",
            "too slow",
            "early EOF",
            "Empty reply",
            "Connection reset",
        ];
        matches!(self, Self::Failed { detail, .. } if SIGNS.iter().any(|sign| detail.contains(sign)))
    }
}
