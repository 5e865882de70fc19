//! Bitbucket Cloud's webhooks.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

use crate::Comment;
use crate::json::Fields;
use crate::webhook::{Dialect, Event, Layout, Reading, Trigger};

pub(crate) const DIALECT: Dialect = Dialect {
    is_authentic: |incoming, secret| incoming.is_signed("x-hub-signature", "sha256=", secret),
    event_header: "x-event-key",
    delivery_headers: &["x-request-uuid"],
    event,
};

const LAYOUT: Layout = Layout {
    kind: ForgeKind::Bitbucket,
    repository: &["/repository/full_name"],
    number: "/pullrequest/id",
    head: "/pullrequest/source/commit/hash",
};

fn event(name: &str, payload: &Value) -> Reading<Option<Event>> {
    match name {
        "pullrequest:created" => LAYOUT.review(payload, Trigger::Opened).map(Some),
        // Edits look the same as pushes. The job finds out whether there is anything new.
        "pullrequest:updated" | "pullrequest:push" => {
            LAYOUT.review(payload, Trigger::Pushed).map(Some)
        }
        "pullrequest:comment_created" => {
            let found = &payload["comment"];
            let comment = Comment {
                id: found.text("/id"),
                body: found.text("/content/raw"),
                author: super::person(found.get("user").unwrap_or(&payload["actor"])),
                ..Comment::default()
            };
            LAYOUT.comment(payload, comment, found["parent"].is_object())
        }
        "pullrequest:comment_resolved" | "pullrequest:comment_reopened" => LAYOUT.threads(payload),
        "pullrequest:rejected" => LAYOUT.closed(payload),
        "pullrequest:fulfilled" => LAYOUT.merged(payload),
        _ => Ok(None),
    }
}
