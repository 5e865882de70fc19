//! Authenticates webhooks and turns them into events.

use aws_lc_rs::hmac;
use deputy_core::settings::{ForgeKind, Secret};
use deputy_http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{PullRef, gitea, github};

#[derive(Debug, Clone, PartialEq)]
pub struct Delivery {
    /// The same when the forge sends the same delivery again.
    pub id: String,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A pull request has something new to review.
    Review {
        pull: PullRef,
        head: String,
        trigger: Trigger,
    },
    /// With the event's name.
    Ignored(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    /// Not a webhook: the user's CI posted its results.
    Sarif,
    Opened,
    Reopened,
    Ready,
    Pushed,
    Retargeted,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WebhookError {
    #[error(
        "the signature is missing or wrong. The webhook's secret must equal this forge's `webhook_secret`"
    )]
    Signature,
    #[error("the body is not a valid event: {0}")]
    Malformed(String),
}

/// How one kind of forge signs and names its webhooks.
pub(crate) struct Dialect {
    pub signature_header: &'static str,
    pub signature_prefix: &'static str,
    pub event_header: &'static str,
    pub delivery_header: &'static str,
    /// What a `pull_request` event with this action and payload calls for.
    pub trigger: fn(&str, &Value) -> Option<Trigger>,
}

pub fn read_webhook(
    kind: ForgeKind,
    secret: &Secret,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Delivery, WebhookError> {
    let dialect = match kind {
        ForgeKind::Github => &github::DIALECT,
        ForgeKind::Gitea => &gitea::DIALECT,
    };
    let header = |name: &str| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .filter(|value| !value.is_empty())
    };
    let signature = header(dialect.signature_header)
        .and_then(|signature| hex::decode(signature.strip_prefix(dialect.signature_prefix)?).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
    // `verify` compares in constant time.
    hmac::verify(&key, body, &signature.ok_or(WebhookError::Signature)?)
        .map_err(|_| WebhookError::Signature)?;

    let name = header(dialect.event_header).ok_or_else(|| {
        WebhookError::Malformed(format!("the header {} is missing", dialect.event_header))
    })?;
    let payload = parse(body)?;
    let action = payload["action"].as_str();
    let trigger = match (name, action) {
        ("pull_request", Some(action)) => (dialect.trigger)(action, &payload),
        ("pull_request", None) => return Err(lacks("action")),
        _ => None,
    };
    let event = match trigger {
        Some(trigger) => review_event(&payload, trigger)?,
        None => Event::Ignored(
            [Some(name), action]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
        ),
    };
    let id = header(dialect.delivery_header).map_or_else(
        || deputy_core::digest(&[&String::from_utf8_lossy(body)]),
        str::to_owned,
    );
    Ok(Delivery { id, event })
}

/// Both forges can send the JSON as a form field, and GitHub's form offers that first.
fn parse(body: &[u8]) -> Result<Value, WebhookError> {
    let in_form = body
        .starts_with(b"payload=")
        .then(|| url::form_urlencoded::parse(body).next())
        .flatten();
    let json = in_form.as_ref().map_or(body, |(_, json)| json.as_bytes());
    match serde_json::from_slice(json) {
        Ok(payload @ Value::Object(_)) => Ok(payload),
        Ok(_) => Err(WebhookError::Malformed(
            "it is not a JSON object".to_owned(),
        )),
        Err(error) => Err(WebhookError::Malformed(error.to_string())),
    }
}

fn review_event(payload: &Value, trigger: Trigger) -> Result<Event, WebhookError> {
    let repository = payload["repository"]["full_name"]
        .as_str()
        .filter(|name| is_repository_name(name));
    let number = payload["pull_request"]["number"]
        .as_u64()
        .filter(|number| i64::try_from(*number).is_ok());
    let head = payload["pull_request"]["head"]["sha"]
        .as_str()
        .filter(|sha| !sha.is_empty() && sha.bytes().all(|byte| byte.is_ascii_hexdigit()));
    Ok(Event::Review {
        pull: PullRef {
            repository: repository
                .ok_or_else(|| lacks("repository.full_name"))?
                .to_owned(),
            number: number.ok_or_else(|| lacks("pull_request.number"))?,
            installation: payload["installation"]["id"].as_u64(),
        },
        head: head
            .ok_or_else(|| lacks("pull_request.head.sha"))?
            .to_owned(),
        trigger,
    })
}

/// The name becomes part of URLs, so it must not be able to leave its place in them.
pub fn is_repository_name(name: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/')
        .is_some_and(|(owner, repository)| is_part(owner) && is_part(repository))
}

fn lacks(field: &str) -> WebhookError {
    WebhookError::Malformed(format!("`{field}` is missing or not valid"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(kind: ForgeKind, body: &str) -> Result<Event, WebhookError> {
        let signature = hex::encode(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, b"s"),
            body.as_bytes(),
        ));
        let headers = [
            ("x-github-event", "pull_request".to_owned()),
            ("x-gitea-event", "pull_request".to_owned()),
            ("x-hub-signature-256", format!("sha256={signature}")),
            ("x-gitea-signature", signature),
        ];
        let headers = headers
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        read_webhook(kind, &Secret::new("s"), &headers, body.as_bytes())
            .map(|delivery| delivery.event)
    }

    fn payload(action: &str, repository: &str, changes: Value) -> String {
        json!({ "action": action, "changes": changes, "repository": { "full_name": repository }, "pull_request": { "number": 1, "title": "Fix", "draft": false, "head": { "sha": "ab12" } } }).to_string()
    }

    fn trigger(kind: ForgeKind, body: &str) -> Option<Trigger> {
        match read(kind, body).unwrap() {
            Event::Review { trigger, .. } => Some(trigger),
            Event::Ignored(_) => None,
        }
    }

    #[test]
    fn only_edits_that_change_what_to_review_trigger_one() {
        let edited = |kind, changes| trigger(kind, &payload("edited", "a/b", changes));
        assert_eq!(
            edited(ForgeKind::Gitea, json!({ "title": { "from": "WIP: Fix" } })),
            Some(Trigger::Ready)
        );
        assert_eq!(
            edited(ForgeKind::Gitea, json!({ "title": { "from": "Mend" } })),
            None
        );
        assert_eq!(
            edited(ForgeKind::Gitea, json!({ "ref": { "from": "old" } })),
            Some(Trigger::Retargeted)
        );
        assert_eq!(
            edited(
                ForgeKind::Github,
                json!({ "base": { "ref": { "from": "old" } } })
            ),
            Some(Trigger::Retargeted)
        );
        assert_eq!(
            edited(ForgeKind::Github, json!({ "body": { "from": "" } })),
            None
        );
    }

    #[test]
    fn a_form_body_is_read_like_json() {
        let json = payload("opened", "a/b", Value::Null);
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &json)
            .finish();
        assert_eq!(trigger(ForgeKind::Github, &form), Some(Trigger::Opened));
    }

    #[test]
    fn a_repository_name_cannot_steer_our_requests() {
        for name in ["a/..", "a/b/c", "a/b?x=", "@host/b", "a"] {
            assert!(
                matches!(
                    read(ForgeKind::Github, &payload("opened", name, Value::Null)),
                    Err(WebhookError::Malformed(_))
                ),
                "{name}"
            );
        }
    }
}
