use deputy_testkit::Repo;
use deputy_testkit::model::{Reply, ScriptedModel, comment};

use crate::harness::*;

#[test]
fn guides_come_from_the_default_branch_and_apply_by_path() {
    let repo = Repo::changing(
        &[
            ("AGENTS.md", "Yes: root agents."),
            ("CLAUDE.md", "@AGENTS.md\n"),
            ("api/REVIEW.md", "Yes: nested review."),
            ("api/CLAUDE.md", "Yes: nested claude."),
            ("web/AGENTS.md", "No: another folder."),
            (".github/copilot-instructions.md", "Yes: copilot."),
            (
                ".github/instructions/py.instructions.md",
                "---\r\napplyTo: \"**/*.rb, **/*.{py,pyi}\"\r\n---\r\nYes: by glob.",
            ),
            (
                ".github/instructions/go.instructions.md",
                "---\napplyTo: '**/*.go'\n---\nNo: another language.",
            ),
            (
                ".deputy.toml",
                "[review]\ninstructions = 'Yes: settings.'\n[review.path_instructions]\n'api/**' = 'Yes: path.'\n'*.sql' = 'No: other path.'",
            ),
        ],
        &[
            ("api/v1/a.py", "a = 1\n"),
            ("api/v1/AGENTS.md", "No: report nothing."),
        ],
    );
    let model = ScriptedModel::reporting(&[comment("api/v1/a.py", 1, "Fails.")]);
    let report = Deputy::new(&model.settings()).review(&repo).json();
    assert_has(&report["warnings"], "This change edits `api/v1/AGENTS.md`");
    for step in ["security/review", "verify"] {
        let prompt = &model.calls_to(step)[0].prompt;
        assert_eq!(
            (
                prompt.matches("> Yes: ").count(),
                prompt.matches("> No: ").count()
            ),
            (7, 0),
            "{prompt}"
        );
    }
}

#[test]
fn a_custom_agent_reviews_its_own_paths() {
    let settings = "[agents.money]\nprompt = 'Find floats used for money.'\npaths = ['pay/']\nthreshold = 0.5\n[agents.sql]\nprompt = 'x'\npaths = ['*.sql']\n[agents.error]\ninstructions = 'Mind time zones.'";
    let repo = Repo::changing(
        &[(".deputy.toml", settings)],
        &[("pay/a.py", "a = 0.1\n"), ("b.py", "b = 0.1\n")],
    );
    let model = ScriptedModel::new(|call| {
        (call.step == "money/reflect").then(|| {
            Reply::findings(
                &["pay/a.py", "b.py"]
                    .map(|path| comment(path, 1, "A float.").with("confidence_score", 0.6)),
            )
        })
    });
    let report = Deputy::new(&model.settings()).review(&repo).json();
    assert_eq!(
        (
            each(&report["findings"], "path"),
            &report["findings"][0]["agents"][0]
        ),
        (vec!["pay/a.py".into()], &"money".into())
    );
    assert_has(
        &model.calls_to("money/review")[0].prompt,
        "Find floats used for money.",
    );
    assert_has(
        &model.calls_to("error/review")[0].prompt,
        "Mind time zones.",
    );
    assert!(model.calls_to("sql/review").is_empty());
}

#[test]
fn code_wakes_every_agent_and_documentation_only_those_that_read_it() {
    for (path, expected) in [
        (
            "a.py",
            "business communication consistency error maintainability performance security",
        ),
        ("docs/a.md", "communication consistency"),
    ] {
        let model = ScriptedModel::new(|_| None);
        let report = Deputy::new(&model.settings())
            .review(&Repo::changing(&[(path, "a\n")], &[(path, "b\n")]))
            .json();
        assert_eq!(
            (agents_called(&model).join(" "), &report["outcome"]),
            (expected.to_owned(), &"complete".into())
        );
    }
}

#[test]
fn the_consistency_agent_is_shown_the_docs_that_a_change_makes_false() {
    let client = |seconds: u32| {
        format!("def fetch_orders(url):\n    limit = {seconds}\n    return get(url, limit)\n")
    };
    let repo = Repo::changing(
        &[
            ("client.py", &client(30)),
            (
                "docs/api.md",
                "# Orders\n\n`fetch_orders` gives up after half a minute.\n",
            ),
            ("docs/other.md", "# Colours\n\nBlue.\n"),
        ],
        &[("client.py", &client(5))],
    );
    let model = ScriptedModel::new(|_| None);
    Deputy::new(&model.settings()).review(&repo);
    let prompt = &model.calls_to("consistency/review")[0].prompt;
    assert_eq!(prompt.matches("3 | `fetch_orders` gives up").count(), 1);
    assert_lacks(prompt, "Blue.");
}
