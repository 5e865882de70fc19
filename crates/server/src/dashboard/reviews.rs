//! The pages that show what has happened.

use std::collections::HashMap;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use deputy_core::report::Report;
use deputy_forge::PullRef;
use deputy_store::ReviewFilter;
use minijinja::context;

use super::page::{Page, Shown, Trouble};
use crate::actions::not_found;
use crate::routes::Refusal;

const PAGE: usize = 30;

async fn overview_with(page: &Page, url: &str, problem: &str) -> Shown {
    let (store, settings) = (&page.services.store, &page.services.settings);
    let rows = store.reviews(&ReviewFilter::default(), 8).await?;
    let failed = store
        .reviews(
            &ReviewFilter {
                state: "failed".to_owned(),
                all: true,
                ..ReviewFilter::default()
            },
            1,
        )
        .await?
        .pop();
    let has_failed_lately =
        failed.is_some_and(|row| row.finished_at > Some(deputy_store::now() - deputy_store::DAY));
    page.show("overview.html", context! { rows, url, problem, has_failed_lately, has_model => !settings.models.is_empty(), has_forge => !settings.forges.is_empty(), totals => super::analytics::totals(store, 30).await? })
}

pub(super) async fn overview(Extension(page): Extension<Page>) -> Shown {
    overview_with(&page, "", "").await
}

pub(super) async fn ask(
    Extension(page): Extension<Page>,
    Form(sent): Form<HashMap<String, String>>,
) -> Shown {
    let url = sent.get("url").map_or("", String::as_str);
    match page.services.review_url(url, &page.visitor.name).await {
        Ok(id) => to_review(&id),
        Err(Refusal(status @ StatusCode::BAD_REQUEST, problem)) => {
            Ok((status, overview_with(&page, url, &problem).await?).into_response())
        }
        Err(refusal) => Err(refusal.into()),
    }
}

fn to_review(id: &str) -> Shown {
    Ok(Redirect::to(&format!("/reviews/{id}")).into_response())
}

pub(super) async fn list(
    Extension(page): Extension<Page>,
    Query(filter): Query<ReviewFilter>,
) -> Shown {
    let mut rows = page
        .services
        .store
        .reviews(&filter, PAGE as u32 + 1)
        .await?;
    let has_more = rows.len() > PAGE;
    rows.truncate(PAGE);
    page.show("reviews.html", context! { rows, filter, has_more })
}

pub(super) async fn one(Extension(page): Extension<Page>, Path(id): Path<String>) -> Shown {
    let store = &page.services.store;
    let (row, report) = store
        .review(&id)
        .await?
        .ok_or_else(|| not_found("review"))?;
    let (forge, pull) = (
        page.services.forges.get(&row.forge),
        PullRef {
            repository: row.repository.clone(),
            number: row.number as u64,
            installation: None,
        },
    );
    let links: Vec<Option<String>> = report
        .iter()
        .flat_map(|report| {
            report.findings.iter().map(|finding| {
                forge.map(|forge| forge.line_link(&pull, &report.head, &finding.path, finding.line))
            })
        })
        .collect();
    let headline = report.as_ref().map(Report::headline);
    page.show("review.html", context! { row, report, links, headline, timeline => store.timeline(&id).await?, keeps_prompts => page.services.settings.retention.prompts_days > 0 })
}

/// They hold whole files, which a viewer may have no right to.
pub(super) async fn prompts(Extension(page): Extension<Page>, Path(id): Path<String>) -> Shown {
    if !page.visitor.is_admin {
        return Err(Trouble::for_admins());
    }
    page.show(
        "prompts.html",
        context! { prompts => page.services.store.prompts(&id).await?, id },
    )
}

pub(super) async fn retry(Extension(page): Extension<Page>, Path(id): Path<String>) -> Shown {
    to_review(&page.services.retry(&id, &page.visitor.name).await?)
}

pub(super) async fn cancel(Extension(page): Extension<Page>, Path(id): Path<String>) -> Shown {
    page.services.cancel(&id, &page.visitor.name).await?;
    to_review(&id)
}

pub(super) async fn notes(Extension(page): Extension<Page>) -> Shown {
    page.show(
        "notes.html",
        context! { notes => page.services.store.notes(None).await? },
    )
}

pub(super) async fn delete_note(Extension(page): Extension<Page>, Path(id): Path<String>) -> Shown {
    page.services.delete_note(&id, &page.visitor.name).await?;
    Ok(Redirect::to("/notes").into_response())
}

pub(super) async fn audit(
    Extension(page): Extension<Page>,
    Query(filter): Query<ReviewFilter>,
) -> Shown {
    let entries = page
        .services
        .store
        .audit_log(filter.before.as_deref(), PAGE as u32)
        .await?;
    page.show(
        "audit.html",
        context! { has_more => entries.len() == PAGE, entries },
    )
}
