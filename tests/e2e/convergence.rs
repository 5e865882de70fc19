use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::{ANSWER, Comment, Reply, SUMMARY, ScriptedModel, comment};
use serde_json::json;

use crate::harness::*;

/// Moves the target on, in our file and another, and puts the branch on top of it.
pub fn rebase(repo: &Repo) {
    repo.git(&["checkout", "-q", "main"]);
    let theirs = std::fs::read_to_string(repo.path().join("app.py"))
        .unwrap()
        .replace("compute(7)", "theirs(7)")
        .replace("value_20 =", "inserted = 1\nvalue_20 =");
    repo.commit("Theirs", &[("app.py", &theirs), ("theirs.py", "a = 1\n")]);
    repo.git(&["checkout", "-q", "change"]);
    repo.git(&["rebase", "-q", "main"]);
}

fn push(scene: &Scene, text: &str, findings: &[Comment]) -> serde_json::Value {
    scene.model.report(findings);
    scene.push(&[("app.py", text)]);
    scene.report(&scene.happen("synchronize"))
}

fn states(report: &serde_json::Value) -> Vec<serde_json::Value> {
    each(&report["ledger"]["entries"], "state")
}

#[test]
fn a_whole_pull_request_on_every_forge() {
    for kind in Kind::EACH {
        let scene = Scene::new(
            kind,
            editing(&[5, 40, 80]),
            &[
                comment("app.py", 5, "First fault."),
                comment("app.py", 40, "Second fault."),
                comment("app.py", 80, "Third fault."),
            ],
        );
        scene.happen("opened");
        let threads = scene.forge.inline();
        assert_has(
            scene.ask("author", Some(&threads[0]), "#dd why?").unwrap(),
            ANSWER,
        );
        assert_has(
            scene
                .ask(
                    "maintainer",
                    Some(&threads[1]),
                    "#dd ignore this is on purpose",
                )
                .unwrap(),
            "Declined",
        );
        scene
            .forge
            .state()
            .comment(&threads[2].id.to_string())
            .unwrap()
            .reactions
            .push("-1");

        let fixed =
            format!("import os\n{}", numbered(&[40, 80, 120])).replace("compute(5)", "mended(5)");
        push(
            &scene,
            &fixed,
            &[
                comment("app.py", 41, "Other words."),
                comment("app.py", 81, "Yet other words."),
                comment("app.py", 121, "Fourth fault."),
            ],
        );
        let first = &scene.forge.inline()[0];
        assert!(
            if kind == Kind::Gitea {
                first.body.starts_with("**Fixed**")
            } else {
                first.resolved
            },
            "{kind:?}"
        );

        let calls = scene.model.calls().len();
        rebase(&scene.repo);
        scene.forge.push(&scene.repo);
        let report = scene.report(&scene.happen("synchronize"));
        assert_eq!(
            (scene.model.calls().len(), each(&report["files"], "path")),
            (calls, vec![json!("app.py")])
        );
        assert_eq!(
            scene.anchors(),
            ["app.py:121", "app.py:40", "app.py:5", "app.py:80"]
        );
        let head = scene.forge.state().head();
        for expected in [
            &head,
            SUMMARY,
            "earlier comments still apply",
            "**Fixed**",
            "**Declined**",
            "**Open** · medium · bug · [`app.py:82`]",
        ] {
            assert_has(scene.forge.summary(), expected);
        }

        {
            let mut state = scene.forge.state();
            (state.open, state.merged) = (false, true);
        }
        scene.happen("closed");
        let mut recorded = scene.server.api("findings")["findings"]
            .as_array()
            .unwrap()
            .clone();
        recorded.sort_by_key(|finding| finding["description"].to_string());
        let recorded: Vec<_> = recorded
            .iter()
            .map(|finding| {
                json!([
                    finding["state"],
                    finding["acted_on"],
                    finding["replies"],
                    finding["thumbs_down"]
                ])
            })
            .collect();
        assert_eq!(
            json!(recorded),
            json!([
                ["fixed", 1, 1, 0],
                ["open", 0, 0, 0],
                ["declined", 0, 1, 0],
                ["open", 0, 0, u8::from(kind != Kind::Bitbucket)]
            ]),
            "{kind:?}"
        );
    }
}

#[test]
fn a_resolved_thread_stays_declined_however_its_line_and_words_change() {
    for kind in Kind::EACH {
        let scene = Scene::with(
            kind,
            editing(&[5]),
            ScriptedModel::new(one_finding),
            "[review]\nblock_on = 'low'",
        );
        scene.happen("opened");
        scene.forge.state().inline[0].resolved = true;
        // Gitea sends no webhook for it.
        if kind != Kind::Gitea {
            scene.happen("resolved");
            assert!(
                scene
                    .forge
                    .statuses()
                    .pop()
                    .unwrap()
                    .to_lowercase()
                    .starts_with("success"),
                "{kind:?}"
            );
        }
        push(
            &scene,
            &format!("a = 1\n{}", numbered(&[5])),
            &[comment("app.py", 6, "Reworded.").with("severity", "critical")],
        );
        let report = push(
            &scene,
            &numbered(&[5]).replace("changed(5)", "changed(5)  # on purpose"),
            &[comment("app.py", 5, "And again.")],
        );
        assert_eq!(
            (scene.anchors().len(), states(&report)),
            (1, vec![json!("declined")])
        );
    }
}

#[test]
fn the_reverse_of_our_own_fix_is_not_posted() {
    let scene = Scene::new(
        Kind::GitHubApp,
        editing(&[5]),
        &[comment("app.py", 5, "Use safe.").with("corrective_code", "value_5 = safe(5)")],
    );
    scene.forge.state().may_resolve = false;
    scene.happen("opened");
    let applied = numbered(&[]).replace("compute(5)", "safe(5)");
    let report = push(
        &scene,
        &applied,
        &[
            comment("app.py", 5, "Go back.").with("corrective_code", "value_5 = changed(5)"),
            comment("app.py", 5, "Something else is better."),
        ],
    );
    assert_eq!(
        each(&report["dropped"], "reason"),
        [
            "it would undo the fix for an earlier comment",
            "these lines are the fix that an earlier comment proposed"
        ]
    );
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert!(scene.forge.inline()[0].body.starts_with("**Fixed**"));

    assert_eq!(
        states(&push(
            &scene,
            &numbered(&[5]),
            &[comment("app.py", 5, "Use safe.")]
        )),
        ["open"]
    );
    assert!(scene.forge.inline()[0].body.starts_with("**Medium**"));
}

#[test]
fn eight_bugs_and_three_fixes_bring_nothing_new_on_old_lines_unless_it_is_critical() {
    let lines: Vec<u32> = (1..=10).map(|n| n * 10).collect();
    let bugs: Vec<_> = lines[..8]
        .iter()
        .map(|line| comment("app.py", *line, &format!("Bug {line}.")))
        .collect();
    let repo = editing(&lines);
    repo.commit("More", &[("other.py", "one = 11\ntwo = 2\n")]);
    let mut scene = Scene::new(Kind::Bitbucket, repo, &bugs);
    scene.happen("opened");
    // The forge alone remembers.
    scene.server.kill();
    std::fs::remove_dir_all(scene.deputy.path("data")).unwrap();
    scene.server = scene.deputy.serve();

    let later = [
        comment("app.py", 90, "A second thought."),
        comment("other.py", 1, "A third."),
        comment("app.py", 100, "Data loss.").with("severity", "critical"),
    ];
    let report = push(&scene, &numbered(&lines[3..]), &later);
    assert_eq!(each(&report["findings"], "line"), [100]);
    assert_eq!(
        states(&report)
            .iter()
            .filter(|state| *state == "fixed")
            .count(),
        3
    );
    let prompt = &scene.model.calls_to("error/review")[1].prompt;
    assert_has(prompt, "app.py:40 (open): Bug 40.");
    assert_lacks(prompt, "+ one = 11");
}

#[test]
fn a_squash_and_a_merge_from_the_target_cost_nothing() {
    let scene = Scene::new(
        Kind::GitHubToken,
        editing(&[5]),
        &[comment("app.py", 108, "Far below.")],
    );
    scene.push(&[("app.py", &numbered(&[5, 40]))]);
    scene.happen("opened");
    let calls = scene.model.calls().len();
    scene.repo.git(&["reset", "-q", "--soft", "main"]);
    scene.push(&[]);
    scene.happen("synchronize");
    scene.repo.git(&["checkout", "-q", "main"]);
    scene.repo.commit(
        "Theirs",
        &[("app.py", &format!("top = 1\n{}", numbered(&[])))],
    );
    scene.repo.git(&["checkout", "-q", "change"]);
    scene.repo.git(&["merge", "-q", "--no-edit", "main"]);
    scene.forge.push(&scene.repo);
    assert_eq!(scene.happen("synchronize")["outcome"], "complete");
    assert_eq!(scene.model.calls().len(), calls);
    assert_has(scene.forge.summary(), "app.py#L109): Far below.");
}

#[test]
fn an_edit_that_does_not_mend_keeps_the_finding_open_and_a_new_fault_replaces_it() {
    let scene = Scene::new(
        Kind::GitLab,
        editing(&[5]),
        &[comment(
            "app.py",
            5,
            "The divisor can be zero for an empty cart.",
        )],
    );
    scene.happen("opened");
    let edited = |call: &str| numbered(&[]).replace("compute(5)", call);
    assert_eq!(
        states(&push(
            &scene,
            &edited("still(5)"),
            &[comment(
                "app.py",
                5,
                "An empty cart still makes the divisor zero."
            )]
        )),
        ["open"]
    );
    assert_eq!(scene.anchors().len(), 1);
    assert_eq!(
        states(&push(
            &scene,
            &edited("other(5)"),
            &[comment("app.py", 5, "It leaks a handle.")]
        )),
        ["outdated", "open"]
    );
}

#[test]
fn a_failed_review_fixes_nothing_and_forgets_nothing() {
    let model = ScriptedModel::new(|call| {
        if call.prompt.contains("mended") && !call.prompt.contains("changed(40)") {
            Some(Reply::error(400, "down"))
        } else {
            one_finding(call).filter(|_| call.earlier == 0)
        }
    });
    let scene = Scene::with(Kind::GitHubApp, editing(&[5]), model, "");
    scene.happen("opened");
    scene.push(&[("app.py", &numbered(&[]).replace("compute(5)", "mended(5)"))]);
    assert_eq!(
        states(&scene.report(&scene.happen("synchronize"))),
        ["open"]
    );
    scene.push(&[(
        "app.py",
        &numbered(&[40]).replace("compute(5)", "mended(5)"),
    )]);
    assert_eq!(
        states(&scene.report(&scene.happen("synchronize"))),
        ["fixed"]
    );
}

#[test]
fn a_finding_follows_a_rename_and_a_check_that_falls_silent_is_fixed() {
    let base = [
        ("lib.py", "def total(a):\n    return a\n"),
        ("use.py", "from lib import total\ntotal(1)\n"),
    ];
    let repo = Repo::changing(
        &base,
        &[
            ("lib.py", "def total(a, b):\n    return a\n"),
            ("new.py", "wrong = 1\n"),
        ],
    );
    let scene = Scene::new(Kind::GitHubApp, repo, &[comment("new.py", 1, "Wrong.")]);
    scene.happen("opened");
    scene.repo.git(&["mv", "new.py", "newer.py"]);
    scene.model.report(&[comment("newer.py", 1, "Not right.")]);
    scene.push(&[("use.py", "from lib import total\ntotal(1, 2)\n")]);
    let report = scene.report(&scene.happen("synchronize"));
    assert_eq!(
        (each(&report["ledger"]["entries"], "path"), states(&report)),
        (
            vec![json!("lib.py"), json!("newer.py")],
            vec![json!("fixed"), json!("open")]
        )
    );
    assert_eq!(scene.anchors().len(), 2);
}

#[test]
fn a_burst_of_pushes_makes_one_review() {
    let scene = Scene::new(Kind::GitHubApp, editing(&[5]), &[]);
    // A server that takes webhooks and works on none.
    let mut scene = Scene {
        server: {
            drop(scene.server);
            scene.deputy.serve_as("web")
        },
        ..scene
    };
    for line in [6, 7, 8] {
        scene.push(&[("app.py", &numbered(&[line]))]);
        scene.announce("synchronize");
    }
    scene.server = scene.deputy.serve();
    scene.server.settle();
    assert_eq!(scene.model.calls_to("error/review").len(), 1);
}

#[test]
fn a_ci_job_that_runs_again_pays_nothing_and_still_fails() {
    let scene = Scene::new(
        Kind::GitLab,
        editing(&[5]),
        &[comment("app.py", 5, "Fails.")],
    );
    for _ in 0..2 {
        assert_eq!(
            scene
                .deputy
                .run(&[
                    "review",
                    &scene.forge.pull_url(),
                    "--post",
                    "--fail-on",
                    "medium"
                ])
                .code,
            1
        );
    }
    assert_eq!(scene.model.calls_to("error/review").len(), 1);
}
