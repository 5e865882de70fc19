//! The forms in which a report is printed.

mod sarif;
mod text;

use deputy_core::report::Report;
use deputy_forge::{Forge, PullRef};

use crate::arguments::ReportFormat;
use crate::failure::Failure;
use crate::terminal;

pub fn print(
    report: &Report,
    format: ReportFormat,
    home: Option<(&dyn Forge, &PullRef)>,
) -> Result<(), Failure> {
    match format {
        ReportFormat::Text => terminal::print(&text::as_text(report)),
        ReportFormat::Json => terminal::print_json(report),
        ReportFormat::Markdown => terminal::print(&deputy_forge::markdown(report, home)),
        ReportFormat::Sarif => terminal::print_json(&sarif::as_sarif(report)),
    }
}
