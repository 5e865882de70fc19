//! Verifies a webhook and stores it. 202 means that it is on disk.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use deputy_forge::{Comment, Event, Trigger, WebhookError, read_webhook};
use deputy_store::{DeliveryKind, NewDelivery, PullKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::hub::Live;
use crate::routes::Refusal;

/// What a job needs of a webhook beyond its pull request and head. Stored: add fields only.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredEvent {
    pub trigger: Trigger,
    pub installation: Option<u64>,
    #[serde(default)]
    pub comment: Option<Comment>,
    /// The rest is for a review that was asked for.
    #[serde(default)]
    pub is_full: bool,
    #[serde(default)]
    pub focus: String,
    #[serde(default)]
    pub port: Option<(String, String)>,
}

impl StoredEvent {
    pub fn new(trigger: Trigger, installation: Option<u64>) -> Self {
        Self {
            trigger,
            installation,
            comment: None,
            is_full: false,
            focus: String::new(),
            port: None,
        }
    }

    /// To be run at once.
    pub fn delivery(&self, pull: PullKey, forge_delivery_id: String, head: String) -> NewDelivery {
        let kind = match self.trigger {
            Trigger::Comment => DeliveryKind::Chat,
            Trigger::Asked => DeliveryKind::Asked,
            Trigger::Threads | Trigger::Merged => DeliveryKind::Refresh,
            _ => DeliveryKind::Review,
        };
        NewDelivery {
            kind,
            pull,
            forge_delivery_id,
            head,
            event: json!(self).to_string(),
            delay: Duration::ZERO,
        }
    }
}

pub(crate) async fn receive(
    Live(services): Live,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let known = services
        .settings
        .forges
        .get(&name)
        .and_then(|forge| Some((forge, forge.webhook_secret()?)));
    let (forge, secret) = known.ok_or_else(|| {
        Refusal(
            StatusCode::NOT_FOUND,
            "no forge has this name. The address must end in the NAME of a [forges.NAME] section"
                .to_owned(),
        )
    })?;
    let delivery = read_webhook(forge.kind, secret, &headers, &body).map_err(|error| {
        tracing::warn!(forge = name, %error, "a webhook was refused");
        Refusal(
            if error == WebhookError::Signature {
                StatusCode::UNAUTHORIZED
            } else {
                StatusCode::BAD_REQUEST
            },
            error.to_string(),
        )
    })?;

    let ignored = |reason: String| {
        Ok((
            StatusCode::OK,
            Json(json!({ "status": "ignored", "reason": reason })),
        ))
    };
    if let Event::Closed { pull } | Event::Merged { pull } = &delivery.event {
        services
            .store
            .set_closed(
                &PullKey {
                    forge: name.clone(),
                    repository: pull.repository.clone(),
                    number: pull.number as i64,
                },
                true,
            )
            .await?;
    }
    let (pull, head, trigger, comment) = match delivery.event {
        Event::Closed { .. } => {
            return ignored("a closed pull request calls for nothing".to_owned());
        }
        Event::Ignored(event) => return ignored(format!("`{event}` calls for nothing")),
        Event::Review {
            pull,
            head,
            trigger,
        } => (pull, head, trigger, None),
        Event::Comment { pull, comment } => (pull, String::new(), Trigger::Comment, Some(comment)),
        Event::Threads { pull } => (pull, String::new(), Trigger::Threads, None),
        Event::Merged { pull } => (pull, String::new(), Trigger::Merged, None),
    };
    if !forge.serves(&pull.repository) {
        return ignored("the repository's owner is not among this forge's `owners`".to_owned());
    }
    let delay = Duration::from_secs(if trigger == Trigger::Pushed {
        services.settings.queue.debounce_secs
    } else {
        0
    });
    let key = PullKey {
        forge: name,
        repository: pull.repository,
        number: pull.number as i64,
    };
    if matches!(trigger, Trigger::Threads | Trigger::Merged)
        && services.store.latest_report(&key).await?.is_none()
    {
        return ignored("this pull request has not been reviewed".to_owned());
    }
    match trigger {
        Trigger::Opened if services.is_in_experiment(&key.scope()) => {
            services
                .store
                .enrol(
                    &key,
                    deputy_eval::experiment::group_of(&key.scope(), key.number),
                )
                .await?
        }
        Trigger::Reopened => services.store.set_closed(&key, false).await?,
        _ => {}
    }
    let new = NewDelivery {
        delay,
        ..StoredEvent {
            comment,
            ..StoredEvent::new(trigger, pull.installation)
        }
        .delivery(key, delivery.id, head)
    };
    // A forge that hangs up must not cancel the write.
    let storing = tokio::spawn(async move { services.store.receive(&new).await });
    let answer = match storing.await.map_err(|_| {
        Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server is shutting down".to_owned(),
        )
    })?? {
        Some(id) => json!({ "status": "queued", "id": id }),
        None => json!({ "status": "already received" }),
    };
    Ok((StatusCode::ACCEPTED, Json(answer)))
}
