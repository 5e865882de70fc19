//! Routes requests, injects faults, and answers what GitHub and Gitea answer alike.

use std::collections::HashMap;
use std::sync::{Mutex, Weak};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, Query};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Comment, Kind, State, git_http, gitea, github};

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

    /// One page of a list. Pages hold 30 unless the parameter `size` asks for up to `most`.
    pub fn page(&self, items: Vec<Value>, size: &str, most: usize) -> Response {
        let number = |name: &str| {
            self.query
                .get(name)
                .and_then(|value| value.parse::<usize>().ok())
        };
        let (size, page) = (
            number(size).unwrap_or(30).min(most),
            number("page").unwrap_or(1),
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

pub(super) fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub(super) fn refuse(status: u16, message: &str) -> Response {
    reply(status, json!({ "message": message }))
}

pub(super) fn comment_json(comment: &Comment) -> Value {
    json!({ "id": comment.id, "body": comment.body, "user": { "login": comment.author }, "path": comment.path })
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
        let fault = state
            .faults
            .iter_mut()
            .find(|fault| fault.times > 0 && whole.contains(&fault.request))
            .map(|fault| {
                fault.times -= 1;
                fault.clone()
            });
        let root = if state.kind == Kind::Gitea {
            "/api/v1/"
        } else {
            "/api/v3/"
        };
        let respond = |state: &mut State| match uri.path().strip_prefix(root) {
            Some(path) => {
                let request = Request {
                    method: method.as_str(),
                    path: path.split('/').collect(),
                    query,
                    headers: &headers,
                    body: serde_json::from_slice(&body).unwrap_or_default(),
                };
                if state.kind == Kind::Gitea {
                    gitea::respond(state, &request)
                } else {
                    github::respond(state, &request)
                }
            }
            None => git_http::respond(state, &method, &uri, &headers, &body),
        };
        let Some(fault) = fault else {
            return respond(&mut state);
        };
        if fault.after_storing {
            respond(&mut state);
        }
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
        ("GET", ["pulls", "1"]) => reply(200, state.pull_request()),
        ("POST" | "PATCH", ["issues", ..])
            if text.is_empty() || is_github && text.chars().count() > 65_536 =>
        {
            refuse(422, "Body is missing or too long")
        }
        ("POST", ["issues", "1", "comments"]) => {
            let comment = Comment {
                id: state.new_id(),
                author: state.kind.bot().to_owned(),
                body: text,
                ..Comment::default()
            };
            state.comments.push(comment.clone());
            reply(201, comment_json(&comment))
        }
        ("PATCH", ["issues", "comments", id]) => match state
            .comments
            .iter_mut()
            .find(|comment| comment.id.to_string() == *id)
        {
            Some(comment) => {
                comment.body = text;
                reply(200, comment_json(comment))
            }
            None => refuse(404, "Not Found"),
        },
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
