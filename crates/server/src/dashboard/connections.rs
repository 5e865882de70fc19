//! Models, forges and trackers: their list, their tests, and the GitHub App's creation.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use deputy_core::settings::WebUrl;
use deputy_forge::github_app;
use deputy_llm::Model;
use minijinja::{Value, context};
use serde_json::json;

use super::guard::content_policy;
use super::page::{Page, Shown, Trouble};
use crate::services::Services;

type Sent = HashMap<String, String>;

/// `tested` is a section's key, and what its test gave.
pub(super) fn show(
    page: &Page,
    services: &Services,
    tested: Option<(&str, Result<String, String>)>,
) -> Shown {
    let row = |section: &str, name: &String, detail: String| {
        let key = format!("{section}.{name}");
        let form = services
            .settings
            .written
            .get(&format!("{key}.kind"))
            .map_or(json!("model"), Clone::clone);
        let is_ours = services.layers[""].get(&key).is_some()
            && services.operator.written.get(&key).is_none();
        let result = tested.as_ref().filter(|(tested, _)| *tested == key).map(|(_, result)| context! { works => result.is_ok(), text => result.as_ref().unwrap_or_else(|why| why) });
        context! { key, name, detail, form, is_ours, result }
    };
    let models: Vec<Value> = services
        .settings
        .model_specs()
        .iter()
        .map(|(role, spec)| {
            row(
                "models",
                role,
                format!("{} at {}", spec.model, spec.base_url),
            )
        })
        .collect();
    let forges: Vec<Value> = services
        .settings
        .forges
        .iter()
        .map(|(name, forge)| {
            row(
                "forges",
                name,
                format!(
                    "{} · webhook `{}/webhooks/{name}`",
                    forge.web_url(),
                    page.home
                ),
            )
        })
        .collect();
    let trackers: Vec<Value> = services
        .settings
        .trackers
        .iter()
        .map(|(name, tracker)| row("trackers", name, tracker.url.to_string()))
        .collect();
    page.show("connections.html", context! { models, forges, trackers })
}

pub(super) async fn list(Extension(page): Extension<Page>) -> Shown {
    show(&page, &page.services, None)
}

pub(super) async fn try_out(services: &Services, key: &str) -> Result<String, String> {
    let (section, name) = key.split_once('.').unwrap_or_default();
    let gone = || "it is no longer configured".to_owned();
    match section {
        "models" => {
            Model::probe(
                services
                    .settings
                    .model_specs()
                    .remove(name)
                    .ok_or_else(gone)?,
                &services.client,
            )
            .await
        }
        "forges" => services
            .forges
            .get(name)
            .ok_or_else(gone)?
            .check()
            .await
            .map_err(|error| error.to_string()),
        _ => {
            services
                .trackers
                .check()
                .await
                .into_iter()
                .find(|(tracker, _)| *tracker == name)
                .ok_or_else(gone)?
                .1
        }
    }
}

pub(super) async fn test(Extension(page): Extension<Page>, Form(sent): Form<Sent>) -> Shown {
    let key = sent.get("key").map_or("", String::as_str);
    show(
        &page,
        &page.services,
        Some((key, try_out(&page.services, key).await)),
    )
}

fn free_name(services: &Services) -> String {
    (1..)
        .map(|n: u32| {
            if n == 1 {
                "github".to_owned()
            } else {
                format!("github-{n}")
            }
        })
        .find(|name| !services.forges.contains_key(name))
        .unwrap_or_default()
}

/// Ties GitHub's answer to this session, this server and this name.
fn state(page: &Page, name: &str, url: &str) -> String {
    format!(
        "{name}.{}.{}",
        hex::encode(url),
        page.services
            .sign("github", &format!("{} {name} {url}", page.visitor.csrf))
    )
}

pub(super) async fn github(Extension(page): Extension<Page>, Query(sent): Query<Sent>) -> Shown {
    let given = |name: &str| {
        sent.get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    };
    let url = WebUrl::try_from(given("url").unwrap_or("https://github.com").to_owned())
        .map_err(|why| Trouble::new(StatusCode::BAD_REQUEST, format!("GitHub's address {why}")))?;
    let (name, home) = (free_name(&page.services), &page.home);
    let manifest = github_app::manifest(
        home,
        &format!("{home}/webhooks/{name}"),
        &format!("{home}/connections/github/done"),
    );
    let origin = url::Url::parse(url.as_str())
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default();
    let shown = page.show("github.html", context! { url => url.as_str(), organisation => given("organisation"), manifest => manifest.to_string(), state => state(&page, &name, url.as_str()) })?;
    Ok((
        [(header::CONTENT_SECURITY_POLICY, content_policy(&origin))],
        shown,
    )
        .into_response())
}

pub(super) async fn github_done(
    Extension(page): Extension<Page>,
    Query(sent): Query<Sent>,
) -> Shown {
    if !page.visitor.is_admin {
        return Err(Trouble::for_admins());
    }
    let read = || {
        let sent_state = sent.get("state")?;
        let mut parts = sent_state.split('.');
        let (name, url) = (
            parts.next()?,
            String::from_utf8(hex::decode(parts.next()?).ok()?).ok()?,
        );
        (*sent_state == state(&page, name, &url)).then_some((
            name,
            WebUrl::try_from(url).ok()?,
            sent.get("code")?,
        ))
    };
    let (name, url, code) = read().ok_or_else(|| {
        Trouble::new(
            StatusCode::FORBIDDEN,
            "this App was not asked for from this sign-in. Start again under Connections",
        )
    })?;
    let app = github_app::convert(&page.services.client, url.clone(), code)
        .await
        .map_err(|error| {
            Trouble::new(
                StatusCode::BAD_GATEWAY,
                format!("{error}. Start again under Connections"),
            )
        })?;
    let forge = json!({ "kind": "github", "url": url.as_str(), "app_id": app.id, "private_key": app.private_key.expose(), "webhook_secret": app.webhook_secret.expose() });
    let patch = [("forges".to_owned(), json!({ name: forge }))]
        .into_iter()
        .collect();
    page.hub
        .change("", &patch, &page.visitor.name)
        .await?
        .map_err(|problems| Trouble::new(StatusCode::BAD_REQUEST, problems.join("; ")))?;
    let apps = if url.as_str() == "https://github.com" {
        "apps"
    } else {
        "github-apps"
    };
    Ok(Redirect::to(&format!("{url}/{apps}/{}/installations/new", app.slug)).into_response())
}
