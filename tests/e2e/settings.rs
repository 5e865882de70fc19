use deputy_testkit::Repo;
use deputy_testkit::forge::{FakeForge, Kind};
use deputy_testkit::model::{ScriptedModel, comment};

use crate::harness::*;

fn with_file(name: &str, content: &str) -> Repo {
    Repo::changing(
        &[(name, content), ("app.py", &numbered(&[]))],
        &[("app.py", &numbered(&[5])), ("docs/guide.md", "Words\n")],
    )
}

#[test]
fn one_repositorys_settings_never_reach_another() {
    let model = ScriptedModel::reporting(&[comment("app.py", 5, "Fails.")]);
    let strict = FakeForge::hosting(
        Kind::Gitea,
        &with_file(".deputy.toml", "[agents.error]\nenabled = false"),
    );
    let plain = FakeForge::hosting(Kind::Gitea, &editing(&[5]));
    let deputy = Deputy::new(&format!(
        "{}{}{}",
        strict.settings("strict"),
        plain.settings("plain"),
        model.settings()
    ));
    let server = deputy.serve();
    for (name, forge) in [("strict", &strict), ("plain", &plain)] {
        server.deliver_to(name, &forge.webhook("opened"));
        server.settle();
    }
    assert_eq!((strict.inline().len(), plain.inline().len()), (0, 1));
}

#[test]
fn a_misspelt_key_or_file_is_named_and_the_review_runs() {
    for (name, content, expected) in [
        (
            ".deputy.toml",
            "[agents.error]\ntreshold = 0.99",
            "`agents.error.treshold` is not a setting; did you mean `agents.error.threshold`?",
        ),
        (
            "deputy.toml",
            "[agents.error]\nenabled = false",
            "`deputy.toml` is not read. Did you mean `.deputy.toml`?",
        ),
    ] {
        let scene = Scene::new(
            Kind::Gitea,
            with_file(name, content),
            &[comment("app.py", 5, "Fails.")],
        );
        assert_eq!(scene.happen("opened")["outcome"], "complete");
        assert_has(scene.forge.summary(), expected);
        assert_eq!(scene.anchors(), ["app.py:5"]);
    }
}

#[test]
fn neither_the_change_nor_its_target_branch_can_choose_the_settings() {
    let repo = Repo::with(&[("app.py", &numbered(&[]))]);
    repo.branch("lenient");
    repo.commit(
        "Relax",
        &[(".deputy.toml", "[agents.error]\nenabled = false")],
    );
    repo.branch("change");
    repo.commit(
        "Change",
        &[
            ("app.py", &numbered(&[5])),
            (".deputy.toml", "[review]\nignore_paths = ['*']"),
        ],
    );
    let scene = Scene::new(Kind::GitHubApp, repo, &[comment("app.py", 5, "Fails.")]);
    scene.forge.state().target = "lenient".into();
    scene.happen("opened");
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert_has(scene.forge.summary(), "This change edits `.deputy.toml`");
}

#[test]
fn ignored_paths_reach_no_model_and_locked_keys_hold() {
    let model = ScriptedModel::new(|_| None);
    let repo = with_file(
        ".deputy.toml",
        "\u{feff}[review]\r\nignore_paths = ['docs/']\r\n[agents.security]\r\nenabled = false\r\n[agents.business]\r\nenabled = false",
    );
    let report = Deputy::new(&format!(
        "{}[policy]\nlocked = ['agents.security']",
        model.settings()
    ))
    .review(&repo)
    .json();
    assert_eq!(each(&report["files"], "status"), ["reviewed", "skipped"]);
    assert_lacks(&model.calls_to("security/review")[0].prompt, "Words");
    assert!(model.calls_to("business/review").is_empty());
}

#[test]
fn a_repository_chooses_its_drafts_and_authors() {
    let scene = Scene::new(
        Kind::GitHubApp,
        with_file(
            ".deputy.toml",
            "[review]\ndrafts = true\nskip_authors = ['*[bot]']",
        ),
        &[],
    );
    scene.forge.state().draft = true;
    scene.forge.state().author = "dependabot[bot]".into();
    assert_has(&scene.happen("opened")["detail"], "review.skip_authors");
    scene.forge.state().author = "author".into();
    assert_eq!(scene.happen("reopened")["state"], "reviewed");
}

#[test]
fn a_wrong_setting_stops_start_up() {
    let gitea = "[forges.git]\nkind = 'gitea'\nurl = 'http://127.0.0.1:1'\ntoken = 't'\n";
    for (settings, expected) in [
        (gitea.to_owned(), "`forges.git.webhook_secret` is missing"),
        (format!("{gitea}webhook_secret = ''"), "`forges.git.webhook_secret` is missing"),
        ("[queue]\nworkres = 2".to_owned(), "did you mean `queue.workers`?"),
        ("[forges.hub]\nkind = 'github'\nurl = 'http://127.0.0.1:1'\napp_id = 1\nprivate_key = 'key.pem'\nwebhook_secret = 's'".to_owned(), "private_key_file"),
    ] {
        let run = Deputy::new(&settings).run(&["serve"]);
        assert_eq!(run.code, 2, "{run:?}");
        assert_has(run.stderr, expected);
    }
}

#[test]
fn the_example_file_is_valid_with_its_settings_switched_on() {
    let example = include_str!("../../config/deputy.example.toml");
    let switched_on: String = example
        .lines()
        .map(|line| format!("{}\n", line.strip_prefix("#:").unwrap_or(line)))
        .collect();
    for settings in [example, &switched_on] {
        let deputy = Deputy::new(settings)
            .env("DEPUTY_MODELS__DEFAULT__BASE_URL", "http://127.0.0.1:1")
            .env("DEPUTY_MODELS__DEFAULT__MODEL", "m");
        for (file, content) in [
            ("github-app.pem", deputy_testkit::forge::private_key()),
            ("ca.pem", deputy_testkit::network::PrivateCa::generate().pem),
        ] {
            std::fs::write(deputy.path(file), content).unwrap();
        }
        let run = deputy.on(&Repo::with(&[]), &["review"]);
        assert_eq!(run.code, 0, "{run:?}");
    }
}

#[test]
fn doctor_tries_each_service_and_says_what_to_mend() {
    let (forge, model) = (
        FakeForge::hosting(Kind::GitHubApp, &editing(&[5])),
        ScriptedModel::new(|_| None),
    );
    let deputy = Deputy::new(&format!("{}{}", forge.settings("hub"), model.settings()));
    let healthy = deputy.run(&["doctor"]);
    assert_eq!(healthy.code, 0, "{healthy:?}");
    assert_has(healthy.stdout, "as diff-deputy[bot]");

    let broken = deputy
        .env("DEPUTY_FORGES__HUB__APP_ID", "1")
        .env("DEPUTY_MODELS__DEFAULT__API_KEY", "the-wrong-key")
        .run(&["doctor"]);
    assert_eq!((broken.code, broken.stdout.matches("FAIL").count()), (3, 2));
    assert_has(&broken.stdout, "Check `api_key`");
    assert_lacks(&broken.stdout, "the-wrong-key");
}
