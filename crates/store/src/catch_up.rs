//! What is needed to tell which webhooks were missed.

use std::time::Duration;

use crate::{PullKey, Result, Store, now};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Watched {
    pub forge: String,
    pub repository: String,
    pub first_number: Option<i64>,
}

impl Store {
    pub async fn watch(&self, pull: &PullKey, was_just_opened: bool) -> Result<()> {
        sqlx::query(
            "INSERT INTO watched_repositories (forge, repository, first_number, seen_at, checked_at) VALUES ($1, $2, $3, $4, $4)
             ON CONFLICT (forge, repository) DO UPDATE SET seen_at = $4, first_number = coalesce(watched_repositories.first_number, $3)",
        ).bind(&pull.forge).bind(&pull.repository).bind(was_just_opened.then_some(pull.number)).bind(now()).execute(&self.pool).await?;
        Ok(())
    }

    /// Those that nobody has checked for this long. They count as checked now, so other workers leave them.
    pub async fn claim_unchecked(&self, period: Duration) -> Result<Vec<Watched>> {
        let claim = "UPDATE watched_repositories SET checked_at = $1 WHERE checked_at <= $2 RETURNING forge, repository, first_number";
        Ok(sqlx::query_as(claim)
            .bind(now())
            .bind(now() - period.as_millis() as i64)
            .fetch_all(&self.pool)
            .await?)
    }

    /// Whether we have ever heard of the pull request, and whether this head has a review, or has one coming.
    pub async fn has_heard_of(&self, pull: &PullKey, head: &str) -> Result<(bool, bool)> {
        let rows: Vec<(String, String)> = sqlx::query_as(
            "SELECT coalesce(reports.head, deliveries.head), state FROM deliveries LEFT JOIN reports ON delivery_id = id WHERE forge = $1 AND repository = $2 AND number = $3 AND kind IN ('review', 'asked')",
        ).bind(&pull.forge).bind(&pull.repository).bind(pull.number).fetch_all(&self.pool).await?;
        // Bitbucket shortens its hashes.
        let is_same =
            |known: &str| !known.is_empty() && (known.starts_with(head) || head.starts_with(known));
        Ok((
            !rows.is_empty(),
            rows.iter()
                .any(|(known, state)| state == "waiting" || state != "skipped" && is_same(known)),
        ))
    }
}
