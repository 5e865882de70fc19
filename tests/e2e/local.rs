use deputy_testkit::Repo;
use deputy_testkit::model::{SUMMARY, ScriptedModel, comment};

use crate::harness::*;

#[test]
fn the_working_tree_is_compared_with_the_merge_base_and_left_as_it_was() {
    let repo = editing(&[5]);
    repo.git(&["checkout", "-q", "main"]);
    repo.commit("Move on", &[("later.py", "x = 1\n")]);
    repo.git(&["checkout", "-q", "change"]);
    repo.write("other.py", "one = 1\ntwo = 3\n");
    repo.write("new/untracked.py", "y = 1\n");
    repo.write(".git/info/exclude", "ignored.py");
    repo.write("ignored.py", "z = 1\n");
    let state = || {
        [
            repo.git(&["status", "--porcelain"]),
            repo.git(&["count-objects"]),
        ]
    };
    let before = state();

    let deputy = Deputy::new("");
    let from_subfolder = deputy.run(&[
        "review",
        "--format",
        "json",
        "--repo",
        repo.path().join("new").to_str().unwrap(),
    ]);
    assert_eq!(
        each(&from_subfolder.json()["files"], "path"),
        ["app.py", "new/untracked.py", "other.py"]
    );
    assert_eq!(
        each(
            &deputy
                .on(&repo, &["review", "--base", "main", "--head", "change"])
                .json()["files"],
            "path"
        ),
        ["app.py"]
    );
    assert_eq!(state(), before);
    assert!(deputy.clones().is_empty());
}

#[test]
fn text_goes_to_standard_output_and_progress_to_standard_error() {
    let model = ScriptedModel::reporting(&[
        comment("app.py", 5, "Fails \u{1b}[2Jbadly.").with("corrective_code", "value_5 = 5")
    ]);
    let repo = editing(&[5]);
    let arguments = ["review", "--repo", repo.path().to_str().unwrap()];
    let deputy = Deputy::new(&model.settings());
    let run = deputy.run(&arguments);
    assert!(run.stdout.starts_with(&format!("{SUMMARY}\n\napp.py:5 medium bug · confidence 0.95\n  Fails [2Jbadly.\n  + value_5 = 5\n\nReview complete: 1 finding.\n")), "{}", run.stdout);
    assert_has(run.stderr, "passes done");
    assert_has(
        deputy.env("CLICOLOR_FORCE", "1").run(&arguments).stdout,
        "\u{1b}[1mapp.py:5",
    );
}

#[test]
fn fail_on_sets_the_exit_status() {
    let model =
        ScriptedModel::reporting(&[comment("app.py", 5, "Fails.").with("severity", "high")]);
    let (deputy, repo) = (Deputy::new(&model.settings()), editing(&[5]));
    assert_eq!(
        ["critical", "high", "low"]
            .map(|severity| deputy.on(&repo, &["review", "--fail-on", severity]).code),
        [0, 1, 1]
    );
}

#[test]
fn an_empty_change_costs_no_model_call() {
    let model = ScriptedModel::new(|_| None);
    let run = Deputy::new(&model.settings()).review(&Repo::with(&[("a.py", "x = 1\n")]));
    assert_eq!(
        (run.code, &run.json()["outcome"], model.calls().len()),
        (0, &"complete".into(), 0)
    );
}

#[test]
fn a_wrong_call_names_the_cause_and_the_next_step() {
    let (deputy, repo) = (Deputy::new(""), editing(&[5]));
    for (run, expected) in [
        (deputy.run(&["review", "--repo", "tmp"]), "pass --repo DIR"),
        (
            deputy.on(&repo, &["review", "--base", "nope"]),
            "`nope` is not a commit",
        ),
        (
            deputy.on(&repo, &["review", "--head=--help"]),
            "is not a commit",
        ),
    ] {
        assert_eq!((run.code, run.stdout.as_str()), (2, ""));
        assert_has(run.stderr, expected);
    }
}
