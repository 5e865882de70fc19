//! The settings that a repository may change in its `.deputy.toml`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::{Problem, Table, check, join_key, overlay, parse_toml, schema_of};
use super::models::STEP_ROLES;
use super::{Pattern, Settings};
use crate::finding::Severity;

pub const REPOSITORY_FILE: &str = ".deputy.toml";

/// The names that `[agents.NAME]` and `[models.NAME]` may use.
pub const BUILT_IN_AGENTS: [&str; 8] = [
    "security",
    "communication",
    "performance",
    "maintainability",
    "error",
    "business",
    "consistency",
    "port",
];

/// The static checks, as findings and `review.disabled_checks` name them.
pub const CHECKS: [&str; 6] = ["secrets", "callers", "syntax", "rules", "sarif", "osv"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewSettings {
    pub review: ReviewOptions,
    pub agents: BTreeMap<String, AgentSettings>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewOptions {
    pub enabled: bool,
    pub drafts: bool,
    pub ignore_paths: Vec<Pattern>,
    pub skip_authors: Vec<Pattern>,
    pub skip_branches: Vec<Pattern>,
    pub skip_target_branches: Vec<Pattern>,
    #[schemars(range(min = 1, max = 50))]
    pub max_comments: usize,
    #[schemars(range(max = 100_000))]
    pub context_budget: usize,
    pub verify: bool,
    #[schemars(range(max = 30))]
    pub max_tool_turns: usize,
    pub instructions: String,
    /// By pattern.
    pub path_instructions: BTreeMap<String, String>,
    /// Where the repository keeps ast-grep rules.
    pub rule_paths: Vec<Pattern>,
    /// Static checks and rules, by name.
    pub disabled_checks: Vec<String>,
    /// The status fails while a finding this severe is open.
    pub block_on: Option<Severity>,
    /// Hold back findings like those that the team keeps declining.
    pub learn: bool,
    /// A patch is tested against it, in the sandbox.
    pub test_command: String,
    /// A port is taken apart until no piece nests deeper.
    #[schemars(range(max = 10))]
    pub port_depth: usize,
}

impl Default for ReviewOptions {
    fn default() -> Self {
        Self {
            enabled: true,
            drafts: false,
            ignore_paths: Vec::new(),
            skip_authors: Vec::new(),
            skip_branches: Vec::new(),
            skip_target_branches: Vec::new(),
            max_comments: 10,
            context_budget: 8000,
            verify: true,
            max_tool_turns: 6,
            instructions: String::new(),
            path_instructions: BTreeMap::new(),
            rule_paths: ".deputy/rules".to_owned().try_into().into_iter().collect(),
            disabled_checks: Vec::new(),
            block_on: None,
            learn: true,
            test_command: String::new(),
            port_depth: 1,
        }
    }
}

/// What is left out comes from the agent's own defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentSettings {
    pub enabled: Option<bool>,
    #[schemars(range(min = 0, max = 1))]
    pub threshold: Option<f64>,
    /// The task of a custom agent, or one in place of a built-in agent's.
    pub prompt: Option<String>,
    pub instructions: Option<String>,
    pub paths: Option<Vec<Pattern>>,
}

/// What decides whether a pull request is reviewed at all.
#[derive(Debug, Clone, Copy)]
pub struct PullFacts<'a> {
    pub draft: bool,
    pub author: &'a str,
    pub source_branch: &'a str,
    pub target_branch: &'a str,
}

impl ReviewSettings {
    pub fn reason_to_skip(&self, pull: PullFacts<'_>) -> Option<String> {
        let options = &self.review;
        if !options.enabled {
            return Some("review.enabled is false".to_owned());
        }
        if pull.draft && !options.drafts {
            return Some("it is a draft, and review.drafts is false".to_owned());
        }
        [
            ("skip_authors", &options.skip_authors, pull.author),
            ("skip_branches", &options.skip_branches, pull.source_branch),
            (
                "skip_target_branches",
                &options.skip_target_branches,
                pull.target_branch,
            ),
        ]
        .into_iter()
        .find(|(_, patterns, name)| patterns.iter().any(|pattern| pattern.matches_name(name)))
        .map(|(key, _, name)| format!("{name} matches review.{key}"))
    }

    /// Lays a repository's file over these settings. What is wrong or not the repository's to set
    /// is left out, and named in the warnings.
    pub fn with_repository_file(&self, text: &str, locked: &[String]) -> (Self, Vec<String>) {
        let mut table = match parse_toml(text) {
            Ok(table) => table,
            Err(error) => {
                return (
                    self.clone(),
                    vec![format!("`{REPOSITORY_FILE}` {error}. It was not applied.")],
                );
            }
        };
        let mut problems = Vec::new();
        let (own, operators) = (schema_of::<Self>(), schema_of::<Settings>());
        table.retain(|name, _| {
            let reserved = own["properties"].get(name).is_none()
                && operators["properties"].get(name).is_some();
            if reserved {
                problems.push(Problem::new(name, "can be set only by the operator"));
            }
            !reserved
        });
        check(&mut table, &own, "", None, &mut problems);
        remove_unknown_agents(&mut table, &self.agents, &mut problems);
        remove_locked(&mut table, "", locked, &mut problems);

        let Ok(Value::Object(mut merged)) = serde_json::to_value(self) else {
            unreachable!("settings serialize as a table")
        };
        overlay(&mut merged, table);
        let mut warnings: Vec<String> = problems
            .iter()
            .map(|problem| format!("Ignored in `{REPOSITORY_FILE}`: {problem}"))
            .collect();
        let settings = serde_json::from_value(Value::Object(merged)).unwrap_or_else(|error| {
            warnings.push(format!("`{REPOSITORY_FILE}` was not applied: {error}."));
            self.clone()
        });
        (settings, warnings)
    }
}

/// A name is a custom agent's if it has a prompt, here or in the layer below.
pub(super) fn remove_unknown_agents(
    table: &mut Table,
    inherited: &BTreeMap<String, AgentSettings>,
    problems: &mut Vec<Problem>,
) {
    const MOST_CUSTOM_AGENTS: usize = 12;
    let Some(Value::Object(agents)) = table.get_mut("agents") else {
        return;
    };
    let mut custom = 0;
    agents.retain(|name, agent| {
        if BUILT_IN_AGENTS.contains(&name.as_str()) || inherited.contains_key(name) {
            return true;
        }
        custom += 1;
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && !STEP_ROLES.iter().chain(&CHECKS).any(|taken| taken == name);
        let problem = match (agent.get("prompt"), is_plain) {
            (None, _) => Problem::unknown(
                "agents",
                name,
                "an agent, and has no `prompt` to make it one",
                &BUILT_IN_AGENTS,
            ),
            (_, false) => Problem::new(
                join_key("agents", name),
                "needs a name of letters, digits, - and _ that no model role or static check has",
            ),
            _ if custom > MOST_CUSTOM_AGENTS => Problem::new(
                join_key("agents", name),
                format!("is more than the {MOST_CUSTOM_AGENTS} custom agents allowed"),
            ),
            _ => return true,
        };
        problems.push(problem);
        false
    });
}

fn remove_locked(table: &mut Table, parent: &str, locked: &[String], problems: &mut Vec<Problem>) {
    table.retain(|name, value| {
        let key = join_key(parent, name);
        if locked.contains(&key) {
            problems.push(Problem::new(key, "is locked by the operator"));
            return false;
        }
        if let Value::Object(section) = value {
            remove_locked(section, &key, locked, problems);
        }
        true
    });
}

/// Whether a dotted key names a review setting or a section of them.
pub(super) fn is_review_key(key: &str) -> bool {
    let root = schema_of::<ReviewSettings>();
    let found = key.split('.').try_fold(&root, |schema, name| {
        schema["properties"]
            .get(name)
            .or(schema.get("additionalProperties"))
    });
    found.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(text: &str) -> (ReviewSettings, Vec<String>) {
        ReviewSettings::default()
            .with_repository_file(text, &["agents.security.enabled".to_owned()])
    }

    #[test]
    fn a_mistake_costs_only_its_own_key() {
        let (settings, warnings) = apply(
            "[review]\ndrafts = true\nmax_coments = 3\n[agents.error]\nthreshold = 80\nenabled = false\n[agents.securty]\nenabled = false",
        );
        assert!(settings.review.drafts);
        assert_eq!(
            settings.agents["error"],
            AgentSettings {
                enabled: Some(false),
                ..AgentSettings::default()
            }
        );
        let warnings = warnings.join("\n");
        assert!(
            warnings.contains(
                "`review.max_coments` is not a setting; did you mean `review.max_comments`?"
            ),
            "{warnings}"
        );
        assert!(
            warnings.contains("`agents.error.threshold` must be a number from 0 to 1"),
            "{warnings}"
        );
        assert!(
            warnings.contains("did you mean `agents.security`?"),
            "{warnings}"
        );
    }

    #[test]
    fn locked_keys_and_the_operators_sections_are_refused() {
        let (settings, warnings) = apply(
            "[models.default]\nbase_url = 'http://127.0.0.1:1'\n[agents.security]\nenabled = false\nthreshold = 0.5",
        );
        assert_eq!(
            settings.agents["security"],
            AgentSettings {
                threshold: Some(0.5),
                ..AgentSettings::default()
            }
        );
        assert!(warnings[0].contains("`models` can be set only by the operator"));
        assert!(warnings[1].contains("`agents.security.enabled` is locked"));
    }

    #[test]
    fn a_broken_file_changes_nothing() {
        let (settings, warnings) = apply("[review]\ndrafts = true\noops");
        assert_eq!(settings, ReviewSettings::default());
        assert!(
            warnings[0].contains("not valid TOML at line 3"),
            "{warnings:?}"
        );
    }

    #[test]
    fn drafts_authors_and_branches_can_be_skipped() {
        let (settings, _) = apply(
            "[review]\nskip_authors = ['*[bot]']\nskip_branches = ['release/*']\nskip_target_branches = ['old']",
        );
        let pull = PullFacts {
            draft: false,
            author: "ada",
            source_branch: "fix",
            target_branch: "main",
        };
        assert_eq!(settings.reason_to_skip(pull), None);
        for skipped in [
            PullFacts {
                draft: true,
                ..pull
            },
            PullFacts {
                author: "renovate[bot]",
                ..pull
            },
            PullFacts {
                source_branch: "release/1.2",
                ..pull
            },
            PullFacts {
                target_branch: "old",
                ..pull
            },
        ] {
            assert!(settings.reason_to_skip(skipped).is_some(), "{skipped:?}");
        }
    }
}
