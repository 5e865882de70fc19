use deputy_testkit::forge::{Fault, Kind};
use deputy_testkit::model::{Reply, ScriptedModel, comment};
use deputy_testkit::wait_for;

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
fn a_killed_review_runs_again_and_its_clone_is_removed() {
    let mut scene = scene("[queue]\norphan_after_secs = 3");
    scene.open_and_hold();
    scene.server.kill();
    assert_eq!(scene.deputy.clones().len(), 1);

    scene.model.hold(false);
    scene.server = scene.deputy.serve();
    assert_eq!(scene.server.settle()[0]["state"], "reviewed");
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert_eq!(scene.forge.statuses().last().unwrap(), "success");
    assert!(scene.deputy.clones().is_empty());
}

#[test]
fn a_review_that_always_dies_ends_in_a_visible_failure() {
    let mut scene = scene("[queue]\norphan_after_secs = 3\nmax_attempts = 1");
    scene.open_and_hold();
    scene.server.kill();
    scene.server = scene.deputy.serve();
    assert_eq!(scene.server.settle()[0]["state"], "failed");
    assert_has(
        scene.forge.summary(),
        "the server stopped during every attempt",
    );
}

#[test]
fn sigterm_lets_a_running_review_finish() {
    let mut scene = scene("");
    scene.open_and_hold();
    scene.server.signal("TERM");
    wait_for("the signal to arrive", || {
        scene.server.log().contains("stopping").then_some(())
    });
    scene.model.hold(false);
    assert_eq!(scene.server.wait(), Some(0));
    assert_eq!(scene.anchors(), ["app.py:5"]);
}

#[test]
fn an_outage_while_posting_does_not_pay_the_model_again() {
    let scene = scene("");
    scene.forge.fail(Fault {
        request: "/pulls/1/reviews {".into(),
        status: 503,
        times: 4,
        ..Fault::default()
    });
    assert_eq!(scene.happen("opened")["attempts"], 2);
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert_eq!(scene.model.calls_to("error/review").len(), 1);
}

#[test]
fn a_clone_that_fails_is_shown_and_reopening_tries_again() {
    let scene = scene("");
    scene.forge.fail(Fault {
        request: "info/refs".into(),
        status: 500,
        times: 99,
        ..Fault::default()
    });
    assert_eq!(scene.happen("opened")["state"], "failed");
    assert_has(scene.forge.summary(), "Review failed");
    assert_has(scene.forge.summary(), "Reading the repository failed");
    assert_eq!(scene.forge.statuses(), ["failure"]);
    assert!(scene.deputy.clones().is_empty());

    scene.forge.state().faults.clear();
    scene.happen("reopened");
    assert_has(scene.forge.summary(), "Review complete");
}

#[test]
fn a_forge_that_lets_us_do_nothing_leaves_the_cause_in_the_api() {
    let scene = scene("");
    scene.forge.fail(Fault {
        request: "/repos/".into(),
        status: 404,
        times: 99,
        ..Fault::default()
    });
    let review = scene.happen("opened");
    assert_eq!(review["state"], "failed");
    assert_has(
        &review["detail"],
        "Check the forge's `url`, its credentials",
    );
}

#[test]
fn a_killed_review_does_not_pay_again_for_what_was_answered() {
    let model = ScriptedModel::new(|call| {
        if call.step == "verify" && call.earlier == 0 {
            Some(Reply::Silence)
        } else {
            one_finding(call)
        }
    });
    let mut scene = Scene::with(
        Kind::GitHubApp,
        editing(&[5]),
        model,
        "[queue]\norphan_after_secs = 3",
    );
    scene.announce("opened");
    wait_for("the verifier", || scene.model.calls_to("verify").pop());
    let answered = scene.model.calls().len() - 1;
    wait_for("the answers to be stored", || {
        (scene.server.log().matches("kept a model's answer").count() >= answered).then_some(())
    });
    scene.server.kill();

    let before = scene.model.calls().len();
    scene.server = scene.deputy.serve();
    assert_eq!(scene.server.settle()[0]["outcome"], "complete");
    assert_eq!(
        scene.model.calls()[before..]
            .iter()
            .map(|call| call.step.as_str())
            .collect::<Vec<_>>(),
        ["verify"]
    );
    assert_eq!(scene.anchors(), ["app.py:5"]);
}

#[test]
fn a_push_during_downtime_is_caught_up_on_every_forge() {
    for kind in Kind::EACH {
        let mut scene = Scene::new(kind, editing(&[5]), &[]);
        scene.happen("opened");
        scene.server.kill();
        scene.push(&[("app.py", &numbered(&[5, 40]))]);
        scene.model.report(&[comment("app.py", 40, "Fails.")]);
        scene.server = scene.deputy.serve();
        wait_for("the missed review", || {
            (scene.server.settle().len() == 2).then_some(())
        });
        assert_eq!(scene.anchors(), ["app.py:40"], "{kind:?}");
    }
}

#[test]
fn a_pull_request_whose_opening_was_missed_is_reviewed_once() {
    let scene = scene("[queue]\ncatch_up_secs = 1");
    scene.happen("opened");
    scene.forge.open_another();
    wait_for("the missed review", || scene.forge.inline().pop());
    let checks = || {
        scene
            .forge
            .state()
            .requests
            .iter()
            .filter(|(line, _)| line.ends_with("/pulls"))
            .count()
    };
    let before = checks();
    wait_for("two more checks", || (checks() >= before + 2).then_some(()));
    assert_eq!(each(&scene.server.settle().into(), "number"), [2, 1]);
}

#[test]
fn a_newer_event_for_the_same_head_does_not_leave_its_status_unfinished() {
    // The push waits, so the first job meets it when it tries again.
    let mut scene = scene("");
    scene.deputy = scene.deputy.env("DEPUTY_QUEUE__DEBOUNCE_SECS", "3600");
    scene.server = scene.deputy.serve();
    scene.forge.fail(Fault {
        request: "PATCH".into(),
        status: 503,
        times: 4,
        ..Fault::default()
    });
    scene.open_and_hold();
    scene.announce("synchronize");
    scene.model.hold(false);
    let first = wait_for("the first job", || {
        Some(scene.server.api("reviews")["reviews"][1].clone())
            .filter(|first| !first["finished_at"].is_null())
    });
    assert_eq!(first["attempts"], 2);
    assert_eq!(scene.forge.statuses().last().unwrap(), "success");
}
