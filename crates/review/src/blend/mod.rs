//! From everything that was found to the few comments worth posting.
//!
//! Each stage takes the findings that are left, and records why it dropped any.

mod anchor;
mod fingerprint;
mod fix;
mod merge;

use std::sync::Arc;

use anchor::Files;
use deputy_core::finding::{Dropped, Finding, Stage};
use deputy_core::report::Usage;
use deputy_git::GitError;
use deputy_llm::Model;

use crate::agents::Agent;
use crate::material::Material;
use crate::{Subject, blocking};

const STAGES: [Stage; 7] = [
    Stage::Anchor,
    Stage::AlreadySaid,
    Stage::Threshold,
    Stage::Duplicates,
    Stage::Merge,
    Stage::Rank,
    Stage::Cap,
];

pub(crate) struct Blender<'a> {
    pub subject: &'a Subject,
    pub material: &'a Arc<Material>,
    pub agents: &'a [Agent],
    pub merge_model: Option<&'a Model>,
}

#[derive(Debug, Default)]
pub(crate) struct Blended {
    pub findings: Vec<Finding>,
    pub dropped: Vec<Dropped>,
    pub warnings: Vec<String>,
    pub usage: Usage,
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
    pub async fn blend(&self, findings: Vec<Finding>) -> Result<Blended, GitError> {
        let (subject, material) = (self.subject.clone(), Arc::clone(self.material));
        let paths: Vec<String> = findings
            .iter()
            .map(|finding| finding.path.clone())
            .collect();
        let files = blocking(move || Files::read(&subject, material, &paths)).await?;

        let mut blended = Blended {
            findings,
            ..Blended::default()
        };
        for stage in STAGES {
            match stage {
                Stage::Parse => {}
                Stage::Anchor => blended.sift(stage, |finding| files.anchor(finding).err()),
                Stage::AlreadySaid => blended.sift(stage, |finding| {
                    let is_repeat = files.find(&finding.path).is_ok_and(|file| {
                        fingerprint::repeats(finding, file, &self.subject.history)
                    });
                    is_repeat.then(|| {
                        "an earlier comment is on these lines, and they have not changed since"
                            .to_owned()
                    })
                }),
                Stage::Threshold => blended.sift(stage, |finding| {
                    let agent = self
                        .agents
                        .iter()
                        .find(|agent| finding.agents.contains(&agent.name))?;
                    (finding.confidence < agent.threshold).then(|| {
                        format!(
                            "confidence {} is below the {} agent's threshold of {}",
                            finding.confidence, agent.name, agent.threshold
                        )
                    })
                }),
                Stage::Duplicates => merge::drop_duplicates(&mut blended),
                Stage::Merge => merge::merge_overlaps(&mut blended, self, &files).await,
                Stage::Rank => rank(&mut blended.findings),
                Stage::Cap => {
                    let most = self.subject.settings.values.review.max_comments;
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
        Ok(blended)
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
