use deputy_testkit::forge::{Fault, Kind};
use deputy_testkit::model::{Reply, ScriptedModel, comment};
use deputy_testkit::{Repo, request};

use crate::harness::*;

fn module(number: usize, lines: usize) -> String {
    (0..lines)
        .map(|line| format!("m{number}_{line} = {line}\n"))
        .collect()
}

fn adding(files: usize, lines: usize) -> Repo {
    let repo = Repo::with(&[("README.md", "Shop\n")]);
    repo.branch("change");
    (0..files).for_each(|number| {
        repo.write(
            &format!("src/p{}/m{number}.py", number % 9),
            module(number, lines),
        )
    });
    repo.commit("Add", &[]);
    repo
}

#[test]
fn a_change_beyond_the_forges_limits_is_reviewed_whole() {
    for (files, lines) in [(180, 89), (301, 67)] {
        let scene = Scene::with(
            Kind::GitHubApp,
            adding(files, lines),
            ScriptedModel::new(|_| None),
            "",
        );
        let report = scene.report(&scene.happen("opened"));
        assert_eq!(
            (&report["outcome"], &report["summary"]["changed_lines"]),
            (&"complete".into(), &(files * lines).into())
        );
        assert_eq!(each(&report["files"], "status"), vec!["reviewed"; files]);
        for agent in agents_called(&scene.model) {
            let calls = scene.model.calls_to(&format!("{agent}/review"));
            assert!(calls.len() > 1);
            assert_eq!(
                calls
                    .iter()
                    .map(|call| call.prompt.matches(" + m").count())
                    .sum::<usize>(),
                files * lines
            );
        }
    }
}

#[test]
fn a_budget_goes_to_the_riskiest_files_and_the_rest_are_named() {
    let repo = adding(30, 100);
    repo.commit(
        "More",
        &[
            (
                "src/z/login.py",
                "from src.z.words import greeting\nok = password == given\n",
            ),
            ("src/z/words.py", "greeting = 1\n"),
            ("docs/a.md", &"Words.\n".repeat(900)),
        ],
    );
    let scene = Scene::with(
        Kind::Gitea,
        repo,
        ScriptedModel::new(|_| None),
        "[limits]\nreview_tokens = 150000",
    );
    let report = scene.report(&scene.happen("opened"));
    assert_eq!(
        (&report["outcome"], &report["failures"]),
        (&"partial".into(), &serde_json::json!([]))
    );
    assert!(
        scene
            .model
            .calls()
            .iter()
            .map(|call| call.tokens)
            .sum::<usize>()
            <= 150_000
    );
    let first = &scene.model.calls()[0].prompt;
    assert_has(first, "File: src/z/login.py");
    assert_has(first, "File: src/z/words.py");

    let (summary, seen) = (
        scene.forge.summary(),
        scene
            .model
            .calls()
            .into_iter()
            .map(|call| call.prompt)
            .collect::<String>(),
    );
    assert_has(&summary, "Review partial");
    assert_has(&summary, "the budget ran out");
    for path in each(&report["files"], "path")
        .iter()
        .map(|path| path.as_str().unwrap())
    {
        assert!(
            seen.contains(&format!("File: {path}"))
                || summary.contains(&format!("`{path}`: the budget ran out")),
            "{path}"
        );
    }
}

#[test]
fn a_huge_data_file_is_listed_and_the_bug_beside_it_reviewed() {
    let repo = editing(&[5]);
    repo.commit(
        "Data",
        &[("rows.json", &"[1, 2, 3, 4, 5],\n".repeat(1_050_000))],
    );
    let scene = Scene::with(Kind::GitHubApp, repo, ScriptedModel::new(one_finding), "");
    assert_eq!(scene.happen("opened")["outcome"], "complete");
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert_has(scene.forge.summary(), "`rows.json`: too large: 17.0 MB");
}

#[test]
fn a_summary_beyond_the_forges_limit_links_to_the_rest() {
    let long = format!("{}The very end.", "One more sentence.\n".repeat(3700));
    let scene = Scene::with(
        Kind::GitHubApp,
        editing(&[5]),
        ScriptedModel::new(move |call| (call.step == "summary").then(|| Reply::text(&long))),
        "[server]\npublic_url = 'https://deputy.example'",
    );
    scene.happen("opened");
    let summary = scene.forge.summary();
    let (_, link) = summary
        .split_once(
            "sentence.\n\n_This summary was cut to fit._ [Read the rest](https://deputy.example",
        )
        .unwrap();
    let url = format!("{}{}", scene.server.url, link.split_once(')').unwrap().0);
    assert!(deputy_testkit::page(&url).ends_with("The very end."));
    assert_eq!(request("GET", &format!("{url}00"), &[], "").0, 404);
}

#[test]
fn many_findings_are_capped_by_severity_and_a_rate_limit_is_waited_out() {
    for status in [403, 429] {
        let lines: Vec<u32> = (1..=65).map(|n| n * 3).collect();
        let findings: Vec<_> = lines
            .iter()
            .map(|&line| {
                comment("app.py", line, &format!("Fault {line}."))
                    .with("severity", if line > 165 { "high" } else { "low" })
            })
            .collect();
        let scene = Scene::new(Kind::GitHubApp, editing(&lines), &findings);
        scene.forge.fail(Fault {
            request: "POST /api/v3/repos/acme/shop/pulls/1/reviews".into(),
            status,
            times: 1,
            retry_after: Some(2),
            ..Fault::default()
        });
        scene.happen("opened");
        assert_eq!(
            scene
                .forge
                .inline()
                .iter()
                .map(|comment| comment.line as u32)
                .collect::<Vec<_>>(),
            lines[55..]
        );
        assert_has(scene.forge.summary(), "55 findings beyond the limit");
        let posts: Vec<_> = scene
            .forge
            .state()
            .requests
            .iter()
            .filter(|(request, _)| request.starts_with("POST") && request.ends_with("/reviews"))
            .map(|(_, at)| *at)
            .collect();
        assert!((posts[1] - posts[0]).as_secs() >= 2);
    }
}
