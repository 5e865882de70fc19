//! `/api/v1`. The admin token may do everything, and whoever is signed in to the dashboard may read.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use deputy_store::ReviewFilter;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::access::TOKEN_HOLDER;
use crate::actions::not_found;
use crate::hub::{Hub, Live};
use crate::routes::Refusal;
use crate::{sarif, values};

const LARGEST_SARIF: usize = 50 << 20;
/// More than for people, because one stale token in a CI job must not lock out the others.
const MOST_WRONG_TOKENS: u32 = 200;

type Answer = Result<Json<Value>, Refusal>;

pub(crate) fn router(hub: &Arc<Hub>) -> Router<Arc<Hub>> {
    Router::new()
        .route(
            "/openapi.json",
            get(async || {
                (
                    [(header::CONTENT_TYPE, "application/json")],
                    include_str!("openapi.json"),
                )
            }),
        )
        .route("/reviews", get(reviews).post(ask))
        .route("/reviews/{id}", get(review))
        .route("/reviews/{id}/retry", post(retry))
        .route("/reviews/{id}/cancel", post(cancel))
        .route("/settings", get(settings).patch(change_settings))
        .route("/findings", get(findings))
        .route("/notes", get(notes))
        .route("/notes/{id}", delete(delete_note))
        .route(
            "/sarif",
            post(sarif::receive).layer(DefaultBodyLimit::max(LARGEST_SARIF)),
        )
        .layer(middleware::from_fn_with_state(Arc::clone(hub), guard))
}

async fn guard(
    State(hub): State<Arc<Hub>>,
    Live(services): Live,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let token = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let is_allowed = match token {
        Some(token) => {
            let is_right = || {
                hub.is_admin_token(token)
                    || request.uri().path() == "/sarif" && hub.is_upload_token(token)
            };
            hub.attempts
                .check(from.ip(), MOST_WRONG_TOKENS, is_right)
                .ok_or_else(|| {
                    Refusal(
                        StatusCode::TOO_MANY_REQUESTS,
                        "too many wrong tokens came from this address. Wait five minutes"
                            .to_owned(),
                    )
                })?
        }
        None => {
            request.method() == Method::GET
                && hub.visitor(&services, request.headers()).await?.is_some()
        }
    };
    if is_allowed {
        Ok(next.run(request).await)
    } else {
        Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "send the admin token as `Authorization: Bearer TOKEN`".to_owned(),
        ))
    }
}

#[derive(Deserialize)]
struct Page {
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

impl Page {
    fn limit(&self) -> u32 {
        self.limit.unwrap_or(50).clamp(1, 500)
    }
}

#[derive(Deserialize)]
struct Scope {
    #[serde(default)]
    repository: String,
}

#[derive(Deserialize)]
struct Address {
    url: String,
}

async fn reviews(
    Live(services): Live,
    Query(page): Query<Page>,
    Query(filter): Query<ReviewFilter>,
) -> Answer {
    Ok(Json(
        json!({ "reviews": services.store.reviews(&filter, page.limit()).await? }),
    ))
}

async fn review(Live(services): Live, Path(id): Path<String>) -> Answer {
    let (row, report) = services
        .store
        .review(&id)
        .await?
        .ok_or_else(|| not_found("review"))?;
    let mut review = json!(row);
    (review["report"], review["timeline"]) =
        (json!(report), json!(services.store.timeline(&id).await?));
    Ok(Json(review))
}

async fn ask(
    Live(services): Live,
    Json(address): Json<Address>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({ "id": services.review_url(&address.url, TOKEN_HOLDER).await? })),
    ))
}

async fn retry(
    Live(services): Live,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({ "id": services.retry(&id, TOKEN_HOLDER).await? })),
    ))
}

async fn cancel(Live(services): Live, Path(id): Path<String>) -> Result<StatusCode, Refusal> {
    services
        .cancel(&id, TOKEN_HOLDER)
        .await
        .map(|()| StatusCode::ACCEPTED)
}

async fn settings(Live(services): Live, Query(Scope { repository }): Query<Scope>) -> Answer {
    services.check_scope(&repository)?;
    let settings = services.settings_for(&repository);
    let mut all = settings.written.shown();
    // Addresses with passwords in them are among the rest.
    all.retain(|key, _| {
        !["database.", "cache.", "network."]
            .iter()
            .any(|section| key.starts_with(section))
    });
    all.extend(values::flattened(&settings.review_settings()));
    let described = all.into_iter().map(|(key, value)| {
        let source = services.source_of(&repository, &key);
        (key, json!({ "value": value, "source": source }))
    });
    Ok(Json(
        json!({ "settings": described.collect::<Map<_, _>>() }),
    ))
}

async fn change_settings(
    State(hub): State<Arc<Hub>>,
    Live(services): Live,
    Query(scope): Query<Scope>,
    Json(patch): Json<Map<String, Value>>,
) -> Answer {
    services.check_scope(&scope.repository)?;
    hub.change(&scope.repository, &patch, TOKEN_HOLDER)
        .await?
        .map_err(|problems| Refusal(StatusCode::BAD_REQUEST, problems.join("; ")))?;
    settings(Live(hub.services().await?), Query(scope)).await
}

async fn findings(Live(services): Live, Query(page): Query<Page>) -> Answer {
    Ok(Json(
        json!({ "findings": services.store.findings(page.limit(), page.offset).await? }),
    ))
}

async fn notes(Live(services): Live) -> Answer {
    Ok(Json(json!({ "notes": services.store.notes(None).await? })))
}

async fn delete_note(Live(services): Live, Path(id): Path<String>) -> Result<StatusCode, Refusal> {
    services
        .delete_note(&id, TOKEN_HOLDER)
        .await
        .map(|()| StatusCode::NO_CONTENT)
}
