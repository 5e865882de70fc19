//! What only Gitea does: it checks no anchor, and keeps a review without an event pending.

use axum::response::Response;
use serde_json::{Value, json};

use super::api::{Request, comment_json, refuse, reply, respond_alike};
use super::{Comment, Review, State, TOKEN};

pub(super) fn respond(state: &mut State, request: &Request<'_>) -> Response {
    let bot = json!({ "login": state.kind.bot() });
    match (request.method, request.path.as_slice()) {
        _ if request.header("authorization") != format!("token {TOKEN}") => {
            refuse(401, "user does not exist")
        }
        ("GET", ["user"]) => reply(200, bot),
        (method, ["repos", "acme", "shop", path @ ..]) => match (method, path) {
            ("GET", ["issues", "1", "comments"]) => reply(
                200,
                state
                    .comments
                    .iter()
                    .map(|comment| comment_json(state.kind, comment))
                    .collect(),
            ),
            ("GET", ["pulls", "1", "reviews"]) => {
                let as_json = |review: &Review| json!({ "id": review.id, "user": bot, "body": "", "state": if review.pending { "PENDING" } else { "COMMENT" } });
                request.page(state.reviews.iter().map(as_json).collect(), "limit", 50)
            }
            ("GET", ["pulls", "1", "reviews", id, "comments"]) => reply(
                200,
                state
                    .inline
                    .iter()
                    .filter(|comment| comment.review.to_string() == *id)
                    .map(|comment| comment_json(state.kind, comment))
                    .collect(),
            ),
            ("DELETE", ["pulls", "1", "reviews", id]) => {
                state.reviews.retain(|review| review.id.to_string() != *id);
                state
                    .inline
                    .retain(|comment| comment.review.to_string() != *id);
                reply(204, Value::Null)
            }
            ("POST", ["pulls", "1", "reviews"]) => post_review(state, &request.body),
            _ => respond_alike(state, request, path),
        },
        _ => refuse(404, "not found"),
    }
}

/// New comments join the pending review, if there is one, and are published with it.
fn post_review(state: &mut State, review: &Value) -> Response {
    let pending = state.reviews.extract_if(.., |review| review.pending).next();
    let id = pending.map_or_else(|| state.new_id(), |pending| pending.id);
    for posted in review["comments"].as_array().into_iter().flatten() {
        let old = posted["old_position"].as_u64().filter(|line| *line > 0);
        let line = old.or(posted["new_position"].as_u64()).unwrap_or(0);
        let [body, path] =
            ["body", "path"].map(|field| posted[field].as_str().unwrap_or_default().to_owned());
        let comment = Comment {
            id: state.new_id(),
            author: state.kind.bot().to_owned(),
            body,
            review: id,
            path,
            first_line: line,
            line,
            old_side: old.is_some(),
            parent: state
                .inline
                .iter()
                .find(|first| {
                    (&first.path, first.line, first.old_side)
                        == (
                            &posted["path"].as_str().unwrap_or_default().to_owned(),
                            line,
                            old.is_some(),
                        )
                })
                .map(|first| first.id),
            ..Comment::default()
        };
        state.inline.push(comment);
    }
    state.reviews.push(Review {
        id,
        commit: review["commit_id"].as_str().unwrap_or_default().to_owned(),
        pending: review["event"] != "COMMENT",
    });
    reply(200, json!({ "id": id }))
}
