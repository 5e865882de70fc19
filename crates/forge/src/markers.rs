//! Hidden markers, by which the forge itself remembers what we have said.
//!
//! A marker is the last line of a comment by our own account. Nothing else counts, so neither
//! a stranger nor a model can forge one. Released markers must stay readable.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use deputy_core::digest;
use deputy_core::ledger::{Ledger, Life};
use deputy_core::report::Outcome;

use crate::{Comment, Features, PullRequest};

pub(crate) const PREFIX: &str = "deputy:";
const LARGEST_LEDGER: usize = 8 << 20;

/// The comments of a pull request, and what the markers of ours say.
#[derive(Debug, Clone, Default)]
pub struct Posted {
    pub comments: Vec<Comment>,
    pub summary: Option<Comment>,
    pub reviewed: Option<ReviewedHead>,
    /// With what people have declined since it was written.
    pub ledger: Ledger,
    /// Our inline comments, by fingerprint.
    pub findings: HashMap<String, Comment>,
    answered: HashSet<String>,
    declined: HashSet<String>,
}

/// What a reply of ours stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Said<'a> {
    /// Only that an answer is on its way.
    Seen,
    Answer,
    /// An answer that declines the finding with this fingerprint.
    Declined(&'a str),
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

    pub fn head(&self) -> &str {
        &self.head
    }

    /// The ledger gets a third of the comment. What it can best spare goes first.
    pub(crate) fn marker(&self, features: Features, ledger: &Ledger) -> String {
        let savings: [fn(&mut Ledger); 5] = [
            |ledger| ledger.lines.clear(),
            |ledger| ledger.entries.retain(|entry| !entry.state.is_over()),
            |ledger| ledger.patches.clear(),
            |ledger| {
                ledger
                    .entries
                    .iter_mut()
                    .for_each(|entry| entry.description.clear())
            },
            |ledger| {
                ledger
                    .entries
                    .drain(..ledger.entries.len().saturating_sub(40))
                    .for_each(drop)
            },
        ];
        let (mut ledger, mut packed) = (ledger.clone(), pack(ledger));
        for save in savings {
            if packed.len() > (features.longest_comment / 3).min(40_000) {
                save(&mut ledger);
                packed = pack(&ledger);
            }
        }
        hide(
            features,
            &format!(
                "summary {} {} {} {packed}",
                self.head, self.target, self.outcome
            ),
        )
    }
}

fn pack(ledger: &Ledger) -> String {
    BASE64_STANDARD_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec(
        &serde_json::to_vec(ledger).unwrap_or_default(),
        9,
    ))
}

fn unpack(packed: &str) -> Option<Ledger> {
    let json = miniz_oxide::inflate::decompress_to_vec_with_limit(
        &BASE64_STANDARD_NO_PAD.decode(packed).ok()?,
        LARGEST_LEDGER,
    )
    .ok()?;
    serde_json::from_slice(&json).ok()
}

impl Comment {
    /// GitHub counts inline comments and others apart.
    pub fn key(&self) -> String {
        format!(
            "{}{}",
            if self.place.is_some() { "i" } else { "t" },
            self.id
        )
    }

    pub fn without_marker(&self) -> &str {
        self.body
            .trim_end()
            .rsplit_once('\n')
            .filter(|_| marker_of(&self.body).is_some())
            .map_or(&self.body, |(text, _)| text.trim_end())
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
    pub(crate) fn from_comments(comments: Vec<Comment>) -> Self {
        let mut posted = Self::default();
        for comment in comments.iter().filter(|comment| comment.is_own) {
            let words: Vec<&str> = marker_of(&comment.body)
                .unwrap_or_default()
                .split(' ')
                .collect();
            match (comment.place.is_some(), words.as_slice()) {
                (true, ["finding", fingerprint, ..]) => posted
                    .findings
                    .extend([((*fingerprint).to_owned(), comment.clone())]),
                (false, &["summary", head, target, outcome, ref rest @ ..])
                    if posted.summary.is_none() =>
                {
                    posted.summary = Some(comment.clone());
                    posted.reviewed = Some(ReviewedHead {
                        head: head.to_owned(),
                        target: target.to_owned(),
                        outcome: outcome.to_owned(),
                    });
                    posted.ledger = rest
                        .first()
                        .and_then(|packed| unpack(packed))
                        .unwrap_or_default();
                }
                (_, ["answer", key, rest @ ..]) => {
                    posted.answered.insert((*key).to_owned());
                    posted.declined.extend(
                        rest.strip_prefix(&["declined"])
                            .and_then(<[_]>::first)
                            .map(|fingerprint| (*fingerprint).to_owned()),
                    );
                }
                (_, ["seen", key, ..]) => posted.answered.extend([format!("seen {key}")]),
                _ => {}
            }
        }
        Self {
            ledger: posted.with_declines(&posted.ledger),
            comments,
            ..posted
        }
    }

    /// The forge decides between open and declined: a resolved thread declines, until it is opened again.
    pub fn with_declines(&self, ledger: &Ledger) -> Ledger {
        let mut ledger = ledger.clone();
        for entry in ledger
            .entries
            .iter_mut()
            .filter(|entry| !entry.state.is_over())
        {
            let is_resolved = self
                .findings
                .get(&entry.fingerprint)
                .is_some_and(|comment| comment.is_resolved);
            entry.state =
                if self.declined.contains(&entry.fingerprint) || is_resolved && !entry.came_back {
                    Life::Declined
                } else {
                    Life::Open
                };
        }
        ledger
    }

    pub fn has_answered(&self, comment: &Comment) -> bool {
        self.answered.contains(&comment.key())
    }

    pub fn has_shown_seen(&self, comment: &Comment) -> bool {
        self.answered.contains(&format!("seen {}", comment.key()))
    }

    /// A comment's thread, up to and with it.
    pub fn thread_of<'a>(&'a self, comment: &'a Comment) -> Vec<&'a Comment> {
        let same = self.comments.iter().filter(|other| {
            other.thread == comment.thread && other.place.is_some() == comment.place.is_some()
        });
        same.take_while(|other| other.id != comment.id)
            .chain([comment])
            .collect()
    }

    /// The fingerprint and the comment of the finding that a comment answers.
    pub fn finding_above(&self, comment: &Comment) -> Option<(&str, &Comment)> {
        self.thread_of(comment)
            .iter()
            .rev()
            .find_map(|above| {
                self.findings
                    .iter()
                    .find(|(_, own)| own.key() == above.key())
            })
            .map(|(fingerprint, own)| (fingerprint.as_str(), own))
    }

    pub fn covers_completely(&self, pull: &PullRequest) -> bool {
        self.reviewed == Some(ReviewedHead::new(pull, Outcome::Complete))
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
        let posted = Posted::from_comments(vec![Comment {
            body,
            is_own: true,
            place: Some(crate::Place::default()),
            ..Comment::default()
        }]);
        assert_eq!(posted.findings.keys().collect::<Vec<_>>(), ["real"]);
    }

    #[test]
    fn a_ledger_too_large_for_the_comment_keeps_its_findings_and_patches() {
        let features = Features {
            ranges: false,
            suggestions: crate::Suggestions::None,
            batches: false,
            hides_html: false,
            longest_comment: 31_000,
        };
        let ledger = Ledger {
            entries: vec![Default::default()],
            patches: ["a".to_owned()].into(),
            lines: (0..40_000u32)
                .map(|n| n.wrapping_mul(2_654_435_761) >> 8)
                .collect(),
            ..Ledger::default()
        };
        let body = ReviewedHead {
            head: "h".into(),
            target: "t".into(),
            outcome: "complete".into(),
        }
        .marker(features, &ledger);
        assert!(body.len() < 11_000);
        assert_eq!(
            Posted::from_comments(vec![Comment {
                body,
                is_own: true,
                ..Comment::default()
            }])
            .ledger,
            Ledger {
                lines: Default::default(),
                ..ledger
            }
        );
    }
}
