//! Bitbucket Cloud: short hashes, no ref for a pull request, and pages that name the next.

use axum::response::Response;
use serde_json::{Value, json};

use super::api::{Request, basic, reply};
use super::{Comment, EMAIL, Kind, State, TOKEN, WRITERS};

fn refuse(status: u16, message: &str) -> Response {
    reply(
        status,
        json!({ "type": "error", "error": { "message": message } }),
    )
}

fn user(name: &str) -> Value {
    json!({ "type": "user", "uuid": format!("{{{name}-uuid}}"), "nickname": name })
}

fn pull_request(state: &State) -> Value {
    let end = |repository: &str, branch: &str, commit: String| json!({ "repository": { "type": "repository", "full_name": repository }, "branch": { "name": branch }, "commit": { "hash": commit[..12] } });
    json!({
        "type": "pullrequest", "id": 1, "title": state.title, "description": state.description, "author": user(&state.author), "draft": state.draft,
        "state": if state.open { "OPEN" } else { "DECLINED" },
        "source": end(if state.from_fork { "stranger/shop" } else { "acme/shop" }, "change", state.head()), "destination": end("acme/shop", &state.target, state.tip()),
    })
}

pub(super) fn webhook(state: &State, action: &str) -> (&'static str, Value) {
    let event = match action {
        "opened" => "pullrequest:created",
        "closed" if state.merged => "pullrequest:fulfilled",
        "resolved" => "pullrequest:comment_resolved",
        "closed" => "pullrequest:rejected",
        "labeled" => "pullrequest:approved",
        _ => "pullrequest:updated",
    };
    (
        event,
        json!({ "repository": { "full_name": "acme/shop" }, "pullrequest": pull_request(state) }),
    )
}

pub(super) fn comment_webhook(state: &State, comment: &Comment) -> (&'static str, Value) {
    let mut payload = webhook(state, "").1;
    payload["comment"] = comment_json(comment);
    ("pullrequest:comment_created", payload)
}

fn comment_json(comment: &Comment) -> Value {
    let mut json = json!({ "type": "pullrequest_comment", "id": comment.id, "content": { "raw": comment.body }, "user": user(&comment.author), "deleted": false });
    if !comment.path.is_empty() {
        json["inline"] = json!({ "path": comment.path, if comment.old_side { "from" } else { "to" }: comment.line });
    }
    if let Some(id) = comment.parent {
        json["parent"] = json!({ "type": "pullrequest_comment", "id": id });
    }
    if comment.resolved {
        json["resolution"] = json!({ "type": "comment_resolution" });
    }
    json
}

pub(super) fn respond(state: &mut State, request: &Request<'_>) -> Response {
    let authorization = request.header("authorization");
    let has_user = state.kind == Kind::Bitbucket;
    if !if has_user {
        basic(authorization) == Some((EMAIL.to_owned(), TOKEN.to_owned()))
    } else {
        authorization == format!("Bearer {TOKEN}")
    } {
        return refuse(401, "Token is invalid");
    }
    let path = match request.path.as_slice() {
        ["user"] if has_user => return reply(200, user(state.bot())),
        ["user"] => {
            return refuse(
                403,
                "This API is not accessible by this authentication mechanism",
            );
        }
        ["repositories", owner, "shop", "commit", hash]
            if (*owner == "stranger") == state.from_fork =>
        {
            return reply(
                200,
                json!({ "type": "commit", "hash": state.git(&["rev-parse", hash]) }),
            );
        }
        // Only a repository's admin may ask.
        ["workspaces", ..] if !has_user => {
            return refuse(
                403,
                "Your credentials lack one or more required privilege scopes",
            );
        }
        ["workspaces", "acme", "permissions", "repositories", "shop"] => {
            let writers = WRITERS
                .iter()
                .filter(|name| request.query["q"] == format!("user.uuid=\"{{{name}-uuid}}\""));
            return reply(
                200,
                json!({ "values": writers.map(|name| json!({ "type": "repository_permission", "permission": "write", "user": user(name) })).collect::<Vec<_>>() }),
            );
        }
        ["repositories", "acme", "shop", path @ ..] => path,
        _ => return refuse(404, "Resource not found"),
    };
    let mut comment = state.own_comment(&request.body["content"]["raw"]);
    match (request.method, path) {
        ("GET", ["pullrequests"]) => reply(
            200,
            json!({ "values": Vec::from_iter(state.open.then(|| pull_request(state))) }),
        ),

        ("POST", ["pullrequests"]) => state
            .propose(
                &request.body["source"]["branch"]["name"],
                &request.body["destination"]["branch"]["name"],
                &request.body["title"],
            )
            .map_or(refuse(400, "Bad request"), |id| {
                reply(201, json!({ "type": "pullrequest", "id": id }))
            }),

        ("GET", []) => reply(
            200,
            json!({ "type": "repository", "is_private": state.is_private, "mainbranch": { "type": "branch", "name": "main" } }),
        ),
        ("GET", ["issues", number]) if let Some((id, title, text)) = state.issue(number) => reply(
            200,
            json!({ "type": "issue", "id": id, "title": title, "content": { "raw": text } }),
        ),
        ("POST", ["commit", commit, "statuses", "build"]) => {
            let status = request.body["state"].as_str().unwrap_or_default();
            if !["INPROGRESS", "SUCCESSFUL", "FAILED", "STOPPED"].contains(&status)
                || !request.body["key"].is_string()
                || !request.body["url"].is_string()
            {
                return refuse(400, "key, state and url are required");
            }
            // Without the branch, it is stored and does not show on the pull request.
            state.statuses.extend(
                (request.body["refname"] == "change")
                    .then(|| ((*commit).to_owned(), status.to_owned())),
            );
            reply(201, json!({}))
        }
        (method, ["pullrequests", "1", path @ ..]) => match (method, path) {
            ("GET", []) => reply(200, pull_request(state)),
            ("GET", ["comments"]) => {
                let (all, size, page) = (
                    state.all_comments(),
                    request.number("pagelen").unwrap_or(10),
                    request.number("page").unwrap_or(1),
                );
                if size > 100 {
                    return refuse(400, "Invalid pagelen");
                }
                let mut answer = json!({ "values": all.iter().skip(size * (page - 1)).take(size).map(|comment| comment_json(comment)).collect::<Vec<_>>() });
                if all.len() > size * page {
                    answer["next"] = format!(
                        "http://127.0.0.1:1/elsewhere?pagelen={size}&page={}",
                        page + 1
                    )
                    .into();
                }
                reply(200, answer)
            }
            ("POST" | "PUT", ["comments"] | ["comments", _]) if comment.body.is_empty() => {
                refuse(400, "content is required")
            }
            ("POST", ["comments"]) if let Some(parent) = request.body["parent"]["id"].as_u64() => {
                state
                    .add_reply(&parent.to_string(), comment)
                    .map_or(refuse(400, "No such parent"), |stored| {
                        reply(201, comment_json(&stored))
                    })
            }
            ("POST", ["comments", id, "resolve"]) if let Some(first) = state.comment(id) => match (
                first.parent.is_some() || first.path.is_empty(),
                first.resolved,
            ) {
                (true, _) => refuse(
                    403,
                    "Only the first comment of a thread on the diff can be resolved",
                ),
                (_, true) => refuse(409, "Already resolved"),
                _ => {
                    first.resolved = true;
                    reply(200, json!({ "type": "comment_resolution" }))
                }
            },
            // No source shows that a bad anchor is refused.
            ("POST", ["comments"]) => {
                let inline = &request.body["inline"];
                (comment.path, comment.old_side) = (
                    inline["path"].as_str().unwrap_or_default().to_owned(),
                    inline["from"].is_u64() && inline["to"].is_null(),
                );
                let [last, first] = if comment.old_side {
                    ["from", "start_from"]
                } else {
                    ["to", "start_to"]
                }
                .map(|field| inline[field].as_u64());
                (comment.line, comment.first_line) =
                    (last.unwrap_or(0), first.or(last).unwrap_or(0));
                reply(201, comment_json(&state.add(comment)))
            }
            ("PUT", ["comments", id]) if let Some(stored) = state.comment(id) => {
                if stored.author != comment.author {
                    return refuse(403, "You cannot edit this comment");
                }
                stored.body = comment.body;
                reply(200, comment_json(stored))
            }
            _ => refuse(404, "Resource not found"),
        },
        _ => refuse(404, "Resource not found"),
    }
}
