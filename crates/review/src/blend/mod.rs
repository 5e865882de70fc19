//! From everything that was found to the few comments worth posting.
//!
//! Each stage takes the findings that are left, and records why it dropped any.

mod anchor;
mod fingerprint;
mod fix;
mod merge;
mod verify;

use std::sync::Arc;

use anchor::Files;
use deputy_core::finding::{Dropped, Finding, Stage};
use deputy_core::report::Failure;
use deputy_git::GitError;
use deputy_llm::Models;

use crate::agents::Agent;
use crate::desk::Desk;
use crate::material::Material;
use crate::{Subject, blocking, learning};

const STAGES: [Stage; 9] = [
    Stage::Anchor,
    Stage::AlreadySaid,
    Stage::Threshold,
    Stage::Learned,
    Stage::Duplicates,
    Stage::Verify,
    Stage::Merge,
    Stage::Rank,
    Stage::Cap,
];

pub(crate) struct Blender<'a> {
    pub subject: &'a Subject,
    pub material: &'a Arc<Material>,
    pub agents: &'a [Agent],
    pub desk: &'a Desk<'a>,
    pub models: &'a Models,
    /// How many findings may be reported.
    pub places: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Blended {
    pub findings: Vec<Finding>,
    pub dropped: Vec<Dropped>,
    /// Those of the dropped that a lower threshold would have let through, whole.
    pub unsure: Vec<Finding>,
    pub warnings: Vec<String>,
    pub failures: Vec<Failure>,
}

impl Blended {
    /// Keeps the findings for which `judge` gives no reason to drop them.
    fn sift(&mut self, stage: Stage, mut judge: impl FnMut(&mut Finding) -> Option<String>) {
        for mut finding in std::mem::take(&mut self.findings) {
            match judge(&mut finding) {
                None => self.findings.push(finding),
                Some(reason) => self.dropped.push(Dropped::new(finding, stage, reason)),
            }
        }
    }
}

impl Blender<'_> {
    /// What a static check says is exact, and is not for a model to doubt or reword.
    fn is_an_agents(&self, finding: &Finding) -> bool {
        finding
            .agents
            .iter()
            .all(|name| self.agents.iter().any(|agent| agent.name == *name))
    }

    pub async fn blend(&self, findings: Vec<Finding>) -> Result<Blended, GitError> {
        let files = self.files_of(&findings).await?;
        let mut blended = Blended {
            findings,
            ..Blended::default()
        };
        let mut unsure = Vec::new();
        for stage in STAGES {
            match stage {
                Stage::Parse => {}
                Stage::Anchor => blended.sift(stage, |finding| {
                    // Only what the verifier cites is checked to exist.
                    if self.is_an_agents(finding) {
                        finding.evidence.clear();
                    }
                    files.anchor(finding).err()
                }),
                Stage::AlreadySaid => blended.sift(stage, |finding| {
                    let file = files.of(finding)?;
                    let by_ledger = self.material.convergence.as_ref().and_then(|earlier| {
                        earlier.objection(finding, file, self.is_an_agents(finding))
                    });
                    // A crash can leave a comment that the ledger has not heard of.
                    let by_marker = || {
                        fingerprint::repeats(finding, file, &self.subject.history).then_some(
                            "an earlier comment is on these lines, and they have not changed since",
                        )
                    };
                    by_ledger.or_else(by_marker).map(str::to_owned)
                }),
                Stage::Learned if !self.subject.settings.values.review.learn => {}
                Stage::Learned => blended.sift(stage, |finding| {
                    learning::objection(finding, &self.subject.history.precedents)
                        .filter(|_| self.is_an_agents(finding))
                }),
                Stage::Threshold => blended.sift(stage, |finding| {
                    let agent = self
                        .agents
                        .iter()
                        .find(|agent| finding.agents.contains(&agent.name))?;
                    if !agent.covers(&finding.path) {
                        return Some(format!("it lies outside the {} agent's paths", agent.name));
                    }
                    (finding.confidence < agent.threshold).then(|| {
                        unsure.push(finding.clone());
                        format!(
                            "confidence {} is below the {} agent's threshold of {}",
                            finding.confidence, agent.name, agent.threshold
                        )
                    })
                }),
                Stage::Duplicates => merge::drop_duplicates(&mut blended),
                Stage::Verify => verify::verify(&mut blended, self, &files).await?,
                Stage::Merge => merge::merge_overlaps(&mut blended, self, &files).await,
                Stage::Rank => rank(&mut blended.findings),
                Stage::Cap => {
                    let most = self.places;
                    let mut ranks = 1..;
                    blended.sift(stage, |_| {
                        (ranks.next() > Some(most)).then(|| {
                            format!(
                                "over the cap: {most} findings rank higher (review.max_comments)"
                            )
                        })
                    });
                }
            }
        }
        Ok(Blended { unsure, ..blended })
    }

    /// Only weeds out duplicates and verifies. The findings were anchored before.
    pub async fn verify(&self, findings: Vec<Finding>) -> Result<Blended, GitError> {
        let files = self.files_of(&findings).await?;
        let mut blended = Blended {
            findings,
            ..Blended::default()
        };
        merge::drop_duplicates(&mut blended);
        verify::verify(&mut blended, self, &files).await?;
        rank(&mut blended.findings);
        Ok(blended)
    }

    async fn files_of(&self, findings: &[Finding]) -> Result<Files, GitError> {
        let (subject, material) = (self.subject.clone(), Arc::clone(self.material));
        let paths: Vec<String> = findings
            .iter()
            .map(|finding| finding.path.clone())
            .collect();
        blocking(move || Files::read(&subject, material, &paths)).await
    }
}

fn rank(findings: &mut [Finding]) {
    findings.sort_by(|a, b| {
        b.severity
            .cmp(&a.severity)
            .then(b.confidence.total_cmp(&a.confidence))
            .then_with(|| (&a.path, a.line).cmp(&(&b.path, b.line)))
    });
}
