//! The experiment's results, as a page and as CSV.

use std::time::{Duration, Instant};

use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use deputy_eval::experiment::{self, Analysis, FEWEST, GROUPS, Sample};
use deputy_store::Participant;
use minijinja::context;
use tokio::sync::Mutex;

use super::page::{Page, Shown, Trouble};

/// The intervals of this many samples take long enough to be worth showing a little stale.
const MANY: usize = 500;
const STALE_AFTER: Duration = Duration::from_secs(600);

/// With the time of the last closing that it knows, and when it was made.
#[derive(Default)]
pub(crate) struct KeptAnalysis(Mutex<Option<(Option<i64>, Instant, Analysis)>>);

fn hours(participant: &Participant) -> Option<f64> {
    Some((participant.closed_at? - participant.opened_at) as f64 / 3_600_000.0)
}

pub(super) async fn show(Extension(page): Extension<Page>) -> Shown {
    let store = &page.services.store;
    let (last_closing, mut kept) = (
        store.last_closing().await?,
        page.hub.analysis.0.lock().await,
    );
    if !kept.as_ref().is_some_and(|(known, made, analysis)| {
        *known == last_closing || analysis.finished > MANY && made.elapsed() < STALE_AFTER
    }) {
        let samples = store
            .participants()
            .await?
            .into_iter()
            .filter_map(|one| {
                Some(Sample {
                    hours: hours(&one)?,
                    lines: one.lines? as u32,
                    group: one.arm as usize,
                    repository: one.repository,
                })
            })
            .collect();
        let analysis = tokio::task::spawn_blocking(move || experiment::analyse(samples))
            .await
            .map_err(|error| Trouble::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        *kept = Some((last_closing, Instant::now(), analysis));
    }
    page.show("experiment.html", context! { analysis => kept.as_ref().map(|(.., analysis)| analysis), fewest => FEWEST, repositories => page.services.settings.experiment.repositories })
}

/// A spreadsheet would run a cell that starts like a formula.
fn cell(text: &str) -> String {
    let guard = if text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@'])
    {
        "'"
    } else {
        ""
    };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

pub(super) async fn export(Extension(page): Extension<Page>) -> Shown {
    let time = |at: Option<i64>| {
        at.and_then(chrono::DateTime::from_timestamp_millis)
            .map(|time| time.format("%FT%TZ").to_string())
            .unwrap_or_default()
    };
    let row = |one: Participant| {
        let (lines, hours) = (
            one.lines.map(|lines| lines.to_string()).unwrap_or_default(),
            hours(&one)
                .map(|hours| format!("{hours:.4}"))
                .unwrap_or_default(),
        );
        format!(
            "{},{},{},{},{lines},{},{},{hours}\r\n",
            cell(&one.repository),
            one.number,
            cell(&one.title),
            GROUPS[one.arm as usize],
            time(Some(one.opened_at)),
            time(one.closed_at)
        )
    };
    let rows: String = page
        .services
        .store
        .participants()
        .await?
        .into_iter()
        .map(row)
        .collect();
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=experiment.csv",
        ),
    ];
    Ok((
        headers,
        format!("\u{feff}repository,number,title,group,lines,opened,closed,hours\r\n{rows}"),
    )
        .into_response())
}
