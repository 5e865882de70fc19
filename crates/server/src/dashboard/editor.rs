//! Shows and saves the forms that `forms.toml` describes.

use std::collections::HashMap;
use std::sync::LazyLock;

use axum::Extension;
use axum::extract::{self, Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use deputy_core::settings::{BUILT_IN_AGENTS, Settings};
use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::page::{Page, Shown, Trouble};
use super::{agents, connections};
use crate::values;
use crate::vault::random_token;

static FORMS: LazyLock<HashMap<String, Form>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../web/forms.toml")).expect("the built-in forms are valid")
});

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    title: String,
    intro: String,
    /// Where its named section lies, if it edits one.
    section: Option<String>,
    /// The page that it belongs to.
    back: String,
    fields: Vec<Field>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Field {
    /// `{name}` stands for the section's name.
    key: String,
    label: String,
    #[serde(default)]
    kind: Kind,
    #[serde(default)]
    help: String,
    #[serde(default)]
    choices: Vec<String>,
    /// What it means to choose none.
    #[serde(default)]
    unset: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Text,
    Long,
    Secret,
    NewSecret,
    Choice,
    Threshold,
    Access,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub name: String,
    pub repository: String,
}

type Sent = HashMap<String, String>;

pub(super) fn is_locked(settings: &Settings, key: &str) -> bool {
    settings
        .policy
        .locked
        .iter()
        .any(|locked| key == locked || key.starts_with(&format!("{locked}.")))
}

fn find(page: &Page, id: &str, target: &Target) -> Result<&'static Form, Trouble> {
    page.services.check_scope(&target.repository)?;
    FORMS
        .get(id)
        .ok_or_else(|| Trouble::new(StatusCode::NOT_FOUND, "there is no such form"))
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(", "),
        Value::Object(rules) => rules
            .iter()
            .map(|(pattern, keys)| format!("{pattern} = {}\n", as_text(keys)))
            .collect(),
        other => other.to_string(),
    }
}

/// What applies where this scope sets nothing.
fn inherited(page: &Page, scope: &str, key: &str) -> Option<Value> {
    let below = if scope.is_empty() {
        &page.services.operator
    } else {
        &page.services.settings
    };
    values::flattened(&below.review_settings())
        .remove(key)
        .or_else(|| below.written.shown().remove(key))
}

async fn render(
    page: &Page,
    id: &str,
    target: &Target,
    sent: Option<&Sent>,
    problems: &[String],
) -> Shown {
    let (form, services, scope) = (find(page, id, target)?, &page.services, &target.repository);
    let (layer, own) = (
        services.layers.get(scope).cloned().unwrap_or_default(),
        agents::own_settings(page, scope).await?,
    );
    let fields = form.fields.iter().map(|field| {
        let key = field.key.replace("{name}", &target.name);
        let (stored, inherited) = (layer.get(&key), inherited(page, scope, &key));
        let value = match (field.kind, sent.and_then(|sent| sent.get(&field.key))) {
            (Kind::NewSecret, typed) if stored.is_none() => typed.cloned().or_else(|| Some(random_token())),
            (Kind::Secret | Kind::NewSecret, _) => None,
            (Kind::Threshold, None) => Some(stored.or(inherited.as_ref()).map_or("0.7".to_owned(), as_text)),
            (_, typed) => typed.cloned().or(stored.map(as_text)),
        };
        context! { field, value => value.unwrap_or_default(), is_stored => stored.is_some(), inherited => inherited.as_ref().map(as_text), source => services.source_of(scope, &key), own => own.get(&key).map(as_text) }
    });
    let section = form
        .section
        .as_ref()
        .map(|section| format!("{section}.{}", target.name));
    page.show("editor.html", context! {
        id, form, problems, fields => fields.collect::<Vec<_>>(), name => target.name, repository => scope, typed_name => sent.and_then(|sent| sent.get("new_name")),
        is_stored => section.as_ref().is_some_and(|section| layer.get(section).is_some()), is_built_in => BUILT_IN_AGENTS.contains(&target.name.as_str()),
        is_locked => section.as_ref().is_some_and(|section| is_locked(&services.settings, section)),
    })
}

pub(super) async fn show(
    Extension(page): Extension<Page>,
    Path(id): Path<String>,
    Query(target): Query<Target>,
) -> Shown {
    render(&page, &id, &target, None, &[]).await
}

fn put(patch: &mut Value, key: &str, value: Value) {
    *key.split('.')
        .fold(patch, |section, name| &mut section[name]) = value;
}

/// An empty field inherits, but an empty secret stays as it is.
fn patch_of(
    page: &Page,
    id: &str,
    form: &Form,
    name: &str,
    scope: &str,
    sent: &Sent,
) -> Map<String, Value> {
    let (mut patch, is_removal) = (json!({}), sent.contains_key("remove"));
    let stored = |key: &str| {
        page.services
            .layers
            .get(scope)
            .and_then(|layer| layer.get(key))
    };
    for field in &form.fields {
        let key = field.key.replace("{name}", name);
        let Some(text) = sent.get(&field.key).map(|text| {
            if is_removal {
                String::new()
            } else {
                text.trim().replace("\r\n", "\n")
            }
        }) else {
            continue;
        };
        let value = match field.kind {
            Kind::Secret | Kind::NewSecret if text.is_empty() => continue,
            _ if text.is_empty() => Value::Null,
            // A slider cannot be left empty.
            Kind::Threshold
                if inherited(page, scope, &key).and_then(|value| value.as_f64())
                    == text.parse().ok() =>
            {
                Value::Null
            }
            Kind::Access => {
                let gone = stored(&key)
                    .and_then(Value::as_object)
                    .into_iter()
                    .flatten()
                    .map(|(pattern, _)| (pattern.clone(), Value::Null));
                let rules = text
                    .lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(|line| line.split_once('=').unwrap_or((line, "")))
                    .map(|(pattern, keys)| (pattern.trim().to_owned(), keys.into()));
                gone.chain(rules).collect::<Map<_, _>>().into()
            }
            _ => text.into(),
        };
        put(&mut patch, &key, value);
    }
    match form.section.as_deref() {
        Some(section) if is_removal => put(&mut patch, &format!("{section}.{name}"), Value::Null),
        Some(section @ ("forges" | "trackers")) => {
            put(&mut patch, &format!("{section}.{name}.kind"), id.into())
        }
        _ => {}
    }
    if form.section.as_deref() == Some("agents") && scope.is_empty() {
        let (key, was) = (
            format!("agents.{name}"),
            &page.services.settings.policy.locked,
        );
        let wants_lock = sent.contains_key("lock") && !is_removal;
        if wants_lock != was.contains(&key) {
            put(
                &mut patch,
                "policy.locked",
                was.iter()
                    .filter(|other| **other != key)
                    .chain(wants_lock.then_some(&key))
                    .cloned()
                    .collect(),
            );
        }
    }
    patch.as_object().cloned().unwrap_or_default()
}

pub(super) async fn save(
    Extension(page): Extension<Page>,
    Path(id): Path<String>,
    Query(target): Query<Target>,
    extract::Form(sent): extract::Form<Sent>,
) -> Shown {
    let form = find(&page, &id, &target)?;
    let name = sent
        .get("new_name")
        .map_or(target.name.as_str(), |name| name.trim());
    let key = format!("{}.{name}", form.section.as_deref().unwrap_or_default());
    let result = match form.section {
        Some(_)
            if name.is_empty()
                || !name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) =>
        {
            Err(vec![
                "give it a name of letters, digits, - and _".to_owned(),
            ])
        }
        Some(_)
            if target.name.is_empty()
                && page
                    .services
                    .settings_for(&target.repository)
                    .written
                    .get(&key)
                    .is_some() =>
        {
            Err(vec![format!(
                "`{name}` is taken. Choose another name, or edit that one"
            )])
        }
        _ => {
            page.hub
                .change(
                    &target.repository,
                    &patch_of(&page, &id, form, name, &target.repository, &sent),
                    &page.visitor.name,
                )
                .await?
        }
    };
    match result {
        Err(problems) => Ok((
            StatusCode::BAD_REQUEST,
            render(&page, &id, &target, Some(&sent), &problems).await?,
        )
            .into_response()),
        Ok(()) if form.back == "/connections" && !sent.contains_key("remove") => {
            let services = page.hub.services().await?;
            connections::show(
                &page,
                &services,
                Some((&key, connections::try_out(&services, &key).await)),
            )
        }
        Ok(()) => Ok(Redirect::to(&format!(
            "{}?saved&repository={}",
            form.back, target.repository
        ))
        .into_response()),
    }
}
