//! What people did with each finding.

use deputy_core::ledger::Entry;
use serde::Serialize;

use crate::{PullKey, Result, Store, now};

/// A team that changes its mind is heard again after this.
const REMEMBERED_FOR: i64 = 180 * 24 * 3_600_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Feedback {
    /// Thumbs up and down. `None` if they were not looked up.
    pub thumbs: Option<(u32, u32)>,
    pub replies: usize,
    pub acted_on: Option<bool>,
}

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct FindingRow {
    pub forge: String,
    pub repository: String,
    pub number: i64,
    pub path: String,
    pub agents: String,
    pub bucket: String,
    pub severity: String,
    pub confidence_percent: i64,
    pub description: String,
    pub state: String,
    pub thumbs_up: i64,
    pub thumbs_down: i64,
    pub replies: i64,
    pub acted_on: Option<i64>,
    pub created_at: i64,
}

impl Store {
    pub async fn record_findings(
        &self,
        pull: &PullKey,
        findings: &[(&Entry, Feedback)],
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (entry, feedback) in findings {
            sqlx::query(
                "INSERT INTO findings (forge, repository, number, fingerprint, path, agents, bucket, severity, confidence_percent, description, state, thumbs_up, thumbs_down, replies, acted_on, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, coalesce($12, 0), coalesce($13, 0), $14, $15, $16)
                 ON CONFLICT (forge, repository, number, fingerprint) DO UPDATE SET path = $5, state = $11, replies = $14,
                 thumbs_up = coalesce($12, findings.thumbs_up), thumbs_down = coalesce($13, findings.thumbs_down), acted_on = coalesce($15, findings.acted_on)",
            )
            .bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(&entry.fingerprint).bind(&entry.path).bind(entry.agents.join(",")).bind(&entry.bucket)
            .bind(entry.severity.to_string()).bind((entry.confidence * 100.0).round() as i64).bind(&entry.description).bind(entry.state.as_str())
            .bind(feedback.thumbs.map(|(up, _)| i64::from(up))).bind(feedback.thumbs.map(|(_, down)| i64::from(down))).bind(feedback.replies as i64).bind(feedback.acted_on.map(i64::from)).bind(now())
            .execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The repository's recent findings that were fixed, declined or voted down.
    pub async fn answered_findings(&self, pull: &PullKey) -> Result<Vec<FindingRow>> {
        let sql = "SELECT * FROM findings WHERE forge = $1 AND repository = $2 AND created_at > $3 AND (state IN ('fixed', 'declined') OR thumbs_down > thumbs_up) ORDER BY created_at DESC LIMIT 1000";
        Ok(sqlx::query_as(sql)
            .bind(&pull.forge)
            .bind(&pull.repository)
            .bind(now() - REMEMBERED_FOR)
            .fetch_all(&self.pool)
            .await?)
    }

    /// Newest first.
    pub async fn findings(&self, limit: u32, offset: u32) -> Result<Vec<FindingRow>> {
        let page = sqlx::query_as(
            "SELECT * FROM findings ORDER BY created_at DESC, path, fingerprint LIMIT $1 OFFSET $2",
        );
        Ok(page
            .bind(i64::from(limit))
            .bind(i64::from(offset))
            .fetch_all(&self.pool)
            .await?)
    }
}
