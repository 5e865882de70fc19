//! What every kind of job has and does. Every step is safe to repeat.

use std::time::Duration;

use chrono::{Datelike, NaiveTime};
use deputy_core::settings::Settings;
use deputy_forge::{Forge, Posted, PullRef, PullRequest, Source, Trigger};
use deputy_review::{
    Budget, Engine, Exchange, Journal, Precedent, Spend, Standing, Subject, Transcript,
};
use deputy_store::{Delivery, DeliveryKind, DeliveryState, Lease, Prompt};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::error::JobError;
use crate::metrics::METRICS;
use crate::services::Services;
use crate::webhooks::StoredEvent;
use crate::{Hosted, values};

const NOTE_SPENDING_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Ending {
    pub state: DeliveryState,
    pub detail: String,
}

pub(super) struct Job<'a> {
    pub services: &'a Services,
    pub forge: &'a dyn Forge,
    lease: &'a Lease,
    pub delivery: Delivery,
    pub event: StoredEvent,
    pub pull: PullRef,
}

impl Ending {
    pub fn done(detail: &str) -> Self {
        Self {
            state: DeliveryState::Done,
            detail: detail.to_owned(),
        }
    }

    pub fn skipped(reason: &str) -> Self {
        Self {
            state: DeliveryState::Skipped,
            detail: format!("Skipped: {reason}"),
        }
    }
}

impl<'a> Job<'a> {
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
            event,
            pull,
        })
    }

    pub fn describe(&self) -> String {
        format!(
            "{}/{}#{}",
            self.delivery.pull.forge, self.pull.repository, self.pull.number
        )
    }

    pub async fn run(&mut self) -> Result<Ending, JobError> {
        match self.delivery.kind {
            DeliveryKind::Review | DeliveryKind::Asked => self.review().await,
            DeliveryKind::Refresh if self.event.trigger == Trigger::Merged => {
                self.record_merge().await
            }
            DeliveryKind::Refresh => self.refresh().await,
            DeliveryKind::Chat => self.chat().await,
        }
    }

    /// Says on the pull request that the job has failed for good.
    pub async fn post_failure(&mut self, error: &JobError) -> Result<(), JobError> {
        match self.delivery.kind {
            DeliveryKind::Review | DeliveryKind::Asked => self.post_failed_review(error).await,
            DeliveryKind::Chat => self.post_failed_answer(error).await,
            DeliveryKind::Refresh => Ok(()),
        }
    }

    pub fn settings(&self) -> &'a Settings {
        self.services.settings_for(&self.delivery.pull.scope())
    }

    pub fn engine(&self) -> &'a Engine {
        self.services.engine_for(&self.delivery.pull.scope())
    }

    /// Adds to the timeline, without waiting.
    pub fn note(&self, what: &str) {
        tokio::spawn(self.services.store.note_moment(&self.delivery.id, what));
    }

    pub async fn ensure_lease(&self) -> Result<(), JobError> {
        self.services
            .store
            .renew(self.lease)
            .await?
            .then_some(())
            .ok_or(JobError::LostLease)
    }

    /// What is spent and answered is noted as it goes, so that cancelled or crashed work counts too.
    pub async fn spending<T>(&self, budget: Budget, work: impl Future<Output = T>) -> T {
        let (id, store, pull) = (
            deputy_store::new_id(),
            self.services.store.clone(),
            self.delivery.pull.clone(),
        );
        let (own, done) = (budget.clone(), CancellationToken::new());
        let _stop_noting = done.clone().drop_guard();
        let is_done = done.clone();
        // On a task of its own, it also notes the end of work that is dropped.
        let noting = tokio::spawn(
            async move {
                let mut noted = own.paid();
                loop {
                    let is_last = is_done
                        .run_until_cancelled(tokio::time::sleep(NOTE_SPENDING_EVERY))
                        .await
                        .is_none();
                    let paid = own.paid();
                    if paid != noted {
                        match store.note_spending(&id, &pull, paid).await {
                            Ok(()) => noted = paid,
                            Err(error) => {
                                tracing::error!(%error, "what the job spent could not be noted")
                            }
                        }
                    }
                    if is_last {
                        return METRICS.count_usage(paid);
                    }
                }
            }
            .in_current_span(),
        );
        let result = work.await;
        done.cancel();
        let _ = noting.await;
        for Exchange {
            step,
            prompt,
            answer,
        } in budget.transcript.take()
        {
            if let Err(error) = self
                .services
                .store
                .keep_prompt(
                    &self.delivery.id,
                    &Prompt {
                        step,
                        prompt,
                        answer,
                    },
                )
                .await
            {
                tracing::warn!(%error, "a prompt could not be kept");
            }
        }
        result
    }

    /// Its keeper ends with the last budget that holds it.
    async fn journal(&self) -> Result<Journal, JobError> {
        let (store, id, (keeper, mut answers)) = (
            self.services.store.clone(),
            self.delivery.id.clone(),
            tokio::sync::mpsc::unbounded_channel(),
        );
        let journal = Journal::new(store.model_answers(&id).await?, keeper);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while answers.recv_many(&mut batch, 100).await > 0 {
                match store.keep_model_answers(&id, &batch).await {
                    Ok(()) => batch.drain(..).for_each(|(question, _)| tracing::trace!(question, "kept a model's answer")),
                    Err(error) => tracing::warn!(%error, "a model's answer could not be kept for a later attempt"),
                }
            }
        }.in_current_span());
        Ok(journal)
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

    /// With the repository's notes and precedents, and without tickets.
    pub async fn fetch(&self, state: &PullRequest, posted: &Posted) -> Result<Subject, JobError> {
        let (settings, store) = (self.settings(), &self.services.store);
        self.note("Fetching the repository");
        let clone = Source::find(self.forge, &self.pull, state)
            .await?
            .fetch(settings)
            .await?
            .ok_or(JobError::Lagging)?;
        let mut subject = Subject {
            budget: self.budget(state).await?,
            ..self.hosted(state).subject(clone, posted, settings).await?
        };
        subject.budget.journal = self.journal().await?;
        if settings.retention.prompts_days > 0 {
            subject.budget.transcript = Transcript::kept();
        }
        store
            .note_repository(
                &self.delivery.pull.scope(),
                &serde_json::json!(values::changed(
                    &settings.review_settings(),
                    &subject.settings.values
                ))
                .to_string(),
            )
            .await?;
        subject.settings.notes = store
            .notes(Some(&self.delivery.pull))
            .await?
            .into_iter()
            .map(|note| note.text)
            .collect();
        let answered = store
            .answered_findings(&self.delivery.pull)
            .await?
            .into_iter();
        subject.history.precedents = answered
            .map(|row| Precedent {
                pull_request: row.number,
                was_declined: row.state != "fixed",
                description: row.description,
            })
            .collect();
        Ok(subject)
    }

    pub async fn with_tickets(
        &self,
        subject: Subject,
        state: &PullRequest,
    ) -> Result<Subject, JobError> {
        Ok(Subject {
            tickets: self
                .hosted(state)
                .tickets(&subject, &self.services.trackers)
                .await?,
            ..subject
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
}
