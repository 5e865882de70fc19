use deputy_testkit::Repo;
use deputy_testkit::model::{Reply, ScriptedModel, comment};

use crate::harness::*;

fn shop() -> Repo {
    Repo::with(&[
        (
            "src/db.py",
            "def find(name):\n    return run('select ' + name)\n",
        ),
        ("src/colours.py", "blue = 1\n"),
        ("tools/x.py", "x = 1\n"),
    ])
}

fn planning(plan: &'static str) -> ScriptedModel {
    ScriptedModel::new(move |call| match call.step.as_str() {
        "plan" => Some(Reply::text(plan)),
        "security/reflect" => Some(Reply::findings(&[comment("src/db.py", 2, "Injection.")])),
        _ => None,
    })
}

const AUDIT: [&str; 5] = ["review", "--paths", "src/**", "--focus", "SQL injection"];

#[test]
fn a_plan_chooses_the_files_agents_and_kinds_of_bug() {
    let model = planning(
        "<plan><files>src/db.py\ntools/x.py</files><agents>security</agents><bugs>queries joined from strings</bugs></plan>",
    );
    let report = Deputy::new(&model.settings()).on(&shop(), &AUDIT).json();
    assert_eq!(
        (&report["outcome"], each(&report["findings"], "line")),
        (&"complete".into(), vec![2.into()])
    );
    assert_eq!(
        [
            each(&report["files"], "path"),
            each(&report["files"], "status")
        ],
        [["src/colours.py", "src/db.py"], ["skipped", "reviewed"]]
    );
    assert_eq!(agents_called(&model), ["security"]);
    for expected in [
        "# An audit",
        "> SQL injection",
        "> queries joined from strings",
        "2 +     return run(",
    ] {
        assert_has(&model.calls_to("security/review")[0].prompt, expected);
    }
}

#[test]
fn without_a_usable_plan_everything_is_examined() {
    let model = planning("I would look at the database.");
    let report = Deputy::new(&model.settings()).on(&shop(), &AUDIT).json();
    assert_eq!(
        (
            each(&report["files"], "status"),
            agents_called(&model).len()
        ),
        (vec!["reviewed".into(); 2], 7)
    );
    assert_has(&report["warnings"], "all were examined");
}

#[test]
fn paths_that_match_nothing_are_a_wrong_call() {
    let run = Deputy::new("").on(&shop(), &["review", "--paths", "scr/**"]);
    assert_eq!(run.code, 2);
    assert_has(run.stderr, "no file matches --paths");
}

#[test]
fn with_a_base_paths_narrow_the_change() {
    let repo = Repo::changing(
        &[("a.py", "a = 1\n"), ("c.py", "c = 1\n")],
        &[("a.py", "a = 2\n"), ("b.py", "b = 1\n")],
    );
    assert_eq!(
        each(
            &Deputy::new("")
                .on(
                    &repo,
                    &["review", "--base", "main", "--paths", "a.py", "c.py"]
                )
                .json()["files"],
            "path"
        ),
        ["a.py"]
    );
}
