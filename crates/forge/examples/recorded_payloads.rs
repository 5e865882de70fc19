//! Checks that webhooks recorded from real forges parse to the right events.
//!
//! Usage: `cargo run --example recorded_payloads -- FOLDER`, with a folder for each forge in it.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use aws_lc_rs::hmac;
use deputy_core::settings::{ForgeKind, Secret};
use deputy_forge::{Event, read_webhook};
use deputy_http::HeaderMap;

/// What the Gitea recordings were signed with.
const SECRET: &str = "hook-secret";

/// Every other recording must be ignored.
const EVENTS: &[(&str, &str)] = &[
    (
        "github/pull_request.opened.json",
        "Opened gagbo/ouro-closures#2 36afaef Some(7777777)",
    ),
    (
        "github/pull_request.opened-fork.json",
        "Opened packit-service/packit#342 528b803 None",
    ),
    (
        "github/pull_request.ready_for_review.json",
        "Ready Codertocat/Hello-World#2 ec26c3e Some(1)",
    ),
    (
        "github/pull_request.synchronize-fork.json",
        "Pushed RedHatInsights/insights-core#4418 98c7221 Some(42093056)",
    ),
    ("gitea/pr-opened.json", "Opened alice/flask#1 ff03f47 None"),
    (
        "gitea/pr-reopened.json",
        "Reopened alice/flask#38 ff03f47 None",
    ),
    (
        "gitea/pr-synchronized.json",
        "Pushed alice/flask#1 50b4bb2 None",
    ),
    (
        "gitlab/Merge-Request-Hook.open.json",
        "Opened demoaccount2-commits-group/test_ci_tmp#3 2f76705 None",
    ),
    (
        "gitlab/Merge-Request-Hook.no-action.json",
        "Opened testing/packit/hello-there#1 1f6a716 None",
    ),
    (
        "gitlab/Merge-Request-Hook.update-push.json",
        "Pushed quan.hoang/atlantis-example#3 5ff66a1 None",
    ),
    (
        "gitlab/Merge-Request-Hook.update-ready.json",
        "Ready sheather/test#3 386f281 None",
    ),
    (
        "bitbucket-cloud/pullrequest-created.json",
        "Opened amuniz/test-repos#735 d31df34 None",
    ),
    (
        "bitbucket-cloud/pullrequest-created.fork.json",
        "Opened lkysow/atlantis-example#16 1e69a60 None",
    ),
    (
        "bitbucket-cloud/pullrequest-updated.json",
        "Pushed nfalco79/test-repos#1 f945c96 None",
    ),
    (
        "bitbucket-cloud/pullrequest-updated.push-fork.json",
        "Pushed cloudbeers/temp#3 63e3d18 None",
    ),
    (
        "bitbucket-dc/pr-opened.json",
        "Opened DEV/network-monitor#125 1c75898 None",
    ),
    (
        "bitbucket-dc/pr-opened.fork.json",
        "Opened DEV/deployment-automation#114 716e510 None",
    ),
    (
        "bitbucket-dc/pr-from_ref_updated.json",
        "Pushed PRJ/my-repo#2 c00d0f2 None",
    ),
    (
        "bitbucket-dc/pr-modified.json",
        "Retargeted PRJ/my-repo#2 c00d0f2 None",
    ),
    (
        "github/pull_request.closed-merged.json",
        "Merged anbraten/test-ready-release-go#62",
    ),
    (
        "github/pull_request_review_thread.resolved.json",
        "Threads Codertocat/Hello-World#2",
    ),
    ("gitea/thread-reply-ui.json", "Comment alice/flask#1 34"),
    ("gitea/pr-comment-created.json", "Comment alice/flask#1 32"),
    ("gitea/reply-by-api-same-line.json", "Comment alice/flask#1"),
    ("gitea/review-rejected.json", "Comment alice/flask#1"),
    ("gitea/review-approved.json", "Comment alice/flask#1"),
    (
        "gitea/inline-single-comment-ui.json",
        "Comment alice/flask#1",
    ),
    (
        "gitea/review-with-inline-comment-api.json",
        "Comment alice/flask#1",
    ),
    (
        "gitlab/Merge-Request-Hook.merge.json",
        "Merged anbraten/woodpecker-test#4",
    ),
    (
        "gitlab/Note-Hook.inline.json",
        "Comment gitlab-org/hello-world#1 50772639",
    ),
    (
        "bitbucket-cloud/pullrequest-comment_created.inline-reply.json",
        "Comment team_name/repo_name#1 17",
    ),
    (
        "bitbucket-cloud/pullrequest-fulfilled.json",
        "Merged anbraten/test-2#1",
    ),
    (
        "bitbucket-dc/pr-merged.json",
        "Merged DEV/deployment-automation#111",
    ),
    (
        "bitbucket-dc/pr-comment-added.reply.json",
        "Comment ~gopher/webhook-test#2 167",
    ),
    ("github/pull_request.closed.json", "Closed #2"),
    ("gitea/pr-closed.json", "Closed #13"),
    ("gitlab/Merge-Request-Hook.close-fork.json", "Closed #19"),
    ("bitbucket-cloud/pullrequest-rejected.json", "Closed #735"),
    ("bitbucket-dc/pr-declined.json", "Closed #7"),
    ("bitbucket-dc/pr-deleted.json", "Closed #2"),
];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = std::env::args()
        .nth(1)
        .ok_or("name the folder of recorded payloads")?;
    let (mut passed, mut failed, mut events) = (0, 0, 0);
    for (kind, forge) in [
        (ForgeKind::Github, "github"),
        (ForgeKind::Gitea, "gitea"),
        (ForgeKind::Gitlab, "gitlab"),
        (ForgeKind::Bitbucket, "bitbucket-cloud"),
        (ForgeKind::BitbucketDc, "bitbucket-dc"),
    ] {
        let folder = Path::new(&folder).join(forge);
        for entry in
            std::fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?
        {
            let path = entry?.path();
            let Some(file) = path
                .file_name()
                .and_then(|name| name.to_str())
                .filter(|name| name.ends_with(".json") && !name.starts_with("rest."))
            else {
                continue;
            };
            let name = format!("{forge}/{file}");
            let body = std::fs::read(&path)?;
            let found = match read_webhook(
                kind,
                &Secret::new(SECRET),
                &headers(kind, &path, file, &body)?,
                &body,
            )
            .map(|delivery| delivery.event)
            {
                Ok(Event::Review {
                    pull,
                    head,
                    trigger,
                }) => format!(
                    "{trigger:?} {}#{} {} {:?}",
                    pull.repository,
                    pull.number,
                    &head[..7],
                    pull.installation
                ),
                Ok(Event::Comment { pull, comment }) => {
                    format!("Comment {}#{} {}", pull.repository, pull.number, comment.id)
                        .trim_end()
                        .to_owned()
                }
                Ok(Event::Threads { pull }) => {
                    format!("Threads {}#{}", pull.repository, pull.number)
                }
                Ok(Event::Merged { pull }) => format!("Merged {}#{}", pull.repository, pull.number),
                Ok(Event::Closed { pull }) => format!("Closed #{}", pull.number),
                Ok(Event::Ignored(_)) => "ignored".to_owned(),
                Err(error) => error.to_string(),
            };
            let expected = EVENTS
                .iter()
                .find(|(listed, _)| *listed == name)
                .map(|(_, event)| *event);
            events += usize::from(expected.is_some());
            if found == expected.unwrap_or("ignored") {
                passed += 1;
            } else {
                failed += 1;
                println!("{name}: expected {expected:?}, found {found}");
            }
        }
    }
    failed += EVENTS.len() - events;
    println!("{passed} passed, {failed} failed");
    Ok(if failed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Gitea's headers were recorded. The others follow from the file's name.
fn headers(
    kind: ForgeKind,
    path: &Path,
    file: &str,
    body: &[u8],
) -> Result<HeaderMap, Box<dyn Error>> {
    let signature = hex::encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()),
        body,
    ));
    let event = file.split('.').next().unwrap_or_default();
    let text = match kind {
        ForgeKind::Gitea => std::fs::read_to_string(path.with_extension("headers"))?,
        ForgeKind::Github => {
            format!("X-GitHub-Event: {event}\nX-Hub-Signature-256: sha256={signature}")
        }
        ForgeKind::Gitlab => format!(
            "X-Gitlab-Event: {}\nX-Gitlab-Token: {SECRET}",
            event.replace('-', " ")
        ),
        ForgeKind::Bitbucket | ForgeKind::BitbucketDc => format!(
            "X-Event-Key: {}\nX-Hub-Signature: sha256={signature}",
            event.replace('-', ":")
        ),
    };
    text.lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| Ok((name.parse()?, value.parse()?)))
        .collect()
}
