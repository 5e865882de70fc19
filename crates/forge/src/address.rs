//! The web address of a pull request.

use deputy_core::settings::ForgeKind;

use crate::{PullRef, is_repository_name};

/// `None` unless `url` is a pull request's on the forge at `web_url`.
pub fn read_pull_url(kind: ForgeKind, web_url: &str, url: &str) -> Option<PullRef> {
    let url = url::Url::parse(url.trim()).ok()?;
    let path = url[..url::Position::AfterPath]
        .strip_prefix(web_url)?
        .strip_prefix('/')?;
    let parts: Vec<&str> = path.split('/').collect();
    let (repository, number) = match (kind, parts.as_slice()) {
        (ForgeKind::Github, [owner, name, "pull", number, ..])
        | (ForgeKind::Gitea, [owner, name, "pulls", number, ..])
        | (ForgeKind::Bitbucket, [owner, name, "pull-requests", number, ..])
        | (
            ForgeKind::BitbucketDc,
            [
                "projects",
                owner,
                "repos",
                name,
                "pull-requests",
                number,
                ..,
            ],
        ) => (format!("{owner}/{name}"), *number),
        (ForgeKind::BitbucketDc, ["users", user, "repos", name, "pull-requests", number, ..]) => {
            (format!("~{user}/{name}"), *number)
        }
        (ForgeKind::Gitlab, _) => {
            let (project, rest) = path.split_once("/merge_requests/")?;
            (
                project.trim_end_matches("/-").to_owned(),
                rest.split('/').next()?,
            )
        }
        _ => return None,
    };
    is_repository_name(kind, &repository).then_some(PullRef {
        repository,
        number: number.parse().ok()?,
        installation: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_only_on_their_own_host() {
        for (kind, path, expected) in [
            (ForgeKind::Github, "/a/b/pull/7/files?w=1#top", Some("a/b")),
            (
                ForgeKind::Gitlab,
                "/a/b/c/-/merge_requests/7/diffs",
                Some("a/b/c"),
            ),
            (
                ForgeKind::BitbucketDc,
                "/users/a/repos/b/pull-requests/7/overview",
                Some("~a/b"),
            ),
            (ForgeKind::Github, "/a/b/issues/7", None),
            (ForgeKind::Github, "x/a/b/pull/7", None),
            (ForgeKind::Github, "/../a/b/pull/7", None),
        ] {
            let pull = read_pull_url(
                kind,
                "https://forge.example/sub",
                &format!("https://forge.example/sub{path}"),
            );
            assert_eq!(
                pull.map(|pull| (pull.repository, pull.number)),
                expected.map(|name| (name.to_owned(), 7)),
                "{path}"
            );
        }
    }
}
