//! What only GitHub does: Apps, check runs, and reviews that are refused whole for one bad anchor.

use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use super::api::{Request, comment_json, refuse, reply, respond_alike};
use super::app::{APP_ID, INSTALLATION, is_valid_jwt, private_key};
use super::diff::FileDiff;
use super::{Comment, Kind, Review, State, TOKEN, WEBHOOK_SECRET};

pub(super) fn respond(state: &mut State, request: &Request<'_>) -> Response {
    if request.header("user-agent").is_empty() {
        return refuse(403, "Please make sure your request has a User-Agent header");
    }
    if !["", "2022-11-28", "2026-03-10"].contains(&request.header("x-github-api-version")) {
        return refuse(400, "Unsupported API version");
    }
    let bearer = request
        .header("authorization")
        .split_once(' ')
        .map_or("", |(_, token)| token);
    let is_app = state.kind == Kind::GitHubApp;
    match (request.method, request.path.as_slice()) {
        (_, ["app", ..] | ["repos", _, _, "installation"]) if !is_valid_jwt(bearer) => {
            refuse(401, "A JSON web token could not be decoded")
        }
        ("POST", ["app-manifests", "once", "conversions"]) => match state.manifest.take() {
            Some(_) => reply(
                201,
                json!({ "id": APP_ID, "slug": "diff-deputy", "pem": private_key(), "webhook_secret": WEBHOOK_SECRET }),
            ),
            None => refuse(404, "Not Found"),
        },
        ("GET", ["app"]) => reply(200, json!({ "slug": "diff-deputy" })),
        ("GET", ["repos", "acme", "shop", "installation"]) => {
            reply(200, json!({ "id": INSTALLATION }))
        }
        ("POST", ["app", "installations", id, "access_tokens"])
            if *id == INSTALLATION.to_string() =>
        {
            let token = format!("ghs_{}_{}", state.new_id(), "long.".repeat(60));
            state.installation_tokens.push(token.clone());
            reply(
                201,
                json!({ "token": token, "expires_at": (chrono::Utc::now() + chrono::Duration::hours(1)).format("%FT%TZ").to_string() }),
            )
        }
        _ if !accepts(state, bearer) => refuse(401, "Bad credentials"),
        ("GET", ["user"]) if is_app || state.in_workflow => {
            refuse(403, "Resource not accessible by integration")
        }
        ("GET", ["user"]) => reply(200, json!({ "login": state.kind.bot() })),
        (method, ["repos", "acme", "shop", path @ ..]) => match (method, path) {
            ("GET", ["issues", "1", "comments"]) => request.page(
                state
                    .comments
                    .iter()
                    .map(|comment| comment_json(state.kind, comment))
                    .collect(),
                "per_page",
                100,
            ),
            ("GET", ["pulls", "1", "comments"]) => request.page(
                state
                    .inline
                    .iter()
                    .map(|comment| comment_json(state.kind, comment))
                    .collect(),
                "per_page",
                100,
            ),
            ("POST", ["pulls", "1", "comments", id, "replies"])
                if state
                    .comment(id)
                    .is_some_and(|first| first.parent.is_none() && !first.path.is_empty()) =>
            {
                let stored = state
                    .add_reply(id, state.own_comment(&request.body["body"]))
                    .unwrap();
                reply(201, comment_json(state.kind, &stored))
            }
            ("POST", ["pulls", "1", "reviews"]) => post_review(state, &request.body),
            (_, ["check-runs", ..]) if !is_app => {
                refuse(403, "You must authenticate via a GitHub App.")
            }
            ("POST", ["check-runs"]) => {
                state.check_runs.push(
                    request.body["head_sha"]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                );
                update_check_run(state, state.check_runs.len(), &request.body, 201)
            }
            ("PATCH", ["check-runs", id]) => {
                update_check_run(state, id.parse().unwrap_or(0), &request.body, 200)
            }
            _ => respond_alike(state, request, path),
        },
        _ => refuse(404, "Not Found"),
    }
}

/// As if the person confirmed at once. An event needs the permission that it belongs to.
pub(super) fn new_app(
    state: &mut State,
    query: &std::collections::HashMap<String, String>,
    form: &[u8],
) -> Response {
    let manifest = url::form_urlencoded::parse(form).find(|(name, _)| name == "manifest");
    let manifest: Value = manifest
        .and_then(|(_, json)| serde_json::from_str(&json).ok())
        .unwrap_or_default();
    let is_permitted = |event: &Value| {
        manifest["default_permissions"][if event == "issue_comment" {
            "issues"
        } else {
            "pull_requests"
        }]
        .is_string()
    };
    if !manifest["url"].is_string()
        || !manifest["hook_attributes"]["url"].is_string()
        || !manifest["default_events"]
            .as_array()
            .is_some_and(|events| events.iter().all(is_permitted))
    {
        return refuse(422, "Invalid GitHub App configuration");
    }
    let back = format!(
        "{}?code=once&state={}",
        manifest["redirect_url"].as_str().unwrap(),
        query["state"]
    );
    state.manifest = Some(manifest);
    axum::response::IntoResponse::into_response(axum::response::Redirect::to(&back))
}

/// Knows the two operations on review threads. Even a refusal is a 200.
pub(super) fn graphql(state: &mut State, headers: &HeaderMap, request: &Value) -> Response {
    if !accepts(
        state,
        headers["authorization"]
            .to_str()
            .unwrap()
            .trim_start_matches("Bearer "),
    ) {
        return refuse(401, "Bad credentials");
    }
    let (query, may_resolve) = (request["query"].as_str().unwrap(), state.may_resolve);
    crate::traffic::keep(&json!({ "service": "github-graphql", "request": query }));
    if !query.contains("resolveReviewThread") {
        let thread = |first: &Comment| json!({ "id": format!("PRRT_{}", first.id), "isResolved": first.resolved, "comments": { "nodes": [{ "databaseId": first.id }] } });
        let nodes: Vec<Value> = state
            .inline
            .iter()
            .filter(|comment| comment.parent.is_none())
            .map(thread)
            .collect();
        return reply(
            200,
            json!({ "data": { "repository": { "pullRequest": { "reviewThreads": { "pageInfo": { "hasNextPage": false }, "nodes": nodes } } } } }),
        );
    }
    match state
        .comment(
            request["variables"]["threadId"]
                .as_str()
                .unwrap()
                .strip_prefix("PRRT_")
                .unwrap(),
        )
        .filter(|_| may_resolve)
    {
        Some(first) => {
            first.resolved = true;
            reply(
                200,
                json!({ "data": { "resolveReviewThread": { "thread": { "isResolved": true } } } }),
            )
        }
        None => reply(
            200,
            json!({ "data": { "resolveReviewThread": null }, "errors": [{ "type": "FORBIDDEN" }] }),
        ),
    }
}

pub(super) fn accepts(state: &State, token: &str) -> bool {
    if state.kind == Kind::GitHubApp {
        state
            .installation_tokens
            .iter()
            .any(|issued| issued == token)
    } else {
        token == TOKEN
    }
}

fn update_check_run(state: &mut State, id: usize, run: &Value, success: u16) -> Response {
    let Some(commit) = state.check_runs.get(id.wrapping_sub(1)).cloned() else {
        return refuse(404, "Not Found");
    };
    let status = if run["status"] == "completed" {
        &run["conclusion"]
    } else {
        &run["status"]
    };
    let status = status.as_str().filter(|status| {
        [
            "queued",
            "in_progress",
            "success",
            "neutral",
            "failure",
            "cancelled",
            "skipped",
        ]
        .contains(status)
    });
    let Some(status) = status.filter(|_| {
        commit.len() == 40
            && run["output"]["title"].is_string()
            && run["output"]["summary"].is_string()
    }) else {
        return refuse(422, "Invalid request");
    };
    state.statuses.push((commit, status.to_owned()));
    reply(success, json!({ "id": id }))
}

fn post_review(state: &mut State, review: &Value) -> Response {
    let unprocessable = |error: &str| {
        reply(
            422,
            json!({ "message": "Unprocessable Entity", "errors": [error] }),
        )
    };
    if review["event"] == "COMMENT" && review["body"].as_str().is_none_or(str::is_empty) {
        return unprocessable("Body is required");
    }
    let commit = review["commit_id"]
        .as_str()
        .map_or_else(|| state.head(), str::to_owned);
    let id = state.new_id();
    let mut comments = Vec::new();
    for posted in review["comments"].as_array().into_iter().flatten() {
        let line = posted["line"].as_u64().unwrap_or(0);
        let comment = Comment {
            id: state.new_id(),
            author: state.bot().to_owned(),
            body: posted["body"].as_str().unwrap_or_default().to_owned(),
            review: id,
            path: posted["path"].as_str().unwrap_or_default().to_owned(),
            first_line: posted["start_line"].as_u64().unwrap_or(line),
            line,
            old_side: posted["side"] == "LEFT",
            ..Comment::default()
        };
        let is_bad_range = posted.get("start_line").is_some()
            && (comment.first_line >= line || posted["start_side"] != posted["side"]);
        if is_bad_range
            || comment.body.chars().count() > 65_536
            || !FileDiff::of(state, &commit, &comment.path).has_range(
                comment.old_side,
                comment.first_line,
                line,
            )
        {
            return unprocessable("Line could not be resolved");
        }
        comments.push(comment);
    }
    let pending = review["event"].is_null();
    state.reviews.push(Review {
        id,
        commit,
        pending,
    });
    state
        .inline
        .extend(comments.into_iter().filter(|_| !pending));
    reply(200, json!({ "id": id }))
}
