//! Charts, from the running totals.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::Query;
use deputy_store::{DAY, LATENCY_BOUNDS, Store, StoreError, Tally};
use minijinja::{Value, context};
use serde::Deserialize;

use super::page::{Page, Shown};

const MOST_BARS: usize = 8;

#[derive(Deserialize)]
pub(super) struct Period {
    days: Option<i64>,
}

fn first_day(days: i64) -> i64 {
    deputy_store::now() / DAY + 1 - days
}

fn sum(tallies: &[Tally], keep: impl Fn(&Tally) -> bool) -> i64 {
    tallies
        .iter()
        .filter(|tally| keep(tally))
        .map(|tally| tally.total)
        .sum()
}

pub(super) async fn totals(store: &Store, days: i64) -> Result<Value, StoreError> {
    let of = async |metric: &str| store.tallies(metric, first_day(days)).await;
    let (reviews, states, spend) = (of("reviews").await?, of("state").await?, of("spend").await?);
    let labelled = |tallies: &[Tally], label: &str| sum(tallies, |tally| tally.label == label);
    Ok(
        context! { reviews => sum(&reviews, |_| true), findings => sum(&states, |_| true), fixed => labelled(&states, "fixed"), tokens => labelled(&spend, "tokens"), cost => labelled(&spend, "cost") as f64 / 1e6 },
    )
}

/// The largest first.
fn by_label(tallies: &[Tally]) -> Vec<(&str, i64)> {
    let mut totals: BTreeMap<&str, i64> = BTreeMap::new();
    tallies
        .iter()
        .for_each(|tally| *totals.entry(&tally.label).or_default() += tally.total);
    let mut totals: Vec<(&str, i64)> = totals.into_iter().filter(|(_, total)| *total > 0).collect();
    totals.sort_by_key(|(_, total)| -total);
    totals.truncate(MOST_BARS);
    totals
}

/// Each day's date, and its total of each label.
fn by_day(tallies: &[Tally], days: i64, labels: &[&str], unit: f64) -> Value {
    let day = |day: i64| {
        let parts: Vec<f64> = labels
            .iter()
            .map(|label| {
                sum(tallies, |tally| tally.day == day && tally.label == *label) as f64 / unit
            })
            .collect();
        context! { date => chrono::DateTime::from_timestamp_millis(day * DAY).unwrap_or_default().format("%b %-d").to_string(), total => parts.iter().sum::<f64>(), parts }
    };
    context! { labels, days => (first_day(days)..first_day(0)).map(day).collect::<Vec<_>>() }
}

pub(super) async fn show(Extension(page): Extension<Page>, Query(period): Query<Period>) -> Shown {
    let (store, days) = (
        &page.services.store,
        period.days.unwrap_or(30).clamp(7, 365),
    );
    let of = async |metric: &str| store.tallies(metric, first_day(days)).await;
    let (spend, latency) = (of("spend").await?, of("latency").await?);
    let name = |bound: i64| match bound {
        ..60 => format!("within {bound} s"),
        i64::MAX => "longer".to_owned(),
        _ => format!("within {} min", bound / 60),
    };
    page.show("analytics.html", context! {
        days, totals => totals(store, days).await?,
        reviews => by_day(&of("reviews").await?, days, &["complete", "partial", "failed"], 1.0),
        tokens => by_day(&spend, days, &["tokens"], 1.0), cost => by_day(&spend, days, &["cost"], 1e6),
        agents => by_label(&of("agent").await?), buckets => by_label(&of("bucket").await?), states => by_label(&of("state").await?),
        latency => LATENCY_BOUNDS.map(|bound| (name(bound), sum(&latency, |tally| tally.label == bound.to_string()))),
    })
}
