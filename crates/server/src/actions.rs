//! What an admin can do to reviews and notes, from the dashboard or the API.

use axum::http::StatusCode;
use deputy_forge::{Trigger, read_pull_url};
use deputy_store::PullKey;

use crate::routes::Refusal;
use crate::services::Services;
use crate::webhooks::StoredEvent;

pub(crate) fn not_found(what: &str) -> Refusal {
    Refusal(
        StatusCode::NOT_FOUND,
        format!("no {what} has this id. It may have passed its retention period"),
    )
}

impl Services {
    /// Returns the new review's id.
    pub async fn review_url(&self, url: &str, person: &str) -> Result<String, Refusal> {
        let found = self.settings.forges.iter().find_map(|(name, forge)| {
            Some((
                name,
                read_pull_url(forge.kind, forge.web_url(), url)
                    .filter(|pull| forge.serves(&pull.repository))?,
            ))
        });
        let (forge, pull) = found.ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, "that is not the address of a pull request on a connected forge. Copy it from the browser, or connect that forge first".to_owned()))?;
        self.ask(
            PullKey {
                forge: forge.clone(),
                repository: pull.repository,
                number: pull.number as i64,
            },
            false,
            person,
        )
        .await
    }

    async fn ask(&self, pull: PullKey, is_full: bool, person: &str) -> Result<String, Refusal> {
        self.store
            .audit(
                person,
                &pull.scope(),
                format!("Asked for a review of #{}", pull.number),
            )
            .await?;
        let event = StoredEvent {
            is_full,
            ..StoredEvent::new(Trigger::Asked, None)
        };
        Ok(self
            .store
            .receive(&event.delivery(pull, deputy_store::new_id(), String::new()))
            .await?
            .unwrap_or_default())
    }

    /// A failed or cancelled job runs again. A finished review gives a new, full one. Returns the id of what will run.
    pub async fn retry(&self, id: &str, person: &str) -> Result<String, Refusal> {
        let (row, _) = self
            .store
            .review(id)
            .await?
            .ok_or_else(|| not_found("review"))?;
        let pull = PullKey {
            forge: row.forge,
            repository: row.repository,
            number: row.number,
        };
        if self.store.retry(id).await? {
            self.store
                .audit(
                    person,
                    &pull.scope(),
                    format!("Retried a job for #{}", pull.number),
                )
                .await?;
            return Ok(row.id);
        }
        if row.finished_at.is_none() {
            return Err(Refusal(
                StatusCode::CONFLICT,
                "this job has not ended yet. Wait for it, or cancel it".to_owned(),
            ));
        }
        self.ask(pull, true, person).await
    }

    pub async fn cancel(&self, id: &str, person: &str) -> Result<(), Refusal> {
        let (row, _) = self
            .store
            .review(id)
            .await?
            .ok_or_else(|| not_found("review"))?;
        if !self.store.cancel(id, person).await? {
            return Err(Refusal(
                StatusCode::CONFLICT,
                "this job has ended already".to_owned(),
            ));
        }
        Ok(self
            .store
            .audit(
                person,
                &format!("{}/{}", row.forge, row.repository),
                format!("Cancelled a job for #{}", row.number),
            )
            .await?)
    }

    pub async fn delete_note(&self, id: &str, person: &str) -> Result<(), Refusal> {
        self.store
            .delete_note(id)
            .await?
            .then_some(())
            .ok_or_else(|| not_found("note"))?;
        Ok(self
            .store
            .audit(person, "", format!("Deleted the note {id}"))
            .await?)
    }

    /// Empty for all repositories.
    pub fn check_scope(&self, scope: &str) -> Result<(), Refusal> {
        let is_repository = scope.split_once('/').is_some_and(|(forge, name)| {
            self.settings
                .forges
                .get(forge)
                .is_some_and(|forge| deputy_forge::is_repository_name(forge.kind, name))
        });
        (scope.is_empty() || is_repository || self.layers.contains_key(scope))
            .then_some(())
            .ok_or_else(|| {
                Refusal(
                    StatusCode::NOT_FOUND,
                    "there is no such repository. Name it as FORGE/owner/name".to_owned(),
                )
            })
    }
}
