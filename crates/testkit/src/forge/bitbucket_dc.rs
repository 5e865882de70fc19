//! Bitbucket Data Center: a ref that lags, edits with versions, and ranges only from 9.3.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::api::{Request, reply};
use super::diff::FileDiff;
use super::{Comment, State, TOKEN, WRITERS};

fn refuse(status: u16, message: &str) -> Response {
    reply(status, json!({ "errors": [{ "message": message }] }))
}

fn user(name: &str) -> Value {
    json!({ "name": name, "slug": name, "type": "NORMAL" })
}

fn pull_request(state: &State) -> Value {
    let end = |key: &str, branch: &str, commit: String| {
        json!({
            "id": format!("refs/heads/{branch}"), "displayId": branch, "latestCommit": commit, "repository": { "slug": "shop", "public": !state.is_private, "project": { "key": key } },
        })
    };
    json!({
        "id": 1, "title": state.title, "description": state.description, "author": { "user": user(&state.author) }, "draft": state.draft,
        "state": if state.open { "OPEN" } else { "DECLINED" },
        "fromRef": end(if state.from_fork { "~STRANGER" } else { "ACME" }, "change", state.head()), "toRef": end("ACME", &state.target, state.tip()),
    })
}

pub(super) fn webhook(state: &State, action: &str) -> (&'static str, Value) {
    let event = match action {
        "opened" | "reopened" => "pr:opened",
        "synchronize" => "pr:from_ref_updated",
        "closed" if state.merged => "pr:merged",
        "resolved" => "pr:comment:edited",
        "closed" => "pr:declined",
        "labeled" => "pr:reviewer:approved",
        _ => "pr:modified",
    };
    (
        event,
        json!({ "eventKey": event, "pullRequest": pull_request(state), "comment": state.inline.first().map(|first| comment_json(state, first)) }),
    )
}

pub(super) fn comment_webhook(state: &State, comment: &Comment) -> (&'static str, Value) {
    (
        "pr:comment:added",
        json!({ "pullRequest": pull_request(state), "comment": comment_json(state, comment), "commentParentId": comment.parent }),
    )
}

fn comment_json(state: &State, comment: &Comment) -> Value {
    let replies = state
        .all_comments()
        .into_iter()
        .filter(|reply| reply.parent == Some(comment.id))
        .map(|reply| comment_json(state, reply));
    let reactions = comment.reactions.iter().map(|name| json!({ "emoticon": { "shortcut": name.replace("-1", "thumbsdown") }, "users": [user("author")] }));
    json!({ "properties": { "reactions": reactions.collect::<Vec<_>>() }, "id": comment.id, "version": comment.version, "text": comment.body, "author": user(&comment.author), "threadResolved": comment.resolved, "comments": replies.collect::<Vec<_>>() })
}

pub(super) fn respond(state: &mut State, request: &Request<'_>) -> Response {
    if request.header("authorization") != format!("Bearer {TOKEN}") {
        return refuse(401, "Authentication failed");
    }
    let response = match request.path.as_slice() {
        ["api", "latest", "application-properties"] => {
            reply(200, json!({ "version": state.version }))
        }
        [
            "api",
            "latest",
            "projects",
            "ACME",
            "repos",
            "shop",
            path @ ..,
        ] => in_repository(state, request, path),
        ["api", "latest", "users"] => {
            let is_for_writers = [
                ("permission", "REPO_WRITE"),
                ("permission.projectKey", "ACME"),
                ("permission.repositorySlug", "shop"),
            ]
            .iter()
            .all(|(name, value)| request.query.get(*name).is_some_and(|asked| asked == value));
            let users = WRITERS
                .iter()
                .chain((!is_for_writers).then_some(&"stranger"))
                .filter(|name| name.contains(&request.query["filter"]));
            reply(
                200,
                json!({ "values": users.map(|name| user(name)).collect::<Vec<_>>(), "isLastPage": true }),
            )
        }
        [
            "comment-likes",
            "latest",
            ..,
            "comments",
            id,
            "reactions",
            "eyes",
        ] if let Some(stored) = state.comment(id) => {
            stored.reactions.push("eyes");
            reply(200, json!({}))
        }
        _ => refuse(404, "Not found"),
    };
    ([("x-ausername", state.bot())], response).into_response()
}

fn in_repository(state: &mut State, request: &Request<'_>, path: &[&str]) -> Response {
    let mut comment = state.own_comment(&request.body["text"]);
    match (request.method, path) {
        ("GET", ["pull-requests"]) => reply(
            200,
            json!({ "isLastPage": true, "values": Vec::from_iter(state.open.then(|| pull_request(state))) }),
        ),

        ("POST", ["pull-requests"]) => state
            .propose(
                &request.body["fromRef"]["id"],
                &request.body["toRef"]["id"],
                &request.body["title"],
            )
            .map_or(refuse(409, "Conflict"), |id| {
                reply(201, json!({ "id": id }))
            }),

        _ if comment.body.chars().count() > 32_768 => refuse(400, "The comment is too long"),
        ("GET", ["default-branch"]) => {
            reply(200, json!({ "id": "refs/heads/main", "displayId": "main" }))
        }
        ("POST", ["commits", commit, "builds"]) => {
            let status = request.body["state"].as_str().unwrap_or_default();
            if !["INPROGRESS", "SUCCESSFUL", "FAILED", "CANCELLED"].contains(&status)
                || !request.body["key"].is_string()
                || !request.body["url"].is_string()
            {
                return refuse(400, "key, state and url are required");
            }
            state
                .statuses
                .push(((*commit).to_owned(), status.to_owned()));
            reply(204, Value::Null)
        }
        (method, ["pull-requests", "1", path @ ..]) => match (method, path) {
            ("GET", []) => reply(200, pull_request(state)),
            ("GET", ["changes"]) => {
                state.git(&[
                    "update-ref",
                    "refs/pull-requests/1/from",
                    "refs/hidden/head",
                ]);
                reply(200, json!({ "values": [], "isLastPage": true }))
            }
            ("GET", ["activities"]) => activities(state, request),
            ("GET", ["comments"]) => refuse(400, "The path query parameter is required"),
            ("POST", ["comments"]) => {
                if request
                    .body
                    .get("anchor")
                    .is_some_and(|anchor| place(state, anchor, &mut comment).is_none())
                {
                    return refuse(400, "The anchor is not in the diff");
                }
                let stored = match request.body["parent"]["id"].as_u64() {
                    Some(parent) => state.add_reply(&parent.to_string(), comment).unwrap(),
                    None => state.add(comment),
                };
                reply(201, comment_json(state, &stored))
            }
            (_, ["comments", id]) if let Some(stored) = state.comment(id) => {
                match (method, request.body["version"] == stored.version) {
                    ("GET", _) => {}
                    (_, false) => {
                        return refuse(
                            409,
                            "You are attempting to modify a comment based on out-of-date information",
                        );
                    }
                    _ if !comment.body.is_empty() && stored.author != comment.author => {
                        return refuse(401, "Only the author may edit the text");
                    }
                    _ => {
                        stored.body = request.body["text"]
                            .as_str()
                            .unwrap_or(&stored.body)
                            .to_owned();
                        stored.resolved = request.body["threadResolved"]
                            .as_bool()
                            .unwrap_or(stored.resolved);
                        stored.version += 1;
                    }
                }
                let stored = stored.clone();
                reply(200, comment_json(state, &stored))
            }
            _ => refuse(404, "Not found"),
        },
        _ => refuse(404, "Not found"),
    }
}

/// Newest first.
fn activities(state: &State, request: &Request<'_>) -> Response {
    let firsts: Vec<&Comment> = state
        .all_comments()
        .into_iter()
        .rev()
        .filter(|comment| comment.parent.is_none())
        .collect();
    let (start, limit) = (
        request.number("start").unwrap_or(0),
        request.number("limit").unwrap_or(25),
    );
    let activity = |first: &&Comment| {
        let mut activity = json!({ "action": "COMMENTED", "commentAction": "ADDED", "comment": comment_json(state, first) });
        if !first.path.is_empty() {
            activity["commentAnchor"] = json!({ "path": first.path, "line": first.line, "lineType": if first.old_side { "REMOVED" } else { "ADDED" } });
        }
        activity
    };
    reply(
        200,
        json!({ "values": firsts.iter().skip(start).take(limit).map(activity).collect::<Vec<_>>(), "isLastPage": firsts.len() <= start + limit, "nextPageStart": start + limit }),
    )
}

fn place(state: &State, anchor: &Value, comment: &mut Comment) -> Option<()> {
    (comment.path, comment.line, comment.old_side) = (
        anchor["path"].as_str()?.to_owned(),
        anchor["line"].as_u64()?,
        anchor["fileType"] == "FROM",
    );
    let has_range = state.version >= "9.3" && anchor["multilineSpan"].is_object();
    comment.first_line = anchor["multilineMarker"]["startLine"]
        .as_u64()
        .filter(|_| has_range)
        .unwrap_or(comment.line);
    let diff = FileDiff::of(state, &state.head(), &comment.path);
    let kind = match diff.find(comment.old_side, comment.line)?.sign {
        '+' => "ADDED",
        '-' => "REMOVED",
        _ => "CONTEXT",
    };
    (anchor["lineType"] == kind
        && anchor["srcPath"].as_str().unwrap_or(&comment.path) == diff.old_path)
        .then_some(())
}
