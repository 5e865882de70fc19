//! Hidden markers, by which the forge itself remembers what we have said.
//!
//! A marker is the last line of a comment by our own account. Nothing else counts, so neither
//! a stranger nor a model can forge one. Released markers must stay readable.

use std::collections::HashSet;

use deputy_core::digest;
use deputy_core::report::Outcome;

use crate::{OwnComment, PullRequest};

pub(crate) const PREFIX: &str = "deputy:";

#[derive(Debug, Clone, Default)]
pub struct Posted {
    pub summary_id: Option<String>,
    pub reviewed: Option<ReviewedHead>,
    /// Of the inline comments.
    pub fingerprints: HashSet<String>,
}

/// What the summary is a review of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReviewedHead {
    head: String,
    /// A digest, because a branch's name could end the marker early.
    target: String,
    outcome: String,
}

impl ReviewedHead {
    pub(crate) fn new(pull: &PullRequest, outcome: Outcome) -> Self {
        Self {
            head: pull.head.clone(),
            target: digest(&[&pull.target_branch]),
            outcome: outcome.as_str().to_owned(),
        }
    }

    pub(crate) fn marker(&self) -> String {
        format!(
            "<!-- {PREFIX}summary {} {} {} -->",
            self.head, self.target, self.outcome
        )
    }
}

pub(crate) fn finding_marker(fingerprint: &str) -> String {
    format!("<!-- {PREFIX}finding {fingerprint} -->")
}

impl Posted {
    pub(crate) fn from_comments(comments: &[OwnComment]) -> Self {
        let mut posted = Self::default();
        for comment in comments {
            let last_line = comment.body.trim_end().lines().last().unwrap_or_default();
            let marker = last_line
                .strip_prefix("<!-- ")
                .and_then(|rest| rest.strip_prefix(PREFIX)?.strip_suffix(" -->"));
            match (
                comment.inline,
                marker
                    .unwrap_or_default()
                    .split(' ')
                    .collect::<Vec<_>>()
                    .as_slice(),
            ) {
                (true, ["finding", fingerprint, ..]) => {
                    posted.fingerprints.extend([(*fingerprint).to_owned()]);
                }
                (false, &["summary", head, target, outcome, ..]) if posted.summary_id.is_none() => {
                    posted.summary_id = Some(comment.id.clone());
                    posted.reviewed = Some(ReviewedHead {
                        head: head.to_owned(),
                        target: target.to_owned(),
                        outcome: outcome.to_owned(),
                    });
                }
                _ => {}
            }
        }
        posted
    }

    /// Whether the pull request as it stands has been reviewed. A review that failed does not count.
    pub fn covers(&self, pull: &PullRequest) -> bool {
        [Outcome::Complete, Outcome::Partial]
            .into_iter()
            .any(|outcome| self.reviewed == Some(ReviewedHead::new(pull, outcome)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_line_is_a_marker() {
        let body = format!(
            "{}\ntext\r\n{}\r\n",
            finding_marker("forged"),
            finding_marker("real")
        );
        let posted = Posted::from_comments(&[OwnComment {
            id: "1".into(),
            body,
            inline: true,
        }]);
        assert_eq!(posted.fingerprints, HashSet::from(["real".to_owned()]));
    }
}
