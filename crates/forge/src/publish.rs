//! Puts a report on a pull request so that doing it again changes nothing.

use std::time::Duration;

use deputy_core::finding::{Finding, Placement};
use deputy_core::ledger::Life;
use deputy_core::report::{Outcome, Report};
use deputy_core::text::count_of;
use deputy_http::{Again, Backoff};

use crate::markers::{Posted, ReviewedHead};
use crate::render::Renderer;
use crate::{Comment, Forge, ForgeError, PullRef, PullRequest, Result, State, Status};

/// Tries after a write whose fate is unknown. Each begins by reading back.
const READ_BACKS: u32 = 3;

pub async fn read_posted(forge: &dyn Forge, pull: &PullRef) -> Result<Posted> {
    Ok(Posted::from_comments(forge.comments(pull).await?))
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
    /// Returns the report as it was posted, with what people have declined, and what stood there before.
    pub async fn publish(&self) -> Result<(Report, Posted)> {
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

    async fn post_what_is_missing(&self) -> Result<(Report, Posted)> {
        let posted = read_posted(self.forge, self.pull).await?;
        // A review that could not start must not wipe out what the earlier ones knew.
        let ledger = posted.with_declines(self.report.ledger.as_ref().unwrap_or(&posted.ledger));
        let report = Report {
            ledger: Some(ledger.clone()),
            ..self.report.clone()
        };
        let renderer = Renderer {
            features: self.forge.features().await,
            home: Some((self.forge, self.pull)),
            report: &report,
            report_url: self.report_url,
        };
        let missing: Vec<&Finding> = report
            .findings
            .iter()
            .filter(|finding| {
                finding.placement == Placement::Inline
                    && !posted.findings.contains_key(&finding.fingerprint)
            })
            .collect();
        let refused = self.post_inline(&renderer, &missing).await?;
        for entry in &ledger.entries {
            if let Some(comment) = posted.findings.get(&entry.fingerprint) {
                match self.show_state(comment, entry.state).await {
                    Err(error @ (ForgeError::Denied { .. } | ForgeError::Refused { .. })) => {
                        tracing::warn!(%error, "a thread could not be closed")
                    }
                    shown => shown?,
                }
            }
        }
        let summary = renderer.summary(
            &refused,
            &posted,
            &ReviewedHead::new(self.state, report.outcome).marker(renderer.features, &ledger),
        );
        if posted
            .summary
            .as_ref()
            .is_none_or(|old| old.body != summary)
        {
            self.forge
                .put_comment(
                    self.pull,
                    posted.summary.as_ref().map(|old| old.id.as_str()),
                    &summary,
                )
                .await?;
        }
        Ok((report, posted))
    }

    /// Resolves a finding that is over. Where we may not, its comment says so, which notifies nobody.
    async fn show_state(&self, comment: &Comment, state: Life) -> Result<()> {
        const NOTES: [&str; 2] = [
            "**Fixed** by a later commit.\n\n",
            "**Outdated:** these lines have changed.\n\n",
        ];
        let plain = NOTES
            .iter()
            .find_map(|note| comment.body.strip_prefix(note));
        match (state.is_over(), plain) {
            (false, Some(plain)) => self.forge.edit(self.pull, comment, plain).await,
            (true, None) if !comment.is_resolved => {
                match self.forge.resolve(self.pull, comment).await {
                    Ok(false) | Err(ForgeError::Denied { .. } | ForgeError::Refused { .. }) => {
                        self.forge
                            .edit(
                                self.pull,
                                comment,
                                &format!(
                                    "{}{}",
                                    NOTES[usize::from(state == Life::Outdated)],
                                    comment.body
                                ),
                            )
                            .await
                    }
                    resolved => resolved.map(drop),
                }
            }
            _ => Ok(()),
        }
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
        let gate = report
            .ledger
            .as_ref()
            .and_then(|ledger| Some((ledger.block_on?, ledger.blockers())));
        if let (Some((least, open @ 1..)), false) = (gate, report.outcome == Outcome::Failed) {
            return Self {
                state: State::Blocked,
                description: format!(
                    "{} open at {least} severity or above",
                    count_of(open, "finding")
                ),
            };
        }
        let state = match report.outcome {
            Outcome::Complete => State::Complete,
            Outcome::Partial if report.failures.is_empty() => State::Incomplete,
            Outcome::Partial if gate.is_some() => State::Blocked,
            Outcome::Partial => State::Degraded,
            Outcome::Failed => State::Failed,
        };
        Self {
            state,
            description: report.headline(),
        }
    }
}
