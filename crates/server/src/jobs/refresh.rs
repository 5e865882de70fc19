//! Follows what people do with findings, without a clone or a model.

use deputy_core::ledger::{Ledger, Life};
use deputy_forge::{Posted, read_posted};
use deputy_store::Feedback;

use super::error::JobError;
use super::job::{Ending, Job};
use super::review::is_of;

impl Job<'_> {
    pub async fn refresh(&mut self) -> Result<Ending, JobError> {
        let state = self.forge.pull_request(&self.pull).await?;
        let latest = self
            .services
            .store
            .latest_report(&self.delivery.pull)
            .await?;
        let Some(stored) = latest.filter(|stored| state.open && is_of(stored, &state)) else {
            self.record_findings(None).await?;
            return Ok(Ending::skipped(
                "this head has no review to bring up to date",
            ));
        };
        self.publish(&state, &stored.report, &stored.delivery_id)
            .await?;
        Ok(Ending::done("The summary and the status are up to date"))
    }

    pub async fn record_merge(&self) -> Result<Ending, JobError> {
        self.record_findings(Some(&self.forge.pull_request(&self.pull).await?.head))
            .await?;
        Ok(Ending::done("Recorded which findings were acted on"))
    }

    async fn record_findings(&self, merged_head: Option<&str>) -> Result<(), JobError> {
        let posted = read_posted(self.forge, &self.pull).await?;
        self.record(&posted.ledger, &posted, merged_head).await
    }

    /// Most forges need a request for each comment's reactions, so those are looked up only at the merge.
    pub async fn record(
        &self,
        ledger: &Ledger,
        posted: &Posted,
        merged_head: Option<&str>,
    ) -> Result<(), JobError> {
        let is_last_reviewed = posted
            .reviewed
            .as_ref()
            .is_some_and(|reviewed| Some(reviewed.head()) == merged_head);
        let mut findings = Vec::new();
        for entry in &ledger.entries {
            let mut feedback = Feedback::default();
            if let Some(comment) = posted.findings.get(&entry.fingerprint) {
                let votes = if merged_head.is_some() {
                    self.forge.votes(&self.pull, comment).await.ok()
                } else {
                    Some(comment.votes)
                };
                feedback.thumbs = votes
                    .map(|votes| (votes.up, votes.down))
                    .filter(|thumbs| merged_head.is_some() || *thumbs != (0, 0));
                feedback.replies = posted
                    .comments
                    .iter()
                    .filter(|other| other.thread == comment.thread && !other.is_own)
                    .count();
            }
            feedback.acted_on = match entry.state {
                _ if merged_head.is_none() => None,
                Life::Fixed => Some(true),
                Life::Open | Life::Declined if is_last_reviewed => Some(false),
                _ => None,
            };
            findings.push((entry, feedback));
        }
        Ok(self
            .services
            .store
            .record_findings(&self.delivery.pull, &findings)
            .await?)
    }
}
