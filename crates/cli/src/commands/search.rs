//! `deputy search`

use deputy_core::settings::Settings;

use crate::arguments::{Format, Search};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, DIM, harmless};

pub async fn run(settings: &Settings, arguments: Search) -> Result<Exit, Failure> {
    let report = local::bug_report(&arguments.query)?;
    let subject = local::tree(settings, arguments.repo, arguments.head).await?;
    let located = local::engine(settings)?
        .locate(subject, report, arguments.limit as usize)
        .await?;

    if arguments.format == Format::Json {
        terminal::print_json(&located)?;
    } else {
        let lines = located.files.iter().map(|file| {
            format!(
                "{:.2}  {}  {DIM}{}{DIM:#}\n",
                file.score,
                harmless(&file.path),
                file.reasons.join(", ")
            )
        });
        terminal::print(&lines.collect::<String>())?;
        located
            .warnings
            .iter()
            .for_each(|warning| terminal::print_warning(warning));
        if located.files.is_empty() {
            terminal::print_warning(
                "no file matches. Add names from the code, an error message or a stack trace",
            );
        }
    }
    Ok(Exit::Done)
}
