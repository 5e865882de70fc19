//! What every request to the dashboard must pass, and every answer carries.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::page::{Page, Trouble};
use crate::hub::{Hub, Live};

const LARGEST_FORM: usize = 256 << 10;

/// Hands the handler a `Page`.
pub(super) async fn admit(
    State(hub): State<Arc<Hub>>,
    Live(services): Live,
    request: Request,
    next: Next,
) -> Result<Response, Trouble> {
    let (mut parts, body) = request.into_parts();
    let Some(visitor) = hub.visitor(&services, &parts.headers).await? else {
        // htmx would put the sign-in page inside the one that is open.
        return Ok(if parts.headers.contains_key("hx-request") {
            (StatusCode::UNAUTHORIZED, [("hx-redirect", "/sign-in")]).into_response()
        } else {
            Redirect::to("/sign-in").into_response()
        });
    };
    let body = to_bytes(body, LARGEST_FORM).await.map_err(|_| {
        Trouble::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "that form is too large. Shorten its texts",
        )
    })?;
    if !matches!(parts.method, Method::GET | Method::HEAD) {
        if !url::form_urlencoded::parse(&body).any(|(name, value)| {
            name == "csrf"
                && verify_slices_are_equal(value.as_bytes(), visitor.csrf.as_bytes()).is_ok()
        }) {
            return Err(Trouble::new(
                StatusCode::FORBIDDEN,
                "that form is from another site or an earlier sign-in. Load the page again",
            ));
        }
        if !visitor.is_admin && parts.uri.path() != "/sign-out" {
            return Err(Trouble::for_admins());
        }
    }
    parts.extensions.insert(Page {
        home: services.home(&parts.headers),
        uri: parts.uri.clone(),
        visitor,
        services,
        hub,
    });
    Ok(next.run(Request::from_parts(parts, Body::from(body))).await)
}

/// `forms_may_go_to` is an origin besides our own.
pub(super) fn content_policy(forms_may_go_to: &str) -> String {
    format!("default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self' {forms_may_go_to}").trim_end().to_owned()
}

pub(super) async fn harden(mut response: Response) -> Response {
    let policy = content_policy("");
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_str(value).expect("a constant header is valid"));
    }
    response
}
