use deputy_testkit::Repo;
use deputy_testkit::forge::{Fault, Kind};
use deputy_testkit::model::{Call, Reply, ScriptedModel};
use serde_json::json;

use crate::harness::*;

pub const CART: &str = "def average(prices):\n    return sum(prices) / len(prices)\n";
pub const REPORT: &str = "average crashes on an empty cart";

pub fn block(path: &str, before: &str, after: &str) -> String {
    let lines = |text: &str| {
        text.lines()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    format!(
        "The cart can be empty.\n\n{path}\n<<<<<<< SEARCH\n{}=======\n{}>>>>>>> REPLACE\n",
        lines(before),
        lines(after)
    )
}

/// Replaces the body of `average`.
pub fn body(code: &str) -> Reply {
    Reply::Text(block("cart.py", "return sum(prices) / len(prices)", code))
}

fn editor(answer: impl Fn(&Call) -> Reply + Send + 'static) -> ScriptedModel {
    ScriptedModel::new(move |call| {
        if call.step == "fix/editor" {
            Some(answer(call))
        } else {
            one_finding(call)
        }
    })
}

#[test]
fn equal_patches_merge_the_vote_decides_and_the_printed_patch_applies() {
    let repo = Repo::with(&[
        ("cart.py", CART),
        ("shop/ünï code.py", "from cart import average\n"),
    ]);
    let model = ScriptedModel::new(|call| match (call.step.as_str(), call.earlier) {
        ("fix/searcher", 0) => Some(Reply::Tools(vec![(
            "find_references",
            r#"{"name": "average"}"#.into(),
        )])),
        ("fix/searcher", _) => Some(Reply::text(
            "It divides by zero.\ncart.py:1-2 the division\n/etc/passwd:1 no",
        )),
        ("fix/editor", 0) => Some(body("return sum(prices) / (len(prices) or 1)")),
        ("fix/editor", 1) => Some(body(
            "return (sum( prices ) / (len(prices) or 1))  # never 0",
        )),
        ("fix/editor", _) => Some(body(
            "if not prices:\n    return 0\nreturn sum(prices) / len(prices)",
        )),
        _ => Some(Reply::text("BEST: 2")),
    });
    let deputy = Deputy::new(&model.settings());
    let run = deputy.run(&[
        "fix",
        "--repo",
        repo.path().join("shop").to_str().unwrap(),
        REPORT,
    ]);
    assert_eq!(run.code, 0, "{run:?}");
    assert_has(&run.stderr, "The patch is not tested: the sandbox is off");
    assert_has(&run.stderr, "3 candidates, 2 distinct");
    assert_has(
        &model.calls_to("fix/searcher")[0].prompt,
        "2 |     return sum",
    );
    assert_has(
        &model.calls_to("fix/voter")[0].prompt,
        "Patch 1, written by 2",
    );
    assert!(
        model
            .calls()
            .iter()
            .all(|call| !call.tool_names().contains(&"run_command") && call.step != "fix/planner")
    );
    assert_eq!(
        (repo.git(&["status", "--porcelain"]), deputy.clones()),
        Default::default()
    );

    std::fs::write(deputy.path("patch"), &run.stdout).unwrap();
    repo.git(&["apply", deputy.path("patch").to_str().unwrap()]);
    assert_eq!(
        std::fs::read_to_string(repo.path().join("cart.py")).unwrap(),
        CART.replace(
            "    return",
            "    if not prices:\n        return 0\n    return"
        )
    );
}

#[test]
fn apply_keeps_encoding_line_ends_mode_and_uncommitted_work() {
    use std::os::unix::fs::PermissionsExt;
    let repo = Repo::with(&[("cart.py", CART), ("docs/a.md", "a\n")]);
    let file = |end: &[u8]| [b"# caf\xe9\r\ndef average(prices):\r\n\treturn ", end].concat();
    repo.write("cart.py", file(b"sum(prices) / len(prices)"));
    std::fs::set_permissions(
        repo.path().join("cart.py"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let model = editor(|_| {
        Reply::Text(
            block(
                "cart.py",
                "    return sum(prices) / len(prices)",
                "    return 0",
            ) + &block("new/ünï code.py", "", "x = 1"),
        )
    });
    let run = Deputy::new(&model.settings()).run(&[
        "fix",
        "--apply",
        "--repo",
        repo.path().join("docs").to_str().unwrap(),
        REPORT,
    ]);
    assert_eq!(run.code, 0, "{run:?}");
    assert_eq!(
        std::fs::read(repo.path().join("cart.py")).unwrap(),
        file(b"0")
    );
    assert_eq!(
        std::fs::read_to_string(repo.path().join("new/ünï code.py")).unwrap(),
        "x = 1\n"
    );
    assert_eq!(
        repo.path()
            .join("cart.py")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o100,
        0o100
    );
    assert_eq!(repo.git(&["diff", "--cached"]), "");
}

#[test]
fn an_edit_that_does_not_fit_or_parse_goes_back_to_the_model() {
    let model = editor(|call| match call.earlier {
        0 => Reply::Text(block("cart.py", "prices", "x")),
        1 => body("return sum(prices"),
        _ => body("return 0"),
    });
    let repair = Deputy::new(&format!("{}[fix]\ncandidates = 1", model.settings()))
        .on(&Repo::with(&[("cart.py", CART)]), &["fix", REPORT])
        .json();
    assert_has(&repair["patch"], "+    return 0");
    assert_eq!(
        [&repair["tested"], &repair["approach"], &repair["files"]],
        [&json!(false), &json!("static"), &json!(["cart.py"])]
    );
    for said in ["matches more than one place", "syntax error"] {
        assert_has(&model.calls_to("fix/editor")[2].prompt, said);
    }
}

#[test]
fn nothing_is_written_outside_the_tree_into_git_or_through_a_link() {
    let (repo, outside) = (
        Repo::with(&[
            ("cart.py", CART),
            ("private/a.py", "a = 1\n"),
            (".gitignore", "unseen\n"),
        ]),
        tempfile::tempdir().unwrap(),
    );
    for name in ["link", "unseen"] {
        std::os::unix::fs::symlink(outside.path(), repo.path().join(name)).unwrap();
    }
    let absolute = outside.path().join("a.py").to_str().unwrap().to_owned();
    for path in [
        "../a.py",
        &absolute,
        ".git/hooks/post-merge",
        "x/.GIT/config",
        "link/a.py",
        "link",
        "cart.py/a.py",
        "private/b.py",
        "unseen/a.py",
    ] {
        let answer = Reply::Text(block(path, "", "x = 1"));
        let model = editor(move |_| answer.clone());
        let run = Deputy::new(&format!(
            "{}[fix]\ncandidates = 1\n[review]\nignore_paths = ['private/']",
            model.settings()
        ))
        .on(&repo, &["fix", "--apply", REPORT]);
        assert_eq!(run.code, 3, "{path}: {run:?}");
        assert_has(
            &run.stderr,
            if path == "unseen/a.py" {
                "no file has changed"
            } else {
                "There is no patch"
            },
        );
    }
    assert_eq!(
        (
            outside.path().read_dir().unwrap().count(),
            repo.git(&["status", "--porcelain"]).as_str()
        ),
        (0, "?? link")
    );
}

#[test]
fn wrong_calls_and_failures_say_what_to_do_and_print_no_patch() {
    let (repo, model) = (
        Repo::with(&[("cart.py", CART)]),
        ScriptedModel::new(|_| Some(Reply::error(400, "no credit"))),
    );
    let path = repo.path().to_str().unwrap();
    for (settings, arguments, code, said) in [
        (String::new(), &[REPORT][..], 2, "no model is configured"),
        (model.settings(), &[" "], 2, "is empty"),
        (
            model.settings(),
            &["--path", "dynamic", REPORT],
            2,
            "needs the sandbox",
        ),
        (
            "[sandbox]\ntoolchain = ['/']".to_owned(),
            &[REPORT],
            2,
            "narrower folder",
        ),
        (model.settings(), &[REPORT], 3, "no credit"),
    ] {
        let run = Deputy::new(&settings).run(&[&["fix", "--repo", path], arguments].concat());
        assert_eq!((run.code, run.stdout.as_str()), (code, ""), "{run:?}");
        assert_has(&run.stderr, said);
    }
}

#[test]
fn a_sandbox_that_cannot_start_runs_nothing_and_leaves_the_static_path() {
    let model = editor(|_| body("return 0"));
    let run = Deputy::new(&format!(
        "{}[sandbox]\nenabled = true\ntoolchain = ['/no/such/folder']",
        model.settings()
    ))
    .on(
        &Repo::with(&[("cart.py", CART)]),
        &["fix", "--path", "dynamic", REPORT],
    );
    assert_eq!(run.code, 3);
    assert_has(&run.json()["patch"], "+    return 0");
    assert_has(&run.stderr, "not tested: the sandbox failed");
    assert!(model.calls_to("fix/reproducer").is_empty());
}

fn reviewed(kind: Kind, lines: &'static [u32], settings: &str) -> Scene {
    let model = editor(move |_| {
        Reply::Text(
            lines
                .iter()
                .map(|n| {
                    block(
                        "app.py",
                        numbered(&[5]).lines().nth(*n as usize - 1).unwrap(),
                        &format!("value_{n} = mended({n})"),
                    )
                })
                .collect(),
        )
    });
    let scene = Scene::with(kind, editing(&[5]), model, settings);
    scene.happen("opened");
    scene
}

#[test]
fn a_patch_on_the_threads_lines_is_a_suggestion_there_for_writers_only() {
    for kind in Kind::EACH {
        let scene = reviewed(kind, &[5], "");
        let finding = &scene.forge.inline()[0];
        assert_has(
            scene.ask("stranger", Some(finding), "#dd fix").unwrap(),
            "needs write access",
        );
        assert!(scene.model.calls_to("fix/searcher").is_empty());

        let answer = scene.ask("maintainer", Some(finding), "#dd fix").unwrap();
        assert_has(&answer, "not tested");
        assert_has(
            &answer,
            match kind {
                Kind::Gitea | Kind::Bitbucket => "-value_5 = changed(5)\n+value_5 = mended(5)\n",
                Kind::GitLab => "```suggestion:-0+0\nvalue_5 = mended(5)\n```",
                _ => "```suggestion\nvalue_5 = mended(5)\n```",
            },
        );
        for known in ["> Fails.", "At app.py:5", "5 + value_5 = changed(5)"] {
            assert_has(&scene.model.calls_to("fix/editor")[0].prompt, known);
        }
    }
}

#[test]
fn a_patch_elsewhere_in_the_diff_is_suggested_once_on_its_own_lines() {
    let scene = reviewed(Kind::GitHubApp, &[6, 7], "");
    scene.forge.fail(Fault {
        request: "deputy:suggestion".into(),
        status: 502,
        times: 1,
        after_storing: true,
        ..Fault::default()
    });
    assert_has(
        scene
            .ask("author", None, "#dd fix: the sixth value is wrong")
            .unwrap(),
        "suggestion on `app.py:7`",
    );
    let [_, suggestion] = &scene.forge.inline()[..] else {
        panic!("{:#?}", scene.forge.inline())
    };
    assert_eq!((suggestion.first_line, suggestion.line), (6, 7));
    assert_has(
        &suggestion.body,
        "```suggestion\nvalue_6 = mended(6)\nvalue_7 = mended(7)\n```",
    );

    assert_has(scene.ask("author", None, "#dd fix").unwrap(), "Which bug?");
    assert_has(
        scene.ask("author", None, "#dd prove app.py:5").unwrap(),
        "could not reproduce it: the sandbox is off",
    );
}

#[test]
fn a_larger_patch_gets_a_branch_and_a_pull_request_only_where_that_is_allowed() {
    let allowed = "[fix]\npull_requests = ['forge/*']";
    for kind in Kind::EACH {
        let scene = reviewed(kind, &[5, 90], allowed);
        let head = scene.forge.state().head();
        assert_has(
            scene
                .ask("author", Some(&scene.forge.inline()[0]), "#dd fix")
                .unwrap(),
            "To take it, merge http://",
        );
        let state = scene.forge.state();
        let [(branch, target)] = &state.proposals[..] else {
            panic!("{kind:?}")
        };
        assert_eq!(
            (
                target.as_str(),
                state.git(&["rev-parse", &format!("{branch}^")]),
                state.head()
            ),
            ("change", head.clone(), head)
        );
        assert_has(state.git(&["show", branch]), "+value_90 = mended(90)");
    }
    for (settings, is_fork, may_push, said) in [
        ("", false, true, "For `git apply`"),
        (allowed, true, true, "no pull request for a fork"),
        (allowed, false, false, "could not push"),
    ] {
        let scene = reviewed(Kind::GitHubApp, &[90], settings);
        scene.forge.state().from_fork = is_fork;
        scene.forge.state().may_resolve = may_push;
        let answer = scene
            .ask("maintainer", Some(&scene.forge.inline()[0]), "#dd fix")
            .unwrap();
        assert_has(&answer, said);
        assert_has(&answer, "+value_90 = mended(90)");
        assert_eq!(
            scene.forge.state().git(&["branch", "--list", "deputy/*"]),
            ""
        );
    }
}
