use deputy_testkit::forge::{FakeForge, Fault, Kind, WEBHOOK_SECRET};
use deputy_testkit::model::{API_KEY, ScriptedModel, comment};
use serde_json::json;

use crate::harness::*;

#[test]
fn a_github_app_is_created_from_its_manifest_and_used_without_a_restart() {
    let (forge, model) = (
        FakeForge::hosting(Kind::GitHubApp, &editing(&[5])),
        ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")]),
    );
    let deputy = Deputy::new("");
    let (server, _worker) = (deputy.serve_as("web"), deputy.serve());
    let admin = server.admin();
    let fields = [
        ("new_name", "default"),
        ("models.{name}.base_url", &format!("{}/v1", model.url)),
        ("models.{name}.model", "scripted"),
        ("models.{name}.api_key", API_KEY),
    ];
    assert_has(admin.post("/edit/model", &fields).text, "It works");

    let page = admin.get(&format!(
        "/connections/github?organisation=acme&url={}",
        forge.url
    ));
    assert_has(
        page.header("content-security-policy"),
        &format!("form-action 'self' {}", forge.url),
    );
    let confirmed = admin.send(
        "POST",
        &page.value_after("card fields\" method=\"post\" action=\""),
        &[("manifest", &page.value_after("name=\"manifest\" value=\""))],
    );
    assert_eq!(
        forge.state().manifest.as_ref().unwrap()["hook_attributes"]["url"],
        format!("{}/webhooks/github", server.url)
    );
    assert_eq!(
        server.admin().get(confirmed.header("location")).status,
        403,
        "another session"
    );
    assert_has(
        admin.get(confirmed.header("location")).header("location"),
        "/diff-deputy/installations/new",
    );

    assert_eq!(server.deliver_to("github", &forge.webhook("opened")), 202);
    server.settle();
    assert_eq!(forge.inline().len(), 1);

    let stored = ["deputy.sqlite", "deputy.sqlite-wal"].map(|name| {
        String::from_utf8_lossy(&std::fs::read(deputy.path("data").join(name)).unwrap())
            .into_owned()
    });
    let shown = [
        "/connections",
        "/audit",
        "/edit/model?name=default",
        "/edit/github?name=github",
        "/api/v1/settings",
    ]
    .map(|path| admin.get(path).text);
    for secret in [API_KEY, WEBHOOK_SECRET, "PRIVATE KEY"] {
        assert_lacks(stored.concat() + &shown.concat(), secret);
    }
    assert_has(deputy.run(&["doctor"]).stdout, "signed in to");
    assert_has(
        deputy
            .env("DEPUTY_SERVER__ENCRYPTION_KEY", "another")
            .run(&["serve"])
            .stderr,
        "encrypted with another key",
    );
}

#[test]
fn a_stored_key_does_not_follow_its_model_to_another_address() {
    let (first, second) = (ScriptedModel::new(|_| None), ScriptedModel::new(|_| None));
    let deputy = Deputy::new(&first.settings());
    let server = deputy.serve();
    let point = |role: &str, model: &ScriptedModel| json!({ "models": { role: { "base_url": format!("{}/v1", model.url) } } });
    assert_has(
        server
            .change("PATCH", "settings", point("default", &second))
            .1,
        "change it there",
    );
    let mut verify = point("verify", &first);
    verify["models"]["verify"]["api_key"] = API_KEY.into();
    assert_eq!(
        server.change("PATCH", "settings", verify).1["settings"]["models.verify.api_key"]["value"],
        "(hidden)"
    );
    assert!(
        server
            .change("PATCH", "settings", point("verify", &second))
            .1["settings"]["models.verify.api_key"]
            .is_null()
    );
    assert_has(
        server
            .change(
                "PATCH",
                "settings",
                json!({ "server": { "admin_token": "mine" } }),
            )
            .1,
        "only in the operator's file",
    );
}

#[test]
fn agents_are_tuned_everywhere_or_for_one_repository_with_evidence_and_an_audit_log() {
    let findings = [(5, 0.7), (40, 0.95), (80, 0.4)].map(|(line, confidence)| {
        comment("app.py", line, &format!("Fault {line}.")).with("confidence_score", confidence)
    });
    let scene = Scene::new(Kind::GitHubToken, editing(&[5, 40, 80]), &findings);
    scene.happen("opened");
    scene.forge.state().inline[1].resolved = true;
    scene.happen("resolved");
    let admin = scene.server.admin();
    let preview = |threshold: &str| {
        admin
            .get(&format!(
                "/agents/preview?name=error&agents.%7Bname%7D.threshold={threshold}"
            ))
            .text
    };
    for expected in ["1 of 2", "0 of the 1 that were declined", "Fault 5."] {
        assert_has(preview("0.8"), expected);
    }
    for expected in ["Estimate", "About 1 more", "Fault 80."] {
        assert_has(preview("0.3"), expected);
    }

    let wrong = admin.post(
        "/edit/agent?name=error",
        &[
            ("agents.{name}.threshold", "80"),
            ("agents.{name}.instructions", "Typed with care."),
        ],
    );
    assert_eq!(wrong.status, 400);
    for expected in ["must be a number from 0 to 1", "Typed with care."] {
        assert_has(&wrong.text, expected);
    }
    admin.post(
        "/edit/agent?name=error",
        &[("agents.{name}.threshold", "0.99"), ("lock", "on")],
    );
    admin.post(
        "/edit/agent?name=error&repository=forge/acme/shop",
        &[
            ("agents.{name}.threshold", "0.9"),
            ("models.{name}.model", "larger"),
        ],
    );
    admin.post(
        "/edit/agent",
        &[
            ("new_name", "money"),
            ("agents.{name}.prompt", "Find floats that hold money."),
        ],
    );
    scene.forge.open_another();
    scene.happen("opened");
    assert_eq!(scene.anchors(), ["app.py:40"]);
    assert_eq!(
        scene.model.calls_to("error/review")[1].body["model"],
        "larger"
    );
    assert_eq!(
        scene.model.calls_to("money/review")[0].body["model"],
        "scripted"
    );

    let settings = &scene.server.api("settings?repository=forge/acme/shop")["settings"];
    assert_eq!(
        settings["agents.error.threshold"],
        json!({ "value": 0.9, "source": "this repository" })
    );
    assert_eq!(
        (
            &settings["policy.locked"]["value"],
            &settings["review.verify"]["source"]
        ),
        (&json!(["agents.error"]), &json!("built in"))
    );
    assert_has(
        admin.get("/audit").text,
        "<code>agents.error.threshold</code> not set → <strong>0.99</strong>",
    );
    admin.post(
        "/edit/agent?name=error&repository=forge/acme/shop",
        &[("remove", "yes"), ("models.{name}.model", "larger")],
    );
    assert_eq!(
        scene.server.api("settings?repository=forge/acme/shop")["settings"]["agents.error.threshold"]
            ["source"],
        "the dashboard"
    );
}

#[test]
fn a_review_shows_its_trace_and_markup_stays_text() {
    const MARKUP: &str = "<img src=x> `<b>` \"quoted\"";
    let repo = deputy_testkit::Repo::changing(
        &[
            ("lib.py", "def total(a):\n    return a\n"),
            ("use.py", "from lib import total\ntotal(1)\n"),
        ],
        &[("lib.py", "def total(a):\n    return -a\n")],
    );
    let findings = [
        comment("lib.py", 2, MARKUP)
            .with("bucket", MARKUP)
            .with("corrective_code", MARKUP),
        comment("gone.py", 1, MARKUP),
    ];
    let scene = Scene::with(
        Kind::Gitea,
        repo,
        ScriptedModel::reporting(&findings),
        "[retention]\nprompts_days = 1",
    );
    scene.forge.state().title = format!("Negate totals {MARKUP}");
    let review = format!(
        "/reviews/{}",
        scene.happen("opened")["id"].as_str().unwrap()
    );
    scene.ask("author", None, &format!("#dd remember {MARKUP}"));
    let admin = scene.server.admin();
    for path in [
        "/",
        "/reviews",
        "/reviews?q=negate+SHOP",
        "/notes",
        "/analytics",
        "/agents/preview?name=error&agents.%7Bname%7D.threshold=1",
        &review,
        &format!("{review}/prompts"),
    ] {
        let page = admin.get(path).text;
        assert_has(&page, "&lt;img src=x&gt;");
        for markup in ["<img src=x", "<b>"] {
            assert_lacks(&page, markup);
        }
    }
    for expected in [
        "The agents are reviewing",
        "its file does not exist",
        "<code>use.py:",
        "error&#x2f;review",
    ] {
        assert_has(admin.get(&review).text, expected);
    }
    assert_has(admin.get("/reviews?q=negate+other").text, "Nothing matches");
}

#[test]
fn a_running_review_can_be_cancelled_and_a_failed_one_retried() {
    let scene = Scene::new(
        Kind::GitHubApp,
        editing(&[5]),
        &[comment("app.py", 5, "Fails.")],
    );
    scene.open_and_hold();
    let (admin, id) = (
        scene.server.admin(),
        scene.server.api("reviews")["reviews"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned(),
    );
    let after = |action: &str| {
        assert_eq!(
            admin.post(&format!("/reviews/{id}/{action}"), &[]).status,
            303
        );
        scene.server.settle()[0]["state"].clone()
    };
    assert_eq!(after("cancel"), "cancelled");
    assert_eq!(scene.forge.statuses(), ["in_progress", "neutral"]);
    scene.model.hold(false);
    scene.forge.fail(Fault {
        request: "info/refs".into(),
        status: 500,
        times: 99,
        ..Fault::default()
    });
    assert_eq!(after("retry"), "failed");
    assert_has(admin.get("/reviews?all=true&state=failed").text, &id);
    scene.forge.state().faults.clear();
    assert_eq!(
        (after("retry"), scene.anchors().len()),
        (json!("reviewed"), 1)
    );
    assert_has(
        admin.get(&format!("/reviews/{id}/prompts")).text,
        "None were kept",
    );
}

#[test]
fn the_experiment_leaves_its_controls_unreviewed_and_exports_text_as_text() {
    let scene = Scene::new(Kind::GitHubToken, editing(&[5]), &[]);
    let admin = scene.server.admin();
    admin.post(
        "/edit/experiment",
        &[("experiment.repositories", "forge/acme/*")],
    );
    scene.forge.state().title = "=1+1, \"quoted\"".into();
    let groups = [(); 7].map(|()| {
        let is_reviewed = scene.happen("opened")["state"] == "reviewed";
        assert_eq!(scene.forge.state().comments.len(), usize::from(is_reviewed));
        assert_eq!(scene.server.deliver(&scene.forge.webhook("closed")), 200);
        scene.forge.open_another();
        is_reviewed
    });
    assert!(groups.contains(&true) && groups.contains(&false));
    let csv = admin.get("/experiment.csv").text;
    assert_eq!(
        csv.lines()
            .skip(1)
            .map(|line| line.contains(",Reviewed,2,"))
            .collect::<Vec<_>>(),
        groups
    );
    assert_has(csv, r#","'=1+1, ""quoted""","#);
    for expected in ["7 pull requests have ended", "Too little data"] {
        assert_has(admin.get("/experiment").text, expected);
    }
}
