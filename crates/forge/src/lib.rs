//! Code hosts behind one small trait, and everything that we say on them.
//!
//! Every URL is built from the operator's settings. None is taken from a payload or an answer.

mod address;
mod bitbucket;
mod bitbucket_dc;
mod checkout;
mod comment;
mod error;
mod gitea;
mod github;
mod gitlab;
mod issues;
mod json;
mod markers;
mod publish;
mod render;
mod rest;
mod webhook;
mod wire;

use std::sync::Arc;

pub use address::read_pull_url;
use async_trait::async_trait;
pub use checkout::Source;
pub use comment::{Comment, InlineComment, Person, Place, Votes};
use deputy_core::settings::{ForgeAuth, ForgeKind, ForgeSettings, PullFacts, Secret};
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
pub use error::{ForgeError, Result};
pub use github::manifest as github_app;
pub use issues::linked_issues;
pub use markers::{Posted, ReviewedHead, Said};
pub use publish::{Publication, read_posted};
pub use render::markdown;
pub use render::repair::{self, RepairReply};
pub use render::reply::{self, Reply};
use serde::{Deserialize, Serialize};
pub use webhook::{Delivery, Event, Trigger, WebhookError, is_repository_name, read_webhook};

#[async_trait]
pub trait Forge: Threads {
    /// They can depend on the server's version.
    async fn features(&self) -> Features;

    /// Says who we are there, for `deputy doctor`.
    async fn check(&self) -> Result<String>;

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest>;

    /// Those in the same repository.
    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>>;

    async fn remote(&self, pull: &PullRef) -> Result<Remote>;

    /// Every comment. Those of one thread are in the order in which they were made.
    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>>;

    /// One of the repository's own issues. `None` if the number is a pull request's.
    async fn issue(&self, pull: &PullRef, number: u64) -> Result<Option<Ticket>>;

    /// Posts all of the comments as one review, or none of them. Without `batches`, there is one.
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

    /// Opens another pull request in the same repository, and returns its address.
    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String>;

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String;
}

/// What a conversation needs. `comment` is always one that `Forge::comments` returned.
#[async_trait]
pub trait Threads: Send + Sync {
    /// What follows the `@` when people mention us.
    async fn handles(&self) -> Result<Vec<String>>;

    /// `Denied` if we may not ask.
    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool>;

    /// In the comment's thread, or below it where there is none.
    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()>;

    /// Replaces the text of an inline comment of ours.
    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()>;

    /// Returns false where threads cannot be resolved.
    async fn resolve(&self, pull: &PullRef, comment: &Comment) -> Result<bool>;

    /// Shows that we have seen a comment. Returns false where there are no reactions.
    async fn acknowledge(&self, pull: &PullRef, comment: &Comment) -> Result<bool>;

    async fn votes(&self, _pull: &PullRef, comment: &Comment) -> Result<Votes> {
        Ok(comment.votes)
    }
}

/// Checks the settings, but sends nothing.
pub fn connect(settings: &ForgeSettings, client: &deputy_http::Client) -> Result<Arc<dyn Forge>> {
    Ok(match settings.kind {
        ForgeKind::Github => Arc::new(github::GitHub::new(settings, client)?),
        ForgeKind::Gitea => Arc::new(gitea::Gitea::new(settings, client)?),
        ForgeKind::Gitlab => Arc::new(gitlab::GitLab::new(settings, client)?),
        ForgeKind::Bitbucket => Arc::new(bitbucket::Bitbucket::new(settings, client)?),
        ForgeKind::BitbucketDc => Arc::new(bitbucket_dc::DataCenter::new(settings, client)?),
    })
}

fn token_of(settings: &ForgeSettings) -> Result<&Secret> {
    match settings.auth() {
        Some(ForgeAuth::Token(token)) => Ok(token),
        _ => Err(ForgeError::Settings(
            "this forge needs a `token`".to_owned(),
        )),
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Features {
    /// A comment can span lines.
    pub ranges: bool,
    pub suggestions: Suggestions,
    /// One request can post several comments.
    pub batches: bool,
    /// Otherwise an HTML comment would show as text.
    pub hides_html: bool,
    pub longest_comment: usize,
}

/// How a fix is offered for one click.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suggestions {
    None,
    /// It replaces the comment's lines.
    OfTheAnchor,
    /// Its fence says how many lines it replaces.
    Counted,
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
    pub author: Person,
    pub open: bool,
    pub draft: bool,
    pub from_fork: bool,
    /// The forge says that the author belongs to the project.
    pub by_member: bool,
    /// People outside the project can read the repository.
    pub is_public: bool,
    pub head: String,
    pub head_ref: String,
    /// The fork that has `head_ref`, where the target repository does not.
    pub head_repository: Option<String>,
    pub source_branch: String,
    pub target_branch: String,
    pub default_branch: String,
}

impl PullRequest {
    pub fn facts(&self) -> PullFacts<'_> {
        PullFacts {
            draft: self.draft,
            author: &self.author.name,
            source_branch: &self.source_branch,
            target_branch: &self.target_branch,
        }
    }
}

#[derive(Debug, Clone)]
pub struct OpenPull {
    pub number: u64,
    pub head: String,
    pub draft: bool,
}

/// A pull request of our own, from a branch that we have pushed.
#[derive(Debug, Clone, Copy)]
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub target: &'a str,
    pub title: &'a str,
    pub body: &'a str,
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
    /// The merge gate is closed.
    Blocked,
}

/// What the check or status is called.
const STATUS_NAME: &str = "Diff Deputy";
const STATUS_KEY: &str = "diff-deputy";
