//! Gitea.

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
use crate::wire::{self, Comment, User};
use crate::{
    Features, Forge, ForgeError, InlineComment, OwnComment, PullRef, PullRequest, Result, State,
    Status,
};

pub(crate) const DIALECT: Dialect = Dialect {
    signature_header: "x-gitea-signature",
    signature_prefix: "",
    event_header: "x-gitea-event",
    delivery_header: "x-gitea-delivery",
    trigger,
};

fn trigger(action: &str, payload: &Value) -> Option<Trigger> {
    // A draft is only a prefix on the title, and the server's owner chooses which.
    let left_draft = || {
        let (old, new) = (
            payload["changes"]["title"]["from"].as_str()?,
            payload["pull_request"]["title"].as_str()?,
        );
        let had_prefix = old.ends_with(new)
            || ["wip:", "[wip]"]
                .iter()
                .any(|prefix| old.to_lowercase().starts_with(prefix));
        (had_prefix && payload["pull_request"]["draft"] != true).then_some(Trigger::Ready)
    };
    match action {
        "opened" => Some(Trigger::Opened),
        "reopened" => Some(Trigger::Reopened),
        "synchronized" => Some(Trigger::Pushed),
        "edited" if payload["changes"]["ref"].is_object() => Some(Trigger::Retargeted),
        "edited" => left_draft(),
        _ => None,
    }
}

pub(crate) struct Gitea {
    rest: Rest,
    web_url: String,
    token: Secret,
    login: OnceCell<String>,
}

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    comment: Comment,
    state: String,
}

impl Gitea {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let Some(ForgeAuth::Token(token)) = settings.auth() else {
            return Err(ForgeError::Settings("Gitea needs a `token`".to_owned()));
        };
        let authorization = Secret::new(format!("token {}", token.expose()));
        Ok(Self {
            rest: Rest {
                client: client.clone(),
                base: settings.api_url(),
                headers: &[],
                authorization,
            },
            web_url: settings.web_url().to_owned(),
            token: token.clone(),
            login: OnceCell::new(),
        })
    }

    async fn login(&self) -> Result<&str> {
        let fetch = async || self.rest.get::<User>("/user").await.map(|user| user.login);
        self.login.get_or_try_init(fetch).await.map(String::as_str)
    }

    async fn own_reviews(&self, pull: &PullRef) -> Result<Vec<Review>> {
        let login = self.login().await?;
        let mut reviews: Vec<Review> = self
            .rest
            .list(&pull.path("pulls", "/reviews"), "limit=50")
            .await?;
        reviews.retain(|review| review.comment.is_by(login));
        Ok(reviews)
    }
}

#[async_trait]
impl Forge for Gitea {
    fn features(&self) -> Features {
        Features {
            ranges: false,
            suggestions: false,
            longest_comment: 65_535,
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
        wire::pull_request(&self.rest, pull).await
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            self.login().await?,
            self.token.expose(),
        ))
    }

    async fn own_comments(&self, pull: &PullRef) -> Result<Vec<OwnComment>> {
        let login = self.login().await?;
        // Neither list of comments has pages.
        let mut comments: Vec<OwnComment> = wire::own(
            self.rest.get(&pull.path("issues", "/comments")).await?,
            login,
            false,
        )
        .collect();
        for review in self
            .own_reviews(pull)
            .await?
            .iter()
            .filter(|review| review.state != "PENDING")
        {
            let path = pull.path("pulls", &format!("/reviews/{}/comments", review.comment.id));
            comments.extend(wire::own(self.rest.get(&path).await?, login, true));
        }
        Ok(comments)
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        head: &str,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        // A call that broke off leaves its comments pending, and the next review would publish them too.
        for leftover in self
            .own_reviews(pull)
            .await?
            .iter()
            .filter(|review| review.state == "PENDING")
        {
            self.rest
                .send(
                    Method::DELETE,
                    &pull.path("pulls", &format!("/reviews/{}", leftover.comment.id)),
                    None,
                )
                .await?;
        }
        let anchored = comments.iter().map(|comment| {
            let position = if comment.side == Side::Old {
                "old_position"
            } else {
                "new_position"
            };
            json!({ "path": comment.path, position: comment.last_line, "body": comment.body })
        });
        let review = json!({ "event": "COMMENT", "commit_id": head, "body": body, "comments": anchored.collect::<Vec<_>>() });
        self.rest
            .write(Method::POST, &pull.path("pulls", "/reviews"), &review)
            .await
            .map(drop)
    }

    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()> {
        wire::put_comment(&self.rest, pull, existing, body).await
    }

    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        _handle: Option<&str>,
    ) -> Result<Option<String>> {
        let state = match status.state {
            State::Running => "pending",
            State::Complete | State::Incomplete => "success",
            State::Degraded => "warning",
            State::Failed => "error",
        };
        wire::post_status(&self.rest, pull, head, state, &status.description)
            .await
            .map(|()| None)
    }

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String {
        format!(
            "{}/{}/src/commit/{commit}/{}#L{line}",
            self.web_url,
            pull.repository,
            encode_path(path)
        )
    }
}
