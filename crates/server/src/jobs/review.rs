//! One attempt at reviewing a pull request.

use std::time::Duration;

use deputy_core::report::{Outcome, Report};
use deputy_forge::{Posted, Publication, PullRequest, Status, Trigger, read_posted};
use deputy_review::{Progress, Request, Subject};
use deputy_store::{DeliveryKind, DeliveryState, NewReport, StoredReport, Upload};

use super::error::JobError;
use super::job::{Ending, Job};
use crate::full_report;

const REPLACED: &str = "a newer event takes its place";
const WATCH_FOR_PUSHES_EVERY: Duration = Duration::from_secs(1);
/// A webhook can be ahead of the API. It can also be simply old, so the wait is short.
const ATTEMPTS_TO_AWAIT_HEAD: u32 = 2;

impl Job<'_> {
    /// Reviews the pull request as it is now, whatever head the webhook named.
    pub async fn review(&mut self) -> Result<Ending, JobError> {
        let store = &self.services.store;
        let is_asked = self.delivery.kind == DeliveryKind::Asked;
        if !is_asked {
            store
                .watch(&self.delivery.pull, self.event.trigger == Trigger::Opened)
                .await?;
        }
        let is_replaced = !is_asked && store.newer_delivery(&self.delivery).await?.is_some();
        if is_replaced && self.delivery.status_head.is_none() {
            return self.skip(REPLACED).await;
        }
        if !is_asked && store.is_paused(&self.delivery.pull).await? {
            return self.skip("reviews of this pull request are paused").await;
        }
        let state = self.forge.pull_request(&self.pull).await?;
        if !state.open {
            return self.skip("the pull request is closed").await;
        }
        let is_resuming = self.delivery.status_head.as_ref() == Some(&state.head);
        // The newer one would find this head's summary, and leave its status unfinished.
        if is_replaced && !is_resuming {
            return self.skip(REPLACED).await;
        }
        let mut posted = read_posted(self.forge, &self.pull).await?;
        let uploads = store.sarif(&self.delivery.pull, &state.head).await?;
        let late: Vec<Upload> = uploads
            .iter()
            .filter(|upload| !upload.is_posted)
            .cloned()
            .collect();
        if posted.covers(&state) && !is_resuming && !is_asked && late.is_empty() {
            if !state.head.starts_with(&self.delivery.head)
                && self.delivery.attempts < ATTEMPTS_TO_AWAIT_HEAD
            {
                return Err(JobError::Lagging);
            }
            return self.skip("this head has been reviewed").await;
        }

        let latest = store.latest_report(&self.delivery.pull).await?;
        let results = |uploads: &[Upload]| {
            uploads
                .iter()
                .flat_map(|upload| upload.results.clone())
                .collect()
        };
        let is_usable = |stored: &&StoredReport| {
            is_of(stored, &state)
                && stored.report.outcome != Outcome::Failed
                && (!is_asked || stored.delivery_id == self.delivery.id)
        };
        let report = match latest
            .as_ref()
            .filter(is_usable)
            .map(|stored| stored.report.clone())
        {
            Some(report) if late.is_empty() => report,
            Some(report) => {
                self.engine()
                    .amend(
                        Subject {
                            sarif: results(&late),
                            ..self.fetch(&state, &posted).await?
                        },
                        report,
                    )
                    .await?
            }
            None => {
                recall_lines(&mut posted, latest);
                let request = Request {
                    is_full: self.event.is_full,
                    focus: self.event.focus.clone(),
                    port: self.event.port.clone(),
                    ..Request::default()
                };
                let subject = Subject {
                    sarif: results(&uploads),
                    request,
                    ..self.fetch(&state, &posted).await?
                };
                if self.is_control(&subject).await? {
                    // A required status must not block a pull request for having been drawn as a control.
                    self.delivery.status_head = subject
                        .settings
                        .values
                        .review
                        .block_on
                        .map(|_| state.head.clone());
                    return self
                        .skip("it is in a control group of the experiment")
                        .await;
                }
                let values = &subject.settings.values;
                if let Some(reason) = values
                    .reason_to_skip(state.facts())
                    .filter(|_| !is_asked || !values.review.enabled)
                {
                    return self.skip(&reason).await;
                }
                self.show_running(&state.head).await?;
                self.run_engine(self.with_tickets(subject, &state).await?, &state)
                    .await?
            }
        };
        self.save(&state, &report).await?;
        store
            .record_dropped(&self.delivery.pull, &report.dropped)
            .await?;
        self.publish(&state, &report, &self.delivery.id.clone())
            .await?;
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

    /// Also notes the size of a pull request that takes part.
    async fn is_control(&self, subject: &Subject) -> Result<bool, JobError> {
        let (store, pull) = (&self.services.store, &self.delivery.pull);
        if self.delivery.kind == DeliveryKind::Asked
            || !self.services.is_in_experiment(&pull.scope())
        {
            return Ok(store.withdraw_control(pull).await.map(|()| false)?);
        }
        let own = subject.clone();
        let change = tokio::task::spawn_blocking(move || {
            own.repository
                .change(&own.merge_base, &own.head, &Default::default())
        })
        .await
        .map_err(|_| JobError::Panicked)??;
        Ok(store
            .measure(
                pull,
                &deputy_core::secrets::mask(&subject.title),
                change.changed_lines(),
            )
            .await?
            .is_some_and(|arm| arm > 0))
    }

    async fn run_engine(&self, subject: Subject, state: &PullRequest) -> Result<Report, JobError> {
        let show = |progress: Progress| match progress {
            Progress::GatheringContext => {
                self.note("Gathering related code, and running the static checks")
            }
            Progress::Reviewing {
                done: 0,
                total: 1..,
            } => self.note("The agents are reviewing"),
            Progress::Reviewing { .. } => {}
            Progress::Blending => self.note("Verifying and blending the findings"),
        };
        self.spending(subject.budget.clone(), async {
            tokio::select! {
                report = self.engine().review(subject, &show) => report.map_err(JobError::from),
                moved = self.watch_for_push(state) => Err(moved),
            }
        })
        .await
    }

    /// Says on the pull request that it could not be reviewed, unless it has been.
    pub async fn post_failed_review(&mut self, error: &JobError) -> Result<(), JobError> {
        let state = self.forge.pull_request(&self.pull).await?;
        let report = Report::failed(&state.head, error.failure());
        let posted = read_posted(self.forge, &self.pull).await;
        if posted.is_ok_and(|posted| posted.covers(&state)) {
            return Ok(());
        }
        let published = self
            .publish(&state, &report, &self.delivery.id.clone())
            .await;
        // A token may be allowed statuses and no comments.
        if matches!(published, Err(JobError::Forge(_))) {
            self.show(&state.head, &Status::of(&report)).await?;
        }
        published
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

    /// `stored_with` is the delivery under which the report can be read whole.
    pub async fn publish(
        &mut self,
        state: &PullRequest,
        report: &Report,
        stored_with: &str,
    ) -> Result<(), JobError> {
        self.ensure_unmoved(state).await?;
        self.ensure_lease().await?;
        self.note("Posting");
        let report_url = full_report::url(self.services, stored_with);
        let (report, posted) = Publication {
            forge: self.forge,
            pull: &self.pull,
            state,
            report,
            report_url: Some(&report_url),
        }
        .publish()
        .await?;
        self.show(&state.head, &Status::of(&report)).await?;
        if let Some(ledger) = report.ledger.filter(|ledger| !ledger.entries.is_empty()) {
            self.record(&ledger, &posted, None).await?;
        }
        Ok(())
    }

    async fn skip(&mut self, reason: &str) -> Result<Ending, JobError> {
        self.abandon_status(reason).await;
        Ok(Ending::skipped(reason))
    }
}

pub(super) fn is_of(stored: &StoredReport, state: &PullRequest) -> bool {
    stored.report.head.starts_with(&state.head) && stored.target_branch == state.target_branch
}

/// The marker of a large pull request has no room for its lines, but the stored report has.
fn recall_lines(posted: &mut Posted, latest: Option<StoredReport>) {
    let is_posted = |stored: &StoredReport| {
        posted
            .reviewed
            .as_ref()
            .is_some_and(|reviewed| stored.report.head.starts_with(reviewed.head()))
    };
    if let Some(ledger) = latest
        .filter(is_posted)
        .and_then(|stored| stored.report.ledger)
        .filter(|ledger| {
            ledger.patches.is_superset(&posted.ledger.patches) && posted.ledger.lines.is_empty()
        })
    {
        posted.ledger = posted.with_declines(&ledger);
    }
}
