//! The check or status of the head that a job works on.

use deputy_forge::{ForgeError, Status};

use super::error::JobError;
use super::job::Job;

impl Job<'_> {
    pub async fn show_running(&mut self, head: &str) -> Result<(), JobError> {
        match self.show(head, &Status::running()).await {
            Err(JobError::Forge(error)) => tracing::warn!(%error, "the status could not be set"),
            other => other?,
        }
        Ok(())
    }

    /// A status that we may not set is no reason to lose a review. One that failed in passing is
    /// tried again, or it would say "running" for ever.
    pub async fn show(&mut self, head: &str, status: &Status) -> Result<(), JobError> {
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

    pub async fn abandon_status(&mut self, why: &str) {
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
