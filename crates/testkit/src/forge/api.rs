//! Routes requests, injects faults, and answers what GitHub and Gitea answer alike.

use std::collections::HashMap;
use std::sync::{Mutex, Weak};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, Query};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{
    Comment, Kind, REPOSITORY, State, WRITERS, bitbucket, bitbucket_dc, git_http, gitea, github,
    gitlab,
};

pub(super) struct Request<'a> {
    pub method: &'a str,
    /// Below the API's root.
    pub path: Vec<&'a str>,
    pub query: HashMap<String, String>,
    pub headers: &'a HeaderMap,
    pub body: Value,
}

impl Request<'_> {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.query.get(name)?.parse().ok()
    }

    /// One page of a list. Pages hold 30 unless the parameter `size` asks for up to `most`.
    pub fn page(&self, items: Vec<Value>, size: &str, most: usize) -> Response {
        let (size, page) = (
            self.number(size).unwrap_or(30).min(most),
            self.number("page").unwrap_or(1),
        );
        let link = (items.len() > size * page).then(|| {
            [(
                "link",
                format!(
                    "<http://127.0.0.1:1/elsewhere?page={}>; rel=\"next\"",
                    page + 1
                ),
            )]
        });
        (
            link,
            Json(
                items
                    .into_iter()
                    .skip(size * (page - 1))
                    .take(size)
                    .collect::<Vec<_>>(),
            ),
        )
            .into_response()
    }
}

pub(crate) fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub(crate) fn refuse(status: u16, message: &str) -> Response {
    reply(status, json!({ "message": message }))
}

pub(super) fn pull_request(state: &State) -> Value {
    // These addresses must never be followed.
    let repository = |name: &str| json!({ "full_name": name, "default_branch": "main", "private": state.is_private, "clone_url": "http://127.0.0.1:1/elsewhere.git" });
    let mut pull = json!({
        "number": state.number, "title": state.title, "body": state.description, "user": { "login": state.author }, "draft": state.draft,
        "state": if state.open { "open" } else { "closed" }, "merged": state.merged, "url": "http://127.0.0.1:1/elsewhere",
        "head": { "ref": "change", "sha": state.head(), "repo": repository(if state.from_fork { "stranger/shop" } else { REPOSITORY }) },
        "base": { "ref": state.target, "sha": state.tip(), "repo": repository(REPOSITORY) },
    });
    if state.kind != Kind::Gitea {
        pull["author_association"] = if state.author == "author" {
            "MEMBER"
        } else {
            "NONE"
        }
        .into();
    }
    pull
}

/// The user and the password of a Basic header.
pub(crate) fn basic(authorization: &str) -> Option<(String, String)> {
    let pair = String::from_utf8(
        BASE64_STANDARD
            .decode(authorization.strip_prefix("Basic ")?)
            .ok()?,
    )
    .ok()?;
    pair.split_once(':')
        .map(|(user, password)| (user.to_owned(), password.to_owned()))
}

pub(super) fn comment_json(kind: Kind, comment: &Comment) -> Value {
    let mut json =
        json!({ "id": comment.id, "body": comment.body, "user": { "login": comment.author } });
    if !comment.path.is_empty() {
        json["path"] = comment.path.as_str().into();
        if kind == Kind::Gitea {
            json[if comment.old_side {
                "original_position"
            } else {
                "position"
            }] = comment.line.into();
            json["resolver"] = comment
                .resolved
                .then(|| json!({ "login": "author" }))
                .into();
        } else {
            (json["line"], json["side"]) = (
                comment.line.into(),
                if comment.old_side { "LEFT" } else { "RIGHT" }.into(),
            );
            (json["start_line"], json["in_reply_to_id"]) = (
                (comment.first_line < comment.line)
                    .then_some(comment.first_line)
                    .into(),
                comment.parent.into(),
            );
            json["reactions"] = json!({ "-1": comment.reactions.iter().filter(|reaction| **reaction == "-1").count() });
        }
    }
    json
}

pub(super) async fn handle(
    extract::State(state): extract::State<Weak<Mutex<State>>>,
    method: Method,
    uri: Uri,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let work = move || {
        let Some(state) = state.upgrade() else {
            return refuse(503, "the test is over");
        };
        let mut state = state.lock().unwrap();
        let line = format!("{method} {}", uri.path());
        state
            .requests
            .push((line.clone(), std::time::Instant::now()));
        let whole = format!("{line} {}", String::from_utf8_lossy(&body));
        let mut matching = state
            .faults
            .iter_mut()
            .filter(|fault| fault.times > 0 && whole.contains(&fault.request));
        let fault = matching.find_map(|fault| {
            let is_due = fault.skip == 0;
            *if is_due {
                &mut fault.times
            } else {
                &mut fault.skip
            } -= 1;
            is_due.then(|| fault.clone())
        });
        let [web_root, api_root, _] = state.kind.paths();
        let respond = |state: &mut State| {
            let Some(path) = uri.path().strip_prefix(web_root) else {
                return refuse(404, "Not Found");
            };
            if path.ends_with("/settings/apps/new") && method == Method::POST {
                return github::new_app(state, &query, &body);
            }
            if path == "/api/graphql" && api_root == "/api/v3/" {
                return github::graphql(
                    state,
                    &headers,
                    &serde_json::from_slice(&body).unwrap_or_default(),
                );
            }
            let Some(path) = path.strip_prefix(api_root) else {
                return git_http::respond(state, &method, path, &uri, &headers, &body);
            };
            let request = Request {
                method: method.as_str(),
                // The routes know every pull request as the first.
                path: path
                    .split('/')
                    .map(|part| {
                        if state.number > 1 && part == state.number.to_string() {
                            "1"
                        } else {
                            part
                        }
                    })
                    .collect(),
                query,
                headers: &headers,
                body: serde_json::from_slice(&body).unwrap_or_default(),
            };
            let (service, response) = match state.kind {
                Kind::GitHubApp | Kind::GitHubToken => ("github", github::respond(state, &request)),
                Kind::Gitea => ("gitea", gitea::respond(state, &request)),
                Kind::GitLab => ("gitlab", gitlab::respond(state, &request)),
                Kind::Bitbucket | Kind::BitbucketToken => {
                    ("bitbucket", bitbucket::respond(state, &request))
                }
                Kind::DataCenter => ("bitbucket-dc", bitbucket_dc::respond(state, &request)),
            };
            crate::traffic::record(
                service,
                request.method,
                &format!("/{path}"),
                &request.query,
                &request.body,
                response,
            )
        };
        let Some(fault) = fault else {
            return respond(&mut state);
        };
        if fault.after_storing {
            respond(&mut state);
        }
        drop(state);
        std::thread::sleep(fault.delay);
        (
            fault
                .retry_after
                .map(|seconds| [("retry-after", seconds.to_string())]),
            refuse(fault.status, "injected"),
        )
            .into_response()
    };
    tokio::task::spawn_blocking(work).await.unwrap()
}

/// For a caller who is signed in as the bot. `path` is below the repository.
pub(super) fn respond_alike(state: &mut State, request: &Request<'_>, path: &[&str]) -> Response {
    let text = request.body["body"].as_str().unwrap_or_default().to_owned();
    let is_github = state.kind != Kind::Gitea;
    match (request.method, path) {
        ("GET", ["pulls"]) => request.page(
            state
                .open
                .then(|| pull_request(state))
                .into_iter()
                .collect(),
            "per_page",
            100,
        ),
        ("GET", ["pulls", "1"]) => reply(200, pull_request(state)),
        ("POST", ["pulls"]) => state
            .propose(
                &request.body["head"],
                &request.body["base"],
                &request.body["title"],
            )
            .map_or(refuse(422, "Validation Failed"), |number| {
                reply(201, json!({ "number": number }))
            }),
        ("GET", ["issues", number]) => {
            state
                .issue(number)
                .map_or(refuse(404, "Not Found"), |(number, title, body)| {
                    reply(
                        200,
                        json!({ "number": number, "title": title, "body": body }),
                    )
                })
        }
        ("POST" | "PATCH", ["issues", _, _])
            if text.is_empty() || is_github && text.chars().count() > 65_536 =>
        {
            refuse(422, "Body is missing or too long")
        }
        ("POST", ["issues", "1", "comments"]) => {
            let comment = Comment {
                id: state.new_id(),
                author: state.bot().to_owned(),
                body: text,
                ..Comment::default()
            };
            state.comments.push(comment.clone());
            reply(201, comment_json(state.kind, &comment))
        }
        (method, [resource @ ("issues" | "pulls"), "comments", id, rest @ ..]) => {
            let kind = state.kind;
            // GitHub keeps inline comments apart from the others.
            let Some(comment) = state.comment(id).filter(|comment| {
                (*resource == "pulls") == (is_github && !comment.path.is_empty())
            }) else {
                return refuse(404, "Not Found");
            };
            match (method, rest) {
                ("PATCH", []) => {
                    comment.body = text;
                    reply(200, comment_json(kind, comment))
                }
                ("POST", ["reactions"]) if request.body["content"] == "eyes" => {
                    comment.reactions.push("eyes");
                    reply(201, json!({ "content": "eyes" }))
                }
                ("GET", ["reactions"]) => reply(
                    200,
                    comment
                        .reactions
                        .iter()
                        .map(|content| json!({ "content": content }))
                        .collect(),
                ),
                _ => refuse(404, "Not Found"),
            }
        }
        ("GET", ["collaborators", user, "permission"]) if is_github => reply(
            200,
            json!({ "permission": if WRITERS.contains(user) { "write" } else { "read" } }),
        ),
        ("GET", ["collaborators", _, "permission"]) => {
            refuse(403, "Only admins can query all permissions")
        }
        ("GET", ["assignees"]) => reply(
            200,
            WRITERS
                .iter()
                .map(|login| json!({ "login": login }))
                .collect(),
        ),
        ("POST", ["statuses", commit]) => {
            let status = request.body["state"].as_str().unwrap_or_default();
            let is_known = ["pending", "success", "error", "failure"].contains(&status)
                || status == "warning" && !is_github;
            if !is_known
                || is_github
                    && request.body["description"]
                        .as_str()
                        .unwrap_or_default()
                        .chars()
                        .count()
                        > 140
            {
                return refuse(422, "Validation Failed");
            }
            state
                .statuses
                .push(((*commit).to_owned(), status.to_owned()));
            reply(201, json!({}))
        }
        _ => refuse(404, "Not Found"),
    }
}
