//! The webhooks that each forge sends.

use std::sync::atomic::{AtomicU32, Ordering};

use aws_lc_rs::hmac;
use serde_json::json;

use super::{Comment, FakeForge, Kind, WEBHOOK_SECRET, api, app, bitbucket, bitbucket_dc, gitlab};

#[derive(Debug, Clone)]
pub struct Webhook {
    /// The one that authenticates it comes last.
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl FakeForge {
    /// A new delivery about the pull request as it is now. Takes GitHub's name for the action.
    pub fn webhook(&self, action: &str) -> Webhook {
        let state = self.state();
        let (event, payload) = match self.kind {
            Kind::GitLab => gitlab::webhook(&state, action),
            Kind::Bitbucket | Kind::BitbucketToken => bitbucket::webhook(&state, action),
            Kind::DataCenter => bitbucket_dc::webhook(&state, action),
            kind => {
                let pull = api::pull_request(&state);
                let mut payload = json!({ "action": action, "number": 1, "repository": pull["base"]["repo"], "pull_request": pull });
                match (kind, action) {
                    (Kind::GitHubApp, _) => {
                        payload["installation"] = json!({ "id": app::INSTALLATION })
                    }
                    (Kind::Gitea, "synchronize") => payload["action"] = "synchronized".into(),
                    (Kind::Gitea, "ready_for_review") => {
                        (payload["action"], payload["changes"]) = (
                            "edited".into(),
                            json!({ "title": { "from": "WIP: Change the total" } }),
                        )
                    }
                    _ => {}
                }
                (
                    if action == "resolved" {
                        "pull_request_review_thread"
                    } else {
                        "pull_request"
                    },
                    payload,
                )
            }
        };
        self.signed(event, payload.to_string())
    }

    /// Someone writes a comment, at the top level or in the thread of `first`.
    pub fn say(&self, author: &str, first: Option<&Comment>, body: &str) -> Webhook {
        let mut state = self.state();
        let comment = Comment {
            author: author.to_owned(),
            body: body.to_owned(),
            review: first.map_or(0, |first| first.review),
            ..Comment::default()
        };
        let comment = match first {
            Some(first) => state.add_reply(&first.id.to_string(), comment).unwrap(),
            None => state.add(comment),
        };
        let (event, payload) = match self.kind {
            Kind::GitLab => gitlab::comment_webhook(&state, &comment),
            Kind::Bitbucket | Kind::BitbucketToken => bitbucket::comment_webhook(&state, &comment),
            Kind::DataCenter => bitbucket_dc::comment_webhook(&state, &comment),
            kind => {
                let (pull, is_inline) = (
                    api::pull_request(&state),
                    first.is_some() && kind != Kind::Gitea,
                );
                let shown = api::comment_json(
                    kind,
                    &if is_inline {
                        comment
                    } else {
                        Comment {
                            path: String::new(),
                            ..comment
                        }
                    },
                );
                let mut payload = json!({ "action": "created", "comment": shown, "repository": pull["base"]["repo"] });
                match is_inline {
                    true => payload["pull_request"] = pull,
                    false => payload["issue"] = json!({ "number": 1, "pull_request": {} }),
                }
                (
                    if is_inline {
                        "pull_request_review_comment"
                    } else {
                        "issue_comment"
                    },
                    payload,
                )
            }
        };
        self.signed(event, payload.to_string())
    }

    pub fn signed(&self, event: &str, body: String) -> Webhook {
        static DELIVERIES: AtomicU32 = AtomicU32::new(0);
        let id = DELIVERIES.fetch_add(1, Ordering::Relaxed).to_string();
        let signature = hex::encode(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes()),
            body.as_bytes(),
        ));
        let prefixed = format!("sha256={signature}");
        let (names, proof) = match self.kind {
            Kind::GitHubApp | Kind::GitHubToken => (
                ["x-github-event", "x-github-delivery", "x-hub-signature-256"],
                prefixed,
            ),
            Kind::Gitea => (
                ["x-gitea-event", "x-gitea-delivery", "x-gitea-signature"],
                signature,
            ),
            Kind::GitLab => (
                ["x-gitlab-event", "idempotency-key", "x-gitlab-token"],
                WEBHOOK_SECRET.to_owned(),
            ),
            Kind::Bitbucket | Kind::BitbucketToken => (
                ["x-event-key", "x-request-uuid", "x-hub-signature"],
                prefixed,
            ),
            Kind::DataCenter => (["x-event-key", "x-request-id", "x-hub-signature"], prefixed),
        };
        Webhook {
            headers: names
                .into_iter()
                .zip([event.to_owned(), id, proof])
                .collect(),
            body,
        }
    }
}

impl Webhook {
    /// The status of the answer, if one comes in time.
    pub fn send(&self, url: &str, patience: std::time::Duration) -> Option<u16> {
        let headers: Vec<(&str, &str)> = self
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        Some(
            crate::try_exchange("POST", url, &headers, &self.body, patience)
                .ok()?
                .status,
        )
    }
}
