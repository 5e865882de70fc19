//! What a change was asked to do.

use serde::{Deserialize, Serialize};

/// A ticket, an issue or a page, as Markdown with its secrets masked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    /// Such as "SHOP-12", "#7" or "Page 1234".
    pub name: String,
    pub title: String,
    /// Built from the operator's settings.
    pub url: String,
    #[serde(skip)]
    pub text: String,
    /// A parent or a page: it explains, and may ask for more than this change.
    pub is_background: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Tickets {
    pub read: Vec<Ticket>,
    /// Each names one that could not be read, and why.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    /// The name of its ticket.
    pub source: String,
    pub text: String,
    pub status: RequirementStatus,
}

/// In the order in which one part of a change overrules another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequirementStatus {
    NotCheckable,
    Met,
    NotMet,
}

impl std::fmt::Display for RequirementStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotCheckable => "Not checkable",
            Self::Met => "Met",
            Self::NotMet => "Not met",
        })
    }
}
