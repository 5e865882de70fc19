use deputy_testkit::model::{Reply, ScriptedModel};

use crate::harness::*;

#[test]
fn every_provider_carries_a_conversation_with_tools() {
    for (settings, path) in [
        ("provider = 'anthropic'", "/v1/messages"),
        ("provider = 'openai'", "/v1/responses"),
        ("provider = 'openai'\napi = 'chat'", "/v1/chat/completions"),
        ("provider = 'azure'", "/openai/v1/responses"),
        (
            "provider = 'azure'\napi_version = '2024-10-21'",
            "/openai/deployments/reasoner/chat/completions",
        ),
        ("provider = 'ollama'", "/api/chat"),
        ("", "/v1/chat/completions"),
    ] {
        let model =
            ScriptedModel::new(
                |call| match (call.step.as_str(), call.tool_results().len()) {
                    ("error/review", 0 | 2) => Some(Reply::Tools(vec![
                        ("read_file", r#"{"path": "other.py"}"#.into()),
                        ("grep", "{broken".into()),
                    ])),
                    _ => one_finding(call),
                },
            );
        let report = Deputy::new(&format!(
            "{}temperature = 0\nmax_retries = 0\n{settings}",
            model.settings().replace("scripted", "reasoner")
        ))
        .review(&editing(&[5]))
        .json();
        assert_eq!(
            (&report["outcome"], each(&report["findings"], "line")),
            (&"complete".into(), vec![5.into()]),
            "{settings}: {report:#}"
        );
        let last = model.calls_to("error/reflect").pop().unwrap();
        assert_eq!((last.path.as_str(), last.tool_results().len()), (path, 4));
        assert_has(last.tool_results()[2], "2 | two = 2");
        assert_eq!(
            last.body["prompt_cache_key"].is_string(),
            settings.contains("openai") || settings.contains("azure")
        );
        assert_eq!(last.body["store"] == false, path.ends_with("/responses"));
        assert_eq!(
            last.body["options"]["num_ctx"] == 16_384,
            path == "/api/chat"
        );
    }
}

#[test]
fn only_the_first_call_pays_for_the_shared_prefix() {
    for provider in ["anthropic", "openai", "openai-compatible"] {
        let model = ScriptedModel::new(one_finding);
        let all: Vec<u32> = (1..=200).collect();
        let report = Deputy::new(&format!("{}provider = '{provider}'", model.settings()))
            .review(&editing(&all))
            .json();
        let calls = model.calls();
        assert!(
            calls[1..].iter().all(|call| call.cached_tokens > 3000),
            "{provider}"
        );
        assert!(calls.iter().any(|call| call.in_flight > 1));
        assert_eq!(
            report["usage"]["cached_input_tokens"],
            calls.iter().map(|call| call.cached_tokens).sum::<usize>()
        );
    }
}

#[test]
fn the_fallback_model_takes_over_and_is_named() {
    let (down, spare) = (
        ScriptedModel::new(|_| Some(Reply::error(529, "overloaded"))),
        ScriptedModel::new(one_finding),
    );
    let run = review(
        &down,
        &format!(
            "max_retries = 0\n{}provider = 'anthropic'",
            spare
                .settings()
                .replace("default", "fallback")
                .replace("scripted", "spare")
        ),
    );
    assert_eq!(
        (
            run.code,
            &run.json()["outcome"],
            each(&run.json()["findings"], "line")
        ),
        (0, &"complete".into(), vec![5.into()])
    );
    assert_has(
        &run.json()["warnings"],
        "The fallback model spare stood in for scripted",
    );
    assert!(down.calls_to("error/reflect").is_empty());
}

#[test]
fn concurrent_calls_are_limited() {
    let model = ScriptedModel::new(one_finding);
    assert_eq!(
        review(&model, "max_concurrent_calls = 2").json()["outcome"],
        "complete"
    );
    assert!(model.calls().iter().all(|call| call.in_flight <= 2));
}
