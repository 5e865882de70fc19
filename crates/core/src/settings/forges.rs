//! `[forges.NAME]`: where pull requests come from.

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Problem;
use super::{Secret, WebUrl};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ForgeKind {
    Github,
    Gitea,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    url: Option<WebUrl>,
    api_url: Option<WebUrl>,
    #[serde(default)]
    pub owners: Vec<String>,
    token: Option<Secret>,
    app_id: Option<u64>,
    private_key: Option<Secret>,
    webhook_secret: Option<Secret>,
}

#[derive(Debug, Clone, Copy)]
pub enum ForgeAuth<'a> {
    Token(&'a Secret),
    App { id: u64, private_key: &'a Secret },
}

const GITHUB_URL: &str = "https://github.com";

impl ForgeSettings {
    pub fn web_url(&self) -> &str {
        self.url.as_ref().map_or(GITHUB_URL, WebUrl::as_str)
    }

    pub fn api_url(&self) -> String {
        match (&self.api_url, self.kind, self.web_url()) {
            (Some(url), ..) => url.to_string(),
            (None, ForgeKind::Github, GITHUB_URL) => "https://api.github.com".to_owned(),
            (None, ForgeKind::Github, url) if url.ends_with(".ghe.com") => {
                url.replacen("://", "://api.", 1)
            }
            (None, ForgeKind::Github, url) => format!("{url}/api/v3"),
            (None, ForgeKind::Gitea, url) => format!("{url}/api/v1"),
        }
    }

    pub fn auth(&self) -> Option<ForgeAuth<'_>> {
        match (self.app_id, filled(&self.private_key)) {
            (Some(id), Some(private_key)) => Some(ForgeAuth::App { id, private_key }),
            _ => filled(&self.token).map(ForgeAuth::Token),
        }
    }

    pub fn webhook_secret(&self) -> Option<&Secret> {
        filled(&self.webhook_secret)
    }

    /// Whether a repository, named as `owner/name`, is ours to review.
    pub fn serves(&self, repository: &str) -> bool {
        let repository = repository.to_lowercase();
        self.owners.is_empty()
            || self
                .owners
                .iter()
                .any(|owner| repository.starts_with(&format!("{}/", owner.to_lowercase())))
    }

    pub(super) fn problem(&self, name: &str) -> Option<Problem> {
        let problem =
            |key: &str, message: &str| Some(Problem::new(format!("forges.{name}{key}"), message));
        let is_github = self.kind == ForgeKind::Github;
        if !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            problem(
                "",
                "becomes part of the webhook's address; use letters, digits, - and _ in its name",
            )
        } else if self.url.is_none() && !is_github {
            problem(".url", "is missing; give the forge's web address")
        } else if self.app_id.is_some() && !is_github {
            problem(".app_id", "is for GitHub only; give a `token`")
        } else if self.app_id.is_some() != filled(&self.private_key).is_some() {
            problem(
                "",
                "needs both `app_id` and `private_key` (or `private_key_file`) to act as a GitHub App",
            )
        } else if self.auth().is_none() {
            problem(
                ".token",
                if is_github {
                    "is missing; give it, or `app_id` and `private_key`"
                } else {
                    "is missing; give the bot account's access token"
                },
            )
        } else {
            None
        }
    }
}

fn filled(secret: &Option<Secret>) -> Option<&Secret> {
    secret
        .as_ref()
        .filter(|secret| !secret.expose().trim().is_empty())
}
