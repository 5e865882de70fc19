//! Acknowledged webhooks, and how far each has come.

use std::time::Duration;

use sqlx::Row;

use crate::{Lease, Result, Store, new_id, now, reports, storable, tallies};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullKey {
    pub forge: String,
    pub repository: String,
    pub number: i64,
}

impl PullKey {
    /// As `FORGE/owner/name`.
    pub fn scope(&self) -> String {
        format!("{}/{}", self.forge, self.repository)
    }
}

#[derive(Debug, Clone)]
pub struct NewDelivery {
    pub kind: DeliveryKind,
    pub pull: PullKey,
    pub forge_delivery_id: String,
    pub head: String,
    /// JSON that only the server reads.
    pub event: String,
    pub delay: Duration,
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub kind: DeliveryKind,
    pub id: String,
    pub pull: PullKey,
    pub head: String,
    pub event: String,
    /// Those begun so far, whether they failed or crashed.
    pub attempts: u32,
    pub status_head: Option<String>,
    pub status_handle: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryKind {
    /// A newer one of this kind takes its place.
    Review,
    /// A review that someone asked for.
    Asked,
    /// Brings the summary, the status and the record of findings up to date.
    Refresh,
    Chat,
}

impl DeliveryKind {
    const ALL: [Self; 4] = [Self::Review, Self::Asked, Self::Refresh, Self::Chat];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Asked => "asked",
            Self::Refresh => "refresh",
            Self::Chat => "chat",
        }
    }
}

/// The ways in which a delivery ends. Until then it is "waiting" or "running".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryState {
    Reviewed,
    /// For the jobs that are not reviews.
    Done,
    Skipped,
    Cancelled,
    Failed,
}

impl DeliveryState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reviewed => "reviewed",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }
}

impl Store {
    /// Stores a delivery with its job. Returns `None` for a repeat, unless the first one failed.
    pub async fn receive(&self, delivery: &NewDelivery) -> Result<Option<String>> {
        let mut transaction = self.begin().await?;
        let id: Option<String> = sqlx::query_scalar(
            "INSERT INTO deliveries (id, forge, forge_delivery_id, repository, number, head, event, state, received_at, due_at, kind)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 'waiting', $8, $8, $9)
             ON CONFLICT (forge, forge_delivery_id) DO UPDATE SET state = 'waiting', detail = '', attempts = 0, finished_at = NULL
             WHERE deliveries.state = 'failed'
             RETURNING id",
        )
        .bind(new_id())
        .bind(&delivery.pull.forge)
        .bind(&delivery.forge_delivery_id)
        .bind(&delivery.pull.repository)
        .bind(delivery.pull.number)
        .bind(&delivery.head)
        .bind(&delivery.event)
        .bind(now()).bind(delivery.kind.as_str()).fetch_optional(&mut *transaction)
        .await?;
        if let Some(id) = &id {
            self.enqueue(&mut transaction, id, delivery.delay).await?;
            reports::index(
                &mut transaction,
                id,
                &format!("{} {}", delivery.pull.scope(), delivery.pull.number),
            )
            .await?;
        }
        transaction.commit().await?;
        self.arrivals.send_replace(());
        Ok(id)
    }

    /// `None` if the delivery is finished or not due yet. A job can run twice, and early.
    pub async fn due_delivery(&self, id: &str) -> Result<Option<Delivery>> {
        let row = sqlx::query(
            "SELECT * FROM deliveries WHERE id = $1 AND finished_at IS NULL AND due_at <= $2",
        )
        .bind(id)
        .bind(now())
        .fetch_optional(&self.pool)
        .await?;
        let Some(row) = row else { return Ok(None) };
        let kind: String = row.try_get("kind")?;
        Ok(Some(Delivery {
            kind: DeliveryKind::ALL
                .into_iter()
                .find(|known| known.as_str() == kind)
                .unwrap_or(DeliveryKind::Review),
            id: id.to_owned(),
            pull: PullKey {
                forge: row.try_get("forge")?,
                repository: row.try_get("repository")?,
                number: row.try_get("number")?,
            },
            head: row.try_get("head")?,
            event: row.try_get("event")?,
            attempts: row.try_get::<i64, _>("attempts")? as u32,
            status_head: row.try_get("status_head")?,
            status_handle: row.try_get("status_handle")?,
        }))
    }

    /// Counted before the work, so that a job that crashes the process cannot do so for ever.
    pub async fn begin_attempt(&self, lease: &Lease) -> Result<()> {
        sqlx::query(
            "UPDATE deliveries SET state = 'running', attempts = attempts + 1 WHERE id = $1",
        )
        .bind(&lease.delivery_id)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn note_status(&self, delivery: &Delivery) -> Result<()> {
        sqlx::query("UPDATE deliveries SET status_head = $2, status_handle = $3 WHERE id = $1")
            .bind(&delivery.id)
            .bind(&delivery.status_head)
            .bind(&delivery.status_handle)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The newest unfinished review of the same pull request, if it came after this one.
    pub async fn newer_delivery(&self, delivery: &Delivery) -> Result<Option<String>> {
        let newest = "SELECT id FROM deliveries WHERE forge = $1 AND repository = $2 AND number = $3 AND id > $4 AND kind = 'review' AND finished_at IS NULL ORDER BY id DESC LIMIT 1";
        let PullKey {
            forge,
            repository,
            number,
        } = &delivery.pull;
        Ok(sqlx::query_scalar(newest)
            .bind(forge)
            .bind(repository)
            .bind(number)
            .bind(&delivery.id)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// The event of the repository's newest delivery.
    pub async fn latest_event(&self, pull: &PullKey) -> Result<Option<String>> {
        let newest = "SELECT event FROM deliveries WHERE forge = $1 AND repository = $2 ORDER BY id DESC LIMIT 1";
        Ok(sqlx::query_scalar(newest)
            .bind(&pull.forge)
            .bind(&pull.repository)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// Queues a failed or cancelled delivery again. Returns whether it was one.
    pub async fn retry(&self, id: &str) -> Result<bool> {
        self.wake(sqlx::query("UPDATE deliveries SET state = 'waiting', detail = '', attempts = 0, finished_at = NULL, cancelled_by = NULL WHERE id = $1 AND state IN ('failed', 'cancelled')").bind(id), id).await
    }

    /// Its job ends it, so that a running status is closed too. Returns whether it was unfinished.
    pub async fn cancel(&self, id: &str, person: &str) -> Result<bool> {
        self.wake(
            sqlx::query(
                "UPDATE deliveries SET cancelled_by = $2 WHERE id = $1 AND finished_at IS NULL",
            )
            .bind(id)
            .bind(person),
            id,
        )
        .await
    }

    async fn wake(
        &self,
        update: sqlx::query::Query<'_, sqlx::Any, sqlx::any::AnyArguments>,
        id: &str,
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let is_changed = update.execute(&mut *transaction).await?.rows_affected() > 0;
        if is_changed {
            self.enqueue(&mut transaction, id, Duration::ZERO).await?;
        }
        transaction.commit().await?;
        Ok(is_changed)
    }

    pub async fn cancelled_by(&self, id: &str) -> Result<Option<String>> {
        Ok(
            sqlx::query_scalar("SELECT cancelled_by FROM deliveries WHERE id = $1")
                .bind(id)
                .fetch_one(&self.pool)
                .await?,
        )
    }

    /// Ends a delivery and gives up its lease. Does nothing if the lease was lost.
    pub async fn finish(&self, lease: Lease, state: DeliveryState, detail: &str) -> Result<()> {
        let state = state.as_str();
        let mut transaction = self.begin().await?;
        if lease.give_up(&mut transaction).await? {
            let (kind, received_at): (String, i64) = sqlx::query_as("UPDATE deliveries SET state = $2, detail = $3, finished_at = $4, status_head = NULL, status_handle = NULL WHERE id = $1 RETURNING kind, received_at")
                .bind(&lease.delivery_id).bind(state).bind(storable(detail)).bind(now()).fetch_one(&mut *transaction).await?;
            sqlx::query("DELETE FROM model_answers WHERE delivery_id = $1")
                .bind(&lease.delivery_id)
                .execute(&mut *transaction)
                .await?;
            if matches!(
                (kind.as_str(), state),
                ("review" | "asked", "reviewed" | "failed")
            ) {
                let outcome: Option<String> =
                    sqlx::query_scalar("SELECT outcome FROM reports WHERE delivery_id = $1")
                        .bind(&lease.delivery_id)
                        .fetch_optional(&mut *transaction)
                        .await?;
                tallies::add(
                    &mut transaction,
                    "reviews",
                    now(),
                    outcome
                        .as_deref()
                        .filter(|_| state != "failed")
                        .unwrap_or(state),
                    1,
                )
                .await?;
                let bound = tallies::LATENCY_BOUNDS
                    .into_iter()
                    .find(|bound| (now() - received_at) / 1000 <= *bound)
                    .unwrap_or_default();
                tallies::add(&mut transaction, "latency", now(), &bound.to_string(), 1).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// Queues a delivery again and gives up its lease. `attempts` is how many count against it.
    pub async fn retry_later(
        &self,
        lease: Lease,
        delay: Duration,
        attempts: u32,
        detail: &str,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        if lease.give_up(&mut transaction).await? {
            sqlx::query(
                "UPDATE deliveries SET state = 'waiting', attempts = $2, detail = $3 WHERE id = $1",
            )
            .bind(&lease.delivery_id)
            .bind(i64::from(attempts))
            .bind(storable(detail))
            .execute(&mut *transaction)
            .await?;
            self.enqueue(&mut transaction, &lease.delivery_id, delay)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
