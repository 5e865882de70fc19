//! Code hosts behind one small trait, and everything that we say on them.
//!
//! Every URL is built from the operator's settings. None is taken from a payload or an answer.

mod error;
mod gitea;
mod github;
mod markers;
mod publish;
mod render;
mod rest;
mod webhook;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use deputy_core::diff::Side;
use deputy_core::settings::{ForgeKind, ForgeSettings, PullFacts};
use deputy_git::Remote;
pub use error::{ForgeError, Result};
pub use markers::{Posted, ReviewedHead};
pub use publish::{Publication, read_posted};
use serde::{Deserialize, Serialize};
pub use webhook::{Delivery, Event, Trigger, WebhookError, is_repository_name, read_webhook};

#[async_trait]
pub trait Forge: Send + Sync {
    fn features(&self) -> Features;

    /// Says who we are there, for `deputy doctor`.
    async fn check(&self) -> Result<String>;

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest>;

    async fn remote(&self, pull: &PullRef) -> Result<Remote>;

    /// What our own account has posted. Nobody else's comments may be returned.
    async fn own_comments(&self, pull: &PullRef) -> Result<Vec<OwnComment>>;

    /// Posts all of the comments as one review, or none of them.
    async fn post_review(
        &self,
        pull: &PullRef,
        head: &str,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<()>;

    /// Posts a top-level comment, or replaces the text of one.
    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()>;

    /// May return a handle, to be passed in when the same head's status changes again.
    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        handle: Option<&str>,
    ) -> Result<Option<String>>;

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String;
}

/// Checks the settings, but sends nothing.
pub fn connect(settings: &ForgeSettings, client: &deputy_http::Client) -> Result<Arc<dyn Forge>> {
    Ok(match settings.kind {
        ForgeKind::Github => Arc::new(github::GitHub::new(settings, client)?),
        ForgeKind::Gitea => Arc::new(gitea::Gitea::new(settings, client)?),
    })
}

#[derive(Debug, Clone, Copy)]
pub struct Features {
    /// A comment can span lines.
    pub ranges: bool,
    /// A fix can be applied with one click.
    pub suggestions: bool,
    pub longest_comment: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRef {
    /// As `owner/name`.
    pub repository: String,
    pub number: u64,
    /// The GitHub App installation that the webhook came through.
    pub installation: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct PullRequest {
    pub title: String,
    pub description: String,
    pub author: String,
    pub open: bool,
    pub draft: bool,
    pub from_fork: bool,
    /// The forge says that the author belongs to the project.
    pub by_member: bool,
    pub head: String,
    /// Where the target repository keeps the head, which is the only place for a fork's.
    pub head_ref: String,
    pub source_branch: String,
    pub target_branch: String,
    pub default_branch: String,
}

impl PullRequest {
    pub fn facts(&self) -> PullFacts<'_> {
        PullFacts {
            draft: self.draft,
            author: &self.author,
            source_branch: &self.source_branch,
            target_branch: &self.target_branch,
        }
    }
}

#[derive(Debug, Clone)]
pub struct OwnComment {
    pub id: String,
    pub body: String,
    pub inline: bool,
}

#[derive(Debug, Clone)]
pub struct InlineComment {
    pub path: String,
    pub side: Side,
    pub first_line: u32,
    pub last_line: u32,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub state: State,
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    Complete,
    /// Less than a whole review, by choice or because the head moved on.
    Incomplete,
    /// Some configured part failed, and the rest ran.
    Degraded,
    Failed,
}

/// What the check or status is called.
const STATUS_NAME: &str = "Diff Deputy";
