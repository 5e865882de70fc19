#![no_main]

#[path = "../../crates/review/src/answer.rs"]
#[allow(dead_code)]
mod answer;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for finding in answer::parse(text).unwrap_or_default().findings {
        assert!(finding.line <= finding.end_line && (0.0..=1.0).contains(&finding.confidence));
        assert!(!finding.path.is_empty() && !finding.description.is_empty());
        assert!(
            finding
                .evidence
                .iter()
                .all(|cited| cited.line <= cited.end_line)
        );
    }
});
