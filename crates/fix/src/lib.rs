//! From a bug report to a patch, tested where a sandbox allows. It knows no forge or database.

mod edit;
mod lsp;
mod roles;
mod sandbox;
mod tester;
mod tools;
mod tree;
mod workshop;

use deputy_core::diff::FileDiff;
use deputy_core::repair::{Approach, Repair};
use deputy_core::settings::{SandboxSettings, Settings};
use deputy_git::{Checkout, GitError, Patch};
use deputy_review::{Engine, Subject, blocking};
use lsp::LanguageServers;
use roles::{Candidate, editor, planner, programmer, reproducer, searcher};
use sandbox::Sandbox;
use tester::Tester;
use tree::Draft;
use workshop::Workshop;

const SANDBOX_OFF: &str = "the sandbox is off (`sandbox.enabled`)";

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub text: String,
    /// The path, and the first and last line, where the report has them.
    pub place: Option<(String, u32, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Without an approach, the Planner picks one.
    Patch(Option<Approach>),
    /// Only a script that fails.
    Proof,
}

#[derive(Default)]
pub struct Fix {
    pub repair: Repair,
    pub patch: Option<Patch>,
    /// The patch's files, masked.
    pub files: Vec<FileDiff>,
}

pub struct Fixer<'a> {
    pub engine: &'a Engine,
    pub settings: &'a Settings,
    pub subject: &'a Subject,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

impl Fixer<'_> {
    /// Works on the subject's head. Fails only if git does, or there is no model.
    pub async fn pursue(&self, report: &Report, goal: Goal) -> Result<Fix, GitError> {
        let mut fix = Fix::default();
        if goal == Goal::Proof && !self.settings.sandbox.enabled {
            fix.repair.verdict = format!("{SANDBOX_OFF}, and nothing runs without it");
            return Ok(fix);
        }
        (self.progress)("Reading the repository");
        let bench = self.engine.workbench(self.subject, "fix").await?;
        let mut workshop = Workshop::open(bench, self.subject, &self.settings.sandbox).await?;
        let repair = &mut fix.repair;
        repair.failures.extend(
            workshop
                .sandbox_failure
                .iter()
                .map(|why| format!("The sandbox failed: {why}.")),
        );

        match self.work(&mut workshop, report, goal, repair).await {
            Ok(Some(Candidate {
                draft,
                explanation,
                doubts,
            })) => {
                repair.explanation = explanation;
                repair.warnings.extend(
                    doubts
                        .iter()
                        .map(|doubt| format!("The language server objects: {doubt}")),
                );
                repair.files = draft.keys().cloned().collect();
                let documents = workshop.documents(&draft).await;
                fix.files = documents
                    .iter()
                    .map(|document| {
                        FileDiff::between(&document.path, &document.original, &document.text)
                    })
                    .collect();
                let subject = self.subject.clone();
                let patch =
                    blocking(move || Patch::new(&subject.repository, &subject.head, &draft))
                        .await?;
                repair.patch = String::from_utf8_lossy(&patch.diff).into_owned();
                fix.patch = Some(patch);
            }
            Ok(None) => {}
            Err(why) => why.trim_end_matches('.').clone_into(&mut repair.verdict),
        }
        if let Some(servers) = &workshop.servers {
            repair.failures.extend(servers.failures().await);
        }
        repair.warnings.extend(workshop.bench.warnings());
        repair.usage = self.subject.budget.spent();
        Ok(fix)
    }

    /// The error says why the goal was not reached.
    async fn work(
        &self,
        workshop: &mut Workshop<'_>,
        report: &Report,
        goal: Goal,
        repair: &mut Repair,
    ) -> Result<Option<Candidate>, String> {
        let no_sandbox = if workshop.sandbox_failure.is_some() {
            "the sandbox failed"
        } else {
            SANDBOX_OFF
        };
        if goal == Goal::Proof && workshop.sandbox.is_none() {
            return Err(no_sandbox.to_owned());
        }
        (self.progress)("Searching for the code");
        workshop.dossier = searcher::search(workshop, report).await?;
        let (workshop, limits) = (&*workshop, &self.settings.fix);

        (repair.approach, repair.reason) = match goal {
            _ if workshop.sandbox.is_none() => (Approach::Static, no_sandbox.to_owned()),
            Goal::Proof => (Approach::Dynamic, "a proof was asked for".to_owned()),
            Goal::Patch(Some(approach)) => (approach, "it was asked for".to_owned()),
            Goal::Patch(None) => planner::plan(workshop).await?,
        };
        let mut untested = if workshop.sandbox.is_some() {
            "the static path runs nothing"
        } else {
            no_sandbox
        }
        .to_owned();
        if let (Approach::Dynamic, Some(sandbox)) = (repair.approach, &workshop.sandbox) {
            let test_command = &self.subject.settings.values.review.test_command;
            let tester = Tester::new(sandbox, test_command);
            (self.progress)("Reproducing the bug");
            match (
                reproducer::reproduce(workshop, &tester, test_command, limits.attempts).await?,
                goal,
            ) {
                (Err(why), Goal::Proof) => return Err(why),
                (Ok(script), Goal::Proof) => {
                    repair.reproduction = Some(script);
                    return Ok(None);
                }
                (Ok(script), _) => {
                    (self.progress)("Editing and testing");
                    let candidate;
                    (candidate, repair.tested, repair.verdict) = programmer::program(
                        workshop,
                        &tester,
                        repair.reproduction.insert(script),
                        limits.attempts,
                    )
                    .await?;
                    return Ok(Some(candidate));
                }
                (Err(why), _) => {
                    (repair.approach, repair.reason) = (
                        Approach::Static,
                        "the dynamic path found no failing script".to_owned(),
                    );
                    untested = format!("the bug could not be reproduced: {why}");
                }
            }
        }
        (self.progress)("Writing patches");
        let election = editor::elect(workshop, limits.candidates).await?;
        (
            repair.verdict,
            repair.candidates,
            repair.distinct_candidates,
        ) = (untested, election.proposed, election.distinct);
        Ok(Some(election.winner))
    }
}

/// For `deputy doctor`: the sandbox and each language server, by their keys.
pub async fn check(settings: &SandboxSettings) -> Vec<(String, Result<String, String>)> {
    let opened = async {
        Sandbox::open(
            settings,
            Checkout::of_files(&Draft::new()).map_err(|error| error.to_string())?,
        )
        .await
    }
    .await;
    let mut results = vec![(
        "sandbox".to_owned(),
        opened.clone().map(|_| "runs commands".to_owned()),
    )];
    if let Ok(sandbox) = opened {
        let servers = LanguageServers::new(&sandbox);
        for name in settings.language_servers.keys() {
            results.push((
                format!("sandbox.language_servers.{name}"),
                servers.check(name).await.map(|()| "answers".to_owned()),
            ));
        }
    }
    results
}
