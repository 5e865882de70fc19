//! Mistakes found, lines flagged and false alarms.

use std::fmt;

use deputy_core::finding::Finding;
use deputy_core::report::Usage;
use deputy_core::text::Text;
use serde::Serialize;

use super::{Mistake, PortCase, Version};
use crate::Variant;
use crate::interval::{Estimate, share};
use crate::run::FailedCase;
use crate::table::write_table;

#[derive(Debug, Serialize)]
pub struct PortResults {
    pub(super) variants: Vec<VariantScores>,
}

#[derive(Debug, Serialize)]
pub(super) struct VariantScores {
    variant: Variant,
    mistakes_found: Share,
    /// Of the faulty versions' lines that are not blank.
    lines_flagged: Share,
    /// The corrected versions with a finding, and their lines.
    corrected_with_alarms: Share,
    corrected_lines_flagged: Share,
    tokens_per_program: u64,
    cases: Vec<Reviewed>,
    /// These are in no figure.
    failed: Vec<FailedCase>,
}

#[derive(Debug, Serialize)]
struct Share {
    count: usize,
    of: usize,
    share: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub(super) struct Reviewed {
    id: String,
    version: Version,
    found: Vec<Mistake>,
    missed: Vec<Mistake>,
    lines: usize,
    lines_flagged: usize,
    findings: Vec<Finding>,
    usage: Usage,
}

impl Reviewed {
    pub fn new(
        case: &PortCase,
        version: Version,
        text: &Text,
        findings: Vec<Finding>,
        usage: Usage,
    ) -> Self {
        let is_flagged = |line: &u32| {
            findings
                .iter()
                .flat_map(|finding| {
                    finding
                        .also_at
                        .iter()
                        .filter(|place| place.path == finding.path)
                        .cloned()
                        .chain([finding.place()])
                })
                .any(|place| (place.line..=place.end_line).contains(line))
        };
        let known = case.mistakes.iter().filter(|_| version == Version::Faulty);
        let (found, missed) = known.partition(|mistake| {
            (mistake.line..=mistake.end_line.unwrap_or(mistake.line)).any(|line| is_flagged(&line))
        });
        let lines: Vec<u32> = text
            .lines(1, u32::MAX)
            .filter(|(_, line)| !line.trim().is_empty())
            .map(|(number, _)| number)
            .collect();
        Self {
            id: case.id.clone(),
            version,
            found,
            missed,
            lines: lines.len(),
            lines_flagged: lines.into_iter().filter(is_flagged).count(),
            findings,
            usage,
        }
    }
}

impl VariantScores {
    pub fn of(variant: Variant, cases: Vec<Reviewed>, failed: Vec<FailedCase>) -> Self {
        let total = |version: Version, counts: fn(&Reviewed) -> (usize, usize)| {
            let (count, of) = cases
                .iter()
                .filter(|case| case.version == version)
                .map(counts)
                .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            Share {
                count,
                of,
                share: share(count, of),
            }
        };
        Self {
            variant,
            mistakes_found: total(Version::Faulty, |case| {
                (case.found.len(), case.found.len() + case.missed.len())
            }),
            lines_flagged: total(Version::Faulty, |case| (case.lines_flagged, case.lines)),
            corrected_with_alarms: total(Version::Corrected, |case| {
                (case.findings.len().min(1), 1)
            }),
            corrected_lines_flagged: total(Version::Corrected, |case| {
                (case.lines_flagged, case.lines)
            }),
            tokens_per_program: cases.iter().map(|case| case.usage.tokens()).sum::<u64>()
                / cases.len().max(1) as u64,
            cases,
            failed,
        }
    }
}

impl PortResults {
    pub fn are_whole(&self) -> bool {
        self.variants.iter().all(|scores| scores.failed.is_empty())
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.share {
            Some(Estimate { value, low, high }) => write!(
                f,
                "{}/{}  {:.0}% ({:.0}-{:.0})",
                self.count,
                self.of,
                value * 100.0,
                low * 100.0,
                high * 100.0
            ),
            None => f.write_str("-"),
        }
    }
}

impl fmt::Display for PortResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |name: &str, cell: fn(&VariantScores) -> String| {
            std::iter::once(name.to_owned())
                .chain(self.variants.iter().map(cell))
                .collect()
        };
        write_table(
            f,
            &[
                row("", |scores| scores.variant.to_string()),
                row("mistakes found", |scores| scores.mistakes_found.to_string()),
                row("lines flagged", |scores| scores.lines_flagged.to_string()),
                row("corrected, with alarms", |scores| {
                    scores.corrected_with_alarms.to_string()
                }),
                row("corrected, lines flagged", |scores| {
                    scores.corrected_lines_flagged.to_string()
                }),
                row("tokens per program", |scores| {
                    scores.tokens_per_program.to_string()
                }),
            ],
        )?;
        writeln!(f, "In brackets: 95% intervals.")?;
        self.variants
            .iter()
            .flat_map(|scores| scores.failed.iter().map(|case| (scores.variant, case)))
            .try_for_each(|(variant, case)| {
                writeln!(f, "Not scored for {variant}: {}: {}", case.id, case.reason)
            })
    }
}
