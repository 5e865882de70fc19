//! Running totals, kept in the same transaction as what they count.

use sqlx::AnyConnection;

use crate::{Result, Store};

pub const DAY: i64 = 24 * 3_600_000;
/// In seconds. A review is counted under the first that it stays within, or else the last.
pub const LATENCY_BOUNDS: [i64; 7] = [15, 30, 60, 120, 300, 600, i64::MAX];

/// The metrics are `reviews` by outcome, `latency` by bound, `agent`, `bucket` and `state` of findings, and `spend` in `tokens` and `cost` (millionths).
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Tally {
    pub day: i64,
    pub label: String,
    pub total: i64,
}

pub(crate) async fn add(
    connection: &mut AnyConnection,
    metric: &str,
    time: i64,
    label: &str,
    amount: i64,
) -> Result<()> {
    sqlx::query("INSERT INTO tallies (metric, day, label, total) VALUES ($1, $2, $3, $4) ON CONFLICT (metric, day, label) DO UPDATE SET total = tallies.total + $4")
        .bind(metric).bind(time / DAY).bind(label).bind(amount).execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn tallies(&self, metric: &str, first_day: i64) -> Result<Vec<Tally>> {
        Ok(
            sqlx::query_as("SELECT day, label, total FROM tallies WHERE metric = $1 AND day >= $2")
                .bind(metric)
                .bind(first_day)
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// Each confidence in percent, state and count of an agent's findings. The scope is empty, or a repository.
    pub async fn confidences(&self, scope: &str, agent: &str) -> Result<Vec<(i64, String, i64)>> {
        Ok(sqlx::query_as("SELECT confidence_percent, state, total FROM confidence_tallies WHERE scope = $1 AND agent = $2").bind(scope).bind(agent).fetch_all(&self.pool).await?)
    }
}
