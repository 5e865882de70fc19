//! Blame also finds changed requirements and bad luck. A model keeps the faults that a reviewer could have seen.

use std::sync::Arc;

use deputy_core::settings::Settings;
use deputy_git::Repository;
use deputy_review::{Engine, Question};
use minijinja::context;

use crate::{Case, Fault, judge, prompts};

/// The case with its fair faults, each put into words. `None` if it had faults, and none is fair.
pub async fn screen(
    engine: &Engine,
    settings: &Settings,
    repository: &Arc<Repository>,
    case: &Case,
) -> Result<Option<Case>, String> {
    let subject = case
        .subject(repository, settings)
        .await
        .map_err(|error| error.to_string())?;
    let mut kept = Vec::new();
    for fault in case.faults() {
        let text = prompts::render(prompts::SCREEN, context! { fix => fault.text });
        let question = Question {
            role: judge::ROLE,
            step: "screen",
            system: prompts::SYSTEM,
            text,
            with_tools: false,
        };
        let words = engine.consult(&subject, question, read).await?;
        kept.extend(words.map(|words| Fault {
            text: format!("{words}\n\n{}", fault.text),
            ..fault.clone()
        }));
    }
    Ok(
        (!kept.is_empty() || case.faults().is_empty()).then(|| Case {
            expected: Some(kept),
            ..case.clone()
        }),
    )
}

fn read(answer: &str) -> Result<Option<String>, String> {
    let decision = answer.lines().rev().find_map(|line| {
        let (word, rest) = line.split_once(':')?;
        match word.trim_matches(['*', '`', ' ']) {
            "KEEP" => Some(Some(rest.trim_start_matches('*').trim().to_owned())),
            "DROP" => Some(None),
            _ => None,
        }
    });
    decision.ok_or_else(|| "no line starts with KEEP: or DROP:".to_owned())
}
