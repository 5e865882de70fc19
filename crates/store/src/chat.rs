//! What commands leave behind: notes, pauses, and the count of calls.

use serde::Serialize;

use crate::{PullKey, Result, Store, now, storable};

const HOUR: i64 = 3_600_000;

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct Note {
    pub id: String,
    pub forge: String,
    pub repository: String,
    pub text: String,
    pub author: String,
    pub created_at: i64,
}

impl Store {
    /// The same words make the same note. Returns its id.
    pub async fn add_note(&self, pull: &PullKey, text: &str, author: &str) -> Result<String> {
        let id = deputy_core::digest(&[&pull.forge, &pull.repository, text])[..8].to_owned();
        sqlx::query("INSERT INTO notes (id, forge, repository, text, author, created_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO NOTHING")
            .bind(&id).bind(&pull.forge).bind(&pull.repository).bind(storable(text)).bind(author).bind(now()).execute(&self.pool).await?;
        Ok(id)
    }

    /// Oldest first: those of one pull request's repository, or all.
    pub async fn notes(&self, of: Option<&PullKey>) -> Result<Vec<Note>> {
        let (forge, repository) = of.map_or(("", ""), |pull| (&pull.forge, &pull.repository));
        Ok(sqlx::query_as("SELECT * FROM notes WHERE $1 = '' OR forge = $1 AND repository = $2 ORDER BY created_at").bind(forge).bind(repository).fetch_all(&self.pool).await?)
    }

    /// Returns whether there was one.
    pub async fn delete_note(&self, id: &str) -> Result<bool> {
        Ok(sqlx::query("DELETE FROM notes WHERE id = $1")
            .bind(id)
            .execute(&self.pool)
            .await?
            .rows_affected()
            > 0)
    }

    pub async fn set_paused(&self, pull: &PullKey, is_paused: bool) -> Result<()> {
        let sql = match is_paused {
            true => {
                "INSERT INTO pauses (forge, repository, number) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
            }
            false => "DELETE FROM pauses WHERE forge = $1 AND repository = $2 AND number = $3",
        };
        sqlx::query(sql)
            .bind(&pull.forge)
            .bind(&pull.repository)
            .bind(pull.number)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn is_paused(&self, pull: &PullKey) -> Result<bool> {
        let pause = sqlx::query(
            "SELECT 1 FROM pauses WHERE forge = $1 AND repository = $2 AND number = $3",
        );
        Ok(pause
            .bind(&pull.forge)
            .bind(&pull.repository)
            .bind(pull.number)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    /// Notes a call once, and returns which of the person's last hour it is.
    pub async fn count_call(&self, id: &str, forge: &str, person: &str) -> Result<i64> {
        let mut transaction = self.begin().await?;
        sqlx::query("DELETE FROM chat_calls WHERE created_at < $1")
            .bind(now() - HOUR)
            .execute(&mut *transaction)
            .await?;
        sqlx::query("INSERT INTO chat_calls (id, forge, person, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO NOTHING").bind(id).bind(forge).bind(person).bind(now()).execute(&mut *transaction).await?;
        let count = sqlx::query_scalar("SELECT count(*) FROM chat_calls WHERE forge = $2 AND person = $3 AND created_at <= (SELECT created_at FROM chat_calls WHERE id = $1)")
            .bind(id).bind(forge).bind(person).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(count)
    }
}
