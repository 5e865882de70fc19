//! One worker at a time for each pull request.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use sqlx::AnyConnection;

use crate::{Delivery, DeliveryKind, Result, Store, after, new_id, now};

/// How long a delivery waits before it asks for a taken lease again.
const BUSY_DELAY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Lease {
    pub(crate) delivery_id: String,
    holder: String,
    term: Duration,
    /// When the last renewal that held was sent, by both clocks: one stands still while the machine sleeps.
    renewed: Arc<Mutex<(Instant, SystemTime)>>,
}

impl Store {
    /// If another delivery holds the lease, this one is queued again.
    pub async fn take_lease(&self, delivery: &Delivery, term: Duration) -> Result<Option<Lease>> {
        let lease = Lease {
            delivery_id: delivery.id.clone(),
            holder: new_id(),
            term,
            renewed: Arc::new(Mutex::new((Instant::now(), SystemTime::now()))),
        };
        let mut transaction = self.begin().await?;
        sqlx::query("DELETE FROM leases WHERE expires_at <= $1 AND forge = $2 AND repository = $3 AND number = $4").bind(now()).bind(&delivery.pull.forge).bind(&delivery.pull.repository).bind(delivery.pull.number)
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
            self.enqueue(&mut transaction, &delivery.id, BUSY_DELAY)
                .await?;
        }
        transaction.commit().await?;
        Ok((holder == lease.holder).then_some(lease))
    }

    /// Returns false if the lease has passed to someone else.
    pub async fn renew(&self, lease: &Lease) -> Result<bool> {
        let sent = (Instant::now(), SystemTime::now());
        let renewed = sqlx::query("UPDATE leases SET expires_at = $2 WHERE holder = $1")
            .bind(&lease.holder)
            .bind(after(lease.term))
            .execute(&self.pool)
            .await?;
        let is_ours = renewed.rows_affected() == 1;
        if is_ours {
            *lease.renewed.lock().unwrap_or_else(PoisonError::into_inner) = sent;
        }
        Ok(is_ours)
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

    /// Tells that nobody else can have it yet, nor by the time that a request sent now has arrived.
    pub fn freshness(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let (renewed, term) = (Arc::clone(&self.renewed), self.term);
        move || {
            let (instant, time) = *renewed.lock().unwrap_or_else(PoisonError::into_inner);
            instant.elapsed().max(time.elapsed().unwrap_or_default()) < term * 2 / 3
        }
    }

    /// Returns whether it was still ours.
    pub(crate) async fn give_up(&self, connection: &mut AnyConnection) -> Result<bool> {
        let deleted = sqlx::query("DELETE FROM leases WHERE holder = $1")
            .bind(&self.holder)
            .execute(connection)
            .await?;
        Ok(deleted.rows_affected() == 1)
    }
}
