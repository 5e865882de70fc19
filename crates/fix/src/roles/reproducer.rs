//! Writes a script that fails because of the bug.

use deputy_core::repair::Reproduction;
use deputy_core::text::shorten;
use deputy_review::render_prompt;
use minijinja::context;

use super::labelled;
use crate::sandbox::End;
use crate::tester::Tester;
use crate::tools::{Reach, Tools};
use crate::tree::Draft;
use crate::workshop::Workshop;

const CONFIRMED: &str = "CONFIRMED";
/// What a shell answers when it cannot start a program.
const NOT_STARTED: [End; 2] = [End::Status(126), End::Status(127)];

/// The inner error says why there is no such script. One counts once it has failed, and the model has read why.
pub(crate) async fn reproduce(
    workshop: &Workshop<'_>,
    tester: &Tester<'_>,
    test_command: &str,
    attempts: usize,
) -> Result<Result<Reproduction, String>, String> {
    let tools = Tools::new(workshop, Reach::Run);
    let mut dialogue = workshop.dialogue("reproducer", Some(&tools));
    let mut message = render_prompt(
        include_str!("../../prompts/reproducer.md"),
        context! { test_command },
    );
    let (mut failing, mut why): (Option<Reproduction>, _) = (None, String::new());
    for attempt in 0..=attempts {
        if attempt == attempts && failing.is_none() {
            break;
        }
        let answer = dialogue.ask(message).await?;
        let (script, last) = (read_script(&answer), failing.take());
        if script.is_none() {
            if let Some(reason) = labelled(&answer, "CANNOT") {
                return Ok(Err(shorten(reason.trim_end_matches('.'), 600).into_owned()));
            }
            if let Some(last) = last.filter(|_| {
                answer
                    .lines()
                    .any(|line| line.trim_matches([' ', '*', '`']).starts_with(CONFIRMED))
            }) {
                return Ok(Ok(last));
            }
        }
        let (reason, reply) = match script {
            _ if attempt == attempts => break,
            None => (
                "no usable script was written",
                "That answer needs a `FILE:` line, a `RUN:` line and a fenced script.".to_owned(),
            ),
            Some(script)
                if workshop.tree.entries.contains_key(&script.path)
                    || workshop
                        .tree
                        .check_path(&Draft::new(), &script.path)
                        .is_err() =>
            {
                (
                    "no usable script was written",
                    "`FILE` must be the path of a new file inside the repository.".to_owned(),
                )
            }
            Some(script) => match tester
                .run_script(&Draft::new(), &script, &script.command)
                .await?
            {
                run if run.passed() => (
                    "the script passed, so the bug did not show",
                    format!(
                        "The script passes, so it does not show the bug:\n{run}\n\nWrite another, or answer `CANNOT:` and why."
                    ),
                ),
                run if NOT_STARTED.contains(&run.end) => (
                    "the sandbox lacks a program that the script needs. The operator can add it to `sandbox.toolchain`",
                    format!(
                        "The command did not start:\n{run}\n\nWrite another, or answer `CANNOT:` and why."
                    ),
                ),
                run => {
                    failing = Some(Reproduction {
                        output: run.to_string(),
                        ..script
                    });
                    (
                        "the script failed, but not because of the bug",
                        format!(
                            "The script fails:\n{run}\n\nIf it fails because of the reported bug, and for no other reason, answer only `{CONFIRMED}`. Otherwise write another."
                        ),
                    )
                }
            },
        };
        (why, message) = (reason.to_owned(), reply);
    }
    Ok(Err(why))
}

fn read_script(answer: &str) -> Option<Reproduction> {
    let lines: Vec<&str> = answer.lines().collect();
    let opening = lines.iter().position(|line| line.starts_with("```"))?;
    let fence =
        &lines[opening][..lines[opening].len() - lines[opening].trim_start_matches('`').len()];
    let closing = opening
        + 1
        + lines[opening + 1..]
            .iter()
            .position(|line| line.trim_end() == fence)?;
    let words = [&lines[..opening], &lines[closing..]].concat().join("\n");
    Some(Reproduction {
        path: labelled(&words, "FILE")?
            .trim_start_matches("./")
            .to_owned(),
        command: labelled(&words, "RUN")
            .filter(|command| !command.is_empty())?
            .to_owned(),
        script: lines[opening + 1..closing].join("\n") + "\n",
        output: String::new(),
    })
}
