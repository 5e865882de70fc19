//! Gitea.

mod threads;
pub(crate) mod webhook;

use async_trait::async_trait;
use deputy_core::diff::Side;
use deputy_core::settings::{ForgeSettings, Secret};
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
use deputy_http::{Client, Method};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::json::{Fields, open_pulls};
use crate::rest::{Rest, encode_path};
use crate::wire::{self, User};
use crate::{
    Comment, Features, Forge, InlineComment, OpenPull, Place, Proposal, PullRef, PullRequest,
    Result, State, Status, Suggestions,
};

pub(crate) struct Gitea {
    rest: Rest,
    web_url: String,
    token: Secret,
    login: OnceCell<String>,
}

impl Gitea {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let token = crate::token_of(settings)?;
        let authorization = (
            "authorization",
            Secret::new(format!("token {}", token.expose())),
        );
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

    async fn reviews(&self, pull: &PullRef) -> Result<Vec<Value>> {
        self.rest
            .list(&pull.path("pulls", "/reviews"), "limit=50")
            .await
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn features(&self) -> Features {
        Features {
            ranges: false,
            suggestions: Suggestions::None,
            batches: true,
            hides_html: true,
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

    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>> {
        Ok(open_pulls(
            &self
                .rest
                .list(
                    &format!("/repos/{}/pulls", beside.repository),
                    "state=open&limit=50",
                )
                .await?,
            "/number",
            "/head/sha",
        ))
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            self.login().await?,
            self.token.expose(),
        ))
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        let login = self.login().await?;
        // Neither list of comments has pages.
        let top_level: Vec<Value> = self.rest.get(&pull.path("issues", "/comments")).await?;
        let mut inline: Vec<Value> = Vec::new();
        for review in self
            .reviews(pull)
            .await?
            .iter()
            .filter(|review| review["state"] != "PENDING" && review["comments_count"] != 0)
        {
            inline.extend(
                self.rest
                    .get::<Vec<Value>>(&pull.path(
                        "pulls",
                        &format!("/reviews/{}/comments", review.text("/id")),
                    ))
                    .await?,
            );
        }
        inline.sort_by_key(|comment| comment.number("/id"));
        let inline = inline.iter().map(|comment| {
            let place = Place::new(
                comment.text("/path"),
                comment.number("/original_position"),
                comment.number("/position"),
            );
            // A thread is whatever stands on one line.
            Comment {
                thread: format!("{place:?}"),
                place: Some(place),
                is_resolved: comment["resolver"].is_object(),
                ..wire::comment(comment, login)
            }
        });
        Ok(top_level
            .iter()
            .map(|comment| wire::comment(comment, login))
            .chain(inline)
            .collect())
    }

    async fn issue(&self, pull: &PullRef, number: u64) -> Result<Option<Ticket>> {
        wire::issue(&self.rest, &self.web_url, pull, number).await
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        head: &str,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        // A call that broke off leaves its comments pending, and the next review would publish them too.
        let login = self.login().await?;
        for leftover in
            self.reviews(pull).await?.iter().filter(|review| {
                review["state"] == "PENDING" && wire::comment(review, login).is_own
            })
        {
            self.rest
                .send(
                    Method::DELETE,
                    &pull.path("pulls", &format!("/reviews/{}", leftover.text("/id"))),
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
            State::Blocked => "failure",
        };
        wire::post_status(&self.rest, pull, head, state, &status.description)
            .await
            .map(|()| None)
    }

    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String> {
        Ok(format!(
            "{}/{}/pulls/{}",
            self.web_url,
            pull.repository,
            wire::propose(&self.rest, pull, proposal).await?
        ))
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
