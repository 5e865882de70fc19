use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::comment;

use crate::harness::*;

fn link(kind: Kind, head: &str, path: &str, line: u32) -> String {
    match kind {
        Kind::Bitbucket => format!("/src/{head}/{path}#lines-{line})"),
        Kind::DataCenter => format!("/browse/{path}?at={head}#{line})"),
        _ => format!("/{head}/{path}#L{line})"),
    }
}

#[test]
fn what_lies_outside_the_diff_goes_to_the_summary_and_what_does_not_exist_is_dropped() {
    for kind in Kind::EACH {
        let findings = [
            comment("app.py", 5, "On the change."),
            comment("app.py", 108, "Far below."),
            comment("other.py", 2, "In an untouched file."),
            comment("nowhere.py", 1, "No such file."),
            comment("app.py", 999, "No such line."),
        ];
        let scene = Scene::new(kind, editing(&[5]), &findings);
        let report = scene.report(&scene.happen("opened"));

        assert_eq!(scene.anchors(), ["app.py:5"]);
        let (summary, head) = (scene.forge.summary(), scene.forge.state().head());
        for expected in [
            "Far below.",
            &link(kind, &head, "app.py", 108),
            "In an untouched file.",
            &link(kind, &head, "other.py", 2),
        ] {
            assert_has(&summary, expected);
        }
        assert_lacks(&summary, "No such");
        assert_eq!(
            each(&report["dropped"], "reason"),
            [
                "its file does not exist",
                "line 999 does not exist: the file has 200"
            ]
        );
    }
}

#[test]
fn a_finding_moves_to_the_line_that_it_quotes() {
    for kind in Kind::EACH {
        let scene = Scene::new(
            kind,
            editing(&[5]),
            &[comment("./app.py", 8, "Wrong call.").with("quoted_code", "value_5 = changed(5)")],
        );
        scene.happen("opened");
        assert_eq!(scene.anchors(), ["app.py:5"]);
    }
}

#[test]
fn a_range_across_hunks_is_anchored_in_one_and_offers_no_click() {
    for kind in Kind::EACH {
        let finding = comment("app.py", 5, "Both are wrong.")
            .with("end_line", 40)
            .with("corrective_code", "fixed = 1");
        let scene = Scene::new(kind, editing(&[5, 40]), &[finding]);
        scene.happen("opened");
        let posted = &scene.forge.inline()[0];
        assert_eq!(
            (posted.first_line, posted.line),
            (if kind == Kind::Gitea { 8 } else { 5 }, 8)
        );
        assert_has(&posted.body, "```py\nfixed = 1\n```");
    }
}

#[test]
fn an_unchanged_line_below_an_insertion_is_inline_and_knows_both_numbers() {
    for kind in Kind::EACH {
        let repo = Repo::changing(
            &[("app.py", "a = 1\nb = 2\n")],
            &[("app.py", "a = 1\nx = 0\ny = 0\nb = 2\n")],
        );
        let scene = Scene::new(kind, repo, &[comment("app.py", 4, "Now shadowed.")]);
        let report = scene.report(&scene.happen("opened"));
        assert_eq!(scene.anchors(), ["app.py:4"]);
        assert_eq!(report["findings"][0]["old_line"], 2);
    }
}

#[test]
fn renamed_and_deleted_files() {
    for kind in Kind::EACH {
        let repo = Repo::with(&[
            ("edited.py", &numbered(&[])),
            ("moved.py", "stays = 'the same'\n"),
            ("gone.py", "first = 1\nsecond = 2\n"),
        ]);
        repo.branch("change");
        repo.git(&["mv", "edited.py", "edited_new.py"]);
        repo.git(&["mv", "moved.py", "moved_new.py"]);
        repo.git(&["rm", "gone.py"]);
        repo.commit("Move", &[("edited_new.py", &numbered(&[5]))]);
        let scene = Scene::new(
            kind,
            repo,
            &[
                comment("edited.py", 5, "Edited."),
                comment("moved_new.py", 1, "Only moved."),
                comment("gone.py", 2, "Still needed."),
            ],
        );
        let report = scene.report(&scene.happen("opened"));

        assert_eq!(scene.anchors(), ["edited_new.py:5", "gone.py:2"]);
        assert_eq!(
            scene
                .forge
                .inline()
                .iter()
                .map(|comment| comment.old_side)
                .collect::<Vec<_>>(),
            [false, true]
        );
        assert_eq!(report["findings"][0]["old_path"], "edited.py");
        assert_has(scene.forge.summary(), "Only moved.");
    }
}

#[test]
fn a_suggestion_that_holds_a_fence_gets_a_longer_one() {
    for kind in Kind::EACH {
        let repo = Repo::changing(
            &[("README.md", "Intro\n")],
            &[("README.md", "Intro\nRun it.\n"), ("run.py", "a = 1\n")],
        );
        let scene = Scene::new(
            kind,
            repo,
            &[comment("README.md", 2, "Say how.").with("corrective_code", "```sh\nmake run\n```")],
        );
        scene.happen("opened");
        assert_has(
            &scene.forge.inline()[0].body,
            &format!(
                "````{}\n```sh\nmake run\n```\n````\n",
                match kind {
                    Kind::GitLab => "suggestion:-0+0",
                    Kind::Gitea | Kind::Bitbucket => "md",
                    _ => "suggestion",
                }
            ),
        );
    }
}

#[test]
fn applying_a_suggestion_gives_the_intended_file() {
    let file = |body: &str| format!("func f() {{\n{body}\n}}\n").replace('\n', "\r\n");
    let (faulty, intended) = (
        file("\tif a {\n\t\treturn b\n\t} // end"),
        file("\tif !a {\n\t\treturn c\n\t}"),
    );
    let finding = comment("f.go", 2, "Inverted.").with("end_line", 4).with(
        "corrective_code",
        "\r\n\tif !a {\r\n\t\treturn c\r\n\t}\r\n",
    );
    for kind in Kind::EACH {
        let scene = Scene::new(
            kind,
            Repo::changing(&[("f.go", &file(""))], &[("f.go", &faulty)]),
            std::slice::from_ref(&finding),
        );
        scene.happen("opened");
        let posted = &scene.forge.inline()[0];
        if matches!(kind, Kind::Gitea | Kind::Bitbucket) {
            assert_has(&posted.body, "Inverted.\n\n```go\n\tif !a {");
            assert_eq!(posted.body.contains("lines 2 to 4"), kind == Kind::Gitea);
            continue;
        }
        let suggestion = posted
            .body
            .split_once(if kind == Kind::GitLab {
                "```suggestion:-2+0\n"
            } else {
                "```suggestion\n"
            })
            .unwrap()
            .1
            .split_once("\n```")
            .unwrap()
            .0;
        let mut lines: Vec<&str> = faulty.split("\r\n").collect();
        lines.splice(
            posted.first_line as usize - 1..posted.line as usize,
            suggestion.split('\n'),
        );
        assert_eq!(lines.join("\r\n"), intended);
    }
}
