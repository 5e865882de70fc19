//! GitLab's webhooks.

use aws_lc_rs::{constant_time, digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use deputy_core::settings::{ForgeKind, Secret};
use serde_json::Value;

use crate::json::Fields;
use crate::webhook::{Dialect, Event, Incoming, Layout, Reading, Trigger, lacks};
use crate::{Comment, Person};

pub(crate) const DIALECT: Dialect = Dialect {
    is_authentic,
    event_header: "x-gitlab-event",
    // Its two UUID headers are shared by several events, or new on every attempt.
    delivery_headers: &["webhook-id", "idempotency-key"],
    event,
};

const LAYOUT: Layout = Layout {
    kind: ForgeKind::Gitlab,
    repository: &["/project/path_with_namespace"],
    number: "/object_attributes/iid",
    head: "/object_attributes/last_commit/id",
};

/// The secret is either sent as it is, or is a signing token.
fn is_authentic(incoming: &Incoming<'_>, secret: &Secret) -> bool {
    let hashed = |text: &str| digest::digest(&digest::SHA256, text.as_bytes());
    let is_secret = |sent: &str| {
        constant_time::verify_slices_are_equal(
            hashed(sent).as_ref(),
            hashed(secret.expose()).as_ref(),
        )
        .is_ok()
    };
    let is_signed = || {
        let key = hmac::Key::new(
            hmac::HMAC_SHA256,
            &BASE64_STANDARD
                .decode(secret.expose().strip_prefix("whsec_")?)
                .ok()?,
        );
        let message = [
            incoming.header("webhook-id")?.as_bytes(),
            incoming.header("webhook-timestamp")?.as_bytes(),
            incoming.body,
        ]
        .join(&b'.');
        let signatures = incoming.header("webhook-signature")?.split(' ');
        signatures
            .filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok())
            .find_map(|signature| hmac::verify(&key, &message, &signature).ok())
    };
    incoming.header("x-gitlab-token").is_some_and(is_secret) || is_signed().is_some()
}

fn event(name: &str, payload: &Value) -> Reading<Option<Event>> {
    let object = &payload["object_attributes"];
    match name {
        "Note Hook"
            if object["noteable_type"] == "MergeRequest"
                && !object.is("/system")
                && !object.is("/internal")
                && object["action"] != "update" =>
        {
            let author = Person {
                id: object.text("/author_id"),
                ..super::person(&payload["user"])
            };
            let comment = Comment {
                id: object.text("/id"),
                thread: object.text("/discussion_id"),
                body: object.text("/note"),
                author,
                place: super::position::read(&object["position"]),
                ..Comment::default()
            };
            Layout {
                number: "/merge_request/iid",
                ..LAYOUT
            }
            .comment(payload, comment, object["type"] == "DiffNote")
        }
        "Merge Request Hook" if object["action"] == "merge" => LAYOUT.merged(payload),
        "Merge Request Hook" if object["action"] == "close" => LAYOUT.closed(payload),
        // Sent when the last open thread is resolved.
        "Merge Request Hook"
            if object["action"] == "update"
                && trigger(payload).is_none()
                && payload["changes"].as_object().is_some_and(|changes| {
                    changes.is_empty() || changes.contains_key("blocking_discussions_resolved")
                }) =>
        {
            LAYOUT.threads(payload)
        }
        "Merge Request Hook" if !payload["object_attributes"].is_object() => {
            Err(lacks("object_attributes"))
        }
        "Merge Request Hook" => trigger(payload)
            .map(|trigger| LAYOUT.review(payload, trigger))
            .transpose(),
        _ => Ok(None),
    }
}

fn trigger(payload: &Value) -> Option<Trigger> {
    let (request, changes) = (&payload["object_attributes"], &payload["changes"]);
    // Older servers show it only in the title.
    let is_draft = |place: &str| {
        ["draft:", "[draft]", "(draft)", "wip:", "[wip]"]
            .iter()
            .any(|prefix| changes.text(place).to_lowercase().starts_with(prefix))
    };
    let left_draft = changes.is("/draft/previous") && !changes.is("/draft/current")
        || is_draft("/title/previous") && !is_draft("/title/current");
    match request["action"].as_str() {
        Some("open") => Some(Trigger::Opened),
        None if request["state"] == "opened" => Some(Trigger::Opened),
        Some("reopen") => Some(Trigger::Reopened),
        Some("update") if request["oldrev"].is_string() => Some(Trigger::Pushed),
        Some("update") if changes["target_branch"].is_object() => Some(Trigger::Retargeted),
        Some("update") if left_draft => Some(Trigger::Ready),
        _ => None,
    }
}
