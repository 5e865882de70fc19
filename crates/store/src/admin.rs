//! The dashboard's settings, its audit log and its sessions.

use serde::Serialize;

use crate::{Result, Store, new_id, now};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Sealed {
    pub scope: String,
    pub sealed: String,
    pub revision: i64,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub what: String,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
}

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct AuditEntry {
    pub id: String,
    pub created_at: i64,
    pub person: String,
    pub scope: String,
    pub what: String,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
}

async fn log(
    connection: &mut sqlx::AnyConnection,
    person: &str,
    scope: &str,
    change: &Change,
) -> Result<()> {
    sqlx::query("INSERT INTO audit_log (id, created_at, person, scope, what, old_value, new_value) VALUES ($1, $2, $3, $4, $5, $6, $7)")
        .bind(new_id()).bind(now()).bind(person).bind(scope).bind(&change.what).bind(&change.old_value).bind(&change.new_value).execute(connection).await?;
    Ok(())
}

const REVISION: &str = "SELECT coalesce(max(revision), 0) FROM settings";

impl Store {
    /// Rises with every change to any scope.
    pub async fn settings_revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar(REVISION).fetch_one(&self.pool).await?)
    }

    pub async fn sealed_settings(&self) -> Result<Vec<Sealed>> {
        Ok(sqlx::query_as("SELECT * FROM settings")
            .fetch_all(&self.pool)
            .await?)
    }

    /// Returns false, and stores nothing, unless `new.revision` is the next one.
    pub async fn save_settings(
        &self,
        new: &Sealed,
        person: &str,
        changes: &[Change],
    ) -> Result<bool> {
        let mut transaction = self.begin_alone().await?;
        if sqlx::query_scalar::<_, i64>(REVISION)
            .fetch_one(&mut *transaction)
            .await?
            + 1
            != new.revision
        {
            return Ok(false);
        }
        sqlx::query("INSERT INTO settings (scope, sealed, revision) VALUES ($1, $2, $3) ON CONFLICT (scope) DO UPDATE SET sealed = $2, revision = $3").bind(&new.scope).bind(&new.sealed).bind(new.revision).execute(&mut *transaction).await?;
        for change in changes {
            log(&mut transaction, person, &new.scope, change).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn audit(&self, person: &str, scope: &str, what: String) -> Result<()> {
        log(
            &mut *self.pool.acquire().await?,
            person,
            scope,
            &Change {
                what,
                ..Change::default()
            },
        )
        .await
    }

    /// Newest first.
    pub async fn audit_log(&self, before: Option<&str>, limit: u32) -> Result<Vec<AuditEntry>> {
        Ok(
            sqlx::query_as("SELECT * FROM audit_log WHERE id < $1 ORDER BY id DESC LIMIT $2")
                .bind(before.unwrap_or("z"))
                .bind(i64::from(limit))
                .fetch_all(&self.pool)
                .await?,
        )
    }

    pub async fn start_session(
        &self,
        id: &str,
        person: &str,
        proof: &str,
        expires_at: i64,
    ) -> Result<()> {
        sqlx::query("INSERT INTO sessions (id, person, proof, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(id)
            .bind(person)
            .bind(proof)
            .bind(expires_at)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The person and their proof.
    pub async fn session(&self, id: &str) -> Result<Option<(String, String)>> {
        Ok(
            sqlx::query_as("SELECT person, proof FROM sessions WHERE id = $1 AND expires_at > $2")
                .bind(id)
                .bind(now())
                .fetch_optional(&self.pool)
                .await?,
        )
    }

    pub async fn end_session(&self, id: &str) -> Result<()> {
        sqlx::query("DELETE FROM sessions WHERE id = $1")
            .bind(id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn note_repository(&self, name: &str, own_settings: &str) -> Result<()> {
        sqlx::query("INSERT INTO repositories (name, own_settings, seen_at) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET own_settings = $2, seen_at = $3").bind(name).bind(own_settings).bind(now()).execute(&self.pool).await?;
        Ok(())
    }

    /// Each name, and the settings that its own file changed.
    pub async fn repositories(&self) -> Result<Vec<(String, String)>> {
        Ok(
            sqlx::query_as("SELECT name, own_settings FROM repositories ORDER BY name")
                .fetch_all(&self.pool)
                .await?,
        )
    }
}
