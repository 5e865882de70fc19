//! The JSON that GitHub and Gitea have in common.

use deputy_core::ticket::Ticket;
use deputy_http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::Fields;
use crate::rest::{Rest, encode_path};
use crate::{Comment, Person, Proposal, PullRef, PullRequest, Result, Votes, issues};

#[derive(Debug, Deserialize)]
pub(crate) struct User {
    pub login: String,
}

pub(crate) fn person(user: &Value) -> Person {
    let login = user.text("/login");
    // Gitea's built-in accounts have negative ids.
    Person {
        is_bot: user["type"] == "Bot"
            || login.ends_with("[bot]")
            || user["id"].as_i64().is_some_and(|id| id < 0),
        id: login.clone(),
        name: login,
    }
}

/// As a top-level comment. `login` is our own.
pub(crate) fn comment(comment: &Value, login: &str) -> Comment {
    let author = person(&comment["user"]);
    let thumbs = |place: &str| comment.number(place).unwrap_or(0) as u32;
    Comment {
        id: comment.text("/id"),
        body: comment.text("/body"),
        is_own: author.id.eq_ignore_ascii_case(login),
        author,
        votes: Votes {
            up: thumbs("/reactions/+1"),
            down: thumbs("/reactions/-1"),
        },
        ..Comment::default()
    }
}

pub(crate) async fn may_write(rest: &Rest, pull: &PullRef, person: &Person) -> Result<bool> {
    let access: Value = rest
        .get(&format!(
            "/repos/{}/collaborators/{}/permission",
            pull.repository,
            encode_path(&person.id)
        ))
        .await?;
    Ok(matches!(
        access["permission"].as_str(),
        Some("write" | "admin" | "owner")
    ))
}

pub(crate) async fn issue(
    rest: &Rest,
    web_url: &str,
    pull: &PullRef,
    number: u64,
) -> Result<Option<Ticket>> {
    let path = format!("/{}/issues/{number}", pull.repository);
    let issue: Value = rest.get(&format!("/repos{path}")).await?;
    // A moved issue is answered from its new repository, which may be private.
    let is_here = issue["repository_url"].as_str().is_none_or(|url| {
        url.to_lowercase()
            .ends_with(&format!("/{}", pull.repository.to_lowercase()))
    });
    Ok((is_here && issue["pull_request"].is_null()).then(|| {
        issues::ticket(
            number,
            format!("{web_url}{path}"),
            &issue.text("/title"),
            &issue.text("/body"),
        )
    }))
}

#[derive(Debug, Deserialize)]
struct Pull {
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    #[serde(default)]
    draft: bool,
    /// Gitea has none.
    author_association: Option<String>,
    head: Branch,
    base: Branch,
}

#[derive(Debug, Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    /// Missing once a fork is deleted.
    repo: Option<Repository>,
}

#[derive(Debug, Deserialize)]
struct Repository {
    full_name: Option<String>,
    default_branch: Option<String>,
    #[serde(default)]
    private: bool,
}

pub(crate) async fn pull_request(rest: &Rest, pull: &PullRef) -> Result<PullRequest> {
    let Pull {
        title,
        body,
        user,
        state,
        draft,
        author_association,
        head,
        base,
    } = rest.get(&pull.path("pulls", "")).await?;
    let name = |branch: &Branch| branch.repo.as_ref()?.full_name.clone();
    let from_fork = name(&head) != name(&base);
    let is_public = !base
        .repo
        .as_ref()
        .is_some_and(|repository| repository.private);
    let default_branch = match base.repo.and_then(|repository| repository.default_branch) {
        Some(branch) => Some(branch),
        None => {
            rest.get::<Repository>(&format!("/repos/{}", pull.repository))
                .await?
                .default_branch
        }
    };
    Ok(PullRequest {
        title,
        description: body.unwrap_or_default(),
        author: person(&json!({ "login": user.map(|user| user.login) })),
        open: state == "open",
        draft,
        from_fork,
        by_member: matches!(
            author_association.as_deref(),
            Some("OWNER" | "MEMBER" | "COLLABORATOR")
        ),
        is_public,
        head_repository: None,
        head: head.sha,
        head_ref: format!("refs/pull/{}/head", pull.number),
        source_branch: head.name,
        default_branch: default_branch.unwrap_or_else(|| base.name.clone()),
        target_branch: base.name,
    })
}

pub(crate) async fn put_comment(
    rest: &Rest,
    pull: &PullRef,
    existing: Option<&str>,
    body: &str,
) -> Result<()> {
    let (method, path) = match existing {
        Some(id) => (
            Method::PATCH,
            format!("/repos/{}/issues/comments/{id}", pull.repository),
        ),
        None => (Method::POST, pull.path("issues", "/comments")),
    };
    rest.write(method, &path, &json!({ "body": body }))
        .await
        .map(drop)
}

pub(crate) async fn post_status(
    rest: &Rest,
    pull: &PullRef,
    head: &str,
    state: &str,
    description: &str,
) -> Result<()> {
    let body = json!({ "context": crate::STATUS_NAME, "state": state, "description": deputy_core::text::shorten(description, 140) });
    rest.write(
        Method::POST,
        &format!("/repos/{}/statuses/{head}", pull.repository),
        &body,
    )
    .await
    .map(drop)
}

impl PullRef {
    /// A pull request is both a `pulls` and an `issues` resource.
    pub(crate) fn path(&self, resource: &str, rest: &str) -> String {
        format!(
            "/repos/{}/{resource}/{}{rest}",
            self.repository, self.number
        )
    }
}

/// Returns its number.
pub(crate) async fn propose(rest: &Rest, pull: &PullRef, proposal: &Proposal<'_>) -> Result<u64> {
    let fields = json!({ "head": proposal.branch, "base": proposal.target, "title": proposal.title, "body": proposal.body });
    Ok(rest
        .write(
            Method::POST,
            &format!("/repos/{}/pulls", pull.repository),
            &fields,
        )
        .await?
        .number("/number")
        .unwrap_or(0))
}
