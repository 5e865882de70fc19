use deputy_testkit::forge::{FakeForge, Fault, Kind};
use deputy_testkit::model::{SUMMARY, ScriptedModel, comment};
use deputy_testkit::network::{PrivateCa, Proxy};
use deputy_testkit::{Repo, request};

use crate::harness::*;

#[test]
fn an_opened_pull_request_gets_one_review_a_summary_and_a_status() {
    for kind in Kind::ALL {
        let scene = Scene::new(
            kind,
            editing(&[5, 40]),
            &[
                comment("app.py", 5, "Fails on five.").with("severity", "high"),
                comment("app.py", 40, "Wrong forty."),
            ],
        );
        assert_eq!(scene.happen("opened")["outcome"], "complete");

        assert_eq!(scene.anchors(), ["app.py:40", "app.py:5"]);
        assert!(
            scene.forge.state().reviews.len() <= 1
                && scene
                    .forge
                    .state()
                    .reviews
                    .iter()
                    .all(|review| !review.pending)
        );
        let is_bitbucket = kind.is_bitbucket_cloud() || kind == Kind::DataCenter;
        assert!(scene.forge.inline()[0].body.starts_with(&format!(
            "**High** · bug\n\nFails on five.\n\n{}deputy:finding ",
            if is_bitbucket { "[//]: # (" } else { "<!-- " }
        )));
        for expected in [
            "Review complete: 2 findings",
            SUMMARY,
            "4 lines changed · size S · about 2 minutes to review",
        ] {
            assert_has(scene.forge.summary(), expected);
        }
        assert_eq!(
            scene.forge.statuses(),
            match kind {
                Kind::GitHubApp => ["in_progress", "success"],
                Kind::GitLab => ["running", "success"],
                _ if is_bitbucket => ["INPROGRESS", "SUCCESSFUL"],
                _ => ["pending", "success"],
            }
        );
        assert_eq!(scene.deputy.clones(), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn each_kind_of_webhook_gets_its_status_code() {
    for kind in Kind::EACH {
        let Scene { server, forge, .. } = &Scene::new(kind, editing(&[5]), &[]);
        let mut tampered = forge.webhook("opened");
        match kind {
            Kind::GitLab => tampered.headers[2].1.push('x'),
            _ => tampered.body.push(' '),
        }
        let event = tampered.headers[0].1.clone();
        let mut unsigned = forge.webhook("opened");
        unsigned.headers.pop();

        assert_eq!(server.deliver(&tampered), 401);
        assert_eq!(server.deliver(&unsigned), 401);
        assert_eq!(
            server.deliver(&forge.signed(&event, "{not json".into())),
            400
        );
        assert_eq!(
            server.deliver(&forge.signed(&event, r#"{"action": "opened"}"#.into())),
            400
        );
        assert_eq!(server.deliver(&forge.signed("push", "{}".into())), 200);
        assert_eq!(server.deliver(&forge.webhook("labeled")), 200);
        assert_eq!(server.deliver_to("unknown", &forge.webhook("opened")), 404);
        assert!(server.settle().is_empty() && forge.state().requests.is_empty());
    }
}

#[test]
fn only_the_listed_owners_are_served() {
    let forge = FakeForge::hosting(Kind::Gitea, &editing(&[5]));
    let deputy = Deputy::new(&format!("{}owners = ['other']", forge.settings("forge")));
    assert_eq!(deputy.serve().deliver(&forge.webhook("opened")), 200);
}

#[test]
fn a_draft_waits_until_only_its_flag_changes() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        scene.forge.state().draft = true;
        assert_has(&scene.happen("opened")["detail"], "it is a draft");
        assert!(scene.model.calls().is_empty() && scene.forge.statuses().is_empty());

        scene.forge.state().draft = false;
        scene.happen("ready_for_review");
        assert_eq!(scene.anchors(), ["app.py:5"]);
    }
}

#[test]
fn a_fork_is_reviewed() {
    for kind in Kind::EACH {
        let scene = Scene::new(kind, editing(&[5]), &[comment("app.py", 5, "Fails.")]);
        scene.forge.fork();
        scene.happen("reopened");
        assert_eq!(scene.anchors(), ["app.py:5"]);
    }
}

#[test]
fn an_installation_token_is_reused_until_it_is_revoked() {
    let scene = Scene::new(Kind::GitHubApp, editing(&[5]), &[]);
    let tokens_requested = || {
        scene
            .forge
            .state()
            .requests
            .iter()
            .filter(|(request, _)| request.ends_with("access_tokens"))
            .count()
    };
    scene.happen("opened");
    scene.push(&[("app.py", &numbered(&[6]))]);
    scene.happen("synchronize");
    assert_eq!(tokens_requested(), 1);

    scene.forge.state().installation_tokens.clear();
    scene.push(&[("app.py", &numbered(&[7]))]);
    assert_eq!(scene.happen("synchronize")["attempts"], 1);
    assert_eq!(tokens_requested(), 2);
}

#[test]
fn an_app_without_the_checks_permission_sets_a_status() {
    let scene = Scene::new(Kind::GitHubApp, editing(&[5]), &[]);
    scene.forge.fail(Fault {
        request: "check-runs".into(),
        status: 403,
        times: 99,
        ..Fault::default()
    });
    scene.happen("opened");
    assert_eq!(scene.forge.statuses(), ["pending", "success"]);
}

#[test]
fn the_clone_reaches_the_merge_base_and_little_further() {
    let repo = Repo::with(&[("app.py", &numbered(&[]))]);
    let add_commits = |count: u32, path: &str| {
        (0..count).for_each(|n| drop(repo.commit("More", &[(path, &format!("n = {n}\n"))])))
    };
    add_commits(60, "old.py");
    repo.branch("change");
    repo.commit("Change", &[("app.py", &numbered(&[5]))]);
    repo.git(&["checkout", "-q", "main"]);
    add_commits(12, "target.py");
    repo.git(&["checkout", "-q", "change"]);

    let scene = Scene::new(Kind::Gitea, repo, &[]);
    scene.open_and_hold();
    let clone = scene.deputy.clones().remove(0);
    let fetched = scene.repo.git(&[
        "--git-dir",
        clone.to_str().unwrap(),
        "rev-list",
        "--all",
        "--count",
    ]);
    assert!(
        fetched.parse::<u32>().unwrap() < 50,
        "{fetched} of 74 commits"
    );
    assert_lacks(
        std::fs::read_to_string(clone.join("config")).unwrap(),
        "Authorization",
    );
    scene.model.hold(false);
    assert_eq!(
        each(&scene.report(&scene.server.settle()[0])["files"], "path"),
        ["app.py"]
    );
}

#[test]
fn one_ca_and_one_proxy_setting_serve_forge_git_and_model() {
    for kind in Kind::EACH {
        let (ca, proxy) = (PrivateCa::generate(), Proxy::start());
        let mut forge = FakeForge::hosting(kind, &editing(&[5]));
        let mut model = ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")]);
        (forge.url, model.url) = (ca.front(&forge.url), ca.front(&model.url));
        let deputy = Deputy::new(&format!("{}{}", forge.settings("forge"), model.settings()));
        assert_has(deputy.run(&["doctor"]).stdout, "set network.ca_file");

        std::fs::write(deputy.path("ca.pem"), &ca.pem).unwrap();
        let deputy = deputy
            .env("DEPUTY_NETWORK__CA_FILE", "ca.pem")
            .env("DEPUTY_NETWORK__PROXY", &proxy.url);
        let server = deputy.serve();
        server.deliver(&forge.webhook("opened"));
        server.settle();
        assert_eq!(forge.inline().len(), 1);
        let tunnels = proxy.tunnels.lock().unwrap().concat();
        for expected in [
            "User-Agent: git/",
            forge.url.split('/').nth(2).unwrap(),
            &model.url["https://".len()..],
        ] {
            assert_has(&tunnels, expected);
        }
    }
}

#[test]
fn the_server_starts_with_no_settings_and_shows_its_token_once() {
    let deputy = Deputy::new("").env("DEPUTY_SERVER__ADMIN_TOKEN", "");
    let first = deputy.serve().log();
    let token = first
        .split_once("only this once: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();

    let server = deputy.serve();
    assert_lacks(server.log(), "Admin token");
    let status = |path: &str, token: &str| {
        request(
            "GET",
            &format!("{}{path}", server.url),
            &[("authorization", &format!("Bearer {token}"))],
            "",
        )
        .0
    };
    assert_eq!(
        [
            status("/healthz", ""),
            status("/readyz", ""),
            status("/api/v1/reviews", token),
            status("/api/v1/reviews", "guess")
        ],
        [200, 200, 200, 401]
    );
}
