//! The result of a review. Its JSON form is public, and is stored: add fields, never rename them.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::finding::{Dropped, Finding, Stage};
use crate::ledger::Ledger;
use crate::text::count_of;
use crate::ticket::{Requirement, Ticket};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub outcome: Outcome,
    pub summary: Summary,
    pub findings: Vec<Finding>,
    pub dropped: Vec<Dropped>,
    pub files: Vec<FileReport>,
    /// The related code that the agents were shown.
    pub context: Vec<Excerpt>,
    pub tickets: Vec<Ticket>,
    pub requirements: Vec<Requirement>,
    pub usage: Usage,
    /// By the name in `X-Deputy-Step`.
    pub usage_by_step: BTreeMap<String, Usage>,
    /// Everything that the reader should know about how the review went, failures included.
    pub warnings: Vec<String>,
    /// The configured parts that failed. A review that is partial by choice has none.
    pub failures: Vec<Failure>,
    /// For a review that is posted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
    /// The merge base.
    pub base: String,
    pub head: String,
}

impl Report {
    /// A review that could not start.
    pub fn failed(head: &str, failure: Failure) -> Self {
        Self {
            outcome: Outcome::Failed,
            warnings: vec![failure.to_string()],
            failures: vec![failure],
            head: head.to_owned(),
            ..Self::default()
        }
    }

    pub fn dropped_at(&self, stage: Stage) -> usize {
        self.dropped
            .iter()
            .filter(|dropped| dropped.stage == stage)
            .count()
    }

    /// The outcome in a sentence. Only a complete review may sound clean.
    pub fn headline(&self) -> String {
        let found = count_of(self.findings.len(), "finding");
        let has_findings = !self.findings.is_empty();
        match self.outcome {
            Outcome::Failed if has_findings => {
                format!("Review failed, with {found} from the checks that ran")
            }
            Outcome::Failed => "Review failed".to_owned(),
            Outcome::Partial if has_findings => {
                format!("Review partial: {found} in the part that was done")
            }
            Outcome::Partial => "Review partial: not everything was checked".to_owned(),
            Outcome::Complete if has_findings => format!("Review complete: {found}"),
            Outcome::Complete
                if self.ledger.as_ref().is_some_and(|ledger| {
                    ledger.open().count() == 0 && !ledger.entries.is_empty()
                }) =>
            {
                "Review complete: no finding is open".to_owned()
            }
            Outcome::Complete
                if self
                    .ledger
                    .as_ref()
                    .is_some_and(|ledger| ledger.open().count() > 0) =>
            {
                "Review complete: nothing new, and earlier comments still apply".to_owned()
            }
            Outcome::Complete
                if self
                    .files
                    .iter()
                    .all(|file| file.status == FileOutcome::Skipped) =>
            {
                "Review complete: nothing to review".to_owned()
            }
            Outcome::Complete => "Review complete: no issues found".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Complete,
    Partial,
    #[default]
    Failed,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Partial => "partial",
            Self::Failed => "failed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Such as "the security agent".
    pub part: String,
    pub reason: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} failed: {}", self.part, self.reason)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub text: String,
    pub size: Size,
    pub changed_lines: u32,
    pub review_minutes: u32,
}

impl Summary {
    pub fn new(text: String, changed_lines: u32, files: usize) -> Self {
        // Five lines a minute is the pace at which people still find faults; a file costs half a minute to get into.
        let review_minutes = (2 * changed_lines + 5 * files as u32).div_ceil(10);
        Self {
            text,
            size: Size::of(changed_lines),
            changed_lines,
            review_minutes,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Size {
    #[default]
    S,
    M,
    L,
    Xl,
    Xxl,
}

impl Size {
    pub fn of(changed_lines: u32) -> Self {
        match changed_lines {
            0..=50 => Self::S,
            51..=100 => Self::M,
            101..=200 => Self::L,
            201..=500 => Self::Xl,
            _ => Self::Xxl,
        }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileReport {
    pub path: String,
    pub status: FileOutcome,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileOutcome {
    Reviewed,
    Skipped,
    Failed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub calls: u64,
    /// All input, whether or not the provider had it cached.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the operator's prices. `None` if no model that answered has any.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} tokens in ({} cached), {} out",
            self.input_tokens, self.cached_input_tokens, self.output_tokens
        )?;
        self.cost
            .map_or(Ok(()), |cost| write!(f, ", cost {cost:.3}"))
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut total, usage| {
            total += usage;
            total
        })
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.cached_input_tokens += other.cached_input_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_include_their_upper_bound() {
        let sizes = [50, 51, 100, 101, 200, 201, 500, 501].map(|lines| Size::of(lines).to_string());
        assert_eq!(sizes, ["S", "M", "M", "L", "L", "XL", "XL", "XXL"]);
    }
}
