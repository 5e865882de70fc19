//! What people did with each finding.

use deputy_core::ledger::Entry;
use serde::Serialize;

use deputy_core::finding::{Dropped, Stage};
use deputy_core::text::shorten;
use sqlx::AnyConnection;

use crate::{PullKey, Result, Store, now, storable, tallies};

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

/// The states of findings that were not posted: below their threshold, or refuted.
const UNPOSTED: [&str; 2] = ["held", "refuted"];

async fn record(
    connection: &mut AnyConnection,
    pull: &PullKey,
    entry: &Entry,
    state: &str,
    feedback: Feedback,
) -> Result<()> {
    let (agent, percent) = (
        entry.agents.first().map_or("", String::as_str),
        (entry.confidence * 100.0).round() as i64,
    );
    let earlier: Option<(String, i64)> = sqlx::query_as("SELECT state, created_at FROM findings WHERE forge = $1 AND repository = $2 AND number = $3 AND fingerprint = $4")
        .bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(&entry.fingerprint).fetch_optional(&mut *connection).await?;
    let created_at = earlier
        .as_ref()
        .map_or_else(now, |(_, created_at)| *created_at);
    for (state, amount) in earlier
        .iter()
        .map(|(state, _)| (state.as_str(), -1))
        .chain([(state, 1)])
    {
        for scope in [String::new(), pull.scope()] {
            sqlx::query("INSERT INTO confidence_tallies (scope, agent, confidence_percent, state, total) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (scope, agent, confidence_percent, state) DO UPDATE SET total = confidence_tallies.total + $5")
                .bind(scope).bind(agent).bind(percent).bind(state).bind(amount).execute(&mut *connection).await?;
        }
        for (metric, label) in [
            ("state", state),
            ("agent", agent),
            ("bucket", &storable(&entry.bucket).to_lowercase()),
        ]
        .into_iter()
        .filter(|_| !UNPOSTED.contains(&state))
        {
            tallies::add(connection, metric, created_at, label, amount).await?;
        }
    }
    sqlx::query(
        "INSERT INTO findings (forge, repository, number, fingerprint, path, agents, bucket, severity, confidence_percent, description, state, thumbs_up, thumbs_down, replies, acted_on, created_at, agent)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, coalesce($12, 0), coalesce($13, 0), $14, $15, $16, $17)
         ON CONFLICT (forge, repository, number, fingerprint) DO UPDATE SET path = $5, state = $11, replies = $14,
         thumbs_up = coalesce($12, findings.thumbs_up), thumbs_down = coalesce($13, findings.thumbs_down), acted_on = coalesce($15, findings.acted_on)",
    )
    .bind(&pull.forge).bind(&pull.repository).bind(pull.number).bind(&entry.fingerprint).bind(storable(&entry.path)).bind(entry.agents.join(",")).bind(storable(&entry.bucket))
    .bind(entry.severity.to_string()).bind(percent).bind(storable(&entry.description)).bind(state)
    .bind(feedback.thumbs.map(|(up, _)| i64::from(up))).bind(feedback.thumbs.map(|(_, down)| i64::from(down))).bind(feedback.replies as i64).bind(feedback.acted_on.map(i64::from)).bind(created_at).bind(agent)
    .execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn record_findings(
        &self,
        pull: &PullKey,
        findings: &[(&Entry, Feedback)],
    ) -> Result<()> {
        let mut transaction = self.begin_alone().await?;
        for (entry, feedback) in findings {
            record(
                &mut transaction,
                pull,
                entry,
                entry.state.as_str(),
                *feedback,
            )
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Those that tell what a lower threshold would have done.
    pub async fn record_dropped(&self, pull: &PullKey, dropped: &[Dropped]) -> Result<()> {
        let mut transaction = self.begin_alone().await?;
        for dropped in dropped
            .iter()
            .filter(|dropped| matches!(dropped.stage, Stage::Threshold | Stage::Verify))
        {
            let state = UNPOSTED[usize::from(dropped.stage == Stage::Verify)];
            let entry = Entry {
                fingerprint: deputy_core::digest(&[
                    state,
                    &dropped.path,
                    &dropped.line.to_string(),
                    &dropped.agents.concat(),
                ]),
                path: dropped.path.clone(),
                agents: dropped.agents.clone(),
                severity: dropped.severity,
                confidence: dropped.confidence,
                description: shorten(&dropped.description, 600).into_owned(),
                ..Entry::default()
            };
            record(&mut transaction, pull, &entry, state, Feedback::default()).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A few of an agent's findings in one state, with a confidence in this range, the surest first.
    pub async fn examples(
        &self,
        scope: &str,
        agent: &str,
        state: &str,
        percent: std::ops::Range<i64>,
    ) -> Result<Vec<FindingRow>> {
        macro_rules! examples_where {
            ($more:literal) => { concat!("SELECT * FROM findings WHERE agent = $1 AND state = $2 AND confidence_percent >= $3 AND confidence_percent < $4", $more, " ORDER BY confidence_percent DESC LIMIT 2") };
        }
        let place = scope.split_once('/');
        let mut query = sqlx::query_as(if place.is_some() {
            examples_where!(" AND forge = $5 AND repository = $6")
        } else {
            examples_where!("")
        })
        .bind(agent)
        .bind(state)
        .bind(percent.start)
        .bind(percent.end);
        if let Some((forge, repository)) = place {
            query = query.bind(forge).bind(repository);
        }
        Ok(query.fetch_all(&self.pool).await?)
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
            "SELECT * FROM findings WHERE state NOT IN ('held', 'refuted') ORDER BY created_at DESC, path, fingerprint LIMIT $1 OFFSET $2",
        );
        Ok(page
            .bind(i64::from(limit))
            .bind(i64::from(offset))
            .fetch_all(&self.pool)
            .await?)
    }
}
