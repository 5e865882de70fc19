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
    Gitlab,
    Bitbucket,
    BitbucketDc,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    url: Option<WebUrl>,
    api_url: Option<WebUrl>,
    #[serde(default)]
    pub owners: Vec<String>,
    /// People who count as having write access, where the bot may not look that up.
    #[serde(default)]
    pub writers: Vec<String>,
    token: Option<Secret>,
    /// Of the Atlassian account, if `token` is an API token for Bitbucket Cloud.
    pub email: Option<String>,
    /// The bot's login, where its token may not ask for it.
    pub account: Option<String>,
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

const BITBUCKET_URL: &str = "https://bitbucket.org";

impl ForgeKind {
    /// Where the vendor hosts it.
    pub fn hosted_url(self) -> Option<&'static str> {
        match self {
            Self::Github => Some(GITHUB_URL),
            Self::Gitlab => Some("https://gitlab.com"),
            Self::Bitbucket => Some(BITBUCKET_URL),
            Self::Gitea | Self::BitbucketDc => None,
        }
    }
}

impl ForgeSettings {
    /// For a forge that the environment describes.
    pub fn with_token(
        kind: ForgeKind,
        url: WebUrl,
        api_url: Option<WebUrl>,
        token: Secret,
    ) -> Self {
        Self {
            kind,
            url: Some(url),
            api_url,
            owners: Vec::new(),
            writers: Vec::new(),
            token: Some(token),
            email: None,
            account: None,
            app_id: None,
            private_key: None,
            webhook_secret: None,
        }
    }

    pub fn web_url(&self) -> &str {
        self.url
            .as_ref()
            .map(WebUrl::as_str)
            .or(self.kind.hosted_url())
            .unwrap_or_default()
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
            (None, ForgeKind::Gitlab, url) => format!("{url}/api/v4"),
            (None, ForgeKind::Bitbucket, BITBUCKET_URL) => {
                "https://api.bitbucket.org/2.0".to_owned()
            }
            (None, ForgeKind::Bitbucket, url) => format!("{url}/2.0"),
            (None, ForgeKind::BitbucketDc, url) => format!("{url}/rest/api/latest"),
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
        } else if self.web_url().is_empty() {
            problem(".url", "is missing; give the forge's web address")
        } else if self.email.is_some() && self.kind != ForgeKind::Bitbucket {
            problem(".email", "is for Bitbucket Cloud only; remove it")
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
