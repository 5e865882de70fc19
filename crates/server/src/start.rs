//! Opens the database, and says why the server cannot start.

use std::path::{Path, PathBuf};

use deputy_core::settings::{Reach, Settings};
use deputy_store::{Store, StoreError};

use crate::vault::Vault;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Setting(String),
    #[error(
        "cannot listen on {address}: {source}. Stop what uses that port, or change `server.listen`"
    )]
    Listen {
        address: String,
        source: std::io::Error,
    },
    #[error(
        "{0}. Check `database.url`, that PostgreSQL is up, and that this user owns the database"
    )]
    Postgres(StoreError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Git(#[from] deputy_git::GitError),
}

/// Opens the database that the settings name, creating it if need be.
pub async fn open_store(settings: &Settings) -> Result<Store, StartError> {
    let folder = &settings.server.data_dir;
    let mut builder = std::fs::DirBuilder::new();
    // Reports quote private code.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let unusable = |error| {
        StartError::Setting(format!(
            "`server.data_dir` ({}) cannot be created: {error}. Name a folder that this user can write to",
            folder.display()
        ))
    };
    builder.recursive(true).create(folder).map_err(unusable)?;
    let Some(url) = settings.database.url.as_ref().map(|url| url.expose()) else {
        return Ok(Store::open_sqlite(&own_database(settings)).await?);
    };
    match url.split_once(':') {
        Some(("sqlite", path)) => Ok(Store::open_sqlite(Path::new(path.trim_start_matches("//").split('?').next().unwrap_or_default())).await?),
        Some(("postgres" | "postgresql", _)) => Store::open_postgres(url).await.map_err(StartError::Postgres),
        _ => Err(StartError::Setting("`database.url` must start with postgres:// or sqlite:. Remove it to keep the database in `server.data_dir`".to_owned())),
    }
}

/// Where the database is when `database.url` is not set.
pub fn own_database(settings: &Settings) -> PathBuf {
    settings.server.data_dir.join("deputy.sqlite")
}

/// The settings as a server on this data folder would have them.
pub async fn with_dashboard_settings(settings: &Settings) -> Result<Settings, StartError> {
    if settings.database.url.is_none() && !own_database(settings).exists() {
        return Ok(settings.clone());
    }
    let Some(sealed) = open_store(settings)
        .await?
        .sealed_settings()
        .await?
        .into_iter()
        .find(|sealed| sealed.scope.is_empty())
    else {
        return Ok(settings.clone());
    };
    settings
        .with_layer(
            &mut Vault::open(&settings.server)?.unseal(&sealed)?,
            Reach::Everywhere,
        )
        .map_err(|error| StartError::Setting(error.to_string()))
}
