//! Bitbucket Cloud.

mod threads;
pub(crate) mod webhook;

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use deputy_core::diff::Side;
use deputy_core::settings::{ForgeKind, ForgeSettings, Secret};
use deputy_core::text::shorten;
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
use deputy_http::{Client, Method};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::json::{Fields, open_pulls};
use crate::rest::{Rest, encode_path};
use crate::{
    Comment, Features, Forge, ForgeError, InlineComment, OpenPull, Person, Place, Proposal,
    PullRef, PullRequest, Result, STATUS_KEY, STATUS_NAME, State, Status, Suggestions,
    is_repository_name, issues, markers,
};

pub(crate) struct Bitbucket {
    rest: Rest,
    web_url: String,
    token: Secret,
    git_user: &'static str,
    /// `None` for an access token, which may not ask who it is.
    user: OnceCell<Option<Person>>,
}

fn repository(pull: &PullRef, rest: &str) -> String {
    format!("/repositories/{}{rest}", pull.repository)
}

fn request(pull: &PullRef, rest: &str) -> String {
    repository(pull, &format!("/pullrequests/{}{rest}", pull.number))
}

fn person(user: &Value) -> Person {
    Person {
        id: user.text("/uuid"),
        name: user
            .need("/nickname")
            .unwrap_or_else(|_| user.text("/display_name")),
        is_bot: user["type"] == "app_user",
    }
}

/// Only the query of `next` is taken, so that an answer cannot send us to another host.
fn next_page(page: &Value) -> Option<String> {
    Some(page["next"].as_str()?.split_once('?')?.1.to_owned())
}

impl Bitbucket {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let token = crate::token_of(settings)?.clone();
        let (authorization, git_user) = match &settings.email {
            Some(email) => (
                Secret::basic(email, token.expose()),
                "x-bitbucket-api-token-auth",
            ),
            None => (
                Secret::new(format!("Bearer {}", token.expose())),
                "x-token-auth",
            ),
        };
        let rest = Rest {
            client: client.clone(),
            base: settings.api_url(),
            headers: &[],
            authorization: ("authorization", authorization),
        };
        Ok(Self {
            rest,
            web_url: settings.web_url().to_owned(),
            token,
            git_user,
            user: OnceCell::new(),
        })
    }

    async fn user(&self) -> Result<Option<&Person>> {
        let fetch = async || match self.rest.get::<Value>("/user").await {
            Err(ForgeError::Denied { detail, .. }) if detail.starts_with("403") => Ok(None),
            user => user.and_then(|user| user.need("/uuid").map(|_| Some(person(&user)))),
        };
        self.user.get_or_try_init(fetch).await.map(Option::as_ref)
    }

    /// Only its author may edit a comment, so saving a marked one unchanged tells whether it is ours.
    async fn own_id(&self, pull: &PullRef, comments: &[Value]) -> Result<Option<String>> {
        if let Some(user) = self.user().await? {
            return Ok(Some(user.id.clone()));
        }
        let mut tried = HashSet::new();
        for comment in comments {
            let (author, body) = (comment.text("/user/uuid"), comment.text("/content/raw"));
            if markers::marker_of(&body).is_some() && tried.insert(author.clone()) {
                match self
                    .put_comment(pull, Some(&comment.text("/id")), &body)
                    .await
                {
                    Err(ForgeError::Denied { .. }) => {}
                    saved => return saved.map(|()| Some(author)),
                }
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl Forge for Bitbucket {
    async fn features(&self) -> Features {
        Features {
            ranges: true,
            suggestions: Suggestions::None,
            batches: false,
            hides_html: false,
            longest_comment: 31_000,
        }
    }

    async fn check(&self) -> Result<String> {
        Ok(format!(
            "signed in to {} {}",
            self.web_url,
            self.user()
                .await?
                .map_or("with an access token".to_owned(), |user| format!(
                    "as {}",
                    user.name
                ))
        ))
    }

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest> {
        let found: Value = self.rest.get(&request(pull, "")).await?;
        let target: Value = self.rest.get(&repository(pull, "")).await?;
        let source = found.text("/source/repository/full_name");
        let from_fork = source != found.text("/destination/repository/full_name");
        let fork =
            Some(source).filter(|name| from_fork && is_repository_name(ForgeKind::Bitbucket, name));
        // A pull request shows only the start of a hash.
        let short = found.need("/source/commit/hash")?;
        let head = match self
            .rest
            .get::<Value>(&format!(
                "/repositories/{}/commit/{}",
                fork.as_ref().unwrap_or(&pull.repository),
                encode_path(&short)
            ))
            .await
        {
            Err(ForgeError::Denied { .. }) => short,
            commit => commit?.need("/hash")?,
        };
        let source_branch = found.need("/source/branch/name")?;
        Ok(PullRequest {
            title: found.text("/title"),
            description: found
                .need("/description")
                .unwrap_or_else(|_| found.text("/summary/raw")),
            author: person(&found["author"]),
            open: found["state"] == "OPEN",
            draft: found.is("/draft"),
            from_fork,
            by_member: !from_fork,
            is_public: !target.is("/is_private"),
            head,
            head_ref: format!("refs/heads/{source_branch}"),
            head_repository: fork,
            source_branch,
            target_branch: found.need("/destination/branch/name")?,
            default_branch: target.need("/mainbranch/name")?,
        })
    }

    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>> {
        Ok(open_pulls(
            &self
                .rest
                .values(
                    &repository(beside, "/pullrequests"),
                    "state=OPEN&pagelen=50",
                    next_page,
                )
                .await?,
            "/id",
            "/source/commit/hash",
        ))
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        Ok(Remote::with_password(
            format!("{}/{}.git", self.web_url, pull.repository),
            self.git_user,
            self.token.expose(),
        ))
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        let mut found = self
            .rest
            .values(&request(pull, "/comments"), "pagelen=100", next_page)
            .await?;
        found.sort_by_key(|comment| comment.number("/id"));
        let own = self.own_id(pull, &found).await?;
        let mut firsts: HashMap<String, &Value> = HashMap::new();
        let mut comments = Vec::new();
        for comment in &found {
            let first = firsts
                .get(&comment.text("/parent/id"))
                .copied()
                .unwrap_or(comment);
            firsts.insert(comment.text("/id"), first);
            let author = person(&comment["user"]);
            comments.extend(
                (!comment.is("/deleted") && !comment.is("/pending")).then(|| Comment {
                    id: comment.text("/id"),
                    thread: first.text("/id"),
                    body: comment.text("/content/raw"),
                    is_own: own.as_ref() == Some(&author.id),
                    author,
                    place: first["inline"].is_object().then(|| {
                        Place::new(
                            first.text("/inline/path"),
                            first.number("/inline/from"),
                            first.number("/inline/to"),
                        )
                    }),
                    is_resolved: first["resolution"].is_object(),
                    ..Comment::default()
                }),
            );
        }
        Ok(comments)
    }

    async fn issue(&self, pull: &PullRef, number: u64) -> Result<Option<Ticket>> {
        let issue: Value = self
            .rest
            .get(&repository(pull, &format!("/issues/{number}")))
            .await?;
        Ok(Some(issues::ticket(
            number,
            format!("{}/{}/issues/{number}", self.web_url, pull.repository),
            &issue.text("/title"),
            &issue.text("/content/raw"),
        )))
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        _head: &str,
        _body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        for comment in comments {
            let (last, first) = if comment.side == Side::Old {
                ("from", "start_from")
            } else {
                ("to", "start_to")
            };
            let mut inline = json!({ "path": comment.path, last: comment.last_line });
            if comment.first_line < comment.last_line {
                inline[first] = comment.first_line.into();
            }
            self.rest
                .write(
                    Method::POST,
                    &request(pull, "/comments"),
                    &json!({ "content": { "raw": comment.body }, "inline": inline }),
                )
                .await?;
        }
        Ok(())
    }

    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()> {
        let (method, path) = existing.map_or((Method::POST, "/comments".to_owned()), |id| {
            (Method::PUT, format!("/comments/{id}"))
        });
        self.rest
            .write(
                method,
                &request(pull, &path),
                &json!({ "content": { "raw": body } }),
            )
            .await
            .map(drop)
    }

    /// The handle is the source branch, without which a status does not show on the pull request.
    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        handle: Option<&str>,
    ) -> Result<Option<String>> {
        let branch = match handle {
            Some(branch) => branch.to_owned(),
            None => self
                .rest
                .get::<Value>(&request(pull, ""))
                .await?
                .need("/source/branch/name")?,
        };
        let url = format!(
            "{}/{}/pull-requests/{}",
            self.web_url, pull.repository, pull.number
        );
        let body = json!({ "key": STATUS_KEY, "name": STATUS_NAME, "state": build_state(status.state), "refname": branch, "url": url, "description": shorten(&status.description, 255) });
        self.rest
            .write(
                Method::POST,
                &repository(pull, &format!("/commit/{head}/statuses/build")),
                &body,
            )
            .await
            .map(|_| Some(branch))
    }

    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String> {
        let end = |branch: &str| json!({ "branch": { "name": branch } });
        let fields = json!({ "source": end(proposal.branch), "destination": end(proposal.target), "title": proposal.title, "description": proposal.body, "close_source_branch": true });
        let opened = self
            .rest
            .write(Method::POST, &repository(pull, "/pullrequests"), &fields)
            .await?;
        Ok(format!(
            "{}/{}/pull-requests/{}",
            self.web_url,
            pull.repository,
            opened.number("/id").unwrap_or(0)
        ))
    }

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String {
        format!(
            "{}/{}/src/{commit}/{}#lines-{line}",
            self.web_url,
            pull.repository,
            encode_path(path)
        )
    }
}

/// Data Center has the same words.
pub(crate) fn build_state(state: State) -> &'static str {
    match state {
        State::Running => "INPROGRESS",
        State::Complete | State::Incomplete => "SUCCESSFUL",
        State::Degraded | State::Failed | State::Blocked => "FAILED",
    }
}
