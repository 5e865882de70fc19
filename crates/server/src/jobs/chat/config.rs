//! `#dd config`: each review setting, and the layer that it comes from.

use std::collections::BTreeMap;

use deputy_core::settings::{REPOSITORY_FILE, ReviewSettings, Settings};
use deputy_core::text::shorten;
use deputy_forge::reply::{code_span, one_line};
use deputy_review::{Engine, RepositorySettings};
use serde_json::{Value, json};

const MOST_ROWS: usize = 120;

pub(super) fn table(operator: &Settings, repository: &RepositorySettings) -> String {
    let [built_in, operators, values] = [
        &ReviewSettings::default(),
        &operator.review_settings(),
        &repository.values,
    ]
    .map(flattened);
    let rows = values.iter().take(MOST_ROWS).map(|(key, value)| {
        let source = match (
            operators.get(key) == Some(value),
            built_in.get(key) == Some(value),
        ) {
            (false, _) => format!("`{REPOSITORY_FILE}`"),
            (true, false) => "the operator".to_owned(),
            (true, true) => "built in".to_owned(),
        };
        let is_locked = operator
            .policy
            .locked
            .iter()
            .any(|locked| key == locked || key.starts_with(&format!("{locked}.")));
        let cell = |text: &str| code_span(&shorten(text, 80).replace('|', "¦"));
        format!(
            "| {} | {} | {source}{} |\n",
            cell(key),
            cell(&value.to_string()),
            if is_locked { ", locked" } else { "" }
        )
    });
    let warnings = repository
        .warnings
        .iter()
        .take(10)
        .map(|warning| format!("\n- {}", one_line(warning)));
    format!(
        "| Setting | Value | From |\n|---|---|---|\n{}",
        rows.chain(warnings).collect::<String>()
    )
}

/// With each agent's own defaults filled in.
fn flattened(settings: &ReviewSettings) -> BTreeMap<String, Value> {
    let mut flat: BTreeMap<String, Value> = BTreeMap::new();
    for (agent, threshold) in Engine::thresholds(settings) {
        flat.extend([
            (format!("agents.{agent}.enabled"), true.into()),
            (format!("agents.{agent}.threshold"), threshold.into()),
        ]);
    }
    let agents = settings
        .agents
        .iter()
        .map(|(name, agent)| (format!("agents.{name}"), json!(agent)));
    for (section, values) in agents.chain([("review".to_owned(), json!(settings.review))]) {
        let set = values
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() || section == "review");
        flat.extend(set.map(|(key, value)| {
            (
                format!("{section}.{key}"),
                if value.is_null() {
                    "off".into()
                } else {
                    value.clone()
                },
            )
        }));
    }
    flat
}
