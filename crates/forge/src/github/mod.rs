//! GitHub and GitHub Enterprise Server, as an App or with a token.

mod app;

use app::App;
use async_trait::async_trait;
use deputy_core::diff::Side;
use deputy_core::settings::{ForgeAuth, ForgeSettings, Secret};
use deputy_git::Remote;
use deputy_http::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::rest::{Rest, encode_path};
use crate::webhook::{Dialect, Trigger};
use crate::wire::{self, User};
use crate::{
    Features, Forge, ForgeError, InlineComment, OwnComment, PullRef, PullRequest, Result,
    STATUS_NAME, State, Status,
};

const HEADERS: &[(&str, &str)] = &[
    ("accept", "application/vnd.github+json"),
    ("x-github-api-version", "2022-11-28"),
];

pub(crate) const DIALECT: Dialect = Dialect {
    signature_header: "x-hub-signature-256",
    signature_prefix: "sha256=",
    event_header: "x-github-event",
    delivery_header: "x-github-delivery",
    trigger,
};

fn trigger(action: &str, payload: &Value) -> Option<Trigger> {
    match action {
        "opened" => Some(Trigger::Opened),
        "reopened" => Some(Trigger::Reopened),
        "ready_for_review" => Some(Trigger::Ready),
        "synchronize" => Some(Trigger::Pushed),
        "edited" if payload["changes"]["base"].is_object() => Some(Trigger::Retargeted),
        _ => None,
    }
}

pub(crate) struct GitHub {
    client: Client,
    api_url: String,
    web_url: String,
    identity: Identity,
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
            login: OnceCell::new(),
        })
    }

    fn rest(&self, bearer: &Secret) -> Rest {
        Rest {
            client: self.client.clone(),
            base: self.api_url.clone(),
            headers: HEADERS,
            authorization: Secret::new(format!("Bearer {}", bearer.expose())),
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
            Identity::Token(token) => Ok(self.rest(token).get::<User>("/user").await?.login),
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
            State::Failed => Some("failure"),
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
    fn features(&self) -> Features {
        Features {
            ranges: true,
            suggestions: true,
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

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            "x-access-token",
            self.token(pull).await?.expose(),
        ))
    }

    async fn own_comments(&self, pull: &PullRef) -> Result<Vec<OwnComment>> {
        let login = self.login().await?;
        self.authorized(pull, |rest| async move {
            let top_level = rest
                .list(&pull.path("issues", "/comments"), "per_page=100")
                .await?;
            let inline = rest
                .list(&pull.path("pulls", "/comments"), "per_page=100")
                .await?;
            Ok(wire::own(top_level, login, false)
                .chain(wire::own(inline, login, true))
                .collect())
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
        };
        self.authorized(pull, |rest| async move {
            wire::post_status(&rest, pull, head, state, &status.description).await
        })
        .await
        .map(|()| None)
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
