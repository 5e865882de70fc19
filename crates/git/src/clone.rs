//! Fetches a pull request into a temporary, bare repository.

use std::collections::HashSet;
use std::time::Duration;

use deputy_core::settings::{NetworkSettings, Secret, Settings};

use crate::command::Git;
use crate::limits::{check_disk, check_files, watch_disk};
use crate::scratch::Scratch;
use crate::{GitError, Repository, Result};

/// Git reads the last as "all of it".
const DEPTHS: [u32; 5] = [4, 32, 256, 2048, i32::MAX as u32];
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const HEAD: &str = "refs/deputy/head";
const TARGET: &str = "refs/deputy/target";
const DEFAULT: &str = "refs/deputy/default";

#[derive(Debug, Clone)]
pub struct Remote {
    pub url: String,
    /// The value of the `Authorization` header.
    pub authorization: Secret,
}

impl Remote {
    pub fn with_password(url: String, user: &str, password: &str) -> Self {
        let authorization = Secret::basic(user, password);
        Self { url, authorization }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Branches<'a> {
    /// A full ref, such as `refs/pull/7/head`.
    pub head_ref: &'a str,
    /// Where that ref is, if the forge keeps none for a fork in the target repository.
    pub head_remote: Option<&'a Remote>,
    pub target: &'a str,
    pub default: &'a str,
}

/// Dropping the repository removes the clone.
pub struct PullClone {
    pub repository: Repository,
    pub head: String,
    pub merge_base: String,
    pub default_branch_tip: String,
}

/// Fetches ever deeper until the merge base is certain, and no further.
pub async fn clone_pull_request(
    remote: &Remote,
    branches: Branches<'_>,
    Settings {
        network, limits, ..
    }: &Settings,
) -> Result<PullClone> {
    let scratch = Scratch::new()?;
    // With no home, git finds no `.netrc`.
    let git = Git::new(scratch.path())
        .env("GIT_DIR", scratch.path())
        .env("HOME", scratch.path());
    git.text_async(&["init", "--bare", "--quiet", "--template="])
        .await?;
    let fetch = async |remote: &Remote, depth: u32, refspecs: &[&str]| {
        let online = with_network(git.clone(), remote, network)?;
        let depth = format!("--depth={depth}");
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            &depth,
            "--",
            &remote.url,
        ];
        let timed_out = |_| GitError::Failed {
            action: "fetch".to_owned(),
            detail: format!(
                "it took longer than {} minutes",
                TRANSFER_TIMEOUT.as_secs() / 60
            ),
        };
        let arguments = [&options[..], refspecs].concat();
        tokio::select! {
            fetched = tokio::time::timeout(TRANSFER_TIMEOUT, online.text_async(&arguments)) => fetched.map_err(timed_out)??,
            error = watch_disk(scratch.path(), limits) => return Err(error),
        };
        check_disk(scratch.path(), limits)
    };

    let tips = [
        format!("+{}:{HEAD}", branches.head_ref),
        format!("+refs/heads/{}:{TARGET}", branches.target),
    ];
    let mut merge_base = None;
    for depth in DEPTHS {
        match branches.head_remote {
            None => fetch(remote, depth, &[&tips[0], &tips[1]]).await?,
            Some(fork) => {
                fetch(fork, depth, &[&tips[0]]).await?;
                fetch(remote, depth, &[&tips[1]]).await?
            }
        };
        let shallow = std::fs::read_to_string(scratch.path().join("shallow")).unwrap_or_default();
        merge_base = certain_merge_base(&git, &shallow.lines().collect()).await?;
        if merge_base.is_some() || shallow.is_empty() {
            break;
        }
    }
    let merge_base = merge_base.ok_or(GitError::NoMergeBase)?;

    let default = if branches.default == branches.target {
        TARGET
    } else {
        fetch(
            remote,
            1,
            &[&format!("+refs/heads/{}:{DEFAULT}", branches.default)],
        )
        .await?;
        DEFAULT
    };
    let tips = git.text_async(&["rev-parse", HEAD, default]).await?;
    let (head, default_branch_tip) = tips.split_once('\n').unwrap_or_default();
    check_files(&git, [&merge_base, head], limits).await?;
    Ok(PullClone {
        head: head.to_owned(),
        merge_base,
        default_branch_tip: default_branch_tip.to_owned(),
        repository: Repository {
            git,
            scratch: Some(scratch),
        },
    })
}

/// A shallow history can show a common ancestor and hide a nearer one, unless every line of
/// descent from both tips reaches that ancestor's history before it is cut off.
async fn certain_merge_base(git: &Git, cut_off: &HashSet<&str>) -> Result<Option<String>> {
    let base = match git.text_async(&["merge-base", HEAD, TARGET]).await {
        Err(GitError::Failed { .. }) => return Ok(None),
        found => found?,
    };
    let later = git
        .text_async(&["rev-list", HEAD, TARGET, &format!("^{base}")])
        .await?;
    Ok((!later.lines().any(|commit| cut_off.contains(commit))).then_some(base))
}

pub(crate) fn with_network(git: Git, remote: &Remote, network: &NetworkSettings) -> Result<Git> {
    let mut git = git
        .env("GIT_ALLOW_PROTOCOL", "http:https")
        .config(
            "http.extraHeader",
            format!("Authorization: {}", remote.authorization.expose()),
        )
        .config("http.followRedirects", "false")
        .config("http.lowSpeedLimit", "1")
        .config("http.lowSpeedTime", "120")
        // One pack file is quicker to write and to remove than loose objects.
        .config("fetch.unpackLimit", "1")
        .config("core.fsync", "none");
    if let Some(ca_file) = &network.ca_file {
        git = git.env("GIT_SSL_CAINFO", std::path::absolute(ca_file)?);
    }
    if let Some(proxy) = &network.proxy {
        let exceptions = network.no_proxy.join(",");
        git = git
            .config("http.proxy", proxy.expose())
            .env("no_proxy", &exceptions)
            .env("NO_PROXY", exceptions);
    }
    Ok(git)
}
