use std::time::Duration;

use deputy_testkit::forge::{Comment, Fault, Kind, Review};
use deputy_testkit::model::{self, ScriptedModel, comment};
use deputy_testkit::wait_for;

use crate::harness::*;

/// Found in any request that posts an inline comment.
const POST_REVIEW: &str = "deputy:finding";

fn three_findings() -> [model::Comment; 3] {
    [
        comment("app.py", 5, "First fault."),
        comment("app.py", 40, "Second fault."),
        comment("app.py", 80, "Third fault."),
    ]
}

#[test]
fn repeated_deliveries_make_one_review_and_pay_once() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        let webhook = scene.forge.webhook("opened");
        scene.model.hold(true);
        assert_eq!(
            [
                scene.server.deliver(&webhook),
                scene.server.deliver(&webhook)
            ],
            [202, 202]
        );
        wait_for("the review to start", || scene.model.calls().pop());
        scene.announce("synchronize");
        scene.model.hold(false);
        scene.server.settle();
        scene.server.deliver(&webhook);
        scene.happen("reopened");

        assert_eq!(scene.model.calls_to("error/review").len(), 1);
        assert_eq!(scene.anchors(), ["app.py:5"]);
        assert_has(scene.forge.summary(), "1 finding");
    }
}

#[test]
fn the_markers_remember_without_the_database_and_past_the_first_page() {
    for kind in Kind::ALL {
        let mut scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        scene
            .forge
            .state()
            .comments
            .extend((1..=99).chain(1000..1150).map(|id| Comment {
                id,
                author: "someone".into(),
                body: "+1".into(),
                ..Comment::default()
            }));
        scene.happen("opened");
        scene.server.kill();
        std::fs::remove_dir_all(scene.deputy.path("data")).unwrap();
        scene.server = scene.deputy.serve();

        assert_has(&scene.happen("reopened")["detail"], "has been reviewed");
        assert_eq!(scene.model.calls_to("error/review").len(), 1);
    }
}

#[test]
fn a_strangers_copy_of_our_markers_counts_for_nothing() {
    for kind in Kind::ALL {
        let mut scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        scene.happen("opened");
        {
            let state = &mut *scene.forge.state();
            state
                .comments
                .iter_mut()
                .chain(&mut state.inline)
                .for_each(|comment| comment.author = "diff-deputy".into());
        }
        scene.server.kill();
        std::fs::remove_dir_all(scene.deputy.path("data")).unwrap();
        scene.server = scene.deputy.serve();

        assert_eq!(scene.happen("reopened")["state"], "reviewed");
        assert_eq!(
            {
                let state = scene.forge.state();
                (state.inline.len(), state.comments.len())
            },
            (2, 2)
        );
    }
}

#[test]
fn a_push_edits_the_summary_and_repeats_no_comment_however_it_is_worded() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        scene.happen("opened");
        scene.push(&[("app.py", &format!("import os\n{}", numbered(&[5])))]);
        scene
            .model
            .report(&[comment("app.py", 6, "Quite other words.").with("end_line", 7)]);
        scene.happen("synchronize");

        assert_eq!(scene.anchors(), ["app.py:5"]);
        assert_has(scene.forge.summary(), "earlier comments still apply");
        assert_has(scene.forge.summary(), &scene.forge.state().head());
    }
}

#[test]
fn an_amend_that_keeps_its_date_is_reviewed() {
    let scene = Scene::new(Kind::Gitea, editing(&[5]), &[]);
    scene.happen("opened");
    scene.repo.write("app.py", numbered(&[5, 9]));
    scene.repo.git(&["commit", "-qa", "--amend", "--no-edit"]);
    scene.forge.push(&scene.repo);
    scene.model.report(&[comment("app.py", 9, "New fault.")]);
    scene.happen("synchronize");
    assert_eq!(scene.anchors(), ["app.py:9"]);
}

#[test]
fn a_refused_comment_goes_to_the_summary_and_the_others_appear_once() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5, 40, 80]), &three_findings());
        scene.forge.fail(Fault {
            request: r"bug\n\nSecond fault.".into(),
            status: 422,
            times: 99,
            ..Fault::default()
        });
        scene.happen("opened");
        assert_eq!(scene.anchors(), ["app.py:5", "app.py:80"]);
        assert_has(scene.forge.summary(), "Second fault.");
    }
}

#[test]
fn what_was_stored_before_a_502_is_not_posted_again() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5, 40, 80]), &three_findings());
        for request in [POST_REVIEW, "deputy:summary"] {
            scene.forge.fail(Fault {
                request: request.into(),
                status: 502,
                times: 1,
                after_storing: true,
                ..Fault::default()
            });
        }
        scene.happen("opened");
        assert_eq!(scene.anchors(), ["app.py:40", "app.py:5", "app.py:80"]);
        assert_has(scene.forge.summary(), "3 findings");
        assert!(
            scene
                .forge
                .state()
                .faults
                .iter()
                .all(|fault| fault.times == 0)
        );
    }
}

#[test]
fn a_half_posted_review_on_gitea_is_not_published_twice() {
    let scene = Scene::new(
        Kind::Gitea,
        editing(&[5]),
        &[comment("app.py", 5, "Fails.")],
    );
    scene.forge.state().reviews.push(Review {
        id: 1,
        commit: String::new(),
        pending: true,
    });
    scene.forge.state().inline.push(Comment {
        review: 1,
        author: "deputy".into(),
        path: "app.py".into(),
        line: 5,
        ..Comment::default()
    });
    scene.happen("opened");
    assert_eq!(scene.anchors(), ["app.py:5"]);
}

#[test]
fn a_rate_limit_is_waited_out_as_told() {
    for kind in Kind::EACH {
        for status in [403, 429] {
            let scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
            scene.forge.fail(Fault {
                request: POST_REVIEW.into(),
                status,
                times: 1,
                retry_after: Some(1),
                ..Fault::default()
            });
            scene.happen("opened");
            let posts: Vec<_> = scene
                .forge
                .state()
                .requests
                .iter()
                .filter(|(request, _)| {
                    request.starts_with("POST")
                        && ["/reviews", "/discussions", "/comments"]
                            .iter()
                            .any(|end| request.ends_with(end))
                })
                .map(|(_, at)| *at)
                .collect();
            assert!(posts[1] - posts[0] >= Duration::from_secs(1));
            assert_eq!(scene.anchors(), ["app.py:5"]);
        }
    }
}

#[test]
fn a_review_that_a_push_overtakes_posts_nothing() {
    // The second webhook may come late, or never.
    for announced in [true, false] {
        let model = ScriptedModel::new(|call| {
            let line = if call.prompt.contains("changed(40)") {
                40
            } else {
                5
            };
            (call.step == "error/reflect")
                .then(|| model::Reply::findings(&[comment("app.py", line, "Fails.")]))
        });
        let scene = Scene::with(Kind::GitHubApp, editing(&[5]), model, "");
        scene.open_and_hold();
        let old_head = scene.forge.state().head();
        scene.push(&[("app.py", &numbered(&[40]))]);
        if announced {
            scene.announce("synchronize");
            wait_for("the new review to start", || {
                scene.model.calls_to("error/review").get(1).cloned()
            });
        }
        scene.model.hold(false);
        scene.server.settle();

        assert_eq!(scene.anchors(), ["app.py:40"]);
        assert_lacks(scene.forge.summary(), &old_head);
        assert!(
            scene
                .forge
                .state()
                .statuses
                .contains(&(old_head, "neutral".into()))
        );
    }
}
