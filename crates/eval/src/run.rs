//! Reviews and judges every case under every variant.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use deputy_core::digest;
use deputy_core::settings::{DEFAULT_ROLE, Settings};
use deputy_git::Repository;
use deputy_review::{Engine, Subject, Trial};
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use crate::case::find_repository;
use crate::judge::{self, Ruling};
use crate::score::{Judged, Remark, Scores};
use crate::shelf::Shelf;
use crate::{Case, EvalError, Variant, prompts};

pub struct Evaluation<'a> {
    pub engine: Engine,
    pub settings: &'a Settings,
    pub repos: &'a Path,
    pub variants: Vec<Variant>,
    /// Where finished reviews and rulings are kept.
    pub folder: PathBuf,
    /// Take nothing from an earlier run.
    pub fresh: bool,
    /// Cases at once.
    pub jobs: usize,
}

#[derive(Debug, Serialize)]
pub struct Results {
    pub(crate) variants: Vec<VariantResults>,
}

#[derive(Debug, Serialize)]
pub(crate) struct VariantResults {
    pub variant: Variant,
    pub scores: Scores,
    pub cases: Vec<Judged>,
    /// These are in no figure: an outage must not pass for silence.
    pub failed: Vec<FailedCase>,
}

#[derive(Debug, Serialize)]
pub(crate) struct FailedCase {
    pub id: String,
    pub reason: String,
}

impl Results {
    pub fn are_whole(&self) -> bool {
        self.variants
            .iter()
            .all(|results| results.failed.is_empty())
    }
}

impl Evaluation<'_> {
    /// Every case is found in its repository before any model is paid.
    pub async fn run(mut self, cases: &[Case], say: &dyn Fn(String)) -> Result<Results, EvalError> {
        let shelf = self.prepare()?;
        let found = cases.iter().map(|case| {
            let found = find_repository(&case.repo, self.repos)
                .and_then(|repository| Ok((case.resolved(&repository)?, Arc::new(repository))));
            found.map_err(|error| EvalError::Input(format!("case {}: {error}", case.id)))
        });
        let cases = found.collect::<Result<Vec<_>, _>>()?;

        let mut variants = Vec::new();
        for &variant in &self.variants {
            let runs = cases
                .iter()
                .enumerate()
                .map(async |(at, (case, repository))| {
                    let result = self.run_case(case, repository, variant, &shelf).await;
                    let how = match &result {
                        Ok((_, true)) => "kept from an earlier run",
                        Ok(_) => "done",
                        Err(_) => "failed",
                    };
                    say(format!("{variant} {}: {how}", case.id));
                    (
                        at,
                        result.map_err(|reason| FailedCase {
                            id: case.id.clone(),
                            reason,
                        }),
                    )
                });
            let mut results: Vec<_> = stream::iter(runs)
                .buffer_unordered(self.jobs)
                .collect()
                .await;
            results.sort_by_key(|(at, _)| *at);
            let (mut judged, mut failed) = (Vec::new(), Vec::new());
            for (_, result) in results {
                match result {
                    Ok((case, _)) => judged.push(case),
                    Err(case) => failed.push(case),
                }
            }
            variants.push(VariantResults {
                variant,
                scores: Scores::of(&judged),
                cases: judged,
                failed,
            });
        }
        Ok(Results { variants })
    }

    pub(crate) fn prepare(&mut self) -> Result<Shelf, EvalError> {
        if self.engine.models.for_role(DEFAULT_ROLE).is_none() {
            return Err(EvalError::Input("an evaluation needs a model. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default] to the settings".to_owned()));
        }
        // Both know what happened after a case's head.
        (self.engine.web_search, self.engine.osv) = (None, None);
        Shelf::open(self.folder.clone(), !self.fresh)
    }

    /// Also tells whether the review was on the shelf.
    async fn run_case(
        &self,
        case: &Case,
        repository: &Arc<Repository>,
        variant: Variant,
        shelf: &Shelf,
    ) -> Result<(Judged, bool), String> {
        let new_subject = async || {
            case.subject(repository, self.settings)
                .await
                .map_err(|error| error.to_string())
        };
        let mut subject = new_subject().await?;
        variant.apply(&mut subject);
        let values = subject.settings.values.clone();
        let recipe = match variant {
            Variant::Baseline => self.engine.baseline_recipe(&values),
            _ => format!(
                "{} {}",
                self.engine.recipe(&values),
                self.settings.embeddings.model
            ),
        };
        let key = format!(
            "{variant}-{}",
            digest(&[
                &case.base,
                &case.head,
                &case.title,
                &case.description,
                &recipe
            ])
        );
        let kept = shelf.take::<Trial>(&key);
        let was_kept = kept.is_some();
        let trial = match kept {
            Some(trial) => trial,
            None => {
                let trial = self.review(subject, variant).await?;
                shelf.put(&key, &trial).map_err(|error| error.to_string())?;
                trial
            }
        };

        let asked = json!([case.head, case.expected, trial.candidates]).to_string();
        let key = format!(
            "rulings-{}",
            digest(&[
                &asked,
                prompts::JUDGE,
                &self.engine.model_recipe(judge::ROLE)
            ])
        );
        let rulings = match shelf.take::<Vec<Ruling>>(&key) {
            Some(rulings) => rulings,
            None => {
                let rulings = judge::judge(
                    &self.engine,
                    &new_subject().await?,
                    case.faults(),
                    &trial.candidates,
                )
                .await;
                let rulings = rulings.map_err(|why| format!("The judge failed: {why}"))?;
                shelf
                    .put(&key, &rulings)
                    .map_err(|error| error.to_string())?;
                rulings
            }
        };
        let is_plain = variant == Variant::Baseline;
        let judged = Judged {
            id: case.id.clone(),
            expected: case.faults().to_vec(),
            thresholds: if is_plain {
                Engine::baseline_thresholds()
            } else {
                Engine::thresholds(&values)
            },
            max_comments: if is_plain {
                usize::MAX
            } else {
                values.review.max_comments
            },
            comments: trial
                .candidates
                .into_iter()
                .zip(rulings)
                .map(|(candidate, ruling)| Remark { candidate, ruling })
                .collect(),
            usage_by_step: trial.usage_by_step,
            warnings: trial.warnings,
        };
        Ok((judged, was_kept))
    }

    async fn review(&self, subject: Subject, variant: Variant) -> Result<Trial, String> {
        let trial = match variant {
            Variant::Baseline => self.engine.baseline(subject).await,
            _ => self.engine.trial(subject).await,
        };
        let trial = trial.map_err(|error| error.to_string())?;
        match trial.failures.first() {
            Some(failure) => Err(failure.to_string()),
            None => Ok(trial),
        }
    }
}
