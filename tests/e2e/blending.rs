use deputy_testkit::model::{Reply, ScriptedModel, comment};

use crate::harness::*;

#[test]
fn each_agent_has_its_own_threshold() {
    let model = ScriptedModel::new(|call| {
        let (line, confidence) = match call.step.strip_suffix("/reflect")? {
            "error" => (5, 0.65),
            "security" => (10, 0.64),
            "maintainability" => (15, 0.8),
            "communication" => (20, 0.85),
            "performance" => (25, 0.5),
            _ => return None,
        };
        Some(Reply::findings(&[
            comment("app.py", line, "Fails.").with("confidence_score", confidence)
        ]))
    });
    let deputy = Deputy::new(&format!(
        "{}[agents.performance]\nthreshold = 0.5",
        model.settings()
    ));
    let report = deputy.review(&editing(&[5, 10, 15, 20, 25])).json();
    assert_eq!(each(&report["findings"], "line"), [20, 5, 25]);
    assert_eq!(
        each(&report["dropped"], "reason"),
        [
            "confidence 0.64 is below the security agent's threshold of 0.65",
            "confidence 0.8 is below the maintainability agent's threshold of 0.85"
        ]
    );
}

#[test]
fn overlapping_findings_become_one_even_if_the_model_cannot_merge_them() {
    let merged = Reply::findings(&[comment("app.py", 5, "One text for both.")]);
    for (reply, description) in [
        (merged, "One text for both."),
        (
            Reply::error(400, "no"),
            "Lets anyone in.\n\nAlso: Divides by zero.",
        ),
        (
            Reply::findings(&[]),
            "Lets anyone in.\n\nAlso: Divides by zero.",
        ),
    ] {
        let model = ScriptedModel::new(move |call| match call.step.as_str() {
            "error/reflect" | "business/reflect" => {
                Some(Reply::findings(&[
                    comment("app.py", 4, "Divides by zero.").with("end_line", 6)
                ]))
            }
            "security/reflect" => Some(Reply::findings(&[
                comment("app.py", 5, "Lets anyone in.").with("severity", "critical")
            ])),
            "merge" => Some(reply.clone()),
            _ => None,
        });
        let report = Deputy::new(&model.settings()).review(&editing(&[5])).json();
        assert_eq!(each(&report["findings"], "description"), [description]);
        assert_eq!(
            report["findings"][0]["agents"],
            serde_json::json!(["security", "error", "business"])
        );
        assert_eq!(report["findings"][0]["severity"], "critical");
        assert_eq!(each(&report["dropped"], "stage"), ["duplicates", "merge"]);
    }
}
