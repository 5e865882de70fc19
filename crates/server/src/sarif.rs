//! Takes SARIF from a user's CI, before or after the review of its commit.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use deputy_forge::{Trigger, is_repository_name};
use deputy_store::PullKey;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::Live;
use crate::routes::Refusal;
use crate::webhooks::StoredEvent;

#[derive(Deserialize)]
pub(crate) struct Target {
    forge: String,
    repository: String,
    number: u32,
    commit: String,
}

pub(crate) async fn receive(
    Live(services): Live,
    target: Result<Query<Target>, QueryRejection>,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let wrong = |message: String| Refusal(StatusCode::BAD_REQUEST, message);
    let Query(Target {
        forge,
        repository,
        number,
        commit,
    }) = target.map_err(|error| {
        wrong(format!(
            "{}. Add ?forge=NAME&repository=OWNER/NAME&number=N&commit=HEAD",
            error.body_text()
        ))
    })?;
    if !services.settings.forges.get(&forge).is_some_and(|forge| {
        is_repository_name(forge.kind, &repository) && forge.serves(&repository)
    }) {
        return Err(Refusal(StatusCode::NOT_FOUND, "no forge of this name serves this repository. Check `forge` against the [forges.NAME] sections, and its `owners`".to_owned()));
    }
    if !matches!(commit.len(), 40 | 64) || !commit.chars().all(|c| c.is_ascii_hexdigit()) {
        return Err(wrong(
            "`commit` must be the full id of the pull request's head".to_owned(),
        ));
    }
    let parsed = tokio::task::spawn_blocking(move || deputy_core::sarif::parse(&body))
        .await
        .unwrap_or_else(|error| Err(error.to_string()));
    let results = parsed.map_err(|why| wrong(format!("the body cannot be used: {why}")))?;

    let (store, pull, head) = (
        &services.store,
        PullKey {
            forge,
            repository,
            number: number.into(),
        },
        commit.to_lowercase(),
    );
    let upload = store.save_sarif(&pull, &head, &results).await?;
    let installation = store.latest_event(&pull).await?.and_then(|event| {
        serde_json::from_str::<StoredEvent>(&event)
            .ok()?
            .installation
    });
    let id = store
        .receive(&StoredEvent::new(Trigger::Sarif, installation).delivery(
            pull,
            format!("sarif-{upload}"),
            head,
        ))
        .await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(
            json!({ "status": if id.is_some() { "queued" } else { "already received" }, "id": id, "results": results.len() }),
        ),
    ))
}
