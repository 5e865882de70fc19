//! Accounts for a review: what ran, what failed, and what that means for each file.

use deputy_core::report::{Failure, FileOutcome, FileReport, Outcome, Report, Summary};
use deputy_core::secrets;
use deputy_core::text::{count_of, shorten};

use std::collections::HashSet;

use deputy_core::finding::{Finding, Stage};
use deputy_core::ticket::RequirementStatus;

use crate::blend::Blended;
use crate::desk::Stop;
use crate::material::Material;
use crate::panel::{AgentRun, SummaryRun};
use crate::{Subject, tickets};

const LONGEST_KEPT_SUMMARY: usize = 3000;
const BUSINESS: &str = "business";

impl AgentRun {
    fn failure(&self) -> Option<&str> {
        match &self.harvest.stop {
            Some(Stop::Failed(reason)) => Some(reason),
            _ => None,
        }
    }

    fn is_capped(&self) -> bool {
        self.harvest.stop == Some(Stop::Capped)
    }

    fn was_of_use(&self) -> bool {
        self.harvest.stop.is_none() || self.found > 0
    }
}

/// Everything that happened in a review.
pub(crate) struct Proceedings<'a> {
    pub subject: &'a Subject,
    pub material: &'a Material,
    pub runs: Vec<AgentRun>,
    pub summary: Option<SummaryRun>,
    pub blended: Blended,
    /// All that the static checks found, posted or not.
    pub checked: Vec<Finding>,
    pub warnings: Vec<String>,
    /// Why no agent could run, if none could.
    pub without_agents: Option<&'a str>,
}

impl Proceedings<'_> {
    pub fn report(self) -> Report {
        let Self {
            subject,
            material,
            runs,
            summary,
            mut blended,
            checked,
            warnings,
            without_agents,
        } = self;
        let mut failures = agent_failures(
            &runs,
            material
                .parts
                .iter()
                .filter(|part| part.port.is_none())
                .count(),
        );
        let all_failed = !failures.is_empty() && !runs.iter().any(AgentRun::was_of_use);
        failures.append(&mut blended.failures);
        let mut text = String::new();
        match summary {
            // A model that no agent could use may well say that all is fine.
            Some(Ok(notes)) if !all_failed => text = secrets::mask(&notes.text).into_owned(),
            Some(Err(Stop::Failed(reason))) if !all_failed => failures.push(Failure {
                part: "The summary".to_owned(),
                reason,
            }),
            _ => {}
        }

        let capped = subject.budget.reached().map(|key| format!("The budget ran out: the spending cap `limits.{key}` was reached, and the riskiest files went first. The operator can raise it."));
        let limits: Vec<String> = without_agents
            .map(str::to_owned)
            .into_iter()
            .chain(capped)
            .collect();
        let outcome = match (all_failed, failures.is_empty() && limits.is_empty()) {
            (true, _) => Outcome::Failed,
            (false, true) => Outcome::Complete,
            (false, false) => Outcome::Partial,
        };
        let mut requirements = tickets::requirements(
            runs.iter()
                .filter(|run| run.agent == BUSINESS)
                .map(|run| run.harvest.notes.as_str()),
            &subject.tickets.read,
        );
        // The summary must not repeat what the verifier refuted.
        let is_business = |agents: &[String]| agents.iter().any(|agent| agent == BUSINESS);
        if blended.findings.is_empty()
            && blended
                .dropped
                .iter()
                .any(|dropped| dropped.stage == Stage::Verify && is_business(&dropped.agents))
        {
            let unmet = requirements
                .iter_mut()
                .filter(|requirement| requirement.status == RequirementStatus::NotMet);
            unmet.for_each(|requirement| requirement.status = RequirementStatus::NotCheckable);
        }
        let ledger = material.convergence.as_ref().map(|earlier| {
            let stopped: HashSet<&String> = runs
                .iter()
                .filter(|run| run.harvest.stop.is_some())
                .flat_map(|run| &material.parts[run.part].paths)
                .collect();
            let read = material
                .parts
                .iter()
                .flat_map(|part| &part.paths)
                .filter(|path| !stopped.contains(path))
                .map(String::as_str)
                .collect();
            let mut ledger = earlier.conclude(&material.change, &read, &checked, &mut blended);
            if text.is_empty() && !all_failed {
                text.clone_from(&ledger.summary);
            }
            if !text.is_empty() {
                ledger.summary = shorten(&text, LONGEST_KEPT_SUMMARY).into_owned();
            }
            requirements = tickets::brought_up_to_date(
                &ledger.requirements,
                std::mem::take(&mut requirements),
                &subject.tickets.read,
            );
            (ledger.requirements, ledger.block_on) = (
                requirements.clone(),
                subject.settings.values.review.block_on,
            );
            ledger
        });
        let files = files(material, &runs);
        blended
            .dropped
            .extend(runs.into_iter().flat_map(|run| run.harvest.unusable));
        Report {
            outcome,
            summary: Summary::new(
                text,
                material.change.changed_lines(),
                material.change.files.len(),
            ),
            findings: blended.findings,
            dropped: blended.dropped,
            files,
            tickets: subject.tickets.read.clone(),
            context: material
                .parts
                .iter()
                .flat_map(|part| part.excerpts.clone())
                .collect(),
            requirements,
            ledger,
            usage: subject.budget.spent(),
            usage_by_step: subject.budget.spent_by_step(),
            warnings: failures
                .iter()
                .map(Failure::to_string)
                .chain(limits)
                .chain(material.warnings.iter().cloned())
                .chain(subject.tickets.warnings.iter().cloned())
                .chain(blended.warnings)
                .chain(warnings)
                .collect(),
            failures,
            base: subject.merge_base.clone(),
            head: subject.head.clone(),
        }
    }
}

/// Agents that failed for one reason are named together.
fn agent_failures(runs: &[AgentRun], parts: usize) -> Vec<Failure> {
    let mut by_reason: Vec<(&str, Vec<&AgentRun>)> = Vec::new();
    for (reason, run) in runs.iter().filter_map(|run| Some((run.failure()?, run))) {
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
        let mut own: Vec<&AgentRun> = runs
            .iter()
            .filter(|run| material.parts[run.part].paths.contains(&file.path))
            .collect();
        // Where the others have read a file, a failed comparison is only one agent's failure.
        let is_plain = |run: &&AgentRun| material.parts[run.part].port.is_none();
        if own.iter().any(is_plain) {
            own.retain(is_plain);
        }
        let by_part: Vec<&[&AgentRun]> = own.chunk_by(|a, b| a.part == b.part).collect();
        let missed: Vec<&&[&AgentRun]> = by_part
            .iter()
            .filter(|runs| !runs.iter().any(|run| run.was_of_use()))
            .collect();
        let (status, reason) = match missed.len() {
            _ if material
                .convergence
                .as_ref()
                .is_some_and(|earlier| !earlier.needs_reading(&file.path)) =>
            {
                (FileOutcome::Reviewed, "earlier, and unchanged since")
            }
            _ if own.is_empty() => (FileOutcome::Reviewed, "by the static checks only"),
            0 if own.iter().any(|run| run.is_capped()) => (
                FileOutcome::Reviewed,
                "by only some agents: the budget ran out",
            ),
            0 => (FileOutcome::Reviewed, ""),
            _ if missed
                .iter()
                .any(|runs| !runs.iter().any(|run| run.is_capped())) =>
            {
                (FileOutcome::Failed, "every agent failed on it")
            }
            count if count < by_part.len() => (
                FileOutcome::Skipped,
                "the budget ran out part of the way through it",
            ),
            _ => (FileOutcome::Skipped, "the budget ran out"),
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
