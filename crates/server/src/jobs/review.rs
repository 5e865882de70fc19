//! One attempt at reviewing a pull request. Every step is safe to repeat.

use std::time::Duration;

use chrono::{Datelike, NaiveTime};
use deputy_core::report::{Outcome, Report};
use deputy_forge::{
    Forge, ForgeError, Posted, Publication, PullRef, PullRequest, Source, Status, read_posted,
};
use deputy_review::{Budget, Spend, Standing, Subject};
use deputy_store::{Delivery, DeliveryState, Lease, NewReport, Upload};

use super::error::JobError;
use crate::services::Services;
use crate::webhooks::StoredEvent;
use crate::{Hosted, full_report};

const NOTE_SPENDING_EVERY: Duration = Duration::from_secs(2);
const WATCH_FOR_PUSHES_EVERY: Duration = Duration::from_secs(1);
/// A webhook can be ahead of the API. It can also be simply old, so the wait is short.
const ATTEMPTS_TO_AWAIT_HEAD: u32 = 2;

pub(super) struct Ending {
    pub state: DeliveryState,
    pub detail: String,
}

pub(super) struct ReviewJob<'a> {
    services: &'a Services,
    forge: &'a dyn Forge,
    lease: &'a Lease,
    delivery: Delivery,
    pull: PullRef,
}

impl<'a> ReviewJob<'a> {
    pub fn new(
        services: &'a Services,
        delivery: Delivery,
        lease: &'a Lease,
    ) -> Result<Self, String> {
        let forge = services
            .forges
            .get(&delivery.pull.forge)
            .ok_or_else(|| format!("[forges.{}] is no longer configured", delivery.pull.forge))?;
        let event: StoredEvent = serde_json::from_str(&delivery.event)
            .map_err(|error| format!("the stored event cannot be read: {error}"))?;
        let pull = PullRef {
            repository: delivery.pull.repository.clone(),
            number: delivery.pull.number as u64,
            installation: event.installation,
        };
        Ok(Self {
            services,
            forge: forge.as_ref(),
            lease,
            delivery,
            pull,
        })
    }

    pub fn describe(&self) -> String {
        format!(
            "{}/{}#{}",
            self.delivery.pull.forge, self.pull.repository, self.pull.number
        )
    }

    /// Reviews the pull request as it is now, whatever head the webhook named.
    pub async fn run(&mut self) -> Result<Ending, JobError> {
        let store = &self.services.store;
        if store.newer_delivery(&self.delivery).await?.is_some() {
            return self.skip("a newer event takes its place").await;
        }
        let state = self.forge.pull_request(&self.pull).await?;
        if !state.open {
            return self.skip("the pull request is closed").await;
        }
        let posted = read_posted(self.forge, &self.pull).await?;
        let is_resuming = self.delivery.status_head.as_ref() == Some(&state.head);
        let uploads = store.sarif(&self.delivery.pull, &state.head).await?;
        let late: Vec<Upload> = uploads
            .iter()
            .filter(|upload| !upload.is_posted)
            .cloned()
            .collect();
        if posted.covers(&state) && !is_resuming && late.is_empty() {
            if !state.head.starts_with(&self.delivery.head)
                && self.delivery.attempts < ATTEMPTS_TO_AWAIT_HEAD
            {
                return Err(JobError::Lagging);
            }
            return self.skip("this head has been reviewed").await;
        }

        let report = match store
            .usable_report(&self.delivery.pull, &state.head, &state.target_branch)
            .await?
        {
            Some(report) if late.is_empty() => report,
            Some(report) => {
                self.services
                    .engine
                    .amend(self.fetch(&state, posted, &late).await?, report)
                    .await?
            }
            None => {
                let subject = self.fetch(&state, posted, &uploads).await?;
                if let Some(reason) = subject.settings.values.reason_to_skip(state.facts()) {
                    return self.skip(&reason).await;
                }
                self.show_running(&state.head).await?;
                let tickets = self
                    .hosted(&state)
                    .tickets(&subject, &self.services.trackers)
                    .await?;
                self.review(Subject { tickets, ..subject }, &state).await?
            }
        };
        self.save(&state, &report).await?;
        self.publish(&state, &report).await?;
        for upload in &late {
            store.note_sarif_posted(&upload.id).await?;
        }
        let (state, detail) = match report
            .failures
            .first()
            .filter(|_| report.outcome == Outcome::Failed)
        {
            Some(failure) => (DeliveryState::Failed, failure.to_string()),
            None => (DeliveryState::Reviewed, report.headline()),
        };
        Ok(Ending { state, detail })
    }

    /// What is spent is noted as it goes, so that a cancelled or crashed review counts too.
    async fn review(&self, subject: Subject, state: &PullRequest) -> Result<Report, JobError> {
        let (budget, id) = (subject.budget.clone(), deputy_store::new_id());
        let note = async || {
            self.services
                .store
                .note_spending(&id, &self.delivery.pull, budget.spent())
                .await
        };
        let keep_noting = async {
            let mut noted = budget.spent();
            loop {
                tokio::time::sleep(NOTE_SPENDING_EVERY).await;
                let spent = budget.spent();
                if spent != noted && note().await.is_ok() {
                    noted = spent;
                }
            }
        };
        let result = tokio::select! {
            report = self.services.engine.review(subject, &|_| {}) => report.map_err(JobError::from),
            moved = self.watch_for_push(state) => Err(moved),
            never = keep_noting => never,
        };
        if let Err(error) = note().await {
            tracing::error!(%error, "what the review spent could not be noted");
        }
        result
    }

    async fn budget(&self, state: &PullRequest) -> Result<Budget, JobError> {
        let today = chrono::Utc::now().date_naive();
        let month_start = today
            .with_day(1)
            .unwrap_or(today)
            .and_time(NaiveTime::MIN)
            .and_utc()
            .timestamp_millis();
        let [pull_request, repository_month] = self
            .services
            .store
            .spent(&self.delivery.pull, month_start)
            .await?
            .map(|(tokens, cost)| Spend { tokens, cost });
        Ok(Budget::new(
            &self.services.settings.limits,
            Standing {
                pull_request,
                repository_month,
                ..self.hosted(state).standing()
            },
        ))
    }

    /// Says on the pull request that it could not be reviewed, unless it has been.
    pub async fn post_failure(&mut self, error: &JobError) -> Result<(), JobError> {
        let state = self.forge.pull_request(&self.pull).await?;
        let report = Report::failed(&state.head, error.failure());
        let posted = read_posted(self.forge, &self.pull).await;
        if posted.is_ok_and(|posted| posted.covers(&state)) {
            return Ok(());
        }
        let published = self.publish(&state, &report).await;
        // A token may be allowed statuses and no comments.
        if matches!(published, Err(JobError::Forge(_))) {
            self.show(&state.head, &Status::of(&report)).await?;
        }
        published
    }

    async fn fetch(
        &self,
        state: &PullRequest,
        posted: Posted,
        uploads: &[Upload],
    ) -> Result<Subject, JobError> {
        let settings = &self.services.settings;
        let clone = Source::find(self.forge, &self.pull, state)
            .await?
            .fetch(&settings.network)
            .await?
            .ok_or(JobError::Lagging)?;
        Ok(Subject {
            sarif: uploads
                .iter()
                .flat_map(|upload| upload.results.clone())
                .collect(),
            budget: self.budget(state).await?,
            ..self.hosted(state).subject(clone, &posted, settings).await?
        })
    }

    fn hosted<'s>(&'s self, state: &'s PullRequest) -> Hosted<'s> {
        Hosted {
            forge_name: &self.delivery.pull.forge,
            forge: self.forge,
            pull: &self.pull,
            state,
        }
    }

    /// Returns once a newer delivery turns out to have moved the pull request.
    async fn watch_for_push(&self, reviewed: &PullRequest) -> JobError {
        let mut seen = None;
        loop {
            tokio::time::sleep(WATCH_FOR_PUSHES_EVERY).await;
            // An error here costs only the chance to stop early.
            let newest = self
                .services
                .store
                .newer_delivery(&self.delivery)
                .await
                .ok()
                .flatten();
            if newest.is_some()
                && newest != std::mem::replace(&mut seen, newest.clone())
                && matches!(self.ensure_unmoved(reviewed).await, Err(JobError::Moved))
            {
                return JobError::Moved;
            }
        }
    }

    async fn ensure_unmoved(&self, reviewed: &PullRequest) -> Result<(), JobError> {
        let now = self.forge.pull_request(&self.pull).await?;
        let is_same = (now.open, &now.head, &now.target_branch)
            == (reviewed.open, &reviewed.head, &reviewed.target_branch);
        if is_same {
            Ok(())
        } else {
            Err(JobError::Moved)
        }
    }

    async fn save(&self, state: &PullRequest, report: &Report) -> Result<(), JobError> {
        let title = deputy_core::secrets::mask(&state.title);
        Ok(self
            .services
            .store
            .save_report(NewReport {
                delivery_id: &self.delivery.id,
                target_branch: &state.target_branch,
                title: &title,
                report,
            })
            .await?)
    }

    async fn publish(&mut self, state: &PullRequest, report: &Report) -> Result<(), JobError> {
        self.ensure_unmoved(state).await?;
        if !self.services.store.renew(self.lease).await? {
            return Err(JobError::LostLease);
        }
        Publication {
            forge: self.forge,
            pull: &self.pull,
            state,
            report,
            report_url: Some(&full_report::url(self.services, &self.delivery.id)),
        }
        .publish()
        .await?;
        self.show(&state.head, &Status::of(report)).await
    }

    async fn skip(&mut self, reason: &str) -> Result<Ending, JobError> {
        self.abandon_status(reason).await;
        Ok(Ending {
            state: DeliveryState::Skipped,
            detail: format!("Skipped: {reason}"),
        })
    }

    async fn show_running(&mut self, head: &str) -> Result<(), JobError> {
        match self.show(head, &Status::running()).await {
            Err(JobError::Forge(error)) => tracing::warn!(%error, "the status could not be set"),
            other => other?,
        }
        Ok(())
    }

    /// A status that we may not set is no reason to lose a review. One that failed in passing is
    /// tried again, or it would say "running" for ever.
    async fn show(&mut self, head: &str, status: &Status) -> Result<(), JobError> {
        if self.delivery.status_head.as_deref() != Some(head) {
            self.abandon_status("a newer commit replaced this one")
                .await;
            self.delivery.status_head = Some(head.to_owned());
            self.services.store.note_status(&self.delivery).await?;
        }
        match self
            .forge
            .set_status(
                &self.pull,
                head,
                status,
                self.delivery.status_handle.as_deref(),
            )
            .await
        {
            Ok(handle) if handle != self.delivery.status_handle => {
                self.delivery.status_handle = handle;
                self.services.store.note_status(&self.delivery).await?;
            }
            Ok(_) => {}
            Err(error @ (ForgeError::Denied { .. } | ForgeError::Refused { .. })) => {
                tracing::warn!(%error, "the status could not be set")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn abandon_status(&mut self, why: &str) {
        let (Some(head), handle) = (
            self.delivery.status_head.take(),
            self.delivery.status_handle.take(),
        ) else {
            return;
        };
        if let Err(error) = self
            .forge
            .set_status(
                &self.pull,
                &head,
                &Status::abandoned(why),
                handle.as_deref(),
            )
            .await
        {
            tracing::warn!(%error, "an old status could not be closed");
        }
    }
}
