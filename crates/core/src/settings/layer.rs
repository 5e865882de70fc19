//! Settings that the dashboard lays over the operator's file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::{Problem, Table, check, join_key, overlay, schema_of};
use super::review::remove_unknown_agents;
use super::{DEFAULT_ROLE, Settings, SettingsError};

const SECRETS: [&str; 8] = [
    "api_key",
    "token",
    "webhook_secret",
    "private_key",
    "client_secret",
    "admin_token",
    "upload_token",
    "encryption_key",
];
/// These decide where a section's secrets are sent.
const ADDRESSES: [&str; 5] = ["kind", "provider", "url", "api_url", "base_url"];
const CONNECTIONS: [&str; 3] = ["models", "forges", "trackers"];
const HIDDEN: &str = "(hidden)";

/// Keys as they were written, secrets included.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layer(pub(super) Table);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    OneRepository,
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Layer(..)")
    }
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// By dotted key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut names = key.split('.');
        let first = self.0.get(names.next()?)?;
        names.try_fold(first, |value, name| value.get(name))
    }

    /// Applies a JSON merge patch, in which null removes. A secret does not follow its section to a new address.
    pub fn patched(&self, patch: &Table) -> Self {
        let mut table = self.0.clone();
        merge(&mut table, patch);
        Self(table)
    }

    /// By dotted key. Each secret is replaced by a word.
    pub fn shown(&self) -> BTreeMap<String, Value> {
        self.flat()
            .into_iter()
            .map(|(key, value)| {
                let is_secret = SECRETS.contains(&key.rsplit('.').next().unwrap_or_default());
                (key, if is_secret { HIDDEN.into() } else { value })
            })
            .collect()
    }

    /// Each key that differs, with its old and new value as they may be shown.
    pub fn changes_to(&self, new: &Self) -> Vec<(String, Option<Value>, Option<Value>)> {
        let (before, after, mut shown_before, mut shown_after) =
            (self.flat(), new.flat(), self.shown(), new.shown());
        let keys: std::collections::BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        keys.into_iter()
            .filter(|key| before.get(*key) != after.get(*key))
            .map(|key| {
                (
                    key.clone(),
                    shown_before.remove(key),
                    shown_after.remove(key),
                )
            })
            .collect()
    }

    fn flat(&self) -> BTreeMap<String, Value> {
        let (mut flat, mut tables) = (BTreeMap::new(), vec![(String::new(), &self.0)]);
        while let Some((parent, table)) = tables.pop() {
            for (name, value) in table {
                match value {
                    Value::Object(section) => tables.push((join_key(&parent, name), section)),
                    _ => flat.extend([(join_key(&parent, name), value.clone())]),
                }
            }
        }
        flat
    }
}

fn merge(table: &mut Table, patch: &Table) {
    if ADDRESSES.iter().any(|key| {
        patch
            .get(*key)
            .is_some_and(|new| table.get(*key).unwrap_or(&Value::Null) != new)
    }) {
        table.retain(|name, _| !SECRETS.contains(&name.as_str()) || name == "webhook_secret");
    }
    for (name, value) in patch {
        let value = match value {
            Value::Object(more) => {
                let mut section = table
                    .get(name)
                    .and_then(Value::as_object)
                    .cloned()
                    .unwrap_or_default();
                merge(&mut section, more);
                if section.is_empty() {
                    Value::Null
                } else {
                    section.into()
                }
            }
            // What was read and is sent back unchanged.
            _ if value == HIDDEN => continue,
            _ => value.clone(),
        };
        if value.is_null() {
            table.shift_remove(name);
        } else {
            table.insert(name.clone(), value);
        }
    }
}

/// Takes the checked values, in which strings have become numbers, flags and lists.
fn tidy(own: &mut Table, checked: &Table) {
    for (name, value) in own {
        match (value, checked.get(name)) {
            (Value::Object(section), Some(Value::Object(checked))) => tidy(section, checked),
            (value, Some(checked)) => *value = checked.clone(),
            _ => {}
        }
    }
}

impl Settings {
    pub fn with_layer(&self, layer: &mut Layer, reach: Reach) -> Result<Self, SettingsError> {
        let mut problems: Vec<Problem> = layer
            .flat()
            .keys()
            .filter_map(|key| Some(Problem::new(key, self.objection(key, reach)?)))
            .collect();
        let mut table = self.written.0.clone();
        overlay(&mut table, layer.0.clone());
        check(&mut table, &schema_of::<Self>(), "", None, &mut problems);
        remove_unknown_agents(&mut table, &BTreeMap::new(), &mut problems);
        let fail = |problems: Vec<Problem>| {
            SettingsError(problems.iter().map(Problem::to_string).collect())
        };
        if !problems.is_empty() {
            return Err(fail(problems));
        }
        tidy(&mut layer.0, &table);

        let mut settings: Self = serde_json::from_value(Value::Object(table.clone()))
            .map_err(|error| SettingsError(vec![error.to_string()]))?;
        settings.written = Layer(table);
        // What came from a vendor's own variables is not among the written keys.
        for (role, lower) in &self.models {
            let own = settings
                .models
                .entry(role.clone())
                .or_insert_with(|| lower.clone());
            if own.api_key.is_none()
                && (own.provider, &own.base_url) == (lower.provider, &lower.base_url)
            {
                own.api_key.clone_from(&lower.api_key);
            }
        }
        let problems = settings.problems_between_keys();
        if problems.is_empty() {
            Ok(settings)
        } else {
            Err(fail(problems))
        }
    }

    fn objection(&self, key: &str, reach: Reach) -> Option<&'static str> {
        match (key.split('.').collect::<Vec<_>>().as_slice(), reach) {
            (["review" | "agents", ..], _) => None,
            (["models", role, "model"], Reach::OneRepository) if *role != DEFAULT_ROLE => None,
            (_, Reach::OneRepository) => Some("cannot be set for one repository"),
            ([section, name, field], _)
                if CONNECTIONS.contains(section)
                    && ADDRESSES.contains(field)
                    && self.written.get(&format!("{section}.{name}")).is_some() =>
            {
                Some("belongs to a connection in the operator's file; change it there")
            }
            (
                [
                    "models" | "forges" | "trackers" | "policy" | "limits" | "retention"
                    | "experiment" | "chat",
                    ..,
                ]
                | ["server", "public_url"],
                _,
            ) => None,
            _ => Some("can be set only in the operator's file"),
        }
    }
}
