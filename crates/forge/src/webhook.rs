//! Authenticates webhooks and turns them into events.

use aws_lc_rs::hmac;
use deputy_core::command::Command;
use deputy_core::secrets;
use deputy_core::settings::{ForgeKind, Secret};
use deputy_core::text::shorten;
use deputy_http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::Fields;
use crate::{Comment, PullRef, bitbucket, bitbucket_dc, gitea, github, gitlab, markers};

const LONGEST_STORED_COMMENT: usize = 16_000;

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
    /// Someone wrote something that may be meant for us. Without an id, it is their latest inline comments.
    Comment {
        pull: PullRef,
        comment: Comment,
    },
    /// A thread was resolved or opened again.
    Threads {
        pull: PullRef,
    },
    Merged {
        pull: PullRef,
    },
    /// Without being merged.
    Closed {
        pull: PullRef,
    },
    /// With the event's name.
    Ignored(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    /// Not a webhook: the user's CI posted its results.
    Sarif,
    /// Not a webhook: someone asked in a comment.
    Asked,
    Comment,
    Threads,
    Merged,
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

pub(crate) type Reading<T> = Result<T, WebhookError>;

/// How one kind of forge signs and names its webhooks.
pub(crate) struct Dialect {
    pub is_authentic: fn(&Incoming<'_>, &Secret) -> bool,
    pub event_header: &'static str,
    /// The first that is there names the delivery.
    pub delivery_headers: &'static [&'static str],
    /// What an event of this name and payload calls for, if anything.
    pub event: fn(&str, &Value) -> Reading<Option<Event>>,
}

pub(crate) struct Incoming<'a> {
    headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Incoming<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .filter(|value| !value.is_empty())
    }

    /// Whether a header holds `prefix` and the body's HMAC-SHA256 in hex. Compares in constant time.
    pub fn is_signed(&self, header: &str, prefix: &str, secret: &Secret) -> bool {
        let signature = self
            .header(header)
            .and_then(|signature| hex::decode(signature.strip_prefix(prefix)?).ok());
        signature.is_some_and(|signature| {
            hmac::verify(
                &hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()),
                self.body,
                &signature,
            )
            .is_ok()
        })
    }
}

pub fn read_webhook(
    kind: ForgeKind,
    secret: &Secret,
    headers: &HeaderMap,
    body: &[u8],
) -> Reading<Delivery> {
    let dialect = match kind {
        ForgeKind::Github => &github::webhook::DIALECT,
        ForgeKind::Gitea => &gitea::webhook::DIALECT,
        ForgeKind::Gitlab => &gitlab::webhook::DIALECT,
        ForgeKind::Bitbucket => &bitbucket::webhook::DIALECT,
        ForgeKind::BitbucketDc => &bitbucket_dc::webhook::DIALECT,
    };
    let incoming = Incoming { headers, body };
    if !(dialect.is_authentic)(&incoming, secret) {
        return Err(WebhookError::Signature);
    }
    let name = incoming.header(dialect.event_header).ok_or_else(|| {
        WebhookError::Malformed(format!("the header {} is missing", dialect.event_header))
    })?;
    let payload = parse(body)?;
    let event = (dialect.event)(name, &payload)?.unwrap_or_else(|| {
        Event::Ignored(
            format!("{name} {}", payload.text("/action"))
                .trim_end()
                .to_owned(),
        )
    });
    let id = dialect
        .delivery_headers
        .iter()
        .find_map(|name| incoming.header(name));
    Ok(Delivery {
        id: id.map_or_else(
            || deputy_core::digest(&[&String::from_utf8_lossy(body)]),
            str::to_owned,
        ),
        event,
    })
}

/// Where a payload has the facts of its pull request, as JSON pointers.
pub(crate) struct Layout {
    pub kind: ForgeKind,
    /// Joined by slashes.
    pub repository: &'static [&'static str],
    pub number: &'static str,
    pub head: &'static str,
}

impl Layout {
    pub fn pull(&self, payload: &Value) -> Reading<PullRef> {
        let repository = self
            .repository
            .iter()
            .map(|place| payload.text(place))
            .collect::<Vec<_>>()
            .join("/");
        Ok(PullRef {
            repository: Some(repository)
                .filter(|name| is_repository_name(self.kind, name))
                .ok_or_else(|| lacks(self.repository[0]))?,
            number: payload
                .number(self.number)
                .filter(|number| i64::try_from(*number).is_ok())
                .ok_or_else(|| lacks(self.number))?,
            installation: payload.number("/installation/id"),
        })
    }

    /// `None` for what cannot be meant for us: a bot's words, or a new thread that does not call us.
    pub fn comment(
        &self,
        payload: &Value,
        comment: Comment,
        may_be_reply: bool,
    ) -> Reading<Option<Event>> {
        if comment.author.is_bot
            || markers::marker_of(&comment.body).is_some()
            || !may_be_reply && !Command::may_be_in(&comment.body)
        {
            return Ok(None);
        }
        let body = shorten(&secrets::mask(&comment.body), LONGEST_STORED_COMMENT).into_owned();
        Ok(Some(Event::Comment {
            pull: self.pull(payload)?,
            comment: Comment { body, ..comment },
        }))
    }

    pub fn threads(&self, payload: &Value) -> Reading<Option<Event>> {
        Ok(Some(Event::Threads {
            pull: self.pull(payload)?,
        }))
    }

    pub fn merged(&self, payload: &Value) -> Reading<Option<Event>> {
        Ok(Some(Event::Merged {
            pull: self.pull(payload)?,
        }))
    }

    pub fn closed(&self, payload: &Value) -> Reading<Option<Event>> {
        Ok(Some(Event::Closed {
            pull: self.pull(payload)?,
        }))
    }

    pub fn review(&self, payload: &Value, trigger: Trigger) -> Reading<Event> {
        let head = Some(payload.text(self.head))
            .filter(|sha| !sha.is_empty() && sha.bytes().all(|byte| byte.is_ascii_hexdigit()));
        Ok(Event::Review {
            pull: self.pull(payload)?,
            head: head.ok_or_else(|| lacks(self.head))?,
            trigger,
        })
    }
}

/// GitHub and Gitea can send the JSON as a form field, and GitHub's form offers that first.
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

/// The name becomes part of URLs, so it must not be able to leave its place in them.
pub fn is_repository_name(kind: ForgeKind, name: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    // A personal project's key is `~user`.
    let name = name
        .strip_prefix('~')
        .filter(|_| kind == ForgeKind::BitbucketDc)
        .unwrap_or(name);
    let parts = name.split('/').count();
    name.split('/').all(is_part) && (parts == 2 || parts > 2 && kind == ForgeKind::Gitlab)
}

pub(crate) fn lacks(place: &str) -> WebhookError {
    WebhookError::Malformed(format!(
        "`{}` is missing or not valid",
        place.trim_start_matches('/').replace('/', ".")
    ))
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
            _ => None,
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
