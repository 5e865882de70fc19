//! The result of `fix` or `prove`. Its JSON form is public: add fields, never rename them.

use serde::Serialize;

use crate::report::Usage;
use crate::text::count_of;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Repair {
    /// Empty if there is none.
    pub patch: String,
    pub files: Vec<String>,
    pub explanation: String,
    pub tested: bool,
    /// Why the patch is tested or not, or why there is no patch or no proof.
    pub verdict: String,
    pub approach: Approach,
    /// Why that approach.
    pub reason: String,
    pub reproduction: Option<Reproduction>,
    /// On the static path, before and after equal ones merged.
    pub candidates: usize,
    pub distinct_candidates: usize,
    pub usage: Usage,
    pub warnings: Vec<String>,
    /// Of configured parts that the repair went on without.
    pub failures: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Approach {
    #[default]
    Static,
    Dynamic,
}

/// A script that fails because of the bug.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reproduction {
    pub path: String,
    pub script: String,
    pub command: String,
    /// Without the patch.
    pub output: String,
}

impl Repair {
    /// What may be claimed of the patch, and how it came about.
    pub fn account(&self) -> String {
        let (verdict, reason) = (&self.verdict, &self.reason);
        let status = match (self.patch.is_empty(), self.tested) {
            (true, _) => return format!("There is no patch, because {verdict}."),
            (false, true) => "tested",
            (false, false) => "not tested",
        };
        let path = match self.approach {
            Approach::Dynamic => format!("Dynamic path: {reason}."),
            Approach::Static => format!(
                "Static path{} It was chosen from {}, {} distinct.",
                if reason == verdict {
                    ".".to_owned()
                } else {
                    format!(": {reason}.")
                },
                count_of(self.candidates, "candidate"),
                self.distinct_candidates
            ),
        };
        format!("The patch is {status}: {verdict}. {path}")
    }
}
