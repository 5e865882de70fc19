//! Recognises a CI job, and the pull request that it runs for.

use deputy_core::settings::ForgeKind;
use serde_json::Value;

pub struct Job {
    pub kind: ForgeKind,
    pub web_url: String,
    pub api_url: Option<String>,
    /// `None` in a job for a push or a schedule.
    pub pull_url: Option<String>,
    pub target_branch: Option<String>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Job {
    pub fn detect() -> Option<Self> {
        let server = |name: &str, kind: ForgeKind| {
            variable(name)
                .as_deref()
                .or(kind.hosted_url())
                .map(|url| url.trim_end_matches('/').to_owned())
        };
        if variable("GITHUB_ACTIONS").is_some() {
            // Gitea's runners set GitHub's variables too.
            let (kind, pulls) = if variable("GITEA_ACTIONS").is_some() {
                (ForgeKind::Gitea, "pulls")
            } else {
                (ForgeKind::Github, "pull")
            };
            let web_url = server("GITHUB_SERVER_URL", kind)?;
            let event: Value = variable("GITHUB_EVENT_PATH")
                .and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok())
                .unwrap_or_default();
            let in_ref = || {
                variable("GITHUB_REF")?
                    .strip_prefix("refs/pull/")?
                    .split('/')
                    .next()?
                    .parse()
                    .ok()
            };
            let pull_url = variable("GITHUB_REPOSITORY")
                .zip(event["pull_request"]["number"].as_u64().or_else(in_ref))
                .map(|(name, number)| format!("{web_url}/{name}/{pulls}/{number}"));
            Some(Self {
                kind,
                web_url,
                api_url: variable("GITHUB_API_URL"),
                pull_url,
                target_branch: variable("GITHUB_BASE_REF"),
            })
        } else if variable("GITLAB_CI").is_some() {
            let web_url = server("CI_SERVER_URL", ForgeKind::Gitlab)?;
            let project =
                variable("CI_MERGE_REQUEST_PROJECT_PATH").or_else(|| variable("CI_PROJECT_PATH"));
            let pull_url = project
                .zip(variable("CI_MERGE_REQUEST_IID"))
                .map(|(name, number)| format!("{web_url}/{name}/-/merge_requests/{number}"));
            Some(Self {
                kind: ForgeKind::Gitlab,
                web_url,
                api_url: variable("CI_API_V4_URL"),
                pull_url,
                target_branch: variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
            })
        } else {
            let name = variable("BITBUCKET_REPO_FULL_NAME")?;
            let web_url = ForgeKind::Bitbucket.hosted_url()?.to_owned();
            let pull_url = variable("BITBUCKET_PR_ID")
                .map(|number| format!("{web_url}/{name}/pull-requests/{number}"));
            Some(Self {
                kind: ForgeKind::Bitbucket,
                web_url,
                api_url: None,
                pull_url,
                target_branch: variable("BITBUCKET_PR_DESTINATION_BRANCH"),
            })
        }
    }
}
