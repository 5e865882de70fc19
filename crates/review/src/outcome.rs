//! Accounts for a review: what ran, what failed, and what that means for each file.

use deputy_core::report::{Failure, FileOutcome, FileReport, Outcome, Report, Summary, Usage};
use deputy_core::secrets;
use deputy_core::text::count_of;

use crate::Subject;
use crate::blend::Blended;
use crate::conversation::{Harvest, Notes};
use crate::material::Material;

/// One agent's work on one part.
pub(crate) struct AgentRun {
    pub agent: String,
    pub part: usize,
    pub found: usize,
    pub harvest: Harvest,
    pub usage: Usage,
}

impl AgentRun {
    fn was_of_use(&self) -> bool {
        self.harvest.failure.is_none() || self.found > 0
    }
}

pub(crate) struct SummaryRun {
    pub notes: Result<Notes, String>,
    pub usage: Usage,
}

/// `without_agents` says why no agent could run, if none could.
pub(crate) fn report(
    subject: &Subject,
    material: &Material,
    runs: Vec<AgentRun>,
    summary: Option<SummaryRun>,
    blended: Blended,
    without_agents: Option<&str>,
) -> Report {
    let Blended {
        findings,
        mut dropped,
        warnings: blending_warnings,
        mut usage,
    } = blended;
    let all_failed = !runs.is_empty() && !runs.iter().any(AgentRun::was_of_use);
    let mut failures = agent_failures(&runs, material.parts.len());
    let mut text = String::new();
    if let Some(summary) = summary {
        usage += summary.usage;
        match summary.notes {
            // A model that no agent could use may well say that all is fine.
            _ if all_failed => {}
            Ok(notes) => text = secrets::mask(&notes.text).into_owned(),
            Err(reason) => failures.push(Failure {
                part: "The summary".to_owned(),
                reason,
            }),
        }
    }

    let mut limits: Vec<String> = without_agents.map(str::to_owned).into_iter().collect();
    if !material.left_over.is_empty() {
        limits.push("The change is too large for one review with this model. Split it, or raise the model's `context_window`.".to_owned());
    }
    let outcome = match (all_failed, failures.is_empty() && limits.is_empty()) {
        (true, _) => Outcome::Failed,
        (false, true) => Outcome::Complete,
        (false, false) => Outcome::Partial,
    };
    let files = files(material, &runs);
    for run in runs {
        usage += run.usage;
        dropped.extend(run.harvest.unusable);
    }
    Report {
        outcome,
        summary: Summary::new(
            text,
            material.change.changed_lines(),
            material.change.files.len(),
        ),
        findings,
        dropped,
        files,
        usage,
        warnings: failures
            .iter()
            .map(Failure::to_string)
            .chain(limits)
            .chain(material.warnings.iter().cloned())
            .chain(blending_warnings)
            .collect(),
        failures,
        base: subject.merge_base.clone(),
        head: subject.head.clone(),
    }
}

/// Agents that failed for one reason are named together.
fn agent_failures(runs: &[AgentRun], parts: usize) -> Vec<Failure> {
    let mut by_reason: Vec<(&str, Vec<&AgentRun>)> = Vec::new();
    for (reason, run) in runs
        .iter()
        .filter_map(|run| Some((run.harvest.failure.as_deref()?, run)))
    {
        match by_reason.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, failed)) => failed.push(run),
            None => by_reason.push((reason, vec![run])),
        }
    }
    let describe = |(reason, failed): (&str, Vec<&AgentRun>)| {
        let names: std::collections::BTreeSet<&str> =
            failed.iter().map(|run| run.agent.as_str()).collect();
        let mut part = format!(
            "The {} agent{}",
            names.iter().copied().collect::<Vec<_>>().join(", "),
            if names.len() == 1 { "" } else { "s" }
        );
        if failed.len() < names.len() * parts {
            part += &format!(", on some of the change's {},", count_of(parts, "part"));
        }
        Failure {
            part,
            reason: reason.to_owned(),
        }
    };
    by_reason.into_iter().map(describe).collect()
}

fn files(material: &Material, runs: &[AgentRun]) -> Vec<FileReport> {
    let read = material.change.files.iter().map(|file| {
        let parts: Vec<usize> = (0..material.parts.len())
            .filter(|&part| material.parts[part].paths.contains(&file.path))
            .collect();
        let was_reviewed =
            |part: &usize| runs.iter().any(|run| run.part == *part && run.was_of_use());
        let (status, reason) = match (material.left_over.contains(&file.path), parts.is_empty()) {
            (true, true) => (FileOutcome::Skipped, "the review was full"),
            (true, false) => (
                FileOutcome::Skipped,
                "the review was full after the beginning of this file",
            ),
            (false, true) => (FileOutcome::Reviewed, "by the static checks only"),
            _ if parts.iter().all(was_reviewed) => (FileOutcome::Reviewed, ""),
            _ => (FileOutcome::Failed, "every agent failed on it"),
        };
        FileReport {
            path: file.path.clone(),
            status,
            reason: reason.to_owned(),
        }
    });
    let skipped = material.change.skipped.iter().map(|file| FileReport {
        path: file.path.clone(),
        status: FileOutcome::Skipped,
        reason: file.reason.to_string(),
    });
    let mut files: Vec<FileReport> = read.chain(skipped).collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}
