//! The HTTP routes, and the form of their errors.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use deputy_store::StoreError;
use serde_json::json;

use crate::hub::Hub;
use crate::{api, dashboard, full_report, webhooks};

/// No forge sends more.
const LARGEST_WEBHOOK: usize = 25 << 20;

pub(crate) fn router(hub: Arc<Hub>) -> Router {
    dashboard::router(&hub)
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route(
            "/webhooks/{name}",
            post(webhooks::receive).layer(DefaultBodyLimit::max(LARGEST_WEBHOOK)),
        )
        .route("/reports/{id}/{signature}", get(full_report::show))
        .nest("/api/v1", api::router(&hub))
        .with_state(hub)
}

async fn ready(State(hub): State<Arc<Hub>>) -> Result<&'static str, Refusal> {
    hub.store().ping().await?;
    Ok("ok\n")
}

pub(crate) struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a request could not be served");
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the database is not available. Try again; the server's log has the cause".to_owned(),
        )
    }
}
