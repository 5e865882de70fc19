//! GitHub's webhooks.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

use crate::webhook::{Dialect, Event, Layout, Reading, Trigger, lacks};
use crate::wire;

pub(crate) const DIALECT: Dialect = Dialect {
    is_authentic: |incoming, secret| incoming.is_signed("x-hub-signature-256", "sha256=", secret),
    event_header: "x-github-event",
    delivery_headers: &["x-github-delivery"],
    event,
};

const LAYOUT: Layout = Layout {
    kind: ForgeKind::Github,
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
        ("issue_comment", Some("created")) if payload["issue"]["pull_request"].is_object() => {
            Layout {
                number: "/issue/number",
                ..LAYOUT
            }
            .comment(payload, wire::comment(&payload["comment"], ""), false)
        }
        ("pull_request_review_comment", Some("created")) => LAYOUT.comment(
            payload,
            super::inline_comment(&payload["comment"], ""),
            payload["comment"]["in_reply_to_id"].is_u64(),
        ),
        ("pull_request_review_thread", _) => LAYOUT.threads(payload),
        ("pull_request", Some("closed")) => LAYOUT.closed(payload),
        ("pull_request", Some(action)) => trigger(action, payload)
            .map(|trigger| LAYOUT.review(payload, trigger))
            .transpose(),
        _ => Ok(None),
    }
}

fn trigger(action: &str, payload: &Value) -> Option<Trigger> {
    match action {
        "opened" => Some(Trigger::Opened),
        "reopened" => Some(Trigger::Reopened),
        "ready_for_review" => Some(Trigger::Ready),
        "synchronize" => Some(Trigger::Pushed),
        "edited" if payload["changes"]["base"].is_object() => Some(Trigger::Retargeted),
        _ => None,
    }
}
