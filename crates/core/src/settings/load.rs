//! Builds the operator's settings from a file and the environment.

use std::collections::BTreeMap;

use serde_json::Value;

use super::check::{Problem, ReadFile, Table, check, overlay, parse_toml, schema_of};
use super::models::{self, STEP_ROLES};
use super::review::{is_review_key, remove_unknown_agents};
use super::{BUILT_IN_AGENTS, Settings};

const VARIABLE_PREFIX: &str = "DEPUTY_";

pub struct Sources<'a> {
    /// The content of the operator's file; empty if there is none.
    pub file: &'a str,
    pub environment: &'a BTreeMap<String, String>,
    /// Reads the file that a `..._file` key names.
    pub read_file: ReadFile<'a>,
}

/// Every mistake at once, so that mending them takes one round.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct SettingsError(pub Vec<String>);

impl Settings {
    pub fn load(sources: Sources<'_>) -> Result<Self, SettingsError> {
        let mut table = parse_toml(sources.file)
            .map_err(|error| SettingsError(vec![format!("the file {error}")]))?;
        let variables = overlay_environment(&mut table, sources.environment);
        let fail = |problems: Vec<Problem>| {
            let describe = |problem: &Problem| match variables.get(&problem.key) {
                Some(variable) => format!("{problem} (set by {variable})"),
                None => problem.to_string(),
            };
            SettingsError(problems.iter().map(describe).collect())
        };

        let mut problems = Vec::new();
        check(
            &mut table,
            &schema_of::<Self>(),
            "",
            Some(sources.read_file),
            &mut problems,
        );
        remove_unknown_agents(&mut table, &BTreeMap::new(), &mut problems);
        if !problems.is_empty() {
            return Err(fail(problems));
        }

        let mut settings: Self = serde_json::from_value(Value::Object(table.clone()))
            .map_err(|error| SettingsError(vec![error.to_string()]))?;
        settings.written = super::Layer(table);
        models::fill_from_vendor_variables(&mut settings.models, sources.environment);
        let problems = settings.problems_between_keys();
        if problems.is_empty() {
            Ok(settings)
        } else {
            Err(fail(problems))
        }
    }

    pub(super) fn problems_between_keys(&self) -> Vec<Problem> {
        let roles: Vec<&str> = STEP_ROLES
            .into_iter()
            .chain(BUILT_IN_AGENTS)
            .chain(self.agents.keys().map(String::as_str))
            .collect();
        let mut problems = Vec::new();
        for role in self.models.keys() {
            if roles.contains(&role.as_str()) {
                problems.extend(models::resolve(&self.models, role).err());
            } else {
                problems.push(Problem::unknown("models", role, "a role", &roles));
            }
        }
        problems.dedup();
        if [
            self.limits.review_cost,
            self.limits.pull_request_cost,
            self.limits.repository_month_cost,
        ]
        .iter()
        .any(Option::is_some)
        {
            let unpriced = self
                .model_specs()
                .into_iter()
                .filter(|(_, spec)| spec.prices.is_none());
            problems.extend(unpriced.map(|(role, _)| {
                Problem::new(
                    format!("models.{role}.prices"),
                    "is missing, so the caps on cost in [limits] could not hold",
                )
            }));
        }
        problems.extend(
            self.forges
                .iter()
                .filter_map(|(name, forge)| forge.problem(name)),
        );
        problems.extend(
            self.trackers
                .iter()
                .filter_map(|(name, tracker)| tracker.problem(name)),
        );
        problems.extend(self.sandbox.problems(&self.server.data_dir));
        if self.oidc.is_some() && self.server.public_url.is_none() {
            problems.push(Problem::new(
                "server.public_url",
                "is missing; [oidc] needs it to send people back here",
            ));
        }
        for key in self.policy.locked.iter().filter(|key| !is_review_key(key)) {
            problems.push(Problem::new("policy.locked", format!("names `{key}`, which is not a review setting; write keys like \"agents.security.enabled\"")));
        }
        if !self
            .server
            .listen
            .rsplit_once(':')
            .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        {
            problems.push(Problem::new(
                "server.listen",
                "must be an address and a port, such as \"127.0.0.1:8080\"",
            ));
        }
        problems
    }
}

/// Applies variables such as `DEPUTY_SERVER__LISTEN`, and returns the variable behind each key.
fn overlay_environment(
    table: &mut Table,
    environment: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (variable, value) in environment {
        // Compose files pass unset variables on as empty ones.
        let Some(path) = variable
            .strip_prefix(VARIABLE_PREFIX)
            .filter(|path| path.contains("__") && !value.is_empty())
        else {
            continue;
        };
        let mut section = Some(&*table);
        let mut names = Vec::new();
        for name in path.to_lowercase().split("__") {
            // A variable cannot spell a dash or a capital, so it matches the file's name loosely.
            let written = section.and_then(|section| {
                section
                    .iter()
                    .find(|(written, _)| written.to_lowercase().replace('-', "_") == name)
            });
            names.push(written.map_or(name, |(written, _)| written).to_owned());
            section = written.and_then(|(_, value)| value.as_object());
        }
        let nested = names
            .iter()
            .rfold(Value::from(value.as_str()), |inner, name| {
                Value::Object(Table::from_iter([(name.clone(), inner)]))
            });
        if let Value::Object(nested) = nested {
            overlay(table, nested);
        }
        variables.insert(names.join("."), variable.clone());
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{ForgeAuth, Provider};

    fn load(file: &str, environment: &[(&str, &str)]) -> Result<Settings, SettingsError> {
        let environment = environment
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let read_file = |path: &str| {
            if path == "/run/token" {
                Ok(b"from-file\n".to_vec())
            } else {
                Err("no such file".to_owned())
            }
        };
        Settings::load(Sources {
            file,
            environment: &environment,
            read_file: &read_file,
        })
    }

    #[test]
    fn the_environment_overrides_the_file() {
        let settings = load(
            "[queue]\nworkers = 2\n[forges.my-git]\nkind = 'gitea'\nurl = 'https://git.example/sub/'\ntoken = 'old'",
            &[("DEPUTY_QUEUE__WORKERS", "7"), ("DEPUTY_FORGES__MY_GIT__TOKEN_FILE", "/run/token"), ("DEPUTY_FORGES__MY_GIT__OWNERS", "a, b"), ("DEPUTY_LOG", "debug")],
        )
        .unwrap();
        let forge = &settings.forges["my-git"];
        assert_eq!(settings.queue.workers, 7);
        assert_eq!(forge.api_url(), "https://git.example/sub/api/v1");
        assert!(forge.serves("B/app") && !forge.serves("bb/app"));
        assert!(
            matches!(forge.auth(), Some(ForgeAuth::Token(token)) if token.expose() == "from-file")
        );
    }

    #[test]
    fn mistakes_name_the_key_and_the_way_out() {
        for (file, expected) in [
            ("[server]\nlisen = 'x'", "did you mean `server.listen`?"),
            (
                "[queue]\nworkers = 0",
                "`queue.workers` must be a whole number from 1 to 1000",
            ),
            (
                "[models.default]\nprovider = 'claude'",
                "must be one of openai-compatible, anthropic",
            ),
            (
                "[models.default]\nmodel = 'm'",
                "`models.default.base_url` is missing",
            ),
            (
                "[models.default]\nprovider = 'anthropic'\nmodel = 'm'",
                "ANTHROPIC_API_KEY",
            ),
            (
                "[models.sumary]\nmodel = 'm'",
                "did you mean `models.summary`?",
            ),
            ("[forges.a]\ntoken = 't'", "`forges.a.kind` is missing"),
            (
                "[forges.a]\nkind = 'gitea'\nurl = 'git.example'",
                "starts with https://",
            ),
            (
                "[forges.a]\nkind = 'github'\napp_id = 1",
                "both `app_id` and `private_key`",
            ),
            (
                "[forges.a]\nkind = 'github'\ntoken_file = '/nowhere'",
                "/nowhere, which cannot be read",
            ),
            (
                "[policy]\nlocked = ['review.draft']",
                "not a review setting",
            ),
            ("[review]\nignore_paths = ['a[']", "not a valid pattern"),
        ] {
            let error = load(file, &[]).unwrap_err().to_string();
            assert!(error.contains(expected), "{file}: {error}");
        }
        let error = load("", &[("DEPUTY_QUEUE__WORKERS", "many")])
            .unwrap_err()
            .to_string();
        assert!(error.ends_with("(set by DEPUTY_QUEUE__WORKERS)"), "{error}");
    }

    #[test]
    fn a_syntax_error_does_not_quote_the_line() {
        let error = load("[server]\nadmin_token = \"hunter2", &[])
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("line 2") && !error.contains("hunter2"),
            "{error}"
        );
    }

    #[test]
    fn a_vendors_key_is_enough() {
        let specs = load("", &[("ANTHROPIC_API_KEY", "k")])
            .unwrap()
            .model_specs();
        assert_eq!(specs["default"].provider, Provider::Anthropic);
        assert!(load("", &[]).unwrap().model_specs().is_empty());
    }

    #[test]
    fn roles_inherit_but_keys_stay_with_their_server() {
        let file = "[models.default]\nbase_url = 'http://a/v1'\nmodel = 'big'\napi_key = 'k'\n[models.summary]\nmodel = 'small'\n[models.verify]\nbase_url = 'http://b/v1'";
        let specs = load(file, &[]).unwrap().model_specs();
        assert_eq!(
            (
                specs["summary"].base_url.as_str(),
                specs["summary"].api_key.is_some()
            ),
            ("http://a/v1", true)
        );
        assert_eq!(
            (
                specs["verify"].model.as_str(),
                specs["verify"].api_key.is_some()
            ),
            ("big", false)
        );
    }
}
