//! `deputy search`

use std::io::Read;

use deputy_core::settings::Settings;

use crate::arguments::{ChangeSelection, Format, Search};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, DIM, harmless};

pub async fn run(settings: &Settings, arguments: Search) -> Result<Exit, Failure> {
    let mut report = arguments.query.join(" ");
    if report == "-" {
        let mut bytes = Vec::new();
        std::io::stdin()
            .read_to_end(&mut bytes)
            .map_err(Failure::wrong_call)?;
        report = deputy_core::text::decode(&bytes)
            .ok_or_else(|| {
                Failure::wrong_call("standard input is not text. Pipe the bug report in")
            })?
            .into_owned();
    }
    if report.trim().is_empty() {
        return Err(Failure::wrong_call(
            "the query is empty. Describe the bug, or pipe its report in and pass -",
        ));
    }
    // There is no change here, only a tree.
    let base = Some(arguments.head.clone().unwrap_or_else(|| "HEAD".to_owned()));
    let subject = local::subject(
        settings,
        &ChangeSelection {
            repo: arguments.repo,
            base,
            head: arguments.head,
        },
    )
    .await?;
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
