//! The dashboard: pages rendered on the server, with htmx for what updates in place.

mod agents;
mod analytics;
mod connections;
mod editor;
mod experiment;
mod guard;
mod page;
mod preview;
mod reviews;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{get, post};
pub(crate) use experiment::KeptAnalysis;

use crate::hub::Hub;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/style.css",
        "text/css",
        include_str!("../../web/style.css"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../../web/icon.svg"),
    ),
    (
        "/assets/htmx.js",
        "text/javascript",
        include_str!("../../web/vendor/htmx.min.js"),
    ),
];

pub(crate) fn router(hub: &Arc<Hub>) -> Router<Arc<Hub>> {
    let guarded = Router::new()
        .route("/", get(reviews::overview))
        .route("/reviews", get(reviews::list).post(reviews::ask))
        .route("/reviews/{id}", get(reviews::one))
        .route("/reviews/{id}/prompts", get(reviews::prompts))
        .route("/reviews/{id}/retry", post(reviews::retry))
        .route("/reviews/{id}/cancel", post(reviews::cancel))
        .route("/notes", get(reviews::notes))
        .route("/notes/{id}/delete", post(reviews::delete_note))
        .route("/audit", get(reviews::audit))
        .route("/agents", get(agents::list))
        .route("/agents/preview", get(preview::show))
        .route("/analytics", get(analytics::show))
        .route("/experiment", get(experiment::show))
        .route("/experiment.csv", get(experiment::export))
        .route("/connections", get(connections::list))
        .route("/connections/test", post(connections::test))
        .route("/connections/github", get(connections::github))
        .route("/connections/github/done", get(connections::github_done))
        .route("/edit/{form}", get(editor::show).post(editor::save))
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn_with_state(Arc::clone(hub), guard::admit));
    let open = Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/sign-in/oidc", get(sign_in::to_provider))
        .route("/sign-in/oidc/done", get(sign_in::from_provider));
    let open = ASSETS.into_iter().fold(open, |router, (path, kind, text)| {
        router.route(
            path,
            get(async move || {
                (
                    [
                        (header::CONTENT_TYPE, kind),
                        (header::CACHE_CONTROL, "max-age=600"),
                    ],
                    text,
                )
            }),
        )
    });
    guarded.merge(open).layer(map_response(guard::harden))
}
