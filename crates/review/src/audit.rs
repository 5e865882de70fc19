//! Turns the request for an audit into the files, agents and kinds of bug to examine.

use deputy_core::diff::{Change, SkippedFile};
use deputy_core::file_kind::SkipReason;
use deputy_core::secrets;
use deputy_core::settings::PathPatterns;
use deputy_llm::{Block, Model};
use minijinja::context;

use crate::agents::Agent;
use crate::conversation::Conversation;
use crate::desk::{Desk, Stop};
use crate::{material, prompts};

/// Narrows the change and the agents, and returns the kinds of bug. Without a plan, all are kept.
pub(crate) async fn plan(
    desk: &Desk<'_>,
    model: &Model,
    focus: &str,
    change: &mut Change,
    agents: &mut Vec<Agent>,
) -> String {
    if focus.trim().is_empty() {
        return String::new();
    }
    // A file that the planner never saw is not its to leave out.
    let mut room = material::room_bytes(model.spec(), 6000).min(100_000);
    let lines = change
        .files
        .iter()
        .map(|file| format!("{} ({} lines)", file.path, file.new.line_count()));
    let files: Vec<String> = lines
        .take_while(|line| {
            room.checked_sub(line.len() + 1)
                .map(|left| room = left)
                .is_some()
        })
        .collect();
    let roles: Vec<String> = agents
        .iter()
        .map(|agent| {
            format!(
                "{}: {}",
                agent.name,
                agent.task.lines().next().unwrap_or_default()
            )
        })
        .collect();
    let prompt = prompts::render(
        "plan.md",
        context! { focus => secrets::mask(focus), files, agents => roles },
    );
    let answer = match Conversation::new(desk, model)
        .ask_for_notes("plan", vec![Block::own(prompt)])
        .await
    {
        Ok(notes) => notes.text,
        Err(Stop::Capped) => return String::new(),
        Err(Stop::Failed(why)) => {
            desk.warn(format!(
                "The audit could not be planned, so every agent examined every file: {why}."
            ));
            return String::new();
        }
    };

    let chosen = PathPatterns::lenient(items(section(&answer, "files")));
    let named: Vec<&str> = items(section(&answer, "agents")).collect();
    let is_chosen = |path: &str| {
        chosen.matching(path).is_some() || items(section(&answer, "files")).any(|item| item == path)
    };
    let has_files = change.files.iter().any(|file| is_chosen(&file.path));
    if has_files {
        let left_out = change
            .files
            .extract_if(..files.len(), |file| !is_chosen(&file.path));
        change.skipped.extend(left_out.map(|file| SkippedFile {
            path: file.path,
            reason: SkipReason::OutOfFocus,
        }));
    }
    if agents
        .iter()
        .any(|agent| named.contains(&agent.name.as_str()))
    {
        agents.retain(|agent| named.contains(&agent.name.as_str()));
    }
    if !has_files {
        desk.warn(
            "The plan for the audit named none of the files, so all were examined.".to_owned(),
        );
    }
    section(&answer, "bugs").trim().to_owned()
}

fn section<'a>(answer: &'a str, tag: &str) -> &'a str {
    let content = || {
        Some(
            answer
                .rsplit_once(&format!("<{tag}>"))?
                .1
                .split_once(&format!("</{tag}>"))?
                .0,
        )
    };
    content().unwrap_or_default()
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(['\n', ','])
        .map(|item| item.trim().trim_start_matches("- ").trim_matches('`'))
        .filter(|item| !item.is_empty())
}
