use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::{Comment, Reply, ScriptedModel, comment};

use crate::harness::*;

fn two_findings(verdict: Reply) -> ScriptedModel {
    ScriptedModel::new(move |call| match call.step.as_str() {
        "error/reflect" => Some(Reply::findings(&[
            comment("app.py", 5, "Fails."),
            comment("app.py", 40, "Leaks."),
            comment("app.py", 6, "A guess.").with("confidence_score", 0.3),
        ])),
        "verify" => Some(verdict.clone()),
        _ => None,
    })
}

fn citing(evidence: &str) -> Comment {
    comment("app.py", 5, "Fails.").with("evidence", evidence)
}

#[test]
fn what_the_verifier_does_not_return_is_refuted() {
    let model = two_findings(Reply::Text(format!(
        "Rejected 2: it is closed below.\n<review><comments>{}</comments></review>",
        comment("app.py", 5, "In other words.")
    )));
    let report = review(&model, "").json();
    assert_eq!(
        (&report["outcome"], each(&report["findings"], "description")),
        (&"complete".into(), vec!["Fails.".into()])
    );
    assert_has(
        &report["dropped"],
        "refuted by the verifier: it is closed below.",
    );

    let [call] = &model.calls_to("verify")[..] else {
        panic!()
    };
    assert!(call.tool_names().contains(&"read_file"));
    assert_lacks(&call.prompt, "My notes on the change.");
    assert_lacks(&call.prompt, "A guess.");
}

#[test]
fn cited_lines_are_checked_and_linked() {
    for kind in [Kind::GitHubApp, Kind::Gitea] {
        let scene = Scene::with(
            kind,
            editing(&[5, 40]),
            two_findings(Reply::findings(&[citing(
                "see `other.py:1-2`, and other.py:90\nnowhere.py:1",
            )])),
            "",
        );
        scene.happen("opened");
        let body = &scene.forge.inline()[0].body;
        assert_has(body, "Evidence: [`other.py:1-2`](");
        assert_has(
            body,
            &format!("{}/other.py#L1)\n", scene.forge.state().head()),
        );
    }
    for (evidence, kept) in [
        ("nowhere.py:1\nother.py:3", 0),
        ("The call at http://127.0.0.1:1 takes 1:2.", 1),
    ] {
        let report = review(&two_findings(Reply::findings(&[citing(evidence)])), "").json();
        assert_eq!(
            each(&report["findings"], "evidence"),
            vec![serde_json::json!([]); kept]
        );
    }
}

#[test]
fn the_verifier_corrects_findings_but_adds_none() {
    let mended = comment("app.py", 40, "Leaks on errors only.")
        .with("id", 2)
        .with("severity", "low");
    let report = review(
        &two_findings(Reply::findings(&[mended, comment("other.py", 1, "Mine.")])),
        "",
    )
    .json();
    assert_eq!(
        [
            each(&report["findings"], "description"),
            each(&report["findings"], "severity")
        ],
        [["Leaks on errors only."], ["low"]]
    );
}

#[test]
fn a_verifier_that_fails_loses_nothing_and_is_named() {
    for verdict in [Reply::error(400, "no"), Reply::text("They all look wrong.")] {
        let run = review(&two_findings(verdict), "");
        assert_eq!(
            (
                run.code,
                &run.json()["outcome"],
                each(&run.json()["findings"], "line")
            ),
            (3, &"partial".into(), vec![5.into(), 40.into()])
        );
        assert_has(&run.json()["warnings"], "The verifier failed");
        assert_has(&run.json()["warnings"], "2 findings could not be verified");
    }
}

#[test]
fn a_claim_that_a_name_is_undefined_meets_its_definition() {
    let repo = Repo::changing(
        &[
            ("cart.py", "from tax import *\n"),
            ("tax.py", "def vat():\n    return 20\n"),
        ],
        &[("cart.py", "from tax import *\nrate = vat()\n")],
    );
    let model = ScriptedModel::new(|call| match call.step.as_str() {
        "security/reflect" => Some(Reply::findings(&[comment(
            "cart.py",
            2,
            "`vat` is undefined.",
        )])),
        "verify" if call.prompt.contains("1 | def vat():") => Some(Reply::findings(&[])),
        _ => None,
    });
    assert_eq!(
        each(
            &Deputy::new(&model.settings()).review(&repo).json()["dropped"],
            "stage"
        ),
        ["verify"]
    );
}

#[test]
fn the_verifier_can_have_its_own_model_or_be_switched_off() {
    let strict = ScriptedModel::new(|_| Some(Reply::findings(&[])));
    let own = strict.settings().replace("default", "verify");
    assert_eq!(
        each(
            &review(&ScriptedModel::new(one_finding), &own).json()["findings"],
            "line"
        )
        .len(),
        0
    );
    assert_eq!(
        each(
            &review(
                &ScriptedModel::new(one_finding),
                &format!("{own}[review]\nverify = false")
            )
            .json()["findings"],
            "line"
        ),
        [5]
    );
    assert_eq!(strict.calls().len(), 1);
}

#[test]
fn a_mistake_that_is_made_twice_is_one_comment_that_names_both_places() {
    let saying = |line: &str| {
        two_findings(Reply::Text(format!(
            "{line}\n<review><comments>{}</comments></review>",
            citing("app.py:5")
        )))
    };
    let scene = Scene::with(
        Kind::GitHubApp,
        editing(&[5, 40]),
        saying("Repeat 2 of 1"),
        "",
    );
    scene.happen("opened");
    let [posted] = &scene.forge.inline()[..] else {
        panic!()
    };
    assert_has(&posted.body, "The same mistake is at: [`app.py:40`](");

    let report = review(&saying("- `Repeat 2 of 1`"), "").json();
    assert_eq!(
        report["findings"][0]["also_at"],
        serde_json::json!([{ "path": "app.py", "line": 40, "end_line": 40 }])
    );
    assert_has(
        &report["dropped"],
        "the same mistake as the finding at app.py:5",
    );

    for senseless in [
        "Repeat 2 of 2",
        "Repeat 1 of 2",
        "Repeat 2 of 9",
        "Repeat 0 of 1",
    ] {
        let report = review(&saying(senseless), "").json();
        assert_eq!(
            each(&report["findings"], "also_at"),
            [serde_json::Value::Null],
            "{senseless}"
        );
    }
}
