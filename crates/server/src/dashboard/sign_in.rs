//! Signing in, with the admin token or through OpenID Connect.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use minijinja::context;

use super::page::{Page, Shown, Trouble, render};
use crate::access::{self, Proof, SESSION_COOKIE, TOKEN_HOLDER};
use crate::hub::{Hub, Live};
use crate::oidc::Flow;
use crate::services::Services;
use crate::vault::{hash, random_token};

const MOST_WRONG_TOKENS: u32 = 10;
const FLOW_COOKIE: &str = "deputy_sign_in";
const FLOW_SECS: i64 = 600;

fn form(services: &Services, status: StatusCode, problem: &str) -> Response {
    (
        status,
        render(
            "sign_in.html",
            context! { problem, has_oidc => services.settings.oidc.is_some() },
        ),
    )
        .into_response()
}

fn go(to: &str, cookie: String) -> Shown {
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(to)).into_response())
}

pub(super) async fn show(Live(services): Live) -> Response {
    form(&services, StatusCode::OK, "")
}

pub(super) async fn with_token(
    State(hub): State<Arc<Hub>>,
    Live(services): Live,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Form(sent): Form<HashMap<String, String>>,
) -> Shown {
    match hub.attempts.check(from.ip(), MOST_WRONG_TOKENS, || {
        sent.get("token")
            .is_some_and(|token| hub.is_admin_token(token.trim()))
    }) {
        None => Ok(form(
            &services,
            StatusCode::TOO_MANY_REQUESTS,
            "Too many wrong tokens. Try again in five minutes.",
        )),
        Some(false) => Ok(form(
            &services,
            StatusCode::UNAUTHORIZED,
            "That is not the admin token. If it is lost, set `server.admin_token` and restart.",
        )),
        Some(true) => go(
            "/",
            services
                .start_session(
                    &headers,
                    TOKEN_HOLDER,
                    &Proof::TokenHash(hub.admin_token_hash.clone()),
                )
                .await?,
        ),
    }
}

pub(super) async fn sign_out(Extension(page): Extension<Page>, headers: HeaderMap) -> Shown {
    page.services
        .store
        .end_session(&hash(
            access::cookie(&headers, SESSION_COOKIE).unwrap_or_default(),
        ))
        .await?;
    go(
        "/sign-in",
        page.services.cookie(&headers, SESSION_COOKIE, "", 0),
    )
}

fn flow<'a>(
    services: &'a Services,
    headers: &HeaderMap,
    seed: &'a str,
) -> Result<Flow<'a>, Trouble> {
    let settings = services.settings.oidc.as_ref().ok_or_else(|| {
        Trouble::new(
            StatusCode::NOT_FOUND,
            "single sign-on is not set up. Add [oidc] to the operator's file",
        )
    })?;
    Ok(Flow {
        services,
        settings,
        seed,
        redirect_url: format!("{}/sign-in/oidc/done", services.home(headers)),
    })
}

fn provider_failed(services: &Services, why: &str) -> Shown {
    Ok(form(
        services,
        StatusCode::BAD_GATEWAY,
        &format!(
            "The identity provider failed: {why}. Try again, or have the operator check [oidc]."
        ),
    ))
}

pub(super) async fn to_provider(Live(services): Live, headers: HeaderMap) -> Shown {
    let seed = random_token();
    match flow(&services, &headers, &seed)?.start_url().await {
        Ok(url) => go(
            &url,
            services.cookie(&headers, FLOW_COOKIE, &seed, FLOW_SECS),
        ),
        Err(why) => provider_failed(&services, &why),
    }
}

pub(super) async fn from_provider(
    Live(services): Live,
    headers: HeaderMap,
    Query(sent): Query<HashMap<String, String>>,
) -> Shown {
    let flow = flow(
        &services,
        &headers,
        access::cookie(&headers, FLOW_COOKIE).unwrap_or_default(),
    )?;
    let Some(code) = sent
        .get("code")
        .filter(|_| !flow.seed.is_empty() && sent.get("state") == Some(&flow.secret("state")))
    else {
        return Ok(form(
            &services,
            StatusCode::UNAUTHORIZED,
            "That sign-in was refused, took too long, or began in another browser. Try again.",
        ));
    };
    match flow.finish(code).await {
        Ok((name, identities)) if access::is_admin(flow.settings, &identities).is_some() => go(
            "/",
            services
                .start_session(&headers, &name, &Proof::Identities(identities))
                .await?,
        ),
        Ok((name, _)) => Ok(form(
            &services,
            StatusCode::FORBIDDEN,
            &format!(
                "{name} has no role here. The operator can add a verified address or a group to `oidc.admins` or `oidc.viewers`."
            ),
        )),
        Err(why) => provider_failed(&services, &why),
    }
}
