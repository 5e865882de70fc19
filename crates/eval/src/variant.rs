//! The reviewers that can be compared.

use std::fmt;
use std::str::FromStr;

use deputy_review::Subject;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    Full,
    Baseline,
    NoContext,
    NoTools,
    NoReflection,
    NoVerifier,
}

const NAMES: [(Variant, &str); 6] = [
    (Variant::Full, "full"),
    (Variant::Baseline, "baseline"),
    (Variant::NoContext, "no-context"),
    (Variant::NoTools, "no-tools"),
    (Variant::NoReflection, "no-reflection"),
    (Variant::NoVerifier, "no-verifier"),
];

impl Variant {
    pub(crate) fn apply(self, subject: &mut Subject) {
        let options = &mut subject.settings.values.review;
        match self {
            Self::Full | Self::Baseline => {}
            Self::NoContext => options.context_budget = 0,
            Self::NoTools => options.max_tool_turns = 0,
            Self::NoReflection => subject.request.skips_reflection = true,
            Self::NoVerifier => options.verify = false,
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            NAMES
                .iter()
                .find(|(variant, _)| variant == self)
                .map_or("", |(_, name)| name),
        )
    }
}

impl FromStr for Variant {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(_, name)| *name == word.trim());
        found
            .map(|(variant, _)| *variant)
            .ok_or_else(|| format!("use {}", NAMES.map(|(_, name)| name).join(", ")))
    }
}
