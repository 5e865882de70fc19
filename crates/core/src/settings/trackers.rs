//! `[trackers.NAME]`: where tickets and pages come from, and who may read them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Problem;
use super::{Pattern, Secret, WebUrl};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TrackerKind {
    Jira,
    JiraDc,
    Confluence,
    ConfluenceDc,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TrackerSettings {
    pub kind: TrackerKind,
    pub url: WebUrl,
    /// In place of `url` for requests, as a scoped token needs.
    pub api_url: Option<WebUrl>,
    pub email: Option<String>,
    pub token: Secret,
    /// The id or the name of Jira's field for acceptance criteria.
    pub acceptance_field: Option<String>,
    /// By repository pattern, the keys of the projects or spaces that it may read.
    #[serde(default)]
    pub access: BTreeMap<String, Vec<String>>,
    /// Whether tickets may be quoted into a repository that anyone can read.
    #[serde(default)]
    pub allow_public: bool,
}

impl TrackerSettings {
    pub fn is_cloud(&self) -> bool {
        matches!(self.kind, TrackerKind::Jira | TrackerKind::Confluence)
    }

    /// A pattern may name the forge too, as in `gitlab:acme/*`. A key may be `*`.
    pub fn keys_for(&self, forge: &str, repository: &str) -> Vec<&str> {
        let applies = |pattern: &str| {
            let (own_forge, pattern) = pattern.split_once(':').unwrap_or((forge, pattern));
            own_forge == forge
                && Pattern::try_from(pattern.to_owned())
                    .is_ok_and(|pattern| pattern.matches_name(repository))
        };
        self.access
            .iter()
            .filter(|(pattern, _)| applies(pattern))
            .flat_map(|(_, keys)| keys)
            .map(String::as_str)
            .collect()
    }

    pub(super) fn problem(&self, name: &str) -> Option<Problem> {
        let problem = |key: &str, message: &str| {
            Some(Problem::new(format!("trackers.{name}.{key}"), message))
        };
        if self.is_cloud() && self.email.is_none() {
            problem(
                "email",
                "is missing; give the address of the token's Atlassian account. For Data Center, end `kind` in -dc",
            )
        } else if self.access.is_empty() {
            problem(
                "access",
                "is missing; say which projects or spaces each repository may read, as in { \"acme/*\" = [\"SHOP\"] }",
            )
        } else {
            self.access.keys().find_map(|pattern| {
                problem(
                    "access",
                    &format!(
                        "has `{pattern}`, which {}",
                        Pattern::try_from(pattern.clone()).err()?
                    ),
                )
            })
        }
    }
}
