//! How a job went: its timeline, and its prompts where they are kept.

use serde::Serialize;

use crate::{Result, Store, new_id, now, storable};

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct Moment {
    pub created_at: i64,
    pub what: String,
}

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct Prompt {
    pub step: String,
    pub prompt: String,
    pub answer: String,
}

impl Store {
    /// Takes its time and order when it is called, and may be awaited later.
    pub fn note_moment(&self, delivery_id: &str, what: &str) -> impl Future<Output = ()> + use<> {
        let insert = sqlx::query(
            "INSERT INTO timeline (id, delivery_id, created_at, what) VALUES ($1, $2, $3, $4)",
        )
        .bind(new_id())
        .bind(delivery_id.to_owned())
        .bind(now())
        .bind(storable(what));
        let pool = self.pool.clone();
        async move {
            if let Err(error) = insert.execute(&pool).await {
                tracing::warn!(%error, "a step was left out of the timeline");
            }
        }
    }

    pub async fn timeline(&self, delivery_id: &str) -> Result<Vec<Moment>> {
        Ok(sqlx::query_as(
            "SELECT created_at, what FROM timeline WHERE delivery_id = $1 ORDER BY id",
        )
        .bind(delivery_id)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn keep_prompt(&self, delivery_id: &str, prompt: &Prompt) -> Result<()> {
        sqlx::query("INSERT INTO prompts (id, delivery_id, created_at, step, prompt, answer) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(new_id()).bind(delivery_id).bind(now()).bind(&prompt.step).bind(storable(&prompt.prompt)).bind(storable(&prompt.answer)).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn prompts(&self, delivery_id: &str) -> Result<Vec<Prompt>> {
        Ok(sqlx::query_as(
            "SELECT step, prompt, answer FROM prompts WHERE delivery_id = $1 ORDER BY id",
        )
        .bind(delivery_id)
        .fetch_all(&self.pool)
        .await?)
    }
}
