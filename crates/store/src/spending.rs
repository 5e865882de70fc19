//! What has been spent on models, for the caps that span reviews.

use deputy_core::report::Usage;

use crate::{PullKey, Result, Store, now, tallies};

/// Tokens, and their cost.
pub type Spent = (f64, f64);

impl Store {
    /// Call it again with the same id as an attempt goes on.
    pub async fn note_spending(&self, id: &str, pull: &PullKey, usage: Usage) -> Result<()> {
        let mut transaction = self.begin().await?;
        let (tokens, cost) = (
            usage.tokens() as i64,
            (usage.cost.unwrap_or(0.0) * 1e6).round() as i64,
        );
        let noted: Option<(i64, i64)> =
            sqlx::query_as("SELECT tokens, cost_millionths FROM spending WHERE id = $1")
                .bind(id)
                .fetch_optional(&mut *transaction)
                .await?;
        let (noted_tokens, noted_cost) = noted.unwrap_or_default();
        tallies::add(
            &mut transaction,
            "spend",
            now(),
            "tokens",
            tokens - noted_tokens,
        )
        .await?;
        tallies::add(&mut transaction, "spend", now(), "cost", cost - noted_cost).await?;
        sqlx::query(
            "INSERT INTO spending (id, forge, repository, number, tokens, cost_millionths, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO UPDATE SET tokens = $5, cost_millionths = $6",
        )
        .bind(id).bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(tokens).bind(cost).bind(now()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// On the pull request in all, and on its repository since a time.
    pub async fn spent(&self, pull: &PullKey, since: i64) -> Result<[Spent; 2]> {
        let total = async |sql: &'static str, value: i64| {
            let (tokens, millionths): (i64, i64) = sqlx::query_as(sql)
                .bind(&pull.forge)
                .bind(&pull.repository)
                .bind(value)
                .fetch_one(&self.pool)
                .await?;
            Result::Ok((tokens as f64, millionths as f64 / 1e6))
        };
        macro_rules! sum_where {
            ($condition:literal) => {
                concat!("SELECT CAST(coalesce(sum(tokens), 0) AS BIGINT), CAST(coalesce(sum(cost_millionths), 0) AS BIGINT) FROM spending WHERE forge = $1 AND repository = $2 AND ", $condition)
            };
        }
        Ok([
            total(sum_where!("number = $3"), pull.number).await?,
            total(sum_where!("created_at >= $3"), since).await?,
        ])
    }
}
