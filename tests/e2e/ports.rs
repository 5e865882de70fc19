use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::{Reply, ScriptedModel, comment};
use serde_json::json;

use crate::harness::*;

const PYTHON: &str = "def lowest_prices(prices, count):\n    prices.sort()\n    if count > len(prices):\n        count = len(prices)\n    audit(log)\n    return prices[:count]\n";
const SCRIPT: &str = "function lowestPrices(prices, count) {\n  prices.sort();\n  if (count > prices.length) {\n    count = prices.length;\n  }\n  return prices.slice(0, count);\n}\n";
const GO: &str = "package shop\n\nfunc LowestPrices(prices []int, count int) []int {\n\tsort.Ints(prices)\n\tif count > len(prices) {\n\t\tcount = len(prices)\n\t}\n\treturn prices[:count]\n}\n";
const FAULT: &str = "For `[10, 9]` the source starts with 9, and this with 10.";

/// Reports the sort wherever it lacks a comparator.
fn model() -> ScriptedModel {
    ScriptedModel::new(|call| {
        let is_faulty = call.step == "port/reflect" && call.prompt.contains("2 |   prices.sort();");
        is_faulty.then(|| {
            Reply::findings(&[comment("target.js", 2, FAULT)
                .with("corrective_code", "  prices.sort((a, b) => a - b);")])
        })
    })
}

fn with_files(settings: &str, files: &[(&str, &str)]) -> Deputy {
    let deputy = Deputy::new(settings);
    for (name, text) in files {
        std::fs::create_dir_all(deputy.path(name).parent().unwrap()).unwrap();
        std::fs::write(deputy.path(name), text).unwrap();
    }
    deputy
}

#[test]
fn two_files_give_a_finding_with_the_source_line_an_input_and_the_fix() {
    let model = model();
    let deputy = with_files(
        &model.settings(),
        &[("a.py", PYTHON), ("vendor/b.js", SCRIPT)],
    );
    let run = deputy.run(&[
        "port",
        "a.py",
        "vendor/b.js",
        "--format",
        "json",
        "--fail-on",
        "low",
    ]);
    let (report, finding) = (run.json(), &run.json()["findings"][0]);
    assert_eq!(
        (
            run.code,
            &report["outcome"],
            &finding["path"],
            &finding["line"],
            &finding["agents"]
        ),
        (
            1,
            &json!("complete"),
            &json!("vendor/b.js"),
            &json!(2),
            &json!(["port"])
        )
    );
    assert_eq!(
        finding["description"],
        format!("{FAULT}\n\nThe source, at `a.py:2`: `prices.sort()`")
    );
    assert_eq!(finding["applicable"], true);
    assert_eq!(
        report["warnings"],
        json!(["These lines of `a.py` have no counterpart in `b.js`: 5."])
    );
    assert_eq!(
        model
            .calls()
            .iter()
            .map(|call| call.step.as_str())
            .collect::<Vec<_>>(),
        ["port/map", "port/review", "port/reflect", "verify"]
    );
    let prompt = &model.calls_to("port/review")[0].prompt;
    for shown in [
        "Array.prototype.sort",
        "10 comes before 9",
        "Target, using .sort\n2 |   prices.sort();",
        "5 |     audit(log)\nTarget: no counterpart",
    ] {
        assert_has(prompt, shown);
    }
    assert_lacks(prompt, "String.prototype.replace");
    assert_has(&model.calls_to("verify")[0].prompt, "2 |     prices.sort()");
    assert!(deputy.clones().is_empty());
}

#[test]
fn wrong_files_and_failed_models_never_look_like_a_sound_port() {
    let failing = ScriptedModel::new(|_| Some(Reply::error(400, "no credit")));
    let deputy = with_files(
        &failing.settings(),
        &[
            ("a.py", PYTHON),
            ("b.js", SCRIPT),
            ("c.py", PYTHON),
            ("d.cob", "x"),
            ("e.js", " \n"),
        ],
    );
    for (target, code, said) in [
        ("none.js", 2, "Check the path"),
        ("c.py", 2, "both files are in python"),
        ("d.cob", 2, "extension"),
        ("e.js", 2, "empty"),
        (".", 2, "folder"),
        ("b.js", 3, "Review failed"),
    ] {
        let run = deputy.run(&["port", "a.py", target]);
        assert_eq!(run.code, code, "{run:?}");
        assert_has(run.stdout + &run.stderr, said);
    }
    assert_eq!(
        with_files("", &[("a.py", PYTHON), ("b.js", SCRIPT)])
            .run(&["port", "a.py", "b.js", "--format", "json"])
            .json()["outcome"],
        "partial"
    );
}

#[test]
fn a_long_port_is_compared_whole_in_parts_and_batches_that_fit_the_window() {
    let many = |code: &str| {
        (0..120)
            .map(|n| code.replace("owest", &format!("owest{n}x")))
            .collect::<String>()
    };
    let model = ScriptedModel::new(|_| None);
    let run = with_files(
        &format!("{}context_window = 16000", model.settings()),
        &[("a.py", &many(PYTHON)), ("b.js", &many(SCRIPT))],
    )
    .run(&["port", "a.py", "b.js"]);
    let calls = model.calls_to("port/review");
    let pairs: String = calls
        .iter()
        .map(|call| call.prompt.split_once("# The pairs").unwrap().1)
        .collect();
    assert_eq!(
        (run.code, pairs.matches("prices.sort();").count()),
        (0, 120),
        "{run:?}"
    );
    assert!(
        calls.len() < 30 && calls.iter().all(|call| call.tokens < 14_000),
        "{}",
        calls.len()
    );
}

#[test]
fn a_port_is_noticed_whether_its_source_stays_or_goes_and_other_changes_pay_nothing() {
    let (renamed, client) = (
        SCRIPT.replace("lowestPrices", "cheapest"),
        "function lowestPrices(prices, count) {\n  return post('/lowest', { prices, count });\n}\n",
    );
    let grown = format!("const one = 1;\n{SCRIPT}");
    for (added, removes_source, is_port) in [
        (("web/target.js", SCRIPT), false, true),
        (("web/target.js", SCRIPT), true, true),
        (("old.js", &grown), false, true),
        (("shop.go", GO), false, true),
        (
            (
                "web/shop.js",
                &renamed.replace("  return", "  audit(log);\n  return"),
            ),
            true,
            true,
        ),
        (("web/client.js", client), false, false),
        (("other.py", PYTHON), false, false),
    ] {
        let repo = Repo::changing(
            &[("shop.py", PYTHON), ("old.js", "const one = 1;\n")],
            &[added],
        );
        if removes_source {
            repo.git(&["rm", "-q", "shop.py"]);
        }
        let model = model();
        let report = Deputy::new(&model.settings()).review(&repo).json();
        assert_eq!(
            (
                model
                    .calls()
                    .iter()
                    .any(|call| call.step.starts_with("port/")),
                &report["outcome"]
            ),
            (is_port, &json!("complete")),
            "{added:?}"
        );
        assert_eq!(model.calls_to("error/review").len(), 1);
    }
}

#[test]
fn a_pair_can_be_named_in_a_comment_and_its_finding_is_posted_once() {
    let repo = Repo::changing(
        &[("shop.py", "def f(a):\n    a.sort()\n")],
        &[("target.js", SCRIPT)],
    );
    let scene = Scene::with(Kind::GitHubApp, repo, model(), "");
    scene.happen("opened");
    assert!(scene.model.calls_to("port/map").is_empty());
    assert_has(
        scene.ask("author", None, "#dd port").unwrap(),
        "SOURCE TARGET",
    );
    assert_has(
        scene
            .ask("stranger", None, "#dd port shop.py target.js")
            .unwrap(),
        "write access",
    );
    scene.ask("author", None, "#dd port gone.py target.js");
    assert_has(scene.forge.summary(), "`gone.py` was not compared");
    for _ in 0..2 {
        scene.ask("author", None, "#dd port shop.py to target.js");
    }
    assert_eq!(scene.anchors(), ["target.js:2"]);
    for part in [FAULT, "`shop.py:2`: `a.sort()`", "```suggestion"] {
        assert_has(&scene.forge.inline()[0].body, part);
    }
}

#[test]
fn imported_reference_text_and_notes_reach_the_port_agent_and_the_documentation_search() {
    let model = ScriptedModel::new(|call| {
        (call.step == "error/review" && call.earlier == 0).then(|| {
            Reply::Tools(
                ["array slice", "str.replace"]
                    .map(|query| ("search_docs", json!({ "query": query }).to_string()))
                    .into(),
            )
        })
    });
    let notes = "languages = ['python', 'go']\n[[note]]\ntext = 'Slices share memory.'\npython.names = ['slice']\ngo.names = ['slice']\n";
    let declarations =
        "interface Array<T> {\n    /** Copies a stretch. */\n    slice(a: number): T[];\n}\n";
    let deputy = with_files(
        &model.settings(),
        &[
            ("lib/lib.d.ts", declarations),
            ("go.toml", notes),
            ("bad.toml", &notes.replace("go.names", "rust.names")),
            ("a.py", PYTHON),
            ("b.js", SCRIPT),
            ("c.go", GO),
        ],
    );
    assert_has(
        deputy.run(&["docs", "import", "lib", "go.toml"]).stdout,
        "Imported 1 description from lib",
    );
    for (path, said) in [
        ("a.py", "describes no API"),
        ("bad.toml", "note 1 needs"),
        ("none", "Check the path"),
    ] {
        let run = deputy.run(&["docs", "import", path]);
        assert_eq!(run.code, 2);
        assert_has(run.stderr, said);
    }
    for (target, known, unknown) in [
        (
            "b.js",
            "Array.prototype.slice: slice(a: number): T[]; Copies a stretch.",
            "share memory",
        ),
        ("c.go", "Slices share memory.", "JavaScript"),
    ] {
        deputy.run(&["port", "a.py", target]);
        let prompt = model.calls_to("port/review").pop().unwrap().prompt;
        assert_has(&prompt, known);
        assert_lacks(&prompt, unknown);
    }
    deputy.review(&editing(&[5]));
    let asked = model.calls_to("error/review").pop().unwrap();
    assert_has(asked.tool_results()[0], "Copies a stretch.");
    assert_has(asked.tool_results()[1], "only the first match");
}

#[test]
fn an_evaluation_rewards_the_right_line_and_shows_up_a_reviewer_who_flags_everything() {
    let repo = Repo::with(&[
        ("one/source.py", PYTHON),
        ("one/target.js", SCRIPT),
        (
            "one/target.fixed.js",
            &SCRIPT.replace("sort()", "sort((a, b) => a - b)"),
        ),
    ]);
    let case = json!({ "id": "one", "repo": repo.path().file_name().unwrap().to_str(), "commit": "main", "dir": "one", "mistakes": [{ "line": 2, "end_line": 2 }, { "line": 6, "end_line": 6 }] });
    let scores = |model: ScriptedModel, variant: &str| {
        let run = with_files(&model.settings(), &[("cases.jsonl", &case.to_string())]).run(&[
            "eval",
            "cases.jsonl",
            "--repos",
            repo.path().parent().unwrap().to_str().unwrap(),
            "--variants",
            variant,
            "--format",
            "json",
        ]);
        assert!(
            model
                .calls()
                .iter()
                .all(|call| !call.prompt.contains("target.fixed"))
        );
        let scores = run.json()["variants"][0].clone();
        (
            run.code,
            ["mistakes_found", "lines_flagged", "corrected_with_alarms"]
                .map(|name| format!("{}/{}", scores[name]["count"], scores[name]["of"]))
                .join(" "),
        )
    };
    assert_eq!(scores(model(), "full"), (0, "1/2 1/7 0/1".into()));
    assert_eq!(
        scores(
            ScriptedModel::new(|_| Some(Reply::findings(&[
                comment("target.js", 1, "All wrong.").with("end_line", 7)
            ]))),
            "baseline"
        ),
        (0, "2/2 7/7 1/1".into())
    );
    assert_eq!(
        scores(
            ScriptedModel::new(|_| Some(Reply::error(400, "down"))),
            "full"
        ),
        (3, "0/0 0/0 0/0".into())
    );
}
