use deputy_testkit::forge::{Fault, Kind};
use deputy_testkit::model::{ScriptedModel, comment};
use deputy_testkit::{page, request, wait_for};
use serde_json::json;

use super::daemons::{Postgres, Redis};
use crate::harness::*;

fn scene(settings: &str) -> Scene {
    Scene::with(
        Kind::GitHubApp,
        editing(&[5]),
        ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")]),
        settings,
    )
}

#[test]
fn without_the_database_a_webhook_gets_503_and_without_redis_a_review_is_complete() {
    let (mut postgres, mut redis) = (Postgres::new(), Redis::new());
    let scene = scene(&format!(
        "[database]\nurl = '{}'\n[cache]\nredis_url = '{}'",
        postgres.url(),
        redis.url()
    ));
    let (webhook, status) = (scene.forge.webhook("opened"), |path| {
        request("GET", &format!("{}/{path}", scene.server.url), &[], "").0
    });
    postgres.stop();
    redis.stop();
    assert_eq!(
        [
            scene.server.deliver(&webhook),
            status("readyz"),
            status("healthz")
        ],
        [503, 503, 200]
    );
    assert_has(
        page(&format!("{}/metrics", scene.server.url)),
        "deputy_database_up 0",
    );

    postgres.start();
    wait_for("the server to be ready", || {
        (status("readyz") == 200).then_some(())
    });
    assert_eq!(scene.server.deliver(&webhook), 202);
    assert_eq!(scene.server.settle()[0]["outcome"], "complete");
    assert_eq!(scene.anchors(), ["app.py:5"]);
}

#[test]
fn a_server_moves_from_sqlite_with_its_reviews_settings_and_waiting_work() {
    let (postgres, mut scene) = (Postgres::new(), scene(""));
    scene.happen("opened");
    assert_eq!(
        scene
            .server
            .change(
                "PATCH",
                "settings",
                json!({ "agents": { "security": { "threshold": 0.91 } } })
            )
            .0,
        200
    );
    scene.server.kill();
    scene.server = scene.deputy.serve_as("web");
    let question = scene.forge.say("author", None, "#dd why?");
    assert_eq!(scene.server.deliver(&question), 202);
    let before = scene.server.api("reviews?all=true");
    scene.server.kill();

    scene.deputy = scene.deputy.env("DEPUTY_DATABASE__URL", &postgres.url());
    assert_has(scene.deputy.run(&["db", "move"]).stdout, "Copied");
    assert_has(scene.deputy.run(&["db", "move"]).stderr, "in use already");
    std::fs::remove_file(scene.deputy.path("data/deputy.sqlite")).unwrap();
    scene.server = scene.deputy.serve_as("web");
    assert_eq!(scene.server.api("reviews?all=true"), before);
    assert_has(scene.server.api("settings"), "0.91");

    let _worker = scene.deputy.serve_as("worker");
    scene.server.settle();
    assert_eq!(scene.forge.answers().len(), 1);
    let (admin, review) = (
        scene.server.admin(),
        format!("/reviews/{}", before["reviews"][1]["id"].as_str().unwrap()),
    );
    for path in [
        "/",
        "/reviews",
        "/reviews?q=total",
        &review,
        "/agents",
        "/analytics",
        "/experiment",
        "/notes",
        "/audit",
    ] {
        assert_eq!(admin.get(path).status, 200, "{path}");
    }
}

#[test]
fn a_wrong_address_is_named_without_its_password() {
    let url = super::service("POSTGRES_URL").replace('@', ":hunter2@");
    let run = Deputy::new(&format!("[database]\nurl = '{url}/absent'")).run(&["serve"]);
    assert_has(&run.stderr, "database \"absent\" does not exist");
    assert_has(&run.stderr, "Check `database.url`");
    assert_lacks(&run.stderr, "hunter2");
    assert_ne!(run.code, 0);
}

#[test]
fn a_worker_that_was_paused_posts_nothing_when_it_wakes() {
    let postgres = Postgres::new();
    let scene = scene(&format!(
        "[database]\nurl = '{}'\n[queue]\norphan_after_secs = 3",
        postgres.url()
    ));
    // It has read that nothing is posted, and waits to repeat its own post.
    scene.forge.fail(Fault {
        request: "/pulls/1/reviews {".into(),
        status: 429,
        retry_after: Some(2),
        times: 1,
        ..Fault::default()
    });
    scene.announce("opened");
    wait_for("the first post", || {
        (scene.forge.state().faults[0].times == 0).then_some(())
    });
    scene.server.signal("STOP");

    assert_eq!(scene.deputy.serve().settle()[0]["state"], "reviewed");
    let requests = scene.forge.state().requests.len();
    scene.server.signal("CONT");
    wait_for("it to give up", || {
        scene
            .server
            .log()
            .contains("the lease was lost")
            .then_some(())
    });
    assert_eq!(scene.forge.state().requests.len(), requests);
    assert_eq!(scene.anchors(), ["app.py:5"]);
}
