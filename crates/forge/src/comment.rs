//! Comments, their authors and their places, the same on every forge.

use deputy_core::diff::{DiffLine, Side};
use serde::{Deserialize, Serialize};

/// Stored with a webhook's job: add fields only.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: String,
    /// The same for all comments of a thread. Empty where top-level comments have none.
    pub thread: String,
    pub body: String,
    pub author: Person,
    /// Our own account wrote it.
    pub is_own: bool,
    /// Of its thread. `None` outside the diff.
    pub place: Option<Place>,
    /// Its thread is, as far as the list of comments tells.
    pub is_resolved: bool,
    /// As far as the list of comments tells.
    pub votes: Votes,
}

/// Thumbs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Votes {
    pub up: u32,
    pub down: u32,
}

impl Votes {
    pub(crate) fn count(
        reactions: &[serde_json::Value],
        field: &str,
        [up, down]: [&str; 2],
    ) -> Self {
        let count = |name: &str| {
            reactions
                .iter()
                .filter(|reaction| reaction[field] == name)
                .count() as u32
        };
        Self {
            up: count(up),
            down: count(down),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    /// What the forge's API knows them by. Nobody can take another's.
    pub id: String,
    pub name: String,
    pub is_bot: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Of a range.
    pub first_line: Option<u32>,
    pub path: String,
    pub side: Side,
    pub line: u32,
}

#[derive(Debug, Clone)]
pub struct InlineComment {
    pub path: String,
    pub old_path: String,
    pub side: Side,
    pub first_line: u32,
    pub last_line: u32,
    /// The same two lines, as the diff has them.
    pub span: [DiffLine; 2],
    pub body: String,
}

impl Place {
    /// From a forge's two numbers, of which a removed line has only the old.
    pub(crate) fn new(path: String, old: Option<u64>, new: Option<u64>) -> Self {
        let (side, line) = match (old.filter(|line| *line > 0), new.filter(|line| *line > 0)) {
            (Some(line), None) => (Side::Old, line),
            (_, line) => (Side::New, line.unwrap_or(0)),
        };
        Self {
            path,
            side,
            line: line as u32,
            first_line: None,
        }
    }

    pub(crate) fn starting_at(self, first_line: Option<u64>) -> Self {
        Self {
            first_line: first_line.map(|line| line as u32),
            ..self
        }
    }
}
