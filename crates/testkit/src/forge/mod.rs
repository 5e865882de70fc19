//! A stateful forge of any kind, with one repository and one pull request.

pub(crate) mod api;
mod app;
mod bitbucket;
mod bitbucket_dc;
mod diff;
mod git_http;
mod gitea;
mod github;
mod gitlab;
mod webhook;

use std::sync::{Arc, Mutex, MutexGuard};

pub use app::private_key;
use serde_json::Value;
use tempfile::TempDir;
pub use webhook::Webhook;

use crate::Repo;
use crate::repo::git;

pub const REPOSITORY: &str = "acme/shop";
pub const EMAIL: &str = "deputy@example.com";
/// Everyone else can only read.
const WRITERS: [&str; 3] = ["deputy", "author", "maintainer"];
pub const TOKEN: &str = "forge-token-for-tests";
pub const WEBHOOK_SECRET: &str = "webhook-secret-for-tests";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHubApp,
    GitHubToken,
    Gitea,
    /// Below `/gitlab`, with the project in a subgroup.
    GitLab,
    /// With an API token.
    Bitbucket,
    /// With a repository's access token, which has no user.
    BitbucketToken,
    /// Below `/bitbucket`.
    DataCenter,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::GitHubApp,
        Self::GitHubToken,
        Self::Gitea,
        Self::GitLab,
        Self::Bitbucket,
        Self::BitbucketToken,
        Self::DataCenter,
    ];
    /// One of each product.
    pub const EACH: [Self; 5] = [
        Self::GitHubApp,
        Self::Gitea,
        Self::GitLab,
        Self::Bitbucket,
        Self::DataCenter,
    ];

    pub fn is_bitbucket_cloud(self) -> bool {
        matches!(self, Self::Bitbucket | Self::BitbucketToken)
    }

    /// The web's root, the API's root below that, and the repository's path for git.
    fn paths(self) -> [&'static str; 3] {
        match self {
            Self::GitHubApp | Self::GitHubToken => ["", "/api/v3/", "acme/shop.git"],
            Self::Gitea => ["", "/api/v1/", "acme/shop.git"],
            Self::GitLab => ["/gitlab", "/api/v4/", "acme/team/shop.git"],
            Self::Bitbucket | Self::BitbucketToken => ["", "/2.0/", "acme/shop.git"],
            Self::DataCenter => ["/bitbucket", "/rest/", "scm/acme/shop.git"],
        }
    }

    pub fn bot(self) -> &'static str {
        if self == Self::GitHubApp {
            "diff-deputy[bot]"
        } else {
            "deputy"
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// The rest is for inline comments.
    pub review: u64,
    pub path: String,
    pub first_line: u64,
    pub line: u64,
    pub old_side: bool,
    /// The comment that it answers.
    pub parent: Option<u64>,
    pub resolved: bool,
    /// How often it was edited.
    pub version: u64,
    /// By GitHub's names.
    pub reactions: Vec<&'static str>,
}

#[derive(Debug, Clone)]
pub struct Review {
    pub id: u64,
    pub commit: String,
    pub pending: bool,
}

/// Makes the next requests that contain `request` fail.
#[derive(Debug, Clone, Default)]
pub struct Fault {
    /// Matched against "METHOD path body".
    pub request: String,
    pub status: u16,
    pub times: usize,
    /// The request takes effect, and fails all the same.
    pub after_storing: bool,
    pub retry_after: Option<u32>,
    /// How long the failure keeps the caller waiting.
    pub delay: std::time::Duration,
    /// How many such requests succeed first.
    pub skip: usize,
}

pub struct State {
    kind: Kind,
    folder: TempDir,
    pub title: String,
    pub description: String,
    pub author: String,
    pub draft: bool,
    pub open: bool,
    pub merged: bool,
    /// Of the one pull request. A test can make it another.
    pub number: u64,
    /// The bot may write code, which on GitHub also lets it resolve threads.
    pub may_resolve: bool,
    pub from_fork: bool,
    pub is_private: bool,
    /// Bitbucket Data Center's.
    pub version: &'static str,
    /// GitHub's token is a workflow's.
    pub in_workflow: bool,
    /// Each number, title and text.
    pub issues: Vec<(u64, &'static str, &'static str)>,
    pub target: String,
    pub comments: Vec<Comment>,
    pub inline: Vec<Comment>,
    pub reviews: Vec<Review>,
    /// Each commit and state that was set, in order. Check runs count too.
    pub statuses: Vec<(String, String)>,
    check_runs: Vec<String>,
    pub installation_tokens: Vec<String>,
    /// Of an App that is being created.
    pub manifest: Option<Value>,
    /// The source and the target branch of each pull request that the bot has opened.
    pub proposals: Vec<(String, String)>,
    pub faults: Vec<Fault>,
    /// "METHOD path", and when it came.
    pub requests: Vec<(String, std::time::Instant)>,
    next_id: u64,
}

impl State {
    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.folder.path().join(self.kind.paths()[2]), arguments)
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "refs/hidden/head"])
    }

    pub fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub fn bot(&self) -> &'static str {
        if self.in_workflow {
            "github-actions[bot]"
        } else {
            self.kind.bot()
        }
    }

    /// Gives it an id, and files it with the inline comments if it has a path.
    pub fn add(&mut self, comment: Comment) -> Comment {
        let comment = Comment {
            id: self.new_id(),
            ..comment
        };
        if comment.path.is_empty() {
            &mut self.comments
        } else {
            &mut self.inline
        }
        .push(comment.clone());
        comment
    }

    pub fn comment(&mut self, id: &str) -> Option<&mut Comment> {
        self.comments
            .iter_mut()
            .chain(&mut self.inline)
            .find(|comment| comment.id.to_string() == id)
    }

    /// Oldest first.
    fn all_comments(&self) -> Vec<&Comment> {
        let mut all: Vec<&Comment> = self.comments.iter().chain(&self.inline).collect();
        all.sort_by_key(|comment| comment.id);
        all
    }

    fn own_comment(&self, body: &Value) -> Comment {
        Comment {
            author: self.bot().to_owned(),
            body: body.as_str().unwrap_or_default().to_owned(),
            ..Comment::default()
        }
    }

    /// Takes its place from the comment that it answers.
    fn add_reply(&mut self, parent: &str, reply: Comment) -> Option<Comment> {
        let parent = self.comment(parent)?.clone();
        Some(self.add(Comment {
            parent: Some(parent.id),
            path: parent.path,
            line: parent.line,
            first_line: parent.first_line,
            old_side: parent.old_side,
            ..reply
        }))
    }

    fn issue(&self, number: &str) -> Option<(u64, &str, &str)> {
        self.issues
            .iter()
            .copied()
            .find(|issue| issue.0.to_string() == number)
    }

    /// Both branches must be there, and have no pull request yet. Returns the new one's number.
    fn propose(&mut self, source: &Value, target: &Value, title: &Value) -> Option<u64> {
        let [source, target] = [source, target].map(|name| {
            name.as_str()
                .unwrap_or_default()
                .trim_start_matches("refs/heads/")
                .to_owned()
        });
        let exists = |name: &str| {
            name == "change" && !self.from_fork || !self.git(&["branch", "--list", name]).is_empty()
        };
        let is_new = exists(&source)
            && exists(&target)
            && title.is_string()
            && !self.proposals.contains(&(source.clone(), target.clone()));
        is_new.then(|| {
            self.proposals.push((source, target));
            self.number + self.proposals.len() as u64
        })
    }

    fn tip(&self) -> String {
        self.git(&["rev-parse", &self.target])
    }
}

pub struct FakeForge {
    pub url: String,
    pub kind: Kind,
    state: Arc<Mutex<State>>,
}

impl FakeForge {
    /// The pull request asks to merge the repository's current commit into `main`.
    pub fn hosting(kind: Kind, repo: &Repo) -> Self {
        let folder = tempfile::tempdir().unwrap();
        git(
            folder.path(),
            &["init", "--quiet", "--bare", kind.paths()[2]],
        );
        let state = Arc::new(Mutex::new(State {
            kind,
            folder,
            title: "Change the total".to_owned(),
            description: String::new(),
            author: "author".to_owned(),
            draft: false,
            open: true,
            merged: false,
            number: 1,
            may_resolve: true,
            from_fork: false,
            is_private: true,
            version: "9.4.0",
            in_workflow: false,
            issues: Vec::new(),
            target: "main".to_owned(),
            comments: Vec::new(),
            inline: Vec::new(),
            reviews: Vec::new(),
            statuses: Vec::new(),
            check_runs: Vec::new(),
            installation_tokens: Vec::new(),
            manifest: None,
            proposals: Vec::new(),
            faults: Vec::new(),
            requests: Vec::new(),
            next_id: 100,
        }));
        let forge = Self {
            url: crate::serve(
                axum::Router::new()
                    .fallback(api::handle)
                    .with_state(Arc::downgrade(&state)),
            ) + kind.paths()[0],
            kind,
            state,
        };
        forge.push(repo);
        forge
    }

    /// Where the forge has a ref for pull requests, the head exists only as that, as a fork's does.
    pub fn push(&self, repo: &Repo) {
        let (source, state) = (repo.path().to_str().unwrap(), self.state());
        let head = match self.kind {
            Kind::GitLab => "+HEAD:refs/merge-requests/1/head",
            Kind::Bitbucket | Kind::BitbucketToken => "+HEAD:refs/heads/change",
            // Its real ref lags until someone asks for the changes.
            Kind::DataCenter => "+HEAD:refs/hidden/pushed",
            _ => "+HEAD:refs/pull/1/head",
        };
        state.git(&[
            "fetch",
            "--quiet",
            source,
            "+refs/heads/*:refs/heads/*",
            "^refs/heads/change",
            "+HEAD:refs/hidden/head",
        ]);
        state.git(&["fetch", "--quiet", source, head]);
    }

    /// On GitHub, replaces the pull request with a new one for the same commits.
    pub fn open_another(&self) {
        let mut state = self.state();
        state.number += 1;
        (state.comments, state.inline) = Default::default();
        state.git(&[
            "update-ref",
            &format!("refs/pull/{}/head", state.number),
            "refs/hidden/head",
        ]);
    }

    /// Makes it a stranger's pull request from a fork.
    pub fn fork(&self) {
        let mut state = self.state();
        (state.from_fork, state.author) = (true, "stranger".to_owned());
        if self.kind.is_bitbucket_cloud() {
            git(
                state.folder.path(),
                &[
                    "clone",
                    "--quiet",
                    "--bare",
                    "acme/shop.git",
                    "stranger/shop.git",
                ],
            );
            state.git(&["update-ref", "-d", "refs/heads/change"]);
        }
    }

    pub fn pull_url(&self) -> String {
        self.url.clone()
            + match self.kind {
                Kind::GitHubApp | Kind::GitHubToken => "/acme/shop/pull/1",
                Kind::Gitea => "/acme/shop/pulls/1",
                Kind::GitLab => "/acme/team/shop/-/merge_requests/1",
                Kind::Bitbucket | Kind::BitbucketToken => "/acme/shop/pull-requests/1",
                Kind::DataCenter => "/projects/ACME/repos/shop/pull-requests/1/overview",
            }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, fault: Fault) {
        self.state().faults.push(fault);
    }

    /// The first comment of each thread on the diff.
    pub fn inline(&self) -> Vec<Comment> {
        self.state()
            .inline
            .iter()
            .filter(|comment| comment.parent.is_none())
            .cloned()
            .collect()
    }

    /// The bot's answers, oldest first.
    pub fn answers(&self) -> Vec<Comment> {
        self.state()
            .all_comments()
            .into_iter()
            .filter(|comment| {
                comment.body.contains("deputy:answer") && comment.author == self.kind.bot()
            })
            .cloned()
            .collect()
    }

    /// The bot's one summary.
    #[track_caller]
    pub fn summary(&self) -> String {
        let state = self.state();
        let comments: Vec<&Comment> = state
            .comments
            .iter()
            .filter(|comment| {
                comment.author == state.bot() && comment.body.contains("deputy:summary")
            })
            .collect();
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments[0].body.clone()
    }

    /// The states that the head's status went through.
    pub fn statuses(&self) -> Vec<String> {
        let state = self.state();
        let head = state.head();
        state
            .statuses
            .iter()
            .filter(|(commit, _)| *commit == head)
            .map(|(_, state)| state.clone())
            .collect()
    }

    pub fn settings(&self, name: &str) -> String {
        let credentials = match self.kind {
            Kind::GitHubApp => format!(
                "kind = 'github'\napp_id = {}\nprivate_key = '''{}'''",
                app::APP_ID,
                private_key()
            ),
            Kind::GitHubToken => format!("kind = 'github'\ntoken = '{TOKEN}'"),
            Kind::Gitea => format!("kind = 'gitea'\ntoken = '{TOKEN}'"),
            Kind::GitLab => format!("kind = 'gitlab'\ntoken = '{TOKEN}'"),
            Kind::Bitbucket => format!("kind = 'bitbucket'\nemail = '{EMAIL}'\ntoken = '{TOKEN}'"),
            Kind::BitbucketToken => format!("kind = 'bitbucket'\ntoken = '{TOKEN}'"),
            Kind::DataCenter => format!("kind = 'bitbucket-dc'\ntoken = '{TOKEN}'"),
        };
        format!(
            "[forges.{name}]\nurl = '{}/'\nwebhook_secret = '{WEBHOOK_SECRET}'\n{credentials}\n",
            self.url
        )
    }
}
