use deputy_testkit::model::{Reply, ScriptedModel, comment};
use deputy_testkit::{Repo, request, wait_for};
use serde_json::{Value, json};

use super::service;
use crate::harness::*;

/// A private repository on the real Gitea, with the bot as a collaborator and a webhook to us.
struct Hosted {
    name: &'static str,
    server: Server,
    _deputy: Deputy,
}

pub fn as_author(method: &str, path: &str, body: Value) -> Value {
    let token = format!("token {}", service("GITEA_AUTHOR_TOKEN"));
    let (status, answer) = request(
        method,
        &format!("{}/api/v1{path}", service("GITEA_URL")),
        &[("authorization", &token)],
        &body.to_string(),
    );
    assert!(status < 300, "{method} {path}: {status} {answer}");
    answer
}

impl Hosted {
    fn new(name: &'static str, repo: &Repo, model: &ScriptedModel) -> Self {
        let forge = format!(
            "[forges.gitea]\nkind = 'gitea'\nurl = '{}'\ntoken = '{}'\nwebhook_secret = 's'\n[fix]\npull_requests = ['gitea/author/fix']\n",
            service("GITEA_URL"),
            service("GITEA_BOT_TOKEN")
        );
        let deputy = Deputy::new(&format!("{forge}{}", model.settings()));
        let hosted = Self {
            name,
            server: deputy.serve(),
            _deputy: deputy,
        };
        as_author(
            "POST",
            "/user/repos",
            json!({ "name": name, "private": true, "default_branch": "main" }),
        );
        hosted.api(
            "PUT",
            "collaborators/deputy",
            json!({ "permission": "write" }),
        );
        let config = json!({ "url": format!("{}/webhooks/gitea", hosted.server.url), "content_type": "json", "secret": "s" });
        hosted.api("POST", "hooks", json!({ "type": "gitea", "active": true, "events": ["pull_request", "issue_comment"], "config": config }));
        hosted.push(repo, "main");
        hosted.push(repo, "change");
        wait_for("Gitea to see the push", || {
            (as_author("GET", &format!("/repos/author/{name}"), Value::Null)["empty"] == false)
                .then_some(())
        });
        hosted
    }

    fn api(&self, method: &str, path: &str, body: Value) -> Value {
        as_author(method, &format!("/repos/author/{}/{path}", self.name), body)
    }

    fn push(&self, repo: &Repo, branch: &str) {
        let header = format!(
            "http.extraHeader=Authorization: token {}",
            service("GITEA_AUTHOR_TOKEN")
        );
        repo.git(&[
            "-c",
            &header,
            "push",
            "-qf",
            &format!("{}/author/{}.git", service("GITEA_URL"), self.name),
            branch,
        ]);
    }

    /// Waits for this many deliveries, and returns the last.
    fn delivery(&self, count: usize) -> Value {
        wait_for("Gitea's webhook", || {
            Some(
                self.server
                    .settle()
                    .into_iter()
                    .filter(|job| job["kind"] == "review")
                    .collect::<Vec<_>>(),
            )
            .filter(|reviews| reviews.len() >= count)
        })
        .remove(0)
    }

    fn inline(&self) -> Vec<Value> {
        let reviews = each(&self.api("GET", "pulls/1/reviews", Value::Null), "id");
        reviews
            .iter()
            .flat_map(|id| {
                self.api(
                    "GET",
                    &format!("pulls/1/reviews/{id}/comments"),
                    Value::Null,
                )
                .as_array()
                .unwrap()
                .clone()
            })
            .collect()
    }
}

#[test]
fn a_pull_request_on_gitea_is_reviewed_from_opening_through_a_push() {
    let repo = editing(&[5, 40]);
    let model = ScriptedModel::reporting(&[
        comment("app.py", 5, "Added."),
        comment("app.py", 40, "Removed.").with("side", "old"),
        comment("app.py", 108, "Far below."),
    ]);
    let hosted = Hosted::new("flow", &repo, &model);
    hosted.api(
        "POST",
        "pulls",
        json!({ "title": "Change", "head": "change", "base": "main" }),
    );
    assert_eq!(hosted.delivery(1)["outcome"], "complete");

    // Gitea takes any anchor, but its excerpt ends on the line that it really chose.
    let anchored_lines = || {
        let mut lines: Vec<String> = hosted
            .inline()
            .iter()
            .map(|comment| {
                comment["diff_hunk"]
                    .as_str()
                    .unwrap()
                    .lines()
                    .last()
                    .unwrap()
                    .to_owned()
            })
            .collect();
        lines.sort();
        lines
    };
    assert_eq!(
        anchored_lines(),
        ["+value_5 = changed(5)", "-value_40 = compute(40)"]
    );
    assert_has(
        &hosted.api("GET", "issues/1/comments", Value::Null)[0]["body"],
        "Far below.",
    );

    let head = repo.commit("More", &[("app.py", &numbered(&[5, 40, 80]))]);
    model.report(&[
        comment("app.py", 5, "Reworded."),
        comment("app.py", 80, "New."),
    ]);
    hosted.push(&repo, "change");
    hosted.delivery(2);
    assert_eq!(
        anchored_lines(),
        [
            "+value_5 = changed(5)",
            "+value_80 = changed(80)",
            "-value_40 = compute(40)"
        ]
    );
    let summaries = each(&hosted.api("GET", "issues/1/comments", Value::Null), "body");
    assert_eq!(summaries.len(), 1);
    assert_has(&summaries[0], &head);
    assert_eq!(
        hosted.api("GET", &format!("commits/{head}/status"), Value::Null)["state"],
        "success"
    );
}

#[test]
fn a_draft_on_gitea_is_reviewed_once_its_title_says_it_is_ready() {
    let model = ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")]);
    let hosted = Hosted::new("draft", &editing(&[5]), &model);
    hosted.api(
        "POST",
        "pulls",
        json!({ "title": "WIP: Change", "head": "change", "base": "main" }),
    );
    assert_eq!(hosted.delivery(1)["state"], "skipped");
    hosted.api("PATCH", "pulls/1", json!({ "title": "Change" }));
    assert_eq!(hosted.delivery(2)["state"], "reviewed");
    assert_eq!(hosted.inline().len(), 1);
}

#[test]
fn a_whole_pull_request_on_gitea() {
    let repo = editing(&[5, 40, 80]);
    let model = ScriptedModel::reporting(&[
        comment("app.py", 5, "First fault."),
        comment("app.py", 40, "Second fault."),
        comment("app.py", 80, "Third fault."),
    ]);
    let hosted = Hosted::new("whole", &repo, &model);
    hosted.api(
        "POST",
        "pulls",
        json!({ "title": "Change", "head": "change", "base": "main" }),
    );
    hosted.delivery(1);
    let top_level = || each(&hosted.api("GET", "issues/1/comments", Value::Null), "body");
    let with = |words: &str| {
        hosted
            .inline()
            .into_iter()
            .filter(|comment| comment["body"].as_str().unwrap().contains(words))
            .collect::<Vec<_>>()
    };
    let say = |line: u32, text: &str, answer: &str| {
        hosted.api("POST", "pulls/1/reviews", json!({ "event": "COMMENT", "comments": [{ "path": "app.py", "new_position": line, "body": text }] }));
        assert_eq!(
            wait_for("the answer", || with(answer).pop())["position"],
            line
        );
    };
    say(5, "#dd why?", deputy_testkit::model::ANSWER);
    let question = &with("#dd why?")[0]["id"];
    assert_eq!(
        each(
            &hosted.api(
                "GET",
                &format!("issues/comments/{question}/reactions"),
                Value::Null
            ),
            "content"
        ),
        ["eyes"]
    );
    say(40, "#dd ignore", "Declined.");
    hosted.api(
        "POST",
        "issues/1/comments",
        json!({ "body": "@deputy help" }),
    );
    wait_for("the help", || {
        top_level()
            .into_iter()
            .find(|body| body.as_str().unwrap().contains("#dd remember"))
    });
    hosted.api(
        "POST",
        &format!(
            "issues/comments/{}/reactions",
            with("Third fault.")[0]["id"]
        ),
        json!({ "content": "-1" }),
    );

    model.report(&[
        comment("app.py", 41, "Other words."),
        comment("app.py", 81, "Yet other words."),
    ]);
    repo.commit(
        "Fix",
        &[(
            "app.py",
            &format!("import os\n{}", numbered(&[40, 80])).replace("compute(5)", "mended(5)"),
        )],
    );
    hosted.push(&repo, "change");
    hosted.delivery(2);
    assert_has(&with("First fault.")[0]["body"], "**Fixed**");

    let calls = model.calls().len();
    crate::convergence::rebase(&repo);
    hosted.push(&repo, "main");
    hosted.push(&repo, "change");
    assert_eq!(hosted.delivery(3)["outcome"], "complete");
    assert_eq!(
        (
            model.calls().len(),
            with("deputy:finding").len(),
            with("deputy:answer").len(),
            top_level().len()
        ),
        (calls, 3, 2, 3)
    );
    for expected in [
        &repo.git(&["rev-parse", "HEAD"]),
        "**Fixed**",
        "**Declined**",
        "[`app.py:82`]",
    ] {
        assert_has(&top_level()[0], expected);
    }

    wait_for("the merge check", || {
        (hosted.api("GET", "pulls/1", Value::Null)["mergeable"] == true).then_some(())
    });
    hosted.api("POST", "pulls/1/merge", json!({ "Do": "merge" }));
    let findings = wait_for("the merge", || {
        Some(hosted.server.api("findings")["findings"].clone())
            .filter(|findings| !findings[0]["acted_on"].is_null())
    });
    let sum = |field: &str| {
        each(&findings, field)
            .iter()
            .map(|value| value.as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(
        [sum("acted_on"), sum("thumbs_down"), sum("replies")],
        [1, 1, 2]
    );
}

#[test]
fn a_fix_on_gitea_becomes_a_pull_request_into_the_authors_branch() {
    let repo = editing(&[5]);
    let model = ScriptedModel::new(|call| {
        (call.step == "fix/editor")
            .then(|| Reply::Text(crate::fix::block("other.py", "two = 2", "two = 1 + 1")))
    });
    let hosted = Hosted::new("fix", &repo, &model);
    hosted.api(
        "POST",
        "pulls",
        json!({ "title": "Change", "head": "change", "base": "main" }),
    );
    hosted.delivery(1);
    hosted.api(
        "POST",
        "issues/1/comments",
        json!({ "body": "#dd fix two is wrong" }),
    );
    let answer = wait_for("the answer", || {
        each(&hosted.api("GET", "issues/1/comments", Value::Null), "body")
            .into_iter()
            .find(|body| body.to_string().contains("deputy:answer"))
    });
    assert_has(answer, "/author/fix/pulls/2 into this branch");
    let (proposal, head) = (
        hosted.api("GET", "pulls/2", Value::Null),
        repo.git(&["rev-parse", "HEAD"]),
    );
    assert_eq!(
        [&proposal["base"]["ref"], &proposal["base"]["sha"]],
        ["change", &head]
    );
    assert_eq!(
        each(&hosted.api("GET", "pulls/2/files", Value::Null), "filename"),
        ["other.py"]
    );
}
