//! The agents at a glance, everywhere or for one repository.

use std::collections::{BTreeMap, BTreeSet};

use axum::Extension;
use axum::extract::Query;
use deputy_core::settings::BUILT_IN_AGENTS;
use minijinja::context;
use serde_json::Value;

use super::editor::{Target, is_locked};
use super::page::{Page, Shown, Trouble};
use crate::values;

/// What a repository's own file changed at its last review.
pub(super) async fn own_settings(
    page: &Page,
    scope: &str,
) -> Result<BTreeMap<String, Value>, Trouble> {
    let known = page
        .services
        .store
        .repositories()
        .await?
        .into_iter()
        .find(|(name, _)| name == scope);
    Ok(known
        .and_then(|(_, own)| serde_json::from_str(&own).ok())
        .unwrap_or_default())
}

pub(super) async fn list(
    Extension(page): Extension<Page>,
    Query(Target { repository, .. }): Query<Target>,
) -> Shown {
    let services = &page.services;
    services.check_scope(&repository)?;
    let (settings, own) = (
        services.settings_for(&repository),
        own_settings(&page, &repository).await?,
    );
    let mut values = values::flattened(&settings.review_settings());
    let names: BTreeSet<String> = values
        .keys()
        .filter_map(|key| key.strip_prefix("agents.")?.strip_suffix(".enabled"))
        .map(str::to_owned)
        .collect();
    values.extend(own.clone());
    let mut agents = Vec::new();
    for name in names {
        let [enabled, threshold] =
            ["enabled", "threshold"].map(|field| format!("agents.{name}.{field}"));
        let source = |key: &str| {
            if own.contains_key(key) {
                ".deputy.toml"
            } else {
                services.source_of(&repository, key)
            }
        };
        agents.push(context! {
            is_on => values[&enabled], threshold => values.get(&threshold), on_source => source(&enabled), threshold_source => source(&threshold),
            model => services.engine_for(&repository).models.for_role(&name).map(|model| &model.spec().model),
            is_locked => is_locked(settings, &threshold), is_custom => !BUILT_IN_AGENTS.contains(&name.as_str()),
            counts => super::preview::Counts::from(&services.store.confidences(&repository, &name).await?, 0..101), name,
        });
    }
    let seen = services
        .store
        .repositories()
        .await?
        .into_iter()
        .map(|(name, _)| name);
    let repositories: BTreeSet<String> = seen
        .chain(services.layers.keys().cloned())
        .filter(|name| !name.is_empty())
        .collect();
    page.show("agents.html", context! { agents, repository, repositories })
}
