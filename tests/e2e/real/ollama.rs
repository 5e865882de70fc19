use super::service;
use crate::harness::*;

/// A model this small tests the protocol and the handling of bad answers, not review quality.
#[test]
fn a_review_through_ollama_says_honestly_what_came_of_it() {
    for (provider, path) in [("ollama", ""), ("openai-compatible", "/v1")] {
        let agents = [
            "security",
            "business",
            "performance",
            "maintainability",
            "communication",
            "consistency",
        ]
        .map(|agent| format!("{agent}.enabled = false\n"))
        .concat();
        let model = format!(
            "provider = '{provider}'\nbase_url = '{}{path}'\nmodel = 'small'\ncontext_window = 4096\nmax_output_tokens = 48\ntemperature = 0",
            service("OLLAMA_URL")
        );
        let deputy = Deputy::new(&format!("[models.default]\n{model}\n[agents]\n{agents}"));
        assert_eq!(deputy.run(&["doctor"]).code, 0);

        // One review is enough: each takes minutes on two cores.
        if provider != "ollama" {
            continue;
        }
        let run = deputy.review(&editing(&[5]));
        let report = run.json();
        assert!(
            report["usage"]["calls"].as_u64() >= Some(3)
                && report["usage"]["input_tokens"].as_u64() > Some(1000),
            "{report:#}"
        );
        // Forty-eight tokens cannot hold a finding.
        assert_eq!(
            (run.code, &report["outcome"]),
            (3, &"failed".into()),
            "{report:#}"
        );
        assert_has(&report["warnings"][0], "failed: its answer");
    }
}
