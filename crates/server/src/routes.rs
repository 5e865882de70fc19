//! The HTTP routes, and the form of their errors.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use deputy_store::StoreError;
use serde_json::json;

use crate::hub::Hub;
use crate::metrics::{self, METRICS};
use crate::{api, dashboard, full_report, webhooks};

/// No forge sends more.
const LARGEST_WEBHOOK: usize = 25 << 20;

/// All that a worker serves.
pub(crate) fn for_operators() -> Router<Arc<Hub>> {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics::show))
}

pub(crate) fn router(hub: &Arc<Hub>) -> Router<Arc<Hub>> {
    let count = async |response: Response| {
        METRICS.count_webhook(response.status().as_u16());
        response
    };
    dashboard::router(hub)
        .merge(for_operators())
        .route(
            "/webhooks/{name}",
            post(webhooks::receive)
                .layer((map_response(count), DefaultBodyLimit::max(LARGEST_WEBHOOK))),
        )
        .route("/reports/{id}/{signature}", get(full_report::show))
        .nest("/api/v1", api::router(hub))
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
