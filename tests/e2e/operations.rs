use deputy_testkit::forge::{Kind, TOKEN, WEBHOOK_SECRET};
use deputy_testkit::model::{API_KEY, comment};
use deputy_testkit::{page, request, wait_for};
use serde_json::{Value, json};

use crate::harness::*;

fn scene() -> Scene {
    Scene::new(
        Kind::GitHubToken,
        editing(&[5]),
        &[comment("app.py", 5, "It always fails.")],
    )
}

#[test]
fn web_and_worker_each_count_their_own_work() {
    let mut scene = scene();
    scene.server = scene.deputy.serve_as("web");
    let metrics = |server: &Server| page(&format!("{}/metrics", server.url));
    scene.announce("opened");
    assert_has(metrics(&scene.server), "deputy_jobs_waiting 1\n");
    assert_has(
        metrics(&scene.server),
        "deputy_webhooks_total{status=\"202\"} 1\n",
    );

    let worker = scene.deputy.serve_as("worker");
    scene.server.settle();
    for line in [
        "deputy_job_attempts_total{kind=\"review\",result=\"reviewed\"} 1".to_owned(),
        format!("deputy_model_calls_total {}", scene.model.calls().len()),
        "deputy_jobs_waiting 0".to_owned(),
    ] {
        assert_has(metrics(&worker), &(line + "\n"));
    }
    assert_eq!(
        ["healthz", "readyz", "api/v1/reviews"].map(|path| request(
            "GET",
            &format!("{}/{path}", worker.url),
            &[],
            ""
        )
        .0),
        [200, 200, 404]
    );
}

#[test]
fn the_log_is_json_with_the_review_and_without_code_or_secrets() {
    let mut scene = scene();
    scene
        .deputy
        .environment
        .retain(|(name, _)| *name != "DEPUTY_SERVER__LOG_FORMAT");
    scene.server = scene.deputy.serve();
    let review = scene.happen("opened");
    let log = wait_for("the last line", || {
        Some(scene.server.log()).filter(|log| log.contains("Review complete"))
    });
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    let last = lines
        .iter()
        .find(|line| line.to_string().contains("Review complete"))
        .unwrap();
    assert_eq!(
        (&last["span"]["review_id"], &last["level"]),
        (&review["id"], &json!("INFO"))
    );
    for private in [TOKEN, WEBHOOK_SECRET, API_KEY, "value_5", "always fails"] {
        assert_lacks(&log, private);
    }
}

#[test]
fn a_backup_of_a_running_server_restores_into_an_empty_one_only() {
    let mut scene = scene();
    let review = scene.happen("opened");
    let report = scene.report(&review);
    assert_has(
        scene.deputy.run(&["db", "backup", "all.backup"]).stdout,
        "Copied",
    );
    for (arguments, expected) in [
        (&["db", "backup", "all.backup"][..], "exists already"),
        (&["db", "restore", "all.backup"], "in use already"),
        (&["db", "restore", "settings.toml"], "not a whole backup"),
        (&["db", "restore", "absent"], "Check the path"),
        (&["db", "move"], "Set `database.url`"),
    ] {
        let run = scene.deputy.run(arguments);
        assert_has(&run.stderr, expected);
        assert_eq!(run.code, 2);
    }

    scene.server.kill();
    std::fs::remove_dir_all(scene.deputy.path("data")).unwrap();
    assert_has(
        scene.deputy.run(&["db", "backup", "empty.backup"]).stderr,
        "there is no database",
    );
    assert_eq!(scene.deputy.run(&["db", "restore", "all.backup"]).code, 0);
    scene.server = scene.deputy.serve();
    assert_eq!(
        (scene.server.settle(), scene.report(&review)),
        (vec![review], report)
    );
}

#[test]
fn completions_need_no_settings() {
    assert_has(
        Deputy::new("not toml").run(&["completions", "bash"]).stdout,
        "--fail-on",
    );
}
