//! `/api/v1`, for holders of the admin token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::routes::Refusal;
use crate::sarif;
use crate::services::Services;

const LARGEST_SARIF: usize = 50 << 20;

pub(crate) fn router(services: &Arc<Services>) -> Router<Arc<Services>> {
    Router::new()
        .route("/reviews", get(reviews))
        .route("/reviews/{id}", get(review))
        .route("/findings", get(findings))
        .route("/notes", get(notes))
        .route("/notes/{id}", delete(delete_note))
        .route(
            "/sarif",
            post(sarif::receive).layer(DefaultBodyLimit::max(LARGEST_SARIF)),
        )
        .layer(middleware::from_fn_with_state(
            Arc::clone(services),
            require_admin,
        ))
}

async fn require_admin(
    State(services): State<Arc<Services>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let token = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if token.is_some_and(|token| {
        services.is_admin_token(token)
            || request.uri().path() == "/sarif" && services.is_upload_token(token)
    }) {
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
    before: Option<String>,
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
    #[serde(default)]
    all: bool,
}

async fn reviews(
    State(services): State<Arc<Services>>,
    Query(page): Query<Page>,
) -> Result<Json<Value>, Refusal> {
    let reviews = services
        .store
        .reviews(
            page.before.as_deref(),
            page.limit.unwrap_or(50).clamp(1, 500),
            page.all,
        )
        .await?;
    Ok(Json(json!({ "reviews": reviews })))
}

async fn review(
    State(services): State<Arc<Services>>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let (row, report) = services
        .store
        .review(&id)
        .await?
        .ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no review has this id".to_owned()))?;
    let mut review = json!(row);
    review["report"] = json!(report);
    Ok(Json(review))
}

async fn findings(
    State(services): State<Arc<Services>>,
    Query(page): Query<Page>,
) -> Result<Json<Value>, Refusal> {
    Ok(Json(
        json!({ "findings": services.store.findings(page.limit.unwrap_or(50).clamp(1, 500), page.offset).await? }),
    ))
}

async fn notes(State(services): State<Arc<Services>>) -> Result<Json<Value>, Refusal> {
    Ok(Json(json!({ "notes": services.store.notes(None).await? })))
}

async fn delete_note(
    State(services): State<Arc<Services>>,
    Path(id): Path<String>,
) -> Result<StatusCode, Refusal> {
    services
        .store
        .delete_note(&id)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no note has this id".to_owned()))
}
