//! GitLab: strict about positions, and it runs commands that it finds in notes.

use aws_lc_rs::digest;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::api::{Request, refuse, reply};
use super::diff::{FileDiff, Line};
use super::{Comment, State, TOKEN};

const USERS: [&str; 4] = ["deputy", "author", "maintainer", "stranger"];

fn user(name: &str) -> Value {
    json!({ "id": USERS.iter().position(|known| *known == name).map_or(99, |at| at + 1), "username": name })
}

fn project(state: &State) -> Value {
    json!({ "id": 7, "path_with_namespace": "acme/team/shop", "default_branch": "main", "visibility": if state.is_private { "private" } else { "public" } })
}

fn merge_request(state: &State) -> Value {
    json!({
        "iid": 1, "title": state.title, "description": state.description, "author": user(&state.author), "draft": state.draft, "sha": state.head(),
        "state": if state.open { "opened" } else { "closed" }, "source_branch": "change", "target_branch": state.target,
        "source_project_id": if state.from_fork { 8 } else { 7 }, "target_project_id": 7,
        // As in the first seconds after a push.
        "diff_refs": null,
    })
}

pub(super) fn webhook(state: &State, action: &str) -> (&'static str, Value) {
    let (mut request, mut changes) = (merge_request(state), json!({}));
    request["last_commit"] = json!({ "id": state.head() });
    request["action"] = match action {
        "opened" => "open",
        "reopened" => "reopen",
        "closed" if state.merged => "merge",
        "closed" => "close",
        _ => "update",
    }
    .into();
    match action {
        "synchronize" => request["oldrev"] = state.tip().into(),
        "labeled" => changes["labels"] = json!({}),
        "ready_for_review" => changes["draft"] = json!({ "previous": true, "current": false }),
        _ => {}
    }
    (
        "Merge Request Hook",
        json!({ "object_kind": "merge_request", "project": project(state), "object_attributes": request, "changes": changes }),
    )
}

pub(super) fn comment_webhook(state: &State, comment: &Comment) -> (&'static str, Value) {
    let kind = (!comment.path.is_empty()).then_some("DiffNote");
    let note = json!({ "id": comment.id, "note": comment.body, "noteable_type": "MergeRequest", "type": kind, "author_id": user(&comment.author)["id"], "discussion_id": format!("d{}", comment.parent.unwrap_or(comment.id)) });
    (
        "Note Hook",
        json!({ "object_kind": "note", "user": user(&comment.author), "project": project(state), "merge_request": merge_request(state), "object_attributes": note }),
    )
}

fn note(comment: &Comment) -> Value {
    let mut note = json!({ "id": comment.id, "body": comment.body, "author": user(&comment.author), "system": false, "resolved": comment.resolved });
    if !comment.path.is_empty() {
        note["position"] = json!({ "new_path": comment.path, if comment.old_side { "old_line" } else { "new_line" }: comment.line });
    }
    if comment.first_line < comment.line {
        note["position"]["line_range"] = json!({ "start": { "new_line": comment.first_line } });
    }
    note
}

fn discussion(state: &State, first: &Comment) -> Value {
    let notes = state
        .all_comments()
        .into_iter()
        .filter(|comment| comment.id == first.id || comment.parent == Some(first.id));
    json!({ "id": format!("d{}", first.id), "notes": notes.map(note).collect::<Vec<_>>() })
}

pub(super) fn respond(state: &mut State, request: &Request<'_>) -> Response {
    if request.header("private-token") != TOKEN
        && request.header("authorization") != format!("Bearer {TOKEN}")
    {
        return refuse(401, "401 Unauthorized");
    }
    let path = match request.path.as_slice() {
        ["user"] => return reply(200, user(state.bot())),
        ["projects", "acme%2Fteam%2Fshop" | "7", path @ ..] => path,
        _ => return refuse(404, "404 Not Found"),
    };
    let mut comment = state.own_comment(&request.body["body"]);
    // A command is carried out, and taken out of the note.
    if comment
        .body
        .replace('\r', "")
        .to_lowercase()
        .lines()
        .any(|line| line.starts_with("/close") || line.starts_with("/merge"))
    {
        state.open = false;
    }
    match (request.method, path) {
        ("GET", []) => reply(200, project(state)),
        ("GET", ["merge_requests"]) => request.page(
            state
                .open
                .then(|| merge_request(state))
                .into_iter()
                .collect(),
            "per_page",
            100,
        ),
        ("POST", ["merge_requests"]) => state
            .propose(
                &request.body["source_branch"],
                &request.body["target_branch"],
                &request.body["title"],
            )
            .map_or(refuse(409, "Conflict"), |number| {
                reply(201, json!({ "iid": number }))
            }),
        ("GET", ["members", "all", "1" | "2" | "3"]) => reply(200, json!({ "access_level": 30 })),
        ("GET", ["issues", number]) if let Some((iid, title, text)) = state.issue(number) => reply(
            200,
            json!({ "iid": iid, "title": title, "description": text, "confidential": title.contains("Confidential") }),
        ),
        ("POST", ["statuses", commit]) => {
            let status = (
                (*commit).to_owned(),
                request.body["state"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            );
            let is_repeat = status.1 == "running"
                && state.statuses.iter().rfind(|earlier| earlier.0 == status.0) == Some(&status);
            if is_repeat
                || !["pending", "running", "success", "failed", "canceled"]
                    .contains(&status.1.as_str())
            {
                return refuse(400, "Cannot transition status");
            }
            state.statuses.push(status);
            reply(201, json!({}))
        }
        (method, ["merge_requests", "1", path @ ..]) => match (method, path) {
            ("GET", []) => reply(200, merge_request(state)),
            ("GET", ["versions"]) => reply(
                200,
                json!([{ "head_commit_sha": state.head(), "base_commit_sha": merge_base(state), "start_commit_sha": state.tip() }]),
            ),
            ("GET", ["discussions"]) => {
                let firsts: Vec<&Comment> = state
                    .all_comments()
                    .into_iter()
                    .filter(|comment| comment.parent.is_none())
                    .collect();
                let (size, page) = (
                    request.number("per_page").unwrap_or(20).min(100),
                    request.number("page").unwrap_or(1),
                );
                let next = if firsts.len() > size * page {
                    (page + 1).to_string()
                } else {
                    String::new()
                };
                (
                    [("x-next-page", next)],
                    reply(
                        200,
                        firsts
                            .iter()
                            .skip(size * (page - 1))
                            .take(size)
                            .map(|first| discussion(state, first))
                            .collect(),
                    ),
                )
                    .into_response()
            }
            ("POST", ["discussions", id, "notes"]) => state
                .add_reply(id.trim_start_matches('d'), comment)
                .map_or(refuse(404, "404 Not Found"), |stored| {
                    reply(201, note(&stored))
                }),
            ("PUT", ["discussions", id])
                if let Some(first) = state.comment(id.trim_start_matches('d')) =>
            {
                first.resolved = request.body["resolved"] == true;
                let first = first.clone();
                reply(200, discussion(state, &first))
            }
            ("POST", ["notes", id, "award_emoji"]) if let Some(stored) = state.comment(id) => {
                stored.reactions.push("eyes");
                reply(201, json!({ "name": request.body["name"] }))
            }
            ("GET", ["notes", id, "award_emoji"]) if let Some(stored) = state.comment(id) => reply(
                200,
                stored
                    .reactions
                    .iter()
                    .map(|name| json!({ "name": name.replace("-1", "thumbsdown") }))
                    .collect(),
            ),
            ("POST", ["notes"]) if !comment.body.is_empty() => {
                reply(201, note(&state.add(comment)))
            }
            ("PUT", ["notes", id]) if let Some(stored) = state.comment(id) => {
                if stored.author != comment.author {
                    return refuse(403, "403 Forbidden");
                }
                stored.body = comment.body;
                reply(200, note(stored))
            }
            ("POST", ["discussions"])
                if place(state, &request.body["position"], &mut comment).is_some() =>
            {
                let first = state.add(comment);
                reply(201, discussion(state, &first))
            }
            ("POST", ["discussions"]) => refuse(
                400,
                "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}",
            ),
            _ => refuse(404, "404 Not Found"),
        },
        _ => refuse(404, "404 Not Found"),
    }
}

fn merge_base(state: &State) -> String {
    state.git(&["merge-base", &state.target, &state.head()])
}

fn place(state: &State, position: &Value, comment: &mut Comment) -> Option<()> {
    let path = position["new_path"].as_str()?;
    let diff = FileDiff::of(state, &state.head(), path);
    let numbers = |line: &Line| {
        (
            (line.sign != '+').then_some(line.old),
            (line.sign != '-').then_some(line.new),
        )
    };
    let last = diff.lines.iter().find(|line| {
        numbers(line) == (position["old_line"].as_u64(), position["new_line"].as_u64())
    })?;
    let file = hex::encode(digest::digest(
        &digest::SHA1_FOR_LEGACY_USE_ONLY,
        path.as_bytes(),
    ));
    let by_code = |end: &Value| {
        diff.lines.iter().find(|line| {
            end["line_code"] == format!("{file}_{}_{}", line.old, line.new)
                && end["type"] == if line.sign == '+' { "new" } else { "old" }
        })
    };
    let first = match position.get("line_range") {
        Some(range) => by_code(&range["end"])
            .filter(|end| *end == last)
            .and(by_code(&range["start"]))?,
        None => last,
    };
    let number = |line: &Line| if last.sign == '-' { line.old } else { line.new };
    (
        comment.path,
        comment.old_side,
        comment.first_line,
        comment.line,
    ) = (
        path.to_owned(),
        last.sign == '-',
        number(first),
        number(last),
    );
    let expected = [
        ("position_type", "text".to_owned()),
        ("old_path", diff.old_path.clone()),
        ("head_sha", state.head()),
        ("base_sha", merge_base(state)),
        ("start_sha", state.tip()),
    ];
    expected
        .iter()
        .all(|(field, value)| position[field] == *value)
        .then_some(())
}
