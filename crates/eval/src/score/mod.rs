//! From judged comments to figures. Nothing here calls a model.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use deputy_core::report::Usage;
use deputy_review::{Candidate, Fate};
use serde::Serialize;

use crate::Fault;
use crate::interval::{self, Estimate};
use crate::judge::{Ruling, Verdict};

const THRESHOLDS: [f64; 7] = [0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95];

/// One case, reviewed and judged.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Judged {
    pub id: String,
    pub expected: Vec<Fault>,
    pub comments: Vec<Remark>,
    pub usage_by_step: BTreeMap<String, Usage>,
    pub warnings: Vec<String>,
    /// By agent, as the settings have them now.
    #[serde(skip)]
    pub thresholds: BTreeMap<String, f64>,
    #[serde(skip)]
    pub max_comments: usize,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Remark {
    #[serde(flatten)]
    pub candidate: Candidate,
    pub ruling: Ruling,
}

/// A way to choose among a trial's candidates afterwards.
#[derive(Debug, Clone, Copy, Default)]
struct Blend<'a> {
    /// In place of each agent's own.
    threshold: Option<f64>,
    agent: Option<&'a str>,
    skips_verifier: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Counts {
    pub bugs: usize,
    pub bugs_caught: usize,
    /// Bugs, and known remarks on style.
    pub faults: usize,
    pub faults_caught: usize,
    pub comments: usize,
    pub known: usize,
    pub useful: usize,
    pub trivial: usize,
    #[serde(rename = "false")]
    pub wrong: usize,
    /// They say what another comment has said.
    pub repeats: usize,
    pub clean_cases: usize,
    pub clean_cases_silent: usize,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Score {
    pub counts: Counts,
    /// Of the known bugs.
    pub recall: Option<Estimate>,
    pub true_share: Option<Estimate>,
    /// As leaderboards count: whatever is not on the list is wrong, and style is on it.
    pub strict_precision: Option<Estimate>,
    pub strict_recall: Option<Estimate>,
    pub f1: Option<Estimate>,
    pub comments_per_case: Option<Estimate>,
    pub median_comments: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Scores {
    #[serde(flatten)]
    pub overall: Score,
    pub tokens_per_case: Option<Estimate>,
    pub cost_per_case: Option<Estimate>,
    /// Had every refuted finding been posted. `None` if none was refuted.
    pub without_verifier: Option<Score>,
    pub by_agent: BTreeMap<String, Score>,
    pub by_threshold: BTreeMap<String, Score>,
    /// Over all cases.
    pub usage_by_step: BTreeMap<String, Usage>,
}

impl Scores {
    pub fn of(cases: &[Judged]) -> Self {
        let usages: Vec<Usage> = cases
            .iter()
            .map(|case| case.usage_by_step.values().copied().sum())
            .collect();
        let remarks = || cases.iter().flat_map(|case| &case.comments);
        let agents: BTreeSet<&String> = remarks()
            .flat_map(|remark| &remark.candidate.finding.agents)
            .collect();
        let mut usage_by_step: BTreeMap<String, Usage> = BTreeMap::new();
        for (step, usage) in cases.iter().flat_map(|case| &case.usage_by_step) {
            *usage_by_step.entry(step.clone()).or_default() += *usage;
        }
        let usual = Blend::default();
        Self {
            overall: Score::of(cases, usual),
            tokens_per_case: interval::mean(
                &usages
                    .iter()
                    .map(|usage| usage.tokens() as f64)
                    .collect::<Vec<_>>(),
            ),
            cost_per_case: interval::mean(
                &usages
                    .iter()
                    .filter_map(|usage| usage.cost)
                    .collect::<Vec<_>>(),
            ),
            without_verifier: remarks()
                .any(|remark| remark.candidate.fate == Fate::Refuted)
                .then(|| {
                    Score::of(
                        cases,
                        Blend {
                            skips_verifier: true,
                            ..usual
                        },
                    )
                }),
            by_agent: agents
                .into_iter()
                .map(|agent| {
                    (
                        agent.clone(),
                        Score::of(
                            cases,
                            Blend {
                                agent: Some(agent),
                                ..usual
                            },
                        ),
                    )
                })
                .collect(),
            by_threshold: THRESHOLDS
                .into_iter()
                .map(|least| {
                    (
                        format!("{least:.2}"),
                        Score::of(
                            cases,
                            Blend {
                                threshold: Some(least),
                                ..usual
                            },
                        ),
                    )
                })
                .collect(),
            usage_by_step,
        }
    }
}

impl Score {
    fn of(cases: &[Judged], blend: Blend<'_>) -> Self {
        let each: Vec<Counts> = cases.iter().map(|case| Counts::of(case, blend)).collect();
        let counts = Counts::sum(&each);
        let comments: Vec<f64> = each.iter().map(|counts| counts.comments as f64).collect();
        Self {
            counts,
            recall: interval::share(counts.bugs_caught, counts.bugs),
            true_share: interval::share(counts.known + counts.useful, counts.comments),
            strict_precision: interval::share(counts.known, counts.comments),
            strict_recall: interval::share(counts.faults_caught, counts.faults),
            f1: interval::bootstrap(&each, |drawn| Counts::sum(drawn.iter().copied()).f1()),
            comments_per_case: interval::mean(&comments),
            median_comments: interval::median(comments),
        }
    }
}

impl Counts {
    fn of(case: &Judged, blend: Blend<'_>) -> Self {
        let posted = case.posted(blend);
        let mut counts = Self {
            comments: posted.len(),
            ..Self::default()
        };
        let (mut caught, mut points) = (BTreeSet::new(), BTreeSet::new());
        for Remark { ruling, .. } in posted {
            let (is_new_point, had_caught) = (points.insert(ruling.point), caught.len());
            caught.extend(ruling.faults.iter().copied());
            *match ruling.verdict {
                Verdict::Known if caught.len() > had_caught => &mut counts.known,
                Verdict::Useful if is_new_point => &mut counts.useful,
                Verdict::Known | Verdict::Useful => &mut counts.repeats,
                Verdict::Trivial => &mut counts.trivial,
                Verdict::False => &mut counts.wrong,
            } += 1;
        }
        let is_clean = case.expected.is_empty();
        Self {
            bugs: case.expected.iter().filter(|fault| fault.is_bug()).count(),
            bugs_caught: caught
                .iter()
                .filter(|fault| case.expected.get(**fault).is_some_and(Fault::is_bug))
                .count(),
            faults: case.expected.len(),
            faults_caught: caught.len(),
            clean_cases: is_clean.into(),
            clean_cases_silent: (is_clean && counts.comments == 0).into(),
            ..counts
        }
    }

    fn sum<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        all.into_iter().fold(Self::default(), |a, b| Self {
            bugs: a.bugs + b.bugs,
            bugs_caught: a.bugs_caught + b.bugs_caught,
            faults: a.faults + b.faults,
            faults_caught: a.faults_caught + b.faults_caught,
            comments: a.comments + b.comments,
            known: a.known + b.known,
            useful: a.useful + b.useful,
            trivial: a.trivial + b.trivial,
            wrong: a.wrong + b.wrong,
            repeats: a.repeats + b.repeats,
            clean_cases: a.clean_cases + b.clean_cases,
            clean_cases_silent: a.clean_cases_silent + b.clean_cases_silent,
        })
    }

    fn f1(self) -> Option<f64> {
        let (precision, recall) = (
            self.known as f64 / self.comments as f64,
            self.faults_caught as f64 / self.faults as f64,
        );
        (self.faults > 0).then(|| {
            if self.known == 0 {
                0.0
            } else {
                2.0 * precision * recall / (precision + recall)
            }
        })
    }
}

impl Judged {
    /// With the thresholds of the trial, exactly what it posted.
    fn posted(&self, blend: Blend<'_>) -> Vec<&Remark> {
        let mut posted: Vec<&Remark> = Vec::new();
        for remark in &self.comments {
            let Candidate { finding, fate, .. } = &remark.candidate;
            // A static check has no threshold.
            let clears = |agent: &String| {
                self.thresholds
                    .get(agent)
                    .is_none_or(|own| finding.confidence >= blend.threshold.unwrap_or(*own))
            };
            let is_chosen = finding
                .agents
                .iter()
                .any(|agent| clears(agent) && blend.agent.is_none_or(|only| only == agent));
            let is_same = |earlier: &&Remark| earlier.ruling.point == remark.ruling.point;
            let gets_through = match fate {
                Fate::Posted => true,
                // Had they been verified together, one of the two would have fallen.
                Fate::HeldBack => !posted.iter().any(is_same),
                // Without a verifier, only merging on the same lines removes a repeat.
                Fate::Refuted => {
                    blend.skips_verifier
                        && !posted.iter().any(|earlier| {
                            is_same(earlier) && earlier.candidate.finding.overlaps(finding)
                        })
                }
            };
            if is_chosen && gets_through && posted.len() < self.max_comments {
                posted.push(remark);
            }
        }
        posted
    }
}
