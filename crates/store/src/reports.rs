//! Finished reports, and the list of reviews.

use deputy_core::report::Report;
use serde::Serialize;

use crate::{PullKey, Result, Store, now, storable};

#[derive(Debug, Clone, Copy)]
pub struct NewReport<'a> {
    pub delivery_id: &'a str,
    pub target_branch: &'a str,
    pub title: &'a str,
    pub report: &'a Report,
}

#[derive(Debug, Clone)]
pub struct StoredReport {
    pub delivery_id: String,
    pub target_branch: String,
    pub report: Report,
}

/// One delivery and what came of it. The API shows these fields.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct ReviewRow {
    pub id: String,
    pub kind: String,
    pub forge: String,
    pub repository: String,
    pub number: i64,
    pub head: String,
    pub title: Option<String>,
    pub state: String,
    pub detail: String,
    pub outcome: Option<String>,
    pub attempts: i64,
    pub received_at: i64,
    pub finished_at: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct ReviewFilter {
    /// Whole words of the repository's name, the number or the title.
    pub q: String,
    pub state: String,
    /// With the jobs that are not reviews.
    pub all: bool,
    /// The id of the last one on the page before.
    pub before: Option<String>,
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| (1..=200).contains(&word.len()))
        .take(60)
        .map(str::to_lowercase)
        .collect()
}

pub(crate) async fn index(
    connection: &mut sqlx::AnyConnection,
    delivery_id: &str,
    text: &str,
) -> Result<()> {
    for word in words(text) {
        sqlx::query(
            "INSERT INTO delivery_words (word, delivery_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        )
        .bind(word)
        .bind(delivery_id)
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}

macro_rules! select_reviews {
    ($rest:literal) => {
        concat!(
            "SELECT id, kind, forge, repository, number, coalesce(reports.head, deliveries.head) AS head, title, state, detail, outcome, attempts, received_at, finished_at
             FROM deliveries LEFT JOIN reports ON reports.delivery_id = id ",
            $rest
        )
    };
}

impl Store {
    pub async fn save_report(&self, new: NewReport<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        index(&mut transaction, new.delivery_id, new.title).await?;
        sqlx::query(
            "INSERT INTO reports (delivery_id, head, target_branch, title, outcome, report, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (delivery_id) DO UPDATE SET head = $2, target_branch = $3, title = $4, outcome = $5, report = $6, created_at = $7",
        )
        .bind(new.delivery_id)
        .bind(&new.report.head)
        .bind(new.target_branch)
        .bind(storable(new.title))
        .bind(new.report.outcome.as_str())
        .bind(serde_json::to_string(new.report)?)
        .bind(now()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// The pull request's newest report. An older one does not know what was posted since.
    pub async fn latest_report(&self, pull: &PullKey) -> Result<Option<StoredReport>> {
        let row: Option<(String, String, String)> = sqlx::query_as(
            "SELECT delivery_id, target_branch, report FROM reports JOIN deliveries ON delivery_id = id
             WHERE forge = $1 AND repository = $2 AND number = $3 ORDER BY created_at DESC LIMIT 1",
        ).bind(&pull.forge).bind(&pull.repository).bind(pull.number).fetch_optional(&self.pool).await?;
        row.map(|(delivery_id, target_branch, json)| {
            Ok(StoredReport {
                delivery_id,
                target_branch,
                report: serde_json::from_str(&json)?,
            })
        })
        .transpose()
    }

    /// Newest first.
    pub async fn reviews(&self, filter: &ReviewFilter, limit: u32) -> Result<Vec<ReviewRow>> {
        let wanted = self.rarest_first(&filter.q).await?;
        let (mut sql, mut values) = (select_reviews!("").to_owned(), Vec::new());
        // Each `?` becomes the number of the value that goes with it.
        let mut add = |clause: &str, value: &str| {
            values.push(storable(value));
            sql += &clause.replace('?', &format!("${}", values.len()));
        };
        let order = if wanted.is_empty() {
            "id"
        } else {
            "first.delivery_id"
        };
        if let Some(first) = wanted.first() {
            add(
                " JOIN delivery_words AS first ON first.delivery_id = id AND first.word = ?",
                first,
            );
        }
        add(
            &format!(" WHERE {order} < ?"),
            filter.before.as_deref().unwrap_or("z"),
        );
        for word in wanted.iter().skip(1) {
            add(
                " AND EXISTS (SELECT 1 FROM delivery_words AS other WHERE other.delivery_id = id AND other.word = ?)",
                word,
            );
        }
        if !filter.state.is_empty() {
            add(" AND state = ?", &filter.state);
        }
        let kinds = if filter.all {
            ""
        } else {
            " AND kind IN ('review', 'asked')"
        };
        let query = sqlx::query_as(sqlx::AssertSqlSafe(format!(
            "{sql}{kinds} ORDER BY {order} DESC LIMIT {limit}"
        )));
        Ok(values
            .into_iter()
            .fold(query, |query, value| query.bind(value))
            .fetch_all(&self.pool)
            .await?)
    }

    /// A search walks the entries of its first word, so that should have few.
    async fn rarest_first(&self, text: &str) -> Result<Vec<String>> {
        const MOST_WORDS: usize = 9;
        let mut counted: Vec<(i64, String)> = Vec::new();
        for word in words(text).into_iter().take(MOST_WORDS) {
            let count = "SELECT count(*) FROM (SELECT 1 FROM delivery_words WHERE word = $1 LIMIT 1000) AS some_of_them";
            counted.push((
                sqlx::query_scalar(count)
                    .bind(&word)
                    .fetch_one(&self.pool)
                    .await?,
                word,
            ));
        }
        counted.sort();
        Ok(counted.into_iter().map(|(_, word)| word).collect())
    }

    pub async fn review(&self, id: &str) -> Result<Option<(ReviewRow, Option<Report>)>> {
        let Some(row) = sqlx::query_as(select_reviews!("WHERE id = $1"))
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
        else {
            return Ok(None);
        };
        let json: Option<String> =
            sqlx::query_scalar("SELECT report FROM reports WHERE delivery_id = $1")
                .bind(id)
                .fetch_optional(&self.pool)
                .await?;
        Ok(Some((
            row,
            json.as_deref().map(serde_json::from_str).transpose()?,
        )))
    }
}
