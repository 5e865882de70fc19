//! What the reviews of one pull request have read and said so far.
//!
//! It travels in the summary's hidden marker, so it is stored for good: add fields, never rename them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::diff::Side;
use crate::finding::{Finding, Placement, Severity};
use crate::text::shorten;
use crate::ticket::Requirement;
use crate::tracking::{Anchor, Passage};

const LONGEST_DESCRIPTION: usize = 600;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    /// Digests of the files' patches that every agent has read.
    pub patches: BTreeSet<String>,
    /// Short digests of those patches' lines, and of their pairs of neighbours.
    pub lines: BTreeSet<u32>,
    pub summary: String,
    pub requirements: Vec<Requirement>,
    /// `review.block_on`, as the last review found it.
    pub block_on: Option<Severity>,
}

/// A finding that was posted, and what has become of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// As in its comment's marker.
    pub fingerprint: String,
    pub state: Life,
    /// Where it was last seen.
    pub path: String,
    pub side: Side,
    pub line: u32,
    pub end_line: u32,
    pub anchor: Anchor,
    pub placement: Placement,
    pub agents: Vec<String>,
    pub bucket: String,
    pub severity: Severity,
    pub confidence: f64,
    pub description: String,
    /// The code that we proposed.
    pub fix: Passage,
    /// It was over, and returned. Its thread may be resolved because we resolved it.
    pub came_back: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Life {
    #[default]
    Open,
    Fixed,
    Declined,
    Outdated,
}

impl Life {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Fixed => "fixed",
            Self::Declined => "declined",
            Self::Outdated => "outdated",
        }
    }

    /// Its lines are no longer as they were.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Fixed | Self::Outdated)
    }
}

impl Ledger {
    pub fn open(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.state == Life::Open)
    }

    /// How many open findings close the merge gate.
    pub fn blockers(&self) -> usize {
        self.open()
            .filter(|entry| self.block_on.is_some_and(|least| entry.severity >= least))
            .count()
    }

    pub fn entry(&self, fingerprint: &str) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.fingerprint == fingerprint)
    }

    pub fn add(&mut self, findings: &[Finding]) {
        self.entries.retain(|entry| {
            findings
                .iter()
                .all(|finding| finding.fingerprint != entry.fingerprint)
        });
        self.entries.extend(findings.iter().map(|finding| Entry {
            fingerprint: finding.fingerprint.clone(),
            state: Life::Open,
            path: finding.path.clone(),
            side: finding.side,
            line: finding.line,
            end_line: finding.end_line,
            anchor: finding.anchor.clone(),
            placement: finding.placement,
            agents: finding.agents.clone(),
            bucket: shorten(&finding.bucket, 60).into_owned(),
            severity: finding.severity,
            confidence: finding.confidence,
            description: shorten(&finding.description, LONGEST_DESCRIPTION).into_owned(),
            fix: Passage::of_code(&finding.corrective_code),
            came_back: false,
        }));
    }
}

impl Entry {
    pub fn location(&self) -> String {
        crate::finding::location(&self.path, self.line, self.end_line)
    }

    pub fn overlaps(&self, finding: &Finding) -> bool {
        (&self.path, self.side) == (&finding.path, finding.side)
            && self.line <= finding.end_line
            && finding.line <= self.end_line
    }
}
