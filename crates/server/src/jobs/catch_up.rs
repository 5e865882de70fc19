//! Finds the pull requests whose webhooks never came. GitHub does not send one twice.

use std::sync::Arc;
use std::time::Duration;

use deputy_forge::{PullRef, Trigger};
use deputy_store::{NewDelivery, PullKey, Watched};

use super::error::JobError;
use crate::hub::Hub;
use crate::services::Services;
use crate::webhooks::StoredEvent;

/// Checks every repository at start-up, and then in turn with the other workers.
pub(super) async fn keep_up(hub: Arc<Hub>) {
    let period = Duration::from_secs(hub.operator().queue.catch_up_secs);
    let mut unchecked_for = Duration::ZERO;
    while !period.is_zero() {
        if let (Ok(services), Ok(due)) = (
            hub.services().await,
            hub.store().claim_unchecked(unchecked_for).await,
        ) {
            unchecked_for = period;
            for watched in due {
                if let Err(error) = catch_up(&services, &watched).await {
                    tracing::warn!(%error, repository = watched.repository, "open pull requests could not be checked for missed webhooks");
                }
            }
        }
        tokio::time::sleep(period / 4).await;
    }
}

async fn catch_up(services: &Services, watched: &Watched) -> Result<(), JobError> {
    let Watched {
        forge: name,
        repository,
        first_number,
    } = watched;
    let is_served = services
        .settings
        .forges
        .get(name)
        .is_some_and(|forge| forge.serves(repository));
    let Some(forge) = services.forges.get(name).filter(|_| is_served) else {
        return Ok(());
    };
    for open in forge
        .open_pulls(&PullRef {
            repository: repository.clone(),
            number: 0,
            installation: None,
        })
        .await?
    {
        let pull = PullKey {
            forge: name.clone(),
            repository: repository.clone(),
            number: open.number as i64,
        };
        let (is_known, is_covered) = services.store.has_heard_of(&pull, &open.head).await?;
        // What was open before we were installed is left until someone touches it.
        if is_covered || !is_known && first_number.is_none_or(|first| pull.number < first) {
            continue;
        }
        // Once for each head, and once more if it was a draft then. The job decides whether it is to be reviewed.
        let id = format!(
            "missed {repository} {} {} {}",
            open.number, open.head, open.draft
        );
        let delivery = NewDelivery {
            delay: Duration::from_secs(services.settings.queue.debounce_secs),
            ..StoredEvent::new(Trigger::Pushed, None).delivery(pull, id, open.head)
        };
        if let Some(review_id) = services.store.receive(&delivery).await? {
            tracing::info!(
                review_id,
                repository,
                number = open.number,
                "queued a pull request that may have missed a webhook"
            );
        }
    }
    Ok(())
}
