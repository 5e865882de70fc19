//! Review settings by dotted key.

use std::collections::BTreeMap;

use deputy_core::settings::ReviewSettings;
use deputy_review::Engine;
use serde_json::{Value, json};

pub(crate) fn changed(before: &ReviewSettings, after: &ReviewSettings) -> BTreeMap<String, Value> {
    let before = flattened(before);
    flattened(after)
        .into_iter()
        .filter(|(key, value)| before.get(key) != Some(value))
        .collect()
}

/// With each agent's own defaults filled in.
pub(crate) fn flattened(settings: &ReviewSettings) -> BTreeMap<String, Value> {
    let mut flat: BTreeMap<String, Value> = BTreeMap::new();
    let mut all_on = settings.clone();
    all_on
        .agents
        .values_mut()
        .for_each(|agent| agent.enabled = None);
    for (agent, threshold) in Engine::thresholds(&all_on) {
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
