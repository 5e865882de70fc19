//! The models' answers for a job that has not ended. They are deleted with its end.

use crate::{Result, Store};

impl Store {
    /// Each question's digest, and the answer as JSON.
    pub async fn model_answers(&self, delivery_id: &str) -> Result<Vec<(String, String)>> {
        Ok(
            sqlx::query_as("SELECT question, answer FROM model_answers WHERE delivery_id = $1")
                .bind(delivery_id)
                .fetch_all(&self.pool)
                .await?,
        )
    }

    pub async fn keep_model_answers(
        &self,
        delivery_id: &str,
        answers: &[(String, String)],
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (question, answer) in answers {
            let insert = "INSERT INTO model_answers (delivery_id, question, answer) SELECT id, $2, $3 FROM deliveries WHERE id = $1 AND finished_at IS NULL ON CONFLICT DO NOTHING";
            sqlx::query(insert)
                .bind(delivery_id)
                .bind(question)
                .bind(answer)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
