//! Holds back findings like those that a team keeps declining.

use std::collections::HashSet;

use deputy_core::finding::{Finding, Severity};

const ALIKE: f64 = 0.4;
const FEWEST_DECLINED: usize = 3;
const FILLER: &str = "the and but for with this that when then from not are was has have will would should can its into than which use instead here line";

/// An earlier finding that people have answered, one way or the other.
#[derive(Debug, Clone)]
pub struct Precedent {
    pub pull_request: i64,
    pub description: String,
    pub was_declined: bool,
}

/// It takes several refusals, on more than one pull request, that far outnumber the fixes.
pub(crate) fn objection(finding: &Finding, precedents: &[Precedent]) -> Option<String> {
    let is_security = finding
        .agents
        .iter()
        .any(|agent| matches!(agent.as_str(), "security" | "secrets" | "osv"))
        || finding.bucket.to_lowercase().contains("secur");
    if is_security || finding.severity == Severity::Critical {
        return None;
    }
    let alike = precedents
        .iter()
        .filter(|precedent| likeness(&precedent.description, &finding.description) >= ALIKE);
    let (declined, fixed): (Vec<&Precedent>, Vec<&Precedent>) =
        alike.partition(|precedent| precedent.was_declined);
    let pulls = declined
        .iter()
        .map(|precedent| precedent.pull_request)
        .collect::<HashSet<_>>()
        .len();
    (declined.len() >= FEWEST_DECLINED.max(3 * fixed.len()) && pulls > 1).then(|| format!("held back: this team has declined {} like it on {pulls} pull requests, and fixed {} (review.learn)", declined.len(), fixed.len()))
}

/// The share of their words that two texts have in common, from 0 to 1.
pub(crate) fn likeness(one: &str, other: &str) -> f64 {
    let words = |text: &str| -> HashSet<String> {
        let words = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .map(str::to_lowercase);
        words
            .filter(|word| word.len() > 2 && !FILLER.split(' ').any(|filler| filler == word))
            .map(|word| word.trim_end_matches('s').to_owned())
            .collect()
    };
    let (one, other) = (words(one), words(other));
    one.intersection(&other).count() as f64 / one.union(&other).count().max(1) as f64
}
