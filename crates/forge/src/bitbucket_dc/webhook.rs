//! Bitbucket Data Center's webhooks.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

use crate::json::Fields;
use crate::webhook::{Dialect, Event, Layout, Reading, Trigger};
use crate::{Comment, markers};

pub(crate) const DIALECT: Dialect = Dialect {
    // "Test connection" signs nothing, and makes us do nothing.
    is_authentic: |incoming, secret| {
        incoming.header("x-event-key") == Some("diagnostics:ping")
            || incoming.is_signed("x-hub-signature", "sha256=", secret)
    },
    event_header: "x-event-key",
    delivery_headers: &["x-request-id"],
    event,
};

const LAYOUT: Layout = Layout {
    kind: ForgeKind::BitbucketDc,
    repository: &[
        "/pullRequest/toRef/repository/project/key",
        "/pullRequest/toRef/repository/slug",
    ],
    number: "/pullRequest/id",
    head: "/pullRequest/fromRef/latestCommit",
};

fn event(name: &str, payload: &Value) -> Reading<Option<Event>> {
    let is_retargeted = payload["previousTarget"]["id"]
        .as_str()
        .is_some_and(|target| payload["pullRequest"]["toRef"]["id"] != target);
    let trigger = match name {
        "pr:opened" => Trigger::Opened,
        "pr:from_ref_updated" => Trigger::Pushed,
        "pr:modified" if is_retargeted => Trigger::Retargeted,
        // A server that does not say whether it was a draft leaves that to the job.
        "pr:modified" if !payload.is("/pullRequest/draft") && payload["previousDraft"] != false => {
            Trigger::Ready
        }
        "pr:comment:added" => {
            let found = &payload["comment"];
            let comment = Comment {
                id: found.text("/id"),
                body: found.text("/text"),
                author: super::person(&found["author"]),
                ..Comment::default()
            };
            return LAYOUT.comment(payload, comment, payload["commentParentId"].is_u64());
        }
        // Resolving a thread edits its first comment.
        "pr:comment:edited"
            if markers::marker_of(&payload.text("/comment/text"))
                .is_some_and(|marker| marker.starts_with("finding")) =>
        {
            return LAYOUT.threads(payload);
        }
        "pr:declined" | "pr:deleted" => return LAYOUT.closed(payload),
        "pr:merged" => return LAYOUT.merged(payload),
        _ => return Ok(None),
    };
    LAYOUT.review(payload, trigger).map(Some)
}
