//! The results as text.

use std::collections::BTreeMap;
use std::fmt;

use deputy_core::text::count_of;

use crate::interval::Estimate;
use crate::run::{Results, VariantResults};
use crate::score::Score;

type Row = Vec<String>;

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.variants.iter().map(overview).collect();
        let rows = columns
            .first()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, (name, _))| {
                std::iter::once((*name).to_owned())
                    .chain(columns.iter().map(|column| column[at].1.clone()))
                    .collect()
            });
        write_table(f, &rows.collect::<Vec<Row>>())?;
        writeln!(f, "In brackets: 95% intervals.")?;
        for VariantResults {
            variant,
            scores,
            cases,
            failed,
        } in &self.variants
        {
            if !cases.is_empty() {
                let thresholds = scores
                    .by_threshold
                    .iter()
                    .map(|(least, score)| (format!("threshold {least}"), score));
                let agents = scores
                    .by_agent
                    .iter()
                    .map(|(agent, score)| (format!("{agent} alone"), score));
                let unverified = scores
                    .without_verifier
                    .iter()
                    .map(|score| ("without the verifier".to_owned(), score));
                let heading = [
                    &variant.to_string(),
                    "bugs caught",
                    "true and useful",
                    "strict precision",
                    "F1",
                    "comments",
                ]
                .map(str::to_owned)
                .to_vec();
                let rows = thresholds
                    .chain(agents)
                    .chain(unverified)
                    .map(|(name, score)| breakdown(name, score));
                writeln!(f)?;
                write_table(
                    f,
                    &std::iter::once(heading).chain(rows).collect::<Vec<Row>>(),
                )?;
                let mut by_stage: BTreeMap<&str, u64> = BTreeMap::new();
                for (step, usage) in &scores.usage_by_step {
                    *by_stage
                        .entry(step.rsplit('/').next().unwrap_or(step))
                        .or_default() += usage.tokens();
                }
                let stages: Vec<String> = by_stage
                    .iter()
                    .map(|(stage, tokens)| format!("{stage} {}", tokens / cases.len() as u64))
                    .collect();
                writeln!(f, "Tokens per case: {}", stages.join(", "))?;
            }
            if !failed.is_empty() {
                writeln!(
                    f,
                    "\n{variant}: {} failed, and not scored. Run again to retry only those.",
                    count_of(failed.len(), "case")
                )?;
                failed
                    .iter()
                    .try_for_each(|case| writeln!(f, "  {}: {}", case.id, case.reason))?;
            }
        }
        Ok(())
    }
}

fn overview(results: &VariantResults) -> Vec<(&'static str, String)> {
    let (scores, score) = (&results.scores, &results.scores.overall);
    let counts = score.counts;
    vec![
        ("", results.variant.to_string()),
        (
            "cases scored",
            format!(
                "{} of {}",
                results.cases.len(),
                results.cases.len() + results.failed.len()
            ),
        ),
        (
            "known bugs caught",
            format!(
                "{}/{}  {}",
                counts.bugs_caught,
                counts.bugs,
                percent(score.recall)
            ),
        ),
        (
            "true and useful",
            format!(
                "{}/{}  {}",
                counts.known + counts.useful,
                counts.comments,
                percent(score.true_share)
            ),
        ),
        (
            "trivial, false, repeated",
            format!("{}, {}, {}", counts.trivial, counts.wrong, counts.repeats),
        ),
        ("strict precision", percent(score.strict_precision)),
        ("strict recall", percent(score.strict_recall)),
        ("F1", percent(score.f1)),
        ("comments per case", amount(score.comments_per_case, 1)),
        (
            "median comments",
            score
                .median_comments
                .map_or("-".to_owned(), |median| median.to_string()),
        ),
        (
            "silent on clean cases",
            format!("{}/{}", counts.clean_cases_silent, counts.clean_cases),
        ),
        ("tokens per case", amount(scores.tokens_per_case, 0)),
        ("cost per case", amount(scores.cost_per_case, 3)),
    ]
}

fn breakdown(name: String, score: &Score) -> Row {
    vec![
        name,
        percent(score.recall),
        percent(score.true_share),
        percent(score.strict_precision),
        percent(score.f1),
        score.counts.comments.to_string(),
    ]
}

fn percent(share: Option<Estimate>) -> String {
    share.map_or("-".to_owned(), |Estimate { value, low, high }| {
        format!(
            "{:.0}% ({:.0}-{:.0})",
            value * 100.0,
            low * 100.0,
            high * 100.0
        )
    })
}

fn amount(amount: Option<Estimate>, digits: usize) -> String {
    amount.map_or("-".to_owned(), |Estimate { value, low, high }| {
        format!("{value:.digits$} ({low:.digits$}-{high:.digits$})")
    })
}

pub(crate) fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}", width(column)))
            .collect();
        writeln!(f, "{}", cells.join("   ").trim_end())
    })
}
