//! `deputy docs import`

use deputy_core::settings::Settings;
use deputy_core::text::count_of;
use deputy_review::{Imported, Library};

use crate::arguments::Docs;
use crate::failure::{Exit, Failure};
use crate::terminal;

pub fn run(settings: &Settings, Docs::Import { paths, language }: Docs) -> Result<Exit, Failure> {
    for path in paths {
        let imported = Library::new(settings).import(&path, language.as_deref());
        let Imported { count, file } = imported.map_err(|why| {
            Failure::wrong_call(format!("{} cannot be imported: {why}", path.display()))
        })?;
        terminal::print(&format!(
            "Imported {} from {} into {}",
            count_of(count, "description"),
            path.display(),
            file.display()
        ))?;
    }
    Ok(Exit::Done)
}
