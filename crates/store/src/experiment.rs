//! The pull requests that take part in the experiment.

use crate::{PullKey, Result, Store, now, storable};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Participant {
    pub repository: String,
    pub number: i64,
    pub arm: i64,
    pub title: String,
    pub lines: Option<i64>,
    pub opened_at: i64,
    pub closed_at: Option<i64>,
}

impl Store {
    pub async fn enrol(&self, pull: &PullKey, arm: usize) -> Result<()> {
        sqlx::query("INSERT INTO experiment (repository, number, arm, opened_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING").bind(pull.scope()).bind(pull.number).bind(arm as i64).bind(now()).execute(&self.pool).await?;
        Ok(())
    }

    /// Notes an open pull request's size. Returns its arm, if it takes part.
    pub async fn measure(&self, pull: &PullKey, title: &str, lines: u32) -> Result<Option<i64>> {
        let update = sqlx::query_scalar(
            "UPDATE experiment SET title = $3, lines = $4 WHERE repository = $1 AND number = $2 RETURNING arm",
        );
        Ok(update
            .bind(pull.scope())
            .bind(pull.number)
            .bind(storable(title))
            .bind(i64::from(lines))
            .fetch_optional(&self.pool)
            .await?)
    }

    /// A repeated webhook does not move the end.
    pub async fn set_closed(&self, pull: &PullKey, is_closed: bool) -> Result<()> {
        let update = sqlx::query(
            "UPDATE experiment SET closed_at = CASE WHEN $4 = 1 THEN coalesce(closed_at, $3) END WHERE repository = $1 AND number = $2",
        );
        update
            .bind(pull.scope())
            .bind(pull.number)
            .bind(now())
            .bind(i64::from(is_closed))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// A control that got a review is no control.
    pub async fn withdraw_control(&self, pull: &PullKey) -> Result<()> {
        sqlx::query("DELETE FROM experiment WHERE repository = $1 AND number = $2 AND arm > 0")
            .bind(pull.scope())
            .bind(pull.number)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Oldest first.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        Ok(
            sqlx::query_as("SELECT * FROM experiment ORDER BY opened_at, repository, number")
                .fetch_all(&self.pool)
                .await?,
        )
    }

    pub async fn last_closing(&self) -> Result<Option<i64>> {
        Ok(sqlx::query_scalar("SELECT max(closed_at) FROM experiment")
            .fetch_one(&self.pool)
            .await?)
    }
}
