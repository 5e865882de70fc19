//! GitLab, hosted and self-managed.

mod position;
mod threads;
pub(crate) mod webhook;

use async_trait::async_trait;
use deputy_core::settings::ForgeSettings;
use deputy_core::text::shorten;
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
use deputy_http::{Client, Method};
use position::Version;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::json::{Fields, open_pulls};
use crate::rest::{Rest, encode_path};
use crate::{
    Comment, Features, Forge, ForgeError, InlineComment, OpenPull, Person, Proposal, PullRef,
    PullRequest, Result, STATUS_NAME, State, Status, Suggestions, issues,
};

const DEVELOPER: u64 = 30;

pub(crate) struct GitLab {
    rest: Rest,
    web_url: String,
    user: OnceCell<Person>,
}

fn project(pull: &PullRef, rest: &str) -> String {
    format!("/projects/{}{rest}", pull.repository.replace('/', "%2F"))
}

fn request(pull: &PullRef, rest: &str) -> String {
    project(pull, &format!("/merge_requests/{}{rest}", pull.number))
}

fn person(user: &Value) -> Person {
    let name = user.text("/username");
    // Access tokens act as users with names like `project_7_bot_ab12`.
    let is_token =
        (name.starts_with("project_") || name.starts_with("group_")) && name.contains("_bot");
    Person {
        id: user.text("/id"),
        is_bot: user.is("/bot") || is_token,
        name,
    }
}

impl GitLab {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let authorization = ("private-token", crate::token_of(settings)?.clone());
        Ok(Self {
            rest: Rest {
                client: client.clone(),
                base: settings.api_url(),
                headers: &[],
                authorization,
            },
            web_url: settings.web_url().to_owned(),
            user: OnceCell::new(),
        })
    }

    async fn user(&self) -> Result<&Person> {
        self.user
            .get_or_try_init(async || {
                let user: Value = self.rest.get("/user").await?;
                user.need("/username").map(|_| person(&user))
            })
            .await
    }

    async fn is_developer(&self, pull: &PullRef, user: &str) -> Result<bool> {
        match self
            .rest
            .get::<Value>(&project(pull, &format!("/members/all/{user}")))
            .await
        {
            Err(ForgeError::Denied { .. }) => Ok(false),
            member => Ok(member?.number("/access_level") >= Some(DEVELOPER)),
        }
    }

    async fn version(&self, pull: &PullRef, head: &str) -> Result<Version> {
        let refs = self.rest.get::<Value>(&request(pull, "")).await?["diff_refs"].take();
        if refs["head_sha"] == head {
            return Ok(Version {
                base: refs.need("/base_sha")?,
                start: refs.need("/start_sha")?,
                head: head.to_owned(),
            });
        }
        // `diff_refs` lags behind a new merge request or a push.
        let versions: Vec<Value> = self.rest.get(&request(pull, "/versions")).await?;
        let version = versions
            .iter()
            .find(|version| version["head_commit_sha"] == head)
            .unwrap_or(&Value::Null);
        Ok(Version {
            base: version.need("/base_commit_sha")?,
            start: version.need("/start_commit_sha")?,
            head: head.to_owned(),
        })
    }
}

#[async_trait]
impl Forge for GitLab {
    /// Draft notes would make a batch, but publishing them drops a faulty one without a word.
    async fn features(&self) -> Features {
        Features {
            ranges: true,
            suggestions: Suggestions::Counted,
            batches: false,
            hides_html: true,
            longest_comment: 1_000_000,
        }
    }

    async fn check(&self) -> Result<String> {
        Ok(format!(
            "signed in to {} as {}",
            self.web_url,
            self.user().await?.name
        ))
    }

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest> {
        let found: Value = self.rest.get(&request(pull, "")).await?;
        let target: Value = self.rest.get(&project(pull, "")).await?;
        let (author, from_fork) = (
            person(&found["author"]),
            found["source_project_id"] != found["target_project_id"],
        );
        Ok(PullRequest {
            title: found.text("/title"),
            description: found.text("/description"),
            open: found["state"] == "opened",
            draft: found.is("/draft") || found.is("/work_in_progress"),
            from_fork,
            by_member: !from_fork || self.is_developer(pull, &author.id).await?,
            author,
            is_public: target["visibility"] != "private",
            head: found.need("/sha")?,
            head_ref: format!("refs/merge-requests/{}/head", pull.number),
            head_repository: None,
            source_branch: found.text("/source_branch"),
            target_branch: found.need("/target_branch")?,
            default_branch: target.need("/default_branch")?,
        })
    }

    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>> {
        Ok(open_pulls(
            &self
                .rest
                .list(
                    &project(beside, "/merge_requests"),
                    "state=opened&per_page=100",
                )
                .await?,
            "/iid",
            "/sha",
        ))
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            "oauth2",
            self.rest.authorization.1.expose(),
        ))
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        let own = self.user().await?;
        let mut comments = Vec::new();
        for discussion in self
            .rest
            .list::<Value>(&request(pull, "/discussions"), "per_page=100")
            .await?
        {
            let first = &discussion["notes"][0];
            let place = position::read(&first["position"]);
            // An internal note must not be quoted to everyone.
            let notes = discussion
                .items("/notes")
                .iter()
                .filter(|note| !note.is("/system") && !note.is("/internal"));
            comments.extend(notes.map(|note| Comment {
                id: note.text("/id"),
                thread: discussion.text("/id"),
                body: note.text("/body"),
                author: person(&note["author"]),
                is_own: note["author"]["username"] == own.name,
                place: place.clone(),
                is_resolved: first.is("/resolved"),
                ..Comment::default()
            }));
        }
        Ok(comments)
    }

    async fn issue(&self, pull: &PullRef, number: u64) -> Result<Option<Ticket>> {
        let path = project(pull, &format!("/issues/{number}"));
        let issue: Value = self.rest.get(&path).await?;
        if issue.is("/confidential") {
            return Err(ForgeError::Denied {
                request: format!("GET {path}"),
                detail: "it is confidential".to_owned(),
            });
        }
        Ok(Some(issues::ticket(
            number,
            format!("{}/{}/-/issues/{number}", self.web_url, pull.repository),
            &issue.text("/title"),
            &issue.text("/description"),
        )))
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        head: &str,
        _body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        let version = self.version(pull, head).await?;
        for comment in comments {
            let discussion =
                json!({ "body": comment.body, "position": position::of(comment, &version) });
            self.rest
                .write(Method::POST, &request(pull, "/discussions"), &discussion)
                .await?;
        }
        Ok(())
    }

    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()> {
        let (method, path) = existing.map_or((Method::POST, "/notes".to_owned()), |id| {
            (Method::PUT, format!("/notes/{id}"))
        });
        self.rest
            .write(method, &request(pull, &path), &json!({ "body": body }))
            .await
            .map(drop)
    }

    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        _handle: Option<&str>,
    ) -> Result<Option<String>> {
        let state = match status.state {
            State::Running => "running",
            State::Complete | State::Incomplete => "success",
            State::Degraded | State::Failed | State::Blocked => "failed",
        };
        let body = json!({ "name": STATUS_NAME, "state": state, "description": shorten(&status.description, 255) });
        self.rest
            .write(
                Method::POST,
                &project(pull, &format!("/statuses/{head}")),
                &body,
            )
            .await
            .map(|_| None)
    }

    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String> {
        let fields = json!({ "source_branch": proposal.branch, "target_branch": proposal.target, "title": proposal.title, "description": proposal.body, "remove_source_branch": true });
        let opened = self
            .rest
            .write(Method::POST, &project(pull, "/merge_requests"), &fields)
            .await?;
        Ok(format!(
            "{}/{}/-/merge_requests/{}",
            self.web_url,
            pull.repository,
            opened.number("/iid").unwrap_or(0)
        ))
    }

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String {
        format!(
            "{}/{}/-/blob/{commit}/{}#L{line}",
            self.web_url,
            pull.repository,
            encode_path(path)
        )
    }
}
