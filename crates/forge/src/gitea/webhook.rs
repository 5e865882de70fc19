//! Gitea's webhooks.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

use crate::webhook::{Dialect, Event, Layout, Reading, Trigger, lacks};
use crate::{Comment, wire};

pub(crate) const DIALECT: Dialect = Dialect {
    is_authentic: |incoming, secret| incoming.is_signed("x-gitea-signature", "", secret),
    event_header: "x-gitea-event",
    delivery_headers: &["x-gitea-delivery"],
    event,
};

const LAYOUT: Layout = Layout {
    kind: ForgeKind::Gitea,
    repository: &["/repository/full_name"],
    number: "/pull_request/number",
    head: "/pull_request/head/sha",
};

fn event(name: &str, payload: &Value) -> Reading<Option<Event>> {
    match (name, payload["action"].as_str()) {
        ("pull_request", None) => Err(lacks("action")),
        ("pull_request", Some("closed")) if payload["pull_request"]["merged"] == true => {
            LAYOUT.merged(payload)
        }
        // A reply in a thread looks like any other comment.
        ("issue_comment", Some("created"))
            if payload["issue"]["pull_request"].is_object() || payload["is_pull"] == true =>
        {
            Layout {
                number: "/issue/number",
                ..LAYOUT
            }
            .comment(payload, wire::comment(&payload["comment"], ""), true)
        }
        // It names neither the comments nor their review.
        (
            "pull_request_comment" | "pull_request_approved" | "pull_request_rejected",
            Some("reviewed"),
        ) => {
            let comment = Comment {
                author: wire::person(&payload["sender"]),
                body: payload["review"]["content"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                ..Comment::default()
            };
            LAYOUT.comment(payload, comment, true)
        }
        ("pull_request", Some("closed")) => LAYOUT.closed(payload),
        ("pull_request", Some(action)) => trigger(action, payload)
            .map(|trigger| LAYOUT.review(payload, trigger))
            .transpose(),
        _ => Ok(None),
    }
}

fn trigger(action: &str, payload: &Value) -> Option<Trigger> {
    // A draft is only a prefix on the title, and the server's owner chooses which.
    let left_draft = || {
        let (old, new) = (
            payload["changes"]["title"]["from"].as_str()?,
            payload["pull_request"]["title"].as_str()?,
        );
        let had_prefix = old.ends_with(new)
            || ["wip:", "[wip]"]
                .iter()
                .any(|prefix| old.to_lowercase().starts_with(prefix));
        (had_prefix && payload["pull_request"]["draft"] != true).then_some(Trigger::Ready)
    };
    match action {
        "opened" => Some(Trigger::Opened),
        "reopened" => Some(Trigger::Reopened),
        "synchronized" => Some(Trigger::Pushed),
        "edited" if payload["changes"]["ref"].is_object() => Some(Trigger::Retargeted),
        "edited" => left_draft(),
        _ => None,
    }
}
