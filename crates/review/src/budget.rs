//! Counts what a review spends, and stops it at the operator's caps.

use std::collections::BTreeMap;
use std::sync::Arc;

use deputy_core::report::Usage;
use deputy_core::settings::LimitSettings;
use tokio::sync::watch;

use crate::{Journal, Transcript};

/// Parts may plan with this share of what is left. The rest is for verifying and merging.
const SHARE_FOR_PARTS: f64 = 0.85;

/// An amount of model use.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spend {
    pub tokens: f64,
    pub cost: f64,
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        Self {
            tokens: usage.tokens() as f64,
            cost: usage.cost.unwrap_or(0.0),
        }
    }
}

impl std::iter::Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |a, b| Self {
            tokens: a.tokens + b.tokens,
            cost: a.cost + b.cost,
        })
    }
}

/// What decides which caps apply, and how much of them is gone.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    pub pull_request: Spend,
    pub repository_month: Spend,
    pub is_strangers_fork: bool,
}

/// Clones share one count, so whoever cancels a review can still read what it cost.
#[derive(Clone)]
pub struct Budget {
    caps: Arc<[Cap]>,
    ledger: watch::Sender<Ledger>,
    pub transcript: Transcript,
    pub journal: Journal,
}

struct Cap {
    key: &'static str,
    left: f64,
    measure: fn(Spend) -> f64,
}

#[derive(Default)]
struct Ledger {
    by_step: BTreeMap<String, Usage>,
    paid: Usage,
    holds: Vec<(Purpose, Spend)>,
    reached: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Keeps a later part from using up what a riskier one needs to finish.
    Part,
    Call,
}

/// Sets an amount aside until it is dropped.
pub(crate) struct Hold<'a>(&'a Budget, (Purpose, Spend));

impl Budget {
    pub fn new(limits: &LimitSettings, standing: Standing) -> Self {
        let Standing {
            pull_request,
            repository_month,
            is_strangers_fork,
        } = standing;
        let tokens = |key, cap: u64, spent: f64| {
            Some(Cap {
                key,
                left: cap as f64 - spent,
                measure: |spend| spend.tokens,
            })
        };
        let cost = |key, cap: Option<f64>, spent: f64| {
            Some(Cap {
                key,
                left: cap? - spent,
                measure: |spend| spend.cost,
            })
        };
        let caps = [
            tokens(
                "repository_month_tokens",
                limits.repository_month_tokens,
                repository_month.tokens,
            ),
            cost(
                "repository_month_cost",
                limits.repository_month_cost,
                repository_month.cost,
            ),
            tokens(
                "pull_request_tokens",
                limits.pull_request_tokens,
                pull_request.tokens,
            ),
            cost(
                "pull_request_cost",
                limits.pull_request_cost,
                pull_request.cost,
            ),
            tokens("fork_review_tokens", limits.fork_review_tokens, 0.0)
                .filter(|_| is_strangers_fork),
            tokens("review_tokens", limits.review_tokens, 0.0),
            cost("review_cost", limits.review_cost, 0.0),
        ];
        let mut caps: Vec<Cap> = caps.into_iter().flatten().collect();
        // So that of two caps in one unit, the tighter is the one named.
        caps.sort_by(|a, b| a.left.total_cmp(&b.left));
        Self {
            caps: caps.into(),
            ledger: watch::Sender::default(),
            transcript: Transcript::default(),
            journal: Journal::default(),
        }
    }

    pub fn spent(&self) -> Usage {
        self.ledger.borrow().by_step.values().copied().sum()
    }

    /// Without the answers that came from the journal.
    pub fn paid(&self) -> Usage {
        self.ledger.borrow().paid
    }

    pub(crate) fn spent_by_step(&self) -> BTreeMap<String, Usage> {
        self.ledger.borrow().by_step.clone()
    }

    /// The key in `[limits]` that stopped something.
    pub(crate) fn reached(&self) -> Option<&'static str> {
        self.ledger.borrow().reached
    }

    /// How many times an amount fits into what parts may use.
    pub(crate) fn times_affordable(&self, amount: Spend) -> f64 {
        let spent = self.spent().into();
        self.caps
            .iter()
            .map(|cap| (cap.left * SHARE_FOR_PARTS - (cap.measure)(spent)) / (cap.measure)(amount))
            .fold(f64::MAX, f64::min)
    }

    pub(crate) fn record(&self, step: &str, usage: Usage, is_paid: bool) {
        self.ledger.send_modify(|ledger| {
            *ledger.by_step.entry(step.to_owned()).or_default() += usage;
            if is_paid {
                ledger.paid += usage;
            }
        });
    }

    /// Estimates are generous, so this waits for other holds to be settled before it says no.
    pub(crate) async fn hold(&self, purpose: Purpose, estimate: Spend) -> Option<Hold<'_>> {
        let share = if purpose == Purpose::Part {
            SHARE_FOR_PARTS
        } else {
            1.0
        };
        let mut changes = self.ledger.subscribe();
        loop {
            let mut granted = None;
            self.ledger.send_if_modified(|ledger| {
                let held: Vec<Spend> = ledger
                    .holds
                    .iter()
                    .filter(|hold| hold.0 == purpose)
                    .map(|hold| hold.1)
                    .collect();
                let total: Spend = ledger
                    .by_step
                    .values()
                    .map(|usage| Spend::from(*usage))
                    .chain(held.iter().copied())
                    .chain([estimate])
                    .sum();
                match self
                    .caps
                    .iter()
                    .find(|cap| (cap.measure)(total) > cap.left * share)
                {
                    None => {
                        ledger.holds.push((purpose, estimate));
                        granted = Some(true);
                    }
                    Some(cap) if held.is_empty() => {
                        (ledger.reached, granted) = (Some(cap.key), Some(false))
                    }
                    Some(_) => {}
                }
                false
            });
            match granted {
                Some(granted) => return granted.then(|| Hold(self, (purpose, estimate))),
                None => changes.changed().await.ok()?,
            }
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.ledger.send_modify(|ledger| {
            if let Some(at) = ledger.holds.iter().position(|hold| *hold == self.1) {
                ledger.holds.swap_remove(at);
            }
        });
    }
}
