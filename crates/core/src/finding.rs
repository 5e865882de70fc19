//! What a reviewer has to say about a place in the code.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::diff::{DiffLine, Side};
use crate::tracking::Anchor;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        })
    }
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        [Self::Critical, Self::High, Self::Medium, Self::Low]
            .into_iter()
            .find(|severity| severity.to_string().eq_ignore_ascii_case(word))
            .ok_or_else(|| "use critical, high, medium or low".to_owned())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    Inline,
    #[default]
    Summary,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub side: Side,
    pub placement: Placement,
    pub agents: Vec<String>,
    pub bucket: String,
    pub severity: Severity,
    pub confidence: f64,
    pub description: String,
    pub corrective_code: String,
    /// `corrective_code` replaces exactly the lines from `line` to `end_line`.
    pub applicable: bool,
    /// The lines that prove it. Each was checked to exist in the head.
    pub evidence: Vec<Evidence>,
    /// Other lines of the head that make the same mistake, and must change too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_at: Vec<Evidence>,
    /// Names the place by its content, so it outlives rewording and moved lines.
    pub fingerprint: String,
    /// The file's name before the change, if it was renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// The old number of `end_line`, if that line is unchanged. Some forges need both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_line: Option<u32>,
    /// Where `line` and `end_line` stand in the diff. Set for inline findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<[DiffLine; 2]>,
    #[serde(skip)]
    pub anchor: Anchor,
    /// The code that the model says it means. Anchoring trusts this over the line number.
    #[serde(skip)]
    pub quoted_code: String,
    /// Which of the findings that it was shown a model means by this one.
    #[serde(skip)]
    pub answers: Option<usize>,
    /// The part of a large change that its agent was reading.
    #[serde(skip)]
    pub part: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&location(&self.path, self.line, self.end_line))
    }
}

pub(crate) fn location(path: &str, line: u32, end_line: u32) -> String {
    if end_line > line {
        format!("{path}:{line}-{end_line}")
    } else {
        format!("{path}:{line}")
    }
}

impl Finding {
    pub fn overlaps(&self, other: &Finding) -> bool {
        self.path == other.path
            && self.side == other.side
            && self.line <= other.end_line
            && other.line <= self.end_line
    }

    pub fn place(&self) -> Evidence {
        Evidence {
            path: self.path.clone(),
            line: self.line,
            end_line: self.end_line,
        }
    }

    /// "src/app.py:12" or "src/app.py:12-14".
    pub fn location(&self) -> String {
        location(&self.path, self.line, self.end_line)
    }
}

/// A finding that was not reported, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dropped {
    pub path: String,
    pub line: u32,
    pub agents: Vec<String>,
    pub confidence: f64,
    pub severity: Severity,
    pub description: String,
    pub stage: Stage,
    pub reason: String,
}

impl Dropped {
    pub fn new(finding: Finding, stage: Stage, reason: impl Into<String>) -> Self {
        let Finding {
            path,
            line,
            agents,
            confidence,
            severity,
            description,
            ..
        } = finding;
        Self {
            path,
            line,
            agents,
            confidence,
            severity,
            description,
            stage,
            reason: reason.into(),
        }
    }
}

/// The steps that a finding passes on its way to the author.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Parse,
    Anchor,
    AlreadySaid,
    Threshold,
    Learned,
    Duplicates,
    Verify,
    Merge,
    Rank,
    Cap,
}
