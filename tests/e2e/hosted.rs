//! `deputy review` on a pull request, by its address or from a CI job.

use deputy_testkit::forge::{FakeForge, Fault, Kind, TOKEN};
use deputy_testkit::model::{Reply, ScriptedModel, comment};
use deputy_testkit::{Repo, traffic};
use serde_json::json;

use crate::harness::*;

fn finding() -> ScriptedModel {
    ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")
        .with("severity", "high")
        .with("corrective_code", "value_5 = fixed(5)")])
}

#[test]
fn an_address_is_reviewed_and_posted_once_on_every_forge() {
    for kind in Kind::ALL {
        let (forge, model) = (FakeForge::hosting(kind, &editing(&[5])), finding());
        let deputy = Deputy::new(&format!("{}{}", forge.settings("forge"), model.settings()));
        let read = deputy.run(&[
            "review",
            &forge.pull_url(),
            "--format",
            "markdown",
            "--fail-on",
            "high",
        ]);
        assert_eq!(read.code, 1, "{read:?}");
        for expected in ["### Findings\n", "Fails.", &format!("]({}/", forge.url)] {
            assert_has(&read.stdout, expected);
        }
        assert!(forge.inline().is_empty() && forge.statuses().is_empty());

        for _ in 0..2 {
            assert_eq!(deputy.run(&["review", &forge.pull_url(), "--post"]).code, 0);
        }
        assert_eq!(forge.inline().len(), 1, "{kind:?}");
        assert_has(forge.summary(), "Review complete");
        assert!(deputy.clones().is_empty());
    }
}

#[test]
fn each_ci_system_needs_only_a_token() {
    for kind in [Kind::GitHubToken, Kind::GitLab, Kind::BitbucketToken] {
        let (forge, model) = (FakeForge::hosting(kind, &editing(&[5])), finding());
        let url = forge.url.as_str();
        let (settings, variables) = match kind {
            Kind::GitLab => (
                String::new(),
                vec![
                    ("GITLAB_CI", "true"),
                    ("CI_SERVER_URL", url),
                    ("CI_PROJECT_PATH", "acme/team/shop"),
                    ("CI_MERGE_REQUEST_IID", "1"),
                    ("GITLAB_TOKEN", TOKEN),
                ],
            ),
            Kind::GitHubToken => (
                String::new(),
                vec![
                    ("GITHUB_ACTIONS", "true"),
                    ("GITHUB_SERVER_URL", url),
                    ("GITHUB_REPOSITORY", "acme/shop"),
                    ("GITHUB_REF", "refs/pull/1/merge"),
                    ("GITHUB_TOKEN", TOKEN),
                ],
            ),
            // No variable says where Bitbucket is.
            _ => (
                forge.settings("forge"),
                vec![
                    ("BITBUCKET_REPO_FULL_NAME", "acme/shop"),
                    ("BITBUCKET_PR_ID", "1"),
                ],
            ),
        };
        forge.state().in_workflow = kind == Kind::GitHubToken;
        let deputy = variables.into_iter().fold(
            Deputy::new(&format!("{settings}{}", model.settings())),
            |deputy, (name, value)| deputy.env(name, value),
        );
        forge.state().draft = true;
        assert_has(deputy.run(&["review", "--post"]).stderr, "it is a draft");
        forge.state().draft = false;
        for _ in 0..2 {
            assert_eq!(deputy.run(&["review", "--post"]).code, 0);
        }
        assert_eq!(forge.inline().len(), 1, "{kind:?}");
        assert_has(forge.summary(), "Review complete");
    }
}

#[test]
fn a_job_without_a_token_completes_its_shallow_checkout() {
    let (origin, checkout, model) = (editing(&[5]), Repo::with(&[]), finding());
    origin.commit("More", &[("more.py", "a = 1\n")]);
    checkout.git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", origin.path().display()),
        "job",
    ]);
    let deputy = Deputy::new(&model.settings())
        .env("GITLAB_CI", "true")
        .env("CI_SERVER_URL", "http://127.0.0.1:1")
        .env("CI_PROJECT_PATH", "a/b")
        .env("CI_MERGE_REQUEST_IID", "1")
        .env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main");
    let job = checkout.path().join("job");
    assert_eq!(
        each(
            &deputy
                .run(&[
                    "review",
                    "--format",
                    "json",
                    "--repo",
                    job.to_str().unwrap()
                ])
                .json()["files"],
            "path"
        ),
        ["app.py", "more.py"]
    );
    assert_has(deputy.run(&["review", "--post"]).stderr, "Set GITLAB_TOKEN");
}

#[test]
fn a_token_does_not_follow_an_address_to_an_unknown_host() {
    let forge = FakeForge::hosting(Kind::GitHubToken, &editing(&[5]));
    let deputy = Deputy::new("").env("GITHUB_TOKEN", TOKEN);
    let run = deputy.run(&["review", &forge.pull_url()]);
    assert_eq!(run.code, 2);
    assert_has(run.stderr, "Add [forges.NAME]");
    assert!(forge.state().requests.is_empty());
    assert_has(
        deputy.run(&["review", "--post"]).stderr,
        "--post needs a pull request",
    );
}

#[test]
fn a_review_that_cannot_be_posted_is_still_printed() {
    let (forge, model) = (FakeForge::hosting(Kind::GitLab, &editing(&[5])), finding());
    forge.fail(Fault {
        request: "POST /gitlab/api".into(),
        status: 403,
        times: 99,
        ..Fault::default()
    });
    let run = Deputy::new(&format!("{}{}", forge.settings("forge"), model.settings())).run(&[
        "review",
        &forge.pull_url(),
        "--post",
    ]);
    assert_eq!(run.code, 3);
    assert_has(run.stdout, "Fails.");
}

#[test]
fn sarif_has_the_findings_and_does_not_hide_a_failure() {
    let repo = editing(&[5]);
    let sarif = |model: ScriptedModel| {
        let log = Deputy::new(&model.settings())
            .run(&[
                "review",
                "--format",
                "sarif",
                "--repo",
                repo.path().to_str().unwrap(),
            ])
            .json();
        traffic::keep(&json!({ "service": "sarif", "response": log }));
        log["runs"][0].clone()
    };
    let result = &sarif(finding())["results"][0];
    assert_eq!(
        (
            &result["level"],
            &result["locations"][0]["physicalLocation"]["region"]["startLine"]
        ),
        (&json!("error"), &json!(5))
    );
    assert_has(&result["fixes"], "fixed(5)");
    assert_eq!(
        sarif(ScriptedModel::new(|_| Some(Reply::error(400, "no"))))["invocations"][0]["executionSuccessful"],
        false
    );
}
