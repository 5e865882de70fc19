//! Bitbucket Cloud's webhooks.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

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
        _ => Ok(None),
    }
}
