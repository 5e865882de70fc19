//! What another threshold would have done to an agent's past findings.

use std::collections::HashMap;
use std::ops::Range;

use axum::Extension;
use axum::extract::Query;
use deputy_review::Engine;
use minijinja::context;
use serde::Serialize;

use super::editor::Target;
use super::page::{Page, Shown};

/// Fixed or declined findings, before a value is recommended.
const FEWEST_ANSWERED: i64 = 20;

/// Each confidence in percent, state and count.
type Tallies = [(i64, String, i64)];

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Counts {
    posted: i64,
    fixed: i64,
    declined: i64,
    held: i64,
    refuted: i64,
}

impl Counts {
    pub fn from(tallies: &Tallies, percent: Range<i64>) -> Self {
        let of = |states: &[&str]| {
            tallies
                .iter()
                .filter(|(at, state, _)| percent.contains(at) && states.contains(&state.as_str()))
                .map(|(.., count)| count)
                .sum()
        };
        Self {
            posted: of(&["open", "fixed", "declined", "outdated"]),
            fixed: of(&["fixed"]),
            declined: of(&["declined"]),
            held: of(&["held"]),
            refuted: of(&["refuted"]),
        }
    }
}

/// The step of 0.05 that keeps the most fixed findings less declined ones. Of equals, the nearest to today's.
fn recommend(tallies: &Tallies, now: i64) -> Option<i64> {
    let all = Counts::from(tallies, 0..101);
    let gain = |least: i64| {
        let kept = Counts::from(tallies, least..101);
        kept.fixed - kept.declined
    };
    (0..=100)
        .step_by(5)
        .max_by_key(|least| (gain(*least), -(least - now).abs()))
        .filter(|_| all.fixed + all.declined >= FEWEST_ANSWERED)
}

pub(super) async fn show(
    Extension(page): Extension<Page>,
    Query(Target { name, repository }): Query<Target>,
    Query(sent): Query<HashMap<String, String>>,
) -> Shown {
    let (store, percent) = (&page.services.store, |threshold: f64| {
        (threshold * 100.0).round() as i64
    });
    let now = Engine::thresholds(&page.services.settings_for(&repository).review_settings())
        .get(&name)
        .copied()
        .map(percent);
    let asked = sent
        .get("agents.{name}.threshold")
        .and_then(|threshold| threshold.parse().ok())
        .map(percent)
        .or(now)
        .unwrap_or(0);
    let (now, tallies) = (
        now.unwrap_or(asked),
        store.confidences(&repository, &name).await?,
    );
    let (all, kept) = (
        Counts::from(&tallies, 0..101),
        Counts::from(&tallies, asked..101),
    );
    let mut examples = Vec::new();
    for (state, range) in [
        ("fixed", 0..asked),
        ("declined", 0..asked),
        ("open", 0..asked),
        ("held", asked..now),
    ] {
        examples.extend(store.examples(&repository, &name, state, range).await?);
    }
    // These were never verified, so the share that the verifier usually lets through stands in.
    let below = Counts::from(&tallies, asked..now).held;
    let estimate = (below as f64 * (all.posted + 1) as f64 / (all.posted + all.refuted + 1) as f64)
        .round() as i64;
    page.show("preview.html", context! { asked, now, all, kept, below, estimate, examples, recommended => recommend(&tallies, now), fewest => FEWEST_ANSWERED })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_recommendation_cuts_where_declines_outnumber_fixes_and_waits_for_enough_data() {
        let tallies = [
            (70, "declined", 9),
            (70, "fixed", 2),
            (82, "fixed", 8),
            (90, "declined", 1),
            (40, "held", 50),
        ]
        .map(|(at, state, count)| (at, state.to_owned(), count));
        assert_eq!(super::recommend(&tallies, 65), Some(75));
        assert_eq!(super::recommend(&tallies[1..], 65), None);
    }
}
