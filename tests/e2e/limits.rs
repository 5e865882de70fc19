use deputy_testkit::forge::Kind;
use deputy_testkit::model::{Reply, ScriptedModel};

use crate::harness::*;

#[test]
fn past_a_limit_the_pull_request_is_told_which_one_at_the_first_attempt() {
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(2 << 20)
        .collect();
    for (key, value) in [
        ("repository_megabytes", 1),
        ("repository_files", 2),
        ("changed_files", 1),
        ("free_disk_megabytes", 1_000_000_000),
        ("job_secs", 1),
    ] {
        let repo = editing(&[5]);
        repo.commit("Add data", &[("data.csv", &noise)]);
        let scene = Scene::with(
            Kind::GitHubToken,
            repo,
            ScriptedModel::new(|_| Some(Reply::Silence)),
            &format!("[limits]\n{key} = {value}"),
        );
        let review = scene.happen("opened");
        assert_eq!(
            (&review["state"], &review["attempts"]),
            (&"failed".into(), &1.into()),
            "{key}"
        );
        assert_has(scene.forge.summary(), &format!("limits.{key}"));
        assert_eq!(scene.forge.statuses().last().unwrap(), "error");
        deputy_testkit::wait_for("the clone to go", || {
            scene.deputy.clones().is_empty().then_some(())
        });
    }
}

#[test]
fn a_body_that_is_too_large_or_too_deep_is_refused() {
    let scene = Scene::new(Kind::GitHubToken, editing(&[5]), &[]);
    assert_eq!(
        scene.server.deliver(
            &scene
                .forge
                .signed("pull_request", " ".repeat((25 << 20) + 1))
        ),
        413
    );
    assert_eq!(
        scene
            .server
            .deliver(&scene.forge.signed("pull_request", "[".repeat(100_000))),
        400
    );
    assert_eq!(scene.happen("opened")["state"], "reviewed");
}

#[test]
fn code_nested_without_end_is_still_reviewed() {
    let deep = |opening: &str, closing: &str| {
        format!(
            "x = {}1{}\n",
            opening.repeat(20_000),
            closing.repeat(20_000)
        )
    };
    let repo = editing(&[5]);
    repo.commit(
        "Nest",
        &[
            ("a.py", &deep("(\n", ")\n")),
            ("b.ts", &deep("f(\n", ")\n")),
            ("c.js", &deep("() => {\n", "}\n")),
            (&format!("{}d.py", "d/".repeat(900)), "y = 1\n"),
        ],
    );
    let run = Deputy::new(&ScriptedModel::new(one_finding).settings()).review(&repo);
    assert_eq!(run.code, 0, "{}", run.stderr);
    assert!(each(&run.json()["findings"], "path").contains(&"app.py".into()));
}
