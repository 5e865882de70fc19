//! SARIF that waits for a review, or to be added to one.

use deputy_core::digest;
use deputy_core::sarif::SarifResult;

use crate::{PullKey, Result, Store, now};

#[derive(Debug, Clone)]
pub struct Upload {
    pub id: String,
    pub results: Vec<SarifResult>,
    pub is_posted: bool,
}

impl Store {
    /// Returns the upload's id, which is the same for a repeat.
    pub async fn save_sarif(
        &self,
        pull: &PullKey,
        head: &str,
        results: &[SarifResult],
    ) -> Result<String> {
        let json = serde_json::to_string(results)?;
        let id = digest(&[
            &pull.forge,
            &pull.repository,
            &pull.number.to_string(),
            head,
            &json,
        ]);
        sqlx::query("INSERT INTO sarif_uploads (id, forge, repository, number, head, results, received_at) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING")
            .bind(&id).bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(head).bind(json).bind(now())
            .execute(&self.pool).await?;
        Ok(id)
    }

    pub async fn sarif(&self, pull: &PullKey, head: &str) -> Result<Vec<Upload>> {
        let rows: Vec<(String, String, Option<i64>)> = sqlx::query_as("SELECT id, results, posted_at FROM sarif_uploads WHERE forge = $1 AND repository = $2 AND number = $3 AND head = $4 ORDER BY received_at")
            .bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(head)
            .fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(id, json, posted_at)| {
                Ok(Upload {
                    id,
                    results: serde_json::from_str(&json)?,
                    is_posted: posted_at.is_some(),
                })
            })
            .collect()
    }

    pub async fn note_sarif_posted(&self, id: &str) -> Result<()> {
        sqlx::query("UPDATE sarif_uploads SET posted_at = $2 WHERE id = $1")
            .bind(id)
            .bind(now())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
