use deputy_testkit::forge::Kind;
use deputy_testkit::model::ScriptedModel;
use deputy_testkit::request;
use serde_json::json;

use crate::harness::*;

fn sarif(places: &[(&str, u32)]) -> String {
    let result = |(uri, line): &(&str, u32)| json!({ "ruleId": "E1", "level": "error", "message": { "text": "Tainted, @everyone." }, "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } }] });
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": { "name": "scan" } }, "results": places.iter().map(result).collect::<Vec<_>>() }] }).to_string()
}

fn upload(scene: &Scene, token: &str, body: &str) -> u16 {
    let url = format!(
        "{}/api/v1/sarif?forge=forge&repository=acme/shop&number=1&commit={}",
        scene.server.url,
        scene.forge.state().head()
    );
    request(
        "POST",
        &url,
        &[("authorization", &format!("Bearer {token}"))],
        body,
    )
    .0
}

#[test]
fn a_sarif_file_is_cut_to_the_changed_lines() {
    let (deputy, repo) = (Deputy::new(""), editing(&[5, 40, 80]));
    repo.git(&["checkout", "--quiet", "main"]);
    repo.commit("Namesake", &[("lib/app.py", &numbered(&[]))]);
    repo.git(&["rebase", "--quiet", "main", "change"]);
    std::fs::write(
        deputy.path("a.sarif"),
        sarif(&[
            ("app.py", 5),
            ("app.py", 6),
            ("other.py", 1),
            ("file:///ci/shop/app.py", 40),
            ("file:///ci/shop/lib/app.py", 80),
        ]),
    )
    .unwrap();
    let run = deputy.on(
        &repo,
        &["review", "--sarif", "a.sarif", "--fail-on", "high"],
    );
    assert_eq!(
        (run.code, each(&run.json()["findings"], "line")),
        (1, vec![5.into(), 40.into()])
    );

    std::fs::write(deputy.path("b.sarif"), "{}").unwrap();
    for (file, cause) in [
        ("b.sarif", "it is not SARIF"),
        ("none.sarif", "Check the path"),
    ] {
        let run = deputy.on(&repo, &["review", "--sarif", file]);
        assert_eq!(run.code, 2);
        assert_has(run.stderr, cause);
    }
}

#[test]
fn posted_sarif_joins_the_review_before_or_after_it_and_the_model_is_paid_once() {
    for (kind, comes_first) in [
        (Kind::GitHubApp, true),
        (Kind::GitHubApp, false),
        (Kind::Gitea, false),
    ] {
        let scene = Scene::with(
            kind,
            editing(&[5, 40]),
            ScriptedModel::new(one_finding),
            "[server]\nupload_token = 'for-ci'",
        );
        if !comes_first {
            scene.happen("opened");
        }
        for _ in 0..2 {
            assert_eq!(
                upload(&scene, "for-ci", &sarif(&[("app.py", 40), ("app.py", 100)])),
                202
            );
            scene.happen("opened");
        }
        assert_eq!(scene.anchors(), ["app.py:40", "app.py:5"]);
        assert_has(scene.forge.summary(), "Review complete: 2 findings");
        assert!(
            scene
                .forge
                .inline()
                .iter()
                .all(|comment| !comment.body.contains(" @everyone"))
        );
        assert_eq!(scene.model.calls_to("error/review").len(), 1);

        assert_eq!(
            [
                upload(&scene, "wrong", &sarif(&[])),
                upload(&scene, "admin", "[")
            ],
            [401, 400]
        );
        assert_eq!(
            request(
                "GET",
                &format!("{}/api/v1/reviews", scene.server.url),
                &[("authorization", "Bearer for-ci")],
                ""
            )
            .0,
            401
        );
    }
}
