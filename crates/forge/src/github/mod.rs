//! GitHub and GitHub Enterprise Server, as an App or with a token.

mod app;
pub mod manifest;
mod threads;
pub(crate) mod webhook;

use app::App;
use async_trait::async_trait;
use deputy_core::diff::Side;
use deputy_core::settings::{ForgeAuth, ForgeSettings, Secret};
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
use deputy_http::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::json::{Fields, open_pulls};
use crate::rest::{Rest, encode_path};
use crate::wire::{self, User};
use crate::{
    Comment, Features, Forge, ForgeError, InlineComment, OpenPull, Place, Proposal, PullRef,
    PullRequest, Result, STATUS_NAME, State, Status, Suggestions,
};

const HEADERS: &[(&str, &str)] = &[
    ("accept", "application/vnd.github+json"),
    ("x-github-api-version", "2022-11-28"),
];

pub(crate) struct GitHub {
    client: Client,
    api_url: String,
    web_url: String,
    identity: Identity,
    account: Option<String>,
    login: OnceCell<String>,
}

enum Identity {
    Token(Secret),
    App(Box<App>),
}

#[derive(Deserialize)]
struct Numbered {
    id: u64,
}

#[derive(Deserialize)]
struct AppAccount {
    slug: String,
}

fn inline_comment(comment: &Value, login: &str) -> Comment {
    // An outdated comment has no line.
    let line = comment.number("/line");
    Comment {
        thread: comment
            .number("/in_reply_to_id")
            .map_or(comment.text("/id"), |first| first.to_string()),
        place: Some(
            Place::new(
                comment.text("/path"),
                line,
                line.filter(|_| comment["side"] != "LEFT"),
            )
            .starting_at(comment.number("/start_line")),
        ),
        ..wire::comment(comment, login)
    }
}

impl GitHub {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let identity = match settings.auth() {
            Some(ForgeAuth::Token(token)) => Identity::Token(token.clone()),
            Some(ForgeAuth::App { id, private_key }) => Identity::App(Box::new(App::new(
                id,
                private_key,
                settings.api_url(),
                client.clone(),
            )?)),
            None => {
                return Err(ForgeError::Settings(
                    "GitHub needs a `token`, or `app_id` and `private_key`".to_owned(),
                ));
            }
        };
        Ok(Self {
            client: client.clone(),
            api_url: settings.api_url(),
            web_url: settings.web_url().to_owned(),
            identity,
            account: settings.account.clone(),
            login: OnceCell::new(),
        })
    }

    fn rest(&self, bearer: &Secret) -> Rest {
        Rest {
            client: self.client.clone(),
            base: self.api_url.clone(),
            headers: HEADERS,
            authorization: (
                "authorization",
                Secret::new(format!("Bearer {}", bearer.expose())),
            ),
        }
    }

    /// A webhook set up on a repository, rather than on the App, names no installation.
    async fn installation(&self, app: &App, pull: &PullRef) -> Result<u64> {
        match pull.installation {
            Some(id) => Ok(id),
            None => Ok(self
                .rest(&app.jwt()?)
                .get::<Numbered>(&format!("/repos/{}/installation", pull.repository))
                .await?
                .id),
        }
    }

    async fn token(&self, pull: &PullRef) -> Result<Secret> {
        match &self.identity {
            Identity::Token(token) => Ok(token.clone()),
            Identity::App(app) => {
                app.installation_token(self.installation(app, pull).await?)
                    .await
            }
        }
    }

    /// Runs requests with the repository's token, and once more with a new one if it was revoked.
    async fn authorized<T, F: Future<Output = Result<T>>>(
        &self,
        pull: &PullRef,
        requests: impl Fn(Rest) -> F,
    ) -> Result<T> {
        let result = requests(self.rest(&self.token(pull).await?)).await;
        match (&result, &self.identity) {
            (Err(ForgeError::Denied { detail, .. }), Identity::App(app))
                if detail.starts_with("401") =>
            {
                app.forget_token(self.installation(app, pull).await?).await;
                requests(self.rest(&self.token(pull).await?)).await
            }
            _ => result,
        }
    }

    async fn write(
        &self,
        pull: &PullRef,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value> {
        let method = &method;
        self.authorized(pull, |rest| async move {
            rest.write(method.clone(), path, body).await
        })
        .await
    }

    async fn login(&self) -> Result<&str> {
        let fetch = async || match &self.identity {
            Identity::Token(token) => {
                match (self.rest(token).get::<User>("/user").await, &self.account) {
                    // An installation's token, as a workflow has, may not ask who it is.
                    (Err(ForgeError::Denied { detail, .. }), Some(account))
                        if detail.starts_with("403") =>
                    {
                        Ok(account.clone())
                    }
                    (user, _) => Ok(user?.login),
                }
            }
            Identity::App(app) => Ok(format!(
                "{}[bot]",
                self.rest(&app.jwt()?).get::<AppAccount>("/app").await?.slug
            )),
        };
        self.login.get_or_try_init(fetch).await.map(String::as_str)
    }

    async fn put_check_run(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        existing: Option<&str>,
    ) -> Result<Option<String>> {
        let mut run = json!({ "name": STATUS_NAME, "status": "in_progress", "output": { "title": status.description, "summary": status.description } });
        let conclusion = match status.state {
            State::Running => None,
            State::Complete => Some("success"),
            State::Incomplete | State::Degraded => Some("neutral"),
            State::Failed | State::Blocked => Some("failure"),
        };
        if let Some(conclusion) = conclusion {
            (run["status"], run["conclusion"]) = ("completed".into(), conclusion.into());
        }
        let path = format!("/repos/{}/check-runs", pull.repository);
        let stored = match existing {
            Some(id) => {
                self.write(pull, Method::PATCH, &format!("{path}/{id}"), &run)
                    .await?
            }
            None => {
                run["head_sha"] = head.into();
                self.write(pull, Method::POST, &path, &run).await?
            }
        };
        Ok(stored["id"].as_u64().map(|id| id.to_string()))
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn features(&self) -> Features {
        Features {
            ranges: true,
            suggestions: Suggestions::OfTheAnchor,
            batches: true,
            hides_html: true,
            longest_comment: 65_536,
        }
    }

    async fn check(&self) -> Result<String> {
        Ok(format!(
            "signed in to {} as {}",
            self.web_url,
            self.login().await?
        ))
    }

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest> {
        self.authorized(
            pull,
            |rest| async move { wire::pull_request(&rest, pull).await },
        )
        .await
    }

    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>> {
        let list = self.authorized(beside, |rest| async move {
            rest.list(
                &format!("/repos/{}/pulls", beside.repository),
                "state=open&per_page=100",
            )
            .await
        });
        Ok(open_pulls(&list.await?, "/number", "/head/sha"))
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            "x-access-token",
            self.token(pull).await?.expose(),
        ))
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        let login = self.login().await?;
        self.authorized(pull, |rest| async move {
            let top_level: Vec<Value> = rest
                .list(&pull.path("issues", "/comments"), "per_page=100")
                .await?;
            let inline: Vec<Value> = rest
                .list(&pull.path("pulls", "/comments"), "per_page=100")
                .await?;
            let mut inline: Vec<Comment> = inline
                .iter()
                .map(|comment| inline_comment(comment, login))
                .collect();
            if inline.iter().any(|comment| comment.is_own) {
                let threads = self.threads(&rest, pull).await?;
                inline.iter_mut().for_each(|comment| {
                    comment.is_resolved = threads
                        .iter()
                        .any(|thread| thread.is_resolved && thread.first_comment == comment.thread)
                });
            }
            Ok(top_level
                .iter()
                .map(|comment| wire::comment(comment, login))
                .chain(inline)
                .collect())
        })
        .await
    }

    async fn issue(&self, pull: &PullRef, number: u64) -> Result<Option<Ticket>> {
        self.authorized(pull, |rest| async move {
            wire::issue(&rest, &self.web_url, pull, number).await
        })
        .await
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        head: &str,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        let anchored = comments.iter().map(|comment| {
            let side = if comment.side == Side::Old { "LEFT" } else { "RIGHT" };
            let mut anchored = json!({ "path": comment.path, "line": comment.last_line, "side": side, "body": comment.body });
            if comment.first_line < comment.last_line {
                (anchored["start_line"], anchored["start_side"]) = (comment.first_line.into(), side.into());
            }
            anchored
        });
        let review = json!({ "event": "COMMENT", "commit_id": head, "body": body, "comments": anchored.collect::<Vec<_>>() });
        self.write(pull, Method::POST, &pull.path("pulls", "/reviews"), &review)
            .await
            .map(drop)
    }

    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()> {
        self.authorized(pull, |rest| async move {
            wire::put_comment(&rest, pull, existing, body).await
        })
        .await
    }

    /// Only an App can create check runs, and only with that permission.
    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        handle: Option<&str>,
    ) -> Result<Option<String>> {
        if matches!(self.identity, Identity::App(_)) {
            match self.put_check_run(pull, head, status, handle).await {
                Err(ForgeError::Denied { .. }) => {}
                result => return result,
            }
        }
        let state = match status.state {
            State::Running => "pending",
            State::Complete | State::Incomplete => "success",
            State::Degraded | State::Failed => "error",
            State::Blocked => "failure",
        };
        self.authorized(pull, |rest| async move {
            wire::post_status(&rest, pull, head, state, &status.description).await
        })
        .await
        .map(|()| None)
    }

    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String> {
        let number = self
            .authorized(pull, |rest| async move {
                wire::propose(&rest, pull, proposal).await
            })
            .await?;
        Ok(format!(
            "{}/{}/pull/{number}",
            self.web_url, pull.repository
        ))
    }

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String {
        format!(
            "{}/{}/blob/{commit}/{}#L{line}",
            self.web_url,
            pull.repository,
            encode_path(path)
        )
    }
}
