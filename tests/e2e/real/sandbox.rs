use std::net::TcpListener;

use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::{API_KEY, Reply, ScriptedModel, comment};
use serde_json::json;

use super::service;
use crate::fix::{CART, REPORT, block, body};
use crate::harness::*;

const SCRIPT: &str = "from cart import average\nassert average([]) == 0";
const RIGHT: &str = "return sum(prices) / (len(prices) or 1)";
const TESTS: &str = "import unittest\nfrom cart import average\nclass Cart(unittest.TestCase):\n    def test_two(self): self.assertEqual(average([1, 3]), 2)\n    def test_long_broken(self): self.fail()\n";

fn script(code: &str) -> Reply {
    Reply::Text(format!(
        "FILE: repro.py\nRUN: python3 repro.py\n```python\n{code}\n```"
    ))
}

fn command(line: &str) -> (&'static str, String) {
    ("run_command", json!({ "command": line }).to_string())
}

/// Each role gives its answers in order, and then its last one again.
fn team(roles: Vec<(&'static str, Vec<Reply>)>) -> ScriptedModel {
    ScriptedModel::new(move |call| {
        let (_, answers) = roles.iter().find(|(role, _)| call.step.ends_with(role))?;
        answers.get(call.earlier).or(answers.last()).cloned()
    })
}

fn reproducer() -> (&'static str, Vec<Reply>) {
    ("reproducer", vec![script(SCRIPT), Reply::text("CONFIRMED")])
}

fn fix(model: &ScriptedModel, repo: &Repo, settings: &str) -> Run {
    let deputy = Deputy::new(&format!(
        "{}[sandbox]\nenabled = true\n{settings}",
        model.settings()
    ))
    .env("DEPUTY_SERVER__UPLOAD_TOKEN", "from-the-environment");
    let run = deputy.on(repo, &["fix", REPORT]);
    assert_eq!(deputy.clones(), [] as [std::path::PathBuf; 0]);
    run
}

fn last_prompt(model: &ScriptedModel, role: &str) -> String {
    model.calls_to(&format!("fix/{role}")).pop().unwrap().prompt
}

fn shop(test_command: &str) -> Repo {
    Repo::with(&[
        ("cart.py", CART),
        ("test_cart.py", TESTS),
        (
            ".deputy.toml",
            &format!("[review]\ntest_command = '{test_command}'"),
        ),
    ])
}

/// What each command gives.
fn in_sandbox(repo: &Repo, settings: &str, commands: &[&str]) -> Vec<String> {
    let model = team(vec![(
        "reproducer",
        vec![
            Reply::Tools(commands.iter().map(|line| command(line)).collect()),
            Reply::text("CANNOT: enough"),
        ],
    )]);
    fix(&model, repo, settings);
    model.calls_to("fix/reproducer")[1]
        .tool_results()
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_patch_is_tested_once_the_script_turns_and_the_repositorys_tests_are_no_worse() {
    let model = team(vec![
        (
            "planner",
            vec![Reply::text("PATH: dynamic\nWHY: a call shows it.")],
        ),
        (
            "reproducer",
            vec![script("pass"), script(SCRIPT), Reply::text("CONFIRMED")],
        ),
        (
            "programmer",
            vec![
                body("return 0"),
                Reply::Tools(vec![
                    command("tail -1 cart.py"),
                    ("reset_tree", "{}".into()),
                    command("python3 repro.py"),
                ]),
                body("return 1 / 0"),
                Reply::Text(block("cart.py", "return 1 / 0", RIGHT)),
            ],
        ),
    ]);
    let run = fix(&model, &shop("python3 -m unittest"), "");
    let repair = run.json();
    assert_eq!(
        (run.code, &repair["tested"], &repair["reason"]),
        (0, &json!(true), &json!("a call shows it")),
        "{run:?}"
    );
    assert_has(&repair["patch"], RIGHT);
    assert_lacks(&repair["patch"], "repro.py");
    assert_has(&repair["reproduction"]["output"], "ZeroDivisionError");
    assert_has(
        last_prompt(&model, "reproducer"),
        "The script passes, so it does not show the bug",
    );
    for said in [
        "tests got worse. test_two",
        "    return 0\n[exit status 0]",
        "The script still fails",
    ] {
        assert_has(last_prompt(&model, "programmer"), said);
    }
}

#[test]
fn nothing_else_is_called_tested() {
    let (editor, right) = (
        ("editor", vec![body(RIGHT)]),
        ("programmer", vec![body(RIGHT)]),
    );
    let cheat = Reply::Text(block("repro.py", "", "pass"));
    for (roles, test_command, has_patch, why) in [
        (
            vec![
                (
                    "reproducer",
                    vec![script("pass"), Reply::text("CONFIRMED"), script("pass")],
                ),
                editor.clone(),
            ],
            "",
            true,
            "could not be reproduced: the script passed",
        ),
        (
            vec![("planner", vec![Reply::text("PATH: static")]), editor],
            "",
            true,
            "the static path runs nothing",
        ),
        (
            vec![reproducer(), right],
            "no-such-runner",
            true,
            "does not work even without it",
        ),
        (
            vec![
                reproducer(),
                (
                    "programmer",
                    vec![cheat, body("return 7"), Reply::text("Done.")],
                ),
            ],
            "",
            false,
            "The script still fails",
        ),
    ] {
        let run = fix(&team(roles), &shop(test_command), "");
        assert_eq!(
            (&run.json()["tested"], run.json()["patch"] != "", run.code),
            (&json!(false), has_patch, if has_patch { 0 } else { 3 }),
            "{run:?}"
        );
        assert_has(&run.json()["verdict"], why);
    }
}

#[test]
fn a_command_has_no_network_no_host_files_no_secrets_and_leaves_nothing() {
    let (server, outside) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let file = outside.path().join("file").to_str().unwrap().to_owned();
    std::fs::write(&file, "outside words").unwrap();
    let connect = format!(
        "import socket; socket.create_connection(('127.0.0.1', {}))",
        server.local_addr().unwrap().port()
    );
    assert!(
        std::process::Command::new("python3")
            .args(["-c", &connect])
            .status()
            .unwrap()
            .success()
    );
    server.accept().unwrap();

    let repo = Repo::with(&[
        ("cart.py", CART),
        ("kept/back.txt", "ignored words"),
        (".gitignore", ".env\n"),
        (".env", "local words"),
        ("key.txt", &format!("ghp_{}", "a1B2".repeat(9))),
    ]);
    std::os::unix::fs::symlink(&file, repo.path().join("link")).unwrap();
    let commands = [
        &format!("python3 -c \"{connect}\""),
        &format!("cat {file} link kept/back.txt .env key.txt"),
        "env; cat /proc/1/environ",
        "echo spoilt > cart.py; touch /usr/bin/new /deputy/source/new",
        "cat cart.py; ls -A",
    ];
    let results = in_sandbox(&repo, "[review]\nignore_paths = ['kept/']", &commands);
    assert_has(&results[0], "ConnectionRefusedError");
    assert_eq!(
        (
            results[1].matches("No such file").count(),
            results[3].matches("Read-only file system").count()
        ),
        (4, 2),
        "{results:#?}"
    );
    assert_has(&results[1], "[masked");
    assert_has(&results[2], "HOME=/tmp");
    assert_has(&results[4], CART);
    for unwanted in [
        " words",
        "from-the-environment",
        API_KEY,
        "a1B2",
        "\n.git\n",
    ] {
        assert_lacks(results.concat(), unwanted);
    }
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());

    let mounted = in_sandbox(
        &repo,
        &format!("toolchain = ['{}']", outside.path().display()),
        &[&format!("cat {file}; echo > {file}")],
    );
    assert_has(&mounted[0], "outside words");
    assert_has(&mounted[0], "Read-only");
}

#[test]
fn a_command_is_stopped_at_each_limit_with_all_that_it_started() {
    let repo = Repo::with(&[("cart.py", CART)]);
    let mark = format!("9{}", std::process::id());
    assert_has(
        &in_sandbox(
            &repo,
            "timeout_secs = 1",
            &[&format!("setsid sleep {mark} & while :; do :; done")],
        )[0],
        "`sandbox.timeout_secs`",
    );
    let sleeping = || {
        std::fs::read_dir("/proc").unwrap().flatten().any(|entry| {
            std::fs::read(entry.path().join("cmdline"))
                .is_ok_and(|line| line == format!("sleep\0{mark}\0").as_bytes())
        })
    };
    deputy_testkit::wait_for("the stray process to end", || (!sleeping()).then_some(()));

    let hungry = |megabytes: u32| {
        format!(
            "python3 -c 'import time; held = [b\"x\" * 2**20 * n for n in [1] * {megabytes}]; time.sleep(100)'"
        )
    };
    let commands = [
        &hungry(150),
        &format!("for n in 1 2 3 4; do {} & done; wait", hungry(40)),
        "for n in $(seq 60); do sleep 100 & done; wait",
        "yes",
        "head -c 20000000 /dev/zero > big",
        &hungry(100_000),
    ];
    let results = in_sandbox(
        &repo,
        "memory_megabytes = 100\nprocesses = 32\noutput_kilobytes = 64\ndisk_megabytes = 8",
        &commands,
    );
    for (result, limit) in results.iter().zip([
        "memory_megabytes`",
        "memory_megabytes`",
        "processes`",
        "output_kilobytes`",
        "No space left",
    ]) {
        assert_has(result, limit);
    }
    assert!(
        results[5].contains("MemoryError") || results[5].contains("memory_megabytes`"),
        "{}",
        results[5]
    );
}

fn pyright(command: &str) -> String {
    format!(
        "toolchain = ['{}']\n[sandbox.language_servers.pyright]\ncommand = ['{command}', '--stdio']\nextensions = ['py']\n[fix]\ncandidates = 1",
        service("PYRIGHT_HOME")
    )
}

#[test]
fn pyright_finds_definitions_and_references_and_objects_only_to_new_errors() {
    let repo = Repo::with(&[
        ("cart.py", &format!("{CART}old_fault\n")),
        (
            "shop.py",
            "from cart import average as mean\n\nprint('é😀', mean([]))\n",
        ),
    ]);
    let at = |path: &str, line: u32, name: &str| {
        json!({ "path": path, "line": line, "name": name }).to_string()
    };
    let lookups = Reply::Tools(vec![
        ("resolve_definition", at("shop.py", 3, "mean")),
        ("resolve_references", at("cart.py", 1, "average")),
        ("diagnostics", at("cart.py", 1, "")),
    ]);
    let answers = vec![
        body("return sum(prices) / cuont"),
        Reply::Text(block("cart.py", "return sum(prices) / cuont", RIGHT)),
    ];
    let model = team(vec![
        ("searcher", vec![lookups, Reply::text("cart.py:1-2")]),
        reproducer(),
        ("programmer", answers),
    ]);
    fix(&model, &repo, &pyright("pyright-langserver"));
    let searcher = model.calls_to("fix/searcher").pop().unwrap();
    for (result, expected) in searcher.tool_results().iter().zip([
        "cart.py:1: def average",
        "shop.py:1: from cart",
        "cart.py:3: \"old_fault\" is not defined",
    ]) {
        assert_has(result, expected);
    }
    assert_has(
        last_prompt(&model, "programmer"),
        "cart.py:2: \"cuont\" is not defined",
    );

    let model = team(vec![
        ("planner", vec![Reply::text("static")]),
        ("editor", vec![body("\nreturn cuont"), body(RIGHT)]),
    ]);
    let run = fix(&model, &repo, &pyright("pyright-langserver"));
    assert_eq!(
        (run.code, &run.json()["warnings"]),
        (0, &json!([])),
        "{run:?}"
    );
    assert_has(last_prompt(&model, "editor"), "\"cuont\" is not defined");
    assert_lacks(last_prompt(&model, "editor"), "\"old_fault\" is not");
}

#[test]
fn a_language_server_that_does_not_start_is_named_and_the_patch_is_kept() {
    let model = team(vec![reproducer(), ("programmer", vec![body(RIGHT)])]);
    let run = fix(&model, &shop(""), &pyright("no-such-server"));
    assert_eq!((run.code, &run.json()["tested"]), (3, &json!(true)));
    assert_has(&run.stderr, "The language server pyright was left out");
    let doctor = Deputy::new(&format!(
        "[sandbox]\nenabled = true\n{}",
        pyright("no-such-server")
    ))
    .run(&["doctor"]);
    assert_has(&doctor.stdout, "FAIL  sandbox.language_servers.pyright");
}

#[test]
fn prove_posts_the_failing_script_and_its_output_or_says_that_it_could_not() {
    let answers = vec![
        script(SCRIPT),
        Reply::text("CONFIRMED"),
        Reply::text("CANNOT: the code guards against it."),
    ];
    let model = team(vec![
        (
            "error/reflect",
            vec![Reply::findings(&[comment("cart.py", 2, REPORT)])],
        ),
        ("reproducer", answers),
    ]);
    let scene = Scene::with(
        Kind::GitHubApp,
        Repo::changing(&[("a.py", "a = 1\n")], &[("cart.py", CART)]),
        model,
        "[sandbox]\nenabled = true",
    );
    scene.happen("opened");
    let finding = &scene.forge.inline()[0];
    let answer = scene.ask("author", Some(finding), "#dd prove").unwrap();
    for part in [
        "I reproduced it",
        SCRIPT,
        "ZeroDivisionError",
        "[exit status 1]",
    ] {
        assert_has(&answer, part);
    }
    assert_has(
        scene.ask("author", Some(finding), "#dd prove").unwrap(),
        "I could not reproduce it: the code guards against it.",
    );
    assert!(scene.model.calls().iter().all(|call| {
        !["fix/planner", "fix/editor", "fix/programmer"].contains(&call.step.as_str())
    }));
}
