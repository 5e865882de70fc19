use deputy_testkit::forge::Kind;
use deputy_testkit::model::ScriptedModel;

use crate::harness::*;

const PRICES: &str = "prices = { input = 2, cached_input = 0.2, output = 10 }\n";

#[test]
fn a_report_states_its_tokens_and_cost() {
    let scene = Scene::with(
        Kind::Gitea,
        editing(&[5]),
        ScriptedModel::new(one_finding),
        PRICES,
    );
    let report = scene.report(&scene.happen("opened"));
    let [input, cached, output, cost] = [
        "input_tokens",
        "cached_input_tokens",
        "output_tokens",
        "cost",
    ]
    .map(|field| report["usage"][field].as_f64().unwrap());
    assert!(
        cached > 0.0
            && (cost - ((input - cached) * 2.0 + cached * 0.2 + output * 10.0) / 1e6).abs() < 1e-9
    );
    assert_eq!(report["usage_by_step"]["verify"]["calls"], 1);
    assert_has(
        scene.forge.summary(),
        &format!("{input} tokens in ({cached} cached), {output} out, cost {cost:.3}"),
    );
}

#[test]
fn a_cap_that_pays_for_nothing_gives_a_partial_review_and_no_call() {
    for cap in ["review_tokens = 500", "review_cost = 0.001"] {
        let model = ScriptedModel::new(one_finding);
        let run = review(&model, &format!("{PRICES}[limits]\n{cap}"));
        assert_eq!(
            (run.code, &run.json()["outcome"], model.calls().len()),
            (0, &"partial".into(), 0)
        );
        assert_eq!(each(&run.json()["files"], "status"), ["skipped"]);
        assert_has(
            &run.json()["warnings"],
            &format!("limits.{}", cap.split(' ').next().unwrap()),
        );
    }
}

#[test]
fn a_cap_on_cost_needs_prices() {
    let run = review(&ScriptedModel::new(|_| None), "[limits]\nreview_cost = 1");
    assert_eq!(run.code, 2);
    assert_has(run.stderr, "models.default.prices");
}

#[test]
fn caps_on_a_pull_request_and_on_a_month_outlast_pushes_and_restarts() {
    for key in ["pull_request_tokens", "repository_month_tokens"] {
        let mut scene = Scene::with(
            Kind::GitHubApp,
            editing(&[5]),
            ScriptedModel::new(|_| None),
            &format!("[limits]\n{key} = 60000"),
        );
        assert_eq!(scene.happen("opened")["outcome"], "complete");
        scene.server.kill();
        scene.server = scene.deputy.serve();
        for line in [40, 80, 120] {
            scene.push(&[("app.py", &numbered(&[line]))]);
            scene.happen("synchronize");
        }
        assert_has(scene.forge.summary(), "Review partial");
        assert_has(scene.forge.summary(), key);
        assert!(
            scene
                .model
                .calls()
                .iter()
                .map(|call| call.tokens)
                .sum::<usize>()
                <= 60_000
        );
    }
}

#[test]
fn a_strangers_fork_has_a_lower_cap_than_a_members() {
    for (author, outcome) in [("author", "complete"), ("stranger", "partial")] {
        let scene = Scene::with(
            Kind::GitHubApp,
            editing(&[5]),
            ScriptedModel::new(|_| None),
            "[limits]\nfork_review_tokens = 500",
        );
        scene.forge.state().from_fork = true;
        scene.forge.state().author = author.to_owned();
        assert_eq!(scene.happen("opened")["outcome"], outcome);
    }
}
