//! Hidden markers, by which the forge itself remembers what we have said.
//!
//! A marker is the last line of a comment by our own account. Nothing else counts, so neither
//! a stranger nor a model can forge one. Released markers must stay readable.

use std::collections::HashSet;

use deputy_core::digest;
use deputy_core::report::Outcome;

use crate::{Comment, Features, PullRequest};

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

    pub(crate) fn marker(&self, features: Features) -> String {
        hide(
            features,
            &format!("summary {} {} {}", self.head, self.target, self.outcome),
        )
    }
}

/// Where HTML would show as text, an unused link definition hides as well.
pub(crate) fn hide(features: Features, words: &str) -> String {
    if features.hides_html {
        format!("<!-- {PREFIX}{words} -->")
    } else {
        format!("[//]: # ({PREFIX}{words})")
    }
}

pub(crate) fn marker_of(body: &str) -> Option<&str> {
    let line = body.trim_end().lines().last()?;
    [("<!-- ", " -->"), ("[//]: # (", ")")]
        .iter()
        .find_map(|(opening, closing)| {
            line.strip_prefix(opening)?
                .strip_prefix(PREFIX)?
                .strip_suffix(closing)
        })
}

impl Posted {
    pub(crate) fn from_comments(comments: &[Comment]) -> Self {
        let mut posted = Self::default();
        for comment in comments.iter().filter(|comment| comment.is_own) {
            let marker = marker_of(&comment.body);
            match (
                comment.place.is_some(),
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
        let body =
            "<!-- deputy:finding forged -->\ntext\r\n[//]: # (deputy:finding real)\r\n".to_owned();
        let posted = Posted::from_comments(&[Comment {
            body,
            is_own: true,
            place: Some(crate::Place::default()),
            ..Comment::default()
        }]);
        assert_eq!(posted.fingerprints, HashSet::from(["real".to_owned()]));
    }
}
