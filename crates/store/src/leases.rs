//! One worker at a time for each pull request.

use std::time::Duration;

use sqlx::SqliteConnection;

use crate::{Delivery, DeliveryKind, Result, Store, after, new_id, now, queue};

/// How long a delivery waits before it asks for a taken lease again.
const BUSY_DELAY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Lease {
    pub(crate) delivery_id: String,
    holder: String,
    term: Duration,
}

impl Store {
    /// If another delivery holds the lease, this one is queued again.
    pub async fn take_lease(&self, delivery: &Delivery, term: Duration) -> Result<Option<Lease>> {
        let lease = Lease {
            delivery_id: delivery.id.clone(),
            holder: new_id(),
            term,
        };
        let mut transaction = self.begin().await?;
        sqlx::query("DELETE FROM leases WHERE expires_at <= $1")
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        let (holder, held_for): (String, String) = sqlx::query_as(
            "INSERT INTO leases (forge, repository, number, holder, delivery_id, expires_at, lane) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (forge, repository, number, lane) DO UPDATE SET holder = leases.holder
             RETURNING holder, delivery_id",
        )
        .bind(&delivery.pull.forge)
        .bind(&delivery.pull.repository)
        .bind(delivery.pull.number)
        .bind(&lease.holder)
        .bind(&delivery.id)
        .bind(after(term)).bind(if delivery.kind == DeliveryKind::Chat { "chat" } else { "review" })
        .fetch_one(&mut *transaction)
        .await?;
        if held_for != delivery.id {
            queue::enqueue(&mut transaction, &delivery.id, BUSY_DELAY).await?;
        }
        transaction.commit().await?;
        Ok((holder == lease.holder).then_some(lease))
    }

    /// Returns false if the lease has passed to someone else.
    pub async fn renew(&self, lease: &Lease) -> Result<bool> {
        let renewed = sqlx::query("UPDATE leases SET expires_at = $2 WHERE holder = $1")
            .bind(&lease.holder)
            .bind(after(lease.term))
            .execute(&self.pool)
            .await?;
        Ok(renewed.rows_affected() == 1)
    }

    pub async fn release(&self, lease: Lease) -> Result<()> {
        lease
            .give_up(&mut *self.pool.acquire().await?)
            .await
            .map(drop)
    }
}

impl Lease {
    pub fn term(&self) -> Duration {
        self.term
    }

    /// Returns whether it was still ours.
    pub(crate) async fn give_up(&self, connection: &mut SqliteConnection) -> Result<bool> {
        let deleted = sqlx::query("DELETE FROM leases WHERE holder = $1")
            .bind(&self.holder)
            .execute(connection)
            .await?;
        Ok(deleted.rows_affected() == 1)
    }
}
