use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::lookups::Lookup;
use deputy_testkit::model::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::harness::*;

/// The error agent makes these calls in its first turn.
fn calling(tools: &[(&'static str, Value)]) -> ScriptedModel {
    let reply = Reply::Tools(
        tools
            .iter()
            .map(|(name, arguments)| {
                (
                    *name,
                    arguments
                        .as_str()
                        .map_or(arguments.to_string(), str::to_owned),
                )
            })
            .collect(),
    );
    ScriptedModel::new(move |call| {
        (call.step == "error/review" && call.tool_results().is_empty()).then(|| reply.clone())
    })
}

fn results(model: &ScriptedModel) -> Vec<String> {
    model
        .calls_to("error/review")
        .pop()
        .unwrap()
        .tool_results()
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn shop() -> Repo {
    Repo::changing(
        &[
            ("cart.py", "def total():\n    return 1\n"),
            (
                "lib/tax.py",
                "def vat(amount):\n    assert (amount, 'needed')\n    return amount / 5\n",
            ),
            (
                "till.py",
                "from lib.tax import vat\n\ndef receipt():\n    return vat(10)\n",
            ),
            (
                "docs/refunds.md",
                "# Refunds\n\nA refund takes nine days.\n",
            ),
            (
                "keys.py",
                &format!("token = 'ghp_{}'\n", "aB3dE6gH9".repeat(4)),
            ),
            ("private/plan.py", "takeover = True\n"),
        ],
        &[("cart.py", "def total():\n    return 2\n")],
    )
}

#[test]
fn each_tool_answers_from_the_repository() {
    let cases = [
        (
            "read_file",
            json!({ "path": "lib/tax.py", "start_line": "3" }),
            "lib/tax.py (3 lines)\n3 |     return amount / 5",
        ),
        (
            "read_file",
            json!({ "path": "cart.py", "before": true }),
            "2 |     return 1",
        ),
        ("read_file", json!({ "path": "." }), "keys.py\nlib/\n"),
        (
            "grep",
            json!({ "pattern": "vat(", "path": "*.py" }),
            "till.py:4: return vat(10)",
        ),
        (
            "find_definition",
            json!({ "name": "vat" }),
            "lib/tax.py\n1 | def vat(amount):",
        ),
        (
            "find_references",
            json!({ "name": "vat" }),
            "4 |     return vat(10)",
        ),
        (
            "search_code",
            json!({ "query": "print a receipt" }),
            "3 | def receipt():",
        ),
        ("search_docs", json!({ "query": "refund" }), "nine days"),
        (
            "check_file",
            json!({ "path": "lib/tax.py" }),
            "lib/tax.py:2: This asserts a tuple",
        ),
    ];
    let model = calling(&cases.clone().map(|(name, arguments, _)| (name, arguments)));
    assert_eq!(
        Deputy::new(&model.settings()).review(&shop()).json()["outcome"],
        "complete"
    );
    let results = results(&model);
    assert_eq!(results.len(), cases.len());
    results
        .iter()
        .zip(cases)
        .for_each(|(result, (.., expected))| assert_has(result, expected));
}

#[test]
fn tools_reach_nothing_but_the_masked_files_of_the_repository() {
    let (repo, outside) = (shop(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&outside, "kept outside").unwrap();
    std::os::unix::fs::symlink(outside.path(), repo.path().join("link")).unwrap();
    let read = |path: &str| ("read_file", json!({ "path": path }));
    let model = calling(&[
        read(outside.path().to_str().unwrap()),
        read(&format!(
            "../{}",
            outside.path().file_name().unwrap().display()
        )),
        read("link"),
        read(".git/config"),
        read("private/plan.py"),
        ("read_file", json!("{\"path\": ")),
        ("run", json!({})),
        ("web_search", json!({ "query": "x" })),
        ("grep", json!({ "pattern": "takeover|aB3dE6|kept outside" })),
        read("keys.py"),
    ]);
    let report = Deputy::new(&format!(
        "{}[review]\nignore_paths = ['private/']",
        model.settings()
    ))
    .review(&repo)
    .json();
    assert_eq!(report["outcome"], "complete");
    let results = results(&model);
    assert!(
        results[..8]
            .iter()
            .all(|result| result.starts_with("Error: ")),
        "{results:#?}"
    );
    assert_eq!(results[8], "Nothing was found.");
    assert_has(&results[9], "[masked");
}

#[test]
fn a_model_that_never_stops_calling_is_stopped() {
    for (obeys, outcome) in [(true, "complete"), (false, "partial")] {
        let model = ScriptedModel::new(move |call| {
            let was_told = obeys && call.prompt.contains("No tool calls are left");
            (call.step == "error/review" && !was_told).then(|| {
                Reply::Tools(vec![(
                    "read_file",
                    json!({ "path": "other.py" }).to_string(),
                )])
            })
        });
        assert_eq!(
            review(&model, "[review]\nmax_tool_turns = 3").json()["outcome"],
            outcome
        );
        assert_eq!(
            results(&model)
                .iter()
                .filter(|result| result.contains("one = 1"))
                .count(),
            3
        );
    }
}

#[test]
fn tool_results_never_overrun_the_window() {
    let model = ScriptedModel::new(|call| {
        (call.step == "error/review" && !call.prompt.contains("No tool calls are left")).then(
            || {
                Reply::Tools(vec![
                    ("read_file", json!({ "path": "app.py" }).to_string());
                    8
                ])
            },
        )
    });
    assert_eq!(
        review(&model, "context_window = 16000").json()["outcome"],
        "complete"
    );
    assert!(
        model
            .calls()
            .iter()
            .all(|call| call.tokens + 2000 <= 16_000)
    );
    assert_has(&results(&model)[0], "value_150");
}

#[test]
fn a_model_without_tool_calls_still_reviews() {
    let model = ScriptedModel::new(|call| {
        if call.tool_names().is_empty() {
            one_finding(call)
        } else {
            Some(Reply::error(
                400,
                "\"auto\" tool choice requires --enable-auto-tool-choice",
            ))
        }
    });
    let report = review(&model, "max_retries = 0").json();
    assert_eq!(
        (&report["outcome"], each(&report["findings"], "line")),
        (&"complete".into(), vec![5.into()])
    );

    for setting in ["tools = false", "context_window = 8000"] {
        let model = ScriptedModel::new(one_finding);
        assert_eq!(review(&model, setting).json()["outcome"], "complete");
        assert!(
            model
                .calls()
                .iter()
                .all(|call| call.body.get("tools").is_none())
        );
    }
}

#[test]
fn web_search_needs_an_endpoint_and_is_never_for_forks() {
    for from_fork in [false, true] {
        let search = Lookup::searxng(true);
        let scene = Scene::with(
            Kind::GitHubApp,
            shop(),
            calling(&[("web_search", json!({ "query": "round & half" }))]),
            &format!("[web_search]\nurl = '{}'", search.url),
        );
        scene.forge.state().from_fork = from_fork;
        scene.happen("opened");
        assert_eq!(
            search.asked(),
            Vec::from_iter((!from_fork).then_some("round & half"))
        );
        assert_eq!(
            scene.model.calls()[0].tool_names().contains(&"web_search"),
            !from_fork
        );
        assert_has(
            &results(&scene.model)[0],
            if from_fork {
                "no such tool"
            } else {
                "> Halves go to the even side."
            },
        );
    }
    let report = review(
        &calling(&[("web_search", json!({ "query": "x" }))]),
        &format!("[web_search]\nurl = '{}'", Lookup::searxng(false).url),
    )
    .json();
    assert_has(&report["warnings"], "Add `json` to `search.formats`");
}
