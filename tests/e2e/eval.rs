use deputy_testkit::Repo;
use deputy_testkit::model::{Call, Reply, ScriptedModel, comment};
use serde_json::{Value, json};

use crate::harness::{Deputy, Run, assert_has, assert_lacks, each};

const TOTAL: &str = "def total(items):\n    return sum(items)\n";

struct History {
    repo: Repo,
    culprit: String,
    clean: String,
}

/// A clean change, a bug, its fix, and two fixes that make no case.
fn history() -> History {
    let repo = Repo::with(&[("shop.py", TOTAL), ("old.py", "first = 1\n")]);
    let constants: String = (1..=10)
        .map(|n| format!("LIMIT_{n} = {n} * 100\n"))
        .collect();
    let clean = repo.commit("Add limits", &[("limits.py", &constants)]);
    let last = |index: &str| format!("{TOTAL}\n\ndef last(items):\n    return items[{index}]\n");
    let culprit = repo.commit(
        "Add last\n\nSigned-off-by: test",
        &[("shop.py", &last("len(items)"))],
    );
    repo.commit(
        "Fix the overrun in last",
        &[("shop.py", &last("-1")), ("AGENTS.md", "LATER_WISDOM\n")],
    );
    repo.commit("Fix a typo", &[("limits_note.py", "note = 1\n")]);
    repo.write("old.py", "first = 2\n");
    repo.git(&["add", "--all"]);
    // Long enough after for the clean change to have stood its time.
    let late = std::process::Command::new("git")
        .current_dir(repo.path())
        .env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-qm",
            "Fix what was always so",
        ])
        .status();
    assert!(late.unwrap().success());
    History {
        repo,
        culprit,
        clean,
    }
}

fn mine(deputy: &Deputy, repo: &Repo, more: &[&str]) -> Run {
    deputy.run(
        &[
            &["eval", "mine", "--repo", repo.path().to_str().unwrap()],
            more,
        ]
        .concat(),
    )
}

fn lines(run: &Run) -> Vec<Value> {
    run.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn evaluate(deputy: &Deputy, repo: &Repo, cases: &str, more: &[&str]) -> Run {
    std::fs::write(deputy.path("cases.jsonl"), cases).unwrap();
    deputy.run(
        &[
            &[
                "eval",
                "cases.jsonl",
                "--repos",
                repo.path().parent().unwrap().to_str().unwrap(),
            ],
            more,
        ]
        .concat(),
    )
}

/// Finds the bug, unsure of a second true point, and wrong about a third.
fn reviewer(call: &Call) -> Option<Reply> {
    match call.step.as_str() {
        _ if !call.prompt.contains("Add last") => None,
        "error/reflect" | "plain" => Some(Reply::findings(&[
            comment("shop.py", 6, "Overruns."),
            comment("shop.py", 5, "Empty lists fail.").with("confidence_score", 0.3),
            comment("shop.py", 2, "Invented."),
        ])),
        "verify" => Some(Reply::Text(format!(
            "<review><comments>{}</comments></review>",
            call.shown_comments()
                .into_iter()
                .filter(|shown| !shown.contains("Invented"))
                .collect::<String>()
        ))),
        "judge" => Some(Reply::text(
            "1: false | no\n2: useful | yes\n3: known 1 | it is",
        )),
        _ => None,
    }
}

#[test]
fn mining_blames_the_fix_and_adds_a_clean_control() {
    let History {
        repo,
        culprit,
        clean,
    } = history();
    let cases = lines(&mine(&Deputy::new(""), &repo, &[]));
    assert_eq!(each(&json!(cases), "head"), [culprit, clean]);
    let fault = &cases[0]["expected"][0];
    assert_eq!(
        (&fault["path"], &fault["line"]),
        (&json!("shop.py"), &json!(6))
    );
    assert_has(&fault["text"], "+    return items[-1]");
    assert_eq!(
        (&cases[0]["description"], &cases[1]["expected"]),
        (&json!(""), &json!([]))
    );
}

#[test]
fn screening_keeps_only_what_the_judge_calls_fair() {
    let history = history();
    for (answer, kept) in [("KEEP: It overruns.", 2), ("DROP: a new requirement", 1)] {
        let model = ScriptedModel::new(move |_| Some(Reply::text(answer)));
        let run = mine(
            &Deputy::new(&model.settings()),
            &history.repo,
            &["--screen"],
        );
        assert_eq!(
            (lines(&run).len(), run.stdout.contains("It overruns.")),
            (kept, kept == 2)
        );
    }
}

#[test]
fn the_engine_is_scored_beside_the_baseline_and_sees_nothing_later() {
    let (history, model) = (history(), ScriptedModel::new(reviewer));
    let deputy = Deputy::new(&format!(
        "{}prices = {{ input = 1, output = 5 }}",
        model.settings()
    ));
    let cases = mine(&deputy, &history.repo, &[]).stdout;
    let results = evaluate(
        &deputy,
        &history.repo,
        &cases,
        &["--variants", "full,baseline", "--format", "json"],
    )
    .json();
    let [full, baseline] = [0, 1].map(|at| &results["variants"][at]["scores"]);
    assert_eq!(
        (&full["recall"]["value"], &full["true_share"]["value"]),
        (&json!(1.0), &json!(1.0))
    );
    assert_eq!(
        (
            &full["counts"]["comments"],
            &full["counts"]["clean_cases_silent"]
        ),
        (&json!(1), &json!(1))
    );
    assert_eq!(full["by_threshold"]["0.00"]["counts"]["useful"], 1);
    assert_eq!(full["without_verifier"]["counts"]["false"], 1);
    assert!(full["cost_per_case"]["value"].as_f64() > baseline["cost_per_case"]["value"].as_f64());
    assert_eq!(
        (
            &baseline["counts"]["comments"],
            &baseline["counts"]["false"]
        ),
        (&json!(3), &json!(1))
    );

    for call in model.calls().iter().filter(|call| call.step != "judge") {
        for later in ["LATER_WISDOM", "items[-1]", "the overrun"] {
            assert_lacks(&call.prompt, later);
        }
    }
    assert!(model.calls_to("plain")[0].tool_names().is_empty());
    assert!(
        model.calls_to("judge")[0]
            .tool_names()
            .contains(&"read_file")
    );
    assert_has(
        evaluate(&deputy, &history.repo, &cases, &[]).stdout,
        "1/1  100% (21-100)",
    );
}

#[test]
fn a_failed_case_is_not_scored_and_a_later_run_pays_only_for_what_is_missing() {
    let history = history();
    let model = ScriptedModel::new(|call| {
        if call.step == "judge" && call.earlier < 2 {
            Some(Reply::text("All fine!"))
        } else {
            reviewer(call)
        }
    });
    let deputy = Deputy::new(&model.settings());
    let cases = mine(&deputy, &history.repo, &[]).stdout;
    let first = evaluate(&deputy, &history.repo, &cases, &[]);
    assert_eq!(first.code, 3);
    assert_has(&first.stdout, "1 of 2");
    assert_has(&first.stdout, "The judge failed");

    let calls = model.calls().len();
    assert_eq!(evaluate(&deputy, &history.repo, &cases, &[]).code, 0);
    let lowered = deputy.env("DEPUTY_AGENTS__ERROR__THRESHOLD", "0.2");
    let results = evaluate(&lowered, &history.repo, &cases, &["--format", "json"]).json();
    assert_eq!(results["variants"][0]["scores"]["counts"]["comments"], 2);
    assert_eq!(model.calls().len(), calls + 1);
    evaluate(&lowered, &history.repo, &cases, &["--fresh"]);
    assert!(model.calls().len() >= 2 * calls - 1);
}

#[test]
fn each_variant_switches_its_stage_off() {
    let repo = Repo::changing(
        &[
            ("shop.py", TOTAL),
            (
                "use.py",
                "from shop import total\n\ndef bill(cart):\n    return total(cart)\n",
            ),
        ],
        &[("shop.py", &TOTAL.replace("sum", "max"))],
    );
    let case = json!({ "id": "a", "repo": repo.path().file_name().unwrap().to_str(), "base": "main", "head": "change", "expected": [] }).to_string();
    let stages = |variant: &str| {
        let model = ScriptedModel::new(|call| match call.step.as_str() {
            "error/review" | "error/reflect" => {
                Some(Reply::findings(&[comment("shop.py", 2, "Wrong.")]))
            }
            "judge" => Some(Reply::text("1: useful")),
            _ => Some(Reply::findings(&[])),
        });
        assert_eq!(
            evaluate(
                &Deputy::new(&model.settings()),
                &repo,
                &case,
                &["--variants", variant]
            )
            .code,
            0
        );
        let first = model.calls_to("error/review").remove(0);
        [
            first.prompt.contains("def bill"),
            !first.tool_names().is_empty(),
            !model.calls_to("error/reflect").is_empty(),
            !model.calls_to("verify").is_empty(),
        ]
    };
    assert_eq!(stages("full"), [true; 4]);
    for (off, variant) in ["no-context", "no-tools", "no-reflection", "no-verifier"]
        .into_iter()
        .enumerate()
    {
        assert_eq!(
            stages(variant),
            std::array::from_fn(|stage| stage != off),
            "{variant}"
        );
    }
}

#[test]
fn a_reversed_fix_is_a_case_that_does_not_give_itself_away() {
    let (history, model) = (history(), ScriptedModel::new(|_| None));
    let case = json!({ "id": "a", "repo": history.repo.path().file_name().unwrap().to_str(), "fix": "HEAD~2", "tag": "bug" }).to_string();
    let results = evaluate(
        &Deputy::new(&model.settings()),
        &history.repo,
        &case,
        &["--format", "json"],
    )
    .json();
    assert_eq!(results["variants"][0]["scores"]["recall"]["value"], 0.0);
    let prompt = &model.calls_to("error/review")[0].prompt;
    assert_has(prompt, "+     return items[len(items)]");
    assert_lacks(prompt, "overrun");
}

#[test]
fn wrong_cases_are_named_before_any_model_is_paid() {
    let (history, model) = (history(), ScriptedModel::new(|_| None));
    let deputy = Deputy::new(&model.settings());
    let good = mine(&deputy, &history.repo, &[]).stdout;
    for (cases, said) in [
        (format!("{good}{{oops"), "line 3 is not a case"),
        (format!("{good}{good}"), "repeats the id"),
        (
            format!(r#"{good}{{"id":"x","repo":"a/b","base":"1","head":"2"}}"#),
            "line 3 has no `expected`",
        ),
        (
            format!(
                r#"{good}{{"id":"x","repo":"no/such-repository","base":"1","head":"2","expected":[]}}"#
            ),
            "case x: there is no copy of no/such-repository",
        ),
        (
            good.replace(&history.clean, "0123456789"),
            "is not a commit",
        ),
        (String::new(), "holds no case"),
    ] {
        let run = evaluate(&deputy, &history.repo, &cases, &[]);
        assert_eq!(run.code, 2);
        assert_has(run.stderr, said);
    }
    assert!(model.calls().is_empty());
    assert_has(
        evaluate(&Deputy::new(""), &history.repo, &good, &[]).stderr,
        "needs a model",
    );
}
