//! Puts a report on a pull request so that doing it again changes nothing.

use std::time::Duration;

use deputy_core::finding::{Finding, Placement};
use deputy_core::report::{Outcome, Report};
use deputy_http::{Again, Backoff};

use crate::markers::{Posted, ReviewedHead};
use crate::render::Renderer;
use crate::{Forge, ForgeError, PullRef, PullRequest, Result, State, Status};

/// Tries after a write whose fate is unknown. Each begins by reading back.
const READ_BACKS: u32 = 3;

pub async fn read_posted(forge: &dyn Forge, pull: &PullRef) -> Result<Posted> {
    Ok(Posted::from_comments(&forge.comments(pull).await?))
}

pub struct Publication<'a> {
    pub forge: &'a dyn Forge,
    pub pull: &'a PullRef,
    pub state: &'a PullRequest,
    pub report: &'a Report,
    /// Where the whole report can be read, if the summary has to be cut.
    pub report_url: Option<&'a str>,
}

impl Publication<'_> {
    /// The summary goes last, because its marker says that the review is all there.
    pub async fn publish(&self) -> Result<()> {
        let mut backoff = Backoff::new(READ_BACKS, Duration::ZERO);
        loop {
            match self.post_what_is_missing().await {
                Err(error @ ForgeError::Unavailable { .. }) if backoff.wait(Again::Soon).await => {
                    tracing::warn!(%error, "reading back before posting again");
                }
                result => return result,
            }
        }
    }

    async fn post_what_is_missing(&self) -> Result<()> {
        let posted = read_posted(self.forge, self.pull).await?;
        let renderer = Renderer {
            features: self.forge.features().await,
            home: Some((self.forge, self.pull)),
            report: self.report,
            report_url: self.report_url,
        };
        let is_missing = |finding: &&Finding| {
            finding.placement == Placement::Inline
                && !posted.fingerprints.contains(&finding.fingerprint)
        };
        let missing: Vec<&Finding> = self.report.findings.iter().filter(is_missing).collect();
        let refused = self.post_inline(&renderer, &missing).await?;
        let summary = renderer.summary(
            &refused,
            &ReviewedHead::new(self.state, self.report.outcome).marker(renderer.features),
        );
        self.forge
            .put_comment(self.pull, posted.summary_id.as_deref(), &summary)
            .await
    }

    /// A forge that refuses a batch does not say which comment it minds, so the batch is halved
    /// until that one stands alone. Returns the findings that it would not take.
    async fn post_inline<'f>(
        &self,
        renderer: &Renderer<'_>,
        findings: &[&'f Finding],
    ) -> Result<Vec<&'f Finding>> {
        let mut refused = Vec::new();
        let mut batches: Vec<&[&Finding]> = if renderer.features.batches {
            vec![findings]
        } else {
            findings.rchunks(1).collect()
        };
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            let comments: Vec<_> = batch
                .iter()
                .map(|finding| renderer.inline(finding))
                .collect();
            match self
                .forge
                .post_review(
                    self.pull,
                    &self.state.head,
                    &renderer.review_body(),
                    &comments,
                )
                .await
            {
                Err(error @ ForgeError::Refused { .. }) if batch.len() == 1 => {
                    tracing::warn!(%error, "a comment goes to the summary instead");
                    refused.push(batch[0]);
                }
                Err(ForgeError::Refused { .. }) => {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    batches.extend([second, first]);
                }
                result => result?,
            }
        }
        Ok(refused)
    }
}

impl Status {
    pub fn running() -> Self {
        Self {
            state: State::Running,
            description: "Review running".to_owned(),
        }
    }

    /// For a head that was left before its review was posted.
    pub fn abandoned(why: &str) -> Self {
        Self {
            state: State::Incomplete,
            description: format!("Not reviewed: {why}"),
        }
    }

    pub fn of(report: &Report) -> Self {
        let state = match report.outcome {
            Outcome::Complete => State::Complete,
            Outcome::Partial if report.failures.is_empty() => State::Incomplete,
            Outcome::Partial => State::Degraded,
            Outcome::Failed => State::Failed,
        };
        Self {
            state,
            description: report.headline(),
        }
    }
}
