//! The dynamic path: edits until the Tester is content.

use deputy_core::repair::Reproduction;
use deputy_core::text::count_of;
use deputy_review::render_prompt;
use minijinja::context;

use super::{Candidate, EDIT_FORMAT};
use crate::tester::{Tester, Verdict};
use crate::tools::{Reach, Tools};
use crate::workshop::Workshop;

/// Returns whether the patch is tested, and why or why not.
pub(crate) async fn program(
    workshop: &Workshop<'_>,
    tester: &Tester<'_>,
    script: &Reproduction,
    attempts: usize,
) -> Result<(Candidate, bool, String), String> {
    let tools = Tools::new(workshop, Reach::Program(tester, script));
    let mut dialogue = workshop.dialogue("programmer", Some(&tools));
    let mut message = render_prompt(
        include_str!("../../prompts/programmer.md"),
        context! { script, attempts, format => EDIT_FORMAT.trim_end() },
    );
    let (mut doubted, mut explanation, mut objection) = (None, String::new(), String::new());
    for _ in 0..attempts {
        let answer = dialogue.ask(message).await?;
        objection = match workshop.edit(&tools.draft(), &answer).await {
            Err(why) => why,
            Ok(edited) if !edited.has_blocks && doubted.is_some() => break,
            Ok(edited) if edited.draft.contains_key(&script.path) => {
                "The script is not yours to change. No block was applied.".to_owned()
            }
            Ok(edited) if edited.draft.is_empty() => {
                tools.set_draft(edited.draft);
                "The tree is unchanged. Answer with blocks.".to_owned()
            }
            Ok(edited) => {
                tools.set_draft(edited.draft.clone());
                if edited.has_blocks && !edited.explanation.is_empty() {
                    explanation = edited.explanation;
                }
                let errors = workshop.new_syntax_errors(&edited.draft).await;
                if errors.is_empty() {
                    let doubts = workshop.new_diagnostics(&edited.draft).await;
                    let said = if doubts.is_empty() {
                        String::new()
                    } else {
                        format!(
                            "\n\nThe language server has new errors:\n{}",
                            doubts.join("\n")
                        )
                    };
                    match tester.judge(&edited.draft, script).await? {
                        Verdict::Fails(why) => why + &said,
                        ref verdict @ (Verdict::Tested(ref why) | Verdict::Unknown(ref why)) => {
                            let result = (
                                Candidate {
                                    draft: edited.draft,
                                    explanation: explanation.clone(),
                                    doubts,
                                },
                                matches!(verdict, Verdict::Tested(_)),
                                why.clone(),
                            );
                            if said.is_empty() {
                                return Ok(result);
                            }
                            doubted = Some(result);
                            format!(
                                "The script passes.{said}\nMend them. If the server is wrong, say so and give no block."
                            )
                        }
                    }
                } else {
                    format!("The syntax is broken.\n{}", errors.join("\n"))
                }
            }
        };
        message = format!(
            "{objection}\n\nEdits that were applied stay, and new blocks go on top of them. Explain the whole patch again."
        );
    }
    let last = objection
        .lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches([':', '.', ' ']);
    doubted.ok_or_else(|| {
        format!(
            "no patch passed in {} (`fix.attempts`). After the last: {last}",
            count_of(attempts, "attempt")
        )
    })
}
