//! A stateful GitHub or Gitea with one repository, `acme/shop`, and one pull request.

mod api;
mod app;
mod git_http;
mod gitea;
mod github;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

pub use app::private_key;
use aws_lc_rs::hmac;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Repo;
use crate::repo::git;

pub const REPOSITORY: &str = "acme/shop";
pub const TOKEN: &str = "forge-token-for-tests";
pub const WEBHOOK_SECRET: &str = "webhook-secret-for-tests";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHubApp,
    GitHubToken,
    Gitea,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::GitHubApp, Self::GitHubToken, Self::Gitea];

    fn bot(self) -> &'static str {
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
}

pub struct State {
    kind: Kind,
    folder: TempDir,
    pub title: String,
    pub description: String,
    pub author: String,
    pub draft: bool,
    pub open: bool,
    pub from_fork: bool,
    pub target: String,
    pub comments: Vec<Comment>,
    pub inline: Vec<Comment>,
    pub reviews: Vec<Review>,
    /// Each commit and state that was set, in order. Check runs count too.
    pub statuses: Vec<(String, String)>,
    check_runs: Vec<String>,
    pub installation_tokens: Vec<String>,
    pub faults: Vec<Fault>,
    /// "METHOD path", and when it came.
    pub requests: Vec<(String, std::time::Instant)>,
    next_id: u64,
}

impl State {
    fn git(&self, arguments: &[&str]) -> String {
        git(
            &self.folder.path().join(format!("{REPOSITORY}.git")),
            arguments,
        )
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "refs/pull/1/head"])
    }

    pub fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    fn pull_request(&self) -> Value {
        // These addresses must never be followed.
        let repository = |name: &str| json!({ "full_name": name, "default_branch": "main", "clone_url": "http://127.0.0.1:1/elsewhere.git" });
        json!({
            "number": 1, "title": self.title, "body": self.description, "user": { "login": self.author }, "draft": self.draft,
            "author_association": (self.kind != Kind::Gitea).then_some(if self.author == "author" { "MEMBER" } else { "NONE" }),
            "state": if self.open { "open" } else { "closed" }, "url": "http://127.0.0.1:1/elsewhere",
            "head": { "ref": "change", "sha": self.head(), "repo": repository(if self.from_fork { "stranger/shop" } else { REPOSITORY }) },
            "base": { "ref": self.target, "sha": self.git(&["rev-parse", &self.target]), "repo": repository(REPOSITORY) },
        })
    }
}

pub struct FakeForge {
    pub url: String,
    pub kind: Kind,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Clone)]
pub struct Webhook {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl FakeForge {
    /// The pull request asks to merge the repository's current commit into `main`.
    pub fn hosting(kind: Kind, repo: &Repo) -> Self {
        let folder = tempfile::tempdir().unwrap();
        git(
            folder.path(),
            &["init", "--quiet", "--bare", &format!("{REPOSITORY}.git")],
        );
        let state = Arc::new(Mutex::new(State {
            kind,
            folder,
            title: "Change the total".to_owned(),
            description: String::new(),
            author: "author".to_owned(),
            draft: false,
            open: true,
            from_fork: false,
            target: "main".to_owned(),
            comments: Vec::new(),
            inline: Vec::new(),
            reviews: Vec::new(),
            statuses: Vec::new(),
            check_runs: Vec::new(),
            installation_tokens: Vec::new(),
            faults: Vec::new(),
            requests: Vec::new(),
            next_id: 100,
        }));
        let forge = Self {
            url: crate::serve(
                axum::Router::new()
                    .fallback(api::handle)
                    .with_state(Arc::downgrade(&state)),
            ),
            kind,
            state,
        };
        forge.push(repo);
        forge
    }

    /// The head exists only as the pull request's ref, as a fork's does.
    pub fn push(&self, repo: &Repo) {
        let source = repo.path().to_str().unwrap();
        self.state().git(&[
            "fetch",
            "--quiet",
            source,
            "+refs/heads/*:refs/heads/*",
            "^refs/heads/change",
            "+HEAD:refs/pull/1/head",
        ]);
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, fault: Fault) {
        self.state().faults.push(fault);
    }

    pub fn inline(&self) -> Vec<Comment> {
        self.state().inline.clone()
    }

    /// The bot's one top-level comment.
    #[track_caller]
    pub fn summary(&self) -> String {
        let comments: Vec<Comment> = self
            .state()
            .comments
            .iter()
            .filter(|comment| comment.author == self.kind.bot())
            .cloned()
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
        };
        format!(
            "[forges.{name}]\nurl = '{}/'\nwebhook_secret = '{WEBHOOK_SECRET}'\n{credentials}\n",
            self.url
        )
    }

    /// A new delivery about the pull request as it is now. Takes GitHub's name for the action.
    pub fn webhook(&self, action: &str) -> Webhook {
        let pull = self.state().pull_request();
        let mut payload = json!({ "action": action, "number": 1, "repository": pull["base"]["repo"], "pull_request": pull });
        match (self.kind, action) {
            (Kind::GitHubApp, _) => payload["installation"] = json!({ "id": app::INSTALLATION }),
            (Kind::Gitea, "synchronize") => payload["action"] = "synchronized".into(),
            (Kind::Gitea, "ready_for_review") => {
                (payload["action"], payload["changes"]) = (
                    "edited".into(),
                    json!({ "title": { "from": "WIP: Change the total" } }),
                )
            }
            _ => {}
        }
        self.signed("pull_request", payload.to_string())
    }

    pub fn signed(&self, event: &str, body: String) -> Webhook {
        static DELIVERIES: AtomicU32 = AtomicU32::new(0);
        let id = DELIVERIES.fetch_add(1, Ordering::Relaxed).to_string();
        let signature = hex::encode(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes()),
            body.as_bytes(),
        ));
        let headers = match self.kind {
            Kind::Gitea => vec![
                ("x-gitea-event", event.to_owned()),
                ("x-gitea-delivery", id),
                ("x-gitea-signature", signature),
            ],
            _ => vec![
                ("x-github-event", event.to_owned()),
                ("x-github-delivery", id),
                ("x-hub-signature-256", format!("sha256={signature}")),
            ],
        };
        Webhook { headers, body }
    }
}
