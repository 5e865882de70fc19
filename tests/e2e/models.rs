use std::time::Duration;

use deputy_testkit::Repo;
use deputy_testkit::forge::Kind;
use deputy_testkit::model::{API_KEY, Reply, ScriptedModel, comment};

use crate::harness::*;

#[test]
fn a_model_that_always_fails_never_looks_like_a_clean_review() {
    for (reply, cause) in [
        (Reply::error(429, "slow down"), "429: slow down"),
        (Reply::error(500, "oops"), "500: oops"),
        (
            Reply::text("All good, no issues found."),
            "could not be read",
        ),
    ] {
        let scene = Scene::with(
            Kind::GitHubApp,
            editing(&[5]),
            ScriptedModel::new(move |_| Some(reply.clone())),
            "max_retries = 1",
        );
        assert_eq!(scene.happen("opened")["outcome"], "failed");
        assert_has(scene.forge.summary(), "Review failed");
        assert_has(scene.forge.summary(), cause);
        assert_lacks(scene.forge.summary(), "no issues found");
        assert_eq!(scene.forge.statuses(), ["in_progress", "failure"]);

        let run = scene.deputy.review(&scene.repo);
        assert_eq!(
            (run.code, each(&run.json()["files"], "status")),
            (3, vec!["failed".into()])
        );
    }
}

#[test]
fn one_failed_agent_is_named_and_the_others_are_posted() {
    let model = ScriptedModel::new(|call| {
        if call.step == "security/review" {
            Some(Reply::error(400, "no"))
        } else {
            one_finding(call)
        }
    });
    let scene = Scene::with(Kind::Gitea, editing(&[5]), model, "");
    assert_eq!(scene.happen("opened")["outcome"], "partial");
    assert_eq!(scene.anchors(), ["app.py:5"]);
    assert_has(scene.forge.summary(), "The security agent failed");
    assert_eq!(scene.forge.statuses(), ["pending", "warning"]);
    assert_eq!(scene.deputy.review(&scene.repo).code, 3);
}

#[test]
fn an_untidy_answer_is_read() {
    let finding = comment("app.py", 5, "If a < b && c, it fails.")
        .with("confidence_score", "85%")
        .with("corrective_code", "x = a < b & c");
    let answer = format!(
        "<think>Maybe <comments></comments>?</think>Here you go:\n```xml\n<review><comments>{finding}</comments></review>\n```\nBye."
    );
    let report = review(
        &ScriptedModel::new(move |call| {
            (call.step == "error/reflect").then(|| Reply::text(&answer))
        }),
        "",
    )
    .json();
    assert_eq!(report["outcome"], "complete");
    assert_eq!(
        (
            &report["findings"][0]["confidence"],
            &report["findings"][0]["corrective_code"]
        ),
        (&0.85.into(), &"x = a < b & c".into())
    );
}

#[test]
fn a_cut_off_answer_keeps_its_whole_findings_and_gets_one_more_try() {
    for (second_is_whole, outcome, lines) in
        [(true, "complete", vec![5, 40]), (false, "partial", vec![5])]
    {
        let model = ScriptedModel::new(move |call| match (call.step.as_str(), call.earlier) {
            ("error/reflect", 0) => Some(Reply::CutOff(format!(
                "<review><comments>{}<comment><description>And th",
                comment("app.py", 5, "Fails.")
            ))),
            ("error/reflect", _) if second_is_whole => {
                Some(Reply::findings(&[comment("app.py", 40, "Also wrong.")]))
            }
            ("error/reflect", _) => Some(Reply::CutOff(String::new())),
            _ => None,
        });
        let report = review(&model, "").json();
        assert_eq!(report["outcome"], outcome);
        assert_eq!(each(&report["findings"], "line"), lines);
        assert_eq!(model.calls_to("error/reflect").len(), 2);
    }
}

#[test]
fn a_first_pass_that_stays_empty_makes_the_review_partial() {
    let model = ScriptedModel::new(|call| {
        (call.step == "error/review").then(|| Reply::CutOff("<think>Let me see".into()))
    });
    let report = review(&model, "").json();
    assert_eq!(report["outcome"], "partial");
    assert_has(&report["warnings"][0], "max_output_tokens");
}

#[test]
fn retries_obey_retry_after() {
    let model = ScriptedModel::new(|call| {
        (call.step == "summary" && call.earlier == 0).then(|| Reply::Error {
            status: 429,
            message: "wait".into(),
            retry_after: Some(2),
        })
    });
    assert_eq!(review(&model, "").json()["outcome"], "complete");
    let calls = model.calls_to("summary");
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(2));
}

#[test]
fn a_model_that_hangs_times_out() {
    let model = ScriptedModel::new(|_| None);
    model.hold(true);
    assert_has(
        &review(&model, "timeout_secs = 1\nmax_retries = 0").json()["warnings"][0],
        "no answer in time",
    );
}

#[test]
fn refused_parameters_are_dropped_or_renamed() {
    let model = ScriptedModel::new(|call| {
        match ["max_tokens", "temperature"]
            .into_iter()
            .find(|name| call.body.get(name).is_some())
        {
            Some("max_tokens") => Some(Reply::error(
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            )),
            Some(name) => Some(Reply::error(400, &format!("Unsupported value: '{name}'"))),
            None => one_finding(call),
        }
    });
    assert_eq!(
        review(&model, "temperature = 0.2\nmax_retries = 0").json()["outcome"],
        "complete"
    );
    let reflections = model.calls_to("error/reflect");
    assert_eq!(
        (
            reflections.len(),
            &reflections[0].body["max_completion_tokens"]
        ),
        (1, &16_000.into())
    );
}

#[test]
fn each_provider_reviews_and_counts_its_tokens() {
    for (provider, path) in [
        ("anthropic", "/v1/messages"),
        ("openai", "/v1/responses"),
        ("azure", "/openai/v1/responses"),
        ("ollama", "/api/chat"),
    ] {
        let model = ScriptedModel::new(one_finding);
        let report = review(&model, &format!("provider = '{provider}'\ntemperature = 0")).json();
        assert_eq!(
            (&report["outcome"], each(&report["findings"], "line")),
            (&"complete".into(), vec![5.into()]),
            "{report:#}"
        );
        let mut answered = model.calls();
        answered.retain(|call| provider != "anthropic" || call.body.get("temperature").is_none());
        assert!(answered.iter().all(|call| call.path == path));
        assert_eq!(
            report["usage"]["input_tokens"],
            answered.iter().map(|call| call.tokens).sum::<usize>()
        );
    }
}

#[test]
fn a_vendors_key_alone_sets_up_a_model() {
    let model = ScriptedModel::new(one_finding);
    let deputy = Deputy::new("")
        .env("ANTHROPIC_API_KEY", API_KEY)
        .env("ANTHROPIC_BASE_URL", &model.url);
    assert_eq!(deputy.review(&editing(&[5])).json()["outcome"], "complete");
}

#[test]
fn a_role_can_have_its_own_model() {
    let model = ScriptedModel::new(|_| None);
    review(
        &model,
        "[models.summary]\nmodel = 'small'\n[models.security]\nmodel = 'careful'",
    );
    let names = ["summary", "security/reflect", "error/reflect"]
        .map(|step| model.calls_to(step)[0].body["model"].clone());
    assert_eq!(names, ["small", "careful", "scripted"]);
}

#[test]
fn a_small_window_is_never_overrun_and_sees_every_line() {
    let model = ScriptedModel::new(|_| None);
    let all: Vec<u32> = (1..=200).collect();
    let report = Deputy::new(&format!("{}context_window = 4096", model.settings()))
        .review(&editing(&all))
        .json();
    assert_eq!(report["outcome"], "complete");
    for call in model.calls() {
        assert!(
            call.prompt.len() / 4 + 2 * call.body["max_tokens"].as_u64().unwrap() as usize <= 4096,
            "{}",
            call.prompt
        );
    }
    let seen: String = model
        .calls_to("error/review")
        .into_iter()
        .map(|call| call.prompt)
        .collect();
    assert!(
        all.iter()
            .all(|n| seen.contains(&format!("{n} + value_{n} = changed({n})")))
    );
}

#[test]
fn prompts_state_the_date_and_give_each_agent_its_inputs() {
    let function = |rate: &str| {
        format!(
            "from tax import vat\n\ndef total(net):\n    far_above = 1\n{}    return net + vat({rate})\n",
            "    pass\n".repeat(9)
        )
    };
    let repo = Repo::changing(
        &[
            ("cart.py", &function("1")),
            ("tax.py", "def vat(amount):\n    return amount / 5\n"),
        ],
        &[("cart.py", &function("net"))],
    );
    let model = ScriptedModel::new(|_| None);
    Deputy::new(&model.settings()).review(&repo);

    for (agent, gets_code) in [
        ("error", true),
        ("performance", true),
        ("maintainability", true),
        ("business", true),
        ("security", false),
        ("communication", false),
    ] {
        let prompt = &model.calls_to(&format!("{agent}/review"))[0].prompt;
        for expected in [
            "Today is 20",
            "> Change",
            "4 |     far_above = 1",
            "14 -     return net + vat(1)\n14 +     return net + vat(net)",
        ] {
            assert_has(prompt, expected);
        }
        assert_eq!(
            prompt.contains("2 |     return amount / 5"),
            gets_code,
            "{agent}"
        );
        assert_has(
            &model.calls_to(&format!("{agent}/reflect"))[0].prompt,
            "My notes on the change.",
        );
    }
}

#[test]
fn with_no_model_the_review_is_partial_by_choice() {
    let run = Deputy::new("").review(&editing(&[5]));
    assert_eq!((run.code, &run.json()["outcome"]), (0, &"partial".into()));
    assert_has(&run.json()["warnings"][0], "No model is configured");
}
