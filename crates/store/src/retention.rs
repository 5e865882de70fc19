//! Deletes what has been kept for long enough.

use deputy_core::settings::RetentionSettings;

use crate::{DAY, Result, Store, now};

impl Store {
    pub async fn purge(&self, retention: &RetentionSettings) -> Result<()> {
        let RetentionSettings {
            reviews_days,
            prompts_days,
            history_days,
            notes_days,
        } = *retention;
        for (sql, days) in [
            ("DELETE FROM prompts WHERE created_at < $1", prompts_days),
            (
                "DELETE FROM sarif_uploads WHERE received_at < $1",
                reviews_days,
            ),
            ("DELETE FROM findings WHERE created_at < $1", history_days),
            ("DELETE FROM spending WHERE created_at < $1", history_days),
            ("DELETE FROM experiment WHERE opened_at < $1", history_days),
            ("DELETE FROM audit_log WHERE created_at < $1", history_days),
            ("DELETE FROM repositories WHERE seen_at < $1", history_days),
            (
                "DELETE FROM tallies WHERE day < $1 / 86400000",
                history_days,
            ),
            (
                "DELETE FROM watched_repositories WHERE seen_at < $1",
                reviews_days,
            ),
            ("DELETE FROM notes WHERE created_at < $1", notes_days),
            ("DELETE FROM sessions WHERE expires_at < $1", 0),
        ] {
            sqlx::query(sql)
                .bind(now() - i64::from(days) * DAY)
                .execute(&self.pool)
                .await?;
        }
        // In steps, so that a webhook never waits long for the one writer.
        let some = "DELETE FROM deliveries WHERE id IN (SELECT id FROM deliveries WHERE finished_at < $1 LIMIT 500)";
        while sqlx::query(some)
            .bind(now() - i64::from(reviews_days) * DAY)
            .execute(&self.pool)
            .await?
            .rows_affected()
            > 0
        {}
        Ok(())
    }
}
