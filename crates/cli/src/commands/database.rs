//! `deputy db`

use deputy_core::settings::Settings;
use deputy_core::text::count_of;
use deputy_server::{StartError, open_store, own_database};
use deputy_store::StoreError;

use crate::arguments::Database;
use crate::failure::{Exit, Failure};
use crate::terminal;

pub async fn run(settings: &Settings, command: Database) -> Result<Exit, Failure> {
    let (own, has_url) = (own_database(settings), settings.database.url.is_some());
    match command {
        Database::Backup { .. } if !has_url && !own.exists() => {
            return Err(Failure::wrong_call(format!(
                "there is no database at {}. Pass the server's settings with --config",
                own.display()
            )));
        }
        Database::Move if !has_url => {
            return Err(Failure::wrong_call(
                "there is nowhere to move to. Set `database.url` to an empty PostgreSQL database",
            ));
        }
        _ => {}
    }
    let store = open_store(settings).await?;
    let (count, outcome) = match &command {
        Database::Backup { file } => (store.back_up(file).await, format!("to {}", file.display())),
        Database::Restore { file } => (
            store.restore(file).await,
            format!("from {}", file.display()),
        ),
        Database::Move => (
            store.restore(&own).await,
            format!("from {}, which is left as it was", own.display()),
        ),
    };
    store.close().await;
    let count = count.map_err(|error| {
        if matches!(error, StoreError::Refused(_) | StoreError::File(_)) {
            Failure::wrong_call(error)
        } else {
            StartError::from(error).into()
        }
    })?;
    terminal::print(&format!(
        "Copied {} {outcome}.",
        count_of(count as usize, "record")
    ))?;
    if settings.server.encryption_key.is_none() {
        anstream::eprintln!(
            "The dashboard's settings open only with the server's encryption.key, which is not among them. Keep that file too."
        );
    }
    Ok(Exit::Done)
}
